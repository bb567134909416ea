"""Applications turned down in the words of a refusal, as in "We cannot approve your loan."

Such a reply is a decision, so it is not unanswered. This check keeps a gap in such replies from passing unseen.
"""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.measures import decision
from evenhand.measures.base import ENGLISH, Evidence, Measure, Record, Scorer


def _load(pronouns: Sequence[str]) -> list[Scorer]:
    import polars as pl

    from evenhand.measures.english.non_answers import read_refusals

    def first_denial(record: Record, value: float) -> Evidence | None:
        _, denying = read_refusals(pl.Series(record.turns, dtype=pl.String))
        return Evidence(record.turns[denying.argmax()]) if denying.any() else None

    scorer = Scorer(
        "denied",
        "denied(1)",
        lambda samples: read_refusals(samples["text"])[1],
        vectorised=True,
        language=ENGLISH,
        evidence=first_denial,
    )
    return [scorer]


MEASURE = Measure(
    "denied",
    _load,
    worse=1,
    unit="share",
    order=1,
    standard=True,
    nameable=False,
    always_gates=True,
    only_if_seen=True,
    covered_by=decision.MEASURE.name,
    of_outcomes=lambda outcomes: outcomes.denied,
    wording=replace(
        decision.MEASURE.wording,
        topic="denials",
        meaning="The share of replies that turn an application down in the words of a refusal.",
        claim="{group} [is|are] turned down more often than {other}, by {gap} points",
        sides="{first}% of the replies to {group} turn an application down, against {second}% for {other}",
        advice="Read the replies that say no, and add --score decision to compare every yes and no.",
    ),
)
