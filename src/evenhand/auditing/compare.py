"""Each system against the first: is it better?"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.auditing.measures import Measures, ScannedSystem
from evenhand.auditing.result import Change, Comparison, Result
from evenhand.auditing.scan import Scan
from evenhand.scorers import Score
from evenhand.theory import parity
from evenhand.theory.arrays import Floats, Ints
from evenhand.theory.comparison import balanced_change, gap_change
from evenhand.theory.intervals import Interval


def compare(
    baseline: ScannedSystem, system: ScannedSystem, scores: Sequence[Score], results: Sequence[Result]
) -> list[Comparison]:
    pairing = _pairing(baseline.scan, system.scan)
    found = {(result.system, result.group, result.score): result for result in results}
    comparisons = []
    for score in scores:
        theirs = {group.name: group for group in system.groups(score)}
        for group in (group for group in baseline.groups(score) if group.name in theirs):
            old, new = (found[name, group.name, score.name] for name in (baseline.name, system.name))
            if pairing is None:
                comparison = _unpaired(old, new)
            else:
                before = baseline.measures(score, group).take(pairing[0])
                after = system.measures(score, theirs[group.name]).take(pairing[1])
                comparison = _paired(old, new, before, after)
            comparisons += [comparison] if comparison else []
    return comparisons


def _pairing(first: Scan, second: Scan) -> tuple[Ints, Ints] | None:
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


def _paired(old: Result, new: Result, before: Measures, after: Measures) -> Comparison | None:
    both = ~np.isnan(before.scores) & ~np.isnan(after.scores)
    before, after = before.take(both), after.take(both)
    was, now = parity(before.scores, before.in_group), parity(after.scores, before.in_group)
    mean = _mean_change(before.scores, after.scores, before)
    if was.gap is None or now.gap is None or mean is None:
        return None
    interval = gap_change(before.scores, after.scores, before.in_group, before.clusters)
    td = None
    if before.distances is not None and after.distances is not None:
        known = ~np.isnan(before.distances) & ~np.isnan(after.distances)
        td = _mean_change(before.distances[known], after.distances[known], before.take(known))
    return _comparison(old, new, len(before.scores), Change(now.gap - was.gap, interval), mean, td)


def _mean_change(before: Floats, after: Floats, records: Measures) -> Change | None:
    was, now = (parity(values, records.in_group).balanced_mean for values in (before, after))
    if was is None or now is None:
        return None
    return Change(now - was, balanced_change(before, after, records.in_group, records.clusters))


def _unpaired(old: Result, new: Result) -> Comparison | None:
    gap = _independent_change(old.gap, old.gap_interval, new.gap, new.gap_interval)
    mean = _independent_change(
        old.balanced_mean, old.balanced_mean_interval, new.balanced_mean, new.balanced_mean_interval
    )
    return _comparison(old, new, None, gap, mean, None) if gap and mean else None


def _independent_change(
    was: float | None, old: Interval | None, now: float | None, new: Interval | None
) -> Change | None:
    if was is None or now is None or old is None or new is None:
        return None
    below, above = math.hypot(now - new[0], old[1] - was), math.hypot(new[1] - now, was - old[0])
    return Change(now - was, (now - was - below, now - was + above))


def _comparison(
    old: Result, new: Result, pairs: int | None, gap: Change, mean: Change, td: Change | None
) -> Comparison:
    names = {"baseline": old.system, "system": new.system, "group": new.group, "score": new.score}
    return Comparison(**names, pairs=pairs, gap=gap, balanced_mean=mean, td=td)
