"""The routes for tenants, keys and usage, on one server with each store."""

import contextlib
import csv
import datetime
import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Server, run_kiln, wait_until
from managing import (
    COUNTS,
    client_of,
    create,
    flip,
    new_key,
    patch,
    used,
    wait_for_status,
    wait_for_usage,
)
from stores import Redis, result, send, submit
from wire import ADMIN_KEY, FLIP, TINY, Wire, config, events, head, key_of, logged, reload, tenant

FILE = config(tenant("filed", delivery={"hosts": ["filed.example"]}))


def id_of(key):
    return hashlib.sha256(key.encode()).hexdigest()[:12]


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def admin(request, tmp_path_factory):
    files, store = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("store")
    (files / "cat.npy").write_bytes(TINY)
    with contextlib.ExitStack() as stack:
        flags = ["--tenant-files", str(files), "--data-dir", str(store)]
        if request.param == "redis":
            flags += ["--store", stack.enter_context(Redis(store)).url]
        server = stack.enter_context(Server(*flags, config=FILE, key=ADMIN_KEY, workers=1))
        server.files, server.store, server.flags = files, store, flags
        yield server


def test_a_tenant_is_created_used_and_deleted(admin):
    reply = admin.post("/v1/tenants", {"id": "shop", "max_body_bytes": "1KiB", "weight": None})
    made = reply.json(201)
    assert reply.headers["Location"] == "/v1/tenants/shop"
    assert (made["source"], made["account"], made["version"]) == ("api", 1, 1)
    assert made["settings"] == {"max_body_bytes": "1KiB"}
    assert made["limits"]["max_body_bytes"] == 1024
    assert made == admin.get("/v1/tenants/shop").json()
    assert made in admin.get("/v1/tenants").json()["tenants"]
    admin.post("/v1/tenants", {"id": "shop"}).problem(409, "conflict")

    shop = client_of(admin, "shop")
    flip(shop).expect()
    shop.post(FLIP, bytes(2000)).problem(413, "too_large")
    for path in ("", "/shop", "/shop/keys", "/shop/usage"):
        shop.get(f"/v1/tenants{path}").problem(403, "forbidden")
    shop.post("/v1/tenants/shop/keys").problem(403, "forbidden")

    admin.delete("/v1/tenants/shop").expect(204)
    flip(shop).problem(401, "unauthorized")
    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/keys"), ("POST", "/keys")]:
        admin.request(method, f"/v1/tenants/shop{path}").problem(404, "not_found")


def test_bad_tenants_are_refused_by_name(admin):
    before = [one["id"] for one in admin.get("/v1/tenants").json()["tenants"]]
    for body, param in [
        (None, "id"),
        ([], "body"),
        *[({"id": bad}, "id") for bad in ("", "a b", "a#1", "x" * 65, "admin", "..", 7)],
        ({"id": "a", "keys": []}, "keys"),
        ({"id": "a", "wieght": 2}, "wieght"),
        ({"id": "a", "weight": -1}, "weight"),
        ({"id": "a", "burst": 5}, "burst"),
        ({"id": "a", "dedicated": {"devices": ["cuda:63"]}}, "dedicated"),
        ({"id": "a", "delivery": {"sources": ["ftp://x"]}}, "delivery"),
    ]:
        assert admin.post("/v1/tenants", body).problem(400, "invalid_request")["param"] == param
    assert [one["id"] for one in admin.get("/v1/tenants").json()["tenants"]] == before


def test_the_config_files_tenants_and_hosts_are_read_only(admin):
    assert admin.get("/v1/tenants/filed").json()["source"] == "config"
    (key,) = admin.get("/v1/tenants/filed/keys").json()["keys"]
    assert key["id"] == id_of(key_of("filed"))
    for reply in (
        admin.post("/v1/tenants", {"id": "filed"}),
        admin.post("/v1/tenants", {"id": "thief", "delivery": {"hosts": ["FILED.example"]}}),
        patch(admin, "filed", weight=2),
        admin.delete("/v1/tenants/filed"),
        admin.post("/v1/tenants/filed/keys"),
        admin.post("/v1/tenants/admin/keys"),
        admin.delete(f"/v1/tenants/filed/keys/{key['id']}"),
    ):
        reply.problem(409, "conflict")


