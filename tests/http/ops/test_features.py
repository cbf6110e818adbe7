"""`features`, against drawn spots of known place and size, and against itself when turned."""

import cv2
import numpy as np
import pytest

from align_pairs import moved, project, view
from harness import encode, photo

SCENE = cv2.cvtColor(photo(160, 120), cv2.COLOR_RGB2GRAY)


def find(server, image, **options):
    return server.op_everywhere("features", image, **options).json()["features"]


def column(features, *names):
    return np.array([[feature[name] for name in names] for feature in features]).squeeze()


def spot(width, height, x, y, sigma):
    rows, columns = np.ogrid[:height, :width]
    bell = np.exp(-((columns - x) ** 2 / 2 / sigma**2)) * np.exp(-((rows - y) ** 2 / 2 / sigma**2))
    return np.rint(40 + 200 * bell).astype(np.uint8)


@pytest.mark.parametrize(
    ("width", "height", "x", "y", "sigma"),
    [
        (64, 48, 30.3, 20.8, 2.5),
        (64, 48, 31.5, 23.5, 4),  # between four equal pixels
        (200, 150, 90.2, 70.6, 14),
        pytest.param(1200, 900, 700.4, 300.7, 6, marks=pytest.mark.long),
        pytest.param(4100, 2500, 3000.4, 1300.7, 12, marks=pytest.mark.long),
    ],
)
def test_a_spot_is_found_at_its_place_and_size(server, width, height, x, y, sigma):
    for picture in (image := spot(width, height, x, y, sigma), 255 - image):
        best = find(server, picture, max_features=1)[0]
        assert (best["x"], best["y"]) == pytest.approx((x, y), abs=0.04 * sigma)
        # The lower of the two Gaussians, which lie a sixth of an octave on either side of sigma.
        assert best["size"] == pytest.approx(2 * sigma * 2 ** (-1 / 6), rel=0.06)
        contrast = 200 / 255 * (2 ** (1 / 3) - 1) / (2 ** (1 / 3) + 1)
        assert best["score"] == pytest.approx(contrast * best["size"] ** 0.5, rel=0.08)


@pytest.mark.parametrize("degrees", [0, 30, 135, 260])
def test_the_angle_is_the_gradients(server, degrees):
    rows, columns = np.mgrid[-24:24, -24:24]
    ramp = columns * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees))
    picture = np.float32(0.5 + 0.015 * ramp + 0.01 * np.exp(-(rows**2 + columns**2) / 18))
    angle = find(server, picture, max_features=1)[0]["angle"]
    assert 0 <= angle < 360
    assert abs((angle - degrees + 180) % 360 - 180) < 3


def test_descriptors_match_across_a_turn_and_a_zoom(server):
    pair = moved(SCENE, view(SCENE.shape, degrees=70, zoom=1.4))
    first, second = (find(server, image, max_features=200) for image in (pair.first, pair.second))
    described = [np.float32(column(found, "descriptor")) for found in (first, second)]
    assert described[0].shape == (200, 128)
    assert np.linalg.norm(described[0], axis=1) == pytest.approx(512, abs=4)
    nearest = cv2.BFMatcher().knnMatch(*described, k=2)
    clear = [best for best, other in nearest if best.distance < 0.7 * other.distance]
    starts, ends = [first[m.queryIdx] for m in clear], [second[m.trainIdx] for m in clear]
    misses = project(pair.truth, column(starts, "x", "y")) - column(ends, "x", "y")
    assert len(clear) > 50
    assert np.mean(np.linalg.norm(misses, axis=1) < 1) > 0.9
    assert np.median(column(ends, "size") / column(starts, "size")) == pytest.approx(1.4, abs=0.03)
    turns = (column(ends, "angle") - column(starts, "angle")) % 360
    assert np.median(turns) == pytest.approx(70, abs=1)


def test_the_limit_keeps_the_strongest(server):
    small = SCENE[:50, :60]
    whole = server.op_everywhere("features", small).json()
    scores = column(whole["features"], "score")
    assert not whole["truncated"] and np.all(np.diff(scores) <= 0)
    for limit in (1, 33, len(scores) - 1, len(scores)):
        cut = server.op_everywhere("features", small, max_features=limit).json()
        assert cut["features"] == whole["features"][:limit]
        assert cut["truncated"] == (limit < len(scores))


def test_a_mask_keeps_just_the_features_under_it(server):
    small = SCENE[:50, :60]
    mask = np.zeros_like(small)
    mask[:, 30:] = 1
    expected = [feature for feature in find(server, small) if feature["x"] >= 29.5]
    assert find(server, small, parts={"mask": mask}) == expected != []
    wrong_size = server.op("features", small, parts={"mask": mask[1:]})
    assert wrong_size.problem(400, "invalid_request")["param"] == "mask"


def test_depth_channels_and_exif_do_not_move_features(server):
    small = SCENE[:50, :60]
    expected = column(find(server, small, max_features=20), "x", "y", "size", "score")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"
    for image in (
        np.dstack([small, small[::-1]]),
        np.dstack([small] * 3).astype(np.uint16) * 257,
        (np.dstack([small] * 4).astype(np.int32) * 257 - 32768).astype(np.int16),
        np.float32(small / 255),
        encode(np.rot90(small), "PNG", exif=exif),
    ):
        found = column(find(server, image, max_features=20), "x", "y", "size", "score")
        assert found == pytest.approx(expected, abs=0.01)


def test_odd_floats_leave_the_other_features_alone(server):
    image = np.float32(SCENE / 255)
    near = [(f["x"], f["y"]) for f in find(server, image) if f["x"] > 100 and f["size"] < 5]
    image[[10, 40, 70, 100], 8] = np.nan, np.inf, -3e38, 1e-40
    found = find(server, image)
    assert set(near) <= {(feature["x"], feature["y"]) for feature in found} and near
    assert np.isfinite(np.float64(column(found, "x", "y", "size", "angle", "score"))).all()


@pytest.mark.parametrize("shape", [(1, 1), (16383, 1), (1, 16383), (40, 50)])
def test_plain_and_thin_images_have_none(server, shape):
    assert find(server, np.full(shape, 90, np.uint8)) == []


def test_draw_circles_a_feature_at_its_size(server):
    picture = spot(200, 150, 90, 70, 14)
    drawn = server.op_everywhere("features", picture, max_features=1, draw=True).array()
    rows, columns = np.nonzero(np.int16(drawn[..., 1]) - drawn[..., 0] > 100)
    radii = np.hypot(columns - 90, rows - 70)
    assert (np.median(radii), radii.max()) == pytest.approx((12.5, 13), abs=1)
    assert radii.min() < 2
