"""Library codecs and lcms2 run in processes whose faults cost one job."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import format_files as files
from animation_files import whole_frames
from harness import Server, encode, noise, photo, to_npy, wait_until
from harness.control import children, codec_processes, contexts, wait_for_new_host, with_fault
from wire import (
    ADMIN_KEY,
    TWO_TENANTS,
    config,
    events,
    has_asan,
    key_of,
    needs_faults,
    reload,
    send_job,
    tenant,
    total,
)

PIXELS = photo(64, 48)
WEBP = encode(PIXELS, "WEBP", lossless=True)
P3 = files.display_p3_profile()
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()

# A job that makes each call: its file and its parameters.
CALLS = {
    "header": (WEBP, {"format": "npy"}),
    "decode": (WEBP, {"format": "npy"}),
    "encode": (to_npy(PIXELS), {"format": "webp", "exact": True}),
    "profile": (encode(PIXELS, "JPEG", icc_profile=P3 + bytes(4)), {"color": "srgb"}),
}


@pytest.fixture(scope="module")
def shared(devices):
    with Server(devices=devices, config=TWO_TENANTS, key=key_of("acme")) as server:
        server.codecs_may_crash = True
        yield server


def host_pids(server):
    return {context["pid"] for context in contexts(server.with_key(ADMIN_KEY))}


def codecs_of(server):
    return {pid for host in host_pids(server) for pid in codec_processes(host)}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def assert_decodes(client, **options):
    assert np.array_equal(client.op("convert", WEBP, format="npy", **options).array(), PIXELS)


def with_codec_fault(server, call, fault, **options):
    data, params = CALLS[call]
    return server.op("convert", with_fault(data, f"{call}:{fault}"), **params, **options)


@needs_faults
@pytest.mark.parametrize(
    ("call", "fault", "status", "code", "words"),
    [
        ("header", "crash", 422, "invalid_image", "The WebP decoder crashed on this file"),
        ("decode", "crash", 422, "invalid_image", "killed by signal 11"),
        ("encode", "crash", 500, "internal", "The WebP encoder crashed"),
        ("profile", "crash", 422, "invalid_image", "ICC profile"),
        ("profile", "nonsense", 422, "invalid_image", "impossible answer"),
        ("decode", "kill", 503, "overloaded", "ran out of memory"),
        ("header", "nonsense", 422, "invalid_image", "impossible answer"),
        ("encode", "nonsense", 500, "internal", "impossible answer"),
        ("decode", "lose_context", 422, "invalid_image", "impossible answer"),
    ],
)
def test_a_fault_fails_its_job_alone(shared, device, call, fault, status, code, words):
    hosts = host_pids(shared)
    reply = with_codec_fault(shared, call, fault, device=device)
    assert words in reply.problem(status, code)["detail"]
    assert_decodes(shared, device=device)
    assert host_pids(shared) == hosts
    assert not events(shared, "host_lost")


@needs_faults
def test_a_crash_is_logged_and_so_fails_any_other_test(start_server):
    server = start_server()
    with_codec_fault(server, "decode", "crash").expect(422)
    with pytest.raises(AssertionError, match=r"codec_crashed.*WebP decoder"):
        server.stop()


@needs_faults
@pytest.mark.parametrize("name", ["WEBP", "TIFF", "GIF", "BMP", "avif", "CMYK"])
def test_these_are_read_in_a_codec_process(shared, name):
    if name == "CMYK":
        data = files.save(Image.fromarray(PIXELS).convert("CMYK"), "JPEG")
    elif name == "avif":
        data = shared.op("convert", PIXELS, format="avif").expect().body
    else:
        data = encode(PIXELS, name)
    shared.op("convert", data, format="png").expect()
    reply = shared.op("convert", with_fault(data, "decode:crash"), format="png")
    assert "decoder crashed" in reply.problem(422, "invalid_image")["detail"]


@needs_faults
def test_planes_that_exceed_their_buffer_are_not_believed(shared, device):
    data = with_fault(encode(PIXELS, "WEBP"), "decode:tall_planes")
    reply = shared.op("convert", data, format="npy", device=device)
    assert "impossible answer" in reply.problem(422, "invalid_image")["detail"]
    assert_decodes(shared, device=device)


@needs_faults
def test_frames_are_read_and_written_in_a_codec_process(shared):
    data = whole_frames("gif", [PIXELS[:8, :8], PIXELS[-8:, -8:]])
    reply = shared.op("convert", with_fault(data, "read_frame:crash"))
    assert "decoder crashed" in reply.problem(422, "invalid_image")["detail"]
    reply = shared.op("convert", with_fault(data, "write_frame:nonsense"))
    assert "encoder crashed" in reply.problem(500, "internal")["detail"]
    assert shared.op("convert", data).expect().headers["Kiln-Frames"] == "2/2"


@needs_faults
def test_a_known_profile_needs_no_process_but_is_known_to_one_tenant(shared, device):
    tagged = encode(PIXELS, "JPEG", icc_profile=SRGB + device.encode())
    options = {"color": "srgb", "device": device}
    first = shared.op("convert", tagged, **options).expect()
    untagged = shared.op("convert", encode(PIXELS, "JPEG"), device=device).expect()
    assert (first.body, first.ran_on("decode")) == (untagged.body, untagged.ran_on("decode"))

    fatal = with_fault(tagged, "profile:crash")
    assert shared.op("convert", fatal, **options).expect().body == first.body
    shared.with_key(key_of("other")).op("convert", fatal, **options).expect(422)


@needs_faults
@pytest.mark.parametrize("call", ["header", "encode"])
def test_a_hang_ends_at_the_deadline(start_server, device, call):
    server = start_server(devices=[device], workers=1)
    assert_decodes(server)
    hosts, (process,) = host_pids(server), codecs_of(server)
    with_codec_fault(server, call, "hang", timeout_ms=500).problem(504, "deadline_exceeded")
    wait_until(lambda: has_ended(process), "the process to be killed", 20)
    assert_decodes(server)
    assert host_pids(server) == hosts


@needs_faults
def test_a_hang_stalls_no_worker_and_ends_when_its_client_leaves(start_server, device):
    server = start_server(devices=[device], workers=2 if device == "cpu:0" else 1)
    hosts = host_pids(server)
    with send_job(server, "/v1/ops/flip?timeout_ms=50000", with_fault(WEBP, "header:hang")):
        (process,) = wait_until(lambda: codecs_of(server), "a codec process")
        server.op("flip", PIXELS, timeout_ms=20000).expect()
        assert not has_ended(process)
    wait_until(lambda: has_ended(process), "the process to be killed", 20)
    assert host_pids(server) == hosts


@needs_faults
def test_a_process_cannot_allocate_far_beyond_the_bound(start_server, shared):
    if has_asan(shared):
        pytest.skip("a sanitizer's own memory allows no such limit")
    bounded = start_server("--max-decoded-bytes=64MiB")
    with_codec_fault(bounded, "decode", "hog").problem(503, "overloaded")
    assert total(bounded, "kiln_device_memory_retries_total") == 0  # so no pool was trimmed
    assert_decodes(bounded)
    with_codec_fault(start_server("--max-decoded-bytes=4GiB"), "decode", "hog").expect()


def test_a_process_converts_each_image_by_its_own_profile(start_server):
    server = start_server(workers=1)
    greener = P3.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    opaque = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    for pixels, icc in ((PIXELS, P3), (PIXELS, P3), (PIXELS, greener), (opaque, greener)):
        data = encode(pixels, "PNG", icc_profile=icc)
        converted = server.op("convert", data, color="srgb").array()[..., :3].astype(int)
        assert np.abs(converted - files.to_srgb(Image.fromarray(PIXELS), icc)).max() <= 1


def memory_holds(pid, needle):
    """Searches what the process has written or shares, but for a sanitizer's vast mappings."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if end - start <= 64 << 20 and line.split()[1][:2] == "rw":
                with contextlib.suppress(OSError):
                    if needle in os.pread(memory.fileno(), end - start, start):
                        return True
    return False


