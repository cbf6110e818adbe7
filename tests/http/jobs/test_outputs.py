"""Several outputs of one request. Each must equal the reply to a request of its own."""

import json
import subprocess

import numpy as np
import pytest

import format_files as files
from harness import decode, encode, form_parts, noise, photo, tar_files
from stores import ASYNC

PHOTO = photo(203, 151)
JPEG = encode(PHOTO, "JPEG", quality=90)
TAR = {"Accept": "application/x-tar"}
HALF = {"op": "resize", "scale": 0.5}
VARIED = [
    {"name": "same"},
    {"name": "small", "ops": [HALF], "format": "webp", "quality": 60},
    {"name": "small.again", "ops": [HALF], "format": "jpeg", "subsampling": "444"},
    {"name": "tiny", "ops": [HALF, HALF, {"op": "flip"}], "format": "png"},
    {"name": "srgb", "ops": [HALF], "format": "png", "color": "srgb"},
    {"name": "gray", "ops": [{"op": "gray"}], "format": "webp"},
    {"name": "noisy", "ops": [{"op": "sharpen"}] * 4, "format": "jpeg", "quality": 100},
    {"name": "flat", "format": "jpeg", "background": "red"},
    {"name": "about", "ops": [{"op": "info"}]},
    {"name": "points", "ops": [{"op": "corners", "max_corners": 9}, {"op": "histogram"}]},
    {"name": "marked", "ops": [{"op": "corners", "max_corners": 9}], "draw": True},
    {"name": "plot", "ops": [{"op": "histogram", "draw": True}], "format": "png"},
    {"name": "trimmed", "ops": [{"op": "trim", "threshold": 90}, HALF], "format": "npy"},
    {"name": "input", "ops": [HALF, {"op": "tensor", "dtype": "f16"}]},
]
SOURCES = {
    "jpeg": JPEG,
    "p3 jpeg": encode(PHOTO, "JPEG", icc_profile=files.display_p3_profile()),
    "turned progressive jpeg": encode(PHOTO, "JPEG", progressive=True, exif=files.exif(6)),
    "gray png with a profile": encode(
        PHOTO[..., 0], "PNG", icc_profile=files.linear_grey_profile()
    ),
    "rgba u16": noise(67, 45, channels=4, depth="u16"),
}


def send(client, outputs, image=JPEG, parts=None, **options):
    return client.job("/v1/pipeline", image, parts={"outputs": outputs, **(parts or {})}, **options)


def alone(client, image, shared, output, **options):
    ops = [*shared, *output.get("ops", [])] or [{"op": "convert"}]
    own = {key: value for key, value in output.items() if key not in ("name", "ops")}
    return client.pipeline(ops, image, **{**options, **own}).expect()


@pytest.mark.parametrize("shared", [[], [{"op": "blur"}, {"op": "rotate", "angle": 90}]], ids=len)
@pytest.mark.parametrize("source", SOURCES)
def test_each_output_equals_its_own_request(server, device, source, shared):
    image = SOURCES[source]
    parts = form_parts(send(server, VARIED, image, {"ops": shared}, exact=True, device=device))
    assert list(parts) == [output["name"] for output in VARIED]
    for output in VARIED:
        expected = alone(server, image, shared, output, exact=True, device=server.devices[-1])
        part = parts[output["name"]]
        assert part.body == expected.body, output["name"]
        assert part.media_type == expected.headers["Content-Type"]
        assert part.transform == expected.headers["Kiln-Transform"]


def test_a_name_that_ends_in_its_extension_gets_no_second(server):
    formats = {"a.webp": "webp", "a": "webp", "b.JPEG": "jpeg", "c.tif": "tiff", "d.png": "webp"}
    outputs = [{"name": name, "format": kind} for name, kind in formats.items()]
    expected = ["a.webp", "a-2.webp", "b.JPEG", "c.tif", "d.png.webp"]
    parts = form_parts(send(server, outputs))
    assert (list(parts), [it.file_name for it in parts.values()]) == (list(formats), expected)
    assert list(tar_files(send(server, outputs, headers=TAR))) == expected
    batch = tar_files(server.batch(None, [JPEG], {"outputs": outputs}, headers=TAR))
    assert [name.partition("-")[2] for name in batch] == expected


