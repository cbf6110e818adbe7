"""The console in headless Chromium, with every button pressed by keyboard."""

import base64
import datetime
import hmac
import json
import os
import re
import subprocess
import urllib.parse
import uuid

import numpy as np
import pytest
from PIL import ExifTags, Image

from browser import DOWN, END, LEFT, PHONE, PLAIN_HOST, RIGHT, Browser
from harness import Server, encode, noise, photo, to_npy
from harness.control import contexts

AWKWARD_NAME = '<img src=x> it\'s "$(echo a)"; b,c\\.png'
MARKUP = "<img src=x>&amp;"
ADMIN_KEY, SHOP_KEY = "admin-key-for-tests", "shop-key-for-tests"
SIGNING = {"key": "5ec2e7" * 6, "salt": "5a17" * 8}
CORNERS = [{"op": "resize", "width": 400}, {"op": "corners", "min_distance": 20}]

DRAW_EVERY_ROUTE = """return (async () => {
    const {drawRoute} = await import("./console/route.js");
    const {html} = await import("./console/dom.js");
    const spec = await (await fetch("openapi.json")).json();
    return Object.entries(spec.paths).flatMap(([path, methods]) =>
        Object.entries(methods).map(([method, one]) =>
            html("div", {}, drawRoute(spec, {...one, method, path})).textContent));
})()"""


@pytest.fixture(scope="module")
def server():
    with Server() as shared:
        yield shared


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """With an admin, and the tenant "shop", which serves one image by URL."""
    folder = tmp_path_factory.mktemp("images")
    (folder / "é 1@2%41.png").write_bytes(encode(photo(64, 48), "PNG"))
    delivery = {"signing": [SIGNING], "sources": ["local:///"], "local_root": str(folder)}
    shop = {"id": "shop", "keys": [SHOP_KEY], "delivery": delivery}
    config = {"admin_keys": [ADMIN_KEY], "tenants": [shop]}
    with Server(config=config, key=ADMIN_KEY) as shared:
        yield shared


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.errors() == []


def run_line(line, folder):
    """Without the user's proxy or .curlrc."""
    env = {"PATH": os.environ["PATH"], "CURL_HOME": str(folder)}
    (folder / ".curlrc").write_text("silent\nshow-error\n")
    return subprocess.check_output(["sh", "-c", line], cwd=folder, env=env, timeout=120)


def pipeline(*steps, **options):
    return "try?" + urllib.parse.urlencode({"ops": json.dumps(steps), **options})


def open_with_image(page, server, view, content, extension="png"):
    name = f"{uuid.uuid4().hex}.{extension}"
    page.visit(server, view)
    page.wait_for("#curl", "curl")
    page.drop("body", name, content)
    page.wait_for("#curl", name)


def enter_key(page, key):
    page.script("document.querySelector('#key-open').click()")
    page.fill("#key", key + "\n")
    page.wait(
        lambda: page.script("return sessionStorage.getItem('key')") == key, "the key to be taken"
    )


def open_with_key(page, server, view, key):
    page.visit(server, "reference?route=get_health", PHONE)
    enter_key(page, key)
    page.go(view)


def fits_a_phone(page):
    return page.script("return document.documentElement.scrollWidth") <= PHONE


def test_files_need_no_key_and_carry_a_strict_policy(keyed):
    server = keyed.with_key(None)
    for path, media_type in [("/", "text/html"), ("/console/main.js", "text/javascript")]:
        headers = server.get(path).expect().headers
        assert headers.get_content_type() == media_type
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
    server.get("/console/missing.js").problem(404, "not_found")


