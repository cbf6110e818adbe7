"""The JPEGs that Kiln writes. tests/core/test_jpeg_encode.c checks each coefficient and bit."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from format_checks import assert_same, refusal, run_tool
from harness import decode, encode, noise, photo, psnr_db

LAYOUTS = ["grey", "444", "422", "420"]
COPYRIGHT = 0x8298
XMP_TAG = b"http://ns.adobe.com/xap/1.0/\0"
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>A red kite</dc:title>'
    b"</rdf:Description></rdf:RDF></x:xmpmeta>"
)


def with_xmp(jpeg, xmp):
    payload = XMP_TAG + xmp
    return jpeg[:2] + b"\xff\xe1" + (len(payload) + 2).to_bytes(2, "big") + payload + jpeg[2:]


def write(server, pixels, layout, **params):
    source = {"subsampling": layout} if layout != "grey" else {}
    return server.op_everywhere("convert", pixels, format="jpeg", **source, **params).body


def pillow_write(pixels, layout, **options):
    source = {"subsampling": ":".join(layout)} if layout != "grey" else {}
    return encode(pixels, "JPEG", **source, **options)


def in_layout(pixels, layout):
    return np.ascontiguousarray(pixels[..., 1]) if layout == "grey" else pixels


def opened(file):
    return Image.open(io.BytesIO(file))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_decoder_reads_the_same_pixels(server, layout):
    for size, quality in [((1, 1), 85), ((17, 33), 20), ((250, 131), 85), ((250, 131), 97)]:
        file = write(server, in_layout(photo(*size), layout), layout, quality=quality)
        assert opened(file).size == size
        assert "progressive" not in opened(file).info
        assert_same(decode(run_tool("djpeg", "-strict", stdin=file)), decode(file))
        assert_same(server.op_everywhere("convert", file, format="npy").array(), decode(file))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_is_smaller_than_libjpegs_and_about_as_close(server, images, layout):
    with Image.open(images / "bench/flowers.jpg") as image:
        pixels = in_layout(np.asarray(image.reduce(4)), layout)
    for quality in (20, 50, 85, 95):
        ours = write(server, pixels, layout, quality=quality)
        theirs = pillow_write(pixels, layout, quality=quality)
        assert len(ours) < 0.95 * len(theirs), quality
        assert psnr_db(decode(ours), pixels) > psnr_db(decode(theirs), pixels) - 1.5, quality


@pytest.mark.parametrize("layout", LAYOUTS)
def test_small_letters_survive_a_low_quality_as_in_libjpegs(server, layout):
    page = Image.new("RGB", (160, 96), "white")
    ImageDraw.Draw(page).text((2, 2), "Pack my box with five dozen jugs\n" * 7, fill="black")
    pixels = in_layout(np.asarray(page), layout)
    for quality in (10, 15, 20):
        ours = psnr_db(decode(write(server, pixels, layout, quality=quality)), pixels)
        theirs = psnr_db(decode(pillow_write(pixels, layout, quality=quality)), pixels)
        assert ours > theirs - 2, quality


@pytest.mark.parametrize("layout", LAYOUTS)
def test_quality_100_loses_no_more_than_libjpegs(server, layout):
    for colours in (photo(250, 131), noise(250, 131)):
        pixels = in_layout(colours, layout)
        ours = write(server, pixels, layout, quality=100)
        theirs = pillow_write(pixels, layout, quality=100)
        assert all(set(table) == {1} for table in opened(ours).quantization.values())
        assert psnr_db(decode(ours), pixels) > psnr_db(decode(theirs), pixels) - 0.1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_quality_is_finer_than_the_last_and_keeps_white_and_black(server, layout):
    halves = np.zeros((16, 32, 3), np.uint8)
    halves[:, 16:] = 255
    pixels = in_layout(halves, layout)
    params = {"subsampling": layout} if layout != "grey" else {}
    totals = []
    for quality in range(1, 101):
        file = server.op("convert", pixels, format="jpeg", quality=quality, **params).expect().body
        assert_same(decode(file), pixels)
        totals.append(sum(map(sum, opened(file).quantization.values())))
    assert totals == sorted(set(totals), reverse=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_progressive_has_the_pixels_of_baseline(server, layout):
    pixels = in_layout(photo(250, 131), layout)
    file = write(server, pixels, layout, progressive=True)
    assert opened(file).info["progressive"]
    assert file.count(b"\xff\xd8") == file.count(b"JFIF\0") == 1
    assert_same(decode(file), decode(write(server, pixels, layout)))


@pytest.mark.parametrize("progressive", [False, True])
def test_keeps_density_exif_and_xmp(server, progressive):
    exif = Image.Exif()
    exif[COPYRIGHT] = "Example Pictures"
    source = with_xmp(encode(photo(40, 24), "JPEG", dpi=(300, 150), exif=exif), XMP)
    file = server.op_everywhere("flip", source, metadata="all", progressive=progressive).body
    assert opened(file).info["dpi"] == (300, 150)
    assert opened(file).getexif()[COPYRIGHT] == "Example Pictures"
    (packet,) = [data for _, data in opened(file).applist if data.startswith(XMP_TAG)]
    assert b"A red kite" in packet


def test_states_an_odd_density_as_nearly_as_jfif_can(server):
    def written(dpi):
        source = encode(photo(8, 8), "TIFF", dpi=dpi)
        info = opened(write(server, source, "420")).info
        return info["jfif_unit"], info["jfif_density"]

    assert written((299.72, 0.2)) == (1, (300, 1))
    assert written((300_000, 100_000)) == (0, (65535, 21845))


def test_refuses_more_xmp_than_a_segment_holds(server, device):
    text = PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode().replace("A red kite", "kite " * 14_000))
    source = encode(photo(8, 8), "PNG", pnginfo=text)
    detail = refusal(server, source, 413, format="jpeg", metadata="all", device=device)
    assert "XMP" in detail and "65504" in detail
