"""Standard output and error, made safe for any text on any terminal, pipe or file."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goodshape.runtime.monitor import Monitor

# C0 except tab and line feed, DEL, C1, and the bidirectional overrides and isolates.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Escaping:
    """A text stream that spells out control characters, so that a terminal cannot obey them."""

    def __init__(self, stream: Any) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        self.unescaped.write(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


def _unescaped(stream: Any) -> Any:
    return stream.unescaped if isinstance(stream, _Escaping) else stream


@contextmanager
def safe_streams() -> Iterator[None]:
    """Escape all that is printed. A pipe or file gets UTF-8, whatever the system's code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    with redirect_stdout(_Escaping(sys.stdout)), redirect_stderr(_Escaping(sys.stderr)):
        yield


def print_data(content: bytes) -> None:
    """Print UTF-8 lines. A pipe or file gets the very bytes, with no escapes or new line ends."""
    if sys.stdout.isatty():
        print(content.decode().replace("\r\n", "\n"), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
    sys.stdout.flush()


@contextmanager
def progress(monitor: "Monitor", description: str, total: float = 1.0) -> Iterator[None]:
    """A bar on a terminal, which alone may move the cursor. What is said meanwhile is escaped."""
    with (
        redirect_stderr(_unescaped(sys.stderr)),
        monitor.showing(description, sys.stderr.isatty(), total),
        redirect_stderr(_Escaping(sys.stderr)),
    ):
        yield
