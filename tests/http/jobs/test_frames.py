"""Which frames or pages a job takes, how its steps treat them, and the limits on them."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence, TiffImagePlugin

import animation_files as animation
import format_files as files
from animation_files import Patch, opaque, play, whole_frames
from harness import encode, form_parts, noise, photo

FRAMES = [noise(14, 10, seed=seed) for seed in range(3)]
GIF = whole_frames("gif", FRAMES)
SAFARI = "image/avif,image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5"


def frames_of(reply):
    return np.stack(play(reply.expect().body).frames)[..., :3]


def tiff_of(*pages):
    """Each page is an array and Pillow's options for it."""
    out = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(out) as writer:
        for pixels, options in pages:
            Image.fromarray(pixels).save(writer, "TIFF", **options)
            writer.newFrame()
    return out.getvalue()


def pages_of(reply):
    image = files.opened(reply.expect().body)
    return [
        (np.array(page), page.tag_v2.get(TiffImagePlugin.ICCPROFILE))
        for page in ImageSequence.Iterator(image)
    ]


@pytest.mark.parametrize(
    ("source", "accept", "media_type", "counts"),
    [
        ("gif", "*/*", "image/gif", "3/3"),
        ("gif", SAFARI, "image/gif", "3/3"),
        ("gif", "image/jpeg,image/*;q=0.1", "image/gif", "3/3"),
        ("gif", "image/avif,image/webp", "image/webp", "3/3"),
        ("gif", "image/jpeg,image/png", "image/png", "3/3"),
        ("gif", "image/jpeg", "image/jpeg", "1/3"),
        ("png", SAFARI, "image/png", "3/3"),
        ("webp", SAFARI, "image/webp", "3/3"),
        ("webp", "image/gif,image/jpeg", "image/gif", "3/3"),
    ],
)
def test_an_animation_stays_one_if_accept_allows(server, source, accept, media_type, counts):
    reply = server.op("flip", whole_frames(source, FRAMES), headers={"Accept": accept}).expect()
    assert (reply.headers["Content-Type"], reply.headers["Kiln-Frames"]) == (media_type, counts)
    assert len(play(reply.body).frames) == int(counts[0])


@pytest.mark.parametrize(
    ("accept", "media_type", "counts"),
    [
        ("*/*", "image/tiff", "3/3"),
        ("image/png,image/tiff", "image/tiff", "3/3"),
        (SAFARI, "image/png", "1/3"),
        ("image/avif,image/webp,image/apng,image/*,*/*;q=0.8", "image/webp", "1/3"),
    ],
)
def test_a_browser_gets_a_page_that_it_can_show(server, accept, media_type, counts):
    pages = tiff_of(*[(frame, {}) for frame in FRAMES])
    headers = server.op("flip", pages, headers={"Accept": accept}).expect().headers
    assert (headers["Content-Type"], headers["Kiln-Frames"]) == (media_type, counts)


def test_stills_and_analyses_take_the_first_frame_or_the_one_asked_for(server):
    reply = server.op("convert", GIF, format="npy")
    assert np.array_equal(reply.array(), FRAMES[0]) and reply.headers["Kiln-Frames"] == "1/3"
    for index, frame in enumerate(FRAMES):
        reply = server.op("convert", GIF, frame=index)
        assert np.array_equal(frames_of(reply), [frame]) and reply.headers["Kiln-Frames"] == "1/3"
        assert (
            server.op("histogram", GIF, frame=index).json() == server.op("histogram", frame).json()
        )
    assert server.op("histogram", GIF).json() == server.op("histogram", FRAMES[0]).json()
    assert server.op("info", GIF, frame=2).json()["frames"] == 3
    assert "Kiln-Frames" not in server.op("flip", FRAMES[0], frame=0).expect().headers
    for data, frame in ((GIF, 3), (FRAMES[0], 1)):
        assert server.op("flip", data, frame=frame).json(400)["param"] == "frame"


@pytest.mark.parametrize("overlay_format", ["JPEG", "WEBP"])
def test_every_step_applies_to_each_frame(server, overlay_format):
    ops = [{"op": "resize", "width": 31}, {"op": "blur", "sigma": 1}, {"op": "overlay"}]
    parts = {"overlay": encode(photo(9, 8), overlay_format)}
    expected = [server.pipeline(ops, frame, parts).array() for frame in FRAMES]
    reply = server.pipeline_everywhere(ops, GIF, parts, format="png")
    assert np.array_equal(frames_of(reply), expected)


def test_trim_keeps_the_content_of_every_frame(server):
    frames = np.full((4, 30, 40, 3), 255, np.uint8)
    frames[1, 5:8, 20:22] = frames[2, 20:25, 6:9] = frames[3, 10:12, 30:33] = 0
    reply = server.op_everywhere("trim", whole_frames("gif", frames))
    assert np.array_equal(frames_of(reply), frames[:, 5:25, 6:33])
    assert reply.headers["Kiln-Transform"] == "1,0,-6,0,1,-5,0,0,1"


