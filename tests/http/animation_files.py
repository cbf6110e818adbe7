"""Animations written patch by patch, what a viewer shows for them, and how to read a reply's."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from format_files import png_chunk, save
from harness.images import Array

KEEP, CLEAR, RESTORE = range(3)


@dataclass
class Patch:
    pixels: Array  # RGBA
    x: int = 0
    y: int = 0
    disposal: int = KEEP
    blends: bool = True
    duration_ms: int = 40


def compose(width: int, height: int, patches: Sequence[Patch]) -> list[Array]:
    depth = patches[0].pixels.dtype
    full = np.iinfo(depth).max
    canvas = np.zeros((height, width, 4))
    frames = []
    for patch in patches:
        rows, columns = patch.pixels.shape[:2]
        area = canvas[patch.y : patch.y + rows, patch.x : patch.x + columns]
        before = area.copy()
        over = patch.pixels[: area.shape[0], : area.shape[1]] / full
        below = before[..., 3:] * (1 - over[..., 3:]) * patch.blends
        area[..., 3:] = over[..., 3:] + below
        colors = over[..., :3] * over[..., 3:] + before[..., :3] * below
        area[..., :3] = colors / np.maximum(area[..., 3:], 1e-12)
        canvas[...] = np.rint(canvas * full) / full
        frames.append(visible(np.rint(canvas * full).astype(depth)))
        if patch.disposal != KEEP:
            area[...] = before if patch.disposal == RESTORE else 0
    return frames


def visible(rgba: Array) -> Array:
    """Without the colours that lie under full transparency."""
    shown: Array = rgba * (rgba[..., 3:] > 0)
    return shown


def _gif_pixels(indices: Array) -> bytes:
    """As codes of 9 bits, with a reset before the table would need more."""
    flat = indices.ravel().tolist()
    codes = [code for at in range(0, len(flat), 250) for code in (256, *flat[at : at + 250])]
    bits = (np.array([*codes, 257])[:, None] >> np.arange(9) & 1).astype(np.uint8)
    data = np.packbits(bits.ravel(), bitorder="little").tobytes()
    blocks = [data[at : at + 255] for at in range(0, len(data), 255)]
    return b"\x08" + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"


def gif_frame(patch: Patch) -> bytes:
    colors, indices = np.unique(visible(patch.pixels).reshape(-1, 4), axis=0, return_inverse=True)
    flags = (patch.disposal + 1) << 2 | int(colors[0, 3] == 0)
    control = struct.pack("<3sBHxx", b"!\xf9\4", flags, patch.duration_ms // 10)
    height, width = patch.pixels.shape[:2]
    place = struct.pack("<c4HB", b",", patch.x, patch.y, width, height, 0x87)
    return control + place + colors[:, :3].tobytes().ljust(768, b"\0") + _gif_pixels(indices)


def gif(width: int, height: int, patches: Sequence[Patch], plays: int = 0) -> bytes:
    loop = b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<Hx", max(plays - 1, 0))
    start = struct.pack("<6sHH3x", b"GIF89a", width, height) + (loop if plays != 1 else b"")
    return start + b"".join(map(gif_frame, patches)) + b";"


def apng(
    width: int,
    height: int,
    patches: Sequence[Patch],
    plays: int = 0,
    *,
    channels: int = 4,
    denominator: int = 1000,
    poster: Array | None = None,
) -> bytes:
    def packed(pixels: Array) -> bytes:
        samples = pixels[..., :channels].astype(pixels.dtype.newbyteorder(">"))
        return zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))

    bits = 8 * patches[0].pixels.itemsize
    fields = struct.pack(">IIBB3x", width, height, bits, 6 if channels == 4 else 2)
    data = b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", fields)
    data += png_chunk(b"acTL", struct.pack(">II", len(patches), plays))
    if poster is not None:
        data += png_chunk(b"IDAT", packed(poster))
    number = 0
    for patch in patches:
        place = (*patch.pixels.shape[1::-1], patch.x, patch.y)
        rules = (patch.duration_ms, denominator, patch.disposal, patch.blends)
        data += png_chunk(b"fcTL", struct.pack(">5I2H2B", number, *place, *rules))
        number += 1
        stream = packed(patch.pixels)
        if number == 1 and poster is None:
            data += png_chunk(b"IDAT", stream)
            continue
        for piece in (stream[:5], stream[5:]):
            data += png_chunk(b"fdAT", struct.pack(">I", number) + piece)
            number += 1
    return data + png_chunk(b"IEND")


def webp(width: int, height: int, patches: Sequence[Patch], plays: int = 0) -> bytes:
    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)

    def triples(*numbers: int) -> bytes:
        return b"".join(number.to_bytes(3, "little") for number in numbers)

    data = chunk(b"VP8X", b"\x12\0\0\0" + triples(width - 1, height - 1))
    data += chunk(b"ANIM", struct.pack("<IH", 0xFFFF00FF, plays))
    for patch in patches:
        rows, columns = patch.pixels.shape[:2]
        fields = triples(patch.x // 2, patch.y // 2, columns - 1, rows - 1, patch.duration_ms)
        flags = bytes([patch.disposal | (0 if patch.blends else 2)])
        still = save(Image.fromarray(patch.pixels), "WEBP", lossless=True, method=0)
        data += chunk(b"ANMF", fields + flags + still[12:])
    return chunk(b"RIFF", b"WEBP" + data)


WRITERS: dict[str, Any] = {"gif": gif, "png": apng, "webp": webp}


def opaque(rgb: Array) -> Array:
    return np.dstack([rgb, np.full(rgb.shape[:2], np.iinfo(rgb.dtype).max, rgb.dtype)])


def whole_frames(file_format: str, frames: Sequence[Array]) -> bytes:
    """An animation of these RGB or RGBA frames."""
    rgba = [frame if frame.shape[2] == 4 else opaque(frame) for frame in frames]
    patches = [Patch(frame, disposal=CLEAR) for frame in rgba]
    options = {"channels": frames[0].shape[2]} if file_format == "png" else {}
    data: bytes = WRITERS[file_format](*frames[0].shape[1::-1], patches, **options)
    return data


@dataclass
class Played:
    frames: list[Array]  # RGBA
    durations_ms: list[float]
    plays: int


def play(data: bytes) -> Played:
    """As Pillow shows it."""
    image = Image.open(io.BytesIO(data))
    plays = image.info.get("loop", 1)
    if image.format == "GIF" and image.info.get("loop"):
        plays += 1
    played = Played([], [], plays)
    for frame in ImageSequence.Iterator(image):
        played.frames.append(visible(np.array(frame.convert("RGBA"))))
        played.durations_ms.append(frame.info.get("duration", 0))
    return played
