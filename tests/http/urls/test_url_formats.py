"""The format, quality and metadata of the replies to URLs, and the sources that are passed on."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from animation_files import whole_frames
from color_files import ADOBE, gamma_curve, matrix_profile, png_with
from harness import encode, noise, photo
from url_site import picture

PHOTO = photo(48, 32)
CLEAR = noise(48, 32, channels=4)
FRAMES = [np.full((20, 30, 3), 50 * number, np.uint8) for number in range(5)]
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" width="10" height="10">
<script>alert(1)</script><rect width="5" height="10" fill="red"/></svg>"""
BROWSER = {"Accept": "image/avif,image/webp,image/apng,image/*,*/*;q=0.8"}


def media(reply):
    return reply.expect().headers["Content-Type"].removeprefix("image/")


def test_without_a_format_the_sources_stays_if_it_is_preferred(site):
    cases = [
        ("", encode(PHOTO, "JPEG"), "jpeg"),
        ("pd:4", encode(PHOTO, "JPEG"), "jpeg"),
        ("", encode(PHOTO, "PNG"), "png"),
        ("", encode(PHOTO, "GIF"), "gif"),
        ("", encode(PHOTO, "WEBP"), "jpeg"),
        ("", encode(PHOTO, "TIFF"), "jpeg"),
        ("", encode(CLEAR, "WEBP"), "png"),
        ("ex:1", encode(PHOTO, "WEBP"), "png"),
        ("pd:4/bg:fff", encode(CLEAR, "WEBP"), "jpeg"),
    ]
    chosen = [media(site.get(options, data, headers=BROWSER)) for options, data, _ in cases]
    assert chosen == [expected for _, _, expected in cases]
    assert media(site.get("", "cat.jpg", tenant="based")) == "webp"


def test_the_extension_beats_the_option(site):
    for name in ("jpg", "jpeg", "png", "webp", "avif", "jxl", "gif", "tiff"):
        assert media(site.get("w:32/f:png", f"cat.jpg@{name}")) == name.replace("jpg", "jpeg")
    site.get("", "cat.jpg@tif").problem(404, "not_found")
    for name in ("heic", "bmp", "ico", "svg"):
        problem = site.get("", f"cat.jpg@{name}").problem(422, "invalid_image")
        assert name.upper() in problem["detail"]


def test_accept_chooses_among_the_tenants_formats(site):
    def chosen(tenant, options, accept):
        reply = site.get(options, "cat.jpg", tenant=tenant, headers={"Accept": accept})
        assert reply.headers["Vary"].split(", ")[0] == "Accept"
        return media(reply)

    assert chosen("auto", "w:32", BROWSER["Accept"]) == "avif"
    assert chosen("auto", "w:30", BROWSER["Accept"]) == "jpeg"  # 15 high
    assert chosen("auto", "w:32", "image/webp;q=0.1, image/jxl") == "webp"
    assert chosen("auto", "w:32", "image/*") == "jpeg"
    assert chosen("auto", "f:png", BROWSER["Accept"]) == "png"
    assert chosen("firm", "f:png", BROWSER["Accept"]) == "webp"
    assert chosen("firm", "f:png", "*/*") == "png"
    assert site.get("", "cat.jpg").headers["Vary"] is None


