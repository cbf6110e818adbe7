"""What may be fetched. Every listener and file here is the test's own."""

import base64
import json
import os
import shutil
import subprocess

import pytest

from harness import run_kiln
from origins import PICTURE, Origin, answer, flip, redirect
from wire import config, key_of, logged, reload, tenant


def test_nothing_is_fetched_by_default(as_tenant, origin):
    for url in (f"{origin.url}/default", "local:///cat.npy"):
        flip(as_tenant("none"), url).problem(403, "source_not_allowed")
    assert not origin.asked("/default")


def test_only_the_normal_form_of_a_listed_url_is_fetched(as_tenant, origin, outsider):
    narrow = as_tenant("narrow")
    asked = len(origin.requests)
    for path in ("/public-not/a", "/public/../a", "/public/%2E%2e/a", "/public/..%2fa", "/a"):
        flip(narrow, origin.url + path).problem(403, "source_not_allowed")
    flip(narrow, f"{origin.url}\\@127.0.0.1:{outsider.port}/public/a").expect(400)
    flip(narrow, f"{origin.url}@127.0.0.1:{outsider.port}/public/a").expect(403)
    assert len(origin.requests) == asked
    flip(narrow, f"{origin.url}/a/../%70ublic/é b+c%2f?x=%7e y#part").expect()
    assert origin.requests[-1][0] == "/public/%C3%A9%20b+c%2F?x=%7e%20y"


def test_each_redirect_is_checked(as_tenant, shop, origin, outsider, folder, flipped):
    narrow = as_tenant("narrow")
    assert flip(narrow, origin.at("/public/old", redirect("new"))).expect().body == flipped
    flip(narrow, origin.at("/public/up", redirect("../up"))).problem(403, "source_not_allowed")
    assert not origin.asked("/up")
    for location in (f"{outsider.url}/a", f"file://{folder}/cat.npy", "local:///cat.npy"):
        flip(shop, origin.at("/away", redirect(location))).problem(403, "source_not_allowed")
    assert not outsider.connections
    flip(shop, origin.at("/circle", redirect("/circle"))).problem(502, "source_failed")
    assert len(origin.asked("/circle")) == 11


def test_a_password_goes_only_to_its_own_host(fetcher, shop, origin, neighbor):
    origin.at("/login", redirect(f"{origin.url}/again"))
    origin.at("/again", redirect(f"//127.0.0.2:{neighbor.port}/elsewhere"))
    neighbor.at("/elsewhere", answer(status=500))
    url = origin.url.replace("//", "//user:hush%40word@") + "/login?token=hush-token"
    reply = flip(shop, url, headers={"X-Request-Id": "password"})
    reply.problem(502, "source_failed")
    sent = "Basic " + base64.b64encode(b"user:hush@word").decode()
    assert origin.asked("/again")[0]["Authorization"] == sent
    assert "Authorization" not in neighbor.asked("/elsewhere")[0]
    assert "500" in logged(fetcher, "password")["fetch_error"]
    assert "hush" not in fetcher.log() + reply.body.decode() + str(reply.headers)


def test_a_wildcard_reaches_no_loopback_address(as_tenant, origin):
    wild = as_tenant("wild")
    connections = len(origin.connections)
    for host in ("127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"):
        flip(wild, f"http://{host}:{origin.port}/wild").problem(403, "source_not_allowed")
    assert len(origin.connections) == connections

    flip(wild, f"{origin.url}/named/a").expect()  # which leaves a connection to reuse
    flip(wild, f"{origin.url}/wild").problem(403, "source_not_allowed")
    flip(wild, origin.at("/named/b", redirect("/wild"))).problem(403, "source_not_allowed")
    assert not origin.asked("/wild")


def test_a_local_path_stays_in_its_root(shop, folder, flipped):
    outside = folder.with_name("root-not")
    outside.mkdir()
    (outside / "cat.npy").write_bytes(PICTURE)
    (folder / "inner").mkdir()
    (folder / "inner/50% +é#.npy").write_bytes(PICTURE)
    (folder / "inner/relative").symlink_to("../cat.npy")
    (folder / "absolute").symlink_to(folder / "inner")
    (folder / "out").symlink_to("../root-not")
    (folder / "out.npy").symlink_to(outside / "cat.npy")
    (folder / "circle").symlink_to("circle")
    os.mkfifo(folder / "pipe")
    for path in ("inner/50% +é#.npy", "absolute/relative", "inner/..//./cat.npy?v=2"):
        assert flip(shop, f"local:///{path}").expect().body == flipped
    for path in ("../root-not/cat.npy", "inner/../../root/cat.npy"):
        flip(shop, f"local:///{path}").problem(403, "source_not_allowed")
    for path in ("out/cat.npy", "out.npy", "circle", "pipe", "inner", "", "cat.npy/", "a" * 300):
        detail = flip(shop, f"local:///{path}").problem(404, "source_not_found")["detail"]
        assert str(folder) not in detail


def test_a_local_file_is_bounded(shop, folder):
    (folder / "empty").touch()
    with (folder / "huge").open("wb") as file:
        file.truncate(1 << 36)
    flip(shop, "local:///empty").problem(422, "invalid_image")
    assert flip(shop, "local:///huge").problem(413, "too_large")["actual"] == 1 << 36


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_certificates_are_verified_and_a_reload_applies(start_server, tmp_path):
    pem = tmp_path / "origin.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", "/CN=origin", "-addext", "subjectAltName=IP:127.0.0.1"]
    pem.write_bytes(subprocess.check_output([*command, "-keyout", "-"], stderr=subprocess.DEVNULL))
    with Origin(certificate=pem) as right, Origin("127.0.0.2", pem) as misnamed:
        delivery = {"sources": [right.url, misnamed.url]}
        server = start_server(config=config(tenant("shop", delivery=delivery)), key=key_of("shop"))
        assert "certificate" in flip(server, right.url).problem(502, "source_failed")["detail"]

        reload(server, config(tenant("shop", delivery={**delivery, "ca_file": str(pem)})))
        connections = len(right.connections)
        for number in range(3):
            flip(server, f"{right.url}/{number}").expect()
        assert len(right.connections) == connections + 1
        flip(server, misnamed.url).problem(502, "source_failed")
        assert not misnamed.requests

        reload(server, config(tenant("shop", delivery=delivery)))
        flip(server, right.url).problem(502, "source_failed")
        reload(server, config(tenant("shop")))
        flip(server, right.url).problem(403, "source_not_allowed")


@pytest.mark.parametrize("keys", [[], ["a-key-for-the-tests"]])
def test_images_needs_a_folder_and_no_keys(tmp_path, keys):
    (tmp_path / "kiln.json").write_text(json.dumps({"admin_keys": keys}))
    flags = ["--config", str(tmp_path / "kiln.json"), "--images", str(tmp_path / "missing")]
    run = run_kiln("check", *flags)
    assert run.returncode == 2
    assert ("without keys" if keys else "No such file") in run.stderr