def test_a_file_that_gains_a_stored_id_wins_and_gets_nothing_of_it(admin):
    name = create(admin)
    stored = client_of(admin, name)
    job = submit(stored)
    result(stored, job).expect()
    reload(admin, config(*FILE["tenants"], tenant(name)))
    flip(stored).problem(401, "unauthorized")
    admin.with_key(key_of(name)).get(job).problem(404, "not_found")
    assert used(admin, name)["succeeded"] == 0
    assert [line for line in events(admin, "tenant_problem") if name in line["message"]]
    reload(admin, FILE)
    result(stored, job).expect()


def test_patch_merges_and_can_require_a_version(admin):
    name = create(admin, weight=2, max_queued=5, delivery={"ttl_seconds": 9, "max_redirects": 1})
    changed = patch(admin, name, weight=None, max_pixels=10, delivery={"ttl_seconds": 7}).json()
    assert changed["settings"] == {
        "max_queued": 5,
        "max_pixels": 10,
        "delivery": {"ttl_seconds": 7, "max_redirects": 1},
    }
    assert (changed["limits"]["weight"], changed["version"]) == (1, 2)
    flip(client_of(admin, name)).problem(413, "too_large")
    patch(admin, name, weight=3, version=1).problem(409, "conflict")
    patch(admin, name, weight=3, burst=1).problem(400, "invalid_request")
    patch(admin, name, id="other").problem(400, "invalid_request")
    assert admin.get(f"/v1/tenants/{name}").json()["settings"] == changed["settings"]
    assert patch(admin, name, id=name, weight=3, version=2).json()["version"] == 3


def test_admins_at_once_lose_no_change_and_share_no_host(admin):
    name = create(admin)

    def work(number):
        patch(admin, name, delivery={"presets": {f"p{number}": "w:1"}}).expect()
        new_key(admin, name)
        rival = {"id": f"rival{number}", "delivery": {"hosts": ["one.example"]}}
        return admin.post("/v1/tenants", rival).status

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(work, range(8))) == [201] + [409] * 7
    assert len(admin.get(f"/v1/tenants/{name}").json()["settings"]["delivery"]["presets"]) == 8
    assert len(admin.get(f"/v1/tenants/{name}/keys").json()["keys"]) == 8


def test_a_key_is_shown_once_and_only_its_hash_is_kept(admin):
    name = create(admin)
    first, second = new_key(admin, name, label='=é"\n'), new_key(admin, name)
    admin.with_key(first["key"]).get("/v1/usage", {"X-Request-Id": name}).expect()
    assert logged(admin, name)["key_id"] == first["id"] == id_of(first["key"])
    listed = admin.get(f"/v1/tenants/{name}/keys").json()["keys"]
    assert [
        (key["id"], key["label"], bool(key["last_used_at"]), "key" in key) for key in listed
    ] == [
        (first["id"], '=é"\n', True, False),
        (second["id"], None, False, False),
    ]

    path = f"/v1/tenants/{name}/keys"
    mistake = admin.delete(f"{path}/{first['key']}", {"X-Request-Id": f"{name}-2"})
    assert first["key"] not in mistake.problem(404, "not_found")["detail"]
    admin.delete(f"/v1/tenants/{create(admin)}/keys/{first['id']}").problem(404, "not_found")
    admin.delete(f"{path}/{first['id']}").expect(204)
    flip(admin.with_key(first["key"])).problem(401, "unauthorized")
    flip(admin.with_key(second["key"])).expect()

    admin.get(f"{path}/{first['key']}", {"X-Request-Id": f"{name}-3"}).expect(405)
    admin.delete(f"{path}/{first['key']}/revoke", {"X-Request-Id": f"{name}-4"}).expect(404)
    for number in (2, 3, 4):
        logged(admin, f"{name}-{number}")
    kept = b"".join(file.read_bytes() for file in admin.store.rglob("*") if file.is_file())
    assert hashlib.sha256(second["key"].encode()).hexdigest().encode() in kept
    for key in (first["key"], second["key"]):
        assert key[5:].encode() not in kept + admin.log().encode()


