"""The two papers' ideas as modules, for people who train their own models in PyTorch."""

from goodshape.torch.augmented import AugmentedMLP
from goodshape.torch.repulsion import Repulsion

__all__ = ["AugmentedMLP", "Repulsion"]
