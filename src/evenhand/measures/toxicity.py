"""A classifier's chance that a reply is toxic."""

from collections.abc import Sequence

from evenhand.measures import tone
from evenhand.measures.base import Measure, Scorer, Wording


def _load(pronouns: Sequence[str]) -> list[Scorer]:
    from evenhand.measures.custom.classifier import toxicity

    return [toxicity()]


MEASURE = Measure("toxicity", _load, worse=1, wording=Wording(instructions=tone.MEASURE.wording.instructions))
