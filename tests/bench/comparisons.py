"""The parts of the benchmark in which each row times one job against one peer."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import samples
from load import core_count
from opencv_scanning import SCANS
from peers import find_peer
from report import Note, at_most, cpu_time
from samples import CLIP_FRAMES, Sample, of_each
from session import Session, rate_name


@dataclass(frozen=True)
class Row:
    job: str
    peer: str
    times_peer: Mapping[str, float]  # the target on each back end that has one
    sample: Callable[[Sample], Sample] = lambda photo: photo
    frames: int = 1  # that each request counts for
    is_timed_alone: bool = False
    most_alone_ms: float | None = None  # on CUDA
    least_per_second: float | None = None  # on CUDA


def _slow_format(sample: Callable[[Sample], Sample], on_cuda: float) -> Row:
    return Row("thumbnail", "libvips", {"cuda": on_cuda, "opencl": 1, "cpu": 1}, sample)


CLIP = {
    "clip": Row("clip", "OpenCV", {"cpu": 1}, samples.as_clip, CLIP_FRAMES, least_per_second=5000)
}
SEARCH = {
    "match": Row("match", "OpenCV", {"cpu": 1}, samples.with_template),
    "hash": Row("hash", "OpenCV", {"cpu": 1}),
}
ALIGN = {
    "align": Row(
        "align", "OpenCV", {"cuda": 30, "cpu": 1}, samples.with_second_view, is_timed_alone=True
    )
}
SCAN = {name: Row(name, "OpenCV", {"cpu": 1}) for name in SCANS}
FLOW = {"flow": Row("flow", "OpenCV", {"cuda": 10, "cpu": 1}, is_timed_alone=True)}
FORMATS = {
    "progressive JPEG": _slow_format(samples.as_progressive, 7),
    "PNG": _slow_format(samples.as_png, 1),
}
TRAFFIC = {  # the thumbnails that a web site makes
    "baseline JPEG to JPEG": Row("thumbnail", "libvips", {"cuda": 22}),
    "Display P3 to sRGB": Row("to sRGB", "libvips", {"cuda": 19}, samples.in_display_p3),
    "baseline JPEG to WebP": Row(
        "to WebP", "libvips", {"cuda": 25}, is_timed_alone=True, most_alone_ms=4
    ),
    "progressive JPEG to JPEG": Row("thumbnail", "libvips", {"cuda": 7}, samples.as_progressive),
    "progressive JPEG to WebP": Row("to WebP", "libvips", {"cuda": 11}, samples.as_progressive),
    "WebP to JPEG": Row("thumbnail", "libvips", {"cuda": 2.5}, samples.as_webp),
}


def time_row(session: Session, row: Row) -> None:
    files, connections = of_each(row.sample, session.photos), session.options.connections
    warm_up_s = 0.0
    if row.frames > 1:  # more would only hold bodies, beyond a tenant's bound on their bytes
        connections = min(connections, 2 * core_count())
        warm_up_s = session.options.seconds
    with session.serve() as server:
        exchanges = session.exchanges(server, row.job, files)
        session.warm_up(server, exchanges, connections)
        runs = session.runs(server, exchanges, connections, warm_up_s=warm_up_s)
        alone = session.runs(server, exchanges, connections=1) if row.is_timed_alone else []

    rates = [row.frames * run.per_second for run in runs]
    cost = cpu_time([run.cpu_ms / row.frames for run in runs])
    target = Note(statistics.median(rates), "", session.on_cuda(row.least_per_second))
    session.report.figure(rate_name("Kiln", row.frames), rates, cost, target)
    if alone_ms := [run.median_ms for run in alone]:
        note = at_most(alone_ms, session.on_cuda(row.most_alone_ms))
        session.report.figure("median ms alone", alone_ms, note)
    least = next((times for name, times in row.times_peer.items() if session.is_on(name)), None)
    session.compare(rates, find_peer(row.peer, row.job), files, least, row.frames)
