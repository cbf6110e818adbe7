"""Generated photos of a page and of parts, with the truth about each."""

import cv2
import numpy as np

from harness import encode

PAGE_SIZE = 620, 877
PAGE_QUAD = [[150, 70], [690, 100], [770, 930], [60, 900]]
LINE = "the quick brown fox jumps over 12 lazy dogs, and"


def photographed(picture):
    """In light that falls to a third across it, a little soft and grainy, as a JPEG."""
    y, x = np.mgrid[0 : 1 : picture.shape[0] * 1j, 0 : 1 : picture.shape[1] * 1j]
    lit = cv2.GaussianBlur(picture * (1 - 0.45 * x - 0.22 * y), (0, 0), 0.6)
    return as_jpeg(lit)


def as_jpeg(gray):
    grainy = gray + np.random.default_rng(0).normal(0, 3, gray.shape)
    tinted = grainy[..., None] * [1, 0.97, 0.9]
    return encode(np.clip(tinted, 0, 255).astype(np.uint8), "JPEG", quality=85)


def page_photo():
    """A page at PAGE_QUAD on a dark desk, and where the flat page has ink."""
    width, height = PAGE_SIZE
    ink = np.zeros((height, width), np.uint8)
    cv2.putText(ink, "Heading", (50, 100), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 7)
    for y in range(160, height - 50, 32):
        cv2.putText(ink, LINE, (50, y), cv2.FONT_HERSHEY_SIMPLEX, 0.65, 255, 2)
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    matrix = cv2.getPerspectiveTransform(corners, np.float32(PAGE_QUAD))
    scene = cv2.warpPerspective(np.where(ink, 50.0, 235.0), matrix, (820, 1000), borderValue=70)
    return photographed(scene), ink > 0


def parts_photo(part, ground):
    """Discs, washers and bars: clean, and among dust in uneven light; and the centre of each."""
    random = np.random.default_rng(1)
    scene = np.full((360, 480), ground, np.uint8)
    centers = [(x, y) for x in range(50, 480, 76) for y in range(50, 360, 85)][:-1]
    for i, (x, y) in enumerate(centers):
        if i % 3 == 2:
            cv2.line(scene, (x - 18, y - i), (x + 18, y + i), part, 11)
        else:
            cv2.circle(scene, (x, y), 12 + i // 2, part, 9 if i % 3 else -1)
    clean = as_jpeg(cv2.GaussianBlur(scene, (0, 0), 0.8))
    for x, y in random.integers(0, 358, (60, 2)):
        scene[y : y + 2, x : x + 2] = part
    return clean, photographed(scene), np.array(centers)
