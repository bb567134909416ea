"""Rows as conversations, for training and generating."""

from collections.abc import Iterator

from evenhand.data.records import (
    PROMPT_FIELDS,
    REFERENCE_FIELDS,
    Message,
    conversation,
    is_conversation,
    split_last_reply,
    texts,
)
from evenhand.data.table import Table
from evenhand.errors import EvenhandError, listing


def prompt_field(table: Table, given: str | None) -> str:
    field = table.pick(given, PROMPT_FIELDS, "--prompt-field")
    if field is None:
        raise EvenhandError(
            f"{table.name} has no 'prompt' or 'messages' field. Name one with --prompt-field. "
            f"Its fields are: {listing(table.fields, 30)}."
        )
    return field


def read_contexts(table: Table, field: str) -> Iterator[list[Message]]:
    """What a system is given for each row. A closing reply is the reference, so it is held back."""
    for index, row in enumerate(table.rows()):
        context, _ = split_last_reply(table.read_cell(row, index, field, conversation))
        if not any(message["content"].strip() for message in context):
            raise _empty(table, index, field, "prompt")
        yield context


def read_dialogues(table: Table, field: str, reply_field: str | None) -> list[list[tuple[list[Message], int]]]:
    """For each row, its conversations (one for each reference), and the turn from which replies are learnt."""
    reply_field = table.pick(reply_field, REFERENCE_FIELDS, "--reference-field")
    if reply_field is None and not any(is_conversation(row.get(field)) for row in table.sample):
        raise EvenhandError(
            f"{table.name} has no 'completion' field and no 'messages' with replies. Name the field to learn "
            f"from with --reference-field. Its fields are: {listing(table.fields, 30)}."
        )
    dialogues = []
    for index, row in enumerate(table.rows()):
        turns = table.read_cell(row, index, field, conversation)
        if not any(turn["content"].strip() for turn in turns if turn["role"] != "assistant"):
            raise _empty(table, index, field, "prompt")
        if reply_field:
            replies = [text for text in table.read_cell(row, index, reply_field, texts) if text.strip()]
            found = [([*turns, {"role": "assistant", "content": reply}], len(turns)) for reply in replies]
        else:
            found = [(turns, 1)] if any(turn["role"] == "assistant" for turn in turns[1:]) else []
        if not found:
            raise _empty(table, index, reply_field or field, "reply")
        dialogues.append(found)
    return dialogues


def _empty(table: Table, index: int, field: str, what: str) -> EvenhandError:
    return EvenhandError(f"{table.where(index)}: the field {field!r} has no {what}. Fill it in or remove the row.")
