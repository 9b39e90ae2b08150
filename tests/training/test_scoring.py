import numpy as np
from scipy.signal import lfilter

from goodshape.data.dataset import make_dataset, numeric_targets
from goodshape.training.scoring import choose_scheme

RNG = np.random.default_rng(0)


def scheme_for(X, groups=None):
    return choose_scheme(make_dataset(X, numeric_targets(RNG.normal(size=len(X))), groups=groups))


def stay_together(scheme, keys):
    return all(not set(keys[held]) & set(keys[~held]) for held in scheme.held_out)


def test_a_small_table_is_cross_validated_and_a_large_one_is_not():
    assert (np.sum(scheme_for(RNG.normal(size=(100, 3))).held_out, axis=0) == 1).all()
    (held,) = scheme_for(RNG.normal(size=(5000, 3))).held_out
    assert held.sum() == 1000


def test_equal_inputs_and_groups_stay_together():
    keys, groups = RNG.permutation(np.repeat(range(60), 3)), np.arange(180) // 2
    X = RNG.normal(size=(60, 3))[keys]
    assert stay_together(scheme_for(X), keys)
    assert stay_together(scheme_for(X, groups), groups)
    both = scheme_for(X, [f"batch {key // 4}" for key in keys])
    assert len(both.held_out) == 5
    assert stay_together(both, keys // 4)


def test_a_time_series_is_split_in_blocks():
    scheme = scheme_for(lfilter([1], [1, -0.95], RNG.normal(size=(500, 3)), axis=0))
    assert "blocks" in scheme.description
    assert all(np.count_nonzero(np.diff(held)) <= 2 for held in scheme.held_out)


def test_a_grid_or_a_sorted_column_is_no_time_series():
    grid = np.stack(np.meshgrid(*[np.arange(6.0)] * 3), -1).reshape(-1, 3)
    assert "blocks" not in scheme_for(grid).description
    assert "blocks" not in scheme_for(np.linspace(0, 1, 200)[:, None]).description
