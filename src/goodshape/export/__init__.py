"""A fitted model for other runtimes: raw values go in, and raw values come out."""

from contextlib import ExitStack
from pathlib import Path

from goodshape.files import StrPath, atomic_write
from goodshape.model.model import Model


def export_model(model: Model, path: StrPath, dtype: str = "double") -> int:
    """Write C or ONNX, by the path's suffix, and return the file's size."""
    if dtype not in ("double", "float"):
        raise ValueError(f"dtype must be 'double' or 'float', not {dtype!r}.")
    path = Path(path)
    if path.suffix.lower() == ".c":
        from goodshape.export.c import c_files

        files = c_files(model, path, dtype)
    elif path.suffix.lower() == ".onnx":
        from goodshape.export.onnx import onnx_bytes

        files = {path: onnx_bytes(model, dtype)}
    else:
        raise ValueError(f"The export's name must end in .c or .onnx, unlike {path}.")
    with ExitStack() as stack:
        for name, content in files.items():
            stack.enter_context(atomic_write(name)).write(content)
    return len(files[path])
