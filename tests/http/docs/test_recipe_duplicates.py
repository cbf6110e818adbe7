"""The recipe "Find near-duplicates" groups each photo with its copies, and with nothing else."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from harness import encode, photo
from manual import ROOT, run_guide, section


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_copies_are_grouped(server, tmp_path):
    scenes = [photo(240, 180, seed) for seed in range(5)]
    files = {
        "a.jpg": encode(scenes[0], "JPEG", quality=95),
        "a.png": encode(scenes[0] // 2 + 90, "PNG"),
        "old/a small.jpg": encode(np.asarray(Image.fromarray(scenes[0]).reduce(3)), "JPEG"),
        "b.jpg": encode(scenes[1], "JPEG", quality=95),
        "it's coarse.jpg": encode(scenes[1], "JPEG", quality=10),
        **{f"lone {i}.jpg": encode(scenes[i], "JPEG") for i in (2, 3, 4)},
        "notes.txt": b"This is no image.",
    }
    (tmp_path / "photos/old").mkdir(parents=True)
    for name, file in files.items():
        (tmp_path / "photos" / name).write_bytes(file)
    run_guide(section(ROOT / "docs/guide/vision.md", "Find near-duplicates"), tmp_path, server)
    assert json.loads((tmp_path / "duplicates.json").read_text()) == [
        ["photos/a.jpg", "photos/a.png", "photos/old/a small.jpg"],
        ["photos/b.jpg", "photos/it's coarse.jpg"],
    ]
