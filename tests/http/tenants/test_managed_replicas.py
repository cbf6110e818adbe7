"""Tenants and usage across replicas, restarts and failures of the store."""

import contextlib
import hashlib
import json
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run_kiln, wait_until
from managing import (
    COUNTS,
    LossyRelay,
    client_of,
    create,
    flip,
    new_key,
    patch,
    used,
    wait_for_status,
    wait_for_usage,
)
from stores import result, submit
from wire import ADMIN_KEY, FLIP, TINY, config, events, key_of, reload, tenant, wait_for_metric

CHANGE_WITHIN_S = 2  # a matter of time, so only the long form requires it

sqlite_only_when_long = pytest.mark.parametrize(
    "store", ["redis", pytest.param("sqlite", marks=pytest.mark.long)], indirect=True
)


@pytest.fixture
def start(start_server):
    def started(*flags, tenants=(), **options):
        return start_server(*flags, config=config(*tenants), key=ADMIN_KEY, workers=1, **options)

    return started


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return "--data-dir", str(tmp_path)
    return "--store", request.getfixturevalue("redis").url


class Load:
    """One customer's clients, behind a balancer that takes the servers in turn."""

    def __init__(self, servers, key, is_heavy):
        self.servers, self.key, self.is_heavy = servers, key, is_heavy
        self.locks = [threading.Lock() for _ in range(8 if is_heavy else 1)]  # one for each client
        self.replies = []  # the status, the bytes sent and the bytes received
        self.is_over = False

    def start(self, threads):
        return [threads.submit(self.run, lock) for lock in self.locks]

    def run(self, lock):
        for turn in range(100_000):
            if self.is_over:
                break
            body = TINY if turn % 5 else b"no image"
            with lock:
                server = self.servers[turn % len(self.servers)]
                reply = server.with_key(self.key).post(FLIP, body)
            self.replies.append((reply.status, len(body), len(reply.body)))
            time.sleep(0.001 if self.is_heavy else 0.04)

    @contextlib.contextmanager
    def paused(self):
        with contextlib.ExitStack() as stack:
            for lock in self.locks:
                stack.enter_context(lock)
            yield

    def wait_for_more(self):
        count = len(self.replies) + (1000 if self.is_heavy else 6)
        wait_until(lambda: len(self.replies) >= count, "more requests", 120)

    def usage(self):
        statuses, sent, received = zip(*self.replies, strict=True)
        assert set(statuses) == {200, 415}
        counts = statuses.count(200), statuses.count(415), 0, sum(sent), sum(received)
        return dict(zip(COUNTS, counts, strict=True))


@sqlite_only_when_long
def test_three_replicas_under_load_rotate_revoke_and_restart(start, store, long_run):
    servers = [start(*store, tenants=[tenant("filed")]) for _ in range(3)]

    def spread(key, status):
        began = time.monotonic()
        for server in servers:
            wait_for_status(server, key, status)
        took_s = time.monotonic() - began
        print(f"Every replica answered {status} after {took_s:.2f} s")
        assert not long_run or took_s < CHANGE_WITHIN_S

    filed, shop = Load(servers, key_of("filed"), long_run), Load(servers, None, long_run)
    with ThreadPoolExecutor(len(filed.locks + shop.locks)) as threads:
        running = filed.start(threads)
        try:
            create(servers[0], "shop")
            first = new_key(servers[1], "shop")
            spread(first["key"], 200)
            shop.key = first["key"]
            running += shop.start(threads)
            shop.wait_for_more()

            second = new_key(servers[2], "shop")
            spread(second["key"], 200)
            with shop.paused():
                shop.key = second["key"]
            servers[0].delete(f"/v1/tenants/shop/keys/{first['id']}").expect(204)
            spread(first["key"], 401)

            for _ in range(3):
                with shop.paused(), filed.paused():
                    leaving = servers.pop(0)
                leaving.stop()
                servers.append(start(*store, tenants=[tenant("filed")]))
                shop.wait_for_more()
            spread(first["key"], 401)
        finally:
            filed.is_over = shop.is_over = True
        for future in running:
            future.result()

    for name, load in (("filed", filed), ("shop", shop)):
        print(name, load.usage())
        wait_for_usage(servers[0], name, **load.usage())


def test_usage_is_saved_unasked_and_outlives_a_kill(start, store):
    victim, witness = start(*store), start(*store)
    client = client_of(victim, create(victim, "shop"))
    for _ in range(3):
        flip(client).expect()
    wait_for_usage(witness, "shop", succeeded=3)
    assert witness.get("/v1/tenants/shop/keys").json()["keys"][0]["last_used_at"]
    victim.kill()
    flip(witness.with_key(client.key)).expect()
    wait_for_usage(witness, "shop", succeeded=4)


