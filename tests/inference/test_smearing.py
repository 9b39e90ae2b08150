import numpy as np
import pytest
from numpy.testing import assert_allclose

from goodshape.inference.smearing import smearing_factors

N_ROWS, SOFTNESS = 20_000, np.array([1e-6])
MEDIANS, ONES = np.geomspace(1, 10, N_ROWS)[None], np.ones((1, N_ROWS))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("spread", [0.0, 0.3, 1.0])
def test_log_normal_errors(spread, sign):
    targets = MEDIANS * np.random.default_rng(0).lognormal(0, spread, N_ROWS)
    factors = smearing_factors(sign * MEDIANS, sign * targets, ONES, SOFTNESS)
    assert_allclose(factors, np.exp(spread**2 / 2), rtol=0.02)


def test_other_errors_get_the_ratio_of_the_totals():
    targets = MEDIANS * np.random.default_rng(0).exponential(1 / np.log(2), N_ROWS)
    assert_allclose(smearing_factors(MEDIANS, targets, ONES, SOFTNESS), 1 / np.log(2), rtol=0.02)


def test_linear_outputs_missing_targets_and_wild_predictions_change_nothing():
    targets = MEDIANS * np.random.default_rng(0).lognormal(0, 0.5, (2, N_ROWS))
    medians = MEDIANS.repeat(2, axis=0)
    targets[1, ::4], medians[1, 1:3] = np.nan, [1e200, np.inf]
    factors = smearing_factors(medians, targets, np.isfinite(targets) * 1.0, np.array([0, 1e-6]))
    assert_allclose(factors, [1, np.exp(0.125)], rtol=0.02)
