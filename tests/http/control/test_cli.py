"""The command line, the config file, and what they refuse. tests/server has the finer cases."""

import hashlib
import http.client
import json
import os
import re
import select
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

from harness import Server, binary_path, run_kiln, wait_until
from wire import FLIP, TINY, config, events, key_of, tenant

ROOT = Path(__file__).parents[3]


def refusal(*flags, **options):
    """`kiln serve` must not start, and `kiln check` must fail alike; returns what they said."""
    flags = ("--listen", "127.0.0.1:0", "--devices", "cpu:0", *flags)
    served, checked = (run_kiln(command, *flags, **options) for command in ("serve", "check"))
    assert served.returncode != 0
    assert (checked.returncode, checked.stdout) == (served.returncode, "")
    assert checked.stderr == served.stderr
    return served.stderr


def test_help_and_version():
    assert re.fullmatch(r"kiln \d+\.\d+\.\d+\n", run_kiln("--version").stdout)
    asked = run_kiln("serve", "--help")
    assert asked.returncode == 0
    assert "--listen HOST:PORT" in asked.stdout
    bare = run_kiln()
    assert (bare.returncode, bare.stderr) == (2, asked.stdout)


def test_every_flag_is_documented():
    page = (ROOT / "docs/reference/configuration.md").read_text()
    flags = re.findall(r"^  (--[a-z-]+)", run_kiln("--help").stdout, re.MULTILINE)
    assert len(flags) > 20
    assert [flag for flag in flags if f"`{flag}`" not in page] == []


def test_slips_get_a_suggestion():
    assert "Did you mean 'serve'?" in run_kiln("server").stderr
    assert "Did you mean --workers?" in refusal("--worker", "2")
    assert "KILN_WORKERS must be a whole number" in refusal(env={"KILN_WORKERS": "many"})
    assert "HOST:PORT" in refusal("--listen", "http://localhost")
    assert "without a path" in refusal("--cors-origins", "https://app.test/page")
    assert "cuda:15" in refusal("--devices", "cuda:15")
    assert "--replica must be" in refusal("--replica", "two words")


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--store", "rediss://:hunter2@127.0.0.1"], {}, "--store must be"),
        (["--open", "redis://:hunter2@127.0.0.1"], {}, "neither a flag"),
        (["--admin-keys=hunter2"], {}, "no flag --admin-keys"),
        (["--admin-keys hunter2"], {}, "no flag --admin-keys"),
        (["--config", '{"admin_keys": ["hunter2"]}'], {}, "not its contents"),
        ([], {"KILN_TLS_KEY": "-----BEGIN PRIVATE KEY-----\nhunter2"}, "not its contents"),
        ([], {"KILN_ADMIN_KEYS": "hunter2"}, 'Put "admin_keys" in the config file'),
        ([], {"KILN_TENANTS": "hunter2"}, 'Put "tenants" in the config file'),
    ],
)
def test_a_misplaced_secret_is_refused_unquoted(flags, env, words):
    message = refusal(*flags, env=env)
    assert words in message
    assert "hunter" not in message


def test_devices_accounts_for_every_back_end():
    result = run_kiln("devices")
    assert result.returncode == 0
    for backend in ("cuda", "opencl", "cpu"):
        assert re.search(rf"^{backend}(:0 | +unavailable: \w)", result.stdout, re.MULTILINE)


def test_selftest():
    result = run_kiln("selftest", "cpu:0")
    passed, count = re.search(r"^cpu:0 +passed (\d+) of (\d+)$", result.stdout, re.M).groups()
    assert (result.returncode, passed) == (0, count)
    assert result.stdout.count(" ok\n") == int(count) > 0
    absent = run_kiln("selftest", "cuda:15")
    assert (absent.returncode, "cuda:15" in absent.stderr) == (1, True)


def test_a_generated_key_works(start_server):
    key, hashed = re.fullmatch(r"key: +(\S+)\nhash: (\S+)\n", run_kiln("keygen").stdout).groups()
    assert hashed == f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"
    assert key not in run_kiln("keygen").stdout
    server = start_server(config={"admin_keys": [hashed]})
    server.with_key(key).post(FLIP, TINY).expect()
    server.with_key(hashed).post(FLIP, TINY).problem(401, "unauthorized")


