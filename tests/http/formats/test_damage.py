"""A file with all its pixels decodes. Another is told its true fault, or with `lenient` shows what
it has."""

import re
import struct
import zlib

import numpy as np
import pytest

import format_files as files
from format_checks import assert_near, assert_same, cjpeg, read, refusal
from format_files import png_chunk as chunk
from harness import encode, noise, photo, to_npy

PHOTO = photo(64, 96)
LINES = b"".join(b"\0" + row.tobytes() for row in PHOTO)
DATA = zlib.compress(LINES)
PNG = files.png_file(64, 96, 8, 2, LINES)
HEAD, END = PNG[:33], chunk(b"IEND")


def spoiled(data, offset=-1):
    return data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset:][1:]


def leniently(server, data):
    refusal(server, data, 422)
    return server.op_everywhere("convert", data, format="npy", lenient=True).array()


WHOLE_PNGS = {
    "no end": PNG[:-12],
    "no checksums": PNG[:-20],
    "header's CRC": spoiled(HEAD) + PNG[33:],
    "data's CRC": HEAD + spoiled(chunk(b"IDAT", DATA)) + END,
    "Adler": HEAD + chunk(b"IDAT", spoiled(DATA)) + END,
    "zeros for both": HEAD + chunk(b"IDAT", DATA[:-4] + bytes(4))[:-4] + bytes(4) + END,
    "text between data": HEAD
    + chunk(b"IDAT", DATA[:99])
    + chunk(b"tEXt", b"a\0b")
    + chunk(b"IDAT", DATA[99:]),
    "more rows": HEAD + chunk(b"IDAT", zlib.compress(LINES * 2)) + END,
    "rubbish for an end": PNG[:-12] + bytes(range(40)),
}


@pytest.mark.parametrize("flaw", WHOLE_PNGS)
def test_a_png_with_every_pixel(server, flaw):
    assert_same(read(server, WHOLE_PNGS[flaw]), PHOTO)


def test_a_pngs_palette_may_come_anywhere(server):
    colors, alphas, indices = noise(4, 1)[0], np.uint8([0, 9, 99, 255]), noise(9, 5, 1) % 4
    palette, clear = chunk(b"PLTE", colors.tobytes()), chunk(b"tRNS", alphas.tobytes())
    expected = np.dstack([colors[indices], alphas[indices]])
    for data in (
        files.png(indices, 2, 3, chunks=clear + palette),
        files.png(indices, 2, 3, chunks=spoiled(palette) + clear),
        files.png(indices, 2, 3, chunks=clear)[:-12] + palette + END,
    ):
        assert_same(read(server, data), expected)


def test_other_files_with_every_pixel(server):
    progressive = encode(PHOTO, "JPEG", progressive=True)
    webp = encode(PHOTO, "WEBP", lossless=True, exif=files.exif(1))
    bmp = encode(PHOTO, "BMP")
    masks = struct.pack("<4I", 0xFF, 0xFF00, 0xFF0000, 0xFF000000)
    unused_alpha = np.dstack([PHOTO, 0 * PHOTO[..., 0]])[::-1].tobytes()
    for data, expected in (
        (progressive[:-2] + b"\xff\xc4\0\3\xee", read(server, progressive)),
        (progressive[:-2] + b"\xff\xd8\xff\xc0", read(server, progressive)),
        (webp[:-5], PHOTO),
        (webp[:4] + struct.pack("<I", len(webp) + 99) + webp[8:], PHOTO),
        (bmp[:10] + bytes(4) + bmp[14:], PHOTO),
        (files.tiff(PHOTO[:5], 2, tags={279: [2000]}), PHOTO[:5]),
        (
            files.bmp(64, 96, 32, unused_alpha, compression=3, table=masks, info_bytes=108),
            np.dstack([PHOTO, 0 * PHOTO[..., 0] + 255]),
        ),
    ):
        assert_same(read(server, data), expected)


def with_short_interval():
    data = cjpeg(PHOTO, "-restart", "1")
    third = data.index(b"\xff\xd2")
    return data[: third - 30].rstrip(b"\xff") + data[third:], data


