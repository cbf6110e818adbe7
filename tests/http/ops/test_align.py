"""`align` on pairs whose map is known, and `warp` with its result."""

import itertools

import cv2
import numpy as np
import pytest

from align_pairs import (
    Pair,
    bricks,
    hard_pairs,
    moved,
    oxford,
    page,
    read_gray,
    shrunk,
    sift_with_ransac,
    spoilt,
    view,
)
from animation_files import play, whole_frames
from format_files import display_p3_profile
from harness import decode, encode, form_parts, noise, photo, psnr_db

IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1]
ALIGN, WARP = {"op": "align", "max_features": 150}, {"op": "warp", "matrix": "align"}
SCENE = photo(128, 96)
WHOLE = moved(SCENE, view(SCENE.shape, degrees=8, zoom=1.3))
PAIR = Pair(SCENE, WHOLE.second[:80, :110], WHOLE.truth)
NEXT = {"next": PAIR.second}


def align(server, pair, **options):
    return server.op_everywhere("align", pair.first, parts={"next": pair.second}, **options).json()


def error_of(server, pair, **options):
    result = align(server, pair, **options)
    return pair.corner_error(result["matrix"] if result["found"] else None)


def gray(width, height, seed=0):
    return cv2.cvtColor(photo(width, height, seed), cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("translation", [[1, 0, -20.3], [0, 1, 7.6], [0, 0, 1]]),
        ("similarity", view(SCENE.shape, 160, 0.8)),
        ("affine", [[0.9, 0.3, -8], [-0.05, 1.1, 2], [0, 0, 1]]),
        ("homography", view(SCENE.shape, -30, 1.1, 35)),
    ],
)
def test_each_model_finds_its_motion(server, model, truth):
    pair = moved(SCENE, np.array(truth))
    result = align(server, pair, model=model, max_features=200)
    assert result["found"] and result["matches"] >= result["inliers"] > 40
    assert pair.corner_error(result["matrix"]) < 0.15 and 0 < result["rms"] < 0.4
    a, b, _, c, d, _, *last_row = result["matrix"]
    assert (last_row == [0, 0, 1]) == (model != "homography")
    assert ((a, b) == (d, -c)) == (model in ("similarity", "translation"))
    assert ((a, b) == (1, 0)) == (model == "translation")


@pytest.mark.parametrize(("depth", "step", "black"), [("u2", 1, 60000), ("f4", 2**24, 0)])
def test_samples_may_have_any_range(server, depth, step, black):
    first, second = (image.astype(depth) * step + black for image in (PAIR.first, PAIR.second))
    pair = Pair(first.astype(depth), second.astype(depth), PAIR.truth)
    assert error_of(server, pair, max_features=150) < 0.15


def test_a_model_that_cannot_hold_the_motion_finds_none(server):
    pair = moved(SCENE, view(SCENE.shape, 40))
    assert not align(server, pair, model="translation", max_features=200)["found"]


def test_hard_views_are_found(server):
    errors = {name: error_of(server, p) for name, p in hard_pairs(gray(800, 600), 200)}
    assert max(errors.values()) < 1.5, errors


def test_repeated_texture_is_not_taken_a_period_off(server):
    wall = bricks(280, 200, seed=1)
    assert error_of(server, spoilt(moved(wall, view(wall.shape, 8, 0.95, 40)))) < 0.5


def test_a_small_overlap_holds_across_the_picture(server):
    wide = gray(400, 150)
    pair = Pair(wide[:, :220], wide[:, 180:], np.array([[1, 0, -180], [0, 1, 0], [0, 0, 1]]))
    assert error_of(server, spoilt(pair)) < 0.5


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (gray(160, 120, 1), gray(160, 120, 2)),
        (SCENE, SCENE[:, ::-1]),
        (noise(90, 70, 1, seed=1), noise(90, 70, 1, seed=2)),
        (page(300, 200, 3), page(300, 200, 4)),
        (bricks(150, 120, 1), bricks(150, 120, 2)),
        (SCENE, np.zeros((1, 16383), np.uint8)),
        (np.zeros((1, 1), np.uint8), SCENE),
    ],
    ids=["photos", "mirror", "noise", "pages", "walls", "line", "dot"],
)
def test_unrelated_pictures_are_not_found(server, first, second):
    result = align(server, Pair(first, second, np.eye(3)))
    assert (result["found"], result["matrix"], result["inliers"]) == (False, IDENTITY, 0)


