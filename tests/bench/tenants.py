"""Times what tenants are promised: a quiet one's latency, weighted shares, and calm under overload.

Run it as `tests/bench/run tenants.py`. Every reply is checked against the one that an idle server
gave, and the exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness import Server, binary_path, encode, photo
from load import PACED_SCRIPT, Exchange, Measurement, Request, WrongReplyError, core_count, measure

ADMIN_KEY = "admin"
WEIGHTS = {"quiet": 1, "flood": 1, "gold": 3, "bronze": 1}
FLOOD_CONNECTIONS = 64
OVERLOAD_FACTOR = 10
OVERLOAD_BYTES = 128 << 20
THUMBNAIL = "/v1/ops/resize?width=640"


@dataclass(frozen=True)
class Job:
    name: str
    target: str
    body: bytes


class Bench:
    def __init__(self, server: Server, seconds: int | None) -> None:
        self.server = server
        self.misses = 0
        attached = [item for item in self.get("/v1/devices")["devices"] if item["contexts"]]
        self.devices = [item["id"] for item in attached]
        self.on_gpu = all(item["capabilities"]["gpu"] for item in attached)
        self.seconds = seconds or (1 if self.on_gpu else 5)
        self.slots = sum(item["streams"] for item in self.get("/v1/contexts")["contexts"])
        self.overload_queue = 4 * self.slots
        self.overload_connections = 15 * self.slots + 50
        self.title = ", ".join(f"{item['id']} ({item['name']})" for item in attached)

    def get(self, path: str) -> Any:
        return self.server.get(path).json()

    def exchange(self, job: Job, tenant: str) -> Exchange:
        request = Request(job.target, job.body, {"Authorization": f"Bearer {tenant}"})
        return Exchange(request, [request.send(self.server, name).body for name in self.devices])

    def load(self, exchange: Exchange, connections: int, extra_s: int = 0) -> Measurement:
        threads = 1 if connections == 1 else None
        return measure(self.server, [exchange], self.seconds + extra_s, connections, threads)

    def report(self, text: str, target: str | None = None, met: bool = True) -> None:
        verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
        self.misses += bool(target) and not met
        print(f"  {text}{verdict}", flush=True)


def quiet_beside_flood(bench: Bench, job: Job, floods: Sequence[Job]) -> None:
    print(f"A quiet tenant's {job.name}, while another floods on {FLOOD_CONNECTIONS} connections")
    quiet = bench.exchange(job, "quiet")
    solo = bench.load(quiet, 1)
    bench.report(f"alone: median {solo.median_ms:.2f} ms, p99 {solo.p99_ms:.2f} ms")
    for flood in floods:
        exchange = bench.exchange(flood, "flood")
        with ThreadPoolExecutor() as threads:
            flooding = threads.submit(bench.load, exchange, FLOOD_CONNECTIONS, 1)
            time.sleep(0.6)
            beside = bench.load(quiet, 1)
        assert beside.median_ms and beside.p99_ms and solo.median_ms
        ratio = beside.median_ms / solo.median_ms
        text = (
            f"beside {flooding.result().per_second:,.0f} {flood.name}s/s: median "
            f"{beside.median_ms:.2f} ms ({ratio:.1f} times), p99 {beside.p99_ms:.2f} ms"
        )
        if flood is not job:  # no job is interrupted, so a longer one is a longer wait
            bench.report(text)
        elif bench.on_gpu:
            bench.report(text, "p99 under 20 ms", beside.p99_ms < 20)
        else:
            bench.report(text, "median at most 3 times", ratio <= 3)


def shares(bench: Bench, gold_job: Job, bronze_job: Job, solo_rates: Mapping[str, float]) -> None:
    """Samples the usage while both queues are full, which leaves out the runs' ragged ends."""

    def usage() -> dict[str, Any]:
        return {item["id"]: item["usage"] for item in bench.get("/v1/tenants")["tenants"]}

    jobs = {"gold": gold_job, "bronze": bronze_job}
    exchanges = [bench.exchange(job, name) for name, job in jobs.items()]
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(bench.load, item, 3 * bench.slots + 2, 1) for item in exchanges]
        time.sleep(0.8)
        before = usage()
        time.sleep(bench.seconds)
        after = usage()
        for run in runs:
            run.result()

    def used(name: str, field: str) -> float:
        return after[name][field] - before[name][field]

    ratio = used("gold", "worker_seconds") / used("bronze", "worker_seconds")
    # Independent of the server's own accounts: the time that those jobs take with it to themselves.
    gold_s, bronze_s = (used(name, "jobs_done") / solo_rates[jobs[name].name] for name in jobs)
    bench.report(
        f"{used('gold', 'jobs_done')} {gold_job.name}s against {used('bronze', 'jobs_done')} "
        f"{bronze_job.name}s: {ratio:.2f}:1 in workers' time, {gold_s / bronze_s:.2f}:1 by each "
        "job's rate alone",
        "3:1 within 10%",
        all(2.7 <= value <= 3.3 for value in (ratio, gold_s / bronze_s)),
    )


