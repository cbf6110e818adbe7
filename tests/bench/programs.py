"""The parts of the benchmark that run other programs: the yardstick, and single kernels."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness import binary_path
from report import UnavailableError, ratio
from session import Session

SOURCES = Path(__file__).with_name("nvidia")
PATIENCE_S = 300
MAX_YARDSTICK_FILES = 64
GPU_IMAGE_SIZE = (7680, 4320)  # as in npp.cu
OPERATIONS = ("flip", "resize", "pyr_down", "pyr_up")
KERNEL_LINE = re.compile(r"^(\w+ +x\d .+?) +[\d.]+ ms +([\d.]+) GB/s$", re.MULTILINE)
MISSING_LIBRARY = re.compile(r"\S+\.h: No such file.*|cannot find -l\w+")

Bandwidths = dict[str, list[float]]  # such as "u8 x3 pyr_down" -> GB/s in each run


def _run(command: Sequence[object], **environment: str) -> str:
    words = list(map(str, command))
    result = subprocess.run(
        words,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    if result.returncode != 0:
        name = Path(words[0]).name
        raise ChildProcessError(f"{name} exited with {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def _build(session: Session, name: str, libraries: Sequence[str], folder: str) -> Path:
    """Here, not with Kiln, since a partial CUDA Toolkit lacks these libraries."""
    session.require_peers()
    if not session.is_on("cuda"):
        raise UnavailableError("it needs Kiln on one CUDA device")
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        raise UnavailableError("it needs nvcc on PATH")
    program = Path(folder, name)
    try:
        _run([nvcc, "-O2", "-arch=native", "-o", program, SOURCES / f"{name}.cu", *libraries])
    except ChildProcessError as error:
        if missing := MISSING_LIBRARY.search(str(error)):
            raise UnavailableError(f"the CUDA Toolkit is partial: {missing[0]}") from None
        raise
    return program


def time_yardstick(session: Session) -> None:
    photos = session.photos[:MAX_YARDSTICK_FILES]
    with tempfile.TemporaryDirectory(prefix="kiln-yardstick-") as folder:
        program = _build(session, "yardstick", ["-lnvjpeg"], folder)
        paths = [Path(folder, f"{number}.jpg") for number in range(len(photos))]
        for path, photo in zip(paths, photos, strict=True):
            path.write_bytes(photo.file)
        try:
            outputs = [
                _run([program, *paths], CUDA_DEVICE_MAX_CONNECTIONS="32")
                for _ in range(session.options.repeats)
            ]
        except ChildProcessError as error:  # many GPUs have no such decoder
            raise UnavailableError(error) from None
    rates = re.findall(r"^The yardstick is (\d+) decodes/s$", "".join(outputs), re.MULTILINE)
    if len(rates) != len(outputs):
        raise ChildProcessError(f"the yardstick printed no rate:\n{outputs[-1]}")
    session.yardstick = list(map(float, rates))
    session.report.figure("nvJPEG's hardware decoder, a second", session.yardstick)


def _bandwidths(command: Sequence[object], repeats: int) -> Bandwidths:
    found: Bandwidths = defaultdict(list)
    for _ in range(repeats):
        output = _run(command)
        lines = KERNEL_LINE.findall(output)
        if not lines or len(lines) != len(output.splitlines()):
            raise ChildProcessError(f"{command[0]} printed other than rates:\n{output}")
        for label, rate in lines:
            found[" ".join(label.split())].append(float(rate))
    return dict(found)


def _time_npp(session: Session) -> Bandwidths:
    try:
        with tempfile.TemporaryDirectory(prefix="kiln-npp-") as folder:
            program = _build(session, "npp", ["-lnppc", "-lnppif", "-lnppig"], folder)
            return _bandwidths([program], session.options.repeats)
    except UnavailableError as reason:
        session.report.skip("a copy and NPP", reason)
        return {}


def time_kernels(session: Session) -> None:
    program = binary_path().parent / "tests/bench_image_ops"
    if not program.exists():
        raise UnavailableError(f"{program} is not built")
    device = session.devices[0]
    size = GPU_IMAGE_SIZE if device["capabilities"]["gpu"] else session.photos[0].size()
    print(f"  GB/s of input plus output, for {size[0]}x{size[1]} on {device['id']}")
    theirs = _time_npp(session)
    for name, rates in theirs.items():
        session.report.figure(name, rates)
    copy = theirs.get("u8 x3 copy")
    npp = {name.replace("NPP ", ""): rates for name, rates in theirs.items() if "NPP " in name}

    ours = _bandwidths([program, device["id"], *size, *OPERATIONS], session.options.repeats)
    for name, rates in ours.items():
        notes = [ratio(rates, copy, "{} of a copy", 0.6)] if copy else []
        if name in npp:
            notes.append(ratio(rates, npp.pop(name), "{} times NPP", 1))
        session.report.figure(name, rates, *notes)
    if npp:
        raise ChildProcessError(f"{program.name} timed no counterpart of NPP's {', '.join(npp)}")
