"""Keys, quotas, reloading, and what tenants can and cannot see."""

import hashlib
import re
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from harness import Server, encode, noise, photo, to_npy, wait_until
from wire import (
    ADMIN_KEY,
    FLIP,
    TINY,
    Wire,
    config,
    events,
    head,
    key_of,
    logged,
    reload,
    tenant,
    total,
    wait_for_metric,
)

APP = "https://app.example.test"

CONFIG = config(
    tenant("acme"),
    {
        "id": "hashed",
        "keys": [
            "the-older-of-two-keys",
            f"sha256:{hashlib.sha256(b'hashed-secret-for-tests').hexdigest()}",
        ],
    },
    tenant("small", max_pixels=1_000_000),
    tenant("large", max_pixels=4_000_000),
    tenant("thin", max_body_bytes=1000),
    tenant("slow", rate_per_second=0.01, burst=2),
    tenant("narrow", max_requests=2),
    tenant("light", max_bytes_in_flight=3000),
    tenant("counted"),
    cors_origins=[APP + "/"],
)

# Each route, who may call it, and what it then answers. Changes name what does not exist.
ROUTES = [
    ("GET", "/healthz", "anyone", 200),
    ("GET", "/readyz", "anyone", 200),
    ("GET", "/", "anyone", 200),
    ("GET", "/console/{file}", "anyone", 404),
    ("GET", "/openapi.json", "anyone", 200),
    ("GET", "/img/{tenant}/{path}", "anyone", 403),  # no key stands in for a signature
    ("POST", "/v1/ops/{op}", "tenant", 200),
    ("POST", "/v1/pipeline", "tenant", 400),
    ("POST", "/v1/batch", "tenant", 400),
    ("GET", "/v1/ops", "tenant", 200),
    ("GET", "/v1/usage", "tenant", 200),
    ("GET", "/v1/usage/days", "tenant", 200),
    ("GET", "/v1/failures", "tenant", 200),
    ("GET", "/v1/jobs", "tenant", 200),
    ("GET", "/v1/jobs/{id}", "tenant", 404),
    ("GET", "/v1/jobs/{id}/result", "tenant", 404),
    ("DELETE", "/v1/jobs/{id}", "tenant", 404),
    ("GET", "/v1/tenants", "admin", 200),
    ("POST", "/v1/tenants", "admin", 400),
    ("GET", "/v1/tenants/{id}", "admin", 404),
    ("PATCH", "/v1/tenants/{id}", "admin", 400),
    ("DELETE", "/v1/tenants/{id}", "admin", 404),
    ("GET", "/v1/tenants/{id}/keys", "admin", 404),
    ("POST", "/v1/tenants/{id}/keys", "admin", 404),
    ("DELETE", "/v1/tenants/{id}/keys/{key_id}", "admin", 404),
    ("GET", "/v1/tenants/{id}/usage", "admin", 404),
    ("DELETE", "/v1/tenants/{id}/jobs", "admin", 404),
    ("GET", "/v1/tenants/{id}/failures", "admin", 404),
    ("GET", "/metrics", "admin", 200),
    ("GET", "/v1/devices", "admin", 200),
    ("GET", "/v1/devices/{id}", "admin", 404),
    ("POST", "/v1/devices/{id}/attach", "admin", 404),
    ("POST", "/v1/devices/{id}/detach", "admin", 404),
    ("POST", "/v1/devices/{id}/recycle", "admin", 404),
    ("GET", "/v1/contexts", "admin", 200),
    ("POST", "/v1/contexts", "admin", 400),
    ("GET", "/v1/contexts/{id}", "admin", 404),
    ("POST", "/v1/contexts/{id}/recycle", "admin", 404),
    ("DELETE", "/v1/contexts/{id}", "admin", 404),
]


@pytest.fixture(scope="module")
def keyed(devices):
    with Server(devices=devices, workers=1, config=CONFIG, key=ADMIN_KEY) as server:
        yield server
    assert "secret" not in server.log()


def test_the_table_has_every_route():
    source = (Path(__file__).parents[3] / "server/routes/routes.c").read_text()
    assert set(re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)"', source)) == {row[:2] for row in ROUTES}


