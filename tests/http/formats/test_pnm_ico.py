"""The two small formats that Kiln reads without a library."""

import struct

import numpy as np
import pytest

import format_files as files
from format_checks import assert_same, read, refusal
from harness import decode, encode, noise

BITS = np.uint8([[0, 255, 0], [255, 255, 0]])
GRAY = np.uint8([[10, 13, 32], [35, 0, 255]])  # its first bytes are white space, and then a "#"
PAM = b"P7\nWIDTH 3\n# note\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n"

PNM_FILES = {
    "PBM as text": (b"P1\n3 2\n1 0 1\n0 0 1\n", BITS),
    "PBM without spaces": (b"P1 3 2 101001", BITS),
    "PBM": (b"P4\n3 2\n\xbf\x3f", BITS),
    "comments": (b"P2# a\n3 # b\n2\n#\n255\n10 13 32 # c\n35 0 255", GRAY),
    "Notepad": (b"\xef\xbb\xbfP2\r\n3 2\r\n255\r\n10 13 32\r\n35\t0\t255\r\n", GRAY),
    "PGM": (b"P5\n3 2\n255\n" + GRAY.tobytes(), GRAY),
    "a header from Windows": (b"P5\r\n3 2\r\n255\r\n" + GRAY.tobytes(), GRAY),
    "a header from a Mac": (b"P5\r3 2\r255\r" + GRAY.tobytes(), GRAY),
    "a second image": (2 * (b"P5 3 2 255\n" + GRAY.tobytes()), GRAY),
    "PAM": (PAM + GRAY.tobytes(), GRAY.reshape(1, 3, 2)),
    "a maxval of 100": (b"P3 1 1 100 0 50 100\n", np.uint8([[[0, 128, 255]]])),
    "a maxval of 1000": (b"P5 3 1 1000\n\0\0\1\xf4\3\xe8", np.uint16([[0, 32768, 65535]])),
    "PFM": (b"Pf\n1 2\n1.0\n" + struct.pack(">2f", -3, 0.5), np.float32([[0.5], [-3]])),
}


@pytest.mark.parametrize("name", PNM_FILES)
def test_pnm_kinds(server, name):
    data, expected = PNM_FILES[name]
    assert_same(read(server, data), expected)


@pytest.mark.parametrize("depth", ["u8", "u16", "f32"])
def test_pnm_holds_every_layout(server, depth):
    for channels in (1, 3) if depth == "f32" else (1, 2, 3, 4):
        pixels = noise(7, 5, channels, depth)
        data = server.op("convert", pixels, format="pnm").expect().body
        assert_same(read(server, data), pixels)
        if depth == "u8" and channels % 2:
            assert data == encode(pixels, "PPM")


@pytest.mark.parametrize(
    ("status", "words", "data"),
    [
        (422, "cut off", b"P6 4 4 255\n" + bytes(47)),
        (422, "cut off", b"P2 2 2 255 100 100 100"),
        (422, "cut off", b"P6 4 4"),
        (422, "cut off", b"P6 15000 15000 255\n" + bytes(100)),
        (422, "whole number", b"P2 2 1 255 0.5 1 "),
        (422, "maxval", b"P5 1 1 0\n\0"),
        (422, "malformed", b"P5 -1 1 255\n\0"),
        (413, "at most", b"P4 99999999999999999999 1\n\0"),
        (415, "CMYK", PAM.replace(b"GRAYSCALE_ALPHA", b"CMYK") + bytes(6)),
    ],
)
def test_a_bad_pnm_is_told_why(server, status, words, data):
    assert words in refusal(server, data, status)


def test_a_lenient_pnm_has_gray_for_its_missing_rows(server):
    shown = server.op("convert", b"P5 2 2 255\n\1\2\3", format="npy", lenient=True).array()
    assert_same(shown, np.uint8([[1, 2], [128, 128]]))


def icon(*entries):
    """The directory's sizes are left 0, as readers must go by the entries' own."""
    offsets = np.cumsum([6 + 16 * len(entries), *map(len, entries)])
    places = [struct.pack("<8xII", len(e), at) for e, at in zip(entries, offsets, strict=False)]
    return struct.pack("<3H", 0, 1, len(entries)) + b"".join(places + list(entries))


def bitmap(bits, rows, holes, palette=b""):
    def stored(lines):
        return b"".join(bytes(line) + bytes(-len(bytes(line)) % 4) for line in lines[::-1])

    height, width = holes.shape
    info = struct.pack("<3I2H16xI4x", 40, width, 2 * height, 1, bits, len(palette) // 4)
    return info + palette + stored(rows) + stored(np.packbits(holes, axis=1))


RGBA = noise(11, 6, 4)
BGRA = RGBA[..., [2, 1, 0, 3]].copy()
HOLES = RGBA[..., 3] > 128
MASKED = np.dstack([RGBA[..., :3], np.where(HOLES, 0, 255).astype(np.uint8)])


def test_an_icons_mask_counts_unless_it_has_alpha(server):
    numbers = np.arange(66, dtype=np.uint8).reshape(6, 11)
    assert_same(read(server, icon(bitmap(8, numbers, HOLES, BGRA.tobytes()))), MASKED)
    assert_same(read(server, icon(bitmap(24, BGRA[..., :3].copy(), HOLES))), MASKED)
    assert_same(read(server, icon(bitmap(32, BGRA * np.uint8([1, 1, 1, 0]), HOLES))), MASKED)
    assert_same(read(server, icon(bitmap(32, BGRA, HOLES))), RGBA)


def test_the_largest_and_then_the_deepest_entry_is_read(server):
    plain = bitmap(1, np.packbits(HOLES, axis=1), HOLES, bytes(8))
    small, large = encode(noise(4, 4), "PNG"), noise(300, 20)
    assert_same(read(server, icon(small, plain, bitmap(32, BGRA, HOLES), plain)), RGBA)
    assert_same(read(server, icon(plain, encode(large, "PNG"), small)), large)


@pytest.mark.parametrize("kind", ["png", "bmp"])
def test_an_icon_from_pillow(server, kind):
    data = encode(noise(48, 48, 4), "ICO", bitmap_format=kind)
    assert_same(server.op("convert", data).array(), decode(data))


def test_a_bad_icon_is_told_why(server):
    data = icon(encode(noise(4, 4), "PNG"), bitmap(24, BGRA[..., :3].copy(), HOLES))
    for size in (5, 20, 100, len(data) - 1):
        assert "cut off" in refusal(server, data[:size], 422)
    assert "no picture" in refusal(server, icon(), 422)
    refusal(server, icon(files.png_file(60000, 60000, 8, 0, bytes(100))), 413)
