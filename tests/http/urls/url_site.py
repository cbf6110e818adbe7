"""Tenants that serve one folder by URL, and a client that signs as imgproxy's docs say."""

import base64
import hashlib
import hmac
import io
import itertools

from PIL import Image

from harness import encode

KEY, SALT = "6b696c6e2d6b6579", "6b696c6e2d73616c74"
ADMIN_KEY = "admin-key-for-tests"


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signed(path, key=KEY, salt=SALT, size=32):
    digest = hmac.digest(bytes.fromhex(key), bytes.fromhex(salt) + path.encode(), hashlib.sha256)
    return f"/{base64url(digest[:size])}{path}"


def tenant(name, folder, **delivery):
    usual = {
        "signing": [{"key": KEY, "salt": SALT}],
        "sources": ["local:///"],
        "local_root": str(folder),
    }
    return {"id": name, "keys": [f"{name}-key-for-these-tests"], "delivery": usual | delivery}


def config(*tenants):
    return {"admin_keys": [ADMIN_KEY], "tenants": list(tenants)}


def picture(reply):
    return Image.open(io.BytesIO(reply.expect().body))


class Site:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self._numbers = itertools.count()

    def add(self, content, name=None):
        """Stores a file, or an array as a PNG, and returns its name."""
        name = name or f"{next(self._numbers)}.bin"
        data = content if isinstance(content, bytes) else encode(content, "PNG")
        (self.folder / name).write_bytes(data)
        return name

    def at(self, path, tenant="shop", headers=None, method="GET"):
        return self.server.request(method, f"/img/{tenant}{signed(path)}", None, headers)

    def get(self, options, source, **more):
        """`source` is a file's name, or content to store first."""
        name = source if isinstance(source, str) else self.add(source)
        return self.at(f"/{options}{'/' * bool(options)}plain/local:///{name}", **more)

    def pixels(self, options, source, **more):
        return self.get(options, source, **more).array()
