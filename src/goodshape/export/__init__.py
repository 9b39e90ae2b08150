"""A fitted model for other runtimes: raw values go in, and raw values come out."""

from pathlib import Path

from goodshape.files import StrPath, atomic_write
from goodshape.model.model import Model


def export_model(model: Model, path: StrPath, dtype: str = "double") -> int:
    """Write C or ONNX, by the path's suffix, and return the file's size."""
    if dtype not in ("double", "float"):
        raise ValueError(f"dtype must be 'double' or 'float', not {dtype!r}.")
    path = Path(path)
    if path.suffix.lower() == ".c":
        from goodshape.export.c import c_source

        content = c_source(model, path.stem, dtype).encode()
    elif path.suffix.lower() == ".onnx":
        from goodshape.export.onnx import onnx_bytes

        content = onnx_bytes(model, dtype)
    else:
        raise ValueError(f"The export's name must end in .c or .onnx, unlike {path}.")
    with atomic_write(path) as file:
        return file.write(content)
