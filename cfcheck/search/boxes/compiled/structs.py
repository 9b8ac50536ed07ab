"""Objects whose fields both Python and kernels can use, and which a kernel is given as one address.

Numba's own containers cost a microsecond or more per call to take apart, and an atomic reference count at
each use of a field. A whole query takes some tens of microseconds, and a node of the search about one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.cpython.unsafe import numbers
from numba.np.arrayobj import populate_array

from cfcheck.runtime.kernels import LinkedOnly, kernel

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound="Struct")

_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]

_FIELDS: dict[str, dict[str, _Field]] = {}

trailing_zeros: Callable[[Any], int] = numbers.trailing_zeros
leading_zeros: Callable[[Any], int] = numbers.leading_zeros
# Unlike `int`, it widens a narrow field, for which a routine would otherwise be compiled a second time.
index: Callable[[Any], int] = cast(Any, np.intp)


def routine(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, and so counts no references."""
    return cast(
        Function,
        extending.register_jitable(_nrt=False, pipeline_class=LinkedOnly, no_rewrites=True, error_model="numpy")(
            function
        ),
    )


def unordered(function: Function) -> Function:
    """A routine whose sums may be taken in any order, so that they can be vectorised."""
    return cast(
        Function,
        extending.register_jitable(_nrt=False, pipeline_class=LinkedOnly, fastmath={"reassoc", "nsz"})(function),
    )


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


class _Field:
    """A scalar takes one word of its struct. An array takes its address and its shape."""

    word = 0

    def __init__(self, dtype: Any, dimensions: int) -> None:
        self.dtype, self.dimensions = np.dtype(dtype), dimensions

    @property
    def numba_type(self) -> Any:
        item = numba.from_dtype(self.dtype)
        return types.Array(item, self.dimensions, "C") if self.dimensions else item

    def __set_name__(self, owner: type[Struct], name: str) -> None:
        self.name, self.word = name, owner.length
        owner.length += 1 + self.dimensions
        _FIELDS.setdefault(owner.__name__, {})[name] = self


class _Array(_Field):
    # With no `__get__`, reading finds the array in the instance's own dictionary.
    def __set__(self, struct: Struct, array: Any) -> None:
        array = vars(struct)[self.name] = np.ascontiguousarray(array, self.dtype)
        assert array.ndim == self.dimensions
        struct.words[self.word : self.word + 1 + self.dimensions] = array.ctypes.data, *array.shape


class _Scalar(_Field):
    def __get__(self, struct: Struct, owner: object) -> Any:
        return struct.views[self.dtype.kind][self.word]

    def __set__(self, struct: Struct, value: Any) -> None:
        struct.views[self.dtype.kind][self.word] = value


def array(dtype: Any, dimensions: int = 1) -> Any:
    return _Array(dtype, dimensions)


def whole() -> Any:
    return _Scalar(np.int64, 0)


def real() -> Any:
    return _Scalar(np.float64, 0)


class Struct:
    length: ClassVar[int] = 0

    def __init__(self, **fields: Any) -> None:
        self.words = np.zeros(self.length, dtype=np.int64)
        self.views: dict[str, Any] = {"i": self.words.data, "f": self.words.view(np.float64).data}
        self.address = self.words.ctypes.data
        for name, value in fields.items():
            setattr(self, name, value)

    def allocate(self, name: str, shape: tuple[int, ...]) -> None:
        setattr(self, name, np.zeros(shape, _FIELDS[type(self).__name__][name].dtype))


def opener(kind: type[Kind]) -> Callable[[int], Kind]:
    """A function with which a kernel gets the struct at an address."""

    def cast_address(_: Any, address: Any) -> Any:
        def lower(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())

        return _StructType(kind.__name__)(types.int64), lower

    return cast(Callable[[int], Kind], extending.intrinsic(cast_address))


def entry(function: Function) -> Function:
    """A kernel that calls routines. Its name carries their digest, since numba's cache watches only its own file."""
    function.__qualname__ += f"_{_DIGEST}"
    return kernel(function)


class _StructType(types.Type):  # type: ignore[misc]
    pass


@extending.register_model(_StructType)
class _StructModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct_type: _StructType) -> None:
        super().__init__(manager, struct_type, ir.IntType(64).as_pointer())


@templates.infer_getattr
class _StructAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct_type: _StructType, name: str) -> Any:
        return _FIELDS[struct_type.name][name].numba_type


@extending.lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, struct_type: _StructType, words: Any, name: str) -> Any:
    field = _FIELDS[struct_type.name][name]
    first, *shape = (builder.load(cgutils.gep(builder, words, field.word + i)) for i in range(1 + field.dimensions))
    if not shape:
        return builder.bitcast(first, context.get_value_type(field.numba_type))
    # No kernel moves an array, which lets the optimiser keep addresses and shapes in registers.
    for load in (first, *shape):
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    view = context.make_array(field.numba_type)(context, builder)
    size = context.get_constant(types.intp, field.dtype.itemsize)
    strides = [builder.mul(size, length) for length in shape[1:]] + [size]
    data = builder.inttoptr(first, view.data.type)
    populate_array(view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return view._getvalue()


@imputils.lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = _FIELDS[signature.args[0].name][name]
    value = context.cast(builder, arguments[1], signature.args[1], field.numba_type)
    builder.store(builder.bitcast(value, ir.IntType(64)), cgutils.gep(builder, arguments[0], field.word))