def test_the_examples_draw_their_results_which_stay_in_view_on_a_phone(page, server):
    page.open(server, "try?ops=[]", width=PHONE, scheme="dark")
    for example, note, drawing in [
        ("Segments", "segments", "#marks .lines[d^=M]"),
        ("Objects", "components", "#marks .boxes[d^=M]"),
        ("Match", " match", "#marks .boxes[d*=h96v96]"),
        ("Track", "3 frames", "#marks .arrows[d^=M]"),
        ("Histogram", "64 bins", "#analyses .blue .line[d^=M]"),
    ]:
        page.press(example)
        page.wait_for("#after-note", note)
        page.find(drawing)
    assert fits_a_phone(page)

    page.script("scrollTo(0, document.body.scrollHeight)")
    assert page.script("return scrollY") > 300
    assert 0 <= page.box("#stage")["top"] < 100
    page.script("document.querySelector('[name=bins]').focus()")
    assert page.box("[name=bins]")["top"] >= page.box("#viewer")["bottom"]


def test_an_upload_runs_through_a_pipeline_as_its_curl_line_does(page, server, tmp_path):
    image = encode(photo(320, 200), "PNG")
    (tmp_path / AWKWARD_NAME).write_bytes(image)
    page.visit(server, pipeline(*CORNERS))
    page.find("[data-op=corners]")
    page.find("#file").send_keys(str(tmp_path / AWKWARD_NAME))
    page.press("Add step")
    page.find("[data-op=blur] [name=sigma]").send_keys("2.5\n")
    page.wait_for("#curl", "2.5")

    steps = [
        {"op": "resize", "width": 400},
        {"op": "blur", "sigma": 2.5},
        {"op": "corners", "min_distance": 20},
    ]
    expected = server.pipeline(steps, image).json()
    corners = len(expected["results"][0]["corners"])
    assert corners > 0
    assert page.find("#marks .points").get_attribute("d").count("h0") == corners
    assert page.find("#after img").get_property("naturalHeight") == 250
    assert page.text("#file-name") == AWKWARD_NAME
    assert all(stage in page.text("#timing") for stage in ("queue", "decode", "device", "cpu:0"))
    assert json.loads(run_line(page.text("#curl"), tmp_path)) == expected

    page.find("[data-op=blur] [name=sigma]").send_keys("x\n")
    page.wait_for("#job-error", "Step 2")
    assert page.find("[aria-invalid=true]").get_attribute("name") == "sigma"


def test_the_slider_divides_pictures_that_line_up_and_zoom_to_their_pixels(page, server):
    pixels = noise(40, 30)
    crop = {"op": "crop", "x": 10, "y": 5, "width": 20, "height": 16}
    view = pipeline(crop, {"op": "adjust", "invert": True})
    open_with_image(page, server, view, encode(pixels, "PNG"))
    page.wait_for("#after-note", "20 × 16")

    def on_screen(x, y):
        """The colour in the middle of that pixel of the result."""
        box = page.box("#after img")
        at = [
            box[start] + (index + 0.5) * box["width"] / 20
            for start, index in [("left", x), ("top", y)]
        ]
        return list(page.screenshot().getpixel(tuple(map(int, at))))

    before, after = pixels[5:21, 10:30], 255 - pixels[5:21, 10:30]
    assert on_screen(3, 2) == list(before[2, 3]) and on_screen(14, 2) == list(after[2, 14])
    page.drag("#split", page.box("#after img")["width"] * 0.4, 0)
    assert on_screen(14, 2) == list(before[2, 14])

    page.find("#stage").send_keys("1+++", RIGHT, DOWN)
    assert page.text("#zoom") == "800%" and page.box("#after img")["width"] == 160
    words = page.words("#spoken")
    assert "Before 21, 14 {} {} {}".format(*before[9, 11]) in words
    assert "After 11, 9 {} {} {}".format(*after[9, 11]) in words
    page.point("#stage", -60, -28)
    assert "After 2, 4 {} {} {}".format(*after[4, 2]) in page.words("#tip")


