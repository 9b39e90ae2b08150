"""A fitted model for other runtimes: raw values go in, and raw values come out."""

from pathlib import Path

from goodshape.files import StrPath, atomic_write
from goodshape.model.model import Model


def export_model(model: Model, path: StrPath, dtype: str = "double") -> int:
    """Write C, ONNX, MATLAB or Excel, by the path's suffix, and return the file's size."""
    if dtype not in ("double", "float"):
        raise ValueError(f"dtype must be 'double' or 'float', not {dtype!r}.")
    path = Path(path)
    suffix = path.suffix.lower()
    if dtype == "float" and suffix in (".m", ".xlsx"):
        raise ValueError(f"A {suffix} export computes in double; float is only for .c and .onnx.")
    if suffix == ".c":
        from goodshape.export.c import c_source

        content = c_source(model, path.stem, dtype).encode()
    elif suffix == ".onnx":
        from goodshape.export.onnx import onnx_bytes

        content = onnx_bytes(model, dtype)
    elif suffix == ".m":
        from goodshape.export.matlab import matlab_source

        content = matlab_source(model, path).encode()
    elif suffix == ".xlsx":
        from goodshape.export.excel import workbook_bytes

        content = workbook_bytes(model)
    else:
        raise ValueError(f"The export's name must end in .m, .xlsx, .c or .onnx, unlike {path}.")
    with atomic_write(path) as file:
        return file.write(content)
