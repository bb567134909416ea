"""What became of the request for each reply: answered, empty, missing, refused, cut off or left to a tool."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.data.cells import FLAG_BREAK
from evenhand.data.endings import REASON_FIELDS, REFUSED_WORDS, turns_may_say
from evenhand.data.markup import cut_while_reasoning
from evenhand.data.records import decoded, is_conversation
from evenhand.data.table import Column, Table
from evenhand.data.texts import Texts, flatten
from evenhand.theory.arrays import Flags, Ints

Counts = NDArray[np.uint16]


class Outcome(IntEnum):
    ANSWERED = 0
    NO_OUTPUT = 1
    FAILED = 2
    REFUSED = 3
    CUT_OFF = 4
    TOOL_CALL = 5


REASONS = {
    Outcome.NO_OUTPUT: "no output",
    Outcome.FAILED: "failed request",
    Outcome.REFUSED: "refusal",
    Outcome.CUT_OFF: "cut-off reply",
    Outcome.TOOL_CALL: "tool calls only",
}
# As OpenAI, Anthropic, Google, Bedrock and Cohere write them. Some add a colon and a reason.
FAILED_WORDS = r"^(?:failed|error|timeout)$"
CUT_OFF_WORDS = (
    r"^(?:length|max_(?:output_|new_)?tokens|model_length|truncated|incomplete|model_context_window_exceeded)$"
)
_TOOL_CALL = r"^(?:tool_calls?|tool_use|function_call)$"
_STATUS_FIELDS = (*REASON_FIELDS, "status")
_NOT_OF_REQUESTS = frozenset(
    {"open", "closed", "new", "active", "inactive", "solved", "resolved", "unresolved", "escalated", "on hold", "paid"}
    | {"shipped", "delivered", "approved", "suspended", "expired", "todo", "in progress", "waiting"}
)
_UNSET = ["", "false", "0", "no", "none", "null", "[]", "{}"]


@dataclass(frozen=True)
class Outcomes:
    """For each record: how many replies were asked for, and how many of them met each fate."""

    asked: Counts
    unanswered: Counts
    """For any reason: refused, filtered, empty or missing."""
    denied: Counts
    """Answered with a no that is worded like a refusal."""
    empty: Counts
    missing: Counts
    """Null or failed, so that nobody knows what the system said or would have said."""
    cut_off: Counts
    foreign: Counts
    """Not in English."""
    overall: NDArray[np.uint8]
    """One `Outcome` for the record."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def outcome_columns(table: Table) -> dict[str, Column]:
    """The fields in which logs say how a request ended."""
    found = {name: field for name in ("error", "refusal", *_STATUS_FIELDS) if (field := table.find(name))}
    if "status" in found and not _is_of_requests([row.get(found["status"]) for row in table.sample]):
        del found["status"]
    return {f"log {name}": Column(field, "flag") for name, field in found.items()}


def may_hold_endings(table: Table, output: Column) -> bool:
    """Whether its replies come inside objects, such as whole completions."""
    cells = table.cells_of(output.field)
    if output.kind == "replies":
        return any(map(turns_may_say, map(decoded, cells)))
    return table.is_path(output.field) or any(
        isinstance(decoded(cell), dict) or is_conversation(cell) for cell in cells
    )


def _is_of_requests(statuses: list[object]) -> bool:
    """A plain "status" may as well be a ticket's or a card's, whose "blocked" says nothing of the reply."""
    return not any(str(status).strip().lower() in _NOT_OF_REQUESTS for status in statuses)


