"""The benchmark still runs, and no figure comes from wrong replies. Nothing here judges speed."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from batches import batch_exchange, verify_stack
from comparisons import ALIGN, CLIP, FLOW, SCAN, SEARCH
from folder_runs import check_results, make_folder, time_command
from harness import Server, binary_path, encode, noise, photo
from jobs import ALL_JOBS, JOBS, THUMBNAIL_TARGET
from load import Exchange, Request, WrongReplyError, measure, without_boundary
from long_replies import measure_long
from peers import PeerRun, Timing, summarise
from report import Report, at_most, ratio
from samples import Sample, in_display_p3, read_photos, small_photos

BRIEF_S = 0.02
LONG = bool(os.environ.get("KILN_TEST_LONG"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos")
    pixels = photo(320, 96)
    pixels[30:60, 40:280] = 255  # for segments
    (path / "wide.jpg").write_bytes(encode(pixels, "JPEG", quality=90))
    return path


@pytest.fixture(scope="module")
def server():
    with Server() as shared:
        yield shared


def benchmark(folder, *flags):
    results = folder / "results.json"
    results.unlink(missing_ok=True)
    command = [Path(__file__).with_name("run"), "--images", folder, "--json", results]
    command += ["--devices=cpu:0", f"--seconds={BRIEF_S}", "--repeats=1", "--connections=1"]
    ended = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
    assert results.exists(), ended.stderr
    print(ended.stdout, ended.stderr)
    return ended.returncode, json.loads(results.read_text())


def test_each_part_gives_figures_or_says_why_not(folder):
    parts = [
        "jobs",
        "memory",
        "mix",
        "kernels",
        *(
            ["clip", "search", "align", "scan", "flow", "large", "formats", "traffic"]
            if LONG
            else []
        ),
    ]
    jobs = list(JOBS) if LONG else ["track"]
    chosen = f"--parts=yardstick,opencl,{','.join(parts)}", f"--jobs={','.join(jobs)}"
    rows = "--rows=" if LONG else "--rows=P3"
    status, results = benchmark(folder, "--peers", "--opencl=cpu:0", rows, *chosen)

    assert (status, results["failed"]) == (0, [])
    figures = results["figures"]
    for job in jobs:
        assert {"Kiln, a second", "p99 ms at 0.8 of peak", "OpenCV, a second"} <= set(figures[job])
    assert set(figures["mix"]) == {"one tenant, a second", "16 tenants, a second"}
    assert "u8 x3 flip horizontal" in figures["kernels"]
    assert {"memory", "opencl", *(["24 megapixels", "PNG"] if LONG else [])} <= set(figures)
    assert "yardstick" not in figures
    assert "yardstick: all of it: it needs Kiln on one CUDA device" in results["skipped"]


@pytest.mark.long
def test_batches_outputs_and_a_baseline_give_figures(folder):
    flags = "--parts=batch,outputs,baseline", f"--baseline={binary_path()}", "--jobs=corners"
    status, results = benchmark(folder, *flags)
    assert (status, results["failed"]) == (0, [])
    figures = results["figures"]
    assert "Kiln, images a second" in figures["batch"]
    assert "in one request, photos a second" in figures["five sizes of a JPEG"]
    assert {"corners, baseline", "info of small files, a second"} <= set(figures["baseline"])


def test_a_wrong_or_missing_file_of_kiln_run_gives_no_figure(server, folder, tmp_path):
    request = Request(THUMBNAIL_TARGET, (folder / "wide.jpg").read_bytes())
    right = make_folder(tmp_path / "right", [Exchange(request, [request.send(server).body])], 8)
    assert time_command(server, right, 2).memory_mib > 0
    with pytest.raises(WrongReplyError, match="other bytes"):
        time_command(server, make_folder(tmp_path / "wrong", [Exchange(request, [b""])], 2), 2)
    with pytest.raises(WrongReplyError, match="left 0 files"):
        check_results(right, tmp_path / "empty", "(1 damaged)")


@pytest.mark.parametrize("name", [*CLIP, *ALIGN, *FLOW])
def test_the_reply_to_another_motion_is_not_verified(server, folder, name):
    job, sample = ALL_JOBS[name], {**CLIP, **ALIGN, **FLOW}[name].sample(*read_photos(folder))
    job.verify([(sample, job.request(sample).send(server).body)])
    files = sample.file, *sample.frames
    for first, *later in files[::-1], files[:1] * len(files):
        other = Sample("other", first, tuple(later))
        with pytest.raises(WrongReplyError, match=r"true shift|px off"):
            job.verify([(sample, job.request(other).send(server).body)])


def test_a_peers_samples_weigh_the_same_however_often_each_ran():
    timings = [Timing(0, 1, 0.5)] * 9 + [Timing(1, 3, 1.5)]
    assert summarise(timings, batch_size=1, processes=4) == PeerRun(per_second=2, cpu_ms=1000)


def test_a_wrong_stack_gives_no_figure(server, folder):
    samples = small_photos(read_photos(folder), 2)
    exchange = batch_exchange(server, samples)
    (right,) = exchange.right_bodies
    assert measure_long(server, [exchange], BRIEF_S, 2).per_second > 0
    with pytest.raises(WrongReplyError, match="from byte"):
        measure_long(server, [Exchange(exchange.request, [right[:-2] + b"??"])], BRIEF_S, 1)
    with pytest.raises(WrongReplyError, match="levels"):
        verify_stack(samples[::-1], right)


@pytest.mark.parametrize("timer", [measure, measure_long])
def test_a_form_is_checked_without_its_boundary(server, timer):
    request = Request("/v1/pipeline?outputs=[{},{}]", encode(photo(32, 32), "PNG"))
    right = without_boundary(request.send(server))
    assert timer(server, [Exchange(request, [right])], BRIEF_S, 1).per_second > 0
    with pytest.raises(WrongReplyError):
        timer(server, [Exchange(request, [right.replace(b"1.png", b"2.png")])], BRIEF_S, 1)


def test_a_refused_job_fails_the_run(folder):
    flags = "--parts=jobs", "--jobs=corners", "--server-flags=--max-pixels=1000"
    status, results = benchmark(folder, *flags)
    assert (status, results["figures"]) == (1, {})
    assert [line.split(":")[0] for line in results["failed"]] == ["corners"]
    assert "413" in results["failed"][0]


@pytest.mark.parametrize("pace", [{}, {"per_second": 100}, {"pause_ms": 1}], ids=str)
def test_a_wrong_byte_under_load_gives_no_figure(server, pace):
    request = Request("/v1/ops/flip", encode(photo(32, 32), "PNG"))
    right = request.send(server).body
    assert measure(server, [Exchange(request, [b"", right])], BRIEF_S, 1, **pace).per_second > 0
    wrong = right[:-1] + bytes([right[-1] ^ 1])
    with pytest.raises(WrongReplyError, match="status 200 for bench-1"):
        measure(server, [Exchange(request, [wrong])], BRIEF_S, 1, **pace)


def test_a_wait_for_a_connection_counts_in_the_p99(server):
    """One connection cannot keep this pace, so by the end requests are most of the run late."""
    request = Request("/v1/ops/flip", encode(photo(32, 32), "PNG"))
    exchange = Exchange(request, [request.send(server).body])
    assert measure(server, [exchange], 0.5, 1, per_second=500_000).p99_ms > 250


@pytest.mark.parametrize("name", [*JOBS, *SEARCH, *SCAN])
def test_the_reply_to_another_photo_is_not_verified(server, folder, name):
    job, (sample,) = ALL_JOBS[name], read_photos(folder)
    sample = SEARCH[name].sample(sample) if name in SEARCH else sample
    job.verify([(sample, job.request(sample).send(server).body)])
    still = encode(photo(*sample.size(), seed=1), "JPEG")
    other = Sample("other", still, (still,), template=sample.template)
    with pytest.raises(WrongReplyError):
        job.verify([(sample, job.request(other).send(server).body)])


def test_lines_that_only_join_the_edges_of_noise_are_not_verified(server):
    file = encode(noise(200, 150, 1), "JPEG")
    sample = Sample("noise", file)
    JOBS["segments"].verify([(sample, server.op("segments", file).body)])
    joined = server.op("segments", server.op("canny", file).body, edges="none", threshold=40)
    with pytest.raises(WrongReplyError, match="follow the gradient"):
        JOBS["segments"].verify([(sample, joined.body)])


def test_a_coarse_webp_or_another_format_is_not_verified(server, folder):
    job, (sample,) = ALL_JOBS["to WebP"], read_photos(folder)
    job.verify([(sample, job.request(sample).send(server).body)])
    for wrong in ({"format": "webp", "quality": 5}, {"format": "png"}):
        with pytest.raises(WrongReplyError):
            job.verify([(sample, server.op("resize", sample.file, width=640, **wrong).body)])


def test_a_thumbnail_that_was_not_converted_is_not_verified(server, folder):
    job, sample = ALL_JOBS["to sRGB"], in_display_p3(*read_photos(folder))
    job.verify([(sample, job.request(sample).send(server).body)])
    for color in ("keep", "ignore"):
        with pytest.raises(WrongReplyError):
            job.verify([(sample, server.op("resize", sample.file, width=640, color=color).body)])


def test_medians_are_held_against_targets():
    report = Report()
    report.begin("part")
    report.figure("fast", [1], ratio([1, 3, 3], [2, 2, 9], "{} times", 1.5))
    report.figure("slow", [2], ratio([1, 2, 9], [2], "{} times", 1.5))
    report.figure("prompt", [1], at_most([1, 3, 9], 3), at_most([9], None))
    report.figure("late", [4], at_most([1, 4, 4], 3))
    assert report.missed == [
        "part: slow: 2.00; 1.00 times [at least 1.5: MISSED]",
        "part: late: 4.00; [at most 3: MISSED]",
    ]
