"""Putting files and links into an archive."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from goodshape.codec.archive.disk import (
    EVERYONE,
    Attributes,
    check_free,
    copy_file,
    digest_of,
    is_plain_file,
    write_file,
    write_link,
)
from goodshape.codec.archive.index import CARRIED, IMAGE, LINK
from goodshape.codec.archive.names import suffix_for
from goodshape.codec.archive.outcomes import FAILURES, Outcome, Result, attempt
from goodshape.codec.archive.packing import (
    NotKept,
    Part,
    Settings,
    pack_parts,
    pack_unchanged,
    split,
)
from goodshape.codec.archive.versions import open_file
from goodshape.codec.archive.whole_files import WholeFiles
from goodshape.codec.encoder import Encoded
from goodshape.codec.images import read_image


@dataclass(frozen=True)
class Storing:
    path: Path
    coded: Path | None  # where it goes if it is coded
    unchanged: Path | None  # where it goes otherwise; None for a file that the user named
    attributes: Attributes
    mask: int = EVERYONE  # the permissions of those who can reach it
    earlier_group: Path | None = None  # the group that holds it already
    group: Path | None = None  # the group that it is to join

    @property
    def stored_attributes(self) -> Attributes:
        return self.attributes.within(self.mask)


def _result(kind: str, target: Path, encoded: Encoded | None = None, **more: Any) -> Result:
    measures = {"ratio": 1.0, "psnr": math.inf, "max_error": 0}
    if encoded:
        measures = {"ratio": encoded.ratio, "psnr": encoded.psnr, "max_error": encoded.max_error}
    return {"output": str(target), "kind": kind, "bytes": target.lstat().st_size} | measures | more


def _portion(result: Result, names: list[str], name: str) -> Result:
    """One member's result, from its group's. The members' bytes add up to the group's."""
    n_bytes = (result["bytes"] + names.index(name)) // len(names)
    return result | {"bytes": n_bytes, "group_size": len(names)}


def _done_before(job: Storing, settings: Settings) -> Result | None:
    """A file takes its place only after any proof, so its checksums are enough here."""
    coded, name = (job.earlier_group, job.path.name) if job.earlier_group else (job.coded, "")
    if coded and is_plain_file(coded):
        with suppress(ValueError):
            opened = open_file(coded, settings.nets, 1)
            has_model = not opened.stream or opened.stream.header.model == settings.nets.identity
            if isinstance(opened, WholeFiles) and has_model:
                member = opened.member(name)
                if (member.sha256, member.goal) == (digest_of(job.path), settings.goal):
                    done = _result(IMAGE, coded, skipped=True)
                    done |= dict.fromkeys(("ratio", "psnr", "max_error"))
                    return _portion(done, list(opened.members), name) if name else done
    if job.unchanged and is_plain_file(job.unchanged):
        digest = digest_of(job.path)
        if digest == digest_of(job.unchanged):
            return _result(CARRIED, job.unchanged, skipped=True, sha256=digest)
    return None


def _pack(job: Storing, settings: Settings, n_jobs: int) -> tuple[Path, Encoded, Result]:
    source = read_image(job.path)
    if job.coded is None:
        raise ValueError("Its name with .gsi is taken, or too long.")
    suffix, notes = suffix_for(job.path, job.coded, source.kind), {}
    try:
        encoded = pack_parts([split(source, settings, suffix=suffix)], settings, n_jobs)
    except NotKept as error:
        if job.unchanged:
            raise
        encoded, notes = pack_unchanged(source, suffix, settings), {"reason": str(error)}
    if not job.unchanged and encoded.ratio < settings.goal.get("ratio", 0):
        raise ValueError("That ratio is out of reach, as this file can only be kept exactly.")
    return job.coded, encoded, notes


def _write(target: Path, content: bytes, attributes: Attributes, settings: Settings) -> None:
    write_file(target, content, attributes)
    if settings.verifies and target.read_bytes() != content:
        raise ValueError(f"{target} does not read back as it was written.")


def _store_alone(job: Storing, n_jobs: int, settings: Settings, may_replace: bool) -> Result:
    attributes = job.stored_attributes
    if job.unchanged and job.path.is_symlink():
        link = os.readlink(job.path)  # noqa: PTH115 (Path would tidy it)
        for target in filter(None, (job.earlier_group, job.coded)):  # it may have been an image
            check_free(target, may_replace)
        write_link(job.unchanged, link, attributes.mtime_ns, may_replace)
        return _result(LINK, job.unchanged, link=link)
    if not job.path.is_file():
        raise ValueError("This is not a file, a folder or a link, so it cannot be archived.")
    if not may_replace and (done := _done_before(job, settings)):
        if "group_size" not in done:
            attributes.within(EVERYONE).apply(Path(done["output"]))
        return done
    for target in filter(None, (job.earlier_group, job.coded, job.unchanged)):
        check_free(target, may_replace)
    try:
        target, encoded, notes = _pack(job, settings, n_jobs)
    except ValueError as error:
        if not job.unchanged:
            raise
        digest = digest_of(job.path)
        copy_file(job.path, job.unchanged, attributes, digest if settings.verifies else None)
        return _result(CARRIED, job.unchanged, sha256=digest, reason=" ".join(str(error).split()))
    _write(target, encoded.content, attributes, settings)
    return _result(IMAGE, target, encoded, **notes)


def _parts(jobs: list[Storing], settings: Settings) -> dict[Storing, Part]:
    """Those that can be coded together."""
    parts = {}
    for job in jobs:
        with suppress(*FAILURES):
            part = split(read_image(job.path), settings, name=job.path.name)
            if part.words.ndim == 2 and (part.member.is_plain or not settings.goal):
                parts[job] = part
    return parts


def _store_group(jobs: list[Storing], n_jobs: int, settings: Settings) -> dict[Storing, Result]:
    """A slice that is left out of the results is still to be stored."""
    target = jobs[0].group
    if not target or len(parts := _parts(jobs, settings)) < 2:
        return {}
    try:
        encoded = pack_parts(list(parts.values()), settings, n_jobs)
    except ValueError:
        return {}
    attributes = reduce(Attributes.shared_with, (job.stored_attributes for job in parts))
    _write(target, encoded.content, attributes, settings)
    result, names = _result(IMAGE, target, encoded), [job.path.name for job in parts]
    return {job: _portion(result, names, job.path.name) for job in parts}


def store(
    jobs: list[Storing], n_jobs: int, *, settings: Settings, may_replace: bool
) -> list[Outcome]:
    """One file, or the slices of one group."""
    grouped = _store_group(jobs, n_jobs, settings)
    return [
        grouped.get(job) or attempt(_store_alone, job, n_jobs, settings, may_replace)
        for job in jobs
    ]
