"""Runs `kiln run`, makes its inputs and reads its outputs; and a server that follows a script."""

import contextlib
import http.server
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from harness import binary_path, decode, encode
from harness.server import SANITIZER_REPORT
from origins import Handler, Origin, answer

MANIFEST = ".kiln-run.db"
HALVE = "resize?width=4"


class Command:
    def __init__(self, **variables):
        inherited = {name: text for name, text in os.environ.items() if "KILN_" not in name}
        self.env = {**inherited, "no_proxy": "*", "KILN_DEVICES": "cpu:0", **variables}

    @contextlib.contextmanager
    def started(self, *arguments, before=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [*before, binary_path(), "run", *arguments]
        with subprocess.Popen(command, env=self.env, text=True, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, status=0, **options):
        """Requires the exit status, and returns all that the command printed."""
        with self.started(*arguments, **options) as process:
            return ended(process, status)


def ended(process, status):
    said = "".join(filter(None, process.communicate(timeout=120)))
    assert not SANITIZER_REPORT.search(said), said
    assert process.returncode == status, said
    return said


def plain(shade, file_format="PNG"):
    return encode(np.full((8, 8, 3), shade, np.uint8), file_format)


def put(name, content):
    """A number is the shade of a picture, in the format that the name says."""
    path = Path(os.fsdecode(name))
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, int):
        content = plain(content, "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    path.write_bytes(content)
    return path


def files(folder):
    """The bytes of all files, hidden ones too, but for the manifest."""
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != MANIFEST
    }


def shades(folder):
    """Each picture's shade, to the nearest ten."""
    return {name: round(float(decode(file).mean()), -1) for name, file in files(folder).items()}


def width(name):
    return decode(Path(name).read_bytes()).shape[1]


class GatewayHandler(Handler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((time.monotonic(), self.headers))
        script = self.server.script
        with contextlib.suppress(OSError):
            (script.pop(0) if script else self.server.otherwise)(self)


def echo(handler: http.server.BaseHTTPRequestHandler):
    answer(handler.body)(handler)


class Gateway(Origin):
    """Behaves as each entry of `script` in turn, and after that sends each upload back."""

    def __init__(self, certificate=None):
        super().__init__(certificate=certificate)
        self.RequestHandlerClass = GatewayHandler
        self.script, self.otherwise = [], echo
        self.kiln = Command(KILN_SERVER=self.url)
