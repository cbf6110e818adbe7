"""Other libraries doing the benchmark's jobs at their best: in process, without HTTP."""

import importlib.util
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import cv2

import opencv_jobs
from jobs import Sample
from load import Measurement, core_count
from opencv_jobs import QUALITY, THUMBNAIL_WIDTH, luma

GPU_BATCH = 42


def _libvips_thumbnail(batch: Sequence[Sample]) -> None:
    import pyvips

    pyvips.cache_set_max(0)
    for sample in batch:
        small = pyvips.Image.thumbnail_buffer(sample.jpeg, THUMBNAIL_WIDTH, height=65535)
        small.jpegsave_buffer(Q=QUALITY)


def _torchvision_thumbnail(batch: Sequence[Sample]) -> None:
    import torch
    from torchvision import io
    from torchvision.transforms.v2.functional import resize

    files = [torch.frombuffer(bytearray(sample.jpeg), dtype=torch.uint8) for sample in batch]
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
    module: str
    run: Callable[[Sequence[Sample]], object]
    on_gpu: bool = False  # one process and batches, rather than a process for each core


def _opencv(name: str, job: str, run: Callable[[Sample], object]) -> Peer:
    return Peer(name, job, "cv2", lambda batch: [run(sample) for sample in batch])


PEERS = (
    _opencv("OpenCV", "thumbnail", lambda s: opencv_jobs.thumbnail(s.jpeg)),
    _opencv(
        "OpenCV, half-size decode",
        "thumbnail",
        lambda s: opencv_jobs.thumbnail(s.jpeg, cv2.IMREAD_REDUCED_COLOR_2),
    ),
    Peer("libvips", "thumbnail", "pyvips", _libvips_thumbnail),
    Peer("torchvision", "thumbnail", "torchvision", _torchvision_thumbnail, on_gpu=True),
    _opencv("OpenCV", "corners", lambda s: opencv_jobs.corners(luma(s.jpeg))),
    _opencv("OpenCV", "segments", lambda s: opencv_jobs.segments(opencv_jobs.edges(luma(s.jpeg)))),
    _opencv("OpenCV", "track", lambda s: opencv_jobs.track(luma(s.jpeg), luma(s.next_jpeg))),
)


def why_unavailable(peer: Peer) -> str | None:
    if importlib.util.find_spec(peer.module) is None:
        return f"Python has no module {peer.module}"
    if peer.on_gpu and not importlib.import_module("torch").cuda.is_available():
        return "PyTorch finds no CUDA device"
    return None


def _loop(peer_index: int, samples: Sequence[Sample], start: float, seconds: float) -> Measurement:
    """In a child. Works through whole rounds of the samples, so that each weighs the same."""
    cv2.setNumThreads(1)
    peer = PEERS[peer_index]
    batch = list(samples) * (max(GPU_BATCH // len(samples), 1) if peer.on_gpu else 1)
    time.sleep(max(start - time.monotonic(), 0))
    began, cpu_began, done = time.monotonic(), time.process_time(), 0
    while done == 0 or time.monotonic() - began < seconds:
        peer.run(batch)
        done += len(batch)
    cpu_ms = (time.process_time() - cpu_began) / done * 1e3
    return Measurement(per_second=done / (time.monotonic() - began), cpu_ms=cpu_ms)


def measure_peer(
    peer: Peer, samples: Sequence[Sample], seconds: int, repeats: int
) -> list[Measurement]:
    processes = 1 if peer.on_gpu else core_count()
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:

        def run_all(duration_s: float) -> Measurement:
            arguments = (PEERS.index(peer), samples, time.monotonic() + 0.2, duration_s)
            futures = [pool.submit(_loop, *arguments) for _ in range(processes)]
            parts = [future.result() for future in futures]
            rate = sum(part.per_second for part in parts)
            return Measurement(rate, sum(part.cpu_ms * part.per_second for part in parts) / rate)

        run_all(1)  # starts the processes and warms them
        return [run_all(seconds) for _ in range(repeats)]
