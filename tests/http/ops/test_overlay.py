"""overlay is the "over" operator, wherever the second image is put."""

import numpy as np
import pytest
from PIL import Image

from filter_checks import assert_within_one_level, has_alpha, picture
from harness import DTYPES, full_scale, noise, photo


def overlay(server, base, layer, **params):
    return server.op_everywhere("overlay", base, parts={"overlay": layer}, **params).array()


def over(base, layer, opacity):
    """For images of one size and depth. The layer has alpha."""
    scale = full_scale(base.dtype)
    result = np.atleast_3d(base).astype(np.float64)
    colours = layer.shape[2] - 1
    cover = layer[..., -1:].astype(np.float64) / scale * opacity
    beneath = (result[..., -1:] / scale if has_alpha(base) else 1) * (1 - cover)
    alpha = cover + beneath
    blend = layer[..., :-1] * cover + result[..., :colours] * beneath
    result[..., :colours] = blend / np.where(alpha > 0, alpha, 1)
    result[..., colours:] = alpha * scale
    return result.reshape(base.shape)


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    base = picture(263, 9, channels, depth)[::-1, ::-1]
    layer = picture(263, 9, 2 if channels < 3 else 4, depth, seed=1)
    for opacity in (1, 0.4):
        actual = overlay(server, base, layer, opacity=opacity)
        assert actual.dtype == base.dtype
        assert_within_one_level(actual, over(base, layer, opacity))


def test_rows_may_have_a_margin_of_their_own(server):
    base, dot = np.zeros((7, 9), np.uint8), np.full((1, 1), 255, np.uint8)
    placed = overlay(server, base, dot, gravity="southeast", margin=3, margin_y=1)
    assert np.argwhere(placed).tolist() == [[5, 5]]


@pytest.mark.parametrize("x", [-(10**6), -6, -5, -1, 0, 1, 2, 3, 12, 13])
def test_what_falls_outside_is_cut_off(server, x):
    base, layer = noise(13, 7), noise(6, 9, seed=1)
    expected = base.copy()
    for column in range(max(x, 0), min(x + 6, 13)):
        expected[:, column] = layer[1:8, column - x]
    assert np.array_equal(overlay(server, base, layer, x=x, y=-1), expected)


@pytest.mark.parametrize(
    ("params", "corner"),
    [
        ({}, (4, 2)),
        ({"y": 3}, (0, 3)),
        ({"gravity": "center"}, (4, 2)),
        ({"gravity": "northwest"}, (0, 0)),
        ({"gravity": "north"}, (4, 0)),
        ({"gravity": "northeast"}, (8, 0)),
        ({"gravity": "west"}, (0, 2)),
        ({"gravity": "east"}, (8, 2)),
        ({"gravity": "southwest"}, (0, 4)),
        ({"gravity": "south"}, (4, 4)),
        ({"gravity": "southeast"}, (8, 4)),
        ({"gravity": "southeast", "margin": 3}, (5, 1)),
        ({"gravity": "northwest", "margin": 3}, (3, 3)),
        ({"gravity": "north", "margin": 1}, (4, 1)),
        ({"margin": 3}, (4, 2)),
    ],
    ids=str,
)
def test_placement(server, params, corner):
    expected = np.zeros((6, 11), np.uint8)
    actual = overlay(server, expected, np.ones((2, 3), np.uint8), **params)
    expected[corner[1] : corner[1] + 2, corner[0] : corner[0] + 3] = 1
    assert np.array_equal(actual, expected)


def tiled(layer, base, corner, gap):
    """As one layer of the base's size, with transparent gaps."""
    pattern = np.pad(layer, [(0, gap), (0, gap), (0, 0)])
    rows = (np.arange(base.shape[0]) - corner[1]) % pattern.shape[0]
    columns = (np.arange(base.shape[1]) - corner[0]) % pattern.shape[1]
    return pattern[rows][:, columns]


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_tiles_at_every_depth_and_channel_count(server, channels, depth):
    base = picture(600, 11, channels, depth)[::-1, ::-1]
    layer = picture(263, 4, 2 if channels < 3 else 4, depth, seed=1)
    actual = overlay(server, base, layer, tile=True, margin=2, x=-5, y=7, opacity=0.6)
    assert_within_one_level(actual, over(base, tiled(layer, base, (-5, 7), 2), 0.6))


