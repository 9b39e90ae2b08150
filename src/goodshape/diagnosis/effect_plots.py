"""Plots of what each input does to the predictions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from goodshape.arrays import Array
from goodshape.data.dates import DATE
from goodshape.diagnosis.effects import Effect
from goodshape.diagnosis.picture import BLUE, GREY, Picture, name_ticks, scale_for, shortened

MAX_BARS = 12


def _curves(effect: Effect, output: int, label: str, extent: Array, axes: Axes) -> None:
    curves = effect.curves[output]
    if effect.categories:
        places = np.arange(len(effect.grid))
        axes.plot(places, curves.T, "_", color=GREY, alpha=0.3, markersize=9)
        axes.plot(places, curves.mean(axis=0), "o", color=BLUE)
        labels = [shortened(name, 12) for name in effect.categories]
        name_ticks(labels, axes)
        axes.set_xlim(-0.5, len(places) - 0.5)
    else:
        grid, dates = effect.grid, effect.dates
        if dates and dates.kind == DATE:
            grid = dates.timestamps(grid).tz_localize(None).to_numpy()
        axes.plot(grid, curves.T, color=GREY, alpha=0.16, linewidth=0.7)
        axes.plot(grid, curves.mean(axis=0), color=BLUE, linewidth=2.2 if len(grid) < 100 else 0.8)
        if dates and dates.kind == DATE:
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        elif dates:
            ticks = np.linspace(grid[0], grid[-1], 3).round(0 if np.ptp(grid) > 10 else 3)
            axes.set_xticks(ticks, [dates.text(each) for each in ticks])
        elif 0 < 1000 * effect.grid[0] < effect.grid[-1]:
            axes.set_xscale("log")
        else:
            axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel=shortened(effect.name, 32), ylabel=shortened(label, 28))
    axes.set_yscale(scale_for(extent))
    axes.update_datalim([(axes.dataLim.x0, extent.min()), (axes.dataLim.x0, extent.max())])
    axes.autoscale_view(scalex=False)


def effect_pictures(effects: list[Effect], output: int, label: str, noun: str) -> Iterator[Picture]:
    """One output's, largest first and on one scale. None if it is constant."""
    extent = np.concatenate([each.curves[output].ravel() for each in effects])
    if not np.isfinite(extent).all() or np.ptp(extent) <= 1e-9 * np.abs(extent).max():
        return
    for effect in sorted(effects, key=lambda each: -np.ptp(each.curves[output], axis=1).mean()):
        caption = f"The whole model at {effect.curves.shape[1]} of the {noun}."
        if effect.n_left_out:
            caption += f" Left out: {effect.n_left_out:,} rarer categories."
        draw = partial(_curves, effect, output, label, extent)
        yield Picture(f"{label} by {effect.name}", caption, draw, (3.3, 2.3))


def _bars(relevance: Array, names: tuple[str, ...], axes: Axes) -> None:
    order = np.argsort(relevance)[-MAX_BARS:]
    axes.barh(range(len(order)), relevance[order], color=BLUE)
    axes.set_yticks(range(len(order)), [shortened(names[place], 18) for place in order])
    axes.set(xlabel="fraction of the sensitivity")


def relevance_picture(relevance: Array, names: tuple[str, ...], noun: str) -> Picture:
    caption = f"The whole model at a sample of the {noun}."
    if len(names) > MAX_BARS:
        caption += f" Left out: {len(names) - MAX_BARS:,} less relevant inputs."
    return Picture("Input relevance", caption, partial(_bars, relevance, names), (3.3, 2.3))
