"""An SVG is drawn at the size that the job needs, and from nothing but itself."""

import base64
import glob
import gzip
import re
import select
import socket

import numpy as np
import pytest

import format_bombs
from format_checks import assert_near, assert_same, read, refusal
from harness import encode
from harness.memory import PeakMemory
from wire import has_asan

XMLNS = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
RED, CLEAR = (255, 0, 0, 255), (0, 0, 0, 0)
LEFT_HALF = '<rect width="5" height="4" fill="red"/>'


def text_of(content, size='width="10" height="4"'):
    return f"<svg {XMLNS} {size}>{content}</svg>"


def svg(content, size='width="10" height="4"'):
    return text_of(content, size).encode()


def left_half(width, height):
    return np.repeat(np.uint8([[RED, CLEAR]] * height), width // 2, axis=1)


PLAIN = text_of(f"<title>Zoë €</title>{LEFT_HALF}")
DOCTYPE = '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY c "red">\n]>'


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\r\n{PLAIN}'


AS_SAVED = {
    "plain": PLAIN.encode(),
    "BOM": declared("UTF-8").encode("utf-8-sig"),
    "UTF-16": declared("UTF-16").encode("utf-16"),
    "UTF-16, big-endian without a mark": PLAIN.encode("utf-16-be"),
    "UTF-16 that says UTF-8": declared("UTF-8").encode("utf-16"),
    "UTF-8 that says UTF-16": declared("utf-16").encode(),
    "Windows-1252": declared("windows-1252").encode("cp1252"),
    "blank lines": b"\n  " + declared("UTF-8").encode(),
    "a long comment": f"<!-- <html> {'licence ' * 1000} -->\n{PLAIN}".encode(),
    "DOCTYPE": (DOCTYPE + PLAIN.replace("red", "&c;")).encode(),
    "gzip": gzip.compress(PLAIN.encode()),
    "UTF-16 in gzip": gzip.compress(PLAIN.encode("utf-16")),
    "no namespace": PLAIN.replace(XMLNS, "").encode(),
    "a prefix": b'<s:svg xmlns:s="http://www.w3.org/2000/svg" width="10" height="4">'
    + LEFT_HALF.replace("<", "<s:").encode()
    + b"</s:svg>",
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_as_people_save_it(server, name):
    assert_same(read(server, AS_SAVED[name]), left_half(10, 4))


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ('width="1in" height="25.4mm"', (96, 96)),
        ('width="30pt" height="2em"', (40, 32)),
        ('viewBox="0 0 10 4"', (10, 4)),
        ('width="100%" height="100%" viewBox="0 0 10 4"', (10, 4)),
        ('width="50" viewBox="0 0 10 4"', (50, 20)),
        ('height="8" viewBox="0 0 10 4"', (20, 8)),
        ('viewBox="0 0 1 0.25"', (256, 64)),
        ('viewBox="0 0 200000 100000"', (4096, 2048)),
        ("", (5, 4)),
    ],
)
def test_its_own_size(server, size, expected):
    info = server.op("info", svg(LEFT_HALF, size)).json()
    assert (info["format"], info["width"], info["height"]) == ("svg", *expected)


@pytest.mark.parametrize(
    ("params", "size"),
    [
        ({"width": 2000}, (2000, 800)),
        ({"scale": 3}, (30, 12)),
        ({"width": 2, "height": 9, "fit": "fill"}, (2, 9)),
        ({"width": 40, "height": 40, "fit": "cover"}, (40, 40)),
        ({"width": 2000, "enlarge": False}, (10, 4)),
    ],
)
@pytest.mark.parametrize("own_size", ['width="10" height="4"', 'viewBox="0 0 10 4"'])
def test_its_edges_are_sharp_at_any_size(server, own_size, params, size):
    reply = server.op_everywhere("resize", svg(LEFT_HALF, own_size), **params)
    assert reply.headers["Content-Type"] == "image/png"
    assert_same(reply.array(), left_half(*size))


