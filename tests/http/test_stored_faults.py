"""Stored jobs through kills, restarts, a full disk and a lost Redis, and across replicas."""

import contextlib
import http.client
import itertools
import random
import resource
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import noise, run_kiln, to_npy, wait_until
from stores import ASYNC, PASSWORD, Redis, occupied, result, send, slow_job, state, submit
from wire import ADMIN_KEY, TINY, Wire, config, events, head, tenant, total, wait_for_metric


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as server:
        yield server


def refusal(*flags):
    ended = run_kiln("serve", "--listen", "127.0.0.1:0", "--devices", "cpu:0", *flags)
    assert ended.returncode == 2
    return ended.stderr


def picture(number):
    return noise(160, 120, seed=number)


def submit_until_killed(server, numbers, accepted):
    """Returns the number of the job whose fate is unknown."""
    for number in numbers:
        try:
            accepted[number] = submit(server, picture(number), key=str(number))
        except (OSError, http.client.HTTPException):
            break
    return number


def kill_under_load(server, numbers, accepted, after_s):
    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(submit_until_killed, server, numbers, accepted) for _ in range(3)]
        time.sleep(after_s)
        server.kill()
    return [client.result() for client in clients]


def check_every_job(server, accepted, unsure):
    for number in unsure:
        accepted[number] = submit(server, picture(number), key=str(number))
    for number, path in accepted.items():
        assert (result(server, path).array() == picture(number)[:, ::-1]).all()
    jobs, cursor = [], ""
    while cursor is not None:
        page = server.get(f"/v1/jobs?limit=1000&cursor={cursor}").json()
        jobs, cursor = jobs + page["jobs"], page["next_cursor"]
    assert len(jobs) == len(accepted) > len(unsure)
    print(f"{len(jobs)} jobs, of which {sum(job['attempts'] > 1 for job in jobs)} ran again")


def test_kills_at_random_moments_lose_nothing_on_sqlite(start_server, tmp_path, long_run):
    flags = ("--data-dir", str(tmp_path))
    moments, numbers, accepted, unsure = random.Random(8), itertools.count(), {}, []
    for _ in range(50 if long_run else 4):
        server = start_server(*flags, ready=False)
        unsure += kill_under_load(server, numbers, accepted, moments.uniform(0, 0.3))
    check_every_job(start_server(*flags), accepted, unsure)
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def submit_and_see_it_claimed(server):
    path = submit(server)
    wait_until(lambda: server.get(path).json()["attempts"] == 1, "the claim")
    return path


def test_only_a_dead_replica_loses_its_jobs(start_server, redis):
    def start(name):
        return start_server("--store", redis.url, "--replica", name, workers=1)

    slow, accepted = start("slow"), {}
    with occupied(slow, jobs=8):
        kept = submit_and_see_it_claimed(slow)
        doomed = start("doomed")
        with occupied(doomed):
            orphan = submit_and_see_it_claimed(doomed)
            survivor = start("survivor")
            unsure = kill_under_load(doomed, itertools.count(), accepted, 0.3)
        killed = time.monotonic()
        job = survivor.get(f"{orphan}?wait=15").json()
        print(f"the orphan ended {time.monotonic() - killed:.1f} s after the kill")
        assert (job["state"], job["replica"], job["attempts"]) == ("succeeded", "survivor", 2)
        job = survivor.get(kept).json()
        assert (job["finished_at"], job["replica"], job["attempts"]) == (None, "slow", 1)
    for path in (kept, orphan):
        assert result(survivor, path).body == survivor.op("flip", TINY).body
        survivor.delete(path).expect(204)
    check_every_job(survivor, accepted, unsure)


def test_a_drain_answers_polls_and_gives_jobs_back(start_server, redis):
    leaver = start_server("--store", redis.url, "--grace-ms", "1000", workers=1)
    with occupied(leaver):
        path = submit_and_see_it_claimed(leaver)
        with Wire(leaver, head(f"{path}?wait=60", method="GET")) as poll:
            wait_for_metric(leaver, "kiln_in_flight_requests", 3)
            leaver.process.terminate()
            assert poll.reply().json()["state"] == "queued"
        leaver.process.wait(60)
    assert state(start_server("--store", redis.url), path, wait=5) == "succeeded"


