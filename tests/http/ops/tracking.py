"""Scenes with known motion, and the replies of `track` as arrays."""

import cv2
import numpy as np

from harness import DTYPES


def texture(width, height, sigmas=(2,), seed=0):
    """Smoothed noise, from 0 to 1."""
    generator = np.random.default_rng(seed)
    layers = [
        sigma * cv2.GaussianBlur(generator.standard_normal((height, width)), (0, 0), sigma)
        for sigma in sigmas
    ]
    return cv2.normalize(sum(layers), None, 0, 1, cv2.NORM_MINMAX)


def as_depth(levels, depth="u8"):
    if depth == "f32":
        return levels.astype(np.float32)
    limits = np.iinfo(DTYPES[depth])
    return np.rint(limits.min + levels * (limits.max - limits.min)).astype(DTYPES[depth])


def shifted_pair(width, height, shift, **options):
    """Two views of one texture, in which everything moves by `shift`."""
    margin = 50
    scene = texture(width + 2 * margin, height + 2 * margin, **options)
    motion = np.float64([[1, 0, shift[0]], [0, 1, shift[1]]])
    moved = cv2.warpAffine(scene, motion, scene.shape[::-1], flags=cv2.INTER_LANCZOS4)
    return [frame[margin:-margin, margin:-margin].clip(0, 1) for frame in (scene, moved)]


def grid(width, height, step, margin=0):
    xs, ys = (np.linspace(margin, side - 1 - margin, side // step) for side in (width, height))
    return np.array([(x, y) for y in ys.round() for x in xs.round()])


class Tracks:
    """Of a reply, or of one of its frames."""

    def __init__(self, result):
        tracks = (result if isinstance(result, dict) else result.json())["tracks"]
        self.ids = np.array([track["id"] for track in tracks])
        self.start = np.array([(track["x"], track["y"]) for track in tracks])
        self.end = np.array([(track["to_x"], track["to_y"]) for track in tracks])
        self.found = np.array([track["found"] for track in tracks])
        self.error = np.array([track["error"] for track in tracks])

    def misses(self, motion):
        """How far each track ends from the truth; infinite if it is lost."""
        return np.where(self.found, np.hypot(*(self.end - self.start - motion).T), np.inf)


def follow(server, first, second, points, **options):
    parts = {"next": second, "points": np.asarray(points).tolist()}
    return Tracks(server.op_everywhere("track", first, parts=parts, **options))


def camera(x, y, degrees=0, zoom=1):
    """From the scene to a frame whose first pixel shows (x, y)."""
    turn = cv2.getRotationMatrix2D((x, y), degrees, zoom)
    return np.vstack([turn - [[0, 0, x], [0, 0, y]], [0, 0, 1]])


def film(scene, cameras, size):
    return [cv2.warpAffine(scene, one[:2], size, flags=cv2.INTER_CUBIC) for one in cameras]


def panning_clip(count, step=(5, 2), size=(96, 72)):
    """Frames in which everything moves by minus `step`."""
    width, height = (side + count * move for side, move in zip(size, step, strict=True))
    scene = as_depth(texture(width, height, (1.5, 5)))
    return film(scene, [camera(i * step[0], i * step[1]) for i in range(count)], size)
