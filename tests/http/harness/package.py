"""Reads a reply of several files with the standard library's parsers."""

import email
import email.policy
import io
import tarfile
from dataclasses import dataclass

from .client import Reply


@dataclass(frozen=True)
class Part:
    file_name: str
    media_type: str
    transform: str | None
    body: bytes
    frames: str | None = None


def form_parts(reply: Reply) -> dict[str, Part]:
    """By name, in the reply's order."""
    if reply.expect().headers.get_content_type() != "multipart/form-data":
        raise AssertionError(f"expected a form, got {reply!r}")
    head = f"Content-Type: {reply.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + reply.body, policy=email.policy.HTTP)
    if message.defects:
        raise AssertionError(f"the form is malformed: {message.defects}")
    parts = {}
    for part in message.iter_parts():
        body = part.get_payload(decode=True)
        name = str(part.get_param("name", header="Content-Disposition"))
        if name in parts or not isinstance(body, bytes):
            raise AssertionError(f"the part {name} is repeated or has no content")
        parts[name] = Part(
            str(part.get_filename()),
            part.get_content_type(),
            part["Kiln-Transform"],
            body,
            part["Kiln-Frames"],
        )
    return parts


def tar_files(reply: Reply) -> dict[str, bytes]:
    """By path, in the reply's order."""
    if reply.expect().headers.get_content_type() != "application/x-tar":
        raise AssertionError(f"expected a tar, got {reply!r}")
    files = {}
    with tarfile.open(fileobj=io.BytesIO(reply.body), mode="r:") as tar:
        for member in tar:
            content = tar.extractfile(member)
            if member.name in files or not member.isfile() or content is None:
                raise AssertionError(f"{member.name} is repeated or is no plain file")
            files[member.name] = content.read()
    return files
