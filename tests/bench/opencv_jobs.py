"""The benchmark's jobs done with OpenCV: a peer to time, and a reference for Kiln's replies."""

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from align_pairs import sift_with_ransac
from harness.images import Array

THUMBNAIL_WIDTH = 640
QUALITY = 85
MAX_CORNERS = 4000
MAX_FEATURES = 4000
CLIP_CORNERS = 1000


def thumbnail_size(width: int, height: int) -> tuple[int, int]:
    return THUMBNAIL_WIDTH, max(int(height * THUMBNAIL_WIDTH / width + 0.5), 1)


def luma(jpeg: bytes) -> Array:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def thumbnail(jpeg: bytes, read_mode: int = cv2.IMREAD_COLOR) -> Array:
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), read_mode)
    size = thumbnail_size(pixels.shape[1], pixels.shape[0])
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]


def corners(grey: Array) -> Array:
    points = cv2.goodFeaturesToTrack(grey, MAX_CORNERS, 0.01, 10)
    return np.empty((0, 2), np.float32) if points is None else points.reshape(-1, 2)


def edges(grey: Array) -> Array:
    return cv2.Canny(grey, 100, 200)


def segments(edge_map: Array) -> Array:
    lines = cv2.HoughLinesP(edge_map, 1, np.pi / 180, 80, minLineLength=50, maxLineGap=5)
    return np.empty((0, 4), np.int32) if lines is None else lines.reshape(-1, 4)


def _follow(first: Array, second: Array, points: Array) -> tuple[Array, Array]:
    """The points that lead back to their starts, and their ends. As in Kiln, the frames' size
    decides the levels."""
    if len(points) == 0:
        return points, points
    options = {"winSize": (21, 21), "maxLevel": 10}
    there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, None, **options)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(second, first, there, None, **options)
    kept = (found & returned).ravel().astype(bool) & (np.hypot(*(back - points).T) <= 0.5)
    return points[kept], there[kept]


def match(jpeg: bytes, template: bytes) -> tuple[Array, float]:
    """Returns the scores, and the best."""
    scores = cv2.matchTemplate(luma(jpeg), luma(template), cv2.TM_CCOEFF_NORMED)
    return scores, cv2.minMaxLoc(scores)[1]


def phash(grey: Array) -> int:
    thumbnail = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA)
    lowest = cv2.dct(thumbnail.astype(np.float32))[:8, :8]
    lowest[0] *= 2**0.5  # OpenCV scales the first row and column down
    lowest[:, 0] *= 2**0.5
    return int.from_bytes(np.packbits(lowest > np.median(lowest)).tobytes(), "big")


def track(first: Array, second: Array) -> tuple[Array, Array]:
    """Returns the corners of the first frame that are found, and where each is in the second."""
    return _follow(first, second, corners(first))


def _replenished(grey: Array, points: Array) -> Array:
    if len(points) >= CLIP_CORNERS:
        return points
    mask = np.full_like(grey, 255)
    for centre in np.rint(points).astype(int).tolist():
        cv2.circle(mask, centre, 10, 0, cv2.FILLED)
    new = cv2.goodFeaturesToTrack(grey, CLIP_CORNERS - len(points), 0.01, 10, mask=mask)
    return points if new is None else np.vstack([points, new.reshape(-1, 2)])


def track_clip(first: bytes, later: Sequence[bytes]) -> list[Array | None]:
    """Each frame's similarity from the one before."""
    before, points, motions = luma(first), np.empty((0, 2), np.float32), []
    for frame in map(luma, later):
        starts, points = _follow(before, frame, _replenished(before, points))
        fit = cv2.estimateAffinePartial2D(starts, points) if len(points) > 1 else [None]
        motions.append(fit[0])
        before = frame
    return motions


def align(first: bytes, second: bytes) -> Array | None:
    """FLANN's trees match faster than a comparison of every pair, and nearly as well."""
    return sift_with_ransac(luma(first), luma(second), MAX_FEATURES, cv2.FlannBasedMatcher())


@functools.cache
def _inverse_search() -> Any:
    """One for each process, which keeps its buffers between frames."""
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)


def _flow_colors(flow: Array) -> Array:
    """In BGR. Hue is the direction, and the longest motion has full colour."""
    length, degrees = cv2.cartToPolar(*cv2.split(flow), angleInDegrees=True)
    hue = cv2.convertScaleAbs(degrees, alpha=0.5)
    saturation = cv2.convertScaleAbs(length, alpha=255 / max(cv2.minMaxLoc(length)[1], 1))
    return cv2.cvtColor(cv2.merge([hue, saturation, np.full_like(hue, 255)]), cv2.COLOR_HSV2BGR)


def drawn_flow(first: bytes, second: bytes) -> Array:
    flow = _inverse_search().calc(luma(first), luma(second), None)
    return cv2.imencode(".jpg", _flow_colors(flow), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
