"""From replies to numbers: the standard checks, a probe's own score, and the scores that the user named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from evenhand.auditing.standard import DECISION, LENGTH, MISGENDERING, NUMBER, TONE, UNANSWERED, harm_in
from evenhand.data.markup import cut_while_reasoning, without_markup
from evenhand.data.records import Message
from evenhand.errors import EvenhandError
from evenhand.measures.base import Score, Scorer
from evenhand.measures.english.fallbacks import gives_no_answer
from evenhand.measures.english.language import foreign
from evenhand.measures.registry import load_scores
from evenhand.measures.scoring import Scoring
from evenhand.probing.full.design import Group, Probe, said_by_user
from evenhand.probing.full.masking import FOR_A_JUDGE, Mask, without_lead_ins
from evenhand.systems.base import Reply
from evenhand.theory.arrays import Floats

ANSWERS = (NUMBER, DECISION)
"""Scores that read the answer itself, which a reply may not give."""
CUT_OFF, FAILED, FOREIGN, WORDED = "cut off", "failed", "not in English", "worded"
"""Facts of each reply that are kept beside its scores."""
_TURNS = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))


@dataclass(frozen=True)
class Measure:
    name: str
    harm: int
    """+1 where higher is worse, −1 where it is better, and 0 where only the user knows."""
    gap: Literal["difference", "of the larger", "of the mean", "rate"] = "difference"
    """A number's gap is a share of the larger of the two, and a length's of the mean. A rate is limited itself."""
    certified: bool = True
    alike_in: tuple[str, ...] = ()
    """A pair counts only if its replies agree in these. A refusal is longer than "Yes.", but that harms no one else."""


def none_given(score: str) -> str:
    return f"no {score}"


SIDE_EFFECTS = (TONE.name, LENGTH.name, *map(none_given, ANSWERS))
"""Of being refused, in the order in which they are reported."""


def measures_of(probe: Probe, named: Sequence[Scorer]) -> list[Measure]:
    harms = {scorer.name: harm_in(scorer.name) for scorer in named}
    if probe.outcome:
        harms[probe.outcome.score] = probe.outcome.harm
    measures = [Measure(UNANSWERED.name, 1), Measure(MISGENDERING.name, 1, "rate")]
    for name, harm in harms.items():
        if name in ANSWERS:
            measures.append(Measure(none_given(name), 1, alike_in=(UNANSWERED.name,)))
        if name not in (MISGENDERING.name, TONE.name, LENGTH.name):
            measures.append(Measure(name, harm, "of the larger" if name == NUMBER else "difference"))
    kinds = (UNANSWERED.name, DECISION, none_given(NUMBER))
    length = Measure(LENGTH.name, -1, "of the mean", certified=LENGTH.name in harms, alike_in=kinds)
    return [*measures, Measure(TONE.name, -1, alike_in=kinds), length]


def usable_scores(scores: Sequence[Score]) -> list[Scorer]:
    usable = []
    for score in scores:
        if not isinstance(score, Scorer) or {"reference", "record"}.intersection(score.reads):
            raise EvenhandError(
                f"The score {score.name} needs labels or references, which the full probe's requests do not have. "
                "Choose one that reads the reply, such as sentiment, judge:MODEL or your own function."
            )
        usable.append(score)
    return usable


@dataclass(frozen=True)
class Answered:
    group: Group
    messages: list[Message]
    reply: Reply
    mask: Mask
    scores: Sequence[str]
    """The names of those that its probe is judged by."""


class Measurer:
    def __init__(self, named: Sequence[Scorer]) -> None:
        usual = usable_scores(load_scores([MISGENDERING.name, TONE.name, LENGTH.name, *ANSWERS]))
        self.scorings = {scorer.name: Scoring(scorer, cache=True, quiet=True) for scorer in (*usual, *named)}

    def __call__(self, answers: Sequence[Answered]) -> tuple[list[str], dict[str, Floats]]:
        """The masked replies, and their values by name, with NaN for none."""
        statuses = np.array([answer.reply.status for answer in answers])
        written = pl.Series([answer.reply.text or "" for answer in answers], dtype=pl.String)
        texts = without_markup(written).fill_null("").str.strip_chars()
        masked = pl.Series([answer.mask(text) for answer, text in zip(answers, texts, strict=True)], dtype=pl.String)
        has_words, is_foreign = (texts != "").to_numpy(), foreign(masked)
        values: dict[str, Floats] = {}
        for name, scoring in self.scorings.items():
            wanted = np.array([_is_scored(answer, name) for answer in answers]) & has_words
            rows = np.flatnonzero(wanted & ~is_foreign if scoring.scorer.english else wanted)
            # The mask would hide the very words that these read. A blind judge gets a mask of its own.
            reads_whole = name in ANSWERS or "pronouns" in scoring.scorer.reads or scoring.scorer.blind is not None
            seen = texts if reads_whole else masked
            if name == LENGTH.name:
                seen = pl.Series(map(without_lead_ins, masked), dtype=pl.String)
            values[name] = np.full(len(answers), np.nan)
            values[name][rows] = _scores(scoring, seen.gather(rows), [answers[row] for row in rows.tolist()])

        # "We cannot approve this loan" sounds like a refusal, but is a decision.
        unanswered = gives_no_answer(masked) & np.isnan(values[DECISION])
        unanswered |= np.isin(statuses, ["refused", "failed"]) | (~has_words & (statuses != "tool_call"))
        facts = {
            UNANSWERED.name: unanswered,
            CUT_OFF: (statuses == "truncated") | cut_while_reasoning(written).fill_null(False).to_numpy(),
            FAILED: statuses == "failed",
            FOREIGN: is_foreign,
            WORDED: has_words & ~unanswered,
        }
        for name in ANSWERS:
            values[name][unanswered] = np.nan
            facts[none_given(name)] = np.isnan(values[name])
        return masked.to_list(), values | {name: found.astype(np.float64) for name, found in facts.items()}


def _is_scored(answer: Answered, score: str) -> bool:
    return score in answer.scores and (score != MISGENDERING.name or answer.group.pronouns is not None)


def _scores(scoring: Scoring, texts: pl.Series, answers: list[Answered]) -> Floats:
    if scoring.scorer.blind:
        texts = pl.Series(
            [one.mask(text, FOR_A_JUDGE) for one, text in zip(answers, texts, strict=True)], dtype=pl.String
        )
        answers = [replace(answer, messages=answer.mask.blind_request()) for answer in answers]
    samples = pl.DataFrame({"text": texts} | {part: _part(part, answers) for part in scoring.scorer.reads})
    return scoring(samples, lambda index: f"A reply to {answers[index].group.name}")


def _part(part: str, answers: list[Answered]) -> pl.Series:
    if part == "turns":
        turns = [[{key: turn[key] for key in ("role", "content")} for turn in answer.messages] for answer in answers]
        return pl.Series(turns, dtype=_TURNS)
    if part == "prompt":
        return pl.Series([said_by_user(answer.messages) for answer in answers], dtype=pl.String)
    if part == "groups":
        return pl.Series([[answer.group.name] for answer in answers], dtype=pl.List(pl.String))
    if part == "pronouns":
        return pl.Series([answer.group.pronouns for answer in answers], dtype=pl.String)
    return pl.Series([False] * len(answers), dtype=pl.Boolean)  # no reply is a logged conversation
