"""The part of the benchmark that converts a phone's photos to sRGB."""

from peers import LIBVIPS_TO_SRGB
from report import cpu_time, ratio
from samples import in_display_p3
from session import Session

TIMES_LIBVIPS = 19


def time_conversion(session: Session) -> None:
    samples = [in_display_p3(photo) for photo in session.photos]
    plain = session.peak("thumbnail")
    with session.serve() as server:
        exchanges = session.exchanges(server, "to sRGB", samples)
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
        alone = session.runs(server, exchanges, connections=1)
    rates = [run.per_second for run in runs]
    cost = cpu_time([run.cpu_ms for run in runs])
    session.report.figure(
        "Kiln, a second", rates, cost, ratio(rates, plain, "{} of plain JPEG's", None)
    )
    session.report.figure("median ms alone", [run.median_ms for run in alone])
    session.compare(rates, LIBVIPS_TO_SRGB, samples, session.on_cuda(TIMES_LIBVIPS))
