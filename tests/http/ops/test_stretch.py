"""levels, against float64."""

import numpy as np
import pytest

from harness import DTYPES, full_scale, noise


def levels(server, pixels, **params):
    return server.op_everywhere("levels", pixels, **params).array()


def assert_stretched(actual, samples, low, high):
    white = full_scale(actual.dtype)
    black = -32768 if actual.dtype == np.int16 else 0
    unit = np.clip((samples.astype(float) - low) / (float(high) - float(low)), 0, 1)
    tolerance = 2e-7 if actual.dtype == np.float32 else 0.51
    np.testing.assert_allclose(actual, black + unit * (white - black), rtol=0, atol=tolerance)


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", range(1, 5))
def test_every_depth_and_channel_count(server, channels, depth):
    """Alpha has a wider range than the colours, which must not count."""
    pixels = np.atleast_3d(noise(23, 70, channels, depth))
    colors = pixels[..., : 1 if channels < 3 else 3]
    colors[:] = colors / 4 + full_scale(pixels.dtype) / 3
    shown = colors[pixels[..., -1] > 0] if channels in (2, 4) else colors
    for target in None, *DTYPES:
        actual = np.atleast_3d(levels(server, pixels, **({"depth": target} if target else {})))
        assert actual.dtype == DTYPES[target or depth]
        assert_stretched(actual[..., : colors.shape[2]], colors, shown.min(), shown.max())
        if channels in (2, 4) and actual.dtype == pixels.dtype:
            assert np.array_equal(actual[..., -1], pixels[..., -1])
        elif channels in (2, 4):
            opacity = np.maximum(pixels[..., -1], 0) / full_scale(pixels.dtype)
            assert abs(actual[..., -1] / full_scale(actual.dtype) - opacity).max() < 0.51 / 255


@pytest.mark.parametrize("params", [{"min": 1100}, {"max": 1200.5}, {"min": -5, "max": 1111}])
def test_given_ends(server, params):
    gray = np.arange(1000, 1300, dtype=np.uint16).reshape(-1, 1)
    assert_stretched(
        levels(server, gray, **params), gray, params.get("min", 1000), params.get("max", 1299)
    )


def test_a_cut_out_is_stretched_by_what_shows(server):
    pixels = np.uint8(
        [[[0, 0, 0, 0], [100, 110, 150, 255], [255, 255, 255, 0], [120, 120, 120, 1]]]
    )
    assert levels(server, pixels)[0, 1::2].tolist() == [[0, 51, 255, 255], [102, 102, 102, 1]]


@pytest.mark.parametrize("channels", [2, 4])
def test_a_last_band_is_stretched_too(server, channels):
    """As in a satellite's 12-bit picture with infrared."""
    pixels = noise(23, 9, channels, "u16") // 16
    actual = levels(server, pixels, depth="u8", alpha=False)
    for bands in np.s_[..., :-1], np.s_[..., -1]:
        assert_stretched(actual[bands], pixels[bands], pixels[bands].min(), pixels[bands].max())


def test_no_range(server):
    flat = np.full((1, 1), 77, np.uint8)
    for params, expected in ({}, 77), ({"min": 77}, 0), ({"min": 200}, 0), ({"max": 9}, 255):
        assert levels(server, flat, **params).item() == expected
    assert server.op("levels", flat, min=3, max=3).json(400)["param"] == "min"


def test_nan_and_infinity_are_outside_the_range(server):
    row = np.float32([[np.nan, -np.inf, -3e38, 0, 3e38, np.inf]])
    np.testing.assert_array_equal(levels(server, row), [[np.nan, 0, 0, 0.5, 1, 1]])
    assert levels(server, row, depth="u8").tolist() == [[0, 0, 0, 128, 255, 255]]
    assert levels(server, row[:, [0, 1, 5]], depth="u8").tolist() == [[0, 0, 255]]