def test_marks_plots_and_arrays_give_their_values(page, server):
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[16:, 28:] = 255, 128, 0
    image = encode(pixels, "PNG")
    steps = [{"op": "corners", "max_corners": 1}, {"op": "histogram", "bins": 4}]
    open_with_image(page, server, pipeline(*steps), image)
    page.wait_for("#after-note", "1 corner · 4 bins")
    (corner,) = server.pipeline(steps, image).json()["results"][0]["corners"]
    scale = page.box("#after img")["width"] / 48
    page.point("#stage", (corner["x"] + 0.5 - 24) * scale, (corner["y"] + 0.5 - 16) * scale)
    assert f"corners[0] x {corner['x']:g} y {corner['y']:g}" in page.words("#tip")

    page.find("#analyses .field").send_keys(END, LEFT)
    assert page.words("#spoken") == "From 128, below 192 red 0 green 320 blue 0"

    page.go(pipeline({"op": "tensor", "dtype": "f16", "mean": [0.5], "std": [0.25]}))
    page.wait_for("#after-note", "48 × 32 · npy")
    page.point("#stage", 10 * scale, 10 * scale)
    assert "2, 0.00784302, -2" in page.text("#tip")

    frames = [encode(np.roll(photo(48, 32), shift, axis=1), "PNG") for shift in (0, 2)]
    page.go(pipeline({"op": "flow"}))
    page.drop("body", "first.png", frames[0])
    page.drop("[data-part=next]", "second.png", frames[1])
    page.wait_for("#curl", "second.png")
    page.find("#stage").send_keys(RIGHT)
    x, y, *motion = re.search(r"After (\d+), (\d+) (\S+), (\S+)", page.words("#spoken")).groups()
    field = server.op("flow", frames[0], parts={"next": frames[1]}).array()
    assert list(map(float, motion)) == pytest.approx(field[int(y), int(x)], rel=1e-5)

    page.go("try?ops=[]")
    page.drop("body", "pixels.npy", to_npy(photo(24, 16)))  # which no browser shows
    page.wait_for("#before-note", "24 × 16")


def test_each_format_has_its_own_bytes_and_can_be_chosen(page, server):
    image = encode(photo(48, 32), "PNG")
    open_with_image(page, server, pipeline({"op": "flip"}, quality=50), image)
    page.wait_for("#curl", "flip")
    page.find("#formats summary").send_keys("\n")
    for name in ("jpeg", "webp", "avif", "jxl", "png", "gif"):
        size = len(server.op("flip", image, format=name, quality=50).expect().body)
        page.find(f"[data-format={name}][title='{size:,} bytes']")
    page.find("[data-format=webp]").send_keys("\n")
    page.wait_for("#after-note", "webp")
    assert page.find("#output [name=format]").get_property("value") == "webp"
    page.find("[data-format=webp][aria-pressed=true]")
    page.find("#formats summary").send_keys("\n")


def test_a_pasted_image_gives_a_line_to_copy_and_files_to_save(page, server, tmp_path):
    open_with_image(page, server, "try?ops=[]", encode(photo(32, 24), "PNG"))
    page.press("Watermark")
    page.wait_for("#curl", "overlay")
    page.paste(encode(photo(64, 48), "PNG"))
    page.wait_for("#after-note", "64 × 48")
    mark = encode(photo(8, 8, seed=1), "PNG")
    page.drop("[data-part=overlay]", "image.png", mark)
    page.wait_for("#curl", "overlay=@overlay-image.png")
    page.drop("[data-part=overlay]", "result.png", mark)  # a name that the output would take
    page.wait_for("#curl", "overlay=@result.png")

    page.save("#curl-needs button", tmp_path / "image.png")
    assert page.save("#curl-needs button:last-of-type", tmp_path / "result.png") == mark
    shown = page.save("#save", tmp_path / "saved/result-2.png")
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

    open_with_image(page, server, pipeline(*CORNERS), encode(photo(64, 48), "PNG"))
    wait_for_steps("resize", "corners")
    page.script("document.querySelector('#examples > :last-child').focus()")
    tab_to("width")
    assert "width: " in page.text("[data-op=resize]")  # its help, without a pointer
    page.type("32")
    tab_to("Operation to add")
    page.type("flip\t\n")
    wait_for_steps("resize", "flip", "corners")
    assert page.focused() == "axis"
    page.press("Move up flip")
    wait_for_steps("flip", "resize", "corners")
    assert page.find("[aria-label='Move up flip']").get_attribute("aria-disabled") == "true"
    page.type("\t\n")
    wait_for_steps("resize", "flip", "corners")
    page.type("\t\n")
    wait_for_steps("resize", "corners")
    assert page.text("#after-note").startswith("32 × 24")


