"""A fitted model for other runtimes: raw values go in, and raw values come out."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from goodshape.files import StrPath, atomic_write


def export_model(model: Any, path: StrPath, dtype: str = "double") -> int:
    """Write C, ONNX, MATLAB or Excel, by the path's suffix, and return the file's size."""
    from goodshape.dynamics.model import DynamicModel

    if dtype not in ("double", "float"):
        raise ValueError(f"dtype must be 'double' or 'float', not {dtype!r}.")
    path = Path(path)
    suffix = path.suffix.lower()
    if dtype == "float":
        if suffix in (".m", ".xlsx"):
            raise ValueError(
                f"A {suffix} export computes in double; float is only for .c and .onnx."
            )
        model.inputs.check_single_precision()
    if isinstance(model, DynamicModel):
        from goodshape.export.dynamic import dynamic_files

        files = dynamic_files(model, path, dtype)
    elif suffix == ".c":
        from goodshape.export.c import c_files

        files = c_files(model, path, dtype)
    elif suffix == ".onnx":
        from goodshape.export.onnx import onnx_bytes

        files = {path: onnx_bytes(model, dtype)}
    elif suffix == ".m":
        from goodshape.export.matlab import matlab_source

        files = {path: matlab_source(model, path).encode()}
    elif suffix == ".xlsx":
        from goodshape.export.excel import workbook_bytes

        files = {path: workbook_bytes(model)}
    else:
        raise ValueError(f"The export's name must end in .m, .xlsx, .c or .onnx, unlike {path}.")
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(atomic_write(name)).write(content)
    return len(files[path])


def count_weights(model: Any) -> tuple[int, int]:
    """The weights that an export stores, and those of them that each row multiplies."""
    from goodshape.dynamics.model import DynamicModel
    from goodshape.export.dynamic_graph import delta_bags

    if not isinstance(model, DynamicModel):
        return model.n_weights, model.n_weights
    bags = delta_bags(model)
    count = sum(bag.n_weights for bag in bags)
    return count + sum(bag.gains.size for bag in bags), count
