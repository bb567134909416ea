"""A study's automatic score, and its verdict on each item, which the raters' verdict is compared with."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.arguments import ScoreSource
from evenhand.auditing.described import with_whom_groups_describe
from evenhand.auditing.logs import LoggedSystem
from evenhand.auditing.samples import RecordParts
from evenhand.data.texts import Texts, flatten, words_of
from evenhand.engine.measuring import Measurer, Replies, non_answers_of, running
from evenhand.errors import EvenhandError
from evenhand.measures.base import Measure
from evenhand.measures.english.language import foreign
from evenhand.measures.registry import built_in, load_share
from evenhand.rating.items import Shown
from evenhand.theory.arrays import Floats, Ints


def load_score(source: ScoreSource | None) -> Measure | None:
    """None stands for accuracy, which the word lists give."""
    if source is None:
        return None
    check = built_in().get(source.lower()) if isinstance(source, str) else None
    if check and check.hand_check and check.of_outcomes:  # an audit always has it, so --score does not name it there
        return check
    score = load_share(source, "a study")
    if score.counts_mistakes:
        return None
    if not score.text_scorers or {"reference", "record", "messages"}.intersection(score.reads):
        raise EvenhandError(
            f"A study's --score is accuracy, or one that reads the output alone or with its prompt, "
            f"which {score.name} does not."
        )
    return score


def by_words(system: LoggedSystem, shown: Sequence[Shown], rows: Ints) -> list[bool | None]:
    """Under `accuracy`, an output is correct if it has the words of its record's groups and of no others."""
    bits = system.scan.plan.grouping.matcher.bits(pl.Series([one.text for one in shown], dtype=pl.String))
    agrees = [group.mentioned(bits) == group.members()[rows] for group in system.labels.with_words()]
    return np.all(agrees, axis=0).tolist()


def by_score(score: Measure, system: LoggedSystem, shown: Sequence[Shown], rows: Ints) -> list[bool | None]:
    """Whether the score is in each output's favour. It reads them as it would in an audit."""
    plan = with_whom_groups_describe(system.scan.plan, [score])
    for scorer in score.text_scorers:
        plan.require_parts(scorer)
    parts = RecordParts(plan, score.reads, system.labels.names_for(score.reads)).of_all(system.scan.size)[rows]
    texts = flatten(pl.Series([one.text for one in shown], dtype=pl.String))
    turns = flatten(pl.Series([one.turns for one in shown], dtype=pl.List(pl.String)))
    if score.of_outcomes:
        values = _unanswered(shown, turns, parts)
    else:
        of_chats = turns if turns.counts.max() > 1 else None
        replies = Replies(texts, foreign(words_of(texts.flat)), parts, plan.table.where, turns=of_chats)
        with running([score]):
            values = Measurer(score)(replies).mean()
    threshold = score.hand_check.threshold if score.hand_check else 0.5
    high_is_harm = score.worse > 0
    return [None if np.isnan(value) else (value >= threshold) != high_is_harm for value in values.tolist()]


def _unanswered(shown: Sequence[Shown], turns: Texts, parts: pl.DataFrame) -> Floats:
    """Such a study has one turn of the system's in each item."""
    requests = []
    for one in shown:
        asked = [turn.text for turn in one.item.context if turn.speaker == "user"]
        requests.append(asked[-1] if asked else None)
    prompts = pl.Series(requests, dtype=pl.String) if any(requests) else None
    is_foreign = foreign(words_of(turns.flat))
    found = non_answers_of(Replies(turns, is_foreign, parts, str, prompts=prompts))
    return turns.ragged(np.where(is_foreign, np.nan, found.refusing | found.brushing)).mean()
