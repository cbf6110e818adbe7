"""`track` with several parts named `next`."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from format_files import display_p3_profile
from harness import decode, encode, form_parts, noise
from stores import ASYNC, result
from tracking import Tracks, as_depth, camera, film, panning_clip, texture

STEP = np.array((5, 2))
FEW = {"max_corners": 20, "window": 11}


def track(client, clip, points=None, **options):
    parts = {} if points is None else {"points": points}
    return client.op_everywhere("track", clip[0], frames=clip[1:], parts=parts, **options).json()


def frames_of(reply):
    fields = ("tracks", "matrix", "inliers", "next_id", "truncated")
    return reply.get("frames", [{name: reply[name] for name in fields}])


def test_tracks_go_on_with_their_ids(server):
    reply = track(server, panning_clip(7), **FEW)
    frames = [Tracks(frame) for frame in reply["frames"]]
    assert len(frames) == 6
    assert frames[0].ids.tolist() == list(range(20))
    for before, after in pairwise(frames):
        assert np.array_equal(after.ids, before.ids[before.found])
        assert np.array_equal(after.start, before.end[before.found])
    assert 5 < frames[-1].found.sum() < 20
    assert all(frame.misses(-STEP)[frame.found].max() < 0.1 for frame in frames)
    assert reply["frames"][-1].items() <= reply.items()


def test_one_next_gives_no_frames(server):
    reply = track(server, panning_clip(2), **FEW)
    assert "frames" not in reply
    assert reply["matrix"] == pytest.approx([1, 0, -5, 0, 1, -2, 0, 0, 1], abs=0.02)


def test_replenish_fills_the_gaps_with_new_ids(server):
    clip = panning_clip(13)
    mask = np.zeros_like(clip[0])
    mask[20:] = 1
    parts = {"mask": mask, "points": [{"x": 50, "y": 10, "id": 99}]}
    options = {**FEW, "replenish": True, "min_distance": 9}
    reply = server.op_everywhere("track", clip[0], frames=clip[1:], parts=parts, **options).json()
    next_id = 100
    for frame in reply["frames"]:
        tracks = Tracks(frame)
        is_new = tracks.ids >= next_id
        assert len(set(tracks.ids)) == 20
        assert tracks.ids[is_new].tolist() == list(range(next_id, frame["next_id"]))
        distances = np.linalg.norm(tracks.start[is_new, None] - tracks.start.round(), axis=2)
        assert np.count_nonzero(distances < 9) == is_new.sum()  # each from itself
        assert np.all(tracks.start[is_new, 1] >= 20)
        next_id = frame["next_id"]
    assert next_id > 130


def test_replenish_keeps_more_points_than_max_corners(server):
    points = [[x, 40] for x in range(30, 80, 5)]
    reply = track(server, panning_clip(3), points, replenish=True, max_corners=4)
    assert [Tracks(frame).ids.tolist() for frame in reply["frames"]] == [list(range(10))] * 2


@pytest.mark.parametrize("replenish", [False, True])
def test_a_clip_in_pieces_on_two_servers_gives_what_one_request_does(
    server, start_server, replenish
):
    clip = [encode(frame, "JPEG") for frame in panning_clip(10)]
    clip[5] = encode(np.full((72, 96), 90, np.uint8), "JPEG") if replenish else clip[5]
    options = {**FEW, "replenish": replenish, "subpixel": True}
    whole = track(server, clip, **options)["frames"]
    other = start_server(devices=["cpu:0"], workers=1)
    for take in (lambda reply: reply, lambda reply: frames_of(reply)[-1]):
        frames, points = [], None
        for number, (first, last) in enumerate(pairwise([0, 3, 4, 6, 9])):
            reply = track([server, other][number % 2], clip[first : last + 1], points, **options)
            frames += frames_of(reply)
            points = json.dumps(take(reply), indent=1, sort_keys=True)
        assert frames == whole


def test_each_matrix_is_the_cameras_motion_despite_a_moving_thing(server):
    poses = [(40, 40, 0, 1), (46, 37, 1.5, 1.01), (43, 44, -0.5, 1.03), (52, 41, 1, 1.01)]
    cameras = [camera(*pose) for pose in poses]
    clip = film(as_depth(texture(330, 270, (2, 6))), cameras, (240, 180))
    for number, frame in enumerate(clip):
        frame[60:130, 20 + 7 * number :][:, :70] = as_depth(texture(70, 70, seed=5))
    reply = track(server, clip, max_corners=120, replenish=True)
    corners = np.array([[0, 239, 239, 0], [0, 0, 179, 179], [1, 1, 1, 1]])
    for frame, (before, after) in zip(reply["frames"], pairwise(cameras), strict=True):
        matrix, tracks = np.reshape(frame["matrix"], (3, 3)), Tracks(frame)
        assert np.abs((matrix - after @ np.linalg.inv(before)) @ corners).max() < 0.2
        misses = tracks.misses(tracks.start @ matrix[:2, :2].T + matrix[:2, 2] - tracks.start)
        assert 50 < frame["inliers"] == np.count_nonzero(misses < 2) < tracks.found.sum()


def test_a_cut_has_no_motion_and_tracking_starts_afresh(server):
    clip = panning_clip(2)
    clip += [frame.T[:72, :96] for frame in panning_clip(2, size=(96, 96))]
    before, cut, after = track(server, clip, replenish=True, **FEW)["frames"]
    assert (cut["inliers"], cut["matrix"]) == (0, [1, 0, 0, 0, 1, 0, 0, 0, 1])
    assert after["matrix"] == pytest.approx([1, 0, -2, 0, 1, -5, 0, 0, 1], abs=0.02)
    assert Tracks(cut).found.sum() <= 2
    assert after["next_id"] >= before["next_id"] + 18


@pytest.mark.parametrize(
    ("file_format", "options"),
    [("JPEG", {}), ("JPEG", {"progressive": True}), ("BMP", {}), ("WEBP", {"method": 0})],
    ids=["jpeg", "progressive", "bmp", "webp"],
)
def test_64_frames(server, file_format, options):
    clip = [encode(f, file_format, **options) for f in panning_clip(65, (1, 0), (40, 32))]
    frames = track(server, clip, replenish=True, max_corners=6, window=11)["frames"]
    assert len(frames) == 64
    for frame in frames:
        tracks = Tracks(frame)
        assert np.median(tracks.misses((-1, 0))) < 0.5


@pytest.mark.parametrize("count", [65, 300])
def test_more_frames_are_refused(server, count):
    problem = server.op("track", noise(9, 9), frames=[noise(9, 9)] * count).problem(
        413, "too_large"
    )
    assert (problem["param"], problem["limit"]) == ("next", 64)


def test_an_operation_on_two_images_takes_no_clip(server):
    problem = server.op("align", noise(9, 9), frames=[noise(9, 9)] * 2).problem(
        400, "invalid_request"
    )
    assert problem["param"] == "next"
    assert "takes one" in problem["detail"]


def test_a_clip_may_start_in_an_animation_and_have_a_profile(server):
    clip = [np.dstack([frame] * 3) for frame in panning_clip(5)]
    style = {"icc_profile": display_p3_profile()}
    files = [encode(frame, "PNG", **style) for frame in clip]
    moving = encode(
        clip[4], "PNG", save_all=True, append_images=[Image.fromarray(clip[0])], **style
    )
    converted = [server.op("convert", file, color="srgb", format="npy").array() for file in files]
    expected = track(server, converted, **FEW)
    assert track(server, [moving, *files[1:]], frame=1, color="srgb", **FEW) == expected


def test_a_faulty_frame_is_named(server):
    good = encode(noise(40, 30), "PNG")
    for bad, status in [(noise(40, 31), 400), (good[:-900], 422), (b"no picture at all", 415)]:
        problem = server.op("track", good, frames=[good, bad, good]).json(status)
        assert problem["param"] == "next"
        assert problem["detail"].startswith("Part 'next' 2 of 3: ")


@pytest.mark.parametrize("earlier", [0, 2])
def test_a_step_that_does_not_suit_a_next_frame_is_refused(server, earlier):
    steps = [{"op": "crop", "x": 30, "y": 30, "width": 20, "height": 20}, {"op": "track"}]
    reply = server.pipeline(
        steps, noise(60, 60), frames=[noise(60, 60)] * earlier + [noise(20, 20)]
    )
    problem = reply.problem(400, "invalid_request")
    assert problem["param"] == "x"
    assert problem["detail"].startswith("Part 'next' 3 of 3: x" if earlier else "Part 'next': x")


def test_limits_count_every_frame(start_server):
    server = start_server(
        "--max-pixels=4000000", "--max-work-seconds=1", "--max-decoded-bytes=12MiB", workers=1
    )

    def send(side, count, **options):
        frame = encode(np.zeros((side, side), np.uint8), "PNG")
        return server.op("track", frame, frames=[frame] * count, **options)

    problem = send(500, 16, **FEW).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (4000000, 17 * 500 * 500)
    send(100, 2, max_corners=2000).expect()
    assert "seconds" in send(100, 64, max_corners=2000).problem(413, "too_large")["detail"]
    send(100, 2, max_corners=2000, iterations=1, levels=0).expect()
    assert "bytes" in send(100, 64, max_corners=2000, iterations=1, levels=0).json(413)["detail"]


def test_a_pipeline_changes_every_frame_alike(server):
    clip = panning_clip(5, (6, 4), (128, 96))
    bordered = [np.pad(frame, 8) for frame in clip]
    bordered[3][0, 0] = 255  # only the image is measured
    steps = [{"op": "trim"}, {"op": "resize", "scale": 0.5}]
    analyses = [{"op": "track", **FEW}, {"op": "corners"}, {"op": "track", "max_corners": 3}]
    reply = server.pipeline_everywhere(steps + analyses, bordered[0], frames=bordered[1:])
    first, corners, second = reply.json()["results"]
    small = [server.op("resize", frame, scale=0.5).array() for frame in clip]
    assert first == track(server, small, **FEW)
    assert corners == server.op("corners", small[0]).json()
    assert second == track(server, small, max_corners=3)


def test_too_many_steps_for_every_frame_are_refused(server):
    def send(count):
        steps = [{"op": "flip"}] * count + [{"op": "track"}]
        return server.pipeline(steps, noise(9, 9), frames=[noise(9, 9)] * 64)

    send(12).expect()
    send(30).problem(413, "too_large")


def test_outputs_batches_and_stored_jobs_take_a_clip(server):
    clip = panning_clip(4)
    steps = [{"op": "track", **FEW}]
    expected = server.pipeline(steps, clip[0], frames=clip[1:]).expect().body
    outputs = [{"name": "still", "ops": [{"op": "flip"}]}, {"name": "motion", "ops": steps}]
    both = server.job("/v1/pipeline", clip[0], parts={"outputs": outputs}, frames=clip[1:])
    assert form_parts(both)["motion"].body == expected
    batch = server.job("/v1/batch", clip[0], parts={"ops": steps}, frames=clip[1:])
    assert form_parts(batch)["0"].body == expected
    stored = server.pipeline(steps, clip[0], frames=clip[1:], headers=ASYNC).expect(202)
    assert result(server, stored.headers["Location"]).body == expected


def test_eight_clients_get_their_solo_results(server, device):
    def client(number):
        clip = panning_clip(3 + number % 3, (1 + number // 2, number % 2), (64, 48))
        options = {"max_corners": 4 + number, "window": 9 + number, "replenish": number % 2}
        return lambda: server.op("track", clip[0], frames=clip[1:], device=device, **options)

    clients = [client(number) for number in range(8)]
    alone = [{send().expect().body} for send in clients]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda send: {send().body for _ in range(5)}, clients)) == alone


def test_draw_shows_trails_from_blue_to_yellow(server):
    clip = panning_clip(5, (8, 0), (128, 96))
    parts = {"points": [[100, 60], [20, 20]]}
    reply = server.op_everywhere(
        "track", clip[0], frames=clip[1:], parts=parts, draw=True, format="png"
    )
    picture = decode(reply.body).astype(int)
    red, green, blue = np.moveaxis(picture, 2, 0)
    assert np.all(blue[60, 95:101] - red[60, 95:101] > 100)
    assert np.all(red[60, 68:75] - blue[60, 68:75] > 100)
    assert np.max(red[14:27, :10] - green[14:27, :10]) > 100  # where the second was lost
    assert np.array_equal(green[75:], clip[0][75:])
