"""For tests of `kiln run`, which all work in an empty folder."""

import pytest

from running import Command, Gateway


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def kiln(server):
    return Command(KILN_SERVER=server.url, KILN_KEY=server.key or "")


@pytest.fixture
def gateway():
    with Gateway() as started:
        yield started