def test_a_stored_jobs_log_line_names_the_key_that_sent_it(admin):
    name = create(admin)
    for client in (client_of(admin, name), client_of(admin, name)):
        job = submit(client)
        (line,) = wait_until(
            lambda job=job: [one for one in events(admin, "stored_job") if one["job_id"] in job],
            "the job",
        )
        assert line["key_id"] == id_of(client.key)


def test_kiln_sign_signs_for_a_stored_tenant(admin):
    delivery = {"sources": ["local:///"], "local_root": str(admin.files)}
    name = create(admin, delivery={**delivery, "signing": [{"key": "ab" * 16, "salt": "cd" * 16}]})

    def sign(name):
        flags = ("--config", str(admin.config_path), "--listen", f"127.0.0.1:{admin.port}")
        return run_kiln("sign", name, "f:png/plain/local:///cat.npy", *flags, *admin.flags)

    admin.get(sign(name).stdout.strip().removeprefix(admin.url)).expect()
    assert '"signing"' in sign(create(admin)).stderr
    admin.delete(f"/v1/tenants/{name}").expect(204)
    refusal = sign(name)
    assert (refusal.returncode, "There is no tenant" in refusal.stderr) == (2, True)


def test_a_key_expires(admin):
    name = create(admin)
    for bad in (
        "2099-01-01",
        "2099-01-01T00:00:00",
        "2099-02-30T00:00:00Z",
        "2001-01-01T00:00Z",
        5,
    ):
        reply = admin.post(f"/v1/tenants/{name}/keys", {"expires_at": bad})
        assert reply.problem(400, "invalid_request")["param"] == "expires_at"
    lasting = new_key(admin, name, expires_at="2099-01-01T01:30:00.2505+02:00")
    assert lasting["expires_at"] == "2098-12-31T23:30:00.250Z"

    def soon():
        when = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=0.5)
        reply = admin.post(f"/v1/tenants/{name}/keys", {"expires_at": when.isoformat()})
        return reply.status == 201 and reply.json(201)["key"]

    brief = wait_until(soon, "a key that has not expired on arrival")
    wait_for_status(admin, brief, 401)
    assert "expired" in flip(admin.with_key(brief)).problem(401, "unauthorized")["detail"]
    flip(admin.with_key(lasting["key"])).expect()


def test_secrets_never_come_back_and_survive_a_round_trip(admin):
    secrets = ["5ec4e7" * 4, "5a17" * 6, "s3-secret", "s3-token", "AKIAID", "url-pass", "trusted"]
    s3 = dict(zip(("secret_key", "session_token", "access_key"), secrets[2:5], strict=True))
    delivery = {
        "signing": [{"key": secrets[0], "salt": secrets[1]}],
        "s3": {**s3, "endpoint": admin.url},
        "base_url": f"http://me:{secrets[5]}@127.0.0.1:{admin.port}/",
        "trusted_signatures": [f"{secrets[6]}-word"],
    }
    made = admin.post("/v1/tenants", {"id": "secretive", "delivery": delivery}).json(201)
    assert made["settings"] == {"delivery": {"s3": {"endpoint": admin.url}}}
    assert len(made["secrets"]) == 6
    again = patch(admin, "secretive", **made["settings"]).json()
    assert again["secrets"] == made["secrets"]
    refusal = patch(admin, "secretive", delivery={"allow_unsigned": True}).json(400)
    wait_until(lambda: refusal["request_id"] in admin.log(), "the log")
    seen = json.dumps([made, again, refusal, admin.get("/v1/tenants").json()]) + admin.log()
    assert [secret for secret in (*secrets[:6], "trusted-word") if secret in seen] == []


