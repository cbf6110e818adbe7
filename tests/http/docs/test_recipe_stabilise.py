"""The recipe "Stabilise a clip" takes the shake out, and leaves the pan."""

import json
import shutil

import cv2
import numpy as np
import pytest

from harness import decode, encode, photo
from manual import ROOT, run_guide, section, shell_blocks

SIZE = (200, 150)
PAN = 1.5  # pixels a frame


def shaky_clip(count):
    generator = np.random.default_rng(0)
    scene = photo(340, 230)
    for number in range(count):
        pose = cv2.getRotationMatrix2D((170, 115), generator.normal(0, 0.7), 1)
        pose[:, 2] += generator.normal(0, 3, 2) - (40 + PAN * number, 40)
        yield cv2.warpAffine(scene, pose, SIZE, flags=cv2.INTER_CUBIC)


def steps_between(frames):
    """How far the left and right of each frame have moved, by OpenCV's phase correlation."""
    grey = [np.float64(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for frame in frames]
    window = cv2.createHanningWindow((64, 96), cv2.CV_64F)
    sides = [[frame[27:123, left : left + 64] for frame in grey] for left in (20, 116)]
    return np.array(
        [
            [cv2.phaseCorrelate(side[i].copy(), side[i + 1].copy(), window)[0] for side in sides]
            for i in range(len(frames) - 1)
        ]
    )


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_shake_goes(server, tmp_path):
    shaky = list(shaky_clip(34))  # the recipe's last request has a single new frame
    (tmp_path / "clip").mkdir()
    for number, frame in enumerate(shaky, 1):
        (tmp_path / f"clip/a {number:04}.jpg").write_bytes(encode(frame, "JPEG", quality=92))
    recipe = section(ROOT / "docs/guide/vision.md", "Stabilise a clip")
    run_guide(recipe, tmp_path, server)

    steady = [decode(path.read_bytes()) for path in sorted(tmp_path.glob("steady/*"))]
    assert len(steady) == len(shaky)
    before, after = steps_between(shaky), steps_between(steady)
    assert np.diff(after, axis=0).std() < 0.1 * np.diff(before, axis=0).std()
    assert after[10:19].mean(axis=(0, 1)) == pytest.approx((-PAN, 0), abs=0.3)

    first, second, last = map(json.loads, (tmp_path / "tracks.jsonl").read_text().splitlines())
    tracking = shell_blocks(recipe)[0].replace("STEP=16", "STEP=64")
    run_guide(f"```sh\n{tracking}```", tmp_path, server)
    whole = json.loads((tmp_path / "tracks.jsonl").read_text())
    assert first["frames"] + second["frames"] == whole["frames"][:-1]
    assert (last["matrix"], last["tracks"]) == (whole["matrix"], whole["tracks"])
