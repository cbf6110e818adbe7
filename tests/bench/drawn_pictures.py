"""Generated pictures of what lossy encoders find hard, and photos seldom show."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.images import Array

Size = tuple[int, int]
Color = tuple[int, int, int]


def text(size: Size, seed: int, paper: Color, inks: list[Color]) -> Image.Image:
    """Lines of made-up words in several sizes. Debian has the font in fonts-dejavu-core."""
    generator = np.random.default_rng(seed)
    letters = list("eeettaaooiinnsshrdlcumwfgypbvkETAS0123      ")
    picture = Image.new("RGB", size, paper)
    top = 4
    while top < size[1]:
        font_size = int(generator.choice([11, 13, 16, 24]))
        ImageDraw.Draw(picture).text(
            (6, top),
            "".join(generator.choice(letters, size[0] // 4)),
            fill=inks[generator.integers(len(inks))],
            font=ImageFont.truetype("DejaVuSans.ttf", font_size),
        )
        top += font_size * 3 // 2
    return picture


def page(size: Size, seed: int) -> Image.Image:
    return text(
        size, seed, (255, 255, 255), [(0, 0, 0), (60, 60, 60), (20, 70, 190), (200, 30, 30)]
    )


def red_on_blue(size: Size, seed: int) -> Image.Image:
    return text(size, seed, (0, 0, 255), [(255, 0, 0)])


def sky(size: Size, seed: int) -> Image.Image:
    """A slow gradient with thin cloud and a little grain, on which bands and blocks show."""
    generator = np.random.default_rng(seed)

    def haze(cell: int) -> Array:
        grid = generator.standard_normal((size[1] // cell + 2, size[0] // cell + 2), np.float32)
        return np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.BICUBIC))

    cloud = np.maximum(sum(haze(cell) * cell / 900 for cell in (4, 8, 16, 32, 64)), 0)
    paleness = np.linspace(0, 0.6, size[1])[:, None] + cloud + haze(1) / 250
    pixels = (60, 115, 200) + paleness[..., None] * (185, 125, 40)
    return Image.fromarray(np.clip(np.rint(pixels), 0, 255).astype(np.uint8))
