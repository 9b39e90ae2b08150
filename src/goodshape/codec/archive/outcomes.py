"""What became of each file, so that one bad file does not stop the rest."""

from collections.abc import Callable
from typing import Any

from goodshape.extras import MissingExtra

Result = dict[str, Any]
Outcome = Result | Exception
FAILURES = (ValueError, OSError, MissingExtra, MemoryError)


def attempt(work: Callable[..., Result], *arguments: Any) -> Outcome:
    try:
        return work(*arguments)
    except FAILURES as error:
        return error
