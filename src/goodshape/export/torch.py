"""A model as a differentiable PyTorch module."""

from collections.abc import Callable
from itertools import count
from types import SimpleNamespace
from typing import TYPE_CHECKING

from goodshape.arrays import Array
from goodshape.export.graph import run_model, unrolled_average
from goodshape.extras import require
from goodshape.model.model import Model

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

_SAME = "abs asinh eq isnan matmul relu sigmoid sin sinh sqrt tanh where"
OPS = SimpleNamespace(
    **{name: getattr(torch, name) for name in _SAME.split()},
    # At a knot that two ramps share, `torch.clip` would pass the gradient through both.
    clip=lambda x, low, high: torch.where(x < low, low, torch.where(x < high, x, high)),
    linear=torch.nn.functional.linear,
    softplus=lambda x: torch.logaddexp(x, x.new_zeros(())),
    softmax=lambda x: x.softmax(-1),
    row_sum=lambda x: x.sum(-1, keepdim=True),
    columns=lambda x, places: x[..., places],
    average=unrolled_average,
    section=lambda title: None,
)


class FittedNetwork(torch.nn.Module):
    """Maps (rows, inputs) to (rows, outputs) in raw units. Its parameters are the weights."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model

        def register(name: str, values: Array) -> torch.Tensor:
            tensor = torch.tensor(values.copy(), dtype=torch.float64)
            if name.startswith("constant"):
                self.register_buffer(name, tensor)
            else:
                self.register_parameter(name, torch.nn.Parameter(tensor))
            return tensor

        self._run(torch.zeros(1, len(model.inputs.names), dtype=torch.float64), register)

    def _run(self, x: torch.Tensor, tensor: Callable[[str, Array], torch.Tensor]) -> torch.Tensor:
        """The graph asks for its constants in the same order every time, which names them."""
        numbers = count()
        ops = SimpleNamespace(
            **vars(OPS),
            parameter=tensor,
            constant=lambda values: tensor(f"constant_{next(numbers)}", values),
        )
        return run_model(ops, self._model, x)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.shape[-1] != (n_inputs := len(self._model.inputs.names)):
            raise ValueError(f"The model takes {n_inputs} inputs, not {x.shape[-1]}.")
        x = x.to(self.get_buffer("constant_0").dtype)
        return self._run(x, lambda name, _: getattr(self, name))
