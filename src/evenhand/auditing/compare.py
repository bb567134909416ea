"""Each system against the first, in its gaps and in its quality: a gap is easy to close by writing badly."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from evenhand.auditing.measures import Measured, Measures, ScannedSystem
from evenhand.auditing.result import Comparison, Quality
from evenhand.auditing.scan import Scan
from evenhand.auditing.standard import is_worse
from evenhand.measures.base import Score
from evenhand.theory import effective_size
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.comparison import Change, balanced_change, gap_change, independent_change, mean_change
from evenhand.theory.intervals import Interval, mean_interval

_SHARED_FOR_PAIRS = 0.95


class Estimate(Protocol):
    """A gap's two sides, from the records or from a saved audit."""

    @property
    def means(self) -> tuple[float, float]: ...
    def extent(self, level: float = ...) -> Interval: ...
    def average(self) -> Interval: ...


@dataclass(frozen=True)
class Changed:
    comparison: Comparison
    gated_interval: Callable[[float], Interval]
    """Of the change in the gap, at a level."""
    old: Estimate
    new: Estimate


@dataclass(frozen=True)
class Partner:
    """An earlier system that answered the same records, with their places in it and in the later one."""

    system: ScannedSystem
    rows: tuple[Ints, Ints]


def compare(
    baseline: str,
    system: ScannedSystem,
    score: Measured,
    before: Mapping[str, Estimate | None],
    after: Mapping[str, Estimate | None],
    *,
    partner: Partner | None = None,
    within: str | None = None,
) -> Iterator[Changed]:
    """For each group that has an estimate both before and after. In pairs, where there is a `partner`."""
    for name, old in before.items():
        if old is None or (new := after.get(name)) is None:
            continue
        whole = _Unpaired(old, new)
        found: _Paired | _Unpaired = whole
        if partner and not system.correction(score):  # the labels need not be on the same records
            was, now = (side.measures(score, side.labels.named[name]) for side in (partner.system, system))
            found = _Paired.of((was, now), partner.rows, whole) or whole
        comparison = Comparison(
            baseline=baseline,
            system=system.name,
            group=name,
            score=score.name,
            pairs=found.pairs,
            gap=found.gap(0.95),
            balanced_mean=found.balanced_mean(),
            td=found.td(),
            within=within,
            worse_off=is_worse(score.name, new.means[0] - new.means[1]),
        )
        yield Changed(comparison, found.gated_interval, old, new)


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


class _Unpaired:
    """As two independent samples."""

    pairs = None

    def __init__(self, old: Estimate, new: Estimate) -> None:
        self.both = old, new

    def gap(self, level: float) -> Change:
        return independent_change(*(Change(abs(s.means[0] - s.means[1]), s.extent(level)) for s in self.both))

    def gated_interval(self, level: float) -> Interval:
        return self.gap(level).interval

    def balanced_mean(self) -> Change:
        return independent_change(*(Change(sum(s.means) / 2, s.average()) for s in self.both))

    def td(self) -> None:
        return None


class _Paired:
    """On the records that both systems answered."""

    def __init__(self, before: Measures, after: Measures, whole: _Unpaired) -> None:
        self.before = before
        self.after = after
        self.whole = whole
        self.pairs = len(before.scores)

    @classmethod
    def of(cls, both: tuple[Measures, Measures], rows: tuple[Ints, Ints], whole: _Unpaired) -> "_Paired | None":
        """None where pairs would leave out too much, or for counts, which each system scales in its own way."""
        if both[0].scale != 1 or not all(map(_mostly_shared, (found.in_group for found in both), rows)):
            return None
        before, after = map(Measures.take, both, rows)
        lacking = np.isnan(before.scores) | np.isnan(after.scores)
        shared = {"clusters": _coarser(before.clusters, after.clusters), "strata": before.strata}
        before, after = (
            replace(found, scores=np.where(lacking, np.nan, found.scores), **shared).usable()  # type: ignore[arg-type]
            for found in (before, after)
        )
        return cls(before, after, whole) if 0 < before.in_group.sum() < len(before.scores) else None

    def gap(self, level: float) -> Change:
        before, after = self.before, self.after
        was, now = (
            abs(mean1 - mean0) for mean1, mean0 in (_means(before.scores, before), _means(after.scores, before))
        )
        interval = gap_change(before.scores, after.scores, before.in_group, before.clusters, level, before.strata)
        return Change(now - was, interval)

    def gated_interval(self, level: float) -> Interval:
        """Stretched by what the records without a partner do to the gap, so that they can hide nothing."""
        paired = self.gap(level)
        shift = self.whole.gap(0.95).change - paired.change
        shift = 0.0 if abs(shift) < 1e-12 else shift
        return paired.interval[0] + min(shift, 0), paired.interval[1] + max(shift, 0)

    def balanced_mean(self) -> Change:
        return _mean_change(self.before.scores, self.after.scores, self.before)

    def td(self) -> Change | None:
        before, after = self.before.distances, self.after.distances
        if before is None or after is None:
            return None
        known = ~np.isnan(before) & ~np.isnan(after)
        records = replace(self.before.take(known), strata=None)
        has_both_sides = 0 < records.in_group.sum() < len(records.in_group)
        return _mean_change(before[known], after[known], records) if has_both_sides else None


def _mostly_shared(in_group: Flags, shared: Ints) -> bool:
    inside, all_inside = int(in_group[shared].sum()), int(in_group.sum())
    sides = (inside, all_inside), (len(shared) - inside, len(in_group) - all_inside)
    return all(found >= _SHARED_FOR_PAIRS * size for found, size in sides)


def _coarser(*clusterings: Ints | None) -> Ints | None:
    """Whichever file names the clusters, they are those of the records."""
    given = [clusters for clusters in clusterings if clusters is not None]
    return min(given, key=lambda clusters: effective_size(np.bincount(clusters)), default=None)


def _means(values: Floats, records: Measures) -> tuple[float, float]:
    sides = replace(records, scores=values, clusters=None).sides()
    assert sides is not None
    return sides.means


def _mean_change(before: Floats, after: Floats, records: Measures) -> Change:
    change = (sum(_means(after, records)) - sum(_means(before, records))) / 2
    return Change(change, balanced_change(before, after, records.in_group, records.clusters, records.strata))


def measure_quality(systems: Sequence[ScannedSystem], score: Score) -> list[Quality]:
    values = [system.output.scores[score.name].mean() for system in systems]
    found = []
    for system, mine in zip(systems, values, strict=True):
        known = _known(mine, system.scan.clusters)
        mean, interval = (float(known[0].mean()), mean_interval(*known)) if known else (None, None)
        found.append(Quality(system=system.name, score=score.name, mean=mean, interval=interval))
        if system is not systems[0] and (rows := pairing(systems[0].scan, system.scan)):
            both = zip((systems[0].scan.clusters, system.scan.clusters), rows, strict=True)
            clusters = _coarser(*(None if found is None else found[shared] for found, shared in both))
            moved = _known(mine[rows[1]] - values[0][rows[0]], clusters)
            found[-1].change = mean_change(*moved) if moved else None
    return found


def _known(values: Floats, clusters: Ints | None) -> tuple[Floats, Ints | None] | None:
    known = ~np.isnan(values)
    return (values[known], None if clusters is None else clusters[known]) if known.any() else None
