"""The 1996 paper's image codec: the eight steps of its section 3, as written."""

import struct
import zlib
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.objective import Objective
from goodshape.objectives.repulsion import Repulsion
from goodshape.runtime.monitor import Monitor
from goodshape.solvers.adam import adam
from goodshape.solvers.driver import Driver, Limits
from goodshape.solvers.stochastic import Epochs

SIDE = 4
NECK = 2  # among the hidden layers
AUTOENCODER = Network((16, 25, 12, 2, 12, 25, 16), ("logistic",) * 6)  # step 1
DECODER = Network((10, 12, 25, 16), ("logistic",) * 3)  # step 8
_BATCH, _RATE = 128, 0.01
MAX_CELLS = 100_000


def to_cells(image: Array) -> Array:
    """(cells, 16) grey levels. Edges are repeated to fill the last cells."""
    image = np.pad(image, [(0, -length % SIDE) for length in image.shape], mode="edge")
    return image.reshape(len(image) // SIDE, SIDE, -1, SIDE).swapaxes(1, 2).reshape(-1, SIDE**2)


def from_cells(cells: Array, shape: tuple[int, ...]) -> Array:
    rows = -(-shape[0] // SIDE)
    image = cells.reshape(rows, -1, SIDE, SIDE).swapaxes(1, 2).reshape(rows * SIDE, -1)
    return np.asarray(image[: shape[0], : shape[1]].round().clip(0, 255), np.uint8)


def _train(
    network: Network,
    inputs: Array,
    targets: Array,
    steps: int,
    seed: int,
    monitor: Monitor,
    repel: bool = False,
) -> Array:
    """Steps 2 to 4: back-propagate randomly chosen cells, here in batches with Adam."""
    rng = np.random.default_rng(seed)
    rows = Rows.of(inputs, targets).sample(MAX_CELLS)
    objective = Objective(network, rows, Gaussian(np.ones(network.sizes[-1])))
    count = max(4, steps * _BATCH // len(rows))

    def balance(objective: Objective, weights: Array, epoch: int) -> Objective | None:
        if not repel or epoch != max(1, count // 10):
            return None
        loss, term = objective.mean_loss(weights), Repulsion.on(network, NECK, "pairwise")
        return objective.retuned(repulsion=term.balanced(loss, weights, rows))

    solver = partial(adam, epochs=Epochs(count, len(rows), _BATCH, _RATE, rng))
    start = network.initial_weights(rng)
    return Driver(objective, Limits(count), monitor, retune=balance).run(solver, start).weights


def _with_neighbours(codes: Array) -> Array:
    """From (2, rows, columns) bytes, each cell's codes and its four neighbours', as (10, cells)."""
    padded = np.pad(codes / 255.0, [(0, 0), (1, 1), (1, 1)], mode="edge")
    _, rows, columns = codes.shape
    shifts = ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))
    return np.vstack([padded[:, y : y + rows, x : x + columns].reshape(2, -1) for y, x in shifts])


@dataclass(frozen=True)
class Scheme:
    autoencoder: Array
    decoder: Array

    @classmethod
    def train(
        cls, images: list[Array], repel: bool, steps: int, seed: int, monitor: Monitor
    ) -> "Scheme":
        cells = np.vstack([to_cells(image) for image in images]) / 255.0
        scheme = cls(_train(AUTOENCODER, cells, cells, steps, seed, monitor, repel), np.empty(0))
        around = np.hstack([_with_neighbours(scheme.codes(image)) for image in images]).T
        decoder = _train(DECODER, around, cells, steps, seed, monitor)
        return replace(scheme, decoder=decoder.astype(np.float32).astype(np.float64))

    def codes(self, image: Array) -> Array:
        """Steps 5 to 7: f_c on each cell of any image, at one byte a code."""
        cells = np.ascontiguousarray(to_cells(image).T / 255.0)
        neck = outputs_of(AUTOENCODER.up_to(NECK), self.autoencoder, cells)
        return to_bytes(neck, image.shape)

    def plain_decoding(self, codes: Array, shape: tuple[int, ...]) -> Array:
        """f_d, which sees one cell's codes alone."""
        back, weights = AUTOENCODER.after(NECK, self.autoencoder)
        return from_cells(255 * outputs_of(back, weights, codes.reshape(2, -1) / 255.0).T, shape)


def to_bytes(neck: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray((255 * neck).round(), np.uint8).reshape(2, -(-shape[0] // SIDE), -1)


def pack(codes: Array, shape: tuple[int, ...], decoder: Array | None = None) -> bytes:
    """Step 6's reversible stage. The decoder's weights go in the file, or are shared."""
    weights = b"" if decoder is None else decoder.astype("<f4").tobytes()
    return struct.pack("<3I", *shape, len(weights)) + weights + zlib.compress(codes.tobytes(), 9)


def unpack(content: bytes) -> tuple[Array, tuple[int, int], Array]:
    height, width, size = struct.unpack_from("<3I", content)
    codes = np.frombuffer(zlib.decompress(content[12 + size :]), np.uint8)
    weights = np.frombuffer(content[12 : 12 + size], "<f4").astype(np.float64)
    return codes.reshape(2, -(-height // SIDE), -1), (height, width), weights


def decompress(content: bytes) -> Array:
    """Step 8, from a file that holds its decoder."""
    codes, shape, decoder = unpack(content)
    return from_cells(255 * outputs_of(DECODER, decoder, _with_neighbours(codes)).T, shape)
