"""No fault of a host, a driver or a device takes the service down."""

import functools
import os
import signal
import time
from pathlib import Path

import pytest

from harness import encode, photo, wait_until
from harness.control import (
    NO_STORE,
    Footprint,
    SteadyLoad,
    children,
    contexts,
    wait_for_new_host,
    with_fault,
)
from wire import ADMIN_KEY, TWO_TENANTS, key_of, needs_faults

JPEG = encode(photo(320, 200), "jpeg")
# AddressSanitizer otherwise holds freed memory for a while, and slowly fills a second stack for
# each thread. Both would look like a leak.
HOLD_NOTHING = ":quarantine_size_mb=1:detect_stack_use_after_return=0"
PLAIN_MEMORY = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + HOLD_NOTHING, **NO_STORE}
MIB = 1 << 20


def thumbnails(client, threads=3):
    return SteadyLoad(functools.partial(client.op, "resize", JPEG, width=100), threads)


def settled_footprint(server, hosts=1):
    """Once trial hosts have ended and connections have closed."""
    front = server.process.pid

    def settled():
        first = Footprint.of(front)
        time.sleep(0.1)
        second = Footprint.of(front)
        return (
            second if first.counts() == second.counts() and second.processes == hosts + 1 else None
        )

    return wait_until(settled, "the server to settle")


def assert_back_to_level(server, before, slack_bytes, hosts=1):
    after = settled_footprint(server, hosts)
    assert after.counts() == before.counts()
    assert after.resident_bytes < before.resident_bytes + slack_bytes


def test_recycles_and_kills_fail_no_request_and_leak_nothing(start_server, device, long_run):
    if device != "cpu:0" and not long_run:
        pytest.skip("a long test on this device: set KILN_TEST_LONG=1")
    kills, recycles = (20, 200) if long_run else (3, 20)
    server = start_server(devices=[device], env=PLAIN_MEMORY)
    paths = [f"/v1/contexts/{context['id']}/recycle" for context in contexts(server)]

    def recycle(count):
        with thumbnails(server) as load:
            for turn in range(count):
                server.post(paths[turn % len(paths)]).expect()
                load.wait_for_more()
        return load.samples

    def pooled_when_fresh():
        return [server.post(path).json()["pooled_bytes"] for path in paths]

    recycle(6)
    pooled = pooled_when_fresh()
    before = settled_footprint(server)
    assert len(recycle(recycles)) >= 3 * recycles
    assert pooled_when_fresh() == pooled
    assert_back_to_level(server, before, 32 * MIB)

    with thumbnails(server) as load:
        pid = contexts(server)[0]["pid"]
        for _ in range(kills):
            os.kill(pid, signal.SIGKILL)
            pid = wait_for_new_host(server, pid)
            load.wait_for_more()
    assert server.get(f"/v1/devices/{device}").json()["faults"] == kills
    recycle(6)
    assert pooled_when_fresh() == pooled
    assert_back_to_level(server, before, 32 * MIB)


def test_a_stopped_host_is_found_and_replaced(start_server):
    server = start_server(workers=1)
    idle = contexts(server)[0]["pid"]
    os.kill(idle, signal.SIGSTOP)
    busy = wait_for_new_host(server, idle)
    with thumbnails(server) as load:
        os.kill(busy, signal.SIGSTOP)
        wait_for_new_host(server, busy)
        load.wait_for_more()
    assert "stopped" in server.get("/v1/devices/cpu:0").json()["last_error"]
    wait_until(lambda: not {idle, busy} & set(children(server.process.pid)), "them to be reaped")


