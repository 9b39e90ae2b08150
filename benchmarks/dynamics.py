"""Free-run error and time of a default DynamicRegressor, beside linear models and two peers.

    python benchmarks/dynamics.py [records] [plants] [scale] [peers]
        [--only NAME ...] [--peer-python PYTHON] [--cache FILE.json]

The first 50 test rows (20 for EMPS) may set a model's state, and are not scored. The peers need
`pip install jax-sysid sysidentpy`, best in an environment of their own, named by --peer-python.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import dynamic_peers
import numpy as np
import plants as simulated
import problems
from scipy.optimize import least_squares
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits
from timing import verdict

from goodshape import DynamicRegressor

N_START = 50
MAX_SECONDS = 30
# For each test record, the largest RMSE. None stands for the best linear model's.
TARGETS = {
    "silverbox": {"test_multisine": 0.23, "test_arrow": 0.5},
    "cascaded_tanks": {"test": 0.30},
    "emps": {"test": 2.6},
    "hair_dryer": {"test": None},
    "robot_arm": {"test": None},
    "ball_beam": {"test": None},
}
UNITS = {"silverbox": (1000, ", mV"), "cascaded_tanks": (1, ", V"), "emps": (1000, ", mm")}
ORDERS = 1, 2, 3, 4, 5, 6, 8, 10, 12
MAX_GROWTH = 2
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
}


@dataclass(frozen=True)
class Test:
    """Signals as (rows, columns). Errors are taken against `truth`, and multiplied by `scale`."""

    name: str
    u: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    scale: float | np.ndarray = 1
    n_start: int = N_START

    @property
    def y_start(self):
        return self.y[: self.n_start]

    def error(self, run):
        errors = self.scale * (np.asarray(run) - self.truth)[self.n_start :]
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf, posinf=np.inf))

    def coverage(self, low, high):
        return np.mean(((low <= self.y) & (self.y <= high))[self.n_start :])


def load(name):
    """A real record's training inputs and outputs, and its tests."""

    def read(part):
        path = problems.DATA / "dynamics" / f"{name}_{part}.csv"
        return np.hsplit(np.loadtxt(path, delimiter=",", skiprows=1), 2)

    (scale, unit), tests = UNITS.get(name, (1, "")), []
    for part in TARGETS[name]:
        u, y = read(part)
        label = name + part.removeprefix("test").replace("_", " ") + unit
        tests.append(Test(label, u, y, y, scale, 20 if name == "emps" else N_START))
    return *read("train"), tests


def lagged(signal, lags):
    """Columns that hold `signal` so many rows earlier, and its first value before it starts."""
    return np.hstack([signal[np.maximum(np.arange(len(signal)) - lag, 0)] for lag in lags])


@dataclass(frozen=True)
class Linear:
    """A(q) y = B(q) u(t − delay) + c for each output, with no code of goodshape's.

    ARX minimises the one-step error. OE (output error) starts there and minimises the error of
    the free run, in which B, c and the initial state are linear and so are projected out.
    """

    kind: str
    order: int
    delay: int

    def __str__(self):
        return f"{self.kind}, order {self.order}, delay {self.delay}"

    def drive(self, u):
        return np.column_stack([lagged(u, self.delay + np.arange(self.order + 1)), np.ones(len(u))])

    def responses(self, a, drive):
        """The response of 1 / A(q) to each column of `drive`, and to each initial condition."""
        # The tiny offset keeps decaying responses out of the slow, subnormal numbers.
        forcing = np.column_stack([drive, np.eye(len(drive), self.order) + 1e-50])
        return np.clip(np.nan_to_num(lfilter([1], [1, *a], forcing, axis=0)), -1e100, 1e100)

    def fit(self, u, y):
        """For each output, the coefficients of A and those of B and c."""
        rows = slice(self.order + self.delay, None)
        drive, found = self.drive(u)[rows], []
        for whole in y.T:
            past, column = -lagged(whole[:, None], range(1, self.order + 1))[rows], whole[rows]
            a, b = np.split(solve(np.hstack([past, drive]), column), [self.order])
            if self.kind == "OE":

                def residuals(a):
                    basis = self.responses(a, drive)
                    return basis @ solve(basis, column) - column

                a = least_squares(residuals, a, method="lm", max_nfev=30 * (self.order + 1)).x
                b = solve(self.responses(a, drive), column)[: len(b)]
            found.append((a, b))
        return found

    def simulate(self, coefficients, test):
        """ARX goes on from the last measured outputs; OE fits its state to all of them."""
        drive, n, run = self.drive(test.u), test.n_start, []
        first = n - self.order if self.kind == "ARX" else self.order + self.delay
        for (a, b), start in zip(coefficients, test.y_start.T, strict=True):
            forced, free = np.hsplit(self.responses(a, drive[first:] @ b), [1])
            state = solve(free[: n - first], start[first:] - forced[: n - first, 0])
            run.append(np.concatenate([start[:first], forced[:, 0] + free @ state]))
        return np.column_stack(run)


