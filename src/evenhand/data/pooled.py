"""Several tables, read as one."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evenhand.data.records import OUTPUT_FIELDS, PROMPT_FIELDS, REFERENCE_FIELDS, Row
from evenhand.data.table import Column, Columns, Table, is_filled
from evenhand.errors import listing


def _optional(name: str, column: Column) -> bool:
    return column.kind in ("flag", "value") or name.endswith(" status")


class Pooled(Table):
    """A field goes by its name in the first part that has it. Every part must have the texts, groups and scores that
    are used; its rows may lack a cluster, an id or a status, as the rows of one file may."""

    def __init__(self, parts: list[Table]) -> None:
        super().__init__(listing((part.name for part in parts), 3), (n for part in parts for n in part.notes))
        self._parts = parts
        self._in_parts: dict[str, list[str | None]] = {}
        self.sample = list(parts[0].sample)
        self.layout = " and ".join(dict.fromkeys(part.layout for part in parts))

    def find(self, *names: str) -> str | None:
        """Of several names for a text, one that every part has comes first."""
        for name in names:
            is_text = name in (*OUTPUT_FIELDS, *PROMPT_FIELDS, *REFERENCE_FIELDS)
            if is_text and all(part.find(name) for part in self._parts):
                return super().find(name, *names)
        return super().find(*names)

    def _usual_field(self, name: str) -> str | None:
        return self._shared([part.find(name) for part in self._parts])

    def locate(self, name: str) -> str | None:
        return self._shared([part.locate(name) for part in self._parts]) or self._key(name)

    def _seek(self, name: str) -> None:
        """Each part has already sought its own late fields."""

    def _shared(self, fields: list[str | None]) -> str | None:
        """One name for what each part calls a field."""
        spelling = next((field for field in fields if field), None)
        if spelling and spelling not in self._in_parts:
            self._in_parts[spelling] = fields
            for part, field in zip(self._parts, fields, strict=True):
                if not field:
                    continue
                filled = (cell for cell in part.cells_of(field) if is_filled(cell))
                self._add_to_sample({spelling: next(filled, None)})
                if part.is_path(field):
                    self._paths[spelling] = spelling
        return spelling

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        return itertools.chain.from_iterable(part.lined_rows() for part in self._parts)

    def batches(self, columns: Columns) -> Iterator[pl.DataFrame]:
        for place, part in enumerate(self._parts):
            fields = {spelling: found[place] for spelling, found in self._in_parts.items()}
            own, absent = {}, []
            for name, column in columns.items():
                field = fields.get(column.field)
                if not field and _optional(name, column):
                    absent.append(name)
                else:
                    own[name] = replace(column, field=field or part.require(column.field, "--pool"))
            for frame in part.batches(own or {"any": Column(part.fields[0], "flag")}):
                yield frame.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String))).select(*columns)

    def where(self, index: int) -> str:
        for part in self._parts[:-1]:
            size = sum(1 for _ in itertools.islice(part.rows(), index + 1))
            if index < size:
                return part.where(index)
            index -= size
        return self._parts[-1].where(index)
