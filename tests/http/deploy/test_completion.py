"""deploy/completion.bash, as Tab is pressed in a real Bash."""

import os
import pty
import re
import select
import subprocess

import pytest

from deployment import DEPLOY
from harness import binary_path

# Ctrl-T prints the line as it stands between markers, and clears it.
SHOW_LINE = r"""bind -x '"\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='"""


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completion")
    (folder / "photos").mkdir()
    (folder / "photo list.json").touch()
    (folder / "resume.png").touch()
    (folder / "start").write_text(f"source {DEPLOY}/completion.bash\n{SHOW_LINE}\n")
    keyboard, terminal = pty.openpty()
    env = {**os.environ, "PATH": f"{binary_path().parent}:{os.environ['PATH']}", "TERM": "xterm"}
    env |= {"INPUTRC": os.devnull, "HISTFILE": os.devnull, "HOME": str(folder)}

    def press_tab_after(typed):
        os.write(keyboard, f"{typed}\t\x14".encode())
        shown = ""
        while not (line := re.search("<<(.*)>>", shown)):
            assert select.select([keyboard], [], [], 60)[0], shown
            shown += os.read(keyboard, 4096).decode()
        return line[1]

    command = ["setsid", "--ctty", "bash", "--rcfile", "start", "-i"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, cwd=folder, env=env, **streams) as shell:
        yield press_tab_after
        shell.kill()
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("kiln ru", "n "),
        ("kiln serve --max-pi", "xels "),
        ("kiln check --rel", "oad "),
        ("kiln serve --config photo\\ ", "list.json "),
        ("kiln serve --data-dir=ph", "otos/"),
        ("kiln serve --workers res", ""),
        ("kiln serve --devices op", "encl "),
        ("kiln run res", "ize "),
        ("kiln run -v -j 4 --output=out res", "ize "),
        ("kiln run 'resize?width=4' res", "ume.png "),
        ("kiln run flip --overw", "rite "),
        ("kiln run flip a.jpg -o ph", "otos/"),
    ],
)
def test_tab(complete, typed, added):
    assert complete(typed) == typed + added
