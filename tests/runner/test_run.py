"""tests/run checks its arguments before it spends minutes on installing and building."""

import shutil
import subprocess
from pathlib import Path

import pytest

from suite import find_suites, join_by_folder

PROJECT = Path(__file__).parents[2]
REACHED_INSTALL = 99


@pytest.fixture
def run(tmp_path):
    """Runs a copy, whose installer only prints its arguments."""
    for name in ("cmake", "tests/runner"):
        shutil.copytree(PROJECT / name, tmp_path / name)
    for name in ("CMakeLists.txt", "tests/CMakeLists.txt", "tests/run"):
        shutil.copy(PROJECT / name, tmp_path / name)
    (tmp_path / "tests/core").mkdir()
    (tmp_path / "tests/core/test_plain.c").write_text("int main;")
    (tmp_path / "tests/core/test_kernel.c").write_text("test_run_on_devices")
    installer = tmp_path / "deploy/install-packages"
    installer.parent.mkdir()
    installer.write_text(f'#!/bin/sh\necho "$@"\nexit {REACHED_INSTALL}\n')
    installer.chmod(0o755)
    return lambda line: subprocess.run(
        [tmp_path / "tests/run", *line.split()], capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plian", "no suite matches 'plian'. There are: core/test_kernel core/test_plain"),
        ("plain kernle", "'kernle'"),
        ("--pack out plian", "'plian'"),
        ("--under oclgrind plain", "'plain'"),
        ("--lnog", "no option --lnog"),
        ("--long=1", "no option --long=1"),
        ("--under valgrind", "'valgrind'"),
        ("--jobs two", "'two'"),
        ("--timeout=0", "'0'"),
        ("--expect cuda", "'cuda'"),
        ("--build", "needs a value"),
        ("--build --long", "needs a value"),
        ("-DKILN_SANITISE=address", "no setting KILN_SANITISE"),
        ("-DKILN_WERROR", "-DNAME=VALUE"),
    ],
)
def test_a_mistake_is_refused_first(run, line, words):
    result = run(line)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("line", "groups"),
    [
        ("", "build test"),
        ("core/ --jobs 2 plain --long --devices=cpu:0,opencl:1 --build=out", "build test"),
        ("-DKILN_HEIF=OFF -DKILN_WERROR:BOOL=ON -DCMAKE_BUILD_TYPE=Debug", "build test"),
        ("--under oclgrind kernel", "build test oclgrind"),
        ("--pack out", "build test pack"),
    ],
)
def test_right_arguments_go_on(run, line, groups):
    result = run(line)
    assert (result.returncode, result.stdout) == (REACHED_INSTALL, f"{groups}\n")


def test_joining_by_folder_loses_no_suite():
    suites = find_suites()
    joined = join_by_folder(suites)
    sources = [source for suite in joined for source in suite.members or [suite.source]]
    assert sorted(sources) == sorted(suite.source for suite in suites)
    assert len(joined) < len(suites)
