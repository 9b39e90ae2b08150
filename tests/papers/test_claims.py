"""The papers' experiments in small, and their side claims."""

import json
from pathlib import Path

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from goodshape import Regressor, repulsion
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.objectives.least_squares import LeastSquares
from goodshape.papers import arm, cells
from goodshape.papers.blocks import CASES, measure_blocks
from goodshape.papers.conditioning import paper_network, run_once


def test_a_linear_autoencoder_spans_the_principal_subspace():
    X = np.random.default_rng(0).normal(size=(300, 5)) @ np.random.default_rng(1).normal(
        size=(5, 5)
    )
    X = (X - X.mean(0)) / X.std(0)
    model = (
        Regressor((2,), "identity", alpha=0, solver="lbfgs", tol=0, random_state=0).fit(X, X).model_
    )
    decoder = model.leading.network.layers(model.leading.members[0])[1][:, :2]
    assert subspace_angles(decoder, PCA(2).fit(X).components_.T).max() < 1e-5


def test_without_periodic_boundaries_codes_pile_up_in_two_corners():
    rng = np.random.default_rng(0)
    walled = periodic = 0.5 + 0.05 * rng.normal(size=(60, 1)) + 1e-5 * rng.normal(size=(60, 2))
    for _ in range(3000):
        walled = np.clip(walled + 2e-4 * np.sign(walled[:, None] - walled).sum(1), 0, 1)
        periodic = (periodic - 2e-4 * repulsion(periodic)[1]) % 1
    assert np.mean((walled == 0).all(1)) == np.mean((walled == 1).all(1)) == 0.5
    assert np.mean((periodic > 0.05) & (periodic < 0.95)) > 0.7


def test_augmentation_evens_out_the_blocks_and_centring_does_not():
    blocks = {name: measure_blocks(case, 40) for name, case in CASES.items()}
    assert blocks["N"].ratio > blocks["N, hidden units centred"].ratio > 2 > 1 > blocks["M"].ratio
    assert blocks["N"].log_condition < blocks["N, logistic"].log_condition - 1


def test_the_corrected_difference_of_the_first_blocks():
    weights, X, y, _ = oracle.random_case(paper_network(2, 3, 1, 0), 30)
    plain, augmented = (
        oracle.symmetric(
            LeastSquares(
                paper_network(2, 3, 1, gain), rows := Rows.of(X, y), Gaussian(np.ones(1))
            ).gauss_newton(weights, rows)
        )
        for gain in (0, 1)
    )
    x = np.column_stack([X, np.ones(30)])
    a = np.tanh(x @ weights[:9].reshape(3, 3).T)
    b = weights[9:] * (1 - a**2)
    summand = a[:, :, None] * a[:, None] + b[:, :, None] * a[:, None] + a[:, :, None] * b[:, None]
    expected = np.einsum("phg,pi,pj->higj", summand, x, x).reshape(9, 9) / 30
    assert_allclose((augmented - plain)[:9, :9], expected, atol=1e-14)


def test_the_arms_moves_reach_the_target():
    inputs, moves = arm.simulate_arm(20_000)
    shoulder, elbow, u, v, size = inputs.T
    offset = np.array([u, v, -np.ones(len(u))]) * 0.05 / size
    reached = arm.hand(moves[:, 0], shoulder + moves[:, 1], elbow + moves[:, 2])
    assert_allclose(reached, arm.hand(0 * u, shoulder, elbow) + offset, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("method", ["M", "default"])
def test_xor_is_never_stuck(method):
    assert max(run_once("XOR", method, seed)[0] for seed in range(30)) < 1e-3


def test_reproduce_conditioning(run):
    out = run("reproduce", "conditioning", "--starts", "2", "--jobs", "1").out
    assert all(
        part in out for part in ("XOR, % stuck", "22.4", "robot, E at the end", "N, logistic")
    )
    assert Image.open("reproduction/conditioning.png").width > 500


def test_reproduce_saturation_writes_bytes_that_decode(run):
    y, x = np.mgrid[:61, :70]
    images = [(128 + 80 * np.sin(x / 9 + k) * np.cos(y / 7)).astype(np.uint8) for k in range(2)]
    assert_array_equal(cells.from_cells(cells.to_cells(images[0]), (61, 70)), images[0])
    for k, image in enumerate(images):
        Image.fromarray(image).save(f"{k}.png")
    lines = json.loads(
        run("reproduce", "saturation", "0.png", "1.png", "--steps", "1500", "--json").out
    )
    assert len(lines) == 8
    content = Path("reproduction/with_repulsion.cells").read_bytes()
    assert lines[1]["ratio_with_weights"] == pytest.approx(61 * 70 / len(content))
    assert lines[1]["error"] == pytest.approx(
        np.mean((cells.decompress(content) - 1.0 * images[0]) ** 2)
    )
    assert lines[1]["error"] < 0.1 * images[0].var()
