"""`goodshape predict` for a dynamic model."""

import numpy as np
import pandas as pd

from goodshape.cli.common import say
from goodshape.data.table import listed
from goodshape.dynamics.model import DynamicModel, Simulation
from goodshape.dynamics.signals import Signals
from goodshape.tables.records import read_signals


def _span(counts: np.ndarray) -> str:
    return " to ".join(f"{n:,}" for n in sorted({counts.min(), counts.max()}))


def _started(signals: Signals, model: DynamicModel) -> Signals:
    """With just the outputs that start each record's run."""
    names, leading = listed(model.outputs.names), signals.leading_counts
    is_full = leading == np.diff(signals.records.edges)
    counts = np.where(is_full, signals.start_counts, leading)
    each = " of each record" * (len(counts) > 1)
    if is_full.all():
        say(f"{names} is filled throughout, so the run is free {signals.start_in_words}.")
    elif counts.any():
        say(f"The run starts from {names} in the first {_span(counts)} rows{each}.")
    if not counts.all():
        where = f" in {(counts == 0).sum():,} of {len(counts):,} records" * (len(counts) > 1)
        say(f"With no leading values of {names}, the run starts from rest{where}.")
        if not model.settling_steps:
            say("This model has no rest, so such a run may be far off; fill in the first rows.")
    started = signals.first_rows_only(counts)
    unused = np.isnan(started.outputs).sum() - np.isnan(signals.outputs).sum()
    if unused and not is_full.all():
        say(f"Did not use {unused:,} later values of {names}; --horizon would.")
    return started


def simulate(
    model: DynamicModel,
    frame: pd.DataFrame,
    group: str | None,
    horizon: int | None,
    jobs: int | None,
) -> Simulation:
    signals, notes = read_signals(frame, model, group)
    for note in notes:
        say(note)
    if horizon and np.isnan(signals.outputs).all():
        raise ValueError(
            f"--horizon predicts from measured values of {listed(model.outputs.names)}, and the "
            "table has none."
        )
    return model.simulate(signals if horizon else _started(signals, model), horizon, jobs)
