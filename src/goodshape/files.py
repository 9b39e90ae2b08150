"""Writing outputs whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Raise now if writing `path` would fail later, or would destroy one of `inputs`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"The output {path} is not a file; give a file's name.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}, because its folder does not exist.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise ValueError(f"Cannot write {path}, because its folder is read-only.")
    for source in map(Path, filter(None, inputs)):
        if source.resolve() == target or (
            source.exists() and target.exists() and target.samefile(source)
        ):
            raise ValueError(f"The output {path} would overwrite {source}; choose another name.")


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
