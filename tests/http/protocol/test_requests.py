"""Requests as people write them, and the errors and headers that come back."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote

import numpy as np
import pytest

from harness import decode, encode, multipart, noise, photo, to_npy
from wire import FLIP, TINY

PIXELS = photo(48, 32)
PNG = encode(PIXELS, "PNG")
MIRRORED = PIXELS[:, ::-1]


@pytest.fixture(scope="module")
def post(server):
    """These tests are about the front end, so one device will do."""

    def send(path, body=PNG, headers=None):
        joiner = "&" if "?" in path else "?"
        return server.post(f"{path}{joiner}device={server.devices[0]}", body, headers)

    return send


def form(parts):
    body, content_type = multipart(parts)
    return body, {"Content-Type": content_type}


@pytest.mark.parametrize(
    "query",
    [
        "width=24&format=jpg",
        "width=24.0&format=JPEG",
        "width=2.4e1&format=Jpg&exact",
        "width=+24+&format=jpeg&exact=1",
        "&width=24&&format=jpeg&exact=True&",
        "width=24&width=24&format=jpeg&antialias=on&subsampling=4:2:0",
    ],
)
def test_spellings_mean_the_same(post, query):
    expected = post("/v1/ops/resize?width=24&format=jpeg").expect()
    assert expected.array().shape == (16, 24, 3)
    assert post(f"/v1/ops/resize?{query}").expect().body == expected.body


@pytest.mark.parametrize(
    ("query", "param", "words"),
    [
        ("widht=5", "widht", "Did you mean 'width'?"),
        ("Width=5", "Width", "Did you mean 'width'?"),
        ("w=5", "w", "Did you mean 'width'?"),
        ("width=5&qualty=5", "qualty", "Did you mean 'quality'?"),
        ("width=5&zzz=1", "zzz", "Use one of: width, height"),
        ("width=5.5", "width", "whole number"),
        ("width=5px", "width", "'5px'"),
        ("width=", "width", "whole number"),
        ("width=nan", "width", "whole number"),
        ("width=0x10", "width", "whole number"),
        ("width=4294967297", "width", "whole number"),
        ("width=5%006", "width", "plain text"),
        ("width%00x=5", "width", "NUL"),
        ("width=5&width=6", "width", "two different values"),
        ("width=5&quality=101", "quality", "from 1 to 100"),
        ("width=5&filter=lanczoz", "filter", "Did you mean 'lanczos'?"),
        ("width=5&format=pdf", "format", "jpeg, png"),
        ("width=5&exact=maybe", "exact", "true or false"),
        ("width=5&timeout_ms=0", "timeout_ms", "whole number"),
        ("width=5&background=", "background", "leave out the #"),
        ("width=5&draw=true", "draw", "analysis"),
        ("width=5&mask=a.png", "mask", "-F mask=@FILE"),
    ],
)
def test_a_bad_parameter_is_named(post, query, param, words):
    problem = post(f"/v1/ops/resize?{query}").problem(400, "invalid_request")
    assert problem["param"] == param
    assert words in problem["detail"]


def test_devices_by_id_or_back_end(server, device):
    backend = device.split(":")[0]
    assert server.op("flip", PNG, device=device.upper()).headers["Kiln-Device"] == device
    assert server.op("flip", PNG, device=backend).headers["Kiln-Device"].startswith(backend)


def test_an_impossible_device(server):
    assert server.op("flip", PNG, device="tpu").problem(400, "invalid_request")["param"] == "device"
    absent = server.op("flip", PNG, device="cuda:15")
    assert absent.problem(503, "no_device")
    assert absent.headers["Retry-After"]


def test_unknown_operations_paths_and_methods(server):
    assert "'resize'?" in server.op("resise", PNG).problem(404, "not_found")["detail"]
    assert (
        "'/v1/pipeline'?" in server.post("/v1/pipelines", PNG).problem(404, "not_found")["detail"]
    )
    server.get("/healthz%00x").problem(404, "not_found")
    server.post("/v1/ops/flip/x", PNG).problem(404, "not_found")
    wrong = server.get(FLIP)
    wrong.problem(405, "method_not_allowed")
    assert wrong.headers["Allow"] == "POST"
    assert server.delete("/v1/contexts").headers["Allow"] == "GET, HEAD, POST"
    assert server.request("HEAD", "/healthz").expect().body == b""
    server.get("/v1/ops/").expect()


@pytest.mark.parametrize(
    "text", [b'"\\\r\n\t\x01', b"\xff\xc0\x80\xed\xa0\x80", "é💥".encode() * 40]
)
def test_errors_are_json_whatever_was_sent(server, text):
    for path in (f"{FLIP}?{quote(text)}=1", f"{FLIP}?axis={quote(text)}", f"/v1/ops/{quote(text)}"):
        reply = server.post(path, PNG)
        assert json.loads(reply.body.decode("utf-8"))["status"] == reply.status >= 400


def test_reply_headers(post, server):
    reply = post(FLIP).expect()
    assert reply.headers["Content-Type"] == "image/png"
    assert reply.headers["Kiln-Device"] == server.devices[0]
    server.get(f"/v1/contexts/{reply.headers['Kiln-Context']}").expect()
    stages = re.findall(r'(\w+)(?:;desc="\w+")?;dur=\d+\.\d+', reply.headers["Server-Timing"])
    assert stages == ["queue", "decode", "device", "encode", "total"]
    assert reply.ran_on("decode") == reply.ran_on("encode") == "cpu"
    assert reply.headers["X-Request-Id"] != post(FLIP).headers["X-Request-Id"]


def test_a_well_formed_request_id_is_kept(server):
    kept = server.get("/nowhere", {"X-Request-Id": "trace-1:a/b"})
    assert kept.headers["X-Request-Id"] == kept.json(404)["request_id"] == "trace-1:a/b"
    for odd in ('a"b', "a b", "x" * 129, "é"):
        made = server.get("/healthz", {"X-Request-Id": odd}).headers["X-Request-Id"]
        assert re.fullmatch("[0-9a-f]{32}", made)


@pytest.mark.parametrize(
    ("accept", "query", "expected"),
    [
        ("*/*", "", "image/png"),
        ("image/*", "", "image/png"),
        ("image/jpeg", "", "image/jpeg"),
        ("image/jpeg, */*", "", "image/jpeg"),
        ("image/jpeg, image/png", "", "image/png"),
        ("image/png;q=0.5, IMAGE/JPEG; q=0.9", "", "image/jpeg"),
        ("image/png;q=0, image/*", "", "image/jpeg"),
        ("application/json", "", "image/png"),
        ("image/png", "?format=jpeg", "image/jpeg"),
    ],
)
def test_accept(post, accept, query, expected):
    reply = post(FLIP + query, PNG, {"Accept": accept}).expect()
    assert reply.headers["Content-Type"] == expected
    assert reply.body.startswith(b"\x89PNG" if expected == "image/png" else b"\xff\xd8")


@pytest.mark.parametrize("path", ["/v1/ops/convert?", "/v1/ops/resize?width=8&"])
@pytest.mark.parametrize("colour", ["blue", "00f", "%230000FF", "0,0,255"])
def test_background_goes_under_alpha(post, path, colour):
    clear = encode(np.zeros((16, 16, 4), np.uint8), "PNG")
    pixels = post(f"{path}format=jpeg&background={colour}", clear).array()
    assert np.abs(pixels.astype(int) - (0, 0, 255)).max() <= 2


@pytest.mark.parametrize(
    "content_type",
    ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"],
)
def test_a_raw_body_under_any_content_type(post, content_type):
    assert np.array_equal(post(FLIP, PNG, {"Content-Type": content_type}).array(), MIRRORED)


@pytest.mark.parametrize("name", ["image", "file", "upload[]", ""])
def test_a_lone_file_under_any_name(post, name):
    assert np.array_equal(post(FLIP, *form({"axis": "vertical", name: PNG})).array(), PIXELS[::-1])


def test_a_form_whose_content_type_lost_its_boundary(post):
    body, _ = form({"image": PNG})
    reply = post(FLIP, body, {"Content-Type": "multipart/form-data"})
    assert np.array_equal(reply.array(), MIRRORED)


@pytest.mark.parametrize(
    ("parts", "param"),
    [
        ({"axis": "both"}, "image"),
        ({"image": PNG, "imgae": PNG}, "imgae"),
        ({"a": PNG, "b": PNG}, "b"),
        ({"image": PNG, "mask": PNG}, "mask"),
        ({"image": PNG, "axsi": "both"}, "axsi"),
    ],
)
def test_a_bad_form_is_named(post, parts, param):
    assert post(FLIP, *form(parts)).problem(400, "invalid_request")["param"] == param


def test_bodies_that_cannot_be_an_image(post):
    assert "empty" in post(FLIP, b"").problem(400, "invalid_request")["detail"]
    body, headers = form({"image": PNG})
    assert "cut short" in post(FLIP, body[:-20], headers).problem(400, "invalid_request")["detail"]
    post(FLIP, PNG, {"Content-Encoding": "gzip"}).problem(415, "unsupported_format")


def test_pipeline_forms_agree(post):
    steps = [{"op": "flip", "axis": "both"}, {"op": "resize", "width": 24.0, "height": None}]
    text = json.dumps(steps, indent=1)
    expected = post("/v1/ops/resize?width=24", encode(PIXELS[::-1, ::-1].copy(), "PNG")).array()
    as_saved_on_windows = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"\r\n"
    for reply in (
        post(f"/v1/pipeline?ops={quote(text)}"),
        post("/v1/pipeline", *form({"image": PNG, "ops": text})),
        post("/v1/pipeline", *form({"ops": as_saved_on_windows, "photo": PNG, "format": "npy"})),
    ):
        assert np.array_equal(reply.array(), expected)
    lone = post("/v1/pipeline", *form({"image": PNG, "ops": {"op": "flip"}}))
    assert np.array_equal(lone.array(), MIRRORED)


@pytest.mark.parametrize(
    ("ops", "param", "words"),
    [
        ("[{op: 'flip'}]", "ops", "line 1"),
        ("[]", "ops", "list of steps"),
        ('["flip"]', "ops", "Step 1"),
        ('[{"op":"flip"},{"op":"filp"}]', "op", "Step 2: There is no operation 'filp'. Did you"),
        ('[{"op":"resize","width":true}]', "width", "whole number"),
        ('[{"op":"resize","width":5,"width":6}]', "ops", "duplicate"),
        ('[{"op":"convert","format":"png"}]', "format", "whole job"),
        ('[{"op":"flip","draw":true}]', "draw", "analysis"),
        ('[{"op":"info"},{"op":"flip"}]', "ops", "image steps first"),
        ("[" * 5000, "ops", "depth"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_pipeline_is_named(post, ops, param, words):
    problem = post("/v1/pipeline", *form({"image": PNG, "ops": ops})).problem(
        400, "invalid_request"
    )
    assert problem["param"] == param
    assert words in problem["detail"]


def test_the_step_limit(post):
    def run(count):
        return post("/v1/pipeline", *form({"image": PNG, "ops": [{"op": "flip"}] * count}))

    assert np.array_equal(run(32).array(), PIXELS)
    problem = run(33).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (32, 33)
    assert post("/v1/pipeline").problem(400, "invalid_request")["param"] == "ops"


def test_draw_as_an_option_or_inside_a_step(post):
    results = post("/v1/pipeline", *form({"image": PNG, "ops": [{"op": "histogram"}]})).json()
    assert [result["op"] for result in results["results"]] == ["histogram"]
    inside = post("/v1/pipeline", *form({"image": PNG, "ops": [{"op": "histogram", "draw": 1}]}))
    assert np.array_equal(inside.array(), post("/v1/ops/histogram?draw").array())


def is_text(param):
    return param["type"] == "string" and "max_count" in param


def test_every_described_bound_is_enforced(server):
    """The description and the validation come from the same tables, for every operation."""
    description = server.get("/v1/ops").json()
    assert {"convert", "flip", "resize"} <= {op["name"] for op in description["ops"]}
    tables = [(op["name"], op["params"]) for op in description["ops"]]
    for name, params in [*tables, ("convert", description["options"])]:
        for param in params:
            assert param["description"]
            bad = ["x" * (param["max_count"] + 1) if is_text(param) else "no-such-value"]
            if "min" in param:
                assert param["min"] <= param.get("default", param["min"]) <= param["max"]
                bad += [param["min"] - 1 - abs(param["min"]), param["max"] + 1 + abs(param["max"])]
            for value in bad:
                reply = server.post(f"/v1/ops/{name}?{param['name']}={quote(str(value))}", TINY)
                assert reply.problem(400, "invalid_request")["param"] == param["name"]


def test_required_parts_are_asked_for(server):
    problem = server.op("track", PNG).problem(400, "invalid_request")
    assert problem["param"] == "next"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    "arguments",
    [
        ["--data-binary", "@in.npy"],
        ["--data-binary", "@in.npy", "-H", "Transfer-Encoding: chunked"],
        ["--data-binary", "@in.npy", "--http1.0"],
        ["-F", "image=@in.npy", "-F", "axis=horizontal"],
        ["-F", 'file=@in.npy;filename="a; name=\\"mask\\".npy"'],
        ["-F", "data=<in.npy"],
    ],
    ids=" ".join,
)
def test_curl(server, tmp_path, arguments):
    pixels = noise(700, 600)  # above 1 MiB, where curl sends Expect
    (tmp_path / "in.npy").write_bytes(to_npy(pixels))
    command = ["curl", "-sSf", "--noproxy", "*", *arguments, server.url + FLIP]
    output = subprocess.check_output(command, cwd=tmp_path, timeout=120)
    assert np.array_equal(decode(output), pixels[:, ::-1])


def test_python_requests(server):
    requests = pytest.importorskip("requests")
    with requests.Session() as session:
        session.trust_env = False
        for options in (
            {"data": PNG, "params": {"exact": True}},
            {"data": iter([PNG[:99], PNG[99:]])},
            {"files": {"file": ("été.png", PNG, "image/png")}, "data": {"axis": "horizontal"}},
            {"files": {"image": PNG, "axis": "horizontal"}},
        ):
            reply = session.post(server.url + FLIP, timeout=120, **options)
            assert np.array_equal(decode(reply.content), MIRRORED)


@pytest.mark.parametrize("part", ["mask", "points", "next"])
def test_an_empty_file_is_not_taken_for_an_absent_one(server, part):
    reply = server.op("track", PNG, parts={"next": PNG, part: b""})
    problem = reply.problem(400, "invalid_request")
    assert problem["param"] == part
    assert f"'{part}' is empty" in problem["detail"]


def test_a_browsers_form_data(server):
    """A Blob is named "blob", and an input that was left alone still sends its part."""
    boundary = b"----WebKitFormBoundary7MA4YWxkTrZu0gW"
    start = b"--%b\r\nContent-Disposition: form-data; " % boundary
    body = b"".join(
        [
            start
            + b'name="mask"; filename=""\r\nContent-Type: application/octet-stream\r\n\r\n\r\n',
            start + b'name="file"; filename="blob"\r\nContent-Type: image/png\r\n\r\n%b\r\n' % PNG,
            start + b'name="quality"\r\n\r\n\r\n',
            b"--%b--\r\n" % boundary,
        ]
    )
    content_type = f"multipart/form-data; boundary={boundary.decode()}"
    reply = server.post(FLIP, body, {"Content-Type": content_type, "Origin": server.url})
    assert np.array_equal(reply.array(), MIRRORED)


def test_a_proxy_may_cache_a_result_but_no_error(server):
    assert "Cache-Control" not in server.op("flip", PNG).expect().headers
    assert server.op("flip", b"text").expect(415).headers["Cache-Control"] == "no-store"
