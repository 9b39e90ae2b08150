"""The race: how much sooner we reach the lowest training error that any peer gets in 6 s.

Same tanh network and starting weights, standardised data, no penalty, one thread, and the
median of three seeds. Our time is a whole `fit` call with just enough iterations.
"""

import logging
import sys

import numpy as np
import peers
import problems
import torch
from threadpoolctl import threadpool_limits
from timing import seconds, verdict

from goodshape import Regressor

SECONDS = 6
PROBLEMS = {
    "peaks": (lambda: problems.peaks(2000), (15, 15)),
    "borehole": (lambda: problems.borehole(2000), (12,)),
    "arm": (lambda: problems.arm(1107), (8,)),
    "kin8nm": (lambda: problems.table("kin8nm"), (50,)),
    "sarcos": (lambda: problems.table("sarcos"), (30,)),
}


def race(X, y, widths, seed):
    def fit(**limits):
        options = {"alpha": 0, "augmentation": 0, "n_members": 1, "tol": 0, "n_jobs": 1}
        return Regressor(widths, "tanh", random_state=seed, **options, **limits).fit(X, y)

    # A step too small to change a weight leaves the seed's starting weights in the model.
    model = fit(solver="sgd", learning_rate_init=1e-300, max_iter=1).model_.leading
    layers = model.network.layers(model.members[0])
    results = []
    for name, peer in peers.PEERS.items():
        peer(layers, X, y, 0.1)
        curve = peer(layers, X, y, SECONDS)
        when, error = curve[np.nanargmin(curve[:, 1])]
        results.append((error, when, name))
    error, when, name = min(results)

    errors = 2 * fit(max_iter=10**5, max_time=when / 2).history_["loss"] / y.shape[1]
    if errors.min() > error:
        print(f"  seed {seed}: {name} {error:.3e} in {when:.2f} s; we got only {errors.min():.3e}")
        return 0.0
    iterations = 1 + int((errors <= error).argmax())
    assert np.mean((fit(max_iter=iterations).predict(X) - y) ** 2) <= error * (1 + 1e-9)
    ours = seconds(lambda: fit(max_iter=iterations), 2)
    print(f"  seed {seed}: {name} {error:.3e} in {when:.2f} s; we {ours:.3f} s")
    return when / ours


def main(names):
    torch.set_num_threads(1)
    logging.disable()  # one peer logs each failed Cholesky factorisation
    ratios = []
    with threadpool_limits(1):
        for name in names:
            make, widths = PROBLEMS[name]
            X, y = map(problems.standardised, make())
            ratios.append(np.median([race(X, y, widths, seed) for seed in range(3)]))
            verdict(f"{name}: times sooner", ratios[-1], least=4)
    verdict("Geometric mean", np.prod(ratios) ** (1 / len(ratios)), least=15)


if __name__ == "__main__":
    main(sys.argv[1:] or PROBLEMS)
