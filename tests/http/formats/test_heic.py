"""HEIC files that some releases of libheif refuse or misread. The samples are generated."""

import struct
from pathlib import Path

import numpy as np
import pytest

import format_files as files
from format_checks import assert_near, assert_same, read, refusal

SAMPLES = Path(__file__).with_name("samples")
ORANGE = (SAMPLES / "shared_auxiliary.heic").read_bytes()
MIRRORED = (SAMPLES / "mirrored_10bit.heic").read_bytes()


def with_meta(heic, **changes):
    """Appends a `meta` box in which each named child is changed by a function."""
    children = files.read_boxes(files.read_boxes(heic)[b"meta"][4:])
    for name, change in changes.items():
        children[name.encode()] = change(children[name.encode()])
    meta = files.box(b"meta", bytes(4) + files.join_boxes(children))
    return heic.replace(b"meta", b"free", 1) + meta


def reference(kind, item, *owners):
    return files.box(kind, struct.pack(f">{2 + len(owners)}H", item, len(owners), *owners))


@pytest.mark.parametrize(
    "added",
    [b"", reference(b"thmb", 2, 3, 1), reference(b"auxl", 2, 3), reference(b"cdsc", 2, 1, 3)],
)
def test_items_that_also_belong_to_the_hdr_rendition(server, added):
    """Item 1 is the photo, and 3 its rendition, as iOS 18 lays them out."""
    data = with_meta(ORANGE, iref=lambda references: references + added) if added else ORANGE
    assert_near(read(server, data), np.full((64, 64, 3), (200, 100, 50)), 2)
    assert server.op("info", data).json()["frames"] == 1


def test_ten_bits_are_mirrored_and_turned(server):
    pixels = read(server, MIRRORED)
    assert_near(pixels[32, [8, 120]] / 257, np.array([[0, 0, 255], [255, 0, 0]]), 40)
    stored = pixels[:, ::-1]
    assert_same(read(server, MIRRORED.replace(b"imir\1", b"imir\0")), stored[::-1])
    for angle in range(4):
        turned = MIRRORED.replace(b"imir\1", b"irot" + bytes([angle]))
        assert_same(read(server, turned), np.rot90(stored, angle))


def test_gray_of_limited_range(server):
    pixels = read(server, (SAMPLES / "gray_limited_range.heic").read_bytes())
    assert_same(pixels, np.repeat(np.uint8([[0, 255]] * 64), 32, axis=1))


def pack_bits(text):
    return int(text + "0" * (-len(text) % 8), 2).to_bytes(-(-len(text) // 8), "big")


def exp_golomb(number):
    return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)


def sequence_parameters(side):
    profiles = "0" * 96 + "11" + "0" * 14 + "0" * 96
    plain = pack_bits("00000011" + profiles + "1" + exp_golomb(3) + "0" + 2 * exp_golomb(side))
    return b"\x42\1" + plain.replace(b"\0\0", b"\0\0\3")


def announced_in_a_property(unit):
    config = files.box(b"hvcC", bytes(22) + b"\1\x21\0\1" + struct.pack(">H", len(unit)) + unit)

    def add(properties):
        boxes = files.read_boxes(properties)
        return files.join_boxes(boxes | {b"ipco": boxes[b"ipco"] + config})

    return with_meta(ORANGE, iprp=add)


def announced_in_an_item(unit):
    """The last item, which stands for a tile or an alpha plane, becomes two extents."""
    stream = struct.pack(">I", len(unit)) + unit
    start = len(ORANGE) + 8
    extents = struct.pack(">H4I", 2, start, 3, start + 3, len(stream) - 3)
    return with_meta(ORANGE + files.box(b"skip", stream), iloc=lambda table: table[:-10] + extents)


@pytest.mark.parametrize("announce", [announced_in_a_property, announced_in_an_item])
def test_a_coded_picture_beyond_its_header_is_not_decoded(server, announce):
    server.op("convert", announce(sequence_parameters(4096)), format="npy").expect()
    assert "far larger" in refusal(server, announce(sequence_parameters(4097)), 422)


def test_a_huge_size_is_refused(server):
    at = ORANGE.index(b"ispe") + 8
    refusal(server, ORANGE[:at] + struct.pack(">II", 60000, 60000) + ORANGE[at + 8 :], 413)


@pytest.mark.parametrize("brand", [b"heic", b"avif"])
def test_endlessly_nested_boxes_are_refused(server, brand):
    depth = 100_000
    heads = (struct.pack(">I4s", 8 * (depth - level), b"iprp") for level in range(depth))
    meta = bytes(4) + files.box(b"hdlr", bytes(8) + b"pict" + bytes(13)) + b"".join(heads)
    refusal(server, files.box(b"ftyp", brand + bytes(4) + brand) + files.box(b"meta", meta), 422)
