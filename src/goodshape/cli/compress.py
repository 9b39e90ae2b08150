"""`goodshape compress`, `decompress` and `train-codec`."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from goodshape.cli.batch import exit_if_any_failed, expand, names_one_file, run_all
from goodshape.cli.common import Jobs, Json, Scheduler, print_columns, print_json
from goodshape.files import atomic_write, check_output

Images = Annotated[list[Path], Argument(help="PNG, TIFF, PGM, .npy or DICOM files, or folders.")]
Output = Annotated[Path, Option("--output", "-o", help="A folder, or for one input a file.")]
CodecModel = Annotated[Path | None, Option(help="A model from train-codec.")]
Force = Annotated[bool, Option("--force", help="Replace files that are in the output folder.")]


def _is_image(path: Path) -> bool:
    from goodshape.codec.images import SUFFIXES, is_dicom

    return path.suffix.lower() in SUFFIXES or (path.suffix != ".gsi" and is_dicom(path))


def _prepare(target: Path, inputs: list[Path | None], may_replace: bool) -> None:
    """A name that the user did not choose replaces nothing: it could be an original's."""
    if not may_replace and target.exists():
        raise ValueError(f"{target} exists already; --force replaces it.")
    check_output(target, inputs if target.exists() else ())


def _compress_one(
    path: Path, target: Path, threads: int, *, inputs: Any, may_replace: bool, **goal: Any
) -> dict[str, Any]:
    from goodshape.codec.encoder import encode
    from goodshape.codec.images import read_image

    _prepare(target, inputs, may_replace)
    source = read_image(path)
    encoded = encode(
        source.pixels, bits=source.bits, n_jobs=threads, metadata=source.metadata, **goal
    )
    with atomic_write(target) as file:
        file.write(encoded.content)
    measures = {"ratio": encoded.ratio, "psnr": encoded.psnr, "max_error": encoded.max_error}
    return {"output": str(target), "bytes": len(encoded.content)} | measures


def _targets(files: list[tuple[Path, Path]], folder: Path, suffix: str) -> list[tuple[Path, Path]]:
    """Where each file goes, with its folders made. Names that would clash keep their suffixes."""
    from goodshape.codec.images import SUFFIXES

    def bare(name: Path) -> Path:  # a DICOM file is often named by its UID, dots and all
        return name.with_suffix("") if name.suffix.lower() in (*SUFFIXES, ".gsi") else name

    counts = Counter(str(bare(name)).lower() for _, name in files)
    names = [bare(name) if counts[str(bare(name)).lower()] == 1 else name for _, name in files]
    if clashes := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Two inputs are named {clashes[0]}; give the folder that holds them both."
        )
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return [
        (path, folder / f"{name}{suffix}") for (path, _), name in zip(files, names, strict=True)
    ]


def compress(
    images: Images,
    output: Output,
    ratio: Annotated[float | None, Option(help="The pixels' bytes over the file's.")] = None,
    psnr: Annotated[float | None, Option(help="The least PSNR, in dB.")] = None,
    max_error: Annotated[int | None, Option(help="The most that any pixel may change.")] = None,
    model: CodecModel = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compress grey-scale images, losslessly unless a goal is given."""
    from goodshape.codec.arguments import check_goal
    from goodshape.codec.nets import load_nets

    check_goal(ratio, psnr, max_error)
    files, is_file = expand(images, _is_image), names_one_file(output, images)
    goal: dict[str, Any] = {
        "ratio": ratio,
        "psnr": psnr,
        "max_error": max_error,
        "model": load_nets(model),
    }
    work = partial(
        _compress_one, inputs=[*dict(files), model], may_replace=force or is_file, **goal
    )
    tasks = [(images[0], output)] if is_file else _targets(files, output, ".gsi")
    results = list(run_all(work, tasks, jobs, scheduler))
    if as_json:
        print_json(results)
    elif done := [each for each in results if "error" not in each]:
        rows = [
            (
                r["output"],
                f"{r['bytes']:,}",
                f"{r['ratio']:.2f}",
                f"{r['psnr']:.2f}",
                str(r["max_error"]),
            )
            for r in done
        ]
        print_columns([("file", "bytes", "ratio", "PSNR", "largest error"), *rows])
    exit_if_any_failed(results)


def _decompress_one(
    path: Path,
    target: Path,
    threads: int,
    *,
    suffix: str | None,
    inputs: Any,
    may_replace: bool,
    model: Any,
) -> dict[str, Any]:
    from goodshape.codec.container import unpack
    from goodshape.codec.decoder import decode
    from goodshape.codec.images import image_bytes, origin_of

    content = path.read_bytes()
    container = unpack(content)
    suffix = suffix or origin_of(container)[0]
    if target.suffix.lower() != suffix:
        target = target.with_name(target.name + suffix)
    _prepare(target, inputs, may_replace)
    image = image_bytes(decode(container, model, threads), suffix, container, len(content))
    with atomic_write(target) as file:
        file.write(image)
    return {"output": str(target)}


def decompress(
    files: Annotated[list[Path], Argument(help=".gsi files, or folders.")],
    output: Output,
    model: CodecModel = None,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Restore images: to the output file's format, or in a folder to their original ones."""
    from goodshape.codec.nets import load_nets

    found, is_file = (
        expand(files, lambda path: path.suffix.lower() == ".gsi"),
        names_one_file(output, files),
    )
    work = partial(
        _decompress_one,
        suffix=output.suffix.lower() if is_file else None,
        inputs=[*dict(found), model],
        may_replace=force or is_file,
        model=load_nets(model),
    )
    tasks = [(files[0], output)] if is_file else _targets(found, output, "")
    results = list(run_all(work, tasks, jobs, scheduler))
    if as_json:
        print_json(results)
    else:
        print(
            *(f"Wrote {each['output']}\n" for each in results if "error" not in each),
            sep="",
            end="",
        )
    exit_if_any_failed(results)


def train_codec(
    images: Images,
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")],
    examples: Annotated[float, Option(min=1e4, help="Examples for each network to see.")] = 3e7,
    fresh: Annotated[bool, Option("--fresh", help="Do not start from the shipped model.")] = False,
    jobs: Jobs = None,
) -> None:
    """Train the codec on your own kind of image. Keep the model: decompressing needs it."""
    from goodshape.codec.images import read_image
    from goodshape.codec.learning import train_nets
    from goodshape.codec.nets import shipped_nets
    from goodshape.runtime.monitor import Monitor

    paths, frames = list(dict(expand(images, _is_image))), []
    check_output(output, paths)
    if output.exists():
        raise ValueError(
            f"{output} exists, and files compressed with it could not be read without it."
        )
    for path in paths:
        try:
            pixels = read_image(path).pixels
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        frames += list(pixels.reshape(-1, *pixels.shape[-2:]))
    with (monitor := Monitor()).showing("Training", sys.stderr.isatty()):
        nets = train_nets(frames, examples, None if fresh else shipped_nets(), monitor, jobs)
    nets.save(output)
    print(f"Saved {output}, model {nets.identity.hex()}")
