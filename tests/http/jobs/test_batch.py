"""POST /v1/batch: its replies, its stacks and its stored form."""

import io
import json

import numpy as np
import pytest

from harness import encode, form_parts, multipart, noise, photo, tar_files, to_npy
from stores import ASYNC

TAR = {"Accept": "application/x-tar"}
FLIP = [{"op": "flip"}]
SMALL = [{"op": "resize", "width": 40}]
MODEL_INPUT = [
    {"op": "resize", "shorter": 32},
    {"op": "crop", "width": 28, "height": 28, "gravity": "center"},
    {"op": "tensor", "dtype": "f16", "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]},
]
JPEG = encode(photo(203, 151), "JPEG", quality=90)
IMAGES = [
    JPEG,
    encode(photo(64, 99, seed=1), "JPEG", progressive=True),
    encode(noise(50, 41, channels=4), "PNG"),
    encode(photo(77, 77, seed=2)[..., 0], "PNG"),
    to_npy(noise(45, 67, depth="u16")),
]
CUT = JPEG[: len(JPEG) // 2]


def test_each_item_equals_a_request_of_its_own(server, device):
    reply = server.batch(SMALL, IMAGES, exact=True, device=device, quality=70)
    parts = form_parts(reply)
    assert list(parts) == ["0", "1", "2", "3", "4"]
    assert (reply.headers["Kiln-Failed"], reply.headers["Kiln-Device"]) == ("0", device)
    for part, image in zip(parts.values(), IMAGES, strict=True):
        own = server.pipeline_everywhere(SMALL, image, exact=True, quality=70)
        assert part.body == own.body
        assert part.media_type == own.headers["Content-Type"]
        assert part.transform == own.headers["Kiln-Transform"] is not None


def test_outputs_and_other_parts_serve_every_image(server, device):
    logo, ops = noise(8, 8, channels=4), [{"op": "overlay"}]
    outputs = [
        {"name": "small", "ops": SMALL, "format": "webp"},
        {"name": "about", "ops": [{"op": "info"}]},
    ]
    shared = {"outputs": outputs, "overlay": logo}
    options = {"exact": True, "device": device}
    parts = form_parts(server.batch(ops, IMAGES[:2], shared, **options))
    assert list(parts) == ["0/small", "0/about", "1/small", "1/about"]
    for index in range(2):
        own = form_parts(server.pipeline(ops, IMAGES[index], shared, **options))
        assert [parts[f"{index}/{name}"].body for name in own] == [p.body for p in own.values()]
    files = tar_files(server.batch(ops, IMAGES[:2], shared, TAR, **options))
    assert files == {part.file_name: part.body for part in parts.values()}
    assert list(files)[:3] == ["image-small.webp", "image-about.json", "image-small-2.webp"]


def test_a_bad_image_fails_alone(server, device):
    images = [JPEG, CUT, b"some text", b"", JPEG]
    reply = server.batch(SMALL, images, device=device)
    parts = list(form_parts(reply).values())
    assert reply.headers["Kiln-Failed"] == "3"
    assert parts[0].body == parts[4].body == server.pipeline(SMALL, JPEG, device=device).body
    assert {part.media_type for part in parts[1:4]} == {"application/problem+json"}
    problems = [json.loads(part.body) for part in parts[1:4]]
    assert [(p["index"], p["status"]) for p in problems] == [(1, 422), (2, 415), (3, 400)]
    files = tar_files(server.batch(SMALL, images, headers=TAR, device=device))
    assert json.loads(files["image.error.json"])["code"] == "invalid_image"


def test_a_full_batch_keeps_its_order(server):
    images = [np.array([[index]], np.uint16) for index in range(1024)]
    assert list(tar_files(server.batch(FLIP, images, headers=TAR)).values()) == [
        *map(to_npy, images)
    ]
    assert server.batch(FLIP, images, stack=True).body == to_npy(np.stack(images))
    problem = server.batch(FLIP, [*images, images[0]]).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (1024, 1025)
    outputs = [{"name": f"o{number}"} for number in range(33)]
    server.batch(FLIP, images[:1], {"outputs": outputs}).problem(413, "too_large")


def test_a_stack_holds_each_images_tensor(server, device):
    reply = server.batch(MODEL_INPUT, IMAGES, stack=True, device=device)
    assert reply.headers["Content-Type"] == "application/x-npy"
    expected = np.stack([server.pipeline_everywhere(MODEL_INPUT, it).array() for it in IMAGES])
    assert reply.body == to_npy(expected)


def own_transforms(server, ops, images):
    headers = [server.pipeline(ops, image).headers["Kiln-Transform"] for image in images]
    return [[float(number) for number in header.split(",")] for header in headers]


LETTERBOX = [{"op": "resize", "width": 32, "height": 32, "fit": "pad"}, {"op": "tensor"}]


@pytest.mark.parametrize("repeats", [1, 512])
def test_a_stack_can_end_with_each_images_transform(server, repeats):
    images = [noise(9, 4), noise(3, 7)]
    reply = server.batch(LETTERBOX, images * repeats, stack=True, transforms=True)
    arrays = io.BytesIO(reply.expect().body)
    tensors, matrices = np.load(arrays), np.load(arrays)
    assert (arrays.read(), reply.headers["Content-Type"]) == (b"", "application/x-npy")
    assert np.array_equal(
        tensors, [server.pipeline(LETTERBOX, it).array() for it in images] * repeats
    )
    assert matrices.shape == (2 * repeats, 3, 3)
    expected = own_transforms(server, LETTERBOX, images) * repeats
    assert np.allclose(matrices.reshape(-1, 9), expected, rtol=0, atol=1e-9)


def test_a_stack_has_nan_for_no_transform(server):
    ops = [{"op": "histogram", "draw": True}]
    arrays = io.BytesIO(server.batch(ops, [JPEG], stack=True, transforms=True).expect().body)
    _, matrices = np.load(arrays), np.load(arrays)
    assert np.isnan(matrices).sum() == 9


def test_a_tar_can_end_with_each_files_transform(server):
    images = [noise(9, 4), b"text", noise(3, 7)]
    files = tar_files(server.batch(LETTERBOX, images, headers=TAR, transforms=True))
    first, _, last, listing = files
    assert listing == ".transforms.json"
    expected = own_transforms(server, LETTERBOX, images[::2])
    assert json.loads(files[listing]) == dict(zip([first, last], expected, strict=True))
    failed = tar_files(server.batch(LETTERBOX, [b"text"], headers=TAR, transforms=True))
    assert json.loads(failed[listing]) == {}
    assert list(form_parts(server.batch(LETTERBOX, images, transforms=True))) == ["0", "1", "2"]


def test_a_stack_of_large_pictures_needs_no_format(server, device):
    pictures = [noise(200, 150, seed=seed) for seed in range(3)]
    reply = server.batch(FLIP, [encode(it, "PNG") for it in pictures], {"stack": ""}, device=device)
    assert np.array_equal(reply.array(), np.stack(pictures)[:, :, ::-1])


def test_a_stack_fails_with_the_first_image_that_does(server):
    images = [JPEG, JPEG, CUT, b"text", *[JPEG] * 20]
    assert server.batch(SMALL, images, stack=True).problem(422, "invalid_image")["index"] == 2


@pytest.mark.parametrize(
    "odd", [noise(5, 4), noise(4, 6), noise(6, 4, channels=1), noise(6, 4, depth="u16")]
)
def test_a_stack_needs_one_shape_and_type(server, odd):
    images = [noise(6, 4), noise(6, 4), odd, *[noise(6, 4)] * 9]
    problem = server.batch(FLIP, images, stack=True).problem(400, "invalid_request")
    assert (problem["index"], problem["param"]) == (2, "stack")
    assert "(4, 6, 3) u1" in problem["detail"]


@pytest.mark.parametrize(
    ("ops", "images", "parts", "param"),
    [
        (None, [JPEG], {}, "ops"),
        (FLIP, [], {}, "image"),
        (FLIP, [JPEG], {"images": JPEG}, "images"),
        (FLIP, [JPEG], {"overlay": JPEG}, "overlay"),
        (FLIP, [JPEG], {"stak": "true"}, "stak"),
        (FLIP, [JPEG], {"stack": "true", "format": "png"}, "format"),
        (FLIP, [JPEG], {"stack": "true", "outputs": [{"name": "a"}]}, "stack"),
        ([{"op": "info"}], [JPEG], {"stack": "true"}, "stack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_fails_whole(server, ops, images, parts, param):
    assert server.batch(ops, images, parts).problem(400, "invalid_request")["param"] == param


def test_a_lone_file_under_another_name_is_told_the_right_one(server):
    body, _ = multipart([("file", JPEG), ("ops", FLIP)])
    problem = server.post("/v1/batch", body).problem(400, "invalid_request")
    assert "no part 'file'. Name each image's part 'image'" in problem["detail"]


def test_a_pipeline_points_to_the_batch_route(server):
    body, _ = multipart([("image", JPEG), ("image", JPEG), ("ops", FLIP)])
    for reply in server.post("/v1/pipeline", body), server.pipeline(FLIP, JPEG, stack=True):
        assert "/v1/batch" in reply.problem(400, "invalid_request")["detail"]


def result_of(server, accepted):
    return server.get(f"/v1/jobs/{accepted.json(202)['id']}/result?wait=60")


def test_a_stored_batch_gives_what_a_direct_one_does(start_server):
    server = start_server()
    images = [*(noise(700, 500, seed=seed) for seed in range(5)), CUT]  # several pieces
    stored = result_of(server, server.batch(FLIP, images, headers=ASYNC | TAR))
    files, direct = tar_files(stored), tar_files(server.batch(FLIP, images, headers=TAR))
    assert stored.headers["Kiln-Failed"] == "1"
    assert json.loads(files.pop("image.error.json"))["index"] == 5
    assert list(files.items()) == list(direct.items())[:5]

    stack = result_of(server, server.batch(FLIP, images[:5], headers=ASYNC, stack=True))
    assert np.array_equal(stack.array(), np.stack(images[:5])[:, :, ::-1])
    failed = result_of(server, server.batch(FLIP, images, headers=ASYNC, stack=True))
    assert failed.problem(422, "invalid_image")["index"] == 5
    assert 'op="batch"' in server.get("/metrics").body.decode()


def test_a_stored_batch_is_known_by_its_images_and_their_names(server):
    def send(images, name=b"image"):
        body, _ = multipart([*(("image", image) for image in images), ("ops", FLIP)])
        body = body.replace(b'filename="image"', b'filename="%s"' % name)
        return server.post("/v1/batch", body, ASYNC | {"Idempotency-Key": "one batch"})

    images = [noise(2, 2, seed=seed) for seed in range(70)]
    assert send(images).json(202)["id"] == send(images).json(202)["id"]
    send([*images[:-1], images[0]]).problem(409, "conflict")
    send(images, b"other").problem(409, "conflict")
