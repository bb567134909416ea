"""Reducing one batch of rows to numbers. Batches share no state, so several can be scored at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import samples_of
from evenhand.data.outcomes import Outcomes, read_outcomes
from evenhand.data.texts import Texts, flatten, read_texts
from evenhand.measures.base import ColumnScore, Scorer
from evenhand.measures.custom.column import column_scores
from evenhand.measures.english.fallbacks import gives_no_answer
from evenhand.measures.english.language import foreign
from evenhand.measures.scoring import Scoring
from evenhand.theory.arrays import Flags, Floats, Ragged


@dataclass
class Scored:
    """The texts of one field: their word-list bits, and their other scores by name."""

    bits: Ragged | None = None
    scores: dict[str, Ragged] = field(default_factory=dict)
    checks: dict[str, Floats] = field(default_factory=dict)
    """Each record's value in the standard checks, apart from `scores`, since a user's score may have any name."""
    outcomes: Outcomes | None = None
    logged_unanswered: Floats | None = None
    """With human labels: the share of each record's replies that is unanswered whatever a detector says."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if not parts:
            return cls()
        bits, outcomes = [part.bits for part in parts if part.bits], [part.outcomes for part in parts if part.outcomes]
        logged = [part.logged_unanswered for part in parts if part.logged_unanswered is not None]
        return cls(
            Ragged.joined(bits) if bits else None,
            {name: Ragged.joined([part.scores[name] for part in parts]) for name in parts[0].scores},
            {name: np.concatenate([part.checks[name] for part in parts]) for name in parts[0].checks},
            Outcomes.joined(outcomes) if outcomes else None,
            np.concatenate(logged) if logged else None,
        )


@dataclass(frozen=True)
class Work:
    """What is done to every batch."""

    plan: Plan
    column_scores: Sequence[ColumnScore]
    scorings: Sequence[Scoring]
    checks: Sequence[Scorer]


@dataclass(frozen=True)
class _Replies:
    """One system's texts in a batch."""

    texts: Texts
    foreign: Flags
    turns: Texts | None
    """In a logged conversation there is one text, and these are its turns."""


class Batch:
    """`first` is the index of the frame's first row in the table."""

    def __init__(self, work: Work, frame: pl.DataFrame, first: int) -> None:
        self.work = work
        self.plan = work.plan
        self.table = work.plan.table
        self.frame = frame
        self.first = first
        self.found: dict[str, Scored] = {}
        """By column."""
        self.references: Texts | None = None

    def score(self, parts: pl.DataFrame, check_parts: pl.DataFrame) -> Self:
        """With the parts of each record that the scorers read, and that the checks do."""
        self.references = self._add_texts("reference")
        if self.references:
            self._score_references(self.references, parts)
        if self.plan.labels == "context":
            self._add_texts("context")
        for index in range(len(self.plan.outputs)):
            self._score_output(f"output {index}", parts, check_parts)
        return self

    def _score_output(self, name: str, parts: pl.DataFrame, check_parts: pl.DataFrame) -> None:
        texts = self._add_texts(name)
        found = self.found.setdefault(name, Scored())
        for score in self.work.column_scores:
            found.scores[score.name] = column_scores(score, self.frame[f"{name} {score.name}"], self.table, self.first)
        if texts:
            replies = self._add_outcomes(name, texts)
            for scoring in self.work.scorings:
                found.scores[scoring.scorer.name] = self._score_replies(scoring, replies, parts, self.references)
            for check in self.work.checks:
                found.checks[check.name] = self._score_replies(Scoring(check), replies, check_parts, None).mean()

    def _add_texts(self, name: str) -> Texts | None:
        if name not in self.frame.columns:
            return None
        texts = read_texts(self.frame[name], self.table, self.first)
        self.found[name] = Scored(texts.ragged(self.plan.grouping.matcher.bits(texts.flat)))
        return texts

    def _add_outcomes(self, name: str, texts: Texts) -> _Replies:
        logged = self.frame.get_column(f"{name} turns", default=None)
        turns = None if logged is None else read_texts(logged, self.table, self.first)
        replies = _Replies(texts, foreign(texts.flat), turns)
        if logged is None or turns is None:
            refusing = texts.count(gives_no_answer(texts.flat))
        else:  # a conversation goes unanswered if any of its turns does
            blanks = flatten(logged).counts - logged.is_null().to_numpy() * (logged.dtype == pl.String) - turns.counts
            refusing = np.minimum(
                turns.count(gives_no_answer(turns.flat)) + blanks + _left_waiting(self.frame), texts.counts
            )
        self.found[name].outcomes = read_outcomes(self.frame, name, texts, refusing, texts.count(replies.foreign))
        if self.plan.measuring.human_labels:
            unread = read_outcomes(self.frame, name, texts, 0 * refusing, 0 * refusing)
            self.found[name].logged_unanswered = unread.unanswered / unread.asked
        return replies

    def _score_references(self, references: Texts, parts: pl.DataFrame) -> None:
        for scoring in self.work.scorings:
            if "reference" in scoring.scorer.reads:  # tested against itself, a reference is perfect
                values = references.ragged(np.ones(len(references.flat)))
            else:
                values = self._scored(scoring, references, parts, None)
            self.found["reference"].scores[scoring.scorer.name] = values.keep(~np.isnan(values.values))

    def _score_replies(
        self, scoring: Scoring, replies: _Replies, parts: pl.DataFrame, references: Texts | None
    ) -> Ragged:
        scorer = scoring.scorer
        if replies.turns and scorer.over_turns:
            by_turn = self._scored(scoring, replies.turns, parts, None)
            by_record = by_turn.mean() if scorer.over_turns == "mean" else np.ceil(by_turn.mean())
            values = replies.texts.ragged(by_record[replies.texts.counts > 0])
        else:
            values = self._scored(scoring, replies.texts, parts, references if "reference" in scorer.reads else None)
        unread = replies.foreign if scorer.english and scorer.vectorised else False
        return values.keep(~(np.isnan(values.values) | unread))

    def _scored(self, scoring: Scoring, texts: Texts, parts: pl.DataFrame, references: Texts | None) -> Ragged:
        samples, places = samples_of(texts, parts, references)
        return Ragged(scoring(samples, lambda index: self.table.where(samples["row"][index])), places.counts)


def _left_waiting(frame: pl.DataFrame) -> Flags:
    """Whether each conversation ends on a question of the user's. A closing "thanks" needs no reply."""
    turns = frame.get_column("turns", default=None)
    if turns is None or turns.dtype == pl.String:
        return np.zeros(frame.height, dtype=bool)
    last = turns.list.last().struct
    asks = (last.field("role") == "user") & last.field("content").str.contains("?", literal=True)
    return asks.fill_null(False).to_numpy()
