import numpy as np
import pytest

from harness import Server, encode, photo
from url_site import KEY, SALT, Site, config, tenant


@pytest.fixture(scope="session")
def site(tmp_path_factory, devices):
    """Its watermark is 8 by 4 pixels of red, and cat.jpg is 200 by 100. It has one device, as a URL
    cannot name one and the tests compare replies."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "cat.jpg").write_bytes(encode(photo(200, 100), "JPEG"))
    (folder / "mark.png").write_bytes(encode(np.full((4, 8, 3), (255, 0, 0), np.uint8), "PNG"))
    presets = {"thumb": "rs:fill:20:20", "wide": "pr:thumb:wide/w:40", "moving": "maf:3"}
    mark = str(folder / "mark.png")
    pairs = [{"key": "00", "salt": "01"}, {"key": KEY, "salt": SALT}]
    tenants = [
        tenant("shop", folder, presets=presets, watermark=mark, hosts=["img.shop.example"]),
        tenant("free", folder, allow_security_options=True, ttl_seconds=0),
        tenant("auto", folder, auto_formats=["webp", "avif"], client_hints=True),
        tenant("firm", folder, enforced_formats=["webp"], watermark=mark, watermark_opacity=0.5),
        tenant("short", folder, signing=pairs, signature_bytes=8, trusted_signatures=["friend"]),
        tenant("only", folder, presets=presets | {"default": "f:png/h:30"}, only_presets=True),
        tenant("open", folder, signing=None, allow_unsigned=True, allowed_options=["w"]),
        tenant("keyless", folder, signing=None),
        tenant(
            "based",
            folder,
            base_url="local:///",
            url_replacements={"old://*/*/": "local:///${2}${1}"},
            base64_includes_filename=True,
            hosts=["based.example"],
            path_prefix="/img",
            preferred_formats=["webp"],
            progressive=True,
            palette=True,
        ),
    ]
    with Server(devices=devices[:1], config=config(*tenants)) as server:
        yield Site(server, folder)