def test_only_the_outputs_that_use_a_part_see_it(server, device):
    outputs = [
        {"name": "moved", "ops": [{"op": "track", "max_corners": 20}]},
        {"name": "marked", "ops": [{"op": "overlay"}], "format": "png"},
        {"name": "plain", "format": "png"},
    ]
    others = {"next": np.roll(PHOTO, 2, axis=1), "overlay": noise(9, 9, channels=4)}
    parts = form_parts(send(server, outputs, PHOTO, {"ops": [HALF], **others}, device=device))
    for output, part in zip(outputs, [*others, None], strict=True):
        own = {part: others[part]} if part else {}
        assert parts[output["name"]].body == alone(server, PHOTO, [HALF], output, parts=own).body


def test_a_file_that_the_device_doubts_still_gives_every_output(server, device):
    padded = JPEG[:-2] + bytes(40) + JPEG[-2:]
    parts = form_parts(send(server, VARIED, padded, exact=True, device=device))
    for output in VARIED:
        assert parts[output["name"]].body == alone(server, JPEG, [], output, exact=True).body


def test_the_largest_output_decides_the_shrink_on_load(server, devices):
    if "cpu:0" not in devices:
        pytest.skip("only the CPU shrinks on load")
    outputs = [{"ops": [{"op": "resize", "width": width}], "format": "npy"} for width in (20, 150)]
    parts = form_parts(send(server, outputs, device="cpu:0"))
    for output, part in zip(outputs, parts.values(), strict=True):
        assert part.body == alone(server, JPEG, [], output, exact=True).body