def test_a_server_without_keys_keeps_usage_but_has_no_tenants(start, start_server, tmp_path):
    keyed = start("--data-dir", str(tmp_path))
    key = new_key(keyed, create(keyed, "shop"))["key"]
    flip(keyed.with_key(key)).expect()
    job = submit(keyed)
    delivery = {"local_root": str(tmp_path)}
    assert "--tenant-files" in patch(keyed, "shop", delivery=delivery).json(400)["detail"]
    keyed.stop()

    keyless = start_server("--data-dir", str(tmp_path), config={}, workers=1)
    for path in ("/v1/tenants", "/v1/tenants/shop/keys"):
        assert "admin_keys" in keyless.post(path, {"id": "new"}).problem(409, "conflict")["detail"]
    keyless.delete("/v1/tenants/shop").problem(409, "conflict")
    keyless.get(job).problem(404, "not_found")
    keyless.delete("/v1/tenants/admin/jobs").problem(409, "conflict")
    for path in ("", "/keys", "/usage"):
        keyless.get(f"/v1/tenants/shop{path}").problem(404, "not_found")
    flip(keyless).expect()
    wait_for_usage(keyless, "anonymous", succeeded=1)

    reload(keyless, config())
    flip(keyless).problem(401, "unauthorized")
    wait_for_status(keyless, key, 200)
    wait_for_usage(keyless.with_key(ADMIN_KEY), "shop", succeeded=1)
    keyless.with_key(ADMIN_KEY).get(job).expect()


def test_only_a_server_with_keys_complains_of_a_default_folder_that_it_cannot_have(
    start, start_server, tmp_path
):
    env = {"XDG_STATE_HOME": str(tmp_path)}
    first = start(env=env)
    create(first, "shop", delivery={"allow_unsigned": True})
    signed = run_kiln("sign", "shop", "plain/http://a.example/b.png", env=env)
    assert "/img/shop/_/" in signed.stdout

    second, read_only = start(env=env), start_server(env={"XDG_STATE_HOME": os.devnull}, workers=1)
    for server in (second, read_only):
        flip(server).expect()
        server.get("/v1/usage/days").problem(503, "store_unavailable")
    wait_for_metric(second, "kiln_usage_unsaved", 1)
    wait_for_metric(read_only, "kiln_usage_unsaved", 0)
    second.stop()
    read_only.stop()
    lost = events(second, "usage_lost")
    assert sum(line["succeeded"] for line in lost if not line["in_doubt"]) == 1
    assert events(read_only, "usage_unsaved") == events(read_only, "usage_lost") == []


def test_known_keys_work_and_usage_waits_while_the_store_is_down(start, redis):
    running = start("--store", redis.url)
    client = client_of(running, create(running, "shop"))
    redis.kill()
    flip(client).expect()
    running.get("/v1/tenants/shop").expect()
    running.post("/v1/tenants/shop/keys").problem(503, "store_unavailable")
    client.get("/v1/usage/days").problem(503, "store_unavailable")
    wait_for_metric(running, "kiln_usage_unsaved", 1)
    flip(client).expect()

    late = start("--store", redis.url, tenants=[tenant("filed")])
    flip(late.with_key(key_of("filed"))).expect()
    flip(late.with_key(client.key)).problem(503, "store_unavailable")
    flip(late.with_key("a-key-of-another-form")).problem(401, "unauthorized")
    late.get("/img/shop/_/plain/a").problem(503, "store_unavailable")
    wait_for_metric(late, "kiln_tenants_unknown", 1)

    empty = start("--store", redis.url, ready=False)  # it could serve no customer
    wait_until(lambda: events(empty, "ready"), "its device")
    empty.get("/readyz").problem(503, "store_unavailable")
    wait_for_metric(empty, "kiln_ready", 0)
    running.get("/readyz").expect()

    redis.start()
    wait_until(lambda: empty.get("/readyz").status == 200, "it to be ready")
    empty.with_key(client.key).get("/v1/usage").expect()
    wait_for_status(late, client.key, 200)
    wait_for_usage(running, "shop", succeeded=2)

    redis.hang()
    flip(client).expect()
    running.stop()
    lost = events(running, "usage_lost")
    assert sum(line["succeeded"] for line in lost if line["account"] == "shop#1") == 1
    redis.kill()


def test_a_lost_reply_counts_nothing_twice_and_loses_nothing(start, redis):
    with LossyRelay(redis) as relay:
        admin = start("--store", relay.url)
        client = client_of(admin, create(admin, "shop"))
        relay.marks = {b"kiln:writer:", b"local growth"}  # adding usage, and ending a job
        flip(client).expect()
        result(client, submit(client)).expect()
        wait_until(lambda: not relay.marks, "both replies to be lost")
        wait_for_usage(admin, "shop", succeeded=2)
        flip(client).expect()
        admin.stop()
    assert used(start("--store", redis.url), "shop")["succeeded"] == 3