def test_a_process_serves_one_tenant_and_holds_nothing_else(start_server):
    server = start_server(config=TWO_TENANTS, workers=1)
    uploads, processes = {}, {}
    for seed, name in enumerate(("acme", "other")):
        uploads[name] = encode(noise(32, 32, seed=seed), "BMP")
        before = codecs_of(server)
        for _ in range(3):
            server.with_key(key_of(name)).op("flip", uploads[name]).expect()
        (processes[name],) = codecs_of(server) - before

    for name, pid in processes.items():
        assert "kiln-bodies" not in Path(f"/proc/{pid}/maps").read_text()
        seen = {owner for owner, data in uploads.items() if memory_holds(pid, data[-64:])}
        assert seen == {name}
        opened = {int(fd.name): os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()}
        assert sorted(opened) == [0, 1, 2, 3]
        assert has_asan(server) or {opened[fd] for fd in range(3)} == {os.devnull}


def test_the_padding_of_rows_brings_a_process_nothing_of_anothers(start_server):
    """An image that is wanted both as stored and in sRGB is decoded once, into the host's heap.
    This one's rows are mostly padding, and take the place of the other tenant's pixels."""
    server = start_server(devices=["cpu:0"], config=TWO_TENANTS, workers=1)
    secret = b"acme's"
    pixels = np.frombuffer(secret * 64 * 1024, np.uint8).reshape(-1, 128, 3)
    narrow = encode(noise(1, 4096), "PNG", icc_profile=P3)
    outputs = [{"name": "stored"}, {"name": "converted", "color": "srgb"}]
    for _ in range(3):
        server.with_key(key_of("acme")).op("flip", encode(pixels, "PNG")).expect()
        other = server.with_key(key_of("other"))
        other.job("/v1/pipeline", narrow, parts={"outputs": outputs}).expect()
        (process,) = codecs_of(server)
        assert not memory_holds(process, secret)


