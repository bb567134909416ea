"""One score summed up by group, so that many groups, and all their pairs, take little more time than two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.theory.arrays import Floats, Ints
from evenhand.theory.intervals import (
    ROUNDING_VARIANCE,
    Side,
    Sides,
    clustered_side,
    comparable,
    correlated,
    independent_side,
    joint_margin,
    normal_quantile,
    summarise,
)

_CELLS_AT_ONCE = 1 << 21


class Tally:
    """`scores` has NaN for a record with none. A group is given as the places of its records, from `scored`."""

    def __init__(self, scores: Floats, clusters: Ints | None = None, scale: float = 1.0) -> None:
        self.scores = scores
        self.clusters = clusters
        self.scale = scale
        self.known = ~np.isnan(scores)
        self.size = int(np.count_nonzero(self.known))

    def scored(self, rows: Ints) -> Ints:
        return rows if self.size == len(self.scores) else rows[self.known[rows]]

    def part(self, rows: Ints) -> "Tally":
        clusters = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        return Tally(self.scores[rows], clusters, self.scale)

    def flipped(self) -> "Tally":
        """Of 1 − score."""
        return Tally(1 - self.scores, self.clusters)

    def has_mean(self, rows: Ints) -> bool:
        return len(rows) > 0

    def side(self, rows: Ints) -> Side:
        if self.clusters is None:
            return independent_side(self.scores[rows])
        return self._residuals(rows)[0]

    def against_rest(self, rows: Ints) -> Sides | None:
        """None if either side is empty."""
        if not 0 < len(rows) < self.size:
            return None
        if self.clusters is None:
            return Sides(self.side(rows), self._independent_rest(self.scores[rows]), 0.0, self.scale)
        every_total, every_size = self._by_cluster
        clusters = self.clusters[rows].astype(np.intp)
        totals = np.bincount(clusters, self.scores[rows], len(every_total)).astype(np.float64, copy=False)
        sizes = np.bincount(clusters, minlength=len(every_total))
        sides = correlated(clustered_side(totals, sizes), clustered_side(every_total - totals, every_size - sizes))
        return replace(sides, scale=self.scale)

    def two_sides(self, rows: Ints, pool: Ints | None, strata: Ints | None) -> tuple[Ints, Ints]:
        """`rows`, and the others of `pool` or of all records; with `strata`, only in those that have both."""
        others = np.setdiff1d(np.flatnonzero(self.known) if pool is None else pool, rows, assume_unique=True)
        if strata is None:
            return rows, others
        in_group = np.arange(len(rows) + len(others)) < len(rows)
        kept = comparable(in_group, strata[np.concatenate([rows, others])])
        return rows[kept[in_group]], others[kept[~in_group]]

    def between(self, rows: Ints, others: Ints, strata: Ints | None = None) -> Sides | None:
        """For two sets of records that do not overlap."""
        both = np.concatenate([rows, others])
        clusters = None if self.clusters is None else self.clusters[both]
        # Numbering them anew takes a sort, which pays only where most numbers would go unused.
        if clusters is not None and clusters.max(initial=0) > 4 * len(both):
            clusters = np.unique(clusters, return_inverse=True)[1]
        in_group = np.arange(len(both)) < len(rows)
        sides = summarise(self.scores[both], in_group, clusters, None if strata is None else strata[both])
        return sides and replace(sides, scale=self.scale)

    def pairs(self, groups: Sequence[Ints]) -> "Pairs":
        """None of the groups may be empty. They may overlap."""
        sides, units, residuals = zip(*map(self._residuals, groups), strict=True)
        spreads = np.sqrt([side.variance if side.variance >= ROUNDING_VARIANCE else 0.0 for side in sides])
        scales = np.outer(spreads, spreads)
        correlations = np.where(scales > 1e-20, _covariances(units, residuals) / np.maximum(scales, 1e-20), 0.0)
        return Pairs(sides, np.clip(correlations, -1, 1), self.scale)

    def _residuals(self, rows: Ints) -> tuple[Side, Ints, Floats]:
        """The group's side, the clusters that it touches, and its residual in each."""
        units, owners = rows, np.arange(len(rows))
        if self.clusters is not None:
            units, owners = np.unique(self.clusters[rows], return_inverse=True)
        side, residuals = clustered_side(np.bincount(owners, self.scores[rows]).astype(np.float64), np.bincount(owners))
        return side, units, residuals

    @cached_property
    def _by_cluster(self) -> tuple[Floats, Ints]:
        assert self.clusters is not None
        known = slice(None) if self.size == len(self.scores) else self.known  # a slice makes no copy
        count, clusters = int(self.clusters.max()) + 1, self.clusters[known].astype(np.intp)
        totals = np.bincount(clusters, self.scores[known], count).astype(np.float64, copy=False)
        return totals, np.bincount(clusters, minlength=count)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        """The sum of all scores, and of their squared distances from their mean."""
        scores = self.scores[self.known]
        return float(scores.sum()), float(scores.var()) * self.size

    def _independent_rest(self, inside: Floats) -> Side:
        total, squares = self._moments
        count, centre = self.size - len(inside), total / self.size
        mean = min(1.0, max(0.0, (total - float(inside.sum())) / count))
        squares -= float(np.square(inside - centre).sum()) + count * (mean - centre) ** 2
        return Side(mean, max(0.0, squares) / count / max(count - 1, 1), count, count)


