"""AVIF, beside libavif's own programs."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageSequence

import format_files as files
from format_checks import assert_near, assert_same, read, refusal, run_tool
from harness import encode, noise, photo, psnr_db

PHOTO = photo(67, 45)
TRANSLUCENT = np.dstack([PHOTO, np.maximum(PHOTO[::-1, :, 0], 64)])


@pytest.fixture
def avifenc(tmp_path):
    def write(*pictures, flags):
        paths = [tmp_path / f"{number}.png" for number in range(len(pictures))]
        for path, pixels in zip(paths, pictures, strict=True):
            path.write_bytes(encode(pixels, "PNG"))
        run_tool("avifenc", *f"-j 1 -s 9 {flags}".split(), *map(str, paths), f"{tmp_path}/out.avif")
        return (tmp_path / "out.avif").read_bytes()

    return write


def as_8_bits(pixels):
    return pixels / 257 if pixels.dtype == np.uint16 else pixels


def coding_of(avif):
    """Its bits, and whether its chroma is halved across and down."""
    flags = avif[avif.index(b"av1C") + 6]
    return 8 + 2 * (flags >> 6 & 1) + 2 * (flags >> 5 & 1), flags >> 3 & 1, flags >> 2 & 1


@pytest.mark.parametrize("matrix", [1, 4, 6, 7, 8, 9, 12])
def test_every_matrix(server, avifenc, matrix):
    color_range = "full" if matrix in (6, 8) else "limited"
    flags = f"-y 444 -d 10 -r {color_range} --cicp 1/13/{matrix} --min 0 --max 0"
    pixels = noise(32, 32)
    assert_near(as_8_bits(read(server, avifenc(pixels, flags=flags))), pixels, 0.6)


@pytest.mark.parametrize("chroma", ["420", "422"])
def test_chroma_is_interpolated_as_libavif_does(server, avifenc, tmp_path, chroma):
    data = avifenc(TRANSLUCENT, flags=f"-y {chroma} -d 12 --min 0 --max 0")
    run_tool("avifdec", "-d", "16", "-u", "bilinear", f"{tmp_path}/out.avif", f"{tmp_path}/out.png")
    assert_near(read(server, data), read(server, (tmp_path / "out.png").read_bytes()), 2)


def test_gray_of_limited_range(server, avifenc):
    halves = np.repeat(np.uint8([[0, 255]] * 16), 8, axis=1)
    assert_same(read(server, avifenc(halves, flags="-y 400 -r limited --min 0 --max 0")), halves)


def test_premultiplied_alpha_is_made_straight(server, avifenc):
    data = avifenc(TRANSLUCENT, flags="-p -y 444 -d 10 --min 0 --max 0 --minalpha 0 --maxalpha 0")
    assert_near(as_8_bits(read(server, data)), TRANSLUCENT, 2)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("angle", range(4))
def test_it_is_cropped_then_turned_then_mirrored(server, avifenc, angle, axis):
    flags = f"-l --crop 3,5,40,21 --irot {angle}" + ("" if axis is None else f" --imir {axis}")
    expected = np.rot90(TRANSLUCENT[5:26, 3:43], angle)
    expected = expected if axis is None else np.flip(expected, axis)
    assert_same(read(server, avifenc(TRANSLUCENT, flags=flags)), expected)


def test_a_grid(server, avifenc):
    pixels = photo(128, 128)
    assert_same(read(server, avifenc(pixels, flags="-l --grid 2x2")), pixels)


def test_a_last_box_of_unstated_size(server, avifenc):
    data = avifenc(PHOTO, flags="-l")
    meta = files.read_boxes(data)[b"meta"]
    assert_same(read(server, data.replace(b"meta", b"free", 1) + b"\0\0\0\0meta" + meta), PHOTO)


def test_a_sequence_keeps_its_frames_and_timing(server, avifenc):
    frames = [np.roll(TRANSLUCENT, 9 * number, axis=1) for number in range(3)]
    data = avifenc(*frames, flags="-l --timescale 100 --duration 7")
    assert server.op("info", data).json()["frames"] == 3
    assert_same(server.op("convert", data, format="npy", frame=2).array(), frames[2])
    reply = Image.open(io.BytesIO(server.op("convert", data, format="png").expect().body))
    assert (reply.n_frames, reply.info["loop"]) == (3, 0)
    for shown, frame in zip(ImageSequence.Iterator(reply), frames, strict=True):
        assert_same(np.array(shown.convert("RGBA")), frame)
        assert shown.info["duration"] == 70


def test_a_sequence_of_100000_frames_is_refused(server):
    still = server.op("convert", PHOTO, format="avif").expect().body
    assert "frames" in refusal(server, files.animate_avif(still, 100_000), 413)


def test_a_picture_far_larger_than_its_header_is_not_decoded(server):
    data = server.op("convert", np.zeros((1100, 1100), np.uint8), format="avif", effort=0).body
    at = data.index(b"ispe") + 8
    refusal(server, data[:at] + struct.pack(">II", 64, 64) + data[at + 8 :], 422)
    refusal(server, data[:at] + struct.pack(">II", 60000, 60000) + data[at + 8 :], 413)


def test_subsampling(server):
    pixels = np.full((64, 64, 3), (0, 0, 255), np.uint8)
    pixels[:, 32] = (255, 0, 0)
    for name, halvings in {"420": (1, 1), "422": (1, 0), "444": (0, 0)}.items():
        data = server.op("convert", pixels, format="avif", quality=100, subsampling=name).body
        assert coding_of(data) == (8, *halvings)
    assert_same(read(server, data), pixels)


def test_ten_bits_stay_ten_and_hdr_keeps_its_label(server, avifenc):
    data = avifenc(PHOTO, flags="-d 10 --cicp 9/16/9")
    reply = server.op("flip", data, axis="vertical", format="avif").expect().body
    assert coding_of(reply)[0] == 10
    assert b"nclx" + struct.pack(">3H", 9, 16, 9) in reply


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_lossless(server, bits):
    pixels = noise(19, 13, 4)
    if bits > 8:
        samples = noise(19, 13, 4, "u16") >> 16 - bits
        pixels = np.rint(samples * (65535 / (2**bits - 1))).astype(np.uint16)
    data = server.op("convert", pixels, format="avif", lossless=True).expect().body
    assert coding_of(data)[0] == bits
    assert_same(read(server, data), pixels)


def test_lossless_refuses_to_drop_bits(server):
    assert "12 bits" in refusal(server, noise(8, 8, 3, "u16"), 400, format="avif", lossless="true")


def test_effort_reaches_the_encoder(server):
    quick, slow = (server.op("convert", PHOTO, format="avif", effort=e).body for e in (0, 5))
    assert quick != slow
    assert min(psnr_db(read(server, data), PHOTO) for data in (quick, slow)) > 32
