"""Images stored by the time at which each pixel is coded.

Lane i codes rows i, i + 32, …, three pixels behind the lane above it. So the pixels of one step do
not depend on each other, and any one neighbour of all of them is a contiguous load. A step's row
also holds copies of four lanes above the first and of two below the last.
"""

from typing import NamedTuple

from goodshape.arrays import Array
from goodshape.codec.lanes import LANES
from goodshape.runtime.compiler import exact_kernel

LAG, MARGIN, _BELOW = 3, 4, 2
ROW = 40  # numbers for each step
_SPARE_STEPS = 24  # beyond any neighbour's reach


class Wavefront(NamedTuple):
    n_rows: int
    n_columns: int
    period: int  # steps from a lane's row to its next
    wrap: int  # steps from a lane to its copy above the first
    n_steps: int

    @classmethod
    def of(cls, n_rows: int, n_columns: int) -> "Wavefront":
        period = max(n_columns + 2 * MARGIN, LAG * LANES)
        strips, lane = divmod(n_rows - 1, LANES)
        n_steps = strips * period + LAG * (lane + _BELOW) + n_columns + MARGIN
        return cls(n_rows, n_columns, period, period - LAG * LANES, n_steps)

    @property
    def plane_size(self) -> int:
        return (self.n_steps + 2 * (self.wrap + _SPARE_STEPS)) * ROW


@exact_kernel
def start_of(front: Wavefront) -> int:
    """The first pixel's place in a plane."""
    return (front.wrap + _SPARE_STEPS) * ROW + MARGIN


@exact_kernel
def neighbour(up: int, right: int) -> int:
    """From a pixel's place to its neighbour's."""
    return (right - LAG * up) * ROW - up


@exact_kernel
def transfer(front: Wavefront, pixels: Array, plane: Array, is_inward: bool) -> None:
    """Copy the pixels into the plane, or out of it."""
    for y in range(front.n_rows):
        first = start_of(front) + y // LANES * front.period * ROW + neighbour(-(y % LANES), 0)
        for x in range(front.n_columns):
            if is_inward:
                plane[first + x * ROW] = pixels[y, x]
            else:
                pixels[y, x] = plane[first + x * ROW]


@exact_kernel
def copy_outer_lanes(front: Wavefront, planes: Array, at: int) -> None:
    for k in range(1, MARGIN + 1):
        planes[at + front.wrap * ROW - k] = planes[at + LANES - k]
    for k in range(_BELOW):
        planes[at - front.wrap * ROW + LANES + k] = planes[at + k]


@exact_kernel
def extend_first_row(planes: Array, at: int, is_first: bool) -> None:
    """The margin above the image copies the nearest pixel, once that is known."""
    for up in range(0 if is_first else 1, MARGIN + 1):
        for right in range(-MARGIN if is_first else 0, MARGIN + 1 if up else 0):
            planes[at + neighbour(up, right)] = planes[at]
