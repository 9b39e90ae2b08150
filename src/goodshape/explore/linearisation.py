"""A model's outputs and their pullback from one forward pass, as a local search wants them."""

from collections.abc import Callable

import numpy as np

from goodshape.arrays import Array
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.model.bag import Bag
from goodshape.model.model import Model
from goodshape.network.trace import Trace
from goodshape.transforms.transform import pullback, stages

Pullback = Callable[[Array], Array]


def _linearise_bag(bag: Bag, likelihood: Likelihood, x: Array) -> tuple[Array, Pullback]:
    before = stages(bag.inputs, x)
    members = [(share, Trace(bag.network, x.shape[1])) for share in bag.shares]
    for (_, trace), weights in zip(members, bag.members, strict=True):
        trace.forward(weights, before[-1])
    mean = sum(share * likelihood.link(trace.outputs) for share, trace in members)
    after = stages(bag.outputs, np.asarray(mean))

    def backward(cotangent: Array) -> Array:
        cotangent = pullback(bag.outputs, after, cotangent[None])
        total = sum(
            trace.input_gradient(share * likelihood.link_pullback(trace.outputs, cotangent)[0])
            for share, trace in members
        )
        return np.asarray(pullback(bag.inputs, before, np.asarray(total)[None])[0])

    return after[-1], backward


def linearise(model: Model, rows: Array) -> tuple[Array, Pullback]:
    """(rows, outputs), and a function from derivatives by those to derivatives by `rows`."""
    parts = [_linearise_bag(bag, model.likelihood, rows.T) for bag in model.bags]
    bags = list(zip(model.ensemble_weights[:, :, None], parts, strict=True))
    mean = np.asarray(sum(weights * outputs for weights, (outputs, _) in bags))
    held = model._held(rows.T, mean)

    def backward(cotangent: Array) -> Array:
        free = cotangent.T * (held == mean)
        return np.asarray(sum(each(weights * free) for weights, (_, each) in bags)).T

    return held.T, backward
