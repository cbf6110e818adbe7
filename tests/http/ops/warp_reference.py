"""Sampling between and beyond an image's pixels, in float64."""

import numpy as np

from filter_checks import has_alpha, weighed_by_alpha


def source_positions(matrix, width, height):
    inverse = np.linalg.inv(np.reshape([*matrix, 0, 0, 1][:9], (3, 3)))
    rows, columns = np.mgrid[:height, :width]
    x, y, w = np.tensordot(inverse, [columns, rows, np.ones_like(rows)], 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return [np.clip(np.nan_to_num(axis / w, nan=-9), -1e6, 1e6) for axis in (x, y)]


def taps(position, filter):
    """Each pixel's index along an axis, with its weight."""
    if filter == "nearest":
        return [(np.floor(position + 0.5).astype(int), np.ones(position.shape))]
    found = []
    for step in (0, 1) if filter == "linear" else (-1, 0, 1, 2):
        index = np.floor(position).astype(int) + step
        t = np.abs(position - index)
        cubic = np.where(t < 1, 1.25 * t**3 - 2.25 * t**2 + 1, -0.75 * (t - 1) * (t - 2) ** 2)
        found.append((index, 1 - t if filter == "linear" else cubic))
    return found


def folded(index, size, border):
    """The background is at index -1."""
    period = max(2 * size - 2, 1)
    return {
        "background": np.where((index >= 0) & (index < size), index, -1),
        "replicate": np.clip(index, 0, size - 1),
        "mirror": np.minimum(index % period, -index % period),
        "wrap": index % size,
    }[border]


def sampled(pixels, x, y, filter="linear", border="background"):
    """The background is black or transparent."""
    height, width = pixels.shape[:2]
    outside = -32768 if pixels.dtype == np.int16 and not has_alpha(pixels) else 0

    def sample(samples):
        padded = np.pad(samples, ((0, 1), (0, 1), (0, 0)), constant_values=outside)
        return sum(
            padded[folded(row, height, border), folded(column, width, border)]
            * (down * across)[..., None]
            for row, down in taps(y, filter)
            for column, across in taps(x, filter)
        )

    return weighed_by_alpha(sample, pixels)
