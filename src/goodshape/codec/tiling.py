"""How a format cuts (frames, rows, columns) into groups of tiles, which decode independently."""

from itertools import pairwise

TILE_ROWS, TILE_COLUMNS = 512, 1024  # so that even one megapixel is shared between cores
MAX_GROUP_FRAMES = 32
_MIN_HALVED_ROWS, _STRIP_ROWS = 128, 32

Group = tuple[slice, slice, slice]


def tiles_by_frame(frames: int, height: int, width: int, rows: int = TILE_ROWS) -> list[Group]:
    """Format 1's, and those of lossy coding, which looks at no other frame."""
    return [
        (slice(frame, frame + 1), slice(y, y + rows), slice(x, x + TILE_COLUMNS))
        for frame in range(frames)
        for y in range(0, height, rows)
        for x in range(0, width, TILE_COLUMNS)
    ]


def groups_of_frames(frames: int, height: int, width: int) -> list[Group]:
    """A scan's slices are halved, so that one run of them has work for two cores."""
    rows, n_runs = TILE_ROWS, -(-frames // MAX_GROUP_FRAMES)
    if frames > 1 and _MIN_HALVED_ROWS <= height <= TILE_ROWS:
        rows = -(-height // (2 * _STRIP_ROWS)) * _STRIP_ROWS
    return [
        (slice(*run), *tile[1:])
        for run in pairwise(frames * k // n_runs for k in range(n_runs + 1))
        for tile in tiles_by_frame(1, height, width, rows)
    ]
