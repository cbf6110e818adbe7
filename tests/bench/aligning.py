"""The part `align`: each photo against another view of it, beside OpenCV's SIFT with RANSAC."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from align_pairs import Pair, moved, view
from harness import encode, multipart
from load import Exchange, Request, WrongReplyError
from opencv_jobs import MAX_FEATURES
from peers import OPENCV_ALIGN
from report import cpu_time
from samples import QUALITY, Sample
from session import Session

TIMES_OPENCV = 30  # on CUDA
MOST_CORNER_ERROR_PX = 0.5


def second_view(photo: Sample) -> tuple[Sample, Pair]:
    pixels = np.asarray(photo.upright().convert("RGB"))
    pair = moved(pixels, view(pixels.shape, degrees=12, zoom=1.15, tilt=15))
    return Sample(photo.name, photo.file, encode(pair.second, "JPEG", quality=QUALITY)), pair


def request_for(sample: Sample) -> Request:
    body, content_type = multipart({"image": sample.file, "next": sample.next_file})
    target = f"/v1/ops/align?max_features={MAX_FEATURES}"
    return Request(target, body, {"Content-Type": content_type})


def verify(name: str, pair: Pair, body: bytes) -> None:
    error = pair.corner_error(json.loads(body)["matrix"])
    if error > MOST_CORNER_ERROR_PX:
        raise WrongReplyError(f"{name}: the corners are {error:.2f} px off")


def time_align(session: Session) -> None:
    with ThreadPoolExecutor() as threads:
        views = list(threads.map(second_view, session.photos))
    with session.serve() as server:
        exchanges = []
        for sample, pair in views:
            request = request_for(sample)
            bodies = [request.send(server, device).body for device in server.devices]
            for body in bodies:
                verify(sample.name, pair, body)
            exchanges.append(Exchange(request, bodies))
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
        alone = session.runs(server, exchanges, connections=1)
    rates = [run.per_second for run in runs]
    session.report.figure("Kiln, pairs a second", rates, cpu_time([run.cpu_ms for run in runs]))
    session.report.figure("median ms alone", [run.median_ms for run in alone])
    least = OPENCV_ALIGN.cpu_target if session.is_on("cpu") else session.on_cuda(TIMES_OPENCV)
    session.compare(rates, OPENCV_ALIGN, [sample for sample, _ in views], least)
