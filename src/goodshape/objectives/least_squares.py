"""An objective that also gives its Gauss-Newton curvature (Eq. 7 of the 1998 paper)."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.network.architecture import FAN_IN, SOURCE
from goodshape.network.gauss_newton import JacobianSum, PairSum, Scratch, cheapest_sum
from goodshape.network.products import add_product
from goodshape.network.trace import Trace, block_rows, fill_jacobian
from goodshape.objectives.curvature import ResidualSpace, Space, WeightSpace, rounding_of
from goodshape.objectives.objective import Objective

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)

# More rows than this for each weight no longer change the matrix enough to matter.
_ROWS_PER_WEIGHT = 30
_SKETCH_GRADIENTS = 2
_MAX_POSTERIOR_WORK = 1e10  # multiply-adds
_SINGLE_MARGIN = 20  # the least decay, but for the output biases', over a matrix's rounding
_DIFFERENCE_STEP = 0.1


def in_residual_space(n_weights: int, n_residuals: int) -> bool:
    return n_residuals < 0.5 * n_weights


def bytes_needed(n_weights: int, n_residuals: int) -> int:
    """About the peak memory of linearising and solving."""
    side = n_residuals if in_residual_space(n_weights, n_residuals) else n_weights
    return 5 * 8 * side * n_weights


class _Buffers(threading.local):
    def __init__(self) -> None:
        self.products, self.deltas = Scratch(), Scratch()
        self.traces: dict[int, Trace] = {}


@dataclass(frozen=True, eq=False)
class LeastSquares(Objective):
    loss: Likelihood
    unexplained: float = 1.0  # the share of the loss that is left at a start that has learnt

    @cached_property
    def _buffers(self) -> _Buffers:
        return _Buffers()

    @cached_property
    def _sum(self) -> JacobianSum | PairSum:
        return cheapest_sum(self.network, self.loss.n_factors)

    @cached_property
    def curvature_rows(self) -> Rows:
        return self.rows.sample(max(4000, _ROWS_PER_WEIGHT * self.network.n_weights))

    @property
    def typical_value(self) -> float:
        return self.loss.typical_value * self.unexplained

    def _trace(self, n_rows: int) -> Trace:
        traces = self._buffers.traces
        if n_rows not in traces:
            traces[n_rows] = Trace(self.network, n_rows)
        return traces[n_rows]

    def _factors(self, trace: Trace, block: Block, weights: Array, scale: float) -> Array:
        """The loss's curvature factors at the outputs, as (factors, units, rows)."""
        n_factors, n_units = self.loss.n_factors, self.network.n_units
        deltas = self._buffers.deltas.take(n_factors * n_units, len(block), DOUBLE)
        deltas = deltas.reshape(n_factors, n_units, -1)
        at_outputs = deltas[:, -self.network.sizes[-1] :]
        at_outputs[...] = 0.0
        self.loss.factors(trace.forward(weights, block.inputs), block, at_outputs)
        at_outputs *= scale
        return deltas

    def _deltas(self, trace: Trace, block: Block, weights: Array, scale: float) -> Array:
        """The same, propagated down to every unit."""
        deltas = self._factors(trace, block, weights, scale)
        for delta in deltas:
            trace.backward(delta)
        return deltas

    def gauss_newton(self, weights: Array, rows: Rows, dtype: np.dtype = DOUBLE) -> Array:
        """The upper triangle of JᵀJ, as a mean over `rows`."""
        summer, buffers = self._sum, self._buffers

        def visit(blocks: Iterator[Block]) -> list[Array]:
            sums = [np.zeros(shape, dtype) for shape in summer.shapes]
            for block in blocks:
                trace = self._trace(len(block))
                deltas = self._deltas(trace, block, weights, len(rows) ** -0.5)
                summer.add(sums, trace.units, deltas, buffers.products)
            return sums

        # Each chunk has sums of its own to clear and add, so large ones get few chunks.
        chunks = 2 if len(weights) > 1500 else min(8, max(2, len(rows) // 1500))
        first, *others = self.sweep(visit, rows, summer.cost / 4, block_rows(self.network), chunks)
        for sums in others:
            for total, part in zip(first, sums, strict=True):
                total += part
        return summer.matrix(first)

    def jacobian(self, weights: Array, rows: Rows) -> Array:
        """J as (residuals, weights), scaled so that JᵀJ is a mean over `rows`."""
        jacobian = np.empty((len(rows), self.loss.n_factors, len(weights)))
        size = block_rows(self.network)
        for start in range(0, len(rows), size):
            block = rows.block(start, start + size)
            trace = self._trace(len(block))
            part = self._buffers.products.take(len(weights), len(block), DOUBLE)
            for factor, delta in enumerate(self._deltas(trace, block, weights, len(rows) ** -0.5)):
                fill_jacobian(self.network.plan, trace.units, delta, part)
                jacobian[start : start + len(block), factor] = part.T
        return jacobian.reshape(-1, len(weights))

    def _curvature(self, weights: Array, damping: float, last: Any, decay: Array) -> Space:
        if in_residual_space(len(weights), len(self.rows) * self.loss.n_factors):
            return ResidualSpace(self.jacobian(weights, self.rows), decay)
        is_damped = damping > rounding_of((last and last.largest) or 1.0, SINGLE)
        matrix = self.gauss_newton(weights, self.curvature_rows, SINGLE if is_damped else DOUBLE)
        return WeightSpace(matrix, decay)

    def linearise(self, weights: Array, damping: float = 0.0, last: Any = None) -> Space:
        """In single precision, twice as fast, while the damping covers the `last`'s rounding."""
        return self._curvature(weights, damping, last, self.decay)

    def posterior_precision(self, weights: Array) -> Space:
        """The curvature of all rows, or of an ample sample where that would take seconds.

        A sketch will not do: its rank, and not the data, would set the effective parameters.
        """
        if in_residual_space(len(weights), len(self.rows) * self.loss.n_factors):
            return self.linearise(weights)
        is_cheap = len(self.rows) * self._sum.cost <= _MAX_POSTERIOR_WORK
        rows = self.rows if is_cheap else self.curvature_rows
        least = float(np.partition(self.decay, self.loss.n_outputs)[self.loss.n_outputs])
        if least > _SINGLE_MARGIN * rounding_of(1.0, SINGLE):
            curvature = WeightSpace(self.gauss_newton(weights, rows, SINGLE), self.decay)
            if least > _SINGLE_MARGIN * curvature.rounding:
                return curvature
        return WeightSpace(self.gauss_newton(weights, rows), self.decay)

    def sketch(
        self, weights: Array, damping: float, last: Any = None, output_damping: float = 1.0
    ) -> Space:
        """The matrix of a fresh sample of rows, averaged with the `last` if that is a sketch.

        `output_damping` above 1 keeps the first steps from fitting the random units that they find
        with large weights that cancel, and later ones from creeping along the valley of those.
        The loss, and so the damping, is a sum over outputs, of which such a weight serves one.
        """
        decay, n_outputs = self.decay.copy(), self.network.sizes[-1]
        if len(self.network.plan) > 1:
            self.network.layers(decay)[-1] += max(output_damping / n_outputs - 1, 0) * damping
        gradient_cost = 4 * self.row_cost * len(self.rows)
        count = int(max(0.7 * len(weights), _SKETCH_GRADIENTS * gradient_cost / self._sum.cost))
        if 1.5 * count > len(self.curvature_rows):
            return self._curvature(weights, damping, last, decay)
        n_sketches = getattr(last, "n_sketches", 0)
        matrix = self.gauss_newton(weights, self.rows.sample(count, n_sketches), SINGLE)
        if n_sketches:
            matrix += last.matrix
            matrix *= 0.5
        return WeightSpace(matrix, decay, n_sketches + 1)

    def with_outputs_solved(self, weights: Array, damping: float) -> Array:
        """The output layer that minimises the value + ½ damping ‖its change‖².

        The outputs must be linear and the loss Gaussian. Then each output is a ridge regression on
        the last hidden layer's values a, whose matrix is the weighted mean of a aᵀ.
        """
        network, n_outputs = self.network, self.network.sizes[-1]
        source, fan_in = network.plan[-1, SOURCE], network.plan[-1, FAN_IN]

        def visit(blocks: Iterator[Block]) -> Array:
            sums = np.zeros((n_outputs, fan_in + 1, fan_in))  # each matrix, then its right side
            for block in blocks:
                trace = self._trace(len(block))
                errors = block.weights * (block.targets - trace.forward(weights, block.inputs))
                values = trace.units[source : source + fan_in]
                grams = np.zeros((len(block.weights), fan_in, fan_in))
                for gram, row_weights in zip(grams, block.weights, strict=True):
                    scaled = values * np.sqrt(row_weights)
                    add_product(gram, scaled, scaled)
                sums[:, :-1] += grams
                sums[:, -1] += errors @ values.T
            return sums

        parts = self.sweep(visit, self.rows, self.row_cost + fan_in**2 / 2, block_rows(network))
        scales = cast(Gaussian, self.loss).precision / len(self.rows)
        solved = weights.copy()
        for row, decay, sums in zip(
            network.layers(solved)[-1],
            network.layers(self.decay)[-1],
            scales[:, None, None] * sum(parts),
            strict=True,
        ):
            ridge = WeightSpace(sums[:-1], decay)
            with contextlib.suppress(np.linalg.LinAlgError):  # then the row stays as it was
                row += ridge.solve(damping + ridge.rounding, sums[-1] - decay * row)
        return solved

    def second_derivative(self, weights: Array, direction: Array) -> Array:
        """Jᵀ r″, with r″ from a central difference along `direction`."""
        ahead, behind = (
            weights + _DIFFERENCE_STEP * direction,
            weights - _DIFFERENCE_STEP * direction,
        )

        def visit(blocks: Iterator[Block]) -> Array:
            total = np.zeros(len(weights))
            for block in blocks:
                trace = self._trace(len(block))
                second = trace.forward(ahead, block.inputs).copy()
                second += trace.forward(behind, block.inputs)
                factors = self._factors(trace, block, weights, 1.0)[:, -len(second) :]
                second -= 2.0 * trace.outputs
                along = np.einsum("kor,or->kr", factors, second)
                np.einsum("kor,kr->or", factors, along, out=trace.output_gradient)
                trace.backward()
                trace.add_gradient(total)
            return total

        parts = self.sweep(visit, self.curvature_rows, 4 * self.row_cost, block_rows(self.network))
        return np.asarray(sum(parts) / (len(self.curvature_rows) * _DIFFERENCE_STEP**2))
