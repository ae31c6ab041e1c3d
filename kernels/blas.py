"""SciPy's BLAS and LAPACK inside kernels. Unlike `np.dot`, it works in place on a corner of a larger matrix.

A matrix is given as a slice that starts at its first entry, and the distance between its rows. BLAS reads
columns where NumPy has rows, so its lower triangle is our upper one.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

LOWER, UPPER, RIGHT, PLAIN, TRANSPOSED, NOT_UNIT = (ord(letter) for letter in "LURNTN")


def _bind(name: str, library: str = "cython_blas") -> Callable[[tuple[Any, ...]], None]:
    """A routine that takes one tuple of arguments, and passes each by reference as Fortran does."""
    address, symbol = get_cython_function_address(f"scipy.linalg.{library}", name), f"sparho_{name}"
    binding.add_symbol(symbol, address)  # Code that knows only the name can be cached.

    def interpreted(arguments: tuple[Any, ...]) -> None:
        cells = [np.asarray(a, np.int32 if np.asarray(a).dtype.kind in "iu" else None) for a in arguments]
        ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(cells))(address)(*(c.ctypes.data for c in cells))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                wanted = types.int32 if isinstance(kind, types.Integer) else kind
                pointer = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, wanted))
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
        return context.get_dummy_value()

    return interpreted if config.DISABLE_JIT else intrinsic(lambda _, call: (types.none(call), generate))


gemm, gemv, syrk, trsm, trsv = (_bind(name) for name in ("dgemm", "dgemv", "dsyrk", "dtrsm", "dtrsv"))
getrf, getrs = (_bind(name, "cython_lapack") for name in ("dgetrf", "dgetrs"))
