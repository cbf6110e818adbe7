"""`kiln run` on a connection that it has kept, where it sends bodies without libcurl."""

import os

import pytest

from harness import encode, noise, wait_until
from running import HALVE, Command, GatewayHandler, echo, files, plain, put

ONE_BY_ONE = ("in", "-o", "out", "-j1")
LARGE = 12 << 20  # more than a socket's buffers hold


def put_large(name):
    put(name, plain(0) + os.urandom(LARGE))


def went_directly(gateway):
    """libcurl asks before it sends a large body."""
    return ["Expect" not in headers for _, headers in gateway.requests]


class Interrupting(GatewayHandler):
    """Gives the second request to the server's `interrupt` before its body is read."""

    def do_POST(self):
        if len(self.server.requests) != 1:
            return super().do_POST()
        self.server.requests.append((0, self.headers))
        return self.server.interrupt(self)


@pytest.fixture
def gateway(gateway):
    gateway.kiln.env.update(http_proxy="", all_proxy="", ALL_PROXY="")
    put("in/0.png", 0)
    put_large("in/1.png")
    return gateway


def test_bodies_arrive_whole_on_one_connection(gateway):
    put("in/2.png", 20)
    gateway.kiln(HALVE, *ONE_BY_ONE)
    assert files("out") == files("in")
    assert all(went_directly(gateway)) and len(gateway.connections) == 1


def test_a_proxy_is_left_to_libcurl(gateway):
    Command(http_proxy=gateway.url, no_proxy="")(HALVE, *ONE_BY_ONE, f"--server={gateway.url}")
    assert files("out") == files("in") and went_directly(gateway) == [True, False]


def test_a_connection_that_was_closed_costs_no_retry(gateway):
    gateway.script = [lambda handler: (echo(handler), setattr(handler, "close_connection", True))]
    gateway.kiln(HALVE, *ONE_BY_ONE, "--retries=0")
    assert files("out") == files("in") and len(gateway.requests) == 2


def test_no_request_follows_a_body_that_was_refused_half_way(gateway):
    def refuse(handler):
        handler.wfile.write(b"HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n")
        handler.wfile.flush()
        wait_until(lambda: len(gateway.connections) == 2, "a new connection")
        handler.close_connection = True

    put("in/2.png", 20)
    gateway.RequestHandlerClass, gateway.interrupt = Interrupting, refuse
    said = gateway.kiln(HALVE, *ONE_BY_ONE, "--retries=0", status=1)
    assert "2 done, 1 failed (1 too large)" in said
    assert files("out") == {"0.png": plain(0), "2.png": plain(20)}


def test_a_file_that_shrinks_on_its_way_gives_no_result(gateway):
    def shrink(handler):
        os.truncate("in/1.png", 10)
        handler.rfile.read()

    gateway.RequestHandlerClass, gateway.interrupt = Interrupting, shrink
    assert "changed while it was read" in gateway.kiln(HALVE, *ONE_BY_ONE, status=1)
    assert files("out") == {"0.png": plain(0)}


def test_forms_and_refusals_of_a_real_server(start_server):
    server = start_server("--max-body-bytes=1MiB")
    pictures = [encode(noise(300, 200, seed=seed), "PNG") for seed in range(4)]
    for number, picture in enumerate(pictures):
        put(f"in/{number}.png", picture)
    put_large("in/2-large.png")
    kiln = Command(KILN_SERVER=server.url, KILN_KEY=server.key or "", http_proxy="")
    said = kiln("flip", "-F", "format=png", *ONE_BY_ONE, "--retries=0", status=1)
    assert "4 done, 1 failed (1 too large)" in said
    assert files("out") == {
        f"{number}.png": server.op("flip", picture).expect().body
        for number, picture in enumerate(pictures)
    }
