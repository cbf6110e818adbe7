"""The manual's examples run, and the man page has all that the help has."""

import json
import re
import shutil
import subprocess

import pytest

from harness import binary_path, encode, noise, photo, run_kiln
from manual import ROOT, curl_commands, run_examples

KEYS = {
    "admin_keys": ["admin-key-for-tests"],
    "tenants": [{"id": "acme", "keys": ["acme-key-for-tests"]}],
}
INPUTS = "in.jpg", "a.jpg", "photo.jpg", "page.jpg", "parts.jpg", "dusty.jpg"
PHOTOS = ("one.jpg", "it's two.jpg", "-3.jpg")

PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    if any("curl" in command for command in curl_commands(page.read_text()))
]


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


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_curl_examples(page, start_server, tmp_path):
    server = start_server(config=KEYS, key="admin-key-for-tests")
    make_inputs(tmp_path)
    run_examples(page.read_text(), server, tmp_path)
    server.stop()
    events = [json.loads(line) for line in server.log().splitlines()]
    codes = [event["code"] for event in events if event.get("request_id") == "example"]
    assert set(codes) == {"ok"}
    assert len(codes) >= sum("curl" in command for command in curl_commands(page.read_text()))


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
