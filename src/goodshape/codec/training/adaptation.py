"""Tuning a network to one image, where the changes save more bytes than they take."""

import math

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import N_TARGETS
from goodshape.codec.nets import to_real
from goodshape.codec.tiles import TileCoder
from goodshape.codec.training.learning import learn, objective_on
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of

_DOUBT = 1.3  # savings are estimated on the examples that were learnt
_FULL_GAIN = 3  # about how much more all the layers save than the last alone


def _with_new_last_layer(network: Network, weights: Array, rows: Array) -> Array:
    hidden = len(network.sizes) - 3
    last, start = network.after(hidden, weights)
    front, real = network.up_to(hidden), to_real(weights)
    examples = np.empty((len(rows), last.sizes[0] + N_TARGETS), np.float32)
    examples[:, -N_TARGETS:] = rows[:, -N_TARGETS:]
    for part in (slice(i, i + 4096) for i in range(0, len(rows), 4096)):
        inputs = np.array(rows[part, :-N_TARGETS].T, np.float64, order="C")
        examples[part, :-N_TARGETS] = outputs_of(front, real, inputs).T
    learnt = learn(last, start, examples, 2 * len(rows), 0.003)
    return np.concatenate([weights[: front.n_weights], learnt])


def find_adaptation(coder: TileCoder, rows: Array, n_values: float) -> bytes:
    """The changes to store, if any. `rows` are examples from among `n_values` coded values."""
    network, weights = coder.entropy_net
    loss = objective_on(network, rows[::3]).mean_loss

    def size(adaptation: bytes) -> float:
        nats = loss(to_real(coder.adapted(adaptation).entropy_net[1]))
        return nats * n_values / math.log(256) + _DOUBT * len(adaptation)

    light = coder.adaptation_to(_with_new_last_layer(network, weights, rows))
    sizes = {each: size(each) for each in (b"", light)}
    if _FULL_GAIN * (sizes[b""] - sizes[light]) > network.n_weights:
        full = coder.adaptation_to(learn(network, weights, rows, 3 * len(rows), 0.001))
        sizes[full] = size(full)
    return min(sizes, key=sizes.__getitem__)
