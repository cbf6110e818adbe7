"""Whether the lossy formats look alike by default, and how large they are beside their peers.

Run it as `tests/bench/run looks.py PHOTOS`. It needs the programs that perceptual.py names, and
fails if a target of docs/contributing/codecs.md is missed.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
from PIL import Image, ImageOps

from harness import Server, decode, encode
from harness.images import Array
from options import add_selection, make_parser, parse, positive, start_server
from perceptual import require_programs, ssimulacra2

MAX_SPREAD = 3  # of the formats' mean scores
PEERS = {"JPEG": "libjpeg-turbo", "WEBP": "libwebp"}
# A format's peer, and the most that it may take of the peer's bytes at the same score.
SIZE_TARGETS = {
    "jpeg": ("JPEG", None),
    "webp": ("WEBP", 1.03),
    "avif": ("JPEG", 0.75),
    "jxl": ("JPEG", None),
}
PEER_QUALITY_STEP = 3


@dataclass(frozen=True)
class Look:
    """Means over the photos."""

    score: float
    size_bytes: float


def read_photo(path: Path, side: int) -> Array:
    """Shrinking removes the blocks of the photo's own compression, which would favour JPEG."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return np.asarray(image)


class Judge:
    def __init__(self, server: Server, photos: list[Array]) -> None:
        self.server = server
        self.photos = photos
        self.peer = functools.cache(self._peer)

    def look(self, write: Callable[[Array], bytes], read: Callable[[bytes], Array]) -> Look:
        files = [write(photo) for photo in self.photos]
        scores = [
            ssimulacra2(photo, read(file)) for photo, file in zip(self.photos, files, strict=True)
        ]
        return Look(float(np.mean(scores)), float(np.mean([len(file) for file in files])))

    def kiln(self, query: str) -> Look:
        params = dict(parse_qsl(query))
        return self.look(
            lambda photo: self.server.op("convert", photo, **params).expect().body,
            lambda file: self.server.op("convert", file, format="npy", color="srgb").array(),
        )

    def _peer(self, name: str, quality: int) -> Look:
        """Pillow keeps each library's defaults, such as libwebp's method 4."""
        return self.look(lambda photo: encode(photo, name, quality=quality), decode)

    def peer_bytes(self, name: str, wanted_score: float) -> float:
        """Interpolated between the two qualities whose scores lie around that one."""
        quality = 85
        while quality > PEER_QUALITY_STEP and self.peer(name, quality).score > wanted_score:
            quality -= PEER_QUALITY_STEP
        while quality < 97 and self.peer(name, quality + PEER_QUALITY_STEP).score < wanted_score:
            quality += PEER_QUALITY_STEP
        low, high = self.peer(name, quality), self.peer(name, quality + PEER_QUALITY_STEP)
        share = (wanted_score - low.score) / (high.score - low.score)
        return float(low.size_bytes * (high.size_bytes / low.size_bytes) ** share)


def report(judge: Judge, name: str, query: str) -> tuple[float, bool]:
    """Prints a row. Returns the score, and whether the size is within its target."""
    peer, max_ratio = SIZE_TARGETS[name]
    look = judge.kiln(f"format={name}&{query}")
    ratio = look.size_bytes / judge.peer_bytes(peer, look.score)
    print(
        f"{name:5}{query or 'default':28}{look.score:6.2f}{look.size_bytes / 1e3:9.1f} KB"
        f"{ratio:8.1%} of {PEERS[peer]}'s bytes at that score",
        flush=True,
    )
    return look.score, max_ratio is None or ratio <= max_ratio


def read_options() -> argparse.Namespace:
    parser = make_parser("looks.py", __doc__)
    add = parser.add_argument
    add("photos", type=Path, help="a folder of JPEG photos")
    add("--side", type=positive(int), default=1024, help="shrink them to this (%(default)s)")
    add("--try", dest="trials", nargs="+", help="queries to show instead, such as quality=70")
    add_selection(parser, "--formats", SIZE_TARGETS)
    parser.set_defaults(devices="cpu:0")
    options = parse(parser)
    if not any(options.photos.glob("*.jpg")):
        parser.error(f"{options.photos} holds no .jpg file")
    return options


def main() -> int:
    options = read_options()
    require_programs()
    photos = [read_photo(path, options.side) for path in sorted(options.photos.glob("*.jpg"))]
    print(f"Mean SSIMULACRA2 and size of {len(photos)} photos, at most {options.side} a side:")
    with start_server(options) as server:
        judge = Judge(server, photos)
        queries = options.trials or [""]
        rows = [report(judge, name, query) for name in options.formats for query in queries]
    if options.trials:
        return 0
    scores, sizes_met = zip(*rows, strict=True)
    results = {"alike": max(scores) - min(scores) <= MAX_SPREAD, "sizes": all(sizes_met)}
    for target, met in results.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
