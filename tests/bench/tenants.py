"""Times what tenants are promised: a quiet one's latency, weighted shares, and calm under overload.

Run it as `tests/bench/run tenants.py`. Every reply is checked against the one that an idle server
gave, and the exit status is 1 if a target is missed. The part `quiet` runs once for each device.
"""

import argparse
import contextlib
import math
import re
import resource
import socket
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from floods import THUMBNAIL, Flood, Job, every_flood, pipeline_of, quiet_beside, request_of
from harness import Server, encode, photo
from load import ADMIN_KEY, Exchange, Measurement, WrongReplyError, core_count, key_of, measure
from options import add_selection, make_parser, parse, positive, start_server

WEIGHTS = {"quiet": 1, "flood": 1, "gold": 3, "bronze": 1}
QUIET_SECONDS = 0.7
IDLE_CONNECTIONS = 3000
SATURATION_SAMPLES = 10
OVERLOAD_FACTOR = 10
HEEDFUL_PAUSE_S = 1.2
OVERLOAD_BYTES = 128 << 20


@dataclass(frozen=True)
class Alone:
    per_second: float
    kept_work_waiting: bool  # otherwise HTTP or wrk set the rate, and it says little of the device


class Bench:
    def __init__(self, server: Server, seconds: float | None) -> None:
        self.server = server
        self.misses = 0
        attached = [item for item in self.get("/v1/devices")["devices"] if item["contexts"]]
        self.devices = [item["id"] for item in attached]
        self.on_gpu = all(item["capabilities"]["gpu"] for item in attached)
        self.seconds = seconds or (1 if self.on_gpu else 5)
        self.slots = sum(item["streams"] for item in self.get("/v1/contexts")["contexts"])
        self.overload_queue = 4 * self.slots
        self.title = ", ".join(f"{item['id']} ({item['name']})" for item in attached)

    def get(self, path: str) -> Any:
        return self.server.get(path).json()

    def exchange(self, job: Job, tenant: str) -> Exchange:
        request = request_of(job, tenant)
        return Exchange(request, [request.send(self.server, name).body for name in self.devices])

    def load(self, exchange: Exchange, connections: int, extra_s: int = 0) -> Measurement:
        threads = 1 if connections == 1 else None
        return measure(self.server, [exchange], self.seconds + extra_s, connections, threads)

    def usage(self) -> dict[str, Any]:
        return {item["id"]: item["usage"] for item in self.get("/v1/tenants")["tenants"]}

    def alone(self, job: Job) -> Alone:
        exchange = self.exchange(job, "flood")
        waiting = []
        with ThreadPoolExecutor() as threads:
            run = threads.submit(self.load, exchange, 3 * self.slots)
            time.sleep(0.3 * self.seconds)
            for _ in range(SATURATION_SAMPLES):
                waiting.append(self.usage()["flood"]["queued"] > 0)
                time.sleep(0.6 * self.seconds / SATURATION_SAMPLES)
        return Alone(run.result().per_second, statistics.mean(waiting) >= 0.9)

    def report(self, text: str, target: str | None = None, met: bool = True) -> None:
        verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
        self.misses += bool(target) and not met
        print(f"  {text}{verdict}", flush=True)


def shares(bench: Bench, gold_job: Job, bronze_job: Job) -> None:
    """Samples the usage while both queues are full, which leaves out the runs' ragged ends."""
    jobs = {"gold": gold_job, "bronze": bronze_job}
    exchanges = [bench.exchange(job, name) for name, job in jobs.items()]
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(bench.load, item, 3 * bench.slots + 2, 1) for item in exchanges]
        time.sleep(0.8)
        before = bench.usage()
        time.sleep(bench.seconds)
        after = bench.usage()
        for run in runs:
            run.result()

    def used(name: str, field: str) -> float:
        return after[name][field] - before[name][field]

    ratio = used("gold", "worker_seconds") / used("bronze", "worker_seconds")
    # Independent of the server's own accounts: the time that those jobs take with it to themselves.
    # It is measured now, as a shared machine's speed drifts, and the pools are warm.
    alone = {job: bench.alone(job) for job in set(jobs.values())}
    gold_s, bronze_s = (used(name, "jobs_done") / alone[jobs[name]].per_second for name in jobs)
    bench.report(
        f"{used('gold', 'jobs_done')} of {gold_job.name} against {used('bronze', 'jobs_done')} of "
        f"{bronze_job.name}: {ratio:.2f}:1 in measured time",
        "3:1 within 10%",
        2.7 <= ratio <= 3.3,
    )
    rates = " and ".join(f"{alone[job].per_second:,.0f}/s" for job in jobs.values())
    text = f"  {gold_s / bronze_s:.2f}:1 by their rates alone, {rates}"
    if all(run.kept_work_waiting for run in alone.values()):
        bench.report(text, "3:1 within 10%", 2.7 <= gold_s / bronze_s <= 3.3)
    else:
        bench.report(f"{text}  [SKIPPED: the clients could not keep work waiting]")


