"""The race: how much sooner we reach the lowest training error that any peer gets in 6 s.

Same tanh network and starting weights, standardised data, no penalty, CPU time on one thread, and
the median of three seeds. Compiling is not counted. The finish is 0.1% above that lowest error, so
that a peer which has converged is not charged for its last digits. The peers' time is that of the
first to finish, and ours is a whole `fit` call with just enough iterations.

Every peer runs on seed 0. The other seeds run those that came near the best there: the best three,
but none with over ten times the lowest error.

Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first: a pinned kernel slows some peers.
"""

import argparse
import logging
import time
import timeit

import joblib
import numpy as np
import peers
import problems
from threadpoolctl import threadpool_limits
from timing import verdict

from goodshape import Regressor

SECONDS = 6
MARGIN = 1.001
PROBLEMS = {
    "peaks": (lambda: problems.peaks(2000), (15, 15)),
    "borehole": (lambda: problems.borehole(2000), (12,)),
    "arm": (lambda: problems.arm(1107), (8,)),
    "kin8nm": (lambda: problems.table("kin8nm"), (50,)),
    "sarcos": (lambda: problems.table("sarcos"), (30,)),
    "ishigami": (lambda: problems.ishigami(1500), (12,)),  # near the limit of its size
    "hartmann": (lambda: problems.hartmann(3000), (16, 16)),
    "wing": (lambda: problems.wing_weight(1500), (20,)),
    "power": (lambda: problems.table("power"), (12, 12)),
    "concrete": (lambda: problems.table("concrete"), (30,)),
}


def fit(X, y, widths, seed, **limits):
    options = {"alpha": 0, "augmentation": 0, "n_members": 1, "tol": 0, "n_jobs": 1}
    options["outliers"] = "keep"  # as the peers do
    return Regressor(widths, "tanh", random_state=seed, **options, **limits).fit(X, y)


def starting_layers(*task):
    # A step too small to change a weight leaves the seed's starting weights in the model.
    model = fit(*task, solver="sgd", learning_rate_init=1e-300, max_iter=1).model_.leading
    return model.network.layers(model.members[0])


def near_the_best(curves):
    lowest = {name: np.nanmin(curve[:, 1]) for name, curve in curves.items()}
    return [n for n in sorted(lowest, key=lowest.get)[:3] if lowest[n] <= 10 * min(lowest.values())]


def finish(curves):
    """The error to reach, and when which peer first reached it."""
    error = MARGIN * min(np.nanmin(curve[:, 1]) for curve in curves.values())
    return error, *min((t, name) for name, curve in curves.items() for t, e in curve if e <= error)


def our_seconds(task, error, patience):
    """The time of the shortest fit that reaches `error`. Infinite if none does in `patience` s."""
    X, y, *_ = task

    def outcome(iterations):
        model = fit(*task, max_iter=iterations)
        return model.history_["loss"], np.mean((model.predict(X) - y) ** 2)

    (first_loss,), first_error = outcome(1)
    iterations, seconds = 64, 0.0
    while seconds < patience:
        start = time.process_time()
        losses, last_error = outcome(iterations)
        if last_error <= error:
            # The error is affine in the loss, which leaves out the scatter of repeated rows.
            errors = np.interp(losses, [losses[-1], first_loss], [last_error, first_error])
            enough = 1 + int((errors <= error).argmax())
            assert outcome(enough)[1] <= error * (1 + 1e-6)
            timer = timeit.Timer(lambda n=enough: fit(*task, max_iter=n), timer=time.process_time)
            return min(timer.repeat(2, 1))
        if len(losses) < iterations:
            break
        iterations, seconds = 4 * iterations, time.process_time() - start
    return np.inf


def race(name, run_peer):
    make, widths = PROBLEMS[name]
    X, y = map(problems.standardised, make())
    entrants, ratios = list(peers.PEERS), []
    for seed in range(3):
        layers = starting_layers(X, y, widths, seed)
        curves = {peer: run_peer(peer, layers, X, y, SECONDS) for peer in entrants}
        entrants = entrants if seed else near_the_best(curves)
        error, when, winner = finish(curves)
        ours = our_seconds((X, y, widths, seed), error, SECONDS / 6)
        print(f"  seed {seed}: {winner} {error:.3e} in {when:.2f} s; we {ours:.3f} s", flush=True)
        ratios.append(when / ours)
    return np.median(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROBLEMS), metavar="problem")
    parser.add_argument("--cache", help="a folder that keeps the peers' curves for later runs")
    arguments = parser.parse_args()
    run_peer = joblib.Memory(arguments.cache, verbose=0).cache(peers.run)
    logging.disable()  # one peer logs each failed Cholesky factorisation
    ratios = []
    with threadpool_limits(1):
        for name in arguments.names:
            ratios.append(race(name, run_peer))
            verdict(f"{name}: times sooner", ratios[-1], least=12)
    verdict("Geometric mean", np.prod(ratios) ** (1 / len(ratios)), least=30)


if __name__ == "__main__":
    main()
