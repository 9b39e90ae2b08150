"""Every public function and command, at two sizes ten times apart, beside a peer.

The data is a function that nothing was tuned on. Memory is the peak above the level before the
call, or a command's whole peak. Linux only.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits
from timing import paired, verdict

import goodshape as gs
from goodshape.codec import compress, decompress
from goodshape.tables.read import read_table
from goodshape.torch import AugmentedMLP, Repulsion

RNG = np.random.default_rng(7)
SIZES = (2000, 20_000)
PEER = {"hidden_layer_sizes": (50,), "activation": "tanh", "solver": "lbfgs", "max_iter": 1000}


def kilobytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0])


def measure(call):
    """Seconds and MB. A quick call is repeated, and its least time kept."""
    if isinstance(call, str):
        start = time.perf_counter()
        script = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
        script += "; import goodshape.__main__"
        done = subprocess.run(
            [sys.executable, "-c", script, *call.split()],
            capture_output=True,
            text=True,
            check=True,
        )
        return time.perf_counter() - start, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1024
    Path("/proc/self/clear_refs").write_text("5")
    before, times = kilobytes("VmRSS:"), []
    while sum(times) < 0.3 and len(times) < 20:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), (kilobytes("VmHWM:") - before) / 1024


def cases(n):
    """A name, our call or command, and a peer's call if there is one."""
    X = RNG.normal(size=(n, 6))
    y = np.cos(X[:, 0] + X[:, 1] * X[:, 2]) + np.abs(X[:, 3]) + RNG.normal(0, 0.2, n)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    ours, peer, classes = (
        gs.Regressor(random_state=0),
        MLPRegressor(**PEER),
        gs.Classifier(random_state=0),
    )
    yield "Regressor.fit", lambda: ours.fit(X, y), lambda: peer.fit(X, y)
    yield (
        "Classifier.fit",
        lambda: classes.fit(X, y > 1),
        lambda: MLPClassifier(**PEER).fit(X, y > 1),
    )
    coder = gs.Autoencoder(random_state=0)
    yield (
        "Autoencoder.fit",
        lambda: coder.fit(X),
        lambda: MLPRegressor(**PEER | {"hidden_layer_sizes": (14, 2, 14)}).fit(X, X),
    )
    yield "predict, default ensemble", lambda: ours.predict(X), lambda: peer.predict(X)
    yield "predict_proba", lambda: classes.predict_proba(X), None
    yield "predict_interval", lambda: ours.predict_interval(X), None
    yield "transform and back", lambda: coder.inverse_transform(coder.transform(X)), None
    module, rows = ours.to_torch(), torch.tensor(X, requires_grad=True)
    yield (
        "jacobian",
        lambda: ours.jacobian(X),
        lambda: torch.autograd.grad(module(rows).sum(), rows),
    )
    yield "save and load", lambda: (ours.save("m.npz"), gs.load("m.npz")), None
    yield "export", lambda: (ours.export("m.c"), ours.export("m.onnx")), None
    yield "export to MATLAB and Excel", lambda: (ours.export("net.m"), ours.export("m.xlsx")), None
    yield "optimize", lambda: gs.optimize(ours), None
    yield "sensitivity", lambda: gs.sensitivity(ours), None
    yield "suggest", lambda: gs.suggest(ours, X, y), None
    plant, u = gs.DynamicRegressor(random_state=0), X[:, 0].repeat(4)[:n]
    response = lfilter([0, 0.3], [1, -1.5, 0.7], np.tanh(u)) + RNG.normal(0, 0.02, n)
    pd.DataFrame({"u": u, "y": response}).to_csv("r.csv", index=False)
    yield "DynamicRegressor.fit", lambda: plant.fit(u, response), None
    yield "a free run", lambda: plant.predict(u), None
    yield "diagnose", lambda: gs.diagnose(ours, X, y), None
    yield "repulsion", lambda codes=RNG.random((n, 8)): gs.repulsion(codes), None
    yield (
        "AugmentedMLP",
        lambda net=AugmentedMLP(6, 32, 1).double(): net(rows).sum().backward(),
        None,
    )
    yield (
        "read_table",
        lambda: read_table(Path("t.csv")),
        lambda: pd.read_csv("t.csv"),
    )
    side = int(np.sqrt(50 * n))
    image = (
        (
            128
            + 900 * gaussian_filter(RNG.normal(size=(side, side)), 8)
            + RNG.normal(0, 2, (side, side))
        )
        .clip(0, 255)
        .astype(np.uint8)
    )
    Image.fromarray(image).save("i.png")
    Image.fromarray(image).save(standard := io.BytesIO(), "JPEG2000")
    yield (
        "compress",
        lambda: compress(image),
        lambda: Image.fromarray(image).save(io.BytesIO(), "JPEG2000"),
    )
    yield (
        "decompress",
        lambda content=compress(image): decompress(content),
        lambda: Image.open(standard).load(),
    )
    for command in (
        "fit t.csv -t y -o m.npz",
        "predict m.npz t.csv -o p.csv",
        "diagnose m.npz t.csv --report r.html",
        "export m.npz -o m.c",
        "optimize m.npz --minimize y",
        "sensitivity m.npz",
        "suggest m.npz t.csv -n 4 -o n.csv",
        "fit r.csv -t y -o d.npz --dynamic",
        "compress i.png -o i.gsi",
        "decompress i.gsi -o j.png",
        "verify i.gsi",
    ):
        yield (
            f"goodshape {command.split()[0]}{' --dynamic' * ('dynamic' in command)}",
            command,
            None,
        )


def results(n):
    found = {}
    for name, ours, peer in cases(n):
        took, memory = measure(ours)
        with threadpool_limits(1):  # scikit-learn's MLP is slower with two
            found[name] = took, memory, peer and took / measure(peer)[0]
    return found


def torch_repulsion():
    codes = torch.rand(4096, 16, requires_grad=True)
    for kind in ("pairwise", "uniform", "joint"):
        ours, peer = paired(
            lambda: Repulsion(kind)(codes).backward(), lambda: torch.sort(codes.detach(), dim=0), 20
        )
        verdict(f"torch Repulsion, {kind}: time over torch.sort's", ours / peer, most=4)


def cores_and_compiling():
    X = RNG.normal(size=(5000, 6))
    y = np.cos(X[:, 0] + X[:, 1] * X[:, 2]) + RNG.normal(0, 0.2, len(X))
    fits = (partial(gs.Regressor(random_state=0, n_jobs=n).fit, X, y) for n in (1, 2))
    one, two = paired(*fits, 2)
    verdict("A default fit on two cores: times sooner", one / two, least=1.8)
    warm = measure(command := "fit t.csv -t y -o m.npz")[0]
    os.environ["NUMBA_CACHE_DIR"] = "empty"
    verdict("A first fit: seconds of compiling", measure(command)[0] - warm, most=10)
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch_repulsion()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for _, call, _ in cases(700):  # compile, and fill the caches
            measure(call)
        cores_and_compiling()
        small, large = map(results, SIZES)
    print(
        "| Call | Small, s | Large, s | Large, MB | Time over the peer's |\n|---|---|---|---|---|"
    )
    for name, (took, _, ratio) in small.items():
        ratios = f"{ratio:.2g}, {large[name][2]:.2g}" if ratio else ""
        print(f"| {name} | {took:.2g} | {large[name][0]:.2g} | {large[name][1]:.0f} | {ratios} |")
