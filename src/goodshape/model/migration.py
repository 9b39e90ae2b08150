"""Older model files, restated in the current format, whose reader then checks them."""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.encoding import CENTRE, NUMERIC, SCALE, SOFTNESS


def _columns(entry: dict[str, Any]) -> dict[str, Any]:
    columns = entry["columns"]
    recipe: list[tuple[float, ...]] = []
    for place, each in enumerate(columns):
        pairs = enumerate(zip(each["categories"], each["frequencies"], strict=True))
        indicators = [(place, float(code), 0.0, frequency, 1.0) for code, (_, frequency) in pairs]
        recipe += indicators or [(place, NUMERIC, each["softness"], each["centre"], each["scale"])]
    return {
        "names": [each["name"] for each in columns],
        "categories": [each["categories"] for each in columns],
        "named": entry["named"],
        "ranges": np.array([[float(each[end]) for each in columns] for end in ("low", "high")]),
        "encoding": {
            "kind": "encoding",
            "n_inputs": len(columns),
            "recipe": np.array(recipe, np.float64),
        },
        "codes": np.zeros((0, len(columns))),
    }


def _decoding(recipe: Array) -> dict[str, Any]:
    """The exact inverse, since format 1 predicts the median on a log-like scale."""
    parts = {"amplitude": SOFTNESS, "centre": CENTRE, "scale": SCALE}
    return {"kind": "decoding"} | {name: recipe[:, column] for name, column in parts.items()}


def _error_bars(arrays: dict[str, Array]) -> dict[str, Any]:
    """Format 1's are symmetric."""
    return {
        "floor": arrays["floor"],
        "slope": arrays["slope"],
        "shift": np.zeros(arrays["floor"].size),
        "degrees_of_freedom": np.array([arrays["freedom"]] * 2),
        "width": np.array([arrays["width"]] * 2),
    }


def _record(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    curves, determined = arrays["history"].reshape(-1, 2), header["determined"]
    return {name: header[name] for name in ("solver", "stop_reason", "notes", "settings")} | {
        "history": np.column_stack([1 + np.arange(len(curves)), curves]),
        "n_rows": arrays["members"].shape[1],  # not stored, so assume a row for each weight
        "effective_parameters": np.nan if determined is None else determined,
        "relevance": arrays.get("relevance"),
        "noise": arrays.get("noise"),
    }


def from_format_1(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """Format 1 is one bag. The result is format 2's tree, with arrays in place of their names."""
    inputs, outputs = _columns(header["inputs"]), _columns(header["outputs"])
    bag = {
        "name": "network",
        "inputs": [inputs["encoding"]],
        "network": header["network"],
        "members": arrays["members"],
        "shares": arrays["shares"],
        "outputs": [_decoding(outputs["encoding"]["recipe"])] if header["labels"] is None else [],
        "draws": arrays.get("draws"),
    }
    return {name: header[name] for name in ("flat", "labels", "label_name", "code_layer")} | {
        "inputs": inputs,
        "outputs": outputs,
        "bags": [bag],
        "ensemble_weights": np.ones((1, len(outputs["names"]))),
        "record": _record(header, arrays),
        "error_bars": _error_bars(arrays) if "draws" in arrays else None,
    }
