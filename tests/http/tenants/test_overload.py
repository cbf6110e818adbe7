"""Full queues, slow and vanishing clients, and too many connections."""

import contextlib
import random
import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import encode, multipart, noise, photo, to_npy, wait_until
from harness.control import NO_STORE
from wire import (
    ADMIN_KEY,
    FLIP,
    NO_SPARES,
    TINY,
    Wire,
    busy_worker,
    config,
    has_asan,
    head,
    key_of,
    logged,
    metrics,
    reload,
    send_job,
    send_long_job,
    tenant,
    total,
    wait_for_metric,
    wait_for_rest,
)

# About 19 MB from a tiny request: more than the sockets' buffers hold.
LARGE_REPLY = "/v1/ops/resize?width=2900&filter=nearest"


def answered(wires):
    sockets = select.select([wire.socket for wire in wires], [], [], 0)[0]
    return [wire for wire in wires if wire.socket in sockets]


def test_a_burst_is_refused_while_the_worker_is_still_busy(start_server):
    server = start_server("--max-queued", "4", workers=1)
    body = to_npy(noise(300, 300))
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            wires = [stack.enter_context(send_job(server, body=body)) for _ in range(40)]
            wait_until(lambda: len(answered(wires)) == 36, "the excess to be refused")
            refused = answered(wires)
            for wire in refused:
                reply = wire.reply()
                reply.problem(503, "overloaded")
                assert reply.headers["Retry-After"] == "1"
            server.get("/healthz").expect()
            server.get("/readyz").expect()
            with Wire(server, head(FLIP, 50 << 20)) as unsent:
                unsent.reply().problem(503, "overloaded")
        for wire in set(wires) - set(refused):
            wire.reply().expect()
    wait_for_rest(server)


def test_deadlines_and_departures_in_the_queue(start_server):
    server = start_server(
        NO_SPARES, workers=1, config=config(tenant("a", max_queued=2)), key=key_of("a")
    )
    with busy_worker(server):
        late = server.op("flip", TINY, timeout_ms=30)
        late.problem(504, "deadline_exceeded")
        assert late.headers["Kiln-Device"] is None

        leaving = [send_job(server, key=server.key, X_Request_Id=f"gone-{i}") for i in range(2)]
        wait_for_metric(server, "kiln_queued_jobs", 2)
        server.op("flip", TINY).problem(429, "queue_full")
        leaving[0].close()
        leaving[1].reset()
        wait_for_metric(server, "kiln_queued_jobs", 0)
        for i in range(2):
            line = logged(server, f"gone-{i}")
            assert (line["status"], line["code"], line["attempts"]) == (499, "client_closed", 0)
    wait_for_rest(server)
    assert server.get("/v1/usage").json()["usage"]["jobs_done"] == 0


def test_turns_follow_weights_and_not_arrival(start_server):
    tenants = config(tenant("flood"), tenant("quiet"), tenant("heavy", weight=100_000))
    server = start_server(NO_SPARES, workers=1, config=tenants)
    arrivals = ["flood"] * 3 + ["flood, at length"] + ["heavy"] * 16 + ["quiet"]
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            wires = []
            for name in arrivals:
                if name == "flood, at length":
                    wire = long_job = send_long_job(server, key_of("flood"))
                else:
                    wire = send_job(server, key=key_of(name))
                wires.append(stack.enter_context(wire))
                wait_for_metric(server, "kiln_queued_jobs", len(wires))

        # By arrival, or by equal weights, the one worker would take the long job before these.
        for wire in wires[wires.index(long_job) + 1 :]:
            wire.reply().expect()
        assert not answered([long_job])


def test_the_bound_on_queued_bytes(start_server):
    server = start_server("--max-queued-bytes=1MiB", "--max-decoded-bytes=8MiB")
    body = to_npy(noise(400, 500))
    with Wire(server, head(FLIP, len(body))) as holder:
        wait_for_metric(server, "kiln_queued_bytes", len(body))
        server.op("flip", body).problem(503, "overloaded")
        server.op("flip", TINY).expect()
        holder.send(body).reply().expect()
    assert server.op("flip", bytes(2 << 20)).problem(413, "too_large")["limit"] == 1 << 20
    too_many_pixels = server.op("resize", TINY, width=4000, format="jpeg")
    assert too_many_pixels.problem(413, "too_large")["limit"] == 15 << 19
    wait_for_rest(server)


