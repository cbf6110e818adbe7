"""Finding the suites, running one, and reading its result."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
CUDA_TOOLS = ("memcheck", "racecheck", "initcheck")
CUDA_TOOL_IS_CONTENT = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")
TIMED_OUT = 124


@dataclass(frozen=True)
class Suite:
    source: Path
    members: tuple[Path, ...] = ()  # of a folder whose Python suites run as one

    @property
    def name(self) -> str:
        return str(self.source.relative_to(TESTS).with_suffix(""))

    @property
    def is_python(self) -> bool:
        return self.source.suffix == ".py" or bool(self.members)

    @property
    def runs_on_devices(self) -> bool:
        return not self.is_python and "test_run_on_devices" in self.source.read_text()


@dataclass(frozen=True)
class Settings:
    build: Path
    environment: Mapping[str, str]
    tool: str | None
    timeout_s: int


@dataclass(frozen=True)
class Result:
    suite: Suite
    counts: Counter[str]  # of "passed", "failed" and "skipped"
    seconds: float
    cpu_seconds: float  # of the suite and of the processes that it waited for
    output: str


def find_suites() -> list[Suite]:
    """From the sources, so that a suite that was not built fails rather than vanishes."""
    return [Suite(path) for kind in ("c", "py") for path in sorted(TESTS.rglob(f"test_*.{kind}"))]


def join_by_folder(suites: list[Suite]) -> list[Suite]:
    """Suites in one pytest start one shared server between them. The longest go first."""
    folders = defaultdict[Path, list[Path]](list)
    for suite in suites:
        if suite.is_python:
            folders[suite.source.parent].append(suite.source)
    joined = [Suite(folder, tuple(members)) for folder, members in folders.items()]
    joined.sort(key=lambda suite: -len(suite.members))
    return joined + [suite for suite in suites if not suite.is_python]


def _command(suite: Suite, settings: Settings) -> list[str]:
    # An interrupt lets pytest stop its servers.
    command = [
        "timeout",
        "--foreground",
        "--signal=INT",
        "--kill-after=20",
        str(settings.timeout_s),
    ]
    if suite.is_python:
        files = map(str, suite.members or [suite.source])
        return [*command, sys.executable, "-m", "pytest", "-q", "--color=no", *files]
    if settings.tool in CUDA_TOOLS:
        sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
        # Suites provoke API errors on purpose, and Kiln checks every call's result itself.
        command += [sanitizer, f"--tool={settings.tool}", "--report-api-errors=no"]
    return [*command, str(settings.build / "tests" / suite.source.stem)]


def _count_pytest(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    summaries = re.findall(r"^\d+ \w+.* in [\d.]+s.*$", output, re.MULTILINE)
    for number, word in re.findall(r"(\d+) ([a-z]+)", summaries[-1] if summaries else ""):
        kinds = {"error": "failed", "errors": "failed", "xfailed": "skipped"}
        counts[kinds.get(word, word)] += int(number)
    return counts


def _count_cmocka(output: str) -> Counter[str]:
    """A case counts by the first verdict after its start; the closing lists repeat verdicts."""
    counts: Counter[str] = Counter()
    for case in output.split("[ RUN      ]")[1:]:
        verdict = re.search(r"\[ +(OK|SKIPPED|FAILED) +\]", case)
        kinds = {"OK": "passed", "SKIPPED": "skipped"}
        counts[kinds.get(verdict[1] if verdict else "", "failed")] += 1
    return counts


def _execute(suite: Suite, settings: Settings) -> tuple[int, float, str, str]:
    """Returns the exit status, the CPU time, the output and Oclgrind's log."""
    environment = dict(settings.environment)
    with tempfile.TemporaryFile() as output:
        # Each new OpenCL context would empty a log file, so the log is a pipe.
        log_reader, log_writer = os.pipe()
        if settings.tool == "oclgrind":
            environment["OCLGRIND_LOG"] = f"/dev/fd/{log_writer}"
        process = subprocess.Popen(
            _command(suite, settings),
            cwd=TESTS.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[log_writer] if settings.tool == "oclgrind" else [],
        )
        os.close(log_writer)
        with open(log_reader, errors="replace") as log:
            findings = log.read()
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        output.seek(0)
        text = output.read().decode(errors="replace")
        return process.returncode, usage.ru_utime + usage.ru_stime, text, findings


def run_suite(suite: Suite, settings: Settings) -> Result:
    began = time.monotonic()
    status, cpu_seconds, output, findings = _execute(suite, settings)
    counts = _count_pytest(output) if suite.is_python else _count_cmocka(output)

    fault = None
    if status == TIMED_OUT:
        fault = f"The suite took more than {settings.timeout_s} s."
    elif findings:
        fault = f"Oclgrind reported:\n{findings[:6000]}"
    elif status != 0:
        fault = f"The suite exited with {status}."
    elif settings.tool in CUDA_TOOLS and not CUDA_TOOL_IS_CONTENT.search(output):
        fault = "compute-sanitizer did not report a clean run."
    elif not counts["passed"] + counts["skipped"]:
        fault = "The suite ran no test."
    if fault:
        counts["failed"] = max(counts["failed"], 1)
        output += f"\n{fault}\n"
    return Result(suite, counts, time.monotonic() - began, cpu_seconds, output)
