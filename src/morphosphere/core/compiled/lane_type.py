"""The type of ``core.lanes`` in numba, with its arithmetic."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types

from morphosphere.core.lanes import LANES, any_lane, as_lanes, lane_sum, where

_PLAIN = (types.Float, types.Integer, types.Boolean)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS, _ONES = (ir.Constant(_VECTOR, [value] * LANES) for value in (0.0, 1.0))


class _LanesType(types.Type):  # type: ignore[misc]
    """A plain number converts to it by filling every lane."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return context.can_convert(other, types.float64) if isinstance(other, _PLAIN) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _fill(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


for _kind in _PLAIN:
    extending.lower_cast(_kind, _LanesType)(_fill)


def _define(function: Any, count: int, emit: Callable[..., Any], result: Any = _LANES) -> None:
    """Teach a function of one to three arguments to take lanes."""

    def signature(*given: Any) -> Any:
        return result(*[_LANES] * count) if _LANES in given else None

    typers = (
        lambda a: signature(a),
        lambda a, b: signature(a, b),
        lambda a, b, c: signature(a, b, c),
    )
    extending.type_callable(function)(lambda _: typers[count - 1])
    extending.lower_builtin(function, *[_LanesType] * count)(
        lambda context, builder, _, arguments: emit(builder, *arguments)
    )


@extending.overload(where)  # type: ignore[untyped-decorator]
def _where_of_numbers(flag: Any, chosen: Any, otherwise: Any) -> Any:
    """So that a step written for lanes also serves a single voxel."""
    is_plain = _LANES not in (flag, chosen, otherwise)
    return _choose if is_plain else None


def _choose(flag: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen if flag else otherwise


def _is_set(builder: Any, flag: Any) -> Any:
    return builder.fcmp_ordered(">", flag, _ZEROS)


def _any_set(builder: Any, flag: Any) -> Any:
    bits = ir.IntType(LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(_is_set(builder, flag), bits), bits(0))


def _sum_by_halves(builder: Any, value: Any) -> Any:
    while half := value.type.count // 2:
        kind = ir.VectorType(ir.IntType(32), half)
        places = (kind(list(range(start, start + half))) for start in (0, half))
        value = builder.fadd(*(builder.shuffle_vector(value, value, own) for own in places))
    return builder.extract_element(value, ir.IntType(32)(0))


def _square_root(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    root = builder.module.declare_intrinsic(f"llvm.sqrt.v{LANES}f64", fnty=kind)
    return builder.call(root, [value])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _instruction))
_define(operator.gt, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), _ONES, _ZEROS))
_define(math.sqrt, 1, _square_root)
_define(where, 3, lambda b, flag, x, y: b.select(_is_set(b, flag), x, y))
_define(any_lane, 1, _any_set, types.boolean)
_define(lane_sum, 1, _sum_by_halves, types.float64)


def _first_element(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return types.CPointer(_LANES)(array), emit


_pointer = extending.intrinsic(_first_element)


@extending.overload(as_lanes, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _as_lanes(array: Any) -> Any:
    return _view


def _view(array: Any) -> Any:
    return numba.carray(_pointer(array), array.shape[:-1])
