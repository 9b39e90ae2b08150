"""What files are called in an archive."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from goodshape.codec.archive.index import IMAGE, INDEX, Entry
from goodshape.codec.images.export import SUFFIXES

GSI = ".gsi"
_MAX_NAME_BYTES, _MAX_STEM_BYTES = 255, 200


def _image_suffix(name: str) -> str:
    """A DICOM file is often named by its UID, dots and all."""
    suffix = Path(name).suffix
    return suffix if suffix.lower() in SUFFIXES else ""


def is_gsi(name: str) -> bool:
    return name.lower().endswith(GSI)


def stem_of(name: str) -> str:
    return name[: -len(GSI)] if is_gsi(name) else name


def suffix_for(source: Path, target: Path, kind: str) -> str:
    """What must follow the stem of `target` to give back the name of `source`, or its like."""
    stem, suffix = stem_of(target.name), _image_suffix(source.name)
    return "" if stem == source.name else suffix or kind


class Names:
    """Gives out names in one folder. No two are alike, even where case is ignored."""

    def __init__(self, names: list[str], earlier: Collection[Entry]) -> None:
        self._earlier = {each.name: each for each in earlier if not each.is_grouped}
        self._stored = {INDEX} | {each.stored for each in earlier}
        self._taken = {name.casefold() for name in (*names, *self._stored)}
        self._stems = Counter(name.removesuffix(_image_suffix(name)).casefold() for name in names)

    def _take(self, candidates: Iterable[str]) -> str | None:
        for name in candidates:
            if name.casefold() not in self._taken and len(os.fsencode(name)) <= _MAX_NAME_BYTES:
                self._taken.add(name.casefold())
                return name
        return None

    def unchanged(self, name: str) -> str:
        """For a carried file, a link or a folder: its own, unless the archive uses that."""
        if (earlier := self._earlier.get(name)) and earlier.kind != IMAGE:
            return earlier.stored
        if name not in self._stored:
            return name
        return self._take(f"{name[:50]}~{i}" for i in range(len(self._taken) + 1)) or name

    def group(self, first: str, folder: Path) -> str:
        """For a group of slices: a new name, as an earlier group may hold what this one lacks."""
        stem = first.removesuffix(_image_suffix(first))
        stem = os.fsencode(stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        names = (f"{stem}.group{i if i > 1 else ''}{GSI}" for i in count(1))
        name = self._take(each for each in names if not os.path.lexists(folder / each))
        assert name
        return name

    def coded(self, name: str) -> str | None:
        """For an image: a.gsi, or a.png.gsi if that would clash, or None if both would."""
        if (earlier := self._earlier.get(name)) and earlier.kind == IMAGE:
            return earlier.stored
        stem = name.removesuffix(_image_suffix(name))
        return self._take([stem + GSI] * (self._stems[stem.casefold()] == 1) + [name + GSI])
