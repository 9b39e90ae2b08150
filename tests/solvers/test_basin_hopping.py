import numpy as np
import pytest
from numpy.testing import assert_allclose

from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.solvers.basin_hopping import reinitialise


@pytest.mark.parametrize("output_bias", [True, False])
def test_a_hop_takes_a_redundant_unit_and_keeps_the_function(output_bias):
    rng = np.random.default_rng(0)
    network = Network((3, 5, 2), ("tanh", "identity"), output_bias=output_bias)
    weights, inputs = 2 * network.initial_weights(rng), rng.normal(size=(3, 200))
    hidden = network.layers(weights)[0]
    hidden[4] = -hidden[1]
    hopped = reinitialise(network, weights, inputs, rng)
    assert np.flatnonzero((network.layers(hopped)[0] != hidden).any(axis=1)).tolist() in ([1], [4])
    before, after = (outputs_of(network, each, inputs) for each in (weights, hopped))
    assert_allclose(after, before, atol=1e-6)
