"""The console in headless Chromium, with every button pressed by keyboard."""

import json
import subprocess

import pytest

from browser import Browser
from harness import Server, encode, photo, to_npy, wait_until

AWKWARD_NAME = '<img src=x> it\'s "$(echo a)"; b,c\\.png'
DROP = """const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(arguments[0])], arguments[1]));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));"""
KEYS = {"admin_keys": ["admin-key"], "tenants": [{"id": "shop", "keys": ["shop-key"]}]}


@pytest.fixture(scope="module")
def server():
    with Server() as shared:
        yield shared


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.errors() == []


def test_files_need_no_key_and_carry_a_strict_policy(start_server):
    server = start_server(config=KEYS)
    for path, media_type in [("/", "text/html"), ("/console/main.js", "text/javascript")]:
        headers = server.get(path).expect().headers
        assert headers.get_content_type() == media_type
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
    server.get("/console/missing.js").problem(404, "not_found")


def test_an_upload_runs_through_a_pipeline_as_its_curl_line_does(page, server, tmp_path):
    image = encode(photo(320, 200), "PNG")
    (tmp_path / AWKWARD_NAME).write_bytes(image)
    page.open(server, "try")
    page.find("#file").send_keys(str(tmp_path / AWKWARD_NAME))
    page.find("[data-op=corners]")
    page.press("Add step")
    page.find("[data-op=blur] [name=sigma]").send_keys("2.5\n")
    page.wait_for("#curl", "2.5")

    steps = [
        {"op": "resize", "width": 800},
        {"op": "blur", "sigma": 2.5},
        {"op": "corners", "min_distance": 20},
    ]
    expected = server.pipeline(steps, image).json()
    corners = len(expected["results"][0]["corners"])
    assert corners > 0
    assert page.find("#after .corners").get_attribute("d").count("M") == corners
    assert page.find("#after img").get_property("naturalHeight") == 500
    assert page.text("#file-name") == AWKWARD_NAME
    assert all(stage in page.text("#timing") for stage in ("queue", "decode", "device", "cpu:0"))
    shell = subprocess.run(
        ["sh", "-c", page.text("#curl")], cwd=tmp_path, capture_output=True, timeout=30, check=True
    )
    assert json.loads(shell.stdout) == expected

    page.find("[data-op=blur] [name=sigma]").send_keys("x\n")
    page.wait_for("#job-error", "Step 2")
    assert page.find("[aria-invalid=true]").get_attribute("name") == "sigma"


def test_the_examples_draw_their_results_and_a_dropped_file_runs(page, server):
    page.open(server, "try", width=360, scheme="dark")
    for example, note, drawing in [
        ("Segments", "segments", "#after .segments[d^=M]"),
        ("Track", "points found", "#after .tracks[d^=M]"),
        ("Histogram", "64 bins", "#histograms .blue .line[d^=M]"),
        ("Watermark", "jpeg", "#after img"),
    ]:
        page.press(example)
        page.wait_for("#after-note", note)
        page.find(drawing)
    assert page.script("return document.documentElement.scrollWidth") <= 360

    page.script(DROP, list(to_npy(photo(48, 32))), "pixels.npy")  # which no browser shows
    page.wait_for("#after-note", "npy")
    assert page.find("#after img").get_property("naturalWidth") == 48


def test_keys_open_the_pool_and_its_buttons_change_it(page, start_server):
    server = start_server(config=KEYS, key="admin-key")
    page.open(server, "pool", width=360)
    page.wait_for("#key-reason", "needs a key")
    page.find("#key").send_keys("wrong\n")
    page.wait_for("#key-reason", "does not know")
    page.find("#key").send_keys("shop-key\n")
    page.wait_for("#pool-error", "admin key")
    assert "shop" in page.text("#tenants")
    page.press("Key")
    page.find("#key").send_keys("admin-key\n")

    before = server.get("/v1/contexts/ctx-1").json()["generation"]
    page.press("Recycle ctx-1")
    page.wait_for("#changes", "Recycled ctx-1")
    assert server.get("/v1/contexts/ctx-1").json()["generation"] == before + 1
    page.wait_for("[data-key=ctx-1] > :nth-child(4)", str(before + 1))
    assert page.script("return document.activeElement.ariaLabel") == "Recycle ctx-1"
    assert page.script("return document.documentElement.scrollWidth") <= 360

    def plots_show_jobs():
        server.op("flip", photo(8, 8)).expect()
        return page.text("#plots .green b") != "0" and "ms" in page.text("#plots .blue b")

    wait_until(plots_show_jobs, "throughput and latency")

    page.press("Detach cpu:0")
    page.press("Go ahead")
    page.wait_for("#changes", "Detached cpu:0")
    assert server.get("/v1/devices/cpu:0").json()["state"] == "available"
    page.press("Attach cpu:0")
    page.wait_for("#changes", "Attached cpu:0")

    context = server.get("/v1/contexts").json()["contexts"][0]["id"]
    page.press(f"Remove {context}")
    server.delete(f"/v1/contexts/{context}").expect(204)
    page.press("Go ahead")
    page.wait_for("#changes .error", f"Removing {context} failed")
