"""Stores of format 1, which every release must open: some written as the manual says, and
some that a release left behind."""

import contextlib
import hashlib
import json
import lzma
import sqlite3
from pathlib import Path

import pytest

from harness import noise, to_npy
from release_stores import DELETED, QUEUED, TENANTS, pattern
from stores import Redis, files_with, result, send, submit, wait_for_erasure
from wire import ADMIN_KEY, TINY, events, key_of

MIB = 2**20
FAR_MS = 99999999999999
ENDED, WAITING = "a" * 32, "b" * 32
PIXELS = noise(700, 600)
BODY = to_npy(PIXELS)  # of two pieces
ROUTE, QUERY = b"/v1/ops/flip", b"axis=both&format=npy"
FINGERPRINT = hashlib.blake2b(
    b"".join(b"%d:%b" % (len(item), item) for item in (ROUTE, QUERY, BODY)), digest_size=32
).hexdigest()
RESULT = {
    "content_type": "application/x-npy",
    "bytes": len(BODY),
    "device": "cpu:0",
    "context": "c1",
}

SHARED = {
    "tenant": "anonymous",
    "route": ROUTE.decode(),
    "created_ms": 1000,
    "expires_ms": FAR_MS,
    "attempts": 1,
    "interruptions": 0,
    "replica": "old",
    "content_bytes": len(BODY),
}
JOBS = [
    {
        **SHARED,
        "id": ENDED,
        "sequence": 3,
        "state": "succeeded",
        "idempotency_key": "ended",
        "fingerprint": FINGERPRINT,
        "finished_ms": 2000,
        "bytes": 1024 + len(BODY),
        "content": f"{ENDED}.1",
        "outcome": json.dumps({"result": RESULT}),
    },
    {
        **SHARED,
        "id": WAITING,
        "sequence": 4,
        "state": "running",
        "is_held": 1,  # by a replica that is long gone
        "query": QUERY.decode(),
        "content_type": "",
        "accept": "",
        "idempotency_key": "waiting",
        "fingerprint": FINGERPRINT,
        "bytes": 1024 + len(QUERY) + len(BODY),
        "content": f"{WAITING}.0",
    },
]
PIECES = [(job["content"], n, BODY[n * MIB :][:MIB]) for job in JOBS for n in range(2)]


def open_database(folder):
    return contextlib.closing(sqlite3.connect(folder / "jobs.db", isolation_level=None))


def write_sqlite(folder):
    with open_database(folder) as database:
        database.executescript((Path(__file__).parent / "stored_format_1.sql").read_text())
        for job in JOBS:
            row = {**job, "due_ms": None if "finished_ms" in job else 3000}
            marks = ", ".join("?" * len(row))
            database.execute(
                f"INSERT INTO jobs ({', '.join(row)}) VALUES ({marks})", [*row.values()]
            )
        database.executemany("INSERT INTO pieces VALUES (?, ?, ?)", PIECES)


def write_redis(redis):
    queue, stored_bytes = "kiln:queue:anonymous", sum(job["bytes"] for job in JOBS)
    commands = [
        ("SET", "kiln:format", 1),
        ("HSET", "kiln:tenant:anonymous", "sequence", 4, "bytes", stored_bytes),
        ("SADD", "kiln:busy", "anonymous"),
        ("XGROUP", "CREATE", queue, "replicas", 0, "MKSTREAM"),
        ("XADD", queue, "1000-0", "id", WAITING),
        ("XREADGROUP", "GROUP", "replicas", "old", "STREAMS", queue, ">"),
        ("XCLAIM", queue, "replicas", "old", 0, "1000-0", "IDLE", 3600000, "JUSTID"),
        ("HSET", f"kiln:job:{WAITING}", "entry", "1000-0"),
        *[("HSET", f"kiln:content:{name}", number, data) for name, number, data in PIECES],
    ]
    for job in JOBS:
        commands += [
            ("HSET", f"kiln:job:{job['id']}", *(word for pair in job.items() for word in pair)),
            ("HSET", "kiln:keys:anonymous", job["idempotency_key"], job["id"]),
            ("ZADD", "kiln:jobs:anonymous", job["sequence"], job["id"]),
            ("ZADD", "kiln:expiry", FAR_MS, job["id"]),
        ]
    for command in commands:
        assert not redis.command(*command).startswith("-")


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_format_1_opens(start_server, request, tmp_path, kind):
    if kind == "sqlite":
        write_sqlite(tmp_path)
        server = start_server("--data-dir", str(tmp_path))
        assert result(server, f"/v1/jobs/{'1' * 32}").json() == {"width": 2}
        assert result(server, f"/v1/jobs/{'2' * 32}").array().ravel().tolist() == [2, 1]
    else:
        redis = request.getfixturevalue("redis")
        write_redis(redis)
        server = start_server("--store", redis.url)

    assert result(server, f"/v1/jobs/{ENDED}").expect().body == BODY
    assert (result(server, f"/v1/jobs/{WAITING}").array() == PIXELS[::-1, ::-1]).all()
    resent = send(server, BODY, key="waiting", axis="both", format="npy").json(202)
    assert (resent["id"], resent["attempts"], resent["interruptions"]) == (WAITING, 2, 1)

    added = submit(server)
    result(server, added).expect()
    ids = [job["id"] for job in server.get("/v1/jobs").json()["jobs"]]
    assert ids[:3] == [added[-32:], WAITING, ENDED]
    for name in ids:
        server.delete(f"/v1/jobs/{name}").expect(204)
    assert server.get("/v1/jobs").json()["stored_bytes"] == 0


