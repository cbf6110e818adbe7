"""The manual's examples run, and the man page has all that the help has."""

import csv
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from harness import binary_path, encode, noise, photo, run_kiln
from manual import PAGES, ROOT, SEARCH_PATH, curl_commands, run_examples, run_guide, shell_blocks

KEYS = {
    "admin_keys": ["admin-key-for-tests"],
    "tenants": [{"id": "acme", "keys": ["acme-key-for-tests"]}],
}
INPUTS = "in.jpg", "a.jpg", "photo.jpg", "page.jpg", "parts.jpg", "dusty.jpg"
PHOTOS = ("one.jpg", "it's two.jpg", "-3.jpg")

GUIDE = ROOT / "docs/guide"
REFERENCE_PAGES = [
    page
    for page in PAGES
    if page.parent not in (ROOT, GUIDE)
    and any("curl" in command for command in curl_commands(page.read_text()))
]


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name, path=SEARCH_PATH)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def size_and_format(path):
    with Image.open(path) as image:
        return (*image.size, image.format)


def make_inputs(folder):
    scene = photo(200, 150)
    (folder / "photos").mkdir()
    for name in (*INPUTS, *(f"photos/{name}" for name in PHOTOS)):
        (folder / name).write_bytes(encode(scene[:, :-2], "JPEG"))
    (folder / "b.jpg").write_bytes(encode(scene[:, 2:], "JPEG"))
    (folder / "clip").mkdir()
    for number in range(1, 6):
        (folder / f"clip/{number:04}.jpg").write_bytes(encode(scene[:, number:][:, :190], "JPEG"))
    (folder / "logo.png").write_bytes(encode(noise(16, 16, channels=4), "PNG"))
    (folder / "docs").mkdir()
    for picture in ROOT.glob("docs/*.jpg"):
        shutil.copy(picture, folder / "docs")


@needs("curl")
def test_the_quick_start(server, tmp_path):
    (tmp_path / "build/images").mkdir(parents=True)
    (tmp_path / "build/images/sample.jpg").write_bytes(encode(photo(200, 150), "JPEG"))
    # The fixture stands in for deploy/quickstart, which has tests of its own.
    text = (ROOT / "README.md").read_text().replace("\ndeploy/quickstart", "\n#")
    printed = run_guide(text, tmp_path, server)
    assert len(json.loads(printed)["results"][0]["corners"]) == 5
    assert size_and_format(tmp_path / "out.jpg") == (640, 480, "JPEG")
    assert size_and_format(tmp_path / "thumbs/sample.jpg") == (320, 240, "JPEG")


@needs("curl", "openssl")
def test_the_guide_to_serving_a_site(tmp_path):
    (tmp_path / "in.jpg").write_bytes(encode(photo(400, 300), "JPEG"))
    run_guide((GUIDE / "site.md").read_text(), tmp_path)
    assert size_and_format(tmp_path / "cat.jpg") == (300, 200, "JPEG")
    assert size_and_format(tmp_path / "cat.webp") == (300, 200, "WEBP")
    tag = (tmp_path / "index.html").read_text()
    assert len(re.findall(r"/img/shop/[\w-]{43}/w:(\d+)/plain/cat.jpg \1w", tag)) == 3
    (shop,) = json.loads((tmp_path / "site.json").read_text())["tenants"]
    imported = json.loads((tmp_path / "tenant.json").read_text())
    assert imported["delivery"]["signing"] == shop["delivery"]["signing"]


@needs("curl", "jq")
def test_the_guide_to_uploads(server, tmp_path):
    make_inputs(tmp_path)
    text = (GUIDE / "uploads.md").read_text()
    printed = run_guide(text, tmp_path, server)
    assert size_and_format(tmp_path / "square.webp") == (256, 256, "WEBP")
    assert size_and_format(tmp_path / "large.jpg")[0] == 1280
    assert size_and_format(tmp_path / "thumb.webp")[0] == 320
    assert "blurhash" in (tmp_path / "preview.json").read_text()
    assert len(list(tmp_path.glob("thumbs/*.webp"))) == len(PHOTOS)
    assert len(list(tmp_path.glob("batch/photos/*.jpg"))) == len(PHOTOS)
    assert (tmp_path / "stored.jpg").read_bytes()[:3] == b"\xff\xd8\xff"
    assert json.JSONDecoder().raw_decode(printed)[0]["detail"] in text