@pytest.mark.parametrize("key", ["9f86d081" * 8, "short"])
@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{} \r\n"])
def test_keygen_hashes_a_key_that_the_config_would_refuse(key, form):
    result = run_kiln("keygen", "--hash", stdin=form.format(key))
    assert result.stdout == f"hash: sha256:{hashlib.sha256(key.encode()).hexdigest()}\n"
    assert ("could be guessed" in result.stderr) == (key == "short")
    assert key not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["hunter2"], "", "standard input"),
        (["--hash", "hunter2"], "", "standard input"),
        (["--hash"], "\n", "empty"),
        (["--hash"], "hunter2\nhunter3\n", "one line"),
        (["--hash"], "hunter2\0", "one key"),
        (["--hash"], "hunter2" * 1000, "one key"),
        (["--hash"], "key:  hunter2", "label"),
        (["--hash"], "sha256:" + "9f86d081" * 8, "a hash already"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_keygen_hashes_nothing_but_one_key(arguments, stdin, words):
    result = run_kiln("keygen", *arguments, stdin=stdin)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
    assert "hunter" not in result.stderr


def test_check_leaves_the_store_alone(tmp_path):
    folder = tmp_path / "data"
    assert run_kiln("check", "--data-dir", str(folder)).returncode == 0
    assert not folder.exists()
    with socket.create_server(("127.0.0.1", 0)) as store:
        result = run_kiln("check", "--store", f"redis://127.0.0.1:{store.getsockname()[1]}")
        assert (result.returncode, "is valid" in result.stdout) == (0, True)
        assert select.select([store], [], [], 0)[0] == []


def reload_as_systemd_does(server, contents):
    """Runs the unit's ExecReload lines until one fails, and returns what that one said."""
    server.config_path.write_text(json.dumps(contents))
    unit = (ROOT / "deploy/systemd/kiln.service").read_text()
    env = {
        "PATH": f"{binary_path().parent}:{os.defpath}",
        "MAINPID": str(server.process.pid),
        "KILN_CONFIG": str(server.config_path),
        "KILN_LISTEN": f"127.0.0.1:{server.port}",
    }
    for line in re.findall(r"^ExecReload=(.*)", unit, re.MULTILINE):
        result = subprocess.run(line, shell=True, env=env, capture_output=True, check=False)
        if result.returncode != 0:
            return result.stderr.decode()
    return None


def test_the_units_reload_fails_unless_the_key_is_revoked(start_server):
    server = start_server(config=config(tenant("stays"), tenant("goes")))
    goes = server.with_key(key_of("goes"))
    typo = config(tenant("stays", wieght=2))
    assert "Did you mean 'weight'?" in reload_as_systemd_does(server, typo)
    assert "no keys" in reload_as_systemd_does(server, {"tenants": []})
    goes.get("/v1/usage").expect()

    assert reload_as_systemd_does(server, config(tenant("stays"))) is None
    wait_until(lambda: goes.get("/v1/usage").status == 401, "the key to be revoked")
    assert events(server, "reload_failed") == []


def test_a_device_that_has_gone_does_not_stop_a_reload(tmp_path):
    path = tmp_path / "kiln.json"
    path.write_text(json.dumps(config(tenant("stays"))))
    flags = ("--config", str(path), "--devices", "cuda:15")
    assert "no device cuda:15" in run_kiln("check", *flags).stderr
    assert run_kiln("check", "--reload", *flags).returncode == 0


def test_the_units_reload_works_on_a_server_without_keys(start_server):
    server = start_server(config={"tenants": []})
    assert reload_as_systemd_does(server, {"tenants": []}) is None
    wait_until(lambda: events(server, "reloaded"), "the reload")
    server.stop()
    result = run_kiln("check", "--reload", "--listen", f"127.0.0.1:{server.port}")
    assert (result.returncode, "No answer" in result.stderr) == (1, True)


def test_flag_beats_variable_beats_file_and_limits_apply(start_server):
    server = start_server(
        "--max-steps=3",
        env={"KILN_MAX_STEPS": "2", "KILN_MAX_SIDE": "20", "KILN_PORT": "tcp://unrelated"},
        config={"max_steps": 1, "max_side": 10, "max_body_bytes": "1KiB"},
    )
    limits = server.get("/v1/usage").json()["limits"]
    assert (limits["max_steps"], limits["max_side"], limits["max_body_bytes"]) == (3, 20, 1024)
    assert server.pipeline([{"op": "flip"}] * 4, TINY).problem(413, "too_large")["limit"] == 3
    assert server.op("resize", TINY, width=21).problem(413, "too_large")["limit"] == 20
    assert server.op("flip", bytes(1025)).problem(413, "too_large")["limit"] == 1024


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n"tenants": [\n{"id": "a", "keys": ["hunter2" "x"]}]}', "line 3"),
        ('{"admin_keys": [hunter2]}', "line 1"),
        ('{"tenant": []}', "Did you mean 'tenants'?"),
        ('{"tenants": [{"id": "a", "keys": "hunter2"}]}', 'tenants[0]: "keys" must be a list'),
        ('{"admin_keys": ["hunter2"]}', "admin_keys[0] has fewer than 16 characters"),
        ('{"tenants": [{"id": "a", "keys": ["hash: hunter2"]}]}', "keys[0] starts with a label"),
        ("```json\n{}\n```", "backquotes"),
        ("", "empty"),
    ],
)
def test_a_bad_config_is_named_but_never_quoted(tmp_path, text, words):
    path = tmp_path / "kiln.json"
    path.write_text(text)
    message = refusal("--config", str(path))
    assert words in message
    assert str(path) in message
    assert "hunter" not in message


