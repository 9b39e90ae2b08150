import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from goodshape.likelihoods.categorical import Categorical


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("temperature", [0.05, 1.0, 4.0])
def test_a_known_temperature_is_recovered(n_classes, temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(np.linspace(0, 2, n_classes), 1.5, (5000, n_classes)).T
    truth, weights = softmax(logits, axis=0), rng.uniform(0.5, 2, (1, 5000))
    outputs = logits / temperature + rng.normal(size=(n_classes, 1))
    gain, offsets = Categorical(n_classes).sharpening(outputs, truth, weights)
    assert_allclose(gain, temperature, rtol=0.02)
    assert_allclose(softmax(gain * outputs + offsets[:, None], axis=0), truth, atol=0.02)


def test_outputs_that_mislead_give_way_to_the_frequencies():
    targets = np.eye(2)[:, (np.arange(400) % 4 == 0) * 1]
    gain, offsets = Categorical(2).sharpening(-targets, targets, np.ones((1, 400)))
    assert gain == 0
    assert_allclose(softmax(offsets), [0.75, 0.25], atol=0.01)


def test_separable_classes_keep_a_finite_gain():
    targets = np.eye(2)[:, np.arange(20) % 2]
    gain, offsets = Categorical(2).sharpening(targets, targets, np.ones((1, 20)))
    assert_allclose(softmax(gain * np.array([1, 0]) + offsets)[0], 1 - 0.5 / 22, atol=1e-3)
