"""Which slices are coded together, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from goodshape.codec.images.slices import Slice, read_slice

# These bound the memory, the work to restore one slice, and what one damaged byte can take.
MAX_GROUP_SLICES, MAX_GROUP_PIXELS = 32, 1 << 23


def _in_order(slices: dict[Path, Slice]) -> list[Path]:
    """Volume by volume, and by position within each.

    A volume has one orientation and echo, which sets a localiser apart. The nth visit to a
    position belongs to the nth volume, which separates time points. With no positions, every
    slice is such a visit, so the order is by Instance Number and then by name.
    """
    stacks: dict[object, int] = {}
    visits: Counter[tuple[int, float]] = Counter()
    keys = {}
    for path in sorted(slices, key=lambda path: (slices[path].instance, path.name)):
        each = slices[path]
        stack = stacks.setdefault((each.normal, each.echo), len(stacks))
        visits[stack, each.position] += 1
        keys[path] = stack, visits[stack, each.position], each.position
    return sorted(keys, key=keys.__getitem__)


def find_groups(paths: Iterable[Path]) -> Iterator[list[Path]]:
    """The fewest groups within the bounds, of about equal size. Other files are left out."""
    series: dict[str, dict[Path, Slice]] = defaultdict(dict)
    for path in paths:
        if found := read_slice(path):
            series[found.series][path] = found
    for slices in series.values():
        ordered = _in_order(slices)
        capacity = min(MAX_GROUP_SLICES, max(1, MAX_GROUP_PIXELS // slices[ordered[0]].n_pixels))
        n_groups = -(-len(ordered) // capacity)
        edges = (i * len(ordered) // n_groups for i in range(n_groups + 1))
        yield from (ordered[start:end] for start, end in pairwise(edges) if end - start > 1)
