"""Timed, checked load on a server that the benchmark started. For every benchmark script.

with Server(devices=["cpu:0"], workers=None) as server:
    request = Request("/v1/ops/flip", jpeg)
    exchange = Exchange(request, [request.send(server).body])  # verify that body first
    print(spread([measure(server, [exchange], 2, 16).per_second for _ in range(3)]))
"""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Reply, Server, binary_path

CHECK_SCRIPT = Path(__file__).with_name("check_replies.lua")
PACED_SCRIPT = Path(__file__).resolve().with_name("paced_load.lua")
REPLY_TIMEOUT_S = 20


class WrongReplyError(Exception):
    """A figure counts only if every reply behind it was right."""


@dataclass(frozen=True)
class Request:
    target: str  # the path and query of a POST
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    def send(self, server: Server, device: str | None = None) -> Reply:
        """Sends it once, untimed, and requires 200."""
        choice = f"{'&' if '?' in self.target else '?'}device={device}" if device else ""
        return server.post(self.target + choice, self.body, self.headers).expect()

    def on_the_wire(self, server: Server, request_id: str) -> bytes:
        headers = {
            "Host": f"127.0.0.1:{server.port}",
            "Content-Length": len(self.body),
            "X-Request-Id": request_id,
            **({"Authorization": f"Bearer {server.key}"} if server.key else {}),
            **self.headers,
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.target} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


@dataclass(frozen=True)
class Exchange:
    request: Request
    right_bodies: Sequence[bytes]  # verified by the caller; devices may differ without exact=true


@dataclass(frozen=True)
class Measurement:
    per_second: float
    cpu_ms: float  # for each request, over all processes that serve it
    median_ms: float | None = None
    p99_ms: float | None = None


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest."""
    median = statistics.median(values)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2
    return f"{median:,.{digits}f} ({min(values):,.{digits}f}-{max(values):,.{digits}f})"


def _server_processes(server: Server) -> Iterator[tuple[Path, list[str]]]:
    """The front process and its hosts, which share its session, each with its stat fields."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # the process has just ended
            fields = stat.read_text().rpartition(")")[2].split()
            if int(fields[3]) == server.process.pid:
                yield stat.parent, fields


def server_cpu_s(server: Server) -> float:
    ticks = sum(int(fields[11]) + int(fields[12]) for _, fields in _server_processes(server))
    return ticks / os.sysconf("SC_CLK_TCK")


def server_memory_mib(server: Server) -> float:
    """Resident, with the pages that its processes share counted once."""
    rollups = [(path / "smaps_rollup").read_text() for path, _ in _server_processes(server)]
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in rollups) / 1024


def device_memory_mib() -> int | None:
    """In use on the first GPU, by all processes."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query, text=True).split()[0])


def _wrk_command(seconds: int, connections: int, threads: int | None, script: Path) -> list[str]:
    packed = binary_path().with_name("wrk")  # by tests/run --pack
    threads = min(threads or max(core_count() // 4, 1), connections)
    return [
        str(packed) if packed.exists() else "wrk",
        f"--threads={threads}",
        f"--connections={connections}",
        f"--duration={seconds}s",
        f"--timeout={REPLY_TIMEOUT_S}s",
        f"--script={script}",
    ]


def measure(
    server: Server,
    exchanges: Sequence[Exchange],
    seconds: int,
    connections: int,
    threads: int | None = None,
    pause_ms: float = 0,
) -> Measurement:
    """Sends the requests in turn with wrk. Raises WrongReplyError unless every reply is right.

    Each connection waits `pause_ms` on average between a reply and its next request.
    """
    command = _wrk_command(
        seconds, connections, threads, PACED_SCRIPT if pause_ms else CHECK_SCRIPT
    )
    with tempfile.TemporaryDirectory(prefix="kiln-load-") as folder:
        for number, exchange in enumerate(exchanges, 1):
            wire = exchange.request.on_the_wire(server, f"bench-{number}")
            Path(folder, f"request.{number}").write_bytes(wire)
            for variant, body in enumerate(exchange.right_bodies, 1):
                Path(folder, f"reply.{number}.{variant}").write_bytes(body)
        cpu_before_s = server_cpu_s(server)
        output = subprocess.check_output(
            [*command, server.url, "--", folder, str(pause_ms)],
            text=True,
            timeout=seconds + 2 * REPLY_TIMEOUT_S,
        )
        cpu_s = server_cpu_s(server) - cpu_before_s

    totals = json.loads(output.splitlines()[-1])
    refused = pause_ms and "refused 0\n" not in output
    if refused or totals["wrong"] or totals["socket_errors"] or not totals["replies"]:
        raise WrongReplyError(f"replies were wrong or missing under load:\n{output}")
    return Measurement(
        per_second=totals["replies"] / totals["duration_us"] * 1e6,
        cpu_ms=cpu_s / totals["replies"] * 1e3,
        median_ms=totals["median_us"] / 1e3,
        p99_ms=totals["p99_us"] / 1e3,
    )
