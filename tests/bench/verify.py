"""Checks each job's replies against an independent reference. All raise WrongReplyError."""

import io
import json
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

import opencv_jobs
import real_lines
from align_pairs import project
from format_files import to_srgb
from harness import decode, encode, psnr_db
from harness.images import Array
from load import WrongReplyError
from opencv_jobs import QUALITY
from opencv_scanning import Scan
from samples import SHIFT, Sample

MOST_CORNER_MISS_PX = 0.5
MOST_FLOW_MISS_PX = 1.5

Answers = Sequence[tuple[Sample, bytes]]


def _require_share(part: int, whole: int, least: float, what: str) -> None:
    if part < least * whole:
        raise WrongReplyError(f"{what}: {part} of {whole}, which is under {least:.0%}")


def resized(name: str, source: Image.Image, size: tuple[int, int], body: bytes) -> None:
    """Nearly as close to Pillow's Lanczos as a JPEG of that very picture is."""
    expected = np.asarray(source.resize(size, Image.Resampling.LANCZOS))
    best_db = psnr_db(decode(encode(expected, "JPEG", quality=QUALITY)), expected)
    actual_db = psnr_db(decode(body), expected)
    if not body.startswith(b"\xff\xd8") or actual_db < min(best_db - 1.5, 38):
        raise WrongReplyError(f"{name}: {actual_db:.1f} dB, against {best_db:.1f}")


def thumbnail(sample: Sample, body: bytes) -> None:
    source = sample.upright()
    resized(sample.name, source, opencv_jobs.thumbnail_size(*source.size), body)


def webp_thumbnail(sample: Sample, body: bytes) -> None:
    """Nearly as close to Pillow's Lanczos as libwebp's file of that very picture is."""
    source = sample.upright()
    size = opencv_jobs.thumbnail_size(*source.size)
    expected = np.asarray(source.resize(size, Image.Resampling.LANCZOS).convert("RGB"))
    best_db = psnr_db(decode(encode(expected, "WEBP", quality=QUALITY)), expected)
    actual_db = psnr_db(decode(body), expected)
    if body[8:12] != b"WEBP" or actual_db < min(best_db - 1.5, 38):
        raise WrongReplyError(f"{sample.name}: {actual_db:.1f} dB, against {best_db:.1f}")


def _broad_colors(pixels: Array) -> Array:
    return cv2.resize(pixels.astype(np.float32), (16, 9), interpolation=cv2.INTER_AREA)


def srgb_thumbnail(sample: Sample, body: bytes) -> None:
    if "icc_profile" in Image.open(io.BytesIO(body)).info:
        raise WrongReplyError(f"{sample.name}: the reply has a profile")
    own = sample.upright()
    size = opencv_jobs.thumbnail_size(*own.size)
    small = own.resize(size, Image.Resampling.LANCZOS)
    expected = to_srgb(small, own.info["icc_profile"])
    resized(sample.name, Image.fromarray(expected), size, body)
    # A JPEG's loss can hide that a dull photo was not converted, but not in its broad colours.
    actual, right, wrong = map(_broad_colors, (decode(body), expected, np.asarray(small)))
    if np.abs(actual - right).mean() > max(np.abs(wrong - right).mean() / 2, 0.5):
        raise WrongReplyError(f"{sample.name}: its colours are not those that lcms2 gives")


def info(sample: Sample, body: bytes) -> None:
    facts = json.loads(body)
    if (facts["width"], facts["height"]) != sample.size():
        raise WrongReplyError(f"{sample.name} is {sample.size()}, not as in {facts}")


def corners(answers: Answers) -> None:
    same = total = 0
    for sample, body in answers:
        actual = {(corner["x"], corner["y"]) for corner in json.loads(body)["corners"]}
        expected = set(map(tuple, opencv_jobs.corners(opencv_jobs.luma(sample.file)).tolist()))
        same += len(actual & expected)
        total += max(len(actual), len(expected))
    _require_share(same, total, 0.98, "corners that OpenCV finds too")


def segments(answers: Answers) -> None:
    following, covered, on_edges = np.zeros((3, 2), int)
    for sample, body in answers:
        grey = opencv_jobs.luma(sample.file)
        edges = opencv_jobs.edges(grey)
        ends = [[s["x1"], s["y1"], s["x2"], s["y2"]] for s in json.loads(body)["segments"]]
        found = np.array(ends, int)
        following += [np.count_nonzero(real_lines.follow_gradient(grey, found)), len(found)]
        covered += real_lines.count_covered(grey, edges, found)
        on_edges += real_lines.count_on_edges(edges, found)
    _require_share(following[0], following[1], 0.90, "segments that follow the gradient")
    _require_share(covered[0], covered[1], 0.80, "pixels of LSD's long segments that are covered")
    _require_share(on_edges[0], on_edges[1], 0.85, "pixels of segments that lie on an edge")


