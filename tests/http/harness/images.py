"""Seeded test images, and conversions between arrays and files. Channels are in RGB order."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]

DTYPES: dict[str, Any] = {"u8": np.uint8, "u16": np.uint16, "s16": np.int16, "f32": np.float32}


def full_scale(dtype: Any) -> float:
    """The value of white, and of an opaque alpha."""
    return 1.0 if np.dtype(dtype).kind == "f" else float(np.iinfo(dtype).max)


def noise(width: int, height: int, channels: int = 3, depth: str = "u8", seed: int = 0) -> Array:
    """Noise over the depth's whole range (0 to 1 for f32). One channel has the shape (H, W)."""
    generator = np.random.default_rng(seed)
    shape = (height, width) if channels == 1 else (height, width, channels)
    if depth == "f32":
        return generator.random(shape, dtype=np.float32)
    limits = np.iinfo(DTYPES[depth])
    return generator.integers(limits.min, limits.max, shape, DTYPES[depth], endpoint=True)


def photo(width: int, height: int, seed: int = 0) -> Array:
    """8-bit RGB like a photo: detail that fades with frequency, smooth colour and a few edges."""
    generator = np.random.default_rng(seed)

    def octave(cell: int) -> Array:
        grid = generator.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        return np.asarray(Image.fromarray(grid).resize((width, height), Image.Resampling.BICUBIC))

    luma = 128 + sum(2.5 * cell**0.5 * octave(cell) for cell in (2, 8, 32, 128))
    pixels = np.dstack([luma + 20 * octave(96) for _ in range(3)])
    for _ in range(12):
        x, y = generator.integers(width), generator.integers(height)
        pixels[y : y + height // 5, x : x + width // 5] += generator.integers(-60, 60)
    return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)


def to_npy(pixels: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(pixels))
    return file.getvalue()


def encode(pixels: Array, file_format: str, **options: Any) -> bytes:
    """Writes a file with Pillow, such as encode(pixels, "JPEG", quality=90)."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()


def decode(data: bytes) -> Array:
    """Reads npy, or any file that Pillow reads. One channel has the shape (H, W)."""
    if data.startswith(b"\x93NUMPY"):
        pixels: Array = np.load(io.BytesIO(data))
        return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    with Image.open(io.BytesIO(data)) as image:
        return np.array(image)


def psnr_db(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        raise AssertionError(f"the shape is {actual.shape}, not {expected.shape}")
    error = np.mean(np.square(actual.astype(np.float64) - expected))
    return float(10 * np.log10(full_scale(actual.dtype) ** 2 / error)) if error else float("inf")
