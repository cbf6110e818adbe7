"""The console in headless Chromium, with every button pressed by keyboard."""

import json
import os
import re
import subprocess

import pytest
from PIL import ExifTags, Image

from browser import Browser
from harness import Server, encode, photo, to_npy
from harness.control import contexts

AWKWARD_NAME = '<img src=x> it\'s "$(echo a)"; b,c\\.png'
KEYS = {
    "admin_keys": ["admin-key-for-tests"],
    "tenants": [{"id": "shop", "keys": ["shop-key-for-tests"]}],
}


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
    chromium.script("try { sessionStorage.clear() } catch {}")  # a later server may get this port
    chromium.driver.get("about:blank")
    assert chromium.errors() == []


def run_line(line, folder):
    """Without the user's proxy or .curlrc."""
    env = {"PATH": os.environ["PATH"], "CURL_HOME": str(folder)}
    (folder / ".curlrc").write_text("silent\nshow-error\n")
    return subprocess.check_output(["sh", "-c", line], cwd=folder, env=env, timeout=120)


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
    assert page.find("#after .points").get_attribute("d").count("M") == corners
    assert page.find("#after img").get_property("naturalHeight") == 500
    assert page.text("#file-name") == AWKWARD_NAME
    assert all(stage in page.text("#timing") for stage in ("queue", "decode", "device", "cpu:0"))
    assert json.loads(run_line(page.text("#curl"), tmp_path)) == expected

    page.find("[data-op=blur] [name=sigma]").send_keys("x\n")
    page.wait_for("#job-error", "Step 2")
    assert page.find("[aria-invalid=true]").get_attribute("name") == "sigma"


def test_the_examples_draw_their_results_and_a_dropped_file_runs(page, server):
    page.open(server, "try", width=360, scheme="dark")
    for example, note, drawing in [
        ("Segments", "segments", "#after .lines[d^=M]"),
        ("Track", "points found", "#after .arrows[d^=M]"),
        ("Histogram", "64 bins", "#histograms .blue .line[d^=M]"),
        ("Watermark", "jpeg", "#after img"),
    ]:
        page.press(example)
        page.wait_for("#after-note", note)
        page.find(drawing)
    assert page.script("return document.documentElement.scrollWidth") <= 360

    page.drop("body", "pixels.npy", to_npy(photo(48, 32)))  # which no browser shows
    page.wait_for("#after-note", "npy")
    assert page.find("#after img").get_property("naturalWidth") == 48


def test_a_pasted_image_gives_a_line_to_copy_and_files_to_save(page, server, tmp_path):
    page.open(server, "try")
    page.press("Watermark")
    page.wait_for("#curl", "overlay")
    page.paste(encode(photo(64, 48), "PNG"))
    page.wait_for("#after-note", "64 × 48")
    mark = encode(photo(8, 8, seed=1), "PNG")
    page.drop("[data-part=overlay]", "image.png", mark)
    page.wait_for("#curl", "overlay=@overlay-image.png")
    page.drop("[data-part=overlay]", "result.png", mark)  # a name that the output would take
    page.wait_for("#curl", "overlay=@result.png")

    page.save("#curl-needs a", tmp_path / "image.png")
    assert page.save("#curl-needs a:last-of-type", tmp_path / "result.png") == mark
    shown = page.save("#save a", tmp_path / "saved/result-2.png")
    page.press("Copy")
    page.wait(lambda: page.clipboard() == page.text("#curl"), "the line in the clipboard")
    run_line(page.clipboard(), tmp_path)
    assert (tmp_path / "result-2.png").read_bytes() == shown
    assert (tmp_path / "result.png").read_bytes() == mark


def test_steps_are_edited_by_tab_and_enter(page, server):
    def tab_to(name):
        for _ in range(60):
            page.type("\t")
            if page.focused() == name:
                return
        pytest.fail(f"Tab never reaches {name}")

    def wait_for_steps(*names):
        page.wait(lambda: tuple(re.findall(r'"op":"(\w+)"', page.text("#curl"))) == names, names)

    page.open(server, "try")
    page.drop("body", "small.png", encode(photo(64, 48), "PNG"))
    wait_for_steps("resize", "corners")
    tab_to("width")
    assert "width: " in page.text("[data-op=resize]")  # its help, without a pointer
    page.type("32")
    tab_to("Operation to add")
    page.type("flip\t\n")
    wait_for_steps("resize", "flip", "corners")
    assert page.focused() == "axis"
    assert page.find("[aria-label='Move down flip']").get_attribute("aria-disabled") == "true"
    page.press("Move up flip")
    wait_for_steps("flip", "resize", "corners")
    page.type("\t\n")
    wait_for_steps("resize", "flip", "corners")
    page.type("\t\n")
    wait_for_steps("resize", "corners")
    assert page.text("#after-note").startswith("32 × 24")


