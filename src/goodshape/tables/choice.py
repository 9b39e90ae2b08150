"""Choosing one of the tables in a file."""

from collections.abc import Sequence

from goodshape.data.table import listed


def describe(names: Sequence[str], n_rows: int) -> str:
    return f"{n_rows:,} row(s) of {listed([name for name in names if name], 4)}"


def _entries(descriptions: Sequence[str]) -> list[str]:
    return [f"table {number} ({each})" for number, each in enumerate(descriptions, 1)]


def join(descriptions: Sequence[str], places: Sequence[int]) -> tuple[list[str], list[str]]:
    """For tables side by side that are read as one: a note about any others, and the doubt."""
    entries = _entries(descriptions)
    others = [each for place, each in enumerate(entries) if place not in places]
    joined = listed([entries[place] for place in places])
    doubt = f"Read as one, though an empty column parts them: {joined}; --table N reads one alone."
    return [listed(others)] * bool(others), [doubt]


def choose(descriptions: Sequence[str], default: int, table: int | None) -> tuple[int, list[str]]:
    """The place of the table that is numbered `table` from 1, and a note about any others."""
    entries = _entries(descriptions)
    if table is not None and not 1 <= table <= len(entries):
        raise ValueError(f"There is no table {table}; the file has {listed(entries)}.")
    place = default if table is None else table - 1
    others = entries[:place] + entries[place + 1 :]
    if not others:
        return place, []
    return place, [f"{listed(others)}, and read table {place + 1}; --table N chooses another"]
