"""Writes the kinds of file that Pillow cannot, straight from their specifications."""

import io
import struct
import zlib
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from harness.images import Array

ADAM7 = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
D50 = (0.9642, 1.0, 0.8249)


def save(image: Image.Image, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def opened(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data))


def exif(orientation: int) -> bytes:
    tags = Image.Exif()
    tags[0x0112] = orientation
    tags[0x010F] = "Secret Camera Company"
    tags[0x8825] = {1: "N", 2: (52.0, 31.0, 12.0)}  # a GPS position
    return tags.tobytes()


def pack_rows(samples: Array, bits: int, order: Any = ">") -> list[bytes]:
    """One bytes object for each row, with small samples packed from the top bit down."""
    rows = samples.reshape(len(samples), -1)
    if bits % 8 == 0:
        return [row.astype(rows.dtype.newbyteorder(order)).tobytes() for row in rows]
    digits = rows[..., None] >> np.arange(bits - 1, -1, -1) & 1
    return [np.packbits(row.ravel()).tobytes() for row in digits]


def png_chunk(name: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_file(
    width: int,
    height: int,
    bits: int,
    color_type: int,
    lines: bytes,
    *,
    interlaced: bool = False,
    chunks: bytes = b"",
) -> bytes:
    fields = struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, interlaced)
    pixels = png_chunk(b"IDAT", zlib.compress(lines))
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", fields) + chunks + pixels + png_chunk(b"IEND")


def png(
    samples: Array, bits: int, color_type: int, *, interlaced: bool = False, chunks: bytes = b""
) -> bytes:
    passes = [samples[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [samples]
    lines = b"".join(b"\0" + row for part in passes if part.size for row in pack_rows(part, bits))
    height, width = samples.shape[:2]
    return png_file(width, height, bits, color_type, lines, interlaced=interlaced, chunks=chunks)


def box(kind: bytes, content: bytes) -> bytes:
    """Of an ISO media file, such as an AVIF."""
    return struct.pack(">I", 8 + len(content)) + kind + content


def join_boxes(boxes: dict[bytes, bytes]) -> bytes:
    return b"".join(box(kind, content) for kind, content in boxes.items())


def read_boxes(data: bytes) -> dict[bytes, bytes]:
    boxes = {}
    while data:
        size, kind = struct.unpack_from(">I4s", data)
        boxes[kind], data = data[8:size], data[size:]
    return boxes


def animate_avif(still: bytes, frames: int) -> bytes:
    """Appends a track that shows the file's one picture so many times."""

    def words(*numbers: int) -> bytes:
        return struct.pack(f">{len(numbers)}I", *numbers)

    def following(kind: bytes, count: int) -> bytes:
        return still[still.index(kind) + 4 :][:count]

    width, height = struct.unpack(">4xII", following(b"ispe", 12))
    size, offset = len(read_boxes(still)[b"mdat"]), still.index(b"mdat") + 4
    matrix = words(1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    entry = struct.pack(">6xH16x2H2I4xH32xHh", 1, width, height, 72 << 16, 72 << 16, 1, 24, -1)
    samples = {
        b"stsd": words(0, 1) + box(b"av01", entry + box(b"av1C", following(b"av1C", 4))),
        b"stts": words(0, 1, frames, 1),
        b"stsc": words(0, 1, 1, 1, 1),
        b"stsz": words(0, 0, frames, *[size] * frames),
        b"stco": words(0, frames, *[offset] * frames),
    }
    media = {
        b"mdhd": words(0, 0, 0, 10, frames, 0),
        b"hdlr": words(0, 0) + b"pict" + bytes(13),
        b"minf": join_boxes({b"vmhd": words(1, 0, 0), b"stbl": join_boxes(samples)}),
    }
    track = {
        b"tkhd": words(1, 0, 0, 1, 0, frames, 0, 0, 0, 0)
        + matrix
        + words(width << 16, height << 16),
        b"mdia": join_boxes(media),
    }
    movie = words(0, 0, 0, 10, frames, 1 << 16, 1 << 24, 0, 0) + matrix + bytes(24) + words(2)
    sequence = still.replace(b"ftypavif", b"ftypavis", 1)
    return sequence + box(b"moov", join_boxes({b"mvhd": movie, b"trak": join_boxes(track)}))


def big_tiff(pages: list[Array], order: str) -> bytes:
    """Grey, uncompressed pages of 8 bits."""
    data = (b"II" if order == "<" else b"MM") + struct.pack(order + "HHHQ", 43, 8, 0, 16)
    for page in pages:
        height, width = page.shape
        start = len(data) + 8 + 7 * 20 + 8
        tags = {256: width, 257: height, 258: 8, 262: 1, 273: start, 278: height, 279: page.size}
        data += struct.pack(order + "Q", len(tags))
        data += b"".join(struct.pack(order + "HHQQ", tag, 16, 1, n) for tag, n in tags.items())
        data += struct.pack(order + "Q", 0 if page is pages[-1] else start + page.size)
        data += page.tobytes()
    return data


def tiff_file(tags: dict[int, Any], data: bytes, order: str = "<") -> bytes:
    """`data` lies at offset 8. A tag is bytes, a list of numbers or of pairs for fractions, or
    a raw (type, count, value)."""
    directory_offset = 8 + len(data) + len(data) % 2
    values_offset = directory_offset + 2 + 12 * len(tags) + 4
    entries, values = [], b""
    for tag, value in sorted(tags.items()):
        if isinstance(value, tuple):
            entries.append(struct.pack(order + "HHII", tag, *value))
            continue
        kind, code = (7, "B") if isinstance(value, bytes) else (4, "I")
        numbers = value
        if isinstance(value[0], tuple):
            kind, numbers = 5, sum(value, ())
        elif kind == 4 and max(value) < 1 << 16:
            kind, code = 3, "H"
        packed = struct.pack(f"{order}{len(numbers)}{code}", *numbers)
        field = packed.ljust(4, b"\0")
        if len(packed) > 4:
            field = struct.pack(order + "I", values_offset + len(values))
            values += packed + b"\0" * (len(packed) % 2)
        entries.append(struct.pack(order + "HHI", tag, kind, len(value)) + field)
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, directory_offset)
    directory = struct.pack(order + "H", len(tags)) + b"".join(entries) + bytes(4)
    return (start + data).ljust(directory_offset, b"\0") + directory + values


def tiff(
    samples: Array,
    photometric: int,
    *,
    bits: int | None = None,
    planar: bool = False,
    tiled: bool = False,
    order: str = "<",
    tags: dict[int, Any] | None = None,
) -> bytes:
    """Deflated, in strips of 5 rows or tiles of 16x16."""
    samples = np.atleast_3d(samples)
    height, width, count = samples.shape
    bits = bits or 8 * samples.itemsize
    rows, columns = (16, 16) if tiled else (5, width)
    if tiled:
        samples = np.pad(samples, ((0, -height % rows), (0, -width % columns), (0, 0)))
    blocks = [
        zlib.compress(b"".join(pack_rows(plane[y : y + rows, x : x + columns], bits, order)))
        for plane in (np.moveaxis(samples, 2, 0) if planar else [samples])
        for y in range(0, height, rows)
        for x in range(0, width, columns)
    ]
    sizes = [len(block) for block in blocks]
    offsets = [8 + sum(sizes[:index]) for index in range(len(sizes))]
    layout = {278: [rows], 273: offsets, 279: sizes}
    if tiled:
        layout = {322: [columns], 323: [rows], 324: offsets, 325: sizes}
    sample_format = {"u": 1, "i": 2, "f": 3}[samples.dtype.kind]
    common = {256: [width], 257: [height], 258: [bits] * count, 259: [8], 262: [photometric]}
    common |= {277: [count], 284: [2 if planar else 1], 339: [sample_format] * count}
    return tiff_file(common | layout | (tags or {}), b"".join(blocks), order)


def bmp(
    width: int,
    height: int,
    bits: int,
    pixels: bytes,
    *,
    compression: int = 0,
    table: bytes = b"",
    info_bytes: int = 40,
) -> bytes:
    """`table` is the palette, or the masks, which are inside an info header of over 40 bytes."""
    if info_bytes == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHI20x", info_bytes, width, height, 1, bits, compression)
    head = (info + table).ljust(info_bytes, b"\0")
    offset = 14 + len(head)
    return b"BM" + struct.pack("<I4xI", offset + len(pixels), offset) + head + pixels


def bmp_rows(samples: Array, bits: int) -> bytes:
    """Bottom row first, each padded to four bytes."""
    return b"".join(row + bytes(-len(row) % 4) for row in pack_rows(samples[::-1], bits, "<"))


def jpeg_segment(marker: int, payload: bytes) -> bytes:
    return bytes([0xFF, marker]) + struct.pack(">H", len(payload) + 2) + payload


def jpeg_with(jpeg: bytes, segments: bytes) -> bytes:
    return jpeg[:2] + segments + jpeg[2:]


def fixed(*numbers: float) -> bytes:
    return struct.pack(f">{len(numbers)}i", *(round(number * 65536) for number in numbers))


def icc_profile(kind: bytes, space: bytes, connection: bytes, tags: dict[bytes, bytes]) -> bytes:
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50), **tags}
    table, data = struct.pack(">I", len(tags)), b""
    start = 128 + 4 + 12 * len(tags)
    for name, value in tags.items():
        table += name + struct.pack(">II", start + len(data), len(value))
        data += value + bytes(-len(value) % 4)
    head = struct.pack(">I4xI", start + len(data), 0x02400000) + kind + space + connection
    head = (head.ljust(36, b"\0") + b"acsp").ljust(68, b"\0") + fixed(*D50)
    return head.ljust(128, b"\0") + table + data


