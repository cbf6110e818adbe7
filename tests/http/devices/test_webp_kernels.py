"""Lossy WebP from a GPU's kernels. Without a real GPU, PoCL is shown as one."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from docs.browser import Browser
from harness import Server, decode, encode, noise, photo, psnr_db
from mock_drivers import Machine

PHOTO = photo(120, 72)
DRAW = """const [source, done] = arguments, image = new Image();
    image.onerror = () => done(null);
    image.onload = () => {
        const canvas = document.createElement("canvas");
        [canvas.width, canvas.height] = [image.width, image.height];
        canvas.getContext("2d").drawImage(image, 0, 0);
        done(canvas.toDataURL().split(",")[1]);
    };
    image.src = source;"""


@pytest.fixture(scope="module")
def gpus(request, tmp_path_factory, devices):
    """A server whose every device is a GPU."""
    real = []
    if any(name.startswith("cuda") for name in devices):
        listed = request.getfixturevalue("server").get("/v1/devices").json()["devices"]
        real = [one["id"] for one in listed if one["id"] in devices and "NVIDIA" in one["name"]]
    machine = Machine(tmp_path_factory.mktemp("machine"))
    if not real:
        machine.opencl({"name": "Mock", "label": "gpu"})
    env = {} if real else machine.env
    with Server("--streams=1", devices=real or ["opencl:0"], workers=1, env=env) as server:
        yield server


def webp(server, image, **options):
    return server.op_everywhere("convert", image, format="webp", **options)


@pytest.mark.parametrize("pixels", [PHOTO, PHOTO[..., 1], PHOTO.astype(np.uint16) * 257])
def test_the_device_encodes_any_depth_and_every_gpu_gives_the_same_file(gpus, pixels):
    reply = webp(gpus, pixels)
    assert reply.ran_on("encode") == "device"
    expected = np.dstack([pixels] * 3) if pixels.ndim == 2 else PHOTO
    libwebp = psnr_db(decode(encode(expected, "WEBP", quality=88)), expected)
    assert psnr_db(decode(reply.body), expected) > libwebp - 1.5


def test_a_quality_of_a_real_photo_is_as_faithful_as_the_cpus_and_no_larger(gpus, server, images):
    with Image.open(images / "bench/flowers.jpg") as image:
        pixels = np.asarray(image.reduce(8))
    for quality in (20, 60, None):
        ours = webp(gpus, pixels, quality=quality).body
        theirs = server.op("convert", pixels, format="webp", quality=quality, exact=True).body
        assert abs(psnr_db(decode(ours), pixels) - psnr_db(decode(theirs), pixels)) < 1, quality
        assert len(ours) < len(theirs), quality


@pytest.mark.parametrize(
    "options", [{"exact": True}, {"lossless": True}, {"effort": 6}, {"max_bytes": 900}]
)
def test_libwebp_keeps_what_the_kernels_cannot_promise(gpus, server, options):
    reply = webp(gpus, PHOTO, **options)
    assert reply.ran_on("encode") == "cpu"
    assert reply.body == server.op("convert", PHOTO, format="webp", **options).body


def test_noise_takes_a_second_try(gpus):
    pixels = np.dstack([noise(160, 128, channels=1)] * 3)
    reply = webp(gpus, pixels, quality=100)
    assert reply.ran_on("encode") == "device"
    assert psnr_db(decode(reply.body), pixels) > 40


def test_alpha_and_the_profile_are_kept(gpus):
    alpha = np.clip(np.arange(120) * 3 - 40, 0, 255).astype(np.uint8) * np.ones((72, 1), np.uint8)
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, green = profile.index(b"rXYZ"), profile.index(b"gXYZ")
    profile[red], profile[green] = b"g"[0], b"r"[0]  # so that it is not sRGB
    file = encode(np.dstack([PHOTO, alpha]), "PNG", icc_profile=bytes(profile))
    reply = webp(gpus, file, quality=90, color="keep")
    assert reply.ran_on("encode") == "device"
    assert Image.open(io.BytesIO(reply.body)).info["icc_profile"] == profile
    pixels = decode(reply.body)
    assert np.array_equal(pixels[..., 3], alpha)
    assert psnr_db(pixels[alpha > 0][:, :3], PHOTO[alpha > 0]) > 30


def test_opaque_alpha_is_left_out(gpus):
    opaque = encode(np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)]), "PNG")
    assert webp(gpus, opaque, quality=70).body == webp(gpus, PHOTO, quality=70).body


def test_a_webp_is_decoded_and_encoded_again(gpus):
    file = encode(PHOTO, "WEBP", quality=95)
    reply = gpus.op_everywhere("flip", file)
    assert (reply.ran_on("decode"), reply.ran_on("encode")) == ("cpu", "device")
    assert psnr_db(decode(reply.body), decode(file)[:, ::-1]) > 30


@pytest.mark.long
def test_chromium_decodes_every_quality_and_size_as_libwebp_does(gpus):
    sizes = [(1, 1), (17, 33), (16383, 3), (3, 16383)]
    cases = [(np.resize(PHOTO, (height, width, 3)), 75) for width, height in sizes]
    cases += [(PHOTO, quality) for quality in range(1, 101)]
    driver = Browser().driver
    try:
        for pixels, quality in cases:
            file = webp(gpus, pixels, quality=quality).body
            source = f"data:image/webp;base64,{base64.b64encode(file).decode()}"
            drawn = decode(base64.b64decode(driver.execute_async_script(DRAW, source)))
            assert np.array_equal(drawn[..., :3], decode(file)), (pixels.shape, quality)
    finally:
        driver.quit()
