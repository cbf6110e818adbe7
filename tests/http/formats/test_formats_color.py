"""ICC profiles are kept or converted, and ink becomes light."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

import format_files as files
from harness import encode, noise

P3 = files.display_p3_profile()
GREY = files.linear_grey_profile()
ORANGE = np.full((32, 32, 3), (200, 100, 50), np.uint8)


def profile_of(reply):
    return files.opened(reply.expect().body).info.get("icc_profile")


def assert_near(actual, expected, levels=1):
    assert np.abs(actual.astype(float) - expected).max() <= levels


@pytest.mark.parametrize("source", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_wide_gamut_profile_is_kept(server, source):
    data = encode(ORANGE, source, icc_profile=P3)
    for target in ("jpeg", "png", "webp", "tiff"):
        reply = server.op_everywhere("resize", data, width=16, format=target, exact=True)
        assert profile_of(reply) == P3
        assert_near(reply.array(), ORANGE[:16, :16], 3)


def test_avif_keeps_the_profile(server):
    avif = server.op("convert", encode(ORANGE, "PNG", icc_profile=P3), format="avif").expect()
    assert profile_of(server.op("convert", avif.body, format="png")) == P3


def test_avif_that_names_its_gamut_by_number(server):
    avif = server.op("convert", ORANGE, format="avif", quality=100).expect().body
    assert profile_of(server.op("convert", avif, format="png")) is None
    in_p3 = avif.replace(b"colrnclx\0\x01", b"colrnclx\0\x0c")
    expected = files.to_srgb(Image.fromarray(ORANGE), P3)
    assert_near(server.op("convert", in_p3, format="png", color="srgb").array(), expected, 3)


def test_a_profile_in_several_jpeg_segments(server):
    large = struct.pack(">I", 150_000) + P3[4:].ljust(150_000 - 4, b"\0")
    data = encode(ORANGE, "JPEG", icc_profile=large)
    assert profile_of(server.op_everywhere("convert", data)) == large


@pytest.mark.parametrize("params", [{"format": "png"}, {"format": "npy"}])
def test_conversion_gives_what_lcms2_gives(server, params):
    data = encode(ORANGE, "JPEG", icc_profile=P3)
    expected = files.to_srgb(files.opened(data), P3)
    assert np.abs(expected.astype(int) - ORANGE).max() > 10
    reply = server.op_everywhere("resize", data, width=16, color="srgb", **params)
    assert_near(reply.array(), expected[:16, :16], 0)
    assert params["format"] == "npy" or profile_of(reply) is None


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [(np.uint8, 1, 0), (np.uint16, 257, 0), (np.int16, 257, -32768), (np.float32, 1 / 255, 0)],
)
def test_conversion_keeps_depth_and_alpha(server, dtype, scale, offset):
    levels = noise(9, 5, 4) // 4 + 100  # inside sRGB's gamut
    pixels = (levels.astype(float) * scale + offset).astype(dtype)
    data = files.tiff(pixels, 2, tags={34675: P3})
    actual = server.op("convert", data, format="npy", color="srgb").array()
    assert actual.dtype == dtype
    np.testing.assert_array_equal(actual[..., 3], pixels[..., 3])
    expected = files.to_srgb(Image.fromarray(levels[..., :3]), P3)
    assert_near((actual[..., :3].astype(float) - offset) / scale, expected, 1.5)


def test_srgb_needs_no_conversion(server, device):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pixels = noise(32, 32)
    tagged, plain = (
        server.op("convert", encode(pixels, "JPEG", icc_profile=icc), color="srgb", device=device)
        for icc in (srgb, None)
    )
    assert tagged.expect().body == plain.body
    assert tagged.ran_on("decode") == plain.ran_on("decode")


def test_a_grey_profile_stays_only_on_grey_pixels(server):
    data = encode(np.full((16, 16), 55, np.uint8), "PNG", icc_profile=GREY)
    assert profile_of(server.op("convert", data, format="jpeg")) == GREY
    for params in ({"format": "webp"}, {"color": "srgb"}):
        reply = server.op("convert", data, **params)
        assert profile_of(reply) is None
        assert_near(reply.array(), 128)  # 55/255 of the light, on sRGB's curve


@pytest.mark.parametrize("op", ["gray", "canny", "equalize", "threshold"])
def test_a_colour_profile_leaves_with_the_colour(server, op):
    pixels = noise(32, 32)
    reply = server.op(op, encode(pixels, "PNG", icc_profile=P3))
    assert profile_of(reply) is None
    assert_near(reply.array(), server.op(op, pixels).array(), 0)


def test_npy_has_the_file_s_own_samples(server):
    data = encode(noise(32, 32), "JPEG", icc_profile=P3)
    reply = server.op_everywhere("flip", data, format="npy")
    assert_near(reply.array(), np.array(files.opened(data))[:, ::-1], 0)


def test_a_plot_has_no_profile(server):
    data = encode(ORANGE, "PNG", icc_profile=P3)
    assert profile_of(server.op("histogram", data, draw=True)) is None


def test_an_overlay_is_brought_to_the_image_s_space(server):
    overlay = encode(ORANGE, "PNG", icc_profile=P3)
    black = np.zeros_like(ORANGE)
    on_srgb = server.op("overlay", encode(black, "PNG"), parts={"overlay": overlay})
    assert_near(on_srgb.array(), files.to_srgb(Image.fromarray(ORANGE), P3), 0)
    on_p3 = server.op("overlay", encode(black, "PNG", icc_profile=P3), parts={"overlay": overlay})
    assert_near(on_p3.array(), ORANGE, 0)


@pytest.mark.parametrize("profile", [GREY, P3[:200], b"nonsense" * 40], ids=["grey", "cut", "junk"])
def test_a_wrong_profile_is_ignored(server, profile):
    data = encode(ORANGE, "JPEG", icc_profile=profile)
    for color in ("keep", "srgb"):
        reply = server.op("convert", data, format="png", color=color)
        assert profile_of(reply) is None
        assert_near(reply.array(), np.array(files.opened(data)), 0)


def as_ycck(inks):
    """Adobe's YCCK is the YCbCr of the three inks, then black inverted. Pillow inverts all four."""
    ycc = np.array(Image.fromarray(inks[..., :3]).convert("YCbCr"))
    image = Image.fromarray(np.dstack([255 - ycc, inks[..., 3]]), "CMYK")
    data = bytearray(files.save(image, "JPEG", quality=100))
    data[data.index(b"Adobe") + 11] = 2
    return bytes(data)


