"""Fixtures of the HTTP tests. docs/contributing/testing.md describes their KILN_* variables."""

import contextlib
import functools
import os
from pathlib import Path

import pytest

from harness import Server, list_devices
from stores import Redis

BACKENDS = ("cuda", "opencl", "cpu")


@functools.cache
def devices_under_test():
    present = list_devices()
    wanted = [name for name in os.environ.get("KILN_TEST_DEVICES", "").split(",") if name]
    if missing := [name for name in wanted if name not in present]:
        pytest.exit(f"KILN_TEST_DEVICES names {missing}, but kiln devices lists {present}", 1)
    return wanted or present


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs once with each device's id."""
    if "device" not in metafunc.fixturenames:
        return
    cases = list(devices_under_test())
    if not os.environ.get("KILN_TEST_DEVICES"):
        found = {name.split(":")[0] for name in cases}
        cases += [
            pytest.param(backend, marks=pytest.mark.skip(reason=f"no {backend} device"))
            for backend in BACKENDS
            if backend not in found
        ]
    metafunc.parametrize("device", cases)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not os.environ.get("KILN_TEST_LONG"):
        pytest.skip("a long test: set KILN_TEST_LONG=1")


@pytest.fixture(scope="session")
def devices():
    return list(devices_under_test())


@pytest.fixture(scope="session")
def server(devices):
    """Shared by the whole run, on every device under test. Tests leave its state alone."""
    with Server(devices=devices) as shared:
        yield shared


@pytest.fixture
def start_server():
    """Starts a Server of the test's own (on cpu:0 unless told), and stops it afterwards."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(Server(*flags, **options))


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def images():
    """The folder of public test images; the test is skipped without it."""
    if not os.environ.get("KILN_TEST_IMAGES"):
        pytest.skip("needs the folder of test images: set KILN_TEST_IMAGES")
    return Path(os.environ["KILN_TEST_IMAGES"])


@pytest.fixture(scope="session")
def long_run():
    """Whether a test that has a short and a long form should take the long one."""
    return bool(os.environ.get("KILN_TEST_LONG"))
