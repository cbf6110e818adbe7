"""Files that state their colour in each of the ways that there are."""

import struct
from collections.abc import Sequence

import numpy as np

from format_files import D50, SRGB_CURVE, fixed, icc_profile, png, png_chunk
from harness import encode
from harness.images import Array

Columns = Sequence[Sequence[float]]  # XYZ of red, green and blue, adapted to D50

SRGB = ((0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410))
ADOBE = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))
LAPTOP = ((0.40, 0.23, 0.05), (0.39, 0.65, 0.11), (0.1742, 0.12, 0.6649))  # far narrower than sRGB
ADOBE_POINTS = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
SRGB_POINTS = (0.3127, 0.329, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
P3, BT2020 = 12, 9
SRGB_TRANSFER, PQ, HLG = 13, 16, 18
PARAMETRIC_SRGB = b"para\0\0\0\0\0\3\0\0" + fixed(*SRGB_CURVE)


def linear(units: Array) -> Array:
    return np.where(units <= 0.04045, units / 12.92, ((units + 0.055) / 1.055) ** 2.4)


def pq(nits: Array) -> Array:
    power = (np.asarray(nits) / 10_000) ** (1305 / 8192)
    return np.asarray(((107 + 2413 * power) / (128 + 2392 * power)) ** (2523 / 32))


def words(units: Array) -> Array:
    return np.asarray(np.rint(np.asarray(units) * 65535), np.uint16)


def gamma_curve(gamma: float) -> bytes:
    return b"curv\0\0\0\0" + struct.pack(">IH", 1, round(gamma * 256))


def sampled_srgb_curve(points: int) -> bytes:
    table = words(linear(np.linspace(0, 1, points))).astype(">u2")
    return b"curv\0\0\0\0" + struct.pack(">I", points) + table.tobytes()


def matrix_profile(columns: Columns, curve: bytes, **more: bytes) -> bytes:
    tags = {name.encode(): value for name, value in more.items()}
    for channel, xyz in zip((b"r", b"g", b"b"), columns, strict=True):
        tags |= {channel + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz), channel + b"TRC": curve}
    return icc_profile(b"mntr", b"RGB ", b"XYZ ", tags)


def table_profile() -> bytes:
    """A scanner whose channels leak into each other, so that no curves and matrix describe it."""
    side = 17
    samples = np.indices((side,) * 3).reshape(3, -1).T / (side - 1)
    leaked = 0.8 * samples + 0.2 * np.roll(samples, 1, axis=1)
    xyz = leaked**2 @ np.array(ADOBE) / D50
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    lab = np.stack([2.55 * (116 * y - 16), 128 + 500 * (x - y), 128 + 200 * (y - z)], axis=1)
    table = np.rint(lab).clip(0, 255).astype(np.uint8).tobytes()
    ramps = bytes(range(256)) * 3
    head = b"mft1\0\0\0\0\3\3" + bytes([side, 0]) + fixed(*np.eye(3).ravel())
    return icc_profile(b"scnr", b"RGB ", b"Lab ", {b"A2B0": head + ramps + table + ramps})


def cicp(primaries: int, transfer: int, full_range: bool = True) -> bytes:
    return png_chunk(b"cICP", bytes([primaries, transfer, 0, full_range]))


def clli(nits: int) -> bytes:
    return png_chunk(b"cLLI", struct.pack(">II", nits * 10_000, 0))


def gama(gamma: float) -> bytes:
    return png_chunk(b"gAMA", struct.pack(">I", round(100_000 / gamma)))


def chrm(points: Sequence[float]) -> bytes:
    return png_chunk(b"cHRM", struct.pack(">8I", *(round(100_000 * xy) for xy in points)))


def png_with(pixels: Array, *chunks: bytes) -> bytes:
    color_type = (0, 4, 2, 6)[pixels.shape[2] - 1 if pixels.ndim == 3 else 0]
    return png(pixels, 8 * pixels.itemsize, color_type, chunks=b"".join(chunks))


def camera_jpeg(pixels: Array, space: int = 0xFFFF, index: bytes = b"R03", **more: bytes) -> bytes:
    """By default, Adobe RGB as the DCF standard states it: in EXIF alone."""
    first = struct.pack(">HHHIII", 1, 0x8769, 4, 1, 26, 0)
    photo = struct.pack(">HHHIH2xHHIII", 2, 0xA001, 3, 1, space, 0xA005, 4, 1, 56, 0)
    rules = struct.pack(">HHHI4sI", 1, 1, 2, 4, index, 0)
    exif = b"Exif\0\0MM\0*\0\0\0\x08" + first + photo + rules
    return encode(pixels, "JPEG", quality=100, subsampling=0, exif=exif, **more)
