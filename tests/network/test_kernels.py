import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from goodshape.network.architecture import Network
from goodshape.network.products import add_product, combine
from goodshape.network.trace import Trace

SIZES = np.geomspace(1e-12, 1e5, 400)
Z = np.concatenate([-SIZES, [0.0], SIZES])


def one_unit(activation, gain, outgoing, z=Z):
    trace = Trace(Network.uniform((1, 1, 1), activation, gain), len(z))
    return trace.forward(np.array([1.0, 0.0, outgoing, 0.0]), z[None])[0]


@pytest.mark.parametrize(
    ("activation", "exact"),
    [("tanh", np.tanh), ("logistic", expit), ("silu", lambda z: z * expit(z))],
)
def test_activations_are_right_to_the_last_digits(activation, exact):
    assert_allclose(one_unit(activation, 0, 1), exact(Z), rtol=2e-15, atol=1e-290)


def test_log_cosh_neither_overflows_nor_loses_digits_near_zero():
    near = np.log1p(2 * np.sinh(np.clip(Z, -30, 30) / 2) ** 2)
    assert_allclose(
        one_unit("tanh", 1, 0), np.where(abs(Z) < 30, near, abs(Z) - np.log(2)), rtol=1e-14
    )


def test_softplus():
    assert_allclose(one_unit("logistic", 1, 0), np.logaddexp(0, Z), rtol=1e-14, atol=1e-290)


@pytest.mark.parametrize("activation", ["tanh", "logistic", "silu", "relu"])
def test_nan_is_not_hidden(activation):
    assert np.isnan(one_unit(activation, 0, 1, np.full(40, np.nan))).all()


@pytest.mark.parametrize("seed", range(30))
def test_products_match_numpy_at_ragged_sizes(seed):
    rng = np.random.default_rng(seed)
    m, k, n = rng.integers(1, [14, 14, 150])
    w, a, out = rng.normal(size=(m, k)), rng.normal(size=(k, n)), rng.normal(size=(m, n))
    expected = out + w @ a
    combine(out.ravel(), w.ravel(), a.ravel(), m, k, n, k, 1, True)
    assert_allclose(out, expected, atol=1e-12)

    for dtype, tolerance in ((np.float64, 1e-11), (np.float32, 1e-3)):
        b, total, gram = out.astype(dtype), w.astype(dtype), np.ones((m, m), dtype)
        add_product(total, b, a.astype(dtype))
        add_product(gram, b, b)
        assert_allclose(total, w + out @ a.T, atol=tolerance)
        assert_allclose(np.triu(gram), np.triu(1 + out @ out.T), atol=tolerance)


def test_another_processor_compiles_once_and_agrees(tmp_path):
    script = """if True:
        import numpy as np
        from goodshape.network.products import add_product, combine
        a, gram, out = np.arange(259.0).reshape(7, 37), np.zeros((7, 7)), np.zeros((7, 37))
        add_product(gram, a, a[:])
        combine(out.ravel(), gram.ravel(), a.ravel(), 7, 7, 37, 7, 1, False)
        assert (out == a @ a.T @ a).all()
    """
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, check=True
        )
        for _ in range(2)
    )
    assert first.stderr.count(b"compiling") == 1
    assert b"compiling" not in second.stderr
