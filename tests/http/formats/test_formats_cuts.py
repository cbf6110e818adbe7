"""A file that lacks pixels is refused, and one that only ends early by design is not."""

import re
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import format_files as files
from format_checks import assert_same, cjpeg, read, refusal, run_tool
from harness import encode, photo

PHOTO = photo(160, 120)
JPEG = encode(PHOTO, "JPEG")
END = b"\xff\xd9"
CODINGS = pytest.mark.parametrize("coding", [[], ["-arithmetic"]], ids=["huffman", "arithmetic"])


def scan_ends(data):
    """The offset of the marker that follows each scan."""
    return [scan.end() for scan in re.finditer(rb"(?s)\xff\xda.*?(?=\xff[^\0])", data)]


def recode(folder, script, *flags):
    (folder / "scans").write_text(script)
    return run_tool("jpegtran", *flags, "-scans", str(folder / "scans"), stdin=JPEG)


@pytest.mark.parametrize("name", ["jpeg", "png", "webp", "tiff", "avif", "npy", "GIF", "BMP"])
def test_a_file_that_lacks_pixels_is_refused(server, name):
    data = server.op("convert", PHOTO, format=name).body if name.islower() else encode(PHOTO, name)
    server.op("convert", data, format="npy").expect()
    for size in (20, len(data) // 10, len(data) // 2, len(data) - 200):
        refusal(server, data[:size], 422)


@pytest.mark.parametrize("compression", ["jpeg", "group4", "tiff_lzw"])
def test_a_tiff_whose_strip_is_short_is_refused(server, compression):
    image = Image.fromarray(PHOTO).convert("1" if compression == "group4" else "RGB")
    data = files.save(image, "TIFF", compression=compression)
    (size,) = files.opened(data).tag_v2[279]
    entry = struct.pack("<HHI", 279, 4, 1)
    refusal(server, data.replace(entry + struct.pack("<I", size), entry + b"\0\2\0\0"), 422)


@pytest.mark.parametrize("options", [{}, {"progressive": True}], ids=["baseline", "progressive"])
def test_half_a_jpeg_never_shows_the_previous_photo(server, device, options):
    other = encode(photo(160, 120, seed=1), "JPEG", **options)
    half = other[: len(other) * 6 // 10]
    for damaged in (half, half + END):
        server.op("convert", JPEG, device=device).expect()
        assert "cut off" in refusal(server, damaged, 422, device=device)


@CODINGS
def test_a_progression_cut_between_scans_is_refused(server, coding):
    data = cjpeg(PHOTO, "-progressive", *coding)
    for offset in scan_ends(data)[:-1] + [scan.start() for scan in re.finditer(b"\xff\xda", data)]:
        assert "cut off" in refusal(server, data[:offset], 422)


@CODINGS
def test_a_progression_may_end_early(server, tmp_path, coding):
    """Cut between scans and given an end marker, it is the very file that an encoder writes."""
    scans = ["0 1 2: 0 0 0 0;", "0: 1 63 0 1;", "1: 1 63 0 0;", "2: 1 63 0 0;", "0: 1 63 1 0;"]
    whole = recode(tmp_path, "".join(scans), *coding)
    for count, offset in enumerate(scan_ends(whole), 1):
        data = whole[:offset] + END
        assert data == recode(tmp_path, "".join(scans[:count]), *coding)
        assert_same(read(server, data), np.array(files.opened(data)))


@CODINGS
@pytest.mark.parametrize("script", ["0; 1; 2;", "0: 0 0 0 0; 1: 0 0 0 0; 2: 0 0 0 0;"])
def test_an_end_marker_does_not_make_up_for_a_component(server, tmp_path, coding, script):
    data = recode(tmp_path, script, *coding)
    first, second, _ = scan_ends(data)
    for offset in (first, second):
        assert "cut off" in refusal(server, data[:offset] + END, 422)


@CODINGS
def test_nor_does_detail_make_up_for_the_means(server, tmp_path, coding):
    data = recode(tmp_path, "0 1: 0 0 0 0; 2: 0 0 0 0; 2: 1 63 0 0;", *coding)
    first, second, _ = scan_ends(data)
    assert "cut off" in refusal(server, data[:first] + data[second:], 422)


@CODINGS
@pytest.mark.parametrize("kind", [[], ["-progressive"]], ids=["sequential", "progressive"])
def test_a_jpeg_cut_inside_a_scan_is_refused(server, coding, kind):
    data = cjpeg(photo(320, 240), "-quality", "95", *coding, *kind)
    starts = [scan.start() for scan in re.finditer(b"\xff\xda", data)]
    for start, end in zip(starts, scan_ends(data), strict=True):
        cut = data[: (start + end) // 2]
        assert "cut off" in refusal(server, cut, 422)
        if not coding:  # with an end marker, arithmetic data may stop anywhere
            refusal(server, cut + END, 422)


@pytest.mark.parametrize("kind", [[], ["-progressive"]], ids=["sequential", "progressive"])
def test_a_whole_arithmetic_jpeg_may_run_out_of_data_early(server, kind):
    """Its encoder drops the last bytes if they are zeros, as for a flat or striped foot."""
    wave = np.cos((np.arange(320) % 8 + 0.5) * np.pi / 8)
    for amplitude in (0, 10, -10, 20, -20, 50, -50):
        pixels = photo(320, 240)[..., 0].copy()
        pixels[16:] = 128 + amplitude * wave
        data = cjpeg(pixels, "-arithmetic", "-quality", "30", *kind)
        for variant in (data, data + b"trailer"):
            assert_same(read(server, variant), np.array(files.opened(data)))
        assert "cut off" in refusal(server, data[:-2], 422)


def test_an_arithmetic_progression_may_end_with_plain_means(server, tmp_path):
    pixels = photo(320, 240)[..., 0].copy()
    pixels[16:] = 128
    (tmp_path / "scans").write_text("0: 0 0 0 0;")
    data = cjpeg(pixels, "-arithmetic", "-scans", str(tmp_path / "scans"))
    assert_same(read(server, data), np.array(files.opened(data)))


def test_a_png_whose_data_is_short_or_wrong_is_refused(server):
    lines = b"".join(b"\0" + row.tobytes() for row in PHOTO)
    data = files.png_file(160, 120, 8, 2, lines)
    altered = bytearray(zlib.compress(lines, 0))
    altered[1000] ^= 1
    for damaged in (
        files.png_file(160, 120, 8, 2, lines[:-1]),
        files.png_file(160, 120, 8, 2, b"\5" + lines[1:]),
        files.png_file(160, 120, 8, 2, lines, chunks=files.png_chunk(b"NEWS")),
        data[:33] + files.png_chunk(b"IDAT", bytes(altered))[:-4] + data[-16:],
    ):
        refusal(server, damaged, 422)
