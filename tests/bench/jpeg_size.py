"""The size of Kiln's JPEGs against libjpeg-turbo's defaults, at an equal look by two metrics.

Run it as `tests/bench/run jpeg_size.py FOLDER...`. Each folder's photos are a row, shrunk to 640
pixels; drawn pictures follow. It fails if the photos miss a target of docs/contributing/jpeg.md.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import drawn_pictures
from harness import Server
from harness.images import Array, decode, encode
from options import make_parser, parse, start_server
from perceptual import butteraugli, require_programs, ssimulacra2

SIDE = 640
DEFAULT_QUALITY = 85
DEFAULT_SAVING = 0.14  # at least, in 4:2:0 at equal SSIMULACRA2
MAX_SCORE_CHANGE = 3  # of SSIMULACRA2, from libjpeg-turbo's at the same quality

# The qualities between which libjpeg-turbo's size is interpolated.
LADDER = (1, 3, 5, 10, 15, 20, 30, 40, 50, 60, 70, 78, 85, 88, 91, 93, 95, 96, 97, 98, 99, 100)


def ssimulacra2_loss(original: Array, distorted: Array) -> float:
    return 100 - ssimulacra2(original, distorted)


@dataclass(frozen=True)
class Result:
    """Sizes are logarithms of the ratio to libjpeg-turbo's."""

    at_ssimulacra2: float
    at_butteraugli: float
    at_quality: float
    score_change: float


def libjpeg_file(pixels: Array, layout: str, quality: int) -> bytes:
    options = {} if layout == "grey" else {"subsampling": ":".join(layout)}
    return encode(pixels, "JPEG", quality=quality, **options)


def log_size_at(loss: float, point: Callable[[int], tuple[float, float]], quality: int) -> float:
    """Walks the ladder from `quality` until it passes `loss`. A point is a loss and a size."""
    rung = min(range(len(LADDER)), key=lambda index: abs(LADDER[index] - quality))
    direction = 1 if point(LADDER[rung])[0] > loss else -1
    while 0 <= rung + direction < len(LADDER):
        ends = point(LADDER[rung]), point(LADDER[rung + direction])
        if (ends[1][0] > loss) != (direction == 1):
            return float(np.interp(math.log(loss), *np.log(sorted(ends)).T))
        rung += direction
    return math.log(point(LADDER[rung])[1])


def compare(server: Server, pixels: Array, layout: str, qualities: Sequence[int]) -> list[Result]:
    @cache
    def point(metric: Callable[[Array, Array], float], quality: int) -> tuple[float, float]:
        file = libjpeg_file(pixels, layout, quality)
        return metric(pixels, decode(file)), len(file)

    def result(quality: int) -> Result:
        options = {} if layout == "grey" else {"subsampling": layout}
        file = server.op("convert", pixels, format="jpeg", quality=quality, **options).expect().body
        loss, distance = ssimulacra2_loss(pixels, decode(file)), butteraugli(pixels, decode(file))
        their_loss, their_size = point(ssimulacra2_loss, quality)
        size = math.log(len(file))
        return Result(
            size - log_size_at(loss, lambda rung: point(ssimulacra2_loss, rung), quality),
            size - log_size_at(distance, lambda rung: point(butteraugli, rung), quality),
            size - math.log(their_size),
            their_loss - loss,
        )

    return [result(quality) for quality in qualities]


def meets_targets(mean: Result, layout: str, quality: int) -> bool:
    saving = DEFAULT_SAVING if (layout, quality) == ("420", DEFAULT_QUALITY) else 0
    return (
        mean.at_ssimulacra2 < math.log(1 - saving)
        and mean.at_butteraugli < 0
        and abs(mean.score_change) <= MAX_SCORE_CHANGE
    )


def report(
    server: Server, options: argparse.Namespace, name: str, pictures: Sequence[Image.Image]
) -> bool:
    mode = "L" if options.layout == "grey" else "RGB"
    rows = [
        compare(server, np.asarray(picture.convert(mode)), options.layout, options.qualities)
        for picture in pictures
    ]
    met = True
    for quality, results in zip(options.qualities, zip(*rows, strict=True), strict=True):
        mean = Result(*map(statistics.mean, zip(*(vars(r).values() for r in results), strict=True)))
        worst = max(result.at_ssimulacra2 for result in results)
        sizes = (mean.at_ssimulacra2, worst, mean.at_butteraugli, mean.at_quality)
        columns = "".join(f"{math.expm1(size):+13.1%}" for size in sizes)
        print(f"{name:20}{quality:8}{columns}{mean.score_change:+13.1f}", flush=True)
        met &= meets_targets(mean, options.layout, quality)
    return met


def read_photos(folder: Path) -> list[Image.Image]:
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in (".jpg", ".png")]
    if not paths:
        raise SystemExit(f"{folder} holds no .jpg or .png file")
    photos = [Image.open(path).convert("RGB") for path in paths]
    for photo in photos:
        photo.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS, reducing_gap=None)
    return photos


def main() -> int:
    parser = make_parser("jpeg_size.py", __doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="of photos")
    parser.add_argument("--layout", default="420", choices=("420", "422", "444", "grey"))
    parser.add_argument("--qualities", nargs="+", type=int, default=[50, DEFAULT_QUALITY, 95])
    parser.set_defaults(devices="cpu:0")
    options = parse(parser)
    require_programs()

    headings = ("SSIMULACRA2", "its worst", "Butteraugli", "Same quality", "Score change")
    print(f"{'Size at equal':20}{'Quality':>8}{''.join(f'{text:>13}' for text in headings)}")
    with start_server(options, workers=1) as server:
        met = [report(server, options, path.name, read_photos(path)) for path in options.folders]
        for draw in (drawn_pictures.page, drawn_pictures.red_on_blue, drawn_pictures.sky):
            report(server, options, draw.__name__, [draw((480, 320), seed=2)])
    print(f"Targets: {'met' if all(met) else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
