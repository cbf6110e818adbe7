"""Files that reach the device as planes."""

import numpy as np
import pytest
from PIL import Image

from format_checks import assert_near, run_tool
from harness import decode, encode, noise, photo


def read_everywhere(server, data):
    return server.op_everywhere("convert", data, format="npy").array()


@pytest.mark.parametrize("channels", [3, 4])
def test_a_turned_webp_has_libwebps_pixels(server, channels):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = noise(37, 21, channels)
    expected = np.rot90(decode(encode(pixels, "WEBP")), -1)
    assert np.array_equal(read_everywhere(server, encode(pixels, "WEBP", exif=exif)), expected)


@pytest.mark.parametrize("quality", [20, 90, 100])
def test_a_webp_photo_has_libwebps_pixels(server, quality):
    """A GPU rebuilds it with kernels, unless it is as dense as noise."""
    file = encode(photo(613, 301), "WEBP", quality=quality)
    assert np.array_equal(read_everywhere(server, file), decode(file))


@pytest.mark.parametrize(("matrix", "is_full", "channels"), [(1, 0, 3), (6, 1, 4), (9, 1, 3)])
def test_a_heic_is_converted_by_its_own_matrix(server, tmp_path, matrix, is_full, channels):
    pixels = photo(71, 65)
    if channels == 4:
        pixels = np.dstack([pixels, pixels[::-1, :, 0]])
    source, path = tmp_path / "in.png", tmp_path / "out.heic"
    source.write_bytes(encode(pixels, "PNG"))
    flags = f"-q 100 -p chroma=444 --matrix_coefficients={matrix} --full_range_flag={is_full}"
    run_tool("heif-enc", *flags.split(), "-o", str(path), str(source))
    run_tool("heif-convert", str(path), str(tmp_path / "out.png"))
    expected = decode((tmp_path / "out.png").read_bytes())
    assert_near(read_everywhere(server, path.read_bytes()), expected, 1)