def test_replicas_share_a_rate_limit(start_server, redis):
    limits = config(tenant("acme", rate_per_second=0.01, burst=6))
    a, b = (start_server("--store", redis.url, config=limits, key="acme-secret") for _ in "ab")
    assert a.get("/v1/usage").headers["Kiln-Replica"].endswith(f":{a.port}")
    for server in (a, a, a, a, b, b):
        server.op("flip", TINY).expect()
    spent = "EVAL \"return redis.call('HGET', 'kiln:rate:acme', 'spent') + 0.9\" 0"
    wait_until(lambda: redis.command(spent) == ":6", "both to report")
    time.sleep(0.5)  # and to hear from each other
    for server in (a, b):
        server.op("flip", TINY).problem(429, "rate_limited")


def expect_outage(server):
    reply = send(server, noise(300, 300))
    reply.problem(503, "store_unavailable")
    assert reply.headers["Retry-After"]
    server.op("flip", TINY).expect()
    server.get("/readyz").expect()


def test_a_lost_or_full_redis_spares_direct_requests_and_heals(start_server, redis):
    redis.kill()
    limits = config(tenant("acme", rate_per_second=1000))
    server = start_server("--store", redis.url, config=limits, key="acme-secret")
    expect_outage(server)
    redis.start()
    path = submit(server)
    result(server, path).expect()

    redis.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(12) as pool:
        stuck = [pool.submit(server.get, path) for _ in range(12)]
        server.op("flip", TINY).expect()
        assert not any(reply.done() for reply in stuck)
    for reply in stuck:
        reply.result().problem(503, "store_unavailable")
    redis.kill()
    redis.start()
    result(server, path).expect()

    redis.command("CONFIG SET maxmemory 1")
    expect_outage(server)
    result(server, path).expect()
    server.delete(path).expect(204)
    redis.command("CONFIG SET maxmemory 0")
    result(server, submit(server)).expect()
    assert total(server.with_key(ADMIN_KEY), "kiln_store_errors_total") > 0
    assert "Cannot reach" in events(server, "store_unavailable")[0]["message"]
    assert PASSWORD not in server.log()


def test_a_job_and_its_long_poll_outlast_a_restart_of_redis(start_server, redis):
    server = start_server("--store", redis.url, workers=1)
    with contextlib.ExitStack() as stack:
        with occupied(server):
            path = submit_and_see_it_claimed(server)
            poll = stack.enter_context(Wire(server, head(f"{path}/result?wait=60", method="GET")))
            assert state(server, path, wait=0.5) == "queued"
            redis.kill()
        wait_until(lambda: total(server, "kiln_store_errors_total") > 3, "the poll to notice")
        redis.start()
        assert poll.reply().expect().body == server.op("flip", TINY).body


def test_writes_that_fail_lose_nothing_and_heal(start_server):
    server = start_server("--log-requests=false")
    done = submit(server)
    result(server, done).expect()
    pending = server.post(*slow_job(200), ASYNC).expect(202).headers["Location"]
    wait_until(lambda: state(server, pending) != "queued", "the job to start")
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, before[1]))
    wait_for_metric(server, "kiln_running_jobs", 0)
    expect_outage(server)
    result(server, done).expect()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
    assert result(server, pending).array().shape == (201, 201, 4)
    result(server, submit(server)).expect()


def limit_files(server, size):
    _, hard = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size or hard, hard))


def submit_with_result_of_3_mb(client):
    return submit(client, noise(8, 8), "resize", width=1000, height=1000)


