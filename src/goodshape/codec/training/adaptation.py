"""Tuning a network to one image, where the changes save more bytes than they take."""

import math

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import N_TARGETS
from goodshape.codec.nets import Net
from goodshape.codec.tiles import TileCoder
from goodshape.codec.training.learning import learn, objective_on
from goodshape.network.trace import outputs_of

_DOUBT = 1.3  # savings are estimated on the examples that were learnt
_JUDGING_ROWS, _LIGHT_ROWS = 40_000, 80_000
_EXAMPLES_PER_VALUE, _MAX_EPOCHS = 0.25, 6  # so that learning takes about as long as coding
_FULL_GAIN = 3  # about how much more all the layers save than the last alone


def _with_new_last_layer(net: Net, rows: Array) -> Array:
    network, weights = net.network, net.real_weights
    hidden = len(network.sizes) - 3
    (last, start), front = network.after(hidden, weights), network.up_to(hidden)
    examples = np.empty((len(rows), last.sizes[0] + N_TARGETS), np.float32)
    examples[:, -N_TARGETS:] = rows[:, -N_TARGETS:]
    for part in (slice(i, i + 4096) for i in range(0, len(rows), 4096)):
        inputs = np.array(rows[part, :-N_TARGETS].T, np.float64, order="C")
        examples[part, :-N_TARGETS] = outputs_of(front, weights, inputs).T
    learnt = learn(last, start, examples, 2 * len(rows), 0.003)
    return np.concatenate([weights[: front.n_weights], learnt])


def find_adaptation(coder: TileCoder, rows: Array, n_values: float) -> bytes:
    """The changes to store, if any. `rows` are examples from among `n_values` coded values."""
    net = coder.entropy_net
    loss = objective_on(net.network, rows[:: 1 + len(rows) // _JUDGING_ROWS]).mean_loss

    def size(adaptation: bytes) -> float:
        nats = loss(coder.adapted(adaptation).entropy_net.real_weights)
        return nats * n_values / math.log(256) + _DOUBT * len(adaptation)

    def stored(weights: Array) -> bytes:
        return coder.adaptation_to(net.with_real_weights(weights).weights)

    light = stored(_with_new_last_layer(net, rows[:: 1 + len(rows) // _LIGHT_ROWS]))
    sizes = {each: size(each) for each in (b"", light)}
    if _FULL_GAIN * (sizes[b""] - sizes[light]) > len(net.weights):
        n_examples = min(max(_EXAMPLES_PER_VALUE * n_values, len(rows)), _MAX_EPOCHS * len(rows))
        full = stored(learn(net.network, net.real_weights, rows, n_examples, 0.001))
        sizes[full] = size(full)
    return min(sizes, key=sizes.__getitem__)
