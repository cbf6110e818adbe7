"""For tests of sources: origins on loopback that behave well or badly, and jobs that name them."""

import contextlib
import http.server
import ssl
import threading
import zlib
from urllib.parse import quote

from harness import multipart, noise, to_npy, wait_until
from wire import Wire, head, total

PICTURE = to_npy(noise(12, 10))
OTHER_PICTURE = to_npy(noise(6, 5, seed=1))
INFO = [{"op": "info"}]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def log_message(self, *_):
        pass

    def setup(self):
        super().setup()
        self.server.connections.append(self.client_address)

    def do_GET(self):
        behavior = self.server.routes.get(self.path.partition("?")[0], answer(PICTURE))
        self.server.requests.append((self.path, self.headers))
        with contextlib.suppress(OSError):
            behavior(self)


class Origin(http.server.ThreadingHTTPServer):
    """Serves PICTURE at every path that is not in `routes`. Use it in a `with` block."""

    request_queue_size = 256

    def __init__(self, address="127.0.0.1", certificate=None):
        super().__init__((address, 0), Handler)
        self.routes, self.requests, self.connections = {}, [], []
        self.port = self.server_address[1]
        self.url = f"{'https' if certificate else 'http'}://{address}:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Kiln hangs up on the origins that misbehave."""

    def at(self, path, behavior):
        self.routes[path] = behavior
        return self.url + path

    def asked(self, path):
        """The headers of each request for that target."""
        return [headers for target, headers in self.requests if target == path]

    def wait_for(self, path, count=1):
        wait_until(lambda: len(self.asked(path)) >= count, f"the origin to be asked for {path}")


def answer(body=b"", status=200, **headers):
    def behave(handler):
        handler.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return behave


def redirect(location):
    return answer(b"Moved", 302, Location=location)


def raw(start, repeated=b"", most_bytes=64 << 20):
    """Sends those bytes, then `repeated` until Kiln hangs up, and closes."""

    def behave(handler):
        handler.close_connection = True
        handler.connection.sendall(start)
        for _ in range(most_bytes // len(repeated) if repeated else 0):
            handler.connection.sendall(repeated)

    return behave


def gzipped(data):
    return zlib.compress(data, wbits=31)


class Stall:
    """Sends `start`, and then nothing until it is released or Kiln hangs up."""

    def __init__(self, start=b""):
        self.start = start
        self.released = threading.Event()
        self.hung_up = threading.Event()

    def __call__(self, handler):
        handler.connection.sendall(self.start)
        handler.connection.settimeout(0.02)
        while not self.released.is_set():
            with contextlib.suppress(TimeoutError):
                handler.connection.recv(1)
                handler.close_connection = True
                self.hung_up.set()
                return
        handler.connection.settimeout(None)
        answer(PICTURE)(handler)


def target(url, query=""):
    return f"/v1/ops/flip?source={quote(url, safe='')}{query}"


def flip(client, url, query="", headers=None):
    return client.post(target(url, query), headers=headers)


def begin_flip(client, url, query=""):
    """Leaves the reply for later."""
    return Wire(client, head(target(url, query), 0, client.key))


def check_revalidation(server, tenant, url):
    """A client that has the image gets 304, and no byte of the source is read for it."""
    path = f"/img/{tenant}/_/w:4/plain/{quote(url, safe=':/')}@png"
    tag = server.get(path).expect().headers["ETag"]
    before = total(server, "kiln_fetched_bytes_total")
    reply = server.get(path, {"If-None-Match": tag}).expect(304)
    assert "queue" not in reply.headers["Server-Timing"]
    assert total(server, "kiln_fetched_bytes_total") == before


def post_form(client, path, parts, headers=None):
    body, content_type = multipart(parts)
    return client.post(path, body, {"Content-Type": content_type, **(headers or {})})


def batch_of(client, urls, query="", headers=None, ops=INFO):
    parts = [("ops", ops), *(("source", url) for url in urls)]
    return post_form(client, f"/v1/batch{query}", parts, headers)
