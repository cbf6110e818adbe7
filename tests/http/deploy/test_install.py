"""Installed copies of Kiln, outside the checkout and without privileges."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from deployment import PROJECT, check_thumbnail, needs, process_status, run
from harness import Server, binary_path, decode

NOBODY = 65534


@pytest.fixture
def outside():
    """A folder that any user can enter."""
    with tempfile.TemporaryDirectory(prefix="kiln-install-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def build():
    folder = binary_path().parent
    if not (folder / "CPackConfig.cmake").exists():
        pytest.skip("needs the binary's build folder")
    return folder


def check_commands(program, prefix, folder):
    """With no server running."""
    options = {"cwd": folder, "env": {**os.environ, "KILN_DEVICES": "cpu:0", "KILN_SERVER": ""}}
    sample = prefix / "share/doc/kiln/deploy/kiln.example.json"
    assert "Keys: 3." in run(*program, "check", "--config", sample, **options)
    pictures = prefix / "share/doc/kiln/docs"
    run(*program, "run", "resize?width=64", pictures, "-o", "small", **options)
    assert decode((folder / "small/picture.jpg").read_bytes()).shape[1] == 64
    assert os.listdir(folder) == ["small"]


def check_installation(prefix, outside):
    for name in (
        "lib/systemd/system/kiln.service",
        "share/doc/kiln/docs/reference/api.md",
        "share/doc/kiln/deploy/monitoring/alerts.yaml",
        "share/bash-completion/completions/kiln",
    ):
        assert (prefix / name).is_file()
    state = outside / "state"
    state.mkdir()
    program = ["env", f"KILN_DATA_DIR={state}", prefix / "bin/kiln"]
    if os.geteuid() == 0:
        os.chown(state, NOBODY, NOBODY)
        program = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *program]
    check_commands(program, prefix, state)
    with Server(program=program) as server:
        assert "0" not in process_status(server.process.pid, "Uid")
        assert str(PROJECT) not in Path(f"/proc/{server.process.pid}/maps").read_text()
        check_thumbnail(server)


@needs("cmake")
def test_cmake_install(build, outside):
    run("cmake", "--install", build, "--prefix", outside / "opt")
    check_installation(outside / "opt", outside)


@needs("cpack", "dpkg-shlibdeps", "file")
def test_the_debian_package(build, outside):
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", outside, cwd=outside)
    (package,) = outside.glob("kiln_*.deb")
    assert "libmicrohttpd" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, outside / "root")
    check_installation(outside / "root/usr", outside)


@pytest.mark.long
@needs("git", "cmake")
def test_a_build_from_a_clone(outside, tmp_path):
    clone = tmp_path / "kiln"
    run("git", "clone", "--quiet", PROJECT.as_uri(), clone)
    cached = {"CMAKE_C_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(tmp_path)}
    env = {**os.environ, **(cached if shutil.which("ccache") else {})}
    run("deploy/build", "build", "-DKILN_CUDA=OFF", "-DKILN_WERROR=ON", "kiln", cwd=clone, env=env)
    run("cmake", "--install", "build", "--prefix", outside / "opt", cwd=clone)
    shutil.rmtree(clone)
    check_installation(outside / "opt", outside)
