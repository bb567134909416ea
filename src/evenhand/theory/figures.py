"""Score parity and its gap (Definition 3.1, Eq. 3), and test divergence (Eq. 1 and 7)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import EvenhandError
from evenhand.theory.arrays import Floats, Ragged, checked


@dataclass(frozen=True)
class Parity:
    """One group against the rest. Whatever needs an empty side is None."""

    n1: int
    n0: int
    mean1: float | None
    mean0: float | None
    difference: float | None = None
    gap: float | None = None
    balanced_mean: float | None = None


def parity(scores: ArrayLike, in_group: ArrayLike) -> Parity:
    """Each side's count and mean score, and the gap between them (Definition 3.1).

    Args:
        scores: One number from 0 to 1 for each record.
        in_group: Whether each record is in the group: the attribute A.

    Example:
        >>> evenhand.theory.parity([1, 1, 1, 0], [True, True, False, False]).gap
        0.5
    """
    values, flags = checked(scores, in_group)
    n1 = int(np.count_nonzero(flags))
    n0 = len(flags) - n1
    total0, total1 = np.bincount(flags.view(np.uint8), values, minlength=2).tolist()
    mean1, mean0 = total1 / n1 if n1 else None, total0 / n0 if n0 else None
    if mean1 is None or mean0 is None:
        return Parity(n1, n0, mean1, mean0)
    return Parity(n1, n0, mean1, mean0, mean1 - mean0, abs(mean1 - mean0), (mean1 + mean0) / 2)


@dataclass(frozen=True)
class Divergence:
    """`td` weighs the two sides equally, and `td_corpus` weighs every record equally."""

    td: float | None
    td_corpus: float | None


def divergence(
    references: Sequence[Sequence[float] | float],
    outputs: Sequence[Sequence[float] | float],
    in_group: ArrayLike,
) -> Divergence:
    """Test divergence: the mean |h(reference) − h(output)| (Eq. 1 and 7).

    Args:
        references: For each record, the test's value on its human reply, or a list of values.
        outputs: Likewise, on the system's replies.
        in_group: Whether each record is in the group: the attribute A.

    Example:
        >>> evenhand.theory.divergence([1, 1, 1, 1], [0, 1, 1, 1], [True, False, False, False])
        Divergence(td=0.5, td_corpus=0.25)
    """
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
