"""Prefer: respond-async and /v1/jobs, as a client sees them. Each test runs on both stores."""

import contextlib
import http.client
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import median

import pytest

from harness import Server, encode, noise, photo, to_npy, wait_until
from stores import (
    ASYNC,
    Redis,
    long_poll,
    occupied,
    result,
    send,
    slow_job,
    state,
    submit,
    wait_for_state,
    wait_for_sweep,
)
from wire import (
    ADMIN_KEY,
    FLIP,
    NO_SPARES,
    TINY,
    Wire,
    config,
    head,
    key_of,
    logged,
    send_job,
    tenant,
    total,
    wait_for_metric,
    wait_for_rest,
)

MIB = 2**20
TENANTS = [
    *map(tenant, ["acme", "other", "pager", "keyed", "roomy"]),
    tenant("small", max_stored_bytes=30_000),
    tenant("narrow", max_queued=1, max_requests=2),
    tenant("tight", max_bytes_in_flight=2 * MIB),
]


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def store(request, tmp_path_factory):
    if request.param == "sqlite":
        yield "sqlite"
    else:
        with Redis(tmp_path_factory.mktemp("redis")) as redis:
            yield redis.url


@pytest.fixture(scope="module")
def kiln(store):
    flags = ("--store", store, "--replica", "one")
    with Server(
        NO_SPARES, *flags, workers=1, config=config(*TENANTS), key=key_of("acme")
    ) as server:
        yield server


def test_a_stored_job_gives_what_a_direct_one_does(kiln):
    image = encode(photo(96, 64), "JPEG")
    steps = [{"op": "resize", "width": 40}, {"op": "histogram", "bins": 4}]
    calls = [
        lambda headers: kiln.op("resize", image, headers=headers, width=30, background="#ff0000"),
        lambda headers: kiln.op("flip", image, headers={"Accept": "image/webp", **headers}),
        lambda headers: kiln.op("flip", image[:-99], headers=headers, lenient=True, max_bytes=900),
        lambda headers: kiln.pipeline(steps, image, headers=headers),
        lambda headers: kiln.job("/v1/pipeline", image, headers=headers, ops='[{"op": "gray"}]'),
    ]
    for call in calls:
        direct, accepted = call({}).expect(), call({"Prefer": "wait=5, Respond-Async"})
        job = accepted.json(202)
        assert re.fullmatch("[0-9a-f]{32}", job["id"])
        assert job["state"] == "queued"
        assert accepted.headers["Location"] == f"/v1/jobs/{job['id']}"
        assert accepted.headers["Preference-Applied"] == "respond-async"
        stored = result(kiln, accepted.headers["Location"]).expect()
        assert stored.body == direct.body
        for name in ("Content-Type", "Kiln-Device", "Kiln-Context", "Kiln-Replica"):
            assert stored.headers[name] == direct.headers[name] is not None
        job = kiln.get(accepted.headers["Location"]).json()
        assert (job["state"], job["attempts"], job["replica"]) == ("succeeded", 1, "one")
        assert job["result"]["bytes"] == len(direct.body)
        assert job["created_at"] <= job["finished_at"] < job["expires_at"]
    assert kiln.op("flip", TINY, headers={"Prefer": "respond-asynchronously"}).status == 200
    assert "Kiln-Replica" not in kiln.with_key(None).get("/v1/jobs").expect(401).headers


def test_bad_parameters_fail_at_once_and_bad_images_later(kiln):
    assert send(kiln, axis="sideways").problem(400, "invalid_request")["param"] == "axis"
    send(kiln, key="k" * 256).problem(400, "invalid_request")
    direct = kiln.op("flip", TINY[:-9]).problem(422, "invalid_image")
    path = submit(kiln, TINY[:-9])
    assert result(kiln, path).problem(422, "invalid_image")["detail"] == direct["detail"]
    job = kiln.get(path).json()
    assert (job["state"], job["error"]["code"], job["result"]) == ("failed", "invalid_image", None)
    for query in ("wait=-1", "wait=soon", "wait=nan", "wiat=1"):
        assert kiln.get(f"{path}?{query}").problem(400, "invalid_request")["param"] == query[:4]
    for name, value in {"limit": 0, "cursor": "x", "state": "done"}.items():
        assert kiln.get(f"/v1/jobs?{name}={value}").problem(400, "invalid_request")["param"] == name


