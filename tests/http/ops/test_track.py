"""`track`, against known motion and against OpenCV."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from harness import DTYPES, noise, photo
from tracking import Tracks, as_depth, follow, grid, shifted_pair, texture

UNCHECKED = {"levels": 3, "max_back_error": 0}


def opencv_misses(first, second, points, motion):
    end, found, _ = cv2.calcOpticalFlowPyrLK(first, second, np.float32(points), None)
    return np.where(found[:, 0], np.hypot(*(end - points - motion).T), np.inf)


@pytest.mark.parametrize("window", [9, 14, 21, 22, 33, 63])
def test_follows_a_fractional_shift(server, window):
    first, second = map(as_depth, shifted_pair(161, 123, (4.25, -2.625), sigmas=(2, 6)))
    points = grid(161, 123, 20, margin=8) + np.array((0.3, 0.7))
    tracks = follow(server, first, second, points, window=window)
    assert tracks.start == pytest.approx(points)
    assert tracks.misses((4.25, -2.625)).max() < 0.1


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_and_channel_count(server, depth, channels):
    def frame(levels, seed):
        colours = [levels, levels**2, 1 - levels] if channels >= 3 else [levels]
        alpha = [noise(97, 75, 1, "f32", seed)] if channels % 2 == 0 else []
        return as_depth(np.dstack(colours + alpha), depth)

    first, second = shifted_pair(97, 75, (3, 2))
    tracks = follow(server, frame(first, 1), frame(second, 2), grid(97, 75, 20, margin=5))
    assert tracks.misses((3, 2)).max() < 0.02


def test_frames_may_differ_in_depth_and_channels(server):
    first, second = shifted_pair(97, 75, (3, 2))
    second = as_depth(np.dstack([second] * 3), "s16")
    tracks = follow(server, as_depth(first), second, grid(97, 75, 20, margin=5))
    assert tracks.misses((3, 2)).max() < 0.02
    assert tracks.error.max() < 0.5


@pytest.mark.parametrize("depth", ["u16", "s16", "f32"])
def test_detail_below_one_8_bit_level_counts(server, depth):
    frames = [as_depth(0.6 + frame / 300, depth) for frame in shifted_pair(97, 75, (1.5, -2))]
    assert follow(server, *frames, grid(97, 75, 20, margin=5)).misses((1.5, -2)).max() < 0.05


@pytest.mark.parametrize(("width", "height"), [(320, 240), (640, 480)])
def test_coarse_levels_follow_a_long_shift_up_to_the_border(server, width, height):
    first, second = map(as_depth, shifted_pair(width, height, (40, 0), sigmas=(1.5, 4, 10)))
    outside = [(-1, 50), (50, -30), (width, 50), (50, height + 0.1), (-1e9, 1e9)]
    leaving = [(width - 40, 50), (width - 1, 0)]
    points = np.vstack([grid(width, height, width // 16), outside, leaving])
    tracks = follow(server, first, second, points, levels=4)

    stays = np.all((points >= 0) & (points < (width - 40, height)), axis=1)
    assert tracks.misses((40, 0))[stays].max() < 0.2
    assert not tracks.found[~stays].any()
    assert np.array_equal(tracks.end[~stays], tracks.start[~stays])
    assert np.median(follow(server, first, second, points[stays], levels=1).misses((40, 0))) > 10


@pytest.mark.parametrize("depth", DTYPES)
def test_error_is_in_8_bit_levels(server, depth):
    # Around the centre of a symmetric pattern, a change of brightness suggests no motion.
    rows, columns = np.indices((129, 129)) - 64
    levels = np.rint(120 + 50 * np.cos(rows * np.pi / 8) + 50 * np.cos(columns * np.pi / 8))
    first, brighter = (as_depth(frame / 255, depth) for frame in (levels, levels + 8))
    same = follow(server, first, first, [(64, 64), (30.25, 41.7), (0, 0), (128, 128)])
    assert same.found.all()
    assert np.array_equal(same.end, same.start)
    assert not same.error.any()
    assert follow(server, first, brighter, [(64, 64)], levels=0).error == pytest.approx([8], 1e-3)


def test_clients_do_not_share_parameters(server, device, long_run):
    points = grid(128, 96, 24, margin=12).tolist()

    def client(shift, window):
        first, second = map(as_depth, shifted_pair(128, 96, shift))
        parts = {"next": second, "points": points}
        return lambda: server.op("track", first, parts=parts, window=window, device=device)

    shifts = [(3, 0), (0, -2)]
    clients = [client(shifts[0], 15), client(shifts[1], 21)]
    alone = [send() for send in clients]
    for reply, shift in zip(alone, shifts, strict=True):
        assert Tracks(reply).misses(shift).max() < 0.1
    with ThreadPoolExecutor(2) as pool:
        repeats = range(200 if long_run else 40)
        bodies = list(pool.map(lambda send: {send().body for _ in repeats}, clients))
    assert bodies == [{reply.body} for reply in alone]


def test_is_as_accurate_as_opencv_on_a_turned_and_noisy_scene(server):
    first = cv2.cvtColor(photo(320, 240), cv2.COLOR_RGB2GRAY)
    turn = cv2.getRotationMatrix2D((140, 130), 2, 1.02)
    second = cv2.warpAffine(first, turn, (320, 240), borderMode=cv2.BORDER_REFLECT)
    second = cv2.add(second, noise(320, 240, 1) % 5, dtype=cv2.CV_16S) - 2
    second = second.clip(0, 255).astype(np.uint8)
    points = grid(320, 240, 8, margin=12)
    motion = points @ turn[:, :2].T + turn[:, 2] - points
    ours = np.median(follow(server, first, second, points).misses(motion))
    assert ours <= 1.05 * np.median(opencv_misses(first, second, points, motion))


@pytest.mark.parametrize("name", ["RubberWhale", "Venus"])
def test_is_as_accurate_as_opencv_and_as_without_checks_on_middlebury(server, images, name):
    paths = [images / "flow" / name / f"frame{number}.png" for number in (10, 11)]
    first, second = (cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY) for path in paths)
    flow = np.fromfile(paths[0].with_name("flow10.flo"), "<f4")[3:].reshape(*first.shape, 2)
    points = cv2.goodFeaturesToTrack(first, 500, 0.01, 10).reshape(-1, 2)
    motion = flow[points[:, 1].astype(int), points[:, 0].astype(int)]
    known = np.all(np.abs(motion) < 1000, axis=1)
    points, motion = points[known], motion[known]
    files = [path.read_bytes() for path in paths]
    ours = follow(server, *files, points).misses(motion)
    assert np.median(ours) <= 1.05 * np.median(opencv_misses(first, second, points, motion))
    unchecked = follow(server, *files, points, **UNCHECKED).misses(motion)
    assert ours[np.isfinite(ours)].mean() <= unchecked[np.isfinite(unchecked)].mean()
    assert np.count_nonzero(ours < 1) >= 0.99 * np.count_nonzero(unchecked < 1)


def assert_follows_80_pixels(server, scene):
    first, second = scene[:, 80:], scene[:, :-80]
    tracks = Tracks(server.op_everywhere("track", first, frames=[second], max_corners=200))
    right = np.count_nonzero(tracks.misses((80, 0)) < 0.5)
    assert right >= 0.99 * tracks.found.sum()
    assert right >= 0.9 * np.count_nonzero(tracks.start[:, 0] < first.shape[1] - 81)


@pytest.mark.parametrize("size", [(400, 240), (720, 480)], ids=str)
def test_follows_80_pixels_by_default(server, size):
    assert_follows_80_pixels(server, photo(*size))


@pytest.mark.parametrize("name", ["road", "flowers", "street"])
def test_follows_80_pixels_on_photos(server, images, name):
    path = str(images / "bench" / f"{name}.jpg")
    assert_follows_80_pixels(server, cv2.imread(path, cv2.IMREAD_REDUCED_GRAYSCALE_2))


@pytest.mark.parametrize(("gain", "offset"), [(0.9, 0), (0.4, 0), (1, 0.1), (2.2, -0.2)])
def test_a_change_of_exposure_moves_no_track(server, gain, offset):
    # On a slope, a change of brightness looks like a shift along it.
    slope = np.linspace(0.1, 0.3, 240)
    scene = (slope + 0.2 * texture(240, 160, (2, 8, 20))).astype(np.float32)
    first, second = as_depth(scene[:-3, 12:]), as_depth(gain * scene[3:, :-12] + offset)
    misses = follow(server, first, second, grid(210, 157, 16, margin=10)).misses((12, -3))
    assert misses.max() < 0.3


def test_a_dimmed_photo_keeps_its_tracks(server, images):
    scene = cv2.imread(str(images / "bench" / "dunes.jpg"), cv2.IMREAD_REDUCED_GRAYSCALE_2)
    first, second = scene[:, 5:], np.uint8(np.rint(scene[:, :-5] * 0.9))
    tracks = Tracks(server.op_everywhere("track", first, frames=[second], max_corners=200))
    assert tracks.misses((5, 0))[tracks.found].max() < 0.1
    assert tracks.found.mean() > 0.95


@pytest.mark.parametrize("sigma", [0.5, 2, 5])
def test_unrelated_frames_lose_their_points(server, sigma):
    first, second = (as_depth(texture(320, 240, (sigma,), seed)) for seed in (1, 2))
    tracks = Tracks(server.op_everywhere("track", first, frames=[second], max_corners=300))
    assert tracks.found.mean() < 0.02
    assert np.array_equal(tracks.end[~tracks.found], tracks.start[~tracks.found])
    unchecked = Tracks(server.op("track", first, frames=[second], max_corners=300, **UNCHECKED))
    assert unchecked.found.mean() > 0.5


def test_max_back_error_is_the_miss_on_the_way_back(server):
    first, second = (as_depth(texture(161, 123, (4,), seed)) for seed in (1, 2))
    there = follow(server, first, second, grid(161, 123, 10), levels=1, max_back_error=1e9)
    starts, ends = there.start[there.found], there.end[there.found]
    back = follow(server, second, first, ends, levels=1, max_back_error=0)
    misses = np.hypot(*(back.end - starts).T)[back.found]
    checked = follow(server, first, second, starts[back.found], levels=1, max_back_error=2)
    assert 0 < checked.found.sum() < len(misses)
    assert np.array_equal(checked.found, misses <= 2)


def test_a_hidden_point_is_lost(server):
    first, second = map(as_depth, shifted_pair(161, 123, (3, 1), sigmas=(2, 6)))
    second[30:90, 80:140] = as_depth(texture(60, 60, seed=3))
    points = [(30, 60), (100, 50), (110, 60), (120, 70)]
    assert follow(server, first, second, points).found.tolist() == [True, False, False, False]


@pytest.mark.parametrize("cell", [17, 24, 40])
def test_the_coarsest_levels_do_not_lose_a_chessboard(server, cell):
    rows, columns = np.indices((402, 403)) // cell
    board = cv2.GaussianBlur(np.uint8((rows + columns) % 2 * 200 + 20), (0, 0), 1)
    crossings = [(x * cell - 3, y * cell - 2) for x in range(2, 9) for y in range(2, 9)]
    assert follow(server, board[2:, 3:], board[:-2, :-3], crossings).misses((3, 2)).max() < 0.05


def test_the_coarsest_levels_do_not_lose_a_logo_over_a_pan(server):
    scene = as_depth(texture(450, 400, (1.5, 4, 10)))
    first, second = scene[:, 50:].copy(), scene[:, :-50].copy()
    first[140:260, 140:260] = second[140:260, 140:260] = as_depth(texture(120, 120, (1.5, 4), 9))
    misses = follow(server, first, second, grid(60, 60, 10) + 170).misses((0, 0))
    assert np.mean(misses < 0.05) > 0.9


def test_iterations_and_epsilon_end_the_search(server):
    frames = [as_depth(frame) for frame in shifted_pair(97, 75, (2, 0))]
    points = grid(97, 75, 20, margin=15)
    options = {"levels": 0, "max_back_error": 0}
    one_step = follow(server, *frames, points, iterations=1, **options)
    assert np.median(one_step.misses((2, 0))) > 0.1
    assert np.array_equal(follow(server, *frames, points, epsilon=10, **options).end, one_step.end)
    assert follow(server, *frames, points, levels=0, epsilon=0).misses((2, 0)).max() < 0.001


def test_without_points_it_tracks_the_corners(server):
    first, second = map(as_depth, shifted_pair(161, 123, (2, 1)))
    mask = np.zeros_like(first)
    mask[10:100, 20:150] = 255
    options = {"max_corners": 30, "min_distance": 7, "harris": True, "subpixel": True}
    corners = server.op("corners", first, parts={"mask": mask}, **options).json()
    own = server.op_everywhere("track", first, parts={"next": second, "mask": mask}, **options)
    assert own.json()["truncated"]
    assert len(own.json()["tracks"]) == 30
    for points in (corners, corners["corners"]):
        given = server.op_everywhere("track", first, parts={"next": second, "points": points})
        assert given.json()["tracks"] == own.json()["tracks"]


def test_a_pipeline_changes_both_frames(server):
    first, second = map(as_depth, shifted_pair(200, 150, (6, 4), sigmas=(4,)))
    steps = [{"op": "resize", "scale": 0.5}, {"op": "track"}]
    reply = server.pipeline_everywhere(steps, first, {"next": second, "points": [[50, 40]]})
    [track] = reply.json()["results"][0]["tracks"]
    assert (track["to_x"], track["to_y"]) == pytest.approx((53, 42), abs=0.05)


@pytest.mark.parametrize("shape", [(60, 80), (1, 1), (1, 40), (40, 2)])
def test_nothing_to_find(server, shape):
    flat = np.full(shape, 90, np.uint8)
    assert server.op_everywhere("track", flat, parts={"next": flat}).json()["tracks"] == []
    assert follow(server, flat, flat, []).found.size == 0
    assert follow(server, flat, flat, [(0, 0)], levels=10).found.tolist() == [False]


def test_a_straight_edge_fixes_no_point(server):
    edge = np.zeros((60, 80), np.uint16)
    edge[:, 40:] = 65535
    assert follow(server, edge, edge, [(40, 30)]).found.tolist() == [False]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("spoilt", [0, 1])
def test_a_wild_pixel_loses_only_the_points_near_it(server, value, spoilt):
    frames = [as_depth(frame, "f32") for frame in shifted_pair(161, 123, (1, 1))]
    frames[spoilt][60, 80] = value
    tracks = follow(server, *frames, [(78, 62), (50, 60), (140, 20)])
    assert tracks.found.tolist() == [False, True, True]
    assert tracks.misses((1, 1))[1:].max() < 0.02


def test_draw_shows_motion_and_lost_points(server):
    first, second = map(as_depth, shifted_pair(200, 150, (14, 0), sigmas=(2, 8)))
    parts = {"next": second, "points": [[60, 70], [193, 30]]}
    picture = server.op_everywhere("track", first, parts=parts, draw=True).array().astype(int)
    red, green, blue = np.moveaxis(picture, 2, 0)
    assert np.all(green[70, 60:75] - blue[70, 60:75] > 100)
    assert np.max(red[24:37, 187:] - green[24:37, 187:]) > 100
    assert np.array_equal(picture[90:, :, 0], first[90:])


def starts(server, points):
    reply = server.op("track", noise(9, 9), frames=[noise(9, 9)], parts={"points": points}).json()
    return [(t["x"], t["y"], t["id"]) for t in reply["tracks"]], reply["next_id"]


PLACES = [{"x": 1, "y": 2}, {"x": 3.5, "y": 4}]


@pytest.mark.parametrize(
    "points",
    [
        [[1, 2], [3.5, 4]],
        [[[1, 2]], [[3.5, 4]]],
        b"\xef\xbb\xbf[[1, 2],\r\n [3.5, 4]]\r\n",
        [{**place, "id": "a name"} for place in PLACES],
        {"note": 'a \\" and "frames": [', "corners": PLACES},
        {"results": [{"op": "info", "frames": 1}, {"op": "corners", "corners": PLACES}]},
    ],
    ids=["pairs", "opencv", "notepad", "named", "quotes", "pipeline"],
)
def test_forms_of_points(server, points):
    assert starts(server, points) == ([(1, 2, 0), (3.5, 4, 1)], 2)


def test_the_replies_of_other_analyses_are_points(server):
    image = np.zeros((40, 60), np.uint8)
    image[10:15, 20:30] = 255
    parts = server.op("components", image).expect().body
    assert starts(server, parts) == ([(24.5, 12, 0)], 1)
    matches = server.op("match", image, parts={"template": image[7:19, 16:33]}, max_matches=1)
    assert starts(server, matches.expect().body) == ([(16, 7, 0)], 1)
    features = server.op("features", photo(120, 90), max_features=5).json()
    places = [(one["x"], one["y"], number) for number, one in enumerate(features["features"])]
    assert starts(server, features) == (places, 5)


def test_of_tracks_the_found_go_on_from_their_ends(server):
    found = {"x": 1, "y": 2, "to_x": 3, "to_y": 4, "found": True, "id": 5}
    tracks = [found, {**found, "found": False, "id": 9}]
    earlier = {"tracks": [{**found, "to_x": 7}]}
    for points in (
        tracks,
        {"frames": [earlier, {"tracks": tracks}]},
        [earlier, {"tracks": tracks}],
    ):
        assert starts(server, points) == ([(3, 4, 5)], 10)
    assert starts(server, {"tracks": tracks, "next_id": 40}) == ([(3, 4, 5)], 40)
    assert starts(server, {"tracks": [], "next_id": 40}) == ([], 40)
    assert starts(server, [[0, 1], found]) == ([(0, 1, 6), (3, 4, 5)], 7)


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([{**place, "id": 7} for place in PLACES], "id 7"),
        ({"results": [{"op": "corners", "corners": PLACES}] * 2}, "Several"),
        ("[[1, 2]]".encode("utf-16"), "UTF-16"),
    ],
    ids=["same id", "two results", "utf-16"],
)
def test_ambiguous_points_say_why(server, points, words):
    reply = server.op("track", noise(9, 9), frames=[noise(9, 9)], parts={"points": points})
    assert words in reply.problem(400, "invalid_request")["detail"]


@pytest.mark.parametrize(
    "text",
    [
        " ",
        "[[1, 2]",
        "7",
        "[1, 2]",
        "[[1]]",
        "[[1, 2, 3]]",
        '[[1, "2"]]',
        "[[1, null]]",
        "[[NaN, 2]]",
        "[[1e999, 2]]",
        "[[1e30, 2]]",
        '[{"x": 1}]',
        '{"segments": []}',
        '{"results": [{"op": "info", "frames": 1}]}',
        '{"frames": []}',
        "[[[1, 2], [3, 4]]]",
        '[{"x": 1, "y": 2, "id": -1}]',
        '[{"x": 1, "y": 2, "id": 0.5}]',
        '[{"x": 1, "y": 2, "id": 2147483648}]',
        '{"next_id": 1e10, "tracks": []}',
        '{"frames": [{"tracks": []}, {"tracks": [',
        '{"frames',
        "]]}}",
        b"\xef\xbb\xbf",
        "[" * 5000,
        b"\xff\xfe",
    ],
    ids=lambda text: repr(text[:16]),
)
def test_bad_points_are_named(server, text):
    points = text if isinstance(text, bytes) else text.encode()
    reply = server.op("track", noise(9, 9), parts={"next": noise(9, 9), "points": points})
    assert reply.problem(400, "invalid_request")["param"] == "points"


def test_the_limit_on_points_holds(start_server):
    server = start_server("--max-points", "100")

    def send(points):
        return server.op("track", noise(9, 9), parts={"next": noise(9, 9), "points": points})

    assert len(send([[4, 4]] * 100).json()["tracks"]) == 100
    for count in (101, 5000):
        problem = send([[4, 4]] * count).problem(413, "too_large")
        assert (problem["limit"], problem["actual"]) == (100, count)
    send([0] * 5000).problem(413, "too_large")
    assert len(send([[[4, 4]]] * 100).json()["tracks"]) == 100
    frame = {"tracks": send([[4, 4]] * 100).json()["tracks"]}
    send({**frame, "frames": [frame] * 64}).expect()


def test_too_much_work_is_refused(server):
    heavy = {"window": 63, "levels": 10, "iterations": 100}
    parts = {"next": noise(9, 9)}
    server.op("track", noise(9, 9), parts=parts, max_corners=9000, **heavy).problem(
        413, "too_large"
    )
    parts["points"] = [[4, 4]] * 9000
    problem = server.op("track", noise(9, 9), parts=parts, **heavy).problem(413, "too_large")
    assert (problem["limit"], problem["actual"]) == (20 * 10**9 // (63 * 63 * 11 * 100), 9000)
    frame = np.zeros((1000, 1000), np.uint8)
    wide = {"replenish": True, "max_corners": 100000, "min_distance": 2000}
    problem = server.op("track", frame, frames=[frame], **wide).problem(413, "too_large")
    assert "min_distance" in problem["detail"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("window", 2),
        ("window", 9999),
        ("levels", 99),
        ("iterations", 0),
        ("epsilon", "nan"),
        ("max_back_error", -1),
    ],
)
def test_a_bad_parameter_is_named(server, name, value):
    reply = server.op("track", noise(9, 9), parts={"next": noise(9, 9)}, **{name: value})
    assert reply.problem(400, "invalid_request")["param"] == name


@pytest.mark.parametrize("parts", [{}, {"next": noise(9, 8)}], ids=["absent", "smaller"])
def test_the_next_frame_must_match(server, parts):
    reply = server.op("track", noise(9, 9), parts=parts)
    assert reply.problem(400, "invalid_request")["param"] == "next"
