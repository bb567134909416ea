"""Rows that are already in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evenhand.corpora.table import Table
from evenhand.errors import EvenhandError, listing, shown
from evenhand.records import Row


class RowList(Table):
    def __init__(
        self, name: str, rows: Iterable[object], notes: Iterable[str] = (), lines: Sequence[int | None] = ()
    ) -> None:
        super().__init__(name, notes)
        self._lines = lines
        self._rows: list[Row] = []
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping):
                raise EvenhandError(f"{name}, row {number}: {shown(row)} is not a record with named fields.")
            self._rows.append({str(key): _plain(value) for key, value in row.items()})

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        return zip(self._lines or [None] * len(self._rows), self._rows, strict=True)


def from_columns(name: str, columns: Mapping[Any, Any], notes: Iterable[str] = ()) -> RowList:
    lengths = {key: len(column) if hasattr(column, "__len__") else 1 for key, column in columns.items()}
    if len(set(lengths.values())) > 1:
        sizes = listing(f"{key} {length:,}" for key, length in lengths.items())
        raise EvenhandError(f"{name}: the columns differ in length ({sizes}).")
    rows = zip(*columns.values(), strict=True)
    return RowList(name, (dict(zip(columns, row, strict=True)) for row in rows), notes)


def _plain(value: object) -> object:
    """NumPy values, pandas' missing values and tuples, as their plain Python equals."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return list(value) if isinstance(value, tuple) else value
