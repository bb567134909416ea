"""What every reader provides: rows as they were written, and chosen columns in batches."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from evenhand import limits
from evenhand.data.cells import FROM_CELL, FROM_CHAT, Kind, series_of
from evenhand.data.endings import endings_at
from evenhand.data.hints import hint, texts_by_path
from evenhand.data.paths import prefixes, value_at
from evenhand.data.records import (
    SYSTEM_PROMPT,
    BadCell,
    Message,
    Row,
    conversation,
    decoded,
    is_missing,
    system_turns,
)
from evenhand.errors import EvenhandError, alternatives, listing, shown
from evenhand.runtime.progress import log

SAMPLE_ROWS = 1_000
BATCH_ROWS = 20_000
PLAIN_ROWS = "plain rows"


@dataclass(frozen=True)
class Column:
    """A field and how to read it. In a batch it is text, or may be a list: of texts for `LISTED` kinds, and of
    messages for the kinds of turns."""

    field: str
    kind: Kind


Columns = Mapping[str, Column]


def header_key(name: str) -> str:
    return " ".join(name.replace("_", " ").replace("-", " ").casefold().split())


class Table(ABC):
    """A source of rows that can be read more than once. Rows count from 1, without the empty ones.

    A field is a key of the rows, or a dotted path into them.
    """

    def __init__(self, name: str, notes: Iterable[str] = ()) -> None:
        self.name = name
        self.notes = list(notes)
        """What the reader inferred or skipped, for the user to check."""
        self.layout = PLAIN_ROWS
        self.usual: dict[str, list[str]] = {}
        """For a usual name, as its `header_key`: the fields that its layout has in its place."""
        self.record_paths: list[str] = []
        """Where a document has lists that may be its true records."""
        self._sought: set[str] = set()
        self._paths: dict[str, str | None] = {}

    @abstractmethod
    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        """Each row, with the line of the file on which it starts where there is one."""

    def rows(self) -> Iterator[Row]:
        return (row for _, row in self.lined_rows())

    def batches(self, columns: Columns) -> Iterator[pl.DataFrame]:
        """The columns under their given names. Readers override this with a faster way, unless `needs_parsing`."""
        rows, done = self.rows(), 0
        while batch := list(itertools.islice(rows, BATCH_ROWS)):
            yield self.frame_of(batch, columns, range(done, done + len(batch)))
            done += len(batch)

    def needs_parsing(self, columns: Columns) -> bool:
        """Whether any of them is at a path, or has messages inside JSON strings."""
        return any(
            column.kind == "endings" or self.is_path(column.field) or self._is_encoded(column)
            for column in columns.values()
        )

    def _is_encoded(self, column: Column) -> bool:
        cells = (row.get(column.field) for row in self.sample)
        return column.kind in ("texts", *FROM_CHAT) and any(decoded(cell) is not cell for cell in cells)

    def is_path(self, field: str) -> bool:
        return field in self._paths.values()

    def rows_at(self, columns: Columns, indices: Collection[int]) -> dict[int, pl.DataFrame]:
        """A batch of one row for each of a few zero-based indices."""
        found: dict[int, pl.DataFrame] = {}
        if not indices:
            return found
        start = 0
        for frame in self.batches(columns):
            found |= {index: frame.slice(index - start, 1) for index in indices if 0 <= index - start < frame.height}
            start += frame.height
            if start > max(indices):
                break
        return found

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows. `find` adds a row of one cell for a field that only later rows fill."""
        sample = list(itertools.islice(self.rows(), SAMPLE_ROWS))
        if not sample:
            raise EvenhandError(f"{self.name} has no rows.")
        return sample

    @cached_property
    def fields(self) -> list[str]:
        return _keys(self.sample)

    @cached_property
    def filled_early(self) -> set[str]:
        """The fields with a value in the first rows."""
        return {field for row in self.sample[:SAMPLE_ROWS] for field, cell in row.items() if is_filled(cell)}

    def late_cells(self, name: str) -> Row:
        """The first value of each field that is spelled like `name` and is not `filled_early`.

        Readers override this with a way that need not parse every row.
        """
        return {field: cell for field, cell in self._every_late_cell.items() if header_key(field) == header_key(name)}

    @cached_property
    def _every_late_cell(self) -> Row:
        filled, cells = set(self.filled_early), {}
        for row in self.rows():
            for field in row.keys() - filled:
                if is_filled(row[field]):
                    cells[field] = row[field]
                    filled.add(field)
        return cells

    def _seek(self, name: str) -> None:
        if header_key(name) not in self._sought and len(self.sample) >= SAMPLE_ROWS:
            self._add_to_sample(self.late_cells(name))
        self._sought.add(header_key(name))

    def _add_to_sample(self, cells: Row) -> None:
        self.sample += [{field: cell} for field, cell in cells.items()]
        self.fields = list(dict.fromkeys([*self.fields, *cells]))

    @property
    def layout_note(self) -> str:
        return f"{self.name} was read as {self.layout}."

    def log_notes(self) -> None:
        """For a job that has no report to hold them."""
        for note in self.notes:
            log.info("%s", note)

    def find(self, *names: str) -> str | None:
        """The first of these usual names that is a field in any row, or the field that the layout has for it."""
        for name in names:
            if field := self._usual_field(name):
                return field
        return None

    def _usual_field(self, name: str) -> str | None:
        for place in self.usual.get(header_key(name), ()):
            if field := self.locate(place):
                return field
        return self._key(name)

    def locate(self, name: str) -> str | None:
        """A key, whatever its letter case and spacing; or else a path that has a value in any row."""
        return self._key(name) or self._path(name)

    def _key(self, name: str) -> str | None:
        matches = self._spellings(name)
        if len(matches) > 1:
            raise EvenhandError(
                f"{self.name} has the fields {listing(map(repr, matches))}, which differ only in "
                "letter case or spacing. Rename or merge them."
            )
        return matches[0] if matches else None

    def _spellings(self, name: str) -> list[str]:
        self._seek(name)
        key = header_key(name)
        return [field for field in self.fields if header_key(field) == key]

    def _path_spellings(self, name: str) -> list[str]:
        paths = []
        for start in prefixes(name):
            rest = name[len(start) :]
            paths += [field + rest for field in self._spellings(start)]
        return paths

    def _path(self, name: str) -> str | None:
        if name not in self._paths:
            found = (path for path in self._path_spellings(name) if self._sample_path(path))
            self._paths[name] = next(found, None)
        return self._paths[name]

    def _sample_path(self, path: str) -> bool:
        """Whether the path leads anywhere. If so, the sample gets a row of its first filled cell, or else its first."""
        rows = itertools.chain(self.sample, self.rows() if len(self.sample) >= SAMPLE_ROWS else ())
        example = None
        for row in rows:
            cell = value_at(row, path)
            if is_filled(cell):
                example = cell
                break
            if example is None:
                example = cell
        if example is None:
            return False
        self.sample.append({path: example})
        return True

    def cells_of(self, name: str) -> Iterator[Any]:
        """The values that the sample has for a key or a path."""
        fields = self._spellings(name) or self._path_spellings(name)
        cells = (value_at(row, field) for field in fields for row in self.sample)
        return (cell for cell in cells if cell is not None)

    def shows(self, names: str) -> bool:
        """Whether the sample has a value for any of these keys or paths, which have bars between them."""
        return any(next(self.cells_of(name), None) is not None for name in names.split("|"))

    def require(self, name: str, option: str) -> str:
        if self.locate(name) is None:
            self.fields = _keys(self.rows())  # a late field may hold nothing but nulls
        field = self.locate(name)
        if field is None:
            known = dict.fromkeys([*self.fields, *texts_by_path(self.sample)])
            raise EvenhandError(f"{self.name} has no field {name!r} ({option}). {alternatives(name, known)}")
        return field

    def hint(self, option: str) -> str:
        """Where the text is, and the flags to try, for a message that says nothing was found for `option`."""
        return hint(self.sample, option, self.record_paths)

    def require_unused(self, names: Iterable[str], option: str) -> None:
        """For fields that are about to be added."""
        taken = {header_key(field) for field in _keys(self.rows())}
        for name in names:
            if header_key(name) in taken:
                raise EvenhandError(
                    f"{self.name} already has a field {name!r}, which would be lost. Choose another name with {option}."
                )

    def pick(self, given: str | None, usual: Iterable[str], option: str) -> str | None:
        return self.require(given, option) if given else self.find(*usual)

    def where(self, index: int) -> str:
        """The place of the row with this zero-based index, for a message."""
        line, _ = next(itertools.islice(self.lined_rows(), index, None), (None, None))
        return f"{self.name}, row {index + 1}" + (f" (line {line})" if line and line != index + 1 else "")

    def read_cell(self, row: Row, index: int, field: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(value_at(row, field))
        except BadCell as problem:
            if any(row is late for late in self.sample[SAMPLE_ROWS:]):
                cell = value_at(row, field)
                index = next((i for i, other in enumerate(self.rows()) if value_at(other, field) == cell), index)
            raise EvenhandError(f"{self.where(index)}: the field {field!r} {problem}.") from None
        except RecursionError:
            raise too_deep(self.where(index)) from None

    def read_conversation(self, row: Row, index: int, field: str) -> list[Message]:
        """As a model is given it: with the row's system prompt, unless it has one of its own."""
        turns: list[Message] = self.read_cell(row, index, field, conversation)
        if not turns or turns[0]["role"] == "system" or not self._system_field:
            return turns
        return [*self.read_cell(row, index, self._system_field, system_turns), *turns]

    @cached_property
    def _system_field(self) -> str | None:
        return self.find(SYSTEM_PROMPT)

    def frame_of(self, rows: list[Row], columns: Columns, indices: Sequence[int]) -> pl.DataFrame:
        """The careful way, which names the row of a bad cell by its index in the table."""

        def read(field: str, how: Callable[[Any], Any]) -> list[Any]:
            return [self.read_cell(row, index, field, how) for index, row in zip(indices, rows, strict=True)]

        chats: dict[str, list[Any]] = {}
        series = {}
        for name, column in columns.items():
            field, kind = column.field, column.kind
            if kind in FROM_CHAT:
                chats[field] = chats.get(field) or read(field, conversation)
                cells = list(map(FROM_CHAT[kind], (value_at(row, field) for row in rows), chats[field]))
            elif kind == "endings":
                cells = [endings_at(row, field) for row in rows]
            else:
                cells = read(field, FROM_CELL[kind])
            series[name] = series_of(cells, kind)
        return pl.DataFrame(series)


def too_long(place: str) -> EvenhandError:
    return EvenhandError(f"{place}: over the limit of {limits.ROW_BYTES >> 20} MB for one row.")


def too_deep(place: str) -> EvenhandError:
    return EvenhandError(f"{place}: values are nested past the limit of {limits.NESTING} levels.")


def _keys(rows: Iterable[Row]) -> list[str]:
    return list({key: None for row in rows for key in row})


def is_filled(cell: object) -> bool:
    return bool(cell) if isinstance(cell, str | list) else not is_missing(cell)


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
