"""Pairs of pictures with a known map between them, and OpenCV's SIFT with RANSAC as the oracle."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from harness.images import Array


@dataclass(frozen=True)
class Pair:
    first: Array
    second: Array
    truth: Array  # from the first to the second

    def corner_error(self, matrix: Array | list[float] | None) -> float:
        """The mean over the first picture's corners, in pixels of the second."""
        if matrix is None:
            return np.inf
        height, width = self.first.shape[:2]
        corners = np.array([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]])
        offsets = project(np.reshape(matrix, (3, 3)), corners) - project(self.truth, corners)
        return float(np.linalg.norm(offsets, axis=1).mean())

    def reversed(self) -> "Pair":
        return Pair(self.second, self.first, np.linalg.inv(self.truth))


def project(matrix: Array, points: Array) -> Array:
    moved = np.c_[points, np.ones(len(points))] @ matrix.T
    return moved[:, :2] / moved[:, 2:]


def view(shape: tuple[int, ...], degrees: float = 0, zoom: float = 1, tilt: float = 0) -> Array:
    """The map of a camera that swings round the picture's middle by `tilt` degrees, and turns."""
    height, width = shape[:2]
    centre = np.array([[1, 0, (width - 1) / 2], [0, 1, (height - 1) / 2], [0, 0, 1]])
    turn, swing = np.radians(degrees), np.radians(tilt)
    cos, sin = zoom * np.cos(turn), zoom * np.sin(turn)
    turned = np.array([[cos, -sin, 0.013 * width], [sin, cos, -0.011 * height], [0, 0, 1]])
    swung = np.array([[np.cos(swing), 0, 0], [0, 1, 0], [np.sin(swing) / (2 * width), 0, 1]])
    return centre @ turned @ swung @ np.linalg.inv(centre)


def moved(picture: Array, matrix: Array) -> Pair:
    """Warps at twice the size and averages, as a sensor would."""
    height, width = picture.shape[:2]
    doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ matrix
    large = cv2.warpPerspective(picture, doubled, (2 * width, 2 * height), flags=cv2.INTER_CUBIC)
    return Pair(picture, shrunk(large, width, height), matrix)


def shrunk(picture: Array, width: int, height: int | None = None) -> Array:
    height = height or round(picture.shape[0] * width / picture.shape[1])
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def zoomed(scene: Array, width: int, zoom: float, degrees: float) -> Pair:
    """A close-up of the scene's middle, and then all of it at the same size."""
    wide = shrunk(scene, width)
    to_close = view(wide.shape, degrees, zoom)
    across, down = np.divide(wide.shape[1::-1], scene.shape[1::-1])
    to_wide = np.array([[across, 0, across / 2 - 0.5], [0, down, down / 2 - 0.5], [0, 0, 1]])
    close = cv2.warpPerspective(scene, to_close @ to_wide, wide.shape[1::-1], flags=cv2.INTER_CUBIC)
    return Pair(close, wide, np.linalg.inv(to_close))


def spoilt(pair: Pair, blur: float = 0, light: float = 1, quality: int = 0) -> Pair:
    """Spoils the second picture, and adds a sensor's noise to it."""
    second: Array = pair.second.astype(np.float32)
    if blur:
        second = cv2.GaussianBlur(second, (0, 0), blur)
    if light != 1:
        second = 255 * light * (second / 255) ** 1.5
    noise = np.random.default_rng(1).standard_normal(second.shape, np.float32)
    second = np.clip(np.rint(second + 1.5 * noise), 0, 255).astype(np.uint8)
    if quality:
        jpeg = cv2.imencode(".jpg", second, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        second = cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED)
    return Pair(pair.first, second, pair.truth)


def bricks(width: int, height: int, seed: int, wear: float = 8) -> Array:
    """A wall of one brick, repeated, that only `wear` levels of stains tell apart."""
    generator = np.random.default_rng(seed)

    def grain(rows: int, columns: int, sigma: float) -> Array:
        values = cv2.GaussianBlur(generator.standard_normal((rows, columns)), (0, 0), sigma)
        return values / values.std()

    brick = 110 + 14 * grain(20, 48, 1.5)
    brick[:3] = brick[:, :3] = 200
    wall = np.tile(np.vstack([brick, np.roll(brick, 24, 1)]), (height // 40 + 1, width // 48 + 1))
    stained = wall[:height, :width] + wear * grain(height, width, 2.5)
    return np.clip(cv2.GaussianBlur(stained, (0, 0), 0.7), 0, 255).astype(np.uint8)


def page(width: int, height: int, seed: int) -> Array:
    """Lines of text from a small stock of words, which unrelated pages share."""
    words = "the of and image with that result matrix features between every would"
    generator = np.random.default_rng(seed)
    sheet = np.full((height, width), 240, np.uint8)
    for y in range(30, height, 26):
        line = " ".join(generator.choice(words.split(), width // 40))
        cv2.putText(sheet, line, (12, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 20, 1, cv2.LINE_AA)
    return sheet


def read_gray(path: Path) -> Array:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def oxford(folder: Path) -> Iterator[tuple[str, Pair]]:
    """The first picture of each of Mikolajczyk's sequences, with each of the others."""
    for truth in sorted(folder.glob("*/H1to?p.xml")):
        storage = cv2.FileStorage(str(truth), cv2.FILE_STORAGE_READ)
        first, second = (read_gray(truth.parent / f"img{n}.png") for n in (1, truth.name[4]))
        name = f"{truth.parent.name} {truth.name[4]}"
        yield name, Pair(first, second, storage.getFirstTopLevelNode().mat())


def hard_pairs(scene: Array, width: int) -> Iterator[tuple[str, Pair]]:
    picture = shrunk(scene, width)
    nudged = moved(picture, view(picture.shape, 4, 0.97, 5))
    yield "blur", spoilt(nudged, blur=width / 160)
    yield "dim", spoilt(nudged, light=0.15)
    yield "jpeg", spoilt(nudged, quality=3)
    yield "tilt", spoilt(moved(picture, view(picture.shape, 20, 1, 55)))
    close_up = spoilt(zoomed(scene, width, 4, 140))
    yield "zoom out", close_up
    yield "zoom in", close_up.reversed()


def sift_with_ransac(
    first: Array, second: Array, max_features: int = 0, matcher: Any = None
) -> Array | None:
    sift = cv2.SIFT_create(max_features)
    (points, described), (others, others_described) = (
        sift.detectAndCompute(picture, None) for picture in (first, second)
    )
    if min(len(points), len(others)) < 4:
        return None
    nearest = (matcher or cv2.BFMatcher()).knnMatch(described, others_described, k=2)
    matches = [best for best, other in nearest if best.distance < 0.75 * other.distance]
    if len(matches) < 4:
        return None
    starts = np.array([points[match.queryIdx].pt for match in matches])
    ends = np.array([others[match.trainIdx].pt for match in matches])
    return cv2.findHomography(starts, ends, cv2.RANSAC, 3.0)[0]