def test_a_flag_without_a_default_can_be_true_false_or_left_out(page, server):
    page.open(server, "try")
    page.drop("body", "small.png", encode(photo(64, 48), "PNG"))
    page.wait_for("#curl", "small.png")
    page.find("details:has(#options) summary").send_keys("\n")
    assert "lossless" not in page.text("#curl")
    page.find("#options [name=lossless]").send_keys("false")
    page.find("#options [name=max_bytes]").send_keys("9\n")
    page.wait_for("#curl", "lossless=false&max_bytes=9")
    page.find("#after .points")  # the limit is not for the picture under the marks


def test_marks_lie_on_the_image_as_kiln_turned_it(page, server):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    page.open(server, "try")
    page.drop("body", "turned.webp", encode(photo(64, 48), "WEBP", exif=exif))
    page.press("Remove resize")
    page.wait(lambda: re.search(r"turned\.webp(?!.*resize)", page.text("#curl"), re.S), "the job")
    assert page.text("#after-note").startswith("48 × 64")
    page.wait_for("#before-note", "48 × 64")


def test_keys_open_the_pool(page, start_server):
    server = start_server("--replica=first", config=KEYS, key="admin-key-for-tests")
    page.open(server, "pool", width=360)
    page.wait_for("#key-reason", "needs a key")
    page.type("wrong\n")
    page.wait_for("#key-reason", "does not know")
    page.type("shop-key-for-tests\n")
    page.wait_for("#pool-error", "admin key")
    server.with_key("shop-key-for-tests").op("flip", photo(8, 8)).expect()
    page.wait_for("[data-key=shop] [data-label=Succeeded]", "1")
    page.press("Key")
    page.type("admin-key-for-tests\n")

    def plots_show_jobs():
        server.op("flip", photo(8, 8)).expect()
        return all(re.search("[1-9]", page.text(f"#plots .{tone} b")) for tone in ("green", "blue"))

    page.wait(plots_show_jobs, "throughput and latency")
    assert "first" in page.text("#replica")
    assert page.script("return document.documentElement.scrollWidth") <= 360

    server.stop()
    page.wait_for("#pool-error", "does not answer")
    assert "cpu:0" in page.text("#readings.stale")


def test_the_pools_buttons_change_it(page, start_server):
    server = start_server(workers=1)
    page.open(server, "pool")
    page.remember("#changes")

    (before,) = contexts(server)
    page.press("Recycle ctx-1")
    page.wait_for("#changes", "Recycled ctx-1")
    assert contexts(server)[0]["generation"] == before["generation"] + 1
    page.wait_for("[data-key=ctx-1] [data-label=Generation]", str(before["generation"] + 1))
    assert page.focused() == "Recycle ctx-1"

    page.press("Recycle cpu:0")
    page.wait_for("#changes", "Recycled cpu:0")
    assert contexts(server)[0]["pid"] != before["pid"]

    page.press("Add context cpu:0")
    page.wait_for("#changes", "Added a context to cpu:0")
    first, second = (context["id"] for context in contexts(server))
    page.press(f"Remove {first}")
    page.press("Go ahead")
    page.wait_for("#changes", f"Removed {first}")
    assert [context["id"] for context in contexts(server)] == [second]

    page.press("Detach cpu:0")
    page.press("Go ahead")
    page.wait_for("#changes", "Detached cpu:0")
    assert server.get("/v1/devices/cpu:0").json()["state"] == "available"
    page.wait(lambda: page.focused() == "Attach cpu:0", "the focus to stay with the device")
    page.type("\n")
    page.wait_for("#changes", "Attached cpu:0")

    (last,) = (context["id"] for context in contexts(server))
    page.press(f"Remove {last}")
    server.delete(f"/v1/contexts/{last}").expect(204)
    page.press("Go ahead")
    page.wait_for("#changes .error", f"Removing {last} failed")
    page.press("Dismiss")
    assert page.text("#changes .error") == ""
