"""warp flattens a quad, and does not alias where it shrinks."""

import cv2
import numpy as np
import pytest

from filter_checks import assert_within_one_level, picture
from harness import DTYPES, noise
from warp_reference import sampled, source_positions

QUAD = [12.5, 8, 71, 11.25, 75, 52, 6, 55]


def transform_of(reply):
    return np.array(reply.headers["Kiln-Transform"].split(","), float).reshape(3, 3)


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ({}, (70, 48)),
        ({"width": 140}, (140, 97)),
        ({"height": 20}, (29, 20)),
        ({"width": 9, "height": 50}, (9, 50)),
    ],
)
def test_the_corners_land_on_the_corner_pixels(server, size, expected):
    pixels = noise(80, 60, 3, "u16")
    reply = server.op_everywhere("warp", pixels, quad=QUAD, antialias=False, **size)
    right, bottom = np.subtract(expected, 1)
    matrix = transform_of(reply)
    landed = cv2.perspectiveTransform(np.reshape(QUAD, (1, 4, 2)), matrix)[0]
    np.testing.assert_allclose(
        landed, [[0, 0], [right, 0], [right, bottom], [0, bottom]], atol=1e-6
    )
    reference = sampled(pixels, *source_positions(matrix.ravel(), *expected))
    assert_within_one_level(reply.array(), reference)


def test_the_images_own_corners_give_the_image(server):
    pixels = noise(37, 23)
    corners = [0, 0, 36, 0, 36, 22, 0, 22]
    assert np.array_equal(server.op_everywhere("warp", pixels, quad=corners).array(), pixels)
    turned = server.op_everywhere("warp", pixels, quad=corners[2:] + corners[:2]).array()
    assert np.array_equal(turned, np.rot90(pixels))


@pytest.mark.parametrize(
    ("quad", "cause"),
    [
        ("0,0,9,0,0,9,9,9", "cross"),
        ("0,0,0,9,9,9,9,0", "anticlockwise"),
        ("0,0,9,0,3,3,0,9", "not convex"),
        ("0,0,9,0,9,0,0,9", "one place"),
        ("0,0,4,4,9,9,0,9", "one line"),
        ("0,0,9,0,9,9", "8 numbers"),
    ],
)
def test_bad_quads(server, quad, cause):
    problem = server.op("warp", noise(10, 10), quad=quad).problem(400, "invalid_request")
    assert problem["param"] == "quad"
    assert cause in problem["detail"]


def test_a_quad_with_a_matrix_or_past_the_limits(server):
    server.op("warp", noise(9, 9), quad=QUAD, matrix="1,0,0,0,1,0").problem(400, "invalid_request")
    server.op("warp", noise(9, 9), quad="0,0,1e6,0,1e6,9,0,9").problem(413, "too_large")
    server.op("warp", noise(9, 9), quad="0,0,1,0,1,1e6,0,1e6", width=2**31 - 1).problem(
        413, "too_large"
    )


def stripes_on_a_ramp():
    rows, columns = np.mgrid[:300, :400]
    ramp = 60 + 0.2 * columns + 0.15 * rows
    return ramp, np.rint(ramp + 25 * np.sin(columns * 2.1) + 25 * np.sin(rows * 1.7)).astype(
        np.uint8
    )


@pytest.mark.parametrize(
    "params",
    [
        {"quad": [60, 20, 330, 30, 390, 280, 10, 270], "width": 70},
        {"quad": [60, 20, 330, 30, 390, 280, 10, 270], "width": 23, "filter": "cubic"},
        {"matrix": [0.13, 0.03, 50, -0.03, 0.13, 60], "antialias": True},
    ],
)
def test_shrinking_leaves_the_shading_and_no_moire(server, params):
    ramp, pixels = stripes_on_a_ramp()

    def worst_error(**more):
        reply = server.op_everywhere("warp", pixels, **params | more)
        actual = reply.array()
        x, y = source_positions(transform_of(reply).ravel(), *actual.shape[::-1])
        inside = (x > 40) & (x < 360) & (y > 40) & (y < 260)
        inside[:2] = inside[-2:] = inside[:, :2] = inside[:, -2:] = False
        return np.abs(actual - sampled(ramp, x, y))[inside].max()

    assert worst_error() < 4
    assert worst_error(antialias=False) > 30


def test_nothing_from_beyond_a_shrunken_quad_shows(server):
    desk = np.zeros((200, 300), np.uint8)
    desk[20:180, 30:270] = 255
    for size in {"width": 31}, {"width": 1, "height": 1}, {"width": 2, "height": 400}:
        reply = server.op_everywhere(
            "warp", desk, quad=[30, 20, 269, 20, 269, 179, 30, 179], **size
        )
        assert (reply.array() == 255).all()


@pytest.mark.parametrize("depth", DTYPES)
def test_antialiasing_at_every_layout_and_extreme(server, depth):
    matrices = (
        [1e-6, 0, 3, 0, 1e-6, 2],
        [1, 0, 0, 0, 1, 0, 0.0625, 0, 1],
        [1e-4, 0, 0, 0, 9, 0],
        [0.3, 0, 0, 0, 0.3, 0],
    )
    for channels, matrix in enumerate(matrices, 1):
        for size in (33, 21), (1, 1), (1, 16383):
            pixel = picture(3, 3, channels, depth)[:1, 2:]
            flat = np.ascontiguousarray(np.broadcast_to(pixel, (*size[::-1], *pixel.shape[2:])))
            reply = server.op_everywhere(
                "warp", flat, matrix=matrix, antialias=True, border="replicate"
            )
            assert_within_one_level(reply.array(), flat.astype(float))
