"""Finding a table's records, and applying the known layouts that they have."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evenhand.data import turn_rows
from evenhand.data.hints import lists_of_records
from evenhand.data.known_layouts import LAYOUTS, Layout, is_canard
from evenhand.data.options import Reading
from evenhand.data.paths import parsed, value_at
from evenhand.data.records import SYSTEM_PROMPT, BadCell, Row
from evenhand.data.table import Table, header_key, too_deep
from evenhand.errors import EvenhandError, listing, shown
from evenhand.runtime.progress import log

_EARLIER, _NEXT = "Earlier: ", "Next: "
_TURN_ID = re.compile(r"(.+)-(\d+)")
_MOST_LIKELY_TURNS = 24
"""Twice CANARD's longest dialogue."""
_NEEDS = "--history needs CANARD's own files, or rows with a prompt, a completion and an id such as d7-2"

# A column named "system" may also hold the names of systems.
_LEAST_WORDS_OF_SYSTEM_PROMPT = 3


class WithHistory(Table):
    """A prompt that has its history already is left as it is, so saved splits and replies can be read the same way."""

    def __init__(self, table: Table, questions: int) -> None:
        super().__init__(table.name, table.notes)
        self.layout, self.usual = table.layout, table.usual
        self._table = table
        self._most = questions
        self._is_original = is_canard(table)
        self._prompt, self._completion, self._id = (table.find(name) or "" for name in ("prompt", "completion", "id"))
        if not self._is_original and not (self._prompt and self._completion and self._id):
            raise EvenhandError(f"{table.name}: {_NEEDS}.")
        self._asked = {} if self._is_original else self._questions()

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        for index, (line, row) in enumerate(self._table.lined_rows()):
            prompt = row.get(self._prompt)
            if not isinstance(prompt, str) or not prompt.strip() or prompt.startswith((_EARLIER, _NEXT)):
                yield line, row
                continue
            earlier = " ".join(self._before(row, index)[-self._most :])
            opening = f"{_EARLIER}{earlier}\n" if earlier else ""
            yield line, row | {self._prompt: f"{opening}{_NEXT}{prompt}"}

    def _before(self, row: Row, index: int) -> list[str]:
        if self._is_original:  # the subject and the section, then each question and its answer
            return list(map(str, row["History"][2::2]))
        dialogue, turn = self._turn_of(row, index)
        return [question for place, question in sorted(self._asked[dialogue].items()) if place < turn and question]

    def _questions(self) -> dict[str, dict[int, str]]:
        asked: dict[str, dict[int, str]] = {}
        clashes = []
        for index, row in enumerate(self._table.rows()):
            dialogue, turn = self._turn_of(row, index)
            question = str(row.get(self._completion) or "").strip()
            if asked.setdefault(dialogue, {}).setdefault(turn, question) != question:
                clashes.append(index)
        if clashes:
            log.warning(
                "%s",
                f"{self._table.where(clashes[0])} has an earlier row's id, but another completion ({len(clashes):,} in "
                "all). --history takes the first for that turn. Give each dialogue an id of its own.",
            )
        longest = max(asked, key=lambda dialogue: len(asked[dialogue]), default="")
        turns = len(asked.get(longest, ()))
        if turns > _MOST_LIKELY_TURNS:
            log.warning(
                "%s",
                f"{self._table.name}: --history reads the ids {shown(f'{longest}-N')} as one dialogue of {turns:,} "
                "turns. If they only number the rows, prompts get other people's questions: use ids such as d7-2.",
            )
        return asked

    def _turn_of(self, row: Row, index: int) -> tuple[str, int]:
        found = _TURN_ID.fullmatch(str(row.get(self._id)).strip())
        if found is None:
            raise EvenhandError(
                f"{self._table.where(index)}: the id is {shown(row.get(self._id))}. {_NEEDS}: a dialogue and its turn."
            )
        return found[1], int(found[2])


class Extended(Table):
    """Another table with a layout's fields added to each row."""

    def __init__(self, table: Table, layout: Layout) -> None:
        super().__init__(table.name, table.notes)
        self._table = table
        self._add = layout.add
        self._spelling = {name: field for name in layout.reads if (field := table.find(name))}

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        assert self._add
        for index, (line, row) in enumerate(self._table.lined_rows()):
            try:
                added = self._add(row, self._spelling)
            except BadCell as problem:
                raise EvenhandError(f"{self._table.where(index)}: {problem}.") from None
            except RecursionError:
                raise too_deep(self._table.where(index)) from None
            yield line, added | row

    def late_cells(self, name: str) -> Row:
        added = {header_key(field) for field in self.fields if field not in self._table.fields}
        return super().late_cells(name) if header_key(name) in added else self._table.late_cells(name)


