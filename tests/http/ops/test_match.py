"""match gives the peaks of the normalised correlation, as float64 and OpenCV do."""

import cv2
import numpy as np
import pytest

from format_files import display_p3_profile
from harness import DTYPES, encode, noise, photo

TOLERANCE = 1e-4


def match(server, image, template, **params):
    reply = server.op_everywhere("match", image, parts={"template": template}, **params).json()
    return [(found["x"], found["y"], found["score"]) for found in reply["matches"]]


def places(matches):
    return [(x, y) for x, y, _ in matches]


def grey_photo(width, height, seed=0):
    return cv2.cvtColor(photo(width, height, seed), cv2.COLOR_RGB2GRAY)


def exact_scores(image, template):
    """With 0 where the image is flat."""
    image, template = (
        each.astype(np.float64) - each.mean(dtype=np.float64) for each in (image, template)
    )
    rows, columns = np.subtract(image.shape, template.shape) + 1

    def correlate(values, weights):
        product = np.fft.rfft2(values) * np.fft.rfft2(weights, image.shape).conj()
        return np.fft.irfft2(product, image.shape)[:rows, :columns]

    ones = np.ones(template.shape)
    spread = correlate(image**2, ones) - correlate(image, ones) ** 2 / ones.size
    spread[spread < 1e-6 * image.var() * ones.size] = np.inf
    return correlate(image, template) / np.sqrt(spread * np.square(template).sum())


