"""Writing outputs whole or not at all, never over an input, and under a name that is true."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

# Suffixes that promise a format. Any other, such as .bin or .v2, may name any output.
_PROMISES = """
    .csv .tsv .tab .txt .json .jsonl .xml .yaml .yml .toml .xls .xlsx .xlsm .xlsb .ods
    .parquet .pq .feather .arrow .db .sqlite .mat .h5 .hdf5 .nc .rds .rdata .npy .npz
    .pkl .pickle .joblib .onnx .pt .pth .safetensors .keras .pb .tflite .pmml .fmu .slx
    .c .h .cc .cpp .hpp .ino .m .mlx .py .ipynb .r .jl .js .java .f90 .so .dll .exe
    .html .htm .pdf .md .tex .rtf .doc .docx .odt .ppt .pptx
    .png .jpg .jpeg .jp2 .jls .jxl .gif .bmp .webp .svg .eps .tif .tiff .pgm .dcm .nii .gsi
    .zip .gz .tgz .bz2 .xz .zst .tar .7z .rar
"""


@dataclass(frozen=True)
class OutputKind:
    """What an output holds: the suffixes that are true of it, and advice for any false one."""

    suffixes: tuple[str, ...]
    advice: str

    def check(self, path: StrPath) -> None:
        suffix = Path(path).suffix.lower()
        if suffix in _PROMISES.split() and suffix not in self.suffixes:
            raise ValueError(f"The output cannot be named {path}: {self.advice}.")


MODEL = OutputKind(
    (".npz", ".zip"), "a model is saved as .npz, from which export writes other formats"
)
CODEC_MODEL = OutputKind((".npz", ".zip"), "a codec's model is saved as .npz")
PAGE = OutputKind((".html", ".htm"), "a report is written as .html, which a browser can print")
TABLE = OutputKind(
    (".csv", ".txt", ".tsv", ".xlsx", ".parquet"),
    "a table is written as .csv, .tsv, .xlsx or .parquet",
)
GSI = OutputKind((".gsi",), "compress writes a .gsi file, or a folder")
FOLDER = OutputKind((), "it is a folder, so give a name without that suffix")


def resolved(path: StrPath) -> Path:
    """`path` with its links followed. It need not exist."""
    try:
        Path(path).stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise ValueError(f"{path} leads into a loop of symbolic links.") from None
    return Path(path).resolve()


def check_output(
    path: StrPath, inputs: Iterable[StrPath | None] = (), kind: OutputKind | None = None
) -> None:
    """Raise now if writing `path` would fail later, destroy one of `inputs`, or belie `kind`."""
    target = resolved(path)
    if target.exists() and not target.is_file():
        raise ValueError(f"The output {path} is not a file; give a file's name.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}, because its folder does not exist.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise ValueError(f"Cannot write {path}, because its folder is read-only.")
    for source in map(Path, filter(None, inputs)):
        if resolved(source) == target or (
            source.exists() and target.exists() and target.samefile(source)
        ):
            raise ValueError(f"The output {path} would overwrite {source}; choose another name.")
    if kind:
        kind.check(path)


def make_output_folder(path: Path) -> None:
    if not resolved(path).is_dir():
        FOLDER.check(path)
        path.mkdir(parents=True)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A free name, whose file replaces `path` if the block finishes. A link is not followed."""
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """A file that replaces `path` only if the block finishes."""
    check_output(path)
    target = Path(path).resolve()
    with staged(target) as partial, partial.open("xb") as file:
        if target.exists():
            shutil.copymode(target, partial)
        yield file
        file.flush()
        os.fsync(file.fileno())
