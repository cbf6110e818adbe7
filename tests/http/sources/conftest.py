"""One server, whose tenants have different sources, for the tests that leave it as it is."""

import pytest

from harness import Server
from origins import PICTURE, Origin
from wire import config, key_of, tenant

MAX_BODY_BYTES = 200_000


@pytest.fixture(scope="session")
def origin():
    with Origin() as started:
        yield started


@pytest.fixture(scope="session")
def neighbor():
    """An origin that the tenants may use too."""
    with Origin("127.0.0.2") as started:
        yield started


@pytest.fixture(scope="session")
def outsider():
    """No tenant may reach it, though the server's proxy variables name it."""
    with Origin() as started:
        yield started


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources") / "root"
    root.mkdir()
    (root / "cat.npy").write_bytes(PICTURE)
    return root


@pytest.fixture(scope="session")
def fetcher(origin, neighbor, outsider, folder):
    wide = {
        "sources": [origin.url, neighbor.url, "local:///"],
        "local_root": str(folder),
        "fetch_timeout_ms": 100_000,
        "allow_unsigned": True,
    }
    tenants = config(
        tenant("shop", delivery=wide, max_body_bytes=MAX_BODY_BYTES),
        tenant("other", delivery=wide),
        tenant("hasty", delivery={**wide, "fetch_timeout_ms": 50}),
        tenant("metered", delivery=wide, rate_per_second=0.001, burst=4),
        tenant("narrow", delivery={"sources": [f"{origin.url}/public"]}),
        tenant("wild", delivery={"sources": [f"http://*:{origin.port}/", f"{origin.url}/named/"]}),
        tenant("none"),
    )
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "ALL_PROXY"), outsider.url)
    with Server(config=tenants, env={**proxies, "no_proxy": "", "NO_PROXY": ""}) as started:
        yield started
    assert not outsider.connections


@pytest.fixture
def as_tenant(fetcher):
    return lambda name: fetcher.with_key(key_of(name))


@pytest.fixture
def shop(as_tenant):
    return as_tenant("shop")


@pytest.fixture
def flipped(as_tenant):
    return as_tenant("none").op("flip", PICTURE).expect().body
