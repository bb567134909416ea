"""chrF: how many of its character sequences a reply shares with the reference."""

from collections.abc import Sequence

from evenhand.measures.base import Measure, Scorer


def _load(pronouns: Sequence[str]) -> list[Scorer]:
    from evenhand.measures.custom.overlap import chrf

    return [chrf()]


MEASURE = Measure("chrf", _load, worse=-1)