def test_a_large_drawing_takes_only_the_memory_of_its_thumbnail(start_server):
    server = start_server("--max-decoded-bytes", "64MiB", workers=1)
    large = svg(LEFT_HALF, 'width="200cm" height="80cm" viewBox="0 0 10 4"')
    assert_same(server.op("resize", large, width=20).array(), left_half(20, 8))
    refusal(server, large, 413)


def test_later_steps_and_a_scaled_overlay(server):
    steps = [{"op": "resize", "width": 100}, {"op": "flip", "axis": "horizontal"}]
    assert_same(server.pipeline(steps, svg(LEFT_HALF)).array(), left_half(100, 40)[:, ::-1])
    black = np.zeros((40, 100, 3), np.uint8)
    marked = server.op("overlay", black, parts={"overlay": svg(LEFT_HALF)}, scale=1)
    assert_same(marked.array(), left_half(100, 40)[..., :3])


def test_alpha_is_straight_and_filters_work(server):
    blur = '<filter id="f"><feGaussianBlur stdDeviation="1"/></filter>'
    shape = '<rect width="40" height="40" fill="#c86432" opacity=".5" filter="url(#f)"/>'
    pixels = read(server, svg(blur + shape, 'width="60" height="40"'))
    assert_near(pixels[20, 20], np.array([200, 100, 50, 128]), 2)
    assert 0 < pixels[20, 40, 3] < 100


@pytest.mark.parametrize("without", ["", "landlock"])
def test_text_has_the_systems_fonts(server, start_server, without):
    if without:
        server = start_server(workers=1, env={"KILN_FAULT_WITHOUT": without})

    def inked_width(letters, family):
        text = f'<text y="24" font-size="24" font-family="{family}">{letters}</text>'
        return np.ptp(
            np.flatnonzero(read(server, svg(text, 'width="200" height="30"'))[..., 3].any(0))
        )

    # Boxes in place of letters would all be as wide.
    assert inked_width("WWWWW", "sans-serif") > 2.5 * inked_width("iiiii", "sans-serif") > 0
    assert inked_width("iiiii", "monospace") > 1.5 * inked_width("iiiii", "No Such Font")


def holding(data, name):
    """Its lines are broken as Inkscape breaks them."""
    digits = base64.encodebytes(data).decode().replace("\n", "&#10;")
    return svg(f'<image width="10" height="4" href="data:image/{name};base64,{digits}"/>')


@pytest.mark.parametrize("name", ["png", "jpeg", "gif"])
def test_an_image_inside_it_is_drawn(server, name):
    inner = encode(np.full((4, 10, 3), RED[:3], np.uint8), name.upper())
    lacks_plug_in = name == "gif" and not glob.glob("/usr/lib/*/gdk-pixbuf-2.0/*/loaders/*-gif.so")
    if lacks_plug_in and server.op("convert", holding(inner, name)).status == 415:
        pytest.skip("needs gdk-pixbuf's plug-in for GIF")
    assert_near(read(server, holding(inner, name)), np.full((4, 10, 4), RED), 2)


def test_an_image_inside_it_is_never_left_out_silently(server):
    assert "TIFF" in refusal(server, holding(encode(left_half(10, 4), "TIFF"), "tiff"), 415)
    too_large = holding(format_bombs.jpeg_claiming(65000), "jpeg")
    assert "An image inside the SVG" in refusal(server, too_large, 413)


def test_it_loads_nothing_from_outside(server, tmp_path):
    (tmp_path / "red.png").write_bytes(encode(np.full((4, 10, 3), RED[:3], np.uint8), "PNG"))
    (tmp_path / "red.svg").write_bytes(svg(LEFT_HALF.replace("<rect", '<rect id="r"')))
    (tmp_path / "red.css").write_text("rect {fill: red}")
    (tmp_path / "red.txt").write_text(LEFT_HALF)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for place in (tmp_path, tmp_path.as_uri(), f"http://127.0.0.1:{listener.getsockname()[1]}"):
            unfilled = '<rect width="5" height="4" fill="none"/>'
            include = '<include xmlns="http://www.w3.org/2001/XInclude" href='
            for document in (
                text_of(f'<image width="10" height="4" xlink:href="{place}/red.png"/>'),
                text_of(f'<use xlink:href="{place}/red.svg#r"/>'),
                text_of(f'<style>@import url("{place}/red.css");</style>{unfilled}'),
                f'<?xml-stylesheet type="text/css" href="{place}/red.css"?>' + text_of(unfilled),
                text_of(f'{include}"{place}/red.svg"/>'),
                f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{place}/red.txt">]>' + text_of("&e;"),
            ):
                reply = server.op("convert", document.encode(), format="npy")
                assert reply.status == 422 or not reply.array().any(), document
        assert not select.select([listener], [], [], 0)[0]


