"""The recipe for dense flow gives the true motion, as an array and in colour."""

import shutil

import numpy as np
import pytest

from harness import decode, encode, photo
from manual import ROOT, run_guide, section


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_pan_to_the_right(server, tmp_path):
    scene = photo(164, 120)
    (tmp_path / "a.jpg").write_bytes(encode(scene[:, 2:], "JPEG", quality=92))
    (tmp_path / "b.jpg").write_bytes(encode(scene[:, :-2], "JPEG", quality=92))
    recipe = section(ROOT / "docs/guide/vision.md", "Measure the motion of every pixel")
    run_guide(recipe, tmp_path, server)

    assert np.linalg.norm(np.load(tmp_path / "flow.npy") - (2, 0), axis=2).mean() < 0.2
    picture = decode((tmp_path / "flow.jpg").read_bytes())
    assert np.median(picture, axis=(0, 1)) == pytest.approx([255, 0, 0], abs=32)

    run_guide(recipe.replace("draw=true", "draw=true&max_motion=4"), tmp_path, server)
    picture = decode((tmp_path / "flow.jpg").read_bytes())
    assert np.median(picture, axis=(0, 1)) == pytest.approx([255, 128, 128], abs=8)
