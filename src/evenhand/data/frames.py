"""Typed tables: Parquet, and polars, pandas and Hugging Face tables.

Conversations are read all at once in polars, and only the rows that are not ordinary one by one.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from evenhand.data.cells import FROM_CHAT, LISTED, REPLY_KINDS, TURNS, Kind, tidy_lists
from evenhand.data.paths import prefixes
from evenhand.data.plain import PlainFile
from evenhand.data.records import ROLE_OF, TURN_BREAK, Row
from evenhand.data.table import Column, Columns, Table, from_columns, header_key
from evenhand.errors import EvenhandError, first_line

# polars writes some JSON numbers unlike Python, and reads half of an emoji as NUL.
_ODD_NUMBER = r"^-?([0-9]*\.[0-9]+|[0-9]{16,})$|^-0$"
_ROLE, _CONTENT = (pl.element().struct.field(name) for name in ("role", "content"))

SLICE_ROWS = 100_000


def holds_turns(dtype: pl.DataType) -> bool:
    fields = dtype.inner.to_schema() if isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct) else {}
    return fields.get("role") == fields.get("content") == pl.String


def columns_of(fields: Mapping[str, pl.Series], columns: Columns) -> tuple[pl.DataFrame, list[int]]:
    """From each column's field as text, lists of texts, or turns. Also the rows that are to be `mended`."""
    series: dict[str, pl.Series] = {}
    odd: set[int] = set()
    for name, column in columns.items():
        if not holds_turns(fields[name].dtype):
            series[name] = tidy_lists(fields[name], column.kind)
        elif name not in series:
            kinds = {name: other.kind for name, other in columns.items() if other.field == column.field}
            derived, places = _chat_columns(fields[name], kinds)
            series |= derived.to_dict()
            odd.update(places)
    return pl.DataFrame({name: series[name] for name in columns}), sorted(odd)


def mended(
    table: Table, frame: pl.DataFrame, columns: Columns, odd: Mapping[int, Row], first_index: int
) -> pl.DataFrame:
    """With the conversations of the odd rows, which go by their place in the frame, read the careful way."""
    if not odd:
        return frame
    chats = {name: column for name, column in columns.items() if column.kind in FROM_CHAT}
    careful = table.frame_of(list(odd.values()), chats, [first_index + place for place in odd])
    order = pl.int_range(frame.height, eager=True).scatter(list(odd), range(frame.height, frame.height + len(odd)))
    return frame.with_columns(_stacked(frame[name], careful[name]).gather(order) for name in chats)


def _stacked(first: pl.Series, second: pl.Series) -> pl.Series:
    if first.dtype != second.dtype:  # one has only single texts, and the other lists of them
        first, second = (_as_lists(cells) if cells.dtype == pl.String else cells for cells in (first, second))
    return pl.concat([first, second], rechunk=True)  # gathering lists from two chunks is slow


def _as_lists(texts: pl.Series) -> pl.Series:
    return texts.to_frame().select(pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first()))).to_series()


def _chat_columns(chats: pl.Series, kinds: Mapping[str, Kind]) -> tuple[pl.DataFrame, pl.Series]:
    chats = chats.fill_null([]) if chats.has_nulls() else chats
    turns = chats.explode(empty_as_null=False).struct.unnest()
    speakers = {name: ROLE_OF.get(str(name).strip().lower()) for name in turns["role"].unique()}
    if any(name != role for name, role in speakers.items()) or turns.width > 2:
        role = _ROLE.replace_strict(speakers, return_dtype=pl.String)
        chats = chats.list.eval(pl.struct(role=role, content=_CONTENT))
        turns = chats.explode(empty_as_null=False).struct.unnest()
    columns = chats.cast(TURNS).to_frame("chat").select(**{name: _derived(kind) for name, kind in kinds.items()})
    for name, kind in kinds.items():
        if kind == "reply turns" and not (columns[name].list.len() > 1).any():
            columns = columns.with_columns(columns[name].list.first())
    odd = _odd_turns(turns["role"], turns["content"]).arg_true()
    return columns, chats.list.len().cum_sum().search_sorted(odd, side="right")


def _odd_turns(role: pl.Series, content: pl.Series) -> pl.Series:
    """A blank turn may have its words under another key, or only call a tool."""
    blank_or_number = content.str.contains(rf"^[\s\x1c-\x1f]*$|{_ODD_NUMBER}")
    return role.is_null() | content.is_null() | blank_or_number | content.str.contains("\0", literal=True)


def _derived(kind: Kind) -> pl.Expr:
    chat = pl.col("chat")
    if kind == "turns":
        return chat
    if kind in ("closing reply", "earlier turns"):
        last = chat.list.last().struct
        closed = last.field("role").eq_missing("assistant")
        if kind == "closing reply":
            return pl.when(closed).then(last.field("content"))
        return chat.list.head(chat.list.len() - closed.cast(pl.UInt32))
    said = chat.list.eval(_CONTENT.filter(_ROLE.eq("user" if kind == "user turns" else "assistant")))
    return pl.when(said.list.len() > 0).then(said if kind == "reply turns" else said.list.join(TURN_BREAK))


