"""`kiln run` with servers that are busy, wrong or private, and runs that end early."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import socket
import struct
import subprocess
import termios
import threading
from pathlib import Path

import pytest

from harness import Client, encode, noise, wait_until
from origins import Stall, answer, raw
from running import HALVE, Command, Gateway, echo, ended, files, plain, put, shades
from wire import config, key_of, needs_faults, tenant, total

IN_TO_OUT = (HALVE, "in", "-o", "out")


def fill(count):
    for number in range(count):
        put(f"in/{number}.png", 10 * number)


def problem(status, detail="No.", **headers):
    return answer(json.dumps({"detail": detail}).encode(), status, **headers)


def test_a_key_and_a_rate_limit(start_server):
    server = start_server(config=config(tenant("shop", rate_per_second=20, burst=4)))
    fill(7)
    said = Command(KILN_KEY="wrong")(*IN_TO_OUT, f"--server={server.url}", status=2)
    assert "7 left to do" in said and said.count("KILN_KEY") == 1
    kiln = Command(KILN_KEY=f"{key_of('shop')}\r\n", KILN_SERVER=f"127.0.0.1:{server.port}/")
    kiln(*IN_TO_OUT)
    assert shades("out") == shades("in")
    assert total(server, "kiln_requests_total", code="rate_limited") > 0
    assert "one line" in Command(KILN_KEY="a\nb: c")(*IN_TO_OUT, "--server", server.url, status=2)


def test_it_waits_as_long_as_it_is_asked(gateway):
    fill(1)
    gateway.script = [problem(503, Retry_After=1)]
    gateway.kiln(*IN_TO_OUT)
    (first, _), (second, _) = gateway.requests
    assert second - first >= 1 and files("out") == files("in")


@pytest.mark.parametrize(
    "mishap",
    [
        raw(b""),
        raw(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + plain(0)[:40]),
        problem(502),
        problem(504),
        problem(429),
    ],
)
def test_a_mishap_is_tried_again(gateway, mishap):
    fill(2)
    gateway.script = [echo, mishap]
    gateway.kiln(*IN_TO_OUT, "-j1")
    assert files("out") == files("in")


def test_a_file_that_always_fails_does_not_end_the_run(gateway):
    fill(2)
    gateway.script = [problem(500, "Broken\x1b[2J.")] * 2
    said = gateway.kiln(*IN_TO_OUT, "-j1", "--retries=1", status=1)
    assert said.startswith("in/0.png: Broken\\x1b[2J.\n1 done, 1 failed")
    assert shades("out") == {"1.png": 10}


@pytest.mark.parametrize(
    ("behavior", "status", "words", "requests"),
    [
        (problem(503, "Draining."), 1, "kiln: Draining.", 2),
        (answer(b"<html>Log in</html>"), 2, "not as Kiln does", 1),
        (answer(b'{"status": "ok"}'), 2, "not as Kiln does", 1),
        (answer(b"Moved", 301, Location="/other"), 2, "answered 301", 1),
    ],
)
def test_a_server_that_can_do_no_file_ends_the_run(gateway, behavior, status, words, requests):
    fill(5)
    gateway.otherwise = behavior
    said = gateway.kiln(*IN_TO_OUT, "-j1", "--retries=1", status=status)
    assert words in said and "0 done, 5 left to do" in said
    assert len(gateway.requests) == requests and not files("out")


def test_a_server_that_is_not_there():
    fill(3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "Cannot reach" in Command()(*IN_TO_OUT, "--server", url, "--retries=0", status=1)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_verified():
    fill(1)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kiln"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout both.pem -out both.pem"
    subprocess.run(f"{request} {names}".split(), check=True, capture_output=True)
    with Gateway("both.pem") as gateway:
        assert "certificate" in gateway.kiln(*IN_TO_OUT, status=2) and not gateway.requests
        gateway.kiln(*IN_TO_OUT, "--ca-file=both.pem")


def test_files_go_in_parallel(gateway):
    fill(8)
    together = threading.Barrier(4, timeout=30)
    gateway.otherwise = lambda handler: (together.wait(), echo(handler))
    gateway.kiln(*IN_TO_OUT, "-j4")
    assert files("out") == files("in") and len(gateway.connections) == 4


def test_an_input_that_changes_on_its_way_gives_no_result(gateway):
    fill(1)
    gateway.script = [lambda handler: (put("in/0.png", 50), echo(handler))]
    assert "changed while it was read" in gateway.kiln(*IN_TO_OUT, status=1)
    assert not files("out")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_leaves_whole_files_and_can_go_on(gateway, number):
    fill(4)
    half = b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + plain(0)[:40]
    gateway.script = [echo, echo, Stall(half)]
    with gateway.kiln.started(*IN_TO_OUT, "-j1", before=["env", "--default-signal"]) as process:
        wait_until(lambda: len(gateway.requests) == 3, "the third file")
        process.send_signal(number)
        said = ended(process, -number)
    assert number == signal.SIGKILL or "2 done, 2 left to do" in said
    left = {name: file for name, file in files("out").items() if ".db" not in name}
    assert left == {"0.png": plain(0), "1.png": plain(10)}
    with Path("out/.kiln-run.db-pending").open("ab") as pending:
        pending.write(b"2.png\0png\0an entry that was cut sh")
    assert "2 done, 2 up to date" in gateway.kiln(*IN_TO_OUT)
    assert files("out") == files("in")


def test_a_second_run_waits_for_the_first(gateway):
    fill(1)
    go_on = threading.Event()
    gateway.script = [lambda handler: (go_on.wait(60), echo(handler))]
    with gateway.kiln.started(*IN_TO_OUT) as first:
        wait_until(lambda: gateway.requests, "the first run's request")
        with gateway.kiln.started(*IN_TO_OUT) as second:
            assert "Waiting for another" in second.stderr.readline()
            go_on.set()
            assert "1 done" in ended(first, 0) and "1 up to date" in ended(second, 0)


def test_a_write_that_fails_keeps_the_old_result(gateway):
    fill(1)
    gateway.kiln(*IN_TO_OUT)
    put("in/0.png", encode(noise(200, 200), "PNG"))
    assert "too large" in gateway.kiln(*IN_TO_OUT, before=["prlimit", "--fsize=65536"], status=1)
    assert files("out") == {"0.png": plain(0)}


def test_a_full_disk_ends_the_run_and_leaves_whole_files(gateway):
    if subprocess.run(["unshare", "-rm", "true"], check=False, capture_output=True).returncode:
        pytest.skip("needs a mount namespace, for a small file system")
    for number in range(6):
        put(f"in/{number}.png", encode(noise(200, 200, seed=number), "PNG"))
    script = 'mkdir out; mount -t tmpfs -o size=400k x out; "$@"; s=$?; cp -r out kept; exit $s'
    said = gateway.kiln(
        *IN_TO_OUT, "-j1", before=["unshare", "-rm", "sh", "-c", script, "-"], status=1
    )
    assert "left to do" in said and said.count("No space left") == 1
    kept = {item for item in files("kept").items() if ".db" not in item[0]}
    assert set() < kept < set(files("in").items())


def test_a_terminal_gets_a_bar_that_fits_it(gateway):
    fill(2)
    go_on = threading.Event()
    gateway.script = [echo, lambda handler: (go_on.wait(60), echo(handler))]
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 32, 0, 0))
    gateway.kiln.env["TERM"] = "xterm"
    shown = b""
    with gateway.kiln.started(*IN_TO_OUT, "-j1", stderr=terminal) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # at the command's end
            while True:
                shown += os.read(screen, 4096)
                if b"[############............] 1/2" in shown:
                    go_on.set()
        ended(process, 0)
    os.close(screen)
    *bars, summary = shown.split(b"\r\x1b[K")
    assert go_on.is_set() and max(map(len, bars)) == 31 and summary.startswith(b"2 done")


def descendants(pid):
    """Those of the private server, which leads a session."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    leaders = {child for child, fields in stats.items() if int(fields[1]) == pid}
    return sorted(child for child, fields in stats.items() if int(fields[3]) in leaders)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def listening_port(pid):
    sockets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            sockets.add(str(link.readlink()))
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    (address,) = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert address.startswith("0100007F:")
    return int(address[-4:], 16)


