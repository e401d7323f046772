"""A block of a matrix product that a kernel keeps in vector registers.

numba does not hold sums in registers across a loop, so these steps are written in LLVM.
Offsets count elements from the start of a C-ordered array, and are not checked.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from morphosphere.core.arrays import Floats

_INDEX = ir.IntType(32)


class _Tile(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, rows: Any, lanes: Any) -> None:
        self.dtype, self.height, self.width = dtype, len(rows), len(lanes)
        super().__init__(f"Tile({dtype}, {self.height}, {self.width})")


class _TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: _Tile) -> None:
        row = ir.VectorType(manager.lookup(tile.dtype).get_value_type(), tile.width)
        super().__init__(manager, tile, ir.ArrayType(row, tile.height))


register_model(_Tile)(_TileModel)


def _empty_tile(_: Any, like: Any, rows: Any, lanes: Any) -> Any:
    """Zeros of an array's type, with as many rows and columns as the two tuples have items."""
    tile = _Tile(like.dtype, rows, lanes)
    return tile(like, rows, lanes), lambda context, *_: context.get_constant_null(tile)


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
        for index in range(tile.height):
            first = builder.gep(data, [builder.extract_value(firsts, index)])
            scalar = builder.load(builder.gep(first, [by]))
            single = builder.insert_element(ir.Constant(row, None), scalar, _INDEX(0))
            spread = builder.shuffle_vector(single, single, everywhere)
            term = builder.fmul(spread, run, flags=["contract"])
            total = builder.fadd(builder.extract_value(sums, index), term, flags=["contract"])
            sums = builder.insert_value(sums, total, index)
        return sums

    return tile(tile, left, starts, types.int64, right, types.int64), build


def _starts(_: Any, table: Any, offset: Any, step: Any, last: Any, scale: Any, rows: Any) -> Any:
    """``scale`` times the elements ``step`` apart, from an offset on but not past ``last``."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, at, by, end, factor, _ = values
        data, found = context.make_array(table)(context, builder, array).data, []
        for _ in rows:
            place = builder.select(builder.icmp_signed("<", at, end), at, end)
            found.append(builder.mul(builder.load(builder.gep(data, [place])), factor))
            at = builder.add(at, by)
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(table.dtype, len(rows))(table, *[types.int64] * 4, rows), build


def _store(_: Any, tile: Any, out: Any, offset: Any, stride: Any) -> Any:
    """Write the tile's rows ``stride`` elements apart, from an offset on."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums, array, at, step = values
        for index in range(tile.height):
            target = _run(context, builder, out, array, at, sums.type.element)
            builder.store(builder.extract_value(sums, index), target, align=4)
            at = builder.add(at, step)

    return types.void(tile, out, types.int64, types.int64), build


def _loaded(_: Any, array: Any, rows: Any, lanes: Any, offset: Any, stride: Any) -> Any:
    """The tile whose rows lie ``stride`` elements apart, from an offset on."""
    tile = _Tile(array.dtype, rows, lanes)

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source, _, _, at, step = values
        sums = context.get_constant_null(tile)
        for index in range(tile.height):
            run = _run(context, builder, array, source, at, sums.type.element)
            sums = builder.insert_value(sums, builder.load(run, align=4), index)
            at = builder.add(at, step)
        return sums

    return tile(array, rows, lanes, types.int64, types.int64), build


