"""Headless Chromium shows a file and Kiln's reply in the same colours."""

import base64

import numpy as np
import pytest

import color_files as stated
import format_files as files
from browser import Browser
from color_files import BT2020, HLG, PQ, SRGB_TRANSFER, chrm, cicp, gama, png_with
from harness import encode

SIDE = 32  # of a patch, so that no lossy format blurs its middle
COLORS = np.uint8([[190, 110, 70], [90, 130, 100], [100, 100, 170], [25, 25, 25], [128, 128, 128]])
PATCHES = COLORS[None].repeat(SIDE, 0).repeat(SIDE, 1)
GREYS = np.ascontiguousarray(PATCHES[..., 0])
DEEP = PATCHES * np.uint16(200)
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
    "PQ with its peak": png_with(DEEP, cicp(BT2020, PQ), stated.clli(400)),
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


def replies_to(server, data):
    replies = {"by default": server.op("convert", data)}
    replies["in sRGB"] = server.op("convert", data, color="srgb", format="png")
    replies |= {name: server.op("convert", data, format=name) for name in FORMATS}
    return {name: reply.expect().body for name, reply in replies.items()}


FORMATS = ("jpeg", "png", "webp", "avif")


@pytest.mark.parametrize("way", SOURCES)
def test_a_reply_shows_its_input_s_colours(server, show, way):
    replies = replies_to(server, SOURCES[way])
    expected, *shown = show(SOURCES[way], *replies.values())
    errors = {name: np.abs(one - expected).max() for name, one in zip(replies, shown, strict=True)}
    assert max(errors.values()) <= 3, errors
