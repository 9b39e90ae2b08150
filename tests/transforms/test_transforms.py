"""Each transform's graph against its forward map, and its pullback against autodiff."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from export import handmade
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal

from goodshape.model.file import TRANSFORMS
from goodshape.transforms.dates import Dates
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import NUMERIC, Encoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.transform import forward, pullback, stages

RNG = np.random.default_rng(0)
FEATURES, COLUMNS = RNG.normal(0, 2, (6, 40)), handmade.rows().T
FEATURES[0, :4] = -2.0, 0.0, 0.5, 2.0  # the knots of its bins
PLAIN = Encoding(6, np.array([[k, NUMERIC, 0, 0.1 * k, 1 + k] for k in range(6)]))
PROJECTION = Projection(RNG.normal(size=(3, 6)))
DATES = Dates(*map(np.array, ([-2.0, 0], [2.0, 0], [0, 0, 1], [3.0, 7, 2], [0.5, 0, 1])))
CASES = {
    "dates": (DATES, FEATURES[:2]),
    "encoding": (handmade.ENCODING, COLUMNS),
    "plain encoding": (PLAIN, FEATURES),
    "bins": (handmade.BINS, FEATURES),
    "smooth clip": (handmade.CLIP, FEATURES),
    "projection": (PROJECTION, FEATURES),
    "decoding": (handmade.DECODING, FEATURES[:3]),
    "plain decoding": (Decoding.inverting(PLAIN), FEATURES),
}
each_case = pytest.mark.parametrize(("transform", "x"), CASES.values(), ids=CASES)


def torch_ops():
    from goodshape.export.torch import OPS

    return SimpleNamespace(**vars(OPS), constant=torch.tensor)


def autodiff(transforms, x, cotangents):
    y = leaf = torch.tensor(x.T, requires_grad=True)
    for transform in transforms:
        y = transform.graph(torch_ops(), y)
    parts = (torch.autograd.grad(y, leaf, torch.tensor(c.T), retain_graph=True) for c in cotangents)
    return np.array([part.numpy().T for (part,) in parts])


def test_every_kind_has_a_case():
    assert {type(transform) for transform, _ in CASES.values()} == set(TRANSFORMS.values())


@each_case
def test_the_graph_is_the_forward_map(transform, x):
    y = transform.forward(x)
    assert y.shape == (transform.n_outputs, x.shape[1]) and y.flags.c_contiguous
    assert_allclose(transform.graph(torch_ops(), torch.tensor(x.T)).T, y, rtol=1e-13, atol=1e-14)
    assert transform.forward(x[:, :0]).shape == (transform.n_outputs, 0)


@each_case
def test_the_pullback_matches_autodiff(transform, x):
    cotangents = np.random.default_rng(1).normal(size=(2, transform.n_outputs, x.shape[1]))
    expected = autodiff([transform], x, cotangents)
    assert_allclose(transform.pullback(x, cotangents), expected, rtol=1e-9, atol=1e-13)


def test_a_chains_pullback_matches_autodiff():
    chain = [handmade.ENCODING, handmade.CLIP, PROJECTION, handmade.DECODING]
    cotangents = np.random.default_rng(1).normal(size=(2, 3, COLUMNS.shape[1]))
    found = pullback(chain, stages(chain, COLUMNS), cotangents)
    assert_allclose(found, autodiff(chain, COLUMNS, cotangents), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("name", ["projection", "decoding"])
def test_deviations_add_in_squares_through_the_jacobian(name):
    transform, x = CASES[name]
    deviation = np.random.default_rng(1).uniform(size=x.shape)
    jacobian = autodiff([transform], x, np.eye(3)[:, :, None] * np.ones(x.shape[1]))
    assert_allclose(transform.deviation(x, deviation), np.linalg.norm(jacobian * deviation, axis=1))


def test_decoding_inverts_encoding():
    encoding = handmade.regressor().outputs.encoding
    values = FEATURES[:3] * 100
    assert_allclose(forward([encoding, Decoding.inverting(encoding)], values), values, atol=1e-12)


def test_an_empty_cell_and_an_unseen_category_become_the_centre():
    features = handmade.ENCODING.forward(np.array([[np.nan, np.nan, -1, 7.0]]).T)
    assert_array_equal(features.ravel(), [0, 1, 0, 0, 0, 0])
    with pytest.raises(OverflowError):
        handmade.ENCODING.forward(np.array([[np.inf, 1, 0, 3.0]]).T)


@pytest.mark.parametrize(
    ("transform", "change"),
    [
        (handmade.ENCODING, {"n_inputs": 3}),
        (handmade.BINS, {"n_inputs": 4}),
        (handmade.BINS, {"low": np.zeros(3)}),
        (handmade.DECODING, {"centre": np.zeros(2)}),
        (DATES, {"columns": np.array([0, 1, 2])}),
        (PROJECTION, {"matrix": np.zeros(3)}),
    ],
)
def test_parts_that_do_not_fit_are_refused(transform, change):
    with pytest.raises(ValueError, match="do not fit"):
        replace(transform, **change)
