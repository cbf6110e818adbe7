"""The request that takes most memory, for each operation and format that a server lists.

Parameters come from the limits in GET /v1/ops. A server with next to no memory weighs each
candidate: it refuses the job at once, and says how many bytes the job planned.
"""

import functools
import io
import json
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from animation_files import whole_frames
from format_files import animate_avif
from harness import Reply, Server, multipart, noise, to_npy
from harness.client import with_query

Values = dict[str, Any]

SCALES_FLAGS = "--max-decoded-bytes=4MiB", "--max-work-seconds=600"
SCALES_LIMIT = (4 << 20) * 15 // 16
WEIGHED_SIDE = 1024
TUNED_SIDE = 4096  # near the sizes that are sent, where fixed tables count for little
SEED = to_npy(noise(256, 256, 4, "f32"))
GRAIN = to_npy(noise(2048, 2048, 4))

# Where no limit makes a legal or a heavy request.
ARGUMENTS: dict[str, Values] = {
    "resize": {"width": 9, "height": 60000, "fit": "fill"},
    "rotate": {"angle": 45},
    "warp": {"matrix": [1, 0.1, 0, 0, 1, 0]},
    "undistort": {"camera": [900, 900, 500, 500], "distortion": [0.2, 0, 0, 0]},
    "pad": {"top": 100},
    "text": {"text": "W" * 40, "size": 1000},
    "corners": {"min_distance": 0, "max_corners": 100000},
}
ENCODER_OPTIONS = "quality", "lossless", "effort", "subsampling", "progressive", "palette"
ANIMATED_FORMATS = "gif", "webp", "png", "avif", "tiff"

# The mode and options with which Pillow writes the file that is hardest to read.
PILLOW_FILES: dict[str, tuple[str, Values]] = {
    "jpeg": ("RGB", {"progressive": True, "subsampling": 0}),
    "png": ("RGBA", {"compress_level": 1}),
    "webp": ("RGBA", {"lossless": True, "method": 0, "quality": 0}),
    "tiff": ("RGBA", {"compression": "tiff_adobe_deflate", "strip_size": 1 << 30}),
    "bmp": ("RGB", {}),
}


class NoRequestError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    path: str
    body: bytes
    content_type: str

    def send(self, server: Server) -> Reply:
        return server.post(self.path, self.body, {"Content-Type": self.content_type})


Maker = Callable[[int], Job]  # from a side in pixels


def form(path: str, parts: Any, **query: Any) -> Job:
    return Job(with_query(path, {"timeout_ms": 300000, **query}), *multipart(parts))


def enlarged(side: int) -> Values:
    return {"op": "resize", "width": side, "filter": "nearest"}


def planned_bytes(scales: Server, job: Job) -> int | None:
    """None if the job is not legal, and 0 if it needs next to nothing."""
    reply = job.send(scales)
    if reply.status == 413 and reply.json(413)["limit"] == SCALES_LIMIT:
        return int(reply.json(413)["actual"])
    return 0 if reply.status == 200 else None


def extremes(param: Values) -> list[Any]:
    if param["type"] == "boolean":
        return [True, False]
    if "choices" in param:
        return list(param["choices"])
    limits = [param[end] for end in ("max", "min") if end in param]
    if param["type"] == "numbers":
        return [[limit] * param["max_count"] for limit in limits]
    return limits if param["type"] in ("integer", "number") else []


def tune(scales: Server, make: Callable[[Values, int], Job], params: Any, given: Values) -> Maker:
    """Takes each parameter to the extreme that adds most, if that is more than 5%."""
    values = {p["name"]: extremes(p)[0] for p in params if p["required"] and extremes(p)} | given
    most = planned_bytes(scales, make(values, TUNED_SIDE))
    for param in params:
        for value in extremes(param):
            candidate = values | {param["name"]: value}
            weight = planned_bytes(scales, make(candidate, TUNED_SIDE))
            if weight is not None and (most is None or weight > most * 1.05):
                values, most = candidate, weight
    return functools.partial(make, values)


@functools.lru_cache(maxsize=1)
def pillow_file(name: str, side: int) -> bytes:
    mode, options = PILLOW_FILES[name]
    file = io.BytesIO()
    Image.new(mode, (side, side), 77).save(file, name, **options)
    return file.getvalue()


def gif_file(side: int) -> bytes:
    """One pixel, on a large canvas."""
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "GIF")
    return file.getvalue()[:6] + struct.pack("<HH", side, side) + file.getvalue()[10:]


def heic_file(side: int) -> bytes:
    if not shutil.which("vips"):
        raise NoRequestError("it takes vips to write the file")
    with tempfile.TemporaryDirectory(prefix="kiln-heic-") as folder:
        path = Path(folder, "black.heic")
        size = str(side - side % 2)
        command = ["vips", "black", f"{path}[effort=0,Q=95]", size, size, "--bands=3"]
        if subprocess.run(command, capture_output=True, check=False).returncode != 0:
            raise NoRequestError("this vips cannot write the file")
        return path.read_bytes()