@pytest.mark.parametrize(("method", "pattern", "audience", "status"), ROUTES)
def test_every_route_with_every_kind_of_key(keyed, method, pattern, audience, status):
    expected = {
        None: status if audience == "anyone" else 401,
        key_of("wrong"): status if audience == "anyone" else 401,
        key_of("acme"): 403 if audience == "admin" else status,
        ADMIN_KEY: status,
    }
    path = pattern.format(
        op="flip", id="cuda:15", key_id="0", file="none.js", tenant="acme", path="_/YQ"
    )
    for key, wanted in expected.items():
        reply = keyed.with_key(key).request(method, path, TINY if "{op}" in pattern else None)
        assert reply.status == wanted, f"with the key {key}: {reply}"
        if wanted == 401:
            reply.problem(401, "unauthorized")
            assert reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("authorization", "who"),
    [
        ("Bearer hashed-secret-for-tests", "hashed"),
        ("Bearer the-older-of-two-keys", "hashed"),
        ("bearer   acme-secret-for-tests ", "acme"),
        ("Bearer acme-secret-for-test", None),
        ("Bearer acme-secret-for-testss", None),
        ("Bearer ACME-SECRET-FOR-TESTS", None),
        (key_of("Beareracme"), None),
        ("Basic acme-secret-for-tests", None),
        ("Bearer ", None),
    ],
)
def test_keys(keyed, authorization, who):
    reply = keyed.with_key(None).get("/v1/usage", {"Authorization": authorization})
    assert reply.json(200 if who else 401).get("id") == who


def test_tiers_are_decided_from_the_header(keyed):
    whole = encode(np.zeros((1000, 1500), np.uint8), "JPEG")
    header_only = whole[: whole.index(b"\xff\xda") + 20]
    for body in (whole, header_only):
        problem = keyed.with_key(key_of("small")).op("flip", body).problem(413, "too_large")
        assert (problem["limit"], problem["actual"]) == (1_000_000, 1_500_000)
    assert keyed.with_key(key_of("large")).op("flip", whole).array().shape == (1000, 1500)
    keyed.with_key(key_of("small")).op("resize", TINY, width=2000).problem(413, "too_large")


def test_a_large_body_is_refused_unread(keyed):
    with Wire(keyed, head(FLIP, 1001, key_of("thin"))) as wire:
        problem = wire.reply().problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (1000, 1001)
    with Wire(keyed, head(FLIP, 1 << 50, key_of("thin"))) as wire:
        assert wire.reply().problem(413, "too_large")["actual"] == 1 << 50
    keyed.with_key(key_of("thin")).op("flip", TINY.ljust(1000, b"\0")).expect()


@pytest.mark.parametrize(("key", "status"), [(key_of("thin"), 413), (key_of("wrong"), 401)])
def test_clients_that_send_everything_first_see_the_refusal(keyed, key, status):
    body = bytes(24 << 20)  # more than the sockets' buffers hold
    keyed.with_key(key).post(FLIP, body).expect(status)

    requests = pytest.importorskip("requests")
    with requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {key}"
        for data in (body, iter([body])):
            problem = session.post(keyed.url + FLIP, data, timeout=120).json()
            assert (problem["status"], problem.get("actual", len(body))) == (status, len(body))


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("header", ["X: 1", "Expect:", "Transfer-Encoding: chunked"])
def test_curl_sees_the_refusal(keyed, header):
    command = ["curl", "-sS", "--noproxy", "*", "--data-binary", "@-", keyed.url + FLIP]
    headers = ["-H", header, "-H", "Authorization: Bearer thin-secret-for-tests"]
    assert b'"too_large"' in subprocess.check_output(command + headers, input=bytes(8 << 20))


def test_rate(keyed):
    slow = keyed.with_key(key_of("slow"))
    assert [slow.op("flip", TINY).status for _ in range(2)] == [200, 200]
    refused = slow.op("flip", TINY)
    refused.problem(429, "rate_limited")
    assert 50 < int(refused.headers["Retry-After"]) <= 100
    slow.get("/v1/usage").expect()
    keyed.with_key(key_of("acme")).op("flip", TINY).expect()


