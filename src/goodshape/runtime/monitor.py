"""The link between a running fit and whoever waits for it: progress out, interruption in."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Monitor:
    def __init__(self) -> None:
        self.interrupted = False
        self.advance: Callable[[float], None] = lambda share: None  # takes a share of one fit

    def __reduce__(self) -> tuple[Any, ...]:
        return Monitor, ()  # another process can reach neither the bar nor the flag

    @contextmanager
    def showing(self, description: str, visible: bool, total: float = 1.0) -> Iterator[None]:
        """Draw a progress bar on standard error."""
        if not visible:
            yield
            return
        from rich.console import Console
        from rich.progress import Progress

        silent = self.advance
        with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            self.advance = lambda share: bar.advance(task, share)
            try:
                yield
                if not self.interrupted:
                    bar.update(task, completed=total)
            finally:
                self.advance = silent

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Let Ctrl-C or SIGTERM end the fit after its current step. A second Ctrl-C aborts."""

        def interrupt(number: int, _: Any) -> None:
            if self.interrupted and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.interrupted = True

        before = {each: signal.signal(each, interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