def _count_on_target(moves: Array) -> int:
    return int(np.count_nonzero(np.linalg.norm(moves.reshape(-1, 2) - SHIFT, axis=1) < 0.25))


def tracks(sample: Sample, body: bytes) -> None:
    found = [track for track in json.loads(body)["tracks"] if track["found"]]
    moves = np.array([[t["to_x"] - t["x"], t["to_y"] - t["y"]] for t in found])
    start, end = opencv_jobs.track(*map(opencv_jobs.luma, (sample.file, *sample.frames)))
    what = f"{sample.name}: tracks that follow the true shift, against OpenCV's"
    _require_share(_count_on_target(moves), _count_on_target(end - start), 0.95, what)


def matches(sample: Sample, body: bytes) -> None:
    scores, best = opencv_jobs.match(sample.file, sample.template)
    first = json.loads(body)["matches"][:1]
    claims = [(match["score"], scores[match["y"], match["x"]]) for match in first]
    if not claims or not np.allclose(claims, best, atol=0.002):
        raise WrongReplyError(f"{sample.name}: {first}, but OpenCV's best score is {best}")


def phash(sample: Sample, body: bytes) -> None:
    expected = opencv_jobs.phash(opencv_jobs.luma(sample.file))
    if (int(json.loads(body)["phash"], 16) ^ expected).bit_count() > 6:
        raise WrongReplyError(f"{sample.name}: {body!r} is far from {expected:016x}")


def _scan_is_right(scan: Scan, sample: Sample, body: bytes) -> bool:
    if scan.reply == "json":
        names = "x", "y", "width", "height", "area"
        rows = [[component[name] for name in names] for component in json.loads(body)["components"]]
        return sorted(rows) == sorted(scan.run(opencv_jobs.luma(sample.file)).tolist())
    if scan.reply == "png":
        return bool(np.mean(decode(body) != scan.run(opencv_jobs.luma(sample.file))) < 1e-5)
    pixels = sample.rgb()
    expected = scan.run(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if scan.reads_grey else pixels)
    # A JPEG's loss can hide that a mild filter was left out, so the reply must also be the nearer.
    actual_db = psnr_db(decode(body), expected)
    best_db = psnr_db(decode(encode(expected, "JPEG", quality=QUALITY)), expected)
    is_nearer = scan.reads_grey or actual_db >= psnr_db(decode(body), pixels)
    return is_nearer and actual_db >= min(best_db - 1.5, 38)


def scanned(scan: Scan, sample: Sample, body: bytes) -> None:
    if not _scan_is_right(scan, sample, body):
        raise WrongReplyError(f"{sample.name}: the reply to {scan.call} is not OpenCV's")


def _corner_misses_px(sample: Sample, matrix: Sequence[float] | None, truth: Array) -> Array:
    if matrix is None:
        raise WrongReplyError(f"{sample.name}: no motion was found")
    right, bottom = np.subtract(sample.size(), 1)
    points = np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]])
    misses: Array = project(np.reshape(matrix, (3, 3)), points) - project(truth, points)
    return misses


def alignment(sample: Sample, body: bytes) -> None:
    misses = _corner_misses_px(sample, json.loads(body)["matrix"], *sample.motions)
    miss = np.linalg.norm(misses, axis=1).mean()
    if miss > MOST_CORNER_MISS_PX:
        raise WrongReplyError(f"{sample.name}: the corners are {miss:.2f} px off")


def clip(sample: Sample, body: bytes) -> None:
    for frame, truth in zip(json.loads(body)["frames"], sample.motions, strict=True):
        miss = np.abs(_corner_misses_px(sample, frame["matrix"], truth)).max()
        if miss > MOST_CORNER_MISS_PX:
            raise WrongReplyError(f"{sample.name}: a frame's corners are {miss:.2f} px off")
        _require_share(frame["inliers"], len(frame["tracks"]), 0.8, f"{sample.name}: inliers")


def drawn_flow(sample: Sample, body: bytes) -> None:
    """Reads motions back from the colours. Their scale is free, so the median sets it."""
    picture = decode(body)
    if not body.startswith(b"\xff\xd8") or picture.shape != (*sample.upright().size[::-1], 3):
        raise WrongReplyError(f"{sample.name}: the reply is no colour JPEG of the photo's size")
    hue, saturation, _ = cv2.split(cv2.cvtColor(picture / np.float32(255), cv2.COLOR_RGB2HSV))
    truth = complex(*SHIFT)
    lengths = saturation * abs(truth) / max(float(np.median(saturation)), 0.25)
    is_right = np.abs(lengths * np.exp(1j * np.radians(hue)) - truth) <= MOST_FLOW_MISS_PX
    what = f"{sample.name}: pixels with the colour of the true shift"
    _require_share(int(is_right.sum()), is_right.size, 0.9, what)
