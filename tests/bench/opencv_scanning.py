"""The jobs of scanning and inspection done with OpenCV, each beside Kiln's request for the same."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from harness.images import Array
from opencv_jobs import QUALITY, luma

BLOCK, OFFSET = 67, 12  # Kiln's defaults at 1080p


@dataclass(frozen=True)
class Scan:
    call: str  # Kiln's operation and query
    run: Callable[[Array], Array]
    reads_grey: bool
    reply: str  # png, jpeg or json

    def whole_job(self, jpeg: bytes) -> object:
        """From a file to a file. Where grey is wanted, only the luma is decoded."""
        file = np.frombuffer(jpeg, np.uint8)
        result = self.run(luma(jpeg) if self.reads_grey else cv2.imdecode(file, cv2.IMREAD_COLOR))
        if self.reply == "json":
            return result
        options = [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if self.reply == "jpeg" else []
        return cv2.imencode(f".{self.reply}", result, options)


def _threshold(name: str, method: int) -> Scan:
    def run(grey: Array) -> Array:
        return cv2.adaptiveThreshold(grey, 255, method, cv2.THRESH_BINARY, BLOCK, OFFSET)

    return Scan(f"threshold?method={name}&block={BLOCK}&offset={OFFSET}", run, True, "png")


def _filter(call: str, run: Callable[[Array], Array]) -> Scan:
    return Scan(call, run, False, "jpeg")


def _opening(name: str, shape: int, size: int) -> Scan:
    element = cv2.getStructuringElement(shape, (size, size))
    call = f"morphology?kind=open&shape={name}&size={size}"
    return _filter(call, lambda pixels: cv2.morphologyEx(pixels, cv2.MORPH_OPEN, element))


def _median(size: int) -> Scan:
    return _filter(f"median?size={size}", lambda pixels: cv2.medianBlur(pixels, size))


def _stretch(pixels: Array) -> Array:
    return cv2.normalize(pixels, None, 0, 255, cv2.NORM_MINMAX)


def _components(grey: Array) -> Array:
    """x, y, width, height and area."""
    mask = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1]
    return cv2.connectedComponentsWithStats(mask)[2][1:]


SCANS = {
    "threshold by mean": _threshold("mean", cv2.ADAPTIVE_THRESH_MEAN_C),
    "threshold by Gaussian": _threshold("gaussian", cv2.ADAPTIVE_THRESH_GAUSSIAN_C),
    "CLAHE": Scan("equalize?clip=2", lambda grey: cv2.createCLAHE(2).apply(grey), True, "jpeg"),
    "levels": _filter("levels", _stretch),
    "opening, 3x3": _opening("rect", cv2.MORPH_RECT, 3),
    "opening, ellipse of 31": _opening("ellipse", cv2.MORPH_ELLIPSE, 31),
    "median of 3": _median(3),
    "median of 5": _median(5),
    "median of 15": _median(15),
    "components": Scan(
        "components?foreground=light&max_components=100000", _components, True, "json"
    ),
}
