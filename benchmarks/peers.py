"""Other people's trainers, each started from given weights and stopped after some seconds.

Each returns its curve: an array of (seconds, training mean squared error). The clock is the
process's CPU time. On one thread that is the time that a quiet machine would take.
"""

import contextlib
import os
import time
import warnings

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np
import optimistix as optx
import torch
import torch_levenberg_marquardt as tlm
from jax.flatten_util import ravel_pytree
from sklearn.neural_network import MLPRegressor

os.environ["PJRT_NPROC"] = "1"  # the size of XLA's pool of threads
jax.config.update("jax_cpu_enable_async_dispatch", False)


class TimeUp(Exception):
    pass


class Curve:
    def __init__(self, seconds):
        self.seconds, self.points, self.start = seconds, [], time.process_time()

    def add(self, error):
        self.points.append((time.process_time() - self.start, error))
        if self.points[-1][0] > self.seconds:
            raise TimeUp

    @contextlib.contextmanager
    def paused(self):
        """Measuring a peer's error is not charged to it."""
        before = time.process_time()
        yield
        self.start += time.process_time() - before


def torch_network(layers, dtype):
    modules = []
    for matrix in layers:
        linear = torch.nn.Linear(matrix.shape[1] - 1, len(matrix), dtype=dtype)
        with torch.no_grad():
            linear.weight.copy_(torch.tensor(matrix[:, :-1]))
            linear.bias.copy_(torch.tensor(matrix[:, -1]))
        modules += [linear, torch.nn.Tanh()]
    return torch.nn.Sequential(*modules[:-1])


def torch_lm(layers, X, y, seconds, dtype):
    network = torch_network(layers, dtype)
    X, y = torch.tensor(X, dtype=dtype), torch.tensor(y, dtype=dtype)
    module = tlm.training.LevenbergMarquardtModule(
        model=network, loss_fn=tlm.loss.MSELoss(), solve_method="cholesky"
    )
    curve = Curve(seconds)
    with contextlib.suppress(TimeUp):
        while True:
            module.training_step(X, y)
            with curve.paused(), torch.no_grad():
                error = float(((network(X) - y) ** 2).mean())
            curve.add(error)
    return np.array(curve.points)


def torch_lbfgs(layers, X, y, seconds, dtype):
    network = torch_network(layers, dtype)
    X, y = torch.tensor(X, dtype=dtype), torch.tensor(y, dtype=dtype)
    optimiser = torch.optim.LBFGS(
        network.parameters(),
        max_iter=10**6,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )
    curve = Curve(seconds)

    def closure():
        optimiser.zero_grad()
        loss = ((network(X) - y) ** 2).mean()
        loss.backward()
        curve.add(loss.item())
        return loss

    with contextlib.suppress(TimeUp):
        optimiser.step(closure)
    return np.array(curve.points)


def sklearn_lbfgs(layers, X, y, seconds):
    curve, waiting = Curve(seconds), list(layers)

    class Started(MLPRegressor):
        def _init_coef(self, *_):
            matrix = waiting.pop(0)
            return matrix[:, :-1].T.copy(), matrix[:, -1].copy()

        def _loss_grad_lbfgs(self, *arguments):
            loss, gradient = super()._loss_grad_lbfgs(*arguments)
            curve.add(2 * loss)
            return loss, gradient

    peer = Started(
        hidden_layer_sizes=[len(matrix) for matrix in layers[:-1]],
        activation="tanh",
        solver="lbfgs",
        alpha=0,
        tol=0,
        max_iter=10**6,
        max_fun=10**7,
    )
    with contextlib.suppress(TimeUp), warnings.catch_warnings(action="ignore"):
        peer.fit(X, y.squeeze())
    return np.array(curve.points)


def jax_problem(layers, X, y, dtype):
    parameters = [(matrix[:, :-1].T, matrix[:, -1]) for matrix in layers]
    return jax.tree.map(lambda array: jnp.asarray(array, dtype), (parameters, X, y))


def jax_network(parameters, x):
    for weights, bias in parameters[:-1]:
        x = jnp.tanh(x @ weights + bias)
    return x @ parameters[-1][0] + parameters[-1][1]


def jax_residuals(parameters, data):
    return (jax_network(parameters, data[0]) - data[1]).ravel()


@jax.jit
def _normal_equations(parameters, X, y):
    blocks = jax.vmap(jax.jacrev(jax_network), (None, 0))(parameters, X)
    # XLA multiplies up to 1.8 times faster from Jᵀ than from J.
    Jt = jnp.vstack([block.reshape(y.size, -1).T for block in jax.tree.leaves(blocks)])
    r = jax_residuals(parameters, (X, y))
    return Jt @ Jt.T, Jt @ r, r @ r