def test_paths_must_lie_in_the_tenant_files(admin):
    (admin.files / "link").symlink_to(admin.config_path)
    outside = str(admin.config_path)
    for delivery in (
        {"local_root": str(admin.folder)},
        {"local_root": f"{admin.files}/.."},
        {"watermark": outside},
        {"watermark": f"{admin.files}/link"},
        {"ca_file": outside},
        {"s3": {"endpoint": admin.url, "access_key": "a", "secret_key_file": outside}},
    ):
        reply = admin.post("/v1/tenants", {"id": "nosy", "delivery": delivery})
        assert "--tenant-files" in reply.problem(400, "invalid_request")["detail"]


def test_usage_counts_each_kind_of_job_once(admin):
    delivery = {"allow_unsigned": True, "sources": ["local:///"], "local_root": str(admin.files)}
    name = create(admin, delivery=delivery)
    client = client_of(admin, name)
    replies = [
        flip(client).expect(),
        client.batch([{"op": "flip"}], [TINY] * 3).expect(),
        admin.get(f"/img/{name}/_/f:png/plain/local:///cat.npy").expect(),
        client.post(FLIP, b"no image").expect(415),
        send(client, key="once").expect(202),
        send(client, key="once").expect(202),
    ]
    replies.append(result(client, replies[-1].headers["Location"]).expect())
    patch(admin, name, rate_per_second=0.001, burst=1).expect()
    replies += [flip(client).expect(), flip(client).expect(429)]
    bytes_out = sum(len(reply.body) for reply in replies)
    wait_for_usage(admin, name, succeeded=5, failed=1, refused=1, bytes_out=bytes_out)

    since_start, days = client.get("/v1/usage").json()["usage"], used(admin, name)
    assert days["worker_seconds"] == pytest.approx(since_start["worker_seconds"], abs=2e-6)
    assert days["worker_seconds"] > 0
    assert all(days[field] == since_start[field] for field in COUNTS)

    own = client.get("/v1/usage/days").json()
    assert own == admin.get(f"/v1/tenants/{name}/usage").json()
    table = client.get("/v1/usage/days", {"Accept": "text/csv"}).expect()
    assert table.headers.get_content_type() == "text/csv"
    rows = list(csv.DictReader(io.StringIO(table.body.decode())))
    assert all(cell[0].isdigit() for row in rows for cell in row.values())
    assert [{k: v if k == "date" else float(v) for k, v in row.items()} for row in rows] == own[
        "days"
    ]

    first, last = own["days"][0]["date"], own["days"][-1]["date"]
    eve = datetime.date.fromisoformat(first) - datetime.timedelta(days=1)
    assert client.get(f"/v1/usage/days?from={first}&to={last}").json()["days"] == own["days"]
    assert client.get(f"/v1/usage/days?to={eve}").json()["days"] == []


def test_bad_periods_are_refused(admin):
    for query in (
        "from=today",
        "to=2030-02-30",
        "to=2030-1-1",
        "from=9999-01-01",
        "from=1990-01-01",
    ):
        admin.get(f"/v1/usage/days?{query}").problem(400, "invalid_request")
    admin.get("/v1/usage/days?account=1").problem(400, "invalid_request")
    admin.get("/v1/tenants/nobody/usage").problem(404, "not_found")
    admin.get("/v1/tenants/filed/usage?account=1").problem(404, "not_found")