def solve(A, b):
    norms = np.maximum(np.abs(A).max(axis=0), 1e-300)
    return np.linalg.lstsq(A / norms, b, rcond=None)[0] / norms


def growth(coefficients, rows):
    """The factor by which the least stable mode grows in so many rows."""
    return max(np.abs(np.roots([1, *a])).max() for a, _ in coefficients) ** rows


def best_linear(u, y, test, delays):
    """The test error and form of the model chosen on the last third of the training rows, and of
    the one that is best on the test rows. Both are fitted to all training rows."""
    cut = 2 * len(u) // 3
    held_out = Test("", u[cut:], y[cut:], y[cut:], test.scale)
    models = [Linear(kind, n, delay) for kind in ("ARX", "OE") for n in ORDERS for delay in delays]

    fitted = {model: model.fit(u, y) for model in models}
    errors = {model: test.error(model.simulate(fitted[model], test)) for model in models}
    # A held-out stretch is too short to show a slow divergence, which the poles do.
    stable = [model for model in models if growth(fitted[model], len(u)) <= MAX_GROWTH]
    chosen = min(
        stable, key=lambda m: held_out.error(m.simulate(m.fit(u[:cut], y[:cut]), held_out))
    )
    return [(errors[model], model) for model in (chosen, min(errors, key=errors.get))]


def print_linear(u, y, test, delays=(0, 1, 2, 3)):
    with threadpool_limits(1):
        found = best_linear(u, y, test, delays)
    for rows, (error, model) in zip(("held-out", "test"), found, strict=True):
        print(f"{f'  linear, chosen on {rows} rows: {model}':<62} {error:>10.4g}", flush=True)
    return [error for error, _ in found]


def timed(function, *arguments):
    """The result, and the wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


@cache
def warm_up():
    u, y, _ = simulated.record(simulated.reactor, 0)
    DynamicRegressor(random_state=0).fit(u[:300], y[:300]).predict_interval(u, y[:N_START])


def fit(u, y):
    warm_up()
    return timed(DynamicRegressor(random_state=0).fit, u, y)


@cache
def fit_record(name):
    return fit(*load(name)[:2])


def print_fit(name, model, wall, cpu):
    print(f"{name}: lags {model.lags_}, {model.n_members_} members, {cpu:.1f} s of CPU")
    verdict("  fit, s", wall, most=MAX_SECONDS)


def print_coverage(model, test):
    coverage = test.coverage(*model.predict_interval(test.u, test.y_start))
    print(f"{'  coverage of the 90% interval':<62} {coverage:>10.3f}", flush=True)


def chosen(names, options):
    return [name for name in names if not options.only or name in options.only]


def records(options):
    for name in chosen(TARGETS, options):
        (u, y, tests), (model, wall, cpu) = load(name), fit_record(name)
        print_fit(name, model, wall, cpu)
        for test, target in zip(tests, TARGETS[name].values(), strict=True):
            error = test.error(model.predict(test.u, test.y_start))
            if target:
                verdict(f"  {test.name}", error, most=target)
            else:
                held_out, best = print_linear(u, y, test)
                verdict(f"  {test.name}, against the held-out choice", error, most=held_out)
                verdict(f"  {test.name}, against the test choice", error, most=best)
            print_coverage(model, test)


def plants(options):
    named = {plant.__name__: plant for plant in simulated.PLANTS}
    for name in chosen(named, options):
        (u, y, _), signals = (simulated.record(named[name], seed) for seed in (0, 1))
        test = Test(name, *signals, 100 / signals[2].std(axis=0))
        model, wall, cpu = fit(u, y)
        print_fit(name, model, wall, cpu)
        held_out, _ = print_linear(u, y, test, (0, 25) if name == "heater" else (0,))
        error = test.error(model.predict(test.u, test.y_start))
        verdict(f"  {name}, % of the outputs' deviation", error, most=held_out)
        print_coverage(model, test)


def long_record(rows):
    rng = np.random.default_rng(0)
    u, y = simulated.wiener_hammerstein(rows, rng)
    return u, y + 0.01 * y.std() * rng.normal(size=rows)


def peak_megabytes():
    """Linux's own figure, as `ru_maxrss` would include the peak of the parent process."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def fit_cost(rows, path):
    model, wall, cpu = fit(*long_record(rows))
    path.write_bytes(pickle.dumps(model))
    return wall, cpu, peak_megabytes()


