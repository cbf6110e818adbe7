"""Derives the JPEG encoder's quantisers, and writes them to core/codecs/jpeg/tuning.h.

Run it as `tests/bench/run tune_jpeg.py ../shared/images`. It takes about ten minutes of one core.
First it searches for the curves that give the smallest files for their look. Then it finds the
level at which each quality has the SSIMULACRA2 of libjpeg's. It never sees the photos of `bench/`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import drawn_pictures
from harness.images import Array, decode, encode
from jpeg_model import (
    DIAGONAL,
    HIGH_ZONE,
    KNOTS,
    LAYOUTS,
    LOW_ZONE,
    Transformed,
    steps_of,
    zones_of,
)
from perceptual import butteraugli, require_programs, ssimulacra2

TUNING_H = Path(__file__).parents[2] / "core/codecs/jpeg/tuning.h"

# Four photos to a sheet, since starting a metric's program takes as long as measuring one.
SHEETS = (
    ("photos/crane.jpg", "photos/city_progressive.jpg", "photos/cannon_444.jpg",
     "formats/orientation/Landscape_1.jpg"),
    ("flow/opencv/fruits.png", "flow/RubberWhale/frame10.png", "flow/Venus/frame10.png",
     "formats/stereo.mpo"),
    ("formats/photo_8bit.tiff", "formats/sampling_411.jpg", "formats/sampling_440.jpg",
     "formats/lossy.webp"),
)  # fmt: skip
TILE = (256, 192)
WIDE_VIEW, CLOSE_VIEW = 0.14, 0.3  # the share that is cut from each side of a photo

# The second metric keeps the search from exploiting what the first overlooks.
METRIC_WEIGHTS = np.array([0.75, 0.25])

CURVE_QUALITIES = (40, 85, 95, 100)
LEVEL_QUALITIES = (1, 3, 5, 10, 20, 30, 50, 70, 80, 85, 90, 95, 98, 100)

# Curves come in threes: Y, Cb and Cr. The search starts from steps that grow evenly.
FIRST_CURVES = np.array([[-0.5, -0.3, 0, 0.6, 1.4, 0, 0.56, 0.62]] * 3)
LOSSLESS_CURVES = np.array([[0, 0, 0, 0, 0, 0, 0.5, 0.5]] * 3)

OCTAVE_PROBE = 0.45
ZONE_PROBE = 0.07
MIN_CURVATURE = 0.003  # over one probe; any less is lost in the metrics' noise


def read_sheets(folder: Path, view: float) -> list[Image.Image]:
    """Shrinking hides the traces of a photo's earlier compression."""
    pictures = []
    for names in SHEETS:
        sheet = Image.new("RGB", (2 * TILE[0], 2 * TILE[1]))
        for place, name in enumerate(names):
            photo = Image.open(folder / name).convert("RGB")
            tile = ImageOps.fit(photo, TILE, Image.Resampling.LANCZOS, bleed=view)
            sheet.paste(tile, (place % 2 * TILE[0], place // 2 * TILE[1]))
        pictures.append(sheet)
    return pictures


class Judge:
    """Gives means over the pictures, by area, of the logarithms of sizes and of distortions."""

    def __init__(self, pictures: Sequence[Image.Image], layout: str) -> None:
        self.layout = layout
        self.pictures = [Transformed.of(picture, layout) for picture in pictures]
        self.areas = [picture.width * picture.height for picture in pictures]

    def _mean_log(self, rows: Sequence[Sequence[float]]) -> Array:
        return np.average(np.log(rows), axis=0, weights=self.areas)

    def _loss(self, decoded: Sequence[Array]) -> float:
        pairs = zip(self.pictures, decoded, strict=True)
        return float(self._mean_log([[100 - ssimulacra2(p.pixels, d)] for p, d in pairs])[0])

    def libjpeg_loss(self, quality: int) -> float:
        options = {} if self.layout == "grey" else {"subsampling": ":".join(self.layout)}
        files = [encode(p.pixels, "JPEG", quality=quality, **options) for p in self.pictures]
        return self._loss([decode(file) for file in files])

    def loss(self, curves: Array, level: float) -> float:
        """By SSIMULACRA2, with the steps that a file would have."""
        steps, zones = steps_of(curves, level, whole=True), zones_of(curves)
        return self._loss([picture.code(steps, zones)[1] for picture in self.pictures])

    def measure(self, curves: Array, level: float) -> Array:
        """The size, and the distortion by each metric."""
        steps, zones = steps_of(curves, level, whole=False), zones_of(curves)
        rows = []
        for picture in self.pictures:
            size, decoded = picture.code(steps, zones)
            score = ssimulacra2(picture.pixels, decoded)
            rows.append([size, 100 - score, butteraugli(picture.pixels, decoded)])
        return self._mean_log(rows)


def match_level(judge: Judge, curves: Array, quality: int) -> float:
    """The level that looks like libjpeg's quality, by the secant method."""
    target = judge.libjpeg_loss(quality)
    libjpeg_percent = 5000 / quality if quality < 50 else 200 - 2 * quality
    level, slope = float(np.log2(libjpeg_percent)) * 0.8 - 1, 0.35
    tried = [(judge.loss(curves, level) - target, level)]
    while abs(tried[-1][0]) > 0.004 and len(tried) < 5:
        miss, last_level = tried[-1]
        level -= float(np.clip(miss / slope, -1, 1))
        tried.append((judge.loss(curves, level) - target, level))
        slope = float(np.clip((tried[-1][0] - miss) / (level - last_level), 0.15, 0.7))
    return min(tried, key=lambda pair: abs(pair[0]))[1]


def probe(components: Sequence[int], places: Sequence[int]) -> Array:
    change = np.zeros_like(FIRST_CURVES)
    change[np.ix_(components, places)] = ZONE_PROBE if places[0] >= LOW_ZONE else OCTAVE_PROBE
    return change


LUMA_PROBES = [probe([0], [place]) for place in range(HIGH_ZONE + 1)]
# Chroma has too little fine detail to settle its last knot, or its diagonal, alone.
CHROMA_PROBES = [
    *(probe([component], knots) for component in (1, 2) for knots in ([0], [1], [2], [3, 4])),
    probe([1, 2], [LOW_ZONE, HIGH_ZONE]),
]


def moved(curves: Array, change: Array) -> Array:
    result = curves + change
    result[:, LOW_ZONE:] = np.maximum(result[:, LOW_ZONE:], 0.5)
    return result


def improve(judge: Judge, curves: Array, quality: int, probes: Sequence[Array]) -> Array:
    """One step of Newton's method along every probe at once."""
    level = match_level(judge, curves, quality)

    # Distortion is priced at the bytes that a change of level would trade for it.
    trade = judge.measure(curves, level + 0.3) - judge.measure(curves, level - 0.3)
    prices = np.array([1, *(-METRIC_WEIGHTS * trade[0] / trade[1:])])

    def cost(change: Array) -> float:
        return float(prices @ judge.measure(moved(curves, change), level))

    step = np.zeros_like(curves)
    here = cost(step)
    for change in probes:
        more, less = cost(change), cost(-change)
        curvature = max(more + less - 2 * here, MIN_CURVATURE)
        step += change * np.clip((less - more) / 2 / curvature, -1.5, 1.5)
    best, share = min((here, 0.0), *((cost(share * step), share) for share in (0.5, 1.0)))
    print(f"{judge.layout} at quality {quality}: {best - here:+.1%} in size", flush=True)

    # The level is the step at luma's middle knot.
    curves = moved(curves, share * step)
    curves[:, : len(KNOTS)] -= curves[0, 2]
    return curves


def search(judges: dict[str, Judge]) -> dict[str, Array]:
    """Each layout's curves at CURVE_QUALITIES. All share those of luma."""
    usual = FIRST_CURVES
    for _ in range(3):
        usual = improve(judges["420"], usual, 85, LUMA_PROBES + CHROMA_PROBES)
    low = high = full = usual
    for _ in range(2):
        low = improve(judges["420"], low, 40, LUMA_PROBES + CHROMA_PROBES)
        high = improve(judges["420"], high, 95, LUMA_PROBES + CHROMA_PROBES)
        full = improve(judges["444"], full, 85, CHROMA_PROBES)
    halved = np.round([low, usual, high, LOSSLESS_CURVES], 2)
    whole = np.round([*(moved(c, full - usual) for c in (low, usual, high)), LOSSLESS_CURVES], 2)
    return {"420": halved, "422": (halved + whole) / 2, "444": whole, "grey": halved}


def calibrate(judge: Judge, curves: Array) -> Array:
    """The levels at LEVEL_QUALITIES. They never rise, and end at steps of 1."""
    levels = []
    for quality in LEVEL_QUALITIES[:-1]:
        shares = [np.interp(quality, CURVE_QUALITIES, row) for row in np.eye(len(curves))]
        levels.append(match_level(judge, np.tensordot(shares, curves, 1), quality))
    return np.maximum.accumulate([0, *levels[::-1]])[::-1]


def keep_text_legible(page: Judge, curves: Array, levels: Array) -> Array:
    """Below the first curve's quality, steps that suit photos would wipe out small letters."""
    low = [quality for quality in LEVEL_QUALITIES if quality < CURVE_QUALITIES[0]]
    limits = [match_level(page, curves[0], quality) for quality in low]
    return np.concatenate([np.minimum(levels[: len(low)], limits), levels[len(low) :]])


def numbers(values: Sequence[float] | Array) -> str:
    return ", ".join(f"{value:5.2f}" for value in np.round(values, 2) + 0.0)


def curve_rows(curves: Array) -> str:
    rows = [f"{{{{{numbers(c[:DIAGONAL])}}}, {numbers(c[DIAGONAL:])}}}" for c in curves]
    return "".join(f"    {row},\n" for row in rows)


def header(curves: dict[str, Array], levels: dict[str, Array]) -> str:
    tables = {
        "luma": curves["420"][:, 0],
        "blue_420": curves["420"][:, 1],
        "red_420": curves["420"][:, 2],
        "blue_444": curves["444"][:, 1],
        "red_444": curves["444"][:, 2],
    }
    parts = [
        "/* Written by tests/bench/tune_jpeg.py, for quantiser.c, which explains the numbers. */\n"
        "// clang-format off\n"
        f"static const double knots[] = {{{str(KNOTS)[1:-1]}}};\n",
        f"static const double curve_qualities[] = {{{str(CURVE_QUALITIES)[1:-1]}}};\n",
        *(
            f"static const struct quantiser_curve {name}_curves[] = {{\n{curve_rows(rows)}}};\n"
            for name, rows in tables.items()
        ),
        f"static const double level_qualities[] = {{{str(LEVEL_QUALITIES)[1:-1]}}};\n",
        *(
            f"static const double levels_{name}[] = {{\n   {numbers(row)}}};\n"
            for name, row in levels.items()
        ),
    ]
    return "\n".join(parts) + "// clang-format on\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run tune_jpeg.py", description=__doc__)
    parser.add_argument("images", type=Path, help="the folder of public test images")
    folder = parser.parse_args().images
    require_programs()
    page, sky = drawn_pictures.page(TILE, seed=1), drawn_pictures.sky(TILE, seed=1)
    wide = [*read_sheets(folder, WIDE_VIEW), page, sky]
    curves = search({layout: Judge(wide, layout) for layout in ("420", "444")})
    # Busy and smooth pictures match libjpeg's look at different levels, so the finer one counts.
    close = [*read_sheets(folder, CLOSE_VIEW), sky]
    levels = {
        layout: np.minimum(*(calibrate(Judge(p, layout), curves[layout]) for p in (wide, close)))
        for layout in LAYOUTS
    }
    for layout in LAYOUTS:
        levels[layout] = keep_text_legible(Judge([page], layout), curves[layout], levels[layout])
    TUNING_H.write_text(header(curves, levels))


if __name__ == "__main__":
    main()