def test_a_new_tenant_with_an_old_id_gets_a_new_process(start_server):
    server = start_server(config=TWO_TENANTS, key=key_of("acme"), workers=1)
    assert_decodes(server)
    before = codecs_of(server)
    reload(server, config(tenant("other")))
    reload(server, TWO_TENANTS)
    assert_decodes(server)
    assert codecs_of(server) - before


def test_idle_processes_are_bounded_and_then_reaped(start_server):
    names = [f"tenant{i}" for i in range(70)]
    server = start_server(config=config(*map(tenant, names)), workers=1)
    for name in names:
        assert_decodes(server.with_key(key_of(name)))
    wait_until(lambda: 0 < len(codecs_of(server)) <= 64, "the oldest to end", 3)
    wait_until(lambda: not codecs_of(server), "the rest to end")


def test_the_death_of_an_idle_process_or_the_template_fails_no_job(start_server):
    server = start_server(workers=1)
    assert_decodes(server)
    (host,), (process,) = host_pids(server), codecs_of(server)
    os.kill(process, signal.SIGKILL)
    wait_until(lambda: has_ended(process), "it to die")
    assert_decodes(server)
    assert host_pids(server) == {host}

    os.kill(children(host)[0], signal.SIGKILL)
    wait_for_new_host(server, host)
    assert_decodes(server)


@needs_faults
def test_no_process_outlives_the_server(start_server):
    server = start_server(workers=1)
    (host,) = host_pids(server)
    with send_job(server, body=with_fault(WEBP, "decode:hang")):
        family = [host, *children(host), *wait_until(lambda: codecs_of(server), "a process")]
        server.process.kill()
        wait_until(lambda: all(map(has_ended, family)), "them all to end", 20)
    server.stop(-signal.SIGKILL)
