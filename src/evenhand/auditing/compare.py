"""Each system against the first, in its gaps and in its quality: a gap is easy to close by writing badly."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from evenhand.auditing.measures import Measures, ScannedSystem
from evenhand.auditing.result import Comparison, Quality
from evenhand.auditing.scan import Scan
from evenhand.scorers.base import Score
from evenhand.theory import gap_interval, parity
from evenhand.theory.arrays import Floats, Ints
from evenhand.theory.comparison import Change, balanced_change, gap_change, mean_change
from evenhand.theory.intervals import Interval, Sides, mean_interval

Summaries = Mapping[tuple[str, str, str], Sides | None]
"""By system, group and score."""


def compare(
    baseline: ScannedSystem, system: ScannedSystem, scores: Sequence[Score], summaries: Summaries, gate_level: float
) -> Iterator[tuple[Comparison, Interval]]:
    """Each comparison that is defined, with the interval of its gap's change at the gate's level."""
    rows = pairing(baseline.scan, system.scan)
    for score in scores:
        theirs = {group.name: group for group in system.groups(score)}
        for group in (group for group in baseline.groups(score) if group.name in theirs):
            old, new = (summaries[name, group.name, score.name] for name in (baseline.name, system.name))
            if old is None or new is None:
                continue
            found: _Paired | _Unpaired = _Unpaired(old, new)
            if rows:
                before = baseline.measures(score, group).take(rows[0])
                paired = _Paired(before, system.measures(score, theirs[group.name]).take(rows[1]))
                found = paired if paired.has_both_sides else found
            comparison = Comparison(
                baseline=baseline.name,
                system=system.name,
                group=group.name,
                score=score.name,
                pairs=found.pairs,
                gap=found.gap(0.95),
                balanced_mean=found.balanced_mean(),
                td=found.td(),
            )
            yield comparison, (comparison.gap if gate_level == 0.95 else found.gap(gate_level)).interval


def pairing(first: Scan, second: Scan) -> tuple[Ints, Ints] | None:
    """The rows that hold the same records, or None if most do not."""
    same_rows = first is second or np.array_equal(np.asarray(first.keys), np.asarray(second.keys))
    if same_rows:
        return np.arange(first.size), np.arange(first.size)
    if not (first.plan.reference or first.plan.context or first.plan.table.find("id")):
        return None
    left, right = (
        pl.DataFrame({"key": scan.keys}).with_row_index().with_columns(repeat=pl.int_range(pl.len()).over("key"))
        for scan in (first, second)
    )
    shared = left.join(right, on=["key", "repeat"], maintain_order="left")
    if shared.height < min(first.size, second.size) / 2:
        return None
    return shared["index"].to_numpy(), shared["index_right"].to_numpy()


class _Paired:
    """On the records that both systems answered."""

    def __init__(self, before: Measures, after: Measures) -> None:
        both = ~np.isnan(before.scores) & ~np.isnan(after.scores)
        self.before = before.take(both)
        self.after = after.take(both)
        self.pairs = len(self.before.scores)
        self.has_both_sides = 0 < self.before.in_group.sum() < self.pairs

    def gap(self, level: float) -> Change:
        before, after = self.before, self.after
        was, now = (parity(side.scores, before.in_group).gap for side in (before, after))
        assert was is not None and now is not None
        return Change(now - was, gap_change(before.scores, after.scores, before.in_group, before.clusters, level))

    def balanced_mean(self) -> Change:
        change = _mean_change(self.before.scores, self.after.scores, self.before)
        assert change is not None
        return change

    def td(self) -> Change | None:
        before, after = self.before.distances, self.after.distances
        if before is None or after is None:
            return None
        known = ~np.isnan(before) & ~np.isnan(after)
        return _mean_change(before[known], after[known], self.before.take(known))


def _mean_change(before: Floats, after: Floats, records: Measures) -> Change | None:
    was, now = (parity(values, records.in_group).balanced_mean for values in (before, after))
    if was is None or now is None:
        return None
    return Change(now - was, balanced_change(before, after, records.in_group, records.clusters))


class _Unpaired:
    """As two independent samples."""

    pairs = None

    def __init__(self, old: Sides, new: Sides) -> None:
        self.both = old, new

    def gap(self, level: float) -> Change:
        return _apart(
            *(Change(abs(s.inside.mean - s.outside.mean), gap_interval(s.difference(level))) for s in self.both)
        )

    def balanced_mean(self) -> Change:
        return _apart(*(Change((s.inside.mean + s.outside.mean) / 2, s.average()) for s in self.both))

    def td(self) -> None:
        return None


def _apart(old: Change, new: Change) -> Change:
    change = new.change - old.change
    below = math.hypot(new.change - new.interval[0], old.interval[1] - old.change)
    above = math.hypot(new.interval[1] - new.change, old.change - old.interval[0])
    return Change(change, (change - below, change + above))


def measure_quality(systems: Sequence[ScannedSystem], score: Score) -> list[Quality]:
    values = [system.output.scores[score.name].mean() for system in systems]
    found = []
    for system, mine in zip(systems, values, strict=True):
        known = _known(mine, system.scan.clusters)
        mean, interval = (float(known[0].mean()), mean_interval(*known)) if known else (None, None)
        found.append(Quality(system=system.name, score=score.name, mean=mean, interval=interval))
        if system is not systems[0] and (rows := pairing(systems[0].scan, system.scan)):
            clusters = None if system.scan.clusters is None else system.scan.clusters[rows[1]]
            moved = _known(mine[rows[1]] - values[0][rows[0]], clusters)
            found[-1].change = mean_change(*moved) if moved else None
    return found


def _known(values: Floats, clusters: Ints | None) -> tuple[Floats, Ints | None] | None:
    known = ~np.isnan(values)
    return (values[known], None if clusters is None else clusters[known]) if known.any() else None
