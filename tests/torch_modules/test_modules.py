import numpy as np
import oracle
import pytest
import torch
from numpy.testing import assert_allclose

from goodshape import repulsion
from goodshape.objectives.repulsion import KINDS
from goodshape.torch import AugmentedMLP, Repulsion


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [0, 1, 2, 50])
@pytest.mark.parametrize("levels", [8, 2**40])
def test_it_equals_the_engines_repulsion(kind, n_rows, levels):
    codes = np.random.default_rng(0).integers(0, levels + 1, (n_rows, 5)) / levels
    tensor = torch.tensor(codes, requires_grad=True)
    (value := Repulsion(kind, "sum")(tensor)).backward()
    assert_allclose(value.item(), repulsion(codes, kind)[0], atol=1e-10)
    assert_allclose(tensor.grad, repulsion(codes, kind)[1], atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_gradcheck_other_types_and_another_device(kind):
    codes = torch.rand(9, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(Repulsion(kind), codes.requires_grad_())
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        many = (codes.detach().repeat(500, 1) / 4).to(dtype)
        value = Repulsion(kind)(many)
        assert value.dtype == dtype
        assert value.item() == pytest.approx(Repulsion(kind)(many.double()).item(), rel=0.01)
    assert Repulsion(kind)(codes.to("meta")).device.type == "meta"


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_the_augmented_network_is_equation_9(activation):
    module, X = (
        AugmentedMLP(3, (5, 4), 2, activation, 0.7).double(),
        torch.randn(6, 3, dtype=torch.float64),
    )
    weights = torch.cat(
        [torch.column_stack([layer.weight, layer.bias]).ravel() for layer in module.layers]
    )
    assert torch.allclose(module(X), oracle.outputs(module.network, weights, X), atol=1e-12)
    assert torch.autograd.gradcheck(module, X.requires_grad_())
