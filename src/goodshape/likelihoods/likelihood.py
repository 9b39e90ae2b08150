"""What training and prediction ask of a likelihood, so that neither asks which one it is."""

from typing import Any, Protocol, Self

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.network.architecture import Network


class Loss(Protocol):
    """A named tuple of parameters, so that kernels can take it."""

    @property
    def typical_value(self) -> float:
        """About the loss of a row before any learning."""

    @staticmethod
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        """A kernel: the summed loss of `outputs`, with its derivatives set in `gradient`.

        `targets` and `weights` belong to a whole block, whose rows from `start` these are.
        """


class Likelihood(Loss, Protocol):
    """A distribution of targets, given a network's outputs. Its loss is −log of the density.

    Arrays are (outputs, rows). A mean is the targets' expected value: the link of the outputs.
    """

    @property
    def n_outputs(self) -> int: ...

    @property
    def n_factors(self) -> int:
        """The rank of the curvature at one row's outputs."""

    @property
    def has_noise(self) -> bool:
        """Whether each output has a noise level of its own, and so a unit and error bars."""

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        """Set (factors, outputs, rows), given as zeros, so that the curvature is Σ_k f_k f_kᵀ."""

    def with_precision(self, precision: Array) -> Self:
        """The same with these precisions of the outputs' noise, if they have any."""

    def link(self, outputs: Array) -> Array: ...

    def link_pullback(self, outputs: Array, cotangent: Array) -> Array:
        """From derivatives by the means, as (..., outputs, rows), to those by the outputs."""

    def link_graph(self, ops: Any, outputs: Any) -> Any:
        """The link, for (rows, outputs) in an export's graph."""

    def average(self, network: Network, members: Array, shares: Array, features: Array) -> Array:
        """Σ_m shares[m] × the means of the network with weights members[m]."""

    def misfit(self, means: Array, targets: Array, weights: Array) -> float:
        """The logarithm of an error, so that a difference of 0.1 is a gain of a tenth."""

    def sharpening(self, outputs: Array, targets: Array, weights: Array) -> tuple[float, Array]:
        """The gain and offsets that would best calibrate these held-out outputs."""
