"""The part of the benchmark that times `kiln run` on a folder, beside wrk on the same photos."""

import contextlib
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Server, binary_path
from jobs import THUMBNAIL_TARGET
from load import Exchange, WrongReplyError
from report import Note, cpu_time, ratio
from session import Session, wait_until_idle

FILES_IN_A_FOLDER = 1000
DAMAGED_ONE_IN = 200
NAMES = (b"IMG_", b"two words ", b"line\nbreak", b"-dash", b"\xff\xfe", b"\x1b[2J", b"x" * 244)
LEAST_SHARE_OF_WRK = 0.8
MOST_GROWTH_MIB = 4  # SQLite's caches, as they fill


@dataclass(frozen=True)
class Folder:
    path: Path
    photos: dict[str, Exchange]  # by each intact file's name
    damaged: int


@dataclass(frozen=True)
class FolderRun:
    per_second: float
    cpu_ms: float  # of the command alone, for each file
    memory_mib: float


def make_folder(path: Path, exchanges: Sequence[Exchange], count: int) -> Folder:
    """Most files are hard links, so that all lie in the page cache as wrk's do in its memory."""
    originals: dict[int, Path] = {}
    photos = {}
    for number in range(count):
        stem = os.fsdecode(NAMES[number % len(NAMES)])
        name = f"{number // FILES_IN_A_FOLDER}/{stem}{number:07}.jpg"
        file, which = path / name, number % len(exchanges)
        file.parent.mkdir(parents=True, exist_ok=True)
        if number % DAMAGED_ONE_IN == 1:
            file.write_bytes(exchanges[which].request.body[:1000])
            continue
        if which in originals and number % FILES_IN_A_FOLDER >= len(exchanges):
            file.hardlink_to(originals[which])
        else:
            file.write_bytes(exchanges[which].request.body)
            originals[which] = file
        photos[name] = exchanges[which]
    return Folder(path, photos, count - len(photos))


def check_results(folder: Folder, output: Path, messages: str) -> None:
    found = {str(file.relative_to(output)): file for file in output.glob("*/*")}
    if found.keys() != folder.photos.keys() or f"({folder.damaged} damaged)" not in messages:
        raise WrongReplyError(f"kiln run left {len(found)} files, and said: {messages[-500:]}")
    for name, file in found.items():
        if file.read_bytes() not in folder.photos[name].right_bodies:
            raise WrongReplyError(f"kiln run wrote other bytes to {name!r}")


def _wait_and_weigh(process: subprocess.Popen[bytes]) -> float:
    """The most resident memory seen. The kernel's own peak would count this script's, forked."""
    pages = 0
    while process.returncode is None:
        pages = max(pages, int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.005)
    return pages * resource.getpagesize() / 2**20


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(server: Server, folder: Folder, parallel: int) -> FolderRun:
    """From its start to its exit, into an empty folder."""
    wait_until_idle(server)
    with tempfile.TemporaryDirectory(prefix="kiln-run-") as scratch:
        output, log = Path(scratch, "out"), Path(scratch, "log")
        command = [str(binary_path()), "run", THUMBNAIL_TARGET, str(folder.path), f"-o{output}"]
        command += [f"--server={server.url}", f"--parallel={min(parallel, 128)}"]
        with log.open("wb") as errors:
            began_s, cpu_s = time.monotonic(), _children_cpu_s()
            process = subprocess.Popen(command, stderr=errors, env={"no_proxy": "*"})
            memory_mib = _wait_and_weigh(process)
            seconds, cpu_s = time.monotonic() - began_s, _children_cpu_s() - cpu_s
        check_results(folder, output, log.read_text())
    count = len(folder.photos)
    return FolderRun(count / seconds, cpu_s / count * 1e3, memory_mib)


def time_run(session: Session) -> None:
    options, report = session.options, session.report
    with session.serve() as server, tempfile.TemporaryDirectory(prefix="kiln-photos-") as scratch:
        exchanges = session.exchanges(server, "thumbnail")
        whole = make_folder(Path(scratch, "whole"), exchanges, options.files)
        tenth = make_folder(Path(scratch, "tenth"), exchanges, max(options.files // 10, 2))
        session.warm_up(server, exchanges)
        few = time_command(server, tenth, options.connections)
        wrk, runs = [], []
        for _ in range(options.repeats):
            wrk.append(session.run(server, exchanges).per_second)
            runs.append(time_command(server, whole, options.connections))

    rates = [run.per_second for run in runs]
    share = ratio(rates, wrk, "{} of wrk", LEAST_SHARE_OF_WRK)
    report.figure("wrk, a second", wrk)
    report.figure("kiln run, files a second", rates, cpu_time([run.cpu_ms for run in runs]), share)
    memory = [run.memory_mib for run in runs]
    growth = Note(max(memory) - few.memory_mib, "{} more than for a tenth", most=MOST_GROWTH_MIB)
    report.figure(f"its MiB for {options.files:,} files", memory, growth)
