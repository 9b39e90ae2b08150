"""What an archive holds, and where each part of it belongs."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from goodshape.codec.archive.disk import Attributes, is_plain_file
from goodshape.codec.archive.folders import Failure
from goodshape.codec.archive.index import (
    CARRIED,
    FOLDER,
    IMAGE,
    INDEX,
    LINK,
    Entry,
    Index,
    check_name,
    read_index,
)
from goodshape.codec.archive.names import is_gsi, stem_of
from goodshape.codec.archive.versions import open_file
from goodshape.codec.model_file import shipped_nets


@dataclass(frozen=True)
class Item:
    path: Path  # in the archive
    target: Path  # its place as it was
    kind: str
    attributes: Attributes
    content: str = ""  # as in an index
    member: str = ""  # its name in a group


def by_file(items: Iterable[Item]) -> list[list[Item]]:
    """So that each group is decoded once."""
    batches = defaultdict(list)
    for item in items:
        batches[item.path, None if item.member else item.target].append(item)
    return list(batches.values())


def _as_recorded(entry: Entry, path: Path) -> Attributes:
    return Attributes(entry.mode, entry.mtime_ns, path.stat().st_gid)


@dataclass
class Listing:
    """Folders come before their contents, and no two items have one target."""

    root: Path
    only: list[str] = field(default_factory=list)  # glob patterns; with none, all is listed
    items: dict[Path, Item] = field(default_factory=dict)  # by target
    failures: list[Failure] = field(default_factory=list)
    root_attributes: Attributes | None = None
    n_skipped: int = 0
    _matched: set[str] = field(default_factory=set)

    def add(self, paths: list[Path]) -> None:
        paths = list(dict.fromkeys(paths))
        for path in filter(Path.is_dir, paths):
            self.root_attributes = self._add_folder(path, self.root)
        self._add_unlisted([each for each in paths if not each.is_dir()], self.root)
        if self.only:
            self._drop_other_folders()

    @property
    def unmatched(self) -> list[str]:
        return [each for each in self.only if each not in self._matched]

    def _wants(self, target: Path) -> bool:
        """A pattern matches a name or a path from the root, and a folder brings its contents."""
        path = target.relative_to(self.root)
        names = [*path.parts, *(each.as_posix() for each in (path, *path.parents[:-1]))]
        matched = {
            pattern
            for pattern in self.only
            for form in [Path(pattern).as_posix()]
            if any(name == form or fnmatchcase(name, form) for name in names)
        }
        self._matched |= matched
        return bool(matched) or not self.only

    def _drop_other_folders(self) -> None:
        wanted = [target for target in self.items if self._wants(target)]
        needed = {each for target in wanted for each in (target, *target.parents)}
        self.items = {target: item for target, item in self.items.items() if target in needed}

    def _claim(self, item: Item) -> None:
        if item.kind != FOLDER and not self._wants(item.target):
            return
        earlier = self.items.setdefault(item.target, item)
        if earlier is not item and not earlier.kind == item.kind == FOLDER:
            raise ValueError(
                f"{item.member or 'It'} has the same name as {earlier.path}; restore them apart."
            )

    def _add_folder(self, folder: Path, target: Path) -> Attributes | None:
        try:
            index, is_lost = read_index(folder) or Index(), False
        except (ValueError, OSError) as error:
            self.failures.append((folder / INDEX, error))
            index, is_lost = Index(), True
        for name in index.pending:
            if not self.only or self._wants(target / Path(name).name):
                absent = ValueError("It was never archived; run compress again.")
                self.failures.append((folder / name, absent))
        for entry in index.entries.values():
            try:
                self._add_listed(entry, folder, target / entry.name)
            except (ValueError, OSError) as error:
                self.failures.append((folder / entry.stored, error))
        known = {INDEX, *(each.stored for each in index.entries.values()), *index.pending}
        images = []
        for path in sorted(each for each in folder.iterdir() if each.name not in known):
            try:
                if path.is_dir() and not path.is_symlink():
                    if path.resolve() != self.root.resolve():
                        self._add_subfolder(path, target / path.name)
                elif is_gsi(path.name) and path.is_file():
                    images.append(path)
                elif is_lost:
                    self._salvage(path, target / path.name)
                else:
                    self.n_skipped += 1
            except (ValueError, OSError) as error:
                self.failures.append((path, error))
        self._add_unlisted(images, target)
        return _as_recorded(index.own, folder) if index.own else None

    def _add_subfolder(self, path: Path, target: Path) -> None:
        self._claim(item := Item(path, target, FOLDER, Attributes.of(path.stat())))
        if attributes := self._add_folder(path, target):
            self.items[target] = replace(item, attributes=attributes)

    def _add_listed(self, entry: Entry, folder: Path, target: Path) -> None:
        path = folder / entry.stored
        if entry.kind == LINK:
            self._claim(Item(path, target, LINK, _as_recorded(entry, folder), entry.content))
        elif entry.kind == FOLDER and path.is_dir() and not path.is_symlink():
            self._add_subfolder(path, target)
        elif entry.kind != FOLDER and is_plain_file(path):
            attributes, member = _as_recorded(entry, path), entry.name * entry.is_grouped
            self._claim(Item(path, target, entry.kind, attributes, entry.content, member))
        elif self._wants(target) or entry.kind == FOLDER:
            lost = f", and {entry.name} with it" * entry.is_grouped
            raise ValueError(f"It is missing from the archive{lost}.")

    def _salvage(self, path: Path, target: Path) -> None:
        """With no index to say otherwise, a file or link is taken as it stands."""
        attributes = Attributes.of(path.lstat())
        if path.is_symlink():
            self._claim(Item(path, target, LINK, attributes, os.readlink(path)))  # noqa: PTH115
        elif path.is_file():
            self._claim(Item(path, target, CARRIED, attributes))

    def _add_unlisted(self, images: list[Path], target: Path) -> None:
        # Format 1 calls both IM1.dcm.gsi and IM1.gsi IM1.dcm, so the longer chooses first.
        for path in sorted(images, key=lambda each: -len(each.name)):
            try:
                stem, attributes = stem_of(path.name), Attributes.of(path.stat())
                files = open_file(path, shipped_nets(), 1).files(stem)
            except (ValueError, OSError) as error:
                self.failures.append((path, error))
                continue
            for name, member in files.items():
                try:
                    free = stem if target / name in self.items and not member else name
                    check_name(free)
                    self._claim(Item(path, target / free, IMAGE, attributes, member=member))
                except ValueError as error:
                    self.failures.append((path, error))