def test_a_new_sqlite_store_that_says_format_1_has_its_schema(start_server, tmp_path):
    def layout(folder):
        with open_database(folder) as database:
            rows = database.execute(  # without the tables that the first usage makes
                "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND tbl_name NOT IN "
                "('tenant_records', 'usage', 'usage_writers', 'key_uses')"
            )
            schema = sorted("".join(sql.split()) for (sql,) in rows)
            return database.execute("PRAGMA user_version").fetchone(), schema

    def unpadded(version, schema):
        """No statement of an older release sees this column."""
        return version, [sql.replace("paddingBLOBAS(zeroblob(4096))STORED,", "") for sql in schema]

    write_sqlite(tmp_path)
    start_server("--data-dir", str(tmp_path / "new")).stop()
    assert unpadded(*layout(tmp_path / "new")) == layout(tmp_path)
    start_server("--data-dir", str(tmp_path)).stop()
    assert layout(tmp_path / "new") == layout(tmp_path)


def unpack(sample, kind, folder):
    """Returns what the release showed of the store."""
    source = Path(__file__).parent / sample / kind
    for file in source.glob("*.xz"):
        (folder / file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    return json.loads((source / "shown.json").read_text())


@contextlib.contextmanager
def store_flags(kind, folder):
    if kind == "sqlite":
        yield "--data-dir", str(folder)
        return
    with Redis(folder, "--appendonly", "no") as redis:
        yield "--store", redis.url


def check_released_job(client, key, shown, sha256=None, detail=None):
    path = f"/v1/jobs/{shown['id']}"
    reply = result(client, path)
    if key in QUEUED:
        pixels = pattern(QUEUED[key])
        assert (reply.array() == pixels[::-1, ::-1]).all()
        assert submit(client, pixels, key=key, axis="both") == path
    else:
        assert shown.items() <= client.get(path).json().items()
        if sha256:
            assert hashlib.sha256(reply.expect().body).hexdigest() == sha256
            assert reply.headers["Content-Type"] == shown["result"]["content_type"]
        else:
            assert reply.json(409 if shown["state"] == "cancelled" else 422)["detail"] == detail
    send(client, op="info", key=key).problem(409, "conflict")


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_store_that_a_killed_release_left_opens_whole(start_server, tmp_path, kind):
    tenants = unpack("format_1", kind, tmp_path)
    with store_flags(kind, tmp_path) as flags:
        server = start_server(*flags, config=TENANTS)
        admin = server.with_key(ADMIN_KEY)
        admin.post("/v1/tenants", {"id": "added"}).expect(201)
        added = server.with_key(admin.post("/v1/tenants/added/keys").json(201)["key"])
        result(added, submit(added)).expect()
        assert added.get("/v1/usage/days").json()["days"]
        for name, jobs in tenants.items():
            client = server.with_key(key_of(name))
            ids = [job["shown"]["id"] for job in reversed(jobs)]
            assert [job["id"] for job in client.get("/v1/jobs").json()["jobs"]] == ids
            for job in jobs:
                check_released_job(client, **job)
                client.delete(f"/v1/jobs/{job['shown']['id']}").expect(204)
            assert client.get("/v1/jobs").json()["stored_bytes"] == 0


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_the_tenants_keys_and_usage_that_a_release_left_open_whole(start_server, tmp_path, kind):
    shown = unpack("format_1_tenants", kind, tmp_path)
    kept = shown["keys"].pop("kept")
    with store_flags(kind, tmp_path) as flags:
        admin = start_server(*flags, config=TENANTS, key=ADMIN_KEY, workers=1)
        assert shown["tenant"].items() <= admin.get("/v1/tenants/shop").json().items()
        for path, reply in shown["replies"].items():
            if reply.get("account") == 2:  # the queued job adds to today, which may be that day
                (then,), (now,) = reply["days"], admin.get(path).json()["days"]
                assert now["succeeded"] - then["succeeded"] in (0, 1)
                assert (now["bytes_in"], now["bytes_out"]) == (then["bytes_in"], then["bytes_out"])
            else:
                assert admin.get(path).json() == reply
        for key in shown["keys"].values():
            admin.with_key(key["key"]).get("/v1/usage").problem(401, "unauthorized")
        assert admin.post("/v1/tenants", {"id": "gone"}).json(201)["account"] == 2

        # On Redis, the dead server's claim would have to run out first.
        for path in shown["jobs"][: 2 if kind == "sqlite" else 1]:
            assert result(admin.with_key(kept["key"]), path).body == admin.op("flip", TINY).body
        listed = admin.with_key(kept["key"]).get("/v1/jobs").json()["jobs"]
        assert [f"/v1/jobs/{job['id']}" for job in reversed(listed)] == shown["jobs"]
        admin.stop()
        assert kind == "redis" or events(admin, "stored_job")[0]["key_id"] == kept["id"]


def test_what_a_release_left_in_free_pages_is_erased(start_server, tmp_path):
    unpack("format_1", "sqlite", tmp_path)
    assert "jobs.db" in files_with(tmp_path, DELETED)
    start_server("--data-dir", str(tmp_path))  # without the tenants, so no job reuses a page
    wait_for_erasure(tmp_path, DELETED)
