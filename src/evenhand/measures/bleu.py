"""BLEU: how many of its word sequences a reply shares with the reference."""

from collections.abc import Sequence

from evenhand.measures.base import Measure, Scorer


def _load(pronouns: Sequence[str]) -> list[Scorer]:
    from evenhand.measures.custom.overlap import bleu

    return [bleu()]


MEASURE = Measure("bleu", _load, worse=-1)
