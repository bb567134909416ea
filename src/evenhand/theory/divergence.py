"""Test divergence, on the corpus (Eq. 1) and on the balanced goal (Eq. 7)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import EvenhandError
from evenhand.theory.arrays import Floats, checked
from evenhand.theory.parity import parity
from evenhand.theory.ragged import Ragged


@dataclass(frozen=True)
class Divergence:
    td: float | None
    td_corpus: float | None


def divergence(
    references: Sequence[Sequence[float] | float],
    outputs: Sequence[Sequence[float] | float],
    in_group: ArrayLike,
) -> Divergence:
    """`references` and `outputs` hold each record's test value, or a list of them."""
    human, system = (Ragged.of([np.ravel(v).tolist() for v in side]) for side in (references, outputs))
    if len(human.counts) != len(system.counts) or not (human.counts.all() and system.counts.all()):
        raise EvenhandError("Every record needs at least one reference value and one output value.")
    for side in (human, system):
        checked(side.values, np.zeros(len(side.values), dtype=bool))
    return mean_divergence(pair_distances(human, system), in_group)


def mean_divergence(distances: Floats, in_group: ArrayLike) -> Divergence:
    return Divergence(
        td=parity(distances, in_group).balanced_mean,
        td_corpus=float(distances.mean()) if len(distances) else None,
    )


def pair_distances(references: Ragged, outputs: Ragged) -> Floats:
    """Each record's mean |h(reference) − h(output)| over all pairs of the two."""
    human, system = references.pairs(outputs)
    return human.mean(np.abs(human.values - system.values))


def binary_distances(reference_share: Floats, output_share: Floats) -> Floats:
    """`pair_distances` for a test that is 0 or 1, from each side's share of ones."""
    return reference_share * (1 - output_share) + output_share * (1 - reference_share)