@jax.jit
def _damped_step(parameters, A, g, damping, X, y):
    """New parameters, their sum of squares, and its predicted fall. NaN if A + μI is singular."""
    weights, unravel = ravel_pytree(parameters)
    factor = jax.scipy.linalg.cho_factor(A + damping * jnp.eye(len(g), dtype=g.dtype), lower=True)
    step = -jax.scipy.linalg.cho_solve(factor, g)
    moved = unravel(weights + step)
    r = jax_residuals(moved, (X, y))
    return moved, r @ r, step @ (damping * step - g)


def jax_lm(layers, X, y, seconds, dtype):
    """Algorithm 3.16 of Madsen, Nielsen and Tingleff (2004). A refused step reuses JᵀJ."""
    parameters, X, y = jax_problem(layers, X, y, dtype)
    A, g, _ = _normal_equations(parameters, X, y)
    damping, growth = 1e-3 * float(A.diagonal().max()), 2.0
    jax.block_until_ready(_damped_step(parameters, A, g, damping, X, y))  # compiles
    curve = Curve(seconds)
    with contextlib.suppress(TimeUp):
        while growth < 2**30:
            if growth == 2:
                A, g, squares = _normal_equations(parameters, X, y)
                squares = float(squares)
            moved, new, predicted = _damped_step(parameters, A, g, damping, X, y)
            new, predicted = float(new), float(predicted)
            if new < squares and predicted > 0:
                ratio = min((squares - new) / predicted, 1)
                damping, growth = damping * max(1 / 3, 1 - (2 * ratio - 1) ** 3), 2.0
                parameters, squares = moved, new
            else:
                damping, growth = damping * growth, 2 * growth
            curve.add(squares / y.size)
    return np.array(curve.points)


def optimistix_lm(layers, X, y, seconds, dtype, linear_solver):
    parameters, *data = jax_problem(layers, X, y, dtype)
    solver = optx.LevenbergMarquardt(rtol=0, atol=0, linear_solver=linear_solver)
    fixed = {"args": data, "options": {}, "tags": frozenset()}

    def residuals(parameters, data):
        return jax_residuals(parameters, data), None

    shapes = jax.eval_shape(residuals, parameters, data)
    state = solver.init(residuals, parameters, f_struct=shapes[0], aux_struct=None, **fixed)
    # Plain arrays cross into the compiled step sooner than optimistix's state does.
    arrays, static = eqx.partition((parameters, state), eqx.is_array)
    leaves, structure = jax.tree.flatten(arrays)

    def step(leaves, data):
        parameters, state = eqx.combine(jax.tree.unflatten(structure, leaves), static)
        parameters, state, _ = solver.step(residuals, parameters, data, {}, state, frozenset())
        error = jnp.mean(state.f_info.residual**2)
        return jax.tree.leaves(eqx.filter((parameters, state), eqx.is_array)), error

    leaves = jax.jit(step)(leaves, data)[0]  # only evaluates the start, and fixes the types
    step = jax.jit(step).lower(leaves, data).compile()
    curve = Curve(seconds)
    with contextlib.suppress(TimeUp):
        while True:
            leaves, error = step(leaves, data)
            curve.add(float(error))
    return np.array(curve.points)


CHOLESKY = lx.Normal(lx.Cholesky())
PEERS = {
    "JAX LM f32": lambda *race: jax_lm(*race, jnp.float32),
    "JAX LM f64": lambda *race: jax_lm(*race, jnp.float64),
    "optimistix Cholesky f32": lambda *race: optimistix_lm(*race, jnp.float32, CHOLESKY),
    "optimistix Cholesky f64": lambda *race: optimistix_lm(*race, jnp.float64, CHOLESKY),
    "optimistix QR f64": lambda *race: optimistix_lm(*race, jnp.float64, lx.QR()),
    "torch-lm f32": lambda *race: torch_lm(*race, torch.float32),
    "torch-lm f64": lambda *race: torch_lm(*race, torch.float64),
    "torch L-BFGS f32": lambda *race: torch_lbfgs(*race, torch.float32),
    "torch L-BFGS f64": lambda *race: torch_lbfgs(*race, torch.float64),
    "sklearn L-BFGS": sklearn_lbfgs,
}


def run(name, layers, X, y, seconds):
    torch.set_num_threads(1)
    with jax.enable_x64(name.endswith("f64")):  # or optimistix promotes float32
        PEERS[name](layers, X, y, 0.1)  # to warm up
        return PEERS[name](layers, X, y, seconds)
