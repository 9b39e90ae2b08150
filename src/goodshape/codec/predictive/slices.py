"""Coding slices one after another, each pixel from its neighbours and from the slices before.

Running least squares and normalised LMS give a first prediction. A network turns the neighbours,
relative to that prediction and to the local size of its misses, into the pixel's distribution.
One traversal serves encoder, decoder and trainer.
"""

from typing import NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import Examples, keep_example
from goodshape.codec.lanes import (
    LANES,
    Lanes,
    at_least,
    at_most,
    load,
    rows_of_lanes,
    spread,
    store,
    total,
    where_less,
)
from goodshape.codec.nets import Net, count_units, feature, run_net
from goodshape.codec.predictive.features import (
    CORRECTION,
    FEATURES,
    FIRST_SLICE_TAPS,
    LASTING_LONG_MISS,
    LASTING_MISS,
    LATER_SLICE_TAPS,
    LONG_FIT,
    LONG_MISS,
    MISSES,
    N_PLANES,
    NORTH_EAST,
    VALUES,
    WEST,
    describe_earlier,
    describe_slice,
    local_scale,
    origin_of,
    tap_table,
)
from goodshape.codec.predictive.least_squares import (
    LONG,
    N_TAPS,
    REFIT_EVERY,
    SHORT,
    add_samples,
    refit,
)
from goodshape.codec.predictive.mixture import N_WORK_ROWS, code_symbols, load_mixture
from goodshape.codec.predictive.nlms import (
    N_WEIGHT_ROWS,
    blend_with_lane_above,
    learn_miss,
    predict_miss,
)
from goodshape.codec.predictive.range_coder import decoder_state, encoder_state, finish
from goodshape.codec.predictive.wavefront import (
    LAG,
    MARGIN,
    ROW,
    Wavefront,
    copy_outer_lanes,
    extend_first_row,
    start_of,
    transfer,
)
from goodshape.runtime.compiler import exact_kernel

# Under a bound, predictions feed on predictions. So a running term cancels any bias, the network
# moves the bin's centre only in part, and the fit is damped. Chosen on radiographs and CT.
_DRIFT_RATE, _DRIFT_DECAY, _BOUNDED_PULL = 0.015, 0.03, 0.4
_GUESS_STEPS = 256.0  # in a grey level, so that a miss is never subnormal
_FAR = 1e6  # local scales, beyond any miss: it stands for infinity at the ends of the range
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)


class _Work(NamedTuple):
    """Rows of lanes."""

    units: Array
    origins: Array
    taps: Array
    samples: Array
    moments: Array
    elimination: Array
    coefficients: Array
    nlms: Array
    lasting: Array
    mixture: Array


@exact_kernel
def _keep_examples(
    examples: Array, tally: Array, work: _Work, is_inside: Lanes, low: Lanes, high: Lanes
) -> None:
    rows = work.elimination
    store(rows, 0, is_inside)
    store(rows, LANES, low)
    store(rows, 2 * LANES, high)
    for i in range(LANES):
        if rows[0, i]:
            keep_example(examples, tally, work.units, i, rows[1, i], rows[2, i], 0.0)


