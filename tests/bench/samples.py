"""The files that the benchmark sends: the photos, and others that are made from them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from format_files import display_p3_profile
from harness import encode, photo

SHIFT = (5, 3)  # of a photo's next frame, in pixels
QUALITY = 90
SMALL_SIZE = (500, 375)  # the commonest in ImageNet


@dataclass(frozen=True)
class Sample:
    name: str
    file: bytes
    next_file: bytes = b""  # for tracking; only the photos have one
    frames: tuple[bytes, ...] = ()  # of a clip, after the first

    def upright(self) -> Image.Image:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(self.file)))

    def size(self) -> tuple[int, int]:
        return Image.open(io.BytesIO(self.file)).size


def _with_next_frame(name: str, jpeg: bytes) -> Sample:
    pixels = np.asarray(Sample(name, jpeg).upright().convert("RGB"))
    shifted = np.roll(pixels, SHIFT[::-1], axis=(0, 1))
    return Sample(name, jpeg, encode(shifted, "JPEG", quality=QUALITY))


def generate_photos() -> list[Sample]:
    files = [encode(photo(1920, 1080, seed), "JPEG", quality=QUALITY) for seed in range(6)]
    return [_with_next_frame(f"generated {number}", file) for number, file in enumerate(files)]


def read_photos(folder: Path) -> list[Sample]:
    """Raises OSError if there is no JPEG, or one cannot be read."""
    photos = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".jpg", ".jpeg"):
            try:
                photos.append(_with_next_frame(path.name, path.read_bytes()))
            except OSError as error:
                raise OSError(f"{path} cannot be read as a JPEG: {error}") from error
    if not photos:
        raise FileNotFoundError(f"{folder} holds no .jpg file")
    return photos


def converted(sample: Sample, file_format: str, **options: Any) -> Sample:
    pixels = np.asarray(sample.upright().convert("RGB"))
    return Sample(f"{sample.name} as {file_format}", encode(pixels, file_format, **options))


def in_display_p3(sample: Sample) -> Sample:
    """With a phone's profile, and the very same scan unless it has a profile of its own."""
    payload = b"ICC_PROFILE\0\1\1" + display_p3_profile()
    segment = b"\xff\xe2" + (2 + len(payload)).to_bytes(2, "big") + payload
    file = sample.file
    if "icc_profile" in Image.open(io.BytesIO(file)).info:
        file = converted(sample, "JPEG", quality=QUALITY).file
    return Sample(f"{sample.name} in Display P3", file[:2] + segment + file[2:])


def small_photos(photos: Sequence[Sample], count: int) -> list[Sample]:
    """All different: each shows another part of one of the photos."""
    sources = [photo.upright().convert("RGB") for photo in photos]
    samples = []
    for number in range(count):
        source, place = sources[number % len(sources)], number / count
        small = ImageOps.fit(source, SMALL_SIZE, bleed=place / 10, centering=(place, 0.5))
        samples.append(
            Sample(f"small {number}", encode(np.asarray(small), "JPEG", quality=QUALITY))
        )
    return samples


def mosaic(photos: Sequence[Sample], size: tuple[int, int]) -> Sample:
    """Tiles keep a real photo's detail for each pixel, which an enlargement would not."""
    canvas = Image.new("RGB", size)
    width, height = photos[0].upright().size
    places = [(x, y) for y in range(0, size[1], height) for x in range(0, size[0], width)]
    for number, place in enumerate(places):
        canvas.paste(photos[number % len(photos)].upright(), place)
    return Sample(f"{size[0]}x{size[1]}", encode(np.asarray(canvas), "JPEG", quality=QUALITY))
