"""The linearly augmented network (van der Smagt and Hirzinger 1998, Eq. 9)."""

from collections.abc import Sequence
from itertools import pairwise

from goodshape.export.graph import run_layers
from goodshape.export.torch import OPS, torch
from goodshape.network.architecture import Network


class AugmentedMLP(torch.nn.Module):
    """An MLP that adds `gain` × Σ S(z) over its last hidden layer to every output, where S′ = s."""

    def __init__(
        self,
        in_features: int,
        hidden: int | Sequence[int],
        out_features: int,
        activation: str = "tanh",
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        sizes = (in_features, *([hidden] if isinstance(hidden, int) else hidden), out_features)
        self.network = Network.uniform(sizes, activation, gain)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(sizes))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        layers = [(layer.weight, layer.bias) for layer in self.layers]
        return run_layers(OPS, x, layers, self.network.activations, self.network.gain)