def test_unread_replies_hold_back_only_their_own_tenant(start_server):
    tenants = config(tenant("deaf", max_bytes_in_flight="40MB"), tenant("other"))
    server = start_server(NO_SPARES, workers=1, config=tenants)
    request = head(LARGE_REPLY, len(TINY), key_of("deaf")) + TINY
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            wires = [stack.enter_context(Wire(server, request, 4096)) for _ in range(5)]
            wait_for_metric(server, "kiln_queued_jobs", 5)
        wait_until(lambda: len(answered(wires)) >= 2, "two replies to begin")
        wait_for_metric(server, "kiln_running_jobs", 0)
        wait_for_metric(server, "kiln_queued_jobs", 3)
        server.with_key(key_of("other")).op("flip", TINY).expect()
        assert total(server, "kiln_queued_jobs") == 3
        for wire in answered(wires):
            wire.reset()
        wait_until(lambda: total(server, "kiln_queued_jobs") < 3, "its other jobs to start")
    wait_for_rest(server)


def test_a_tenant_that_is_held_back_earns_no_newcomer_a_head_start(start_server):
    others = tenant("deaf", max_bytes_in_flight="20MB"), tenant("new")
    server = start_server(NO_SPARES, workers=1, config=config(tenant("old", weight=0.01), *others))
    old = server.with_key(key_of("old"))
    request = head(f"{LARGE_REPLY}&timeout_ms=600000", len(TINY), key_of("deaf")) + TINY
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            unread = [stack.enter_context(Wire(server, request, 4096)) for _ in range(2)]
            wait_for_metric(server, "kiln_queued_jobs", 2)
        wait_until(lambda: answered(unread), "a reply to begin")

        # The first job puts it far ahead of the deaf tenant. The second leaves next to no debt.
        old.post(LARGE_REPLY, TINY).expect()
        reload(server, config(tenant("old", weight=1_000_000), *others))
        old.op("flip", TINY).expect()

        with busy_worker(server):
            stack.enter_context(send_job(server, key=key_of("new")))
            wait_for_metric(server, "kiln_queued_jobs", 2)
            long_job = stack.enter_context(send_long_job(server, key_of("new")))
            short_job = stack.enter_context(send_job(server, key=old.key))
            wait_for_metric(server, "kiln_queued_jobs", 4)
        short_job.reply().expect()
        assert not answered([long_job])


def hold_upload(stack, server, key):
    wire = stack.enter_context(Wire(server, head(FLIP, len(TINY), key, Expect="100-continue")))
    assert wire.socket.recv(100).startswith(b"HTTP/1.1 100")
    return wire


@pytest.mark.parametrize(
    ("settings", "limits", "refusal"),
    [({"max_queued": 4}, {}, (503, "overloaded")), ({}, {"max_queued": 4}, (429, "queue_full"))],
)
def test_uploads_hold_places_once_the_queue_is_half_full(start_server, settings, limits, refusal):
    tenants = config(tenant("a", **limits), **settings)
    server = start_server(NO_SPARES, workers=1, config=tenants, key=key_of("a"))
    request = head(FLIP, len(TINY), server.key, Expect="100-continue")
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            uploads = [hold_upload(stack, server, server.key) for _ in range(6)]
            for upload in uploads[:2]:
                upload.send(TINY)
            wait_for_metric(server, "kiln_queued_jobs", 2)
            with Wire(server, request) as unsent:
                unsent.reply().problem(*refusal)

            for upload in uploads[3:]:
                upload.close()
            wait_for_metric(server, "kiln_in_flight_requests", 4)
            uploads[3:] = [hold_upload(stack, server, server.key)]
            for upload in uploads[2:]:
                upload.send(TINY)
            wait_for_metric(server, "kiln_queued_jobs", 4)
        for upload in uploads:
            upload.reply().expect()
    wait_for_rest(server)


