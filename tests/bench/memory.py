"""The part of the benchmark that weighs a server's memory under load, and its CPU time at rest."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from comparisons import TRAFFIC
from harness import Server
from load import Exchange, device_memory_mib, server_cpu_s, server_memory_mib
from options import rows_with
from report import at_most
from samples import of_each
from session import Session, wait_until_idle


@dataclass
class Readings:
    host_mib: list[float] = field(default_factory=list)
    device_mib: list[int] = field(default_factory=list)  # of all processes

    def take_during(self, session: Session, server: Server, work: Sequence[Exchange]) -> None:
        with ThreadPoolExecutor(1) as thread:
            loading = thread.submit(session.run, server, work)
            is_loaded = True
            while is_loaded:
                is_loaded = not loading.done()
                self.host_mib.append(server_memory_mib(server))
                if session.is_on("cuda") and (mib := device_memory_mib()) is not None:
                    self.device_mib.append(mib)
                time.sleep(0.1)
            loading.result()


def _idle_percent(server: Server, seconds: float) -> float:
    """The kernel counts CPU time in hundredths of a second."""
    wait_until_idle(server)
    time.sleep(min(seconds, 1))  # for the last connections to close
    before_s = server_cpu_s(server)
    time.sleep(seconds)
    return 100 * (server_cpu_s(server) - before_s) / seconds


def weigh(session: Session) -> None:
    """The most that is seen while one server takes each kind of thumbnail at peak in turn, and then
    each job."""
    report, options = session.report, session.options
    rows = rows_with(options.rows, TRAFFIC).values()
    work = [(row.job, of_each(row.sample, session.photos)) for row in rows]
    work += [(job, list(session.photos)) for job in options.jobs]
    readings = Readings()
    others_mib = device_memory_mib() or 0
    with session.serve() as server:
        for job, samples in work:
            readings.take_during(session, server, session.exchanges(server, job, samples))
        idle_percent = [_idle_percent(server, options.seconds)]

    most = [max(readings.host_mib)]
    report.figure("host MiB at peak", most, at_most(most, session.on_cuda(1024)))
    if readings.device_mib:
        most = [max(readings.device_mib) - others_mib]
        report.figure("device MiB at peak", most, at_most(most, 3072))
    else:
        report.skip("device memory", "it needs one CUDA device and nvidia-smi")
    report.figure("percent of a core when idle", idle_percent, at_most(idle_percent, 1))