def test_the_private_server_takes_no_store_address_or_proxy_from_the_user(gateway, tmp_path):
    fill(3)
    put("config.json", b"not even JSON")
    kiln = Command(
        **dict.fromkeys(("HOME", "XDG_STATE_HOME", "KILN_DATA_DIR"), str(tmp_path / "home")),
        KILN_CONFIG="config.json",
        KILN_LISTEN=f"127.0.0.1:{gateway.port}",
        KILN_STORE=f"redis://127.0.0.1:{gateway.port}",
        KILN_KEY="for-another-server",
        KILN_SERVER="",
        http_proxy=gateway.url,
        no_proxy="",
    )
    assert re.fullmatch(r"3 done, in [\d.]+ s\.\n", kiln(*IN_TO_OUT))
    assert shades("out") == shades("in") and not gateway.connections
    assert not [name for name in files(tmp_path) if name.startswith("home") and "cache" not in name]

    kiln.env["KILN_DEVICES"] = "cuda:15"
    assert "3 up to date" in kiln(*IN_TO_OUT)  # it needs no server for that
    said = kiln(*IN_TO_OUT, "--force", status=1)
    assert "cuda:15" in said and "could not start" in said


@needs_faults
@pytest.mark.parametrize("victim", ["interrupt", "command", "server"])
def test_the_private_server_is_closed_to_others_and_ends_with_the_command(victim):
    put("in/0.png", 0)
    put("in/1.png", plain(0) + b"KILN-FAULT:stall=20000")
    with Command().started(*IN_TO_OUT, "-j1", before=["env", "--default-signal"]) as process:
        wait_until(Path("out/0.png").exists, "the first result", 120)
        family = descendants(process.pid)
        (front,) = [pid for pid in family if os.getsid(pid) == pid]
        stranger = Client(listening_port(front), [], None)
        stranger.post("/v1/ops/flip", plain(0)).expect(401)
        assert len(family) > 1

        number = signal.SIGINT if victim == "interrupt" else signal.SIGKILL
        os.kill(front if victim == "server" else process.pid, number)
        said = ended(process, 1 if victim == "server" else -number)
    assert victim != "server" or "The private server has ended" in said
    wait_until(lambda: not any(map(is_running, family)), "the server's processes to end", 10)
