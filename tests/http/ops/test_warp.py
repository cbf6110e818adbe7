"""warp and rotate stay within a level of float64, and crop is exact."""

import itertools
import math

import cv2
import numpy as np
import pytest

from filter_checks import assert_within_one_level, picture
from harness import DTYPES, noise
from warp_reference import sampled, source_positions

AFFINE = [0.9, 0.31, -4.2, -0.27, 1.13, 7.7]
PERSPECTIVE = [1.2, 0.1, -3, 0.05, 1.1, 2.5, 0.004, -0.003, 1]


def warped(pixels, matrix, width, height, **sampling):
    return sampled(pixels, *source_positions(matrix, width, height), **sampling)


def check_warp(server, pixels, matrix, width, height, **sampling):
    reply = server.op_everywhere(
        "warp", pixels, matrix=matrix, width=width, height=height, **sampling
    )
    actual = reply.array()
    assert actual.dtype == pixels.dtype
    expected = warped(pixels, matrix, width, height, **sampling)
    assert_within_one_level(actual, expected, f"{matrix} {sampling}")


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    check_warp(server, picture(1, 1, channels, depth), [3, 0, 2, 0, 3, 2], 6, 5)
    for matrix in (AFFINE, PERSPECTIVE):
        check_warp(server, picture(131, 45, channels, depth), matrix, 141, 50)


@pytest.mark.parametrize(
    "matrix",
    [
        [1.0001, 0.3, -0.123, 1e-5, 0.9, 0.4],
        [1.0301, 0.3, -0.123, 1e-5, 0.9, 0.4, 5e-7, 1e-4, 1],
    ],
    ids=["affine", "perspective"],
)
def test_positions_are_precise_across_the_longest_side(server, matrix):
    pixels = noise(65535, 4, 1, "u16")
    check_warp(server, pixels, matrix, 65535, 4)
    swap = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])
    turned = swap @ np.reshape([*matrix, 0, 0, 1][:9], (3, 3)) @ swap
    check_warp(server, pixels.T, turned.ravel().tolist(), 4, 65535)


@pytest.mark.parametrize(
    "matrix",
    [
        [1, 0, 0, 0, 1, 0, 0.0625, 0, 1],
        [1, 0, 20, 0, 1, 20, 0.04, 0.03, -1],
        [-1e9 * number for number in PERSPECTIVE],
        [1e-9 * number for number in PERSPECTIVE],
        [1e6, 0, -3e6, 0, 1e6, -2e6],
        [1e-6, 0, 3, 0, 1e-6, 2],
        [1, 0, 4e9, 0, 1, 0],
    ],
    ids=["horizon", "behind", "scaled up", "scaled down", "huge", "tiny", "far"],
)
def test_extreme_matrices(server, matrix):
    check_warp(server, noise(40, 30, 1, "u16"), matrix, 40, 30)


@pytest.mark.parametrize("matrix", [AFFINE, PERSPECTIVE], ids=["affine", "perspective"])
def test_the_convention_is_opencvs(server, matrix):
    pixels = cv2.GaussianBlur(noise(80, 60), (0, 0), 2)
    square = np.reshape([*matrix, 0, 0, 1][:9], (3, 3))
    actual = server.op_everywhere("warp", pixels, matrix=matrix).array()
    # OpenCV rounds positions to 1/32 of a pixel, which shows at the black edge.
    np.testing.assert_allclose(actual, cv2.warpPerspective(pixels, square, (80, 60)), atol=5)


