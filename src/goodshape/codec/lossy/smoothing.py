"""The decoder that sees neighbouring blocks (step 8 of the 1996 paper), as a learnt filter."""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.lanes import LANES, rows_of_lanes
from goodshape.codec.lossy.dct import SIDE
from goodshape.codec.nets import VALUE_SCALE, Net, count_units, feature, run_net
from goodshape.runtime.compiler import exact_kernel

_MARGIN = 5
_NEIGHBOURS = np.array(
    [(y, x) for y in range(-2, 3) for x in range(-2, 3) if y or x]
    + [(sign * d * k, sign * d * (1 - k)) for d in (3, 5) for k in (0, 1) for sign in (1, -1)]
)
# Where a pixel lies in its block: large, with the side's sign, next to an edge.
_PLACE = 1.0 / (1 + np.arange(SIDE)) - 1.0 / (SIDE - np.arange(SIDE))
FEATURES = (
    *(f"value {-down},{right}" for down, right in _NEIGHBOURS),
    *("row place", "column place", "row edge", "column edge"),
)
_N_VALUES = len(_NEIGHBOURS)
_ROW_PLACE, _COLUMN_PLACE, _ROW_EDGE, _COLUMN_EDGE = range(_N_VALUES, len(FEATURES))


@exact_kernel
def _filter(
    padded: Array,
    step: float,
    top: int,
    sizes: Array,
    weights: Array,
    units: Array,
    truth: Array,
    examples: Array,
    tally: Array,
    pixels: Array,
) -> None:
    gain = 2.0 / step
    for y in range(len(pixels)):
        for first in range(0, pixels.shape[1], LANES):
            centre = padded[y + _MARGIN, first + _MARGIN :]
            for k in range(_N_VALUES):
                near = padded[
                    y + _MARGIN + _NEIGHBOURS[k, 0], first + _MARGIN + _NEIGHBOURS[k, 1] :
                ]
                for i in range(LANES):
                    units[k, i] = feature(near[i] - centre[i], step / 2)
            for i in range(LANES):
                units[_ROW_PLACE, i], units[_COLUMN_PLACE, i] = (
                    feature(_PLACE[y % SIDE], 0.5),
                    feature(_PLACE[i % SIDE], 0.5),
                )
                units[_ROW_EDGE, i], units[_COLUMN_EDGE, i] = (
                    abs(units[_ROW_PLACE, i]),
                    abs(units[_COLUMN_PLACE, i]),
                )
            outputs = units[run_net(sizes, weights, units) :]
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
    net: Net,
    truth: Array | None = None,
    examples: Examples | None = None,
) -> Array:
    """Integer pixels from the blocks' image. With `truth`, it also keeps `examples`."""
    padded = np.pad(image, [(_MARGIN, _MARGIN), (_MARGIN, _MARGIN + LANES)], mode="edge")
    net = net.reading(FEATURES)
    pixels, examples = np.empty(image.shape, np.int64), examples or Examples(net)
    units = rows_of_lanes(count_units(net.sizes))
    wanted = image if truth is None else np.array(truth, np.float64, order="C")
    _filter(
        padded,
        step,
        top,
        net.sizes,
        net.weights,
        units,
        wanted,
        examples.store,
        examples.tally,
        pixels,
    )
    return pixels
