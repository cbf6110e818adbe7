"""Timed, checked load on a server that the benchmark started. For every benchmark script.

with Server(devices=["cpu:0"], workers=None) as server:
    request = Request("/v1/ops/flip", jpeg)
    exchange = Exchange(request, [request.send(server).body])  # verify that body first
    print(measure(server, [exchange], seconds=2, connections=16).per_second)
"""

import contextlib
import fcntl
import json
import math
import os
import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Reply, Server, binary_path

CHECK_SCRIPT = Path(__file__).resolve().with_name("check_replies.lua")
PACED_SCRIPT = CHECK_SCRIPT.with_name("paced_load.lua")
SCHEDULED_SCRIPT = CHECK_SCRIPT.with_name("scheduled_load.lua")
REPLY_TIMEOUT_S = 20
ADMIN_KEY = "admin-key-of-the-benchmark"  # for a server that has keys


class WrongReplyError(Exception):
    """A figure counts only if every reply behind it was right."""


@dataclass(frozen=True)
class Request:
    target: str  # the path and query
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "POST"

    def send(self, server: Server, device: str | None = None) -> Reply:
        """Sends it once, untimed, and requires 200."""
        choice = f"{'&' if '?' in self.target else '?'}device={device}" if device else ""
        return server.request(self.method, self.target + choice, self.body, self.headers).expect()

    def on_the_wire(self, server: Server, request_id: str) -> bytes:
        headers = {
            "Host": f"127.0.0.1:{server.port}",
            "Content-Length": len(self.body),
            "X-Request-Id": request_id,
            **({"Authorization": f"Bearer {server.key}"} if server.key else {}),
            **self.headers,
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{self.method} {self.target} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


@dataclass(frozen=True)
class Exchange:
    request: Request
    right_bodies: Sequence[bytes]  # verified by the caller; devices may differ without exact=true


def without_boundary(reply: Reply) -> bytes:
    """A form's boundary is random, so its right body is given like this."""
    return reply.body.replace(str(reply.headers.get_boundary()).encode(), b"")


@dataclass(frozen=True)
class Measurement:
    per_second: float
    cpu_ms: float  # for each request, over all processes that serve it
    median_ms: float
    p99_ms: float  # under a schedule, plus the longest wait of any request for a connection
    refused_per_second: float


def key_of(tenant: str) -> str:
    return f"{tenant}-key-of-the-benchmark"


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def _server_processes(server: Server) -> Iterator[tuple[Path, list[str]]]:
    """The front process and its hosts, which share its session, each with its stat fields."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # the process has just ended
            fields = stat.read_text().rpartition(")")[2].split()
            if int(fields[3]) == server.process.pid:
                yield stat.parent, fields


def server_cpu_s(server: Server) -> float:
    """With that of children that have ended, as a codec process does when its job is cancelled."""
    ticks = sum(sum(map(int, fields[11:15])) for _, fields in _server_processes(server))
    return ticks / os.sysconf("SC_CLK_TCK")


def server_memory_mib(server: Server) -> float:
    """Resident, with the pages that its processes share counted once."""
    kibibytes = 0
    for path, _ in _server_processes(server):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):  # an idle codec has ended
            kibibytes += int((path / "smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return kibibytes / 1024


def device_memory_mib() -> int | None:
    """In use on the first GPU, by all processes."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query, text=True).split()[0])


def _wrk_program() -> str:
    packed = binary_path().with_name("wrk")  # by tests/run --pack
    if program := shutil.which(packed) or shutil.which("wrk"):
        return program
    raise FileNotFoundError("wrk is missing: run deploy/install-packages test")


@contextlib.contextmanager
def _high_descriptor(least: int) -> Iterator[int]:
    """A child that inherits this starts with a large table of descriptors. Otherwise wrk stalls for
    tens of milliseconds as its connections outgrow the table, then sends its backlog at once."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Path(os.devnull).open("rb") as null:
        copy = fcntl.fcntl(null, fcntl.F_DUPFD_CLOEXEC, least)
    try:
        yield copy
    finally:
        os.close(copy)


def _write_exchanges(folder: str, server: Server, exchanges: Sequence[Exchange]) -> None:
    for number, exchange in enumerate(exchanges, 1):
        wire = exchange.request.on_the_wire(server, f"bench-{number}")
        Path(folder, f"request.{number}").write_bytes(wire)
        for variant, body in enumerate(exchange.right_bodies, 1):
            Path(folder, f"reply.{number}.{variant}").write_bytes(body)


def _read_measurement(output: str, seconds: float, cpu_s: float) -> Measurement:
    totals = json.loads(output.splitlines()[-1])
    if totals["wrong"] or totals["socket_errors"] or not totals["replies"]:
        raise WrongReplyError(f"replies were wrong or missing under load:\n{output}")
    refused = sum(map(int, re.findall(r"^refused (\d+)$", output, re.MULTILINE)))
    late_us = max(map(int, re.findall(r"^late_us (\d+)$", output, re.MULTILINE)), default=0)
    counted = totals["counted"]
    if counted + refused == 0:  # a reply takes longer than the window
        counted, seconds = totals["replies"], totals["duration_us"] / 1e6
    return Measurement(
        per_second=counted / seconds,
        cpu_ms=cpu_s / totals["replies"] * 1e3,
        median_ms=totals["median_us"] / 1e3,
        p99_ms=(totals["p99_us"] + late_us) / 1e3,
        refused_per_second=refused / seconds,
    )


def measure(
    server: Server,
    exchanges: Sequence[Exchange],
    seconds: float,
    connections: int,
    threads: int | None = None,
    *,
    per_second: float = 0,
    pause_ms: float = 0,
    warm_up_s: float = 0,
) -> Measurement:
    """Sends the requests in turn with wrk. Raises WrongReplyError unless every reply is right.

    A connection sends its next request as soon as it has a reply, unless one of these is given:
    `per_second` offers that load, at random times. `pause_ms` is each connection's mean wait after
    a reply; it is for overload, so refusals are then counted rather than wrong. Slow requests need
    a `warm_up_s` that outlasts the first of them, or the count starts before any has ended.
    """
    threads = min(threads or max(core_count() // 4, 1), connections)
    script, pace = CHECK_SCRIPT, 0.0
    if per_second:
        script, pace = SCHEDULED_SCRIPT, per_second / threads
        warm_up_s = min(4 * connections / per_second, seconds)  # a request on each connection
    elif pause_ms:
        script, pace = PACED_SCRIPT, pause_ms
    longest_s = math.ceil(3 * seconds) + REPLY_TIMEOUT_S  # the script ends the run, if replies come
    command = [
        _wrk_program(),
        f"--threads={threads}",
        f"--connections={connections}",
        f"--duration={longest_s}s",
        f"--timeout={REPLY_TIMEOUT_S}s",
        f"--script={script}",
        server.url,
    ]
    with (
        tempfile.TemporaryDirectory(prefix="kiln-load-") as folder,
        _high_descriptor(connections + 4 * threads + 8) as descriptor,
    ):
        _write_exchanges(folder, server, exchanges)
        cpu_before_s = server_cpu_s(server)
        output = subprocess.check_output(
            [*command, "--", folder, str(pace), str(seconds), str(warm_up_s)],
            text=True,
            timeout=2 * longest_s,
            pass_fds=[descriptor],
        )
        return _read_measurement(output, seconds, server_cpu_s(server) - cpu_before_s)
