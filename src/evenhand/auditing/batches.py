"""Reducing one batch of a log's rows to numbers. Batches share no state, so several can be scored at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evenhand.auditing.plan import Plan
from evenhand.data.outcomes import read_outcomes
from evenhand.data.texts import Texts, flatten, read_texts
from evenhand.engine.measuring import Measurer, Replies, outcomes_of
from evenhand.engine.scores import Scores
from evenhand.measures.base import Measure
from evenhand.measures.custom.column import column_scores
from evenhand.measures.english.language import foreign
from evenhand.theory.arrays import Flags, Ints

LOGGED_UNANSWERED = "logged unanswered"
"""With human labels, the key of the share of each record's replies that is unanswered whatever a detector says."""


@dataclass(frozen=True)
class Work:
    """What is done to every batch."""

    plan: Plan
    columns: Sequence[Measure]
    measurers: Sequence[Measurer]


class Batch:
    """`first` is the index of the frame's first row in the table."""

    def __init__(self, work: Work, frame: pl.DataFrame, first: int) -> None:
        self.work = work
        self.plan = work.plan
        self.table = work.plan.table
        self.frame = frame
        self.first = first
        self.found: dict[str, Scores] = {}
        """By column."""
        self.references: Texts | None = None

    def score(self, parts: pl.DataFrame, check_parts: pl.DataFrame) -> Self:
        """With the parts of each record that the named scores read, and that the checks do."""
        self.references = self._add_texts("reference")
        if self.references:
            self._score_references(self.references, parts)
        if self.plan.labels == "context":
            self._add_texts("context")
        for index in range(len(self.plan.outputs)):
            self._score_output(f"output {index}", parts, check_parts)
        return self

    def _add_texts(self, name: str) -> Texts | None:
        if name not in self.frame.columns:
            return None
        texts = read_texts(self.frame[name], self.table, self.first)
        bits = texts.ragged(self.plan.grouping.matcher.bits(texts.flat))
        self.found[name] = Scores(texts.counts > 0, bits)
        return texts

    def _score_references(self, references: Texts, parts: pl.DataFrame) -> None:
        replies = Replies(references, np.zeros(len(references.flat), dtype=bool), parts, self.table.where)
        for measurer in self.work.measurers:
            measure = measurer.measure
            if measure.is_check or "messages" in measure.reads:
                continue
            if "reference" in measure.reads:  # tested against itself, a reference is perfect
                values = references.ragged(np.ones(len(references.flat)))
            else:
                values = measurer(replies)
            self.found["reference"].by_text[measure.key] = values

    def _score_output(self, name: str, parts: pl.DataFrame, check_parts: pl.DataFrame) -> None:
        texts = self._add_texts(name)
        found = self.found.setdefault(name, Scores())
        for measure in self.work.columns:
            assert measure.column
            cells = self.frame[f"{name} {measure.name}"]
            found.by_text[measure.key] = column_scores(measure.column, cells, self.table, self.first)
        if not texts:
            return

        logged = self.frame.get_column(f"{name} turns", default=None)
        turns = None if logged is None else read_texts(logged, self.table, self.first)
        is_foreign = foreign(texts.flat)

        def replies_with(parts: pl.DataFrame) -> Replies:
            if f"{name} messages" in self.frame.columns:
                parts = parts.with_columns(messages=self.frame[f"{name} messages"])
            return Replies(texts, is_foreign, parts, self.table.where, self.references, turns)

        silences = None if logged is None or turns is None else self._silences(logged, turns)
        found.outcomes = outcomes_of(self.frame, name, replies_with(parts), silences)
        if self.plan.measuring.human_labels:
            none = np.zeros_like(texts.counts)
            unread = read_outcomes(self.frame, name, texts, none, none, none)
            found.by_record[LOGGED_UNANSWERED] = unread.unanswered / unread.asked
        for measurer in self.work.measurers:
            measure = measurer.measure
            if measure.is_check:
                found.by_record[measure.key] = measurer(replies_with(check_parts)).mean()
            else:
                found.by_text[measure.key] = measurer(replies_with(parts))

    def _silences(self, logged: pl.Series, turns: Texts) -> Ints:
        """In each conversation: the system's blank turns, and a last question with no reply."""
        written = flatten(logged).counts
        if logged.dtype == pl.String:  # where a null is no turn at all
            written = written - logged.is_null().to_numpy()
        return written - turns.counts + _left_waiting(self.frame)


def _left_waiting(frame: pl.DataFrame) -> Flags:
    """Whether each conversation ends on a question of the user's. A closing "thanks" needs no reply."""
    turns = frame.get_column("turns", default=None)
    if turns is None or turns.dtype == pl.String:
        return np.zeros(frame.height, dtype=bool)
    last = turns.list.last().struct
    asks = (last.field("role") == "user") & last.field("content").str.contains("?", literal=True)
    return asks.fill_null(False).to_numpy()
