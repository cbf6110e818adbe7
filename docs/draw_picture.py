"""Makes the README's picture from a running server: draw_picture.py URL docs/picture.jpg"""

import colorsys
import io
import random
import sys
import urllib.request

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 560, 420
OVERSAMPLING = 4
CELLS = 4
GAP = 8
CAPTION_HEIGHT = 44
PANELS = {
    "resize": f"resize?width={WIDTH}",
    "corners": "corners?draw=true&quality_level=0.005",
    "segments": "segments?draw=true&min_length=18&low=40&high=90",
}

Point = tuple[float, float, float]


def draw_town() -> Image.Image:
    size = (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING)
    sky = Image.linear_gradient("L").resize(size)
    town = Image.composite(
        Image.new("RGB", size, "#5a3d58"), Image.new("RGB", size, "#16233f"), sky
    )
    pen = ImageDraw.Draw(town)
    chance = random.Random(7)

    def face(hue: float, light: float, *points: Point) -> None:
        red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(hue, light, 0.62))
        flat = [(size[0] / 2 + (x - y) * 250, 560 + (x + y) * 125 - z * 230) for x, y, z in points]
        pen.polygon(flat, (red, green, blue))

    face(0.6, 0.06, (-0.3, -0.3, 0), (CELLS, -0.3, 0), (CELLS, CELLS, 0), (-0.3, CELLS, 0))
    for x in range(CELLS):
        for y in range(CELLS):
            right, front = x + 0.7, y + 0.7
            top = 0.35 + chance.random() * (2.4 - 0.33 * (x + y))
            hue = chance.choice((0.04, 0.08, 0.12, 0.49, 0.57))
            face(hue, 0.82, (x, y, top), (right, y, top), (right, front, top), (x, front, top))
            face(hue, 0.56, (x, front, 0), (right, front, 0), (right, front, top), (x, front, top))
            face(hue, 0.3, (right, y, 0), (right, front, 0), (right, front, top), (right, y, top))
    return town


def run(url: str, call: str, image: Image.Image) -> Image.Image:
    body = io.BytesIO()
    image.save(body, "PNG")
    with urllib.request.urlopen(f"{url}/v1/ops/{call}", body.getvalue()) as reply:
        return Image.open(io.BytesIO(reply.read()))


def main(url: str, output: str) -> None:
    size = (len(PANELS) * (WIDTH + GAP) + GAP, GAP + HEIGHT + CAPTION_HEIGHT)
    sheet = Image.new("RGB", size, "#141210")
    font = ImageFont.truetype("DejaVuSansMono.ttf", 22)
    image = draw_town()
    for index, (name, call) in enumerate(PANELS.items()):
        result = run(url, call, image)
        if name == "resize":
            image = result
        left = GAP + index * (WIDTH + GAP)
        sheet.paste(result, (left, GAP))
        middle = (left + WIDTH / 2, GAP + HEIGHT + CAPTION_HEIGHT / 2)
        ImageDraw.Draw(sheet).text(middle, f"POST /v1/ops/{name}", "#eee9e3", font, "mm")
    sheet.save(output, quality=82, subsampling=0, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
