"""Laying out an archive for files and folders, and keeping its indexes."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from goodshape.codec.archive.disk import EVERYONE, OWNER, Attributes, make_folder, write_file
from goodshape.codec.archive.index import FOLDER, INDEX, Entry, Index, read_index
from goodshape.codec.archive.names import Names, is_gsi
from goodshape.codec.archive.storing import Result, Storing
from goodshape.files import check_output

Failure = tuple[Path, Exception]


def _entry(name: str, stored: str, kind: str, attributes: Attributes, content: str = "") -> Entry:
    return Entry(name, stored, kind, attributes.mode, attributes.mtime_ns, content)


def _has_originals(folder: Path) -> bool:
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != INDEX)
    return not (folder / INDEX).exists() and not all(is_gsi(each.name) for each in files)


@dataclass
class _Folder:
    index: Index
    attributes: Attributes  # for the index, which is as private as anything that it lists


@dataclass
class ArchivePlan:
    """Making a plan makes the archive's folders, with indexes that list its files as pending."""

    output: Path
    may_replace: bool
    jobs: list[Storing] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    _folders: dict[Path, _Folder] = field(default_factory=dict)

    def add(self, paths: list[Path]) -> None:
        """The contents of folders, and named files, all go straight into the output."""
        paths = list(dict.fromkeys(paths))
        roots, named = [p for p in paths if p.is_dir()], [p for p in paths if not p.is_dir()]
        for root in roots:
            if root.resolve().is_relative_to(self.output.resolve()):
                raise ValueError(f"The output {self.output} holds {root}; choose another folder.")
            if self.output.resolve().is_relative_to(root.resolve()) and _has_originals(self.output):
                raise ValueError(
                    f"The output {self.output} is part of {root}; choose a new folder."
                )
        inside = [each for root in roots for each in root.iterdir()]
        counts = Counter(each.name for each in (*named, *inside))
        if clashes := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"Two inputs are named {clashes[0]}; give the folder that holds them both."
            )
        is_new = not self.output.exists()
        self.output.mkdir(OWNER if roots else EVERYONE, parents=True, exist_ok=True)
        self._add_folder(roots, named, self.output, EVERYONE, is_new)

    def _earlier_index(self, target: Path) -> Index:
        try:
            return read_index(target) or Index()
        except ValueError as error:
            if self.may_replace:
                return Index()
            raise ValueError(f"{target / INDEX}: {error} --force replaces it.") from error

    def _add_folder(
        self, sources: list[Path], named: list[Path], target: Path, mask: int, is_ours: bool
    ) -> None:
        inside = [each for source in sources for each in sorted(source.iterdir())]
        inside = [p for p in inside if p.is_symlink() or not p.samefile(self.output)]
        index = self._earlier_index(target)
        names = Names([each.name for each in (*named, *inside)], index.entries.values())
        for path in named:
            try:
                attributes, coded = Attributes.of(path.stat()), names.coded(path.name)
                if coded and (target / coded).exists():
                    check_output(target / coded, named)
                self.jobs.append(Storing(path, target / coded if coded else None, None, attributes))
            except (ValueError, OSError) as error:
                self.failures.append((path, error))
        if not sources:
            return
        for source in sources:
            mask &= (own := Attributes.of(source.stat())).reach
        if is_ours:
            replace(own, mode=own.mode & mask | OWNER).apply(target)
        index.own = _entry("folder", "folder", FOLDER, own)
        index.pending = [each.name for each in inside if each.name not in index.entries]
        folder = _Folder(index, own.within(mask & 0o666))
        self._folders[target] = folder
        for path in inside:
            try:
                self._add_entry(path, target, names, mask)
            except (ValueError, OSError) as error:
                self.failures.append((path, error))
        self._write_index(target)

    def _add_entry(self, path: Path, target: Path, names: Names, mask: int) -> None:
        attributes, unchanged = Attributes.of(path.lstat()), target / names.unchanged(path.name)
        folder = self._folders[target]
        if path.is_dir() and not path.is_symlink():
            make_folder(unchanged)
            self._add_folder([path], [], unchanged, mask, True)
            folder.index.entries[path.name] = _entry(path.name, unchanged.name, FOLDER, attributes)
            return
        coded = names.coded(path.name)
        folder.attributes = folder.attributes.within(attributes.mode)
        self.jobs.append(
            Storing(path, target / coded if coded else None, unchanged, attributes, mask)
        )

    def _write_index(self, target: Path) -> None:
        index, attributes = self._folders[target].index, self._folders[target].attributes
        index.pending = [name for name in index.pending if name not in index.entries]
        mode = attributes.mode
        if os.path.lexists(target / INDEX):
            mode &= (target / INDEX).lstat().st_mode
        write_file(target / INDEX, index.to_bytes(), replace(attributes, mode=mode | 0o600))

    def record(self, job: Storing, result: Result) -> None:
        if "error" in result or not job.unchanged:
            return
        target = job.unchanged.parent
        entries, stored = self._folders[target].index.entries, Path(result["output"]).name
        earlier = entries.get(job.path.name)
        if earlier and earlier.stored != stored and earlier.kind != FOLDER:
            (target / earlier.stored).unlink(missing_ok=True)  # its replaced form
        content = result.get("sha256") or result.get("link", "")
        entries[job.path.name] = _entry(
            job.path.name, stored, result["kind"], job.attributes, content
        )

    def finish(self) -> None:
        for target in self._folders:
            self._write_index(target)
