"""S3, against SeaweedFS on loopback, which checks signatures."""

import contextlib
import json
import shutil
import socket
import subprocess
from urllib.parse import quote

import pytest

from harness import Client, multipart, wait_until
from origins import PICTURE, answer, check_revalidation, flip, redirect
from wire import ADMIN_KEY, config, key_of, tenant

SECRET = "hush+secret/of=the-store"
KEYS = ["cat.npy", "a b/c+d=e.npy", "größe/猫.npy", "50%20 &,:@$!*'()~#.npy"]
PORT_FLAGS = [
    f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def upload(filer, key):
    """Through the filer, so that no signing of the test's own is involved."""
    body, content_type = multipart({"file": PICTURE})
    with contextlib.suppress(OSError):
        reply = filer.post(f"/buckets/photos/{quote(key)}", body, {"Content-Type": content_type})
        return reply.status == 201
    return False


def refuses_strangers(store):
    with contextlib.suppress(OSError):
        return store.get("/photos/cat.npy").status == 403
    return False


@pytest.fixture
def store(tmp_path):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on PATH: see docs/contributing/testing.md")
    credentials = [{"accessKey": "kiln", "secretKey": SECRET}]
    identity = {"name": "kiln", "credentials": credentials, "actions": ["Read", "List"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(PORT_FLAGS, free_ports(len(PORT_FLAGS)), strict=True))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += ["-filer.saveToFilerLimit=65536", *(f"{k}={v}" for k, v in ports.items())]
    with (
        (tmp_path / "weed.log").open("wb") as log,
        subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log) as process,
    ):
        try:
            filer = Client(ports["-filer.port"])
            wait_until(lambda: all(upload(filer, key) for key in KEYS), "the uploads", 120)
            wait_until(lambda: refuses_strangers(Client(ports["-s3.port"])), "the store", 120)
            yield f"http://127.0.0.1:{ports['-s3.port']}"
        finally:
            process.kill()


def s3_tenant(name, endpoint, secret_file=None, **more):
    keys = {"access_key": "kiln", "secret_key_file": str(secret_file)} if secret_file else {}
    s3 = {"endpoint": endpoint, "region": "eu-west-1", **keys, **more}
    return tenant(name, delivery={"sources": ["s3://photos/"], "s3": s3, "allow_unsigned": True})


def test_a_real_store_accepts_the_signatures(start_server, store, tmp_path, flipped):
    (tmp_path / "right").write_text(f"\ufeff{SECRET}\r\n")
    (tmp_path / "wrong").write_text("hush-wrong")
    tenants = [s3_tenant(name, store, tmp_path / name) for name in ("right", "wrong")]
    server = start_server(config=config(*tenants, s3_tenant("public", store)), key=key_of("right"))
    for key in KEYS:
        assert flip(server, f"s3://photos/{key}").expect().body == flipped, key
    check_revalidation(server, "right", f"s3://photos/{KEYS[1]}")
    flip(server, "s3://photos/missing").problem(404, "source_not_found")
    for url in ("s3://photos-not/cat.npy", "s3://photos/../other/cat.npy"):
        flip(server, url).problem(403, "source_not_allowed")
    for name in ("wrong", "public"):
        reply = flip(server.with_key(key_of(name)), "s3://photos/cat.npy")
        assert "answered 403" in reply.problem(502, "source_failed")["detail"]

    admin = server.with_key(ADMIN_KEY)
    sent = s3_tenant("sent", store, access_key="kiln", secret_key=SECRET)["delivery"]
    admin.post("/v1/tenants", {"id": "sent", "delivery": sent}).expect(201)
    client = server.with_key(admin.post("/v1/tenants/sent/keys").json(201)["key"])
    assert flip(client, f"s3://photos/{KEYS[0]}").expect().body == flipped
    wrong = {"delivery": {"s3": {"secret_key": "hush-wrong"}}}
    admin.request("PATCH", "/v1/tenants/sent", wrong).expect()
    flip(client, f"s3://photos/{KEYS[0]}").problem(502, "source_failed")
    assert "hush" not in server.log()


def test_versions_and_tokens_are_signed_and_no_redirect_is_followed(
    start_server, origin, neighbor, tmp_path
):
    (tmp_path / "key").write_text(SECRET)
    shop = s3_tenant("shop", f"{origin.url}/store/", tmp_path / "key", session_token="t0/ken=")
    shop["delivery"]["sources"].append(neighbor.url)
    server = start_server(config=config(shop), key=key_of("shop"))
    origin.at("/store/photos/a", answer(PICTURE))
    trace = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "a=1"}
    flip(server, "s3://photos/a?v+1/2", headers=trace).expect()
    (headers,) = origin.asked("/store/photos/a?versionId=v%2B1%2F2")
    assert "traceparent" not in headers and "tracestate" not in headers
    assert headers["x-amz-security-token"] == "t0/ken="
    assert "/eu-west-1/s3/aws4_request" in headers["Authorization"]
    assert "x-amz-content-sha256;x-amz-date;x-amz-security-token" in headers["Authorization"]

    origin.at("/store/photos/moved", redirect(f"{neighbor.url}/moved"))
    flip(server, "s3://photos/moved").problem(502, "source_failed")
    assert not neighbor.asked("/moved")
