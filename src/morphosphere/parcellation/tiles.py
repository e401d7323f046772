"""A block of a matrix product that a kernel keeps in vector registers.

numba does not hold sums in registers across a loop, so these three steps are written in LLVM.
Offsets count elements from the start of a C-ordered array, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

ROWS = 8
_INDEX = ir.IntType(32)


class _Tile(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Tile({dtype}, {width})")


class _TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: _Tile) -> None:
        row = ir.VectorType(manager.lookup(tile.dtype).get_value_type(), tile.width)
        super().__init__(manager, tile, ir.ArrayType(row, ROWS))


register_model(_Tile)(_TileModel)


def _empty_tile(_: Any, like: Any, lanes: Any) -> Any:
    """Zeros of an array's type, with as many columns as the tuple ``lanes`` has items."""
    tile = _Tile(like.dtype, len(lanes))
    return tile(like, lanes), lambda context, *_: context.get_constant_null(tile)


def _plus_outer(
    _: Any, tile: Any, left: Any, starts: Any, shift: Any, right: Any, offset: Any
) -> Any:
    """Row r of the tile gains ``left[starts[r] + shift]`` times the run of ``right`` at offset."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums, scalars, firsts, by, vectors, at = values
        row = sums.type.element
        run = builder.load(_run(context, builder, right, vectors, at, row), align=4)
        data = context.make_array(left)(context, builder, scalars).data
        everywhere = ir.Constant(ir.VectorType(_INDEX, row.count), None)
        for index in range(ROWS):
            first = builder.gep(data, [builder.extract_value(firsts, index)])
            scalar = builder.load(builder.gep(first, [by]))
            single = builder.insert_element(ir.Constant(row, None), scalar, _INDEX(0))
            spread = builder.shuffle_vector(single, single, everywhere)
            term = builder.fmul(spread, run, flags=["contract"])
            total = builder.fadd(builder.extract_value(sums, index), term, flags=["contract"])
            sums = builder.insert_value(sums, total, index)
        return sums

    return tile(tile, left, starts, types.int64, right, types.int64), build


def _store(_: Any, tile: Any, out: Any, offset: Any, stride: Any) -> Any:
    """Write the tile's rows ``stride`` elements apart, from an offset on."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums, array, at, step = values
        for index in range(ROWS):
            target = _run(context, builder, out, array, at, sums.type.element)
            builder.store(builder.extract_value(sums, index), target, align=4)
            at = builder.add(at, step)

    return types.void(tile, out, types.int64, types.int64), build


def _run(context: Any, builder: Any, kind: Any, array: Any, offset: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), row.as_pointer())


empty_tile, plus_outer, store = map(intrinsic, (_empty_tile, _plus_outer, _store))
