"""SciPy's BLAS and LAPACK, callable from kernels and without the GIL.

SciPy's own Python wrappers hold the GIL, and NumPy's products run on a second OpenBLAS whose
thread pool fights the first. Arrays here are row-major, so Fortran sees their transposes: its
lower triangle is our upper one.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from goodshape.arrays import Array
from goodshape.runtime.compiler import kernel, summing_kernel

PLAIN, TRANSPOSED, LOWER = ord("N"), ord("T"), ord("L")


def _routine(library: str, name: str) -> Any:
    """Bind a Fortran routine by symbol, which unlike a ctypes pointer survives Numba's cache.

    The result takes a tuple of the routine's arguments, and picks single or double precision
    from the first array among them.
    """
    for prefix in "sd":
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", prefix + name)
        binding.add_symbol(f"goodshape_{prefix}{name}", address)

    @intrinsic
    def call(_: Any, kinds: Any) -> Any:
        real = next(kind.dtype for kind in kinds if isinstance(kind, types.Array))
        symbol = f"goodshape_{'s' if real == types.float32 else 'd'}{name}"

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            pointers = []
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, arguments[0]), strict=True):
                if isinstance(kind, types.Array):
                    pointer = context.make_array(kind)(context, builder, value).data
                else:
                    wanted = real if isinstance(kind, types.Float) else types.int32
                    scalar = context.cast(builder, value, kind, wanted)
                    pointer = cgutils.alloca_once_value(builder, scalar)
                pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
            signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            builder.call(
                cgutils.get_or_insert_function(builder.module, signature, symbol), pointers
            )

        return types.void(kinds), generate

    return call


_trsv = _routine("blas", "trsv")
_trsm = _routine("blas", "trsm")
_potrf = _routine("lapack", "potrf")
_potri = _routine("lapack", "potri")
_trtri = _routine("lapack", "trtri")


@kernel
def _factorise(matrix: Array, diagonal: Array, factor: Array, status: Array) -> None:
    n = len(diagonal)
    for i in range(n):
        source, target = matrix[i, i:], factor[i, i:]
        for j in range(n - i):
            target[j] = source[j]
        target[0] += diagonal[i]
    _potrf((LOWER, n, factor, n, status))


def cholesky(matrix: Array, diagonal: Array) -> Array:
    """U with UᵀU = matrix + diag(diagonal). Only upper triangles are read or written."""
    factor, status = np.empty(matrix.shape), np.zeros(1, np.int32)
    _factorise(matrix, diagonal, factor, status)
    if status[0] or not np.isfinite(factor[-1, -1]):
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


@kernel
def solve_in_place(factor: Array, vector: Array) -> None:
    """Replace `vector` by (UᵀU)⁻¹ vector."""
    n = len(vector)
    _trsv((LOWER, PLAIN, PLAIN, n, factor, n, vector, 1))
    _trsv((LOWER, TRANSPOSED, PLAIN, n, factor, n, vector, 1))


@kernel
def divide_rows(factor: Array, rows: Array, transposed: bool) -> None:
    """Replace each row r by U⁻¹ r, or by U⁻ᵀ r if `transposed`."""
    m, n = rows.shape
    operation = PLAIN if transposed else TRANSPOSED
    _trsm((LOWER, LOWER, operation, PLAIN, n, m, 1.0, factor, n, rows, n))


@kernel
def invert_in_place(factor: Array) -> None:
    """Replace U by the whole of (UᵀU)⁻¹."""
    n = len(factor)
    _potri((LOWER, n, factor, n, np.empty(1, np.int32)))
    for i in range(n):
        for j in range(i):
            factor[i, j] = factor[j, i]


@summing_kernel
def inverse_diagonal(factor: Array) -> Array:
    """The diagonal of (UᵀU)⁻¹. `factor` is overwritten with U⁻¹."""
    n = len(factor)
    _trtri((LOWER, PLAIN, n, factor, n, np.empty(1, np.int32)))
    diagonal = np.empty(n)
    for i in range(n):
        row, total = factor[i, i:], 0.0
        for j in range(n - i):
            total += row[j] * row[j]
        diagonal[i] = total
    return diagonal
