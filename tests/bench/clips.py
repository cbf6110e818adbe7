"""The part `clip`: tracks through a shaking clip of each photo, with each frame's motion."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from harness import encode, multipart
from harness.images import Array
from load import Exchange, Request, WrongReplyError, core_count
from peers import OPENCV_CLIP, measure_peer
from report import Note, cpu_time, ratio
from samples import QUALITY, Sample
from session import Session

FRAMES = 32  # after the first
PEER_FRAMES = 8  # a peer works through whole rounds of the clips, which must fit in a run
LEAST_FRAMES_A_SECOND = 5000  # on CUDA
MOST_MISS_PX = 0.5  # at the frame's corners


def cameras() -> list[Array]:
    """From the photo to each frame: a pan, and a shake of some pixels and a little turn."""
    generator = np.random.default_rng(0)
    poses = []
    for number in range(FRAMES + 1):
        pose = cv2.getRotationMatrix2D((960, 540), generator.normal(0, 0.2), 1)
        pose[:, 2] += generator.normal(0, 3, 2) + np.array([2 * number - FRAMES, 0])
        poses.append(np.vstack([pose, [0, 0, 1]]))
    return poses


def filmed(photo: Sample) -> Sample:
    pixels = np.asarray(photo.upright().convert("RGB"))
    size, style = pixels.shape[1::-1], {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
    frames = (cv2.warpAffine(pixels, pose[:2], size, **style) for pose in cameras())
    first, *later = (encode(frame, "JPEG", quality=QUALITY) for frame in frames)
    return Sample(photo.name, first, frames=tuple(later))


def request_for(clip: Sample) -> Request:
    body, content_type = multipart([("image", clip.file), *(("next", f) for f in clip.frames)])
    return Request("/v1/ops/track?replenish=true", body, {"Content-Type": content_type})


def verify(clip: Sample, body: bytes) -> None:
    width, height = clip.size()
    corners = np.array([[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]])
    for frame, (before, after) in zip(json.loads(body)["frames"], pairwise(cameras()), strict=True):
        truth = after @ np.linalg.inv(before)
        miss = np.abs((np.reshape(frame["matrix"], (3, 3)) - truth) @ corners).max()
        if miss > MOST_MISS_PX or frame["inliers"] < 0.8 * len(frame["tracks"]):
            counts = f"{frame['inliers']} of {len(frame['tracks'])} tracks"
            raise WrongReplyError(f"{clip.name}: a motion is {miss:.2f} px off, from {counts}")


def time_clip(session: Session) -> None:
    options, report = session.options, session.report
    with ThreadPoolExecutor() as threads:
        clips = list(threads.map(filmed, session.photos))
    with session.serve() as server:
        exchanges = []
        for clip in clips:
            request = request_for(clip)
            bodies = [request.send(server, device).body for device in server.devices]
            for body in bodies:
                verify(clip, body)
            exchanges.append(Exchange(request, bodies))
        # More would only hold bodies, beyond a tenant's bound on their bytes.
        connections = min(options.connections, 2 * core_count())
        session.run(server, exchanges, connections)  # fills the pools
        runs = session.runs(server, exchanges, connections)
    rates = [FRAMES * run.per_second for run in runs]
    target = Note(float(np.median(rates)), "", session.on_cuda(LEAST_FRAMES_A_SECOND))
    cost = cpu_time([run.cpu_ms / FRAMES for run in runs])
    report.figure("Kiln, frames a second", rates, cost, target)
    if not options.peers:
        report.skip(OPENCV_CLIP.name, "it needs --peers")
        return
    starts = [replace(clip, frames=clip.frames[:PEER_FRAMES]) for clip in clips]
    peer_runs = measure_peer(OPENCV_CLIP, starts, options.seconds, options.repeats)
    theirs = [PEER_FRAMES * run.per_second for run in peer_runs]
    least = OPENCV_CLIP.cpu_target if session.is_on("cpu") else None
    note = ratio(rates, theirs, "Kiln is {} times as fast", least)
    cost = cpu_time([run.cpu_ms / PEER_FRAMES for run in peer_runs])
    report.figure("OpenCV, frames a second", theirs, cost, note)