def test_a_job_is_its_tenants_alone(kiln):
    path = submit(kiln)
    for stranger in (kiln.with_key(key_of("other")), kiln.with_key(ADMIN_KEY)):
        for reply in (stranger.get(path), result(stranger, path), stranger.delete(path)):
            reply.problem(404, "not_found")
        assert stranger.get("/v1/jobs").json()["jobs"] == []
    kiln.get(f"{path}0").problem(404, "not_found")
    result(kiln, path).expect()
    kiln.delete(path).expect(204)
    kiln.get(path).problem(404, "not_found")


def test_pages_hold_each_job_once_while_more_arrive(kiln):
    client = kiln.with_key(key_of("pager"))
    paths = [submit(client, TINY[:-9] if i == 0 else TINY) for i in range(104)]
    assert [state(client, paths[i], wait=60) for i in (0, -1)] == ["failed", "succeeded"]
    seen, cursor = [], ""
    while cursor is not None:
        page = client.get(f"/v1/jobs?limit=52&cursor={cursor}").json()
        assert len(page["jobs"]) == 52
        seen += [f"/v1/jobs/{job['id']}" for job in page["jobs"]]
        cursor = page["next_cursor"]
        submit(client)
    assert seen == paths[::-1]
    (failed,) = client.get("/v1/jobs?state=failed").json()["jobs"]
    assert paths[0].endswith(failed["id"])


def test_a_resend_with_the_same_key_is_the_same_job(kiln):
    client = kiln.with_key(key_of("keyed"))
    with ThreadPoolExecutor(6) as pool:  # each form has a boundary of its own
        (path,) = set(pool.map(lambda _: submit(client, key="k", parts={}), range(6)))
    result(client, path).expect()
    assert send(client, key="k", parts={}).json(202)["state"] == "succeeded"
    send(client, key="k", parts={}, axis="both").problem(409, "conflict")
    send(client, noise(8, 7), key="k", parts={}).problem(409, "conflict")
    assert len(client.get("/v1/jobs").json()["jobs"]) == 1


def test_the_quota_counts_requests_and_results(kiln):
    client, image = kiln.with_key(key_of("small")), to_npy(noise(80, 80))
    assert send(client, noise(200, 200)).problem(413, "too_large")["limit"] == 30_000
    path = submit(client, image)
    result(client, path).expect()
    assert len(image) < client.get("/v1/jobs").json()["stored_bytes"] < len(image) + 2000
    send(client, image).problem(429, "quota_exceeded")
    result(client, submit(client, op="resize", width=200)).problem(413, "too_large")
    client.op("flip", image).expect()
    client.delete(path).expect(204)
    result(client, submit(client, image)).expect()


def test_waiting_cancelling_and_the_tenants_limits(kiln):
    client = kiln.with_key(key_of("narrow"))
    wait_for_rest(kiln)
    with contextlib.ExitStack() as stack:
        with occupied(kiln):
            doomed, patient = submit(client), submit(client, timeout_ms=1000)
            wait_for_metric(kiln, "kiln_queued_jobs", 1)
            assert "queued" in client.get(f"{doomed}/result").problem(409, "conflict")["detail"]
            polls = [stack.enter_context(long_poll(client, doomed)) for _ in range(2)]
            wait_for_metric(kiln, "kiln_in_flight_requests", 4)  # with the two jobs in the pool
            wait_until(lambda: client.get(doomed).status == 429, "the polls to use up the limit")
            polls[1].close()
            wait_until(lambda: client.get(doomed).status == 200, "the abandoned poll to end")
            assert client.delete(doomed).json()["state"] == "cancelled"
            assert polls[0].reply().json()["state"] == "cancelled"
            result(client, doomed).problem(409, "conflict")

            assert state(client, patient, wait=1.2) == "queued"  # beyond its timeout_ms
            direct = stack.enter_context(send_job(kiln, key=client.key))
            wait_for_metric(kiln, "kiln_queued_jobs", 2)
            submit(client)  # though the tenant's queue is full
        direct.reply().expect()
    result(client, patient).expect()
    wait_for_rest(kiln)


