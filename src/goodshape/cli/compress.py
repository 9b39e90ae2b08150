"""`goodshape compress`, `decompress`, `verify` and `train-codec`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from goodshape.cli.batch import (
    exit_if_any_failed,
    expand,
    names_one_file,
    reported,
    run_all,
)
from goodshape.cli.common import Jobs, Json, Scheduler, print_columns, print_json, say
from goodshape.cli.streams import progress
from goodshape.files import CODEC_MODEL, GSI, OutputKind, check_output

if TYPE_CHECKING:
    from goodshape.codec.archive.listing import Listing

Images = Annotated[list[Path], Argument(help="PNG, TIFF, PGM, .npy or DICOM files, or folders.")]
Archives = Annotated[list[Path], Argument(help=".gsi files, or folders.")]
Output = Annotated[Path, Option("--output", "-o", help="A folder, or for one input a file.")]
CodecModel = Annotated[Path | None, Option(help="A model from train-codec.")]
Force = Annotated[bool, Option("--force", help="Replace files that are in the output folder.")]


def _placed(paths: list[Path], scheduler: str | None) -> list[Path]:
    """A cluster's workers have their own working folders."""
    return [path.absolute() for path in paths] if scheduler else paths


def _check_gsi_output(output: Path, inputs: list[Path | None], force: bool) -> None:
    from goodshape.codec.container import MAGIC

    check_output(output, inputs, GSI)
    if output.exists() and not force:
        with output.open("rb") as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                raise ValueError(f"{output} exists and is not a .gsi file; --force replaces it.")


def _tally(results: list[dict[str, Any]]) -> str:
    labels = {"image": "images", "carried": "carried unchanged", "link": "links"}
    counts = Counter(
        "failed"
        if "error" in each
        else "done before"
        if each.get("skipped")
        else labels.get("carried" if "reason" in each else each["kind"], "folders")
        for each in results
    )
    return ", ".join(f"{label}: {count:,}" for label, count in counts.items()) or "nothing"


def _print_coded(results: list[dict[str, Any]]) -> None:
    coded = [r for r in results if r.get("kind") == "image" and not r.get("skipped")]
    sizes: Counter[str] = Counter()
    for each in coded:
        sizes[each["output"]] += each["bytes"]
    rows = [
        (
            r["output"],
            f"{sizes[r['output']]:,}",
            f"{r['ratio']:.2f}",
            f"{r['psnr']:.2f}",
            str(r["max_error"]),
        )
        for r in {each["output"]: each for each in coded}.values()
    ]
    if rows:
        print_columns([("file", "bytes", "ratio", "PSNR", "largest error"), *rows])
    for reason, count in Counter(r["reason"] for r in results if "reason" in r).items():
        say(f"Carried {count:,} unchanged: {reason}")
    say(f"In all, {_tally(results)}.")


