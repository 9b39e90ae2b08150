"""Rewriting a group without the members that have been stored anew elsewhere."""

from dataclasses import dataclass
from pathlib import Path

from goodshape.codec.archive.disk import Attributes, write_file
from goodshape.codec.archive.outcomes import Outcome
from goodshape.codec.archive.residues import pack_residues
from goodshape.codec.archive.versions import open_file
from goodshape.codec.archive.whole_files import WholeFiles, pack
from goodshape.codec.goals import encode
from goodshape.codec.model_file import Nets


@dataclass(frozen=True)
class Pruning:
    path: Path
    kept: frozenset[str]  # the members that the index still looks for in it


def _prune(job: Pruning, n_jobs: int, nets: Nets) -> None:
    """A lossy group stays whole, as coding its pixels again would add to their errors."""
    before = open_file(job.path, nets, n_jobs)
    if not isinstance(before, WholeFiles) or before.is_lossy or before.words is None:
        return
    places = [i for i, name in enumerate(before.members) if name in job.kept]
    members = [each for name, each in before.members.items() if name in job.kept]
    stream = encode(before.words[places], model=nets, n_jobs=n_jobs).content
    content = pack(members, pack_residues([before.residues[i] for i in places]), stream)
    after = WholeFiles(content, nets, n_jobs)
    if any(after.restored(name) != before.restored(name) for name in job.kept):
        raise ValueError("It could not be rewritten without its replaced slices, and is kept.")
    write_file(job.path, content, Attributes.of(job.path.stat()))


def prune(jobs: list[Pruning], n_jobs: int, *, nets: Nets) -> list[Outcome]:
    for job in jobs:
        _prune(job, n_jobs, nets)
    return [{} for _ in jobs]