def predict_cost(rows, path):
    model, (u, y) = pickle.loads(path.read_bytes()), long_record(rows)
    model.predict(u[:1000], y[:N_START])
    return *timed(model.predict, u, y[:N_START])[1:], peak_megabytes()


def scale(options):
    """Each figure is from a new process, whose peak includes Python and the libraries."""
    sizes, costs = (10_000, 100_000, 1_000_000), {"fit": [], "predict": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), quiet, max_tasks_per_child=1) as pool,
    ):
        for rows in sizes:
            for step, cost in zip(costs, (fit_cost, predict_cost), strict=True):
                wall, cpu, peak = pool.submit(cost, rows, Path(folder, "model")).result()
                costs[step].append((wall, peak))
                figures = f"{wall:8.3f} s, {cpu:8.3f} s of CPU, {peak:6.0f} MB"
                print(f"{step:<8}{rows:>10,} rows: {figures}", flush=True)
    for step, (_, smaller, larger) in costs.items():
        # Linear growth is a factor of 10; the rest allows for noise and for the caches.
        for what, factor in zip(("time", "memory"), np.divide(larger, smaller), strict=True):
            verdict(f"{step}: growth of {what} with the last 10× of rows", factor, most=13)


def run_peer(peer, name, python):
    """For each setting: its times, and for each random start its error on each test."""
    u, y, tests = load(name)
    signals = {"u": u, "y": y, "n_tests": len(tests)}
    for k, test in enumerate(tests):
        signals |= {f"u{k}": test.u, f"y{k}": test.y_start}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "signals.npz"), Path(folder, "runs.pickle")
        np.savez(source, **signals)
        command = [python, "-Wignore", dynamic_peers.__file__, peer, name, source, target]
        subprocess.run(command, check=True, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL)
        found = pickle.loads(target.read_bytes())
    for each in found:
        each["errors"] = [
            [min(map(test.error, runs)) for test, runs in zip(tests, start, strict=True)]
            for start in each.pop("runs")
        ]
    return found


def peer_results(peer, name, options):
    stored = (
        json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    )
    key = f"{peer} {name}"
    if key not in stored:
        stored[key] = run_peer(peer, name, options.peer_python)
        if options.cache:
            partial = options.cache.with_suffix(".part")
            partial.write_text(json.dumps(stored, indent=1))
            partial.replace(options.cache)
    return stored[key]


def joined(errors):
    return "; ".join(f"{error:.3g}" for error in errors)


def print_run(who, errors, wall, cpu, note=""):
    print(f"  {who:<18}{joined(errors):>22} {wall:7.2f} s {cpu:7.2f} s of CPU   {note}", flush=True)


def peers(options):
    """A peer gets its best setting and start on the test rows, and pays for that setting alone."""
    for name in chosen(UNITS, options):
        tests, finished = load(name)[2], []
        print("; ".join(test.name for test in tests))
        for peer in dynamic_peers.PEERS:
            for each in peer_results(peer, name, options):
                who = f"{peer} {each['version']}"
                setting = ", ".join(f"{key} {value}" for key, value in each["setting"].items())
                if not (starts := each["errors"]):
                    print(f"  {who:<18} stopped by the cap on CPU time; {setting}")
                    continue
                if each["planned"] > 1:
                    median = joined(np.median(starts, axis=0))
                    setting += f"; {len(starts)} of {each['planned']} starts, median {median}"
                finished.append((np.min(starts, axis=0), each["cpu"]))
                print_run(who, finished[-1][0], each["wall"], each["cpu"], setting)
        model, wall, cpu = fit_record(name)
        errors = [test.error(model.predict(test.u, test.y_start)) for test in tests]
        print_run("goodshape", errors, wall, cpu)
        for k, (test, error) in enumerate(zip(tests, errors, strict=True)):
            best, its_cpu = min((each[k], seconds) for each, seconds in finished)
            verdict(f"  {test.name}, against the better peer", error, most=best)
            if error <= best:
                # On one thread, a peer's CPU time is its wall time on an idle machine.
                verdict(
                    "    times sooner: its CPU time over our wall time", its_cpu / wall, least=10
                )
                print(f"{'    its CPU time over our CPU time':<62} {its_cpu / cpu:>10.4g}")
            else:
                print("    goodshape does not reach that error")


def quiet():
    warnings.simplefilter("ignore")


SECTIONS = {each.__name__: each for each in (records, plants, scale, peers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default, all")
    names = [*TARGETS, *(plant.__name__ for plant in simulated.PLANTS)]
    parser.add_argument("--only", nargs="+", choices=names, help="the records or plants to run")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with the peers")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' results")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}")
    quiet()
    for section in options.sections or SECTIONS:
        SECTIONS[section](options)
