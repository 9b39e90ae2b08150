"""An image as 16 × 16 blocks of the DCT, and back."""

import numpy as np

from goodshape.arrays import Array

SIDE = 16
UNIT = 2.0**14
_ANGLES = np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) * np.pi / SIDE
# (frequency, position), in integers, so that the inverse transform is exact.
BASIS = np.round(UNIT * np.cos(_ANGLES) * np.sqrt(np.where(_ANGLES[:, :1], 2, 1) / SIDE))
_ANALYSIS = np.linalg.inv(BASIS.T / UNIT)


def grid(shape: tuple[int, ...]) -> tuple[int, int]:
    return -(-shape[0] // SIDE), -(-shape[1] // SIDE)


def forward_dct(image: Array) -> Array:
    """(SIDE, SIDE, blocks)."""
    rows, columns = grid(image.shape)
    padded = np.pad(image, [(0, -length % SIDE) for length in image.shape], mode="symmetric")
    blocks = padded.reshape(rows, SIDE, columns, SIDE).transpose(1, 3, 0, 2).reshape(SIDE, -1)
    return np.asarray(_ANALYSIS @ (_ANALYSIS @ blocks).reshape(SIDE, SIDE, -1))


def inverse_dct(codes: Array, means: Array, step: float, shape: tuple[int, ...]) -> Array:
    """The pixels, unrounded, from integer codes and each block's mean pixel, both in steps.

    Each matrix product is of integers, and so exact.
    """
    rows, columns = means.shape
    blocks = np.array(codes, np.float64).reshape(SIDE, -1)
    half = np.floor(BASIS.T @ blocks / 256 + 0.5).reshape(SIDE, SIDE, -1)
    waves = (BASIS.T @ half) * (256 / UNIT**2) + means.ravel()
    image = (waves * step).reshape(SIDE, SIDE, rows, columns).transpose(2, 0, 3, 1)
    return np.ascontiguousarray(image.reshape(rows * SIDE, -1)[: shape[0], : shape[1]])
