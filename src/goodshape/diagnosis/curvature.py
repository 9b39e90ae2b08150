"""The shape of the error surface: the 1998 paper's Eqs. 5 to 7.

Every matrix is of the mean loss over rows, without penalties, in the network's own units.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svdvals
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.diagnosis.hessian import hessian
from goodshape.diagnosis.subject import Subject
from goodshape.network.trace import Trace
from goodshape.objectives.least_squares import LeastSquares

MAX_DENSE = 1600  # weights
MAX_JACOBIAN_VALUES = 1.2e7
MAX_SVD_WORK = 2e9  # residuals² × weights, for a large network
MAX_LANCZOS_WORK = 4e6  # rows × weights, in each product
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Inputs:
    """Eq. 5: a linear network's Hessian is its inputs' second moments."""

    means: Array
    deviations: Array
    covariance_spectrum: Array  # largest first, like every spectrum here
    off_centre_eigenvalue: float  # the largest with the means left in


@dataclass(frozen=True)
class Curvature:
    spectrum: Array  # of the Gauss-Newton matrix, from the Jacobian's singular values
    condition_number: float
    is_bound: bool  # the true condition number may be larger, and so may the rank
    rank: int
    n_weights: int
    n_rows: int  # that the Gauss-Newton figures rest on
    block_sizes: Array  # the mean diagonal of each layer's block
    hessian_spectrum: Array  # of the exact Hessian; for a large network only its two ends
    hessian: Array | None  # Eq. 6; None for a large network
    gauss_newton: Array | None  # Eq. 7
    inputs: Inputs


def _inputs(values: Array) -> Inputs:
    means, n = values.mean(axis=1), values.shape[1]
    spectrum = svdvals(values - means[:, None]) ** 2 / n
    return Inputs(means, values.std(axis=1), spectrum, float(svdvals(values)[0] ** 2 / n))


def _ends_by_lanczos(objective: LeastSquares, weights: Array, free: Array) -> Array:
    """The Hessian's largest and least eigenvalue, from differences of the gradient."""

    def times(vector: Array) -> Array:
        # So short a step that hardly any ReLU crosses its kink.
        step = 1e-7 * vector.ravel() * free
        ahead, behind = (objective.value_and_gradient(weights + s)[1] for s in (step, -step))
        return np.asarray((ahead - behind) / 2e-7 * free)

    operator = LinearOperator((len(weights),) * 2, times, dtype=np.float64)
    try:
        start = np.random.default_rng(0).normal(size=len(weights))
        ends = eigsh(
            operator, 2, which="BE", v0=start, tol=0.02, maxiter=15, return_eigenvectors=False
        )
    except ArpackError:
        return np.empty(0)
    return np.sort(ends)[::-1]


def _partial_jacobian(subject: Subject, count: int) -> Array:
    """`count` residuals of one row, for a network with too many outputs to hold them all."""
    block, trace = subject.rows.sample(1).whole(), Trace(subject.network, 1)
    outputs = trace.forward(subject.weights, block.inputs)
    factors = np.zeros((subject.loss.n_factors, *outputs.shape))
    subject.loss.factors(outputs, block, factors)
    jacobian = np.zeros((count, len(subject.weights)))
    for row, place in zip(jacobian, spread_positions(len(factors), count), strict=True):
        trace.output_gradient[...] = factors[place]
        trace.backward()
        trace.add_gradient(row)
    return np.asarray(jacobian * np.sqrt(len(factors) / count))


def measure_curvature(subject: Subject) -> Curvature:
    network, weights, free = subject.network, subject.weights, subject.free
    objective, size = LeastSquares(network, subject.rows, subject.loss), int(free.sum())
    is_dense = size <= MAX_DENSE
    most = MAX_JACOBIAN_VALUES / len(weights)
    n_residuals = max(1, int(most if is_dense else min(most, np.sqrt(MAX_SVD_WORK / len(weights)))))
    rows = subject.rows.sample(max(1, n_residuals // subject.loss.n_factors))
    if n_residuals < subject.loss.n_factors:
        jacobian = _partial_jacobian(subject, n_residuals)
    else:
        jacobian = objective.jacobian(weights, rows)
    diagonal = np.einsum("rw,rw->w", jacobian, jacobian)
    blocks = [
        d.sum() / f.sum()
        for d, f in zip(network.layers(diagonal), network.layers(free), strict=True)
    ]

    # Squaring J first would lose everything below 1e-16 of the largest eigenvalue.
    singular = svdvals(jacobian[:, free])
    resolution = max(singular[0], 1e-150) * _EPSILON * max(jacobian.shape)
    rank = int((singular > resolution).sum())
    condition = float((singular[0] / max(singular[-1], resolution)) ** 2)

    exact = approximate = None
    if is_dense:
        exact = hessian(network, weights, subject.rows, subject.loss)[np.ix_(free, free)]
        upper = np.triu(objective.gauss_newton(weights, subject.rows))
        approximate = (upper + np.triu(upper, 1).T)[np.ix_(free, free)]
        ends = np.linalg.eigvalsh(exact)[::-1]
    else:
        sample = subject.rows.sample(max(50, int(MAX_LANCZOS_WORK / len(weights))))
        ends = _ends_by_lanczos(LeastSquares(network, sample, subject.loss), weights, free)
    inputs = _inputs(subject.rows.whole().inputs)
    return Curvature(
        singular**2,
        condition,
        rank < size,
        rank,
        size,
        len(rows),
        np.array(blocks),
        ends,
        exact,
        approximate,
        inputs,
    )
