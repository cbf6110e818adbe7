"""Arithmetic takes subnormal floats as zero, on every device alike, so they cost no extra time."""

import numpy as np
import pytest

from harness import to_npy

LEAST_NORMAL = np.finfo(np.float32).tiny
STEPS = [
    ("blur", {"sigma": 3}),
    ("sharpen", {}),
    ("resize", {"width": 150}),
    ("resize", {"width": 31}),
    ("resize", {"width": 31, "filter": "area"}),
    ("rotate", {"angle": 17, "background": "transparent"}),
    ("pyr_down", {}),
    ("pyr_up", {}),
    ("pixelate", {}),
    ("gray", {}),
    ("adjust", {"saturation": 0.3}),
]


def around_the_least_normal(channels, octaves):
    """With both signs. Alpha is small enough for colour times alpha to be as tiny."""
    random = np.random.default_rng(channels)
    shape = (67, 93, channels)
    pixels = random.choice([-1, 1], shape) * LEAST_NORMAL * 2 ** random.uniform(*octaves, shape)
    if channels == 4:
        pixels[..., 3] = 2 ** random.uniform(-12, 0, shape[:2])
    return pixels.astype(np.float32)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize(("op", "params"), STEPS)
def test_every_device_gives_the_same_bits_and_no_subnormal(server, op, params, channels):
    pixels = around_the_least_normal(channels, (-6, 12))
    result = np.abs(server.op_everywhere(op, to_npy(pixels), alpha=True, **params).array())
    assert result.any()
    assert not ((result > 0) & (result < LEAST_NORMAL)).any()


def test_subnormals_take_no_part_in_a_sum(server):
    """Kept, they would raise each mean from 256 to 256.375 times the least normal."""
    pixels = np.full((16, 16), LEAST_NORMAL / 2, np.float32)
    pixels[::2, ::2] = 1024 * LEAST_NORMAL
    halved = server.op_everywhere("resize", pixels, width=8, filter="area").array()
    assert (halved == 256 * LEAST_NORMAL).all()


def test_moving_pixels_keeps_them(server):
    pixels = around_the_least_normal(3, (-20, -1))
    flipped = server.op_everywhere("flip", pixels, axis="vertical").array()
    assert flipped.tobytes() == pixels[::-1].tobytes()
