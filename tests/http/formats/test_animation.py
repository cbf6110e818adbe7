"""Animations are composed as viewers show them, and written back with their timing."""

import cv2
import numpy as np
import pytest

import animation_files as animation
from animation_files import CLEAR, KEEP, RESTORE, Patch, opaque, play, whole_frames
from format_checks import assert_near, assert_same
from format_files import animate_avif
from harness import noise, photo, psnr_db

FORMATS = ["gif", "png", "webp"]
WIDTH, HEIGHT = 37, 26


def random_patches(file_format, seed, count=9, depth="u8"):
    """With every disposal and kind of blending that the format has."""
    random = np.random.default_rng(seed)
    colors = noise(12, 1, 4, depth, seed)[0]
    full = np.iinfo(colors.dtype).max
    colors[: 12 if file_format == "gif" else 8, 3] = full
    patches = []
    for index in range(count):
        x, y = (0, 0) if index == 0 else 2 * random.integers(0, 10, 2)
        width = WIDTH if index == 0 else random.integers(1, WIDTH - x + 1)
        height = HEIGHT if index == 0 else random.integers(1, HEIGHT - y + 1)
        pixels = colors[random.integers(0, random.choice([8, 12]), (height, width))]
        if index > 0 or seed % 2:
            pixels[random.random((height, width)) < random.choice([0, 0.4])] = 0
        disposal = int(random.integers(0, 2 if file_format == "webp" else 3))
        blends = file_format == "gif" or bool(random.integers(0, 2))
        patches.append(Patch(pixels, int(x), int(y), disposal, blends, 20 + 10 * index))
    return patches


def convert(server, data, **options):
    return server.op_everywhere("convert", data, **options).body


def assert_frames(actual, expected, levels=0):
    assert_near(np.stack(actual), np.stack(expected), levels)


@pytest.mark.parametrize("file_format", FORMATS)
def test_patches_are_composed_and_written_back(server, file_format):
    for seed in range(8):
        patches = random_patches(file_format, seed)
        data = animation.WRITERS[file_format](WIDTH, HEIGHT, patches)
        pages = play(convert(server, data, format="tiff")).frames
        assert_frames(pages, animation.compose(WIDTH, HEIGHT, patches), 1)
        targets = FORMATS if file_format == "gif" else ["png", "webp"]
        for target in targets:
            lossless = {"lossless": True} if target == "webp" else {}
            played = play(convert(server, data, format=target, **lossless))
            assert_frames(played.frames, pages)
            assert played.durations_ms == [patch.duration_ms for patch in patches]


@pytest.mark.parametrize("name", ["gif", "png", "webp"])
def test_public_animations_come_back_as_pillow_shows_them(server, images, name):
    data = (images / "formats" / f"animated.{name}").read_bytes()
    source = play(data)
    played = play(server.op("flip", data, axis="vertical").expect().body)
    assert (played.durations_ms, played.plays) == (source.durations_ms, source.plays)
    for actual, expected in zip(played.frames, source.frames, strict=True):
        assert psnr_db(actual[::-1], expected) > (30 if name == "webp" else 99)


def test_an_avif_sequence_becomes_an_animated_webp(server):
    still = convert(server, photo(32, 24), format="avif")
    reply = server.op("flip", animate_avif(still, 4)).expect()
    assert (reply.headers["Content-Type"], reply.headers["Kiln-Frames"]) == ("image/webp", "4/4")
    assert play(reply.body).durations_ms == [100] * 4


def test_a_deep_apng_keeps_its_depth(server):
    patches = random_patches("png", 1, depth="u16")
    deep = convert(server, animation.apng(WIDTH, HEIGHT, patches))
    for index, expected in enumerate(animation.compose(WIDTH, HEIGHT, patches)):
        actual = server.op("convert", deep, frame=index, format="npy").array()
        assert actual.dtype == np.uint16
        assert_near(animation.visible(actual), expected, 1)


@pytest.mark.parametrize("file_format", FORMATS)
def test_there_is_alpha_only_if_a_frame_shows_it(server, file_format):
    base, small = opaque(noise(8, 8)), opaque(noise(4, 4, seed=1))
    holed = small * (np.arange(4) > 0)[:, None, None].astype(np.uint8)
    options = {"channels": 3} if file_format == "png" else {}

    def channels(*patches):
        data = animation.WRITERS[file_format](8, 8, patches, **options)
        return server.op("info", data).json()["channels"]

    assert channels(Patch(base), Patch(holed)) == 3
    assert channels(Patch(base), Patch(small, disposal=CLEAR), Patch(base)) == 3
    assert channels(Patch(base), Patch(small, disposal=CLEAR), Patch(small, 2, 2)) == 4


def test_an_apngs_poster_is_its_still_but_no_frame(server):
    poster, first, second = (opaque(noise(9, 7, seed=seed)) for seed in range(3))
    data = animation.apng(9, 7, [Patch(first), Patch(second)], poster=poster)
    assert_frames(play(convert(server, data)).frames, [first, second])
    assert_same(server.op("convert", data, format="npy").array(), poster)
    assert_same(server.op("convert", data, format="npy", frame=0).array(), first)


def test_a_gifs_canvas_cuts_later_frames(server):
    base, other = opaque(noise(8, 8)), opaque(noise(8, 8, seed=1))
    patches = [Patch(base), Patch(other, 5, 3, RESTORE), Patch(other, 9, 0), Patch(other, 0, 6)]
    played = play(convert(server, animation.gif(8, 8, patches)))
    assert_frames(played.frames, animation.compose(8, 8, patches))


