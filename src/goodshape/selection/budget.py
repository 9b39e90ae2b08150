"""How much work a fit may do, in multiply-adds and rows. Nothing here reads a clock or a core."""

from goodshape.data.training_set import TrainingSet
from goodshape.network.architecture import Network
from goodshape.network.gauss_newton import cheapest_sum
from goodshape.objectives.least_squares import in_residual_space
from goodshape.objectives.objective import row_cost
from goodshape.selection.candidates import Candidate

WORK = 5e11  # for all the members of one network: about ten seconds of one core
SIZES = (100, 2500, 30_000)  # rows from which small networks widen
MIN_FOLD_ROWS, MAX_FOLD_ROWS = 2500, 40_000  # on which a small network is cross-validated
MAX_VALUES = 1 << 24  # of the features that a candidate holds in memory
MAX_SINE_ROWS = 12_000

# More work goes to a candidate while doubling it cuts the out-of-fold error by this fraction.
MIN_GAIN = 0.07
# And while it could still catch the best so far, if each doubling cut its error by this factor.
MAX_GAIN = 8.0


def applies(candidate: Candidate, data: TrainingSet) -> bool:
    return (
        (data.labels is None or len(data.labels) <= candidate.max_classes)
        and candidate.min_rows <= len(data) <= candidate.max_rows
        and data.width <= candidate.max_width
    )


def affordable_rows(network: Network, n_rows: int, n_factors: int, iterations: int) -> int:
    """On how many rows so many iterations can be spent to judge a network; 0 if on too few."""
    count = min(n_rows, MAX_FOLD_ROWS)
    while iterations * iteration_work(network, count, n_factors, "lm") > WORK / 2:
        if (count := 3 * count // 4) < MIN_FOLD_ROWS:
            return 0
    return count


def iteration_work(network: Network, n_rows: int, n_factors: int, solver: str) -> float:
    """One iteration on noisy data. On exact data, Levenberg-Marquardt's takes about as much."""
    size, gradient = network.n_weights, 3.0 * row_cost(network) * n_rows
    if solver != "lm":
        return 2 * gradient
    if in_residual_space(size, n_rows * n_factors):
        return 8 * gradient + 2.0 * (n_rows * n_factors) ** 2 * size
    matrix = min(n_rows, 30 * size) * cheapest_sum(network, n_factors).cost
    return max(14 * gradient, 4 * gradient + matrix) + size**3 / 2
