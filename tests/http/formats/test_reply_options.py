"""Which format a reply has, and what the options of its encoder do."""

import numpy as np
import pytest
from PIL import Image

import format_files as files
from format_checks import assert_same, read, refusal
from harness import encode, form_parts, noise, photo

PHOTO = photo(96, 64)
WITH_ALPHA = np.dstack([PHOTO, noise(96, 64, 1)])
SOURCES = {
    "jpeg": encode(PHOTO, "JPEG"),
    "png": encode(PHOTO, "PNG"),
    "bmp": encode(PHOTO, "BMP"),
    "deep": files.png(noise(9, 7, 3, "u16"), 16, 2),
    "wide": encode(np.zeros((1, 17000), np.uint8), "JPEG"),
    "lossy alpha": encode(WITH_ALPHA, "WEBP"),
    "lossless": encode(WITH_ALPHA, "WEBP", lossless=True),
}
CHROME = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"
FIREFOX = "image/avif,image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5"
SAFARI = (
    "image/webp,image/avif,image/jxl,image/heic,image/heic-sequence,video/*;q=0.8,image/png,"
    "image/svg+xml,image/*;q=0.8,*/*;q=0.5"
)
OLD_SAFARI = "image/png,image/svg+xml,image/*;q=0.8,video/*;q=0.8,*/*;q=0.5"
JAVA = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"


def kind_of(reply):
    name = reply.expect().headers["Content-Type"].removeprefix("image/")
    return "lossless webp" if name == "webp" and b"VP8L" in reply.body[:40] else name


@pytest.mark.parametrize(
    ("source", "accept", "params", "expected"),
    [
        ("jpeg", CHROME, {}, "webp"),
        ("jpeg", FIREFOX, {}, "webp"),
        ("jpeg", SAFARI, {}, "webp"),
        ("jpeg", OLD_SAFARI, {}, "jpeg"),
        ("jpeg", "image/avif,image/png", {}, "avif"),
        ("jpeg", "image/png,*/*;q=0.1", {}, "png"),
        ("jpeg", "*/*", {"lossless": True}, "png"),
        ("jpeg", CHROME, {"lossless": True}, "lossless webp"),
        ("wide", CHROME, {}, "jpeg"),
        ("png", FIREFOX, {}, "png"),
        ("png", OLD_SAFARI, {}, "png"),
        ("png", CHROME, {}, "lossless webp"),
        ("png", CHROME, {"quality": 80}, "webp"),
        ("png", CHROME, {"lossless": False}, "webp"),
        ("png", FIREFOX, {"max_bytes": 2000}, "webp"),
        ("png", JAVA, {}, "jpeg"),
        ("png", "*/*", {"format": "webp"}, "webp"),
        ("deep", CHROME, {}, "png"),
        ("deep", "image/webp", {}, "webp"),
        ("bmp", "*/*", {"quality": 80}, "png"),
        ("bmp", SAFARI, {}, "png"),
        ("lossy alpha", OLD_SAFARI, {}, "png"),
        ("lossy alpha", "*/*", {}, "webp"),
        ("lossless", "*/*", {}, "lossless webp"),
        ("lossless", "*/*", {"format": "webp"}, "lossless webp"),
        ("lossless", "*/*", {"quality": 80}, "webp"),
        ("lossless", "*/*", {"max_bytes": 100000}, "lossless webp"),
        ("lossless", "*/*", {"max_bytes": 9000}, "webp"),
    ],
)
def test_the_format_follows_the_source(server, source, accept, params, expected):
    reply = server.op("convert", SOURCES[source], headers={"Accept": accept}, **params)
    assert kind_of(reply) == expected
    assert "Accept" in ",".join(reply.headers.get_all("Vary"))


def test_lossless_keeps_every_sample_or_says_why_not(server):
    transparent = WITH_ALPHA * np.uint8([1, 1, 1, 0])
    for pixels in (PHOTO, WITH_ALPHA, transparent):
        file = server.op("convert", pixels, format="webp", lossless=True).expect().body
        assert_same(server.op("convert", file).array(), pixels)
    assert "JPEG cannot be" in refusal(server, PHOTO, 400, format="jpeg", lossless="1")
    assert "u16" in refusal(server, SOURCES["deep"], 400, format="webp", lossless="1")
    only_jpeg = server.op("convert", PHOTO, headers={"Accept": "image/jpeg"}, lossless=True)
    assert only_jpeg.problem(400, "invalid_request")["param"] == "lossless"


