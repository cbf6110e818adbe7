"""The jobs that the benchmark times: each one's request, and how its replies are verified."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

import opencv_jobs
import real_lines
from format_files import to_srgb
from harness import decode, encode, multipart, psnr_db
from harness.images import Array
from load import Request, WrongReplyError
from opencv_jobs import MAX_CORNERS, QUALITY, THUMBNAIL_WIDTH
from opencv_scanning import SCANS, Scan
from samples import SHIFT, Sample

Answers = Sequence[tuple[Sample, bytes]]


@dataclass(frozen=True)
class Job:
    request: Callable[[Sample], Request]
    verify: Callable[[Answers], None]  # raises WrongReplyError


def _require_share(part: int, whole: int, least: float, what: str) -> None:
    if part < least * whole:
        raise WrongReplyError(f"{what}: {part} of {whole}, which is under {least:.0%}")


def verify_thumbnail(name: str, source: Image.Image, size: tuple[int, int], body: bytes) -> None:
    """Nearly as close to Pillow's Lanczos as a JPEG of that very picture is."""
    expected = np.asarray(source.resize(size, Image.Resampling.LANCZOS))
    best_db = psnr_db(decode(encode(expected, "JPEG", quality=QUALITY)), expected)
    actual_db = psnr_db(decode(body), expected)
    if not body.startswith(b"\xff\xd8") or actual_db < min(best_db - 1.5, 38):
        raise WrongReplyError(f"{name}: {actual_db:.1f} dB, against {best_db:.1f}")


def _verify_thumbnails(answers: Answers) -> None:
    for sample, body in answers:
        source = sample.upright()
        verify_thumbnail(sample.name, source, opencv_jobs.thumbnail_size(*source.size), body)


def _verify_webp_thumbnails(answers: Answers) -> None:
    """Nearly as close to Pillow's Lanczos as libwebp's file of that very picture is."""
    for sample, body in answers:
        source = sample.upright()
        size = opencv_jobs.thumbnail_size(*source.size)
        expected = np.asarray(source.resize(size, Image.Resampling.LANCZOS).convert("RGB"))
        best_db = psnr_db(decode(encode(expected, "WEBP", quality=QUALITY)), expected)
        actual_db = psnr_db(decode(body), expected)
        if body[8:12] != b"WEBP" or actual_db < min(best_db - 1.5, 38):
            raise WrongReplyError(f"{sample.name}: {actual_db:.1f} dB, against {best_db:.1f}")


def _broad_colors(pixels: Array) -> Array:
    return cv2.resize(pixels.astype(np.float32), (16, 9), interpolation=cv2.INTER_AREA)


def _verify_converted(answers: Answers) -> None:
    for sample, body in answers:
        if "icc_profile" in Image.open(io.BytesIO(body)).info:
            raise WrongReplyError(f"{sample.name}: the reply has a profile")
        own = sample.upright()
        size = opencv_jobs.thumbnail_size(*own.size)
        small = own.resize(size, Image.Resampling.LANCZOS)
        expected = to_srgb(small, own.info["icc_profile"])
        verify_thumbnail(sample.name, Image.fromarray(expected), size, body)
        # A JPEG's loss can hide that a dull photo was not converted, but not in its broad colours.
        actual, right, wrong = map(_broad_colors, (decode(body), expected, np.asarray(small)))
        if np.abs(actual - right).mean() > max(np.abs(wrong - right).mean() / 2, 0.5):
            raise WrongReplyError(f"{sample.name}: its colours are not those that lcms2 gives")


def _verify_info(answers: Answers) -> None:
    for sample, body in answers:
        info = json.loads(body)
        if (info["width"], info["height"]) != sample.size():
            raise WrongReplyError(f"{sample.name} is {sample.size()}, not as in {info}")


def _verify_corners(answers: Answers) -> None:
    same = total = 0
    for sample, body in answers:
        actual = {(corner["x"], corner["y"]) for corner in json.loads(body)["corners"]}
        expected = set(map(tuple, opencv_jobs.corners(opencv_jobs.luma(sample.file)).tolist()))
        same += len(actual & expected)
        total += max(len(actual), len(expected))
    _require_share(same, total, 0.98, "corners that OpenCV finds too")


