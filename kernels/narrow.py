"""Reading numbers that are stored in a narrower type than float64, eight at a time, as a pack."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .jit import HAS_AVX512, Floats, Ints, index, inlined, kernel, never_inline, routine
from .packs import PACK, PACK_TYPE, VECTOR, as_pack, get, repeated, store

#: The kinds of storage. `CALLS` are PLINK's, four to a byte: 0 is two copies, 1 is missing, 2 is one, and 3 is none.
FLOAT64, FLOAT32, INT8, UINT8, CALLS = range(5)
DTYPES = np.float64, np.float32, np.int8, np.uint8
_ELEMENTS = ir.DoubleType(), ir.FloatType(), ir.IntType(8), ir.IntType(8), ir.IntType(8)
BITS = 64, 32, 8, 8, 2
#: The four calls in each byte.
COPIES = np.array([2.0, np.nan, 1.0, 0.0])[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
HEADER = 3  # Numbers before a narrow column in a pool: its kind, its shift, and what fills a missing call.


def _reader(kind: int) -> Any:
    """A function of (memory, byte, i, count, shift, fill), which gives `count` entries from 8·i on, less `shift`.

    They are those of the line that starts at this byte of an array of any type. It touches no others, and the rest of
    the pack is finite. `fill` stands for a missing call, and must be finite too.
    """

    def read(memory: Any, byte: int, i: int, count: int, shift: Any, fill: float) -> Any:
        raw = memory.view(np.uint8)[byte + i * BITS[kind] :][: -(-count * BITS[kind] // 8)]
        values = np.nan_to_num(COPIES[raw].ravel(), nan=fill) if kind == CALLS else raw.view(DTYPES[kind])
        return np.append(values, np.zeros(PACK - len(values))) - shift

    type_callable(read)(lambda _: lambda memory, byte, i, count, shift, fill: PACK_TYPE)

    @lower_builtin(read, types.Array, types.Integer, types.Integer, types.Integer, types.Any, types.Any)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory, pairs = (
            context.make_array(signature.args[0])(context, builder, values[0]),
            list(zip(values, signature.args, strict=True)),
        )
        byte, i, count = (context.cast(builder, *pair, types.int64) for pair in pairs[1:4])
        shift, fill = (as_pack(context, builder, *pair) for pair in pairs[4:])
        byte = builder.add(byte, builder.mul(i, i.type(BITS[kind])))
        size = builder.lshr(builder.add(builder.mul(count, i.type(BITS[kind])), i.type(7)), i.type(3))
        if context.enable_boundscheck:
            last = builder.add(byte, builder.sub(size, i.type(1)))
            cgutils.do_boundscheck(context, builder, last, builder.mul(memory.nitems, memory.itemsize))
        at = builder.gep(builder.bitcast(memory.data, cgutils.voidptr_t), [byte])
        if kind == CALLS:
            ends = size.type(0), builder.sub(size, size.type(1))  # A single byte is read twice.
            low, high = (
                builder.zext(builder.load(builder.gep(at, [k]), typ=cgutils.int8_t), size.type) for k in ends
            )
            return (_calls_by_masks if HAS_AVX512 else _calls_by_table)(builder, low, high, shift, fill)
        numbers = _load_some(builder, at, _ELEMENTS[kind], count)
        widen = (lambda x, _: x, builder.fpext, builder.sitofp, builder.uitofp)[kind]
        return builder.fsub(widen(numbers, VECTOR), shift)

    return read


def _load_some(builder: Any, at: Any, element: Any, count: Any) -> Any:
    """With a constant `count` of 8, this compiles to a plain load."""
    kind, places = ir.VectorType(element, PACK), ir.VectorType(count.type, PACK)(list(range(PACK)))
    arguments = [
        builder.bitcast(at, kind.as_pointer()),
        cgutils.int32_t(1),
        builder.icmp_signed("<", places, repeated(builder, count)),
        kind(None),
    ]
    signature = ir.FunctionType(kind, [argument.type for argument in arguments])
    name = f"llvm.masked.load.v{PACK}{element.intrinsic_name}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _calls_by_masks(builder: Any, low: Any, high: Any, shift: Any, fill: Any) -> Any:
    """The calls of two bytes. Only with AVX-512 is a mask of eight made in one step."""
    bits = repeated(builder, builder.or_(low, builder.shl(high, high.type(8))))
    masks = (bits.type([bit << 2 * c for c in range(PACK)]) for bit in (1, 2))
    odd, large = (builder.icmp_unsigned("!=", builder.and_(bits, mask), bits.type(None)) for mask in masks)
    two, one, none = (builder.fsub(VECTOR([copies] * PACK), shift) for copies in (2.0, 1.0, 0.0))
    missing = builder.fsub(fill, shift)
    return builder.select(large, builder.select(odd, none, one), builder.select(odd, missing, two))


def _calls_by_table(builder: Any, low: Any, high: Any, shift: Any, fill: Any) -> Any:
    """The same from a table that has, for each byte, its copies and which of them are missing."""
    half, decoded = (
        ir.VectorType(ir.DoubleType(), PACK // 2),
        np.hstack([np.nan_to_num(COPIES), np.isnan(COPIES)]),
    )
    table = builder.module.globals.get("calls") or cgutils.global_constant(
        builder, "calls", cgutils.make_bytearray(decoded.tobytes())
    )
    table.align, rows = 64, builder.bitcast(table, ir.ArrayType(half, 2).as_pointer())
    copies, missing = (
        builder.shuffle_vector(
            *(builder.load(builder.gep(rows, [byte, cgutils.int32_t(k)]), typ=half) for byte in (low, high)),
            ir.VectorType(cgutils.int32_t, PACK)(list(range(PACK))),
        )
        for k in (0, 1)
    )
    filled = builder.fmul(missing, fill, flags=["contract"])
    return builder.fadd(builder.fsub(copies, shift), filled, flags=["contract"])


_float64, _float32, _int8, _uint8, _called = map(_reader, range(5))


@inlined
def eight(kind: int, memory: Any, byte: int, i: int, count: int, shift: Any, fill: float) -> Any:
    """See `_reader`. A loop over this needs `for_each_kind`."""
    if kind == CALLS:
        return _called(memory, byte, i, count, shift, fill)
    if kind == INT8:
        return _int8(memory, byte, i, count, shift, fill)
    if kind == UINT8:
        return _uint8(memory, byte, i, count, shift, fill)
    if kind == FLOAT32:
        return _float32(memory, byte, i, count, shift, fill)
    return _float64(memory, byte, i, count, shift, fill)


def for_each_kind(loop: Callable[[int, Any], Any]) -> Callable[[int, Any], Any]:
    """Give ``loop(kind, operands)`` a copy for each kind. LLVM would leave the choice inside the loop."""
    compiled = inlined(loop)

    def chosen(kind: int, operands: Any) -> Any:
        if kind == CALLS:
            return compiled(index(CALLS), operands)
        if kind == INT8:
            return compiled(index(INT8), operands)
        if kind == UINT8:
            return compiled(index(UINT8), operands)
        if kind == FLOAT32:
            return compiled(index(FLOAT32), operands)
        return compiled(index(FLOAT64), operands)

    chosen.__qualname__ = f"{loop.__name__}_chosen"  # Cached code is linked by name.
    return inlined(chosen)


def column_sizes(kinds: Ints, n: int) -> Ints:
    """The numbers that a narrow column of each kind takes in a pool."""
    return HEADER - (-n // PACK * PACK * np.take(BITS, kinds) // 64)


def write_column(data: Floats, at: int, kind: int, shift: float, fill: float, line: Any) -> None:
    data[at : at + HEADER] = kind, shift, fill
    data[at + HEADER :].view(line.dtype)[: len(line)] = line


@for_each_kind
def _widen(kind: int, operands: tuple[Floats, int, int, int, Floats]) -> None:
    data, at, lo, hi, out = operands
    shift, fill = get(data, at + 1), get(data, at + 2)
    for i in range((hi - lo + PACK - 1) >> 3):
        store(out, i, eight(kind, data, 8 * (at + HEADER), (lo >> 3) + i, PACK, shift, fill))


@routine
def widen(data: Floats, at: int, lo: int, hi: int, out: Floats) -> None:
    """out = the entries lo:hi of the column whose `HEADER` is at data[at].

    lo is a multiple of `PACK`, and both the column and `out` have room for whole packs.
    """
    never_inline()
    _widen(index(get(data, at)), (data, at, lo, hi, out))


@kernel
def pick_calls(memory: Any, start: Ints, rows: Ints, out: Any) -> None:
    """out[c] = the calls of these rows in the line at start[c], four to a byte again."""
    for c in range(len(start)):
        line = memory[start[c] :]
        for b in range(out.shape[1]):
            byte = np.uint64(0)
            for i in range(4 * b, min(4 * b + 4, len(rows))):
                row = np.uint64(rows[np.uint64(i)])
                byte |= np.uint64((line[row >> 2] >> 2 * (row & 3) & 3) << 2 * (i & 3))
            out[c, b] = byte
