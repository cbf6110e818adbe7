"""hash is the usual pHash: copies nearly share it, and other photos do not."""

import itertools
import re

import numpy as np
import pytest
from PIL import Image

from harness import DTYPES, encode, noise, photo

NEAR_BITS = 10


def phash(server, image, **params):
    digits = server.op_everywhere("hash", image, **params).json()["phash"]
    assert re.fullmatch("[0-9a-f]{16}", digits)
    return int(digits, 16)


def distance(one, other):
    return (one ^ other).bit_count()


def reference(grey):
    """Of a Pillow image."""
    thumbnail = np.asarray(grey.resize((32, 32), Image.Resampling.LANCZOS), np.float64)
    cosines = np.cos(np.pi * np.outer(np.arange(8), np.arange(32) + 0.5) / 32)
    coefficients = cosines @ thumbnail @ cosines.T
    return int.from_bytes(np.packbits(coefficients > np.median(coefficients)).tobytes(), "big")


@pytest.mark.parametrize("depth", DTYPES)
def test_a_thumbnail_has_exactly_the_reference_hash(server, depth):
    image = noise(32, 32, 1, depth)
    from_black = image.astype(np.float32) + (32768 if depth == "s16" else 0)
    assert phash(server, image) == reference(Image.fromarray(from_black))


@pytest.mark.parametrize("size", [(20, 13), (301, 203), (64, 700)])
def test_other_sizes_are_within_rounding_of_it(server, size):
    image = photo(*size)
    assert distance(phash(server, image), reference(Image.fromarray(image).convert("L"))) <= 2


@pytest.mark.parametrize("depth", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_and_channel_count(server, depth, channels):
    grey = photo(32, 32)[..., 0]
    planes = [grey] * (1 if channels < 3 else 3) + [np.full_like(grey, 255)] * (1 - channels % 2)
    scale, black = {"u8": (1, 0), "u16": (257, 0), "s16": (257, -32768), "f32": (1 / 255, 0)}[depth]
    image = (np.dstack(planes).astype(np.float64) * scale + black).astype(DTYPES[depth])
    assert phash(server, image) == reference(Image.fromarray(grey))


def test_a_narrow_range_keeps_its_precision(server):
    grey = photo(32, 32)[..., 0]
    for image in (grey.astype(np.uint16) + 1000, grey.astype(np.float32) * 1000):
        assert phash(server, image) == phash(server, grey)


@pytest.mark.parametrize("size", [(1, 1), (1, 16383), (16383, 1), (50, 40)])
def test_rounding_sets_no_bit_of_a_flat_picture(server, size):
    assert phash(server, np.full(size[::-1], 0.7, np.float32)) == 1 << 63
    assert phash(server, np.zeros(size[::-1], np.uint8)) == 0


@pytest.mark.parametrize(("value", "like"), [(np.nan, 0), (-np.inf, 0), (np.inf, 1)])
def test_a_value_that_is_not_finite_changes_only_its_own_pixel(server, value, like):
    image = photo(160, 120)[..., 0] / np.float32(255)
    image[0, :2] = 0, 1
    image[50, 70] = like
    expected = phash(server, image)
    image[50, 70] = value
    assert phash(server, image) == expected


def test_a_shape_in_alpha_is_hashed_as_it_shows(server):
    alpha = photo(32, 32)[..., 0]
    ink = np.dstack([np.zeros_like(alpha), alpha])
    assert phash(server, ink) == phash(server, 255 - alpha)
    assert phash(server, ink, background="black") == 0


def test_a_photo_is_hashed_upright(server):
    image, exif = photo(160, 120), Image.Exif()
    exif[0x0112] = 6
    turned = encode(np.rot90(image), "JPEG", quality=95, exif=exif)
    assert distance(phash(server, turned), phash(server, image)) <= 2


def copies_of(picture):
    width, height = picture.size
    yield encode(np.asarray(picture), "JPEG", quality=15)
    yield encode(np.asarray(picture.resize((width // 4, height // 4))), "JPEG", quality=60)
    yield np.asarray(picture.resize((width * 3 // 4, height // 2), Image.Resampling.BILINEAR))
    yield np.asarray(picture.point(lambda level: 30 + level * 0.8))


def assert_copies_are_near_and_others_far(server, pictures):
    hashes = [phash(server, np.asarray(picture)) for picture in pictures]
    near = [
        distance(own, phash(server, copy))
        for own, picture in zip(hashes, pictures, strict=True)
        for copy in copies_of(picture)
    ]
    far = [distance(*pair) for pair in itertools.combinations(hashes, 2)]
    print(f"copies differ by at most {max(near)} bits, and others by at least {min(far)}")
    assert max(near) <= NEAR_BITS < min(far)


def test_copies_are_near_and_others_far(server):
    assert_copies_are_near_and_others_far(
        server, [Image.fromarray(photo(320, 240, seed)) for seed in range(5)]
    )


@pytest.mark.long
def test_real_photos(server, images):
    paths = [*images.glob("bench/*.jpg"), *images.glob("photos/c*.jpg")]
    pictures = [Image.open(path).convert("RGB") for path in paths]
    assert_copies_are_near_and_others_far(server, pictures)
    errors = [
        distance(phash(server, np.asarray(picture)), reference(picture.convert("L")))
        for picture in pictures
    ]
    assert max(errors) <= 2


def test_draw_shows_the_bits(server):
    image = photo(90, 70)
    bits = np.unpackbits(np.frombuffer(phash(server, image).to_bytes(8, "big"), np.uint8))
    expected = np.kron(bits.reshape(8, 8, 1), np.full((32, 32, 3), 255))
    assert np.array_equal(server.op_everywhere("hash", image, draw=True).array(), expected)
