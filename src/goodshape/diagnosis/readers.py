"""Reading a goodshape model, a scikit-learn MLP or a torch network, and its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.codes import with_codes_emptied
from goodshape.data.dataset import Dataset, class_targets, make_dataset, numeric_targets
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table, find_columns, label, to_table, to_table_like
from goodshape.diagnosis.subject import Subject, rows_of
from goodshape.model.bag import Bag
from goodshape.model.model import Model
from goodshape.network.architecture import Network
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.transform import forward

MAX_ROWS, MIN_ROWS = 5000, 500
MAX_UNIT_VALUES = 2_000_000  # over the rows examined, in one of our own models
_TORCH_ACTIVATIONS = {"Tanh": "tanh", "Sigmoid": "logistic", "SiLU": "silu", "ReLU": "relu"}
_TORCH_NEUTRAL = ("Identity", "Dropout", "Flatten")


def _targets(y: Any, labels: Array | None) -> Table:
    if labels is None:
        return numeric_targets(y)
    import pandas as pd

    cells, known = np.asarray(y).ravel(), {label(name): i for i, name in enumerate(labels)}
    positions, values = pd.factorize(cells)
    if unknown := {label(value) for value in values} - set(known):
        raise ValueError(f"The class {unknown.pop()!r} is not one that the model knows.")
    return class_targets(np.array([*(known[label(v)] for v in values), -1])[positions], labels)


def _dataset(inputs: Table, targets: Table, labels: Array | None, n_outputs: int) -> Dataset:
    if len(targets.names) != n_outputs:
        raise ValueError(f"The model has {n_outputs} outputs, but y has {len(targets.names)}.")
    return make_dataset(inputs, targets, labels=labels, allow_gaps=True)


def _network_targets(bag: Bag, targets: Array) -> Array:
    """The network's (outputs, rows) that would come closest to `targets`; NaN where unknown."""
    for transform in reversed(bag.outputs):
        if isinstance(transform, Projection):
            components = np.linalg.pinv(transform.matrix) @ np.nan_to_num(targets)
            targets = np.where(np.isnan(targets).any(axis=0), np.nan, components)
        elif isinstance(transform, Decoding):
            amplitude, scale = transform.amplitude[:, None], transform.scale[:, None]
            logarithms = np.arcsinh(targets / np.where(amplitude > 0, amplitude, 1.0))
            targets = np.where(amplitude > 0, logarithms, targets) - transform.centre[:, None]
            targets /= np.where(scale > 0, scale, np.inf)
    return targets


def _read(model: Model, X: Any, y: Any) -> Dataset:
    inputs = model.table(X)
    if model.code_layer is not None:
        targets = inputs
    elif y is None:
        raise ValueError("diagnose needs y, unless the model is an autoencoder.")
    elif is_frame(y) and model.labels is None:
        targets = to_table_like(y, model.outputs.layout)
    else:
        targets = _targets(y, model.labels)
    return _dataset(inputs, targets, model.labels, len(model.outputs.names))


def _without_codes(model: Model, raw: Dataset) -> tuple[Dataset, Dataset | None]:
    """A `Subject`'s `given` and `coded`."""
    given = with_codes_emptied(raw, model.inputs.codes, model.outputs.codes)
    if not model.outputs.codes.size:
        return given, None
    is_empty = np.isnan(given.targets.values)
    if is_empty.all():
        raise ValueError("Every target of these rows is a code for no reading.")
    is_coded = (is_empty & ~np.isnan(raw.targets.values)).any(axis=1)
    coded = replace(given, targets=raw.targets).take(np.flatnonzero(is_coded))
    return given.take(np.flatnonzero(~is_empty.all(axis=1))), coded


