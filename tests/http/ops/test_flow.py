"""`flow`, against known motion and against OpenCV's dense inverse search at its medium preset."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from harness import DTYPES, decode, encode, noise

WIDTH, HEIGHT = 200, 144


def texture(width, height, seed=0):
    """Noise with detail at every scale, from 0 to 1."""
    generator = np.random.default_rng(seed)
    layers = [
        s * cv2.GaussianBlur(generator.standard_normal((height, width), np.float32), (0, 0), s)
        for s in (1, 3, 8)
    ]
    return cv2.normalize(sum(layers), None, 0, 1, cv2.NORM_MINMAX)


def as_depth(levels, depth="u8"):
    if depth == "f32":
        return levels.astype(np.float32)
    limits = np.iinfo(DTYPES[depth])
    return np.rint(limits.min + levels.clip(0, 1) * (limits.max - limits.min)).astype(DTYPES[depth])


def moving_scene(shift, degrees=0, zoom=1, size=(WIDTH, HEIGHT)):
    """Two views of one texture, and the true flow."""
    margin, (width, height) = 50, size
    scene = texture(width + 2 * margin, height + 2 * margin)
    motion = cv2.getRotationMatrix2D((margin + width / 2, margin + height / 2), degrees, zoom)
    motion[:, 2] += shift
    moved = cv2.warpAffine(scene, motion, scene.shape[::-1], flags=cv2.INTER_LANCZOS4)
    places = np.dstack(np.mgrid[: scene.shape[0], : scene.shape[1]][::-1])
    truth = places @ motion[:, :2].T + motion[:, 2] - places
    return [array[margin:-margin, margin:-margin] for array in (scene, moved, truth)]


def flow(server, first, second, **options):
    return server.op_everywhere("flow", first, parts={"next": second}, **options).array()


def opencv_flow(first, second):
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)


def mean_error(actual, truth):
    """Middlebury's files mark unknown motion with a huge number."""
    errors = np.linalg.norm(actual - truth, axis=2)
    return errors[np.abs(np.broadcast_to(truth, actual.shape)).max(axis=2) < 1e9].mean()


@pytest.mark.parametrize(
    ("folder", "dis_error"),
    [("flow/RubberWhale", 0.222), ("flow/Venus", 0.390), ("../vision/Urban2", 0.650)],
)
def test_middlebury(server, images, long_run, folder, dis_error):
    if not (images / folder).is_dir():
        pytest.skip(f"{folder} is not among the test images")
    first, second = ((images / folder / f"frame{n}.png").read_bytes() for n in (10, 11))
    truth = cv2.readOpticalFlow(str(images / folder / "flow10.flo"))
    for resolution, share in (None, 0.75), ("half", 1):
        send = server.op_everywhere if long_run else server.op
        actual = send("flow", first, parts={"next": second}, resolution=resolution).array()
        assert mean_error(actual, truth) < share * dis_error


@pytest.mark.parametrize(
    ("shift", "degrees", "zoom", "most"),
    [((0.3, -0.45), 0, 1, 0.03), ((-24, 13), 0, 1, 0.05), ((5, 2), 6, 1.05, 0.2)],
    ids=["subpixel", "far", "turned"],
)
def test_generated_motion_up_to_the_edges(server, shift, degrees, zoom, most):
    *frames, truth = moving_scene(shift, degrees, zoom)
    frames = [as_depth(frame) for frame in frames]
    actual = flow(server, *frames)
    assert (actual.shape, actual.dtype) == ((HEIGHT, WIDTH, 2), np.float32)
    assert mean_error(actual, truth) < min(most, mean_error(opencv_flow(*frames), truth))


def test_a_strip_follows_long_motion_along_itself(server):
    *frames, truth = moving_scene((21, 0), size=(500, 14))
    assert mean_error(flow(server, *map(as_depth, frames)), truth) < 0.1


def test_a_moving_object_keeps_its_outline(server):
    first, second, truth = moving_scene((-2, 1))
    thing = texture(70, 60, seed=1)
    first[40:100, 60:130], second[33:93, 69:139], truth[40:100, 60:130] = thing, thing, (9, -7)
    frames = as_depth(first), as_depth(second)
    actual = flow(server, *frames)
    assert np.abs(actual - truth)[46:94, 66:124].max() < 0.5
    assert mean_error(actual, truth) < mean_error(opencv_flow(*frames), truth)


