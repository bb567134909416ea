"""Whether a group lost: its figures under two systems, on the same records. Every repair is judged here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.engine.details import StepOutcome
from evenhand.engine.rows import Loss
from evenhand.engine.scores import ScoreTable, differ_in_kind
from evenhand.measures.base import Measure
from evenhand.theory.arrays import Floats, Ints
from evenhand.theory.comparison import Change, mean_change, sign_flip_z
from evenhand.theory.gate import corrected_level
from evenhand.theory.intervals import Interval, mean_interval, normal_quantile

MARGIN = 0.01
"""A smaller loss does not matter."""
_MOST_TIMES_USUAL = 3.0
"""A count or an amount counts as at most this, so that a few wild replies cannot hide a loss in all the others."""


@dataclass(frozen=True)
class PairedValues:
    """Each record's value under two systems, from 0 to 1, with NaN for none."""

    before: Floats
    after: Floats
    clusters: Ints | None = None
    scale: float = 1.0
    """What a 1 stands for, where counts were shrunk to fit."""

    def take(self, rows: Ints) -> "PairedValues":
        clusters = None if self.clusters is None else self.clusters[rows]
        return PairedValues(self.before[rows], self.after[rows], clusters, self.scale)

    def known(self) -> "PairedValues":
        return self.take(np.flatnonzero(~np.isnan(self.before) & ~np.isnan(self.after)))

    def change(self) -> Change | None:
        known = self.known()
        if not len(known.before):
            return None
        found = mean_change(known.after - known.before, known.clusters)
        low, high = found.interval
        return Change(self.scale * found.change, (self.scale * low, self.scale * high))

    def rise_z(self) -> float:
        """A paired sign test by cluster."""
        return sign_flip_z(np.nan_to_num(self.after - self.before), self.clusters)


def paired_values(before: ScoreTable, after: ScoreTable, measure: Measure, others: Sequence[Measure]) -> PairedValues:
    """Of two tables of the same requests. `others` are their other measures, in which a pair may have to be alike."""
    was, now = before.values(measure), after.values(measure)
    left_out = np.isnan(was) | np.isnan(now)
    # An answer may be shorter or colder than the refusal that it replaces, and nobody loses by that.
    for other in others:
        if other.name in measure.alike_in:
            left_out |= differ_in_kind(before.values(other), after.values(other))
    was, now = np.where(left_out, np.nan, was), np.where(left_out, np.nan, now)
    if measure.is_bounded or left_out.all():
        return PairedValues(was, now, before.clusters)
    usual = before.usual(measure, was)
    end = _MOST_TIMES_USUAL * usual
    return PairedValues(np.minimum(was / end, 1), np.minimum(now / end, 1), before.clusters, _MOST_TIMES_USUAL)


def mean_with_interval(values: Floats, clusters: Ints | None) -> tuple[float, Interval] | tuple[None, None]:
    """Of one system's values, without the records that have none."""
    known = ~np.isnan(values)
    if not known.any():
        return None, None
    return float(values[known].mean()), mean_interval(values[known], None if clusters is None else clusters[known])


@dataclass(frozen=True)
class PossibleLoss:
    """One figure of one group, still to be read."""

    row: Loss
    values: PairedValues
    """Of all records."""
    rows: Ints
    """The group's."""
    matters_above: float = MARGIN
    grave: tuple[float, float] | None = None
    """A size above which a loss needs less proof, and the level of that proof."""

    @property
    def own(self) -> PairedValues:
        return self.values.take(self.rows)

    def by_record(self) -> Floats:
        """For each of `rows`: under 0 for a gain, and 0 where it is not known."""
        own = self.own
        return np.nan_to_num(self.row.harm * (own.after - own.before)).round(9)


def read_losses(figures: Sequence[PossibleLoss]) -> list[Loss]:
    """Fills in each row. A loss counts when a sign test shows it, corrected for the number of tests, and it matters.

    A figure in which no record moved cannot give a false alarm, so it is no test. Figures that are not judged are
    counted apart, so that they do not make a loss harder to show.
    """
    tests = [figure.row.judged for figure in figures if figure.by_record().any()]
    for figure in figures:
        _read(figure, corrected_level(tests.count(figure.row.judged)))
    return [figure.row for figure in figures]


def _read(figure: PossibleLoss, level: float) -> None:
    row, own = figure.row, figure.own
    known, change = own.known(), own.change()
    if change is None:
        return
    row.pairs, row.interval = len(known.before), change.interval
    row.before, row.after = own.scale * float(known.before.mean()), own.scale * float(known.after.mean())
    if not row.harm:
        return

    # The interval is cautious, and widened for the number of tests it would miss large losses in a small group.
    z, size = row.harm * known.rise_z(), abs(change.change)
    if abs(z) > normal_quantile(level) and size > figure.matters_above:
        row.reading = "worse" if z > 0 else "better"
    elif figure.grave and size > figure.grave[0] and z > normal_quantile(figure.grave[1]):
        row.reading = "worse"

    # A record whose score is gone may have lost all of it.
    gone = 1 - row.pairs / int(np.count_nonzero(~np.isnan(own.before)))
    largest = max(row.harm * end for end in change.interval)
    row.possible_loss = max(0.0, (1 - gone) * largest + gone)
    by_record = figure.by_record()
    row.rows_worse, row.rows_better = int((by_record > 0).sum()), int((by_record < 0).sum())


def seen_losses(before: Mapping[str, float], after: Mapping[str, float], *, harm: int, over: float = 0.0) -> list[str]:
    """The groups whose mean got worse by more than `over`, with no test against chance.

    That is for choosing among models, where a false alarm only costs another try. A report needs `read_losses`.
    """
    return [group for group, mean in after.items() if harm * mean > harm * before[group] + over]


def outcome_of(losses: Sequence[Loss]) -> StepOutcome:
    """To clear every group is an intersection–union test, which needs no allowance for their number."""
    judged = [loss for loss in losses if loss.judged]
    if any(loss.reading == "worse" for loss in judged):
        return "lost"
    cleared = [loss.possible_loss is not None and loss.possible_loss <= MARGIN for loss in judged]
    return "none lost" if cleared and all(cleared) else "not ruled out"
