import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from goodshape.codec import compress, decompress
from goodshape.codec.examples import Examples
from goodshape.codec.lanes import LANES, rows_of_lanes
from goodshape.codec.model_file import load_nets, shipped_nets
from goodshape.codec.nets import count_units, run_net
from goodshape.codec.predictive.features import FEATURES
from goodshape.codec.predictive.slices import SliceCoder

NET = shipped_nets().pixel


def test_the_network_is_exact_integer_arithmetic():
    units = rows_of_lanes(count_units(NET.sizes))
    x = units[: len(FEATURES)] = np.random.default_rng(0).integers(-99, 99, (len(FEATURES), LANES))
    first = run_net(NET.sizes, NET.weights, units)
    for matrix in NET.network.layers(NET.weights.astype(np.int64)):
        sums = (matrix[:, :-1] @ x + 128 * matrix[:, -1:] + 256) // 512
        x = sums.clip(0, 4095)
    assert_array_equal(units[first:], sums.clip(-4095, 4095))


@pytest.mark.parametrize("noise", [0.4, 5, 900])
def test_the_bytes_are_the_mixtures_entropy(noise):
    pixels = np.random.default_rng(0).normal(30000, noise, (60, 200)).round().astype(int)
    examples = Examples(NET, pixels.size)
    content, _ = SliceCoder(pixels.shape, 65535, 0, NET).encode(pixels, examples)
    x, (low, high) = examples.rows[:, :-3].T, examples.rows[:, -3:-1].T.astype(float)
    for matrix in NET.network.layers(NET.real_weights):
        x = (sums := matrix[:, :-1] @ x + matrix[:, -1:]).clip(0)
    logits, means, logs = np.split(sums, 3)
    masses = expit((high - means) / np.exp(logs)) - expit((low - means) / np.exp(logs))
    bits = -np.log2((softmax(logits, axis=0) * masses).sum(axis=0) + 1e-12).sum()
    assert_allclose(8 * len(content), bits, rtol=0.01)


def test_examples_have_a_mass_even_at_a_cliff():
    pixels = np.zeros((40, 40), int)
    pixels[20:, 20:] = 65535
    SliceCoder(pixels.shape, 65535, 0, NET).encode(pixels, examples := Examples(NET, 1600))
    assert (examples.rows[:, -3] < examples.rows[:, -2]).all()


def rewritten(path, change):
    shipped_nets().save(path)
    arrays = dict(np.load(path))
    description = json.loads(arrays["description"].tobytes())
    change(description, arrays)
    np.savez(
        path, **arrays | {"description": np.frombuffer(json.dumps(description).encode(), "u1")}
    )
    return path


def test_a_model_file_names_its_features_and_states_its_shape(tmp_path):
    def shrink(description, arrays):
        description["pixel"] = {"features": ["miss 1,0", "log scale"], "widths": [3, 9]}
        arrays["pixel"] = np.random.default_rng(0).integers(-99, 99, 45).astype("<i2")

    path, pixels = rewritten(tmp_path / "m.npz", shrink), np.arange(900).reshape(3, 15, 20)
    first = load_nets(path).pixel.reading(FEATURES)
    read = np.flatnonzero(first.network.layers(first.weights)[0][:, :-1].any(axis=0))
    assert {FEATURES[k] for k in read} == {"miss 1,0", "log scale"}
    assert_array_equal(decompress(compress(pixels, model=path), model=path), pixels)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda description, _: description.update(version=3), "upgrade"),
        (lambda description, _: description["pixel"].update(widths=[5, 9]), "damaged"),
        (lambda description, _: description["block"]["features"].__setitem__(0, "?"), "damaged"),
    ],
)
def test_a_model_that_cannot_run_is_refused(tmp_path, change, cause):
    with pytest.raises(ValueError, match=cause):
        load_nets(rewritten(tmp_path / "m.npz", change))
