"""Every export against `Model.predict`, on models that hold every kind of part."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from export import handmade
from export.runtimes import TYPES, run_c, run_onnx
from lazy import torch
from numpy.testing import assert_allclose

from goodshape.export import export_model

ROWS = handmade.rows()
MODELS = {
    "regressor": handmade.regressor(),
    "classifier": handmade.classifier(),
    **{f"bag {k}": handmade.alone(handmade.regressor(), k) for k in (0, 1, 3)},
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


def table(model):
    return handmade.table(model, ROWS)


def test_the_rows_reach_the_codes_and_both_sides_of_the_hold():
    model = MODELS["regressor"]
    assert np.isnan(table(model).values).sum() == np.isnan(ROWS).sum() + 3
    held = model.predict(table(model))[:, 1]
    assert (held == 0).any() and (held < 0).any()


@pytest.mark.parametrize("runtime", [run_c, run_onnx])
@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-12), ("float", 1e-4)])
def test_c_and_onnx_match_predict(model, tmp_path, runtime, dtype, tolerance):
    outputs = runtime(model, ROWS, dtype, tmp_path)
    assert outputs.dtype == TYPES[dtype]
    assert_allclose(outputs, model.predict(table(model)), rtol=tolerance, atol=tolerance)


def test_torch_matches_predict_and_the_jacobian(model):
    from goodshape.export.torch import FittedNetwork

    module, x = copy.deepcopy(FittedNetwork(model)), torch.tensor(ROWS, requires_grad=True)
    y = module(x)
    assert_allclose(y.detach(), model.predict(table(model)), rtol=1e-12, atol=1e-12)
    slopes = [torch.autograd.grad(each.sum(), x, retain_graph=True)[0] for each in y.T]
    assert_allclose(torch.stack(slopes, 1), model.jacobian(table(model)), rtol=1e-9, atol=1e-12)
    y.square().sum().backward()
    assert all(each.grad.isfinite().all() for each in module.parameters())
    assert sum(map(torch.numel, module.parameters())) == sum(b.members.size for b in model.bags)
    assert_allclose(module.float()(x).detach(), y.detach(), rtol=1e-4, atol=1e-4)


def test_numbers_too_large_for_a_float_are_refused(tmp_path):
    model = MODELS["bag 0"]
    model = replace(model, bags=(replace(model.bags[0], members=model.bags[0].members * 1e60),))
    with pytest.raises(ValueError, match="export it as double"):
        export_model(model, tmp_path / "net.c", "float")