def test_a_missing_config_is_not_an_open_server(tmp_path):
    assert "No such file" in refusal("--config", str(tmp_path / "absent.json"))


def test_a_config_saved_on_windows(start_server, tmp_path):
    text = (
        json.dumps({"tenants": [{"id": "a", "keys": ["a-secret-for-tests "]}]}, indent=2) + "\n\n"
    )
    path = tmp_path / "kiln.json"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \t\r\n").encode())
    server = start_server("--config", str(path))
    assert server.with_key("a-secret-for-tests").get("/v1/usage").json()["id"] == "a"


@pytest.mark.parametrize("address", ["0.0.0.0:0", ":0", "[::]:0"])
def test_no_keys_beyond_loopback_is_refused(address):
    # The absent device stops it even if the guard should fail.
    message = refusal("--listen", address, "--devices", "cuda:15")
    assert "kiln keygen" in message
    assert "--open" in message


def test_a_port_in_use(server):
    flags = ("--listen", f"127.0.0.1:{server.port}", "--devices", "cpu:0")
    assert "already in use" in run_kiln("serve", *flags).stderr
    assert run_kiln("check", *flags).returncode == 0


def test_the_front_process_loads_no_driver(server):
    server.op_everywhere("flip", TINY)
    maps = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "libmicrohttpd" in maps
    assert not re.search("libcuda|libOpenCL|libpocl", maps)


def test_an_unread_log_stalls_nothing():
    command = [binary_path(), "serve", "--listen", "127.0.0.1:0", "--devices", "cpu:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={}) as process:
        try:
            line = next(line for line in process.stderr if "listening" in line)
            port = int(re.search(r"127.0.0.1:(\d+)", line)[1])
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            for _ in range(400):  # of about 450 bytes each: more than a pipe holds
                connection.request("GET", "/" + "x" * 250)
                assert connection.getresponse().read()
            connection.close()
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls(tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kiln"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *extension, "-keyout", key, "-out", cert], check=True)
    assert "both" in refusal("--tls-cert", cert)
    assert "its own key" in refusal("--tls-cert", cert, "--tls-key", cert)
    assert run_kiln("check", "--tls-cert", cert, "--tls-key", key).returncode == 0

    with Server("--tls-cert", cert, "--tls-key", key, "--max-body-bytes=1M", ready=False) as server:

        def post(body):
            context = ssl.create_default_context(cafile=cert)
            connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
            connection.request("POST", FLIP, body)
            status = connection.getresponse().status
            connection.close()
            return status

        wait_until(lambda: '"ready"' in server.log(), "the server to be ready")
        assert post(TINY) == 200
        assert post(bytes(16 << 20)) == 413
        with pytest.raises((OSError, http.client.HTTPException)):
            server.get("/healthz")
