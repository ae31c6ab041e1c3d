"""How kernels are compiled and cached."""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils, event
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Indices = NDArray[np.uint32]
#: A plain 64-bit integer. Numba would compile a routine anew for each other type, and for each literal.
index = cast(Callable[[Any], int], np.int64)

# Sums may be reordered, which vectorises them, but infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}

_TARGET = (config.BOUNDSCHECK, config.CPU_NAME, config.CPU_FEATURES, binding.get_host_cpu_name())
_HOST_FEATURES = get_host_cpu_features()
HAS_AVX512 = "+avx512f" in (_HOST_FEATURES if config.CPU_FEATURES is None else config.CPU_FEATURES)
#: Groups: the dots, the module, and the imported names, which are modules if the second is empty.
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (.+)", re.MULTILINE)


@cache
def _hash_module(path: Path) -> str:
    """A digest of the processor, of a kernel module, and of every module that it imports, directly or not.

    Numba checks only a function's own file for changes. It also numbers the versions of a function without a lock,
    so two processes could give one number to different code. With this digest in its name, a function that is called
    with one set of types has only one version.
    """
    source = path.read_text(encoding="utf-8")
    parts = [source, f"{_TARGET} {_HOST_FEATURES}"]
    for dots, module, names in _RELATIVE_IMPORT.findall(source):
        for name in [module] if module else names.split(", "):
            parts.append(_hash_module(path.parents[len(dots) - 1] / f"{name.replace('.', '/')}.py"))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Explains the wait, the first time that a kernel is not in the cache."""

    is_printed = False

    def on_start(self, compilation: Any) -> None:
        if not self.is_printed and compilation.data["dispatcher"].__module__.startswith(__package__):
            self.is_printed = True
            print(
                "sparho is compiling the kernels that this fit needs, and will cache them.", file=sys.stderr
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _compile[F: Callable[..., Any]](function: F, **options: bool) -> F:
    function.__qualname__ += f"_{_hash_module(Path(function.__code__.co_filename))}"
    with contextlib.suppress(RuntimeError):  # Raised when no cache directory can be written.
        return njit(cache=True, **_OPTIONS, **options)(function)
    return njit(**_OPTIONS, **options)(function)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and that allocates nothing.

    It needs no reference counts then, which would dominate both the small loops and the time to compile.
    """
    return _compile(function, nogil=True, _nrt=False)


def leaf[F: Callable[..., Any]](method: F) -> F:
    """Compile a method of a `Struct`. Kernels call it by address, so it is compiled and cached without them."""
    return _compile(method, _nrt=False, no_cpython_wrapper=True)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It allocates nothing either."""
    return njit(**_OPTIONS, _nrt=False, no_cpython_wrapper=True)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A routine for inner loops, where passing its tuples to a real call would cost more than its work."""
    return njit(**_OPTIONS, _nrt=False, no_cpython_wrapper=True, forceinline=True)(function)


def jit_strict_order[F: Callable[..., Any]](function: F) -> F:
    """As `inlined`, for a formula whose accuracy depends on the order of its operations."""
    options = _OPTIONS | {"fastmath": {"contract"}}
    return njit(**options, _nrt=False, no_cpython_wrapper=True, forceinline=True)(function)


def pasted[F: Callable[..., Any]](function: F) -> F:
    """A step of one routine, which Numba copies into it before compiling.

    Numba optimises a routine anew as part of each caller, at every depth, so a function that mostly calls others
    would cost as much to compile as they all do.
    """
    return njit(**_OPTIONS, inline="always")(function)


def never_inline() -> None:
    """Keep the routine that calls this out of its callers, which would each compile it again."""


def on_stack(size: int) -> Floats:
    """A vector of a constant size that lasts as long as the calling function, and that no other thread sees."""
    return np.empty(size)


type_callable(never_inline)(lambda _: lambda: types.none)
type_callable(on_stack)(
    lambda _: lambda size: types.float64[::1] if isinstance(size, types.IntegerLiteral) else None
)


@lower_builtin(never_inline)
def _never_inline(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.function.attributes.discard("alwaysinline")  # Inherited from the first caller.
    builder.function.attributes.add("noinline")
    return context.get_dummy_value()


@lower_builtin(on_stack, types.IntegerLiteral)
def _on_stack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size, vector = (
        signature.args[0].literal_value,
        context.make_array(signature.return_type)(context, builder),
    )
    with builder.goto_entry_block():
        data = builder.alloca(ir.DoubleType(), size)
        data.align = 64
    shape, strides = [cgutils.intp_t(size)], [cgutils.intp_t(8)]
    populate_array(vector, data, shape, strides, itemsize=8, meminfo=None)
    return vector._getvalue()


def record(**fields: type) -> np.dtype[Any]:
    """The type of a mutable state with named fields, which kernels and Python both read as attributes."""
    return np.dtype((np.record, list(fields.items())), align=True)
