"""Plots of predicted classes: the confusion matrix, precision against recall, and calibration."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from goodshape.arrays import Array
from goodshape.data.duplicates import run_starts
from goodshape.diagnosis.picture import GREY, Picture, name_ticks, shortened
from goodshape.diagnosis.predictions import Predictions

MAX_NAMED_CLASSES = 12
_BIN_EDGES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.98])
_MIN_BIN_ROWS = 10


def confusion(actual: Array, chances: Array) -> Array:
    """Counts, with a row for each actual class and a column for each predicted one."""
    counts = np.zeros((chances.shape[1],) * 2, int)
    np.add.at(counts, (actual, chances.argmax(axis=1)), 1)
    return counts


def precision_recall(chances: Array, is_positive: Array) -> tuple[Array, Array]:
    """At each distinct threshold, from the highest down."""
    order = np.argsort(-chances)
    picked = np.append(run_starts(chances[order])[1:], len(order))
    found = np.cumsum(is_positive[order])[picked - 1]
    return found / picked, found / found[-1]


def calibration(chances: Array, is_positive: Array) -> tuple[Array, Array]:
    """The mean probability and the observed frequency, in bins that are joined until they fill."""
    order, cuts = np.argsort(chances), [0]
    for cut in np.searchsorted(chances[order], _BIN_EDGES):
        if min(cut - cuts[-1], len(order) - cut) >= _MIN_BIN_ROWS:
            cuts.append(cut)
    sizes = np.diff(cuts, append=len(order))
    means = np.add.reduceat(np.array([chances, is_positive])[:, order], cuts, axis=1) / sizes
    return means[0], means[1]


def _confusion(counts: Array, names: tuple[str, ...], axes: Axes) -> None:
    # Shades are fractions of each actual class, or a rare one would not show.
    shades = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    axes.set(xlabel="predicted", ylabel="actual")
    if len(names) > MAX_NAMED_CLASSES:
        axes.set(xlabel="predicted class, by number", ylabel="actual class, by number")
        return
    labels, size = [shortened(name, 14) for name in names], 9 if len(names) < 7 else 6
    name_ticks(labels, axes)
    axes.set_yticks(range(len(names)), labels)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shades[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)


def _legend(names: dict[int, str], axes: Axes) -> None:
    # Given outright, since matplotlib hides a label that starts with an underscore.
    lines = [line for line in axes.lines if line.get_gid() == "class"]
    labels = [shortened(name, 14) for name in names.values()]
    axes.legend(lines, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _precision_recall(actual: Array, chances: Array, names: dict[int, str], axes: Axes) -> None:
    for code in names:
        precision, recall = precision_recall(chances[:, code], actual == code)
        (line,) = axes.step([0, *recall], [precision[0], *precision], where="pre", gid="class")
        axes.axhline(precision[-1], color=line.get_color(), linestyle=":", linewidth=1)
    axes.set(xlabel="recall", ylabel="precision")
    _legend(names, axes)


def _calibration(actual: Array, chances: Array, names: dict[int, str], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for code in names:
        points, layer = calibration(chances[:, code], actual == code), 3 - np.mean(actual == code)
        axes.plot(*points, "o-", markersize=4, gid="class", zorder=layer)  # a rare class on top
    axes.set(xlabel="predicted probability", ylabel="observed frequency")
    _legend(names, axes)


def class_pictures(predictions: Predictions, classes: dict[int, str]) -> Iterator[Picture]:
    """With a curve for each of the named `classes`."""
    targets, chances = predictions.data.targets, predictions.predicted
    actual, rows = targets.values.argmax(axis=1), predictions.description
    yield Picture(
        "Confusion matrix",
        f"{rows}. Shaded by the fraction of each actual class.",
        partial(_confusion, confusion(actual, chances), targets.names),
    )
    if np.ptp(actual) and np.ptp(chances, axis=0).any():
        yield Picture(
            "Precision against recall",
            f"{rows}. Dotted: what guessing gives.",
            partial(_precision_recall, actual, chances, classes),
        )
        if any(len(calibration(chances[:, k], actual == k)[0]) > 1 for k in classes):
            yield Picture(
                "Calibration",
                f"{rows}. On the diagonal, a probability means what it says.",
                partial(_calibration, actual, chances, classes),
            )