def paced_load(bench: Bench, exchange: Exchange, pause_ms: float) -> tuple[float, float]:
    """Returns the right replies and the refusals, per second."""
    wrk = shutil.which("wrk", path=binary_path().parent) or "wrk"  # tests/run --pack puts it there
    flags = [f"-t{max(core_count() // 4, 1)}", f"-c{bench.overload_connections}", "--timeout=20s"]
    flags += [f"--duration={bench.seconds + 1}s", f"--script={PACED_SCRIPT}"]
    with tempfile.TemporaryDirectory(prefix="kiln-load-") as folder:
        Path(folder, "request.1").write_bytes(exchange.request.on_the_wire(bench.server, "bench-1"))
        for number, body in enumerate(exchange.right_bodies, 1):
            Path(folder, f"reply.1.{number}").write_bytes(body)
        command = [wrk, *flags, bench.server.url, "--", folder, str(pause_ms)]
        output = subprocess.check_output(command, text=True, timeout=bench.seconds + 60)
    totals = json.loads(output.splitlines()[-1])
    if totals["wrong"] or totals["socket_errors"]:
        raise WrongReplyError(f"replies were wrong or missing under overload:\n{output}")
    refused = int(re.findall(r"^refused (\d+)$", output, re.MULTILINE)[0])
    seconds = totals["duration_us"] / 1e6
    return (totals["replies"] - refused) / seconds, refused / seconds


def overload(bench: Bench, job: Job) -> None:
    exchange = bench.exchange(job, "flood")
    peak = bench.load(exchange, 2 * bench.slots).per_second
    cycling = bench.overload_connections - bench.overload_queue - bench.slots
    pause_ms = 1000 * cycling / (OVERLOAD_FACTOR * peak)

    refusal_ms, health_ms, held, resident = [], [], [], []
    with ThreadPoolExecutor() as threads:
        run = threads.submit(paced_load, bench, exchange, pause_ms)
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
    useful, refused = run.result()

    factor = (useful + refused) / peak
    text = (
        f"{job.name}s: peak {peak:,.0f}/s; offered {factor:.1f} times that, "
        f"{useful:,.0f}/s useful ({useful / peak:.0%})"
    )
    if factor < 0.9 * OVERLOAD_FACTOR:  # the server paces refused bodies, or wrk is at its limit
        text += f"; the clients aimed at {OVERLOAD_FACTOR} times"
    bench.report(text, "above 90%", useful > 0.9 * peak)
    bench.report(
        f"  medians: refusal {statistics.median(refusal_ms or [float('nan')]):.1f} ms, health "
        f"{statistics.median(health_ms):.1f} ms (worst {max(health_ms):.1f}); at most "
        f"{max(held) / 2**20:.0f} MiB held, {max(resident) / 2**20:.0f} MiB resident in the front",
        f"held within {OVERLOAD_BYTES >> 20} MiB",
        max(held) <= OVERLOAD_BYTES,
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run tenants.py", description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, help="the kiln to time (KILN_BINARY, or build/kiln)")
    add("--devices", default="auto", help="as for kiln serve (auto)")
    add("--server-flags", default="", help="more flags, as in --server-flags='--workers 12'")
    add("--seconds", type=int, help="of each timed run (1 on a GPU, else 5)")
    add("--parts", default="quiet,weights,overload", help="which to run (%(default)s)")
    return parser.parse_args()


def start_server(options: argparse.Namespace, tenants: Sequence[str], **settings: int) -> Server:
    listed = [{"id": name, "keys": [name], "weight": WEIGHTS[name]} for name in tenants]
    return Server(
        *shlex.split(options.server_flags),
        devices=[] if options.devices == "auto" else options.devices.split(","),
        workers=None,
        config={"admin_keys": [ADMIN_KEY], "tenants": listed, **settings},
        key=ADMIN_KEY,
    )


def main() -> int:
    options = parse_options()
    if options.binary:
        os.environ["KILN_BINARY"] = str(options.binary)
    thumbnail = Job("thumbnail", THUMBNAIL, encode(photo(1920, 1080), "JPEG", quality=90))
    large = Job("12 MP thumbnail", THUMBNAIL, encode(photo(4000, 3000), "JPEG", quality=90))
    # Little to send and much to do, so that even a GPU can be offered ten times its capacity.
    steps = [{"op": "resize", "width": 3840}, {"op": "flip"}, {"op": "resize", "width": 320}]
    target = f"/v1/pipeline?ops={quote(json.dumps(steps))}"
    pipeline = Job("4K pipeline", target, encode(photo(320, 180), "JPEG"))

    with start_server(options, list(WEIGHTS)) as server:
        bench = Bench(server, options.seconds)
        print(f"{bench.title}: {bench.slots} jobs at once")
        rates = {  # also warms every worker
            job.name: bench.load(bench.exchange(job, "flood"), 3 * bench.slots, 1).per_second
            for job in (large, thumbnail)
        }
        if "quiet" in options.parts:
            quiet_beside_flood(bench, thumbnail, [thumbnail, large])
        if "weights" in options.parts:
            print("Weights 3:1, both with work waiting")
            shares(bench, thumbnail, thumbnail, rates)
            shares(bench, thumbnail, large, rates)
    if "overload" in options.parts:
        print(f"Overload, with a queue of {bench.overload_queue}")
        bounds = {"max_queued": bench.overload_queue, "max_queued_bytes": OVERLOAD_BYTES}
        with start_server(options, ["flood"], **bounds) as bench.server:
            overload(bench, pipeline)
            overload(bench, thumbnail)
    return int(bench.misses > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except WrongReplyError as error:
        sys.exit(str(error))
