"""What `goodshape fit` prints about a model and its scores."""

from typing import TYPE_CHECKING, Any

from goodshape.cli.common import print_columns

if TYPE_CHECKING:
    from goodshape.model.model import Model

MAIN_MEASURES = ("RMSE", "log loss", "error rate")


def print_model(model: "Model") -> None:
    record = model.record
    print(*record.notes, sep="\n", end="\n" if record.notes else "")
    print(f"Model: {model.n_weights:,} weights.")
    for bag, weights in zip(model.bags, model.ensemble_weights, strict=True):
        network, shape = bag.network, ":".join(map(str, bag.network.sizes))
        units = f" {network.activations[0]}" if len(network.sizes) > 2 else ""
        print(f"  {weights.mean():4.0%}  {bag.name}, {len(bag.members)} × {shape}{units}")
    if record.stop_reason in ("diverged", "max_time"):
        print(f"Training stopped: {record.stop_reason.message}.")


def print_scores(validation: dict[str, Any]) -> None:
    print(f"Score: {validation['scheme']}.")
    scores = [each for each in validation.get("scores", ()) if each["measure"] in MAIN_MEASURES]
    if scores:
        lines = [
            (s["target"], s["measure"], f"{s['network']:.4g}", f"{s['linear']:.4g}") for s in scores
        ]
        print_columns([("target", "error", "network", "linear"), *lines])
    for target, beats in validation.get("beats", {}).items():
        if not beats["linear"]:
            print(f"The network does not beat the linear model on {target}.")
