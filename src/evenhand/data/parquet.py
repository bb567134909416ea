"""Parquet files. A small one can unpack to gigabytes, so it is measured first, and read in slices that fit."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from evenhand import limits
from evenhand.data.frames import SLICE_ROWS, Frame, damaged
from evenhand.data.plain import PlainFile
from evenhand.data.table import SAMPLE_ROWS, Table
from evenhand.errors import EvenhandError

_SLICE_BYTES = 16 << 20
_KEPT_BYTES_A_ROW = 128  # an audit keeps numbers for every row, however short

# Field numbers, from the format's parquet.thrift.
_ROW_GROUPS, _COLUMNS, _ROWS, _COLUMN_FACTS, _VALUES, _UNPACKED_BYTES = 4, 1, 3, 3, 5, 6
_TRUE, _FALSE, _BYTE, _SHORT, _INT, _LONG, _DOUBLE, _BINARY, _LIST, _SET = range(1, 11)
_STRUCT = 12
_VALUE_BYTES = 16
"""What a value costs in memory, though a run of equal ones takes no room in the file."""


class RowGroup(NamedTuple):
    rows: int
    size: int
    """Unpacked, with each text of a dictionary counted once."""


def read_parquet(file: PlainFile) -> Table:
    frame = pl.scan_parquet(file.path.resolve(), glob=False)
    try:
        # The footer tells whether slices are safe to read. Only the slices show how often a text is repeated.
        groups = row_groups(file.path)
        _check_total(file, sum(group.size + _KEPT_BYTES_A_ROW * group.rows for group in groups))
        sample_sizes = [group.size * SAMPLE_ROWS // max(group.rows, SAMPLE_ROWS) for group in groups]
        rows = _slice_rows(file, max(sample_sizes, default=0))
        if _most_bytes(file) < limits.UNPACKED_BYTES:
            total = densest = 0
            for size in _sizes(frame, sum(group.rows for group in groups), rows):
                total, densest = total + size, max(densest, size)
                _check_total(file, total)
            rows = min(rows, _slice_rows(file, densest))
    except (ValueError, pl.exceptions.PolarsError, OSError) as error:
        raise damaged(file.name, error) from error
    return Frame(file.name, frame, file, slice_rows=rows)


def _most_bytes(file: PlainFile) -> int:
    return max(limits.PARQUET_GRACE_BYTES, limits.PARQUET_RATIO * file.size)


def _check_total(file: PlainFile, size: int) -> None:
    if size > _most_bytes(file):
        raise EvenhandError(
            f"{file.name} unpacks to more than {_most_bytes(file) >> 20:,} MB, the limit for a Parquet file of "
            "its size. If that is right, save it as JSON Lines, or without its repeated texts."
        )


def _slice_rows(file: PlainFile, densest: int) -> int:
    """`densest` is the most bytes in any SAMPLE_ROWS rows, as many as a table holds at once."""
    most = file.most_held_bytes
    if densest > most:
        raise EvenhandError(
            f"{file.name} has {SAMPLE_ROWS:,} rows that unpack to more than {most >> 20:,} MB, the limit for a "
            "Parquet file of its size. If that is right, save it as JSON Lines."
        )
    return min(SLICE_ROWS, 1 + SAMPLE_ROWS * _SLICE_BYTES // (densest + 1))


def _sizes(frame: pl.LazyFrame, rows: int, step: int) -> Iterator[int]:
    """The bytes in every SAMPLE_ROWS rows. polars counts a repeated text each time, but holds it once."""
    step = max(step, SAMPLE_ROWS)
    for start in range(0, rows, step):
        for piece in frame.slice(start, step).collect().iter_slices(SAMPLE_ROWS):
            yield int(piece.estimated_size()) + sum(map(_category_bytes, piece))


def _category_bytes(cells: pl.Series) -> int:
    """The texts that a categorical column's codes stand for."""
    if cells.dtype == pl.List:
        return _category_bytes(cells.explode())
    if cells.dtype == pl.Struct:
        return sum(map(_category_bytes, cells.struct.unnest()))
    return int(cells.cat.len_bytes().cast(pl.Int64).sum()) if cells.dtype in (pl.Categorical, pl.Enum) else 0


def row_groups(path: Path) -> list[RowGroup]:
    """The sizes in the footer, which polars does not show. Raises ValueError if the footer is damaged.

    The footer is in Thrift's compact encoding, which the functions below read.
    """
    try:
        with path.open("rb") as file:
            file.seek(-8, io.SEEK_END)
            length = int.from_bytes(file.read(4), "little")
            if file.read() != b"PAR1":
                raise ValueError("its end is missing")
            file.seek(-8 - length, io.SEEK_END)
            footer = _struct(io.BytesIO(file.read(length)))
        return [RowGroup(group[_ROWS], sum(map(_size, group[_COLUMNS]))) for group in footer[_ROW_GROUPS]]
    except (OSError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError("its footer cannot be read") from error


def _size(column: dict[int, Any]) -> int:
    return column[_COLUMN_FACTS][_UNPACKED_BYTES] + _VALUE_BYTES * column[_COLUMN_FACTS][_VALUES]


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    fields: dict[int, Any] = {}
    number = 0
    while header := stream.read(1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _value(stream, _SHORT)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    if kind in (_TRUE, _FALSE, _BYTE):
        return stream.read(1)[0]
    if kind in (_SHORT, _INT, _LONG):
        zigzag = _unsigned(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind in (_DOUBLE, _BINARY):
        return stream.read(8 if kind == _DOUBLE else _unsigned(stream))
    if kind in (_LIST, _SET):
        count, inner = divmod(stream.read(1)[0], 16)
        count = _unsigned(stream) if count == 15 else count
        if count > len(stream.getbuffer()):
            raise IndexError(count)
        return [_value(stream, inner) for _ in range(count)]
    if kind == _STRUCT:
        return _struct(stream)
    raise TypeError(kind)


def _unsigned(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        more, bits = divmod(stream.read(1)[0], 128)
        number |= bits << shift
        if not more:
            break
    return number
