"""`flow?draw=true`, done with OpenCV's dense inverse search at its medium preset."""

import functools
from typing import Any

import cv2
import numpy as np

from harness.images import Array
from opencv_jobs import QUALITY, luma


@functools.cache
def _search() -> Any:
    """One for each process, which keeps its buffers between frames."""
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)


def _colored(flow: Array) -> Array:
    """In BGR. Hue is the direction, and the longest motion has full colour."""
    length, degrees = cv2.cartToPolar(*cv2.split(flow), angleInDegrees=True)
    hue = cv2.convertScaleAbs(degrees, alpha=0.5)
    saturation = cv2.convertScaleAbs(length, alpha=255 / max(cv2.minMaxLoc(length)[1], 1))
    return cv2.cvtColor(cv2.merge([hue, saturation, np.full_like(hue, 255)]), cv2.COLOR_HSV2BGR)


def drawn_flow(first: bytes, second: bytes) -> Array:
    flow = _search().calc(luma(first), luma(second), None)
    return cv2.imencode(".jpg", _colored(flow), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
