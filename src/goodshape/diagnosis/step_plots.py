"""A dynamic model's responses to small and large steps of one input."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from goodshape.arrays import Array
from goodshape.diagnosis.picture import BLUE, GREY, ORANGE, Picture, shortened
from goodshape.diagnosis.run_plots import elapsed
from goodshape.dynamics.model import DynamicModel

_STEPS = (0.4, 0.1, -0.1, -0.4)  # of the input's training range
_STYLES = ((BLUE, "-"), (BLUE, "--"), (ORANGE, "--"), (ORANGE, "-"))
_RESTLESS_ROWS, _MIN_ROWS = 200, 10
_SETTLED = 0.02  # of the largest response


def step_responses(model: DynamicModel, place: int) -> tuple[list[str], Array]:
    """Each step's name, and the (steps, rows, outputs) responses. The step comes in row 1."""
    inputs = model.inputs
    middle = np.where(inputs.is_text, 0.0, inputs.ranges.mean(axis=0))
    if labels := [shortened(f"to {each}", 14) for each in inputs.categories[place][1:5]]:
        steps = np.arange(1.0, len(labels) + 1)
    else:
        steps = np.ptp(inputs.ranges[:, place]) * np.array(_STEPS)
        labels = [f"{each:+.3g}" for each in steps]
    memory = max(bag.members[0].lags.memory for bag in model.bags)
    n_rows = 1 + memory + (model.settling_steps or _RESTLESS_ROWS)
    values = np.tile(middle, (1 + len(steps), n_rows, 1))
    values[1:, 1:, place] += steps[:, None]
    table = replace(inputs.layout, values=values.reshape(-1, len(middle)))
    signals = model.signals(table, None, np.arange(len(values)).repeat(n_rows))
    runs = model.simulate(signals).outputs.reshape(len(values), n_rows, -1)
    return labels, runs[1:] - runs[0]


def _draw(model: DynamicModel, labels: list[str], responses: Array, axes: Axes) -> None:
    is_moving = np.abs(responses - responses[:, -1:]) > _SETTLED * np.abs(responses).max()
    last = np.flatnonzero(is_moving.any(axis=0)).max(initial=0)
    responses = responses[:, : max(_MIN_ROWS, int(1.4 * last))]
    step, label = elapsed(model.clock, responses.shape[1])
    times = step * (np.arange(responses.shape[1]) - 1)
    axes.axhline(0, color=GREY, linewidth=0.6)
    for name, response, (colour, dashes) in zip(labels, responses, _STYLES, strict=False):
        axes.plot(times, response, dashes, color=colour, label=name)
    axes.set(xlabel=f"{shortened(label)} after the step", ylabel="change")
    axes.figure.legend(loc="outside upper right", ncols=4)


def step_pictures(model: DynamicModel, place: int, outputs: list[int]) -> Iterator[Picture]:
    labels, responses = step_responses(model, place)
    name, known = model.inputs.names[place], model.inputs.categories[place]
    ends = model.inputs.ranges[:, place]
    start = known[0] if known else f"{ends.mean().round(3 - int(np.log10(np.ptp(ends)))) + 0:g}"
    for output in outputs:
        yield Picture(
            f"{name} → {model.outputs.names[output]}",
            f"Steps of {name} from {start}.",
            partial(_draw, model, labels, responses[:, :, output]),
        )
