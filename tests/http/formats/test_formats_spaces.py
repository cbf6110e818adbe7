"""Every way of stating colour is honoured, and a client's colours are sRGB on any photo."""

import zlib

import numpy as np
import pytest
from PIL import Image

import color_files as stated
import format_files as files
from color_files import BT2020, HLG, PQ, SRGB_TRANSFER, chrm, cicp, gama, png_with
from harness import decode, encode, form_parts, noise, photo

P3 = files.display_p3_profile()
ADOBE = stated.matrix_profile(stated.ADOBE, stated.gamma_curve(2.2))
LAPTOP = stated.matrix_profile(stated.LAPTOP, stated.PARAMETRIC_SRGB)
TABLE = stated.table_profile()
ORANGE = np.full((16, 16, 3), (200, 100, 50), np.uint8)
GREY = np.full((16, 16), 128, np.uint8)
RED = (200, 30, 40)

# What Chromium shows for greys of so many nits, or of so much HLG signal.
NITS = [1, 20, 100, 203, 400, 800, 1000, 4000]
HDR = {
    "pq": (PQ, b"", stated.pq(NITS), [8, 63, 136, 187, 223, 248, 255, 255]),
    "pq to 400": (PQ, stated.clli(400), stated.pq(NITS), [13, 79, 167, 229, 255, 255, 255, 255]),
    "pq to 100": (PQ, stated.clli(100), stated.pq(NITS), [15, 88, 188, 255, 255, 255, 255, 255]),
    "hlg": (HLG, b"", np.array([0.1, 0.3, 0.5, 0.75, 0.9, 1]), [9, 54, 99, 188, 233, 255]),
}
HDR_RED = png_with(ORANGE * np.uint16(0) + np.uint16([31200, 19900, 15800]), cicp(BT2020, PQ))


def assert_near(actual, expected, levels=1):
    assert np.abs(actual.astype(float) - expected).max() <= levels


def iccp(profile):
    return files.png_chunk(b"iCCP", b"name\0\0" + zlib.compress(profile))


def in_levels(pixels):
    return pixels * (255 / np.iinfo(pixels.dtype).max)


def in_srgb(server, data):
    return in_levels(server.op_everywhere("convert", data, format="npy", color="srgb").array())


def shown(reply):
    """By lcms2 and the reply's profile."""
    image = files.opened(reply.expect().body)
    profile = image.info.get("icc_profile")
    return files.to_srgb(image, profile) if profile else np.array(image.convert("RGB"))


STATED = {
    "cICP": (png_with(ORANGE, cicp(stated.P3, SRGB_TRANSFER)), (215, 93, 31)),
    "cICP of video": (png_with(GREY, cicp(1, 1)), 121),
    "gAMA": (png_with(np.dstack([GREY] * 3), gama(1.8)), 146),
    "gAMA on grey": (png_with(GREY, gama(1.8)), 146),
    "cHRM": (png_with(ORANGE, gama(2.2), chrm(stated.ADOBE_POINTS)), (227, 100, 42)),
    "EXIF": (stated.camera_jpeg(ORANGE), (227, 100, 42)),
    "EXIF, by the number 2": (stated.camera_jpeg(ORANGE, 2, b""), (227, 100, 42)),
}


@pytest.mark.parametrize("way", STATED)
def test_a_stated_colour_is_kept_or_converted(server, way):
    data, expected = STATED[way]
    assert_near(in_srgb(server, data), expected, 0.5)
    for target in ("jpeg", "webp", "tiff"):
        assert_near(shown(server.op("convert", data, format=target, quality=100)), expected, 3)
    kept = server.op_everywhere("convert", data, format="png")
    assert_near(kept.array(), decode(data), 0)
    assert_near(in_srgb(server, kept.body), expected, 0.5)
    ignored = server.op("convert", data, format="png", color="ignore")
    assert_near(in_srgb(server, ignored.body), decode(data), 0)


