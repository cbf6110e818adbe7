"""The manual's recipes for a page and for parts give the right result."""

import json
import shutil

import cv2
import numpy as np
import pytest

from harness import decode
from manual import ROOT, run_guide, section
from scan_scenes import page_photo, parts_photo

RECIPES = ROOT / "docs/guide/vision.md"

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def mistakes(page, ink):
    """The shares of a stroke's core that is lost, and of clear paper that is black."""
    core = cv2.erode(np.uint8(ink), np.ones((3, 3))) > 0
    paper = cv2.dilate(np.uint8(ink), np.ones((3, 3))) == 0
    inner = np.s_[2:-2, 2:-2]  # the page's own edge is blurred with the desk
    return np.mean(page[core] > 0), np.mean(page[inner][paper[inner]] == 0)


def test_a_page_keeps_its_ink_and_loses_its_shadow(server, tmp_path):
    photo, ink = page_photo()
    (tmp_path / "page.jpg").write_bytes(photo)
    recipe = section(RECIPES, "Flatten and binarise a page")
    for method in "mean", "gaussian":
        run_guide(recipe.replace('"mean"', f'"{method}"'), tmp_path, server)
        page = decode((tmp_path / "page.png").read_bytes())
        assert np.unique(page).tolist() == [0, 255]
        lost, blackened = mistakes(page, ink)
        assert lost < 0.001 and blackened < 0.001, method

    run_guide(recipe.replace('"mean"', '"otsu"'), tmp_path, server)
    assert mistakes(decode((tmp_path / "page.png").read_bytes()), ink)[1] > 0.05


def test_every_part_is_counted_once(server, tmp_path):
    clean, dusty, centers = parts_photo(part=90, ground=220)
    (tmp_path / "parts.jpg").write_bytes(clean)
    (tmp_path / "dusty.jpg").write_bytes(dusty)
    run_guide(section(RECIPES, "Count parts"), tmp_path, server)
    for name in "parts.json", "dusty.json":
        reply = json.loads((tmp_path / name).read_text())
        (result,) = reply.get("results", [reply])
        found = np.array([[part["center_x"], part["center_y"]] for part in result["components"]])
        assert result["count"] == len(centers), name
        assert np.linalg.norm(found[:, None] - centers, axis=2).min(0).max() < 1, name
