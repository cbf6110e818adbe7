"""What `metadata` keeps of EXIF and XMP. No place or preview gets through."""

import re
import struct
import zlib
from xml.etree import ElementTree

import pytest

import format_files as files
from format_checks import assert_same, read, refusal
from harness import encode, form_parts, photo

PHOTO = photo(24, 16)
MAKE, ORIENTATION, ARTIST, COPYRIGHT = 271, 274, 315, 33432
CAMERA, GPS, ISO, MAKER_NOTE, COLOR_SPACE, WIDTH = 34665, 34853, 34855, 37500, 40961, 40962
XMP = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<r:Description r:about="" xmlns:d="http://purl.org/dc/elements/1.1/"
  xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:t="http://ns.adobe.com/tiff/1.0/"
  xmlns:a="http://ns.adobe.com/xap/1.0/" xmlns:dji="http://www.dji.com/drone-dji/1.0/"
  e:GPSLatitude="SECRET" dji:Longitude="SECRET" t:Orientation="6" a:Label='"red" &amp; &lt;'>
<d:rights><r:Alt><r:li xml:lang="x-default">© Zoë &amp; &lt;Co&gt;</r:li></r:Alt></d:rights>
<d:title><r:Alt><r:li xml:lang="x-default">Dunes</r:li></r:Alt></d:title>
<d:coverage r:parseType="Resource"><e:GPSLongitude>SECRET</e:GPSLongitude></d:coverage>
<a:Thumbnails><r:Alt><r:li>SECRET</r:li></r:Alt></a:Thumbnails><!-- SECRET -->
</r:Description></r:RDF></x:xmpmeta>  <?xpacket end="w"?>""".encode()


def exif_block(order):
    """Three directories, and a thumbnail's in the chain."""

    def directory(entries, following=0):
        packed = [struct.pack(order + "HHI4s", *entry) for entry in entries]
        data = struct.pack(order + "H", len(entries)) + b"".join(packed)
        return (data + struct.pack(order + "I", following)).ljust(100, b"\0")

    def short(value):
        return struct.pack(order + "H", value)

    def at(offset):
        return struct.pack(order + "I", offset)

    first = [(MAKE, 2, 4, b"Cam"), (ORIENTATION, 3, 1, short(6)), (ARTIST, 2, 4, b"Ann")]
    first += [(COPYRIGHT, 2, 9, at(416)), (CAMERA, 4, 1, at(108)), (GPS, 4, 1, at(208))]
    camera = [(ISO, 3, 1, short(200)), (MAKER_NOTE, 7, 7, at(408))]
    camera += [(COLOR_SPACE, 3, 1, short(1)), (WIDTH, 3, 1, short(24))]
    return (
        (b"II" if order == "<" else b"MM") + short(42) + at(8)
        + directory(first, 308)
        + directory(camera)
        + directory([(18, 2, 7, at(408))])
        + directory([(513, 4, 1, at(408)), (514, 4, 1, at(7))])
        + b"SECRET\0\0(c) 2020\0\0"
    )  # fmt: skip


def jpeg(order=">", xmp=XMP):
    segments = files.jpeg_segment(0xE1, b"Exif\0\0" + exif_block(order))
    segments += files.jpeg_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp)
    return files.jpeg_with(encode(PHOTO, "JPEG"), segments)


def png(xmp):
    text = files.png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(xmp))
    return files.png(PHOTO, 8, 2, chunks=text)


def exif_of(file):
    tags = files.opened(file).getexif()
    return dict(tags), tags.get_ifd(CAMERA)


def xmp_of(file):
    """Each property's text, by its local name."""
    found = re.search(rb"(?s)<x:xmpmeta.*</x:xmpmeta>", file)
    description = ElementTree.fromstring(found[0])[0][0]
    properties = {child.tag: "".join(child.itertext()) for child in description}
    named = {**description.attrib, **properties}
    return {name.split("}")[1]: text for name, text in named.items() if text}


def assert_all_kept(file):
    first, camera = exif_of(file)
    assert (first[MAKE], first[ARTIST], first[COPYRIGHT]) == ("Cam", "Ann", "(c) 2020")
    assert first.get(ORIENTATION, 1) == 1
    assert GPS not in first
    assert camera == {ISO: 200}
    assert xmp_of(file) == {"Label": '"red" & <', "rights": "© Zoë & <Co>", "title": "Dunes"}
    assert b"SECRET" not in file


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", ["jpeg", "png", "webp", "tiff"])
def test_each_level(server, name, order):
    none, rights, everything = (
        server.op_everywhere("convert", jpeg(order), format=name, metadata=level, exact=True).body
        for level in (None, "copyright", "all")
    )
    assert not re.search(rb"Ann|xmpmeta|SECRET", none)

    first, camera = exif_of(rights)
    assert (first[ARTIST], first[COPYRIGHT], camera) == ("Ann", "(c) 2020", {})
    assert MAKE not in first
    assert xmp_of(rights) == {"rights": "© Zoë & <Co>"}
    assert b"SECRET" not in rights

    assert_all_kept(everything)
    assert_same(read(server, everything), read(server, none))


@pytest.mark.parametrize("name", ["png", "webp", "tiff", "avif", "jxl"])
def test_it_is_read_from_each_format(server, name):
    file = server.op("convert", jpeg(), format=name, metadata="all").expect().body
    assert_all_kept(server.op("convert", file, format="png", metadata="all").expect().body)


def test_each_output_has_its_own_level(server):
    outputs = [{"metadata": level} for level in ("all", "copyright", "none")]
    parts = form_parts(server.pipeline([{"op": "convert"}], jpeg(), {"outputs": outputs}))
    for part, options in zip(parts.values(), outputs, strict=True):
        assert part.body == server.op("convert", jpeg(), **options).body


@pytest.mark.parametrize(
    ("namespace", "name"),
    [
        ("http://www.w3.org/2003/01/geo/wgs84_pos#", "lat"),
        ("http://www.georss.org/georss", "point"),
        ("http://rs.tdwg.org/dwc/index.htm", "verbatimCoordinates"),
        ("http://rs.tdwg.org/dwc/index.htm", "footprintWKT"),
    ],
)
def test_a_position_is_dropped_in_other_vocabularies_too(server, namespace, name):
    position = f'<p:{name} xmlns:p="{namespace}">SECRET</p:{name}><d:title>'.encode()
    data = jpeg(xmp=XMP.replace(b"<d:title>", position))
    file = server.op("convert", data, metadata="all").expect().body
    assert xmp_of(file)["title"] == "Dunes"
    assert b"SECRET" not in file


def test_xmp_that_cannot_be_checked_is_left_out(server):
    assert xmp_of(server.op("convert", png(XMP + bytes(9)), metadata="all").body)["title"]
    entities = b'<!DOCTYPE x [<!ENTITY a "b">]>' + XMP[XMP.index(b"<x:") :]
    for xmp in (XMP[:-60], entities, b"<a>SECRET</a>"):
        assert b"XML" not in server.op("convert", png(xmp), metadata="all").expect().body


def test_too_much_is_refused_only_if_it_is_to_be_kept(server):
    data = png(XMP.replace(b"Dunes", bytes(2 << 20).replace(b"\0", b"x")))
    server.op("convert", data).expect()
    assert "metadata=none" in refusal(server, data, 413, metadata="all")


def test_too_much_for_a_jpeg_gives_the_limit(server):
    data = png(XMP.replace(b"Dunes", b"x" * 70_000))
    problem = server.op("convert", data, format="jpeg", metadata="all").problem(413, "too_large")
    assert problem["limit"] == 65_504
    assert problem["actual"] > 70_000