SRGB_CHUNK = files.png_chunk(b"sRGB", b"\0")


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([iccp(ADOBE), cicp(stated.P3, SRGB_TRANSFER), gama(1)], (215, 93, 31)),
        ([cicp(1, SRGB_TRANSFER), iccp(P3)], ORANGE),
        ([cicp(2, 2), iccp(P3)], (215, 93, 31)),
        ([cicp(BT2020, PQ, full_range=False), iccp(P3)], (215, 93, 31)),
        ([SRGB_CHUNK, iccp(P3), gama(1)], (215, 93, 31)),
        ([gama(1), chrm(stated.ADOBE_POINTS), SRGB_CHUNK], ORANGE),
        ([iccp(b"\0\0\0\4"), gama(2.2), chrm(stated.ADOBE_POINTS)], (227, 100, 42)),
        ([gama(2.2)], ORANGE),
        ([chrm(stated.ADOBE_POINTS)], ORANGE),
        ([files.png_chunk(b"gAMA", bytes(4))], ORANGE),
        ([gama(2.2), chrm([0.3] * 8)], ORANGE),
    ],
    ids=range(11),
)
def test_png_s_chunks_rank_as_the_standard_says(server, chunks, expected):
    assert_near(in_srgb(server, png_with(ORANGE, *chunks)), expected, 0)


def test_exif_yields_to_a_profile_and_needs_its_index(server):
    assert_near(in_srgb(server, stated.camera_jpeg(ORANGE, icc_profile=P3)), (215, 93, 31))
    assert_near(in_srgb(server, stated.camera_jpeg(ORANGE, index=b"R98")), ORANGE)


@pytest.mark.parametrize(
    "curve",
    [stated.PARAMETRIC_SRGB, stated.sampled_srgb_curve(1024), stated.sampled_srgb_curve(42)],
    ids=["formula", "table", "short table"],
)
def test_no_reply_has_an_srgb_profile(server, device, curve):
    pixels = photo(32, 32)
    profile = stated.matrix_profile(stated.SRGB, curve, desc=b"desc" + bytes(7) + b"\3P3\0")
    for target in ("jpeg", "webp", "png"):
        tagged, plain = (
            server.op("flip", encode(pixels, "JPEG", icc_profile=icc), format=target, device=device)
            for icc in (profile, None)
        )
        assert tagged.expect().body == plain.body
        assert tagged.ran_on("decode") == plain.ran_on("decode")


def test_a_profile_with_a_table_is_near_lcms2(server):
    pixels = noise(64, 64)
    expected = files.to_srgb(Image.fromarray(pixels), TABLE)
    error = np.abs(in_srgb(server, encode(pixels, "PNG", icc_profile=TABLE)) - expected)
    assert np.abs(expected.astype(int) - pixels).mean() > 10
    assert (error.mean() < 0.5) and (np.percentile(error, 99) <= 3)


def test_linear_grey_follows_the_formula_near_black(server):
    ramp = np.arange(256, dtype=np.uint8)[None]
    data = encode(ramp, "PNG", icc_profile=files.linear_grey_profile())
    assert_near(
        in_srgb(server, data)[:, 1:], 255 * (1.055 * (ramp[:, 1:] / 255) ** (1 / 2.4) - 0.055), 0.55
    )


def test_floats_beyond_white_are_not_clipped(server):
    profile = stated.matrix_profile(stated.SRGB, stated.gamma_curve(1))
    data = files.tiff(np.float32([[[4, 4, 4], [1, 1, 1], [0, 0, 0]]]), 2, tags={34675: profile})
    actual = server.op_everywhere("convert", data, format="npy", color="srgb").array()
    assert_near(actual[0].T, [1.055 * 4 ** (1 / 2.4) - 0.055, 1, 0], 0.001)


def test_a_conversion_follows_a_shrink_and_leaves_the_decoder_alone(server, device):
    pixels = photo(96, 64)
    tagged, plain = (encode(pixels, "JPEG", icc_profile=icc) for icc in (P3, None))
    options = {"width": 24, "format": "png", "device": device}
    converted = server.op("resize", tagged, color="srgb", **options)
    small = server.op("resize", plain, **options)
    assert_near(converted.array(), files.to_srgb(files.opened(small.body), P3))
    assert converted.ran_on("decode") == small.ran_on("decode")


