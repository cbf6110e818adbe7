"""The part of the benchmark with the thumbnails that a web site makes, each against libvips."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from peers import LIBVIPS, LIBVIPS_TO_SRGB, LIBVIPS_TO_WEBP, Peer
from report import at_most, cpu_time
from samples import QUALITY, Sample, converted, in_display_p3
from session import Session
from workloads import in_slow_format


@dataclass(frozen=True)
class Row:
    files: Callable[[Sequence[Sample]], Sequence[Sample]]  # from the photos
    peer: Peer  # which names the job
    times_libvips: float  # the targets hold on CUDA
    lone_median_ms: float | None = None


def _in_display_p3(photos: Sequence[Sample]) -> list[Sample]:
    return [in_display_p3(photo) for photo in photos]


def _progressive(photos: Sequence[Sample]) -> list[Sample]:
    return in_slow_format(photos, "progressive JPEG")


def _in_webp(photos: Sequence[Sample]) -> list[Sample]:
    with ThreadPoolExecutor() as threads:
        return list(threads.map(lambda one: converted(one, "WEBP", quality=QUALITY), photos))


ROWS = {
    "baseline JPEG to JPEG": Row(list, LIBVIPS, 22),
    "Display P3 to sRGB": Row(_in_display_p3, LIBVIPS_TO_SRGB, 19),
    "baseline JPEG to WebP": Row(list, LIBVIPS_TO_WEBP, 25, lone_median_ms=4),
    "progressive JPEG to JPEG": Row(_progressive, LIBVIPS, 7),
    "progressive JPEG to WebP": Row(_progressive, LIBVIPS_TO_WEBP, 11),
    "WebP to JPEG": Row(_in_webp, LIBVIPS, 2.5),
}


def rows_with(words: str) -> list[str]:
    """The names that have any of the words, which commas part."""
    return [name for name in ROWS if any(word in name for word in words.split(","))]


def time_row(session: Session, name: str) -> None:
    row = ROWS[name]
    samples = row.files(session.photos)
    with session.serve() as server:
        exchanges = session.exchanges(server, row.peer.job, samples)
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
        rates = [run.per_second for run in runs]
        session.report.figure("Kiln, a second", rates, cpu_time([run.cpu_ms for run in runs]))
        if row.lone_median_ms:
            alone_ms = [run.median_ms for run in session.runs(server, exchanges, connections=1)]
            note = at_most(alone_ms, session.on_cuda(row.lone_median_ms))
            session.report.figure("median ms alone", alone_ms, note)
    session.compare(rates, row.peer, samples, session.on_cuda(row.times_libvips))