def test_a_flag_without_a_default_can_be_true_false_or_left_out(page, server):
    open_with_image(page, server, pipeline(*CORNERS), encode(photo(64, 48), "PNG"))
    page.wait_for("#curl", "corners")
    page.find("details:has(#options) summary").send_keys("\n")
    assert "lossless" not in page.text("#curl")
    page.find("#options [name=lossless]").send_keys("false")
    page.find("#options [name=max_bytes]").send_keys("9\n")
    page.wait_for("#curl", "lossless=false&max_bytes=9")
    page.find("#marks .points")  # the limit is not for the picture under the marks


def test_marks_lie_on_the_image_as_kiln_turned_it(page, server):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = encode(photo(64, 48), "WEBP", exif=exif)
    open_with_image(page, server, pipeline({"op": "corners"}), turned, "webp")
    page.wait_for("#after-note", "corners")
    assert page.text("#after-note").startswith("48 × 64")
    assert page.text("#before-note").startswith("48 × 64")


def test_a_url_is_signed_on_plain_http_and_its_key_stays_in_the_page(page, keyed):
    page.open(keyed, "urls?tenant=shop", width=PHONE, host=PLAIN_HOST)
    assert page.script("return crypto.subtle") is None
    page.wait_for("#url-picture", "Name a tenant")
    page.record_requests()
    page.fill("#url-fields [name=width]", "32")
    page.fill("#url-more", "rot%3A90/fn:a b?")
    page.fill("#url-source", "local:///é 1@2%41.png")
    page.wait_for("#url-error", "403")
    page.fill("#url-key", SIGNING["key"])
    page.fill("#url-salt", "5z")
    page.wait_for("#url-error", "The salt must be")
    page.fill("#url-salt", SIGNING["salt"])
    page.wait_for("#url-note", "32 × 43")
    assert fits_a_phone(page)

    def shape_at(url):
        return keyed.with_key(None).get(urllib.parse.urlsplit(url).path).array().shape[:2]

    assert "/plain/" in page.text("#url") and shape_at(page.text("#url")) == (43, 32)
    page.find("#url-plain").send_keys(" ")
    page.find("#url-steps").send_keys(" ")  # they resize to 960
    assert "/plain/" not in page.text("#url") and shape_at(page.text("#url")) == (1290, 960)
    page.find("#url-steps").send_keys(" ")
    page.fill("#url-fields [name=width]", "12")
    assert [shape_at(url) for url in re.findall(r'"(http[^" ]+)', page.text("#url-tag"))] == [
        (16, 12),
        (32, 24),
    ]
    page.press("Copy URL")
    assert page.focused() == "Copied"

    traces = page.script("return JSON.stringify([sent, location, sessionStorage, localStorage])")
    traces += page.driver.page_source
    assert "/img/shop/" in page.script("return String(sent)")
    assert not any(secret[:12] in traces for secret in SIGNING.values())

    # Every length of padding, and keys longer than a block.
    cases = [(os.urandom(1 + size), "/" + "é" * (size % 2) + "a" * size) for size in range(140)]
    signatures = page.script(
        """return import("./console/imgproxy.js").then(({signature}) =>
            arguments[0].map(([key, path]) => signature(path, {key, salt: "00", bytes: 32})))""",
        [(key.hex(), path) for key, path in cases],
    )
    digests = [hmac.digest(key, b"\0" + path.encode(), "sha256") for key, path in cases]
    assert signatures == [base64.urlsafe_b64encode(one).decode().rstrip("=") for one in digests]


