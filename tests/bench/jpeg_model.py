"""Kiln's JPEG encoder and a decoder in NumPy, so that tune_jpeg.py can try any quantiser."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from harness.images import Array

# Luma samples for each chroma sample, across and down. Grey has no chroma.
LAYOUTS = {"420": (2, 2), "422": (2, 1), "444": (1, 1), "grey": (1, 1)}

# A component's curve is a row of numbers, laid out as struct quantiser_curve in quantiser.c.
KNOTS = (0, 1, 2.5, 5, 10)
DIAGONAL, LOW_ZONE, HIGH_ZONE = range(len(KNOTS), len(KNOTS) + 3)

HEADER_BYTES = 450
TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)

_down, _across = np.divmod(np.arange(64), 8)
_RADIUS = np.hypot(_across, _down)
_SLANT = 2 * _across * _down / np.maximum(_RADIUS**2, 1)
_ZIGZAG = np.lexsort((np.where((_across + _down) % 2, _down, _across), _across + _down))
_cosines = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
_cosines[0] /= np.sqrt(2)
_DCT = np.kron(_cosines, _cosines).astype(np.float32)


def _keeps_white_and_black(step: float) -> bool:
    return all(dc % step <= slack or dc % step > step / 2 for dc, slack in ((1016, 4), (1024, 3)))


def steps_of(curves: Array, level: float, whole: bool) -> Array:
    """Steps that are not `whole` fit in no file, but change smoothly, as a search needs."""
    shape = [np.interp(_RADIUS, KNOTS, c[: len(KNOTS)]) + c[DIAGONAL] * _SLANT for c in curves]
    steps = np.clip(2 ** (np.array(shape) + level), 1, 255)
    if whole:
        steps = np.rint(steps)
        while not _keeps_white_and_black(steps[0, 0]):
            steps[0, 0] -= 1
    return steps.astype(np.float32)


def zones_of(curves: Array) -> Array:
    """The share of a step below which a coefficient becomes zero."""
    zones = np.array([np.interp(_RADIUS, (0, KNOTS[-1]), c[LOW_ZONE:]) for c in curves])
    zones[:, 0] = 0.5
    return zones


def _entropy_bits(symbols: Array) -> float:
    counts = np.bincount(symbols)
    counts = counts[counts > 0]
    return float(counts @ np.maximum(np.log2(counts.sum() / counts), 1))


def _scan_bits(blocks: Array) -> float:
    """With ideal codes, and DC predicted along rows of blocks."""
    dc_sizes = np.frexp(np.diff(blocks[:, 0], prepend=0))[1]
    ordered = blocks[:, _ZIGZAG[1:]]
    block, place = np.nonzero(ordered)
    is_first = np.diff(block, prepend=-1) > 0
    runs = np.where(is_first, place, np.diff(place, prepend=0) - 1)
    sizes = np.frexp(ordered[block, place])[1]
    ends = np.zeros(np.count_nonzero(ordered[:, -1] == 0), int)
    symbols = np.concatenate([runs % 16 * 16 + sizes, ends, np.full((runs // 16).sum(), 0xF0)])
    return _entropy_bits(dc_sizes) + _entropy_bits(symbols) + float(dc_sizes.sum() + sizes.sum())


@dataclass(frozen=True)
class Transformed:
    """A picture whose sides are multiples of 16, and the coefficients of each component."""

    pixels: Array
    components: list[Array]  # rows of blocks, columns of blocks, 64

    @staticmethod
    def of(picture: Image.Image, layout: str) -> "Transformed":
        pixels = np.asarray(picture.convert("L" if layout == "grey" else "RGB"))
        centred = pixels.astype(np.float32) - 128
        planes = [centred] if layout == "grey" else list(np.moveaxis(centred @ TO_YCBCR.T, 2, 0))
        planes[1:] = [np.asarray(Image.fromarray(p).reduce(LAYOUTS[layout])) for p in planes[1:]]
        blocks = [plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2) for plane in planes]
        return Transformed(pixels, [b.reshape(*b.shape[:2], 64) @ _DCT.T for b in blocks])

    def code(self, steps: Array, zones: Array) -> tuple[float, Array]:
        """The file's size in bytes, and the pixels that it decodes to."""
        bits, planes = 0.0, []
        for coefficients, step, zone in zip(self.components, steps, zones, strict=False):
            scaled = coefficients / step
            blocks = np.rint(scaled) * (np.abs(scaled) >= zone)
            bits += _scan_bits(blocks.reshape(-1, 64))
            samples = np.clip(np.rint((blocks * step) @ _DCT), -128, 127)
            plane = samples.reshape(len(blocks), -1, 8, 8).swapaxes(1, 2)
            image = Image.fromarray(plane.reshape(8 * len(blocks), -1))
            enlarged = image.resize(self.pixels.shape[1::-1], Image.Resampling.BILINEAR)
            planes.append(np.rint(np.asarray(enlarged)))
        centred = planes[0] if len(planes) == 1 else np.dstack(planes) @ np.linalg.inv(TO_YCBCR).T
        return HEADER_BYTES + bits / 8, np.clip(np.rint(centred + 128), 0, 255).astype(np.uint8)
