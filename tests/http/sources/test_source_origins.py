"""Origins that are slow, huge, endless or broken."""

import signal

import pytest

from harness import binary_path, wait_until
from origins import PICTURE, Stall, answer, begin_flip, flip, gzipped, raw
from wire import config, events, key_of, tenant, total, wait_for_metric, wait_for_rest

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNK = b"1000\r\n" + bytes(0x1000) + b"\r\n"
SIZE = len(PICTURE)

SOUND = {
    "gzip": answer(gzipped(PICTURE), Content_Encoding="gzip"),
    "chunked": raw(CHUNKED + b"%x\r\n%b\r\n0\r\n\r\n" % (SIZE, PICTURE)),
    "no-length": raw(b"HTTP/1.0 200 OK\r\n\r\n" + PICTURE),
    "whole-range": answer(PICTURE, 206, Content_Range=f"bytes 0-{SIZE - 1}/{SIZE}"),
}
FAILED, TOO_LARGE = (502, "source_failed"), (413, "too_large")
FAULTY = {
    "missing": (answer(PICTURE, 404), (404, "source_not_found")),
    "refusing": (answer(PICTURE, 403), FAILED),
    "failing": (answer(PICTURE, 503), FAILED),
    "unasked-304": (answer(status=304), FAILED),
    "part": (answer(PICTURE, 206, Content_Range=f"bytes 0-{SIZE - 1}/9999"), FAILED),
    "silent": (raw(b""), FAILED),
    "no-http": (raw(b"Hello\r\n\r\n"), FAILED),
    "cut": (raw(OK + b"Content-Length: 9999\r\n\r\n" + PICTURE), FAILED),
    "cut-chunks": (raw(CHUNKED + CHUNK), FAILED),
    "endless-headers": (raw(OK, b"X-More: " + b"a" * 1000 + b"\r\n"), FAILED),
    "endless-error": (raw(b"HTTP/1.1 500 No\r\n\r\n", CHUNK), FAILED),
    "gzip-twice": (answer(gzipped(gzipped(PICTURE)), Content_Encoding="gzip, gzip"), FAILED),
    "bad-gzip": (answer(PICTURE, Content_Encoding="gzip"), FAILED),
    "huge": (raw(OK + b"Content-Length: 99999999999\r\n\r\n", CHUNK), TOO_LARGE),
    "endless": (raw(CHUNKED, CHUNK), TOO_LARGE),
    "bomb": (answer(gzipped(bytes(8 << 20)), Content_Encoding="gzip"), TOO_LARGE),
    "empty": (answer(), (422, "invalid_image")),
    "page": (answer(b"<!doctype html><p>Sign in"), (415, "unsupported_format")),
}


@pytest.mark.parametrize("name", SOUND)
def test_any_framing_gives_the_image(shop, origin, flipped, name):
    assert flip(shop, origin.at(f"/{name}", SOUND[name])).expect().body == flipped


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_origin_gets_a_clear_status(fetcher, shop, origin, name):
    behavior, problem = FAULTY[name]
    flip(shop, origin.at(f"/{name}", behavior)).problem(*problem)
    wait_for_rest(fetcher)


def test_a_slow_origin_meets_either_deadline(fetcher, as_tenant, shop, origin):
    url = origin.at("/slow", Stall(OK + b"Content-Length: 9999\r\n\r\nsome"))
    flip(shop, url, "&timeout_ms=50").problem(504, "deadline_exceeded")
    flip(as_tenant("hasty"), url).problem(504, "deadline_exceeded")
    wait_for_metric(fetcher, "kiln_fetches_in_flight", 0)
    wait_for_rest(fetcher)


def test_a_client_that_leaves_stops_its_fetch(fetcher, shop, origin):
    stall = Stall()
    with begin_flip(shop, origin.at("/left", stall)):
        origin.wait_for("/left")
    assert stall.hung_up.wait(30)
    wait_for_rest(fetcher)


def two_tenants(*sources, **limits):
    delivery = {"sources": sources, "fetch_timeout_ms": 100_000}
    return config(tenant("shop", delivery=delivery, **limits), tenant("other", delivery=delivery))


def test_stalled_fetches_leave_room_for_another_tenant(start_server, origin):
    tenants = two_tenants(origin.url, max_requests=60, max_bytes_in_flight=100_000)
    server = start_server("--max-connections", "64", config=tenants, key=key_of("shop"))
    large = origin.at("/hoard", Stall(OK + b"Content-Length: 60000\r\n\r\nsome"))
    wires = [begin_flip(server, large)]
    wait_for_metric(server, "kiln_tenant_in_flight_bytes", 60_000, tenant="shop")
    assert "bytes" in flip(server, f"{large}?2").problem(429, "queue_full")["detail"]

    wait_for_metric(server, "kiln_fetches_in_flight", 1)
    url = origin.at("/crowd", Stall())
    wires += [begin_flip(server, f"{url}?{number}") for number in range(31)]
    wait_for_metric(server, "kiln_fetches_in_flight", 32)
    assert "sources" in flip(server, url).problem(429, "queue_full")["detail"]
    flip(server.with_key(key_of("other")), f"{origin.url}/a").expect()
    for wire in wires:
        wire.close()
    wait_for_metric(server, "kiln_fetches_in_flight", 0)


def test_a_stalled_lookup_holds_up_nothing_else(start_server, origin):
    mock = binary_path().parent / "tests/mock_resolver.so"
    if not mock.exists():
        pytest.skip("needs the build's tests/mock_resolver.so")
    stalled = f"http://stalled.test:{origin.port}/"
    env = {"LD_PRELOAD": str(mock), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    server = start_server(config=two_tenants(origin.url, stalled), env=env, key=key_of("shop"))
    flip(server, stalled, "&timeout_ms=300").problem(504, "deadline_exceeded")
    for client in (server, server.with_key(key_of("other"))):
        flip(client, f"{origin.url}/a").expect()
    assert total(server, "kiln_fetches_in_flight") == 1
    server.stop()


def test_a_drain_waits_for_fetches_until_the_grace_ends(start_server, origin, flipped):
    server = start_server(config=two_tenants(origin.url), key=key_of("shop"))
    stall = Stall()
    with (
        begin_flip(server, origin.at("/late", stall)) as late,
        begin_flip(server, origin.at("/never", Stall())) as never,
    ):
        wait_for_metric(server, "kiln_fetches_in_flight", 2)
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: events(server, "draining"), "the drain")
        stall.released.set()
        assert late.reply().expect().body == flipped
        server.process.send_signal(signal.SIGTERM)
        never.reply().problem(503, "draining")
