"""Other libraries doing the benchmark's jobs at their best: in process, without HTTP."""

import functools
import itertools
import math
import multiprocessing
import os
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import cv2

import opencv_jobs
from load import core_count
from opencv_jobs import QUALITY, THUMBNAIL_WIDTH, luma
from opencv_scanning import SCANS
from report import UnavailableError
from samples import Sample

GPU_BATCH = 42
BATCH_IMAGES, SHORTER, CROP = 64, 256, 224
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PATIENCE_S = 120  # for the other processes to be ready
WARM_UP_S = 0.1


def _libvips_thumbnail(batch: Sequence[Sample], suffix: str = ".jpg", **options: str) -> None:
    try:
        import pyvips
    except (ImportError, OSError) as error:  # the second if it finds no libvips
        raise UnavailableError(f"{error}: pip install 'pyvips[binary]'") from None

    pyvips.cache_set_max(0)
    for sample in batch:
        small = pyvips.Image.thumbnail_buffer(sample.file, THUMBNAIL_WIDTH, height=65535, **options)
        small.write_to_buffer(suffix, Q=QUALITY)


def _import_torchvision() -> tuple[Any, Any, Any]:
    try:
        import torch
        from torchvision import io
        from torchvision.transforms.v2 import functional
    except ImportError as error:
        raise UnavailableError(error) from None
    if not torch.cuda.is_available():
        raise UnavailableError("PyTorch finds no CUDA device")
    return torch, io, functional


@functools.cache
def _files_and_pinned_stack(batch: tuple[Sample, ...]) -> tuple[list[Any], Any]:
    torch, _, _ = _import_torchvision()
    files = [torch.frombuffer(bytearray(sample.file), dtype=torch.uint8) for sample in batch]
    return files, torch.empty((len(batch), 3, CROP, CROP), dtype=torch.float16, pin_memory=True)


def _torchvision_tensors(batch: Sequence[Sample]) -> None:
    """The files are of one size, so every step can take the whole batch."""
    torch, io, functional = _import_torchvision()
    files, on_host = _files_and_pinned_stack(tuple(batch))
    images = torch.stack(io.decode_jpeg(files, mode=io.ImageReadMode.RGB, device="cuda"))
    images = functional.center_crop(functional.resize(images, [SHORTER], antialias=True), [CROP])
    values = functional.to_dtype(images, torch.float32, scale=True)
    on_host.copy_(functional.normalize(values, MEAN, STD, inplace=True).half())


def _torchvision_thumbnail(batch: Sequence[Sample]) -> None:
    torch, io, functional = _import_torchvision()
    resize = functional.resize
    files = [torch.frombuffer(bytearray(sample.file), dtype=torch.uint8) for sample in batch]
    small = [
        resize(image, opencv_jobs.thumbnail_size(image.shape[2], image.shape[1])[::-1]).contiguous()
        for image in io.decode_jpeg(files, mode=io.ImageReadMode.RGB, device="cuda")
    ]
    for file in io.encode_jpeg(small, quality=QUALITY):
        file.cpu()


@dataclass(frozen=True)
class Peer:
    name: str
    job: str
    run: Callable[[Sequence[Sample]], object]  # raises UnavailableError
    on_gpu: bool = False  # one process and batches, rather than a process for each core


def _opencv(job: str, run: Callable[[Sample], object], name: str = "OpenCV") -> Peer:
    return Peer(name, job, lambda batch: [run(sample) for sample in batch])


def _opencv_scan(job: str) -> Peer:
    return _opencv(job, lambda sample: SCANS[job].whole_job(sample.file))


TORCHVISION_TENSORS = Peer("torchvision", "batch", _torchvision_tensors, on_gpu=True)
PEERS = (
    _opencv("thumbnail", lambda s: opencv_jobs.thumbnail(s.file)),
    _opencv(
        "thumbnail",
        lambda s: opencv_jobs.thumbnail(s.file, cv2.IMREAD_REDUCED_COLOR_2),
        "OpenCV, half-size decode",
    ),
    Peer("libvips", "thumbnail", _libvips_thumbnail),
    Peer("libvips", "to sRGB", lambda batch: _libvips_thumbnail(batch, export_profile="srgb")),
    Peer("libvips", "to WebP", lambda batch: _libvips_thumbnail(batch, ".webp")),
    Peer("torchvision", "thumbnail", _torchvision_thumbnail, on_gpu=True),
    TORCHVISION_TENSORS,
    _opencv("corners", lambda s: opencv_jobs.corners(luma(s.file))),
    _opencv("segments", lambda s: opencv_jobs.segments(opencv_jobs.edges(luma(s.file)))),
    _opencv("track", lambda s: opencv_jobs.track(luma(s.file), luma(*s.frames))),
    _opencv("clip", lambda s: opencv_jobs.track_clip(s.file, s.frames)),
    _opencv("align", lambda s: opencv_jobs.align(s.file, *s.frames)),
    _opencv("flow", lambda s: opencv_jobs.drawn_flow(s.file, *s.frames)),
    _opencv("match", lambda s: opencv_jobs.match(s.file, s.template)),
    _opencv("hash", lambda s: opencv_jobs.phash(luma(s.file))),
    *map(_opencv_scan, SCANS),
)


