"""Runs the manual's examples."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

from harness import binary_path

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin"
GUIDE_PORTS = "8080", "8081", "8082", "6380"

# Whatever address an example names, it reaches the test's server.
CURLRC = """
connect-to = "::127.0.0.1:{port}"
noproxy = "*"
header = "Authorization: Bearer admin-key-for-tests"
header = "X-Request-Id: example"
silent
show-error
"""

# What a reader would put in place of the examples' devices and ids.
FIRST_ID = r"""first() { curl "localhost:8080/v1/$1" | grep -oP '"id": ?"\K[^"]+' | sed -n 1p; }"""
STAND_INS = {
    r"\b(cuda|opencl):\d": "cpu:0",
    r"(curl .*)/attach": r"\1/detach; \1/attach",
    r"ctx-\d+": "$(first contexts)",
    r"(?<=/v1/jobs/)\w+…": "'$(first jobs)'",
    r"KILN-FAULT:\w+": "KILN-FAULT:stall=1",
}


def join_lines(found):
    return found[0].replace("\n", "\0")


def shell_blocks(text):
    return re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def curl_commands(text):
    """The commands of `sh` blocks that call curl or make a folder, in order."""
    commands = []
    for block in shell_blocks(text):
        quoted = re.sub(r"'\w+=\[\n.*?\]'", join_lines, block, flags=re.DOTALL)
        lines = re.sub(r"(?<=[\\|])\n", "\0", quoted).splitlines()
        commands += [line for line in lines if re.search(r"^mkdir |^[^#]*\bcurl\s", line)]
    return [command.replace("\0", "\n") for command in commands]


def section(page, title):
    return page.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def save_programs(text, folder):
    """Saves each `python` block that starts with `# NAME.py` as that file."""
    programs = re.findall(r"^```python\n# (\w+\.py)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    for name, program in programs:
        (folder / name).write_text(program)


def run_script(script, folder, **variables):
    """Runs Bash until a command fails, and then ends whatever the script left running."""
    programs = folder / ".bin"
    programs.mkdir(exist_ok=True)
    for name, target in {"kiln": binary_path(), "python3": sys.executable}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(target))} "$@"\n')
        (programs / name).chmod(0o755)
    inherited = {name: text for name, text in os.environ.items() if name.endswith("SAN_OPTIONS")}
    path = f"{programs}:{SEARCH_PATH}"
    with (folder / ".stdout").open("wb") as stdout, (folder / ".stderr").open("wb") as stderr:
        shell = subprocess.Popen(
            ["bash", "-euxo", "pipefail", "-c", script],
            cwd=folder,
            env={"PATH": path, "CURL_HOME": str(folder), **inherited, **variables},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        shell.wait(300)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, (folder / ".stderr").read_text(errors="replace")
    return (folder / ".stdout").read_text(errors="replace")


def run_examples(text, server, folder):
    """Runs a reference page's requests, with stand-ins for their ids."""
    (folder / ".curlrc").write_text(CURLRC.format(port=server.port))
    script = "\n".join([FIRST_ID, *curl_commands(text)])
    for pattern, stand_in in STAND_INS.items():
        script = re.sub(pattern, stand_in, script)
    run_script(script, folder, KEY="admin-key-for-tests", ADMIN_KEY="admin-key-for-tests")


def run_guide(text, folder, server=None):
    """Runs every `sh` block as written, but on free ports, and returns what they print.

    With a server, port 8080 is that server's. Without one, the blocks start their own.
    """
    save_programs(text, folder)
    with contextlib.ExitStack() as held:
        ports = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in GUIDE_PORTS
        }
    if server:
        ports["8080"] = server.port
    script = "\n".join(shell_blocks(text))
    script = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: str(ports[found[0]]), script)
    return run_script(
        script,
        folder,
        KILN_LISTEN=f"127.0.0.1:{ports['8080']}",
        KILN_DEVICES="cpu:0",
        KILN_WORKERS="2",
        XDG_STATE_HOME=str(folder / ".state"),
    )
