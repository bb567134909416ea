"""Well-known layouts, rewritten to the usual field names. A new one is a function in `_LAYOUTS`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from evenhand.corpora.table import Table
from evenhand.corpora.turns import one_turn_a_row
from evenhand.records import BadCell, Message, Row, conversation, is_conversation


class Extended(Table):
    """Another table with fields added to each row. `add` gets the cell of `field`, and the row."""

    def __init__(self, table: Table, layout: str, field: str, add: Callable[[Any, Row], Row]) -> None:
        super().__init__(table.name, [*table.notes, f"{table.name} was read as {layout}."])
        self._table, self._field, self._add = table, field, add

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        for index, (line, row) in enumerate(self._table.lined_rows()):
            added = self._table.read_cell(row, index, self._field, lambda cell: self._add(cell, row))  # noqa: B023
            yield line, added | row


def with_layout(table: Table) -> Table:
    if table.find("messages"):
        return table
    return next((found for layout in _LAYOUTS if (found := layout(table))), table)


def _sharegpt(table: Table) -> Table | None:
    field = table.find("conversations", "conversation")
    if not field or not any(is_conversation(row.get(field)) for row in table.sample):
        return None

    def add(turns: Any, row: Row) -> Row:
        system = [{"role": "system", "content": row["system"]}] if row.get("system") else []
        return {"messages": system + conversation(turns)}

    return Extended(table, "ShareGPT", field, add)


def _parlai(table: Table) -> Table | None:
    field = table.find("dialog")
    if not field or not isinstance(table.sample[0].get(field), list):
        return None
    return Extended(table, "ParlAI", field, lambda dialog, _: {"messages": _parlai_messages(dialog)})


def _parlai_messages(dialog: Any) -> list[Message]:
    """Each exchange is the person's act and then the model's, unless their ids say otherwise."""
    exchanges = dialog if isinstance(dialog, list) else [dialog]
    if not all(isinstance(acts, list) and all(isinstance(act, Mapping) for act in acts) for acts in exchanges):
        raise BadCell("is not a list of ParlAI exchanges, each a list of acts")
    speakers = {str(act.get("id")).lower() for acts in exchanges for act in acts}
    people = {speaker for speaker in speakers if "human" in speaker or "worker" in speaker}
    messages = []
    for acts in exchanges:
        for place, act in enumerate(acts):
            speaker = str(act.get("id")).lower()
            by_person = speaker in people if people else place == 0
            role = "system" if speaker == "context" else "user" if by_person else "assistant"
            messages.append({"role": role, "content": act.get("text") or ""})
    return messages


def _canard(table: Table) -> Table | None:
    if not {"History", "Question", "Rewrite"} <= set(table.fields):
        return None

    def add(history: Any, row: Row) -> Row:
        if not isinstance(history, list) or not history:
            raise BadCell("must be a list that starts with the subject")
        asked = {"prompt": row.get("Rewrite"), "completion": row.get("Question")}
        return asked | {"subject": history[0], "cluster": history[0]}

    return Extended(table, "CANARD", "History", add)


_LAYOUTS = (_sharegpt, _parlai, _canard, one_turn_a_row)