def test_a_mask_picks_one_of_two_motions(server):
    wide = gray(220, 100)
    first, second = wide[:, 10:210], np.hstack([wide[:, 5:130], wide[:, 143:218]])
    mask = np.zeros_like(first)
    mask[:, 135:] = 255
    for masking, shift in (({}, 5), ({"mask": mask}, -8)):
        parts = {"next": second, **masking}
        result = server.op_everywhere("align", first, parts=parts, model="translation").json()
        assert result["matrix"][2] == pytest.approx(shift, abs=0.05)


def test_draw_outlines_next_and_rings_the_inliers(server):
    parts = {"next": SCENE[20:80, 30:110]}
    drawn = server.op_everywhere("align", SCENE, parts=parts, max_features=60, draw=True).array()
    rows, columns = np.nonzero((drawn == (255, 225, 40)).all(axis=2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (20, 79, 30, 109)
    rows, columns = np.nonzero((drawn == (60, 255, 90)).all(axis=2))
    assert len(rows) > 50 and rows.min() > 15 and columns.min() > 25


@pytest.mark.parametrize("kind", ["npy", "JPEG", "Display P3"])
def test_warp_uses_the_very_matrix_that_is_reported(server, kind):
    first, second = SCENE, PAIR.second
    if kind == "JPEG":
        first, second = (encode(image, "JPEG", quality=95) for image in (first, second))
    elif kind == "Display P3":
        first = encode(first, "PNG", icc_profile=display_p3_profile())
    options = {"format": "npy", "color": "srgb"}
    (result,) = server.pipeline([ALIGN], first, {"next": second}, color="srgb").json()["results"]
    reply = server.pipeline_everywhere([ALIGN, WARP], first, {"next": second}, **options)
    by_hand = server.op("warp", first, matrix=result["matrix"], width=110, height=80, **options)
    assert np.array_equal(reply.array(), by_hand.array())
    assert reply.headers["Kiln-Transform"] == by_hand.headers["Kiln-Transform"]
    assert psnr_db(reply.array(), PAIR.second) > 28


def test_steps_go_before_between_and_after(server):
    ops = [{"op": "flip"}, ALIGN, {"op": "gray"}, WARP, {"op": "crop", "width": 90, "x": 0, "y": 0}]
    expected = cv2.cvtColor(PAIR.second, cv2.COLOR_RGB2GRAY)[:, ::-1][:, :90]
    assert psnr_db(server.pipeline_everywhere(ops, SCENE, NEXT).array().squeeze(), expected) > 35

    (again,) = server.pipeline([ALIGN, WARP, ALIGN], SCENE, NEXT).json()["results"]
    assert again["matrix"] == pytest.approx(IDENTITY, abs=0.05) and again["found"]
    assert server.pipeline([ALIGN, WARP | {"width": 50}], SCENE, NEXT).array().shape == (80, 50, 3)


@pytest.mark.parametrize("shared", [True, False])
def test_outputs_share_one_alignment(server, shared):
    outputs = [
        {"name": "motion", "ops": [] if shared else [ALIGN]},
        {"name": "aligned", "ops": [WARP]},
        {"name": "small", "ops": [WARP, {"op": "resize", "width": 55}]},
    ]
    parts = {"outputs": outputs, **NEXT, **({"ops": [ALIGN]} if shared else {})}
    files = form_parts(server.job("/v1/pipeline", SCENE, parts=parts))
    assert files["motion"].body == server.pipeline([ALIGN], SCENE, NEXT).expect().body
    assert files["aligned"].body == server.pipeline([ALIGN, WARP], SCENE, NEXT).expect().body
    assert decode(files["small"].body).shape == (40, 55, 3)


def test_a_result_that_outgrows_its_grant_keeps_the_alignment(server):
    """The size of `next` is not known to the first plan, so the job starts again with more."""
    large = np.pad(PAIR.second, ((0, 300), (0, 300), (0, 0)), "edge")
    deep = [WARP, {"op": "pyr_up", "levels": 2}, {"op": "crop", "width": 9, "height": 9}]
    outputs = [{"name": "motion"}, {"name": "large", "ops": deep}]
    parts = {"ops": [ALIGN], "outputs": outputs, "next": large}
    image = np.float32(np.dstack([SCENE, SCENE[..., 0]]) / 255)
    files = form_parts(server.job("/v1/pipeline", image, parts=parts))
    assert b'"found":true' in files["motion"].body
    assert decode(files["large"].body).shape == (9, 9, 4)


@pytest.mark.parametrize("first_steps", [[], [{"op": "equalize"}]])
def test_every_frame_moves_as_the_first_does(server, first_steps):
    opaque = np.full(SCENE.shape[:2], 255, np.uint8)
    frames = [np.dstack([image, opaque]) for image in (SCENE, SCENE[::-1])]
    file = whole_frames("png", frames)
    outputs = [{"name": "motion", "ops": [*first_steps, ALIGN]}, {"name": "all", "ops": [WARP]}]
    files = form_parts(server.job("/v1/pipeline", file, parts={"outputs": outputs, **NEXT}))
    played = play(files["all"].body).frames
    assert len(played) == 2
    for frame, source in zip(played, frames, strict=True):
        expected = cv2.warpPerspective(source, PAIR.truth, (110, 80))
        assert psnr_db(frame[..., :3], expected[..., :3]) > 35


def test_warp_fails_if_nothing_was_found(server):
    reply = server.pipeline([ALIGN, WARP], SCENE, {"next": photo(128, 96, seed=1)})
    assert "'align' found no transform" in reply.problem(422, "invalid_image")["detail"]


@pytest.mark.parametrize(
    ("ops", "cause"),
    [
        ([WARP, ALIGN], "no such step comes before"),
        ([ALIGN, {"op": "resize", "width": 64}, WARP], "another size or place"),
        ([ALIGN, {"op": "trim"}, WARP], "another size or place"),
        ([ALIGN, WARP, WARP], "another size or place"),
        ([ALIGN, {"op": "blur"}], "none uses its result"),
        ([{"op": "corners"}, ALIGN, WARP], "follows the analysis 'corners'"),
        ([ALIGN, WARP | {"quad": [0, 0, 9, 0, 9, 9, 0, 9]}], "not both"),
        ([{"op": "crop", "x": 120, "y": 0, "width": 8}, ALIGN], "Part 'next': x is 120"),
    ],
)
def test_steps_that_cannot_work_are_refused(server, ops, cause):
    problem = server.pipeline(ops, SCENE, NEXT).problem(400, "invalid_request")
    assert cause in problem["detail"]


@pytest.mark.long
def test_oxford_sequences(server, images):
    pairs = dict(oxford(images.parent / "vision"))
    if not pairs:
        pytest.skip("needs a folder 'vision' beside the test images")
    ours = np.array([error_of(server, pair) for pair in pairs.values()])
    theirs = np.array([p.corner_error(sift_with_ransac(p.first, p.second)) for p in pairs.values()])
    print(*(f"{n}: {a:.2f}, OpenCV {b:.2f}" for n, a, b in zip(pairs, ours, theirs, strict=True)))
    for pixels, share in ((3, 0.6), (10, 0.8)):
        assert np.mean(ours < pixels) >= max(share, np.mean(theirs < pixels))


@pytest.mark.long
@pytest.mark.parametrize("width", [320, 800, 1920])
def test_hard_views_of_photos_against_opencv(server, images, width):
    errors = {}
    for path in sorted(images.glob("photos/*.jpg")):
        scene = read_gray(path)
        scene = shrunk(scene, min(4 * width, scene.shape[1]))
        for kind, pair in hard_pairs(scene, width) if scene.shape[1] >= width else ():
            theirs = pair.corner_error(sift_with_ransac(pair.first, pair.second))
            errors.setdefault(kind, []).append((error_of(server, pair), theirs))
    for kind, both in errors.items():
        print(width, kind, np.round(np.transpose(both), 2).tolist())
    for kind, both in errors.items():
        ours, theirs = np.sum(np.array(both) < 3, axis=0)
        assert ours >= theirs, kind


@pytest.mark.long
@pytest.mark.parametrize("model", ["homography", "similarity", "translation"])
def test_no_two_photos_are_found(server, images, model):
    paths = [*images.glob("bench/*.jpg"), *images.parent.glob("vision/*/img1.png")]
    paths += [images / f"photos/{n}.jpg" for n in ("crane", "cannon_444", "city_progressive")]
    photos = {path: shrunk(read_gray(path), 640) for path in paths}
    for first, second in itertools.combinations(photos, 2):
        pair = Pair(photos[first], photos[second], np.eye(3))
        assert not align(server, pair, model=model)["found"], (first, second)
