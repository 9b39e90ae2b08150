"""Deflated JSON, read as strictly as any other part of a file that may be damaged."""

import json
import zlib
from typing import Any, TypeVar, get_type_hints

from goodshape.codec.container import MAX_METADATA, inflate

Record = TypeVar("Record")


def to_bytes(document: Any) -> bytes:
    return zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 9)


def from_bytes(content: bytes) -> Any:
    return json.loads(inflate(content, MAX_METADATA))


def typed(cls: type[Record], fields: dict[str, Any]) -> Record:
    """A dataclass whose text, whole numbers and truth values are checked to be those."""
    record = cls(**fields)
    for name, hint in get_type_hints(cls).items():
        if hint in (str, int, bool) and not isinstance(getattr(record, name), hint):
            raise TypeError(f"{name} is not {hint.__name__}")
    return record
