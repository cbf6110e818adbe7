"""The part `flow`: drawn dense flow between each photo and a shifted copy."""

import cv2
import numpy as np

from harness import decode, multipart
from load import Exchange, Request, WrongReplyError
from peers import OPENCV_FLOW
from report import cpu_time
from samples import SHIFT, Sample
from session import Session

TIMES_OPENCV = 10  # on CUDA
MOST_MISS_PX = 1.5
LEAST_RIGHT_SHARE = 0.9


def request_for(photo: Sample) -> Request:
    body, content_type = multipart({"image": photo.file, "next": photo.next_file})
    return Request("/v1/ops/flow?draw=true", body, {"Content-Type": content_type})


def verify(photo: Sample, body: bytes) -> None:
    """Reads motions back from the colours. Their scale is free, so the median sets it."""
    picture = decode(body)
    if not body.startswith(b"\xff\xd8") or picture.shape != (*photo.upright().size[::-1], 3):
        raise WrongReplyError(f"{photo.name}: the reply is no colour JPEG of the photo's size")
    hue, saturation, _ = cv2.split(cv2.cvtColor(picture / np.float32(255), cv2.COLOR_RGB2HSV))
    truth = complex(*SHIFT)
    lengths = saturation * abs(truth) / max(float(np.median(saturation)), 0.25)
    share = (np.abs(lengths * np.exp(1j * np.radians(hue)) - truth) <= MOST_MISS_PX).mean()
    if share < LEAST_RIGHT_SHARE:
        raise WrongReplyError(f"{photo.name}: only {share:.0%} has the colour of the true shift")


def time_flow(session: Session) -> None:
    with session.serve() as server:
        exchanges = []
        for photo in session.photos:
            request = request_for(photo)
            bodies = [request.send(server, device).body for device in server.devices]
            for body in bodies:
                verify(photo, body)
            exchanges.append(Exchange(request, bodies))
        session.warm_up(server, exchanges)
        runs = session.runs(server, exchanges)
        alone = session.runs(server, exchanges, connections=1)
    rates = [run.per_second for run in runs]
    session.report.figure("Kiln, a second", rates, cpu_time([run.cpu_ms for run in runs]))
    session.report.figure("median ms alone", [run.median_ms for run in alone])
    least = OPENCV_FLOW.cpu_target if session.is_on("cpu") else session.on_cuda(TIMES_OPENCV)
    session.compare(rates, OPENCV_FLOW, session.photos, least)
