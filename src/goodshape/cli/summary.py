"""What `goodshape fit` prints about a model and its scores."""

from typing import TYPE_CHECKING, Any

from goodshape.cli.common import print_columns

if TYPE_CHECKING:
    from goodshape.model.model import Model

MAIN_MEASURES = ("RMSE", "log loss", "error rate")
_MAX_TARGETS = 20  # or classes, that are printed


def print_model(model: "Model") -> None:
    from goodshape.selection.verdict import remarks

    record = model.record
    verdict = {each.message for each in remarks(record.validation, model.is_linear)}
    for note in record.notes:
        if note not in verdict:  # that follows the scores
            print(note)
    print(f"Model: {model.n_weights:,} weights.")
    for bag, weights in zip(model.bags, model.ensemble_weights, strict=True):
        network, shape = bag.network, ":".join(map(str, bag.network.sizes))
        units = f" {network.activations[0]}" if len(network.sizes) > 2 else ""
        print(f"  {weights.mean():4.0%}  {bag.name}, {len(bag.members)} × {shape}{units}")
    if record.stop_reason in ("diverged", "max_time"):
        print(f"Training stopped: {record.stop_reason.message}.")


def print_score_table(validation: dict[str, Any]) -> None:
    from goodshape.selection.scores import MODELS, formatted

    print(f"Score: {validation['scheme']}.")
    scores, counts = validation["scores"], validation.get("counts", {})
    shown = list(dict.fromkeys(each["target"] for each in scores))[:_MAX_TARGETS]
    keys = [*MODELS, *["with_outliers"] * any("with_outliers" in each for each in scores)]
    header = (
        "target",
        "measure",
        "network",
        "linear",
        "majority" if counts else "mean",
        "with outliers",
    )
    lines = [header[: 2 + len(keys)]]
    for each in scores:
        name, measure = each["target"], each["measure"]
        if name in shown:
            name += f" ({counts[name][0]:,} rows)" if measure == "recall" else ""
            lines.append((name, measure, *(formatted(measure, each[key]) for key in keys)))
    if scores:
        print_columns(lines)
        if len(lines) <= len(scores):
            print("--json gives the scores of the others.")
    for name, rows in validation.get("worst_rows", {}).items():
        if name in shown:
            print(f"The largest errors of {name} are in rows {', '.join(map(str, rows))}.")


def print_scores(validation: dict[str, Any], model: "Model") -> None:
    from goodshape.selection.verdict import remarks

    print_score_table(validation)
    for remark in remarks(validation, model.is_linear):
        print(remark.message)