@pytest.mark.parametrize(
    ("params", "corner"),
    [
        ({}, (0, 0)),
        ({"margin": 2}, (2, 2)),
        ({"margin": 30}, (30, 30)),
        ({"gravity": "center", "margin": 1}, (9, 5)),
        ({"gravity": "southeast", "margin": 1}, (17, 9)),
        ({"x": 10**6, "margin": 3}, (10**6, 0)),
        ({"x": -4, "y": 9, "margin": 20}, (-4, 9)),
    ],
    ids=str,
)
def test_tiles_go_on_from_the_placed_one(server, params, corner):
    base, layer = noise(23, 13), noise(5, 3, seed=1)
    opaque = np.dstack([layer, np.full((3, 5), 255, np.uint8)])
    expected = over(base, tiled(opaque, base, corner, params.get("margin", 0)), 1)
    assert np.array_equal(overlay(server, base, layer, tile=True, **params), expected)


@pytest.mark.parametrize("size", [(1, 1), (40, 30)])
@pytest.mark.parametrize("x", [-3, 0, 3])
def test_the_smallest_tile_and_one_larger_than_the_image(server, size, x):
    base, layer = noise(23, 13), noise(*size, seed=1)
    actual = overlay(server, base, layer, tile=True, x=x, y=x)
    assert np.array_equal(actual, tiled(layer, base, (x, x), 0))


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_scale_is_a_resize_to_a_share_of_the_images_width(server, channels, depth):
    base, layer = noise(50, 20, 3, depth), picture(31, 17, channels, depth, seed=1)
    for scale, width, params in [
        (0.25, 13, {"gravity": "southeast", "margin": 2}),
        (0.2, 10, {"tile": True, "margin": 1}),
        (1.5, 75, {}),  # only its middle shows
        (1e-6, 1, {}),
    ]:
        expected = overlay(server, base, server.op("resize", layer, width=width).array(), **params)
        assert_within_one_level(overlay(server, base, layer, scale=scale, **params), expected)


def test_a_scaled_logo_is_pillows(server):
    base, logo = noise(200, 90), photo(120, 45)
    expected = Image.fromarray(base)
    expected.paste(Image.fromarray(logo).resize((40, 15), Image.LANCZOS), (150, 65))
    actual = overlay(server, base, logo, scale=0.2, gravity="southeast", margin=10)
    assert_within_one_level(actual, np.array(expected, float))


def test_a_scaled_overlay_is_within_the_limits(server):
    server.op("overlay", noise(60000, 1), parts={"overlay": noise(1, 60000)}, scale=10).problem(
        413, "too_large"
    )


def test_the_overlay_takes_the_images_depth(server):
    red = np.array([[[255, 0, 0]]], np.uint8)
    assert overlay(server, noise(1, 1, 3, "u16"), red).tolist() == [[[65535, 0, 0]]]
    assert overlay(server, noise(1, 1, 4), np.ones((1, 1), np.float32)).tolist() == [[[255] * 4]]


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2])
def test_a_grey_image_gains_the_overlays_colour(server, channels, depth):
    base, layer = picture(13, 9, channels, depth)[::-1, ::-1], picture(13, 9, 4, depth, seed=1)
    in_colour = np.atleast_3d(base)[..., [0, 0, 0, 1][: channels + 2]]
    assert_within_one_level(overlay(server, base, layer), over(in_colour, layer, 1))
    assert np.array_equal(overlay(server, base, layer, x=13), in_colour)


@pytest.mark.parametrize("channels", range(1, 5))
def test_a_sparse_watermark_changes_only_its_own_pixels(server, channels):
    base = noise(600, 4, channels)
    layer = noise(600, 4, 2 if channels < 3 else 4, seed=1)
    layer[..., -1] = 0
    layer[range(4), [0, 255, 256, 599], -1] = 255
    expected = np.where(layer[..., -1:] > 0, layer[..., :channels], np.atleast_3d(base))
    assert np.array_equal(np.atleast_3d(overlay(server, base, layer)), expected)


def test_hidden_nan_stays_hidden(server):
    base = np.array([[np.nan, 0.25, 0.25]], np.float32)
    layer = np.array([[[0.5, 1], [np.nan, 0], [1, np.nan]]], np.float32)
    assert overlay(server, base, layer).tolist() == [[0.5, 0.25, 0.25]]


def test_bad_requests(server):
    pixels = noise(4, 4)
    for param, options in [
        ("overlay", {}),
        ("gravity", {"parts": {"overlay": pixels}, "gravity": "north", "x": 1}),
        ("margin", {"parts": {"overlay": pixels}, "margin": 1, "x": 1}),
        ("scale", {"parts": {"overlay": pixels}, "scale": 0}),
        ("opacity", {"parts": {"overlay": pixels}, "opacity": 1.1}),
    ]:
        problem = server.op("overlay", pixels, **options).problem(400, "invalid_request")
        assert problem["param"] == param