def find_peer(name: str, job: str) -> Peer:
    return next(peer for peer in PEERS if (peer.name, peer.job) == (name, job))


@dataclass(frozen=True)
class PeerRun:
    per_second: float
    cpu_ms: float  # for each job


@dataclass(frozen=True)
class Timing:
    batch: int  # its index
    seconds: float
    cpu_s: float


def _batches(peer: Peer, samples: Sequence[Sample]) -> list[list[Sample]]:
    if peer.on_gpu:
        return [list(samples) * max(GPU_BATCH // len(samples), 1)]
    return [[sample] for sample in samples]


def _time_batches(
    peer: Peer, batches: Sequence[Sequence[Sample]], share: range, seconds: float
) -> list[Timing]:
    """Runs the batches in turn, from the start of `share`, until that and `seconds` have passed."""
    timings, end_s = [], time.monotonic() + seconds
    for turn in itertools.count(share.start):
        began_s, cpu_began_s, index = time.monotonic(), time.process_time(), turn % len(batches)
        if turn not in share and began_s >= end_s:
            break
        peer.run(batches[index])
        timings.append(Timing(index, time.monotonic() - began_s, time.process_time() - cpu_began_s))
    return timings


def _work(
    peer_index: int,
    batches: Sequence[Sequence[Sample]],
    seconds: float,
    repeats: int,
    start_line: threading.Barrier,
    share: range,
) -> list[list[Timing]]:
    """In a child. Returns the timings of each run."""
    cv2.setNumThreads(1)  # there is a process for each core already
    os.environ["VIPS_CONCURRENCY"] = "1"
    peer = PEERS[peer_index]
    # Two frames of a clip warm the library as well as all of them do.
    brief = [[replace(sample, frames=sample.frames[:1]) for sample in batch] for batch in batches]
    _time_batches(peer, brief, share[:1], min(WARM_UP_S, seconds))
    runs = []
    for _ in range(repeats):
        start_line.wait(PATIENCE_S)
        runs.append(_time_batches(peer, batches, share, seconds))
    return runs


def summarise(timings: Sequence[Timing], batch_size: int, processes: int) -> PeerRun:
    """Each batch weighs the same, however often it ran, as it does in Kiln's load."""
    groups = [[t for t in timings if t.batch == index] for index in {t.batch for t in timings}]
    seconds = statistics.fmean(statistics.fmean(t.seconds for t in group) for group in groups)
    cpu_s = statistics.fmean(statistics.fmean(t.cpu_s for t in group) for group in groups)
    return PeerRun(processes * batch_size / seconds, cpu_s / batch_size * 1e3)


def measure_peer(
    peer: Peer, samples: Sequence[Sample], seconds: float, repeats: int
) -> list[PeerRun]:
    """One run for each repeat. The processes divide the samples, so that a slow peer covers them
    all in little more than `seconds`. Raises UnavailableError."""
    batches = _batches(peer, samples)
    processes = 1 if peer.on_gpu else core_count()
    length = math.ceil(len(batches) / processes)
    shares = [range(number * length, (number + 1) * length) for number in range(processes)]
    context = multiprocessing.get_context("forkserver")  # OpenCV's threads do not survive a fork
    context.set_forkserver_preload([__name__])
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        arguments = (PEERS.index(peer), batches, seconds, repeats, manager.Barrier(processes))
        futures = [pool.submit(_work, *arguments, share) for share in shares]
        by_process = [future.result() for future in futures]
    runs = (list(itertools.chain(*timings)) for timings in zip(*by_process, strict=True))
    return [summarise(timings, len(batches[0]), processes) for timings in runs]
