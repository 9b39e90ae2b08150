"""Stationary covariance functions, with their gradients and their spectra.

By Bochner's theorem k(x − x′) = E[cos ω·(x − x′)], so frequencies ω that are drawn from a
covariance's spectrum turn a Gaussian process into a layer of sine units (Rahimi and Recht 2007).

Both kinds are built on Matérn's profile of smoothness ν, which is the Gaussian for ν = ∞. Its
frequencies are normal ones over √u, where u ~ Gamma(ν, 1/ν). Inputs are (features, rows), and
parameters are (kinds of parameter, features).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammainccinv, gammaincinv, log_expit

from goodshape.arrays import Array
from goodshape.network.kernels import exp
from goodshape.runtime.compiler import kernel, summing_kernel

# With t = √(2ν) r, or r²/2 for ν = ∞: k = (1 + a₁t + a₂t²) e⁻ᵗ, −r dk/dr = (b₁t + b₂t² + b₃t³) e⁻ᵗ.
_PROFILES = {
    0.5: (1.0, 0.0, 0.0, 1.0, 0.0, 0.0),  # 2ν, a₁, a₂, b₁, b₂, b₃
    1.5: (3.0, 1.0, 0.0, 0.0, 1.0, 0.0),
    2.5: (5.0, 1.0, 1 / 3, 0.0, 1 / 3, 1 / 3),
    math.inf: (0.0, 0.0, 0.0, 2.0, 0.0, 0.0),
}
Profile = tuple[float, float, float, float, float, float]
# From a symmetric W to the derivatives of Σ W ∘ K by the parameters.
Pullback = Callable[[Array], Array]


@kernel
def _profile(c: Profile, t: float) -> tuple[float, float]:
    decay = exp(-60.0 if t > 60.0 else -t)  # the floor keeps products out of slow subnormals
    return (1.0 + t * (c[1] + t * c[2])) * decay, t * (c[3] + t * (c[4] + t * c[5])) * decay


@kernel
def _radial(c: Profile, squares: Array, matrix: Array, slopes: Array) -> None:
    """Replace the inner products in `matrix` by k, and set −(dk/dr) / r."""
    for a in range(len(matrix)):
        row, slope, own = matrix[a], slopes[a], squares[a]
        for b in range(len(row)):
            square = abs(own + squares[b] - 2.0 * row[b]) + 1e-30
            k, fall = _profile(c, math.sqrt(c[0] * square) if c[0] else 0.5 * square)
            row[b], slope[b] = k, fall / (square + 1e-12)
        row[a], slope[a] = 1.0, 0.0


@summing_kernel
def _product(c: Profile, z: Array, p: Array, matrix: Array) -> None:
    root, row = math.sqrt(c[0]), np.empty(len(matrix))
    for a in range(len(matrix)):
        for b in range(a):
            row[b] = 1.0
        for j in range(len(z)):
            values, own, chance = z[j], z[j, a], p[j]
            for b in range(a):
                r = abs(values[b] - own)
                k, _ = _profile(c, root * r if root else 0.5 * r * r)
                row[b] *= 1.0 - chance + chance * k
        matrix[a, a] = 1.0
        for b in range(a):
            matrix[a, b] = matrix[b, a] = row[b]


@summing_kernel
def _product_gradient(c: Profile, z: Array, p: Array, weighted: Array, gradient: Array) -> None:
    root = math.sqrt(c[0])
    for a in range(len(weighted)):
        row = weighted[a]
        for j in range(len(z)):
            values, own, chance, by_scale, by_chance = z[j], z[j, a], p[j], 0.0, 0.0
            for b in range(a):
                r = abs(values[b] - own)
                k, fall = _profile(c, root * r if root else 0.5 * r * r)
                others = row[b] / (1.0 - chance + chance * k)
                by_scale, by_chance = by_scale + others * fall, by_chance + others * (1.0 - k)
            gradient[0, j] -= 2.0 * chance * by_scale
            gradient[1, j] -= 2.0 * chance * (1.0 - chance) * by_chance


def _tail_levels(count: int, power: int) -> tuple[Array, Array]:
    """Probabilities that crowd towards 0, to reach far into a tail, and their weights."""
    v = (np.arange(count) + 0.5) / count
    return v**power, power * v ** (power - 1) / count


def _normal(is_active: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Standard normal rows, 0 where not active, and their weights. Lengths favour the tail."""
    levels, weights = _tail_levels(len(is_active), 6)
    rows = rng.standard_normal(is_active.shape) * is_active
    squares = 2 * gammainccinv(np.maximum(is_active.sum(axis=1), 1) / 2, levels)
    return rows * np.sqrt(squares / ((rows**2).sum(axis=1) + 1e-300))[:, None], weights