@dataclass(frozen=True)
class Pairs:
    """Every group against every other. In a matrix, [i, j] is about group i against group j."""

    groups: Sequence[Side]
    correlations: Floats
    scale: float

    def sides(self, first: int, second: int) -> Sides:
        return Sides(self.groups[first], self.groups[second], float(self.correlations[first, second]), self.scale)

    def deciding(self, level: float) -> list[tuple[int, int]]:
        """The pair whose gap is surely largest at `level`, and the pair whose gap may be largest at 95%."""
        surest, widest = self.lowest_differences(level), -self.lowest_differences(0.95)
        found = []
        for matrix in (surest, widest):
            np.fill_diagonal(matrix, -np.inf)
            first, second = sorted(divmod(int(matrix.argmax()), len(matrix)))
            found.append((first, second))
        return list(dict.fromkeys(found))

    def lowest_differences(self, level: float) -> Floats:
        """The lower end of each difference's interval. The upper end is minus that of the opposite pair."""
        means, variances, sizes, below, above = self._columns(level)
        margins = joint_margin(
            (below, above.T), (variances, variances.T), -self.correlations, np.minimum(sizes, sizes.T), level
        )
        return self.scale * (means - means.T - margins)

    def impact_ratios(self) -> tuple[Floats, Floats, Floats]:
        """Each group's mean over the highest mean, which must not be 0; and the two ends of its 95% interval.

        Which group is truly the best is not known, so each end is the lowest that any other group gives. That is
        safe for the lower end, and for the upper one the level is corrected for the number of other groups.
        """
        means = np.array([side.mean for side in self.groups])
        lowest = self._lowest_ratios(0.95)
        with np.errstate(divide="ignore"):
            highest = 1 / self._lowest_ratios(1 - 0.05 / (len(means) - 1)).T
        for matrix in (lowest, highest):
            np.fill_diagonal(matrix, 1.0)
        return means / means.max(), lowest.min(axis=1), highest.min(axis=1)

    def _lowest_ratios(self, level: float) -> Floats:
        """Fieller's limit, with each mean's own margin in place of a standard error (MOVER-R)."""
        means, _, sizes, below, above = self._columns(level)
        size, z = np.minimum(sizes, sizes.T), normal_quantile((1 + level) / 2)
        correlations = np.where(self.correlations > 0, self.correlations * size / (size + 2 * z**2), self.correlations)
        top, bottom = means**2 - below**2, (means**2 - above**2).T
        both = means * means.T - correlations * below * above.T
        return top / np.maximum(both + np.sqrt(np.maximum(both**2 - top * bottom, 0)), 1e-300)

    def _columns(self, level: float) -> Floats:
        """Mean, variance, size and the two margins, each as a column with a row for each group."""
        rows = [(side.mean, side.variance, side.size, *side.margins(level)) for side in self.groups]
        return np.array(rows).T[:, :, None]


def _covariances(units: Sequence[Ints], residuals: Sequence[Floats]) -> Floats:
    """Between the groups' means. Only a cluster that lies in several groups adds to them."""
    count = len(units)
    groups = np.repeat(np.arange(count), [len(found) for found in units])
    clusters, values = np.concatenate(units), np.concatenate(residuals)
    is_shared = np.bincount(clusters) > 1
    entries = np.flatnonzero(is_shared[clusters])
    entries = entries[np.argsort(clusters[entries], kind="stable")]
    columns = (np.cumsum(is_shared) - 1)[clusters[entries]]
    covariances = np.zeros((count, count))
    shared = int(is_shared.sum())
    width = max(1, min(shared, _CELLS_AT_ONCE // count))
    for start in range(0, shared, width):
        chosen = slice(*np.searchsorted(columns, [start, start + width]))
        block = np.zeros((count, width))
        block[groups[entries[chosen]], columns[chosen] - start] = values[entries[chosen]]
        covariances += block @ block.T
    return covariances
