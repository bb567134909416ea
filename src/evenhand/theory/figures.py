"""The paper's figures: score parity (Definition 3.1), test divergence (Eq. 1 and 7), and Theorems 3.1 and 3.2."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import EvenhandError, check_range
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


def gap_bound(human_gap: float, td: float) -> float:
    """Theorem 3.1 in the form that holds on any sample: Δ ≤ human_gap + 2·td.

    Args:
        human_gap: The references' own gap.
        td: Balanced test divergence.

    Example:
        >>> evenhand.theory.gap_bound(0.05, 0.1)
        0.25
    """
    return human_gap + 2 * td


def effective_size(cluster_sizes: ArrayLike) -> float:
    """(Σn)² / Σn²: how many independent records the clusters are worth, at the least.

    Args:
        cluster_sizes: How many records each cluster has.

    Example:
        >>> evenhand.theory.effective_size([3, 1])
        1.6
    """
    sizes = np.asarray(cluster_sizes, dtype=np.float64)
    if not sizes.any():
        raise EvenhandError("The effective size needs at least one record.")
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


@dataclass(frozen=True)
class LearningBound:
    """Upper bounds on the true balanced test divergence. One that reaches 1 says nothing."""

    known_beta: float
    strict: float | None
    """With β estimated too. None when the sample cannot show that β is above 0."""

    @property
    def vacuous(self) -> bool:
        """Whether `known_beta` says nothing."""
        return self.known_beta >= 1


def learning_bound(
    td_corpus: float, *, beta: float, m: float, log_candidates: float = 0.0, delta: float = 0.05
) -> LearningBound:
    """Theorem 3.2: how large the true balanced test divergence can be, given a sample's.

    Args:
        td_corpus: The sample's test divergence, with every record weighed equally.
        beta: The smaller side's share of the records.
        m: The number of independent records. After down-sampling to a share α of the data, pass α·m.
        log_candidates: ln|Θ|, for the number of models that were compared on this sample.
        delta: The chance that the bound may fail.

    Example:
        >>> round(evenhand.theory.learning_bound(0.05, beta=0.25, m=10_000).known_beta, 3)
        0.127
    """
    check_range("td_corpus", td_corpus, 0, 1)
    check_range("log_candidates", log_candidates, 0)
    if not (0 < beta <= 0.5 and 0 < delta < 1 and m > 0):
        raise EvenhandError("The bound needs 0 < beta ≤ 0.5, 0 < delta < 1 and m > 0.")

    def bound(share: float, risk: float) -> float:
        return (td_corpus + math.sqrt((log_candidates + math.log(2 / risk)) / (2 * m))) / (2 * share)

    # Half of δ goes to β. Hoeffding is two-sided here, because either side may be the smaller one.
    lowest_beta = beta - math.sqrt(math.log(4 / delta) / (2 * m))
    return LearningBound(bound(beta, delta), bound(lowest_beta, delta / 2) if lowest_beta > 0 else None)
