"""jax-sysid and SysIdentPy on one record, in a process of their own, for dynamics.py.

    python dynamic_peers.py PEER RECORD SIGNALS.npz RUNS.pickle

jax-sysid pins old versions of JAX and SciPy, so this file imports nothing of goodshape's. A peer
sees the test inputs and only the leading test outputs that may set the state. It tries its
settings in order until they, or its CPU seconds, run out. Times are those of fitting: they leave
out imports and simulation, and include JAX's compiling, which jax-sysid repeats in every fit.
"""

import contextlib
import pickle
import signal
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

MAX_CPU_SECONDS = 150


def residual_network(u, y, seed, states, units, penalty, evaluations, linear_start):
    """The residual state-space network of jax-sysid's README, with a direct path from u to y."""
    import jax
    from jax_sysid.models import LinearModel, Model
    from jax_sysid.utils import standard_scale, unscale

    (u, u_mean, u_gain), (y, y_mean, y_gain) = standard_scale(u), standard_scale(y)
    rng = np.random.default_rng(seed)

    def drawn(scale, *shape):
        return scale * rng.normal(size=shape)

    def layer(width):
        # Beside a fitted linear model, a network starts with almost no output.
        outgoing = drawn(1e-4 if linear_start else 0.5, width, units)
        return [np.zeros(units), outgoing, np.zeros(width)]

    def train(model, adam_epochs, lbfgs_epochs):
        model.loss(rho_x0=penalty, rho_th=penalty)
        model.optimization(adam_epochs=adam_epochs, lbfgs_epochs=lbfgs_epochs, iprint=-1)
        model.fit(y, u)
        return model

    @jax.jit
    def state(x, u, params):
        A, B, _, _, from_x, from_u, bias, outgoing, offset = params[:9]
        return A @ x + B @ u + outgoing @ jax.nn.sigmoid(from_x @ x + from_u @ u + bias) + offset

    @jax.jit
    def output(x, u, params):
        (C, D), (from_x, bias, outgoing, offset) = params[2:4], params[9:]
        return C @ x + D @ u + outgoing @ jax.nn.sigmoid(from_x @ x + bias) + offset

    if linear_start:
        linear = LinearModel(states, 1, 1, feedthrough=True)
        linear.init(seed=seed)
        matrices, x0 = list(train(linear, 200, 1000).ssdata()), linear.x0
    else:
        matrices = [np.eye(states) / 2, drawn(0.1, states, 1), drawn(0.1, 1, states), [[0.0]]]
        x0 = None
    model = Model(states, 1, 1, state_fcn=state, output_fcn=output)
    state_weights = [drawn(0.1, units, states), drawn(0.5, units, 1), *layer(states)]
    model.init(params=[*matrices, *state_weights, drawn(0.5, units, states), *layer(1)], x0=x0)
    train(model, 0 if linear_start else 1000, evaluations)

    def simulate(u, y_start):
        u, y_start = (u - u_mean) * u_gain, (y_start - y_mean) * y_gain
        estimate = partial(model.learn_x0, u[: len(y_start)], y_start, verbosity=False)
        starts = estimate(RTS_epochs=10), estimate(RTS_epochs=10, LBFGS_refinement=True)
        return [unscale(np.array(model.predict(x0, u)[0]), y_mean, y_gain) for x0 in starts]

    return simulate


def polynomial_narx(u, y, seed, degree, lags, **selection):
    """SysIdentPy's FROLS. Its lags start at 1, so u is moved up a row to offer it the present."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def advanced(u):
        return np.vstack([u[1:], u[-1:]])

    model = FROLS(
        xlag=lags + 1,
        ylag=lags,
        basis_function=Polynomial(degree=degree),
        estimator=LeastSquares(),
        order_selection="n_terms" not in selection,
        **selection,
    )
    model.fit(X=advanced(u), y=y)

    def simulate(u, y_start):
        first = len(y_start) - model.max_lag
        run = model.predict(X=advanced(u)[first:], y=y_start[first:])
        return [np.vstack([y_start[:first], run])]

    return simulate


def readme(states):
    return {
        "states": states,
        "units": 5,
        "penalty": 1e-4,
        "evaluations": 1000,
        "linear_start": False,
    }


def from_linear(states, penalty, evaluations):
    """Stronger than the README's on precise records: a linear start, and a weaker penalty."""
    changes = {"units": 10, "penalty": penalty, "evaluations": evaluations, "linear_start": True}
    return readme(states) | changes


def terms(degree, lags, n_terms):
    return {"degree": degree, "lags": lags, "n_terms": n_terms}


def by_aic(degree, lags):
    return {"degree": degree, "lags": lags, "n_info_values": 15 if lags > 2 else 8}


# From SysIdentPy's Silverbox tutorial, whose own runs give 7.7 mV (multisine) and 4.1 mV (arrow).
TUTORIAL = [terms(2, 7, 40) | {"err_tol": 0.999}, terms(3, 14, 80) | {"err_tol": 0.9999}]

# For each peer: its modules, its fit, and for each record its settings with their random starts.
PEERS = {
    "jax-sysid": (
        ["jax_sysid.models"],
        residual_network,
        {
            "silverbox": [(readme(4), 1), (from_linear(4, 1e-10, 3000), 1)],
            "cascaded_tanks": [(readme(2), 10), (readme(3), 10), (from_linear(2, 1e-4, 2000), 3)],
            "emps": [(readme(2), 2), (from_linear(2, 1e-8, 2000), 2), (readme(4), 1)],
        },
    ),
    "sysidentpy": (
        ["sysidentpy.model_structure_selection"],
        polynomial_narx,
        {
            "silverbox": [
                (each, 1) for each in (TUTORIAL[0], terms(3, 3, 30), terms(3, 5, 60), TUTORIAL[1])
            ],
            "cascaded_tanks": [
                (each, 1)
                for degree in (2, 3)
                for lags in (2, 3, 5, 7, 10)
                for each in (by_aic(degree, lags), terms(degree, lags, 20))
            ],
            "emps": [
                (terms(degree, lags, n_terms), 1)
                for degree, lags in ((2, 2), (2, 4), (2, 7), (3, 2), (3, 4))
                for n_terms in (6, 12, 20)
            ],
        },
    ),
}


def time_up(*_):
    raise TimeoutError


def runs(peer, record, signals):
    """For each setting, its times and its free runs by start, test and estimate of the state."""
    modules, fit, settings = PEERS[peer]
    for module in modules:
        __import__(module)
    tests = [(signals[f"u{k}"], signals[f"y{k}"]) for k in range(signals["n_tests"])]
    found = [
        {"setting": setting, "planned": starts, "wall": 0.0, "cpu": 0.0, "runs": []}
        for setting, starts in settings[record]
    ]
    signal.signal(signal.SIGPROF, time_up)
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    with contextlib.suppress(TimeoutError):
        for each in found:
            for seed in range(each["planned"]):
                wall, cpu = time.perf_counter(), time.process_time()
                simulate = fit(signals["u"], signals["y"], seed, **each["setting"])
                each["wall"] += time.perf_counter() - wall
                each["cpu"] += time.process_time() - cpu
                each["runs"].append([[run.tolist() for run in simulate(*test)] for test in tests])
    signal.setitimer(signal.ITIMER_PROF, 0)
    return [each | {"version": version(peer)} for each in found]


if __name__ == "__main__":
    peer, record, source, target = sys.argv[1:]
    Path(target).write_bytes(pickle.dumps(runs(peer, record, dict(np.load(source)))))
