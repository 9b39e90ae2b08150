"""The candidates of a default fit. `benchmarks/suite.py ablation` shows what each one earns.

They were chosen, by greedy forward selection on error and time, from about sixty tried on the 27
real tables and the 30 kinds of small exact design of that benchmark.
"""

import math
from dataclasses import replace

from goodshape.inference.covariances import Anova, Radial
from goodshape.inference.priors import MEDIUM, STRONG, VAGUE, WEAK
from goodshape.selection.candidates import (
    Candidate,
    Features,
    Linear,
    SineLayer,
    SmallNetwork,
    WideNetwork,
)

MIN_ROWS = 12  # fewer cannot show which of two models is better
_NARROW = ((8, 6), (10, 8), (14, 10), (24, 16))
_TWO_LAYERS = ((10, 8), (16, 12), (24, 16), (32, 24))
_THREE_LAYERS = ((10, 8), (14, 14, 12), (16, 16, 14), (24, 20, 16))

_AS_GIVEN = Features(log_inputs=False, log_targets=False)
_ROBUST = Features(robust=True, log_targets=False, max_features=1500, components=64)
_FEW = Features(max_features=24, components=16, whitening=0.5, max_outputs=16, bounds_targets=True)

# The floor that no default may fall below, and the baseline of every score.
LINEAR = Linear(name="linear", features=_AS_GIVEN)
_SMALL = SmallNetwork(
    name="small",
    features=_FEW,
    min_rows=30,
    max_classes=12,
    widths=_NARROW,
    activation="tanh",
    prior=MEDIUM,
)
_SMOOTH = SineLayer(
    name="smooth", max_rows=300, max_width=24, covariance=Anova(math.inf), spread=1.5, steps=50
)
_DEEP = replace(
    _SMALL,
    name="deep",
    features=replace(_FEW, max_features=32, components=24),
    max_error=0.3,
    widths=_THREE_LAYERS,
    activation="silu",
    prior=VAGUE,
    is_long_run=True,
    first_iterations=12,
    max_iterations=320,
    retune_every=4,
)

# Cheap ones come first, in case time runs out.
PORTFOLIO: tuple[Candidate, ...] = (
    LINEAR,
    Linear(
        name="additive",
        max_classes=40,
        features=replace(_ROBUST, bins=12, log_targets=True, bounds_targets=True),
    ),
    WideNetwork(
        name="wide",
        features=replace(_FEW, max_features=1, components=32, whitening=0.6, max_outputs=None),
        min_rows=MIN_ROWS,
        widths=(48, 48, 48),
        dropout=0.05,
    ),
    WideNetwork(name="wide on bins", features=replace(_ROBUST, bins=16), min_rows=MIN_ROWS),
    SineLayer(
        name="radial",
        features=replace(_ROBUST, max_features=400),
        covariance=Radial(1.5),
        units=1536,
        spread=0.6,
    ),
    SineLayer(name="interactions", features=_ROBUST, max_width=48, covariance=Anova(1.5)),
    _SMOOTH,
    replace(_SMOOTH, name="smooth as given", features=_AS_GIVEN),
    _SMALL,
    replace(
        _SMALL,
        name="small on components",
        features=replace(_FEW, max_features=1, components=20, whitening=0.7),
        activation="silu",
    ),
    replace(_SMOOTH, min_rows=301, max_rows=math.inf, max_error=0.2, n_blocks=2),
    WideNetwork(
        name="sharp",
        features=replace(_ROBUST, bins=16),
        min_rows=100,
        max_error=0.2,
        widths=(32, 32, 32),
        dropout=0.0,
        decay=0.02,
        epochs=1000,
        max_steps=6000,
    ),
    replace(
        _SMALL,
        name="medium",
        features=replace(_FEW, max_features=32, components=24),
        min_rows=5000,
        max_error=0.3,
        widths=_TWO_LAYERS,
        prior=WEAK,
        first_iterations=12,
    ),
    _DEEP,
    replace(
        _DEEP,
        name="augmented",
        max_classes=0,
        max_rows=400,
        max_error=0.1,
        widths=_TWO_LAYERS,
        activation="tanh",
        gain=1.0,
        max_iterations=192,
    ),
)

# Where the user describes the network, these only choose its prior and whatever was left open.
DESCRIBED = "network"
PLAIN = Features(marks_empty=False)
PRECISE = replace(_DEEP, name=DESCRIBED, features=PLAIN)
REGULARISED = tuple(
    replace(_SMALL, name=DESCRIBED, features=PLAIN, widths=_TWO_LAYERS, prior=prior)
    for prior in (WEAK, MEDIUM, STRONG)
)

# The logarithm of the errors' size, from the inputs and the predictions.
NOISE = Linear(name="noise", features=replace(_ROBUST, bins=8, max_features=600, components=32))

# Quick enough to be fitted on each scale that the inputs and the targets might be put on.
SCALE_PROBE = SineLayer(
    name="probe",
    features=Features(max_features=64, bounds_targets=True),
    covariance=Radial(2.5),
    steps=15,
    block_rows=200,
    n_blocks=1,
)
