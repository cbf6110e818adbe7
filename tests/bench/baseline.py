"""Compares two builds on each of the benchmark's rates, in alternation."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comparisons import FORMATS
from harness import Server
from load import Exchange, core_count, measure
from options import rows_with
from report import UnavailableError, ratio
from samples import Sample, mosaic, of_each, small_photos
from session import Session, wait_until_idle
from workloads import LARGE_SIZES

LEAST_RATIO = 0.95
SMALL_FILES = 16
ENOUGH_REPLIES = 200  # for a run to be a fair sample
MAX_STRETCH = 2  # of --seconds, to get them

Work = tuple[str, Callable[[], Sequence[Sample]]]  # a job, and what makes its files


def _work(session: Session) -> dict[str, Work]:
    photos = session.photos

    def large(name: str) -> Work:
        return "thumbnail", lambda: [mosaic(photos, LARGE_SIZES[name])]

    def slow(name: str) -> Work:
        return "thumbnail", lambda: of_each(FORMATS[name].sample, photos)

    return {
        **{job: (job, lambda: photos) for job in session.options.jobs},
        **{name: large(name) for name in LARGE_SIZES},
        **{name: slow(name) for name in FORMATS},
        "info of small files": ("info", lambda: small_photos(photos, SMALL_FILES)),
    }


def _compare(session: Session, name: str, sides: Sequence[tuple[Server, list[Exchange]]]) -> None:
    options = session.options

    def run(side: int, seconds: float, connections: int) -> float:
        for server, _ in sides:
            wait_until_idle(server)
        return measure(*sides[side], seconds, connections, options.threads).per_second

    rough = max(run(side, options.seconds / 2, options.connections) for side in (0, 1))
    stretch = min(max(ENOUGH_REPLIES / rough / options.seconds, 1), MAX_STRETCH)
    # With slow jobs, many connections would spend the run on their first uploads.
    connections = min(options.connections, 2 * core_count()) if stretch > 1 else options.connections
    rates: list[list[float]] = [[], []]
    for repeat in range(options.repeats):
        for side in (1, 0) if repeat % 2 else (0, 1):
            rates[side].append(run(side, stretch * options.seconds, connections))
    session.report.figure(f"{name}, baseline", rates[0])
    note = ratio(rates[1], rates[0], "{} times the baseline", LEAST_RATIO)
    session.report.figure(f"{name}, a second", rates[1], note)


def compare_builds(session: Session) -> None:
    if not session.options.baseline:
        raise UnavailableError("it needs --baseline BINARY")
    work = rows_with(session.options.rows, _work(session))
    program = [Path(session.options.baseline).resolve()]
    with session.serve(program=program) as old, session.serve() as new:

        def prepare(one: Work) -> list[tuple[Server, list[Exchange]]]:
            job, samples = one[0], one[1]()
            return [(server, session.exchanges(server, job, samples)) for server in (old, new)]

        with ThreadPoolExecutor(core_count()) as threads:
            prepared = list(threads.map(prepare, work.values()))
        for name, sides in zip(work, prepared, strict=True):
            _compare(session, name, sides)
