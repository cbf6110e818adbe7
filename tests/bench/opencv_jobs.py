"""The benchmark's jobs done with OpenCV: a peer to time, and a reference for Kiln's replies."""

import cv2
import numpy as np

from harness.images import Array

THUMBNAIL_WIDTH = 640
QUALITY = 85
MAX_CORNERS = 4000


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


def track(first: Array, second: Array) -> tuple[Array, Array]:
    """Returns the corners of the first frame, and where each is in the second."""
    points = corners(first)
    if len(points) == 0:
        return points, points
    moved = cv2.calcOpticalFlowPyrLK(first, second, points, None, winSize=(21, 21), maxLevel=3)[0]
    return points, moved.reshape(-1, 2)
