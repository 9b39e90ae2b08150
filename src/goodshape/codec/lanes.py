"""A Numba type for 32 float32 numbers that are worked on together, with the same bits everywhere.

Each operation is one IEEE 754 operation on every lane, and LLVM splits the vector to the
processor's width. The `.gsi` formats are defined by this arithmetic, so none of it may be retuned.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Lanes = Any  # exists only inside kernels
LANES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES_TYPE = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A number stands for itself in every lane."""
    if kind == _LANES_TYPE:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), number, _INDEX(0))
    return _pick(builder, first, [0] * LANES)


def _typed(emit: Callable[..., Any], *kinds: Any, result: Any = _LANES_TYPE) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors)

    return emit


def _unary(emit: Callable[..., Any], result: Any = _LANES_TYPE) -> Any:
    return intrinsic(lambda _, a: _typed(emit, a, result=result))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _typed(emit, a, b))


def _select_less(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


def _total(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = builder.fadd(*(_pick(builder, vector, range(k, k + half)) for k in (0, half)))
    return builder.extract_element(vector, _INDEX(0))


def _rough_log2(builder: Any, vector: Any) -> Any:
    bits = builder.sitofp(builder.bitcast(vector, ir.VectorType(_INDEX, LANES)), _VECTOR)
    return builder.fsub(builder.fmul(bits, _VECTOR(2.0**-23)), _VECTOR(127.0))


spread = _unary(lambda _, a: a)
total = _unary(_total, types.float32)  # by halves, so in one order on every processor
rough_log2 = _unary(_rough_log2)  # exact at powers of two, and straight between them
# Where the first is NaN, these give the second.
at_most = _binary(lambda builder, a, b: _select_less(builder, a, b, a, b))
at_least = _binary(lambda builder, a, b: _select_less(builder, b, a, a, b))
is_equal = _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("==", a, b), _VECTOR))
where_less: Any = intrinsic(lambda _, a, b, yes, no: _typed(_select_less, a, b, yes, no))
# a × b + c, fused or not: only for products that are exact.
multiply_add: Any = intrinsic(lambda _, a, b, c: _typed(_llvm("fmuladd"), a, b, c))


def _overload_unary(function: Any, lanewise: Any) -> None:
    overload(function)(lambda a: (lambda a: lanewise(a)) if a == _LANES_TYPE else None)


def _overload_binary(name: str, emit: Callable[..., Any]) -> None:
    lanewise = _binary(emit)
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        overload(function)(
            lambda a, b: (lambda a, b: lanewise(a, b)) if _LANES_TYPE in (a, b) else None
        )


_overload_unary(abs, _unary(_llvm("fabs")))
_overload_unary(np.floor, _unary(_llvm("floor")))
_overload_binary("add", ir.IRBuilder.fadd)
_overload_binary("sub", ir.IRBuilder.fsub)
_overload_binary("mul", ir.IRBuilder.fmul)
_overload_binary("truediv", ir.IRBuilder.fdiv)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _is_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(_, array, offset):  # type: ignore[no-untyped-def]
    """The lanes from a flat offset into a contiguous array. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(place, _VECTOR.as_pointer()), align=4)

    return (_LANES_TYPE(array, types.intp), generate) if _is_float32(array) else None


@intrinsic
def number_at(_, array, offset):  # type: ignore[no-untyped-def]
    """One number from a flat offset, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return (types.float32(array, types.intp), generate) if _is_float32(array) else None


@intrinsic
def store(_, array, offset, lanes):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments)
        vector = _as_vector(context, builder, signature.args[2], arguments[2])
        builder.store(vector, builder.bitcast(place, _VECTOR.as_pointer()), align=4)

    return (types.void(array, types.intp, lanes), generate) if _is_float32(array) else None


def rows_of_lanes(count: int) -> Any:
    """(count, LANES) zeros that start on a cache line, so that no load straddles two."""
    spare = np.zeros(count * LANES + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: count * LANES].reshape(count, LANES)
