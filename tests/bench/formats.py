"""How fast bombs are refused under a memory cap, and how a JPEG's cost grows with its pixels.

Run it as `tests/bench/run formats.py`. It fails if a target of docs/contributing/codecs.md is
missed.
"""

import argparse
import io
import re
import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from format_bombs import MIB, bombs
from harness import Server, encode, photo, psnr_db
from harness.control import children
from load import server_cpu_s
from options import make_parser, parse, start_server

MAX_REFUSAL_MS = 100
SPARE_MEMORY_BYTES = 64 * MIB
MAX_GROWTH = 1.5  # of the cost of a megapixel, from one size to the next
SIZES = ((1632, 1224), (5168, 3872), (16320, 12240))  # 2, 20 and 200 megapixels


def host_pid(server: Server) -> int:
    return int(server.get("/v1/contexts").json()["contexts"][0]["pid"])


def memory_bytes(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) << 10


def refuse_bombs(options: argparse.Namespace) -> bool:
    print(f"Bombs, with {SPARE_MEMORY_BYTES // MIB} MiB to spare in each process (median of 5):")
    within_target = True
    with start_server(options, workers=1) as server:
        server.op("resize", encode(photo(256, 256), "JPEG"), width=64).expect()
        pid = host_pid(server)
        for capped in (pid, *children(pid)):  # codec processes inherit their template's limit
            cap = memory_bytes(capped, "VmData") + SPARE_MEMORY_BYTES
            resource.prlimit(capped, resource.RLIMIT_DATA, (cap, cap))
        for name, data in bombs().items():
            times_ms = []
            for _ in range(5):
                start = time.perf_counter()
                status = server.op("resize", data, width=64).status
                times_ms.append((time.perf_counter() - start) * 1e3)
                within_target &= status in (413, 422)
            median_ms = float(np.median(times_ms))
            within_target &= median_ms < MAX_REFUSAL_MS
            print(f"  {name:42} {len(data):>9,} bytes  {status}  {median_ms:6.1f} ms")
        return within_target and host_pid(server) == pid


def tiled_photo(width: int, height: int) -> bytes:
    """The same detail for each pixel at every size."""
    tile = Image.fromarray(photo(*SIZES[0]))
    image = Image.new("RGB", (width, height))
    for y in range(0, height, tile.height):
        for x in range(0, width, tile.width):
            image.paste(tile, (x, y))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def thumbnail_cost(options: argparse.Namespace, data: bytes) -> tuple[float, float, int]:
    """Seconds, CPU seconds and the host's growth in bytes, for an exact, checked thumbnail."""
    with start_server(options, workers=1) as server:
        params = {"width": 408, "exact": True, "format": "npy", "timeout_ms": 120_000}
        server.op("resize", encode(photo(512, 512), "JPEG"), **params).expect()
        pid = host_pid(server)
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
        idle_bytes, cpu_before_s = memory_bytes(pid, "VmRSS"), server_cpu_s(server)
        repeats = max(20_000_000 // len(data), 1)
        start = time.perf_counter()
        for _ in range(repeats):
            thumbnail = server.op("resize", data, **params).array()
        seconds = (time.perf_counter() - start) / repeats
        cpu_s = (server_cpu_s(server) - cpu_before_s) / repeats
        growth_bytes = memory_bytes(pid, "VmHWM") - idle_bytes
    with Image.open(io.BytesIO(data)) as image:
        expected = np.array(image.resize(thumbnail.shape[1::-1], Image.Resampling.LANCZOS))
    if psnr_db(thumbnail, expected) < 45:
        raise AssertionError("the thumbnail is not Pillow's")
    return seconds, cpu_s, growth_bytes


def grow(options: argparse.Namespace) -> bool:
    print("A JPEG decoded whole and shrunk to 408 pixels:")
    Image.MAX_IMAGE_PIXELS = None
    unit_costs = []
    for width, height in SIZES:
        megapixels = width * height / 1e6
        data = tiled_photo(width, height)
        seconds, cpu_s, growth_bytes = thumbnail_cost(options, data)
        unit_costs.append((cpu_s / megapixels, growth_bytes / megapixels))
        print(
            f"  {megapixels:4.0f} megapixels, {len(data) / 1e6:5.1f} MB: {seconds * 1e3:6.0f} ms,"
            f" {cpu_s * 1e3:6.0f} ms of CPU, {growth_bytes / MIB:5.0f} MiB"
        )
    costs = np.array(unit_costs)
    return bool(np.all(costs[1:] <= MAX_GROWTH * costs[:-1]))


def main() -> int:
    parser = make_parser("formats.py", __doc__)
    parser.set_defaults(devices="cpu:0")
    options = parse(parser)
    results = {"refusals": refuse_bombs(options), "linear growth": grow(options)}
    for target, met in results.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
