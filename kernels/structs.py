"""Python objects that kernels read through one pointer, and whose methods they call by address.

A `Struct` mirrors its annotated attributes in a table of 64-bit words, followed by the addresses of its methods. A
subclass appends to the table of its base class, so a kernel that is compiled for the base class accepts any subclass
and calls its overrides. Kernels write only to the elements of arrays, never to attributes.
"""

import inspect
import struct
from abc import ABC
from array import array as create_array
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import (
    NativeValue,
    is_jitted,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)
from numba.np.arrayobj import populate_array

from .jit import Floats, Indices, Ints

# Each array type is C-contiguous, and annotated with its dtype and number of dimensions.
Vector = Annotated[Floats, np.dtype(np.float64), 1]
Table = Annotated[Floats, np.dtype(np.float64), 2]
Stack = Annotated[Floats, np.dtype(np.float64), 3]
IntVector = Annotated[Ints, np.dtype(np.int64), 1]
IndexVector = Annotated[Indices, np.dtype(np.uint32), 1]
IndexTable = Annotated[Indices, np.dtype(np.uint32), 2]

_WORD = ir.IntType(64)
#: The words of `data` and `dimensions` in NumPy's PyArrayObject, whose layout is part of its C ABI.
_DATA_OFFSET = object.__basicsize__ // 8
_SHAPE_OFFSET = _DATA_OFFSET + 2
_SCALAR_TYPES = {bool: types.boolean, int: types.int64, float: types.float64, type(None): types.none}
_CALLBACKS: set[Callable[..., Any]] = set()


def callback[F: Callable[..., Any]](method: F) -> F:
    """Let kernels call this Python method, with the GIL. It takes integers, and returns None or a bool.

    An exception, such as that of Ctrl-C, propagates through the kernels to their caller.
    """
    _CALLBACKS.add(method)
    return method


def flatten(values: Floats) -> Floats:
    """A vector view of a C-contiguous array. In a kernel, `reshape` would need reference counts."""
    return values.reshape(-1)


type_callable(flatten)(lambda _: lambda values: values.copy(ndim=1) if values.layout == "C" else None)


@lower_builtin(flatten, types.Array)
def _lower_flatten(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
    array = context.make_array(call_signature.args[0])(context, builder, values[0])
    vector = context.make_array(call_signature.return_type)(context, builder)
    populate_array(vector, array.data, [array.nitems], [array.itemsize], array.itemsize, meminfo=None)
    return vector._getvalue()


class Struct(ABC):
    """An abstract method is a slot for the address of a `leaf`, which is compiled for the first instance to have it."""

    _numba_type_: ClassVar[Any]
    _words: Any
    _address: int
    _writers: dict[str, Callable[[Any, Any], None]]

    def __init_subclass__(cls) -> None:
        # The type is that of the interface, so that a kernel is compiled once for all subclasses.
        if Struct in cls.__bases__:
            cls._numba_type_ = _get_struct_type(cls)

    def __init__(self, **fields: Any) -> None:
        cls: type = type(self)
        words = _create_table(cls)[:]
        words[0] = id(self)  # The receiver of callbacks.
        writers = _create_writers(cls)
        vars(self).update(fields, _words=words, _address=words.buffer_info()[0], _writers=writers)
        for name in fields.keys() & writers.keys():
            writers[name](words, fields[name])

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise TypeError(f"{type(self).__name__} holds memory addresses, so it cannot be copied or pickled")

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value  # This keeps an array alive while the table has its address.
        if (write := self._writers.get(name)) is not None:
            write(self._words, value)


class _Member(NamedTuple):
    offset: int  # In words.
    hint: Any  # The annotation of a field, or the function that declares a method.


def _is_kernel_class(cls: type) -> bool:
    return cls.__module__.startswith(f"{__package__}.") and cls is not Struct


@cache
def _get_layout(cls: type) -> tuple[dict[str, _Member], int]:
    """The members by name, and the length of the table. A subclass outside the kernels adds none."""
    if cls is Struct:
        return {}, 1
    members, length = _get_layout(cls.__bases__[0])
    if not _is_kernel_class(cls):
        return members, length
    members = members.copy()
    methods = {
        name: getattr(method, "py_func", method)
        for name, method in vars(cls).items()
        if is_jitted(method) or getattr(method, "__isabstractmethod__", False) or _is_callback(method)
    }
    for name, hint in (inspect.get_annotations(cls) | methods).items():
        if name not in members:
            members[name] = _Member(length, hint)
            length += 1
    return members, length


def _is_callback(method: Any) -> bool:
    return inspect.isfunction(method) and method in _CALLBACKS


def _create_writer(name: str, offset: int, hint: Any) -> Callable[[Any, Any], None]:
    """A function of the table and a value of the field."""
    metadata = getattr(hint, "__metadata__", None)

    def write_float(words: Any, value: float) -> None:
        struct.pack_into("d", words, 8 * offset, value)

    def write_integer(words: Any, value: int) -> None:
        words[offset] = int(value)

    def write_struct(words: Any, value: Struct) -> None:
        words[offset] = value._address

    def write_array(words: Any, value: Any) -> None:
        if not (
            isinstance(value, np.ndarray)
            and (value.dtype, value.ndim) == metadata
            and value.flags.c_contiguous
        ):
            raise TypeError(f"{name} must be a C-contiguous array, with the dtype and ndim {metadata}")
        words[offset] = id(value)

    writers = {float: write_float, int: write_integer, bool: write_integer}
    return write_array if get_origin(hint) is Annotated else writers.get(hint, write_struct)


@cache
def _create_writers(cls: type) -> dict[str, Callable[[Any, Any], None]]:
    members = _get_layout(cls)[0].items()
    return {
        name: _create_writer(name, *member) for name, member in members if not inspect.isfunction(member.hint)
    }


@cache
def _create_table(cls: type) -> Any:
    """A table that has only the addresses of the leaves of `cls`."""
    members, length = _get_layout(cls)
    words = create_array("q", [0] * length)
    for name, member in members.items():
        owner = next((base for base in cls.__mro__ if name in vars(base)), None)
        if owner is not None and is_jitted(method := vars(owner)[name]):
            argument_types = (_get_struct_type(owner), *_get_signature(member.hint).args)
            method.compile(signature(_get_signature(member.hint).return_type, *argument_types))
            compiled = method.overloads[argument_types]
            words[member.offset] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return words


def compile_leaves(cls: type) -> None:
    """Compile or load the leaves of `cls`, without an instance."""
    _create_table(cls)


def _get_numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        _, dtype, ndim = get_args(hint)
        return types.Array(from_dtype(dtype), ndim, "C")
    if get_origin(hint) is tuple:
        return types.Tuple([_get_numba_type(item) for item in get_args(hint)])
    return _SCALAR_TYPES.get(hint) or _get_struct_type(hint)


def _get_signature(method: Callable[..., Any]) -> Any:
    *parameters, result = map(_get_numba_type, get_type_hints(method, include_extras=True).values())
    return signature(result, *parameters)


class _StructType(types.Type):
    def __init__(self, python_class: type) -> None:
        self.python_class = python_class
        super().__init__(python_class.__qualname__)

    @property
    def key(self) -> type:
        return self.python_class


@cache
def _get_struct_type(cls: type) -> _StructType:
    return _StructType(cls)


class _MethodType(types.Callable):
    """A bound method, whose value is the pointer to its struct."""

    def __init__(self, owner: _StructType, method_name: str) -> None:
        self.owner, self.method_name = owner, method_name
        super().__init__(f"{owner}.{method_name}")

    @property
    def member(self) -> _Member:
        return _get_layout(self.owner.python_class)[0][self.method_name]

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        expected = _get_signature(self.member.hint)
        is_match = len(args) == len(expected.args) and all(
            map(context.can_convert, args, expected.args, strict=True)
        )
        return expected.replace(recvr=self) if is_match and not kws else None

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [_get_signature(self.member.hint)], False

    def get_impl_key(self, call_signature: Any) -> type:
        return _MethodType


for _pointer_type in (_StructType, _MethodType):
    register_model(_pointer_type)(
        lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer())
    )


