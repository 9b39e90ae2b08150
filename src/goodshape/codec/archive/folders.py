"""Laying out an archive for files and folders, and keeping its indexes."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from goodshape.codec.archive.disk import (
    EVERYONE,
    OWNER,
    Attributes,
    check_free,
    digest_of,
    is_plain_file,
    make_folder,
    write_file,
)
from goodshape.codec.archive.index import FOLDER, IMAGE, INDEX, Entry, Index, read_index
from goodshape.codec.archive.names import Names, is_gsi
from goodshape.codec.archive.outcomes import Result
from goodshape.codec.archive.pruning import Pruning
from goodshape.codec.archive.series import find_groups
from goodshape.codec.archive.storing import Storing
from goodshape.codec.archive.versions import open_file
from goodshape.codec.archive.whole_files import WholeFiles
from goodshape.codec.model_file import shipped_nets
from goodshape.files import check_output

Failure = tuple[Path, Exception]


def _entry(name: str, stored: str, kind: str, attributes: Attributes, content: str = "") -> Entry:
    return Entry(name, stored, kind, attributes.mode, attributes.mtime_ns, content)


def _has_originals(folder: Path) -> bool:
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != INDEX)
    return not (folder / INDEX).exists() and not all(is_gsi(each.name) for each in files)


def _group_holding(name: str, index: Index, target: Path) -> Path | None:
    entry = index.entries.get(name)
    is_held = entry and entry.is_grouped and os.path.lexists(target / entry.stored)
    return target / entry.stored if entry and is_held else None


def _unlisted_members(index: Index, sources: list[Path], target: Path) -> list[Entry]:
    """Entries for the groups that an interrupted run wrote, and did not get to list."""
    originals, entries = {each.name: each for each in sources}, []
    known = {*originals, *(each.stored for each in index.entries.values())}
    for path in sorted(target.iterdir()):
        if path.name in known or not is_gsi(path.name) or not is_plain_file(path):
            continue
        with suppress(ValueError, OSError):
            opened, attributes = open_file(path, shipped_nets(), 1), Attributes.of(path.stat())
            if isinstance(opened, WholeFiles) and opened.is_group:
                entries += [
                    replace(_entry(name, path.name, IMAGE, attributes), is_grouped=True)
                    for name, member in opened.members.items()
                    if name not in index.entries
                    or (
                        name in originals
                        and is_plain_file(originals[name])
                        and digest_of(originals[name]) == member.sha256
                    )
                ]
    return entries


@dataclass
class _Folder:
    index: Index
    attributes: Attributes  # for the index, which is as private as anything that it lists
    superseded: set[str] = field(default_factory=set)  # to delete, once no entry needs them

    def enter(self, entry: Entry) -> None:
        earlier = self.index.entries.get(entry.name)
        if earlier and earlier.kind != FOLDER and earlier.stored != entry.stored:
            self.superseded.add(earlier.stored)
        self.index.entries[entry.name] = entry


@dataclass
class ArchivePlan:
    """Making a plan makes the archive's folders, with indexes that list its files as pending."""

    output: Path
    may_replace: bool
    makes_groups: bool
    batches: list[list[Storing]] = field(default_factory=list)  # each one file, or one group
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
        found = _unlisted_members(index, inside, target) if sources else []
        names = Names([each.name for each in (*named, *inside)], [*index.entries.values(), *found])
        for path in named:
            try:
                if group := _group_holding(path.name, index, target):
                    raise ValueError(f"{group} holds a file of that name; compress its folder.")
                attributes, coded = Attributes.of(path.stat()), names.coded(path.name)
                if coded and (target / coded).exists():
                    check_output(target / coded, named)
                job = Storing(path, target / coded if coded else None, None, attributes)
                self.batches.append([job])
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
        for entry in found:
            folder.enter(entry)
        jobs = []
        for path in inside:
            try:
                if path.is_dir() and not path.is_symlink():
                    self._add_subfolder(path, target, names, mask)
                else:
                    jobs.append(self._job(path, target, names, mask))
            except (ValueError, OSError) as error:
                self.failures.append((path, error))
        self._add_jobs(jobs, target, names)
        self._write_index(target)

    def _add_subfolder(self, path: Path, target: Path, names: Names, mask: int) -> None:
        attributes, unchanged = Attributes.of(path.lstat()), target / names.unchanged(path.name)
        folder = self._folders[target]
        if group := _group_holding(path.name, folder.index, target):
            check_free(group, self.may_replace)
        make_folder(unchanged)
        self._add_folder([path], [], unchanged, mask, True)
        folder.index.entries[path.name] = _entry(path.name, unchanged.name, FOLDER, attributes)

    def _job(self, path: Path, target: Path, names: Names, mask: int) -> Storing:
        attributes, unchanged = Attributes.of(path.lstat()), target / names.unchanged(path.name)
        folder, coded = self._folders[target], names.coded(path.name)
        folder.attributes = folder.attributes.within(attributes.mode)
        group = _group_holding(path.name, folder.index, target)
        return Storing(path, target / coded if coded else None, unchanged, attributes, mask, group)

    def _may_join_group(self, job: Storing, index: Index) -> bool:
        """What is stored already stays where it is, unless it is listed and to be replaced."""
        places = filter(None, (job.earlier_group, job.coded, job.unchanged))
        is_replaced = self.may_replace and job.path.name in index.entries
        return is_plain_file(job.path) and (is_replaced or not any(map(os.path.lexists, places)))

    def _add_jobs(self, jobs: list[Storing], target: Path, names: Names) -> None:
        alone, index = {job.path: job for job in jobs}, self._folders[target].index
        if self.makes_groups:
            for paths in find_groups(job.path for job in jobs if self._may_join_group(job, index)):
                group = target / names.group(paths[0].name, target)
                self.batches.append([replace(alone.pop(path), group=group) for path in paths])
        self.batches += ([job] for job in alone.values())

    def _write_index(self, target: Path) -> None:
        folder = self._folders[target]
        index, attributes = folder.index, folder.attributes
        index.pending = [name for name in index.pending if name not in index.entries]
        mode = attributes.mode
        if os.path.lexists(target / INDEX):
            mode &= (target / INDEX).lstat().st_mode
        write_file(target / INDEX, index.to_bytes(), replace(attributes, mode=mode | 0o600))
        for name in folder.superseded - {each.stored for each in index.entries.values()}:
            (target / name).unlink(missing_ok=True)
            folder.superseded.remove(name)

    def record(self, job: Storing, result: Result) -> None:
        if "error" in result or not job.unchanged:
            return
        output, is_grouped = Path(result["output"]), "group_size" in result
        if is_grouped and result.get("skipped"):  # here, as its members are checked side by side
            Attributes.of(output.stat()).shared_with(job.stored_attributes).apply(output)
        content = result.get("sha256") or result.get("link", "")
        entry = _entry(job.path.name, output.name, result["kind"], job.attributes, content)
        self._folders[job.unchanged.parent].enter(replace(entry, is_grouped=is_grouped))

    def prunings(self) -> Iterator[Pruning]:
        """For the groups that were replaced in part, and hold the only copy of something else."""
        for target, folder in self._folders.items():
            grouped = [each for each in folder.index.entries.values() if each.is_grouped]
            for stored in sorted(folder.superseded):
                kept = frozenset(each.name for each in grouped if each.stored == stored)
                if kept and is_plain_file(target / stored):
                    yield Pruning(target / stored, kept)

    def finish(self) -> None:
        for target in self._folders:
            self._write_index(target)
