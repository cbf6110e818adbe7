"""For tests of tenants made over HTTP: the admin's calls, and a relay that loses replies."""

import contextlib
import socket
import socketserver
import threading
import uuid

from harness import wait_until
from wire import TINY

COUNTS = ("succeeded", "failed", "refused", "bytes_in", "bytes_out")


def create(admin, name=None, **settings):
    name = name or f"t{uuid.uuid4().hex[:8]}"
    return admin.post("/v1/tenants", {"id": name, **settings}).json(201)["id"]


def new_key(admin, name, **fields):
    return admin.post(f"/v1/tenants/{name}/keys", fields).json(201)


def client_of(admin, name):
    return admin.with_key(new_key(admin, name)["key"])


def patch(admin, name, **settings):
    return admin.request("PATCH", f"/v1/tenants/{name}", settings)


def flip(client):
    return client.op("flip", TINY)


def used(admin, name, query=""):
    """Summed over the days, as a test may run past midnight."""
    days = admin.get(f"/v1/tenants/{name}/usage{query}").json()["days"]
    return {field: sum(day[field] for day in days) for field in (*COUNTS, "worker_seconds")}


def wait_for_usage(admin, name, query="", **counts):
    """A request is counted just after its reply has gone."""
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: counts.items() <= used(admin, name, query).items(), "the usage", 15)
    assert {field: used(admin, name, query)[field] for field in counts} == counts


def wait_for_status(server, key, status):
    wait_until(lambda: server.with_key(key).get("/v1/usage").status == status, f"a {status}")


class LossyRelay(socketserver.ThreadingTCPServer):
    """Stands before a test's Redis. For each of `marks`, the first command that has it reaches
    Redis, and its connection is then closed in place of the reply."""

    daemon_threads = True

    def __init__(self, redis):
        super().__init__(("127.0.0.1", 0), None)
        self.redis, self.marks = redis, set()
        self.url = redis.url.replace(f":{redis.port}/", f":{self.server_address[1]}/")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        is_doomed = threading.Event()

        def pass_replies():
            with contextlib.suppress(OSError):
                while (reply := upstream.recv(1 << 16)) and not is_doomed.is_set():
                    request.sendall(reply)
                request.shutdown(socket.SHUT_RDWR)

        address = ("127.0.0.1", self.redis.port)
        with contextlib.suppress(OSError), socket.create_connection(address) as upstream:
            threading.Thread(target=pass_replies, daemon=True).start()
            while command := request.recv(1 << 20):
                if found := {mark for mark in set(self.marks) if mark in command}:
                    self.marks -= found
                    is_doomed.set()
                upstream.sendall(command)
