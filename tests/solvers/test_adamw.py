import numpy as np
import pytest
from lazy import torch
from numpy.testing import assert_allclose

from goodshape.likelihoods.categorical import Categorical
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.network.trace import aligned
from goodshape.solvers.adamw import TILE, Schedule, State, adamw, bias_corrections

NETWORK, GROUPS = Network.uniform((4, 9, 6, 3), "silu"), np.array([0, 1, 1, 2])
RATES, DECAY, SCALE_RATE, FORGETTING = np.linspace(0.03, 0.01, 8), 0.1, 3.0, 0.3
BATCH = 2 * TILE


def by_torch(start, tiles, batches, is_categorical, masks):
    """The parameters, their running average, and the summed loss."""
    parts = [*NETWORK.layers(start), start[NETWORK.n_weights :]]
    *layers, scales = (torch.tensor(each, requires_grad=True) for each in parts)
    groups = [{"params": layers, "weight_decay": DECAY}, {"params": [scales], "weight_decay": 0}]
    optimiser, average, total = torch.optim.AdamW(groups, betas=(0.9, 0.98)), 0.0, 0.0
    for rate, batch in zip(RATES, batches, strict=True):
        a, targets, weights = torch.tensor(np.hstack(tiles[batch])).double().split([4, 3, 1])
        plain = [layers[0] * torch.cat([scales[GROUPS], torch.ones(1)]), *layers[1:]]
        average += FORGETTING * (torch.cat([each.detach().ravel() for each in plain]) - average)
        for layer, matrix in enumerate(plain):
            z = matrix[:, :-1] @ a + matrix[:, -1:]
            if layer < 2:
                first = NETWORK.units(layer).start - NETWORK.units(0).start
                a = torch.nn.functional.silu(z) * torch.tensor(masks[first : first + len(z)])
        losses = -targets * z.log_softmax(0) if is_categorical else (z - targets) ** 2 / 2
        loss = (weights * losses).sum()
        optimiser.zero_grad()
        loss.backward()
        for group, factor in zip(optimiser.param_groups, (1, SCALE_RATE), strict=True):
            group["lr"] = factor * rate
        optimiser.step()
        total += loss.item()
    return torch.cat([each.detach().ravel() for each in (*layers, scales)]), average, total


@pytest.mark.parametrize("dropout", [0.0, 0.25])
@pytest.mark.parametrize("loss", [Gaussian(np.ones(3)), Categorical(3)], ids=["numbers", "classes"])
def test_steps_match_torch(loss, dropout):
    rng, n_steps = np.random.default_rng(0), len(RATES)
    tiles = aligned((5, 8, TILE), np.float32)
    tiles[:, :4] = rng.normal(size=(5, 4, TILE))
    tiles[:, 4:7] = np.eye(3)[rng.integers(3, size=(5, TILE))].swapaxes(1, 2)
    tiles[:, 7] = rng.uniform(0.5, 2, (5, TILE))
    start = np.append(NETWORK.initial_weights(rng), [1.0, 0.5, 2.0])
    masks = (rng.random((NETWORK.n_units, BATCH)) >= dropout) / (1 - dropout)
    schedule = Schedule(
        rng.integers(5, size=(n_steps, 2)),
        np.float32(RATES * bias_corrections(np.arange(1, n_steps + 1))),
        np.float32(1 - RATES * DECAY),
        np.full(n_steps, FORGETTING, np.float32),
        np.float32(masks.ravel()),
        np.zeros(n_steps, np.int64),
    )
    state = State(*map(np.float32, (start, 0 * start, 0 * start, np.zeros(NETWORK.n_weights))))
    shapes = (3, NETWORK.n_units, BATCH), (4, BATCH), (4, len(start))
    storage = [aligned(shape, np.float32) for shape in shapes]
    scale_rate = np.float32(SCALE_RATE)
    total = adamw(NETWORK.plan, loss, tiles, GROUPS, scale_rate, state, schedule, *storage)

    parameters, average, expected = by_torch(
        start, tiles, schedule.tiles, not loss.has_noise, masks
    )
    assert_allclose(total, expected, rtol=1e-4)
    assert_allclose(state.parameters, parameters, atol=3e-4)
    assert_allclose(state.average, average, atol=3e-4)