def our_subject(model: Model, dataset: Dataset) -> Subject:
    bag, record, (given, coded) = model.leading, model.record, _without_codes(model, dataset)
    n_rows = min(MAX_ROWS, max(MIN_ROWS, MAX_UNIT_VALUES // bag.network.n_units))
    data = given.take(spread_positions(len(given), n_rows))
    wanted = _network_targets(bag, data.targets.values.T.astype(np.float64)).T
    rows = rows_of(forward(bag.inputs, data.inputs.values.T).T, wanted)
    weights = bag.members[bag.shares.argmax()]
    ran_out = record.stop_reason in ("max_iter", "max_time")
    free = np.ones(len(weights), bool)
    return Subject(
        bag.network,
        weights,
        free,
        given,
        data,
        rows,
        "goodshape",
        record.solver,
        record.history["loss"],
        ran_out,
        model,
        coded,
        rebuilds=model.code_layer is not None,
    )


def _foreign(
    layers: list[Array], activations: list[str], X: Any, y: Any, labels: Array | None, **facts: Any
) -> Subject:
    """`layers` are matrices with the bias last, and NaN where the original has no weight."""
    if labels is not None and len(layers[-1]) == 1:  # a logistic output is a softmax against 0
        layers[-1] = np.vstack([np.full_like(layers[-1], np.nan), layers[-1]])
    network = Network((layers[0].shape[1] - 1, *map(len, layers)), tuple(activations))
    weights = np.concatenate([matrix.ravel() for matrix in layers], dtype=np.float64)
    inputs = to_table(X)
    if len(inputs.names) != network.sizes[0] or inputs.text_names or inputs.dates:
        raise ValueError(
            f"The model takes {network.sizes[0]} columns of numbers, and X is not that."
        )
    inputs.refuse(np.isnan(inputs.values), "an empty cell (NaN)")
    targets = inputs if y is None else _targets(y, labels)
    given = _dataset(inputs, targets, labels, network.sizes[-1])
    data = given.take(spread_positions(len(given), MAX_ROWS))
    rows = rows_of(data.inputs.values, data.targets.values)
    facts["rebuilds"] = np.array_equal(data.inputs.values, data.targets.values)
    return Subject(network, np.nan_to_num(weights), ~np.isnan(weights), given, data, rows, **facts)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(
            "The model has NaN or infinite weights: its training diverged; lower the learning rate."
        )
    return values


def _scikit_learn(mlp: Any, X: Any, y: Any) -> Subject:
    if mlp.out_activation_ == "exp" or (mlp.out_activation_ == "logistic" and mlp.n_outputs_ > 1):
        raise ValueError(
            "diagnose does not take an MLP with a Poisson loss or several labels to a row."
        )
    layers = [
        _finite(np.column_stack([w.T, b])) for w, b in zip(mlp.coefs_, mlp.intercepts_, strict=True)
    ]
    if is_frame(X) and hasattr(mlp, "feature_names_in_"):
        names = tuple(mlp.feature_names_in_)
        X = X.iloc[:, find_columns(names, X.columns)]
    return _foreign(
        layers,
        [mlp.activation] * (len(layers) - 1) + ["identity"],
        X,
        y,
        getattr(mlp, "classes_", None),
        origin="scikit-learn",
        solver=mlp.solver,
        losses=np.array(getattr(mlp, "loss_curve_", None) or [mlp.loss_]),
        ran_out=mlp.n_iter_ >= mlp.max_iter,
    )


def _torch(sequence: Any, X: Any, y: Any) -> Subject:
    def plain(values: Any) -> Any:
        return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values

    layers, activations, has_softmax = [], [], False
    for place, module in enumerate(sequence):
        name = type(module).__name__
        if name == "Linear":
            bias = (
                np.full(module.out_features, np.nan)
                if module.bias is None
                else _finite(plain(module.bias))
            )
            layers.append(np.column_stack([_finite(plain(module.weight)), bias]))
            activations.append("identity")
        elif name in _TORCH_ACTIVATIONS and activations[-1:] == ["identity"]:
            activations[-1] = _TORCH_ACTIVATIONS[name]
        elif name in ("Softmax", "LogSoftmax") and place == len(sequence) - 1:
            has_softmax = True
        elif name not in _TORCH_NEUTRAL:
            known = ", ".join(_TORCH_ACTIVATIONS)
            raise ValueError(
                f"diagnose takes Linear layers, each followed by one of {known}; not {name}."
            )
    if not layers:
        raise ValueError("The Sequential has no Linear layer.")
    y, n_outputs = plain(y), len(layers[-1])
    classifies = has_softmax or (y is not None and np.ndim(y) == 1 and n_outputs > 1)
    return _foreign(
        layers,
        activations,
        plain(X),
        y,
        np.arange(n_outputs) if classifies else None,
        origin="torch",
    )


def subject_of(model: Any, X: Any, y: Any) -> Subject:
    if hasattr(model, "steps"):  # a pipeline that ends in the network
        return subject_of(model[-1], model[:-1].transform(X) if len(model) > 1 else X, y)
    X, y = as_pandas(X), as_pandas(y)
    if isinstance(inner := getattr(model, "model_", model), Model):
        is_warm = bool(inner.record.validation.get("is_warm"))
        return replace(our_subject(inner, _read(inner, X, y)), is_warm=is_warm)
    if hasattr(model, "coefs_"):
        return _scikit_learn(model, X, y)
    if any(kind.__name__ == "Sequential" for kind in type(model).__mro__):
        return _torch(model, X, y)
    raise ValueError(
        "diagnose takes a fitted goodshape model, a fitted scikit-learn MLP or a torch Sequential, "
        f"and this {type(model).__name__} is none of them, or is not fitted."
    )