def test_a_refusal_names_the_true_fault(server):
    jpeg = encode(PHOTO, "JPEG")
    lossless = jpeg.replace(b"\xff\xc0\0\x11", b"\xff\xc3\0\x11")
    tags = {256: [64], 257: [96], 258: [8] * 3, 259: [7], 262: [2], 273: [8], 277: [3]}
    stored = zlib.compress(LINES, 0)
    for status, cause, data in (
        (422, "restart interval", with_short_interval()[0]),
        (422, "marker interrupts", jpeg[:-300] + b"\xff\xc4" + jpeg[-300:]),
        (422, "precedes its pixels", jpeg[: jpeg.index(b"\xff\xda")] + b"\xff\xd9"),
        (422, "cut off", PNG[:-200]),
        (422, "fewer pixels", files.png_file(64, 97, 8, 2, LINES)),
        (422, "checksums", HEAD + spoiled(chunk(b"IDAT", stored), 999) + END),
        (422, "palette is missing", files.png(PHOTO[..., 0], 8, 3)),
        (415, "holds a lossless JPEG", files.tiff_file(tags | {279: [len(jpeg)]}, lossless)),
    ):
        assert cause in refusal(server, data, status)


def test_narrow_signed_samples_span_s16(server):
    samples = np.int8([[-128, -1, 0, 127]])
    assert_same(read(server, files.tiff(samples, 1)), np.int16([[-32768, -129, 128, 32767]]))


def directory_first(compression):
    """One strip, which follows the directory."""
    data = PHOTO.tobytes() if compression == 1 else zlib.compress(PHOTO.tobytes())
    tags = {256: [64], 257: [96], 258: [8] * 3, 259: [compression], 262: [2], 277: [3]}
    return files.tiff_file(tags | {273: [200], 279: [len(data)]}, b"").ljust(200, b"\0") + data


@pytest.mark.parametrize(
    "write",
    [
        lambda: encode(PHOTO, "JPEG", quality=98, subsampling=0),
        lambda: PNG,
        lambda: encode(PHOTO, "WEBP", lossless=True),
        lambda: encode(PHOTO, "WEBP", quality=100),
        lambda: directory_first(1),
        lambda: directory_first(8),
        lambda: files.bmp(64, -96, 24, PHOTO[..., ::-1].tobytes()),
        lambda: to_npy(PHOTO),
    ],
    ids=["jpeg", "png", "lossless", "webp", "tiff", "deflated", "bmp", "npy"],
)
def test_lenient_shows_the_top_of_a_cut_file(server, write):
    data = write()
    whole, shown = read(server, data), leniently(server, data[: len(data) * 2 // 3])
    assert_same(shown[:24], whole[:24])
    assert (shown[-8:] == 128).all()
    assert_same(server.op("convert", data, format="npy", lenient=True).array(), whole)


def test_lenient_goes_on_after_a_fault(server):
    damaged, whole = with_short_interval()
    assert_same(leniently(server, damaged)[56:], read(server, whole)[56:])
    tiff = files.tiff(PHOTO, 2)
    shown = leniently(server, tiff[:8] + bytes(9) + tiff[17:])
    assert (shown[:5] == 128).all()
    assert_same(shown[5:], PHOTO[5:])


def test_lenient_shows_a_cut_progression_coarsely(server):
    jpeg = encode(PHOTO, "JPEG", progressive=True)
    in_a_table = list(re.finditer(b"\xff\xc4", jpeg))[-1].end() + 9
    png = files.png(PHOTO, 8, 2, interlaced=True)
    for data in (jpeg[:in_a_table], jpeg[: len(jpeg) // 2], png[: len(png) // 2]):
        shown = leniently(server, data)
        assert_near(shown[-16:].mean(axis=(0, 1)), PHOTO[-16:].mean(axis=(0, 1)), 3)


def test_missing_pixels_are_opaque_grey_at_every_depth(server):
    for depth, pixel in (("u16", [32896, 65535]), ("s16", [128, 32767]), ("f32", [0.5, 1])):
        assert leniently(server, to_npy(noise(5, 4, 2, depth))[:-30])[-1, -1].tolist() == pixel


def test_lenient_lets_no_bomb_through(server):
    for data in (files.png_file(9000, 9000, 8, 2, b""), files.bmp(9000, 9000, 24, bytes(30000))):
        assert "cut off" in refusal(server, data, 422, lenient="1")