def ico_file(side: int) -> bytes:
    """Only an entry that is a PNG can be large in a small file."""
    entry = pillow_file("png", side)
    return struct.pack("<3H8x2I", 0, 1, 1, len(entry), 22) + entry


def svg_file(side: int) -> bytes:
    """Nested layers and a filter, each of the whole size."""
    whole = '<rect width="100%" height="100%" fill="red"/>'
    layers = f'<g opacity=".9">{whole}' * 2 + f'<g filter="url(#f)">{whole}' + "</g>" * 3
    steps = '<feOffset dx="1" result="a"/><feOffset dy="1" result="b"/><feBlend in="a" in2="b"/>'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{side}" height="{side}">'
    return f'{start}<filter id="f">{steps}</filter>{layers}</svg>'.encode()


FILES: dict[str, Callable[[int], bytes]] = {
    **{name: functools.partial(pillow_file, name) for name in PILLOW_FILES},
    "gif": gif_file,
    "heic": heic_file,
    "ico": ico_file,
    "svg": svg_file,
    "npy": lambda side: to_npy(np.zeros((side, side), np.uint8)),
}


def operation(op: Values, values: Values, side: int) -> Job:
    names = [part["name"] for part in op["parts"] if part["name"] not in ("image", "points")]
    parts = {name: pillow_file("png", side) for name in names}
    steps = [enlarged(side), {"op": op["name"], **values}]
    array = {"format": "npy"} if op["kind"] == "image" else {}
    return form("/v1/pipeline", {"image": SEED, "ops": steps, **parts}, **array)


def encoding(name: str, values: Values, side: int) -> Job:
    return form("/v1/pipeline", {"image": GRAIN, "ops": [enlarged(side)]}, format=name, **values)


def decoding(writer: Server, listed: Values, side: int) -> Job:
    name = listed["name"]
    if name in FILES:
        file = FILES[name](side)
    elif listed["writable"]:
        seed = pillow_file("png", 8)
        file = writer.op("resize", seed, width=side, format=name, effort=0).expect().body
    else:
        raise NoRequestError("FILES has no way to write the file")
    return form("/v1/pipeline", {"image": file, "ops": [{"op": "flip"}]}, format="jpeg")


def animation(writer: Server, name: str, side: int) -> Job:
    """Every frame changes everywhere. The reply keeps the frames, so a writer holds them too."""
    frames = [noise(16, 16, 3 if name == "avif" else 4, seed=seed) for seed in range(3)]
    steps = [enlarged(side)]
    reply = writer.pipeline(steps, whole_frames("png", frames), format=name, effort=1)
    file = reply.expect().body
    if name == "avif":  # which is written as a still
        file = animate_avif(file, len(frames))
    return form("/v1/pipeline", {"image": file, "ops": [{"op": "flip"}]})


def chain(side: int) -> Job:
    steps = [enlarged(side * part // 16) for part in range(8, 17)]
    return form("/v1/pipeline", {"image": SEED, "ops": [*steps, enlarged(9)]})


def long_points(side: int) -> Job:
    text = json.dumps({"corners": [], "note": "x" * (side * side // 2)}).encode()
    return form("/v1/ops/track", {"image": SEED, "next": SEED, "points": text})


def clip(side: int) -> Job:
    frame = pillow_file("png", max(side // 8, 1))
    return form("/v1/ops/track?replenish=true", [("image", frame), *[("next", frame)] * 64])


def outputs(side: int) -> Job:
    many = [{"name": f"n{i}", "ops": [enlarged(side // 5 + i)]} for i in range(32)]
    return form("/v1/pipeline", {"image": SEED, "outputs": many}, format="npy")


def batch(side: int) -> Job:
    return form("/v1/batch", [*[("image", SEED)] * 16, ("ops", [enlarged(side // 4)])])


def kinds(writer: Server, scales: Server) -> Iterator[tuple[str, Maker]]:
    """`writer` is a server without limits, and `scales` one with SCALES_FLAGS."""
    listing = writer.get("/v1/ops").json()
    for op in listing["ops"]:
        given = ARGUMENTS.get(op["name"], {})
        yield op["name"], tune(scales, functools.partial(operation, op), op["params"], given)
    options = [option for option in listing["options"] if option["name"] in ENCODER_OPTIONS]
    for listed in listing["formats"]:
        name = listed["name"]
        if listed["writable"]:
            yield f"write {name}", tune(scales, functools.partial(encoding, name), options, {})
        yield f"read {name}", functools.partial(decoding, writer, listed)
        if name in ANIMATED_FORMATS:
            yield f"frames of {name}", functools.partial(animation, writer, name)
    for make in chain, long_points, clip, outputs, batch:
        yield make.__name__.replace("_", " "), make


def find_fault(scales: Server, make: Maker) -> str | None:
    """Why the kind has no legal request, if it has none."""
    try:
        job = make(WEIGHED_SIDE)
    except NoRequestError as error:
        return str(error)
    if planned_bytes(scales, job) is None:
        return f"add to ARGUMENTS what it lacks: {job.send(scales)}"
    return None
