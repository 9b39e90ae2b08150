"""A captioned plot, its colours and scales, and its bytes."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from goodshape.arrays import Array

BLUE, ORANGE, RED, GREY = "#1f66a8", "#d98014", "#b3261e", "#566070"
WIDE = (11.0, 2.6)  # the size of a picture that spans the page
# Without `parse_math`, a column called "cost $ or $" would be read as a formula.
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.borderpad": 0,
    "legend.columnspacing": 0.8,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.3,
}


def dots(count: int) -> dict[str, Any]:
    """The style of a scatter of so many rows."""
    size, alpha = np.interp(np.log10(count + 1), [1.5, 4], [7, 2]), 0.8 if count < 200 else 0.5
    return {
        "marker": ".",
        "linestyle": "",
        "markersize": size,
        "alpha": alpha,
        "markeredgewidth": 0,
    }


def shortened(name: str, most: int = 24) -> str:
    """
    >>> shortened("temperature", 6)
    'tem…re'
    """
    return name if len(name) <= most else f"{name[: most // 2]}…{name[most // 2 + 1 - most :]}"


def name_ticks(labels: list[str], axes: Axes) -> None:
    """Along the x axis, and slanted if they would touch."""
    if len(labels) * max(map(len, labels)) > 28:
        axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
    else:
        axes.set_xticks(range(len(labels)), labels)


def scale_for(values: Array, min_ratio: float = 1000) -> str:
    """A logarithmic axis needs several decades, or its ticks all read alike."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    return "log" if low > 0 and high > min_ratio * low and high > 20 * middle else "linear"


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str  # says which rows it shows
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (4.2, 3.0)  # inches

    @property
    def is_wide(self) -> bool:
        return self.size == WIDE

    def encoded(self) -> str:
        """As a PNG in base 64."""
        with (
            matplotlib.rc_context(_STYLE),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            figure = Figure(self.size, dpi=130, layout="constrained")
            axes, content = figure.subplots(), io.BytesIO()
            self.draw(axes)
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log":
                    axis.set_major_locator(LogLocator(numticks=6))
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(NullFormatter())
            figure.savefig(content, format="png", metadata={"Software": None})
        return base64.b64encode(content.getvalue()).decode()