@pytest.mark.parametrize("name", ["narrow", "light"])
def test_uploads_count_against_requests_and_bytes_in_flight(keyed, name):
    client = keyed.with_key(key_of(name))
    body = TINY.ljust(1400, b"\0")
    start = head(FLIP, len(body), client.key) + body[:9]

    def in_flight():
        return client.get("/v1/usage").json()["usage"]["requests_in_flight"]

    with Wire(keyed, start) as first, Wire(keyed, start):
        wait_for_metric(keyed, "kiln_tenant_in_flight_bytes", 2800, tenant=name)
        refused = client.post(FLIP, body)
        refused.problem(429, "queue_full")
        assert refused.headers["Retry-After"] == "1"
        keyed.with_key(key_of("acme")).post(FLIP, body).expect()
        first.send(body[9:]).reply().expect()
    wait_until(lambda: in_flight() == 0, "the tenant's requests to end")
    client.post(FLIP, body).expect()


def test_half_a_jpeg_shows_nothing_of_anothers_photo(keyed, device):
    secret = encode(photo(160, 120, seed=1), "JPEG")
    own = encode(photo(160, 120, seed=2), "JPEG")
    half = own[: len(own) // 2]
    spy = keyed.with_key(key_of("hashed"))
    for body in (half, half + b"\xff\xd9"):
        keyed.with_key(key_of("acme")).op("flip", secret, device=device).expect()
        spy.op("flip", body, device=device, format="npy").problem(422, "invalid_image")


def test_a_short_body_is_not_completed_by_the_last_one(keyed, device):
    """The second upload lands in the memory that the first has left."""
    body = to_npy(noise(64, 64))
    keyed.with_key(key_of("acme")).op("flip", body, device=device).expect()
    reply = keyed.with_key(key_of("hashed")).op("flip", body[:-100], device=device)
    reply.problem(422, "invalid_image")


def test_replies_and_errors_go_to_their_own_tenant(keyed):
    def work(name, seed):
        client = keyed.with_key(key_of(name))
        for turn in range(15):
            pixels = noise(20 + turn, 20, seed=seed * 100 + turn)
            assert np.array_equal(client.op("flip", pixels).array(), pixels[:, ::-1])
            problem = client.op("flip", b"\xff\xd8\xff" + name.encode()).json(422)
            assert not re.search("acme|hashed|large".replace(name, "-none-"), problem["detail"])

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, ["acme", "hashed", "large"] * 2, range(6)))


def test_usage_metrics_and_log_agree(keyed):
    client = keyed.with_key(key_of("counted"))
    done = client.op("flip", TINY, device=keyed.devices[0]).expect()
    failed = client.op("flip", TINY, axis="up").expect(400)

    line = logged(keyed, done.headers["X-Request-Id"])
    expected = {"tenant": "counted", "op": "flip", "status": 200, "device": keyed.devices[0]}
    assert {**expected, "bytes_in": len(TINY), "bytes_out": len(done.body)}.items() <= line.items()
    assert logged(keyed, failed.headers["X-Request-Id"])["code"] == "invalid_request"

    own = client.get("/v1/usage").json()
    counts = {"requests": 2, "succeeded": 1, "jobs_done": 1, "bytes_in": 2 * len(TINY)}
    assert counts.items() <= own["usage"].items()
    assert own["usage"]["worker_seconds"] > 0
    listed = {item["id"]: item for item in keyed.get("/v1/tenants").json()["tenants"]}
    assert list(listed) == [item["id"] for item in CONFIG["tenants"]] + ["admin"]
    assert own.items() <= listed["counted"].items()
    assert listed["small"]["limits"]["max_pixels"] == 1_000_000

    labels = {"tenant": "counted", "op": "flip", "device": keyed.devices[0]}
    assert total(keyed, "kiln_requests_total", **labels, code="ok") == 1
    assert total(keyed, "kiln_requests_total", tenant="counted", code="invalid_request") == 1
    assert total(keyed, "kiln_queue_wait_seconds_count", **labels) == 1
    assert total(keyed, "kiln_request_duration_seconds_bucket", **labels, le="+Inf") == 1
    assert total(keyed, "kiln_decodes_total", **labels, decoder="cpu") == 1
    assert total(keyed, "kiln_stage_seconds_total", **labels) > 0


