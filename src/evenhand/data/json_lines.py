"""JSON Lines, read in chunks: by polars where the rows are plain, and else line by line."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand import limits
from evenhand.data.cells import FROM_CHAT, LISTED, REPLY_KINDS, TURNS
from evenhand.data.frames import columns_of, mended
from evenhand.data.plain import PlainFile
from evenhand.data.records import Row, is_conversation
from evenhand.data.table import Column, Columns, Table, header_key, is_filled, too_deep, too_long
from evenhand.errors import EvenhandError, shown
from evenhand.runtime.process import results_in_order

Parsed = TypeVar("Parsed")
Quick = tuple[pl.DataFrame, dict[int, bytes]]
"""A chunk's columns, and by their place the lines that need a closer look."""

# polars hands any buffer of 8 MB or more straight back to the system, and faulting it in again is slow.
_CHUNK_BYTES = 7 << 20
# Parsing takes several times the text's size in memory, so a chunk is parsed in pieces.
_PIECE_BYTES = 1 << 20
_CHUNKS_AHEAD = 2
_decode = msgspec.json.Decoder().decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

_MOST_KEYS = 200
_MOST_SPACES = 16
_NO_VALUE = np.frombuffer(b'nu""[]', "<u2")  # how null, an empty text and an empty list start


def parse_json(raw: bytes, name: str, first_line: int = 1) -> Any:
    try:
        try:
            value = _decode(raw)
        except msgspec.DecodeError:
            # Python's own writer emits NaN and half emoji, and its parser gives a line and column.
            text = json.dumps(json.loads(raw.decode()), ensure_ascii=False)
            value = json.loads(text.encode(errors="replace"))
    except json.JSONDecodeError as error:
        line = first_line + raw.decode()[: error.pos].rstrip().count("\n")
        raise EvenhandError(
            f"{name}, line {line}: broken JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
            "Repair or remove that line."
        ) from None
    except UnicodeError:
        raise EvenhandError(
            f"{name}, line {first_line}: this line is not UTF-8. Repair it, or name the encoding with --encoding."
        ) from None
    except ValueError as error:
        raise EvenhandError(f"{name}, line {first_line}: broken JSON ({error}).") from None
    except RecursionError:
        raise too_deep(f"{name}, line {first_line}") from None
    if raw.count(b"[") + raw.count(b"{") > limits.NESTING and _nested_too_deep(value):
        raise too_deep(f"{name}, line {first_line}")
    return value


def _nested_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(limits.NESTING):
        children = (child for item in level for child in (item.values() if type(item) is dict else item))
        level = [child for child in children if type(child) in (list, dict)]
    return bool(level)