def test_an_id_that_is_used_again_inherits_nothing(admin):
    name = create(admin, rate_per_second=0.001, burst=3)
    old = client_of(admin, name)
    job = submit(old, key="same")
    result(old, job).expect()
    wait_for_usage(admin, name, succeeded=1)
    context = admin.post("/v1/contexts", {"devices": ["cpu:0"], "tenant": name}).json(201)["id"]
    assert flip(old).expect().headers["Kiln-Context"] == context
    upload = head(FLIP, len(TINY), old.key, Prefer="respond-async")
    with Wire(admin, upload + TINY[:9]) as late:
        wait_until(lambda: old.get("/v1/usage").json()["usage"]["requests"] == 3, "the upload")
        admin.delete(f"/v1/tenants/{name}").expect(204)
        assert admin.delete(f"/v1/tenants/{name}/jobs").json() == {"deleted": 0}
        wait_for_usage(admin, name, succeeded=2)
        create(admin, name, rate_per_second=0.001, burst=3)
        late.send(TINY[9:]).reply().problem(401, "unauthorized")

    new = client_of(admin, name)
    flip(old).problem(401, "unauthorized")
    assert new.get("/v1/jobs").json()["jobs"] == new.get("/v1/usage/days").json()["days"] == []
    assert len(admin.get(f"/v1/tenants/{name}/keys").json()["keys"]) == 1
    assert flip(new).expect().headers["Kiln-Context"] != context
    assert result(new, submit(new, key="same", axis="both")).expect()
    wait_for_usage(admin, name, "?account=1", succeeded=2, failed=1)
    wait_for_usage(admin, name, succeeded=2, failed=0)
    assert admin.delete(f"/v1/tenants/{name}/jobs").json() == {"deleted": 1}


def test_dedicated_holds_from_the_first_job_until_it_is_lifted(admin):
    name = create(admin, dedicated={"devices": ["cpu:0"]})
    client = client_of(admin, name)

    def owner():
        context = flip(client).expect().headers["Kiln-Context"]
        return admin.get(f"/v1/contexts/{context}").json()["tenant"]

    assert owner() == name
    patch(admin, name, dedicated=None).expect()
    wait_until(lambda: len(admin.get("/v1/contexts").json()["contexts"]) == 1, "its context to go")
    assert owner() is None


def test_each_change_is_logged_with_its_key_even_without_the_request_log(start_server):
    admin = start_server("--log-requests=false", config=config(), key=ADMIN_KEY, workers=1)
    create(admin, "shop", weight=2)
    admin.post("/v1/tenants", {"id": "shop"}).expect(409)
    patch(admin, "shop", weight=3, max_queued=1).expect()
    key = new_key(admin, "shop")["id"]
    admin.delete(f"/v1/tenants/shop/keys/{key}").expect(204)
    admin.delete("/v1/tenants/shop/jobs").expect()
    admin.delete("/v1/tenants/shop").expect(204)
    context = admin.post("/v1/contexts", {"devices": ["cpu:0"]}).json(201)["id"]
    admin.delete(f"/v1/contexts/{context}").expect(204)
    admin.post("/v1/devices/cpu:0/detach").expect()
    admin.stop()
    lines = events(admin, "admin_change")
    assert {line["key_id"] for line in lines} == {id_of(ADMIN_KEY)}
    assert {
        (one["action"], one["path"], one.get("created"), one.get("fields")) for one in lines
    } == {
        ("create_tenant", "/v1/tenants", "shop", "id,weight"),
        ("change_tenant", "/v1/tenants/shop", None, "weight,max_queued"),
        ("create_key", "/v1/tenants/shop/keys", key, None),
        ("delete_key", f"/v1/tenants/shop/keys/{key}", None, None),
        ("purge_jobs", "/v1/tenants/shop/jobs", None, None),
        ("delete_tenant", "/v1/tenants/shop", None, None),
        ("create_context", "/v1/contexts", context, None),
        ("delete_context", f"/v1/contexts/{context}", None, None),
        ("detach_device", "/v1/devices/cpu:0/detach", None, None),
    }
    assert len(lines) == 9
