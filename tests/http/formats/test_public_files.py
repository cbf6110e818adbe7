"""Every file among the public test images, and in the folder `cases` beside them, gives its right
value on every device. A file that the tables do not know fails."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import format_files as files
import heic_reference
from format_checks import assert_near, assert_same, refusal, run_tool
from harness import Client, psnr_db


def vips_pixels(path, folder):
    """libvips's pixels, upright, by way of its own uncompressed format."""
    run_tool("vips", "autorot", str(path), str(folder / "pixels.v"))
    data = (folder / "pixels.v").read_bytes()
    width, height, bands, _, sample_type = struct.unpack_from("<5i", data, 4)
    dtype = {0: np.uint8, 1: np.int8, 2: np.uint16, 3: np.int16, 6: np.float32}[sample_type]
    pixels = np.frombuffer(data, dtype, width * height * bands, 64).reshape(height, width, bands)
    return pixels[..., 0] if bands == 1 else pixels


def reference_pixels(path, like, folder):
    """From Pillow, unless it lacks the format or would lose depth."""
    if like.dtype != np.uint8 or path.suffix in (".avif", ".heic"):
        return vips_pixels(path, folder)
    with Image.open(path) as image:
        if image.mode in ("1", "L") and "transparency" in image.info:
            return vips_pixels(path, folder)
        has_alpha = "A" in image.mode or "transparency" in image.info
        mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * has_alpha
        return np.array(ImageOps.exif_transpose(image).convert(mode))


@dataclass
class Case:
    server: Client
    path: Path
    folder: Path  # for scratch files

    def convert(self, **params):
        return self.server.op_everywhere("convert", self.path.read_bytes(), **params)

    def pixels(self, **params):
        return self.convert(format="npy", **params).array()


def as_reference(case):
    """The stored samples, whatever colour space the file states."""
    actual = case.pixels(color="ignore")
    assert_same(actual, reference_pixels(case.path, actual, case.folder))


def as_libheif(case):
    """Each sample is the nearest level, but for the rounding of Kiln's weights."""
    expected = heic_reference.full_range_bt601(case.path)
    assert np.abs(case.pixels(color="ignore") - expected).max() <= 0.502


def near_libvips(case):
    """Which does not interpolate chroma."""
    assert psnr_db(case.pixels(), vips_pixels(case.path, case.folder)) > 42


def shows(size, colors, levels=0, **params):
    """`colors` are those of some points (x, y), in sRGB from 0 to 255."""

    def check(case):
        pixels = np.atleast_3d(case.pixels(color="srgb", **params))
        assert pixels.shape[1::-1] == size
        scale = 255 / np.iinfo(pixels.dtype).max
        for (x, y), color in colors.items():
            assert_near(pixels[y, x] * scale, np.atleast_1d(color), levels)

    return check


def refused(status, cause):
    def check(case):
        for device in case.server.devices:
            assert cause in refusal(case.server, case.path.read_bytes(), status, device=device)

    return check


def replies(media_type):
    def check(case):
        assert case.convert().headers["Content-Type"] == media_type

    return check


def survives(case):
    """The default reply holds the very pixels, in the same colour space."""
    again = case.server.op("convert", case.convert().body, format="npy", color="srgb")
    assert_same(again.array(), case.pixels(color="srgb"))


def has_frames(count):
    def check(case):
        assert case.server.op("info", case.path.read_bytes()).json()["frames"] == count

    return check


def keeps_300_dpi(case):
    for name in ("jpeg", "png", "tiff"):
        dpi = files.opened(case.convert(format=name).body).info["dpi"]
        assert [round(axis) for axis in dpi] == [300, 300]


def keeps_red_in_avif(case):
    avif = case.convert(format="avif", quality=100, subsampling=444).body
    pixels = case.server.op("convert", avif, format="npy").array()
    assert tuple(pixels[32, 32]) == RED
    assert_same(pixels, case.pixels())


def as_with_its_tail(case):
    data = case.path.read_bytes() + files.png_chunk(b"IEND")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
        assert_same(case.pixels(), np.array(files.opened(data)))


def leniently_as_libjpeg(case):
    assert_same(case.pixels(lenient=True), np.array(Image.open(case.path)))


def as_signed_bytes(case):
    samples = vips_pixels(case.path, case.folder).astype(np.int32)
    assert_same(case.pixels(), ((samples + 128) * 257 - 32768).astype(np.int16))


RED, BLUE, CLEAR = (255, 0, 0), (0, 0, 255), (0, 0, 0, 0)
NO_IMAGE = []

