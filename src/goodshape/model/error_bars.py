"""Error bars, on the scale of the targets' `Columns.encoding`.

    deviation(x) = √(floor + slope × epistemic(x)) × exp(g(x)) × √(1 + overshoot(x)²)

The epistemic variance is the bags' mean posterior variance plus their variance about the
prediction. g follows noise that varies with the inputs, and the overshoot is how many deviations
x lies outside the training range, in the inputs that matter.
An error over its deviation follows a two-piece Student's t.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.model.bag import Bag
from goodshape.transforms.transform import require


def epistemic_variance(
    weights: Array, predictions: Array, deviations: Array, mean: Array, unit: Array
) -> Array:
    """From the bags' (bags, outputs) `weights` and (bags, outputs, rows) results, in `unit`s."""
    unit = np.where(unit > 0, unit, np.inf)
    parts = (predictions / unit - mean / unit) ** 2 + (deviations / unit) ** 2
    # Squares, because a poor bag with a slight weight adds as slightly to the error of the sum.
    return np.asarray(np.einsum("bo,bor->or", weights**2 / (weights**2).sum(axis=0), parts))


@dataclass(frozen=True)
class ErrorBars:
    floor: Array  # for each output
    slope: Array
    shift: Array  # the median of the errors over their deviation
    degrees_of_freedom: Array  # (2, outputs): below the median, and above it
    width: Array  # likewise
    noise: Bag | None = None  # g, of the input columns followed by the encoded predictions
    reach: Array | None = None  # how much each input's overshoot counts; in full if None
    ceiling: Array | None = None  # of each output's deviation

    def __post_init__(self) -> None:
        (count,) = self.floor.shape
        require(self.slope.shape == self.shift.shape == (count,))
        require(self.degrees_of_freedom.shape == self.width.shape == (2, count))
        require(min(self.floor.min(), self.slope.min(), self.width.min()) >= 0)
        require(self.degrees_of_freedom.min() > 0)
        require(self.ceiling is None or self.ceiling.shape == (count,))
        require(self.noise is None or self.noise.n_outputs == count)

    def deviation(self, x: Array, centre: Array, epistemic: Array, overshoot: Array) -> Array:
        deviation = np.sqrt(self.floor[:, None] + self.slope[:, None] * epistemic)
        if self.noise:
            deviation *= np.exp(self.noise.predict(Gaussian(self.floor), np.vstack([x, centre])))
        deviation *= np.hypot(1.0, overshoot)
        return np.asarray(
            deviation if self.ceiling is None else deviation.clip(max=self.ceiling[:, None])
        )

    def quantiles(self, level: float) -> Array:
        """The (2, outputs) multiples of the deviation between which this share of errors lies."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise ValueError(f"The interval's level must lie between 0 and 1, not {level}.")
        reach = self.width * stdtrit(self.degrees_of_freedom, 0.5 + level / 2)
        return np.asarray(self.shift + [[-1], [1]] * reach)
