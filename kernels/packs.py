"""A pack is one number for each of `PACK` lanes, held in a vector register.

Numba does not vectorise a short loop inside a scattered one, so packs are a type of their own, with the arithmetic
operators. The functions here take packs and plain numbers alike, so a loop written with them serves one lane or many.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

PACK = 8  # One cache line.
VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), PACK), ir.IntType(32)
_FLAGS = ("reassoc", "contract", "nsz")


class _Pack(types.Type):
    pass


PACK_TYPE = _Pack("pack")
register_model(_Pack)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, PACK)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, PACK)(None))


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """To a float, or to a pack that repeats it."""
    if kind == PACK_TYPE:
        return value
    value = context.cast(builder, value, kind, types.float64)
    return repeated(builder, value) if wanted == PACK_TYPE else value


def as_pack(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return _convert(context, builder, value, kind, PACK_TYPE)


def _define(function: Any, count: int, emit: Callable[..., Any], plain: bool = True) -> None:
    """Compile `function` of `count` numbers or packs as ``emit(builder, *values)``. Unless `plain`, one is a pack."""

    def result(*kinds: Any) -> Any:
        if all(kind == PACK_TYPE or isinstance(kind, types.Number) for kind in kinds):
            return PACK_TYPE if PACK_TYPE in kinds else types.float64 if plain else None
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, signature.return_type) for pair in pairs))

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b), 4: lambda a, b, c, d: result(a, b, c, d)}
    type_callable(function)(lambda _: typers[count])
    mixed = (
        [(PACK_TYPE, PACK_TYPE), (PACK_TYPE, types.Number), (types.Number, PACK_TYPE)]
        if count == 2
        else [(PACK_TYPE,)]
    )
    for kinds in [(types.Any,) * count] if plain else mixed:
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        full = f"llvm.{name}.{f'v{PACK}' * (kind == VECTOR)}f64"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * len(values)), full
        )
        return builder.call(function, values)

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=_FLAGS)


def if_above(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return np.where(a > b, then, otherwise)[()]


def larger(a: Any, b: Any) -> Any:
    return if_above(a, b, a, b)


def smaller(a: Any, b: Any) -> Any:
    return if_above(a, b, b, a)


def root(a: Any) -> Any:
    return np.sqrt(a)


def summed(a: Any) -> Any:
    """Over a pack."""
    return a.sum()


def with_sign(a: Any, b: Any) -> Any:
    """The size of a with the sign of b."""
    return np.copysign(a, b)


def any_above(a: Any, b: Any) -> Any:
    """Whether a > b in some lane."""
    return np.any(a > b)


def any_nonzero(a: Any) -> Any:
    """Whether a is not 0 in some lane. NaN counts."""
    return np.any(a != 0)


def get(table: Any, i: Any) -> Any:
    """table[i]: a number from a vector, or a pack from a contiguous table of `PACK` columns."""
    return table[i].copy()


def put(table: Any, i: Any, value: Any) -> None:
    table[i] = value


def get_exceeding_bits(a: Any, b: Any) -> Any:
    """An integer whose bit k is set unless a ≤ b in element k of the packs."""
    return np.packbits(~(a <= b), bitorder="little")[0]


def load(vector: Any, i: Any) -> Any:
    """The i-th `PACK` numbers of a contiguous vector."""
    return vector[i * PACK : (i + 1) * PACK].copy()


def store(vector: Any, i: Any, value: Any) -> None:
    """Put a pack into the i-th `PACK` numbers of a contiguous vector."""
    vector[i * PACK : (i + 1) * PACK] = value


def across(table: Any, k: Any, j: Any, like: Any) -> Any:
    """table[k, j], or if `like` holds packs, that of the lanes from k on. The last row stands for any beyond it."""
    return table[np.minimum(k + np.arange(PACK) if like.ndim == 2 else k, len(table) - 1), j]


def put_across(table: Any, k: Any, j: Any, value: Any) -> None:
    """The inverse of `across`."""
    table[k : k + np.size(value), j] = np.ravel(value)[: len(table) - k]


def zero_like(table: Any) -> Any:
    """The zero of what `get` reads from the table."""
    return np.zeros(table.shape[1:])[()]


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, _arithmetic(f"f{_name[-3:]}"), plain=False)
_define(abs, 1, _llvm("fabs"), plain=False)
_define(root, 1, _llvm("sqrt"))
_define(with_sign, 2, _llvm("copysign"))
_define(if_above, 4, lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d))
_define(larger, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(smaller, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))


def _entry(table: Any) -> Any:
    assert table.layout == "C" and table.dtype == types.float64
    return PACK_TYPE if table.ndim == 2 else types.float64


type_callable(any_above)(lambda _: lambda a, b: types.boolean)
type_callable(any_nonzero)(lambda _: lambda a: types.boolean)
type_callable(summed)(lambda _: lambda a: types.float64)
type_callable(get)(lambda _: lambda table, i: _entry(table))
type_callable(put)(lambda _: lambda table, i, value: types.none)
type_callable(get_exceeding_bits)(lambda _: lambda a, b: types.uint8)
type_callable(load)(lambda _: lambda vector, i: PACK_TYPE)
type_callable(store)(lambda _: lambda vector, i, value: types.none)
type_callable(across)(lambda _: lambda table, k, j, like: _entry(like))
type_callable(put_across)(lambda _: lambda table, k, j, value: types.none)
type_callable(zero_like)(lambda _: lambda table: _entry(table))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = signature.args[0]
    array = context.make_array(table)(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    return builder.gep(builder.bitcast(array.data, context.get_value_type(_entry(table)).as_pointer()), [row])


@lower_builtin(get, types.Array, types.Integer)
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(
        _address(context, builder, signature, values),
        align=8,
        typ=context.get_value_type(signature.return_type),
    )


@lower_builtin(put, types.Array, types.Integer, types.Any)
def _put(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _convert(context, builder, values[2], signature.args[2], _entry(signature.args[0]))
    builder.store(value, _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _get_pack_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, values[0])
    i = context.cast(builder, values[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, i, builder.sdiv(vector.nitems, i.type(PACK)))
    return builder.gep(builder.bitcast(vector.data, VECTOR.as_pointer()), [i])


@lower_builtin(load, types.Array, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_get_pack_address(context, builder, signature, values), align=8, typ=VECTOR)


@lower_builtin(store, types.Array, types.Integer, PACK_TYPE)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _get_pack_address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _cells(context: Any, builder: Any, signature: Any, values: Any, count: int) -> list[Any]:
    """The addresses that `across` reads."""
    kind, (k, j) = (
        signature.args[0],
        (context.cast(builder, values[a], signature.args[a], types.int64) for a in (1, 2)),
    )
    table = context.make_array(kind)(context, builder, values[0])
    last = builder.sub(builder.extract_value(table.shape, 0), k.type(1))
    rows = [builder.add(k, k.type(c)) for c in range(count)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
    check = context.enable_boundscheck
    return [
        cgutils.get_item_pointer(context, builder, kind, table, [row, j], boundscheck=check) for row in rows
    ]


@lower_builtin(across, types.Array, types.Integer, types.Integer, types.Array)
def _across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.return_type != PACK_TYPE:
        return builder.load(_cells(context, builder, signature, values, 1)[0])
    result = VECTOR(None)
    for c, cell in enumerate(_cells(context, builder, signature, values, PACK)):
        result = builder.insert_element(result, builder.load(cell), _INDEX(c))
    return result


@lower_builtin(put_across, types.Array, types.Integer, types.Integer, types.Any)
def _put_across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    many = signature.args[3] == PACK_TYPE
    # Backward, so that the last row ends with its own lane's value.
    for c, cell in reversed(
        list(enumerate(_cells(context, builder, signature, values, PACK if many else 1)))
    ):
        builder.store(builder.extract_element(values[3], _INDEX(c)) if many else values[3], cell)
    return context.get_dummy_value()


@lower_builtin(zero_like, types.Array)
def _zero_like(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_value_type(signature.return_type)(None)


@lower_builtin(summed, PACK_TYPE)
def _summed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{PACK}f64")
    return builder.call(function, [ir.DoubleType()(0.0), values[0]], fastmath=_FLAGS)


def _any(builder: Any, truths: Any) -> Any:
    bits = ir.IntType(getattr(truths.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(truths, bits), bits(0))


@lower_builtin(any_above, types.Any, types.Any)
def _any_above(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = PACK_TYPE if PACK_TYPE in signature.args else types.float64
    a, b = (_convert(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
    return _any(builder, builder.fcmp_ordered(">", a, b))


@lower_builtin(get_exceeding_bits, PACK_TYPE, PACK_TYPE)
def _get_exceeding_bits(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(builder.fcmp_unordered(">", *values), ir.IntType(PACK))


@lower_builtin(any_nonzero, types.Any)
def _any_nonzero(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _any(builder, builder.fcmp_unordered("!=", values[0], values[0].type(None)))


def packs(*shape: int) -> Any:
    """Memory of the shape (*shape, PACK), each pack in one cache line."""
    size = math.prod(shape) * PACK
    memory = np.empty(size + PACK)
    start = -memory.__array_interface__["data"][0] // 8 % PACK
    return memory[start : start + size].reshape(*shape, PACK)
