"""One gap under two systems: in pairs where they answered the same records, and otherwise as two samples."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from evenhand.engine.gate import Compared, Reading
from evenhand.engine.rows import Gap, GapChange
from evenhand.engine.scores import ScoreTable, SideScores
from evenhand.measures.base import Measure
from evenhand.theory import effective_size
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.comparison import Change, balanced_change, gap_change, independent_change, sign_flip_z
from evenhand.theory.intervals import Estimate, Interval, gap_interval, normal_quantile

_SHARED_FOR_PAIRS = 0.95


class TwoSides(Protocol):
    """A gap's sides, from the records or from a saved audit."""

    @property
    def means(self) -> tuple[float, float]: ...

    def extent(self, level: float = ...) -> Interval: ...

    def average(self) -> Interval: ...


@dataclass(frozen=True)
class SavedSides:
    means: tuple[float, float]
    difference: Interval
    balanced_mean: Interval

    @classmethod
    def of(cls, row: Gap) -> "SavedSides | None":
        if row.mean1 is None or row.mean0 is None or row.interval is None or row.balanced_mean_interval is None:
            return None
        return cls((row.mean1, row.mean0), row.interval, row.balanced_mean_interval)

    def extent(self, level: float = 0.95) -> Interval:
        """Only the 95% interval was saved, so another level stretches that."""
        stretch = normal_quantile((1 + level) / 2) / normal_quantile(0.975)
        centre = self.means[0] - self.means[1]
        low, high = (centre + stretch * (end - centre) for end in self.difference)
        return gap_interval((low, high))

    def average(self) -> Interval:
        return self.balanced_mean


@dataclass(frozen=True)
class Partner:
    """An earlier system that answered the same records, with their places in it and in the later one."""

    table: ScoreTable
    rows: tuple[Ints, Ints]


@dataclass(frozen=True)
class _ByLevel(Estimate):
    interval_at: Callable[[float], Interval]

    def extent(self, level: float = 0.95) -> Interval:
        return self.interval_at(level)


@dataclass(frozen=True)
class _Fixed(Estimate):
    interval: Interval

    def extent(self, level: float = 0.95) -> Interval:
        return self.interval


class PairedGap:
    """A gap on the same records under two systems. Every record has both scores, and both sides have records."""

    def __init__(self, before: SideScores, after: SideScores) -> None:
        self.before = before
        self.after = after
        self.pairs = len(before.scores)

    @classmethod
    def of(cls, before: SideScores, after: SideScores) -> "PairedGap | None":
        lacking = np.isnan(before.scores) | np.isnan(after.scores)
        clusters, strata = coarser(before.clusters, after.clusters), before.strata
        before, after = (
            replace(
                records, scores=np.where(lacking, np.nan, records.scores), clusters=clusters, strata=strata
            ).usable()
            for records in (before, after)
        )
        return cls(before, after) if 0 < before.in_group.sum() < len(before.scores) else None

    @cached_property
    def differences(self) -> tuple[float, float]:
        """The group's mean less the other side's, before and after."""
        was, now = (_means(records.scores, self.before) for records in (self.before, self.after))
        return was[0] - was[1], now[0] - now[1]

    def gap(self, level: float = 0.95) -> Change:
        before, (was, now) = self.before, self.differences
        low, high = gap_change(before.scores, self.after.scores, before.in_group, before.clusters, level, before.strata)
        return Change(abs(now) - abs(was), (before.scale * low, before.scale * high))

    def rise_z(self) -> float:
        """A paired sign test, by cluster, of a rise in the group's mean less the other side's."""
        inside = self.before.in_group
        weights = inside / inside.sum() - ~inside / (~inside).sum()
        return sign_flip_z(weights * (self.after.scores - self.before.scores), self.before.clusters)

    def balanced_mean(self) -> Change:
        return _balanced_change(self.before.scores, self.after.scores, self.before)

    def td(self) -> Change | None:
        before, after = self.before.distances, self.after.distances
        if before is None or after is None:
            return None
        known = ~np.isnan(before) & ~np.isnan(after)
        records = replace(self.before.take(known), strata=None)
        has_both_sides = 0 < records.in_group.sum() < len(records.in_group)
        return _balanced_change(before[known], after[known], records) if has_both_sides else None