def test_stalled_uploads_take_no_place_from_another_tenant(start_server):
    tenants = config(tenant("a", max_queued=4), tenant("b"), max_queued=4)
    server = start_server(NO_SPARES, workers=1, config=tenants)
    with contextlib.ExitStack() as stack:
        with busy_worker(server):
            for _ in range(4):
                hold_upload(stack, server, key_of("b"))
            jobs = []
            for count in range(1, 5):
                jobs.append(hold_upload(stack, server, key_of("a")).send(TINY))
                wait_for_metric(server, "kiln_queued_jobs", count)
        for job in jobs:
            job.reply().expect()
    wait_for_rest(server)


def test_a_close_that_arrives_with_data_is_noticed(start_server):
    server = start_server("--transfer-timeout-ms=3600000", "--idle-timeout-ms=3600000")
    upload = head(FLIP, len(TINY)) + TINY
    for data in (b"GE", upload[:30], upload[:-9], upload, head("/healthz", method="GET")) * 20:
        with Wire(server) as wire:
            wire.socket.send(data, socket.MSG_MORE)  # held back, to leave in the close's packet
    wait_for_rest(server)


def drip_until_closed(wire, piece):
    """Sends the piece twenty times a second, which no timeout for silence would notice."""
    deadline = time.monotonic() + 30
    with contextlib.suppress(ConnectionError):
        while not select.select([wire.socket], [], [], 0.05)[0]:
            assert time.monotonic() < deadline, "the connection was never closed"
            wire.send(piece)
    assert wire.bytes_until_closed() == 0


def test_slow_clients_time_out_but_idle_ones_stay(start_server):
    server = start_server("--transfer-timeout-ms=1000", "--min-bytes-per-second=10K")

    def stall_a_download():
        request = head(LARGE_REPLY, len(TINY), X_Request_Id="stalled") + TINY
        with Wire(server, request, receive_buffer=4096) as wire:
            assert logged(server, "stalled")["code"] == "timed_out"
            assert wire.bytes_until_closed() < 2900 * 2175 * 3

    def keep_the_pace():
        body = to_npy(noise(200, 200))
        with Wire(server, head(FLIP, len(body))) as wire:
            for start in range(0, len(body), 4000):  # longer than the timeout, in all
                wire.send(body[start : start + 4000])
                time.sleep(0.05)
            wire.reply().expect()

    def drip(start, piece):
        with Wire(server, start) as wire:
            drip_until_closed(wire, piece)

    with send_job(server) as idle, ThreadPoolExecutor(5) as threads:
        idle.reply().expect()
        for result in [
            threads.submit(stall_a_download),
            threads.submit(keep_the_pace),
            threads.submit(drip, b"POST /v1/ops/flip HTTP/1.1\r\n", b"A: b\r\n"),
            threads.submit(drip, head(FLIP, 100_000, X_Request_Id="dripped"), b"x"),
            threads.submit(drip, head("/nowhere", 100_000), b"x"),
        ]:
            result.result()
        idle.send(head(FLIP, len(TINY)) + TINY).reply().expect()
    assert logged(server, "dripped")["status"] == 408
    wait_for_rest(server)


def test_idle_connections_end_at_their_own_timeout(start_server):
    server = start_server("--idle-timeout-ms=500")
    with Wire(server) as silent, Wire(server, b"GET /") as endless_first_line:
        drip_until_closed(endless_first_line, b"a")
        assert silent.bytes_until_closed() == 0


@pytest.mark.long
def test_keep_alive_outlasts_a_load_balancers_minute(server):
    with send_job(server) as wire:
        wire.reply().expect()
        time.sleep(65)
        wire.send(head(FLIP, len(TINY)) + TINY).reply().expect()


def test_beyond_the_connection_limit(start_server):
    server = start_server("--max-connections=4")

    def begin_upload():
        """An earlier connection may not have given up its place yet."""
        wire = Wire(server, head(FLIP, len(TINY), Expect="100-continue"))
        return wire if wire.socket.recv(100).startswith(b"HTTP/1.1 100") else wire.close()

    with contextlib.ExitStack() as stack:
        uploads = [stack.enter_context(wait_until(begin_upload, "a place")) for _ in range(4)]
        refused = server.op("flip", TINY)
        refused.problem(503, "overloaded")
        assert (refused.headers["Retry-After"], refused.headers["Connection"]) == ("1", "close")

        for _ in range(300):  # silent, and more than the spare places too
            stack.enter_context(Wire(server))
        server.get("/healthz").expect()
        assert total(server, "kiln_connections") <= 4 + 256

        # Once the four are idle, the oldest gives way to a newcomer.
        for upload in uploads:
            upload.send(TINY).reply().expect()
        wait_until(lambda: server.op("flip", TINY).status == 200, "an idle connection's eviction")
        evicted = wait_until(lambda: answered(uploads), "its close")
        assert {wire.bytes_until_closed() for wire in evicted} == {0}
    wait_for_rest(server)