@pytest.mark.parametrize("source", FORMATS)
def test_plays_zero_delays_and_equal_frames_are_kept(server, source):
    durations = [0, 10, 20, 20, 70, 65000]
    patches = [Patch(opaque(noise(6, 5)), duration_ms=duration) for duration in durations]
    for plays in (0, 1, 2, 7):
        data = animation.WRITERS[source](6, 5, patches, plays)
        for target in FORMATS:
            played = play(convert(server, data, format=target))
            assert (played.durations_ms, played.plays) == (durations, plays)


def test_rounded_delays_add_up_and_are_never_stretched(server):
    def durations(per_second, target):
        patches = [Patch(opaque(noise(2, 2)), duration_ms=1)] * 30
        data = animation.apng(2, 2, patches, denominator=per_second)
        return play(convert(server, data, format=target)).durations_ms

    assert durations(30, "png") == pytest.approx([1000 / 30] * 30)
    for target, lengths in {"gif": {30, 40}, "webp": {33, 34}}.items():
        rounded = durations(30, target)
        assert (sum(rounded), set(rounded)) == (1000, lengths)
    assert set(durations(75, "gif")) == {20}  # browsers would show 10 ms as 100


def moving_square(background, count=6):
    frames = [background.copy() for _ in range(count)]
    for index, frame in enumerate(frames):
        frame[4 + index : 12 + index, 5 * index : 5 * index + 8, :3] = (250, 20 * index, 10)
        frame[-6:, -6:, :3] = 40 * index
    return frames


@pytest.mark.parametrize(
    "options",
    [
        {"format": "gif"},
        {"format": "png", "palette": True},
        {"format": "webp"},
        {"format": "webp", "lossless": True},
        {"format": "png"},
    ],
)
def test_only_changes_are_written_and_the_rest_stands_still(server, options):
    frames = moving_square(
        opaque(photo(160, 120) // 2 + noise(160, 120, 1).reshape(120, 160, 1) // 8)
    )
    data = whole_frames("png", frames)
    reply = convert(server, data, **options)
    is_lossy = options == {"format": "webp"}  # whose patches are made of whole blocks
    assert len(reply) < (2 if is_lossy else 1.6) * len(
        convert(server, data, frame=0, exact=True, **options)
    )
    played = play(reply).frames
    assert min(map(psnr_db, played, frames)) > 29
    still = (np.stack(frames) == frames[0]).all(axis=(0, 3))
    if is_lossy:
        still = cv2.erode(still.astype(np.uint8), np.ones((37, 37))) > 0
    assert still.mean() > 0.5
    assert (np.stack(played)[:, still] == played[0][still]).all()


def test_a_gif_that_must_clear_pixels_repaints_the_rest_as_it_was(server):
    frames = [opaque(photo(64, 48)) for _ in range(5)]
    for index, frame in enumerate(frames):
        frame[:6, 6 * index : 6 * index + 6] = 0
        frame[-8:, -8:, :3] = photo(8, 8, seed=index) // 2 + frame[-8:, -8:, :3] // 2
    played = np.stack(play(convert(server, whole_frames("png", frames), format="gif")).frames)
    assert_same(played[..., 3], np.stack(frames)[..., 3])
    assert (played[:, 6:-8] == played[0, 6:-8]).all()


def test_a_gif_of_256_colours_in_each_frame_stays_exact(server):
    random = np.random.default_rng(1)
    frames = [
        noise(256, 1, seed=seed)[0][random.permutation(512).reshape(16, 32) % 256]
        for seed in (1, 2, 2)
    ]
    assert_frames(play(convert(server, whole_frames("gif", frames))).frames, [*map(opaque, frames)])


def test_a_lossy_webp_leaves_no_trail_of_colour(server):
    frames = [np.full((64, 96, 3), 200, np.uint8) for _ in range(3)]
    frames[0][13:32, 16:41] = frames[1][30:48, 51:64] = (255, 0, 0)
    last = play(convert(server, whole_frames("png", frames), format="webp")).frames[-1]
    assert_near(last, opaque(frames[-1]), 4)


def test_max_bytes_lowers_the_quality_of_the_whole_animation(server):
    data = whole_frames("png", [photo(48, 32, seed) for seed in range(3)])
    expected = convert(server, data, format="webp", quality=40)
    reply = convert(server, data, format="webp", max_bytes=len(expected))
    assert 0.9 * len(expected) < len(reply) <= len(expected) and len(play(reply).frames) == 3
    for target in ("webp", "gif"):
        assert (
            server.op("convert", data, format=target, max_bytes=99).json(413)["param"]
            == "max_bytes"
        )


def test_a_slow_fade_is_not_lost_in_a_lossy_webp(server):
    frames = [np.full((16, 16, 3), 100 + step, np.uint8) for step in range(20)]
    played = play(convert(server, whole_frames("png", frames), format="webp"))
    assert_frames(played.frames, [*map(opaque, frames)], 3)


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_cut_animation_is_refused_unless_lenient(server, file_format):
    patches = [Patch(opaque(noise(15, 15, seed=seed)), disposal=KEEP) for seed in range(3)]
    data = animation.WRITERS[file_format](15, 15, patches)[:-100]
    assert "cut off" in server.op("convert", data).problem(422, "invalid_image")["detail"]
    shown = play(convert(server, data, lenient=True, format="tiff")).frames
    assert_frames(shown[:2], [patch.pixels for patch in patches[:2]])