def test_ink_is_never_a_negative(server):
    inks = np.uint8([[[0, 0, 0, 0], [255, 0, 0, 0], [0, 0, 0, 255]]]).repeat(16, 0).repeat(16, 1)
    light = np.uint8([[[255, 255, 255], [0, 255, 255], [0, 0, 0]]]).repeat(16, 0).repeat(16, 1)
    adobe = files.save(Image.fromarray(inks, "CMYK"), "JPEG", quality=100)
    for data in (adobe, as_ycck(inks), files.tiff(inks, 5, planar=True)):
        assert_near(server.op_everywhere("convert", data, format="png").array(), light, 3)

    alpha = noise(48, 16, 1, "u16")
    deep = files.tiff(np.dstack([inks * np.uint16(257), alpha]), 5, tags={338: [2]})
    expected = np.dstack([light * np.uint16(257), alpha])
    assert_near(server.op("convert", deep, format="npy").array(), expected, 0)


@pytest.mark.parametrize("source", ["JPEG", "TIFF"])
def test_ink_is_converted_by_its_profile(server, source):
    press = files.press_profile()
    data = files.save(Image.fromarray(noise(16, 16, 4), "CMYK"), source, icc_profile=press)
    reply = server.op("convert", data, format="png")
    assert profile_of(reply) is None
    assert_near(reply.array(), files.to_srgb(files.opened(data), press), 0)