def overload(bench: Bench, job: Job, heeds_retry_after: bool = False) -> None:
    """A few clients that come straight back, or very many that wait as they are told."""
    exchange = bench.exchange(job, "flood")
    peak = bench.load(exchange, 2 * bench.slots).per_second
    offered = OVERLOAD_FACTOR * peak
    cycling = math.ceil(HEEDFUL_PAUSE_S * offered) if heeds_retry_after else 10 * bench.slots + 50
    connections = cycling + bench.overload_queue + bench.slots
    pause_ms = 1000 * cycling / offered

    refusal_ms, health_ms, held, resident = [], [], [], []
    with ThreadPoolExecutor() as threads:
        run = threads.submit(
            measure,
            bench.server,
            [exchange],
            bench.seconds + 1,
            connections,
            pause_ms=pause_ms,
        )
        while not run.done():
            time.sleep(0.1)
            start = time.perf_counter()
            bench.server.get("/healthz").expect()
            middle = time.perf_counter()
            if bench.server.post(job.target, job.body, exchange.request.headers).status != 200:
                refusal_ms.append((time.perf_counter() - middle) * 1e3)
            health_ms.append((middle - start) * 1e3)
            text = bench.server.get("/metrics").body.decode()
            gauges = dict(re.findall(r"^(\w+) (\S+)$", text, re.MULTILINE))
            held.append(float(gauges["kiln_queued_bytes"]))
            resident.append(float(gauges["process_resident_memory_bytes"]))
    useful, refused = run.result().per_second, run.result().refused_per_second

    manner = "heed" if heeds_retry_after else "ignore"
    factor = (useful + refused) / peak
    text = (
        f"{job.name}s from {connections:,} clients that {manner} "
        f"Retry-After: peak {peak:,.0f}/s; offered {factor:.1f} times that, "
        f"{useful:,.0f}/s useful ({useful / peak:.0%})"
    )
    if factor < 0.9 * OVERLOAD_FACTOR:  # the HTTP threads or wrk are at their limit
        text += f"; the clients aimed at {OVERLOAD_FACTOR} times"
    bench.report(text, "above 90%", useful > 0.9 * peak)
    refusal = f"{statistics.median(refusal_ms):.1f} ms" if refusal_ms else "never seen"
    bench.report(
        f"  medians: a newcomer's refusal {refusal}, "
        f"the flood's replies {run.result().median_ms:.1f} ms, health "
        f"{statistics.median(health_ms):.1f} ms (worst {max(health_ms):.1f}); at most "
        f"{max(held) / 2**20:.0f} MiB held, {max(resident) / 2**20:.0f} MiB resident in the front",
        f"held within {OVERLOAD_BYTES >> 20} MiB",
        max(held) <= OVERLOAD_BYTES,
    )


def beside_idle_connections(bench: Bench, job: Job) -> None:
    """As a load balancer keeps them. The job is tiny, so that the HTTP threads set the rate."""
    exchange = bench.exchange(job, "flood")
    alone = bench.load(exchange, 6 * bench.slots).per_second
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as stack:
        for _ in range(IDLE_CONNECTIONS):
            stack.enter_context(socket.create_connection(("127.0.0.1", bench.server.port)))
        beside = bench.load(exchange, 6 * bench.slots).per_second
    print(f"{IDLE_CONNECTIONS:,} idle connections")
    bench.report(f"{beside:,.0f} {job.name}s/s beside them, and {alone:,.0f}/s without")


def parse_options() -> argparse.Namespace:
    parser = make_parser("tenants.py", __doc__)
    parser.add_argument(
        "--seconds", type=positive(float), help="of a run (1 on a GPU, else 5; 0.7 for quiet)"
    )
    add_selection(parser, "--parts", ["quiet", "weights", "idle", "overload"])
    return parse(parser)


