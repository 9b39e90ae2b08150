"""Wrote these fixtures with the release of model format 1 (commit eb89599). Never run it again."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from goodshape import Autoencoder, Classifier, Regressor

HERE = Path(__file__).parent


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({
        "x": rng.normal(size=n_rows),
        "rate": 10 ** rng.uniform(-2, 2, n_rows),
        "kind": rng.choice(["a", "b", "c"], n_rows),
        "fixed": 3.0,
    })  # fmt: skip
    noise = rng.normal(0, 0.05, (2, n_rows))
    Y = pd.DataFrame(
        {"u": X.rate * np.exp(noise[0]), "v": np.sin(X.x) + (X.kind == "a") + noise[1]}
    )
    return X, Y


def models(X, Y):
    seed, numbers = {"random_state": 0}, X[["x", "rate", "fixed"]]
    few = {"n_members": 2, "max_iter": 20} | seed
    return {
        "default": Regressor(**seed).fit(X, Y.v),
        "logarithms": Regressor((5,), log_inputs=["rate"], log_targets=["u"], **few).fit(X, Y),
        "linear": Regressor((), **seed).fit(X, Y[["v"]]),
        "augmented": Regressor((5, 4), "tanh", augmentation=0.5, **few).fit(X, Y),
        "logistic": Regressor((5,), "logistic", augmentation=1, alpha=0.1, **few).fit(X, Y.v),
        "adam": Regressor((6,), "relu", solver="adam", early_stopping=True, **few).fit(X, Y.v),
        "unnamed": Regressor((4,), "silu", **few).fit(numbers.to_numpy(), Y.v.to_numpy()),
        "classes": Classifier(**seed).fit(
            X, np.array(["lo", "mid", "hi"])[np.digitize(Y.v, [0, 1])]
        ),
        "booleans": Classifier((4,), **few).fit(X, Y.v > 0.5),
        "autoencoder": Autoencoder(max_iter=10, **seed).fit(numbers),
        "repelled": Autoencoder(1, (4,), repulsion="auto", max_iter=10, **seed).fit(numbers),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = table(12, 1)[0]
    rows.iloc[0, 0], rows.iloc[1, 2], rows.iloc[2, 2], rows.iloc[3, 1] = np.nan, "new", None, -1.0
    rows.iloc[4, 0], rows.iloc[5, 3] = 9.0, 4.0
    rows.to_csv(HERE / "rows.csv", index=False)
    expected = {}
    for name, model in models(*table(120, 0)).items():
        model.save(HERE / f"{name}.npz")
        X = rows[["x", "rate", "fixed"]].to_numpy() if name == "unnamed" else rows
        results = {"jacobian": model.jacobian(X), "flags": model.flags(X).astype(str)}
        if isinstance(model, Regressor):
            results["predict"], results["std"] = model.predict(X, return_std=True)
            results |= {f"interval_{p}": model.predict_interval(X, p / 100) for p in (50, 90, 99)}
            results["noise_"] = model.noise_
        elif isinstance(model, Classifier):
            results |= {"predict": model.predict(X), "predict_proba": model.predict_proba(X)}
        else:
            results["transform"] = model.transform(X)
            results["inverse_transform"] = model.inverse_transform(results["transform"])
        for attribute in [
            "relevance_",
            "n_effective_parameters_",
            "n_members_",
            "n_weights_",
            "n_iter_",
            "hidden_layer_sizes_",
            "solver_",
            "stop_reason_",
            "notes_",
        ]:
            if (value := getattr(model, attribute)) is not None:
                results[attribute] = str(value) if attribute == "stop_reason_" else value
        results["loss"] = model.history_["loss"]
        expected |= {f"{name}.{key}": np.asarray(value) for key, value in results.items()}
    np.savez_compressed(HERE / "expected.npz", **expected)
