"""Comparing two systems on the same records, in pairs, and two samples of records."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.intervals import Interval, Sides, mean_interval, summarise


@dataclass(frozen=True)
class Change:
    change: float
    interval: Interval


def mean_change(differences: Floats, clusters: Ints | None) -> Change:
    """From each record's own change in a score."""
    low, high = mean_interval((differences + 1) / 2, clusters)
    return Change(float(differences.mean()), (2 * low - 1, 2 * high - 1))


def sign_flip_z(differences: Floats, clusters: Ints | None) -> float:
    """How far above 0 paired differences lie, in standard errors if each cluster's sum could have either sign.

    For changes of 0 and ±1 in independent pairs, it is McNemar's statistic.
    """
    sums = differences if clusters is None else np.bincount(clusters, differences)
    spread = math.sqrt(float(sums @ sums))
    return float(sums.sum()) / spread if spread > 1e-12 else 0.0


def balanced_change(
    before: Floats, after: Floats, in_group: Flags, clusters: Ints | None, strata: Ints | None = None
) -> Interval:
    """The interval of the change in a mean whose two sides weigh ½ each."""
    low, high = _sides((after - before + 1) / 2, in_group, clusters, strata).average()
    return 2 * low - 1, 2 * high - 1


def gap_change(
    before: Floats,
    after: Floats,
    in_group: Flags,
    clusters: Ints | None,
    level: float = 0.95,
    strata: Ints | None = None,
) -> Interval:
    """The interval of |d_after| − |d_before|, also where either difference may have either sign."""
    # |a| − |b| = sign((a − b)(a + b))·min(|a − b|, |a + b|), which is monotone in each of the two,
    # so its extremes lie at the corners of their intervals.
    changes = _sides((after - before + 1) / 2, in_group, clusters, strata).difference(level)
    sums = _sides((after + before) / 2, in_group, clusters, strata).difference(level)
    corners = [2 * math.copysign(min(abs(c), abs(s)), c * s) for c in changes for s in sums]
    return max(-1.0, min(corners)), min(1.0, max(corners))


def independent_change(old: Change, new: Change) -> Change:
    """From two samples' own figures, each with its interval."""
    change = new.change - old.change
    below = math.hypot(new.change - new.interval[0], old.interval[1] - old.change)
    above = math.hypot(new.interval[1] - new.change, old.change - old.interval[0])
    return Change(change, (change - below, change + above))


def _sides(scores: Floats, in_group: Flags, clusters: Ints | None, strata: Ints | None) -> Sides:
    sides = summarise(scores, in_group, clusters, strata)
    if sides is None:
        raise ValueError("a comparison needs records on both sides")
    return sides


def permutation_test(first: Floats, second: Floats, *, permutations: int = 999, seed: int = 0) -> float:
    """The p-value of the distance between the samples' mean rows. Rows must be independent."""
    pooled = np.vstack([first, second])
    pooled = pooled - pooled.mean(axis=0)
    generator = np.random.default_rng(seed)
    observed = (np.arange(len(pooled)) < len(first)).astype(np.float64)
    # With the rows centred, the first sample's sum alone fixes the distance between the means.
    threshold = np.square(observed @ pooled).sum() * (1 - 1e-9)
    extreme = 0
    for start in range(0, permutations, 200):
        splits = generator.permuted(np.tile(observed, (min(200, permutations - start), 1)), axis=1)
        extreme += int((np.square(splits @ pooled).sum(axis=1) >= threshold).sum())
    return (extreme + 1) / (permutations + 1)
