"""The 1998 paper's Fig. 1: the elements of the Hessian's blocks, at random weights."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.objectives.least_squares import LeastSquares

_ROWS, _INPUTS, _HIDDEN = 100, 3, 5  # the paper gives only Π = 100


@dataclass(frozen=True)
class Case:
    activation: str = "tanh"
    gain: float = 0.0
    centred: bool = False  # whether the hidden values are centred, as section 2.3 discusses
    size: float = 1.0  # of the weights into the hidden units


CASES = {
    "N": Case(),
    "M": Case(gain=1.0),
    "N, hidden units centred": Case(centred=True),
    "N, logistic": Case("logistic"),
    "N, saturated": Case(size=5.0),
    "M, saturated": Case(gain=1.0, size=5.0),
}


@dataclass(frozen=True)
class Blocks:
    elements: dict[str, Array]
    ratio: float  # of the mean diagonals, ¹¹H over ⁰⁰H
    log_condition: float  # the mean log₁₀ κ


def measure_blocks(case: Case, n_draws: int = 300) -> Blocks:
    """Eq. 7 for normal inputs and uniform weights."""
    network = Network((_INPUTS, _HIDDEN, 1), (case.activation, "identity"), case.gain, False)
    rng, split, matrices, conditions = np.random.default_rng(0), (_INPUTS + 1) * _HIDDEN, [], []
    for _ in range(n_draws):
        rows = Rows.of(rng.normal(size=(_ROWS, _INPUTS)), np.zeros((_ROWS, 1)))
        weights = rng.uniform(-1, 1, network.n_weights)
        weights[:split] *= case.size
        jacobian = LeastSquares(network, rows, Gaussian(np.ones(1))).jacobian(weights, rows)
        if case.centred:
            jacobian[:, split:] -= jacobian[:, split:].mean(axis=0)
        matrices.append(jacobian.T @ jacobian)
        conditions.append(2 * np.log10(np.linalg.cond(jacobian)))
    stack = np.array(matrices)
    diagonals = stack.diagonal(axis1=1, axis2=2)
    elements = {
        "⁰⁰H diagonal": diagonals[:, :split].ravel(),
        "⁰⁰H other": stack[:, :split, :split][:, ~np.eye(split, dtype=bool)].ravel(),
        "⁰¹H": stack[:, :split, split:].ravel(),
        "¹¹H diagonal": diagonals[:, split:].ravel(),
        "¹¹H other": stack[:, split:, split:][:, ~np.eye(_HIDDEN, dtype=bool)].ravel(),
    }
    ratio = diagonals[:, split:].mean() / diagonals[:, :split].mean()
    return Blocks(elements, float(ratio), float(np.mean(conditions)))


def figure_1(measured: dict[str, Blocks]) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), "NM", strict=True):
        elements = measured[name].elements
        axes.violinplot([values[:5000] for values in elements.values()], showextrema=False)
        means, deviations = np.transpose([(each.mean(), each.std()) for each in elements.values()])
        axes.errorbar(range(1, 6), means, deviations, fmt="o", color="black", capsize=4)
        axes.set_xticks(range(1, 6), list(elements))
        axes.set(title=f"{name}: elements of H, with mean and deviation", ylim=(-1, 1.6))
    return figure