def test_the_reference_has_every_route_and_needs_no_key(page, keyed):
    paths = keyed.get("/openapi.json").json()["paths"]
    routes = {one["operationId"]: path for path in paths for one in paths[path].values()}
    page.open(keyed, "reference", width=PHONE)
    page.wait_for("#route", "Errors")
    assert all(path in page.text("#route") for path in paths) and fits_a_phone(page)

    page.fill("#route-search", "RESIZE antialias")
    page.find("#route-index a").send_keys("\n")
    page.wait_for("#route h2", "/v1/ops/resize")
    assert "default lanczos" in page.text("#route") and "`" not in page.text("#route")
    assert "excess is cropped" in page.text("#route table") and fits_a_phone(page)

    page.go("reference?route=corners")
    page.wait_for("#route h2", "corners")
    page.script("document.querySelectorAll('#route details').forEach((one) => (one.open = true))")
    page.wait_for("#route", "timeout_ms")
    page.wait_for("#route", "score")

    # Laying out every page would take seconds, so these are only built.
    texts = page.script(DRAW_EVERY_ROUTE)
    assert len(texts) == len(routes)
    for path, text in zip(routes.values(), texts, strict=True):
        assert path in text and not re.search(r"\[object|`|\| ---|\]\(", text), text


def test_the_address_holds_the_pipeline_and_never_the_key(page, keyed):
    open_with_key(page, keyed, pipeline({"op": "resize", "width": 64}), SHOP_KEY)
    page.wait_for("#after-note", "64 × 48")
    page.fill("[name=width]", "32")
    page.fill("#output [name=quality]", "40\n")
    page.wait_for("#curl", "quality=40")
    line, address = page.text("#curl"), page.driver.current_url
    assert '"width":32' in line and SHOP_KEY not in address + line

    page.driver.refresh()
    page.wait_for("#after-note", "32 × 24")
    assert page.text("#curl") == line
    for link, cause in [
        (pipeline({"op": MARKUP}), f"no operation '{MARKUP}'"),
        ('try?ops=[{"op":"resize"', "not JSON"),
        (pipeline(source="local:///a.png"), "no job option 'source'"),
    ]:
        page.go(link)
        page.wait_for("#link-error", cause)
        assert page.driver.current_url == address


def test_stored_jobs_are_listed_opened_saved_and_deleted(page, keyed, tmp_path):
    shop = keyed.with_key(SHOP_KEY)
    open_with_key(page, keyed, "jobs", SHOP_KEY)
    page.wait_for("#job-list", "No stored jobs")
    damaged = encode(photo(64, 64), "PNG")[:-200]
    failed = shop.post("/v1/ops/flip", damaged, {"Prefer": "respond-async"}).json(202)["id"]
    cause = shop.get(f"/v1/jobs/{failed}?wait=60").json()["error"]["detail"]
    page.go(pipeline({"op": "resize", "width": 40}))
    page.wait_for("#after-note", "40 × 30")
    page.press("Store as a job")
    page.wait_for("#job-list", "succeeded")
    assert cause in page.text(f"[data-key='{failed}']") and fits_a_phone(page)

    job = shop.get("/v1/jobs?state=succeeded").json()["jobs"][0]["id"]
    saved = page.save(f"[aria-label='Save {job[:8]}']", tmp_path / f"{job}.jpg")
    assert saved == shop.get(f"/v1/jobs/{job}/result").body
    page.press(f"Open {job[:8]}")
    assert page.find("#job-details img").get_property("naturalWidth") == 40
    page.press("Close")
    page.press(f"Delete {job[:8]}")
    page.press("Go ahead")
    page.wait_for("#notices", "Deleted job")
    shop.get(f"/v1/jobs/{job}").problem(404, "not_found")
    page.find("#job-state").send_keys("succeeded")
    page.wait_for("#job-list", "No such jobs")


