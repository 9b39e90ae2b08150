"""The list of what one folder of an archive holds. See docs/gsi.md."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from goodshape.codec.archive.records import from_bytes, to_bytes, typed
from goodshape.codec.container import MAX_METADATA, reporting_damage

INDEX, VERSION = ".goodshape-index", 1
IMAGE, CARRIED, LINK, FOLDER = "image", "carried", "link", "folder"


def check_name(name: str) -> None:
    """A name that comes from an archive must stay inside its folder."""
    if name in ("", "..") or "\0" in name or Path(name).name != name:
        raise ValueError(f"The archive is damaged: {name!r} is not a name for a file.")
    os.fsencode(name)


@dataclass(frozen=True)
class Entry:
    name: str
    stored: str  # its name in the archive
    kind: str
    mode: int
    mtime_ns: int
    content: str = ""  # a carried file's SHA-256, or a link's target
    is_grouped: bool = False  # whether it is one of several members of the stored file

    def __post_init__(self) -> None:
        check_name(self.name)
        check_name(self.stored)
        if self.kind not in (IMAGE, CARRIED, LINK, FOLDER):
            raise ValueError(f"{self.kind!r} is no kind of entry.")
        if not (0 <= self.mode <= 0o7777 and abs(self.mtime_ns) < 1 << 63):
            raise ValueError(f"{self.name} has a time or permissions that cannot be kept.")


@dataclass
class Index:
    own: Entry | None = None  # the folder itself
    entries: dict[str, Entry] = field(default_factory=dict)  # by name
    pending: list[str] = field(default_factory=list)  # what was to be archived, and is not yet

    def to_bytes(self) -> bytes:
        return to_bytes(
            {
                "version": VERSION,
                "own": self.own and asdict(self.own),
                "entries": [asdict(each) for each in self.entries.values()],
                "pending": self.pending,
            }
        )


def read_index(folder: Path) -> Index | None:
    if not (folder / INDEX).is_file():
        return None
    with (folder / INDEX).open("rb") as file:
        content = file.read(min(MAX_METADATA, os.fstat(file.fileno()).st_size))
    with reporting_damage():
        document = from_bytes(content)
        if document["version"] == VERSION:
            entries = [typed(Entry, each) for each in document["entries"]]
            own, pending = typed(Entry, document["own"]), list(map(str, document["pending"]))
            return Index(own, {each.name: each for each in entries}, pending)
    raise ValueError("The index is of a newer format; upgrade goodshape.")
