"""A group against the rest, against another group, and inside each value of --within; and impact ratios."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.auditing.groups import Group
from evenhand.auditing.measures import Measured, ScannedSystem, set_intervals, set_means
from evenhand.auditing.result import Contrast, ImpactRatio
from evenhand.auditing.standard import MISGENDERING, UNANSWERED, StandardCheck, harm_in
from evenhand.measures.base import Scorer, WordScore
from evenhand.theory.arrays import Ints
from evenhand.theory.gate import corrected_level
from evenhand.theory.intervals import Sides
from evenhand.theory.tally import Tally

EMPTY_VALUE = "(empty)"


@dataclass(frozen=True)
class Compared:
    """A contrast that has yet to be judged."""

    contrast: Contrast
    measured: Measured
    sides: Sides | None
    comparisons: int = 1
    """How many it was chosen from."""


@dataclass(frozen=True)
class View:
    """One system's records in one score: all of them, or those of one value."""

    system: ScannedSystem
    measured: Measured
    tally: Tally
    rows: Mapping[str, Ints]
    """Each group's records that have the score."""
    strata: Ints | None = None
    value: str | None = None

    @classmethod
    def whole(cls, system: ScannedSystem, measured: Measured, owner: Group | None = None) -> "View":
        """A word score has a view for each group that owns a word list."""
        tally = system.tally(measured, owner)
        rows = {name: tally.scored(group.rows()) for name, group in system.labels.named.items()}
        return cls(system, measured, tally, rows, system.strata)

    def values(self) -> Iterator["View"]:
        if self.strata is None:
            return
        names, tally = value_names(self.system), self.tally
        by_group = {name: _split(rows, self.strata, len(names)) for name, rows in self.rows.items()}
        for code, rows in enumerate(_split(np.flatnonzero(tally.known), self.strata, len(names))):
            if len(rows):
                own = {name: np.searchsorted(rows, parts[code]) for name, parts in by_group.items()}
                yield View(self.system, self.measured, tally.part(rows), own, None, names[code])

    def against(self, group: Group, other: Group | None) -> Compared:
        """`other` is None for the rest. A record in both counts for `group`."""
        rows = self.rows[group.name]
        if other is None and self.strata is None:
            return self._compared(group, None, len(rows), self.tally.size - len(rows), self.tally.against_rest(rows))
        rows, others = self.tally.two_sides(rows, self.rows[other.name] if other else None, self.strata)
        return self._compared(group, other, len(rows), len(others), self.tally.between(rows, others, self.strata))

    def deciding_pairs(self, groups: Sequence[Group], owner: Group | None = None) -> list[Compared]:
        """Of the pairs among `groups`, or of `owner` with each: the surest gap, and the one that may be largest."""
        groups = [group for group in groups if self.tally.has_mean(self.rows[group.name])]
        if len(groups) < 2 or self._is_split_in_two(groups) or (owner and owner not in groups):
            return []
        count = len(groups) - 1 if owner else len(groups) * (len(groups) - 1) // 2
        level = corrected_level(count)
        found = (
            self._one_by_one(groups, owner, level) if owner or self.strata is not None else self._at_once(groups, level)
        )
        return [replace(compared, comparisons=0 if place else count) for place, compared in enumerate(found)]

    def _at_once(self, groups: Sequence[Group], level: float) -> Iterator[Compared]:
        rows = [self.rows[group.name] for group in groups]
        pairs = self.tally.pairs(rows)
        for places in pairs.deciding(level):
            one, other = sorted(places, key=lambda place: self._lot(pairs.groups[place].mean))
            yield self._compared(groups[one], groups[other], len(rows[one]), len(rows[other]), pairs.sides(one, other))

    def _one_by_one(self, groups: Sequence[Group], owner: Group | None, level: float) -> Iterator[Compared]:
        """Where each pair has a score or weights of its own."""
        every = [(owner, g) for g in groups if g is not owner] if owner else itertools.combinations(groups, 2)
        defined = [(sides, pair) for pair in every if (sides := self.against(*pair).sides)]
        if not defined:
            return
        surest = max(defined, key=lambda entry: (entry[0].extent(level)[0], abs(np.subtract(*entry[0].means))))
        widest = max(defined, key=lambda entry: entry[0].extent()[1])
        for sides, (one, other) in [surest] if surest is widest else [surest, widest]:
            in_order = owner is not None or self._lot(sides.inside.mean) <= self._lot(sides.outside.mean)
            yield self.against(one, other) if in_order else self.against(other, one)

    def impact_ratios(self, groups: Sequence[Group]) -> Iterator[ImpactRatio]:
        groups = [group for group in groups if self.tally.has_mean(self.rows[group.name])]
        if len(groups) < 2:
            return
        outcome = 0 if harm_in(self.measured.name) > 0 else 1
        tally = self.tally if outcome else self.tally.flipped()
        pairs = tally.pairs([self.rows[group.name] for group in groups])
        rates = [side.mean for side in pairs.groups]
        ratios, lows, highs = (found.tolist() for found in pairs.impact_ratios()) if max(rates) else ([], [], [])
        best = groups[rates.index(max(rates))].name
        for place, group in enumerate(groups):
            yield ImpactRatio(
                system=self.system.name,
                group=group.name,
                score=self.measured.name,
                within=self.value,
                outcome=outcome,
                n=len(self.rows[group.name]),
                rate=rates[place],
                best=best,
                ratio=ratios[place] if ratios else None,
                interval=(lows[place], highs[place]) if ratios else None,
            )

    def _lot(self, mean: float) -> float:
        """Lower for the side that is worse off, which a pair names first."""
        return -mean if harm_in(self.measured.name) > 0 else mean

    def _is_split_in_two(self, groups: Sequence[Group]) -> bool:
        """Each is then the other's rest."""
        if len(groups) != 2:
            return False
        first, second = (self.rows[group.name] for group in groups)
        if len(first) + len(second) != self.tally.size:
            return False
        return not np.isin(first, second, assume_unique=True, kind="table").any()

    def _compared(self, group: Group, other: Group | None, n1: int, n0: int, sides: Sides | None) -> Compared:
        contrast = Contrast(
            system=self.system.name,
            group=group.name,
            score=self.measured.name,
            against=other.name if other else None,
            within=self.value,
            n1=n1,
            n0=n0,
        )
        if sides:
            set_means(contrast, sides)
            set_intervals(contrast, sides)
        return Compared(contrast, self.measured, sides)