class JsonLines(Table):
    def __init__(self, file: PlainFile) -> None:
        super().__init__(file.name, file.notes)
        self._file = file
        self._counted = 0, 1
        self._chunk_of: dict[range, tuple[int, int]] = {}
        """The offset and size of each run of rows that has been read."""

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        with self._file.path.open("rb") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(limits.ROW_BYTES + 1), b""), 1):
                if line.strip():
                    yield number, self._row(line, number)

    def batches(self, columns: Columns) -> Iterator[pl.DataFrame]:
        schema = None if self.needs_parsing(columns) else self._plain_schema(columns)
        if schema is None:
            yield from super().batches(columns)
            return
        done = 0
        for offset, size, quick in self._read_ahead(partial(_read_plain, schema=schema, columns=columns)):
            frame = self._mended(*quick, columns, done) if quick else None
            if frame is None:
                lines = enumerate(self._bytes_at(offset, size).split(b"\n"), self._line_at(offset))
                rows = [self._row(raw, number) for number, raw in lines if raw.strip()]
                frame = self.frame_of(rows, columns, range(done, done + len(rows)))
            self._chunk_of[range(done, done + frame.height)] = offset, size
            if frame.height:
                yield frame
            done += frame.height

    def rows_at(self, columns: Columns, indices: Collection[int]) -> dict[int, pl.DataFrame]:
        """Once `batches` has passed them, only their own lines are parsed."""
        found = {}
        for rows, (offset, size) in self._chunk_of.items():
            wanted = [index for index in map(int, indices) if index in rows]
            if not wanted:
                continue
            lines = list(filter(bytes.strip, self._bytes_at(offset, size).split(b"\n")))
            if len(lines) != len(rows):
                continue
            for index in wanted:
                with suppress(EvenhandError):  # a bad row is read again from the start, to name its line
                    row = self._row(lines[index - rows.start], 0)
                    found[index] = self.frame_of([row], columns, [index])
        return found | super().rows_at(columns, set(indices) - found.keys())

    def _mended(self, frame: pl.DataFrame, odd: dict[int, bytes], columns: Columns, done: int) -> pl.DataFrame | None:
        try:
            rows = {place: self._row(line, 0) for place, line in odd.items()}
        except EvenhandError:
            return None  # the chunk is then read line by line, which can name the bad line
        return mended(self, frame, columns, rows, done)

    def late_cells(self, name: str) -> Row:
        def sought(keys: Iterable[str]) -> set[str]:
            return {key for key in set(keys) - known if header_key(key) == header_key(name)}

        known, cells = set(self.filled_early), {}
        for place, (offset, size, keys) in enumerate(self._keys_by_chunk):
            if keys is not None and not sought(keys):
                continue
            top_keys: set[str] = set()
            for row in _unparsed_rows(self._bytes_at(offset, size)):
                top_keys.update(row)
                for key in row.keys() - known:
                    if not sought([key]):
                        known.add(key)
                    elif is_filled(cell := _parsed_cell(row[key])):
                        known.add(key)
                        cells[key] = cell
            # Keep only the top-level keys, so that a name that is only nested here never has the chunk parsed again.
            self._keys_by_chunk[place] = offset, size, top_keys if keys is None else top_keys & keys
        return cells

    @cached_property
    def _keys_by_chunk(self) -> list[tuple[int, int, set[str] | None]]:
        return list(self._read_ahead(filled_keys))

    def _row(self, line: bytes, number: int) -> Row:
        if len(line) > limits.ROW_BYTES:
            raise too_long(f"{self.name}, line {number}")
        row = parse_json(line, self.name, number)
        if not isinstance(row, dict):
            raise EvenhandError(f'{self.name}, line {number}: {shown(row)} is not an object such as {{"output": "…"}}.')
        return row

    def _read_ahead(self, read: Callable[[bytes], Parsed]) -> Iterator[tuple[int, int, Parsed]]:
        """Each chunk's offset, size and result. Other threads read the next chunks while the caller has this one."""

        def job(offset: int, size: int) -> tuple[int, int, Parsed]:
            return offset, size, read(self._bytes_at(offset, size))

        return results_in_order((partial(job, offset, size) for offset, size in self._chunks()), _CHUNKS_AHEAD)

    def _chunks(self) -> Iterator[tuple[int, int]]:
        """The offset and size of each run of whole lines."""
        offset, end = 0, self._file.size
        with self._file.path.open("rb") as stream:
            while offset < end:
                stream.seek(offset + _CHUNK_BYTES)
                rest_of_line = stream.readline(limits.ROW_BYTES + 1)
                size = min(_CHUNK_BYTES + len(rest_of_line), end - offset)
                yield offset, size
                offset += size

    def _bytes_at(self, offset: int, size: int) -> bytes:
        with self._file.path.open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)

    def _line_at(self, offset: int) -> int:
        """Counted only when needed, and from where the last count ended."""
        start, line = self._counted if self._counted[0] <= offset else (0, 1)
        with self._file.path.open("rb") as stream:
            stream.seek(start)
            while block := stream.read(min(_CHUNK_BYTES, offset - stream.tell())):
                line += block.count(b"\n")
        self._counted = offset, line
        return line

    def _plain_schema(self, columns: Columns) -> dict[str, pl.DataType] | None:
        """Types for polars, if the sample holds nothing but single values, lists of them, and conversations."""
        schema: dict[str, pl.DataType] = {}
        for column in columns.values():
            dtype = self._plain_type(column)
            if dtype is None or schema.setdefault(column.field, dtype) != dtype:
                return None
        return schema

    def _plain_type(self, column: Column) -> pl.DataType | None:
        cells = [row[column.field] for row in self.sample if row.get(column.field) is not None]
        if not any(isinstance(cell, list | dict) for cell in cells):
            return None if column.kind in REPLY_KINDS else pl.String()
        if column.kind in FROM_CHAT:
            return TURNS if any(is_conversation(cell) and "role" in cell[0] for cell in cells) else None
        flat = all(type(cell) is list and not any(type(v) in (list, dict) for v in cell) for cell in cells)
        return pl.List(pl.String) if flat and column.kind in LISTED else None


