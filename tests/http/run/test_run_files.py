"""`kiln run`: which files it takes, what it calls their results, and what it leaves alone."""

import json
import os
import re
import shlex
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import decode, encode, noise
from running import HALVE, MANIFEST, files, plain, put, shades, width

TO_WEBP = "convert?format=webp"


def test_the_manual_has_every_flag_and_its_examples_run(kiln):
    page = (Path(__file__).parents[3] / "docs/reference/command.md").read_text()
    flags = re.findall(r"^  (--\S+)", kiln("--help"), re.MULTILINE)
    assert set(re.findall(r"`(--[a-z-]+)`", page)) == set(flags)
    put("photos/a.jpg", 10)
    put("logo.png", 20)
    examples = re.findall(r"^kiln run (.*)", page.replace("*.jpg", "a.jpg"), re.MULTILINE)
    assert [kiln(*shlex.split(example))[:6] for example in examples] == ["1 done"] * 5


def test_a_folder_keeps_its_structure_and_gets_the_servers_bytes(kiln, server):
    names = ["a.jpg", "IMG.JPEG", "2024/05/a.png", "2024/.hidden.png", "v1.2/b.png"]
    for number, name in enumerate(names):
        put(f"in/{name}", 10 * number)
    assert kiln(HALVE, "in/", "-o", "new/out").startswith("5 done, in ")
    assert files("new/out") == {
        name: server.post(f"/v1/ops/{HALVE}", file).expect().body
        for name, file in files("in").items()
    }


def test_of_several_inputs_folders_keep_their_names(kiln):
    for shade, name in enumerate(["x/a.png", "y/z/a.png", "p/a.png", "q/a.png", "q/a-2.png"]):
        put(name, 10 * shade)
    kiln(HALVE, "x", "y/z/..", "q/a.png", "p/a.png", "./p/a.png", "q/a-2.png", "-o", "out")
    expected = {"x/a.png": 0, "y/z/a.png": 10, "a.png": 20, "a-3.png": 30, "a-2.png": 40}
    assert shades("out") == expected


def test_the_extension_follows_the_bytes(kiln):
    put("in/wrong.jpg", plain(10))
    put("in/bare", plain(20, "JPEG"))
    put("in/frame.0001", plain(30))
    put("in/old.bmp", plain(40, "BMP"))
    kiln(HALVE, "in", "-o", "out")
    assert shades("out") == {"wrong.png": 10, "bare.jpg": 20, "frame.0001.png": 30, "old.png": 40}


def test_inputs_that_would_share_a_name_lose_nothing(kiln):
    for shade, name in enumerate(["a.png", "a.jpg", "a.png.png", "b.png"]):
        put(f"in/{name}", 10 * shade)
    kiln(TO_WEBP, "in", "-o", "out")
    expected = {"a.png-2.webp": 0, "a.jpg.webp": 10, "a.png.webp": 20, "b.webp": 30}
    assert shades("out") == expected

    put("in/b.jpg", 40)
    put("in/b.png", 50)  # its result must replace the old one, and not lie beside it
    put("elsewhere/b.png", 60)
    kiln(TO_WEBP, "in", "-o", "out")
    kiln(TO_WEBP, "elsewhere", "-o", "out")
    assert shades("out") == {**expected, "b.jpg.webp": 40, "b.webp": 50, "b-2.webp": 60}


def test_awkward_names(kiln):
    stems = [b"two words", b"line\nbreak", b"-dash", b"--help", b"\xff\xfe", b"\x1b[2J", b"%s%n'\""]
    for number, stem in enumerate(stems):
        put(stem + b".png", 10 * number)
    kiln(TO_WEBP, "-o", "out", "--", *(stem + b".png" for stem in stems))
    assert shades("out") == {f"{os.fsdecode(stem)}.webp": 10 * n for n, stem in enumerate(stems)}


def test_names_of_255_bytes_are_cut_between_letters(kiln):
    put(f"in/{'é' * 125}a.png", 10)
    put(f"in/{'é' * 125}b.png", 20)
    put(f"in/x{'é' * 125}.png", 30)
    kiln(HALVE, "in", "-o", "same")
    assert shades("same") == shades("in")
    kiln(TO_WEBP, "in", "-o", "out")
    assert sorted(shades("out").values()) == [10, 20, 30]
    assert all(re.fullmatch(r"x?é{124,125}(-2)?\.webp", name) for name in files("out"))
    assert "3 up to date" in kiln(TO_WEBP, "in", "-o", "out")


