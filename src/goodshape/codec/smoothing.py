"""The decoder that sees neighbouring cells (step 8 of the 1996 paper), as a learnt filter."""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.cosines import SIDE
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.nets import FILTER_NET, LANES, VALUE_SCALE, feature, run_net
from goodshape.runtime.compiler import exact_kernel

_MARGIN = 5
_NEIGHBOURS = np.array(
    [(y, x) for y in range(-2, 3) for x in range(-2, 3) if y or x]
    + [(sign * d * k, sign * d * (1 - k)) for d in (3, 5) for k in (0, 1) for sign in (1, -1)]
)
# Where a pixel lies in its cell: large, with the side's sign, next to an edge.
_PLACE = 1.0 / (1 + np.arange(SIDE)) - 1.0 / (SIDE - np.arange(SIDE))
_N_UNITS = FILTER_NET.n_units


@exact_kernel
def _filter(
    padded: Array,
    step: float,
    top: int,
    plan: Array,
    weights: Array,
    truth: Array,
    examples: Array,
    tally: Array,
    pixels: Array,
) -> None:
    units, gain = np.zeros((_N_UNITS, LANES), np.float32), 2.0 / step
    for y in range(len(pixels)):
        for first in range(0, pixels.shape[1], LANES):
            centre = padded[y + _MARGIN, first + _MARGIN :]
            for k in range(32):
                near = padded[
                    y + _MARGIN + _NEIGHBOURS[k, 0], first + _MARGIN + _NEIGHBOURS[k, 1] :
                ]
                for i in range(LANES):
                    units[k, i] = feature(near[i] - centre[i], step / 2)
            for i in range(LANES):
                units[32, i], units[33, i] = (
                    feature(_PLACE[y % SIDE], 0.5),
                    feature(_PLACE[i % SIDE], 0.5),
                )
                units[34, i], units[35, i] = abs(units[32, i]), abs(units[33, i])
            outputs = run_net(plan, weights, units)
            for i in range(min(LANES, pixels.shape[1] - first)):
                if len(examples):
                    keep_example(
                        examples,
                        tally,
                        units,
                        i,
                        (truth[y, first + i] - centre[i]) * gain,
                        0.0,
                        0.0,
                    )
                value = centre[i] + outputs[0, i] / VALUE_SCALE / gain
                pixels[y, first + i] = int(min(max(value, 0.0), top) + 0.5)


def smooth(
    image: Array,
    top: int,
    step: float,
    weights: Array,
    truth: Array | None = None,
    examples: Examples | None = None,
) -> Array:
    """Whole pixels from the cells' image. With `truth` and `examples`, it also keeps examples."""
    padded = np.pad(image, [(_MARGIN, _MARGIN), (_MARGIN, _MARGIN + LANES)], mode="edge")
    pixels, examples = np.empty(image.shape, np.int64), examples or Examples(FILTER_NET)
    wanted = image if truth is None else np.array(truth, np.float64, order="C")
    _filter(
        padded, step, top, FILTER_NET.plan, weights, wanted, examples.store, examples.tally, pixels
    )
    return pixels
