"""Every kind of file is read as the pixels that it holds, and written back as well as it can be."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import format_files as files
from format_checks import assert_near, assert_same, cjpeg, indices, read, run_tool
from harness import DTYPES, encode, noise, photo, psnr_db

PHOTO = photo(75, 50)


@pytest.mark.parametrize("sampling", ["1x1", "2x2", "1x2", "4x1", "3x2"])
@pytest.mark.parametrize("kind", ["-baseline", "-progressive", "-arithmetic", "-grayscale", "-rgb"])
def test_jpeg_kinds(server, kind, sampling):
    stripes = np.resize(np.uint8([[255, 0, 0], [0, 255, 255], [20, 20, 200]]), (17, 33, 3))
    data = cjpeg(stripes, kind, "-sample", sampling)
    actual = server.op_everywhere("convert", data, format="npy").array()
    assert_same(actual, np.array(files.opened(data)))


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_quirks_change_nothing(server, progressive):
    data = encode(PHOTO, "JPEG", progressive=progressive)
    tables = data.index(b"\xff\xdb")
    for variant in (
        data[:-2],
        data[:-1],
        data + b"trailing \xff\xd8\xff\xda data",
        data[:-2] + bytes(40) + data[-2:],
        data[:tables] + b"\0\0\xff\xff" + data[tables:],
        files.jpeg_with(data, files.jpeg_segment(0xE1, b"Exif\0\0MM\0*\xff\xff\xff\xff")),
        files.jpeg_with(data, files.jpeg_segment(0xE2, b"ICC_PROFILE\0\2\3half a profile")),
    ):
        actual = server.op_everywhere("convert", variant, format="npy").array()
        assert_same(actual, np.array(files.opened(data)))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_png_types(server, bits, interlaced):
    def check(samples, color_type, expected, chunks=b""):
        data = files.png(samples, bits, color_type, interlaced=interlaced, chunks=chunks)
        assert_same(read(server, data), expected)

    grey = indices(bits)
    full = np.iinfo(grey.dtype).max
    scaled = grey * grey.dtype.type(full // (2**bits - 1))
    check(grey, 0, scaled)
    alpha = np.where(grey == grey[0, 0], 0, full).astype(grey.dtype)
    key = files.png_chunk(b"tRNS", struct.pack(">H", grey[0, 0]))
    check(grey, 0, np.dstack([scaled, alpha]), key)
    if bits <= 8:
        colors = noise(2**bits, 1, 4)[0]
        palette = files.png_chunk(b"PLTE", colors[:, :3].tobytes())
        check(grey, 3, colors[grey, :3], palette)
        check(grey, 3, colors[grey], palette + files.png_chunk(b"tRNS", colors[:, 3].tobytes()))
    if bits >= 8:
        for channels, color_type in ((2, 4), (3, 2), (4, 6)):
            pixels = noise(21, 18, channels, f"u{bits}")
            check(pixels, color_type, pixels)


def test_png_quirks_change_nothing(server):
    lines = b"".join(b"\0" + row.tobytes() for row in PHOTO)
    data = files.png(PHOTO, 8, 2)
    bad_text = files.png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)
    for variant in (
        data[:-12],
        data + b"trailing data",
        data[:33] + files.png_chunk(b"IDAT") + data[33:],
        files.png(PHOTO, 8, 2, chunks=bad_text),
        files.png(PHOTO, 8, 2, chunks=files.png_chunk(b"PLTE", bytes(30))),
        files.png_file(75, 50, 8, 2, lines + bytes(300)),
    ):
        assert_same(read(server, variant), PHOTO)


def test_every_16_bit_value_survives_a_flip(server):
    values = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    reply = server.op_everywhere("flip", files.png(values, 16, 0))
    assert reply.body[24:26] == bytes([16, 0])  # bits, and grey
    np.testing.assert_array_equal(reply.array(), values[:, ::-1])


@pytest.mark.parametrize(
    ("file_format", "mode", "options"),
    [
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "1", {"compression": "group3"}),
        ("TIFF", "RGB", {"compression": "raw"}),
        ("TIFF", "RGB", {"compression": "jpeg"}),
        ("TIFF", "YCbCr", {"compression": "jpeg"}),
        ("TIFF", "YCbCr", {"compression": "tiff_lzw"}),
        ("TIFF", "CMYK", {"compression": "packbits"}),
        ("TIFF", "P", {"compression": "tiff_lzw"}),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGBA", {}),
        ("WEBP", "RGBA", {"lossless": True}),
        ("GIF", "P", {"interlace": False}),
        ("GIF", "P", {"interlace": True}),
        ("GIF", "P", {"transparency": 100, "optimize": False}),
        ("BMP", "1", {}),
        ("BMP", "L", {}),
        ("BMP", "P", {}),
        ("BMP", "RGB", {}),
    ],
)
def test_files_that_pillow_writes(server, file_format, mode, options):
    image = Image.fromarray(np.dstack([PHOTO, PHOTO[::-1, :, 0]]))
    image = image if mode == "RGBA" else image.convert("RGB").convert(mode)
    data = files.save(image, file_format, **options)
    has_alpha = mode == "RGBA" or "transparency" in options
    result_mode = "L" if mode in ("1", "L") else "RGBA" if has_alpha else "RGB"
    assert_same(read(server, data), np.array(files.opened(data).convert(result_mode)))


def test_gif_frame_inside_its_canvas(server):
    frame = Image.fromarray(PHOTO).convert("P")
    data = bytearray(files.save(frame, "GIF"))
    data[6:10] = struct.pack("<HH", 80, 60)
    descriptor = data.index(b",\0\0\0\0" + struct.pack("<HH", *frame.size))
    data[descriptor + 1 : descriptor + 5] = struct.pack("<HH", 2, 3)
    expected = np.pad(np.array(frame.convert("RGBA")), ((3, 7), (2, 3), (0, 0)))
    assert_same(read(server, bytes(data)), expected)


def test_bmp_variants(server):
    def check(expected, *arguments, **options):
        assert_same(read(server, files.bmp(*arguments, **options)), expected)

    rgba = noise(21, 18, 4)
    rgb, bgra = rgba[..., :3], rgba[..., [2, 1, 0, 3]]
    check(rgb, 21, 18, 24, files.bmp_rows(bgra[..., :3], 8), info_bytes=12)
    check(rgb[::-1], 21, -18, 32, files.bmp_rows(bgra, 8))
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    check(rgba, 21, 18, 32, files.bmp_rows(bgra, 8), compression=3, table=masks, info_bytes=124)

    words = indices(16)
    fields = np.dstack([words >> 11, words >> 5 & 63, words & 31])
    expected = np.rint(fields * 255.0 / [31, 63, 31]).astype(np.uint8)
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    check(expected, 21, 18, 16, files.bmp_rows(words, 16), compression=3, table=masks)

    palette = noise(16, 1, 4)[0]
    colors, table = palette[:, 2::-1], palette.tobytes()
    check(colors[indices(4)], 21, 18, 4, files.bmp_rows(indices(4), 4), table=table)
    # A run, three literals, end of row; a run, a move right and up; a run, end of image.
    runs_8 = bytes([2, 5, 0, 3, 1, 2, 3, 0, 0, 0, 1, 7, 0, 2, 2, 1, 2, 9, 0, 1])
    runs_4 = bytes([2, 0x55, 0, 3, 0x12, 0x30, 0, 0, 1, 0x70, 0, 2, 2, 1, 2, 0x99, 0, 1])
    expected = colors[np.array([[0] * 5, [0, 0, 0, 9, 9], [7, 0, 0, 0, 0], [5, 5, 1, 2, 3]])]
    check(expected, 5, 4, 8, runs_8, compression=1, table=table)
    check(expected, 5, 4, 4, runs_4, compression=2, table=table)


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", ">i2", "<f4", ">f4", "<f2", ">f8", "?"])
@pytest.mark.parametrize(("order", "version"), [("C", (1, 0)), ("F", (2, 0)), ("F", (3, 0))])
def test_npy_variants(server, dtype, order, version):
    pixels = np.asarray(noise(7, 70, 3, "f32") * 200 // 1.5, dtype, order)
    file = io.BytesIO()
    np.lib.format.write_array(file, pixels, version)
    kind = pixels.dtype.kind
    expected = pixels.astype(np.float32 if kind == "f" else pixels.dtype.newbyteorder("="))
    assert_same(read(server, file.getvalue()), np.uint8(255) * pixels if kind == "b" else expected)


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_the_first_frame_is_used_and_all_are_counted(server, file_format):
    first, *others = (Image.new("RGB", (20, 10), color) for color in ("red", "blue"))
    data = files.save(first, file_format, save_all=True, append_images=others, lossless=True)
    assert_near(read(server, data)[..., :3], np.array(first), 1)
    assert server.op("info", data).json()["frames"] == 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_first_and_not_passed_on(server, orientation):
    quadrants = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]])
    upright = quadrants.repeat(16, 0).repeat(32, 1)
    undo = Image.fromarray(upright)
    undo.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = np.array(ImageOps.exif_transpose(undo))
    tags = files.exif(orientation)
    (junction,) = server.op("corners", upright, max_corners=1).json()["corners"]
    for data in (
        encode(stored, "JPEG", exif=tags, quality=100, subsampling=0),
        encode(stored, "PNG", exif=tags),
        encode(stored, "WEBP", exif=tags, lossless=True),
        files.tiff(stored, 2, tags={274: [orientation]}),
    ):
        small = server.op_everywhere("resize", data, width=4, filter="area", format="npy", exact=1)
        assert_near(small.array(), quadrants.repeat(2, 1), 2)
        corner = server.op("crop", data, x=40, y=0, width=24, height=8, format="npy").array()
        assert_near(corner, upright[:8, 40:], 2)
        found = server.op_everywhere("corners", data, max_corners=1).json()
        assert (found["width"], found["height"]) == (64, 32)
        assert all(abs(found["corners"][0][axis] - junction[axis]) <= 1 for axis in "xy")
        reply = server.op("convert", data).expect()
        assert files.opened(reply.body).size == (64, 32)
        assert not {0x0112, 0x010F, 0x8825} & set(files.opened(reply.body).getexif())
        assert b"Secret" not in reply.body


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_lossless_output_keeps_depth_and_alpha(server, depth, channels):
    pixels = noise(19, 11, channels, depth)
    for name in ("tiff", "png") if depth[0] == "u" else ("tiff",):
        reply = server.op("convert", pixels, format=name).expect()
        assert reply.headers["Content-Type"] == f"image/{name}"
        assert_same(read(server, reply.body), pixels)
        if depth == "u8":
            assert_same(reply.array(), pixels)


def test_depth_is_scaled_where_the_format_lacks_it(server):
    for row in (np.int16([[-32768, 0, 32767]]), np.float32([[-1, 0.5, 2]])):
        assert server.op("convert", row, format="png").array().tolist() == [[0, 32768, 65535]]
    grey = np.full((8, 8), 200 * 257, np.uint16)
    assert_same(server.op("convert", grey, format="jpeg").array(), np.full((8, 8), 200, np.uint8))


def test_alpha_is_flattened_where_the_format_lacks_it(server):
    faint_black = np.full((16, 16, 4), (0, 0, 0, 51), np.uint8)
    for background, color in ((None, (204, 204, 204)), ("ff0000", (204, 0, 0))):
        reply = server.op_everywhere("convert", faint_black, format="jpeg", background=background)
        assert_near(reply.array(), np.full((16, 16, 3), color), 2)


@pytest.mark.parametrize(("name", "depth"), [("webp", "u8"), ("avif", "u8"), ("avif", "u16")])
def test_lossy_output_keeps_alpha_and_obeys_quality(server, name, depth):
    pixels = np.dstack([PHOTO, PHOTO[::-1, :, 0]]).astype(DTYPES[depth])
    pixels *= 257 if depth == "u16" else 1
    low, high = (server.op("convert", pixels, format=name, quality=q).expect() for q in (20, 95))
    assert high.headers["Content-Type"] == f"image/{name}"
    assert len(low.body) < len(high.body)
    actual = read(server, high.body)
    assert actual.dtype == pixels.dtype
    assert psnr_db(actual, pixels) > 32


def test_the_format_comes_from_the_bytes(server):
    data = encode(PHOTO, "PNG")
    reply = server.op("convert", data, headers={"Content-Type": "image/jpeg"})
    assert reply.headers["Content-Type"] == "image/png"
    assert server.op("convert", encode(PHOTO, "BMP")).headers["Content-Type"] == "image/png"


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize("bits", [8, 12])
def test_heif_from_libvips(server, tmp_path, suffix, bits):
    source, path = tmp_path / "in.png", tmp_path / f"out.{suffix}"
    pixels = photo(80, 64)
    source.write_bytes(encode(pixels, "PNG"))
    if "heifsave" not in run_tool("vips", "-l", "foreign").decode():
        pytest.skip("this libvips cannot write HEIF")
    run_tool("vips", "copy", str(source), f"{path}[Q=95,effort=0,bitdepth={bits}]")
    expected = pixels if bits == 8 else pixels.astype(np.uint16) * 257
    actual = read(server, path.read_bytes())
    assert actual.dtype == expected.dtype
    assert psnr_db(actual, expected) > 35
