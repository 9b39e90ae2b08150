"""The kinds of candidate: plain descriptions, which `training` turns into bags of networks."""

from dataclasses import dataclass

from goodshape.inference.covariances import Covariance
from goodshape.inference.priors import Prior


@dataclass(frozen=True)
class Features:
    """How a candidate meets the inputs and the targets."""

    log_inputs: bool = True  # whether to use the log-like scales that were chosen
    log_targets: bool = True
    bounds_targets: bool = False  # on a log-like scale, where an extrapolation can explode
    robust: bool = False  # median and interquartile range, then a smooth clip
    marks_empty: bool = True  # an indicator for each column with empty cells
    bins: int = 0  # at most, for each column
    max_features: int | None = None  # past this, `components` principal components stand in
    components: int = 24
    whitening: float = 0.0  # 0 keeps the components' variances, and 1 makes them equal
    max_outputs: int | None = None  # past this, so many principal components stand in


@dataclass(frozen=True, kw_only=True)
class Candidate:
    name: str
    features: Features = Features()
    # Where it earns its time. A table is as wide as its features before bins and projection.
    min_rows: int = 0
    max_rows: float = float("inf")
    max_width: float = float("inf")
    max_classes: float = float("inf")
    # If set, it waits for the others, and is tried only if the best of their out-of-fold errors is
    # below this fraction of the mean's.
    max_error: float | None = None


@dataclass(frozen=True, kw_only=True)
class Linear(Candidate):
    """Ridge regression, or for classes softmax regression, with its penalty cross-validated."""


@dataclass(frozen=True, kw_only=True)
class SineLayer(Candidate):
    """A Gaussian process as a plain network."""

    covariance: Covariance
    units: int = 1024
    spread: float = 1.0  # of the prior that ties the inputs' length scales together
    steps: int = 16  # of the search for those
    block_rows: int = 300
    n_blocks: int = 3


@dataclass(frozen=True, kw_only=True)
class WideNetwork(Candidate):
    """SiLU layers with dropout and a learnt scale for each input, by AdamW in single precision."""

    widths: tuple[int, ...] = (64, 64)
    dropout: float = 0.2
    learning_rate: float = 0.025
    decay: float = 0.1
    scale_rate: float = 3.0  # of the inputs' scales, over `learning_rate`
    batch_size: int = 128
    epochs: int = 200
    min_steps: int = 300
    max_steps: int = 4000


@dataclass(frozen=True, kw_only=True)
class SmallNetwork(Candidate):
    """Levenberg-Marquardt with the evidence procedure, for as long as held-out rows gain by it."""

    widths: tuple[tuple[int, ...], ...]  # for each size of table in `budget.SIZES`
    activation: str
    prior: Prior
    gain: float = 0.0  # of the 1998 paper's augmented term
    is_long_run: bool = False  # then it is dropped unless a first member's error falls fast
    first_iterations: int = 6
    max_iterations: int = 48
    retune_every: int = 3  # iterations between updates of the evidence