@needs("curl")
def test_the_guide_to_models(server, tmp_path):
    make_inputs(tmp_path)
    centre, shapes = run_guide((GUIDE / "models.md").read_text(), tmp_path, server).splitlines()
    assert np.load(tmp_path / "input.npy").shape == (3, 224, 224)
    assert np.load(tmp_path / "boxed.npy").shape == (3, 640, 640)
    assert [float(number) for number in centre.split()] == pytest.approx([98.5, 74.5], abs=0.2)
    assert shapes == "(2, 3, 224, 224) (2, 3, 3)"


@needs("curl")
def test_the_guide_to_vision(server, tmp_path):
    """The tests of each recipe check its results."""
    make_inputs(tmp_path)
    run_guide((GUIDE / "vision.md").read_text(), tmp_path, server)
    assert len(list(tmp_path.glob("steady/*.jpg"))) == 5


@needs("curl", "jq", "redis-server", "haproxy")
def test_the_guide_to_operating(tmp_path):
    make_inputs(tmp_path)
    shutil.copy(ROOT / "deploy/haproxy.cfg", tmp_path)
    afterwards = "```sh\nadmin localhost:8080/v1/tenants/florist >florist.json\n```\n"
    # test_fleet.py covers draining under load, so this test need not wait for it.
    text = (GUIDE / "operate.md").read_text().replace("--drain-delay-ms 2000", "--drain-delay-ms 0")
    run_guide(text + afterwards, tmp_path)
    days = csv.DictReader((tmp_path / "usage.csv").read_text().splitlines())
    assert [day["succeeded"] for day in days] == ["1"]
    assert "kiln_ready 1" in (tmp_path / "metrics.txt").read_text()
    assert json.loads((tmp_path / "florist.json").read_text())["id"] == "florist"


@needs("curl")
@pytest.mark.parametrize("page", REFERENCE_PAGES, ids=lambda page: page.name)
def test_curl_examples(page, start_server, tmp_path):
    server = start_server(config=KEYS, key="admin-key-for-tests")
    make_inputs(tmp_path)
    run_examples(page.read_text(), server, tmp_path)
    server.stop()
    events = [json.loads(line) for line in server.log().splitlines()]
    codes = [event["code"] for event in events if event.get("request_id") == "example"]
    assert set(codes) == {"ok"}
    assert len(codes) >= sum("curl" in command for command in curl_commands(page.read_text()))


def test_every_curl_line_fails_on_an_error_without_saving_it():
    """--fail-with-body is only for replies that do not go to a file."""
    for page in PAGES:
        script = "\n".join(shell_blocks(page.read_text())).replace("\\\n", "")
        for flags in re.findall(r"^[^#\n]*\bcurl( .*)", script, re.MULTILINE):
            shows_error = " --fail-with-body" in flags and " -o " not in flags
            assert shows_error or re.search(r" (-f\w*|--fail) ", flags), f"{page}: curl{flags}"


def test_the_calls_for_migrants_run(start_server):
    server = start_server()
    image = encode(photo(160, 120), "PNG")
    page = (ROOT / "docs/reference/migrating.md").read_text()
    calls = re.findall(r"^\| [^|]+ \| `([^`]+)` \|", page, re.MULTILINE)
    assert len(calls) > 30
    for call in calls:
        part = {
            "track": "next",
            "flow": "next",
            "align": "next",
            "overlay": "overlay",
            "match": "template",
        }.get(call.split("?")[0])
        server.job(f"/v1/ops/{call}", image, parts={part: image} if part else None).expect()


def test_the_manual_has_every_flag():
    flags = re.findall(r"^  (--\S+)", run_kiln("--help").stdout, re.MULTILINE)
    page = (ROOT / "docs/reference/configuration.md").read_text()
    assert set(re.findall(r"`(--[a-z-]+)`", page)) == set(flags)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_the_man_page_has_every_command_and_flag(tmp_path):
    output = tmp_path / "kiln.1"
    script = ROOT / "cmake/ManPage.cmake"
    command = ["cmake", f"-DKILN={binary_path()}", f"-DOUTPUT={output}", "-P", script]
    subprocess.run(command, check=True, timeout=60)
    tags = re.findall(r"^\.TP\n\\fB(.+)\\fR.*\n[A-Z]", output.read_text(), re.MULTILINE)
    expected = re.findall(r"^  (kiln \w\S*|--\S+)", run_kiln("--help").stdout, re.MULTILINE)
    expected += re.findall(r"^  (--\S+)", run_kiln("run", "--help").stdout, re.MULTILINE)
    assert [tag.replace("\\", "") for tag in tags] == expected != []