def test_a_change_of_light(server):
    first, second, truth = moving_scene((7.5, -4.25))
    shadow = np.linspace(0.5, 1, WIDTH)
    for lit in second * 0.55 + 0.3, second * shadow, second.clip(0) ** 1.6:
        assert mean_error(flow(server, as_depth(first), as_depth(lit)), truth) < 0.07


@pytest.mark.parametrize(("resolution", "most"), [("full", 0.04), ("half", 0.09), ("quarter", 0.3)])
def test_each_resolution_gives_the_frames_own_pixels(server, resolution, most):
    *frames, truth = moving_scene((3.4, 1.7), zoom=1.01, size=(157, 123))
    assert mean_error(flow(server, *map(as_depth, frames), resolution=resolution), truth) < most


def test_large_frames_are_halved_by_default(server):
    first = np.tile(noise(80, 50, 1), (11, 10))
    parts = {"next": np.roll(first, 1, axis=1)}
    half = server.op("flow", first, parts=parts, resolution="half")
    assert server.op("flow", first, parts=parts).body == half.body


@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels):
    first, second, truth = moving_scene((2.5, -1.25), size=(61, 47))
    for depth, next_depth in zip(DTYPES, np.roll(list(DTYPES), channels), strict=True):
        frames = as_depth(np.dstack([first] * channels), depth), as_depth(second, next_depth)
        assert mean_error(flow(server, *frames), truth) < 0.05, (depth, next_depth)


@pytest.mark.parametrize(
    "units",
    [
        [("u16", 1023)] * 2,
        [("f32", 255)] * 2,
        [("f32", 1e-15)] * 2,
        [("f32", 1e12)] * 2,
        [("u8", 255), ("f32", 255)],
        [("u16", 4095), ("u8", 255)],
    ],
    ids=str,
)
def test_deep_frames_come_in_any_unit(server, units):
    *scenes, truth = moving_scene((2.5, -1.25), size=(61, 47))
    frames = [
        (scene.clip(0, 1) * white).astype(DTYPES[depth])
        for scene, (depth, white) in zip(scenes, units, strict=True)
    ]
    assert mean_error(flow(server, *frames), truth) < 0.05


def test_missing_data_does_not_set_the_unit(server):
    first, second, truth = moving_scene((2, 1))
    first[:, :30] = second[:, :30] = -9999
    assert mean_error(flow(server, first, second)[:, 100:], truth[:, 100:]) < 0.05


@pytest.mark.parametrize("size", [(1, 1), (1, 16383), (300, 2), (45, 38)])
def test_identical_and_flat_frames_do_not_move(server, size):
    pixels = noise(*size, 1)
    still = np.zeros((*size[::-1], 2), np.float32)
    for frames in (pixels, pixels), (pixels * 0, pixels * 0 + 200):
        assert np.array_equal(flow(server, *frames, resolution="half"), still)


def test_plain_areas_follow_their_surroundings(server):
    first, _, _ = moving_scene((0, 0))
    first[50:100, 70:130] = 0.5
    actual = flow(server, as_depth(first), as_depth(np.roll(first, 4, axis=1)))
    assert np.abs(actual[50:100, 70:130] - (4, 0)).max() < 0.3


def test_a_lone_object_on_black(server):
    first = np.zeros((120, 300), np.float32)
    first[20:50, 20:50] = texture(30, 30)
    actual = flow(server, first, np.roll(first, (2, 3), axis=(0, 1)))
    assert mean_error(actual[20:50, 20:50], np.array([3, 2])) < 0.1


@pytest.mark.long
def test_a_large_photo_with_long_motion(server, images):
    first = cv2.imread(str(images / "bench/flowers.jpg"), cv2.IMREAD_GRAYSCALE)
    frames = np.ascontiguousarray(first[:-90, 200:]), np.ascontiguousarray(first[90:, :-200])
    truth = np.array([200, -90])
    assert mean_error(flow(server, *frames), truth) < min(
        0.3, mean_error(opencv_flow(*frames), truth)
    )


def test_nan_and_infinity_spoil_only_their_own_place(server):
    first, second, truth = moving_scene((2, 1))
    first[20, 20], second[24, 30], second[15, 15] = np.nan, np.inf, -3e38
    actual = flow(server, first, second)
    assert np.isfinite(actual).all()
    assert np.median(np.abs(actual - truth)) < 0.03
    wild = np.random.default_rng(0).integers(0, 2**32, (2, 50, 60), np.uint32).view(np.float32)
    assert np.isfinite(flow(server, *wild)).all()


