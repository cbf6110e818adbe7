"""The parts of the benchmark that time a job against OpenCV alone: `search` and `scan`."""

from peers import PEERS
from report import cpu_time
from session import Session

JOBS = "match", "hash"


def time_search(session: Session, job: str) -> None:
    with session.serve() as server:
        exchanges = session.exchanges(server, job)
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
    rates = [run.per_second for run in runs]
    session.report.figure("Kiln, a second", rates, cpu_time([run.cpu_ms for run in runs]))
    for peer in (peer for peer in PEERS if peer.job == job):
        least = peer.cpu_target if session.is_on("cpu") else None
        session.compare(rates, peer, session.photos, least)