def test_files_are_named_for_their_formats(server, tmp_path):
    outputs = [{"name": "a@2x"}, {"format": "webp"}, {"name": "about", "ops": {"op": "info"}}]
    names = ["a@2x.jpg", "1.webp", "about.json"]
    parts = form_parts(send(server, outputs))
    assert [part.file_name for part in parts.values()] == names

    reply = send(server, outputs, headers=TAR)
    assert tar_files(reply) == {part.file_name: part.body for part in parts.values()}
    subprocess.run(["tar", "x"], input=reply.body, cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(names)


def test_a_tar_can_end_with_each_outputs_transform(server):
    outputs = [{"name": "half", "ops": [HALF]}, {"ops": [{"op": "histogram", "draw": True}]}]
    half = form_parts(send(server, outputs, transforms=True))["half"]
    in_tar = tar_files(send(server, outputs, headers=TAR, transforms=True))
    assert list(in_tar) == ["half.jpg", "1.jpg", ".transforms.json"]
    assert in_tar["half.jpg"] == half.body
    header = server.pipeline([HALF], JPEG).headers["Kiln-Transform"]
    assert json.loads(in_tar[".transforms.json"]) == {"half.jpg": json.loads(f"[{header}]")}
    assert send(server, outputs, stack=True).problem(400, "invalid_request")["param"] == "stack"


def test_options_beside_the_outputs_are_their_defaults(server):
    outputs = [{}, {"format": "png"}, {"ops": [{"op": "tensor"}]}]
    parts = form_parts(send(server, outputs, format="webp", quality=30))
    types = [part.media_type for part in parts.values()]
    assert types == ["image/webp", "image/png", "application/x-npy"]
    assert parts["0"].body == server.op("convert", JPEG, format="webp", quality=30).body


@pytest.mark.parametrize(
    ("accept", "package", "name"),
    [
        ("*/*", "multipart/form-data", b"0.jpg"),
        ("image/webp", "multipart/form-data", b"0.webp"),
        ("application/x-tar, image/png", "application/x-tar", b"0.png"),
        ("application/x-tar, */*", "application/x-tar", b"0.jpg"),
        ("application/x-tar;q=0.5, multipart/form-data", "multipart/form-data", b"0.jpg"),
    ],
)
def test_accept_picks_the_package_and_the_default_format(server, accept, package, name):
    reply = send(server, [{}], headers={"Accept": accept}).expect()
    assert reply.headers.get_content_type() == package
    assert name in reply.body[:200]


def test_outputs_in_the_query(server):
    reply = server.job("/v1/pipeline", JPEG, outputs=json.dumps([{"ops": [HALF]}]))
    assert decode(form_parts(reply)["0"].body).shape == (76, 102, 3)


@pytest.mark.parametrize("headers", [{}, TAR], ids=["form", "tar"])
def test_a_stored_job_keeps_its_outputs(server, headers):
    large = noise(700, 600)  # its files straddle the store's pieces
    outputs = [{}, {"ops": [{"op": "flip"}]}, {"ops": [{"op": "info"}]}]
    read = tar_files if headers else form_parts
    accepted = send(server, outputs, large, headers={**headers, **ASYNC}).expect(202)
    stored = server.get(accepted.headers["Location"] + "/result?wait=60")
    assert read(stored) == read(send(server, outputs, large, headers=headers))


@pytest.mark.parametrize(
    ("outputs", "param", "words"),
    [
        ([], "outputs", "must be a list"),
        ({"name": "a"}, "outputs", "must be a list"),
        ("[{name: 'a'}]", "outputs", "double quotes"),
        (["a"], "outputs", "is an object"),
        ([{"name": "a"}, {"name": "A"}], "outputs", "Two outputs are named"),
        ([{"name": "1"}, {}], "outputs", "Two outputs are named '1'"),
        *(
            ([{"name": name}], "outputs", "The name of output 0")
            for name in ("", "../a", "a/b", "a\\b", 'a"', "a\r\nb", ".a", "-a", "a" * 64, 7)
        ),
        ([{"name": "a", "fromat": "png"}], "fromat", "Output 'a': There is no key 'fromat'. Did"),
        ([{"name": "a", "exact": True}], "exact", "applies to the whole job"),
        ([{"ops": [{"op": "flip", "format": "png"}]}], "format", "Give it beside 'ops'"),
        ([{"name": "a", "quality": 0}], "quality", "Output 'a': "),
        ([{"name": "a", "draw": True}], "draw", "has none"),
        ([{}, {"name": "b", "ops": [HALF, {"op": "resize"}]}], "width", "Output 'b': Step 2: "),
        ([{}, {"name": "b", "ops": [{"op": "crop", "x": 999}]}], "x", "Output 'b': x is 999"),
        ([{"ops": [{"op": "track"}]}], "next", "needs the part 'next'"),
        ([{"ops": [{"op": "tensor"}], "format": "png"}], "format", "always gives npy"),
    ],
)
def test_a_fault_names_its_output(server, outputs, param, words):
    problem = send(server, outputs).problem(400, "invalid_request")
    assert problem["param"] == param
    assert words in problem["detail"]


def test_a_fault_of_a_shared_step_names_no_output(server):
    reply = send(server, [{}, {}], parts={"ops": [{"op": "crop", "x": 999}]})
    assert reply.problem(400, "invalid_request")["detail"].startswith("x is 999")


def test_limits(server):
    assert len(form_parts(send(server, [{}] * 32))) == 32
    problem = send(server, [{}] * 33).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (32, 33)

    flips = [{"op": "flip"}] * 17
    problem = send(server, [{"ops": flips}], parts={"ops": flips}).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (32, 34)

    outputs = [{"ops": [{"op": "resize", "width": 9 + i}] * 32} for i in range(32)]
    assert "Split it" in send(server, outputs).problem(413, "too_large")["detail"]


def test_a_single_operation_takes_no_outputs(server):
    problem = server.op("flip", JPEG, outputs="[{}]").problem(400, "invalid_request")
    assert "/v1/pipeline" in problem["detail"]