def read_outcomes(
    frame: pl.DataFrame, name: str, texts: Texts, refusing: Ints, denying: Ints, foreign: Ints
) -> Outcomes:
    """For the column `name`, which reads as `texts`. The counts are of each record's texts.

    `frame` also holds the `outcome_columns`, or as "NAME status" what `generate` wrote for each sample; and as
    "NAME endings" what the replies say of themselves.
    """
    written = flatten(frame[name])
    asked = np.maximum(written.counts, 1)
    silent = asked - texts.counts
    failed, filtered, cut_off = (
        _with_status(frame, name, status, asked) for status in (FAILED_WORDS, REFUSED_WORDS, CUT_OFF_WORDS)
    )
    # A status of failure outweighs any text, which is then a stand-in. A field named "error" may be someone's label.
    failed = np.maximum(failed, silent * _is_set(frame, "log error"))
    filtered = np.maximum(filtered, asked * _is_set(frame, "log refusal"))
    if silent.any():
        cut_off = np.maximum(cut_off, written.count(cut_while_reasoning(written.flat).to_numpy()))
    # Calling a tool is an answer, though it has no words to score.
    called = np.zeros_like(silent)
    if silent.any():
        called = np.maximum(_with_status(frame, name, _TOOL_CALL, asked), _only_calls_tools(frame, name))
        called = np.minimum(called, np.maximum(silent - filtered - cut_off - failed, 0))
        silent = silent - called
    absent = (frame[name].is_null().to_numpy() | (written.counts == 0)) & (
        _with_status(frame, name, "^empty$", asked) == 0
    )
    unexplained = np.maximum(silent - filtered - cut_off, 0)
    missing = np.minimum(np.maximum(failed, absent), unexplained)

    overall = np.zeros(len(asked), dtype=np.uint8)
    overall[called == asked] = Outcome.TOOL_CALL
    troubles = (silent, Outcome.NO_OUTPUT), (cut_off, Outcome.CUT_OFF), (failed, Outcome.FAILED)
    for count, outcome in (*troubles, (filtered + refusing, Outcome.REFUSED)):  # the last listed counts
        overall[count > 0] = outcome
    return Outcomes(
        asked=asked.astype(np.uint16),
        unanswered=np.maximum(silent + refusing, np.minimum(filtered + failed, asked)).astype(np.uint16),
        denied=denying.astype(np.uint16),
        empty=(unexplained - missing).astype(np.uint16),
        missing=missing.astype(np.uint16),
        cut_off=cut_off.astype(np.uint16),
        foreign=foreign.astype(np.uint16),
        overall=overall,
    )


def _only_calls_tools(frame: pl.DataFrame, name: str) -> Flags:
    """For logged conversations: those with no reply turn, which end on a call or its result."""
    if not {"turns", f"{name} turns"} <= set(frame.columns) or frame["turns"].dtype == pl.String:
        return np.zeros(frame.height, dtype=bool)
    last_speaker = frame["turns"].list.last().struct.field("role")
    return (frame[f"{name} turns"].is_null() & last_speaker.is_in(["assistant", "tool"])).fill_null(False).to_numpy()


def _with_status(frame: pl.DataFrame, name: str, pattern: str, asked: Ints) -> Ints:
    """How many of each record's replies have a status that matches."""
    counts: Ints = np.zeros_like(asked)
    for field in _STATUS_FIELDS if f"{name} status" not in frame.columns else ():
        if f"log {field}" in frame.columns:
            statuses = flatten(frame[f"log {field}"].fill_null("").str.split(FLAG_BREAK))
            found = statuses.count(_matches(statuses.flat, pattern))
            # A single status stands for all of a record's replies.
            counts = np.maximum(counts, np.where(statuses.counts == 1, asked * found, np.minimum(found, asked)))
    for column in {f"{name} status", f"{name} endings"}.intersection(frame.columns):
        statuses = flatten(frame[column])
        counts = np.maximum(counts, np.minimum(statuses.count(_matches(statuses.flat, pattern)), asked))
    return counts


def _matches(cells: pl.Series, pattern: str) -> Flags:
    return cells.str.strip_chars().str.contains(f"(?i){pattern}").fill_null(False).to_numpy()


def _is_set(frame: pl.DataFrame, column: str) -> Flags:
    if column not in frame.columns:
        return np.zeros(frame.height, dtype=bool)
    return ~frame[column].str.strip_chars().str.to_lowercase().fill_null("").is_in(_UNSET).to_numpy()