def test_hosts_die_with_the_front_process_even_if_stopped(start_server):
    server = start_server(workers=1, config=TWO_TENANTS, key=ADMIN_KEY)
    server.post("/v1/contexts", {"devices": ["cpu:0"], "tenant": "acme"}).expect(201)
    hosts = children(server.process.pid)
    assert len(hosts) == 2
    os.kill(hosts[0], signal.SIGSTOP)
    server.process.kill()

    def has_ended(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    wait_until(lambda: all(map(has_ended, hosts)), "the hosts to die")
    server.stop(-signal.SIGKILL)


@needs_faults
def test_an_illegal_address_fails_its_own_job_alone(start_server, device, long_run):
    if device.startswith("opencl") and not long_run:
        pytest.skip("a long test on this device: set KILN_TEST_LONG=1")
    admin = start_server(devices=[device], workers=1, config=TWO_TENANTS, key=ADMIN_KEY)
    acme, other = (admin.with_key(key_of(name)) for name in ("acme", "other"))
    own = admin.post("/v1/contexts", {"devices": [device], "tenant": "acme"}).json(201)
    pid = contexts(admin)[0]["pid"]
    with thumbnails(acme, 1), thumbnails(other, 2) as load:
        other.op("flip", with_fault(JPEG, "illegal_address")).problem(500, "device_fault")
        wait_for_new_host(admin, pid)
        load.wait_for_more()
    [after] = contexts(admin, "acme")
    assert (after["pid"], after["generation"]) == (own["pid"], 1)
    assert contexts(admin)[0]["generation"] == 2
    assert admin.get(f"/v1/devices/{device}").json()["last_error"]


@needs_faults
def test_a_bad_job_does_not_go_from_device_to_device(start_server, devices):
    if len(devices) < 2:
        pytest.skip("needs two devices")
    server = start_server(devices=devices, workers=1)
    server.op("flip", with_fault(JPEG, "crash")).problem(500, "device_fault")
    faults = [device["faults"] for device in server.get("/v1/devices").json()["devices"]]
    assert [count for count in faults if count] == [2]


@needs_faults
def test_a_host_that_hangs_is_replaced(start_server):
    server = start_server("--hang-timeout-ms", "300", workers=1)
    pid = contexts(server)[0]["pid"]
    stalling = with_fault(JPEG, "stall=15000")
    server.op("flip", stalling, timeout_ms=200).problem(504, "deadline_exceeded")
    server.op("flip", JPEG).expect()
    assert contexts(server)[0]["pid"] != pid
    assert "hung" in server.get("/v1/devices/cpu:0").json()["last_error"]


@needs_faults
def test_running_out_of_memory_fails_one_job(start_server):
    server = start_server(workers=1)
    server.op("flip", with_fault(JPEG, "no_memory_until_trim")).expect()
    reply = server.op("flip", with_fault(JPEG, "no_memory"))
    assert "memory" in reply.problem(503, "overloaded")["detail"]
    server.op("flip", JPEG).expect()
    assert contexts(server)[0]["generation"] == 1


@needs_faults
def test_a_back_end_with_wrong_pixels_never_gets_a_job(start_server, device, tmp_path):
    fault = tmp_path / "fault"
    fault.write_text("wrong_pixels")
    server = start_server(
        devices=[device], workers=1, env={"KILN_FAULT_FILE": str(fault)}, ready=False
    )
    server.op("flip", JPEG).problem(503, "no_device")
    shown = server.get(f"/v1/devices/{device}").json()
    assert (shown["state"], shown["jobs_done"]) == ("failed", 0)
    assert "failed the known-answer test '" in shown["last_error"]
    server.get("/readyz").problem(503, "no_device")


@needs_faults
def test_health_does_not_lie(start_server, tmp_path):
    fault = tmp_path / "fault"
    server = start_server(workers=1, env={"KILN_FAULT_FILE": str(fault)})
    fault.write_text("refuse")
    began_s = time.monotonic()
    server.op("flip", with_fault(JPEG, "lose_context")).problem(503, "no_device")
    server.get("/readyz").problem(503, "no_device")
    server.get("/healthz").expect()
    shown = server.get("/v1/devices/cpu:0").json()
    assert shown["state"] == "failed"
    assert "refused the context" in shown["last_error"]

    wait_until(lambda: server.log().count("The context ctx-1 on cpu:0 did not") >= 3, "three tries")
    assert time.monotonic() - began_s >= 0.25 + 0.5
    fault.unlink()
    wait_until(lambda: server.get("/readyz").status == 200, "the device to recover")
    server.op("flip", JPEG).expect()


@needs_faults
def test_attaches_that_fail_part_way_leak_nothing(start_server, tmp_path):
    fault = tmp_path / "fault"
    server = start_server(env={"KILN_FAULT_FILE": str(fault), **PLAIN_MEMORY})
    server.post("/v1/devices/cpu:0/detach").expect()
    before = settled_footprint(server, hosts=0)
    fault.write_text("refuse_some")
    for _ in range(50):
        problem = server.post("/v1/devices/cpu:0/attach").problem(503, "no_device")
        assert "refused the context" in problem["detail"]
    assert contexts(server) == []
    assert_back_to_level(server, before, 8 * MIB, hosts=0)
    fault.unlink()
    assert server.post("/v1/devices/cpu:0/attach").json()["state"] == "ready"


def test_damaged_uploads_leak_nothing(start_server, device, long_run):
    if device != "cpu:0" and not long_run:
        pytest.skip("a long test on this device: set KILN_TEST_LONG=1")
    server = start_server("--log-requests=false", devices=[device], env=PLAIN_MEMORY)
    files = [encode(photo(48, 32), name) for name in ("jpeg", "png")]

    def send(count):
        connection = server.connect()
        for turn in range(count + count // 10):
            good, file = turn % 11 == 10, files[turn % 2]
            cut = len(file) if good else 40 + turn * 37 % (len(file) - 80)
            connection.request("POST", "/v1/ops/flip", file[:cut])
            response = connection.getresponse()
            response.read()
            assert response.status == (200 if good else 422)
        connection.close()

    send(500)
    before = settled_footprint(server)
    send(5000)
    assert_back_to_level(server, before, 8 * MIB)
