"""A constant surround, such as that of a CT's scanned circle, whose hard edge cosines code badly.

It is stored as a mask, and the blocks code an image that goes on smoothly beneath it.
"""

import zlib

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.container import inflate

MIN_SHARE = 0.01
MIN_DROP = 20  # in steps, at most of the edge


def find_padding(tile: Array, step: float) -> Array | None:
    """The mask of the least value, if it is common and lies at the foot of a cliff."""
    mask = tile == 0
    if not MIN_SHARE < mask.mean() < 1:
        return None
    drops = np.abs(np.diff(tile))[mask[:, 1:] != mask[:, :-1]]
    is_cliff = len(drops) and np.quantile(drops, 0.25) > MIN_DROP * step
    return mask if is_cliff and len(drops) < mask.sum() / 8 else None


def filled(tile: Array, mask: Array) -> Array:
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    distance, nearest = distance_transform_edt(mask, return_indices=True)
    result = tile[tuple(nearest)].astype(np.float64)
    for width in (1, 3, 9):  # ever smoother with the distance from the edge
        result = np.where(distance >= width, gaussian_filter(result, width), result)
    return np.asarray(result)


def pack_mask(mask: Array) -> bytes:
    """Only the corners of its outline are ones."""
    corners = np.diff(np.diff(mask, axis=0, prepend=False), axis=1, prepend=False)
    gaps = np.diff(np.flatnonzero(corners), prepend=0).astype("<u4")
    return zlib.compress(gaps.view(np.uint8).reshape(-1, 4).T.tobytes(), 9)


def unpack_mask(content: bytes, shape: tuple[int, ...]) -> Array:
    corners = np.zeros(shape, bool)
    planes = np.frombuffer(inflate(content, 4 * corners.size), np.uint8).reshape(4, -1)
    corners.ravel()[np.cumsum(planes.T.copy().view("<u4"))] = True
    return np.asarray(np.logical_xor.accumulate(np.logical_xor.accumulate(corners), axis=1))
