"""The last of an npy's 2 or 4 channels is data, and not alpha, unless it has 8 bits."""

import numpy as np
import pytest

from format_checks import assert_same
from harness import noise

STEPS = [
    {"op": "blur", "sigma": 1},
    {"op": "sharpen"},
    {"op": "resize", "width": 9},
    {"op": "resize", "width": 30, "height": 30, "fit": "pad"},
    {"op": "rotate", "angle": 30},
    {"op": "pad", "left": 3, "background": "white"},
    {"op": "pyr_down"},
    {"op": "pixelate", "size": 3},
]


def test_a_field_of_vectors_keeps_its_values(server):
    field = np.full((8, 8, 2), (3, -2), np.float32)
    blurred = server.op_everywhere("blur", field, sigma=1, alpha=None).array()
    np.testing.assert_allclose(blurred, field, rtol=1e-6)
    assert not server.op("blur", field, sigma=1, alpha=True).array()[..., 0].any()


@pytest.mark.parametrize(
    ("channels", "depth", "alpha"), [(2, "f32", None), (4, "s16", None), (4, "u8", False)]
)
def test_a_band_is_treated_as_grey_is(server, channels, depth, alpha):
    array = noise(21, 13, channels, depth)
    for step in STEPS:
        ops = [step, {"op": "crop", "x": 1, "y": 1, "width": 5, "height": 4}]
        parts = [server.pipeline(ops, part).array() for part in (array[..., :-1], array[..., -1])]
        assert_same(server.pipeline_everywhere(ops, array, alpha=alpha).array(), np.dstack(parts))


def test_the_last_channel_of_bytes_is_alpha(server):
    array = noise(21, 13, 4)
    default, yes, no = (server.op("blur", array, alpha=a).body for a in (None, True, False))
    assert default == yes != no


def test_an_overlay_leaves_the_band_alone(server):
    array, parts = noise(21, 13, 4, "u16"), {"overlay": noise(5, 4, 4)}
    colors = server.op("overlay", array[..., :3], parts=parts).array()
    marked = server.op_everywhere("overlay", array, parts=parts, alpha=None).array()
    assert_same(marked, np.dstack([colors, array[..., 3]]))


@pytest.mark.parametrize(
    ("op", "params"),
    [
        ("tensor", {}),
        ("placeholder", {}),
        ("corners", {"draw": True}),
        ("convert", {"format": "jpeg"}),
        ("convert", {"format": "png", "alpha": False}),
    ],
)
def test_nothing_is_flattened_by_a_band(server, op, params):
    array = noise(21, 13, 4, "u16")
    expected = server.op(op, array[..., :3], **params).expect().body
    assert server.op(op, array, **{"alpha": None, **params}).expect().body == expected


def test_a_format_with_room_keeps_the_band(server):
    array = noise(21, 13, 4, "u16")
    for name, alpha in (("png", None), ("tiff", False)):
        file = server.op("convert", array, format=name, alpha=alpha).expect().body
        assert_same(server.op("convert", file, format="npy").array(), array)
