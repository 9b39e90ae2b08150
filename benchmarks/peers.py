"""Other people's trainers, each started from given weights and stopped after some seconds.

Each returns its curve: an array of (seconds, training mean squared error).
"""

import contextlib
import time
import warnings

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from sklearn.neural_network import MLPRegressor


class TimeUp(Exception):
    pass


class Curve:
    def __init__(self, seconds):
        self.seconds, self.points, self.start = seconds, [], time.perf_counter()

    def add(self, error):
        self.points.append((time.perf_counter() - self.start, error))
        if self.points[-1][0] > self.seconds:
            raise TimeUp

    @contextlib.contextmanager
    def paused(self):
        """Measuring a peer's error is not charged to it."""
        before = time.perf_counter()
        yield
        self.start += time.perf_counter() - before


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


PEERS = {
    "torch-lm f32": lambda *race: torch_lm(*race, torch.float32),
    "torch-lm f64": lambda *race: torch_lm(*race, torch.float64),
    "torch L-BFGS f32": lambda *race: torch_lbfgs(*race, torch.float32),
    "torch L-BFGS f64": lambda *race: torch_lbfgs(*race, torch.float64),
    "sklearn L-BFGS": sklearn_lbfgs,
}
