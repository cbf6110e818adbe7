"""JPEG XL, beside libjxl's own programs."""

import io
import resource

import numpy as np
import pytest
from PIL import Image, ImageOps, ImageSequence

import format_files as files
from animation_files import whole_frames
from format_checks import assert_near, assert_same, read, refusal, run_tool
from harness import decode, encode, noise, photo, psnr_db
from harness.control import codec_processes
from wire import has_asan

PHOTO = photo(67, 45)


@pytest.fixture
def cjxl(tmp_path):
    def write(source, *flags):
        path = tmp_path / ("in.jpg" if source.startswith(b"\xff\xd8") else "in.png")
        path.write_bytes(source)
        run_tool("cjxl", str(path), f"{tmp_path}/out.jxl", "--num_threads=0", "-e", "3", *flags)
        return (tmp_path / "out.jxl").read_bytes()

    return write


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("depth", ["u8", "u16", "f32"])
def test_lossless_keeps_every_layout(server, channels, depth):
    pixels = noise(19, 13, channels, depth)
    reply = server.op("convert", pixels, format="jxl", lossless=True).expect()
    assert reply.headers["Content-Type"] == "image/jxl"
    assert_same(read(server, reply.body), pixels)


def test_djxl_reads_what_is_written(server, tmp_path):
    pixels = np.dstack([PHOTO, PHOTO[::-1, :, 0] | 1])
    low, high = (server.op("convert", pixels, format="jxl", quality=q).body for q in (20, 95))
    assert len(low) < len(high)
    (tmp_path / "in.jxl").write_bytes(high)
    run_tool("djxl", f"{tmp_path}/in.jxl", f"{tmp_path}/out.png")
    theirs = decode((tmp_path / "out.png").read_bytes())
    assert psnr_db(theirs, pixels) > 32
    assert_near(read(server, high), theirs, 1)


def test_a_lossless_file_stays_lossless(server, cjxl):
    data = cjxl(encode(PHOTO, "PNG"), "-d", "0")
    assert_same(read(server, server.op("flip", data, axis="vertical").body), PHOTO[::-1])


def test_a_recompressed_jpeg_is_turned_upright(server, cjxl):
    exif = Image.Exif()
    exif[0x112] = 6
    jpeg = encode(PHOTO, "JPEG", quality=95, subsampling=0, exif=exif)
    expected = np.array(ImageOps.exif_transpose(files.opened(jpeg)))
    assert psnr_db(read(server, cjxl(jpeg, "--lossless_jpeg=1")), expected) > 40


@pytest.mark.parametrize("options", [{"quality": 100}, {"lossless": True}])
def test_a_profile_keeps_its_look(server, options):
    orange = np.full((16, 16, 3), (200, 100, 50), np.uint8)
    source = encode(orange, "PNG", icc_profile=files.display_p3_profile())
    data = server.op("convert", source, format="jxl", **options).expect().body
    shown = server.op("convert", data, format="png", color="srgb").array()
    assert_near(shown, files.to_srgb(Image.fromarray(orange), files.display_p3_profile()), 3)


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_stays_hdr(server, transfer):
    label = bytes([9, transfer, 0, 1])
    pixels = np.full((16, 16, 3), (30000, 25000, 20000), np.uint16)
    source = files.png(pixels, 16, 2, chunks=files.png_chunk(b"cICP", label))
    data = server.op("convert", source, format="jxl", quality=100).expect().body
    assert_near(read(server, data), read(server, source), 2 * 257)  # both are tone-mapped
    assert b"nclx\0\x09\0" + label[1:2] in server.op("convert", data, format="avif").expect().body


@pytest.mark.parametrize("name", ["jxl", "avif"])
def test_metadata_is_kept_when_asked_for(server, name):
    exif = Image.Exif()
    exif[0x8298] = "Kiln's tests"
    source = encode(PHOTO, "PNG", exif=exif)
    assert b"Kiln's" not in server.op("convert", source, format=name).expect().body
    data = server.op("convert", source, format=name, metadata="all").expect().body
    reply = server.op("convert", data, format="png", metadata="all").expect().body
    assert files.opened(reply).getexif()[0x8298] == "Kiln's tests"


def test_an_animation_keeps_its_frames_and_timing(server, cjxl):
    frames = [np.roll(PHOTO, 9 * number, axis=1) for number in range(3)]
    others = [Image.fromarray(frame) for frame in frames[1:]]
    apng = encode(frames[0], "PNG", save_all=True, append_images=others, duration=[30, 70, 250])
    data = cjxl(apng, "-d", "0")
    assert server.op("info", data).json()["frames"] == 3
    reply = Image.open(io.BytesIO(server.op("convert", data, format="png").expect().body))
    shown = [
        (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(reply)
    ]
    assert [duration for _, duration in shown] == [30, 70, 250]
    assert_same(np.stack([pixels for pixels, _ in shown]), np.stack(frames))
    first_two = cjxl(encode(frames[0], "PNG", save_all=True, append_images=others[:1]), "-d", "0")
    for size in range(len(first_two) - 4, len(first_two) + 12, 4):  # about where a frame ends
        refusal(server, data[:size], 422, format="png")


def test_a_frame_is_read_under_a_cap_on_memory(server, start_server, cjxl):
    """A frame may be far larger than its canvas. The cap stays until the process's next call."""
    if has_asan(server):
        pytest.skip("a sanitizer maps terabytes, so no limit on memory is set")
    server = start_server("--max-decoded-bytes", "4GiB", workers=1)
    data = cjxl(whole_frames("png", [PHOTO, PHOTO[::-1]]), "-d", "0")
    assert_same(server.op("convert", data, frame=1, format="npy").array(), PHOTO[::-1])
    (context,) = server.get("/v1/contexts").json()["contexts"]
    (process,) = codec_processes(context["pid"])
    assert 0 < resource.prlimit(process, resource.RLIMIT_DATA)[0] < 300 << 20


def test_a_cut_file_is_refused_unless_lenient(server):
    pixels = photo(300, 300)
    data = server.op("convert", pixels, format="jxl").expect().body
    cut = data[: len(data) * 9 // 10]
    assert "cut off" in refusal(server, cut, 422)
    shown = server.op("convert", cut, format="npy", lenient=True).array()
    assert psnr_db(shown[:200, :200], pixels[:200, :200]) > 25


def test_a_huge_size_is_refused(server):
    def bits(value, count):
        return f"{value:0{count}b}"[::-1]

    # A height of 30 bits, a ratio of 1:1, and then the defaults for everything else.
    header = "0" + bits(3, 2) + bits(2**30 - 1, 30) + bits(1, 3) + "11"
    refusal(server, b"\xff\x0a" + int(header[::-1], 2).to_bytes(40, "little"), 413)
