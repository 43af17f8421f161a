"""Eight Monte Carlo runs in one number.

Inside a kernel, an element of a `LANES` array is a SIMD vector with the arithmetic of a float. The same
source therefore serves one stream (float arrays) and eight runs at once. Lanes never affect each other.
"""

import ctypes
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

WIDTH = 8
LANES = np.dtype([("lanes", np.float64, (WIDTH,))])

# What a kernel holds in a variable: a float or a vector of them. mypy cannot follow either into numba.
Real = Any


def pack(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Up to eight arrays of one shape as a single `LANES` array. Spare lanes repeat the last."""
    packed = empty(arrays[0].shape, LANES)
    lanes = packed["lanes"]
    for lane in range(WIDTH):
        lanes[..., lane] = arrays[min(lane, len(arrays) - 1)]
    return packed


def empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line: a vector that straddles two costs two loads."""
    return _aligned(shape, dtype, np.empty)


def zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `empty`, filled with zeros."""
    return _aligned(shape, dtype, np.zeros)


def _aligned(shape: tuple[int, ...], dtype: np.dtype, allocate: Callable[..., np.ndarray]) -> np.ndarray:
    memory = allocate(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64)


class _Vector(types.Type):
    """The numba type of eight floats, or of eight truth values."""


_FLOATS, _MASK = _Vector("lanes"), _Vector("lane_mask")
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _FLOATS else ir.VectorType(ir.IntType(1), WIDTH))


@intrinsic
def numbers(_: Any, array: Any) -> Any:
    """Inside a kernel: a `LANES` array as an array of vectors. A float array stays as it is."""
    result = array
    if isinstance(array.dtype, types.Record):
        result = types.Array(_FLOATS, array.ndim, array.layout, aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        view.data = builder.bitcast(source.data, view.data.type)
        # Without `meminfo` the view is borrowed, and numba counts no references to it.
        for field in ("nitems", "itemsize", "shape", "strides"):
            setattr(view, field, getattr(source, field))
        return view._getvalue()

    return result(array), generate


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """Inside a kernel: a contiguous float array, with each eight along its last axis as one vector."""
    result = types.Array(_FLOATS, array.ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, each) for each in (source.shape, source.strides))
        itemsize = source.itemsize.type(8 * WIDTH)
        shape[-1], strides[-1] = builder.udiv(shape[-1], itemsize.type(WIDTH)), itemsize
        populate_array(view, builder.bitcast(source.data, view.data.type), shape, strides, itemsize, meminfo=None)
        return view._getvalue()

    return (result(array), generate) if array.layout == "C" and array.dtype == types.float64 else None


def _spread(context: Any, builder: Any, value: Any, kind: Any, wide: bool) -> Any:
    """A number as a double, copied into every lane if `wide`."""
    if isinstance(kind, _Vector) or kind == types.boolean:
        return value
    value = context.cast(builder, value, kind, types.float64)
    if not wide:
        return value
    first = builder.insert_element(ir.Constant(_DOUBLES, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _signature(kinds: Sequence[Any], truth: bool) -> Any:
    if any(isinstance(kind, _Vector) for kind in kinds):
        return (_MASK if truth else _FLOATS)(*kinds)
    return (types.boolean if truth else types.float64)(*kinds)


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = isinstance(signature.return_type, _Vector)
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, wide) for value, kind in pairs))

    return generate


def _lanewise(arity: int, emit: Callable[..., Any]) -> Any:
    """An intrinsic that applies `emit` to floats, to vectors or to a mix of both."""

    def define(*kinds: Any) -> Any:
        return _signature(kinds, truth=False), _generator(emit)

    by_arity = {1: lambda _, a: define(a), 2: lambda _, a, b: define(a, b), 3: lambda _, a, b, c: define(a, b, c)}
    return intrinsic(by_arity[arity])


def _overload(operators: Sequence[Any], emit: Callable[..., Any], *, truth: bool = False) -> None:
    """Teaches numba an operator on vectors. `@overload` would compile a function for each use."""

    def typer(a: Any, b: Any) -> Any:
        return _signature((a, b), truth) if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    for each in operators:
        type_callable(each)(lambda _: typer)
        for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
            lower_builtin(each, *kinds)(_generator(emit))


_overload([operator.add, operator.iadd], lambda code, a, b: code.fadd(a, b))
_overload([operator.sub, operator.isub], lambda code, a, b: code.fsub(a, b))
_overload([operator.mul, operator.imul], lambda code, a, b: code.fmul(a, b))
_overload([operator.truediv, operator.itruediv], lambda code, a, b: code.fdiv(a, b))
_overload([operator.lt], lambda code, a, b: code.fcmp_ordered("<", a, b), truth=True)
_overload([operator.gt], lambda code, a, b: code.fcmp_ordered(">", a, b), truth=True)
_overload([operator.le], lambda code, a, b: code.fcmp_ordered("<=", a, b), truth=True)
_overload([operator.ge], lambda code, a, b: code.fcmp_ordered(">=", a, b), truth=True)
_overload([operator.and_], lambda code, a, b: code.and_(a, b), truth=True)
_overload([operator.or_], lambda code, a, b: code.or_(a, b), truth=True)


def _as_integers(builder: Any, value: Any) -> tuple[Any, Callable[[int], Any]]:
    """The bits of a float or a vector, and a maker of integer constants of the same width."""
    if not isinstance(value.type, ir.VectorType):
        return builder.bitcast(value, ir.IntType(64)), ir.IntType(64)
    kind = ir.VectorType(ir.IntType(64), WIDTH)
    return builder.bitcast(value, kind), lambda constant: ir.Constant(kind, [constant] * WIDTH)


def _bitwise(operation: str, constant: int) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        bits, integer = _as_integers(builder, value)
        return builder.bitcast(getattr(builder, operation)(bits, integer(constant)), value.type)

    return _lanewise(1, emit)


def _exponent(builder: Any, value: Any) -> Any:
    bits, integer = _as_integers(builder, value)
    narrow = ir.VectorType(ir.IntType(32), WIDTH) if value.type == _DOUBLES else ir.IntType(32)
    unbiased = builder.sub(builder.lshr(bits, integer(52)), integer(1023))
    return builder.sitofp(builder.trunc(unbiased, narrow), value.type)


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{WIDTH}f64" if kind == _DOUBLES else "f64"
        signature = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
        return builder.call(function, values)

    return emit


def _overload_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a: _FLOATS if a == _FLOATS else None)
    lower_builtin(function, _Vector)(_generator(emit))


_overload([operator.pow], _call("pow"))
_overload_unary(operator.neg, lambda code, a: code.fneg(a))
_overload_unary(abs, _call("fabs"))

where = _lanewise(3, lambda code, mask, a, b: code.select(mask, a, b))
# Both give `a` when it is NaN, so a clamp never hides divergence.
at_most = _lanewise(2, lambda code, a, limit: code.select(code.fcmp_ordered(">", a, limit), limit, a))
at_least = _lanewise(2, lambda code, a, limit: code.select(code.fcmp_ordered("<", a, limit), limit, a))
like = _lanewise(2, lambda code, model, value: value)  # `value` in as many lanes as `model` has
magnitude = _lanewise(1, _call("fabs"))
sqrt = _lanewise(1, _call("sqrt"))
sin, cos = _lanewise(1, _call("sin")), _lanewise(1, _call("cos"))
copy_sign = _lanewise(2, _call("copysign"))
exponent_of = _lanewise(1, _exponent)  # floor(log2 x), for positive x
power_of_two_below = _bitwise("and_", 0x7FF << 52)
low_bits_as_exponent = _bitwise("shl", 52)


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if mask != _MASK:
            return arguments[0]
        return builder.icmp_unsigned("!=", builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(mask), generate


@intrinsic
def sum_of_lanes(_: Any, value: Any) -> Any:
    """((0 + 1) + (2 + 3)) + ((4 + 5) + (6 + 7)), in just that order. A float stays as it is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [total] = arguments
        if value != _FLOATS:
            return total
        while (count := total.type.count) > 1:
            places = (ir.Constant(ir.VectorType(ir.IntType(32), count // 2), [*range(i, count, 2)]) for i in (0, 1))
            # numba lets the compiler reorder any sum that has no flag of its own.
            total = builder.fadd(*(builder.shuffle_vector(total, total, each) for each in places), flags=("nsz",))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float64(value), generate
