"""Making files, links and folders that are never too readable, and never through a link."""

import hashlib
import io
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from goodshape.files import staged

EVERYONE, OWNER = 0o777, 0o700


@dataclass(frozen=True)
class Attributes:
    mode: int
    mtime_ns: int
    group: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Attributes":
        return cls(stat.S_IMODE(status.st_mode), status.st_mtime_ns, status.st_gid)

    @classmethod
    def between(cls, source: Path, output: Path) -> "Attributes":
        """The source's, for an output that the user named and may have made private."""
        return cls.of(source.stat()).within(output.stat().st_mode if output.exists() else EVERYONE)

    def within(self, mask: int) -> "Attributes":
        return replace(self, mode=self.mode & mask)

    def shared_with(self, other: "Attributes") -> "Attributes":
        """For one file that holds both: no more readable than either, and as new as the newer."""
        mode = self.mode & other.mode
        if self.group != other.group:  # anyone could be inside one group and outside the other
            common = mode >> 3 & mode & 0o007
            mode = mode & OWNER | common << 3 | common
        return Attributes(mode, max(self.mtime_ns, other.mtime_ns), self.group)

    @property
    def reach(self) -> int:
        """For a folder, the permission bits of those who may enter it."""
        return OWNER | 0o070 * bool(self.mode & 0o010) | 0o007 * bool(self.mode & 0o001)

    def apply(self, path: Path) -> None:
        if path.stat().st_gid != self.group:
            with suppress(OSError):
                os.chown(path, -1, self.group)
        mode = self.mode
        if path.stat().st_gid != self.group:  # another group gets no more than others do
            mode &= ~0o070 | (mode & 0o007) << 3
        path.chmod(mode)
        os.utime(path, ns=(self.mtime_ns, self.mtime_ns))


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def is_link_to(path: Path, target: str) -> bool:
    return path.is_symlink() and os.readlink(path) == target  # noqa: PTH115 (Path would tidy it)


def check_free(path: Path, may_replace: bool) -> None:
    """A name that the user did not choose replaces nothing: it could be an original's."""
    if not may_replace and os.path.lexists(path):
        raise ValueError(f"{path} exists already, and differs; --force replaces it.")


@contextmanager
def _new_file(path: Path, attributes: Attributes) -> Iterator[io.BufferedRandom]:
    with staged(path) as partial:
        with open(partial, "xb+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        attributes.within(EVERYONE).apply(partial)  # a file's owner is not kept, so nor is setuid


def write_file(path: Path, content: bytes, attributes: Attributes) -> None:
    with _new_file(path, attributes) as file:
        file.write(content)


def copy_file(source: Path, path: Path, attributes: Attributes, digest: str | None) -> None:
    """The copy takes its place only if it has `digest`, when that is given."""
    with _new_file(path, attributes) as file, source.open("rb") as original:
        shutil.copyfileobj(original, file)
        file.seek(0)
        if digest and hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise ValueError("The file is damaged or has changed: its checksum does not match.")


def write_link(path: Path, target: str, mtime_ns: int, may_replace: bool) -> None:
    if not is_link_to(path, target):
        check_free(path, may_replace)
        with staged(path) as partial:
            partial.symlink_to(target)
            if os.utime in os.supports_follow_symlinks:
                os.utime(partial, ns=(mtime_ns, mtime_ns), follow_symlinks=False)


def make_folder(path: Path) -> None:
    """Private until its attributes are applied."""
    if path.is_symlink():
        raise ValueError(f"{path} is a link, and nothing is written through one.")
    path.mkdir(OWNER, exist_ok=True)
