"""Floods a server that has a container's limit with the heaviest jobs, and reports its peak memory.

Each kind of job comes from several tenants at once, in sizes from beyond what the server takes down
to what it takes, and some replies are read late. Then all kinds come together. Kiln reads the limit
from a private mount, and the kernel does not enforce it, so an excess shows as a figure. It needs
root. The exit status is 1 for an excess, for a status other than 200, 413, 429 or 503, or if
heaviest.py finds no request for one of the server's operations or formats.
"""

import contextlib
import functools
import http.client
import math
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import Server
from harness.memory import PeakMemory, under_limits
from heaviest import SCALES_FLAGS, WEIGHED_SIDE, Job, Maker, find_fault, kinds, planned_bytes
from load import key_of
from options import make_parser, parse, positive, start_server

MIB = 1 << 20
REFUSALS = 413, 429, 503
TENANTS = [f"tenant-{number}" for number in range(4)]


def send(server: Server, job: Job, number: int) -> int:
    """Every other client lets its reply wait."""
    key = key_of(TENANTS[number % len(TENANTS)])
    headers = {"Authorization": f"Bearer {key}", "Content-Type": job.content_type}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, 330)) as client:
        with contextlib.suppress(ConnectionError):  # a refusal may come before the body has gone
            client.request("POST", job.path, job.body, headers)
        reply = client.getresponse()
        time.sleep(0.5 * (number % 2) * (reply.status == 200))
        while reply.read(MIB):
            pass
        return reply.status


def first_side(scales: Server, make: Maker, limit_bytes: int) -> int:
    """A little too large for the server, whose jobs may plan half of its memory."""
    small, large = (planned_bytes(scales, make(WEIGHED_SIDE * n)) or 0 for n in (1, 2))
    pixel_bytes = max(1, (large - small) / (3 * WEIGHED_SIDE**2))
    return min(16000, math.isqrt(int(limit_bytes / 2 / pixel_bytes)))


def heaviest(server: Server, make: Maker, side: int) -> tuple[int, Job]:
    """The first job that is taken, with a sixth fewer pixels at each try."""
    while send(server, job := make(side), 0) in REFUSALS and side > 100:
        side = side * 11 // 12
    return side, job


def flood(server: Server, name: str, jobs: list[Job], limit_bytes: int) -> bool:
    with PeakMemory(server.process.pid) as peak, ThreadPoolExecutor(len(jobs)) as threads:
        statuses = Counter(threads.map(functools.partial(send, server), jobs, range(len(jobs))))
    held = peak.bytes < limit_bytes and 200 in statuses and statuses.keys() <= {200, *REFUSALS}
    answers = ", ".join(f"{count} x {status}" for status, count in sorted(statuses.items()))
    print(f"{name:24} {peak.bytes // MIB:5} MiB  {answers}{'' if held else '  FAILED'}", flush=True)
    return held


def main() -> int:
    parser = make_parser("memory_flood.py", __doc__)
    add = parser.add_argument
    add("--memory-mib", type=positive(int), default=1024, help="the limit (%(default)s)")
    add("--cores", type=positive(int), default=4, help="the limit (%(default)s)")
    add("--clients", type=positive(int), default=8, help="for each kind of job (%(default)s)")
    add("--only", default="", help="the kinds whose names contain one of these, with commas")
    options = parse(parser)
    limit_bytes = options.memory_mib * MIB
    config = {"tenants": [{"id": name, "keys": [key_of(name)]} for name in TENANTS]}
    program = under_limits(limit_bytes, options.cores)
    held = True
    every_kind = []
    with (
        start_server(options, config=config, program=program) as server,
        Server("--max-work-seconds=600", workers=1) as writer,
        Server(*SCALES_FLAGS, devices=["cpu:0"], workers=1) as scales,
    ):
        for name, make in kinds(writer, scales):
            if fault := find_fault(scales, make):
                print(f"{name:24} has no request: {fault}  FAILED", flush=True)
                held = False
            elif any(word in name for word in options.only.split(",")):
                side, job = heaviest(server, make, first_side(scales, make, limit_bytes))
                held &= flood(server, f"{name} at {side}", [job] * options.clients, limit_bytes)
                every_kind.append(job)
        random.Random(1).shuffle(every_kind)
        if every_kind:
            held &= flood(server, "all together", every_kind, limit_bytes)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