def test_turned_jpegs_and_earlier_steps(server):
    *frames, _ = moving_scene((6, 0))
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    first, second = (
        encode(np.dstack([as_depth(f)] * 3), "JPEG", quality=95, exif=exif) for f in frames
    )
    assert mean_error(flow(server, first, second), np.array([0, 6])) < 0.1
    ops = [{"op": "resize", "width": HEIGHT // 2}, {"op": "flow"}]
    smaller = server.pipeline_everywhere(ops, first, parts={"next": second}).array()
    assert smaller.shape == (WIDTH // 2, HEIGHT // 2, 2)
    assert mean_error(smaller, np.array([0, 3])) < 0.1


def test_drawing_gives_direction_as_hue_and_length_as_saturation(server):
    frames = [as_depth(frame) for frame in moving_scene((0, 0), zoom=1.06)[:2]]
    x, y = np.moveaxis(flow(server, *frames), 2, 0)
    drawn = flow(server, *frames, draw=True, max_motion=5)
    assert (drawn.shape, drawn.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
    hue, saturation, value = np.moveaxis(
        cv2.cvtColor(drawn / np.float32(255), cv2.COLOR_RGB2HSV), 2, 0
    )
    assert (value == 1).all()
    np.testing.assert_allclose(saturation, np.minimum(np.hypot(x, y) / 5, 1), atol=0.004)
    off = (hue - np.degrees(np.arctan2(y, x)) + 180) % 360 - 180
    assert np.abs(off[saturation > 0.3]).max() < 3

    saturated = (flow(server, *frames, draw=True).min(axis=2) == 0).mean()
    assert 0.001 < saturated < 0.02
    assert (flow(server, frames[0], frames[0], draw=True) == 255).all()


def test_a_drawing_takes_any_format_and_the_array_none(server):
    frames = [encode(as_depth(f), "JPEG") for f in moving_scene((3, 0), size=(64, 48))[:2]]
    parts = {"next": frames[1]}
    for asked, expected in (None, "JPEG"), ("png", "PNG"), ("webp", "WEBP"):
        reply = server.op("flow", frames[0], parts=parts, draw=True, format=asked)
        assert Image.open(io.BytesIO(reply.body)).format == expected
        assert np.median(decode(reply.body), axis=(0, 1)) == pytest.approx([255, 0, 0], abs=25)
    step = server.pipeline([{"op": "flow", "draw": True}], frames[0], parts, format="webp")
    assert step.body == reply.body
    problem = server.op("flow", frames[0], parts=parts, format="png").problem(
        400, "invalid_request"
    )
    assert "draw=true" in problem["detail"]


def test_the_array_and_its_drawing_as_outputs_and_as_a_stack(server):
    first, second = (as_depth(frame) for frame in moving_scene((3, 0), size=(40, 30))[:2])
    steps = [{"op": "flow"}]
    outputs = [{"name": "array", "ops": steps}, {"name": "drawn", "ops": steps, "draw": True}]
    parts = {"next": second, "outputs": outputs}
    reply = server.job("/v1/pipeline", first, parts=parts, format="png").expect()
    for options in {}, {"draw": True, "format": "png"}:
        assert (
            server.op("flow", first, parts={"next": second}, **options).expect().body in reply.body
        )
    stack = server.batch(steps, [first, second], {"next": second}, stack=True).array()
    assert np.array_equal(stack, [flow(server, first, second), np.zeros((30, 40, 2))])


def test_an_animation_gives_its_first_frame(server):
    first, second = (as_depth(frame) for frame in moving_scene((3, 0), size=(64, 48))[:2])
    clip = encode(first, "PNG", save_all=True, append_images=[Image.fromarray(255 - first)])
    for draw in False, True:
        expected = flow(server, first, second, draw=draw)
        assert np.array_equal(flow(server, clip, second, draw=draw, format="npy"), expected)


def test_bad_requests(server):
    pixels = noise(20, 20)
    for parts in {}, {"next": noise(20, 21)}:
        assert (
            server.op("flow", pixels, parts=parts).problem(400, "invalid_request")["param"]
            == "next"
        )
    reply = server.pipeline([{"op": "flow"}, {"op": "flip"}], pixels, {"next": pixels})
    assert "last step" in reply.problem(400, "invalid_request")["detail"]