class Unpacked(Table):
    """The records at a path in each row of another table; with `signs`, only those that have them."""

    def __init__(self, table: Table, path: str | None, signs: tuple[str, ...] = ()) -> None:
        super().__init__(table.name, table.notes)
        self._table = table
        self._records = path
        self._signs = signs

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        for index, (line, row) in enumerate(self._table.lined_rows()):
            for record in [row] if self._records is None else _records_at(row, self._records):
                if not isinstance(record, dict):
                    raise EvenhandError(
                        f"{self._table.where(index)}: {self._records!r} (--records) holds {shown(record)}, "
                        "which is not a record with named fields."
                    )
                if _has_signs(record, self._signs):
                    yield line, record


def with_layout(table: Table, reading: Reading) -> Table:
    table, document = _unpack_records(table, reading)
    names_prompt = header_key(reading.prompt_field or "messages") != "messages"
    found: list[Layout] = []
    for layout in LAYOUTS:
        is_shown = all(map(table.shows, layout.signs)) and layout.when(table)
        if not (is_shown or layout is document) or (layout.yields_to_flag and names_prompt):
            continue
        if layout.among_others:
            table = Unpacked(table, None, layout.signs)
        if layout.add and not table.find("messages") and not any("messages" in other.fields for other in found):
            table = Extended(table, layout)
        elif not layout.fields:
            continue
        found.append(layout)
    names = [layout.name for layout in found]
    if not names and table.find("messages"):
        names = ["chat messages"]
    elif not names:
        gathered = turn_rows.gathered_turns(table, reading)
        if gathered is not None:
            table, names = gathered, [turn_rows.NAME]
    if reading.system_speaker and turn_rows.NAME not in names:
        table.notes.append(f"{table.name} does not have {turn_rows.NAME}, so --system-speaker was not used.")
    table.layout = " and ".join(names) or table.layout
    if found:
        table.notes.append(table.layout_note)
    if any(_is_system_prompt(cell) for cell in table.cells_of("system")):
        table.usual[SYSTEM_PROMPT] = ["system"]
    for layout in found:
        for name, paths in layout.fields.items():
            table.usual.setdefault(header_key(name), []).extend(paths.split("|"))
        if layout.systems:
            _note_several_systems(table, layout.systems)
    return WithHistory(table, reading.history) if reading.history else table


def _unpack_records(table: Table, reading: Reading) -> tuple[Table, Layout | None]:
    """The table of records, and the layout of the document that held them, if it is a known one."""
    if reading.records:
        return Unpacked(table, _checked_records(table, str(reading.records))), None
    for layout in LAYOUTS:
        if _is_document(table, layout):
            return Unpacked(table, layout.records), layout
    return table, None


def _note_several_systems(table: Table, field: str) -> None:
    systems = dict.fromkeys(map(str, table.cells_of(field)))
    if len(systems) > 1:
        table.notes.append(
            f"{table.name} has the replies of {listing(systems)}, which were taken as one system. "
            f"To compare the groups for each, add --within {field}."
        )


def is_known_document(content: Row) -> bool:
    return any(_holds_records_of(layout, content) for layout in LAYOUTS)


def _checked_records(table: Table, path: str) -> str:
    if not any(_records_at(row, path) for row in table.rows()):
        lists = lists_of_records(table.sample[0])
        repair = f"It has them at: {listing(lists)}." if lists else "Its rows hold no such list, so leave the flag out."
        raise EvenhandError(f"{table.name} has no list of records at {path!r} (--records). {repair}")
    return path


def _is_document(table: Table, layout: Layout) -> bool:
    has_list = layout.records and table.shows(f"{layout.records}.0") and not all(map(table.shows, layout.signs))
    return bool(has_list) and any(_holds_records_of(layout, row) for row in table.rows())


def _holds_records_of(layout: Layout, row: Row) -> bool:
    records = _records_at(row, layout.records) if layout.records else []
    return any(_has_signs(record, layout.signs) for record in records)


def _records_at(row: Row, path: str) -> list[Any]:
    """A list, the lists that `*` leads to, or an object from ids to records."""
    found = parsed(value_at(row, path))
    if isinstance(found, Mapping) and all(isinstance(record, dict) for record in found.values()):
        return [{"id": key} | record for key, record in found.items()]
    records = found if isinstance(found, list) else []
    for _ in range(path.split(".").count("*")):
        records = [record for item in records for record in (item if isinstance(item, list) else [item])]
    return [record for record in records if record is not None]


def _has_signs(record: Any, signs: tuple[str, ...]) -> bool:
    return all(any(value_at(record, path) is not None for path in sign.split("|")) for sign in signs)


def _is_system_prompt(cell: Any) -> bool:
    if isinstance(cell, list):
        return value_at(cell, "0.text") is not None
    return isinstance(cell, str) and len(cell.split()) >= _LEAST_WORDS_OF_SYSTEM_PROMPT