@pytest.mark.parametrize("name", HDR)
def test_hdr_is_tone_mapped_as_chromium_shows_it(server, name):
    transfer, peak, signals, expected = HDR[name]
    data = png_with(stated.words(np.dstack([signals[None]] * 3)), cicp(BT2020, transfer), peak)
    assert_near(
        in_levels(server.op_everywhere("flip", data, format="npy").array())[0, ::-1].T, expected, 2
    )
    kept = server.op("convert", data).expect().body
    assert cicp(BT2020, transfer) in kept and peak in kept


def test_hdr_is_tone_mapped_for_whatever_cannot_say_so(server):
    expected = in_srgb(server, HDR_RED)[0, 0]
    assert_near(expected, (146, 19, 19), 3)
    for target in ("jpeg", "webp", "tiff"):
        reply = server.op("resize", HDR_RED, width=8, format=target, quality=100).expect()
        assert b"acsp" not in reply.body
        assert_near(in_srgb(server, reply.body), expected, 2)
    assert_near(server.op("tensor", HDR_RED, layout="hwc").array() * 255, expected, 0.01)
    assert_near(in_srgb(server, server.op("gray", HDR_RED).body), expected @ [0.299, 0.587, 0.114])
    assert_near(server.op("corners", HDR_RED, draw=True).array(), expected)
    color = server.op("placeholder", HDR_RED).json()["color"]
    assert_near(np.frombuffer(bytes.fromhex(color[1:]), np.uint8), expected)
    untouched = server.op("convert", HDR_RED, format="npy", color="ignore").array()
    assert untouched[0, 0].tolist() == [31200, 19900, 15800]


@pytest.mark.parametrize("target", ["avif", "jxl"])
@pytest.mark.parametrize("alpha", [(), (40000,)], ids=["opaque", "alpha"])
def test_hdr_stays_hdr_with_its_peak(server, target, alpha):
    pixels = np.full((16, 16, 3 + len(alpha)), (38000, 36000, 35000, *alpha), np.uint16)
    data = png_with(pixels, cicp(BT2020, PQ), stated.clli(400))
    reply = server.op("convert", data, format=target, quality=100).expect().body
    assert_near(server.op("convert", reply, format="npy", color="ignore").array(), pixels, 257)
    assert_near(in_srgb(server, reply), in_srgb(server, data), 2)
    assert b"cICP" not in server.op("convert", reply, format="png").expect().body


def test_a_profile_can_say_that_it_is_hdr(server):
    tag = b"cicp" + bytes(4) + bytes([BT2020, PQ, 0, 1])
    profile = stated.matrix_profile(stated.SRGB, stated.PARAMETRIC_SRGB, cicp=tag)
    data = encode(np.full((8, 8, 3), 148, np.uint8), "JPEG", icc_profile=profile)  # 203 nits
    assert_near(server.op("convert", data, format="png").array(), 187)
    assert files.opened(server.op("flip", data).body).info["icc_profile"] == profile


CLEAR = np.zeros((16, 16, 4), np.uint8)
PHOTOS = {
    "P3": lambda pixels: encode(pixels, "PNG", icc_profile=P3),
    "Adobe RGB": lambda pixels: encode(pixels, "PNG", icc_profile=ADOBE),
    "narrow": lambda pixels: encode(pixels, "PNG", icc_profile=LAPTOP),
    "table": lambda pixels: encode(pixels, "PNG", icc_profile=TABLE),
    "linear": lambda pixels: png_with(pixels * np.uint16(257), gama(1)),
    "grey": lambda pixels: png_with(pixels[..., 2:], gama(1.8)),
}