def footprint(server):
    """Resident bytes, descriptors and threads, of the front process and its hosts."""
    contexts = server.with_key(ADMIN_KEY).get("/v1/contexts").json()["contexts"]
    pids = {server.process.pid, *(context["pid"] for context in contexts)}
    resident = descriptors = threads = 0
    for pid in pids:
        status = Path(f"/proc/{pid}/status").read_text()
        resident += int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024
        descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
        threads += len(list(Path(f"/proc/{pid}/task").iterdir()))
    return resident, descriptors, threads


def mixed_requests(server, seed, count):
    """Good, damaged and refused requests, with one in four dropped at some stage."""
    chance = random.Random(seed)
    jpeg, png = encode(photo(32, 24), "JPEG"), encode(photo(32, 24), "PNG")
    form = multipart({"image": png, "ops": [{"op": "resize", "width": 9}, {"op": "flip"}]})[0]
    kinds = [
        (FLIP, TINY, {200}),
        ("/v1/ops/resize?width=16", jpeg, {200}),
        ("/v1/ops/resize?width=200&filter=nearest", TINY, {200}),
        ("/v1/pipeline", form, {200}),
        (FLIP, jpeg[:-60], {422}),
        (FLIP, png[:-60], {422}),
        (FLIP, b"%PDF-1.7\n", {415}),
        ("/v1/pipeline", form[:-30], {400}),
        (f"{FLIP}?axis=up", TINY, {400}),
        (FLIP, bytes(20_001), {413}),
        (f"{FLIP}?timeout_ms=1", png, {200, 504}),
    ]
    wire = Wire(server)
    for _ in range(count):
        path, body, statuses = chance.choice(kinds)
        key = chance.choice([key_of("a"), key_of("b")] * 10 + ["wrong"])
        request = head(path, len(body), key) + body
        stage = chance.randrange(16)
        if stage >= 4:
            reply = wire.send(request).reply()
            assert reply.status in ({401} if key == "wrong" else statuses), reply
            if reply.headers["Connection"] != "close":
                continue
        elif stage == 0:
            wire.send(request[: chance.randrange(len(request) - len(body))])
        elif stage == 1:
            wire.send(request[: -chance.randrange(1, len(body))])
        else:
            wire.send(request)
            if stage == 3:
                wire.socket.recv(1)
        chance.choice([wire.close, wire.reset])()
        wire = Wire(server)
    wire.close()


def test_mixed_requests_leave_nothing_behind(start_server, long_run):
    count = 100_000 if long_run else 2_000
    tenants = config(tenant("a"), tenant("b"), max_body_bytes=20_000)
    server = start_server(config=tenants, env=NO_STORE)
    levels = []
    for half in range(2):
        with ThreadPoolExecutor(4) as threads:
            seeds = range(4 * half, 4 * half + 4)
            list(threads.map(lambda seed: mixed_requests(server, seed, count // 8), seeds))
        wait_for_rest(server)
        levels.append(footprint(server))
    print(f"resident bytes, descriptors and threads after each half of {count}: {levels}")

    tenants = server.with_key(ADMIN_KEY).get("/v1/tenants").json()["tenants"]
    assert {item["usage"]["requests_in_flight"] for item in tenants} == {0}
    assert {item["usage"]["bytes_in_flight"] for item in tenants} == {0}
    assert metrics(server)['kiln_device_faults_total{device="cpu:0"}'] == 0
    assert abs(levels[1][1] - levels[0][1]) <= 1  # the last scrape's socket may still be open
    assert levels[1][2] == levels[0][2]
    if not has_asan(server):
        assert levels[1][0] - levels[0][0] < 2 << 20
