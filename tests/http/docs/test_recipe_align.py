"""The recipe "Align two photos" lays the first over the second."""

import json
import shutil

import numpy as np
import pytest

from align_pairs import moved, view
from harness import decode, encode, photo, psnr_db
from manual import ROOT, run_guide, section


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_first_photo_comes_to_look_like_the_second(server, tmp_path):
    scene = photo(200, 150)
    pair = moved(scene, view(scene.shape, degrees=15, zoom=1.6, tilt=20))
    second = pair.second[:130, :180]
    (tmp_path / "a.jpg").write_bytes(encode(scene, "JPEG", quality=95))
    (tmp_path / "b.jpg").write_bytes(encode(second, "JPEG", quality=95))
    run_guide(section(ROOT / "docs/guide/vision.md", "Align two photos"), tmp_path, server)

    assert psnr_db(decode((tmp_path / "aligned.jpg").read_bytes()), second) > 33
    (result,) = json.loads((tmp_path / "motion.json").read_text())["results"]
    assert result["found"] and pair.corner_error(result["matrix"]) < 0.5
    drawn = decode((tmp_path / "matches.png").read_bytes())
    assert np.count_nonzero((drawn == (60, 255, 90)).all(axis=2)) > 100