def test_direct_requests_overtake_a_backlog_and_a_running_job_is_cancelled(kiln):
    with contextlib.ExitStack() as stack:
        with occupied(kiln):
            slow = kiln.post(*slow_job(), ASYNC).expect(202).headers["Location"]
            wait_for_metric(kiln, "kiln_queued_jobs", 1)
            direct = stack.enter_context(send_job(kiln, key=kiln.key))
            wait_for_metric(kiln, "kiln_queued_jobs", 2)
        direct.reply().expect()
    wait_for_state(kiln, slow, "running")
    waiting = [submit(kiln) for _ in range(3)]
    wait_for_metric(kiln, "kiln_stored_backlog_jobs", 4)
    assert kiln.delete(slow).json()["state"] == "cancelled"
    wait_for_metric(kiln, "kiln_stored_backlog_jobs", 0)
    assert [state(kiln, path) for path in (slow, *waiting)] == ["cancelled"] + ["succeeded"] * 3
    wait_for_rest(kiln)


def test_a_job_of_several_pieces_and_its_resend(kiln):
    image = noise(1000, 800)
    path = submit(kiln, image, key="large")
    assert submit(kiln, image, key="large") == path
    assert (result(kiln, path).array() == image[:, ::-1]).all()
    kiln.delete(path).expect(204)
    wait_for_rest(kiln)


def test_a_large_result_is_sent_a_piece_at_a_time(kiln, store):
    client = kiln.with_key(key_of("roomy"))
    path = submit(client, op="resize", width=2400, height=1800, filter="nearest")
    assert result(client, path).array().shape == (1800, 2400, 3)
    wait_for_rest(kiln)
    request = head(f"{path}/result", key=client.key, method="GET", X_Request_Id="cut")
    with Wire(kiln, request, receive_buffer=65536) as stalled:
        stalled.socket.recv(1, socket.MSG_PEEK)
        assert total(kiln, "kiln_tenant_in_flight_bytes", tenant="roomy") == MIB
        client.op("flip", TINY).expect()
        client.delete(path).expect(204)
        if store == "sqlite":
            wait_for_sweep(kiln.folder / "state/kiln")
        with pytest.raises(http.client.IncompleteRead):  # as the rest was still in the store
            stalled.reply()
    assert logged(kiln, "cut")["code"] == "not_found"
    wait_for_rest(kiln)


def test_a_long_poll_waits_for_room_for_its_result(kiln):
    client = kiln.with_key(key_of("tight"))
    path = submit(client)
    wanted = result(client, path).expect().body
    wait_for_rest(kiln)
    with Wire(kiln, head(FLIP, 2 * MIB, client.key)) as upload:
        wait_for_metric(kiln, "kiln_tenant_in_flight_bytes", 2 * MIB, tenant="tight")
        with long_poll(client, f"{path}/result") as poll:
            client.get(f"{path}/result?wait=1.3").problem(429, "queue_full")
            upload.close()
            assert poll.reply().expect().body == wanted


def heap_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


@pytest.mark.long
def test_a_job_of_a_hundred_megabytes_beside_small_ones(kiln):
    admin, pixels = kiln.with_key(ADMIN_KEY), noise(6000, 6000)
    image, started_s, heaps, waits_s = to_npy(pixels), time.monotonic(), [heap_bytes(kiln)], []

    def run_large():
        path = submit(admin, image)
        return path, result(admin, path), time.monotonic() - started_s

    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(run_large)
        while not wait([large], 0.02).done:
            sent_s = time.monotonic()
            result(kiln, submit(kiln)).expect()
            waits_s.append(time.monotonic() - sent_s)
            heaps.append(heap_bytes(kiln))
    path, reply, took_s = large.result()
    assert (reply.array() == pixels[:, ::-1]).all()
    assert admin.get(path).json()["attempts"] == 1
    admin.delete(path).expect(204)
    print(f"it took {took_s:.1f} s, and the heap grew by {(max(heaps) - heaps[0]) / MIB:.0f} MiB")
    print(f"{len(waits_s)} small jobs took {median(waits_s):.3f} s, and {max(waits_s):.3f} at most")


def test_jobs_expire_and_free_their_quota(start_server, store):
    server = start_server("--store", store, "--job-ttl-seconds", "1")
    path = submit(server, key="k")
    wait_until(lambda: server.get("/v1/jobs").json()["stored_bytes"] == 0, "the sweep")
    server.get(path).problem(404, "not_found")
    assert submit(server, key="k") != path