def serve(options: argparse.Namespace, tenants: Sequence[str], **settings: int) -> Server:
    listed = [{"id": name, "keys": [key_of(name)], "weight": WEIGHTS[name]} for name in tenants]
    config = {"admin_keys": [ADMIN_KEY], "tenants": listed, **settings}
    return start_server(options, config=config, key=ADMIN_KEY)


def photo_jpeg(size: tuple[int, int]) -> bytes:
    return encode(photo(*size), "JPEG", quality=90)


def quiet_on_each_device(options: argparse.Namespace, thumbnail: Job, floods: list[Flood]) -> int:
    """Each device has a server of its own, or the flood and the quiet tenant might never meet."""
    print("A quiet tenant's median in ms, alone and while another tenant floods")
    misses = 0
    for device in options.devices.split(","):
        one = argparse.Namespace(**vars(options) | {"devices": device})
        with serve(one, ["quiet", "flood"]) as server:
            bench = Bench(server, options.seconds or QUIET_SECONDS)
            print(f"{bench.title}, {core_count()} cores: {bench.slots} jobs at once")
            bench.load(bench.exchange(thumbnail, "flood"), 3 * bench.slots)  # warms every worker
            misses += quiet_beside(server, thumbnail, floods, bench.seconds)
    return misses


def main() -> int:
    options = parse_options()
    with ThreadPoolExecutor() as threads:
        sizes = [(320, 180), (1920, 1080), (4000, 3000), (6000, 4000)]
        small, full_hd, mp12, mp24 = threads.map(photo_jpeg, sizes)
    thumbnail = Job("thumbnail", THUMBNAIL, full_hd)
    large = Job("12 MP thumbnail", THUMBNAIL, mp12)
    huge = Job("24 MP thumbnail", THUMBNAIL, mp24)
    corners = Job("corner search", "/v1/ops/corners?max_corners=4000", full_hd)
    # The jobs above wait for a GPU's workers and for HTTP. Those below fill the GPU itself.
    steps = [{"op": "blur", "sigma": 15}, {"op": "resize", "width": 640}]
    blur = Job("wide blur", pipeline_of(*steps), full_hd)
    huge_blur = Job("24 MP wide blur", pipeline_of(*steps), mp24)
    enlarged_blur = Job(
        "4K wide blur", pipeline_of({"op": "resize", "width": 4096}, *steps), full_hd
    )
    # Little to send and much to do, so that a device can be offered ten times its capacity.
    target = pipeline_of(
        {"op": "resize", "width": 3840}, {"op": "flip"}, {"op": "resize", "width": 320}
    )
    pipeline = Job("4K pipeline", target, small)
    target = pipeline_of(
        {"op": "resize", "width": 3840},
        {"op": "rotate", "angle": 17},
        {"op": "sharpen"},
        {"op": "resize", "width": 320},
    )
    turn = Job("4K turn", target, small)

    misses = 0
    if "quiet" in options.parts:
        misses = quiet_on_each_device(options, thumbnail, every_flood(thumbnail, large, blur))
    if options.parts == ["quiet"]:
        return int(misses > 0)

    with serve(options, list(WEIGHTS)) as server:
        bench = Bench(server, options.seconds)
        print(f"{bench.title}: {bench.slots} jobs at once")
        bench.alone(thumbnail)  # warms every worker
        if "weights" in options.parts:
            print("Weights 3:1, both with work waiting")
            for job in (thumbnail, large, huge, corners):
                shares(bench, thumbnail, job)
            if bench.on_gpu:
                for pair in (blur, thumbnail), (blur, pipeline), (blur, huge_blur), (turn, blur):
                    shares(bench, *pair)
        if "idle" in options.parts:
            tiny = Job("tiny flip", "/v1/ops/flip", encode(photo(64, 48), "JPEG"))
            beside_idle_connections(bench, tiny)
    if "overload" in options.parts:
        print(f"Overload, with a queue of {bench.overload_queue}")
        bounds = {"max_queued": bench.overload_queue, "max_queued_bytes": OVERLOAD_BYTES}
        with serve(options, ["flood"], max_connections=16384, **bounds) as bench.server:
            overload(bench, turn if bench.on_gpu else pipeline)
            overload(bench, thumbnail)
            overload(bench, enlarged_blur if bench.on_gpu else blur, heeds_retry_after=True)
    return int(misses + bench.misses > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except WrongReplyError as error:
        sys.exit(str(error))
