"""How far a picture looks from its original, by the two metrics of libjxl's tools.

Debian 13 has both programs in libjxl-devtools.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from harness.images import Array

PROGRAMS = ("ssimulacra2", "butteraugli_main")


def require_programs() -> None:
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise SystemExit(f"{' and '.join(missing)} must be on PATH: install libjxl-devtools")


def _compare(program: str, original: Array, distorted: Array) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("original.ppm", "distorted.ppm")]
        for path, pixels in zip(paths, (original, distorted), strict=True):
            Image.fromarray(pixels).convert("RGB").save(path)
        run = subprocess.run([program, *paths], capture_output=True, text=True, check=True)
    return run.stdout.split()


def ssimulacra2(original: Array, distorted: Array) -> float:
    """100 for the same picture, about 90 where no loss shows, and 50 for medium quality."""
    return float(_compare("ssimulacra2", original, distorted)[0])


def butteraugli(original: Array, distorted: Array) -> float:
    """0 for the same picture. This is the 3-norm, which is steadier than the worst place."""
    return float(_compare("butteraugli_main", original, distorted)[-1])
