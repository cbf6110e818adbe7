"""What the parts of one run share: its flags, photos and devices, and what it has measured."""

import argparse
from collections.abc import Sequence
from typing import Any

from harness import Server, wait_until
from jobs import ALL_JOBS
from load import ADMIN_KEY, Exchange, Measurement, measure
from options import start_server
from peers import Peer, measure_peer
from report import Report, UnavailableError, cpu_time, ratio
from samples import Sample

WARM_UP_S = 0.5


def wait_until_idle(server: Server) -> None:
    """wrk hangs up on its last requests, and those that have started would slow the next run."""
    admin = server.with_key(ADMIN_KEY if server.key else None)

    def is_idle() -> bool:
        usages = [tenant["usage"] for tenant in admin.get("/v1/tenants").json()["tenants"]]
        return not any(usage["queued"] or usage["running"] for usage in usages)

    wait_until(is_idle, "the server to finish its jobs", 120)


def rate_name(who: str, frames: int) -> str:
    return f"{who}, frames a second" if frames > 1 else f"{who}, a second"


class Session:
    def __init__(self, options: argparse.Namespace, photos: Sequence[Sample]) -> None:
        self.options = options
        self.photos = photos
        self.report = Report()
        self.yardstick: list[float] = []  # decodes a second in each run, once measured
        self.peaks: dict[str, list[float]] = {}  # a job's requests a second in each run
        self._verified: set[tuple[str, tuple[Sample, ...], tuple[bytes, ...]]] = set()
        with start_server(options) as server:
            listed = server.get("/v1/devices").json()["devices"]
        self.devices: list[Any] = [device for device in listed if device["contexts"]]

    def is_on(self, backend: str) -> bool:
        """Whether Kiln has one device, of that back end. The targets are set for one."""
        return [device["backend"] for device in self.devices] == [backend]

    def on_cuda(self, target: float | None) -> float | None:
        """For a target that holds only there."""
        return target if self.is_on("cuda") else None

    def require_peers(self) -> None:
        if not self.options.peers:
            raise UnavailableError("it needs --peers")

    def serve(self, **settings: Any) -> Server:
        """Each part has a server of its own, which holds no memory for an earlier part's jobs."""
        settings.setdefault("devices", [device["id"] for device in self.devices])
        return start_server(self.options, **settings)

    def verify(self, job_name: str, samples: Sequence[Sample], bodies: Sequence[bytes]) -> None:
        """Against an independent reference, unless these very replies have been before."""
        case = job_name, tuple(samples), tuple(bodies)
        if case not in self._verified:
            ALL_JOBS[job_name].verify(list(zip(samples, bodies, strict=True)))
            self._verified.add(case)

    def exchanges(
        self, server: Server, job_name: str, samples: Sequence[Sample] = ()
    ) -> list[Exchange]:
        """Asks each device for each reply, and verifies them against an independent reference."""
        job, samples = ALL_JOBS[job_name], tuple(samples or self.photos)
        requests = [job.request(sample) for sample in samples]
        bodies_by_device = [
            tuple(request.send(server, device).body for request in requests)
            for device in server.devices
        ]
        for bodies in bodies_by_device:
            self.verify(job_name, samples, bodies)
        return [
            Exchange(request, bodies)
            for request, *bodies in zip(requests, *bodies_by_device, strict=True)
        ]

    def run(
        self,
        server: Server,
        exchanges: Sequence[Exchange],
        connections: int | None = None,
        per_second: float = 0,
        warm_up_s: float = 0,
    ) -> Measurement:
        options = self.options
        connections = connections or options.connections
        wait_until_idle(server)
        return measure(
            server,
            exchanges,
            options.seconds,
            connections,
            options.threads,
            per_second=per_second,
            warm_up_s=warm_up_s,
        )

    def runs(
        self,
        server: Server,
        exchanges: Sequence[Exchange],
        connections: int | None = None,
        per_second: float = 0,
        warm_up_s: float = 0,
    ) -> list[Measurement]:
        repeats = range(self.options.repeats)
        return [self.run(server, exchanges, connections, per_second, warm_up_s) for _ in repeats]

    def warm_up(
        self, server: Server, exchanges: Sequence[Exchange], connections: int | None = None
    ) -> None:
        """Fills every worker's pools."""
        options = self.options
        seconds = min(WARM_UP_S, options.seconds)
        measure(server, exchanges, seconds, connections or options.connections, options.threads)

    def rates(self, server: Server, exchanges: Sequence[Exchange]) -> list[float]:
        """Requests a second at peak, in each run."""
        self.warm_up(server, exchanges)
        return [run.per_second for run in self.runs(server, exchanges)]

    def peak(self, job_name: str) -> list[float]:
        """The job's rates on the photos, measured now unless an earlier part has."""
        if job_name not in self.peaks:
            with self.serve() as server:
                self.peaks[job_name] = self.rates(server, self.exchanges(server, job_name))
        return self.peaks[job_name]

    def compare(
        self,
        rates: Sequence[float],
        peer: Peer,
        samples: Sequence[Sample],
        least: float | None,
        frames: int = 1,
    ) -> None:
        """Reports the peer's rate on the same files, and how Kiln's stands to it. Rates of clips
        count `frames` for each sample."""
        try:
            self.require_peers()
            runs = measure_peer(peer, samples, self.options.seconds, self.options.repeats)
        except UnavailableError as reason:
            self.report.skip(peer.name, reason)
            return
        theirs = [frames * run.per_second for run in runs]
        cost = cpu_time([run.cpu_ms / frames for run in runs])
        note = ratio(rates, theirs, "Kiln is {} times as fast", least)
        self.report.figure(rate_name(peer.name, frames), theirs, cost, note)
