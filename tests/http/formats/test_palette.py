"""Palettes for GIF and PNG: exact where they can be, and else close."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import format_files as files
from animation_files import opaque, play, visible
from format_checks import assert_same
from harness import encode, noise, photo, psnr_db

KINDS = [{"format": "gif"}, {"format": "png", "palette": True}]


def indexed(server, pixels, **options):
    image = files.opened(server.op_everywhere("convert", pixels, **options).body)
    assert image.mode in ("P", "L")  # Pillow calls a GIF's palette of all greys that
    return np.array(image.convert("RGBA"))


def blurred(pixels):
    return cv2.GaussianBlur(pixels.astype(np.float32) / 255, (0, 0), 1.5)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 16, 17, 255, 256])
def test_up_to_256_colours_are_exact(server, count):
    places = np.random.default_rng(count).permutation(23 * 13).reshape(13, 23) % count
    rgba = noise(count, 1, 4, seed=count)[0][places]
    assert_same(indexed(server, rgba, format="png", palette=True), rgba)
    for options in KINDS:
        assert_same(indexed(server, rgba[..., :3], **options), opaque(rgba[..., :3]))
    rgba[..., 3] = np.where(rgba[..., 3] < 128, 0, 255)
    assert_same(visible(indexed(server, rgba, format="gif")), visible(rgba))


@pytest.mark.parametrize("options", KINDS)
def test_grey_and_deep_images_get_a_palette_too(server, options):
    grey = noise(16, 16, 1).reshape(16, 16)
    for pixels in (grey, grey.astype(np.uint16) * 257):
        assert_same(indexed(server, pixels, **options), opaque(np.dstack([grey] * 3)))


@pytest.mark.parametrize("options", KINDS)
def test_a_photo_is_closer_than_with_pillows_palette(server, options):
    pixels = photo(200, 150)
    ours = indexed(server, pixels, **options)[..., :3]
    source = Image.fromarray(pixels)
    theirs = np.array(source.quantize(palette=source.quantize(256)).convert("RGB"))
    assert psnr_db(ours, pixels) > psnr_db(theirs, pixels)
    assert psnr_db(blurred(ours), blurred(pixels)) > psnr_db(ours, pixels) + 8


@pytest.mark.parametrize("options", KINDS)
def test_a_plain_background_and_a_small_detail_keep_their_colours(server, options):
    pixels = np.full((120, 200, 3), 255, np.uint8)
    pixels[:, :100] = photo(100, 120) // (1, 1, 4)
    pixels[50:53, 150:153] = (0, 0, 255)
    assert_same(indexed(server, pixels, **options)[:, 100:, :3], pixels[:, 100:])


def test_a_pngs_palette_holds_soft_alpha(server):
    alpha = np.clip(np.arange(-20, 140) * 2.5, 0, 255).astype(np.uint8)
    pixels = np.dstack([photo(160, 60), np.tile(alpha, (60, 1))])
    actual = indexed(server, pixels, format="png", palette=True)
    for level in (0, 255):
        assert (actual[:, alpha == level, 3] == level).all()
        shown = [
            rgba[..., :3] * (rgba[..., 3:] / 255) + level * (1 - rgba[..., 3:] / 255)
            for rgba in (actual, pixels)
        ]
        assert psnr_db(*map(blurred, shown)) > 35


def laid_on(rgba, level):
    alpha = rgba[..., 3:] / 255
    return (rgba[..., :3] * alpha + level * (1 - alpha)) / 255


def logo(colors, mode):
    large = Image.new("RGBA", (1600, 800), (255, 255, 255, 255 * (mode == "RGB")))
    draw = ImageDraw.Draw(large)
    draw.ellipse((80, 160, 560, 640), fill=(220, 40, 50))
    draw.polygon([(320, 240), (480, 540), (160, 540)], fill=(250, 200, 30))
    letters = cv2.putText(np.zeros((800, 1600), np.uint8), "Kilnware", (620, 480), 2, 7, 255, 26)
    large.paste((20, 50, 120, 255), mask=Image.fromarray(letters))
    small = large.convert(mode).resize((800, 400), Image.Resampling.BOX)
    return files.save(small.quantize(colors, dither=Image.Dither.NONE), "PNG", optimize=True)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("colors", [16, 256])
def test_a_halved_logo_is_no_larger_and_looks_the_same(server, colors, mode):
    data = logo(colors, mode)
    reply = server.op_everywhere("resize", data, width=400).body
    plain = server.op("resize", data, width=400, palette=False).expect().body
    assert (files.opened(reply).mode, files.opened(plain).mode) == ("P", mode)
    assert len(reply) <= len(data)
    shown = [
        np.vstack([laid_on(play(file).frames[0], level) for level in (0, 255)])
        for file in (reply, plain)
    ]
    assert psnr_db(*shown) > 45


def test_a_palette_is_dropped_where_it_would_show(server):
    data = files.save(Image.fromarray(photo(200, 150)).quantize(256), "PNG")
    reply = server.op("blur", data, sigma=4).expect().body
    assert reply == server.op("blur", data, sigma=4, palette=False).expect().body
    assert (
        files.opened(server.op("flip", encode(np.zeros((200, 200, 3), np.uint8), "PNG")).body).mode
        == "RGB"
    )


def test_labels_that_differ_by_a_level_stay_apart(server):
    labels = Image.fromarray(noise(200, 100, 1).reshape(100, 200) % 40, "P")
    labels.putpalette([level for label in range(40) for level in (label, label, label)])
    reply = server.op("pad", files.save(labels, "PNG"), top=3, background="red").expect().body
    assert files.opened(reply).mode == "P"
    assert_same(play(reply).frames[0][3:, :, 0], np.array(labels))
