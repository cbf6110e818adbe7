"""JPEG in and out: libjpeg-turbo's pixels on every device, from the kernels where they apply."""

import io
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from harness import decode, encode, photo, psnr_db

SAMPLINGS = ["grey", "4:4:4", "4:2:2", "4:2:0"]
SIZES = [(1, 1), (8, 8), (17, 33), (250, 131)]
END_OF_IMAGE = b"\xff\xd9"


def make_jpeg(pixels, sampling="4:2:0", **options):
    if sampling == "grey":
        return encode(pixels[..., 1], "JPEG", **options)
    return encode(pixels, "JPEG", subsampling=sampling, **options)


def resampled(jpeg, across, down):
    """Pillow writes neither 4:4:0 nor 4:1:1, but 4:2:2 and 4:2:0 have as many blocks in an MCU. So
    a file with a new header, for 33x17 pixels and as many MCUs, is a valid picture of that kind."""
    frame = jpeg.index(b"\xff\xc0")
    header = struct.pack(">HHBBB", 17, 33, 3, 1, across << 4 | down)
    return jpeg[: frame + 5] + header + jpeg[frame + 12 :]


def scan_of(jpeg):
    return jpeg[jpeg.index(b"\xff\xda") :]


def codec_of(device):
    return "cpu" if device.startswith("cpu:") else "device"


def check_thumbnail(server, device, jpeg, width):
    actual = server.op("resize", jpeg, width=width, format="npy", device=device).array()
    expected = Image.open(io.BytesIO(jpeg)).resize(actual.shape[1::-1], Image.Resampling.LANCZOS)
    assert actual.shape[1] == width
    assert psnr_db(actual, np.asarray(expected)) >= 38


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_decodes_to_libjpeg_turbos_pixels(server, device, sampling):
    for size in SIZES:
        for options in [{"quality": 30}, {"quality": 97, "optimize": True}]:
            jpeg = make_jpeg(photo(*size), sampling, **options)
            reply = server.op("convert", jpeg, format="npy", device=device)
            assert np.array_equal(reply.array(), decode(jpeg)), (size, options)
            assert reply.ran_on("decode") == codec_of(device), (size, options)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_jpeg_to_jpeg_is_the_same_file_everywhere(server, sampling):
    jpeg = make_jpeg(photo(401, 299), sampling, quality=90)
    for name, params in [("flip", {"quality": 100}), ("resize", {"width": 97, "exact": True})]:
        reply = server.op_everywhere(name, jpeg, **params)
        assert reply.headers["Content-Type"] == "image/jpeg"


def test_exact_resizes_the_fully_decoded_picture(server):
    jpeg = make_jpeg(photo(401, 299), quality=90)
    from_jpeg = server.op_everywhere("resize", jpeg, width=50, exact=True, format="npy")
    assert np.array_equal(from_jpeg.array(), server.op("resize", decode(jpeg), width=50).array())


def test_a_thumbnail_is_decoded_and_encoded_on_its_device(server, device):
    reply = server.op("resize", make_jpeg(photo(480, 270)), width=160, device=device)
    assert reply.array().shape == (90, 160, 3)
    assert (reply.ran_on("decode"), reply.ran_on("encode")) == (codec_of(device),) * 2


def test_progressive_is_decoded_on_its_device(server, device):
    jpeg = make_jpeg(photo(64, 48), progressive=True)
    reply = server.op("convert", jpeg, format="npy", device=device)
    assert np.array_equal(reply.array(), decode(jpeg))
    assert reply.ran_on("decode") == codec_of(device)


def test_a_progression_that_the_kernels_decline_or_doubt_is_decoded_on_the_cpu(server, device):
    whole = make_jpeg(photo(64, 48), quality=100, progressive=True)
    steps = whole.index(b"\xff\xdb") + 5
    unfinished = whole[: whole.rindex(b"\xff\xc4")] + b"\xff\xd9"
    swollen = whole[:steps] + b"\xff" * 64 + whole[steps + 64 :]
    for jpeg in (unfinished, swollen):
        parts = {"overlay": whole}  # which stays on the device
        reply = server.op_everywhere("overlay", jpeg, parts=parts, x=32, format="npy")
        assert reply.array().shape == (48, 64, 3)
        assert np.array_equal(reply.array()[:, 32:], decode(whole)[:, :32])
        assert server.op("convert", jpeg, device=device).ran_on("decode") == "cpu"


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_thumbnails_are_close_to_pillows(server, device, sampling):
    jpeg = make_jpeg(photo(961, 541), sampling, quality=90)
    for width in (640, 320, 200, 50):
        check_thumbnail(server, device, jpeg, width)


def test_thumbnails_of_photos_are_close_to_pillows(server, device, images, long_run):
    paths = sorted(images.glob("bench/*.jpg"))
    assert paths
    for path in paths:
        for width in (960, 640, 480, 240, 100) if long_run else (640,):
            check_thumbnail(server, device, path.read_bytes(), width)


def stripes(width, height):
    colours = np.array([(250, 20, 20), (20, 250, 20), (20, 20, 250)], np.uint8)
    return np.tile(colours[np.arange(width) // 3 % 3], (height, 1, 1))


def test_every_kind_decodes_beside_a_damaged_file(server, device):
    files = [
        make_jpeg(stripes(33, 17), sampling, progressive=progressive)
        for sampling in SAMPLINGS
        for progressive in (False, True)
    ]
    files.append(resampled(make_jpeg(stripes(5 * 16, 2 * 8), "4:2:2"), across=1, down=2))
    files.append(resampled(make_jpeg(stripes(2 * 16, 3 * 16), "4:2:0"), across=4, down=1))
    whole = make_jpeg(stripes(33, 17))
    damaged = whole[: -len(scan_of(whole)) // 2]

    with ThreadPoolExecutor(len(files) + 1) as pool:
        refusal, *replies = pool.map(
            lambda file: server.op("convert", file, format="npy", device=device), [damaged, *files]
        )
    refusal.problem(422, "invalid_image")
    for file, reply in zip(files, replies, strict=True):
        assert reply.array().shape[:2] == (17, 33)
        assert np.array_equal(reply.array(), decode(file))


def test_half_a_file_never_shows_another_tenants_picture(start_server, devices):
    """With one worker, the half file gets the very buffers that held the photo."""
    tenants = [{"id": name, "keys": [f"key-of-the-tenant-{name}"]} for name in ("a", "b")]
    server = start_server(devices=devices, workers=1, config={"tenants": tenants})
    owner, stranger = (server.with_key(tenant["keys"][0]) for tenant in tenants)
    private, other = (make_jpeg(photo(320, 240, seed)) for seed in (1, 2))
    half = other[: len(other) // 2]

    for device in devices:
        for name, params in [("convert", {"format": "npy"}), ("resize", {"width": 100})]:
            for damaged in (half, half + END_OF_IMAGE):
                owner.op(name, private, device=device, **params).expect()
                stranger.op(name, damaged, device=device, **params).problem(422, "invalid_image")
        whole = stranger.op("convert", other, format="npy", device=device)
        assert np.array_equal(whole.array(), decode(other))
