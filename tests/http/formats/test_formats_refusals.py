"""What is not a whole, supported image is refused, in words that say what it is."""

import base64
import gzip
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import format_bombs
import format_files as files
from format_checks import refusal
from harness import encode, noise, photo, to_npy
from harness.control import codec_processes

PHOTO = photo(160, 120)
JPEG = encode(PHOTO, "JPEG")


def jpeg_frame(marker, precision):
    return JPEG.replace(b"\xff\xc0\0\x11\x08", bytes([0xFF, marker, 0, 0x11, precision]), 1)


NOT_IMAGES = [
    (400, "empty", b""),
    (415, "base64", base64.b64encode(JPEG)),
    (415, "base64", base64.encodebytes(encode(PHOTO, "PNG"))),
    (415, "base64", base64.b64encode(to_npy(PHOTO))),
    (415, "base64", b"data:image/jpeg;base64," + base64.b64encode(JPEG)),
    (415, "JSON", json.dumps({"image": base64.b64encode(JPEG).decode()}).encode()),
    (415, "file name", b"in.jpg"),
    (415, "file name", "/home/zoë/My Photos/cat".encode()),
    (415, "file name", b"C:\\Users\\me\\BMW.jpeg\r\n"),
    (415, "file name", b"BMW.jpg"),
    (415, "'source'", b"https://example.com/cat.jpg"),
    (415, "JavaScript", b"[object File]"),
    (415, "read as text", JPEG.decode(errors="replace").encode()),
    (415, "HTML", b"<!DOCTYPE html><html><body>Not found<svg/></body></html>"),
    (415, "XML", b'<?xml version="1.0"?>\n<Error><Code>NoSuchKey</Code></Error>'),
    (415, "PDF", encode(PHOTO, "PDF")),
    (415, "gzip", gzip.compress(JPEG)),
    (415, "video", b"\0\0\0\x18ftypmp42\0\0\0\0isommp41"),
    (415, "12-bit JPEG", jpeg_frame(0xC1, 12)),
    (415, "lossless JPEG", jpeg_frame(0xC3, 8)),
    (415, "camera raw", files.tiff(PHOTO, 2, tags={50706: b"\1\4\0\0"})),
    (415, "32-bit signed", files.tiff(PHOTO.astype(np.int32), 2)),
    (415, "bands", files.tiff(np.dstack([PHOTO, PHOTO]), 1)),
    (415, "astype", to_npy(PHOTO.astype(np.int64))),
    (415, "astype", to_npy(np.zeros((2, 2), "u1,u1"))),
    (415, "transpose", to_npy(PHOTO.transpose(2, 0, 1))),
    (415, "4 dimensions", to_npy(PHOTO[None])),
    (422, "zero", to_npy(PHOTO[:0])),
    (415, "no format", noise(30, 30).tobytes()),
]


@pytest.mark.parametrize(
    ("status", "words", "data"), NOT_IMAGES, ids=[words for _, words, _ in NOT_IMAGES]
)
def test_the_refusal_names_what_was_sent(server, status, words, data):
    assert words in refusal(server, data, status)


def test_a_flipped_bit_in_the_alpha_of_a_webp(server):
    data = encode(np.dstack([PHOTO, PHOTO[..., 0]]), "WEBP")
    at = data.index(b"ALPH") + 8
    for bit in (0x02, 0x80):  # no such compression; a reserved bit
        assert "damaged" in refusal(
            server, data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :], 422
        )


def test_a_size_that_the_output_format_cannot_hold(server):
    problem = server.op("convert", noise(17000, 1), format="webp").problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (16383, 17000)


def test_what_a_codec_needs_counts_against_the_bound_on_memory(start_server):
    server = start_server("--max-decoded-bytes", "5000000", workers=1)
    pixels = np.zeros((1000, 1000, 3), np.uint8)  # 3 MB
    corner = {"width": 1, "height": 1, "format": "npy"}
    for name in ("JPEG", "PNG"):
        server.op("crop", encode(pixels, name), **corner).expect()
    server.op("crop", encode(pixels[:800], "WEBP"), **corner).expect()  # with its planes beside it
    server.op("crop", encode(pixels, "TIFF", compression="tiff_lzw"), **corner).expect()
    hungry = [
        encode(pixels, "JPEG", progressive=True),
        encode(pixels[:800], "WEBP", lossless=True),
        files.save(Image.fromarray(pixels), "TIFF", compression="tiff_lzw", strip_size=1 << 22),
    ]
    for data in hungry:
        server.op("crop", data, **corner).problem(413, "too_large")
        server.op("info", data).expect()
    server.op("convert", pixels[:300], format="jpeg").expect()
    for name in ("jpeg", "png", "webp", "avif"):
        refusal(server, pixels[:800], 413, format=name)


def memory_peaks(server):
    """The most address space that each host and codec process has had, in bytes."""
    pids = {context["pid"] for context in server.get("/v1/contexts").json()["contexts"]}
    pids |= {pid for host in pids for pid in codec_processes(host)}
    status = {pid: Path(f"/proc/{pid}/status").read_text() for pid in pids}
    return {pid: int(re.search(r"VmPeak:\s*(\d+)", text)[1]) << 10 for pid, text in status.items()}


def test_bombs_are_refused_without_reserving_memory(start_server):
    server = start_server(workers=1)
    bombs = format_bombs.bombs()
    server.op("convert", JPEG, format="webp").expect()
    before = memory_peaks(server)
    for name, data in bombs.items():
        reply = server.op("resize", data, width=64)
        assert reply.status == 413 if "65000" in name else reply.status in (413, 422), (name, reply)
    text = files.png_chunk(b"zTXt", b"note\0\0" + zlib.compress(bytes(1 << 20)))
    server.op("convert", files.png(PHOTO, 8, 2, chunks=text * 1000)).expect()  # never inflated

    after = memory_peaks(server)
    assert after.keys() == before.keys()
    assert all(after[pid] - before[pid] < 64 * format_bombs.MIB for pid in before)