@pytest.mark.parametrize("kind", PHOTOS)
def test_a_given_colour_looks_the_same_on_any_photo(server, kind):
    opaque, clear = PHOTOS[kind](ORANGE), PHOTOS[kind](CLEAR)
    logo = np.full((2, 2, 3), RED, np.uint8)
    orange_logo = {"overlay": encode(ORANGE, "PNG", icc_profile=P3)}
    for reply, expected in (
        (server.op_everywhere("pad", opaque, left=1, background="c81e28"), RED),
        (server.op_everywhere("pad", opaque, left=1, background="404040"), 64),
        (server.op("resize", opaque, width=8, height=4, fit="pad", background="c81e28"), RED),
        (server.op("rotate", opaque, angle=45, background="c81e28"), RED),
        (server.op("flip", clear, format="jpeg", quality=100, background="404040"), 64),
        (server.op_everywhere("overlay", opaque, parts={"overlay": logo}, scale=1), RED),
        (server.op_everywhere("overlay", opaque, parts=orange_logo), (215, 93, 31)),
    ):
        assert_near(in_srgb(server, reply.expect().body)[0, 0], expected, 2)
    padded = server.op("pad", opaque, left=3, background="c81e28").body
    assert server.op("trim", padded, color="c81e28", threshold=0).array().shape[:2] == (16, 16)


def test_a_wide_photo_keeps_its_samples_under_a_given_colour(server):
    reply = server.op("pad", PHOTOS["P3"](ORANGE), left=1, background="c81e28")
    assert_near(reply.array()[:, 1:], ORANGE, 0)
    assert_near(shown(reply)[0, 0], RED)


def test_on_hdr_a_given_colour_is_as_bright_as_paper(server):
    for signals, transfer in ((stated.pq(203), PQ), (0.75, HLG)):
        data = png_with(ORANGE * np.uint16(257), cicp(BT2020, transfer), stated.clli(203))
        white = server.op("pad", data, left=1).body
        samples = server.op("convert", white, format="npy", color="ignore").array()
        assert_near(samples[0, 0] / 65535, signals, 0.001)
        logo = {"overlay": np.full((16, 16, 3), RED, np.uint8)}
        for reply in (
            server.op("pad", data, left=1, background="c81e28"),
            server.op_everywhere("overlay", data, parts=logo),
        ):
            assert cicp(BT2020, transfer) in reply.body
            assert_near(in_srgb(server, reply.body)[0, 0], RED, 0.5)
    flat = server.op("pad", HDR_RED, left=1, background="c81e28", format="npy")
    assert_near(in_levels(flat.array())[0, 0], RED, 0)


def test_marks_are_drawn_in_srgb(server):
    pixels = photo(64, 64)
    tagged, plain = (
        server.op("corners", encode(pixels, "PNG", icc_profile=icc), draw=True)
        for icc in (ADOBE, None)
    )
    changed = (plain.array() != pixels).any(axis=2)
    colors, counts = np.unique(plain.array()[changed], axis=0, return_counts=True)
    ink = colors[counts.argmax()]
    assert_near(shown(tagged)[(plain.array() == ink).all(axis=2)], ink, 1)
    assert_near(shown(tagged)[~changed], files.to_srgb(Image.fromarray(pixels), ADOBE)[~changed])


def test_a_model_gets_plain_numbers(server):
    steps = [{"op": "pad", "left": 1, "background": "c81e28"}, {"op": "tensor", "dtype": "u8"}]
    tensor = server.pipeline(steps, PHOTOS["P3"](ORANGE)).array()
    assert tensor[:, 0, :2].T.tolist() == [list(RED), [200, 100, 50]]


def test_grey_that_a_step_made_does_not_get_the_profile_back(server):
    steps = [{"op": "gray"}, {"op": "pad", "left": 1, "background": "c81e28"}]
    assert_near(shown(server.pipeline(steps, PHOTOS["P3"](ORANGE)))[0, 0], RED, 0)


def test_outputs_treat_colour_each_in_its_own_way(server):
    data = PHOTOS["Adobe RGB"](photo(32, 24))
    steps = [{"op": "resize", "width": 16}, {"op": "pad", "top": 2, "background": "c81e28"}]
    outputs = [{"name": color, "color": color} for color in ("keep", "srgb", "ignore")]
    parts = form_parts(server.pipeline(steps, data, {"outputs": outputs}, exact=True))
    alone = [server.pipeline(steps, data, color=one["color"]).expect().body for one in outputs]
    assert [part.body for part in parts.values()] == alone
    assert len(set(alone)) == 3
