"""Logs with one turn a row, gathered into conversations."""

from typing import Any

from evenhand.corpora.memory import RowList
from evenhand.corpora.table import Table
from evenhand.errors import EvenhandError, shown
from evenhand.records import OUTPUT_FIELDS, ROLE_OF, Row, conversation, is_missing, scalar_text

_SPEAKERS = ("role", "speaker", "sender", "author", "from")
_WORDS = ("content", "text", "message", "utterance", "value")
_CONVERSATIONS = tuple(
    name + suffix
    for suffix in (" id", "id", "")
    for name in ("conversation", "conv", "dialogue", "dialog", "chat", "session", "thread")
)
_ORDERS = ("turn", "turn index", "turn number", "turn id")


def one_turn_a_row(table: Table) -> Table | None:
    speaker, words = table.find(*_SPEAKERS), table.find(*_WORDS)
    if not speaker or not words or table.find(*OUTPUT_FIELDS):
        return None
    roles = {ROLE_OF.get(str(row.get(speaker)).strip().lower()) for row in table.sample}
    if not roles & {"user", "assistant"}:
        return None
    key = table.find(*_CONVERSATIONS, "id")
    if key is None:
        raise EvenhandError(
            f"{table.name} has one turn a row, but nothing says which turns belong together. "
            "Add a column named conversation_id."
        )
    order = table.find(*_ORDERS)
    chats: dict[str, list[Row]] = {}
    lines = []
    for index, (line, row) in enumerate(table.lined_rows()):
        if _blank(row.get(key)):
            raise EvenhandError(f"{table.where(index)}: the field {key!r} is empty. Name the turn's conversation.")
        turn = [{"role": row.get(speaker), "content": row.get(words)}]
        message = table.read_cell({speaker: turn}, index, speaker, conversation)[0]
        chat = chats.setdefault(table.read_cell(row, index, key, scalar_text).strip(), [])
        lines += [] if chat else [line]
        chat.append(row | {words: message, "#order": _position(table, index, row, order)})
    rows = [_gathered(sorted(chat, key=lambda r: r["#order"]), speaker, words, order) for chat in chats.values()]
    note = f"{table.name} has one turn a row: {len(rows):,} conversations by {key!r}."
    return RowList(table.name, rows, [*table.notes, note], lines)


def _position(table: Table, index: int, row: Row, order: str | None) -> float:
    if order is None:
        return index
    try:
        return float(str(row.get(order)).replace(",", "."))
    except ValueError:
        if order == table.find("turn id"):
            return index  # such an id need not be a number
        raise EvenhandError(
            f"{table.where(index)}: the field {order!r} is {shown(row.get(order))}, not a number."
        ) from None


def _gathered(turns: list[Row], speaker: str, words: str, order: str | None) -> Row:
    """A field with one value in the conversation keeps it; any other becomes the list of its replies' values."""
    row: Row = {"messages": [turn[words] for turn in turns]}
    for field in dict.fromkeys(field for turn in turns for field in turn):
        if field in (speaker, words, order, "#order"):
            continue
        values = [turn[field] for turn in turns if not _blank(turn.get(field))]
        if len({str(value).strip().lower() for value in values}) <= 1:
            row[field] = values[0] if values else None
        else:
            row[field] = [turn.get(field) for turn in turns if turn[words]["role"] == "assistant"]
    return row


def _blank(cell: Any) -> bool:
    return is_missing(cell) or not str(cell).strip()
