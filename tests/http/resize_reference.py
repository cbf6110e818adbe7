"""Resizing as two dense float64 matrix products, straight from the filters' definitions."""

import numpy as np

from harness import full_scale, noise

FILTERS = ("lanczos", "cubic", "linear", "area", "nearest")


def lanczos(lobes):
    return lambda x: np.where(x < lobes, np.sinc(x) * np.sinc(x / lobes), 0)


def cardinal_cubic(c):
    """Mitchell and Netravali's family with B = 0."""
    return lambda x: np.select(
        [x < 1, x < 2],
        [np.polyval([2 - c, c - 3, 0, 1], x), np.polyval([-c, 5 * c, -8 * c, 4 * c], x)],
    )


def tent(x):
    return np.maximum(1 - x, 0)


ANTIALIASED = {"lanczos": lanczos(3), "cubic": cardinal_cubic(0.5), "linear": tent}
SAMPLED = {"lanczos": lanczos(4), "cubic": cardinal_cubic(0.75), "linear": tent}


def weights(inputs, outputs, name, antialias):
    """Row o holds each input's share of output o. Pixel i spans i to i + 1."""
    step = inputs / outputs
    output = np.arange(outputs)[:, None]
    source = np.arange(inputs)[None, :]
    if name == "nearest":
        half_steps = 2 * output + 1 if antialias else 2 * output
        matrix = source == half_steps * inputs // (2 * outputs)
    elif name == "area":
        overlap = np.minimum((output + 1) * step, source + 1) - np.maximum(output * step, source)
        matrix = np.maximum(overlap, 0)
    elif antialias:
        matrix = ANTIALIASED[name](np.abs(source + 0.5 - (output + 0.5) * step) / max(step, 1))
    else:
        extended = np.arange(-5, inputs + 5)
        repeat_edges = np.clip(extended, 0, inputs - 1)[:, None] == source
        matrix = SAMPLED[name](np.abs(extended + 0.5 - (output + 0.5) * step)) @ repeat_edges
    return matrix / matrix.sum(axis=1, keepdims=True)


def has_alpha(pixels):
    return pixels.shape[2:] in ((2,), (4,))


def picture(width, height, channels, depth="u8", seed=0):
    """Noise. With alpha, part is opaque, and part transparent with colours that must not show."""
    pixels = noise(width, height, channels, depth, seed)
    if has_alpha(pixels):
        pixels[..., -1] = np.maximum(pixels[..., -1], 0)
        pixels[: height // 3, :, -1] = full_scale(pixels.dtype)
        pixels[:, : width // 3, -1] = 0
    return pixels


def weighed_by_alpha(linear_filter, pixels):
    """Runs a filter on float64 (H, W, C), averaging colours in proportion to their alpha."""
    samples = np.atleast_3d(pixels).astype(np.float64)
    if has_alpha(pixels):
        samples[..., :-1] *= samples[..., -1:]
    result = np.atleast_3d(linear_filter(samples))
    if has_alpha(pixels):
        result[..., :-1] /= np.where(result[..., -1:] > 0, result[..., -1:], np.inf)
    return result if pixels.ndim == 3 else result[..., 0]


def resize(pixels, width, height, name="lanczos", antialias=True):
    """Neither rounded nor clipped."""
    down = weights(pixels.shape[0], height, name, antialias)
    across = weights(pixels.shape[1], width, name, antialias)

    def scale(samples):
        return np.dstack([down @ plane @ across.T for plane in samples.transpose(2, 0, 1)])

    return weighed_by_alpha(scale, pixels)


def assert_within_one_level(actual, expected, what=""):
    """Of every sample. A level of f32 is that of 16 bits, and relative for values above 1."""
    assert actual.shape == expected.shape, what
    is_float = actual.dtype.kind == "f"
    level = 1 / 65535 if is_float else 1
    tolerance = level * np.maximum(np.abs(expected), 1) if is_float else np.ones(expected.shape)
    if has_alpha(actual):
        alpha = expected[..., -1]
        if actual.dtype != np.uint8:
            # Dividing by a faint alpha magnifies float32's rounding past a level of 16 bits.
            faintness = full_scale(actual.dtype) / 16 / np.maximum(alpha, level)
            tolerance[..., :-1] *= np.maximum(faintness, 1)[..., None]
        tolerance[alpha < 0.51 * level, :-1] = np.inf  # an invisible pixel has no colour
    if not is_float:
        expected = np.clip(expected, np.iinfo(actual.dtype).min, np.iinfo(actual.dtype).max)
    wrong = np.argwhere(~(np.abs(actual - expected) <= tolerance))
    if len(wrong):
        at = tuple(wrong[0])
        raise AssertionError(
            f"{what}: {len(wrong)} samples are off; {at} is {actual[at]}, not {expected[at]}"
        )
