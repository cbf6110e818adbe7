"""Small files that ask for a great deal of time or memory."""

import struct
import zlib
from typing import Any

import numpy as np

import format_files as files
from harness import encode, noise, to_npy

MIB = 1 << 20
TIFF_TAGS: dict[int, Any] = {258: [8], 259: [8], 262: [1], 273: [8], 277: [1], 279: [100]}


def jpeg_claiming(side: int, **options: Any) -> bytes:
    data = bytearray(encode(noise(16, 16), "JPEG", **options))
    frame = data.index(b"\xff\xc2" if options.get("progressive") else b"\xff\xc0")
    data[frame + 5 : frame + 9] = struct.pack(">HH", side, side)
    return bytes(data)


def huge_claims(side: int) -> dict[str, bytes]:
    """Each says that it is `side` pixels square, and holds next to nothing."""
    gif = b"GIF89a" + struct.pack("<HH3xc4xHHx", side, side, b",", side, side) + b"\2\2D\1\0;"
    shape = f"({side}, {side}, 3), }}".encode()
    size = {256: [side], 257: [side]}
    return {
        "baseline JPEG": jpeg_claiming(side),
        "progressive JPEG": jpeg_claiming(side, progressive=True),
        "PNG": files.png_file(side, side, 16, 6, bytes(1000)),
        "TIFF": files.tiff_file(TIFF_TAGS | size, bytes(100)),
        "LZMA TIFF": files.tiff_file(TIFF_TAGS | size | {259: [34925]}, bytes(100)),
        "Zstandard TIFF": files.tiff_file(TIFF_TAGS | size | {259: [50000]}, bytes(100)),
        "GIF": gif,
        "BMP": files.bmp(side, side, 24, bytes(100)),
        "BMP of runs": files.bmp(side, side, 8, b"\xff\1" * 100, compression=1, table=b"rgb\0" * 2),
        "npy": to_npy(noise(4, 4)).replace(b"(4, 4, 3), }".ljust(len(shape)), shape),
    }


def many_scans(count: int) -> bytes:
    data = encode(np.zeros((2048, 2048), np.uint8), "JPEG", progressive=True)
    return data[:-2] + data[data.rindex(b"\xff\xda") : -2] * count + data[-2:]


def webp_with(chunks: bytes) -> bytes:
    body = encode(noise(8, 8), "WEBP", icc_profile=b"none")[8:] + chunks
    return b"RIFF" + struct.pack("<I", len(body)) + body


def other_bombs() -> dict[str, bytes]:
    jpeg = encode(noise(16, 16), "JPEG")
    huge_profile = zlib.compress(struct.pack(">I", 1 << 30) + bytes(16 * MIB), 1)
    icc_segments = b"".join(
        files.jpeg_segment(0xE2, b"ICC_PROFILE\0" + bytes([number, 140]) + bytes(65000))
        for number in range(1, 141)
    )
    small_tiff = TIFF_TAGS | {256: [16], 257: [16]}
    shared_value = dict.fromkeys(range(60000, 64000), (7, MIB, 8))
    huge_tile = {322: [60000], 323: [60000], 324: [8], 325: [100]}

    def png_with(chunks: bytes) -> bytes:
        return files.png(noise(8, 8), 8, 2, chunks=chunks)

    return {
        "JPEG of 5,000 scans": many_scans(5000),
        "JPEG of 200,000 segments": files.jpeg_with(jpeg, files.jpeg_segment(0xE1, b"") * 200_000),
        "JPEG with a 9 MB profile": files.jpeg_with(jpeg, icc_segments),
        "PNG with a 1 GB profile": png_with(files.png_chunk(b"iCCP", b"p\0\0" + huge_profile)),
        "PNG of 100,000 chunks": png_with(files.png_chunk(b"tEXt", b"a\0b") * 100_000),
        "WebP of 200,000 chunks": webp_with(b"JUNK\0\0\0\0" * 200_000),
        "TIFF with 4 GB of tags": files.tiff_file(small_tiff | shared_value, bytes(MIB)),
        "TIFF with a 3.6 GB tile": files.tiff_file(small_tiff | huge_tile, bytes(100)),
        "npy with a 4 GB header": b"\x93NUMPY\2\0\xff\xff\xff\xff{'descr'",
    }


def bombs() -> dict[str, bytes]:
    """By name. A side of 15,000 is within the default limits, and one of 65,000 is not."""
    claims = {
        f"{name} that claims {side}x{side}": data
        for side in (15000, 65000)
        for name, data in huge_claims(side).items()
    }
    return claims | other_bombs()
