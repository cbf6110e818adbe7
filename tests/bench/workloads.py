"""The parts of the benchmark that load a server over HTTP."""

import itertools
import math
import random
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import Server
from load import ADMIN_KEY, Exchange
from peers import PEERS
from report import UnavailableError, at_most, cpu_time, ratio
from run_suites import opencl_environment
from samples import mosaic
from session import Session

TIMES_THE_YARDSTICK = {"thumbnail": 1.5, "corners": 1.0, "segments": 1.3, "track": 0.4}
LONE_MEDIAN_MS = {"thumbnail": 3, "corners": 4, "segments": 5, "track": 6}
TIMES_PEER_ON_CPU = {
    ("thumbnail", "OpenCV"): 1,
    ("thumbnail", "OpenCV, half-size decode"): 1,
    ("thumbnail", "libvips"): 1.8,
    ("corners", "OpenCV"): 1.5,
    ("segments", "OpenCV"): 1.5,
    ("track", "OpenCV"): 1.5,
}
STEADY_SHARE = 0.8  # of the peak
TENANTS = 16
MIX_SCALES = (1 / 3, 1 / 2, 2 / 3, 2)  # of a photo's sides
LARGE_SIZES = {"12 megapixels": (4000, 3000), "24 megapixels": (6000, 4000)}


def _time_peak(session: Session, server: Server, exchanges: Sequence[Exchange], job: str) -> None:
    runs = session.runs(server, exchanges)
    rates = session.peaks[job] = [run.per_second for run in runs]
    notes = [cpu_time([run.cpu_ms for run in runs])]
    if session.yardstick:
        least = session.on_cuda(TIMES_THE_YARDSTICK[job])
        notes.append(ratio(rates, session.yardstick, "{} times the yardstick", least))
    session.report.figure("Kiln, a second", rates, *notes)
    session.report.figure("p99 ms at peak", [run.p99_ms for run in runs])


def _time_steady(
    session: Session, server: Server, exchanges: Sequence[Exchange], peak: Sequence[float]
) -> None:
    offered = STEADY_SHARE * statistics.median(peak)
    # A request is late only if every connection is busy, so there are some to spare.
    runs = session.runs(server, exchanges, 2 * session.options.connections, offered)
    p99_ms = [run.p99_ms for run in runs]
    carried = ratio([run.per_second for run in runs], peak, "carried {}", session.on_cuda(0.79))
    name = f"p99 ms at {STEADY_SHARE:g} of peak"
    session.report.figure(name, p99_ms, at_most(p99_ms, session.on_cuda(25)), carried)


def _time_alone(
    session: Session, server: Server, exchanges: Sequence[Exchange], most_ms: float
) -> None:
    runs = session.runs(server, exchanges, connections=1)
    medians_ms = [run.median_ms for run in runs]
    note = at_most(medians_ms, session.on_cuda(most_ms))
    session.report.figure("median ms alone", medians_ms, note)
    session.report.figure("p99 ms alone", [run.p99_ms for run in runs])


def time_job(session: Session, job: str) -> None:
    with session.serve() as server:
        exchanges = session.exchanges(server, job)
        session.warm_up(server, exchanges)
        _time_peak(session, server, exchanges, job)
        _time_steady(session, server, exchanges, session.peaks[job])
        _time_alone(session, server, exchanges, LONE_MEDIAN_MS[job])
    for peer in (peer for peer in PEERS if peer.job == job):
        least = TIMES_PEER_ON_CPU.get((job, peer.name)) if session.is_on("cpu") else None
        session.compare(session.peaks[job], peer, session.photos, least)


def shared_among(work: Sequence[Exchange], keys: Sequence[str]) -> list[Exchange]:
    """The same requests in the same order, under each key in turn."""
    shared = []
    for exchange, key in zip(work, itertools.cycle(keys)):
        headers = {**exchange.request.headers, "Authorization": f"Bearer {key}"}
        shared.append(replace(exchange, request=replace(exchange.request, headers=headers)))
    return shared


def time_mix(session: Session) -> None:
    """Among tenants, light jobs overtake heavy ones. So the two sides finish the same work only if
    a run has many more replies than connections."""
    width, height = session.photos[0].size()
    sizes = [(math.ceil(width * scale), math.ceil(height * scale)) for scale in MIX_SCALES]
    keys = [f"key-of-benchmark-tenant-{number:02}" for number in range(TENANTS)]
    tenants = [{"id": f"tenant-{number}", "keys": [key]} for number, key in enumerate(keys)]
    config = {"admin_keys": [ADMIN_KEY], "tenants": tenants}
    with session.serve(config=config, key=keys[0]) as server:
        work = session.exchanges(server, "thumbnail", [mosaic(session.photos, s) for s in sizes])
        for job in session.options.jobs:
            work += session.exchanges(server, job)
        work *= math.ceil(TENANTS / len(work))
        random.Random(0).shuffle(work)  # so that a part of the list is like the whole
        sides = [shared_among(work, keys[:1]), shared_among(work, keys)]
        session.warm_up(server, sides[1])
        # In alternation, so that a machine that speeds up or slows down favours neither.
        repeats = range(session.options.repeats)
        pairs = [[session.run(server, side) for side in sides] for _ in repeats]
    rates = [[run.per_second for run in side] for side in zip(*pairs, strict=True)]
    costs = [cpu_time([run.cpu_ms for run in side]) for side in zip(*pairs, strict=True)]
    session.report.figure("one tenant, a second", rates[0], costs[0])
    note = ratio(rates[1], rates[0], "{} times one tenant's", 0.85)
    session.report.figure(f"{TENANTS} tenants, a second", rates[1], costs[1], note)


def time_large(session: Session, name: str) -> None:
    size = LARGE_SIZES[name]
    photo_pixels = statistics.mean(math.prod(photo.size()) for photo in session.photos)
    as_large = [rate * photo_pixels / math.prod(size) for rate in session.peak("thumbnail")]
    with session.serve() as server:
        exchanges = session.exchanges(server, "thumbnail", [mosaic(session.photos, size)])
        rates = session.rates(server, exchanges)
        note = ratio(rates, as_large, "{} times the photos' pixels", session.on_cuda(1))
        session.report.figure("Kiln, a second", rates, note)
        _time_alone(session, server, exchanges, most_ms=10)


def _opencl_twin(session: Session, environment: dict[str, str]) -> str:
    if not session.is_on("cuda"):
        raise UnavailableError("it needs Kiln on one CUDA device, or --opencl")
    with session.serve(env=environment) as server:
        listed = server.get("/v1/devices").json()["devices"]
    cuda = session.devices[0]
    for field in ("uuid", "name"):
        for device in listed:
            if device["backend"] == "opencl" and cuda[field] and device[field] == cuda[field]:
                return str(device["id"])
    raise UnavailableError(f"OpenCL does not offer the {cuda['name']}; --opencl names a device")


def time_opencl(session: Session) -> None:
    ids = ",".join(device["id"] for device in session.devices)
    with tempfile.TemporaryDirectory(prefix="kiln-opencl-") as vendors:
        environment = opencl_environment(Path(vendors), None)
        device = session.options.opencl or _opencl_twin(session, environment)
        peaks = {job: session.peak(job) for job in session.options.jobs}
        with session.serve(devices=[device], env=environment) as server:
            for job, peak in peaks.items():
                rates = session.rates(server, session.exchanges(server, job))
                note = ratio(rates, peak, f"{{}} times {ids}", session.on_cuda(0.5))
                session.report.figure(f"{job} on {device}, a second", rates, note)
