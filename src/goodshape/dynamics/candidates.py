"""What a dynamic fit tries. `benchmarks/dynamics.py` has the records and plants that chose it."""

from dataclasses import dataclass, replace

from goodshape.dynamics.system import Lags


@dataclass(frozen=True)
class Shape:
    """A network beside the linear path."""

    name: str
    activation: str
    width: int
    reads_inputs: bool  # otherwise the inputs act linearly, as forces do
    depth: int = 2  # the lags that it reads
    strength: float = 1.0  # of the prior, as in `Prior`
    first_size: float = 1.0  # of the first weights, over the usual


@dataclass(frozen=True)
class Candidate:
    lags: Lags
    is_integrating: bool = (
        False  # whether the outputs' level has no effect, as a position's has none
    )
    shape: Shape | None = None

    @property
    def name(self) -> str:
        kinds = ["integrating"] * self.is_integrating + [
            self.shape.name if self.shape else "linear"
        ]
        return " ".join(kinds + ["with hidden states"] * bool(self.lags.n_hidden))

    @property
    def n_read(self) -> int:
        """Regressors that the network reads, which come first among the whitened ones."""
        lags, shape = self.lags, self.shape
        if shape is None:
            return 0
        n_levels = min(shape.depth, lags.outputs) - self.is_integrating
        n_inputs = min(shape.depth, lags.inputs) * len(lags.dead_times) * shape.reads_inputs
        return n_levels * lags.n_outputs + lags.n_hidden + n_inputs

    @property
    def n_weights(self) -> int:
        width = self.shape.width if self.shape else 0
        return self.lags.n_new * (self.lags.n_regressors + width) + width * (self.n_read + 1)


ORDERS = ((1, 1), (2, 1), (2, 2), (3, 3), (4, 4), (6, 6), (8, 8), (12, 12))  # outputs, inputs
LOW_ORDER = 2
MAX_NETWORK_ORDER = 6

SATURATING = Shape("saturating network", "tanh", 6, True, strength=3.0)
SMOOTH = Shape("smooth network", "silu", 8, True, first_size=0.3)
STIFFNESS = Shape("smooth network of outputs", "silu", 6, False, depth=3, first_size=0.3)
FRICTION = Shape("saturating network of outputs", "tanh", 3, False, first_size=3.0)


def networks_for(low: Candidate, best: Candidate, plain: Candidate) -> list[Candidate]:
    """From the best linear candidates of a low order and of any.

    Those mean nothing if the response is even, such as a square, so a `plain` one serves too.
    """
    hidden = replace(low.lags, n_hidden=low.lags.n_outputs)
    found = [
        replace(low, shape=SATURATING),
        replace(low, shape=FRICTION),
        replace(plain, shape=SMOOTH),
        replace(best, shape=SMOOTH),
        replace(best, shape=STIFFNESS),
        replace(best, shape=SATURATING),
        replace(best, shape=SMOOTH, lags=replace(best.lags, n_hidden=2)),
        replace(low, shape=SMOOTH, lags=hidden),
    ]
    return [each for each in dict.fromkeys(found) if each.n_read]
