import ast
import shutil
from pathlib import Path

import pytest

import goodshape
from goodshape.runtime import blas, compiler

ROOT = Path(goodshape.__file__).parent
DECORATORS = {"kernel", "summing_kernel", "exact_kernel", "njit", "jit", "intrinsic", "overload"}


def test_the_sources_hold_every_kernel_and_all_that_it_imports():
    nodes = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): list(
            ast.walk(ast.parse(path.read_bytes()))
        )
        for path in ROOT.rglob("*.py")
    }
    sources = set(compiler.kernel_sources(ROOT))
    with_kernels = {
        name
        for name in nodes
        if any(getattr(node, "id", getattr(node, "attr", "")) in DECORATORS for node in nodes[name])
    }
    assert {"network.kernels", "solvers.adamw"} <= with_kernels <= sources
    imported = set()
    for node in (node for name in sources for node in nodes[name]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level
            imported |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
        elif isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
    assert {name for name in nodes if f"goodshape.{name}" in imported} <= sources


@pytest.mark.parametrize(
    ("edited", "is_renamed"),
    [("network/kernels.py", True), ("network/architecture.py", True), ("cli/fit.py", False)],
)
def test_cache_files_are_named_by_those_sources(edited, is_renamed, tmp_path, monkeypatch):
    def name():
        kernel = compiler.kernel(blas.solve_in_place.py_func)
        return kernel._cache._cache_file._index_name

    root = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compiler, "__file__", str(root / "runtime/compiler.py"))
    monkeypatch.setattr(compiler, "_digest", compiler._digest.__wrapped__)
    before = name()
    with (root / edited).open("a") as file:
        file.write("CHANGED = True\n")
    assert (name() != before) == is_renamed
