"""`text`, against Pillow's drawing of the same font."""

import glob
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageSequence

FONT_FILES = glob.glob("/usr/share/fonts/**/DejaVuSans.ttf", recursive=True)
pytestmark = pytest.mark.skipif(not FONT_FILES, reason="DejaVu Sans is not installed")


def paper(width=320, height=120, channels=3, dtype=np.uint8):
    return np.full((height, width, channels), np.iinfo(dtype).max, dtype)


def write(server, text, base=None, **params):
    params = {"font": "DejaVu Sans", "size": 24, **params}
    params = {name: value for name, value in params.items() if value is not None}
    base = paper() if base is None else base
    return server.op_everywhere("text", base, text=text, **params).array()


def ink_box(pixels):
    rows, columns = np.nonzero((pixels != pixels.max()).reshape(*pixels.shape[:2], -1).any(axis=2))
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def ink(pixels):
    left, top, right, bottom = ink_box(pixels)
    return pixels[top:bottom, left:right]


@pytest.mark.parametrize("text", ["Hello, World", "<b>&amp;</b> %s", "Привет αβγ"])
def test_draws_the_characters_and_reads_no_markup(server, text):
    scale = 8  # Pillow hints small text, which moves its stems
    picture = Image.new("L", (320 * scale, 120 * scale), 255)
    font = ImageFont.truetype(FONT_FILES[0], 24 * scale)
    ImageDraw.Draw(picture).text((10 * scale, 20 * scale), text, font=font, fill=0)
    expected = np.asarray(picture.reduce(scale)).astype(float)
    got = write(server, text, x=10, y=20)[..., 0]
    assert np.abs(np.subtract(ink_box(got), ink_box(expected))).max() <= 1
    assert (255.0 - got).sum() == pytest.approx((255 - expected).sum(), rel=0.03)


def test_hebrew_runs_from_the_right_and_arabic_joins(server):
    alef, bet = (ink(write(server, letter, x=0, y=0)) for letter in "אב")
    word = ink(write(server, "אב", x=0, y=0))
    assert (255.0 - word[:, -alef.shape[1] :]).sum() == pytest.approx(
        (255.0 - alef).sum(), rel=0.02
    )
    assert (255.0 - word[:, : bet.shape[1]]).sum() == pytest.approx((255.0 - bet).sum(), rel=0.02)
    joined = ink(write(server, "سسس"))
    assert (joined.min(axis=(0, 2)) < 128)[1:-1].all()


def test_gravity_and_margin_place_it(server):
    left, top, right, bottom = ink_box(write(server, "HH"))
    assert abs(left + right - 320) <= 2
    assert abs(top + bottom - 120) <= 4
    near = ink_box(write(server, "HH", gravity="southeast"))
    far = ink_box(write(server, "HH", gravity="southeast", margin=9))
    assert 316 <= near[2] <= 320
    assert np.subtract(near, far).tolist() == [9, 9, 9, 9]


def test_long_text_wraps_inside_the_margin(server):
    left, top, right, bottom = ink_box(write(server, "wrap these words " * 3, margin=30))
    assert left >= 30
    assert right <= 290
    assert bottom - top > 2 * 24


def test_what_falls_outside_is_cut_off(server):
    whole = write(server, "Ag\nBq\nCy", x=0, y=0)
    assert np.array_equal(write(server, "Ag\nBq\nCy", x=-7, y=-40)[:80, :100], whole[40:, 7:107])
    assert np.array_equal(write(server, "Ag", x=0, y=500), paper())


def test_tiles_repeat(server):
    tiled = write(server, "x", tile=True, margin=5)
    assert any(np.array_equal(tiled[:, step:], tiled[:, :-step]) for step in range(15, 25))
    assert ink_box(tiled)[2] > 300


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_colour_and_its_alpha(server, dtype):
    unit = np.iinfo(dtype).max // 255
    base = paper(channels=1, dtype=dtype)
    assert write(server, "█", base, color="200,30,40")[60, 160].tolist() == [
        level * unit for level in (200, 30, 40)
    ]
    faint = write(server, "█", base, color="00000080")
    assert faint.size == base.size
    assert faint[60, 160] == 127 * unit


def test_default_size_follows_the_image(server):
    base = paper(900, 600, channels=1)
    assert np.array_equal(write(server, "H", base, size=None), write(server, "H", base, size=30))


def test_each_step_has_its_own_text_also_after_a_trim(server):
    base = paper()
    base[10:110, 20:300] = 200
    first = {"op": "text", "text": "one", "gravity": "north"}
    second = {"op": "text", "text": "two", "gravity": "south"}
    got = server.pipeline([{"op": "trim"}, first, second], base).array()
    expected = base[10:110, 20:300]
    for step in first, second:
        expected = server.pipeline([step], expected).array()
    assert np.array_equal(got, expected)
    assert not np.array_equal(got[:50], got[50:])


@pytest.mark.parametrize(
    ("query", "param", "cause"),
    [
        ("text=a&font=DejaVu+Sanz", "font", "Did you mean 'DejaVu Sans'"),
        ("text=%F4%8F%BF%BD", "text", "No font on the server has 1 of"),
        ("text=a&font=Sans+40", "font", "Give that as 'size'"),
        ("text=%FF", "text", "UTF-8"),
        ("text=a%09%0D%0Ab%1B", "text", "control character U+001B"),
        ("text=" + "a" * 1001, "text", "1000"),
        ("size=20", "text", "required"),
        ("text=WWWW&size=900&tile=true&y=-4150&x=-800", "size", "too many to repeat"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_their_cause(server, query, param, cause):
    problem = server.post(f"/v1/ops/text?{query}", paper()).problem(400, "invalid_request")
    assert problem["param"] == param
    assert cause in problem["detail"]


def test_it_shows_as_given_on_a_wide_gamut_photo(server, images):
    photo = (images.parent / "cases/cicp_p3.png").read_bytes()
    written = server.op("text", photo, text="█", size=200, color="200,30,40").expect().body
    shown = server.op("convert", written, color="srgb", format="npy").array()
    middle = shown[shown.shape[0] // 2, shown.shape[1] // 2, :3]
    assert np.abs(middle.astype(int) - (200, 30, 40)).max() <= 1


def test_every_frame_has_it(server):
    frames = [Image.new("RGB", (90, 40), color) for color in ("red", "white", "yellow")]
    file = io.BytesIO()
    frames[0].save(file, "PNG", save_all=True, append_images=frames[1:])
    reply = Image.open(io.BytesIO(server.op("text", file.getvalue(), text="Hi").expect().body))
    for frame, got in zip(frames, ImageSequence.Iterator(reply), strict=True):
        expected = server.op("text", np.asarray(frame), text="Hi").array()
        assert np.array_equal(np.asarray(got.convert("RGB")), expected)