def compress(
    images: Images,
    output: Output,
    ratio: Annotated[float | None, Option(help="The pixels' bytes over the file's.")] = None,
    psnr: Annotated[float | None, Option(help="The least PSNR, in dB.")] = None,
    max_error: Annotated[int | None, Option(help="The most that any pixel may change.")] = None,
    model: CodecModel = None,
    verify: Annotated[bool, Option(help="Restore each file, and compare with its source.")] = True,
    separate: Annotated[
        bool, Option("--separate", help="Give each slice of a DICOM series its own .gsi file.")
    ] = False,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compress grey-scale images or whole folders, losslessly unless a goal is given."""
    from goodshape.codec.archive.disk import Attributes
    from goodshape.codec.archive.folders import ArchivePlan
    from goodshape.codec.archive.packing import Settings
    from goodshape.codec.archive.pruning import prune
    from goodshape.codec.archive.storing import Storing, store
    from goodshape.codec.arguments import check_goal
    from goodshape.codec.model_file import load_nets

    check_goal(ratio, psnr, max_error)
    goals = {"ratio": ratio, "psnr": psnr, "max_error": max_error}
    settings = Settings(load_nets(model), {key: x for key, x in goals.items() if x}, verify)
    output, *images = _placed([output, *images], scheduler)
    plan = ArchivePlan(output, force, settings.allows_groups and not separate)
    if is_file := names_one_file(output, images):
        _check_gsi_output(output, [images[0], model], force)
        target = output.resolve() if output.is_symlink() else output
        plan.batches.append(
            [Storing(images[0], target, None, Attributes.between(images[0], output))]
        )
    else:
        plan.add(images)
    results = reported(plan.failures)
    work = partial(store, settings=settings, may_replace=force or is_file)
    try:
        for job, result in run_all(work, plan.batches, jobs, scheduler):
            plan.record(job, result)
            results.append(result)
    finally:
        plan.finish()
    prunings = [[each] for each in plan.prunings()]
    pruned = run_all(partial(prune, nets=settings.nets), prunings, jobs, scheduler)
    results += [result for _, result in pruned if "error" in result]
    (print_json if as_json else _print_coded)(results)
    exit_if_any_failed(results)


def _list_archives(paths: list[Path], root: Path, only: list[str] | None = None) -> "Listing":
    from goodshape.codec.archive.listing import Listing

    (listing := Listing(root, only or [])).add(paths)
    if listing.unmatched:
        reported(listing.failures)
        raise ValueError(f"Nothing in the archive matches --only {listing.unmatched[0]}.")
    if listing.n_skipped:
        say(f"Skipped {listing.n_skipped:,} files that are no part of an archive.")
    if not (listing.items or listing.failures or listing.root_attributes):
        raise ValueError(f"There is no file to work on in {', '.join(map(str, paths))}.")
    return listing


def decompress(
    files: Archives,
    output: Output,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Restore just this name, path or glob pattern. Repeatable."),
    ] = None,
    model: CodecModel = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Restore files and folders as they were, or one image in the output file's format."""
    from goodshape.codec.archive.disk import Attributes
    from goodshape.codec.archive.index import IMAGE
    from goodshape.codec.archive.listing import Item, by_file
    from goodshape.codec.archive.restoring import Destination, convert, for_each, restore
    from goodshape.codec.images.export import SUFFIXES
    from goodshape.codec.model_file import load_nets

    nets, (output, *files) = load_nets(model), _placed([output, *files], scheduler)
    if names_one_file(output, files):
        if only:
            raise ValueError(f"With --only the output must be a folder, and {output} is not one.")
        image = OutputKind(SUFFIXES, f"an image's name must end in one of {', '.join(SUFFIXES)}")
        check_output(output, [files[0], model], image)
        item = Item(files[0], output, IMAGE, Attributes.between(files[0], output))
        work = partial(for_each, convert, nets=nets)
        results = [result for _, result in run_all(work, [[item]], jobs, scheduler)]
    else:
        destination = Destination(_list_archives(files, output, only))
        work = partial(for_each, partial(restore, may_replace=force), nets=nets)
        results = [
            result for _, result in run_all(work, by_file(destination.jobs), jobs, scheduler)
        ]
        destination.finish()
        results += reported(destination.failures)
    if as_json:
        print_json(results)
    else:
        for each in results:
            if "error" not in each and not each.get("skipped"):
                print(f"Wrote {each['output']}")
        say(f"In all, {_tally(results)}.")
    exit_if_any_failed(results)


def verify(
    archives: Archives,
    against: Annotated[
        Path | None, Option(help="The original folder or file, to compare with.", exists=True)
    ] = None,
    model: CodecModel = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Check that an archive can be restored, without writing anything."""
    from dataclasses import replace

    from goodshape.codec.archive.listing import by_file
    from goodshape.codec.archive.restoring import check, for_each, left_out
    from goodshape.codec.model_file import load_nets

    root, *archives = _placed([against or archives[0], *archives], scheduler)
    listing = _list_archives(archives, root)
    items = list(listing.items.values())
    if against and against.is_file():
        if len(archives) > 1 or archives[0].is_dir():
            raise ValueError(f"For several files --against must be a folder; {against} is not.")
        items = [replace(item, target=root) for item in items if item.member in ("", root.name)]
        if not (items or listing.failures):
            raise ValueError(f"{archives[0]} holds no file named {root.name}.")
    elif against and any(map(Path.is_dir, archives)):
        listing.failures += left_out(listing, archives)
    work = partial(for_each, partial(check, has_original=bool(against)), nets=load_nets(model))
    results = reported(listing.failures)
    results += [result for _, result in run_all(work, by_file(items), jobs, scheduler)]
    if as_json:
        print_json(results)
    else:
        print(f"Checked {_tally(results)}.")
    exit_if_any_failed(results)


def train_codec(
    images: Images,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")],
    examples: Annotated[float, Option(min=1e4, help="Examples for each network to see.")] = 3e7,
    fresh: Annotated[bool, Option("--fresh", help="Do not start from the shipped model.")] = False,
    jobs: Jobs = None,
) -> None:
    """Train the codec on your own kind of image. Keep the model: decompressing needs it."""
    import numpy as np

    from goodshape.codec.archive.series import find_groups
    from goodshape.codec.images import is_image, read_image
    from goodshape.codec.training.rounds import train_nets
    from goodshape.runtime.monitor import Monitor

    paths, scans = expand(images, is_image), {}
    check_output(output, paths, CODEC_MODEL)
    if output.exists():
        raise ValueError(
            f"{output} exists, and files compressed with it could not be read without it."
        )
    for path in paths:
        try:
            pixels = read_image(path).pixels
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        scans[path] = pixels.reshape(-1, *pixels.shape[-2:])
    for group in find_groups(paths):
        scans[group[0]] = np.concatenate([scans.pop(path) for path in group])
    with progress(monitor := Monitor(), "Training"):
        nets = train_nets(list(scans.values()), examples, fresh, monitor, jobs)
    nets.save(output)
    print(f"Saved {output}, model {nets.identity.hex()}")