def test_a_result_that_cannot_be_written_spares_its_tenants_direct_requests(start_server):
    server = start_server(
        "--log-requests=false", config=config(tenant("a", max_bytes_in_flight=2**21))
    )
    client, admin = server.with_key("a-secret"), server.with_key(ADMIN_KEY)
    limit_files(server, 2**20)
    path = submit_with_result_of_3_mb(client)
    wait_until(lambda: total(admin, "kiln_store_errors_total") > 0, "the write to fail")
    wait_until(lambda: client.op("flip", TINY).status == 200, "a direct request to work")
    limit_files(server, None)
    assert state(client, path, wait=60) == "succeeded"
    assert client.get(path).json()["result"]["bytes"] > 3_000_000


def test_results_that_cannot_be_written_spare_other_tenants_jobs(start_server, tmp_path):
    flags = ("--data-dir", str(tmp_path), "--log-requests=false")
    options = {"config": config(*map(tenant, "abc")), "key": ADMIN_KEY, "workers": 1}
    server = start_server(*flags, **options)
    limit_files(server, 2**20)
    for name in "ab":
        submit_with_result_of_3_mb(server.with_key(f"{name}-secret"))
    wait_until(lambda: total(server, "kiln_store_errors_total") > 4, "both to be tried again")

    # Sent through a busy server, so that the first one has to find the jobs by itself.
    busy = start_server(*flags, **options)
    client = busy.with_key("c-secret")
    with occupied(busy):
        paths = [submit(client) for _ in range(2)]
        assert any(state(client, path, wait=5) == "succeeded" for path in reversed(paths))


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", str(tmp_path)]
    if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", str(tmp_path)], check=True)


def test_a_disk_that_jobs_have_filled_can_be_emptied(small_disk, start_server):
    server, image, paths = start_server("--data-dir", str(small_disk)), noise(300, 300), []
    while (reply := send(server, image)).status == 202:
        paths.append(reply.headers["Location"])
        assert len(result(server, paths[-1]).expect().body) == len(to_npy(image))
    reply.problem(503, "store_unavailable")
    assert len(paths) > 5
    for path in paths:
        server.delete(path).expect(204)
    wait_until(lambda: send(server, image).status == 202, "room")


def test_the_default_folder_is_made_on_demand_and_may_be_unwritable(start_server, tmp_path):
    local = tmp_path / ".local"
    server = start_server(env={"HOME": str(tmp_path), "XDG_STATE_HOME": ""})
    server.op("flip", TINY).expect()
    assert not local.exists()
    local.write_text("a file, which stops root too")
    expect_outage(server)
    (line,) = wait_until(lambda: events(server, "store_unavailable"), "the log")
    assert "--data-dir" in line["message"]
    local.unlink()
    result(server, submit(server)).expect()
    assert (local / "state/kiln/jobs.db").stat().st_mode & 0o077 == 0


def test_format_1_opens_and_a_newer_one_is_refused(start_server, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.db")) as database:
        database.executescript((Path(__file__).parent / "stored_format_1.sql").read_text())
    with start_server("--data-dir", str(tmp_path)) as server:
        ended, waiting = (f"/v1/jobs/{digit * 32}" for digit in "12")
        assert result(server, ended).json() == {"width": 2}
        assert result(server, waiting).array().ravel().tolist() == [2, 1]
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.db")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "have format 2" in refusal("--data-dir", str(tmp_path))


def test_a_store_that_is_set_up_wrongly_stops_the_start(redis):
    assert "password" in refusal("--store", redis.url.replace(PASSWORD, "wrong"))
    assert "password" in refusal("--store", f"redis://127.0.0.1:{redis.port}")
    assert "no database 299" in refusal("--store", f"{redis.url}99")
    assert PASSWORD not in refusal("--store", f"{redis.url}x")
    redis.command("SET kiln:format 2")
    assert "have format 2" in refusal("--store", redis.url)


def test_a_redis_that_echoes_the_password_does_not_get_it_logged(start_server, tmp_path):
    with Redis(tmp_path, "--requirepass", "", "--rename-command", "AUTH", "") as redis:
        server = start_server("--store", redis.url)
        (line,) = wait_until(lambda: events(server, "store_unavailable"), "the log")
        assert "unknown command" in line["message"]
        assert PASSWORD not in server.log()