@pytest.mark.parametrize("filter", ["linear", "cubic", "nearest"])
def test_filters_and_borders(server, filter):
    matrix = [2.13, 0.41, 19.07, -0.37, 1.93, 17.21, 0.0021, -0.0013, 1]
    borders = ["background", "replicate", "mirror", "wrap"]
    for i, (channels, depth) in enumerate(itertools.product(range(1, 5), DTYPES)):
        pixels = picture(23, 11, channels, depth)
        if channels % 2 == 0:  # the cubic's negative lobes cancel an alpha that is noise
            pixels[..., -1] = np.maximum(pixels[..., -1], pixels[..., -1].max() / 2)
        check_warp(server, pixels, matrix, 90, 50, filter=filter, border=borders[(i + i // 4) % 4])
    for border in borders:
        check_warp(server, noise(1, 1, 3), matrix, 30, 30, filter=filter, border=border)


@pytest.mark.parametrize(
    ("border", "mode"),
    [
        ("replicate", cv2.BORDER_REPLICATE),
        ("mirror", cv2.BORDER_REFLECT_101),
        ("wrap", cv2.BORDER_WRAP),
    ],
)
def test_cubic_and_the_borders_are_opencvs(server, border, mode):
    pixels, matrix = noise(40, 30), np.array([[1, 0, 9.25], [0, 1, -6.5]])
    reply = server.op_everywhere(
        "warp", pixels, matrix=matrix.ravel().tolist(), filter="cubic", border=border
    )
    expected = cv2.warpAffine(pixels, matrix, (40, 30), flags=cv2.INTER_CUBIC, borderMode=mode)
    np.testing.assert_allclose(reply.array(), expected, atol=1)


@pytest.mark.parametrize("tilt", [0, 1e-9])
def test_replicate_takes_the_nearer_side_however_far(server, tilt):
    pixels = np.array([[10, 200]], np.uint8)
    for shift, level in (4e6, 10), (-4e6, 200):
        matrix = [1, 0, shift, 0, 1, 0, tilt, 0, 1]
        reply = server.op_everywhere("warp", pixels, matrix=matrix, border="replicate")
        assert reply.array().tolist() == [[level, level]]


def test_a_background_that_cannot_show_is_refused(server):
    reply = server.op("warp", noise(4, 4), matrix=AFFINE, border="mirror", background="red")
    assert reply.problem(400, "invalid_request")["param"] == "background"


@pytest.mark.parametrize("filter", ["linear", "cubic", "nearest"])
def test_whole_pixel_moves_are_exact_even_beside_nan(server, filter):
    pixels = noise(9, 7, 1, "f32")
    pixels[2, 3], pixels[4, 4] = np.nan, np.inf
    actual = server.op_everywhere(
        "warp", pixels, matrix=[1, 0, 2, 0, 1, 1], width=11, height=8, filter=filter
    )
    np.testing.assert_array_equal(actual.array(), np.pad(pixels, ((1, 0), (2, 0))))


def test_white_beside_transparent_black_stays_white(server):
    pixels = np.array([[[255] * 4, [0] * 4]], np.uint8)
    actual = server.op_everywhere("warp", pixels, matrix=[1, 0, -0.5, 0, 1, 0], width=1).array()
    assert actual.tolist() == [[[255, 255, 255, 128]]]


def test_background(server):
    for channels in (3, 4):
        pixels = noise(20, 20, channels)
        actual = server.op_everywhere("rotate", pixels, angle=45, background="10203080").array()
        assert actual[0, 0].tolist() == [16, 32, 48, 128]


@pytest.mark.parametrize(
    "matrix",
    [None, "1,0,0,0,1", "1,2,3,2,4,6", "0.1,0.2,0,0.3,0.6,0", "1,0,nan,0,1,0", "1e-30,0,0,0,1,0"],
)
def test_bad_matrices(server, matrix):
    problem = server.op("warp", noise(4, 4), matrix=matrix).problem(400, "invalid_request")
    assert problem["param"] == "matrix"


def test_results_past_the_limits(server):
    server.op("warp", noise(4, 4), matrix=AFFINE, width=2**31 - 1).problem(413, "too_large")
    server.op("rotate", noise(60000, 1, 1), angle=45).problem(413, "too_large")


@pytest.mark.parametrize("depth", DTYPES)
def test_quarter_turns_are_exact(server, depth):
    for channels, angle in zip([1, 2, 3, 4, 3, 1], [90, 180, 270, -90, 720, 450], strict=True):
        pixels = noise(37, 11, channels, depth)
        actual = server.op_everywhere("rotate", pixels, angle=angle).array()
        assert np.array_equal(actual, np.rot90(pixels, -angle // 90))


@pytest.mark.parametrize("expand", [True, False])
@pytest.mark.parametrize("angle", [30, -100.5, 0.01, 90])
def test_rotate_turns_clockwise_about_the_centre(server, angle, expand):
    pixels = noise(61, 40, 3, "u16")
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    size = np.ceil(np.abs([[cos, sin], [sin, cos]]) @ (61, 40) - 1e-9) if expand else (61, 40)
    matrix = cv2.getRotationMatrix2D((30, 19.5), -angle, 1)
    matrix[:, 2] += (np.array(size) - (61, 40)) / 2
    actual = server.op_everywhere("rotate", pixels, angle=angle, expand=expand).array()
    assert_within_one_level(actual, warped(pixels, matrix.ravel(), int(size[0]), int(size[1])))


@pytest.mark.parametrize("depth", DTYPES)
def test_crop_at_every_alignment(server, depth):
    for channels, x in itertools.product(range(1, 5), range(5)):
        pixels = noise(30, 6, channels, depth)
        actual = server.op_everywhere("crop", pixels, x=x, y=1, width=1 + 5 * x, height=4).array()
        assert np.array_equal(actual, pixels[1:5, x : 1 + 6 * x])


def test_crop_runs_to_the_edges_by_default(server):
    pixels = noise(30, 6)
    assert np.array_equal(server.op_everywhere("crop", pixels, x=29, y=2).array(), pixels[2:, 29:])


@pytest.mark.parametrize(
    ("param", "params"),
    [
        ("x", {"x": 30}),
        ("y", {"y": -1}),
        ("width", {"x": 1, "width": 30}),
        ("width", {"width": 0}),
        ("height", {"y": 5, "height": 2**31 - 1}),
    ],
)
def test_a_crop_outside_the_image(server, param, params):
    assert (
        server.op("crop", noise(30, 6), **params).problem(400, "invalid_request")["param"] == param
    )
