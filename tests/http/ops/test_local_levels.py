"""threshold by mean and Gaussian, and equalize by tiles, against OpenCV and float64."""

import cv2
import numpy as np
import pytest
from PIL import Image

from harness import DTYPES, decode, encode, full_scale, noise, photo, tar_files

SIZES = (1, 1), (2, 7), (40, 1), (1, 16383), (67, 45), (600, 37)


def threshold(server, pixels, **params):
    return server.op_everywhere("threshold", pixels, **params).array()


def local_means(gray, method, block):
    weights = cv2.getGaussianKernel(block, 0) if method == "gaussian" else np.ones(block) / block
    return cv2.sepFilter2D(
        gray.astype(float), -1, weights, weights, borderType=cv2.BORDER_REPLICATE
    )


@pytest.mark.parametrize("block", [3, 5, 7, 9, 11, 51, 401])
def test_against_opencv(server, block):
    """Faint noise puts many pixels right at their threshold."""
    for i, size in enumerate(SIZES):
        gray = noise(*size, 1) // (40 if i % 2 else 1) + np.uint8(240 * (i % 2))
        offset, invert = [(2, False), (-1.5, True), (0.5, False)][(i + block // 2) % 3]
        kind = cv2.THRESH_BINARY_INV if invert else cv2.THRESH_BINARY
        params = {"block": block, "offset": offset, "invert": invert}
        expected = cv2.adaptiveThreshold(gray, 255, cv2.ADAPTIVE_THRESH_MEAN_C, kind, block, offset)
        assert np.array_equal(threshold(server, gray, method="mean", **params), expected), size

        expected = cv2.adaptiveThreshold(
            gray, 255, cv2.ADAPTIVE_THRESH_GAUSSIAN_C, kind, block, offset
        )
        differs = threshold(server, gray, method="gaussian", **params) != expected
        if differs.any():
            assert np.all(abs(local_means(gray, "gaussian", block)[differs] % 1 - 0.5) < 0.001), (
                size
            )


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    """The default block is 15 at this size, and the default offset follows the depth."""
    pixels = noise(37, 19, channels, depth)
    gray = np.atleast_3d(server.op("gray", pixels).array())[..., 0]
    white = full_scale(pixels.dtype)
    offset = 12 / 255 * (65535 if depth == "s16" else white)
    alpha = np.atleast_3d(threshold(server, pixels, value=0))[..., 1:]
    for method in "mean", "gaussian":
        means = local_means(gray, method, 15)
        excess = gray - (means if depth == "f32" else np.rint(means)) + offset
        actual = np.atleast_3d(threshold(server, pixels, method=method))
        clear = abs(excess) > 1e-6 if depth == "f32" else abs(means % 1 - 0.5) > white * 1e-6
        assert np.array_equal(actual[..., 0][clear], (excess > 0)[clear] * 255)
        assert np.array_equal(actual[..., 1:], alpha)

    if depth != "u8":
        gray = server.op("levels", gray, depth="u8").array()
    actual = np.atleast_3d(server.op_everywhere("equalize", pixels, clip=9, tiles=2).array())
    assert abs(actual[..., 0] - cv2.createCLAHE(9, (2, 2)).apply(gray).astype(int)).max() <= 1
    assert np.array_equal(actual[..., 1:], alpha)


def test_a_large_block_rounds_its_mean_as_opencv_does(server):
    """Many of these means lie within a float's error of a half."""
    gray = noise(400, 300, 1) // 128 + np.uint8(220)
    expected = cv2.adaptiveThreshold(
        gray, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 201, 0
    )
    assert np.array_equal(threshold(server, gray, method="mean", block=201, offset=0), expected)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_jpeg_gives_its_luma_upright(server, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    jpeg = encode(noise(70, 45), "JPEG", exif=exif)
    luma = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    expected = threshold(server, luma, method="mean")
    assert np.array_equal(threshold(server, jpeg, method="mean"), expected)

    outputs = [{"name": "page", "ops": [{"op": "threshold", "method": "mean"}]}, {"name": "photo"}]
    reply = server.job(
        "/v1/pipeline", jpeg, parts={"outputs": outputs}, headers={"Accept": "application/x-tar"}
    )
    page, picture = map(decode, tar_files(reply).values())
    assert np.array_equal(page, expected) and picture.shape == (*luma.shape, 3)


def test_the_default_block_follows_the_size(server):
    gray = noise(500, 400, 1)
    expected = cv2.adaptiveThreshold(
        gray, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 25, 12
    )
    assert np.array_equal(threshold(server, gray, method="mean"), expected)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_the_default_offset_follows_the_bits_that_u16_uses(server, bits):
    page = 200 + noise(60, 40, 1) // 32
    page[10:30:4, 5:55] = 150
    deep = page.astype(np.uint16) << (bits - 8)
    for method in "mean", "gaussian":
        assert np.array_equal(threshold(server, deep, method=method) == 0, page == 150)
    assert threshold(server, deep, method="mean", offset=60 << (bits - 8)).all()


def test_nan_blackens_only_its_blocks(server):
    gray = np.ones((9, 12), np.float32)
    gray[4, 4] = np.nan
    expected = np.full(gray.shape, 255)
    expected[3:6, 3:6] = 0
    assert np.array_equal(threshold(server, gray, method="mean", block=3), expected)


@pytest.mark.parametrize("depth", ["u8", "u16"])
@pytest.mark.parametrize("params", [{}, {"method": "otsu"}, {"value": 99}])
def test_invert_swaps_grey_and_keeps_alpha(server, params, depth):
    pixels = noise(21, 9, 2, depth)
    expected = threshold(server, pixels, **params) ^ np.uint8([255, 0])
    assert np.array_equal(threshold(server, pixels, invert=True, **params), expected)


@pytest.mark.parametrize(("clip", "tiles"), [(2, 8), (0, 3), (0.01, 1), (40, 5), (3.5, 64)])
def test_clahe_against_opencv(server, clip, tiles):
    """The tiles divide both sides, one or none, and may outnumber the pixels."""
    for size in *SIZES[:4], (160, 120), (160, 123), (323, 301):
        gray = photo(*size)[..., 1] // 2 + 30 if min(size) > 9 else noise(*size, 1)
        actual = server.op_everywhere("equalize", gray, clip=clip, tiles=tiles).array()
        errors = abs(actual - cv2.createCLAHE(clip, (tiles, tiles)).apply(gray).astype(int))
        assert errors.max() <= 1 and errors.mean() <= 0.001, size


@pytest.mark.parametrize(
    ("name", "params", "blamed"),
    [
        ("threshold", {"method": "mean", "block": 10}, "block"),
        ("threshold", {"block": 11}, "block"),
        ("threshold", {"method": "otsu", "offset": 2}, "offset"),
        ("threshold", {"method": "mean", "value": 2}, "value"),
        ("equalize", {"tiles": 4}, "tiles"),
    ],
)
def test_parameters_that_would_be_ignored_are_refused(server, name, params, blamed):
    assert server.op(name, noise(8, 8), **params).json(400)["param"] == blamed