def assert_exact(server, image, template):
    """Every match has its true score and is a peak, and every clear peak is a match."""
    found = match(server, image, template, min_score=0, max_matches=100000)
    assert found == sorted(found, key=lambda each: (-each[2], each[1], each[0]))
    scores = exact_scores(image, template)
    x, y = np.array(places(found)).T
    error = np.abs(scores[y, x] - [score for _, _, score in found]).max()
    assert error <= TOLERANCE
    reach = np.maximum(np.array(template.shape) // 2, 2)
    best_near = cv2.dilate(scores, np.ones(2 * reach + 1, np.uint8))
    assert (best_near - scores)[y, x].max() <= TOLERANCE
    for row, column in np.argwhere((scores == best_near) & (scores > TOLERANCE)).tolist():
        top, left = np.maximum([row, column] - reach, 0)
        near = scores[top : row + reach[0] + 1, left : column + reach[1] + 1]
        assert (column, row) in places(found) or np.sum(near > near.max() - TOLERANCE) > 1
    return error


@pytest.mark.parametrize(
    ("size", "template_size"),
    [
        ((61, 47), (3, 3)),
        ((333, 201), (16, 9)),
        ((333, 201), (65, 64)),
        ((300, 130), (290, 3)),
        ((130, 257), (129, 200)),
        ((64, 32), (64, 32)),
        ((16383, 1), (40, 1)),
        ((1, 16383), (1, 40)),
    ],
)
def test_scores_and_peaks_are_those_of_float64(server, size, template_size):
    image = grey_photo(*size)
    template = image[-template_size[1] :, -template_size[0] :] // 2 + noise(*template_size, 1) // 32
    assert_exact(server, image, template)


def test_faint_detail_beside_full_contrast_keeps_the_tolerance(server):
    image = noise(300, 200, 1, "u16") // 25 + 62000
    image[:, :150] = noise(150, 200, 1, "u16") // 32768 * 65535
    assert image[:, 150:].std() > image.std() / 100
    assert_exact(server, image, image[50:70, 200:230])


def test_a_dim_scene_is_searched_beside_a_saturated_area(server):
    image = (grey_photo(200, 120) // 8).astype(np.uint16) + 100
    image[:, 140:] = 65535
    template = image[50:80, 40:80]
    assert template.std() < image.std() / 3000
    assert match(server, image, template)[0] == pytest.approx((40, 50, 1), abs=0.002)


@pytest.mark.long
@pytest.mark.parametrize("side", [8, 64, 300, 1000])
def test_photos(server, images, side):
    for name in ("dunes", "road", "ultrahdr"):
        image = cv2.imread(str(images / f"bench/{name}.jpg"), cv2.IMREAD_GRAYSCALE)
        template = image[1080 - side :, 300 : 300 + side]
        scores = exact_scores(image, template)
        found = match(server, image, template, min_score=0.2, max_matches=100000)
        assert found[0][2] == 1
        faint = image.std() / 100
        clear = [m for m in found[:500] if image[m[1] :, m[0] :][:side, :side].std() > faint]
        error = max(abs(scores[y, x] - score) for x, y, score in clear)
        print(f"{name}: {error:.1e}")
        assert error <= TOLERANCE


def test_it_agrees_with_opencv_on_colour(server):
    image = photo(200, 150)
    template = cv2.GaussianBlur(image[40:75, 120:160], (0, 0), 1)
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (image, template))
    _, best, _, place = cv2.minMaxLoc(cv2.matchTemplate(*greys, cv2.TM_CCOEFF_NORMED))
    assert match(server, image, template)[0] == pytest.approx((*place, best), abs=TOLERANCE)


def stamped():
    """Four copies of a stamp in other lights, of which two touch and two are in corners."""
    stamp = noise(20, 14, 1) // 4
    image = np.full((90, 150), 77, np.uint8)
    copies = [(0, 0), (50, 30), (70, 30), (130, 76)]
    for gain, (x, y) in zip((1, 3, 2, 1), copies, strict=True):
        image[y : y + 14, x : x + 20] = gain * stamp + x // 2
    return image, stamp, copies


def test_each_copy_is_found_once_in_any_light(server):
    image, stamp, copies = stamped()
    assert match(server, image, stamp) == [(x, y, 1) for x, y in copies]
    assert places(match(server, image, stamp, min_score=1)) == copies
    assert match(server, image, 255 - stamp) == []


@pytest.mark.parametrize("most", [3, 4])
def test_max_matches(server, most):
    image, stamp, copies = stamped()
    reply = server.op_everywhere("match", image, parts={"template": stamp}, max_matches=most).json()
    assert [(found["x"], found["y"]) for found in reply["matches"]] == copies[:most]
    assert reply["truncated"] == (most < len(copies))


@pytest.mark.parametrize("size", [(1, 1), (9, 7)])
def test_nothing_flat_matches(server, size):
    flat = np.full(size[::-1], 0.3, np.float32)
    assert match(server, noise(30, 20), flat, min_score=0) == []
    assert match(server, flat, noise(*size), min_score=0) == []


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_and_channel_count(server, depth, channels):
    image = noise(37, 29, channels, depth)
    assert match(server, image, image[5:16, 21:]) == [(21, 5, 1)]


@pytest.mark.parametrize(
    ("dtype", "lowest", "step"),
    [
        ("u16", 60000, 1),
        ("s16", -100, 1),
        ("f32", -3e38, 2e36),
        ("f32", 1000, 1),
        ("f32", 0, 1e-20),
    ],
)
def test_the_range_of_the_values_does_not_matter(server, dtype, lowest, step):
    image = grey_photo(80, 60)
    deep = (lowest + step * image.astype(np.float64)).astype(DTYPES[dtype])
    assert match(server, deep, image[20:40, 30:55])[0] == (30, 20, 1)


def test_nan_and_infinity_spoil_only_their_own_places(server):
    image = noise(80, 60, 1, "f32")
    image[3, 4], image[50, 70], image[55, 9] = np.nan, np.inf, -np.inf
    assert match(server, image, image[20:40, 30:55]) == [(30, 20, 1)]


def test_both_files_are_upright_and_earlier_steps_spare_the_template(server):
    image = photo(160, 120)
    turned = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"
    files = [
        encode(np.rot90(each), "JPEG", quality=95, exif=turned)
        for each in (image, image[30:70, 90:140])
    ]
    assert match(server, *files)[0] == pytest.approx((90, 30, 1), abs=0.01)
    steps = [{"op": "crop", "x": 50, "y": 10, "width": 100, "height": 100}, {"op": "match"}]
    reply = server.pipeline_everywhere(steps, files[0], {"template": files[1]}).json()
    assert [reply["results"][0]["matches"][0][axis] for axis in "xy"] == [40, 20]


def test_a_template_that_is_a_jpeg_gives_its_luma_too(server):
    file = encode(noise(40, 30) // 128 * 255, "JPEG", quality=60, subsampling=0)
    assert match(server, file, file) == [(0, 0, 1)]


def test_a_conversion_to_srgb_takes_in_the_template(server):
    image = noise(60, 40)
    files = [
        encode(each, "PNG", icc_profile=display_p3_profile())
        for each in (image, image[9:29, 30:50])
    ]
    assert match(server, *files, color="srgb") == [(30, 9, 1)]


@pytest.mark.parametrize("parts", [{"template": noise(9, 2)}, {"template": noise(2, 9)}, None])
def test_a_template_that_is_missing_or_too_large_is_named(server, parts):
    reply = server.op("match", noise(8, 8), parts=parts)
    assert reply.problem(400, "invalid_request")["param"] == "template"


def test_draw_frames_the_matches_and_nothing_else(server):
    image, stamp, _ = stamped()
    image[:14], image[76:], image[:, 70:] = 77, 77, 77
    picture = server.op_everywhere("match", image, parts={"template": stamp}, draw=True).array()
    rows, columns = np.nonzero((picture != image[..., np.newaxis]).any(axis=2))
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx(
        [47, 27, 72, 46], abs=1
    )
    assert picture[29, 60].tolist() == [255, 220, 0]
    assert (picture[34:40, 54:66] == image[34:40, 54:66, np.newaxis]).all()
