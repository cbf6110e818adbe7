"""Times thumbnails beyond the plain case: many tenants, a steady load, large photos, slow formats.

Run it as `tests/bench/run workloads.py --images PHOTOS`.
"""

import argparse
import io
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from harness import Server, encode
from jobs import JOBS, Sample
from load import (
    Exchange,
    Request,
    core_count,
    device_memory_mib,
    measure,
    server_cpu_s,
    server_memory_mib,
)
from main import read_samples, start_server, verified_exchanges

TENANTS = 16
CONNECTIONS = 6 * core_count()
LARGE_SIZES = {"12 megapixels": (4000, 3000), "24 megapixels": (6000, 4000)}


def thumbnails(server: Server, files: Sequence[bytes]) -> list[Exchange]:
    """The files come out as JPEG, verified as in the main benchmark."""
    job = JOBS["thumbnail"]
    samples = [Sample(f"file {number}", file, b"") for number, file in enumerate(files)]
    requests = [Request(f"{job.request(s).target}&format=jpeg", s.jpeg) for s in samples]
    bodies = [request.send(server).body for request in requests]
    job.verify(list(zip(samples, bodies, strict=True)))
    return [Exchange(request, [body]) for request, body in zip(requests, bodies, strict=True)]


def warm_rate(server: Server, exchanges: Sequence[Exchange], seconds: int) -> float:
    measure(server, exchanges, 1, CONNECTIONS)
    return measure(server, exchanges, seconds, CONNECTIONS).per_second


def mosaic(photos: Sequence[Image.Image], size: tuple[int, int]) -> bytes:
    """Tiles keep a real photo's detail for each pixel, which an enlargement would not."""
    canvas = Image.new("RGB", size)
    width, height = photos[0].size
    places = [(x, y) for y in range(0, size[1], height) for x in range(0, size[0], width)]
    for number, place in enumerate(places):
        canvas.paste(photos[number % len(photos)], place)
    return encode(np.asarray(canvas), "JPEG", quality=90)


def time_steady_load(server: Server, exchanges: Sequence[Exchange], seconds: int) -> float:
    peak = warm_rate(server, exchanges, seconds)
    print(f"Peak: {peak:,.0f}/s in {server_memory_mib(server):,.0f} MiB of host memory", end="")
    print("" if (used := device_memory_mib()) is None else f" and {used:,} MiB on the GPU")
    # By Little's law, less the time that a request itself takes at such a load.
    connections = 2 * CONNECTIONS
    busy_ms = measure(server, exchanges, 1, core_count()).median_ms or 0
    pause_ms = max(connections / (0.8 * peak) * 1e3 - busy_ms, 1)
    paced = measure(server, exchanges, seconds, connections, pause_ms=pause_ms)
    print(f"At {paced.per_second / peak:.0%} of that: p99 {paced.p99_ms:.1f} ms")
    return peak


def time_mix(server: Server, samples: Sequence[Sample], keys: Sequence[str], seconds: int) -> None:
    mix = [e for job in JOBS.values() for e in verified_exchanges(server, job, samples, keys)]
    # Interleaved, or wrk would send one job's requests for every tenant before the next job's.
    step = len(mix) // len(JOBS)
    mix = [exchange for i in range(step) for exchange in mix[i::step]]
    # The first key's requests lead the list, so both runs send the same work in the same order.
    alone = warm_rate(server, mix[: len(mix) // len(keys)], seconds)
    together = warm_rate(server, mix, seconds)
    print(f"All four jobs: {alone:,.0f}/s from one tenant, {together:,.0f}/s from {len(keys)}")


def time_files(server: Server, samples: Sequence[Sample], peak: float, seconds: int) -> None:
    photos = [Image.open(io.BytesIO(sample.jpeg)).convert("RGB") for sample in samples]
    peak_pixels = peak * float(np.mean([photo.width * photo.height for photo in photos]))
    for name, size in LARGE_SIZES.items():
        exchanges = thumbnails(server, [mosaic(photos, size)])
        rate = warm_rate(server, exchanges, seconds)
        lone = measure(server, exchanges, seconds, 1)
        print(
            f"{name}: {rate:,.0f}/s, {rate * size[0] * size[1] / peak_pixels:.2f} times the "
            f"peak's pixels; alone {lone.median_ms:.1f} ms"
        )
    arrays = [np.asarray(photo) for photo in photos]
    for name, files in {
        "Progressive JPEG": [encode(a, "JPEG", quality=90, progressive=True) for a in arrays],
        "PNG": [encode(array, "PNG", compress_level=3) for array in arrays],
    }.items():
        print(f"{name}: {warm_rate(server, thumbnails(server, files), seconds):,.0f}/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, help="the kiln to time (KILN_BINARY, or build/kiln)")
    add("--devices", default="auto", help="as for kiln serve (auto)")
    add("--server-flags", default="", help="more flags for kiln serve")
    add("--images", type=Path, help="a folder of JPEG photos (six generated 1080p pictures)")
    add("--seconds", type=int, default=2, help="of each timed run (2)")
    options = parser.parse_args()
    if options.binary:
        os.environ["KILN_BINARY"] = str(options.binary)
    samples = read_samples(options.images)
    keys = [os.urandom(16).hex() for _ in range(TENANTS)]
    with start_server(options, keys) as server:
        peak = time_steady_load(
            server, thumbnails(server, [sample.jpeg for sample in samples]), options.seconds
        )
        time_mix(server, samples, keys, options.seconds)
        time_files(server, samples, peak, options.seconds)
        time.sleep(1)
        before_s = server_cpu_s(server)
        time.sleep(options.seconds)
        print(f"Idle: {(server_cpu_s(server) - before_s) / options.seconds:.1%} of a core")


if __name__ == "__main__":
    main()