@unbox(_StructType)
def _unbox_struct(struct_type: Any, instance: Any, unboxer: Any) -> Any:
    number = unboxer.pyapi.object_getattr_string(instance, "_address")
    address = unboxer.pyapi.long_as_voidptr(number)
    unboxer.pyapi.decref(number)
    return NativeValue(unboxer.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct_type: _StructType, name: str) -> Any:
        if (member := _get_layout(struct_type.python_class)[0].get(name)) is None:
            return None
        return (
            _MethodType(struct_type, name)
            if inspect.isfunction(member.hint)
            else _get_numba_type(member.hint)
        )


def _load_word(builder: Any, table: Any, offset: int) -> Any:
    return builder.load(builder.gep(table, [_WORD(offset)]))


@lower_getattr_generic(_StructType)
def _lower_attribute(context: Any, builder: Any, struct_type: _StructType, table: Any, name: str) -> Any:
    offset, hint = _get_layout(struct_type.python_class)[0][name]
    if inspect.isfunction(hint):
        return table
    field_type, word = _get_numba_type(hint), _load_word(builder, table, offset)
    if isinstance(field_type, _StructType):
        return builder.inttoptr(word, _WORD.as_pointer())
    if hint is float:
        return builder.bitcast(word, ir.DoubleType())
    if not isinstance(field_type, types.Array):
        return context.cast(builder, word, types.int64, field_type)
    array, item_size = context.make_array(field_type)(context, builder), hint.__metadata__[0].itemsize
    array_object = builder.inttoptr(word, _WORD.as_pointer())
    data = builder.inttoptr(_load_word(builder, array_object, _DATA_OFFSET), array.data.type)
    dimensions = builder.inttoptr(_load_word(builder, array_object, _SHAPE_OFFSET), _WORD.as_pointer())
    shape = [_load_word(builder, dimensions, axis) for axis in range(field_type.ndim)]
    strides = [_WORD(item_size)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, item_size, meminfo=None)
    return array._getvalue()


@lower_builtin(_MethodType, _MethodType, types.VarArg(types.Any))
def _lower_call(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
    method_type, result_type = call_signature.args[0], call_signature.return_type
    if _is_callback(method_type.member.hint):
        is_true = _call_python(context, builder, method_type.method_name, *values)
        return is_true if result_type == types.boolean else context.get_dummy_value()
    function_type = context.call_conv.get_function_type(result_type, call_signature.args)
    address = _load_word(builder, values[0], method_type.member.offset)
    function = builder.inttoptr(address, function_type.as_pointer())
    status, result = context.call_conv.call_function(
        builder, function, result_type, call_signature.args, values
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _call_python(context: Any, builder: Any, method_name: str, table: Any, *integers: Any) -> Any:
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    receiver = builder.inttoptr(_load_word(builder, table, 0), python.pyobj)
    arguments = [python.long_from_longlong(integer) for integer in integers]
    result = python.call_method(receiver, method_name, arguments)
    is_true = builder.icmp_unsigned("==", result, python.get_c_object("_Py_TrueStruct"))
    for reference in (*arguments, result):
        python.decref(reference)
    python.gil_release(gil)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)  # The exception is still set in this thread's state.
    return is_true