@dataclass(frozen=True)
class Radial:
    """k(‖s ∘ (x − x′)‖), with the parameters log s."""

    smoothness: float

    def typical(self, n_columns: int) -> Array:
        """Each kind of parameter's prior mean, for standardised inputs."""
        return np.array([-0.5 * math.log(n_columns)])

    def matrix(self, parameters: Array, x: Array) -> tuple[Array, Pullback]:
        z = x * np.exp(parameters[0])[:, None]
        matrix = z.T @ z.copy()  # as `syrk`, NumPy would take longer to mirror it than to form it
        slopes = np.empty_like(matrix)
        _radial(_PROFILES[self.smoothness], matrix.diagonal().copy(), matrix, slopes)

        def pullback(weights: Array) -> Array:
            weighted = np.multiply(weights, slopes, out=slopes)
            return np.asarray(2 * (z * (z @ weighted - z * weighted.sum(axis=0))).sum(axis=1)[None])

        return matrix, pullback

    def spectrum(
        self, parameters: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """(count, features) frequencies, and each one's part of the variance."""
        shape, nu = (count, parameters.shape[1]), self.smoothness
        if nu == math.inf:
            rows, weights = _normal(np.ones(shape, bool), rng)
        else:
            levels, weights = _tail_levels(count, 4)
            rows = rng.standard_normal(shape) / np.sqrt(gammaincinv(nu, levels) / nu)[:, None]
        return rows * np.exp(parameters[0]), weights


@dataclass(frozen=True)
class Anova:
    """Π_j (1 − p_j + p_j k(s_j |x_j − x′_j|)), with the parameters log s and logit p.

    Multiplied out, it is a sum over the sets of inputs that interact, in which input j takes part
    with probability p_j. So it runs from an additive model to kriging's tensor product.
    """

    smoothness: float

    def typical(self, n_columns: int) -> Array:
        return np.array([-0.7, math.log(2 / n_columns)])

    def matrix(self, parameters: Array, x: Array) -> tuple[Array, Pullback]:
        profile, p = _PROFILES[self.smoothness], expit(parameters[1])
        z, matrix = x * np.exp(parameters[0])[:, None], np.empty((x.shape[1], x.shape[1]))
        _product(profile, z, p, matrix)

        def pullback(weights: Array) -> Array:
            gradient = np.zeros(parameters.shape)
            _product_gradient(profile, z, p, weights * matrix, gradient)
            return gradient

        return matrix, pullback

    def spectrum(
        self, parameters: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Half of the sets of inputs are drawn with raised p, since a rare set may matter."""
        shape, nu = (count, parameters.shape[1]), self.smoothness
        logits = np.array([parameters[1], np.maximum(parameters[1], self.typical(shape[1])[1])])
        is_active = rng.random(shape) < expit(logits)[np.arange(count) % 2]
        own, raised = logits @ is_active.T + log_expit(-logits).sum(axis=1, keepdims=True)
        rows, weights = _normal(is_active, rng)
        if nu < math.inf:
            rows /= np.sqrt(rng.gamma(nu, 1 / nu, shape))
        return rows * np.exp(parameters[0]), weights * 2 * expit(own - raised)


Covariance = Radial | Anova