def _plus(_: Any, tile: Any, other: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums = values[0]
        for index in range(tile.height):
            rows = (builder.extract_value(one, index) for one in values)
            sums = builder.insert_value(sums, builder.fadd(*rows), index)
        return sums

    return tile(tile, other), build


def _store_transposed(_: Any, tile: Any, out: Any, offset: Any, stride: Any) -> Any:
    """Write the tile's columns ``stride`` elements apart, from an offset on. It has 2^k rows."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums, array, at, step = values
        parts = [builder.extract_value(sums, index) for index in range(tile.height)]
        while half := len(parts) // 2:
            count = parts[0].type.count
            zipped = _mask([side + place for place in range(count) for side in (0, count)])
            parts = [builder.shuffle_vector(parts[i], parts[i + half], zipped) for i in range(half)]
        for first in range(0, tile.height * tile.width, tile.height):
            column = builder.shuffle_vector(
                *2 * parts, _mask(list(range(first, first + tile.height)))
            )
            builder.store(column, _run(context, builder, out, array, at, column.type), align=4)
            at = builder.add(at, step)

    return types.void(tile, out, types.int64, types.int64), build


def _copy(_: Any, source: Any, start: Any, out: Any, offset: Any, lanes: Any) -> Any:
    """Copy as many elements as ``lanes`` has items."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        row = ir.VectorType(context.get_value_type(out.dtype), len(lanes))
        run = builder.load(_run(context, builder, source, values[0], values[1], row), align=4)
        builder.store(run, _run(context, builder, out, values[2], values[3], row), align=4)

    return types.void(source, types.int64, out, types.int64, lanes), build


def _gathered(_: Any, array: Any, starts: Any, shift: Any, lanes: Any) -> Any:
    """Row r is the run at ``starts[r] + shift``, or zeros if that start is negative."""
    tile = _Tile(array.dtype, starts, lanes)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = context.get_constant_null(tile)
        runs = _runs(context, builder, signature.args, values, rows.type.element)
        for index, run in enumerate(runs):
            rows = builder.insert_value(rows, builder.load(run, align=4), index)
        return rows

    return tile(array, starts, types.int64, lanes), build


def _scatterer(*, adds: bool) -> Any:
    """The step that puts row r at ``starts[r] + shift``, unless that start is negative."""

    def scattered(_: Any, tile: Any, out: Any, starts: Any, shift: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
            runs = _runs(context, builder, signature.args[1:], values[1:], values[0].type.element)
            for index, run in enumerate(runs):
                row = builder.extract_value(values[0], index)
                total = builder.fadd(builder.load(run, align=4), row) if adds else row
                builder.store(total, run, align=4)

        return types.void(tile, out, starts, types.int64), build

    return intrinsic(scattered)


def mixer(*matrices: Floats) -> Any:
    """The step that multiplies a tile by each matrix in turn. Zeros and ones cost no product."""

    def mixed(_: Any, tile: Any) -> Any:
        result = _Tile(tile.dtype, matrices[-1], range(tile.width))

        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            rows = [builder.extract_value(values[0], index) for index in range(tile.height)]
            for matrix in matrices:
                rows = [_combination(builder, factors, rows) for factors in matrix.tolist()]
            packed = context.get_constant_null(result)
            for index, row in enumerate(rows):
                packed = builder.insert_value(packed, row, index)
            return packed

        return result(tile), build

    return intrinsic(mixed)


def _combination(builder: Any, factors: list[float], rows: list[Any]) -> Any:
    total = ir.Constant(kind := rows[0].type, -0.0)
    for factor, row in zip(factors, rows, strict=True):
        if factor:
            total = builder.fadd(total, builder.fmul(row, ir.Constant(kind, float(factor))))
    return total


def _runs(context: Any, builder: Any, kinds: Any, values: Any, row: Any) -> Iterator[Any]:
    """Given an array, starts and a shift. A negative start points at a spare run of zeros.

    Unsigned starts are spared that test.
    """
    array, starts, shift, *_ = values
    spare = cgutils.alloca_once_value(builder, ir.Constant(row, None))
    for start in cgutils.unpack_tuple(builder, starts):
        run = _run(context, builder, kinds[0], array, builder.add(start, shift), row)
        is_gap = cgutils.is_neg_int(builder, start)
        yield builder.select(is_gap, spare, run) if kinds[1].dtype.signed else run


def _mask(places: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INDEX, len(places)), places)


def _run(context: Any, builder: Any, kind: Any, array: Any, offset: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), row.as_pointer())


empty_tile, loaded, plus, plus_outer = map(intrinsic, (_empty_tile, _loaded, _plus, _plus_outer))
copy, starts_of, store, store_transposed = map(
    intrinsic, (_copy, _starts, _store, _store_transposed)
)
gathered, scatter, add_to = intrinsic(_gathered), _scatterer(adds=False), _scatterer(adds=True)
