"""What held-out scores say about a model, in plain sentences."""

from dataclasses import dataclass
from typing import Any

from goodshape.data.table import listed
from goodshape.selection.scores import CLASSES

_IGNORED_RECALL = 0.05


@dataclass(frozen=True)
class Remark:
    kind: str
    message: str
    is_fault: bool = True  # False where the model is sound, only not better than a simpler one


def remarks(validation: dict[str, Any], is_linear: bool) -> list[Remark]:
    """`validation` is what `score` returns, and `is_linear` whether the model itself is linear."""
    beats, found = validation.get("beats", {}), []

    def on(targets: list[str]) -> str:
        return "" if targets == [CLASSES] else f" on {listed(targets)}"

    if useless := [name for name, each in beats.items() if not each["baseline"]]:
        rival = "the classes' frequencies" if useless == [CLASSES] else "the mean"
        message = (
            f"The model is no better than {rival}{on(useless)}: it has learnt nothing that "
            "holds on new rows."
        )
        found.append(Remark("no better than the baseline", message))
    behind = [name for name, each in beats.items() if not each["linear"] and name not in useless]
    if worse := [name for name in behind if beats[name]["is_below_linear"] and not is_linear]:
        message = f"The network does not beat the linear model{on(worse)}: it is clearly worse."
        found.append(Remark("worse than linear", message))
    if equal := [name for name in behind if name not in worse]:
        message = f"The network does not beat the linear model{on(equal)}"
        ending = ", so the linear model is what was kept." if is_linear else "."
        found.append(Remark("no better than linear", message + ending, is_fault=False))

    recalls = {
        s["target"]: s["network"] for s in validation.get("scores", ()) if s["measure"] == "recall"
    }
    if len(recalls) > 1 and (
        ignored := [name for name, value in recalls.items() if value < _IGNORED_RECALL]
    ):
        which = f"class {ignored[0]!r}" if len(ignored) == 1 else f"classes {listed(ignored)}"
        message = (
            f"The model all but never picks the {which}; to find such rows, rank them by "
            "their probability."
        )
        found.append(Remark("ignored class", message))
    return found
