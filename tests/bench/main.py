"""Times Kiln over HTTP, checking every reply, and optionally its peers on the same photos."""

import argparse
import dataclasses
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import Server, encode, photo
from jobs import JOBS, Job, Sample, make_sample
from load import Exchange, Measurement, Request, WrongReplyError, core_count, measure, spread
from peers import PEERS, measure_peer, why_unavailable

COLUMNS = {
    "per_second": "requests/s",
    "cpu_ms": "CPU ms a request",
    "p99_ms": "p99 ms, loaded",
    "lone_median_ms": "median ms, alone",
    "lone_p99_ms": "p99 ms, alone",
}

Figures = dict[str, list[float]]  # a column's name -> its value in each repeat


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, help="the kiln to time (KILN_BINARY, or build/kiln)")
    add("--devices", default="auto", help="as for kiln serve (auto)")
    add("--server-flags", default="", help="more flags, as in --server-flags='--workers 12'")
    add("--images", type=Path, help="a folder of JPEG photos (six generated 1080p pictures)")
    add("--jobs", default=",".join(JOBS), help="which to time (%(default)s)")
    add("--seconds", type=int, default=3, help="of each timed run (3)")
    add("--repeats", type=int, default=3, help="runs behind each figure (3)")
    add("--connections", type=int, default=6 * core_count(), help="under load (six a core)")
    add("--threads", type=int, help="of wrk (one for four cores)")
    add("--tenants", type=int, default=0, help="share the load among this many keys (no keys)")
    add("--no-lone", action="store_true", help="leave out the lone client")
    add("--peers", action="store_true", help="time OpenCV, libvips and torchvision too")
    add("--json", type=Path, help="also write every repeat's figures to this file")
    options = parser.parse_args()
    options.jobs = options.jobs.split(",")
    if unknown := [name for name in options.jobs if name not in JOBS]:
        parser.error(f"no job is called {unknown[0]}; choose from {', '.join(JOBS)}")
    if min(options.seconds, options.repeats, options.connections) < 1:
        parser.error("--seconds, --repeats and --connections must be at least 1")
    return options


def read_samples(folder: Path | None) -> list[Sample]:
    if folder is None:
        files = [encode(photo(1920, 1080, seed), "JPEG", quality=90) for seed in range(6)]
        return [make_sample(f"generated {number}", file) for number, file in enumerate(files)]
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        sys.exit(f"--images: {folder} holds no .jpg file")
    return [make_sample(path.name, path.read_bytes()) for path in paths]


def start_server(options: argparse.Namespace, keys: Sequence[str]) -> Server:
    tenants = [{"id": f"tenant-{number}", "keys": [key]} for number, key in enumerate(keys)]
    return Server(
        *shlex.split(options.server_flags),
        devices=[] if options.devices == "auto" else options.devices.split(","),
        workers=None,
        config={"tenants": tenants} if keys else None,
        key=keys[0] if keys else None,
    )


def verified_exchanges(
    server: Server, job: Job, samples: Sequence[Sample], keys: Sequence[str]
) -> list[Exchange]:
    """Asks each device for each reply, and verifies them against an independent reference."""
    requests = [job.request(sample) for sample in samples]
    bodies_by_device = []
    for device in server.devices or (None,):
        replies = [request.send(server, device) for request in requests]
        job.verify([(sample, reply.body) for sample, reply in zip(samples, replies, strict=True)])
        bodies_by_device.append([reply.body for reply in replies])
        headers = replies[0].headers
        print(f"  verified on {headers['Kiln-Device']}: {headers['Server-Timing']}")
    credentials = [{"Authorization": f"Bearer {key}"} for key in keys] or [{}]
    return [
        Exchange(Request(request.target, request.body, {**request.headers, **credential}), bodies)
        for credential in credentials
        for request, *bodies in zip(requests, *bodies_by_device, strict=True)
    ]


def figures_of(runs: Sequence[Measurement], prefix: str = "") -> Figures:
    rows = [dataclasses.asdict(run) for run in runs]
    names = [name for name, value in rows[0].items() if value is not None]
    return {prefix + name: [row[name] for row in rows] for name in names}


def time_kiln(
    server: Server, exchanges: Sequence[Exchange], options: argparse.Namespace
) -> Figures:
    def runs(connections: int) -> list[Measurement]:
        return [
            measure(server, exchanges, options.seconds, connections, options.threads)
            for _ in range(options.repeats)
        ]

    measure(server, exchanges, 1, options.connections, options.threads)  # fills the pools
    loaded = figures_of(runs(options.connections))
    return loaded if options.no_lone else loaded | figures_of(runs(1), "lone_")


def time_peers(
    job: str, samples: Sequence[Sample], options: argparse.Namespace
) -> dict[str, Figures]:
    os.environ["VIPS_CONCURRENCY"] = "1"  # there is a process for each core already
    results = {}
    for peer in (peer for peer in PEERS if peer.job == job):
        if reason := why_unavailable(peer):
            print(f"  {peer.name} skipped: {reason}")
        else:
            runs = measure_peer(peer, samples, options.seconds, options.repeats)
            results[peer.name] = figures_of(runs)
    return results


def print_table(results: dict[str, Figures]) -> None:
    rows = [["", *COLUMNS.values()]]
    for name, figures in results.items():
        rows.append([name, *(spread(figures[key]) if key in figures else "" for key in COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "   ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def main() -> int:
    options = parse_options()
    if options.binary:
        os.environ["KILN_BINARY"] = str(options.binary)
    samples = read_samples(options.images)
    keys = [os.urandom(16).hex() for _ in range(options.tenants)]
    print(
        f"{len(samples)} photos, {core_count()} cores, {options.connections} connections. "
        f"Median (least-greatest) of {options.repeats} runs of {options.seconds} s."
    )
    results = {}
    with start_server(options, keys) as server:
        for name in options.jobs:
            print(f"\n{name}", flush=True)
            try:
                exchanges = verified_exchanges(server, JOBS[name], samples, keys)
                results[name] = {"Kiln": time_kiln(server, exchanges, options)}
            except (WrongReplyError, AssertionError) as error:
                print(f"  FAILED: {error}")
                continue
            if options.peers:
                results[name] |= time_peers(name, samples, options)
            print_table(results[name])
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return 0 if set(results) == set(options.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