def test_failures_show_their_causes_as_text_and_only_to_their_tenant(page, keyed):
    keyed.with_key(SHOP_KEY).op("flip", b"x", axis=MARKUP).problem(400, "invalid_request")
    keyed.op("gray", b"no image").problem(415, "unsupported_format")
    open_with_key(page, keyed, "failures", SHOP_KEY)
    page.wait_for("#failure-list", MARKUP)
    assert "unsupported_format" not in page.text("#failures") and fits_a_phone(page)

    enter_key(page, ADMIN_KEY)
    page.wait_for("#failure-list", "unsupported_format")
    page.find("#failure-codes [data-key=unsupported_format]").send_keys("\n")
    page.wait(lambda: MARKUP not in page.text("#failure-list"), "one code alone")
    page.wait_for("#failure-tenant", "shop")
    page.find("#failure-tenant").send_keys("shop")
    page.wait_for("#failure-list", MARKUP)
    assert "unsupported_format" not in page.text("#failures")


def test_a_tenant_and_its_key_are_made_changed_and_removed(page, keyed):
    open_with_key(page, keyed, "tenants", ADMIN_KEY)
    page.press("New tenant")
    page.fill("#tenant-id", "shop\n")
    page.wait_for("#tenant-dialog .error", "shop")  # the id is taken, and the form stays
    page.fill("#tenant-limits [name=rate_per_second]", "20")
    page.fill("#tenant-json", json.dumps({"delivery": {"signing": [SIGNING], "ttl_seconds": 5}}))
    page.fill("#tenant-id", "blog\n")
    page.wait_for("#tenant-body", "No keys")
    assert keyed.get("/v1/tenants/blog").json()["limits"]["rate_per_second"] == 20

    page.press("New key for blog")
    page.type(MARKUP + "\n")
    page.press("Copy key")
    key = page.clipboard()
    assert keyed.with_key(key).get("/v1/usage").json()["id"] == "blog"
    page.press("Done")
    page.wait_for("[data-label=Label]", MARKUP)
    assert key not in page.driver.page_source and fits_a_phone(page)

    page.press("Edit blog")
    page.fill("#tenant-limits [name=rate_per_second]", "")
    page.fill("#tenant-limits [name=weight]", "3\n")
    page.wait(lambda: re.search(r"Weight\s+3", page.text("#tenant-body")), "the new weight")
    blog = keyed.get("/v1/tenants/blog").json()
    assert blog["settings"] == {"weight": 3, "delivery": {"ttl_seconds": 5}}
    assert blog["secrets"] == ["delivery.signing"]

    (listed,) = keyed.get("/v1/tenants/blog/keys").json()["keys"]
    page.press(f"Revoke {listed['id']}")
    page.press("Go ahead")
    page.wait_for("#tenant-body", "No keys")
    keyed.with_key(key).get("/v1/usage").problem(401, "unauthorized")
    page.press("Delete tenant blog")
    page.press("Go ahead")
    page.wait_for("#tenant-body [data-key=list]", "shop")
    keyed.get("/v1/tenants/blog").problem(404, "not_found")

    page.find("[data-key=shop] a").send_keys("\n")
    page.wait_for("#tenant-body", "read-only")
    assert "Revoke" not in page.text("#tenant-body")


