"""A quiet tenant's latency beside each kind of flood, for tenants.py."""

import contextlib
import io
import json
import socket
import tarfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from harness import Server, encode, photo
from load import Exchange, Measurement, Request, key_of, measure

THUMBNAIL = "/v1/ops/resize?width=640"
CONNECTIONS = 64
BATCH_CONNECTIONS = 16
BATCH_IMAGES = 16
LEAD_IN_S = 0.8  # for every connection's first upload
UNREAD_PAUSE_S = 0.01
MOST_TIMES = 3
LEAST_LIMIT_MS = 5


@dataclass(frozen=True)
class Job:
    name: str
    target: str
    body: bytes
    content_type: str | None = None


@dataclass(frozen=True)
class Flood:
    job: Job
    connections: int = CONNECTIONS
    unread: bool = False
    also_beside: Sequence[Job] = field(default_factory=tuple)  # quiet jobs, beyond the thumbnail


def pipeline_of(*steps: Mapping[str, Any], route: str = "pipeline") -> str:
    return f"/v1/{route}?ops={quote(json.dumps(steps))}"


def request_of(job: Job, tenant: str) -> Request:
    headers = {"Authorization": f"Bearer {key_of(tenant)}"}
    if job.content_type:
        headers["Content-Type"] = job.content_type
    return Request(job.target, job.body, headers)


def _exchange(server: Server, job: Job, tenant: str) -> Exchange:
    request = request_of(job, tenant)
    return Exchange(request, [request.send(server).body])


def _tar_of(image: bytes, count: int) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for number in range(count):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(image)
            tar.addfile(member, io.BytesIO(image))
    return packed.getvalue()


def every_flood(thumbnail: Job, large: Job, blur: Job) -> list[Flood]:
    file = encode(photo(1920, 1080), "JPEG", quality=90, progressive=True)
    progressive = Job("progressive thumbnail", THUMBNAIL, file)
    avif = Job("AVIF", "/v1/ops/convert?format=avif", thumbnail.body)
    target = pipeline_of({"op": "resize", "width": 224}, route="batch") + "&stack=true"
    images = _tar_of(thumbnail.body, BATCH_IMAGES)
    batch = Job(f"batch of {BATCH_IMAGES}", target, images, "application/x-tar")
    unread = Job("unread 25 MB reply", "/v1/ops/resize?width=3840&format=npy", thumbnail.body)
    return [
        Flood(thumbnail),
        Flood(large),
        Flood(blur),
        Flood(avif, also_beside=[progressive]),
        Flood(progressive, also_beside=[progressive]),
        Flood(batch, BATCH_CONNECTIONS),
        Flood(unread, unread=True),
    ]


def _leave_unread(server: Server, flood: Flood, stop: threading.Event) -> None:
    """Keeps its connections open, and replaces the oldest, so that the server has work too."""
    wire = request_of(flood.job, "flood").on_the_wire(server, "unread")
    connections: deque[socket.socket] = deque()
    while not stop.wait(UNREAD_PAUSE_S if len(connections) == flood.connections else 0):
        if len(connections) == flood.connections:
            connections.popleft().close()
        connections.append(socket.create_connection(("127.0.0.1", server.port), timeout=5))
        with contextlib.suppress(ConnectionError):  # it was refused before its body
            connections[-1].sendall(wire)
    for connection in connections:
        connection.close()


@contextlib.contextmanager
def _flooding(server: Server, flood: Flood, seconds: float) -> Iterator[None]:
    """The flood lasts at least so long after the lead-in."""
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        run: Any
        if flood.unread:
            run = threads.submit(_leave_unread, server, flood, stop)
        else:
            exchanges = [_exchange(server, flood.job, "flood")]
            run = threads.submit(measure, server, exchanges, LEAD_IN_S + seconds, flood.connections)
        try:
            time.sleep(LEAD_IN_S)
            yield
            if run.done():
                run.result()
                raise RuntimeError(f"the flood of {flood.job.name} ended before the measurement")
        finally:
            stop.set()
        run.result()


def _flood_jobs_done(server: Server) -> int:
    usage = server.with_key(key_of("flood")).get("/v1/usage").json()["usage"]
    return int(usage["jobs_done"])


def _print_row(flood: Flood, rate: float, job: Job, solo: Measurement, beside: Measurement) -> bool:
    limit_ms = max(MOST_TIMES * solo.median_ms, LEAST_LIMIT_MS)
    met = beside.median_ms <= limit_ms
    print(
        f"  {flood.job.name:22}{rate:8,.0f}  {job.name:22}{solo.median_ms:7.2f}"
        f"{beside.median_ms:8.2f}{beside.median_ms / solo.median_ms:6.1f}{beside.p99_ms:8.1f}"
        f"{limit_ms:7.1f}  {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def quiet_beside(server: Server, thumbnail: Job, floods: Sequence[Flood], seconds: float) -> int:
    """Prints a row for each flood and quiet job, and returns how many missed the target."""
    jobs = {thumbnail, *(job for flood in floods for job in flood.also_beside)}
    exchanges = {job: [_exchange(server, job, "quiet")] for job in jobs}
    solo = {job: measure(server, exchanges[job], seconds, 1) for job in jobs}
    print(f"  {'Flood':22}{'jobs/s':>8}  {'Quiet job':22}  alone  beside times     p99  limit")
    misses = 0
    for flood in floods:
        quiet = [thumbnail, *flood.also_beside]
        with _flooding(server, flood, 0.1 + 1.2 * seconds * len(quiet)):
            start_s, before = time.monotonic(), _flood_jobs_done(server)
            beside = {job: measure(server, exchanges[job], seconds, 1) for job in quiet}
            rate = (_flood_jobs_done(server) - before) / (time.monotonic() - start_s)
        misses += sum(not _print_row(flood, rate, job, solo[job], beside[job]) for job in quiet)
    return misses