def _verify_segments(answers: Answers) -> None:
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


def _track_request(sample: Sample) -> Request:
    body, content_type = multipart({"image": sample.file, "next": sample.next_file})
    return Request(f"/v1/ops/track?max_corners={MAX_CORNERS}", body, {"Content-Type": content_type})


def _count_on_target(moves: Array) -> int:
    return int(np.count_nonzero(np.linalg.norm(moves.reshape(-1, 2) - SHIFT, axis=1) < 0.25))


def _verify_tracks(answers: Answers) -> None:
    for sample, body in answers:
        found = [track for track in json.loads(body)["tracks"] if track["found"]]
        moves = np.array([[t["to_x"] - t["x"], t["to_y"] - t["y"]] for t in found])
        start, end = opencv_jobs.track(*map(opencv_jobs.luma, (sample.file, sample.next_file)))
        what = f"{sample.name}: tracks that follow the true shift, against OpenCV's"
        _require_share(_count_on_target(moves), _count_on_target(end - start), 0.95, what)


def _match_request(sample: Sample) -> Request:
    template = opencv_jobs.template_file(sample.file)
    body, content_type = multipart({"image": sample.file, "template": template})
    return Request("/v1/ops/match?min_score=0.5", body, {"Content-Type": content_type})


def _verify_matches(answers: Answers) -> None:
    for sample, body in answers:
        scores, best = opencv_jobs.match(sample.file)
        first = json.loads(body)["matches"][:1]
        claims = [(match["score"], scores[match["y"], match["x"]]) for match in first]
        if not claims or not np.allclose(claims, best, atol=0.002):
            raise WrongReplyError(f"{sample.name}: {first}, but OpenCV's best score is {best}")


def _verify_hashes(answers: Answers) -> None:
    for sample, body in answers:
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
    pixels = np.asarray(sample.upright().convert("RGB"))
    expected = scan.run(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if scan.reads_grey else pixels)
    # A JPEG's loss can hide that a mild filter was left out, so the reply must also be the nearer.
    actual_db = psnr_db(decode(body), expected)
    best_db = psnr_db(decode(encode(expected, "JPEG", quality=QUALITY)), expected)
    is_nearer = scan.reads_grey or actual_db >= psnr_db(decode(body), pixels)
    return is_nearer and actual_db >= min(best_db - 1.5, 38)


def _scan_job(scan: Scan) -> Job:
    def verify(answers: Answers) -> None:
        for sample, body in answers:
            if not _scan_is_right(scan, sample, body):
                raise WrongReplyError(f"{sample.name}: the reply to {scan.call} is not OpenCV's")

    return Job(_posting(f"/v1/ops/{scan.call}"), verify)


def _posting(target: str) -> Callable[[Sample], Request]:
    return lambda sample: Request(target, sample.file)


THUMBNAIL_TARGET = f"/v1/ops/resize?width={THUMBNAIL_WIDTH}&format=jpeg"

JOBS = {
    "thumbnail": Job(_posting(THUMBNAIL_TARGET), _verify_thumbnails),
    "corners": Job(_posting(f"/v1/ops/corners?max_corners={MAX_CORNERS}"), _verify_corners),
    "segments": Job(_posting("/v1/ops/segments"), _verify_segments),
    "track": Job(_track_request, _verify_tracks),
}
ALL_JOBS = {  # with those that only some parts time
    **JOBS,
    **{name: _scan_job(scan) for name, scan in SCANS.items()},
    "match": Job(_match_request, _verify_matches),
    "hash": Job(_posting("/v1/ops/hash"), _verify_hashes),
    "info": Job(_posting("/v1/ops/info"), _verify_info),
    "to WebP": Job(_posting(THUMBNAIL_TARGET.replace("jpeg", "webp")), _verify_webp_thumbnails),
    "to sRGB": Job(_posting(f"{THUMBNAIL_TARGET}&color=srgb"), _verify_converted),
}
