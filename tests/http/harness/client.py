"""A client for Kiln's API. Each request has its own connection, so threads can share a client."""

import http.client
import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np

from .images import Array, decode, to_npy

TIMEOUT_S = 120  # a cold kernel cache under sanitizers is slow


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def __repr__(self) -> str:
        return f"<{self.status} {self.headers['Content-Type']} {self.body[:400]!r}>"

    def expect(self, status: int = 200) -> "Reply":
        if self.status != status:
            raise AssertionError(f"expected status {status}, got {self!r}")
        return self

    def json(self, status: int = 200) -> Any:
        return json.loads(self.expect(status).body)

    def array(self) -> Array:
        """The pixels of a 200 reply, in npy or any format that Pillow reads."""
        return decode(self.expect().body)

    def problem(self, status: int, code: str) -> Any:
        """Requires this error, and returns its fields."""
        fields = self.json(status)
        is_problem = self.headers.get_content_type() == "application/problem+json"
        if not is_problem or fields.get("code") != code or not fields.get("detail"):
            raise AssertionError(f"expected the problem {code}, with a detail, got {self!r}")
        return fields

    def ran_on(self, stage: str) -> str | None:
        """Where Server-Timing says that "decode" or "encode" ran: "device" or "cpu"."""
        found = re.search(rf'\b{stage};[^,]*desc="?(\w+)', self.headers.get("Server-Timing", ""))
        return found[1] if found else None


def as_bytes(value: Any) -> bytes:
    """Arrays travel as npy, bytes and text as they are, and anything else as JSON."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray):
        return to_npy(value)
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def multipart(parts: Mapping[str, Any] | Sequence[tuple[str, Any]]) -> tuple[bytes, str]:
    """Returns a form's body and its Content-Type. Arrays and bytes are sent as files. A list of
    pairs can repeat a name."""
    boundary = uuid.uuid4().hex
    chunks = []
    for name, value in parts.items() if isinstance(parts, Mapping) else parts:
        filename = f'; filename="{name}"' if isinstance(value, (bytes, np.ndarray)) else ""
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'
        chunks += [head.encode(), as_bytes(value), b"\r\n"]
    chunks.append(f"--{boundary}--\r\n".encode())
    return b"".join(chunks), f"multipart/form-data; boundary={boundary}"


def with_query(path: str, params: Mapping[str, Any]) -> str:
    """Leaves out parameters that are None, and joins sequences with commas."""

    def text(value: Any) -> str:
        if isinstance(value, (list, tuple)):
            return ",".join(map(text, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    query = urlencode({name: text(value) for name, value in params.items() if value is not None})
    return f"{path}?{query}" if query else path


def alpha_option(images: Sequence[bytes | Array]) -> dict[str, bool]:
    """An array stands for a picture, whose last of 2 or 4 channels is alpha at any depth. A test
    of Kiln's own default passes alpha=None."""
    arrays = [image for image in images if isinstance(image, np.ndarray)]
    is_open = any(array.dtype != np.uint8 and array.shape[2:] in ((2,), (4,)) for array in arrays)
    return {"alpha": True} if is_open else {}


class Client:
    """Talks to a server on loopback. `devices` are those that op_everywhere compares."""

    def __init__(self, port: int, devices: Sequence[str] = (), key: str | None = None) -> None:
        self.port = port
        self.devices = list(devices)
        self.key = key

    def with_key(self, key: str | None) -> "Client":
        return Client(self.port, self.devices, key)

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        credentials = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        data = None if body is None else as_bytes(body)
        connection = self.connect()
        try:
            connection.request(method, path, data, {**credentials, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("GET", path, None, headers)

    def post(self, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("POST", path, body, headers)

    def delete(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("DELETE", path, None, headers)

    def job(
        self,
        path: str,
        image: bytes | Array,
        *,
        parts: Mapping[str, Any] | None = None,
        frames: Sequence[bytes | Array] = (),
        headers: Mapping[str, str] | None = None,
        **params: Any,
    ) -> Reply:
        """Posts the image as the body, or in a form beside `parts` and a part `next` for each of
        `frames`. `params` make the query."""
        body: bytes | Array = image
        params = {**alpha_option([image]), **params}
        if parts is not None or frames:
            named = {"image": image, **(parts or {})}
            body, content_type = multipart([*named.items(), *(("next", one) for one in frames)])
            headers = {"Content-Type": content_type, **(headers or {})}
        return self.post(with_query(path, params), body, headers)

    def job_everywhere(self, path: str, image: bytes | Array, **options: Any) -> Reply:
        """Requires 200 and the same bytes from every device, and returns the first reply."""
        replies = [self.job(path, image, device=name, **options).expect() for name in self.devices]
        for device, reply in zip(self.devices, replies, strict=True):
            if reply.headers["Kiln-Device"] != device:
                raise AssertionError(f"{reply.headers['Kiln-Device']} ran a job meant for {device}")
            if reply.body != replies[0].body:
                raise AssertionError(f"{device} and {self.devices[0]} differ: {path} {options}")
        return replies[0]

    def op(self, name: str, image: bytes | Array, **options: Any) -> Reply:
        return self.job(f"/v1/ops/{name}", image, **options)

    def op_everywhere(self, name: str, image: bytes | Array, **options: Any) -> Reply:
        return self.job_everywhere(f"/v1/ops/{name}", image, **options)

    def pipeline(self, ops: Any, image: bytes | Array, parts: Any = None, **options: Any) -> Reply:
        return self.job("/v1/pipeline", image, parts={"ops": ops, **(parts or {})}, **options)

    def batch(
        self,
        ops: Any,
        images: Sequence[bytes | Array],
        parts: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **params: Any,
    ) -> Reply:
        params = {**alpha_option(images), **params}
        fields = {**({"ops": ops} if ops else {}), **(parts or {})}
        body, content_type = multipart([*(("image", image) for image in images), *fields.items()])
        headers = {"Content-Type": content_type, **(headers or {})}
        return self.post(with_query("/v1/batch", params), body, headers)

    def pipeline_everywhere(
        self, ops: Any, image: bytes | Array, parts: Any = None, **options: Any
    ) -> Reply:
        parts = {"ops": ops, **(parts or {})}
        return self.job_everywhere("/v1/pipeline", image, parts=parts, **options)