def display_p3_profile() -> bytes:
    curve = b"para\0\0\0\0\0\3\0\0" + fixed(*SRGB_CURVE)
    colorants = {
        b"rXYZ": (0.51512, 0.24120, -0.00105),
        b"gXYZ": (0.29198, 0.69225, 0.04189),
        b"bXYZ": (0.15710, 0.06657, 0.78407),
    }
    tags = {name: b"XYZ \0\0\0\0" + fixed(*xyz) for name, xyz in colorants.items()}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    return icc_profile(b"mntr", b"RGB ", b"XYZ ", tags)


def linear_grey_profile() -> bytes:
    return icc_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": b"curv" + bytes(8)})


def press_profile() -> bytes:
    """A made-up press whose inks are dull, so that ignoring the profile shows."""
    inks = np.indices((2, 2, 2, 2)).reshape(4, -1).T
    # All inks together are neutral: versions of lcms2 disagree about a tinted black point.
    effects = [[-60, -35, -45], [-70, 45, -10], [-10, -10, 55], [-115, 0, 0]]
    lab = (np.array([255, 128, 128]) + inks @ effects).clip(0, 255).astype(np.uint8)
    ramp = bytes(range(256))
    table = b"mft1\0\0\0\0\4\3\2\0" + fixed(*np.eye(3).ravel()) + 4 * ramp + lab.tobytes()
    return icc_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table + 3 * ramp})


def to_srgb(image: Image.Image, profile: bytes) -> Array:
    """What lcms2 makes of a Pillow image."""
    target = ImageCms.createProfile("sRGB")
    return np.array(ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB"))