def value_names(system: ScannedSystem) -> list[str]:
    """By the numbers in `strata`."""
    assert system.scan.within is not None
    return [EMPTY_VALUE, *(", ".join(sorted(cell)) for cell in system.scan.within.cells)]


def main_contrasts(view: View) -> list[Compared]:
    """One for each group, even where it is undefined."""
    labels = view.system.labels
    return [view.against(group, labels.counterpart(group)) for group in view.system.groups(view.measured)]


def further_contrasts(whole: View, *, pairs: bool, owner: Group | None = None) -> Iterator[Compared]:
    """What the main ones can hide: the pairs of groups, and the gaps inside each value."""
    labels = whole.system.labels
    listed = whole.system.groups(whole.measured)
    for view in (whole, *whole.values()):
        if view is not whole:
            inside = (view.against(group, labels.counterpart(group)) for group in ([owner] if owner else listed))
            yield from (compared for compared in inside if compared.sides)
        for groups in labels.by_attribute() if pairs else []:
            if labels.counterpart(groups[0]) is None and not (owner and owner.crossed):
                yield from view.deciding_pairs([group for group in groups if group.words or not owner], owner)


def impact_ratios(whole: View) -> Iterator[ImpactRatio]:
    if _is_yes_or_no(whole):
        for view in (whole, *whole.values()):
            for groups in whole.system.labels.by_attribute():
                yield from view.impact_ratios(groups)


def _is_yes_or_no(view: View) -> bool:
    """And not the same for everyone."""
    measured, scores = view.measured, view.tally.scores[view.tally.known]
    if not len(scores) or scores.min() == scores.max():
        return False
    if isinstance(measured, StandardCheck):
        return measured in (UNANSWERED, MISGENDERING)
    if isinstance(measured, WordScore) or (isinstance(measured, Scorer) and measured.is_count):
        return False
    by_text = view.system.output.scores[measured.name].values
    return bool(((by_text == 0) | (by_text == 1)).all())


def _split(rows: Ints, strata: Ints, count: int) -> list[Ints]:
    codes = strata[rows]
    return np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes, minlength=count))[:-1])
