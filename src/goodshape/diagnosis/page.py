"""The report as one page, with its pictures inside it."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from goodshape.diagnosis.curvature import Curvature
from goodshape.diagnosis.findings import Finding
from goodshape.diagnosis.plots import plots
from goodshape.diagnosis.saturation import Saturation
from goodshape.diagnosis.subject import Subject

# Without `parse_math`, a column called "cost $ or $" would be read as a formula.
_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


def _picture(draw: Callable[[Axes], None]) -> str:
    figure, content = Figure((4.2, 3.0), dpi=130, layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    draw(axes)
    if axes.get_yscale() == "log":
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(LogFormatter())
    figure.savefig(content, format="png", metadata={"Software": None})
    return base64.b64encode(content.getvalue()).decode()


def render(
    findings: list[Finding],
    facts: dict[str, str],
    subject: Subject,
    saturation: Saturation,
    curvature: Curvature,
) -> str:
    with (
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        pictures = [
            (title, _picture(draw)) for title, draw in plots(subject, saturation, curvature)
        ]
    templates = Environment(loader=PackageLoader("goodshape.diagnosis", "."), autoescape=True)
    return templates.get_template("page.html").render(
        findings=findings, facts=facts, pictures=pictures
    )