def test_usage_is_plotted_by_day_and_saved_as_csv(page, keyed, tmp_path):
    keyed.post("/v1/tenants", json.dumps({"id": "counted"}).encode()).expect(201)
    counted = keyed.with_key(keyed.post("/v1/tenants/counted/keys", b"{}").json(201)["key"])
    for _ in range(3):
        counted.op("flip", photo(8, 8)).expect()
    counted.op("flip", b"no image").problem(415, "unsupported_format")

    open_with_key(page, keyed, "usage?tenant=counted", ADMIN_KEY)
    page.wait_for("#usage-plots .red b", "1")
    assert page.text("#usage-plots .green b") == "3" and fits_a_phone(page)
    day = counted.get("/v1/usage/days").json()["days"][-1]
    first = datetime.date.fromisoformat(day["date"]) - datetime.timedelta(6)
    page.go(f"usage?tenant=counted&from={first}&to={day['date']}")
    page.wait_for("#usage-plots .ends", str(first))
    page.find("#usage-plots .field").send_keys(END)
    expected = f"{day['date']} succeeded {day['succeeded']} failed {day['failed']} refused 0"
    assert page.words("#spoken") == expected

    saved = page.save("#usage-csv", tmp_path / f"usage-counted-{first}-{day['date']}.csv")
    assert saved.decode().splitlines()[-1].startswith(day["date"])
    page.go("usage?tenant=counted&from=2020-01-01&to=2020-01-02")
    page.wait_for("#usage-days", "No use on these days")


def test_keys_open_the_pool(page, start_server):
    config = {"admin_keys": [ADMIN_KEY], "tenants": [{"id": "shop", "keys": [SHOP_KEY]}]}
    server = start_server("--replica=first", config=config, key=ADMIN_KEY)
    page.open(server, "pool", width=PHONE)
    page.wait_for("#key-reason", "needs a key")
    page.type("wrong\n")
    page.wait_for("#key-reason", "does not know")
    page.type(SHOP_KEY + "\n")
    page.wait_for("#pool > .error", "admin key")
    page.press("Key")
    page.type(ADMIN_KEY + "\n")

    def plots_show_jobs():
        server.op("flip", photo(8, 8)).expect()
        return all(
            re.search("[1-9]", page.text(f"#pool-plots .{tone} b")) for tone in ("green", "blue")
        )

    page.wait(plots_show_jobs, "throughput and latency")
    assert "first" in page.text("#replica")
    assert fits_a_phone(page)

    server.stop()
    page.wait_for("#pool > .error", "does not answer")
    assert "cpu:0" in page.text("#pool .stale")


def test_the_pools_buttons_change_it(page, start_server):
    server = start_server(workers=1)
    page.open(server, "pool")
    page.remember("#notices")

    (before,) = contexts(server)
    page.press("Recycle ctx-1")
    page.wait_for("#notices", "Recycled ctx-1")
    assert contexts(server)[0]["generation"] == before["generation"] + 1
    page.wait_for("[data-key=ctx-1] [data-label=Generation]", str(before["generation"] + 1))
    assert page.focused() == "Recycle ctx-1"

    page.press("Recycle cpu:0")
    page.wait_for("#notices", "Recycled cpu:0")
    assert contexts(server)[0]["pid"] != before["pid"]

    page.press("Add context cpu:0")
    page.wait_for("#notices", "Added a context to cpu:0")
    first, second = (context["id"] for context in contexts(server))
    page.press(f"Remove {first}")
    page.press("Go ahead")
    page.wait_for("#notices", f"Removed {first}")
    assert [context["id"] for context in contexts(server)] == [second]

    page.press("Detach cpu:0")
    page.press("Go ahead")
    page.wait_for("#notices", "Detached cpu:0")
    assert server.get("/v1/devices/cpu:0").json()["state"] == "available"
    page.wait(lambda: page.focused() == "Attach cpu:0", "the focus to stay with the device")
    page.type("\n")
    page.wait_for("#notices", "Attached cpu:0")

    (last,) = (context["id"] for context in contexts(server))
    page.press(f"Remove {last}")
    server.delete(f"/v1/contexts/{last}").expect(204)
    page.press("Go ahead")
    page.wait_for("#notices .error", f"Removing {last} failed")
    page.press("Dismiss")
    assert page.text("#notices .error") == ""
