"""Running a command over many files, so that one bad file does not stop the rest."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

from goodshape.cli.common import on_cluster, say, sentence
from goodshape.extras import MissingExtra


def expand(paths: list[Path], belongs: Callable[[Path], bool]) -> list[tuple[Path, Path]]:
    """Each file with its name relative to the folder that it was found in, at any depth."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append((path, Path(path.name)))
            continue
        inside = [
            each
            for each in sorted(path.rglob("*"))
            if each.is_file() and not each.name.startswith(".")
        ]
        found = [each for each in inside if belongs(each)]
        if len(found) < len(inside):
            say(f"Skipped {len(inside) - len(found):,} files of other kinds in {path}.")
        files += [(each, each.relative_to(path)) for each in found]
    if not files:
        raise ValueError(f"There is no file to work on in {', '.join(map(str, paths))}.")
    return list(dict(files).items())


def names_one_file(output: Path, paths: list[Path]) -> bool:
    is_file = bool(output.suffix) and not output.is_dir()
    if is_file and (len(paths) > 1 or paths[0].is_dir()):
        raise ValueError(f"For several files the output must be a folder, and {output} is not one.")
    return is_file


def _guarded(work: Callable[..., dict[str, Any]], path: Path, *arguments: Any) -> dict[str, Any]:
    try:
        return {"input": str(path)} | work(path, *arguments)
    except (ValueError, OSError, MissingExtra) as error:
        return {"input": str(path), "error": sentence(error)}


def run_all(
    work: Callable[..., dict[str, Any]],
    jobs: list[tuple[Any, ...]],
    n_jobs: int | None,
    scheduler: str | None,
) -> Iterator[dict[str, Any]]:
    """Call `work(*job, threads)` for each job, on all cores. A failure is said, as "error"."""
    from joblib import Parallel, delayed

    from goodshape.runtime.executor import share_cores
    from goodshape.runtime.monitor import Monitor

    monitor, is_visible = Monitor(), sys.stderr.isatty() and len(jobs) > 1
    if scheduler:  # workers have their own working folders
        jobs = [tuple(path.absolute() for path in job) for job in jobs]
    with on_cluster(scheduler), monitor.showing("Images", is_visible, len(jobs)):
        cores = share_cores(n_jobs, len(jobs))
        calls = (delayed(_guarded)(work, *job, cores.threads_each) for job in jobs)
        for result in Parallel(cores.n_jobs, prefer="threads", return_as="generator")(calls):
            monitor.advance(1)
            if "error" in result:
                say(f"Error: {result['input']}: {result['error']}")
            yield result


def exit_if_any_failed(results: list[dict[str, Any]]) -> None:
    if any("error" in result for result in results):
        raise typer.Exit(1)
