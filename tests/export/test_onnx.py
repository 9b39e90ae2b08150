"""What onnxruntime's optimiser may do to a graph, in this version or an older one."""

import numpy as np
import onnx
import onnxruntime
import pytest
from export import handmade
from export.handmade import table
from export.runtimes import run_onnx
from numpy.testing import assert_allclose

ROWS = handmade.rows()
LEVELS = onnxruntime.GraphOptimizationLevel.__members__
MODELS = {
    "regressor": handmade.regressor(),
    "classifier": handmade.classifier(),
    "scalars": handmade.scalar("silu", share=0.9),
    "factors that are 1 in float": handmade.scalar("tanh", share=1 + 2e-8, scale=1 + 2e-8),
}


def run(model, rows, dtype, folder, level="ORT_ENABLE_EXTENDED"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = LEVELS[level], 3
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    rows = rows[:, : len(model.inputs.names)]
    return run_onnx(model, rows, dtype, folder, options), model.predict(table(model, rows))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", MODELS)
def test_double_stays_double_at_every_level(name, level, tmp_path):
    assert_allclose(*run(MODELS[name], ROWS, "double", tmp_path, level), rtol=1e-12, atol=1e-12)


def test_a_term_that_is_zero_in_float_is_kept(tmp_path):
    model = handmade.scalar(scale=1e-50, centre=1e-50)
    assert_allclose(*run(model, ROWS[10:] * 1e-50, "double", tmp_path), rtol=1e-12)


def test_the_logarithm_of_a_large_float_is_finite(tmp_path):
    rows = np.array([[0, 1e25, 0, 3], [0, -1e25, 0, 3]])
    assert_allclose(*run(handmade.alone(MODELS["regressor"], 0), rows, "float", tmp_path), 1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_no_pattern_invites_a_kernel_of_single_precision(name, tmp_path):
    """Float shows the patterns that some versions fuse in double too. FusedGemm is not one."""
    run(MODELS[name], ROWS, "float", tmp_path)
    nodes = onnx.load(tmp_path / "optimised.onnx").graph.node
    assert {node.op_type for node in nodes if node.domain} <= {"FusedGemm"}


def test_the_file_is_valid_and_old_enough_for_onnxruntime_1_19(tmp_path):
    run(MODELS["regressor"], ROWS, "double", tmp_path)
    onnx.checker.check_model(written := onnx.load(tmp_path / "net.onnx"), full_check=True)
    assert written.ir_version <= 10
    assert all(not each.domain and each.version <= 21 for each in written.opset_import)
