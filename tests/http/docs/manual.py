"""Runs the manual's examples against a server."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]

# Whatever address an example names, it reaches the test's server.
CURLRC = """
connect-to = "::127.0.0.1:{port}"
noproxy = "*"
header = "Authorization: Bearer admin-key-for-tests"
header = "X-Request-Id: example"
fail
silent
show-error
"""

# What a reader would put in place of the examples' devices and ids.
FIRST_ID = r"""first() { curl "localhost:8080/v1/$1" | grep -oP '"id": ?"\K[^"]+' | sed -n 1p; }"""
STAND_INS = {
    r"\b(cuda|opencl):\d": "cpu:0",
    r"(curl -X POST \S+)/attach": r"\1/detach; \1/attach",
    r"ctx-\d+": "$(first contexts)",
    r"(?<=/v1/jobs/)\w+…": "'$(first jobs)'",
    r"KILN-FAULT:\w+": "KILN-FAULT:stall=1",
}


def join_lines(found):
    return found[0].replace("\n", "\0")


def curl_commands(text):
    """The commands of `sh` blocks that call curl or make a folder, in order."""
    commands = []
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        quoted = re.sub(r"'\w+=\[\n.*?\]'", join_lines, block, flags=re.DOTALL)
        lines = re.sub(r"(?<=[\\|])\n", "\0", quoted).splitlines()
        commands += [line for line in lines if re.search(r"^mkdir |^[^#]*\bcurl\s", line)]
    return [command.replace("\0", "\n") for command in commands]


def section(page, title):
    return page.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def run_examples(text, server, folder):
    """A `python` block that starts with `# NAME.py` is saved as that file first."""
    programs = re.findall(r"^```python\n# (\w+\.py)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    for name, program in programs:
        (folder / name).write_text(program)
    (folder / ".curlrc").write_text(CURLRC.format(port=server.port))
    script = "\n".join([FIRST_ID, *curl_commands(text)])
    for pattern, stand_in in STAND_INS.items():
        script = re.sub(pattern, stand_in, script)
    keys = dict.fromkeys(("KEY", "ADMIN_KEY"), "admin-key-for-tests")
    run = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", script],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "CURL_HOME": str(folder), **keys},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
        check=False,
    )
    assert run.returncode == 0, run.stderr.decode(errors="replace")
