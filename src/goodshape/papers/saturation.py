"""The 1996 paper's Table 1 and Figs. 1 to 6."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from goodshape.arrays import Array
from goodshape.diagnosis.saturation import entropy, grid_counts
from goodshape.estimators.autoencoder import Autoencoder
from goodshape.files import atomic_write
from goodshape.papers import cells
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import workers

N_TRAINING_IMAGES = 4
N_TRAININGS = 4  # for the progress bar
PAPER = {
    "without repulsion": (16.85, 21.52),
    "with repulsion": (10.54, 14.94),
    "JPEG": (10.81, 13.95),
}
FILES = ("without_repulsion.cells", "with_repulsion.cells")


@dataclass(frozen=True)
class Line:
    """Means over some images. Errors are mean squares, in grey levels."""

    method: str
    images: str
    ratio: float  # with the decoder shared
    ratio_with_weights: float
    error: float  # with the best decoder that the method has
    error_without_neighbours: float = np.nan
    entropy: float = np.nan  # of the codes on a 16 × 16 grid, in bits


def _error(image: Array, decoded: Array) -> float:
    return float(np.mean((image.astype(float) - decoded) ** 2))


def _spread(codes: Array) -> float:
    return entropy(grid_counts(*codes.reshape(2, -1) / 255))


def _jpeg(image: Array, size: float) -> tuple[int, Array]:
    """The JPEG whose size is nearest to `size`."""

    def encoded(quality: int) -> bytes:
        Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        return file.getvalue()

    content = min(map(encoded, range(1, 101)), key=lambda each: abs(len(each) - size))
    return len(content), np.asarray(Image.open(io.BytesIO(content)))


def _paper_row(scheme: cells.Scheme, image: Array) -> tuple[float, ...]:
    codes = scheme.codes(image)
    shared, whole = cells.pack(codes, image.shape), cells.pack(codes, image.shape, scheme.decoder)
    errors = (
        _error(image, cells.decompress(whole)),
        _error(image, scheme.plain_decoding(codes, image.shape)),
    )
    return image.size / len(shared), image.size / len(whole), *errors, _spread(codes)


def _our_row(model: Autoencoder, image: Array) -> tuple[float, ...]:
    content = cells.pack(
        cells.to_bytes(model.transform(cells.to_cells(image)).T, image.shape), image.shape
    )
    codes = cells.unpack(content)[0]
    error = _error(
        image, cells.from_cells(model.inverse_transform(codes.reshape(2, -1).T / 255), image.shape)
    )
    weights = (
        4
        * model.model_.leading.network.after(
            model.model_.code_layer or 0, model.model_.leading.members[0]
        )[0].n_weights
    )
    return (
        image.size / len(content),
        image.size / (len(content) + weights),
        error,
        error,
        _spread(codes),
    )


def _figures(image: Array, codes: list[Array], decoded: list[Array]) -> Figure:
    figure = Figure((13, 8.6), dpi=110, layout="constrained")
    panels = list(figure.subplots(2, 3).flat)
    for number, (axes, each, name) in enumerate(zip(panels, codes, PAPER, strict=False), 1):
        axes.plot(*each[:, :: 1 + each.shape[1] // 20_000] / 255, ".", markersize=1, alpha=0.4)
        axes.set(title=f"Fig. {number}: codes {name}", xlim=(0, 1), ylim=(0, 1), aspect=1)
    panels[2].imshow(image, cmap="gray", vmin=0, vmax=255)
    panels[2].set(title="Fig. 3: original", xticks=[], yticks=[])
    for number, (axes, each, name) in enumerate(zip(panels[3:], decoded, PAPER, strict=True), 4):
        axes.imshow(np.abs(image.astype(int) - each), cmap="gray_r", vmin=0, vmax=12)
        axes.set(title=f"Fig. {number}: difference, {name}", xticks=[], yticks=[])
    return figure


def reproduce(
    images: list[Array], folder: Path, steps: int, seed: int, monitor: Monitor
) -> tuple[list[Line], Figure]:
    """Train on the first four images, or all but the last, and reuse the networks on the rest."""
    count = max(1, min(N_TRAINING_IMAGES, len(images) - 1))
    training, first = images[:count], images[0]
    with workers(2) as pool:
        schemes = pool.map(
            lambda repel: cells.Scheme.train(training, repel, steps, seed, monitor), [False, True]
        )
    all_cells = np.vstack([cells.to_cells(image) for image in training])
    ours = Autoencoder(2, random_state=seed).fit(
        np.random.default_rng(seed).permutation(all_cells)[:30_000]
    )

    lines = []
    for title, some in (("training", training), ("other", images[count:])):
        if not some:
            continue
        rows = [[_paper_row(scheme, image) for image in some] for scheme in schemes]
        jpegs = [
            _jpeg(image, image.size / row[0]) for image, row in zip(some, rows[1], strict=True)
        ]
        rows.append(
            [(i.size / n, i.size / n, _error(i, d)) for i, (n, d) in zip(some, jpegs, strict=True)]
        )
        rows.append([_our_row(ours, image) for image in some])
        names = (*PAPER, "Autoencoder")
        lines += [
            Line(name, title, *np.mean(each, axis=0).tolist())
            for name, each in zip(names, rows, strict=True)
        ]

    decoded = []
    for name, scheme in zip(FILES, schemes, strict=True):
        with atomic_write(folder / name) as file:
            file.write(cells.pack(scheme.codes(first), first.shape, scheme.decoder))
        decoded.append(cells.decompress((folder / name).read_bytes()))
    decoded.append(_jpeg(first, len(cells.pack(schemes[1].codes(first), first.shape)))[1])
    codes = [
        np.hstack([scheme.codes(image).reshape(2, -1) for image in training]) for scheme in schemes
    ]
    return lines, _figures(first, codes, decoded)
