"""morphology gives OpenCV's pixels."""

import cv2
import numpy as np
import pytest

from harness import DTYPES, noise

KINDS = "erode", "dilate", "open", "close", "gradient", "tophat", "blackhat"
SHAPES = "rect", "ellipse", "cross"


def opencv(pixels, kind, size, shape):
    element = cv2.getStructuringElement(getattr(cv2, f"MORPH_{shape.upper()}"), (size, size))
    return cv2.morphologyEx(pixels, getattr(cv2, f"MORPH_{kind.upper()}"), element)


def check(server, pixels, kind, size, shape):
    actual = server.op_everywhere("morphology", pixels, kind=kind, size=size, shape=shape).array()
    expected = opencv(pixels, kind, size, shape)
    if pixels.shape[2:] in ((2,), (4,)) and kind in KINDS[4:]:
        expected[..., -1] = pixels[..., -1]
    assert actual.dtype == pixels.dtype
    assert np.array_equal(actual, expected), (pixels.shape, kind, size, shape)


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_kind_depth_and_channel_count(server, channels, depth):
    for i, kind in enumerate(KINDS):
        check(server, noise(37, 19, channels, depth), kind, 2 + i, SHAPES[(i + channels) % 3])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_size_has_opencvs_outline(server, shape, long_run):
    """Dots in the middle and near the corners each grow into the window, whole or cut off."""
    for size in range(1, 140) if long_run else [*range(1, 12), 14, 27, 28, 40, 83]:
        dots = np.zeros((2 * size + 3, 2 * size + 6), np.uint8)
        dots[size, size], dots[0, 1], dots[-2, -1] = 100, 200, 255
        check(server, dots, "dilate", size, shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_images_smaller_than_the_window(server, shape):
    for width, height, size in (1, 1, 4), (2, 9, 12), (23, 3, 30), (1, 16383, 6), (300, 2, 501):
        check(server, noise(width, height, 1), "gradient", size, shape)


def test_the_default_removes_specks_and_keeps_the_rest(server):
    kept = np.zeros((20, 20), np.uint8)
    kept[3:9, 4:7] = 255
    specked = kept.copy()
    specked[14:16, 10:19] = 255
    assert np.array_equal(server.op_everywhere("morphology", specked).array(), kept)


def test_nan_is_left_out(server):
    nan, inf = np.nan, np.inf
    row = np.array([[nan, nan, nan, -2, inf, nan, 1e-42, -inf]], np.float32)
    for kind, expected in [
        ("erode", [nan, nan, -2, -2, -2, 1e-42, -inf, -inf]),
        ("dilate", [nan, nan, -2, inf, inf, inf, 1e-42, 1e-42]),
        ("gradient", [nan, nan, 0, inf, inf, inf, inf, inf]),
    ]:
        actual = server.op_everywhere("morphology", row, kind=kind).array()
        np.testing.assert_array_equal(actual, np.float32([expected]))


def test_a_band_is_filtered_like_grey(server):
    pixels = noise(9, 7, 2, "u16")
    reply = server.op_everywhere("morphology", pixels, kind="gradient", alpha="false")
    assert np.array_equal(reply.array(), opencv(pixels, "gradient", 3, "rect"))
