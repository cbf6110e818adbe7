"""Headless Chromium shows a file and Kiln's reply in the same colours."""

import base64

import numpy as np
import pytest

import color_files as stated
import format_files as files
from browser import Browser
from color_files import BT2020, HLG, PQ, SRGB_TRANSFER, chrm, cicp, gama, png_with
from harness import encode

FORMATS = ("jpeg", "png", "webp", "avif", "jxl")
SIDE = 48  # of a patch, so that the block in its middle holds no edge for a lossy format to blur
COLORS = np.uint8([[190, 110, 70], [90, 130, 100], [100, 100, 170], [25, 25, 25], [128, 128, 128]])
PATCHES = COLORS[None].repeat(SIDE, 0).repeat(SIDE, 1)
GREYS = np.ascontiguousarray(PATCHES[..., 0])
DEEP = 24_000 + PATCHES.astype(np.uint16) * 100  # from shadows to beyond the white of paper
P3 = files.display_p3_profile()
ADOBE = stated.matrix_profile(stated.ADOBE, stated.gamma_curve(2.2))

SOURCES = {
    "nothing": encode(PATCHES, "PNG"),
    "a JPEG's profile": encode(PATCHES, "JPEG", quality=100, icc_profile=P3),
    "a PNG's profile": encode(PATCHES, "PNG", icc_profile=ADOBE),
    "a WebP's profile": encode(PATCHES, "WEBP", quality=100, icc_profile=P3),
    "a table": encode(PATCHES, "PNG", icc_profile=stated.table_profile()),
    "a grey profile": encode(GREYS, "PNG", icc_profile=files.linear_grey_profile()),
    "cICP of P3": png_with(PATCHES, cicp(stated.P3, SRGB_TRANSFER)),
    "cICP of video": png_with(PATCHES, cicp(1, 1)),
    "gAMA": png_with(PATCHES, gama(1.8)),
    "gAMA on grey": png_with(GREYS, gama(1.8)),
    "gAMA of 2.2": png_with(PATCHES, gama(2.2)),
    "gAMA and sRGB's cHRM": png_with(PATCHES, gama(2.2), chrm(stated.SRGB_POINTS)),
    "gAMA and cHRM": png_with(PATCHES, gama(2.2), chrm(stated.ADOBE_POINTS)),
    "PQ": png_with(DEEP, cicp(BT2020, PQ)),
    "HLG": png_with(DEEP, cicp(BT2020, HLG)),
}

# Draws each file on an sRGB canvas, and gives the middle of each patch.
SHOW = """const [files, side, done] = arguments;
    Promise.all(files.map(async (file) => {
        const image = new Image();
        image.src = file;
        await image.decode();
        const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return Array.from({length: image.width / side}, (_, patch) =>
            [...canvas.getImageData((patch + 0.5) * side, side / 2, 1, 1).data].slice(0, 3));
    })).then(done, (error) => done(String(error)));"""


@pytest.fixture(scope="module")
def show():
    browser = Browser()
    browser.driver.get("about:blank")

    def colors_of(*images):
        urls = [f"data:image/png;base64,{base64.b64encode(data).decode()}" for data in images]
        colors = browser.driver.execute_async_script(SHOW, urls, SIDE)  # it sniffs the real format
        assert not isinstance(colors, str), colors
        return np.array(colors)

    yield colors_of
    browser.driver.quit()


def assert_shown_alike(server, show, data, formats=FORMATS):
    """A named format is asked for at its best, so that what is left is how it states colour."""
    asked = {"by default": {}, "in sRGB": {"color": "srgb", "format": "png"}}
    asked |= {name: {"format": name, "quality": 95} for name in formats}
    replies = {name: server.op("convert", data, **asked[name]).expect().body for name in asked}
    expected, *shown = show(data, *replies.values())
    errors = {name: np.abs(one - expected).max() for name, one in zip(replies, shown, strict=True)}
    assert max(errors.values()) <= 3, errors


@pytest.mark.parametrize("way", SOURCES)
def test_a_reply_shows_its_input_s_colours(server, show, way):
    assert_shown_alike(server, show, SOURCES[way])


@pytest.mark.parametrize("source", ["avif", "jxl"])
@pytest.mark.parametrize("way", ["a PNG's profile", "cICP of P3", "PQ", "HLG"])
def test_so_does_one_of_a_newer_format(server, show, way, source):
    data = server.op("convert", SOURCES[way], format=source, quality=95).expect().body
    assert_shown_alike(server, show, data)


def test_an_avif_with_the_curve_of_video(server, show):
    data = server.op("convert", SOURCES["nothing"], format="avif").expect().body
    assert data.count(b"nclx\0\1\0\x0d") == 1
    assert_shown_alike(server, show, data.replace(b"nclx\0\1\0\x0d", b"nclx\0\1\0\1"))


def test_the_peak_of_hdr_counts(server, show):
    """But for JPEG XL, whose peak Chromium does not read."""
    png = png_with(DEEP, cicp(BT2020, PQ), stated.clli(400))
    assert np.abs(np.subtract(*show(png, SOURCES["PQ"]))).max() > 20
    for data in (png, server.op("convert", png, format="avif", quality=95).expect().body):
        assert_shown_alike(server, show, data, [name for name in FORMATS if name != "jxl"])
