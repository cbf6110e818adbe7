"""The files that the benchmark sends: the photos, and others that are made from them."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from align_pairs import moved, view
from format_files import display_p3_profile
from harness import encode, photo
from harness.images import Array

SHIFT = (5, 3)  # of a photo's next frame, in pixels
QUALITY = 90
SMALL_SIZE = (500, 375)  # the commonest in ImageNet
CLIP_FRAMES = 32  # after the first
TEMPLATE_SIDE = 64


@dataclass(frozen=True)
class Sample:
    name: str
    file: bytes
    frames: tuple[bytes, ...] = ()  # the `next` parts
    motions: tuple[Array, ...] = field(default=(), compare=False)  # to each, from the one before
    template: bytes = b""

    def upright(self) -> Image.Image:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(self.file)))

    def rgb(self) -> Array:
        return np.asarray(self.upright().convert("RGB"))

    def size(self) -> tuple[int, int]:
        return Image.open(io.BytesIO(self.file)).size


def of_each(make: Callable[[Sample], Sample], photos: Sequence[Sample]) -> list[Sample]:
    with ThreadPoolExecutor() as threads:
        return list(threads.map(make, photos))


def _jpeg(rgb: Array) -> bytes:
    """Unlike Pillow, OpenCV lets other threads run meanwhile."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1])


def _with_next_frame(name: str, jpeg: bytes) -> Sample:
    shifted = np.roll(Sample(name, jpeg).rgb(), SHIFT[::-1], axis=(0, 1))
    return Sample(name, jpeg, (_jpeg(shifted),))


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
    return Sample(f"{sample.name} as {file_format}", encode(sample.rgb(), file_format, **options))


def as_progressive(photo: Sample) -> Sample:
    return converted(photo, "JPEG", quality=QUALITY, progressive=True)


def as_png(photo: Sample) -> Sample:
    return converted(photo, "PNG", compress_level=3)


def as_webp(photo: Sample) -> Sample:
    return converted(photo, "WEBP", quality=QUALITY)


def with_template(photo: Sample) -> Sample:
    """A grey square from near the middle. Each photo has another place."""
    grey = np.asarray(photo.upright().convert("L"))
    shift = len(photo.file) % TEMPLATE_SIDE
    top, left = (max(side // 2 - TEMPLATE_SIDE - shift, 0) for side in grey.shape)
    square = grey[top:, left:][:TEMPLATE_SIDE, :TEMPLATE_SIDE]
    return Sample(photo.name, photo.file, template=encode(square, "JPEG", quality=95))


def with_second_view(photo: Sample) -> Sample:
    pixels = photo.rgb()
    pair = moved(pixels, view(pixels.shape, degrees=12, zoom=1.15, tilt=15))
    return Sample(photo.name, photo.file, (_jpeg(pair.second),), (pair.truth,))


def _camera_poses() -> list[Array]:
    """From the photo to each frame: a pan, and a shake of some pixels and a little turn."""
    generator = np.random.default_rng(0)
    poses = []
    for number in range(CLIP_FRAMES + 1):
        pose = cv2.getRotationMatrix2D((960, 540), generator.normal(0, 0.2), 1)
        pose[:, 2] += generator.normal(0, 3, 2) + np.array([2 * number - CLIP_FRAMES, 0])
        poses.append(np.vstack([pose, [0, 0, 1]]))
    return poses


def as_clip(photo: Sample) -> Sample:
    pixels, poses = photo.rgb(), _camera_poses()
    size, style = pixels.shape[1::-1], {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
    first, *later = (_jpeg(cv2.warpAffine(pixels, pose[:2], size, **style)) for pose in poses)
    motions = (after @ np.linalg.inv(before) for before, after in pairwise(poses))
    return Sample(photo.name, first, tuple(later), tuple(motions))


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
