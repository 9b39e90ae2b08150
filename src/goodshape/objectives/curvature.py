"""Linear algebra with A = JᵀJ + diag(decay), in the smaller of its two spaces."""

import numpy as np

from goodshape.arrays import Array
from goodshape.network.products import add_product
from goodshape.runtime import blas


def rounding_of(largest: float, dtype: np.dtype) -> float:
    """What must be added to a summed matrix's diagonal to outweigh its rounding errors."""
    return 2.0 * float(np.finfo(dtype).eps) * largest


def safe_cholesky(matrix: Array, decay: Array) -> tuple[Array, Array]:
    """The factor of JᵀJ + diag(decay), and that decay, raised to outweigh rounding errors."""
    floor = rounding_of(float(matrix.diagonal().max()), matrix.dtype) + 1e-300
    while floor < np.inf:
        try:
            return blas.cholesky(matrix, decay + floor), decay + floor
        except np.linalg.LinAlgError:
            floor *= 8
    raise ValueError("Training overflowed; check the data for absurd values.")


class WeightSpace:
    """Holds JᵀJ, as the upper triangle of a (weights, weights) matrix."""

    def __init__(self, matrix: Array, decay: Array, n_sketches: int = 0) -> None:
        self.matrix, self.decay = matrix, decay
        self.n_sketches = n_sketches  # samples of rows that it averages; 0 if it is exact
        self.largest = float(matrix.diagonal().max())
        self.rounding = rounding_of(self.largest, matrix.dtype)
        self._damping: float | None = None

    def _factor(self, damping: float) -> Array:
        if damping != self._damping:
            self._upper = blas.cholesky(self.matrix, self.decay + damping)
            self._damping = damping
        return self._upper

    def solve(self, damping: float, rhs: Array) -> Array:
        """(A + damping I)⁻¹ rhs. Raises `LinAlgError` if that is singular."""
        solution = rhs.copy()
        blas.solve_in_place(self._factor(damping), solution)
        return solution

    def effective_parameters(self) -> Array:
        """How far the data, and not the decay, fixes each weight: 1 − decay_i (A⁻¹)_ii."""
        upper, decay = safe_cholesky(self.matrix, self.decay)
        return np.clip(1.0 - decay * blas.inverse_diagonal(upper), 0.0, 1.0)

    def log_occam_ratio(self) -> float:
        """log |A| − log |diag(decay)|."""
        upper, decay = safe_cholesky(self.matrix, self.decay)
        return float(2 * np.log(upper.diagonal()).sum() - np.log(decay).sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Rows from a Gaussian of covariance A⁻¹, and the damping that this needed."""
        self._upper, decay = safe_cholesky(self.matrix, self.decay)
        self._damping = float((decay - self.decay).max())
        draws = rng.standard_normal((count, len(decay)))
        blas.divide_rows(self._upper, draws, False)
        return draws, self._damping


class ResidualSpace:
    """Holds J itself, (residuals, weights), for when the weights outnumber the residuals.

    With D = diag(decay + damping) and K = J D^-½, Woodbury's identity gives
    (A + damping I)⁻¹ = D^-½ (I − Kᵀ (I + K Kᵀ)⁻¹ K) D^-½.
    """

    def __init__(self, jacobian: Array, decay: Array) -> None:
        self.jacobian, self.decay = jacobian, decay
        self.largest = float(np.einsum("rw,rw->w", jacobian, jacobian).max())
        self.rounding = rounding_of(self.largest, jacobian.dtype)
        self._least_damping = jacobian.shape[1] * self.rounding + 1e-300
        self._damping: float | None = None

    def _factor(self, damping: float) -> Array:
        if damping != self._damping:
            root = 1.0 / np.sqrt(self.decay + damping)
            scaled = self.jacobian * root
            gram = np.zeros((len(scaled), len(scaled)))
            add_product(gram, scaled, scaled)
            self._upper = blas.cholesky(gram, np.ones(len(gram)))
            self._root, self._scaled, self._damping = root, scaled, damping
        return self._upper

    def solve(self, damping: float, rhs: Array) -> Array:
        upper = self._factor(damping)
        scaled_rhs = self._root * rhs
        inner = self._scaled @ scaled_rhs
        blas.solve_in_place(upper, inner)
        return np.asarray(self._root * (scaled_rhs - inner @ self._scaled))

    def effective_parameters(self) -> Array:
        upper = self._factor(self._least_damping)
        columns = self._scaled.T.copy()
        blas.divide_rows(upper, columns, True)
        return np.asarray(np.einsum("wr,wr->w", columns, columns))

    def log_occam_ratio(self) -> float:
        return float(2 * np.log(self._factor(self._least_damping).diagonal()).sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Draws from the prior, each corrected by the data as if that had noise."""
        upper = self._factor(self._least_damping)
        prior = rng.standard_normal((count, len(self.decay)))
        inner = prior @ self._scaled.T + rng.standard_normal((count, len(upper)))
        blas.divide_rows(upper, inner, True)
        blas.divide_rows(upper, inner, False)
        return self._root * (prior - inner @ self._scaled), self._least_damping


Space = WeightSpace | ResidualSpace
