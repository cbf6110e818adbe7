"""undistort follows the lens model in float64, and OpenCV's conventions."""

import cv2
import numpy as np
import pytest

from filter_checks import assert_within_one_level, picture
from harness import DTYPES, noise
from warp_reference import sampled

CAMERA = [70, 72, 41.5, 28.25]
DISTORTION = [0.21, -0.08, 0.004, -0.007, 0.03]


def distorted_positions(width, height, camera, distortion):
    fx, fy, cx, cy = camera
    k1, k2, p1, p2, k3 = distortion
    rows, columns = np.mgrid[:height, :width]
    x, y = (columns - cx) / fx, (rows - cy) / fy
    r2 = x * x + y * y
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    return (
        fx * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) + cx,
        fy * (y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)) + cy,
    )


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_within_a_level_of_float64(server, channels, depth):
    pixels = picture(83, 57, channels, depth)
    reply = server.op_everywhere("undistort", pixels, camera=CAMERA, distortion=DISTORTION)
    expected = sampled(pixels, *distorted_positions(83, 57, CAMERA, DISTORTION))
    assert_within_one_level(reply.array(), expected)
    assert "Kiln-Transform" not in reply.headers


def test_positions_are_within_a_thousandth_of_a_pixel(server):
    camera, distortion = [4100.3, 4090.7, 4011.9, 1.3], [-0.31, 0.09, 0, -0.002, -0.02]
    x, _ = distorted_positions(8000, 3, camera, distortion)
    assert np.abs(x - np.arange(8000)).max() > 900
    triangle = np.tile(np.abs(np.arange(8000, dtype=np.float32) % 16 - 8), (3, 1))
    reply = server.op_everywhere("undistort", triangle, camera=camera, distortion=distortion)
    assert np.abs(reply.array() - np.abs(x % 16 - 8)).max() < 0.001


def test_the_convention_is_opencvs(server):
    pixels = cv2.GaussianBlur(noise(83, 57), (0, 0), 1.5)
    fx, fy, cx, cy = CAMERA
    barrel = [-0.21, 0.05, 0.004, -0.007]
    expected = cv2.undistort(
        pixels, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(barrel)
    )
    actual = server.op_everywhere("undistort", pixels, camera=CAMERA, distortion=barrel).array()
    np.testing.assert_allclose(actual, expected, atol=1)


def test_filter_and_border(server):
    pixels, sampling = noise(83, 57), {"filter": "cubic", "border": "mirror"}
    reply = server.op_everywhere(
        "undistort", pixels, camera=CAMERA, distortion=DISTORTION, **sampling
    )
    expected = sampled(pixels, *distorted_positions(83, 57, CAMERA, DISTORTION), **sampling)
    assert_within_one_level(reply.array(), expected)


@pytest.mark.parametrize("size", [(1, 1), (1, 16383), (40, 30)])
def test_no_distortion_and_an_absurd_one(server, size):
    pixels = noise(*size, 1, "f32")
    same = server.op_everywhere("undistort", pixels, camera=CAMERA, distortion=0)
    assert np.array_equal(same.array(), pixels)
    far = server.op_everywhere("undistort", pixels, camera=[1, 1, 1e7, -1e7], distortion=[1e6] * 5)
    assert not far.array().any()


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("camera", None),
        ("camera", "70,70,40"),
        ("camera", "0,70,40,30"),
        ("distortion", None),
        ("distortion", "0,0,0,0,0,0,0,0"),
    ],
)
def test_bad_parameters(server, param, value):
    params = {"camera": CAMERA, "distortion": DISTORTION, param: value}
    assert (
        server.op("undistort", noise(4, 4), **params).problem(400, "invalid_request")["param"]
        == param
    )