def test_failures_are_named_safely_and_the_rest_is_done(kiln):
    put("in/good.png", 10)
    put(b"in/cut\n\x1b]0;x\x07\xff\xc2\x9b\xe2\x80\xae \xc3\xa9.png", plain(0)[:40])
    put("in/page.jpg", b"<html>Not found</html>")
    put("in/empty.jpg", b"")
    Path("in/gone.png").symlink_to("nowhere")
    *lines, summary = kiln(HALVE, "in", "missing", "-o", "out", status=1).splitlines()
    assert sorted(line.split(": ")[0] for line in lines) == [
        r"in/cut\x0a\x1b]0;x\x07\xff\xc2\x9b\xe2\x80\xae é.png",
        *("in/empty.jpg", "in/gone.png", "in/page.jpg", "missing"),
    ]
    assert "curl" not in "".join(lines)
    assert summary.startswith(
        "1 done, 5 failed (1 in no supported format, 2 damaged, 2 unreadable)"
    )
    assert shades("out") == {"in/good.png": 10}
    assert "0 done, 1 up to date, 5 failed" in kiln(HALVE, "in", "missing", "-o", "out", status=1)


def test_what_is_no_image_is_ignored(kiln):
    put("in/a.png", 10)
    put("outside.png", 20)
    put("in/.git/b.png", 30)
    for name in (".DS_Store", "._a.png", "Thumbs.db", "notes.txt"):
        put(f"in/{name}", b"\0\5\26\7 not an image")
    os.mkfifo("in/pipe.png")
    for name, target in {
        "up": "..",
        "here": ".",
        "loop": "loop",
        "b.png": "../outside.png",
    }.items():
        Path("in", name).symlink_to(target)
    said = kiln(HALVE, "in", "-o", "out")
    assert "2 done, 9 ignored" in said and "in/up: Ignored" in said
    assert shades("out") == {"a.png": 10, "b.png": 20}
    assert kiln(HALVE, "in", "-o", "out", "-v").count(": Ignored") == 9
    assert kiln(HALVE, "in", "-o", "out", "-q") == ""
    assert "regular file" in kiln(HALVE, "in/pipe.png", "-o", "out", status=1)


@pytest.mark.parametrize("way", ["same", "folder link", "subfolder link", "hard link", "soft link"])
def test_no_input_is_overwritten(kiln, way):
    original = put("in/sub/a.png", 10)
    if way == "folder link":
        Path("out").symlink_to("in")
    elif way == "subfolder link":
        Path("out").mkdir()
        Path("out/sub").symlink_to("../in/sub")
    elif way != "same":
        Path("out/sub").mkdir(parents=True)
        (os.link if way == "hard link" else os.symlink)(original.resolve(), "out/sub/a.png")
    output = "in" if way == "same" else "out"
    said = kiln(HALVE, "in", "-o", output, "--overwrite", "--force", status=1)
    assert "would replace the input a.png" in said
    assert files("in") == {"sub/a.png": plain(10)}


def test_nor_is_another_input_or_a_part(kiln):
    put("in/logo.png", 10)
    put("out/logo.png", 20)
    job = ("overlay", "-F", "overlay=@out/logo.png")
    assert "the input" in kiln(*job, "in", "-o", "out", "--overwrite", status=1)
    both = ("in/logo.png", "out/logo.png")
    assert "the input" in kiln("flip", *both, "-o", "out", "--overwrite", status=1)
    assert files("out")["logo.png"] == plain(20)


def test_other_files_are_replaced_only_on_request(kiln):
    put("in/a.png", 10)
    put("out/a.png", 20)
    assert "add --overwrite" in kiln(HALVE, "in", "-o", "out", status=1)
    assert shades("out") == {"a.png": 20}
    kiln(HALVE, "in", "-o", "out", "--overwrite")
    assert shades("out") == {"a.png": 10}


def test_so_is_a_result_that_was_edited(kiln):
    put("in/a.png", 10)
    kiln(HALVE, "in", "-o", "out")
    put("out/a.png", 20)
    for flags in ([], ["--force"]):
        assert "has changed since" in kiln(HALVE, "in", "-o", "out", *flags, status=1)
    assert shades("out") == {"a.png": 20}
    kiln(HALVE, "in", "-o", "out", "--overwrite")
    assert shades("out") == {"a.png": 10}


def test_a_result_that_a_killed_run_was_about_to_replace_is_not_taken_for_edited(kiln):
    put("in/a.png", 10)
    kiln(HALVE, "in", "-o", "out")
    os.link("out/a.png", "earlier")
    kiln("resize?width=2", "in", "-o", "out")
    Path("earlier").replace("out/a.png")
    kiln("resize?width=2", "in", "-o", "out")
    assert width("out/a.png") == 2


@pytest.mark.parametrize(
    ("inputs", "output", "result"),
    [(["in"], "in/small", "small/a.webp"), (["in"], "in", "a.webp"), (["in", "in"], ".", "a.webp")],
)
def test_results_among_the_inputs_are_not_taken_for_inputs(kiln, inputs, output, result):
    put("in/a.png", 10)
    kiln(TO_WEBP, *inputs, "-o", output)
    assert "0 done, 1 up to date, in" in kiln(TO_WEBP, *inputs, "-o", output)
    assert shades("in") == {"a.png": 10, result: 10}