def test_a_clients_text_stays_text(keyed):
    path = '/v1/ops/x%22%7D%0A%1B%5B31m%FF"{y=1?key=acme-secret-for-tests'
    with Wire(keyed, head(path, 0, key_of("acme"), X_Request_Id="odd-text")) as wire:
        wire.reply().problem(404, "not_found")
    assert logged(keyed, "odd-text")["path"] == '/v1/ops/x"}\n\x1b[31m\ufffd"{y=1'
    assert "\x1b" not in keyed.log()

    text = keyed.get("/metrics").expect().body.decode()
    assert "y=1" not in text
    parser = pytest.importorskip("prometheus_client.parser")
    families = [family.name for family in parser.text_string_to_metric_families(text)]
    assert len(families) == len(set(families))
    assert {"kiln_requests", "kiln_device_faults", "kiln_device_recycles"} <= set(families)


def test_cors(keyed):
    asking = {"Origin": APP, "Access-Control-Request-Method": "POST"}
    preflight = keyed.with_key(None).request("OPTIONS", FLIP, None, asking).expect(204)
    assert preflight.headers["Access-Control-Allow-Origin"] == APP
    assert preflight.headers["Access-Control-Allow-Methods"] == "POST"
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    for key in (key_of("acme"), None):
        reply = keyed.with_key(key).post(FLIP, TINY, {"Origin": APP})
        assert reply.headers["Access-Control-Allow-Origin"] == APP
        assert "Kiln-Device" in reply.headers["Access-Control-Expose-Headers"]
    for other in (APP + ".evil.test", "http://app.example.test", "null"):
        reply = keyed.request("OPTIONS", FLIP, None, {**asking, "Origin": other})
        assert reply.headers["Access-Control-Allow-Origin"] is None


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Origin": "https://evil.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "evil.test:1", "Origin": "http://evil.test:1"}, 403),  # DNS rebinding
        ({"Host": "localhost.evil.test"}, 403),
        ({"Host": "127.0.0.1.evil.test"}, 403),
    ],
    ids=str,
)
def test_no_other_origin_drives_an_open_server(server, headers, status):
    server.post(FLIP, TINY, headers).expect(status)
    server.get("/v1/devices", headers).expect(status)
    server.get("/healthz", headers).expect()


def test_open_answers_to_any_host_but_still_checks_the_origin(start_server):
    server = start_server("--open", "--cors-origins", APP, config={})
    server.post(FLIP, TINY, {"Host": "kiln.internal"}).expect()
    server.post(FLIP, TINY, {"Origin": APP}).expect()
    server.post(FLIP, TINY, {"Origin": "https://evil.test"}).problem(403, "forbidden")
    reload(server, config())
    server.post(FLIP, TINY).problem(401, "unauthorized")


def test_reload(start_server):
    server = start_server(config=config(tenant("stays"), tenant("goes")))
    stays, goes, comes = (server.with_key(key_of(name)) for name in ("stays", "goes", "comes"))
    stop = threading.Event()

    def steady_load():
        count = 0
        while not stop.is_set():
            count += stays.op("flip", TINY).expect().status == 200
            time.sleep(0.002)
        return count

    start = head(FLIP, len(TINY), goes.key) + TINY[:9]
    with ThreadPoolExecutor(1) as thread, Wire(server, start) as upload:
        load = thread.submit(steady_load)
        try:
            wait_for_metric(server, "kiln_tenant_in_flight_bytes", len(TINY), tenant="goes")
            for weight in range(1, 6):
                line = reload(server, config(tenant("comes"), tenant("stays", weight=weight)))
                assert line["event"] == "reloaded"
            for bad, words in (("{", "line 1"), ("{}", "no keys"), (config({"id": "a"}), "keys")):
                line = reload(server, bad)
                assert (line["event"], words in line["message"]) == ("reload_failed", True)
        finally:
            stop.set()
        upload.send(TINY[9:]).reply().expect()  # it began while its key was good

    goes.op("flip", TINY).problem(401, "unauthorized")
    comes.op("flip", TINY).expect()
    own = stays.get("/v1/usage").json()
    assert (own["limits"]["weight"], own["usage"]["requests"]) == (5, load.result())
    assert total(server, "kiln_reload_failures_total") == len(events(server, "reload_failed")) == 3
    assert "need a restart" in reload(server, config(tenant("stays"), max_pixels=5))["message"]
    stays.op("flip", TINY).expect()
