"""The second half of tests/run: runs a finished build's suites in parallel, and sums them up."""

import argparse
import ctypes.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from suite import CUDA_TOOLS, Result, Settings, Suite, find_suites, join_by_folder, run_suite

MAX_JOBS = 8  # more processes than this starve each other on one GPU
OCLGRIND_DRIVER = "liboclgrind-rt-icd.so"
PASSING_CASE = re.compile(r"^\[ RUN      \].*\n\[       OK \].*\n", re.MULTILINE)
SKIP_NOTICE = re.compile(r"^(?:SKIPPED |\[  SKIPPED \] \w+$|.+ skipped on ).*", re.MULTILINE)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(usage="see tests/run --help", prog="tests/run", add_help=False)
    add = parser.add_argument
    add("build", type=lambda text: Path(text).resolve())
    add("suites", nargs="*")
    add("--expect", default="")
    add("--devices", default=os.environ.get("KILN_TEST_DEVICES", ""))
    add("--under", choices=("oclgrind", *CUDA_TOOLS))
    add("--long", action="store_true", default=bool(os.environ.get("KILN_TEST_LONG")))
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), MAX_JOBS))
    add("--timeout", type=int)
    add("--by-folder", action="store_true")
    add("--verbose", action="store_true")
    return parser.parse_intermixed_args()


def choose_suites(options: argparse.Namespace) -> list[Suite]:
    suites = [suite for suite in find_suites() if suite.runs_on_devices or not options.under]
    chosen = [one for one in suites if any(part in one.name for part in options.suites or [""])]
    return join_by_folder(chosen) if options.by_folder else chosen


def opencl_environment(vendors: Path, tool: str | None) -> dict[str, str]:
    """Fills `vendors` with the OpenCL drivers to use, unless the machine's own list will do."""
    if tool == "oclgrind":
        driver = next(Path("/usr/lib/oclgrind").glob(OCLGRIND_DRIVER), OCLGRIND_DRIVER)
        (vendors / "oclgrind.icd").write_text(f"{driver}\n")
        return {
            "OCL_ICD_VENDORS": f"{vendors}/",
            "OCLGRIND_DATA_RACES": "1",
            # Inlining a helper that returns a struct leaves an intrinsic that Oclgrind lacks.
            "OCLGRIND_BUILD_OPTIONS": "-Dalways_inline=noinline",
        }

    # Containers get NVIDIA's OpenCL library, but often not the file that registers it.
    registered = list(Path("/etc/OpenCL/vendors").glob("*.icd"))
    has_nvidia = Path("/dev/nvidiactl").exists() or ctypes.util.find_library("nvidia-opencl")
    is_registered = any("nvidia" in path.read_text() for path in registered)
    if not has_nvidia or is_registered or "OCL_ICD_VENDORS" in os.environ:
        return {}
    for path in registered:
        shutil.copy(path, vendors)
    (vendors / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    return {"OCL_ICD_VENDORS": f"{vendors}/"}


def make_environment(options: argparse.Namespace, vendors: Path) -> dict[str, str]:
    environment = {
        "OPENBLAS_NUM_THREADS": "1",  # the suites already fill the cores
        "CUDA_DEVICE_MAX_CONNECTIONS": "4",  # a GPU has too few queues to give each suite 32
        **os.environ,
        **opencl_environment(vendors, options.under),
        "KILN_BINARY": str(options.build / "kiln"),
    }
    if environment.get("KILN_TEST_IMAGES"):
        environment["KILN_TEST_IMAGES"] = os.path.abspath(environment["KILN_TEST_IMAGES"])
    else:
        environment.pop("KILN_TEST_IMAGES", None)
    if options.long:
        environment["KILN_TEST_LONG"] = "1"
    if options.under:
        environment["KILN_TEST_SMALL"] = "1"
    default_devices = "opencl:0" if options.under == "oclgrind" else "cuda:0"
    if options.devices or options.under:
        environment["KILN_TEST_DEVICES"] = options.devices or default_devices
    return environment


def require_devices(expected: str, environment: dict[str, str]) -> None:
    """Also names the devices to the suites, so that one which goes missing later fails them."""
    plain = {name: text for name, text in environment.items() if not name.startswith("KILN_")}
    listing = subprocess.check_output([environment["KILN_BINARY"], "devices"], env=plain, text=True)
    print(listing)
    present = re.findall(r"^\s*([a-z]+:\d+)\s(?!.*\(unusable\))", listing, re.MULTILINE)
    tested = environment.setdefault("KILN_TEST_DEVICES", ",".join(present)).split(",")
    missing = [name for name in expected.split(",") if name not in present or name not in tested]
    if missing:
        print(f"Expected, but missing: {', '.join(missing)}")
        print(summary(Counter(failed=len(missing))))
        sys.exit(1)


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def report(result: Result, verbose: bool) -> None:
    verdict = "FAIL" if result.counts["failed"] else "ok"
    times = f"{result.seconds:6.1f} s {result.cpu_seconds:6.1f} CPU"
    print(f"{verdict:4} {times}  {result.suite.name}: {summary(result.counts)}")
    if verbose:
        print(result.output)
    elif result.counts["failed"]:
        print(PASSING_CASE.sub("", result.output))
    else:
        for notice in dict.fromkeys(SKIP_NOTICE.findall(result.output)):
            print(f"{'':28}{notice}")
    sys.stdout.flush()


def main() -> int:
    options = parse_options()
    suites = choose_suites(options)
    results = []
    with tempfile.TemporaryDirectory(prefix="kiln-opencl-") as vendors:
        environment = make_environment(options, Path(vendors))
        if options.expect:
            require_devices(options.expect, environment)
        timeout_s = options.timeout or (3600 if options.long else 600)
        settings = Settings(options.build, environment, options.under, timeout_s)
        pool = ThreadPoolExecutor(options.jobs)
        try:
            for future in as_completed(pool.submit(run_suite, s, settings) for s in suites):
                results.append(future.result())
                report(results[-1], options.verbose)
        finally:
            pool.shutdown(cancel_futures=True)

    if failed := [result.suite.name for result in results if result.counts["failed"]]:
        print(f"Failed: {' '.join(failed)}")
    totals = sum((result.counts for result in results), Counter[str]())
    print(summary(totals))
    return 1 if failed or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