def tenfold(template, levels=12):
    return "".join(template(level, level - 1) for level in range(1, levels))


ENTITIES = '<!ENTITY e0 "ha">' + tenfold(lambda n, m: f'<!ENTITY e{n} "{f"&e{m};" * 10}">')
BOMBS = {
    "entities": f"<!DOCTYPE svg [{ENTITIES}]>{text_of('<title>&e11;</title>')}".encode(),
    "nesting": svg("<g>" * 100_000 + "</g>" * 100_000),
    "elements": gzip.compress(svg("<g/>" * 300_000)),
    "gzip": gzip.compress(svg(" " * (33 << 20)), 1),
    "size": svg(LEFT_HALF, 'width="1e9" height="1e30"'),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(server, name):
    assert server.op("convert", BOMBS[name]).status in (413, 422)


def test_endless_work_stops_at_the_deadline(server):
    uses = '<g id="u0"/>' + tenfold(
        lambda n, m: f'<g id="u{n}">' + f'<use href="#u{m}"/>' * 10 + "</g>"
    )
    noise = '<feTurbulence baseFrequency="1" numOctaves="8"/>' * 2000
    filtered = f'<filter id="f">{noise}</filter><rect width="500" height="500" filter="url(#f)"/>'
    for content in (uses, filtered):
        reply = server.op("convert", svg(content, 'width="500" height="500"'), timeout_ms=200)
        assert reply.status in (422, 504), reply
    assert_same(read(server, svg(LEFT_HALF)), left_half(10, 4))


def test_layers_beyond_its_plan_are_denied_memory(server, start_server):
    """It would hold 45 layers of 36 MB, far within the bound on all jobs together."""
    if has_asan(server):
        pytest.skip("a sanitizer maps terabytes, so no limit on memory is set")
    server = start_server("--max-decoded-bytes", "4GiB", workers=1)
    whole = '<rect width="3000" height="1"/><rect width="1" height="3000"/>'
    nested = f'<g opacity=".9">{whole}' * 45 + "</g>" * 45
    assert "intricate" in refusal(server, svg(nested, 'width="3000" height="3000"'), 422)


def test_its_header_is_denied_memory_beyond_its_plan(server, start_server):
    """Finding the size of the first paints 784 MB, and the second has 400,000 elements."""
    if has_asan(server):
        pytest.skip("a sanitizer maps terabytes, so no limit on memory is set")
    server = start_server("--max-decoded-bytes", "4GiB", workers=1)
    server.codecs_may_crash = True  # librsvg aborts when its tree has no more room
    size = 'width="14000" height="14000"'
    pattern = f'<pattern id="p" {size} patternUnits="userSpaceOnUse"><rect {size}/></pattern>'
    entity = f'<!DOCTYPE svg [<!ENTITY e "{"<g/>" * 1000}">]>'.encode()
    with PeakMemory(server.process.pid) as peak:
        server.op("info", svg(f'{pattern}<rect {size} fill="url(#p)"/>', "")).expect()
        reply = server.op("info", entity + svg("&e;" * 400))
    assert peak.bytes < 350 << 20
    assert re.search("more memory|intricate|amplification", reply.json(422)["detail"])


def test_a_bad_file_is_told_why(server):
    assert "line 2" in refusal(server, svg("\n<g></rect>"), 422)
    assert "cut off" in refusal(server, gzip.compress(svg(LEFT_HALF))[:-6], 415)