def test_a_smart_crop_stays_where_the_first_frame_puts_it(server):
    frames = np.stack([photo(120, 40) // 8 + 100] * 2)
    frames[0, 10:30, 95:115] = frames[1, 10:30, 5:25] = noise(20, 20)
    ops = [{"op": "crop", "width": 40, "height": 40, "gravity": "smart"}, {"op": "trim"}]
    reply = server.pipeline_everywhere(ops[:1], whole_frames("png", frames))
    left = -int(reply.headers["Kiln-Transform"].split(",")[2])
    assert left >= 75 and np.array_equal(frames_of(reply), frames[:, :, left : left + 40])
    assert len(frames_of(server.pipeline_everywhere(ops, whole_frames("png", frames)))) == 2


@pytest.mark.parametrize("op", ["equalize", "threshold"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_levels_come_from_all_frames_together(server, op, depth):
    frames = [np.dstack([photo(24, 16, seed)[..., 0] // 2 + 40 * seed] * 3) for seed in range(3)]
    ops = [{"op": "trim", "color": "red"}, {"op": op}]
    scale = np.iinfo(depth).max // 255
    data = whole_frames("png", [frame.astype(depth) * depth(scale) for frame in frames])
    actual = frames_of(server.pipeline_everywhere(ops, data))
    strip = np.vstack(frames)[..., 0].copy()
    otsu = cv2.threshold(strip, 0, 255, cv2.THRESH_OTSU)[1]
    assert np.array_equal(
        np.vstack(actual)[..., 0], cv2.equalizeHist(strip) if op == "equalize" else otsu
    )


def test_a_stretch_has_one_range_for_all_frames(server):
    frames = np.stack([noise(12, 8, seed=i) // 8 + np.uint8(50 + 40 * i) for i in range(3)])
    actual = frames_of(server.op_everywhere("levels", whole_frames("png", frames)))
    assert abs(actual - (frames - frames.min()) / np.ptp(frames) * 255).max() < 0.51


def test_each_output_picks_its_own_frames(server):
    frames = np.full((3, 12, 12, 3), 255, np.uint8)
    for index, frame in enumerate(frames):
        frame[2 + index : 5 + 2 * index, 3:7] = noise(4, 3 + index, seed=index) // 2
    data = whole_frames("gif", frames)
    outputs = {
        "all": {},
        "last": {"frame": 2},
        "poster": {"format": "jpeg"},
        "indexed": {"format": "png", "palette": True},
        "tensor": {"ops": [{"op": "tensor"}], "frame": 1},
        "small": {"ops": [{"op": "resize", "width": 3}], "format": "webp"},
        "about": {"ops": [{"op": "info"}]},
    }
    listed = [{"name": name, **output} for name, output in outputs.items()]
    trim = [{"op": "trim"}]
    parts = form_parts(server.pipeline(trim, data, {"outputs": listed}, exact=True))
    for name, output in outputs.items():
        options = {key: value for key, value in output.items() if key != "ops"}
        alone = server.pipeline(trim + output.get("ops", []), data, exact=True, **options).expect()
        expected = alone.body
        if name == "about":  # a pipeline lists its analyses
            assert json.loads(parts[name].body) in (alone.json(), alone.json()["results"][0])
        else:
            assert parts[name].body == expected, name
        assert (parts[name].frames, parts[name].transform) == (
            alone.headers["Kiln-Frames"],
            alone.headers["Kiln-Transform"],
        )
    assert [part.frames[0] for part in parts.values()] == list("3113131")


def test_batches_and_stored_jobs_count_frames(server):
    parts = form_parts(server.batch([{"op": "flip"}], [GIF, FRAMES[0]]))
    assert [part.frames for part in parts.values()] == ["3/3", None]
    stored = server.op("flip", GIF, headers={"Prefer": "respond-async"}).expect(202)
    result = server.get(stored.headers["Location"] + "/result?wait=30").expect()
    assert (result.headers["Kiln-Frames"], result.body) == ("3/3", parts["0"].body)


def test_pages_keep_their_own_size_depth_turn_and_profile(server):
    profile = files.display_p3_profile()
    pixels = [
        noise(9, 7),
        noise(5, 20, 1, "u16").squeeze(),
        noise(30, 4, 4),
        noise(6, 6, 1, "f32").squeeze(),
    ]
    preview = (noise(3, 2), {"tiffinfo": {254: 1}})
    data = tiff_of(
        (pixels[0], {}),
        preview,
        (pixels[1], {"tiffinfo": {274: 3}}),
        (pixels[2], {"icc_profile": profile}),
        (pixels[3], {}),
    )
    pixels[1] = pixels[1][::-1, ::-1]
    reply = server.op_everywhere("flip", data, axis="vertical")
    assert reply.headers["Kiln-Frames"] == "4/4" and "Kiln-Transform" not in reply.headers
    pages = pages_of(reply)
    assert [icc for _, icc in pages] == [None, None, profile, None]
    for index, (expected, (actual, _)) in enumerate(zip(pixels, pages, strict=True)):
        assert actual.dtype == expected.dtype and np.array_equal(actual, expected[::-1])
        assert np.array_equal(
            server.op("convert", data, frame=index, format="npy").array(), expected
        )
    assert server.op("info", data, frame=2).json()["width"] == 30
    assert server.op("convert", data, format="gif").expect().headers["Kiln-Frames"] == "1/4"


@pytest.mark.parametrize("whole_pages", [1, 2])
def test_pages_that_a_cut_took_are_not_dropped_silently(server, whole_pages):
    """libtiff puts each directory after its pixels, so the pages before a cut are all sound."""
    data = server.op("convert", GIF, format="tiff").expect().body
    cut = data[: len(data) * (2 * whole_pages + 1) // 6]
    detail = server.op("flip", cut).problem(422, "invalid_image")["detail"]
    assert detail.startswith(f"Frame {whole_pages}: The TIFF file is cut off")
    assert len(pages_of(server.op("flip", cut, lenient=True))) == whole_pages
    assert np.array_equal(server.op("convert", cut, format="npy").array(), FRAMES[0])


def test_rubbish_in_a_lone_pages_link_is_ignored(server):
    data = bytearray(tiff_of((FRAMES[0], {})))
    link = 10 + 12 * data[8]
    assert data[link : link + 4] == bytes(4)
    data[link : link + 4] = b"junk"
    assert len(pages_of(server.op("flip", bytes(data)))) == 1


def test_a_step_need_only_suit_the_pages_of_its_output(server):
    data = tiff_of((noise(20, 20), {}), (noise(4, 4), {}))
    crop = [{"op": "crop", "x": 10, "y": 10, "width": 5, "height": 5}]
    parts = form_parts(server.pipeline([], data, {"outputs": [{"ops": crop, "frame": 0}, {}]}))
    assert [part.frames for part in parts.values()] == ["1/2", "2/2"]
    assert "Frame 1" in server.pipeline(crop, data).json(400)["detail"]


def test_limits_count_all_frames(start_server):
    server = start_server("--max-pixels", "400", devices=["cpu:0"])
    small = whole_frames("gif", [frame[:5] for frame in FRAMES])
    pages = tiff_of(*[(frame, {}) for frame in FRAMES])
    for reply in (
        server.op("flip", GIF),
        server.op("flip", GIF, frame=2),
        server.op("flip", pages),
        server.op("resize", small, width=28),
    ):
        assert "frame=N" in reply.problem(413, "too_large")["detail"]
    for reply in (
        server.op("flip", GIF, frame=1),
        server.op("flip", pages, frame=2),
        server.op("flip", GIF, format="jpeg"),
        server.op("flip", small),
    ):
        reply.expect()


def tiny_frames(count, side=1):
    dot = animation.gif_frame(Patch(opaque(noise(1, 1))))
    short = dot[:17] + b"\x80" + dot[18:24] + b"\2\2D\1\0"
    return animation.gif(side, side, [])[:-1] + short * count + b";"


def test_too_much_work_on_frames_is_told_how_to_get_the_first(server):
    data = tiny_frames(10_000, 150)
    assert "frame=0" in server.op("convert", data).problem(413, "too_large")["detail"]
    server.op("convert", data, frame=0).expect()


def test_a_small_file_of_countless_frames_is_refused(server):
    data = tiny_frames(100_000)
    for options in ({}, {"frame": 20_000}):
        assert server.op("convert", data, **options).problem(413, "too_large")["limit"] == 10_000
    assert server.op("convert", data, format="jpeg").expect().headers["Kiln-Frames"] == "1/65535"


def test_a_job_stops_between_frames_and_leaves_no_trace(start_server):
    server = start_server("--max-work-seconds", "3600", devices=["cpu:0"], workers=1)
    expected = server.op("flip", GIF).expect().body
    for options in ({}, {"frame": 9_999}):
        server.op("convert", tiny_frames(10_000, 150), timeout_ms=30, **options).expect(504)
        assert server.op("flip", GIF).expect().body == expected


def test_a_file_that_outgrows_its_first_room_is_written_again(server):
    frames = [noise(300, 300, seed=seed) for seed in range(6)]
    outputs = [{"format": "tiff"}, {"format": "png"}, *[{"ops": [{"op": "info"}]}] * 30]
    parts = form_parts(server.pipeline([], whole_frames("png", frames), {"outputs": outputs}))
    for name in "01":
        assert np.array_equal(play(parts[name].body).frames, [*map(opaque, frames)])