def test_only_what_is_up_to_date_is_skipped(kiln):
    picture = put("in/a.bmp", plain(10, "BMP"))
    put("in/b.png", 20)

    def redone(job=HALVE, *flags, folder="in"):
        return int(kiln(job, folder, "-o", "out", *flags).split()[0])

    assert (redone(), redone(), redone(HALVE, "--force")) == (2, 0, 2)
    assert (redone("resize?width=2"), width("out/b.png")) == (2, 2)
    assert (redone(), width("out/b.png")) == (2, 4)

    before = picture.stat()  # the same size, inode and time, as after exiftool -P
    picture.write_bytes(plain(30, "BMP"))
    os.utime(picture, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert redone() == 1
    Path("out/b.png").write_bytes(b"")  # as after a power cut
    assert redone() == 1
    Path("out/b.png").unlink()
    assert redone() == 1
    Path("in").rename("moved")
    assert (redone(folder="moved"), redone(folder=Path("moved").resolve())) == (2, 0)
    assert shades("out") == {"a.png": 30, "b.png": 20}
    assert os.fsencode(Path.cwd().name) not in Path("out", MANIFEST).read_bytes()


def test_a_changed_part_makes_results_stale(kiln):
    put("in/a.png", 10)
    for shade, expected in ((200, "1 done"), (200, "0 done"), (100, "1 done")):
        put("logo.png", shade)
        assert expected in kiln('[{"op": "overlay"}]', "-F", "overlay=@logo.png", "in", "-o", "out")
        assert shades("out") == {"a.png": shade}


def test_a_manifest_that_is_damaged_or_not_ones_own(kiln):
    put("in/a.png", 10)
    kiln(HALVE, "in", "-o", "out")
    with sqlite3.connect(f"out/{MANIFEST}") as manifest:
        manifest.execute("UPDATE results SET name = '../precious'")
    manifest.close()
    put("precious", b"keep")
    kiln(HALVE, "in", "-o", "out", "--overwrite")
    assert Path("precious").read_bytes() == b"keep"
    put(f"out/{MANIFEST}", b"no database" * 100)
    assert "Delete it" in kiln(HALVE, "in", "-o", "out", status=1)


def test_analyses_pipelines_and_outputs(kiln, server):
    picture = encode(noise(40, 30), "PNG")
    put("in/a.png", picture)
    kiln("info", "in", "-o", "out")
    assert json.loads(Path("out/a.json").read_text())["width"] == 40
    kiln('pipeline?ops=[{"op": "resize", "width": 20}, {"op": "tensor"}]', "in", "-o", "out")
    assert Path("out/a.npy").read_bytes().startswith(b"\x93NUMPY")
    kiln("/v1/ops/text?text=%26 #1+é&color=#f00", "in", "-o", "out")
    typed = "/v1/ops/text?text=%26%20%231%20%C3%A9&color=f00"
    assert Path("out/a.png").read_bytes() == server.post(typed, picture).expect().body

    shutil.rmtree("out")
    small = {"name": "small", "ops": [{"op": "resize", "width": 10}], "format": "webp"}
    outputs = [small, {"name": "about", "ops": [{"op": "info"}]}, {"name": "all.png"}]
    job = ("pipeline", "-F", f"outputs={json.dumps(outputs)}", "in", "-o", "out")
    assert "in/a.png -> out/a-small.webp\n" in kiln(*job, "-v")
    assert sorted(files("out")) == ["a-about.json", "a-all.png", "a-small.webp"]
    assert decode(files("out")["a-small.webp"]).shape[1] == 10
    assert "1 up to date" in kiln(*job)
    Path("out/a-about.json").unlink()
    assert "1 done" in kiln(*job) and len(files("out")) == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["resize?widht=4", "in"], "Did you mean 'width'?"),
        (["resise", "in"], "Did you mean 'resize'?"),
        (["overlay", "in"], "as with -F overlay=@FILE"),
        (["overlay", "in", "-F", "overlay=@\x1b.png"], r"Cannot read \x1b.png"),
        (["flip", "in", "-F", "logo.png"], "NAME=@FILE"),
        (['[{"op": "flip"}', "in"], "JSON"),
        (["flip"], "Give a job"),
        (["flip", "in", "--paralel=2"], "Did you mean --parallel?"),
        (["flip", "in", "-j0"], "from 1 to"),
        (["flip", "in", "--key=hunter2"], "KILN_KEY"),
        (["flip", "in", "-old.jpg"], "Put -- before"),
    ],
)
def test_a_slip_is_one_error_and_touches_nothing(kiln, arguments, words):
    put("in/a.png", 10)
    said = kiln(*arguments, "-o", "out", status=2)
    assert words in said and said.count("\n") == 1 and "hunter" not in said
    assert os.listdir() == ["in"]
