"""Long jobs stop when nobody waits for them, and keep no other tenant waiting."""

import contextlib
import json
import os
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from harness import multipart, noise, to_npy, wait_until
from harness.client import with_query
from harness.control import contexts
from wire import (
    ADMIN_KEY,
    TINY,
    config,
    key_of,
    send_job,
    tenant,
    total,
    wait_for_metric,
    wait_for_rest,
)

SMALL = to_npy(noise(16, 9, 3, "f32"))
STEPS = [{"op": "resize", "width": 3700}] + 8 * [{"op": "blur", "sigma": 50}]
FRAME_4K = np.full((2160, 3840, 3), 77, np.uint8)
LONG = f"/v1/pipeline?ops={quote(json.dumps(STEPS))}"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.fixture
def shared(start_server):
    tenants = config(tenant("a"), tenant("b"))
    return start_server(devices=["cpu:0"], workers=2, config=tenants, key=ADMIN_KEY)


def test_abandoned_jobs_stop_inside_a_kernel(shared):
    """The host's CPU time is the clock, so the machine's load does not matter."""
    pid = contexts(shared)[0]["pid"]
    at_rest_s = cpu_seconds(pid)
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(send_job(shared, LONG, SMALL, key_of("a")))
        wait_until(lambda: cpu_seconds(pid) > at_rest_s + 0.6, "the blurs to begin")
    wait_for_metric(shared, "kiln_requests_total", 2, code="client_closed")
    told_s = cpu_seconds(pid)
    wait_for_rest(shared)
    assert cpu_seconds(pid) - told_s < 2 * 0.2
    assert contexts(shared)[0]["pid"] == pid


def test_overdue_jobs_stop_too(shared):
    pid = contexts(shared)[0]["pid"]
    shared.post(f"{LONG}&timeout_ms=500", SMALL).problem(504, "deadline_exceeded")
    told_s = cpu_seconds(pid)
    wait_for_rest(shared)
    assert cpu_seconds(pid) - told_s < 0.2


def test_a_quiet_tenant_runs_while_long_jobs_hold_every_worker(shared):
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(send_job(shared, LONG, SMALL, key_of("a")))
        wait_for_metric(shared, "kiln_queued_jobs", 1)
        for _ in range(5):
            shared.with_key(key_of("b")).op("flip", TINY).expect()
        assert total(shared, "kiln_tenant_running_jobs", tenant="a") == 2
        assert total(shared, "kiln_queued_jobs") == 1


@pytest.mark.parametrize("kind", ["direct", "stored", "batch"])
def test_a_long_job_that_holds_the_memory_gives_way_and_starts_again(start_server, kind):
    tenants = config(tenant("a"), tenant("b"))
    server = start_server(
        "--max-decoded-bytes=200MiB", devices=["cpu:0"], workers=2, config=tenants
    )
    steps = [*STEPS, {"op": "crop", "width": 8, "height": 8}]
    path, body, headers = with_query("/v1/pipeline", {"ops": json.dumps(steps)}), SMALL, {}
    if kind == "stored":
        headers["Prefer"] = "respond-async"
    elif kind == "batch":
        path = "/v1/batch"
        body, headers["Content_Type"] = multipart({"image": SMALL, "ops": steps})

    def holds_most():
        return total(server, "kiln_decoded_bytes") > 160 << 20

    with send_job(server, path, body, key_of("a"), **headers) as wire:
        wait_until(holds_most, "the long job to get its memory")
        flipped = server.with_key(key_of("b")).op("flip", FRAME_4K).array()
        assert np.array_equal(flipped, FRAME_4K)
        assert total(server, "kiln_device_evictions_total") == 1
        wait_until(holds_most, "the long job to start again")
        if kind == "stored":
            job = wire.reply().expect(202).headers["Location"]
            assert server.with_key(key_of("a")).delete(job).status < 300
    wait_for_rest(server)


def test_a_deadline_beyond_the_cap_is_shortened(start_server):
    tenants = config(tenant("a"), tenant("patient", max_timeout_ms=600_000))
    flags = "--max-timeout-ms=50", "--spare-slots=false"
    server = start_server(*flags, devices=["cpu:0"], workers=1, config=tenants, key=key_of("a"))
    assert server.get("/v1/usage").json()["limits"]["max_timeout_ms"] == 50
    with send_job(server, f"{LONG}&timeout_ms=600000", SMALL, key_of("patient")):
        wait_for_metric(server, "kiln_running_jobs", 1)
        server.op("flip", TINY, timeout_ms=3_600_000).problem(504, "deadline_exceeded")
        server.op("flip", TINY).problem(504, "deadline_exceeded")
        assert total(server, "kiln_running_jobs") == 1
    stored = server.post(f"{LONG}&timeout_ms=3600000", SMALL, {"Prefer": "respond-async"})
    job = server.get(stored.expect(202).headers["Location"] + "?wait=60").json()
    assert (job["state"], job["error"]["code"]) == ("failed", "deadline_exceeded")


@pytest.mark.parametrize(("flags", "cap"), [((), 120_000), (("--timeout-ms=300000",), 300_000)])
def test_the_default_cap_is_two_minutes_or_the_default_deadline(start_server, flags, cap):
    server = start_server(*flags, devices=["cpu:0"], workers=1)
    assert server.get("/v1/usage").json()["limits"]["max_timeout_ms"] == cap