@exact_kernel
def _walk(
    front: Wavefront,
    planes: Array,
    at: Array,
    taps: Array,
    has_earlier: bool,
    top: int,
    bound: int,
    net: tuple[Array, Array],
    work: _Work,
    coder: tuple[Array, Array],
    examples: tuple[Array, Array],
) -> None:
    """Code the plane of values, and replace them by what the decoder gets.

    `at` is where each plane starts, and moves on with the steps.
    """
    units, origins, tapped, samples, moments, elimination, coefficients, nlms, lasting, mixture = (
        work
    )
    width, drift, pull = 2.0 * bound + 1.0, 0.0, _BOUNDED_PULL if bound else 1.0
    y = load(_LANE_NUMBERS, 0)
    x, long_miss = y * -LAG, spread(0.0)
    at += start_of(front)
    for step in range(front.n_steps):
        values, misses = at[VALUES], at[MISSES]
        is_inside = where_less(x, 0.0, 0.0, where_less(x, front.n_columns, 1.0, 0.0))
        is_inside = where_less(y, front.n_rows, is_inside, 0.0)
        scale = local_scale(planes, values, misses, width)
        for plane in range(VALUES, N_PLANES, 2):
            store(origins, plane * LANES, origin_of(planes, at[plane]))
        origin, change, long_change = load(origins, VALUES), spread(0.0), spread(0.0)
        for k in range(N_TAPS):
            tap = load(planes, at[taps[k, 0]] + taps[k, 1]) - load(origins, taps[k, 0] * LANES)
            change += coefficients[SHORT, k] * tap
            long_change += coefficients[LONG, k] * tap
            store(tapped, k * LANES, tap)
        correction = predict_miss(nlms, planes, misses)
        guess = at_most(at_least(origin + change + correction, 0.0), top)
        guess = np.floor(guess * _GUESS_STEPS) / _GUESS_STEPS

        describe_slice(planes, at, guess, scale, top, width, units)
        store(units, CORRECTION, feature(correction, scale))
        store(units, LONG_FIT, feature(origin + long_change - guess, scale))
        store(units, LONG_MISS, feature(long_miss, scale))
        lasting_miss = blend_with_lane_above(lasting, LANES)
        lasting_long_miss = blend_with_lane_above(lasting, 3 * LANES)
        store(units, LASTING_MISS, feature(lasting_miss, 16.0 * scale))
        store(units, LASTING_LONG_MISS, feature(lasting_long_miss - lasting_miss, 4.0 * scale))
        if has_earlier:
            describe_earlier(planes, at, guess, scale, units)
        mean, deviation = load_mixture(units, run_net(net[0], net[1], units), mixture)
        centre = np.floor(at_most(at_least(guess + pull * scale * mean + drift, 0.0), top) + 0.5)
        wanted = load(planes, values)
        if len(examples[0]):
            low = (wanted - 0.5 - guess) / scale
            high = where_less(wanted, top, low + 1.0 / scale, _FAR)
            low = where_less(0.0, wanted, low, -_FAR)
            _keep_examples(examples[0], examples[1], work, is_inside, low, high)
        symbols = code_symbols(
            coder[0],
            coder[1],
            mixture,
            ((centre - guess) / scale, width / scale, deviation),
            np.floor((bound - centre) / width) * is_inside,
            np.floor((top + bound - centre) / width) * is_inside,
            np.floor((wanted + bound - centre) / width),
        )
        if bound:
            signs = total(at_most(at_least(symbols, -1.0), 1.0))
            drift += _DRIFT_RATE * bound * signs - _DRIFT_DECAY * drift + 1e-30

        value = at_most(at_least(centre + symbols * width, 0.0), top)
        margin = where_less(
            x, front.n_columns, load(planes, values + NORTH_EAST), load(planes, values + WEST)
        )
        store(planes, values, where_less(0.0, is_inside, value, margin))
        store(planes, misses, is_inside * (value - guess))
        long_miss = is_inside * (value - origin - long_change)
        store(lasting, LANES, lasting_miss + is_inside * at_most(abs(value - guess), 4.0 * scale))
        store(lasting, 3 * LANES, lasting_long_miss + at_most(abs(long_miss), 4.0 * scale))
        copy_outer_lanes(front, planes, values)
        copy_outer_lanes(front, planes, misses)
        if step < front.n_columns:
            extend_first_row(planes, values, step == 0)
        store(tapped, N_TAPS * LANES, value - origin)
        add_samples(samples, step, tapped, scale * (1.0 + bound), value - guess, is_inside)
        learn_miss(nlms, planes, misses, scale)
        if step % REFIT_EVERY == REFIT_EVERY - 1:
            refit(samples, step, moments, elimination, coefficients)

        y += where_less(x + 1.0, front.period - MARGIN, 0.0, LANES)
        x = where_less(x + 1.0, front.period - MARGIN, x + 1.0, -MARGIN)
        for plane in range(N_PLANES):
            at[plane] += ROW


class SliceCoder:
    """For slices of one shape, with pixels from 0 to `top` that may change by up to `bound`."""

    def __init__(self, shape: tuple[int, ...], top: int, bound: int, net: Net) -> None:
        self._front, self._net = Wavefront.of(*shape), net.reading(FEATURES)
        self._shape, self._top, self._bound, self._n_coded = shape, top, bound, 0
        self._planes = np.zeros((N_PLANES, self._front.plane_size), np.float32)
        self._work = _Work(
            units=rows_of_lanes(count_units(self._net.sizes)),
            origins=rows_of_lanes(N_PLANES),
            taps=rows_of_lanes(LANES),
            samples=rows_of_lanes(LANES * REFIT_EVERY),
            moments=rows_of_lanes(2 * LANES).reshape(2, LANES, LANES),
            elimination=rows_of_lanes(LANES),
            coefficients=rows_of_lanes(2),
            nlms=rows_of_lanes(N_WEIGHT_ROWS),
            lasting=rows_of_lanes(4),
            mixture=rows_of_lanes(N_WORK_ROWS),
        )

    def _code(self, pixels: Array, state: Array, buffer: Array, examples: Examples | None) -> Array:
        # The pairs of planes take turns. The second slice has the first as both that are before it.
        ages = np.minimum(np.arange(N_PLANES) // 2, max(1, self._n_coded))
        order = (self._n_coded - ages) % (N_PLANES // 2) * 2 + np.arange(N_PLANES) % 2
        if self._n_coded == 1:  # the taps change
            self._work.moments[:] = self._work.coefficients[:] = 0.0
        examples, values = examples or Examples(self._net), self._planes[order[VALUES]]
        transfer(self._front, pixels, values, True)
        _walk(
            self._front,
            self._planes.reshape(-1),
            order * self._front.plane_size,
            tap_table(LATER_SLICE_TAPS if self._n_coded else FIRST_SLICE_TAPS),
            self._n_coded > 0,
            self._top,
            self._bound,
            (self._net.sizes, self._net.weights),
            self._work,
            (state, buffer),
            (examples.store, examples.tally),
        )
        transfer(self._front, pixels, values, False)
        self._n_coded += 1
        return pixels

    def encode(self, pixels: Array, examples: Examples | None = None) -> tuple[bytes | None, Array]:
        """The bytes, or None if they would be far too many, and the decoder's pixels."""
        state, buffer = encoder_state(), np.empty(4 * pixels.size + 64, np.uint8)
        decoded = self._code(np.array(pixels, np.int64, order="C"), state, buffer, examples)
        return finish(state, buffer), decoded

    def decode(self, content: bytes) -> Array:
        pixels, buffer = np.zeros(self._shape, np.int64), np.frombuffer(content, np.uint8).copy()
        return self._code(pixels, decoder_state(content), buffer, None)