def test_what_the_store_loses_is_written_back(start, redis):
    admin = start("--store", redis.url)
    create(admin, "shop")
    kept, revoked = new_key(admin, "shop"), new_key(admin, "shop")
    for name in ("records", "revisions"):
        redis.command("COPY", f"kiln:{name}", f"backup:{name}")

    redis.command("CONFIG SET maxmemory 1")  # a full store must not keep a key alive
    admin.delete(f"/v1/tenants/shop/keys/{revoked['id']}").expect(204)
    redis.command("CONFIG SET maxmemory 0")
    latest = redis.command("HGET kiln:records shop")
    assert revoked["id"] not in latest

    restore = "for _, k in ipairs(ARGV) do redis.call('RENAME', 'backup:'..k, 'kiln:'..k) end"
    for loss in (("EVAL", restore, 0, "records", "revisions"), ("FLUSHDB",)):
        assert not redis.command(*loss).startswith("-")
        wait_until(lambda: redis.command("HGET kiln:records shop") == latest, "the record")
        flip(admin.with_key(kept["key"])).expect()
        flip(admin.with_key(revoked["key"])).problem(401, "unauthorized")


def test_a_backup_is_noticed_even_if_another_write_comes_first(start, redis):
    admin = start("--store", redis.url)
    key = new_key(admin, create(admin, "shop"))
    backup = redis.command("HGET kiln:records shop")
    admin.delete(f"/v1/tenants/shop/keys/{key['id']}").expect(204)

    redis.command("SET kiln:format 99")  # keeps the server out, as an outage would
    admin.get("/v1/tenants/shop/keys").problem(503, "store_unavailable")
    redis.command("HSET", "kiln:records", "shop", backup, "other", record("other"))
    redis.command("ZADD", "kiln:revisions", 1, "shop", 2**45, "other")
    redis.command("SET kiln:format 1")
    wait_until(lambda: key["id"] not in redis.command("HGET kiln:records shop"), "the revocation")
    flip(admin.with_key(key["key"])).problem(401, "unauthorized")


def test_a_deleted_tenants_context_leaves_the_store(start, redis):
    admin = start("--store", redis.url)
    create(admin, "shop")
    context = admin.post("/v1/contexts", {"devices": ["cpu:0"], "tenant": "shop"}).json(201)["id"]
    assert redis.command("HGET", "kiln:contexts", context) == "shop#1 cpu:0"
    admin.delete("/v1/tenants/shop").expect(204)
    wait_until(lambda: redis.command("HGET", "kiln:contexts", context) == "shop#1 ", "a tombstone")


def record(name, **settings):
    digest = hashlib.sha256(key_of(name).encode()).hexdigest()
    keys = [{"hash": f"sha256:{digest}", "label": None, "created_ms": 1, "expires_ms": 0}]
    fields = {"account": 1, "version": 1, "created_ms": 1, "updated_ms": 1}
    return json.dumps({**fields, "settings": settings, "keys": keys})


@sqlite_only_when_long
def test_many_records_written_as_the_manual_says_load(start, store, request, long_run):
    """Some are as another machine, a later release or a fault would leave them."""
    count = 10_000 if long_run else 600
    records = {f"t{n}": record(f"t{n}") for n in range(count)}
    records["far"] = record("far", dedicated={"devices": ["cuda:63"]})
    records["rooted"] = record("rooted", delivery={"local_root": "/srv/elsewhere"})
    records["newer"] = record("newer", max_wishes=3, weight=2)
    records["torn"] = record("torn")[:-9]
    rows = [(name, n + 1, text) for n, (name, text) in enumerate(records.items())]
    if store[0] == "--store":
        redis = request.getfixturevalue("redis")
        redis.command("HSET", "kiln:records", *(word for row in rows for word in row[::2]))
        redis.command("ZADD", "kiln:revisions", *(word for row in rows for word in row[1::-1]))
    else:
        first = start(*store)
        flip(first).expect()  # its usage makes the tables
        first.stop()
        with contextlib.closing(sqlite3.connect(f"{store[1]}/jobs.db")) as database, database:
            database.executemany("INSERT INTO tenant_records VALUES (?, ?, ?)", rows)

    admin = start(*store)
    listed = {one["id"]: one for one in admin.get("/v1/tenants").json()["tenants"]}
    assert listed.keys() == records.keys() - {"torn"} | {"admin"}
    assert {name for name, one in listed.items() if one["problem"]} == {"far", "rooted", "newer"}
    assert len(events(admin, "tenant_problem")) == 4
    for name in ("t0", f"t{count - 1}", "rooted", "newer"):
        assert admin.with_key(key_of(name)).get("/v1/usage").json()["id"] == name
    context = flip(admin.with_key(key_of("far"))).expect().headers["Kiln-Context"]
    assert admin.get(f"/v1/contexts/{context}").json()["tenant"] == "far"
    (key,) = admin.get("/v1/tenants/rooted/keys").json()["keys"]
    admin.delete(f"/v1/tenants/rooted/keys/{key['id']}").expect(204)
