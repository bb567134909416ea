"""The bounds of Theorems 3.1 and 3.2."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evenhand.errors import EvenhandError, check_range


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
