"""Running a command over many files, so that one bad file does not stop the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import typer

from goodshape.cli.common import on_cluster, say, sentence
from goodshape.cli.streams import progress
from goodshape.files import resolved


def expand(paths: list[Path], belongs: Callable[[Path], bool]) -> list[Path]:
    """The files that are named, and those that belong from the folders, at any depth."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = [
            each
            for each in sorted(path.rglob("*"))
            if each.is_file() and not each.name.startswith(".")
        ]
        found = [each for each in inside if belongs(each)]
        if len(found) < len(inside):
            say(f"Skipped {len(inside) - len(found):,} files of other kinds in {path}.")
        files += found
    if not files:
        raise ValueError(f"There is no file to work on in {', '.join(map(str, paths))}.")
    return list(dict.fromkeys(files))


def names_one_file(output: Path, paths: list[Path]) -> bool:
    is_folder = resolved(output).is_dir()
    is_file = bool(output.suffix) and not is_folder
    if is_file and (len(paths) > 1 or paths[0].is_dir()):
        raise ValueError(f"For several files the output must be a folder, and {output} is not one.")
    return is_file


def _failed(path: Path, error: Exception) -> dict[str, Any]:
    return {"input": str(path), "error": sentence(error) or "There is not enough memory."}


def _said(result: dict[str, Any]) -> dict[str, Any]:
    if "error" in result:
        parts = (result[key] for key in ("input", "member", "error") if key in result)
        say(f"Error: {': '.join(parts)}")
    return result


def reported(failures: Iterable[tuple[Path, Exception]]) -> list[dict[str, Any]]:
    return [_said(_failed(path, error)) for path, error in failures]


def _report(job: Any, outcome: dict[str, Any] | Exception) -> dict[str, Any]:
    """A job that is one member of a file is named as well as the file."""
    result = _failed(job.path, outcome) if isinstance(outcome, Exception) else outcome
    member = getattr(job, "member", "")
    return {"input": str(job.path)} | ({"member": member} if member else {}) | result


def _guarded(
    work: Callable[..., list[Any]], batch: list[Any], threads: int
) -> list[dict[str, Any]]:
    from goodshape.codec.archive.outcomes import FAILURES

    try:
        outcomes = work(batch, threads)
    except FAILURES as error:
        outcomes = [error] * len(batch)
    return [_report(job, outcome) for job, outcome in zip(batch, outcomes, strict=True)]


def run_all(
    work: Callable[..., list[Any]],
    batches: Sequence[list[Any]],
    n_jobs: int | None,
    scheduler: str | None,
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each job with its result, on all cores. A failure is said, with `job.path`.

    `work(batch, threads)` gives a result or an error for each job of the batch.
    """
    from joblib import Parallel, delayed

    from goodshape.runtime.executor import share_cores
    from goodshape.runtime.monitor import Monitor

    monitor, total = Monitor(), sum(map(len, batches))
    # Apart, so that a lone group gets every core even if a small file lies beside it.
    groups, singles = [b for b in batches if len(b) > 1], [b for b in batches if len(b) == 1]
    with on_cluster(scheduler), progress(monitor, "Files", total) if total > 1 else nullcontext():
        for stage in filter(None, (groups, singles)):
            cores = share_cores(n_jobs, len(stage))
            calls = (delayed(_guarded)(work, batch, cores.threads_each) for batch in stage)
            done = Parallel(cores.n_jobs, prefer="threads", return_as="generator")(calls)
            for batch, results in zip(stage, done, strict=True):
                monitor.advance(len(batch))
                yield from zip(batch, map(_said, results), strict=True)


def exit_if_any_failed(results: list[dict[str, Any]]) -> None:
    if any("error" in result for result in results):
        raise typer.Exit(1)
