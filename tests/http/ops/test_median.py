"""median gives OpenCV's pixels, and a sort's where OpenCV has no answer."""

import cv2
import numpy as np
import pytest

from harness import DTYPES, noise, photo


def median(server, pixels, size):
    return server.op_everywhere("median", pixels, size=size).array()


def by_sorting(pixels, size):
    margins = [(size // 2, size // 2)] * 2 + [(0, 0)] * (pixels.ndim - 2)
    padded = np.pad(pixels, margins, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))
    return np.sort(windows.reshape(*pixels.shape, -1))[..., size * size // 2]


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    pixels = noise(41, 35, channels, depth)
    for size in 1, 3, 5:
        assert np.array_equal(median(server, pixels, size), cv2.medianBlur(pixels, size)), size
    assert np.array_equal(median(server, pixels, 7), by_sorting(pixels, 7))


@pytest.mark.parametrize("size", [7, 9, 17, 51, 255])
def test_large_windows(server, size):
    """Wider than the CPU's strips. The median of black and white noise leaps over all levels."""
    width, height = (530, 70) if size < 100 else (40, 30)
    for pixels in photo(width, height)[..., 1].copy(), noise(width, height, 1) // 128 * 255:
        assert np.array_equal(median(server, pixels, size), cv2.medianBlur(pixels, size))


@pytest.mark.parametrize("depth", ["u8", "s16", "f32"])
def test_images_smaller_than_the_window(server, depth):
    for width, height, size in (
        (1, 1, 3),
        (1, 1, 9),
        (2, 3, 5),
        (4, 9, 31),
        (1, 16383, 7),
        (33, 1, 5),
    ):
        pixels = noise(width, height, 1, depth)
        assert np.array_equal(median(server, pixels, size), by_sorting(pixels, size))


@pytest.mark.parametrize("size", [3, 5, 7])
def test_nan_is_least(server, size):
    values = np.float32([np.nan, -np.inf, -3e38, -1, 1e-42, 2, np.inf])
    ranks = np.random.default_rng(0).integers(0, 3, (12, 30)) + np.arange(30) // 5 - 1
    ranks = ranks.clip(0)
    np.testing.assert_array_equal(
        median(server, values[ranks], size), values[by_sorting(ranks, size)]
    )


@pytest.mark.parametrize(("depth", "size", "words"), [("u8", 4, "odd"), ("u16", 33, "at most 31")])
def test_sizes_that_are_refused(server, depth, size, words):
    problem = server.op("median", noise(8, 8, 1, depth), size=size).json(400)
    assert problem["param"] == "size" and words in problem["detail"]