# The first pattern that matches a file gives its checks.
IMAGES = {
    "SOURCES.md": NO_IMAGE,
    "flow/*/*.flo": NO_IMAGE,
    "flow/opencv/*.dat": NO_IMAGE,
    "bench/*.jpg": [as_reference],
    "photos/*.jpg": [as_reference],
    "flow/*/*.png": [as_reference],
    "flow/opencv/*.bmp": [as_reference],
    "formats/jpeg_12bit.jpg": [refused(415, "12-bit JPEG")],
    "formats/fox.avif": [near_libvips],
    "formats/rainbow.heic": [as_libheif, replies("image/jpeg")],
    "formats/rgb.bmp": [as_reference, replies("image/png")],
    "formats/animated.gif": [as_reference],
    "formats/lossless_alpha.webp": [as_reference, survives],
    "formats/orientation/*.jpg": [as_reference],
    "formats/pngsuite/*.png": [as_reference],
    **{f"formats/*.{kind}": [as_reference] for kind in ("jpg", "mpo", "png", "tiff", "webp")},
}
CASES = {
    "300dpi.jpg": [as_reference, keeps_300_dpi],
    "cicp_p3.png": [shows((64, 64), {(9, 9): (215, 93, 31)}), survives],
    "exif_adobe_rgb.jpg": [shows((64, 64), {(9, 9): (227, 100, 42)})],
    "gamma_1.8.png": [shows((64, 64), {(9, 9): (146, 146, 146)}), survives],
    "grey_limited_range.avif": [shows((128, 64), {(9, 9): 0, (99, 9): 255})],
    "hdr_pq.avif": [shows((256, 64), {(140, 32): (146, 19, 19)}, 3), replies("image/avif")],
    "lossless.webp": [as_reference, replies("image/webp"), survives],
    "mirrored_10bit.heic": [shows((128, 64), {(9, 9): BLUE, (99, 9): RED}, 1)],
    "no_tail.png": [as_with_its_tail],
    "red_on_blue.png": [as_reference, keeps_red_in_avif],
    "shared_auxiliary.heic": [shows((64, 64), {(9, 9): (200, 100, 50)}), replies("image/jpeg")],
    "short_interval.jpg": [refused(422, "restart interval"), leniently_as_libjpeg],
    "public/8bit.s.tif": [as_signed_bytes, survives],
    "public/abc_color_irot_alpha_NOirot.avif": [
        shows((256, 512), {(0, 0): (255, 255, 255, 128), (128, 256): (0, 0, 0, 255)}, 1)
    ],
    "public/check.svg": [
        shows((100, 100), {(0, 0): CLEAR, (50, 50): (0, 128, 0, 255)}),
        replies("image/png"),
    ],
    "public/circle-trns-before-plte.png": [as_reference],
    "public/draw_points_idat_metasize0.avif": [
        shows((33, 11), {(0, 0): (*RED, 255), (32, 10): (*BLUE, 136)}, 1)
    ],
    "public/kimono.rotate90.avif": [shows((722, 1024), {(0, 0): (149, 191, 198)}, 2)],
    "public/logo.svg": [shows((736, 552), {(0, 0): CLEAR, (368, 276): (0, 0, 0, 255)})],
    "public/star-8bpc.avifs": [shows((159, 159), {(79, 79): (235, 220, 161)}, 2), has_frames(5)],
}


@pytest.mark.parametrize(
    ("name", "table"), [(".", IMAGES), ("../cases", CASES)], ids=["images", "cases"]
)
def test_every_file_gives_its_right_value(server, images, tmp_path, name, table):
    root = (images / name).resolve()
    if not root.is_dir():
        pytest.skip(f"needs the folder {root}")
    unchecked = {path for path in root.rglob("*") if path.is_file()}
    for pattern, checks in table.items():
        paths = unchecked & set(root.glob(pattern))
        assert paths, f"no file matches {pattern}"
        unchecked -= paths
        for path in sorted(paths):
            for check in checks:
                try:
                    check(Case(server, path, tmp_path))
                except AssertionError as error:
                    raise AssertionError(f"{path}: {error}") from error
    assert not unchecked, "these files need a row"


@pytest.mark.long
def test_every_device_gives_the_cpus_pixels(server, images):
    """It needs no vips, which a GPU machine may lack."""
    paths = [path for root in (images, images / "../cases") for path in root.rglob("*")]
    compared = 0
    for path in sorted(path for path in paths if path.is_file()):
        options = {"format": "npy", "color": "srgb", "exact": True}
        replies = [
            server.op("convert", path.read_bytes(), device=device, **options)
            for device in server.devices
        ]
        assert len({reply.status for reply in replies}) == 1, path
        if replies[0].status == 200:
            assert len({reply.body for reply in replies}) == 1, path
            compared += 1
    assert compared > len(IMAGES)
