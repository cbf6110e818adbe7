"""The jobs that the benchmark times: each one's request, and how its replies are verified."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import verify
from harness import multipart
from load import Request
from opencv_jobs import MAX_CORNERS, MAX_FEATURES, THUMBNAIL_WIDTH
from opencv_scanning import SCANS
from samples import Sample
from verify import Answers


@dataclass(frozen=True)
class Job:
    target: str  # the path and query
    verify: Callable[[Answers], None]  # raises WrongReplyError
    sends_frames: bool = False

    def request(self, sample: Sample) -> Request:
        others = [("next", frame) for frame in sample.frames if self.sends_frames]
        others += [("template", sample.template)] if sample.template else []
        if not others:
            return Request(self.target, sample.file)
        body, content_type = multipart([("image", sample.file), *others])
        return Request(self.target, body, {"Content-Type": content_type})


def _each(verify_one: Callable[[Sample, bytes], None]) -> Callable[[Answers], None]:
    def verify_all(answers: Answers) -> None:
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda answer: verify_one(*answer), answers))

    return verify_all


THUMBNAIL_TARGET = f"/v1/ops/resize?width={THUMBNAIL_WIDTH}&format=jpeg"

JOBS = {
    "thumbnail": Job(THUMBNAIL_TARGET, _each(verify.thumbnail)),
    "corners": Job(f"/v1/ops/corners?max_corners={MAX_CORNERS}", verify.corners),
    "segments": Job("/v1/ops/segments", verify.segments),
    "track": Job(
        f"/v1/ops/track?max_corners={MAX_CORNERS}", _each(verify.tracks), sends_frames=True
    ),
}
ALL_JOBS = {  # with those that only some parts time
    **JOBS,
    **{
        name: Job(f"/v1/ops/{scan.call}", _each(partial(verify.scanned, scan)))
        for name, scan in SCANS.items()
    },
    "clip": Job("/v1/ops/track?replenish=true", _each(verify.clip), sends_frames=True),
    "align": Job(
        f"/v1/ops/align?max_features={MAX_FEATURES}", _each(verify.alignment), sends_frames=True
    ),
    "flow": Job("/v1/ops/flow?draw=true", _each(verify.drawn_flow), sends_frames=True),
    "match": Job("/v1/ops/match?min_score=0.5", _each(verify.matches)),
    "hash": Job("/v1/ops/hash", _each(verify.phash)),
    "info": Job("/v1/ops/info", _each(verify.info)),
    "to WebP": Job(THUMBNAIL_TARGET.replace("jpeg", "webp"), _each(verify.webp_thumbnail)),
    "to sRGB": Job(f"{THUMBNAIL_TARGET}&color=srgb", _each(verify.srgb_thumbnail)),
}
