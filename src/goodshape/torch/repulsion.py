"""The repulsive term in PyTorch. `goodshape.objectives.repulsion` has the derivation.

The kernels there run only on the CPU, so the sort is written again here, and one test holds the
two together.
"""

from goodshape.export.torch import torch
from goodshape.objectives.repulsion import check_kind, joint_vectors, least_value


@torch.no_grad()
def _imbalance(places: torch.Tensor, signs: torch.Tensor | None = None) -> torch.Tensor:
    """c of the derivation, for (units, rows): the signs above each point, less those below."""
    ordered, order = places.sort(dim=1)
    runs = torch.zeros_like(order)  # ties share a run, and do not push each other
    torch.cumsum(ordered[:, 1:] != ordered[:, :-1], 1, out=runs[:, 1:])
    counted = places.new_ones(()).expand_as(places) if signs is None else signs.gather(1, order)
    levels = ordered.zero_().scatter_add_(1, runs, counted)
    through = levels.cumsum(1)
    by_run = levels.add_(through[:, -1:]).sub_(through, alpha=2)
    imbalance = through.scatter_(1, order, by_run.gather(1, runs))
    return imbalance if signs is None else imbalance.mul_(signs)


class Repulsion(torch.nn.Module):
    """The term of (rows, units) in [0, 1], to add to a loss. Map tanh units with (1 + a) / 2.

    With `reduction="mean"` it is a mean over pairs and units, above its least value, so that its
    weight means the same at any batch size. `"sum"` gives `goodshape.repulsion`'s plain sum.
    """

    def __init__(self, kind: str = "pairwise", reduction: str = "mean") -> None:
        super().__init__()
        check_kind(kind)
        if reduction not in ("mean", "sum"):
            raise ValueError(f"reduction must be 'mean' or 'sum', not {reduction!r}.")
        self.kind, self.reduction = kind, reduction

    def forward(self, codes: torch.Tensor) -> torch.Tensor:
        if codes.ndim != 2:
            raise ValueError(
                f"codes must be (rows, units), but their shape is {tuple(codes.shape)}."
            )
        if (p := len(codes)) < 2:
            return 0 * codes.sum()
        # Half precision cannot count the rows.
        x = codes.T.to(torch.promote_types(codes.dtype, torch.float32)).contiguous()
        if self.kind == "joint":
            x = x.new_tensor(joint_vectors(len(x))) @ x
        if self.kind == "pairwise":
            halves = (2 * x.detach()).floor()
            y, signs = x - halves / 2, 1 - 2 * (halves - 2 * (halves / 2).floor())
            value = (y * _imbalance(y, signs)).sum() - (p * p - signs.sum(1).square()).sum() / 8
        else:
            with torch.no_grad():
                y = x - x.floor()
                imbalance, centred = _imbalance(y), y.sub_(y.mean(1, keepdim=True))
                value = torch.dot(centred.ravel(), imbalance.add_(centred, alpha=p).ravel())
                gradient = imbalance.add_(centred, alpha=p)
            # The gradient is known, which saves recording the steps that led to the value.
            value = value + torch.dot(gradient.ravel(), (x - x.detach()).ravel())
        if self.reduction == "mean":
            value = ((value / len(x) - least_value(p, self.kind)) / (p * (p - 1) / 2)).to(
                codes.dtype
            )
        return value