def _unparsed_rows(chunk: bytes) -> Iterator[Mapping[str, Any]]:
    """A broken line is passed over, as reading the rows will name it."""
    for line in chunk.split(b"\n"):
        try:
            yield _decode_keys(line)
        except (ValueError, RecursionError):
            with suppress(EvenhandError):
                if isinstance(row := parse_json(line, ""), dict):
                    yield row


def _parsed_cell(cell: Any) -> Any:
    with suppress(EvenhandError):
        return parse_json(bytes(cell), "") if isinstance(cell, msgspec.Raw) else cell


def _decode_lines(lines: pl.Series, schema: dict[str, pl.DataType], pieces: int) -> pl.Series:
    step = 1 + len(lines) // pieces
    starts = range(0, max(len(lines), 1), step)
    return pl.concat([lines.slice(start, step).str.json_decode(pl.Struct(schema)) for start in starts], rechunk=True)


def _read_plain(chunk: bytes, schema: dict[str, pl.DataType], columns: Columns) -> Quick | None:
    """The fast way. None for anything unusual, so that the careful way decides or names the line."""
    if len(chunk) > limits.ROW_BYTES:
        return None
    try:
        # Unlike read_ndjson, this refuses a nested value where text is expected, and it is faster on lists.
        lines = pl.read_lines(chunk).to_series()
        if not lines.str.starts_with("{").all():
            lines = lines.filter(lines.str.strip_chars() != "")
        rows = _decode_lines(lines, schema, pieces=1 + len(chunk) // _PIECE_BYTES)
    except pl.exceptions.PolarsError:
        return None
    if len(rows) != len(lines) or rows.has_nulls():
        return None
    fields = rows.struct.unnest()
    frame, odd = columns_of({name: fields[column.field] for name, column in columns.items()}, columns)
    if not odd:
        return frame, {}
    return frame, dict(zip(odd, lines.gather(odd).cast(pl.Binary), strict=True))


def filled_keys(chunk: bytes) -> set[str] | None:
    """Every key, at any depth, that has a value somewhere, and perhaps other words. None if it cannot tell.

    This takes a fraction of the time that parsing does. It finds the colons that follow a quote, reads the key before
    the first, sets aside all that have the same bytes before them, and repeats.
    """
    if len(chunk) < 8:
        return None
    ends = _key_ends(chunk)
    if ends is None:
        return None
    # A key in the first eight bytes has no eight bytes before it to compare.
    keys = {chunk[chunk.rfind(b'"', 0, end) + 1 : end] for end in ends[ends < 8].tolist()}
    ends = ends[ends >= 8]
    eights = np.ndarray(len(chunk) - 7, "<u8", chunk, strides=(1,))
    tails = eights[ends - 8]
    while len(ends):
        quoted = chunk[max(chunk.rfind(b'"', 0, ends[0]), 0) : ends[0]]
        keys.add(quoted[1:])
        if len(keys) > _MOST_KEYS or len(quoted) > 256:
            return None
        same = tails >> np.uint64(8 * max(8 - len(quoted), 0)) == int.from_bytes(quoted[-8:], "little")
        for start in range(0, len(quoted) - 8, 8):
            alike = np.flatnonzero(same)
            part = int.from_bytes(quoted[start : start + 8], "little")
            same[alike] = eights[np.maximum(ends[alike] - len(quoted) + start, 0)] == part
        same[0] = True
        others = np.flatnonzero(~same)
        ends, tails = ends.take(others), tails.take(others)
    try:
        return {json.loads(b'"%b"' % key, strict=False) for key in keys}
    except ValueError:
        return None


def _key_ends(chunk: bytes) -> NDArray[np.intp] | None:
    """The places of the quotes that close the keys with a value."""
    data = np.frombuffer(chunk, np.uint8)
    colons = np.flatnonzero(data[:-2] == ord(":"))
    ends = colons - 1
    spaced = np.flatnonzero(data.take(ends) <= ord(" "))
    for _ in range(_MOST_SPACES):
        ends[spaced] -= 1
        spaced = spaced[data.take(ends[spaced], mode="clip") <= ord(" ")]
    values = colons + 1 + (data.take(colons + 1) == ord(" "))
    openings = data.take(values) | data.take(values + 1, mode="clip").astype(np.uint16) << 8
    wanted = (data.take(ends, mode="clip") == ord('"')) & (data.take(ends - 1, mode="clip") != ord("\\"))
    for opening in _NO_VALUE:
        wanted &= openings != opening
    return None if len(spaced) else ends[wanted]
