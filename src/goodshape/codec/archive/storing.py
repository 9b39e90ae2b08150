"""Putting one file or link into an archive."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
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
from goodshape.codec.archive.format2 import Format2
from goodshape.codec.archive.index import CARRIED, IMAGE, LINK
from goodshape.codec.archive.names import suffix_for
from goodshape.codec.archive.packing import NotKept, Settings, pack_image, pack_unchanged
from goodshape.codec.archive.versions import open_file
from goodshape.codec.encoder import Encoded
from goodshape.codec.images import read_image

Result = dict[str, Any]


@dataclass(frozen=True)
class Storing:
    path: Path
    coded: Path | None  # where it goes if it is coded
    unchanged: Path | None  # where it goes otherwise; None for a file that the user named
    attributes: Attributes
    mask: int = EVERYONE  # the permissions of those who can reach it


def _result(kind: str, target: Path, encoded: Encoded | None = None, **more: Any) -> Result:
    measures = {"ratio": 1.0, "psnr": math.inf, "max_error": 0}
    if encoded:
        measures = {"ratio": encoded.ratio, "psnr": encoded.psnr, "max_error": encoded.max_error}
    return {"output": str(target), "kind": kind, "bytes": target.lstat().st_size} | measures | more


def _done_before(job: Storing, settings: Settings) -> Result | None:
    """A file takes its place only after any proof, so its checksums are enough here."""
    if job.coded and is_plain_file(job.coded):
        with suppress(ValueError):
            opened = open_file(job.coded, settings.nets, 1)
            has_model = not opened.stream or opened.stream.header.model == settings.nets.identity
            if isinstance(opened, Format2) and has_model:
                member = opened.member
                if (member.sha256, member.goal) == (digest_of(job.path), settings.goal):
                    unknown = dict.fromkeys(("ratio", "psnr", "max_error"))
                    return _result(IMAGE, job.coded, skipped=True) | unknown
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
        encoded = pack_image(source, suffix, settings, n_jobs)
    except NotKept as error:
        if job.unchanged:
            raise
        encoded, notes = pack_unchanged(source, suffix, settings), {"reason": str(error)}
    if not job.unchanged and encoded.ratio < settings.goal.get("ratio", 0):
        raise ValueError("That ratio is out of reach, as this file can only be kept exactly.")
    return job.coded, encoded, notes


def store(job: Storing, n_jobs: int, *, settings: Settings, may_replace: bool) -> Result:
    attributes = job.attributes.within(job.mask)
    if job.unchanged and job.path.is_symlink():
        link = os.readlink(job.path)  # noqa: PTH115 (Path would tidy it)
        if job.coded:  # it may have been an image before
            check_free(job.coded, may_replace)
        write_link(job.unchanged, link, attributes.mtime_ns, may_replace)
        return _result(LINK, job.unchanged, link=link)
    if not job.path.is_file():
        raise ValueError("This is not a file, a folder or a link, so it cannot be archived.")
    if not may_replace and (done := _done_before(job, settings)):
        attributes.within(EVERYONE).apply(Path(done["output"]))
        return done
    for target in filter(None, (job.coded, job.unchanged)):
        check_free(target, may_replace)
    try:
        target, encoded, notes = _pack(job, settings, n_jobs)
    except ValueError as error:
        if not job.unchanged:
            raise
        digest = digest_of(job.path)
        copy_file(job.path, job.unchanged, attributes, digest if settings.verifies else None)
        return _result(CARRIED, job.unchanged, sha256=digest, reason=" ".join(str(error).split()))
    write_file(target, encoded.content, attributes)
    if settings.verifies and target.read_bytes() != encoded.content:
        raise ValueError(f"{target} does not read back as it was written.")
    return _result(IMAGE, target, encoded, **notes)
