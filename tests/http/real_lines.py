"""What makes a photo's segments real, for the tests and the benchmark."""

import cv2
import numpy as np

from harness.images import Array


def follow_gradient(grey: Array, segments: Array) -> Array:
    """For each segment, whether the gradient is within 22.5 degrees of its normal on 60% of it."""
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    shares = []
    for start, end in segments.reshape(-1, 2, 2):
        span = end - start
        x, y = np.rint(np.linspace(start, end, np.abs(span).max() + 1)).astype(int).T
        across = (dy[y, x] * span[0] - dx[y, x] * span[1]) / np.hypot(*span)
        shares.append(np.mean(np.abs(across) > np.cos(np.pi / 8) * np.hypot(dx[y, x], dy[y, x])))
    return np.array(shares) >= 0.6


def _painted(segments: Array, like: Array) -> Array:
    canvas = np.zeros_like(like)
    for x1, y1, x2, y2 in np.rint(segments).astype(int).tolist():
        cv2.line(canvas, (x1, y1), (x2, y2), 255)
    return canvas


def _widened(pixels: Array, radius: int) -> Array:
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    return cv2.dilate(pixels, (np.hypot(rows, columns) <= radius).astype(np.uint8))


def count_on_edges(edges: Array, segments: Array) -> Array:
    """How many pixels of the segments are on or next to an edge, and how many there are."""
    own = _painted(segments, edges)
    return np.array([np.count_nonzero(own & _widened(edges, 1)), np.count_nonzero(own)])


def count_covered(grey: Array, edges: Array, segments: Array) -> Array:
    """Of the pixels that LSD's segments of 50 or more have on or next to an edge: how many lie
    within 2 pixels of these segments, and how many there are."""
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    theirs = np.empty((0, 4)) if found is None else found.reshape(-1, 4)
    long = theirs[np.linalg.norm(theirs[:, 2:] - theirs[:, :2], axis=1) >= 50]
    wanted = _painted(long, grey) & _widened(edges, 1)
    covered = wanted & _widened(_painted(segments, grey), 2)
    return np.array([np.count_nonzero(covered), np.count_nonzero(wanted)])
