"""components gives OpenCV's statistics, and finds the objects in a photo."""

import cv2
import numpy as np
import pytest

from harness import DTYPES, encode, noise
from scan_scenes import as_jpeg, parts_photo

FIELDS = "x", "y", "width", "height", "area", "center_x", "center_y"


def components(server, image, **params):
    return server.op_everywhere("components", image, **params).json()


def rows_of(result):
    rows = [[component[name] for name in FIELDS] for component in result["components"]]
    return np.float32(rows).reshape(-1, len(FIELDS))


def opencv(mask, connectivity=8):
    _, labels, stats, centers = cv2.connectedComponentsWithStats(
        np.uint8(mask), connectivity=connectivity
    )
    numbers, firsts = np.unique(labels, return_index=True)
    order = numbers[np.lexsort([firsts, -stats[numbers, cv2.CC_STAT_AREA]])]
    return np.float32(np.hstack([stats, centers])[order[order > 0]])


def spiral(side):
    y, x = np.mgrid[:side, :side]
    ring = np.minimum(np.minimum(x, y), side - 1 - np.maximum(x, y))
    return (ring % 2 == 0) ^ ((y == x + 1) & (x < side // 2 - 1))


def hard_masks():
    y, x = np.mgrid[:70, :131]
    yield from (noise(131, 70, 1, seed=level) < level for level in (30, 105, 152, 230))
    yield from (spiral(101), ~spiral(96), (x + y) % 2 == 0, (x + y) % 3 == 0, (x - y) % 32 == 0)
    yield from ((x % 2 == 0) | (y == 69), (y % 2 == 0) | (x == y // 2 % 2 * 130), x < 0, x >= 0)
    for size in (1, 1), (1, 16383), (16383, 1), (32, 5), (33, 5), (64, 9):
        yield noise(*size, 1) < 170


@pytest.mark.parametrize("connectivity", [4, 8])
def test_hard_masks(server, connectivity):
    for i, mask in enumerate(hard_masks()):
        result = components(server, np.uint8(mask), connectivity=connectivity)
        expected = opencv(mask, connectivity)
        assert np.array_equal(rows_of(result), expected), i
        assert (result["count"], result["truncated"]) == (len(expected), False)


def test_sums_beyond_32_bits(server):
    (row,) = rows_of(components(server, np.ones((3, 60000), np.uint8)))
    assert row.tolist() == [0, 0, 60000, 3, 180000, 29999.5, 1]


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    pixels = np.atleast_3d(noise(45, 19, channels, depth))
    pixels[noise(45, 19, 1, seed=1) < 150, : 1 if channels < 3 else 3] = 0
    shows = True
    if channels in (2, 4):
        pixels[5:9, :, -1] = 0
        shows = pixels[..., -1] > 0
    gray, split = (
        np.atleast_3d(server.op(op, pixels).array())[..., 0] for op in ("gray", "threshold")
    )
    for foreground, mask in ("auto", gray != 0), ("light", split > 0), ("dark", split == 0):
        result = components(server, pixels, foreground=foreground)
        assert np.array_equal(rows_of(result), opencv(mask & shows)), foreground


@pytest.mark.parametrize("foreground", ["nonzero", "dark"])
def test_nan_is_background(server, foreground):
    row = np.float32([[-1, np.nan, -np.inf, 0, 0, np.nan, 9]])
    lefts = sorted(rows_of(components(server, row, foreground=foreground))[:, 0])
    assert lefts == ([0, 2, 6] if foreground == "nonzero" else [0, 2])


def test_limits(server):
    mask = noise(150, 90, 1) < 80
    expected = opencv(mask)
    large = expected[expected[:, 4] >= 5]
    assert np.array_equal(rows_of(components(server, np.uint8(mask), min_area=5)), large)
    result = components(server, np.uint8(mask), min_area=5, max_components=40)
    assert np.array_equal(rows_of(result), large[:40])
    assert (result["count"], result["truncated"]) == (len(large), True)
    assert (
        server.op("components", np.uint8(mask), connectivity=6).json(400)["param"] == "connectivity"
    )


def test_masks_are_taken_as_they_are(server):
    """Even one whose edge is white, one of many levels, and a cut-out."""
    mask = np.pad(noise(40, 30, 1) < 90, 1, constant_values=True)
    shades = noise(42, 32, 1) | 1
    for pixels in np.uint8(mask), mask * shades, np.dstack([shades, mask * np.uint8(255)]):
        result = components(server, encode(pixels, "PNG"))
        assert result["foreground"] == "nonzero"
        assert np.array_equal(rows_of(result), opencv(mask))


def test_black_shapes_on_transparency_are_found(server):
    mask = noise(40, 30, 1) < 90
    pixels = np.zeros((30, 40, 4), np.uint8)
    pixels[mask, 3] = 255
    assert np.array_equal(rows_of(components(server, encode(pixels, "PNG"))), opencv(mask))
    pixels[..., 3] = 255
    assert components(server, encode(pixels, "PNG"))["count"] == 0


@pytest.mark.parametrize(("part", "ground"), [(60, 210), (200, 40), (255, 0)])
def test_a_photo_needs_no_parameters(server, part, ground):
    jpeg, _, centers = parts_photo(part, ground)
    files = [jpeg, server.op("convert", jpeg, format="png").body] if ground else [jpeg]
    for file in files:
        result = components(server, file)
        assert result["foreground"] == ("dark" if part < ground else "light")
        assert result["count"] == len(centers)
        assert np.linalg.norm(rows_of(result)[:, None, 5:] - centers, axis=2).min(0).max() < 1


@pytest.mark.parametrize("ground", [30, 210])
def test_an_empty_background_has_no_parts(server, ground):
    jpeg = as_jpeg(np.full((90, 120), ground))
    assert components(server, jpeg)["count"] == 0
    assert components(server, jpeg, foreground="light")["count"] > 10


def test_drawing_boxes_each_listed_component(server):
    mask = np.zeros((60, 80), np.uint8)
    mask[10:40, 20:50] = mask[50:53, 70:73] = 90
    drawn = server.op_everywhere("components", mask, draw=True, min_area=10).array()
    box = np.zeros(mask.shape, np.uint8)
    cv2.rectangle(box, (19, 9), (50, 40), 1)
    assert np.all(drawn[box > 0] == [255, 200, 40])
    far = cv2.dilate(box, np.ones((5, 5))) == 0
    assert np.all(drawn[far] == mask[far][:, None])
