"""The part of the benchmark whose thumbnails are WebP, which browsers ask for."""

from peers import LIBVIPS_TO_WEBP
from report import at_most, cpu_time
from session import Session
from workloads import in_slow_format

BASELINE = "baseline JPEG to WebP"
TIMES_LIBVIPS = {BASELINE: 25, "progressive JPEG to WebP": 11}
LONE_MEDIAN_MS = 4


def time_thumbnails(session: Session, name: str) -> None:
    is_baseline = name == BASELINE
    samples = session.photos if is_baseline else in_slow_format(session.photos, "progressive JPEG")
    with session.serve() as server:
        exchanges = session.exchanges(server, "to WebP", samples)
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
        alone_ms = [run.median_ms for run in session.runs(server, exchanges, connections=1)]
    rates = [run.per_second for run in runs]
    session.report.figure("Kiln, a second", rates, cpu_time([run.cpu_ms for run in runs]))
    most_ms = session.on_cuda(LONE_MEDIAN_MS) if is_baseline else None
    session.report.figure("median ms alone", alone_ms, at_most(alone_ms, most_ms))
    session.compare(rates, LIBVIPS_TO_WEBP, samples, session.on_cuda(TIMES_LIBVIPS[name]))
