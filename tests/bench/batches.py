"""The parts of the benchmark whose requests give many results: batches, and several outputs."""

import io
import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

import verify
from harness import Server, form_parts, multipart
from load import Exchange, Request, WrongReplyError, core_count, without_boundary
from long_replies import measure_long
from peers import BATCH_IMAGES, CROP, MEAN, SHORTER, STD, TORCHVISION_TENSORS
from report import UnavailableError, cpu_time, ratio
from samples import Sample, mosaic, small_photos
from session import Session

MODEL_INPUT = [
    {"op": "resize", "shorter": SHORTER, "filter": "linear"},
    {"op": "crop", "width": CROP, "height": CROP, "gravity": "center"},
    {"op": "tensor", "dtype": "f16", "mean": MEAN, "std": STD},
]
MAX_LEVELS_OFF = 1.1  # one from Pillow, and the rounding to f16
WIDTHS = (160, 320, 640, 1280, 1920)
PHOTO_SIZE = (4000, 3000)
OUTPUT_FORMATS = {"five sizes of a JPEG": "jpeg", "five sizes of a HEIC": "heic"}


def verify_stack(samples: Sequence[Sample], body: bytes) -> None:
    stack = np.load(io.BytesIO(body))
    if (stack.shape, stack.dtype) != ((len(samples), 3, CROP, CROP), np.float16):
        raise WrongReplyError(f"the stack is {stack.shape} of {stack.dtype}")
    for sample, tensor in zip(samples, stack, strict=True):
        photo = sample.upright()
        width = photo.width * SHORTER // photo.height
        left, top = round((width - CROP) / 2), round((SHORTER - CROP) / 2)
        resized = np.asarray(photo.resize((width, SHORTER), Image.Resampling.BILINEAR))
        levels = (tensor.transpose(1, 2, 0).astype(np.float32) * STD + MEAN) * 255
        error = np.abs(levels - resized[top : top + CROP, left : left + CROP]).max()
        if not error <= MAX_LEVELS_OFF:
            raise WrongReplyError(f"{sample.name}: {error:.2f} levels from Pillow's")


def batch_exchange(server: Server, samples: Sequence[Sample]) -> Exchange:
    body, content_type = multipart([*(("image", it.file) for it in samples), ("ops", MODEL_INPUT)])
    request = Request("/v1/batch?stack=true", body, {"Content-Type": content_type})
    reply = request.send(server).body  # a tensor is the same on every device
    verify_stack(samples, reply)
    return Exchange(request, [reply])


def time_batch(session: Session) -> None:
    options, samples = session.options, small_photos(session.photos, BATCH_IMAGES)
    connections = min(max(core_count(), 2), options.connections)
    with session.serve() as server:
        batch = [batch_exchange(server, samples)]
        measure_long(server, batch, options.seconds / 2, connections)  # fills the pools
        runs, alone = (
            [measure_long(server, batch, options.seconds, count) for _ in range(options.repeats)]
            for count in (connections, 1)
        )
    rates = [run.per_second * BATCH_IMAGES for run in runs]
    cost = cpu_time([run.cpu_ms / BATCH_IMAGES for run in runs])
    session.report.figure("Kiln, images a second", rates, cost)
    session.report.figure("median ms of a batch alone", [run.median_ms for run in alone])
    session.compare(rates, TORCHVISION_TENSORS, samples, session.on_cuda(2))


def _as_heic(session: Session, jpeg: bytes) -> bytes:
    if session.options.heic:
        return Path(session.options.heic).read_bytes()
    if not shutil.which("vips"):
        raise UnavailableError("it needs --heic FILE, or vips to make one")
    with tempfile.TemporaryDirectory(prefix="kiln-heic-") as folder:
        source, target = Path(folder, "photo.jpg"), Path(folder, "photo.heic")
        source.write_bytes(jpeg)
        made = subprocess.run(["vips", "copy", source, target], capture_output=True, check=False)
        if made.returncode != 0:
            raise UnavailableError("it needs --heic FILE, as this vips cannot make one")
        return target.read_bytes()


def _five_sizes(server: Server, file: bytes, photo: Image.Image) -> list[list[Exchange]]:
    """As five requests, and as one."""
    outputs = json.dumps([{"ops": [{"op": "resize", "width": width}]} for width in WIDTHS])
    joined = Request(f"/v1/pipeline?format=jpeg&outputs={quote(outputs)}", file)
    replies = [joined.send(server, device) for device in server.devices]
    apart = []
    for number, width in enumerate(WIDTHS):
        request = Request(f"/v1/ops/resize?format=jpeg&width={width}", file)
        bodies = [request.send(server, device).body for device in server.devices]
        size = width, round(photo.height * width / photo.width)
        for body in {*bodies, *(form_parts(reply)[str(number)].body for reply in replies)}:
            verify.resized(f"{width} wide", photo, size, body)
        apart.append(Exchange(request, bodies))
    return [apart, [Exchange(joined, [without_boundary(reply) for reply in replies])]]


def time_outputs(session: Session, name: str) -> None:
    is_heic = OUTPUT_FORMATS[name] == "heic"
    sample = mosaic(session.photos, PHOTO_SIZE)
    file = _as_heic(session, sample.file) if is_heic else sample.file
    # wrk's own threads would set the rate of these large requests and forms.
    seconds = session.options.seconds
    connections = min(session.options.connections, core_count() * (1 if is_heic else 2))
    with session.serve() as server:
        # Pillow reads no HEIC, so only its resizing and encoding are verified.
        photo = (
            Image.fromarray(server.op("convert", file, format="npy").array())
            if is_heic
            else sample.upright()
        )
        sides = _five_sizes(server, file, photo)
        measure_long(server, [*sides[0], *sides[1]], seconds, connections)  # fills the pools
        pairs = [
            [measure_long(server, side, seconds, connections) for side in sides]
            for _ in range(session.options.repeats)
        ]
    apart = [pair[0].per_second / len(WIDTHS) for pair in pairs]
    joined = [pair[1].per_second for pair in pairs]
    least = (3 if session.is_on("cpu") else None) if is_heic else session.on_cuda(2)
    session.report.figure("in five requests, photos a second", apart)
    note = ratio(joined, apart, "{} times as fast", least)
    session.report.figure("in one request, photos a second", joined, note)
