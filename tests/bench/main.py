"""Times Kiln, checking every reply, and with --peers the others that do the same work."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

import baseline
import batches
import comparisons
import folder_runs
import memory
import programs
import sources
import workloads
from jobs import JOBS
from load import WrongReplyError, core_count
from options import add_selection, make_parser, parse, positive, rows_with
from report import UnavailableError
from samples import generate_photos, read_photos
from session import Session

Steps = dict[str, Callable[[Session], None]]  # by heading; each is skipped or fails by itself

# The harness reports a bad status with AssertionError, and a server that ends with RuntimeError.
FAILURES = (WrongReplyError, AssertionError, RuntimeError, OSError, subprocess.SubprocessError)


def each(step: Callable[[Session, str], None], names: Iterable[str]) -> Steps:
    def bound(name: str) -> Callable[[Session], None]:
        return lambda session: step(session, name)

    return {name: bound(name) for name in names}


def compared(rows: Mapping[str, comparisons.Row]) -> Steps:
    return {name: partial(comparisons.time_row, row=row) for name, row in rows.items()}


def parts(jobs: Iterable[str], rows: str = "") -> dict[str, Steps]:
    """In the order of a run: later parts compare their figures with those of earlier ones."""
    return {
        "yardstick": {"yardstick": programs.time_yardstick},
        "jobs": each(workloads.time_job, jobs),
        "clip": compared(comparisons.CLIP),
        "search": compared(comparisons.SEARCH),
        "align": compared(comparisons.ALIGN),
        "scan": compared(rows_with(rows, comparisons.SCAN)),
        "flow": compared(comparisons.FLOW),
        "memory": {"memory": memory.weigh},
        "mix": {"mix": workloads.time_mix},
        "large": each(workloads.time_large, workloads.LARGE_SIZES),
        "formats": compared(comparisons.FORMATS),
        "traffic": compared(rows_with(rows, comparisons.TRAFFIC)),
        "batch": {"batch": batches.time_batch},
        "outputs": each(batches.time_outputs, batches.OUTPUT_FORMATS),
        "sources": {"sources": sources.time_sources},
        "run": {"kiln run": folder_runs.time_run},
        "opencl": {"opencl": workloads.time_opencl},
        "kernels": {"kernels": programs.time_kernels},
        "baseline": {"baseline": baseline.compare_builds},
    }


def parse_options() -> argparse.Namespace:
    parser = make_parser("", __doc__)
    add = parser.add_argument
    add("--images", type=Path, help="a folder of JPEG photos (six generated 1080p pictures)")
    add("--peers", action="store_true", help="time OpenCV, libvips, torchvision, nvJPEG and NPP")
    add_selection(parser, "--parts", parts(JOBS))
    add_selection(parser, "--jobs", JOBS)
    add("--baseline", metavar="BINARY", help="another kiln; only that part runs, unless --parts")
    add(
        "--rows",
        metavar="WORDS",
        default="",
        help="of baseline, memory, scan and traffic: P3,WebP (all)",
    )
    add("--heic", metavar="FILE", help="a photo of 12 megapixels (made with vips)")
    add("--files", type=positive(int), default=10_000, help="in the folder of kiln run (10000)")
    add("--opencl", metavar="ID", help="the device of that part (the same GPU as CUDA's)")
    add("--seconds", type=positive(float), default=3, help="of each timed run (3)")
    add("--repeats", type=positive(int), default=3, help="runs behind each figure (3)")
    add("--connections", type=positive(int), default=6 * core_count(), help="at peak (six a core)")
    add("--threads", type=positive(int), help="of wrk (one for four cores)")
    add("--json", type=Path, help="also write every run's figures to this file")
    parser.set_defaults(parts=None)
    options = parse(parser)
    others = [part for part in parts(JOBS) if part != "baseline"]
    options.parts = options.parts or (["baseline"] if options.baseline else others)
    return options


def start_session(options: argparse.Namespace) -> Session:
    photos = read_photos(options.images) if options.images else generate_photos()
    session = Session(options, photos)
    print(", ".join(f"{device['id']} ({device['name']})" for device in session.devices))
    print(
        f"{len(photos)} photos, {core_count()} cores, {options.connections} connections. "
        f"Median (least-greatest) of {options.repeats} runs of {options.seconds:g} s."
    )
    return session


def save(session: Session) -> None:
    if session.options.json:
        session.options.json.write_text(json.dumps(session.report.as_json(), indent=1))


def main() -> int:
    options = parse_options()
    began_s = time.monotonic()
    try:
        session = start_session(options)
        save(session)
    except FAILURES as error:
        sys.exit(f"tests/bench/run: {error}")
    report = session.report
    for part in options.parts:
        for heading, step in parts(options.jobs, options.rows)[part].items():
            report.begin(heading)
            try:
                step(session)
            except UnavailableError as reason:
                report.skip("all of it", reason)
            except FAILURES as error:
                report.fail(error)
            save(session)  # an interrupted run keeps what it has
    print(f"\nThe run took {time.monotonic() - began_s:.0f} s.", end="")
    report.print_summary()
    return 1 if report.failed or not report.figures else 0


if __name__ == "__main__":
    sys.exit(main())
