"""How kernels are compiled: without the GIL, cached on disk, and announced once."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# A literal argument compiles another copy of the kernel that takes it; `whole(0)` does not.
whole: Any = np.int64


def _compile(function: Function, flags: set[str]) -> Function:
    # The flags are named because fastmath=True would also assume that NaN never occurs.
    options = {"nogil": True, "fastmath": flags, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile `function`, keeping its order of operations."""
    return _compile(function, {"contract"})


def summing_kernel(function: Function) -> Function:
    """Compile `function`, letting its sums be reordered so that they vectorise."""
    return _compile(function, {"contract", "reassoc"})


def exact_kernel(function: Function) -> Function:
    """Compile `function` so that every machine gets the same bits from + − × and ÷."""
    return _compile(function, set())


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: event.Event) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("goodshape.") and not self.announced:
            self.announced = True
            print("goodshape: compiling for this machine, once (a few seconds)", file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
