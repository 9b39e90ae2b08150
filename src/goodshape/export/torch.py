"""A model as a differentiable PyTorch module."""

from types import SimpleNamespace
from typing import TYPE_CHECKING

from goodshape.export.graph import constants_of, run_model
from goodshape.extras import require
from goodshape.model.model import Model

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

_SAME = ("tanh", "sigmoid", "relu", "abs", "isnan", "where", "asinh", "sinh")
OPS = SimpleNamespace(
    **{name: getattr(torch, name) for name in _SAME},
    softplus=lambda x: torch.logaddexp(x, x.new_zeros(())),
    softmax=lambda x: x.softmax(-1),
    row_sum=lambda x: x.sum(-1, keepdim=True),
    columns=lambda x, places: x[..., places],
)


class FittedNetwork(torch.nn.Module):
    """Maps (rows, inputs) to (rows, outputs) in raw units. Its parameters are the weights."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        for name, values in constants_of(model).items():
            if name.startswith(("weight", "bias")):
                self.register_parameter(name, torch.nn.Parameter(torch.tensor(values)))
            else:
                self.register_buffer(name, torch.tensor(values))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.shape[-1] != (count := len(self._model.inputs.names)):
            raise ValueError(f"The model takes {count} inputs, not {x.shape[-1]}.")
        constants = {**self._buffers, **self._parameters}
        return run_model(OPS, self._model, constants, x.to(self.get_buffer("input_gain").dtype))
