"""A CUDA stream keeps a graph for each repeated sequence of kernels, and changes its arguments."""

import io

import numpy as np
import pytest

from harness import form_parts, noise

REPEATS = 7  # a sequence has its graph after four uses


@pytest.fixture
def one_stream(start_server, device):
    return start_server("--streams=1", "--max-steps=64", devices=[device], workers=1)


def steps(flips, left):
    return [{"op": "crop", "x": left, "y": 0, "width": 9 + left, "height": 5}] + [
        {"op": "flip"}
    ] * flips


def expected(image, flips, left):
    return image[:5, left : 9 + 2 * left, :][:, :: (-1) ** flips]


def test_repeated_kernels_take_each_jobs_own_arguments(one_stream):
    """There are more sequences than a stream keeps, and one is longer than a graph may be."""
    for flips in [*range(1, 19), 41, 1]:
        for left in range(REPEATS):
            image = noise(24, 6, seed=flips * REPEATS + left)
            reply = one_stream.pipeline(steps(flips, left), image, format="npy")
            assert np.array_equal(reply.array(), expected(image, flips, left)), (flips, left)


def test_outputs_of_one_job_repeat_kernels_that_are_still_running(one_stream):
    image = noise(80, 6)
    outputs = [{"ops": steps(1, left), "format": "npy"} for left in range(30)]
    parts = form_parts(one_stream.job("/v1/pipeline", image, parts={"outputs": outputs}))
    for left in range(30):
        actual = np.load(io.BytesIO(parts[str(left)].body))
        assert np.array_equal(actual, expected(image, 1, left)), left
