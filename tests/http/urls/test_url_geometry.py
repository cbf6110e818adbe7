"""The sizes and pixels that imgproxy's options ask for."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from harness import encode, noise, photo, psnr_db
from url_site import base64url, picture

IMAGE = noise(40, 20)
RED = (255, 0, 0)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected)


def test_every_size_that_imgproxys_own_tests_expect(site, images):
    table = images.parent / "imgproxy-sizes.tsv"
    if not table.exists():
        pytest.skip("needs imgproxy-sizes.tsv beside the folder of test images")
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    assert {(row["source_width"], row["source_height"]) for row in rows} == {("200", "100")}
    sizes = [picture(site.get(row["options"], "cat.jpg", tenant="free")).size for row in rows]
    assert [(row["options"], size) for row, size in zip(rows, sizes, strict=True)] == [
        (row["options"], (int(row["expected_width"]), int(row["expected_height"]))) for row in rows
    ]


SIZES = {
    "": (200, 100),
    "rs:auto:60:40": (60, 40),
    "rs:auto:40:60": (40, 20),
    "rs:auto:50:50": (50, 50),
    "rs:force:30:70": (30, 70),
    "rs:force:30:0": (30, 100),
    "rs:force:400:100": (200, 50),
    "rs:force:400:100:1": (400, 100),
    "w:50/z:2": (100, 50),
    "w:50/z:2:0.4": (100, 10),
    "w:50/dpr:3": (150, 75),
    "w:50/dpr:8": (200, 100),
    "w:50/dpr:8/el:t": (400, 200),
    "w:400/el:yes": (200, 100),
    "mw:300": (300, 150),
    "w:50/mh:40": (50, 40),
    "c:0.25:0.005": (50, 1),
    "c:50.9:0": (50, 100),
    "c:999:30/w:100": (100, 15),
    "rs:fill:10:20/rs::30": (30, 20),
    "s:300:300:0:1:no": (300, 300),
    "rot:-90/w:50": (50, 100),
    "rot:450/c:30:150": (30, 150),
    "pd:1": (202, 102),
    "pd:1:2": (204, 102),
    "pd:1:2:3": (204, 104),
    "pd::2::5": (207, 100),
    "w:20/dpr:0.5/pd:1:3": (14, 5),
    "w:1/z:0.001": (1, 1),
    "rs:force:20000:2:1/f:webp": (16383, 2),
}


def test_the_sizes_that_those_leave_out(site):
    assert {options: picture(site.get(options, "cat.jpg")).size for options in SIZES} == SIZES


@pytest.mark.parametrize(
    ("gravity", "x", "y"),
    [
        ("ce", 16, 8),  # 15.5 and 7.5, to even
        ("ce:-3:2", 13, 10),
        ("no", 16, 0),
        ("soea:2:0.25", 28, 9),
        ("we:99:-99", 30, 0),
        ("fp:0.25:0.5", 5, 7),
        ("fp:1:0", 30, 0),
    ],
)
def test_a_crop_is_placed_by_its_gravity_or_else_the_urls(site, gravity, x, y):
    for options in (f"g:so/c:10:6:{gravity}", f"c:10:6/g:{gravity}/dpr:2"):
        assert_same(site.pixels(options, IMAGE), IMAGE[y : y + 6, x : x + 10])


def test_a_fill_cuts_the_scaled_image_with_offsets_times_dpr(site):
    scaled = site.server.with_key("shop-key-for-these-tests").op("resize", IMAGE, width=20).array()
    assert_same(site.pixels("rs:fill:3:5/dpr:2/g:ea:2", IMAGE), scaled[:, 10:16])


@pytest.mark.parametrize("turns", range(4))
def test_crops_refer_to_the_turned_and_flipped_image(site, turns):
    for flip, axes in {"0:0": (), "1": (1,), ":1": (0,), "1:1": (0, 1)}.items():
        turned = np.flip(np.rot90(IMAGE, -turns), axes)
        options = f"rot:{90 * turns}/fl:{flip}"
        assert_same(site.pixels(f"{options}/c:7:5:nowe:2:3", IMAGE), turned[3:8, 2:9])
        assert_same(site.pixels(f"{options}/rs:fill:99:5/g:no:0:1", IMAGE), turned[1:6])


def test_exif_turns_the_image_unless_told_not_to(site):
    exif = Image.Exif()
    exif[0x112] = 6
    name = site.add(encode(IMAGE, "PNG", exif=exif))
    assert_same(site.pixels("", name), np.rot90(IMAGE, -1))
    assert_same(site.pixels("ar:0", name), IMAGE)
    assert picture(site.get("ar:0/sm:0", name)).getexif().get(0x112, 1) == 1


def test_new_area_is_transparent_or_the_background_or_white(site):
    options = "s:50:30/ex:1:soea:1:2/pd:1:2:3:4"
    expected = np.zeros((34, 56, 4), np.uint8)
    expected[9:29, 13:53] = np.dstack([IMAGE, np.full((20, 40), 255)])
    assert_same(site.pixels(options, IMAGE), expected)
    flat = np.where(expected[..., 3:] > 0, expected[..., :3], (0x11, 0x22, 0xFF))
    for color in ("12f", "1122FF", "17:34:255"):
        assert_same(site.pixels(f"{options}/bg:{color}", IMAGE), flat)
    assert_same(site.pixels(f"{options}/bg:12f/bg:", IMAGE), expected)
    assert site.pixels("pd:32/f:jpg", IMAGE)[:8, :8].min() >= 254
    assert_same(site.pixels("s:40:20/ex:1", IMAGE), IMAGE)
    assert tuple(site.pixels("pd:1/bg:f00", IMAGE[..., 0])[0, 0]) == RED


def test_the_layout_follows_the_trimmed_size(site):
    framed = np.pad(IMAGE // 2, ((3, 7), (9, 5), (0, 0)), constant_values=250)
    assert_same(site.pixels("t:10", framed), IMAGE // 2)
    assert_same(site.pixels("t:10::1:0", framed), framed[3:-7, 5:-5])
    assert_same(site.pixels("t:10::0:1", framed), framed[3:-3, 9:-5])
    assert_same(site.pixels("t:1:ffffff", framed), framed)
    assert_same(site.pixels("t:10:fff/c:0.5:0.5:soea", framed), IMAGE[10:, 20:] // 2)
    options = "rs:fill:16:16/exar:1/pd:2/wm:1:so:0:0:0.5"
    assert_same(site.pixels(f"t:10/{options}", framed), site.pixels(options, IMAGE // 2))
    assert site.pixels("t:10", np.zeros((5, 6, 3), np.uint8)).shape == (5, 6, 3)
    clear = np.pad(np.dstack([IMAGE, np.full((20, 40), 255, np.uint8)]), ((0, 4), (0, 2), (0, 0)))
    assert_same(site.pixels("t:10:ff00ff", clear)[..., :3], IMAGE)


def test_smart_gravity_keeps_the_subject(site):
    scene = np.full((40, 160, 3), 120, np.uint8)
    scene[10:30, 130:150] = RED
    for options in ("rs:fill:20:20/g:sm", "c:40:40:sm", "t:0:000/rot:180/rs:fill:20:20/g:sm"):
        assert (site.pixels(options, scene)[..., 0] > 200).mean() > 0.2


def test_filters_and_added_steps_are_the_operations_in_order(site):
    steps = [{"op": "blur", "sigma": 2}, {"op": "sharpen", "sigma": 1}]
    steps += [{"op": "pixelate", "size": 3}, {"op": "gray"}]
    expected = site.server.with_key("shop-key-for-these-tests").pipeline(steps, IMAGE).array()
    added = base64url(json.dumps(steps[3:]).encode())
    assert_same(site.pixels(f"ops:{added}/pix:3/sh:1/bl:2", IMAGE), expected)
    assert_same(site.pixels("bl:0/sh:0/pix:1", IMAGE), IMAGE)
    added = base64url(b'[{"op": "info"}]')
    assert site.get(f"w:10/ops:{added}", IMAGE).json()["results"][0]["height"] == 5


@pytest.mark.parametrize("sigma", [51, 100, 250])
def test_a_blur_may_be_wider_than_one_steps(site, sigma):
    edge = np.zeros((1, 8 * sigma), np.uint8)
    edge[:, 4 * sigma :] = 255
    row = site.pixels(f"bl:{sigma}", edge).reshape(8 * sigma, -1)[:, 0].astype(int)
    normal = [6, 40, 128, 215, 249]  # its distribution at whole sigmas, from -2 to 2
    assert np.abs(row[2 * sigma : 6 * sigma + 1 : sigma] - normal).max() <= 3


def marked(*boxes):
    image = np.zeros((20, 40, 3), np.uint8)
    for x, y, width, height in boxes:
        image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = RED
    return image


@pytest.mark.parametrize(
    ("options", "boxes"),
    [
        ("wm:1", [(16, 8, 8, 4)]),
        ("wm:0", []),
        ("wm:1:soea:2:0.1", [(30, 14, 8, 4)]),
        ("wm:1:nowe:-99:99", [(-7, 19, 8, 4)]),
        ("wm:1:nowe:0:0:0.5", [(0, 0, 20, 10)]),
        ("wm:1:nowe:3:1/s:20:10/dpr:2", [(6, 2, 8, 4)]),
        ("wm:1:re:6:2", [(x, y, 8, 4) for x in (2, 16, 30) for y in (-4, 2, 8, 14)]),
    ],
)
def test_the_watermark(site, options, boxes):
    assert_same(site.pixels(options, marked()), marked(*boxes))


def test_the_watermarks_opacity_is_the_urls_times_the_tenants(site):
    assert tuple(site.pixels("wm:0.4", marked(), tenant="firm")[10, 20]) == (51, 0, 0)
    assert_same(site.pixels("wm:1", marked(), tenant="free"), marked())


def test_a_thumbnail_is_that_of_a_posted_job(site):
    """Equal pixels show that the JPEG is shrunk on load alike, or decoded on the device alike."""
    data = encode(photo(640, 480), "JPEG", quality=90)
    client = site.server.with_key("shop-key-for-these-tests")
    for options, params in {"w:80": {}, "rs:fill:80:80": {"height": 80, "fit": "cover"}}.items():
        reply = site.get(f"{options}/g:we", data)
        gravity = "west" if params else None
        posted = client.op("resize", data, width=80, quality=80, gravity=gravity, **params)
        assert_same(reply.array(), posted.array())
        for stage in ("decode", "encode"):
            assert reply.ran_on(stage) == posted.ran_on(stage)
    whole = site.pixels("w:80/f:png", encode(site.pixels("f:png", data), "PNG"))
    assert psnr_db(site.pixels("w:80/f:png", data), whole) > 38
