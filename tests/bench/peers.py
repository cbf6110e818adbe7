"""Other libraries doing the benchmark's jobs at their best: in process, without HTTP."""

import functools
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2

import opencv_flow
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
    cpu_target: float | None = None  # how many times as fast Kiln's CPU back end should be
    on_gpu: bool = False  # one process and batches, rather than a process for each core


def _opencv(name: str, job: str, run: Callable[[Sample], object], cpu_target: float) -> Peer:
    return Peer(name, job, lambda batch: [run(sample) for sample in batch], cpu_target)


def _opencv_scan(job: str) -> Peer:
    return _opencv("OpenCV", job, lambda sample: SCANS[job].whole_job(sample.file), 1)


LIBVIPS = Peer("libvips", "thumbnail", _libvips_thumbnail, 1.8)
LIBVIPS_TO_SRGB = Peer(
    "libvips", "to sRGB", lambda batch: _libvips_thumbnail(batch, export_profile="srgb")
)
LIBVIPS_TO_WEBP = Peer("libvips", "to WebP", lambda batch: _libvips_thumbnail(batch, ".webp"))
TORCHVISION_TENSORS = Peer("torchvision", "batch", _torchvision_tensors, on_gpu=True)
OPENCV_CLIP = _opencv("OpenCV", "clip", lambda s: opencv_jobs.track_clip(s.file, s.frames), 1)
OPENCV_ALIGN = _opencv("OpenCV", "align", lambda s: opencv_jobs.align(s.file, s.next_file), 1)
OPENCV_FLOW = _opencv("OpenCV", "flow", lambda s: opencv_flow.drawn_flow(s.file, s.next_file), 1)
PEERS = (
    OPENCV_FLOW,
    OPENCV_ALIGN,
    OPENCV_CLIP,
    TORCHVISION_TENSORS,
    *map(_opencv_scan, SCANS),
    _opencv("OpenCV", "thumbnail", lambda s: opencv_jobs.thumbnail(s.file), 1),
    _opencv(
        "OpenCV, half-size decode",
        "thumbnail",
        lambda s: opencv_jobs.thumbnail(s.file, cv2.IMREAD_REDUCED_COLOR_2),
        1,
    ),
    LIBVIPS,
    LIBVIPS_TO_SRGB,
    LIBVIPS_TO_WEBP,
    Peer("torchvision", "thumbnail", _torchvision_thumbnail, on_gpu=True),
    _opencv("OpenCV", "corners", lambda s: opencv_jobs.corners(luma(s.file)), 1.5),
    _opencv(
        "OpenCV", "segments", lambda s: opencv_jobs.segments(opencv_jobs.edges(luma(s.file))), 1.5
    ),
    _opencv("OpenCV", "match", lambda s: opencv_jobs.match(s.file), 1),
    _opencv("OpenCV", "hash", lambda s: opencv_jobs.phash(luma(s.file)), 1),
    _opencv("OpenCV", "track", lambda s: opencv_jobs.track(luma(s.file), luma(s.next_file)), 1.5),
)


@dataclass(frozen=True)
class PeerRun:
    per_second: float
    cpu_ms: float  # for each job

    @classmethod
    def together(cls, runs: Sequence["PeerRun"]) -> "PeerRun":
        rate = sum(run.per_second for run in runs)
        return cls(rate, sum(run.cpu_ms * run.per_second for run in runs) / rate)


def _work(
    peer_index: int,
    samples: Sequence[Sample],
    seconds: float,
    repeats: int,
    start_line: threading.Barrier,
) -> list[PeerRun]:
    """In a child. Works through whole rounds of the samples, so that each weighs the same."""
    cv2.setNumThreads(1)  # there is a process for each core already
    os.environ["VIPS_CONCURRENCY"] = "1"
    peer = PEERS[peer_index]
    batch = list(samples) * (max(GPU_BATCH // len(samples), 1) if peer.on_gpu else 1)
    peer.run(batch)  # loads the library and warms it
    runs = []
    for _ in range(repeats):
        start_line.wait(PATIENCE_S)
        began_s, cpu_began_s, done = time.monotonic(), time.process_time(), 0
        while time.monotonic() - began_s < seconds or done == 0:
            peer.run(batch)
            done += len(batch)
        cpu_ms = (time.process_time() - cpu_began_s) / done * 1e3
        runs.append(PeerRun(done / (time.monotonic() - began_s), cpu_ms))
    return runs


def measure_peer(
    peer: Peer, samples: Sequence[Sample], seconds: float, repeats: int
) -> list[PeerRun]:
    """One run for each repeat. Raises UnavailableError."""
    processes = 1 if peer.on_gpu else core_count()
    context = multiprocessing.get_context("forkserver")  # OpenCV's threads do not survive a fork
    context.set_forkserver_preload(["cv2", "PIL.Image"])
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        arguments = (PEERS.index(peer), samples, seconds, repeats, manager.Barrier(processes))
        futures = [pool.submit(_work, *arguments) for _ in range(processes)]
        by_process = [future.result() for future in futures]
    return [PeerRun.together(runs) for runs in zip(*by_process, strict=True)]