def test_client_hints_come_before_the_options(site):
    def size(options, tenant="auto", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return picture(site.get(options, "cat.jpg", tenant=tenant, headers=headers)).size

    assert size("w:30", Sec_CH_DPR="2") == (60, 30)
    assert size("", DPR="2", Width="80") == (80, 40)
    assert size("w:30/dpr:1", DPR="2", Sec_CH_Width="80") == (30, 15)
    assert size("w:10", DPR="9") == size("w:10", "shop", DPR="2") == (10, 5)
    assert site.get("", "cat.jpg", tenant="auto").headers.get_all("Vary") == [
        "Accept, Sec-CH-DPR, DPR, Sec-CH-Width, Width"
    ]


def test_quality_is_q_then_fq_then_imgproxys_default(site):
    name = site.add(PHOTO)

    def body(options):
        return site.get(options, name).expect().body

    for form, default in {"jpg": 80, "webp": 79, "avif": 63, "jxl": 77}.items():
        assert body(f"f:{form}") == body(f"f:{form}/q:{default}") != body(f"f:{form}/q:30")
    assert body("f:jpg/fq:webp:9:jpeg:30") == body("f:jpg/q:30") == body("f:jpg/q:30/fq:jpg:50")
    assert body("f:jpg/q:30/q:0") == body("f:jpg")
    assert site.get("f:webp", encode(PHOTO, "WEBP", lossless=True)).body[12:16] == b"VP8 "
    assert picture(site.get("f:jpg", name, tenant="based")).info["progressive"]
    assert picture(site.get("f:png", name, tenant="based")).mode == "P"


def test_max_bytes_lowers_the_quality_in_steps_and_never_fails(site):
    def body(options):
        return site.get(options, "cat.jpg").expect().body

    assert body(f"mb:{len(body(''))}") == body("")
    assert body(f"mb:{len(body('')) - 1}") == body("q:60")
    assert body("mb:1") == body("q:5")
    assert body("mb:1/f:png") == body("f:png")


@pytest.mark.parametrize("order", ["<", ">"])
def test_only_the_copyright_is_kept_by_default(site, order):
    exif = Image.Exif()
    exif.endian = order
    exif.update({0x8298: "The owner", 0x110: "A camera"})
    name = site.add(encode(PHOTO, "JPEG", exif=exif))

    def kept(options):
        tags = picture(site.get(options, name)).getexif()
        return tags.get(0x8298), tags.get(0x110)

    assert kept("") == ("The owner", None)
    assert kept("kcr:0") == (None, None)
    assert kept("sm:0") == ("The owner", "A camera")


def test_metadata_that_is_too_large_to_keep_does_not_cost_the_picture(site):
    history = PngImagePlugin.PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<x>" + " " * 2**20 + "</x>")
    assert site.pixels("", encode(PHOTO, "PNG", pnginfo=history)).shape == PHOTO.shape


def test_colour_becomes_8_bit_srgb_unless_it_is_to_be_kept(site):
    green = np.full((8, 8, 3), (90, 160, 90), np.uint8)
    name = site.add(encode(green, "PNG", icc_profile=matrix_profile(ADOBE, gamma_curve(2.2))))
    converted, kept = picture(site.get("", name)), picture(site.get("scp:0", name))
    assert "icc_profile" not in converted.info
    assert converted.getpixel((0, 0))[0] < 60
    assert kept.info["icc_profile"]
    assert kept.getpixel((0, 0)) == (90, 160, 90)
    deep = site.add(png_with(noise(8, 8, depth="u16")))
    assert [site.get(options, deep).expect().body[24] for options in ("", "ph:1")] == [8, 16]


@pytest.mark.parametrize("form", ["gif", "webp"])
def test_an_animation_gives_as_many_frames_as_are_allowed(site, form):
    name = site.add(whole_frames(form, FRAMES))
    assert getattr(picture(site.get("w:15", name)), "n_frames", 1) == 1
    moving = picture(site.get("pr:moving/rs:fill:10:10/pd:1", name))
    assert (moving.format, moving.n_frames, moving.size) == ("GIF", 3, (12, 12))
    moving.seek(2)
    assert moving.convert("RGB").getpixel((6, 6)) == (100, 100, 100)
    assert media(site.get("pr:moving/f:jpg", name)) == "jpeg"
    assert picture(site.get("maf:99", name, tenant="free")).n_frames == 5
    site.get("maf:2/msr:0.0012/mafr:0.0006", name, tenant="free").expect()
    for options in ("maf:3/msr:0.0012", "maf:2/mafr:0.0005"):
        site.get(options, name, tenant="free").problem(422, "invalid_image")


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="needs heif-enc")
@pytest.mark.parametrize("form", ["heic", "avif"])
def test_an_embedded_thumbnail_is_used_when_asked(site, tmp_path, form):
    def stored(*flags):
        command = ["heif-enc", *flags, "-o", f"out.{form}", "in.png"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return site.add((tmp_path / f"out.{form}").read_bytes())

    halves = np.zeros((128, 256, 3), np.uint8)
    halves[:, 128:] = 200
    (tmp_path / "in.png").write_bytes(encode(halves, "PNG"))
    name = stored("--thumb", "128")
    for options in ("eth:1", "eth:1/pr:moving", "eth:1/wm:1:no"):
        small = site.pixels(f"{options}/f:png", name)
        assert small.shape == (64, 128, 3)
        assert np.abs(small[32, [8, 120]].astype(int) - [[0], [200]]).max() <= 4
    assert picture(site.get("eth:0", name)).size == (256, 128)
    assert picture(site.get("eth:1", stored())).size == (256, 128)
    assert site.get("eth:1", "cat.jpg").expect().body == site.get("", "cat.jpg").body


def test_a_raster_is_passed_on_when_asked(site):
    data = encode(PHOTO, "BMP")
    name = site.add(data)
    for options in ("raw:1/w:9/f:png", "skp:png:bmp/w:9", "skp:bmp/f:bmp"):
        reply = site.get(options, name)
        assert (media(reply), reply.body) == ("bmp", data)
    assert picture(site.get("skp:bmp/w:9/f:png", name)).size == (9, 6)
    assert picture(site.get("skp:png/w:9", name)).size == (9, 6)
    assert site.get(f"skp:bmp/msfs:{len(data)}", name, tenant="free").body == data
    site.get(f"skp:bmp/msfs:{len(data) - 1}", name, tenant="free").problem(422, "invalid_image")
    for wanted, part in {"2-5": data[2:6], "9-": data[9:], "-3": data[-3:]}.items():
        assert (
            site.get("raw:1", name, headers={"Range": f"bytes={wanted}"}).expect(206).body == part
        )
    reply = site.get("raw:1", name, headers={"Range": "bytes=2-99999999999999999999"})
    assert reply.headers["Content-Range"] == f"bytes 2-{len(data) - 1}/{len(data)}"
    for headers in ({"Range": "bytes=0-1,4-5"}, {"Range": "bytes=0-1", "If-Range": '"old"'}):
        assert site.get("raw:1", name, headers=headers).expect().body == data


def test_nothing_that_a_browser_could_run_is_passed_on(site):
    for options in ("", "raw:1", "skp:svg"):
        assert picture(site.get(options, SVG)).format == "PNG"
        site.get(options, b"<html><script>alert(1)</script>").problem(422, "invalid_image")


def test_an_svg_is_drawn_at_the_size_that_is_asked_for(site):
    assert list(site.pixels("w:200", SVG)[100, 98:102, 3]) == [255, 255, 0, 0]