def test_lossless_takes_a_palette_only_if_it_is_exact(server):
    for pixels, mode in ((PHOTO, "RGB"), (PHOTO // 64 * 64, "P")):
        reply = server.op("convert", pixels, format="png", palette=True, lossless=True)
        image = files.opened(reply.expect().body)
        assert_same(np.asarray(image.convert("RGB")), pixels)
        assert image.mode == mode


@pytest.mark.parametrize(
    ("name", "option"),
    [("jpeg", {"effort": 9}), ("webp", {"progressive": True}), ("gif", {"metadata": "all"})],
)
def test_an_option_that_a_format_lacks_changes_nothing(server, name, option):
    """So one setting serves files of mixed formats."""
    plain = server.op("convert", SOURCES["jpeg"], format=name).expect()
    assert server.op("convert", SOURCES["jpeg"], format=name, **option).body == plain.body


@pytest.mark.parametrize("name", ["png", "tiff", "webp"])
def test_effort_shrinks_a_file_and_keeps_its_pixels(server, name):
    pixels = photo(48, 40) // 16 * 16
    replies = [server.op("convert", pixels, format=name, lossless=True, effort=n) for n in range(9)]
    for reply in replies:
        assert_same(reply.array(), pixels)
    assert len(replies[8].body) < len(replies[1].body) <= len(replies[0].body)


def test_every_png_filter_at_every_pixel_size(server):
    """Rows of noise, of ramps and of copies each favour another filter."""
    for channels in range(1, 5):
        pixels = np.atleast_3d(noise(23, 40, channels, "u16"))
        pixels[10:20] = np.cumsum(pixels[10:20] % 3, axis=1)
        pixels[20:30] = pixels[20]
        file = server.op("convert", pixels, format="png", effort=9).expect().body
        assert_same(np.atleast_3d(read(server, file)), pixels)


@pytest.mark.parametrize("name", ["jpeg", "webp", "avif", "jxl"])
def test_max_bytes_gives_the_highest_quality_that_fits(server, name):
    def written(**params):
        return server.op("convert", PHOTO, format=name, exact=True, **params).expect().body

    usual, lower = written(), written(quality=40)
    assert written(max_bytes=len(usual)) == written(max_bytes=10**6) == usual
    fitted = server.op_everywhere("convert", PHOTO, format=name, max_bytes=len(lower)).body
    assert len(written(quality=36)) < len(fitted) <= len(lower)
    assert written(max_bytes=10**6, quality=40) == lower
    problem = server.op("convert", PHOTO, format=name, max_bytes=20).problem(413, "too_large")
    assert (problem["param"], problem["limit"]) == ("max_bytes", 20)
    assert problem["actual"] == len(written(quality=1))


def test_max_bytes_never_lets_a_lossless_file_through(server):
    size = len(server.op("convert", SOURCES["png"]).expect().body)
    server.op("convert", SOURCES["png"], max_bytes=size).expect()
    assert "lossy format" in refusal(server, SOURCES["png"], 413, max_bytes=str(size - 1))


def test_the_tries_of_max_bytes_count_as_work(start_server):
    server = start_server("--max-work-seconds", "1")
    params = {"width": 1200, "height": 1000, "fit": "fill", "format": "webp", "effort": 0}
    server.op("resize", PHOTO[:1, :1], **params).expect()
    problem = server.op("resize", PHOTO[:1, :1], max_bytes=10**6, **params).json(413)
    assert "seconds" in problem["detail"]


def test_each_output_has_its_own_options(server):
    outputs = [{"lossless": True}, {"max_bytes": 900}, {"effort": 0, "quality": 50}]
    parts = form_parts(
        server.pipeline([{"op": "convert"}], PHOTO, {"outputs": outputs}, format="webp")
    )
    for part, options in zip(parts.values(), outputs, strict=True):
        assert part.body == server.op("convert", PHOTO, format="webp", **options).body


def density_of(reply):
    return tuple(round(float(axis), 1) for axis in files.opened(reply.expect().body).info["dpi"])


@pytest.mark.parametrize("source", ["JPEG", "PNG", "TIFF", "BMP"])
def test_density_is_kept(server, source):
    data = encode(PHOTO, source, dpi=(300, 150))
    for name in ("jpeg", "png", "tiff"):
        assert density_of(server.op_everywhere("convert", data, format=name)) == (300, 150)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "resize", "width": 31}, (200, 100)),
        ({"op": "rotate", "angle": 90}, (100, 200)),
        ({"op": "resize", "width": 96, "height": 128, "fit": "fill"}, (200, 200)),
        ({"op": "resize", "width": 24, "height": 32, "fit": "fill"}, (100, 100)),
        ({"op": "resize", "width": 20, "height": 50, "fit": "cover"}, (200, 100)),
    ],
)
def test_density_keeps_proportions_true(server, step, expected):
    assert density_of(server.pipeline([step], encode(PHOTO, "TIFF", dpi=(200, 100)))) == expected


@pytest.mark.parametrize(
    "first", [{"op": "crop", "width": 24, "height": 17}, {"op": "resize", "width": 7}]
)
def test_a_rounded_size_leaves_pixels_square(server, first):
    steps = [first, {"op": "resize", "width": 40}]
    assert density_of(server.pipeline(steps, encode(PHOTO, "PNG", dpi=(300, 300)))) == (300, 300)


def test_a_cameras_density_turns_with_its_photo(server):
    tags = Image.Exif()
    tags.update({274: 6, 282: 40, 283: 20, 296: 3})
    data = encode(PHOTO, "JPEG", exif=tags.tobytes())
    assert density_of(server.op("convert", data, format="tiff")) == (50.8, 101.6)


def test_no_density_is_made_up(server):
    reply = server.op("resize", SOURCES["jpeg"], width=9, height=40, fit="fill", format="png")
    assert b"pHYs" not in reply.expect().body
    ratio = files.png(PHOTO, 8, 2, chunks=files.png_chunk(b"pHYs", b"\0\0\0\1\0\0\0\4\0"))
    across, down = files.opened(server.op("rotate", ratio, angle=90).body).info["aspect"]
    assert across == 4 * down
