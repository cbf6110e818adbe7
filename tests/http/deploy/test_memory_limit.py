"""The heaviest single jobs keep to the bounds. tests/bench/memory_flood.py sends many at once."""

import json
import struct

import pytest

from deployment import needs_namespaces
from format_files import display_p3_profile
from harness import encode, noise, to_npy
from harness.memory import PeakMemory, under_limits
from wire import TINY, has_asan

MIB = 1 << 20
SEED = to_npy(noise(16, 16, 4, "f32"))
ENLARGE = "/v1/ops/resize?filter=nearest&format=npy&width="


def enlarged(width):
    return {"op": "resize", "width": width, "filter": "nearest"}


def with_large_profile(pixels):
    profile = bytearray(display_p3_profile())
    profile += bytes(8 * MIB - len(profile))
    profile[:4] = struct.pack(">I", len(profile))
    return encode(pixels, "PNG", icc_profile=bytes(profile))


def long_points(mebibytes):
    return json.dumps({"corners": [], "note": "x" * (mebibytes * MIB)}).encode()


HEAVY_JOBS = {
    "an array": lambda server, size: server.post(f"{ENLARGE}{25 * size}", SEED),
    "a chain": lambda server, size: server.pipeline(
        [*(enlarged(size * part) for part in range(10, 31, 2)), enlarged(9)], SEED
    ),
    "points": lambda server, size: server.op(
        "track", TINY, parts={"next": TINY, "points": long_points(size // 2)}
    ),
    "a profile": lambda server, size: server.job(
        "/v1/pipeline",
        with_large_profile(noise(8, 8)),
        parts={"outputs": [{"name": f"copy{i}"} for i in range(size // 8)]},
        format="jpeg",
    ),
}


@needs_namespaces
@pytest.mark.parametrize("name", HEAVY_JOBS)
def test_one_job_keeps_to_the_bounds_or_is_refused(start_server, name):
    """From too large a size down to the first that is taken."""
    decoded, queued = 128 * MIB, 128 * MIB
    server = start_server(
        f"--max-decoded-bytes={decoded}",
        f"--max-queued-bytes={queued}",
        program=under_limits(512 * MIB, cores=2),
    )
    if has_asan(server):
        pytest.skip("AddressSanitizer has an allocator of its own")
    size = 120
    with PeakMemory(server.process.pid) as peak:
        while (reply := HEAVY_JOBS[name](server, size)).status == 413:
            size = size * 3 // 4
    reply.expect()
    assert size < 120
    body_bytes = 60 * MIB if name == "points" else 0
    assert decoded // 4 < peak.bytes < decoded + body_bytes + 16 * MIB
