"""How kernels are compiled: without the GIL, cached on disk, and announced once.

Numba checks only a kernel's own file, though it compiles in the kernels, constants and classes of
others. So the cache's file names carry a digest of every source that any kernel can depend on.
"""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

# A literal argument compiles another copy of the kernel that takes it; `integer(0)` does not.
integer: Any = np.int64
# It has 32 vector registers of 64 bytes; other processors have at least 16 of half that.
HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


def kernel_sources(root: Path) -> dict[str, bytes]:
    """The package's modules that define kernels, and all that those import, by dotted name."""
    texts = {
        ".".join(path.relative_to(root).with_suffix("").parts): path.read_bytes()
        for path in root.rglob("*.py")
    }
    names = sorted(name for name, text in texts.items() if b"runtime.compiler import" in text)
    for name in names:  # the list grows as it is read
        imports = re.findall(rb"^from goodshape\.([\w.]+) import \(?\s*(\w+)", texts[name], re.M)
        for module, first in imports:
            found = module.decode(), f"{module.decode()}.{first.decode()}"
            names += [each for each in found if each in texts and each not in names]
    return {name: texts[name] for name in names}


@cache
def _digest() -> str:
    sources = kernel_sources(Path(__file__).parents[1])
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:12]


class _NamedBySources(caching.CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_digest()}"


class _Cache(caching.FunctionCache):
    _impl_class = _NamedBySources


def _compile(function: Function, flags: set[str]) -> Function:
    # The flags are named because fastmath=True would also assume that NaN never occurs.
    options = {"nogil": True, "fastmath": flags, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # Numba found no folder that it may write to.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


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