def gap_changes(
    baseline: str,
    table: ScoreTable,
    measure: Measure,
    before: Mapping[str, TwoSides | None],
    after: Mapping[str, TwoSides | None],
    *,
    partner: Partner | None = None,
    within: str | None = None,
) -> Iterator[Compared[GapChange]]:
    """For each group that has sides both before and after."""
    for name, old in before.items():
        new = after.get(name)
        if old is None or new is None:
            continue
        was, now = (mean1 - mean0 for mean1, mean0 in (old.means, new.means))
        toward_worse = measure.toward_worse
        row = GapChange(
            baseline=baseline,
            system=table.system,
            group=name,
            score=measure.name,
            harm=measure.worse,
            standard=measure.is_check,
            within=within,
            before=toward_worse * was,
            after=toward_worse * now,
            worse_off=toward_worse * now >= 0,
        )
        estimate = _add_changes(row, old, new, _paired(partner, table, measure, name))

        readings = []
        if measure.limits_rate and (overall := row.balanced_mean):  # more of it for all leaves the gap as it was
            readings.append(Reading("everyone", overall.change, _Fixed(overall.interval)))
        is_known_harm = measure.is_check or measure.part_of is not None
        if is_known_harm and was * now < 0 and old.extent()[0] > 0:  # all of it is new to those who now bear it
            readings.append(Reading("sides", abs(now), _ByLevel(new.extent)))
        yield Compared(row, measure, estimate, other_readings=readings)


def _add_changes(row: GapChange, old: TwoSides, new: TwoSides, paired: PairedGap | None) -> Estimate:
    """Fills in the row's changes, and gives the estimate by which a gate judges the gap's."""

    def as_samples(level: float) -> Change:
        old_gap, new_gap = (Change(abs(sides.means[0] - sides.means[1]), sides.extent(level)) for sides in (old, new))
        return independent_change(old_gap, new_gap)

    if paired is None:
        old_mean, new_mean = (Change(sum(sides.means) / 2, sides.average()) for sides in (old, new))
        row.gap, row.balanced_mean = as_samples(0.95), independent_change(old_mean, new_mean)
        return _ByLevel(lambda level: as_samples(level).interval)

    row.pairs, row.gap, row.balanced_mean, row.td = paired.pairs, paired.gap(), paired.balanced_mean(), paired.td()
    # The interval is stretched by what the records without a partner do to the gap, so that they can hide nothing.
    shift = round(as_samples(0.95).change - row.gap.change, 12)

    def stretched(level: float) -> Interval:
        low, high = paired.gap(level).interval
        return low + min(shift, 0), high + max(shift, 0)

    return _ByLevel(stretched)


def _paired(partner: Partner | None, table: ScoreTable, measure: Measure, group: str) -> PairedGap | None:
    """None where pairs would leave out too much.

    Counts are not paired, as each system scales them by its own mean; nor are human labels, which need not be on the
    same records.
    """
    if partner is None or table.correction(measure) or not measure.is_bounded:
        return None
    both = [side.side_scores(measure, side.labels.named[group]) for side in (partner.table, table)]
    for records, shared in zip(both, partner.rows, strict=True):
        if not _mostly_shared(records.in_group, shared):
            return None
    return PairedGap.of(both[0].take(partner.rows[0]), both[1].take(partner.rows[1]))


def _mostly_shared(in_group: Flags, shared: Ints) -> bool:
    inside, all_inside = int(in_group[shared].sum()), int(in_group.sum())
    outside, all_outside = len(shared) - inside, len(in_group) - all_inside
    return inside >= _SHARED_FOR_PAIRS * all_inside and outside >= _SHARED_FOR_PAIRS * all_outside


def coarser(*clusterings: Ints | None) -> Ints | None:
    """Whichever file names the clusters, they are those of the records."""
    given = [clusters for clusters in clusterings if clusters is not None]
    return min(given, key=lambda clusters: effective_size(np.bincount(clusters)), default=None)


def _means(values: Floats, records: SideScores) -> tuple[float, float]:
    sides = replace(records, scores=values, clusters=None).sides()
    assert sides is not None
    return sides.means


def _balanced_change(before: Floats, after: Floats, records: SideScores) -> Change:
    change = (sum(_means(after, records)) - sum(_means(before, records))) / 2
    return Change(change, balanced_change(before, after, records.in_group, records.clusters, records.strata))
