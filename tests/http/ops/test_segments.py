"""segments finds what was drawn, once, and on photos only what is really there."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import real_lines
import segment_measures as measures
from harness import DTYPES, encode, noise, photo
from segment_measures import as_array, end_distances, lengths, paint


def find(server, image, **params):
    return as_array(server.op_everywhere("segments", image, **params).json())


def trace(server, image, **params):
    return find(server, image, edges="none", **params)


def dense_grid():
    """Lines 5 pixels apart, of seven lengths."""
    across = [(3, y, 250 + y % 7 * 6, y) for y in range(10, 240, 5)]
    down = [(x, 3, x, 250 + x % 7 * 6) for x in range(10, 240, 5)]
    return paint((300, 300), across + down), across + down


def in_reply_order(segments):
    return sorted(map(list, segments), key=lambda s: (-lengths(np.array([s]))[0], s[1], s[0], s[2]))


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (70, 1), (200, 150)])
def test_nothing_to_find(server, size):
    reply = server.op_everywhere("segments", np.full(size[::-1], 90, np.uint8)).json()
    assert (reply["width"], reply["height"]) == size
    assert (reply["segments"], reply["truncated"]) == ([], False)


@pytest.mark.parametrize(
    ("threshold", "count"), [(151, 0), (150, 1), (100, 1), (41, 1), (40, 2), (20, 2)]
)
def test_vote_threshold(server, threshold, count):
    lines = [[20, 50, 169, 50], [185, 120, 185, 159]]
    found = trace(server, paint((200, 200), lines), min_length=30, threshold=threshold)
    assert found.tolist() == lines[:count]


def test_pixels_in_line_vote_too(server):
    lines = [[10, 20, 69, 20], [200, 20, 259, 20]]
    assert trace(server, paint((40, 300), lines[:1])).tolist() == []
    assert trace(server, paint((40, 300), lines)).tolist() == lines


def test_output_cap_keeps_the_longest_for_every_client(server, device):
    image, lines = dense_grid()

    def ask(cap):
        params = {"edges": "none", "max_gap": 0, "max_segments": cap}
        return server.op("segments", image, device=device, **params).json()

    caps = [25] * 5 + [len(lines) - 1, len(lines)]
    with ThreadPoolExecutor(5) as clients:
        for cap, reply in zip(caps, clients.map(ask, caps), strict=True):
            assert as_array(reply).tolist() == in_reply_order(lines)[:cap]
            assert reply["truncated"] == (cap < len(lines))


def test_equal_lengths_from_one_point_go_by_their_other_end(server):
    for spans in ([(0, 100), (100, 0)], [(-70, 70), (70, 70)]):
        lines = [[110, 5, 110 + dx, 5 + dy] for dx, dy in spans]
        assert trace(server, paint((120, 220), lines), threshold=50).tolist() == lines


@pytest.mark.parametrize("gap", [0, 1, 5, 20])
def test_max_gap(server, gap):
    def broken_by(missing):
        pieces = [[10, 9, 109, 9], [110 + missing, 9, 200, 9]]
        return trace(server, paint((20, 220), pieces), max_gap=gap, threshold=50).tolist(), pieces

    assert broken_by(gap)[0] == [[10, 9, 200, 9]]
    found, pieces = broken_by(gap + 1)
    assert found == pieces


@pytest.mark.parametrize(("ink", "space"), [(1, 3), (1, 5), (4, 4), (12, 15)])
def test_dotted_and_dashed_lines(server, ink, space):
    last = 10 + 20 * (ink + space) + ink - 1
    line = np.array([[10, 10, last, 10 + last // 3]])
    image = paint((220, 600), line)
    image[:, (np.arange(600) - 10) % (ink + space) >= ink] = 0
    found = trace(server, image, max_gap=space, threshold=20)
    assert len(found) == 1
    assert end_distances(line, found).max() <= 1


@pytest.mark.parametrize("length", [4, 10, 25, 50, 120])
def test_min_length(server, length):
    lines = [[7, 9, 7 + length, 9], [7, 30, 6 + length, 30]]
    assert (
        trace(server, paint((40, 140), lines), min_length=length, threshold=1).tolist() == lines[:1]
    )


def test_every_angle_gives_one_segment(server):
    angles = np.radians(np.arange(0, 180, 1.25))
    centres = np.mgrid[50:1100:90, 50:1100:90].reshape(2, -1).T
    halves = np.rint(27 * np.c_[np.cos(angles), np.sin(angles)]).astype(int)
    lines = np.hstack([centres - halves, centres + halves])
    found = trace(server, paint((1100, 1100), lines), threshold=30, max_gap=0)
    assert len(found) == len(lines)
    assert end_distances(lines, found).min(axis=1).max() <= 1


def test_a_thick_line_near_the_diagonal_has_no_duplicate(server):
    lines = [[20 + 150 * i, 10, 140 + 150 * i, 95 + 10 * i] for i in range(9)]
    found = trace(server, paint((200, 1400), lines, thickness=2), threshold=50)
    assert len(found) == len(lines)
    assert end_distances(np.array(lines), found).min(axis=1).max() <= 3


def test_a_gentle_curve_becomes_a_chain(server):
    image = cv2.circle(np.zeros((130, 700), np.uint8), (350, 910), 900, 255)
    found = trace(server, image, threshold=50)
    assert not measures.near_duplicates(found)
    covered, total = measures.count_within(image, paint(image.shape, found), 2)
    assert covered >= 0.8 * total


def test_theta_limits_the_directions(server):
    lines = [[10, 10, 190, 10], [20, 30, 140, 150], [190, 30, 190, 140]]
    image = paint((200, 200), lines)
    assert trace(server, image, theta=90).tolist() == [lines[0], lines[2]]
    for theta in (45, 0.1):
        assert trace(server, image, theta=theta).tolist() == lines


def test_rho_widens_the_band(server):
    image = np.zeros((40, 200), np.uint8)
    image[20 + np.random.default_rng(1).integers(-2, 3, 180), np.arange(10, 190)] = 255
    assert len(trace(server, image, threshold=170)) == 0
    found = trace(server, image, threshold=170, rho=5)
    assert len(found) == 1
    assert end_distances(np.array([[10, 20, 189, 20]]), found).max() <= 1


@pytest.mark.parametrize("turned", [False, True])
def test_the_longest_side_and_its_borders(server, turned):
    lines = np.array([[0, 0, 65534, 0], [1000, 8, 65534, 8]])
    image = paint((9, 65535), lines)
    expected = lines[:, [1, 0, 3, 2]] if turned else lines
    assert trace(server, image.T if turned else image).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "scene", [measures.speckled_scene, measures.stroke_scene, measures.polygon_scene]
)
def test_recall_and_precision_on_noisy_scenes(server, scene, long_run):
    recalled, precise = [], []
    for seed in range(40 if long_run else 5):
        image, lines, params = scene(np.random.default_rng(seed))
        found = find(server, image, **params)
        assert not measures.near_duplicates(found)
        matches = end_distances(lines, found) <= 3
        assert matches.sum(axis=1).max() == 1
        recalled += list(matches.any(axis=1))
        precise += list(matches.any(axis=0))
    print(f"recall {np.mean(recalled):.3f}, precision {np.mean(precise):.3f} of {len(recalled)}")
    assert np.mean(recalled) >= 0.95
    assert np.mean(precise) >= 0.95


def assert_real_lines(server, files, low=100, high=200):
    """Returns how many segments the files have."""
    following, covered, on_edges = np.zeros((3, 2), int)
    for file in files:
        grey = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE)
        edges = cv2.Canny(grey, low, high)
        found = find(server, file, low=low, high=high)
        assert found.tolist() == in_reply_order(found.tolist())
        follows = real_lines.follow_gradient(grey, found)
        assert follows.sum() >= 0.9 * len(found)
        following += [follows.sum(), len(found)]
        covered += real_lines.count_covered(grey, edges, found)
        on_edges += real_lines.count_on_edges(edges, found)
    shares = [part / whole for part, whole in (following, covered, on_edges)]
    print("follow the gradient {:.3f}, cover LSD {:.3f}, on edges {:.3f}".format(*shares))
    assert shares[1] >= 0.8
    assert shares[2] >= 0.85
    return following[1]


def test_a_generated_photo(server):
    assert assert_real_lines(server, [encode(photo(640, 480), "JPEG", quality=90)], 20, 70) > 20


def test_photos(server, images, long_run):
    paths = [images / "photos/crane.jpg", images / "photos/cannon_444.jpg"]
    if long_run:
        paths = sorted([*images.glob("bench/*.jpg"), *images.glob("photos/*.jpg")])
    assert assert_real_lines(server, [path.read_bytes() for path in paths]) > 300


def test_a_road_has_its_lines_and_a_horizon_but_no_gravel(server, images):
    found = find(server, (images / "photos/road_1080p.jpg").read_bytes())
    ours = paint((1080, 1920), found)
    left, right = (0, 958, 780, 596), (1060, 583, 1860, 911)
    horizon = (30, 492, 700, 499), (1300, 497, 1420, 511), (1620, 503, 1880, 492)
    for line, distance in [(left, 12), (right, 12), *((part, 3) for part in horizon)]:
        covered, total = measures.count_within(paint(ours.shape, [line]), ours, distance)
        assert covered >= 0.9 * total
    asphalt = np.array(
        [[100, 1079], [100, 960], [900, 600], [1000, 600], [1900, 1000], [1900, 1079]]
    )
    assert not np.any(ours & cv2.fillPoly(np.zeros_like(ours), [asphalt], 255))


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_noise_has_no_lines(server, blur, long_run):
    shape = (1080, 1920) if long_run else (360, 640)
    grain = np.random.default_rng(blur).normal(size=shape)
    grain = cv2.GaussianBlur(grain, (0, 0), blur) if blur else grain
    image = np.clip(128 + 70 * grain / grain.std(), 0, 255).astype(np.uint8)
    assert len(trace(server, cv2.Canny(image, 100, 200), threshold=40)) > 20
    assert len(find(server, image)) <= 2
    if blur == 0:
        assert len(find(server, image, min_length=0, rho=3, max_gap=50, low=0, high=0)) <= 2


def test_a_line_does_not_run_on_into_a_texture(server):
    image = noise(600, 200, 1).reshape(200, 600)
    for row in range(0, 200, 40):
        image[row : row + 20, 200:400], image[row + 20 : row + 40, 200:400] = 30, 220
    lines = np.array([[200, row, 399, row] for row in range(19, 199, 20)])
    found = find(server, image)
    found = found[np.abs(found[:, 3] - found[:, 1]) < 20]  # the bars have sides too
    assert len(found) == len(lines)
    assert np.median(end_distances(lines, found).min(axis=1)) <= 5


def test_a_chessboard_has_whole_lines(server):
    rows, columns = np.mgrid[:160, :200] // 20
    found = find(server, ((rows + columns) % 2 * 200).astype(np.uint8))
    lines = [[0, y, 199, y] for y in range(19, 159, 20)]
    lines += [[x, 0, x, 159] for x in range(19, 199, 20)]
    assert len(found) == len(lines)
    assert end_distances(np.array(lines), found).min(axis=1).max() <= 1


def test_a_dashed_stroke_is_one_segment_within_max_gap(server):
    line = np.array([[10, 10, 561, 190]])
    image = paint((220, 600), line, lineType=cv2.LINE_AA)
    image[:, (np.arange(600) - 10) % 27 >= 12] = 0
    assert len(find(server, image)) == 0
    found = find(server, image, max_gap=20)
    assert len(found) == 1
    assert end_distances(line, found).max() <= 3


@pytest.mark.parametrize("length", [30, 100, 400])
def test_the_score_counts_the_odds_against_chance(server, length):
    image = np.zeros((50, length), np.uint8)
    image[20:] = 200
    (segment,) = server.op_everywhere("segments", image, min_length=20).json()["segments"]
    false_alarms = np.log10(image.size) * 2 + np.log10(1 / 4) * length
    assert segment["score"] == pytest.approx(-false_alarms, abs=0.051)


def test_only_edges_without_gradients_need_votes_by_default(server):
    image = np.zeros((50, 60), np.uint8)
    image[20:] = 200
    assert find(server, image).tolist() == [[0, 19, 59, 19]]
    assert find(server, image, threshold=61).tolist() == []
    assert trace(server, cv2.Canny(image, 100, 200)).tolist() == []


@pytest.mark.parametrize(("depth", "allowed"), [("u8", 1), ("u16", 256), ("f32", -0.5)])
@pytest.mark.parametrize("edges", ["canny", "none"])
def test_a_mask_cuts_segments_and_adds_none(server, edges, depth, allowed):
    image = np.zeros((90, 300), np.uint8)
    image[20:60] = 200
    image = image if edges == "canny" else cv2.Canny(image, 100, 200)
    mask = np.zeros(image.shape, DTYPES[depth])
    mask[:40, 37:270] = allowed
    assert find(server, image, edges=edges, parts={"mask": mask}).tolist() == [[37, 19, 269, 19]]


def test_a_mask_of_another_size_is_named(server):
    reply = server.op("segments", noise(8, 8), parts={"mask": noise(8, 9)})
    assert reply.problem(400, "invalid_request")["param"] == "mask"


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_and_channel_count(server, depth, channels):
    def converted(levels):
        return np.dstack([levels] * channels).astype(DTYPES[depth])

    line = [[3, 5, 97, 30]]
    assert trace(server, converted(paint((37, 101), line, 1))).tolist() == line
    step = np.zeros((37, 101))
    step[20:] = 1 if depth == "f32" else np.iinfo(DTYPES[depth]).max
    assert find(server, converted(step)).tolist() == [[0, 19, 100, 19]]


def test_only_values_above_zero_are_edges(server):
    image = np.zeros((60, 100), np.float32)
    image[10::10] = np.array([np.nan, -np.inf, -1, np.inf, 1e-3])[:, np.newaxis]
    assert trace(server, image).tolist() == [[0, 40, 99, 40], [0, 50, 99, 50]]


@pytest.mark.parametrize("density", [0.3, 1])
def test_the_most_demanding_parameters_on_dense_edges(server, density):
    image = (noise(161, 123, 1) < 256 * density).astype(np.uint8)
    params = {"theta": 0.1, "min_length": 0, "threshold": 1, "max_segments": 100000}
    for extremes in ({"rho": 0.5, "max_gap": 0}, {"rho": 10, "max_gap": 1000}):
        found = trace(server, image, **params, **extremes)
        assert len(found) > 0
        assert found.min() >= 0
        assert (found.max(axis=0) < [161, 123] * 2).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("theta", 0.001),
        ("theta", "nan"),
        ("rho", 0),
        ("rho", "inf"),
        ("threshold", 0),
        ("min_length", -1),
        ("max_gap", 1e9),
        ("max_segments", 0),
        ("edges", "sobel"),
    ],
)
def test_bad_parameters_are_named(server, name, value):
    reply = server.op("segments", noise(8, 8), **{name: value})
    assert reply.problem(400, "invalid_request")["param"] == name


def test_draw_marks_the_segments_and_nothing_else(server):
    image, _, _ = measures.polygon_scene(np.random.default_rng(0), 600, 300)
    lines = paint(image.shape, find(server, image))
    picture = server.op_everywhere("segments", image, draw=True).array()
    changed = (picture != image[..., np.newaxis]).any(axis=2)
    near, total = measures.count_within(changed, lines, 3)
    assert near == total > 0
    red, green, blue = picture[lines > 0].T.astype(int)
    assert (np.minimum(red, blue) - green > 100).all()
