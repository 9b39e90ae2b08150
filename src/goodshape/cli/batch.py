"""Running a command over many files, so that one bad file does not stop the rest."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from goodshape.cli.common import on_cluster, say, sentence
from goodshape.extras import MissingExtra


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
    is_file = bool(output.suffix) and not output.is_dir()
    if is_file and (len(paths) > 1 or paths[0].is_dir()):
        raise ValueError(f"For several files the output must be a folder, and {output} is not one.")
    return is_file


def _failed(path: Path, error: Exception) -> dict[str, Any]:
    return {"input": str(path), "error": sentence(error) or "There is not enough memory."}


def _said(result: dict[str, Any]) -> dict[str, Any]:
    if "error" in result:
        say(printable(f"Error: {result['input']}: {result['error']}"))
    return result


def printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


def reported(failures: Iterable[tuple[Path, Exception]]) -> list[dict[str, Any]]:
    return [_said(_failed(path, error)) for path, error in failures]


def _guarded(work: Callable[..., dict[str, Any]], job: Any, threads: int) -> dict[str, Any]:
    try:
        return {"input": str(job.path)} | work(job, threads)
    except (ValueError, OSError, MissingExtra, MemoryError) as error:
        return _failed(job.path, error)


def run_all(
    work: Callable[..., dict[str, Any]],
    jobs: Sequence[Any],
    n_jobs: int | None,
    scheduler: str | None,
) -> Iterator[dict[str, Any]]:
    """Call `work(job, threads)` for each job, on all cores. A failure is said, with `job.path`."""
    from joblib import Parallel, delayed

    from goodshape.runtime.executor import share_cores
    from goodshape.runtime.monitor import Monitor

    monitor, is_visible = Monitor(), sys.stderr.isatty() and len(jobs) > 1
    with on_cluster(scheduler), monitor.showing("Files", is_visible, len(jobs)):
        cores = share_cores(n_jobs, max(len(jobs), 1))
        calls = (delayed(_guarded)(work, job, cores.threads_each) for job in jobs)
        for result in Parallel(cores.n_jobs, prefer="threads", return_as="generator")(calls):
            monitor.advance(1)
            yield _said(result)


def exit_if_any_failed(results: list[dict[str, Any]]) -> None:
    if any("error" in result for result in results):
        raise typer.Exit(1)
