"""Matrix products shaped for blocks: a small side of units, and a long, contiguous side of rows.

BLAS spends as long repacking such thin matrices as multiplying them. These products need no
packing: each keeps a tile of sums in vector registers while it streams through its operands.
Numba cannot be told to do that, so the two tiles are emitted as LLVM vector instructions.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from goodshape.arrays import Array
from goodshape.runtime.compiler import HAS_AVX512, kernel

# A tile's sums and operands must fit in the registers.
_VECTOR_BYTES = 64 if HAS_AVX512 else 32
_TILE = 4
_DOT_TILE = 5 if HAS_AVX512 else 3
_SPAN = 4 if HAS_AVX512 else 2  # vectors side by side in a tile of `combine`
_PANEL_BYTES = 24_000  # of the first operand of `add_dots`, kept in the first-level cache


class _Vectors:
    """Emits arithmetic on vectors of `lanes` numbers."""

    def __init__(self, builder: Any, element: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.type = ir.VectorType(element, lanes)
        self.zero = ir.Constant(self.type, None)

    def _at(self, pointer: Any, offset: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(pointer, [offset]), self.type.as_pointer())

    def load(self, pointer: Any, offset: Any) -> Any:
        return self.builder.load(self._at(pointer, offset), align=1)

    def store(self, vector: Any, pointer: Any, offset: Any) -> None:
        self.builder.store(vector, self._at(pointer, offset), align=1)

    def _pick(self, vector: Any, lanes: Any) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, vector, mask)

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(self.zero, number, ir.IntType(32)(0))
        return self._pick(first, [0] * self.lanes)

    def add_product(self, slot: Any, a: Any, b: Any) -> None:
        term = self.builder.fmul(a, b, flags=["contract"])
        self.builder.store(
            self.builder.fadd(self.builder.load(slot), term, flags=["contract"]), slot
        )

    def total(self, vector: Any) -> Any:
        while (count := vector.type.count) > 1:
            halves = (
                self._pick(vector, range(count)[k * count // 2 :][: count // 2]) for k in (0, 1)
            )
            vector = self.builder.fadd(*halves)
        return self.builder.extract_element(vector, ir.IntType(32)(0))


def _unpack(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Arrays as pointers to their first elements, and integers at full width."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.intp)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _rows(builder: Any, first: Any, count: int, end: Any) -> list[Any]:
    """`count` row numbers. Those past the end repeat the last, so that edges need no own code."""
    last = builder.sub(end, end.type(1))
    rows = [builder.add(first, first.type(i)) for i in range(count)]
    return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]


def _combine_tile(span: int, vector_bytes: int) -> Callable[..., int]:
    """Rows `first` to `first + _TILE` of `combine`, in as many whole tiles as fit from `column`.

    The result returns the first column that it left.
    """

    @intrinsic
    def tile(_, out, w, a, m, k, n, m_stride, k_stride, keep, first, column):  # type: ignore[no-untyped-def]
        lanes = max(1, 8 * vector_bytes // out.dtype.bitwidth)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            unpacked = _unpack(context, builder, signature, arguments)
            out, w, a, m, k, n, m_stride, k_stride, keep, first, column = unpacked
            add, mul, step = builder.add, builder.mul, n.type(span * lanes)
            vectors = _Vectors(builder, context.get_value_type(signature.args[0].dtype), lanes)
            rows = _rows(builder, first, _TILE, m)
            sums = {
                at: cgutils.alloca_once(builder, vectors.type)
                for at in product(range(_TILE), range(span))
            }
            count = builder.sdiv(builder.sub(n, column), step)
            with cgutils.for_range(builder, count) as across:
                left = add(column, mul(across.index, step))
                columns = [add(left, n.type(j * lanes)) for j in range(span)]
                places = {(i, j): add(mul(rows[i], n), columns[j]) for i, j in sums}
                for slot in sums.values():
                    builder.store(vectors.zero, slot)
                with builder.if_then(cgutils.is_not_null(builder, keep)):
                    for at, slot in sums.items():
                        builder.store(vectors.load(out, places[at]), slot)
                with cgutils.for_range(builder, k) as inner:
                    values = [vectors.load(a, add(mul(inner.index, n), at)) for at in columns]
                    for i, row in enumerate(rows):
                        place = add(mul(row, m_stride), mul(inner.index, k_stride))
                        weight = vectors.spread(builder.load(builder.gep(w, [place])))
                        for j, value in enumerate(values):
                            vectors.add_product(sums[i, j], weight, value)
                for at, slot in sums.items():
                    vectors.store(builder.load(slot), out, places[at])
            return add(column, mul(count, step))

        return types.intp(out, w, a, m, k, n, m_stride, k_stride, keep, first, column), generate

    return tile


_wide_tiles = _combine_tile(_SPAN, _VECTOR_BYTES)
_narrow_tiles = _combine_tile(1, _VECTOR_BYTES)
_single_columns = _combine_tile(1, 0)


@kernel
def combine(
    out: Array, w: Array, a: Array, m: int, k: int, n: int, m_stride: int, k_stride: int, keep: bool
) -> None:
    """out (m, n) = w (m, k) a (k, n), added to `out` if `keep`. All arrays are flat.

    The strides are those of `w`, so swapping them transposes it.
    """
    for first in range(0, m, _TILE):
        done = _wide_tiles(out, w, a, m, k, n, m_stride, k_stride, keep, first, 0)
        done = _narrow_tiles(out, w, a, m, k, n, m_stride, k_stride, keep, first, done)
        _single_columns(out, w, a, m, k, n, m_stride, k_stride, keep, first, done)


@intrinsic
def _dot_tile(_, out, a, b, m, k, n, top, left):  # type: ignore[no-untyped-def]
    """One tile of `add_dots`."""
    lanes = 8 * _VECTOR_BYTES // out.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, a, b, m, k, n, top, left = _unpack(context, builder, signature, arguments)
        add, mul = builder.add, builder.mul
        element = context.get_value_type(signature.args[0].dtype)
        rows, columns = _rows(builder, top, _TILE, m), _rows(builder, left, _DOT_TILE, k)
        pairs = list(product(range(_TILE), range(_DOT_TILE)))

        def run(vectors: _Vectors, sums: list[Any], start: Any, stop: Any) -> list[Any]:
            slots = [cgutils.alloca_once_value(builder, value) for value in sums]
            with cgutils.for_range_slice(builder, start, stop, n.type(vectors.lanes)) as (at, _):
                xs = [vectors.load(a, add(mul(row, n), at)) for row in rows]
                ys = [vectors.load(b, add(mul(column, n), at)) for column in columns]
                for (i, j), slot in zip(pairs, slots, strict=True):
                    vectors.add_product(slot, xs[i], ys[j])
            return [vectors.total(builder.load(slot)) for slot in slots]

        wide, single = _Vectors(builder, element, lanes), _Vectors(builder, element, 1)
        whole = builder.and_(n, n.type(-lanes))
        sums = run(wide, [wide.zero] * len(pairs), n.type(0), whole)
        sums = run(single, [single.spread(value) for value in sums], whole, n)
        # All loads come before all stores, since a repeated edge row must be added only once.
        places = [builder.gep(out, [add(mul(rows[i], k), columns[j])]) for i, j in pairs]
        sums = [builder.fadd(builder.load(p), s) for p, s in zip(places, sums, strict=True)]
        for place, value in zip(places, sums, strict=True):
            builder.store(value, place)

    return types.void(out, a, b, m, k, n, top, left), generate


@kernel
def add_dots(out: Array, a: Array, b: Array, m: int, k: int, n: int, upper: bool) -> None:
    """out (m, k) += a (m, n) b (k, n)ᵀ. All arrays are flat.

    If `upper`, tiles below the diagonal are skipped, and only the upper triangle is right.
    """
    panel = _TILE * max(1, _PANEL_BYTES // (_TILE * n * a.itemsize))
    for first in range(0, m, panel):
        for left in range(first if upper else 0, k, _DOT_TILE):
            end = min(m, first + panel, left + _DOT_TILE if upper else m)
            for top in range(first, end, _TILE):
                _dot_tile(out, a, b, m, k, n, top, left)


def add_product(total: Array, a: Array, b: Array) -> None:
    """Add a bᵀ to `total`; if `a` is `b`, to its upper triangle alone."""
    add_dots(total.ravel(), a.ravel(), b.ravel(), len(a), len(b), a.shape[1], a is b)