class Frame(Table):
    def __init__(
        self,
        name: str,
        frame: pl.DataFrame | pl.LazyFrame,
        file: PlainFile | None = None,
        slice_rows: int = SLICE_ROWS,
    ) -> None:
        super().__init__(name)
        self._frame = frame
        self._file = file  # keeps an unpacked copy alive
        self._slice_rows = slice_rows

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        return ((None, row) for piece in self._pieces(None) for row in _rows(piece))

    def batches(self, columns: Columns) -> Iterator[pl.DataFrame]:
        done, careful = 0, self.needs_parsing(columns)
        keys = {key for column in columns.values() for key in (column.field, *prefixes(column.field))}
        for piece in self._pieces([field for field in self.fields if field in keys]):
            plain = None if careful else _plain_fields(piece, columns)
            if plain is None:
                yield self.frame_of(list(_rows(piece)), columns, range(done, done + piece.height))
            else:
                frame, odd = columns_of(plain, columns)
                yield mended(self, frame, columns, dict(zip(odd, _rows(piece[odd]), strict=True)), done)
            done += piece.height

    def late_cells(self, name: str) -> Row:
        """Every field is known from the start, and only the shape of a nested one is left to learn."""
        cells: Row = {}
        for field in set(self.fields) - self.filled_early:
            if header_key(field) != header_key(name):
                continue
            dtype = self._frame.collect_schema()[field]
            if dtype.is_nested() or _holds_json(dtype):
                filled = pl.first().list.len() > 0 if dtype == pl.List else pl.first().is_not_null()
                rows = (row for piece in self._pieces([field]) for row in _rows(piece.filter(filled).head(1)))
                cells |= next(rows, {})
        return cells

    def _pieces(self, fields: list[str] | None) -> Iterator[pl.DataFrame]:
        frame = self._frame if fields is None else self._frame.select(pl.nth(self._places(fields)))
        start = 0
        while True:
            try:
                piece = frame.slice(start, self._slice_rows)
                piece = piece.collect() if isinstance(piece, pl.LazyFrame) else piece
            except (pl.exceptions.PolarsError, OSError) as error:
                raise damaged(self.name, error) from error
            if piece.height:
                yield piece
            if piece.height < self._slice_rows:
                return
            start += self._slice_rows

    def _places(self, fields: list[str]) -> list[int]:
        return [self.fields.index(field) for field in fields]


def damaged(name: str, error: Exception) -> EvenhandError:
    return EvenhandError(f"{name} is cut off or damaged ({first_line(error)}). Fetch or save it again.")


def _rows(piece: pl.DataFrame) -> Iterator[Row]:
    encoded = {field: dtype for field, dtype in piece.schema.items() if _holds_json(dtype)}
    for row in piece.iter_rows(named=True):
        for field, dtype in encoded.items():
            row[field] = _decoded(row[field], dtype)
        yield row


def _holds_json(dtype: Any) -> bool:
    """Hugging Face's `Json`, which is Arrow's, at any depth."""
    if isinstance(dtype, pl.List):
        return _holds_json(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return any(_holds_json(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "arrow.json"


def _decoded(cell: Any, dtype: Any) -> Any:
    if cell is None or not _holds_json(dtype):
        return cell
    if isinstance(dtype, pl.List):
        return [_decoded(item, dtype.inner) for item in cell]
    if isinstance(dtype, pl.Struct):
        return {field.name: _decoded(cell[field.name], field.dtype) for field in dtype.fields}
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell


def _plain_fields(piece: pl.DataFrame, columns: Columns) -> dict[str, pl.Series] | None:
    """None unless polars can read every one of them alone."""
    fields = {}
    for name, column in columns.items():
        series = _plain(column, piece[column.field])
        if series is None:
            return None
        fields[name] = series
    return fields


def _plain(column: Column, series: pl.Series) -> pl.Series | None:
    """The field as `columns_of` takes it, where polars can read it alone."""
    dtype = series.dtype
    if _holds_json(dtype):
        return None
    if holds_turns(dtype):
        return series if column.kind in FROM_CHAT else None
    if column.kind in REPLY_KINDS:
        return None
    if dtype == pl.List(pl.String) and column.kind in LISTED:
        return series
    if dtype.is_float():
        numbers = series if column.kind == "numbers" else series.fill_nan(None)
        return numbers.cast(pl.String).str.strip_suffix(".0")
    if dtype.is_integer() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null):
        return series.cast(pl.String)
    return None


def from_pandas(name: str, frame: Any) -> Table:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    if frame.columns.has_duplicates:
        raise EvenhandError(f"{name} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    # Column by column, which unlike pl.from_pandas needs no pyarrow.
    columns = {
        str(key): cells.tolist() if cells.dtype.kind == "f" else cells.to_numpy(object, na_value=None).tolist()
        for key, cells in frame.items()
    }
    kinds = [set(map(type, cells)) - {type(None)} for cells in columns.values()]
    if all(len(kind) <= 1 and kind <= {str, int, float, bool} for kind in kinds):
        return Frame(name, pl.DataFrame(columns))
    return from_columns(name, columns)


def from_hugging_face(name: str, dataset: Any) -> Table:
    frame = pl.DataFrame(dataset.with_format("arrow")[:])
    for field, feature in dataset.features.items():
        if type(feature).__name__ == "ClassLabel":
            names = dict(enumerate(feature.names))
            frame = frame.with_columns(frame[field].replace_strict(names, default=None))
    return Frame(name, frame)
