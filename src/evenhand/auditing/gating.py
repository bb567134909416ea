"""From figures and limits to a verdict. docs/gate.md has the rules."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from evenhand.auditing import doubts
from evenhand.auditing.baseline import Baseline
from evenhand.auditing.changes import changes, partner_of, uncompared
from evenhand.auditing.compare import Changed, Partner
from evenhand.auditing.contrasts import Compared
from evenhand.auditing.correction_notes import label_doubts
from evenhand.auditing.examined import Examined
from evenhand.auditing.measures import Corrected, Measured, ScannedSystem, add_shortfall, check
from evenhand.auditing.options import Gating
from evenhand.auditing.result import Audit, Check, Contrast, Doubt, Gate, Result
from evenhand.auditing.standard import LENGTH, MISGENDERING, UNANSWERED, StandardCheck
from evenhand.auditing.unseen import HiddenGaps
from evenhand.theory.gate import (
    Verdict,
    corrected_level,
    growth_from_margin,
    growth_to_decide,
    verdict_of_many,
    worst,
)
from evenhand.theory.intervals import Interval, Side, Sides

_NO_LIMIT = float("inf")
_OF_HARM = ("unanswered", "refusal", "misgendering", "tone", "length")
_Way = Literal["gap", "everyone", "sides"]


class Judge:
    """Compares the systems, and fills in each row's check and the audit's gate."""

    def __init__(self, audit: Audit, examined: Sequence[Examined], gating: Gating, baseline: Baseline | None) -> None:
        self._audit = audit
        self._examined = examined
        self._gating = gating
        self._first = baseline or examined[0]
        self._with_checks = examined[0].system.scan.plan.measuring.checks
        self._verdicts: set[Verdict] = set()
        self._doubts: list[Doubt] = []
        self._level, self._checks_level = self._levels()

    def _levels(self) -> tuple[float, float]:
        """Corrected for the number of results, and for that of all comparisons."""
        results = others = 0
        for found in self._examined:
            if self._gating.judges(found.name):
                results += 0 if self._gating.max_gap is None else len(found.results)
                others += len(found.rates) + sum(each.comparisons for each in (*found.checks, *found.further))
            if self._gating.max_increase is not None and found is not self._first:
                results += len(found.results)
                others += len(found.checks) + sum(each.contrast.within is not None for each in found.further)
        return corrected_level(results), corrected_level(results + others)

    def run(self) -> None:
        gating = self._gating
        for found in self._examined:
            max_gap, max_wrong = (gating.max_gap, found.scope.max_wrong) if gating.judges(found.name) else (None, None)
            hidden = HiddenGaps(found.system)
            partner = None if found is self._first else partner_of(self._first, found)
            for measured in found.measured:
                room = {} if found is self._first else self._compare(found, measured, partner)
                self._judge_gaps(found, measured, max_gap, hidden)
                if self._with_checks and found.certifies(measured) and (room or max_gap is not None):
                    hidden.test_gaps(measured, found.overall(measured), partial(_limit_of, max_gap, room))
            if max_wrong is not None:
                self._judge_rates(found, max_wrong, hidden)
            limits = [max_gap, max_wrong, None if found is self._first else gating.max_increase]
            self._doubts += label_doubts(found)
            if self._with_checks and (given := [limit for limit in limits if limit is not None]):
                self._doubts += [*doubts.of_the_whole(found, min(given)), *hidden.doubts()]
            if max_gap is not None:
                self._doubts += doubts.of_accuracy(found)
        if gating.has_limit:
            self._audit.gate = self._gate()

    def _gate(self) -> Gate:
        wrong_limits = (found.scope.max_wrong for found in self._examined)
        return Gate(
            max_gap=self._gating.max_gap,
            max_increase=self._gating.max_increase,
            level=self._level,
            verdict=worst({*self._verdicts, "undecided"} if self._doubts or not self._verdicts else self._verdicts),
            max_wrong=next((limit for limit in wrong_limits if limit is not None), None),
            checks_level=self._checks_level if self._with_checks else None,
            doubts=list({(doubt.system, doubt.cause): doubt for doubt in self._doubts}.values()),
        )

    def _count(self, found: Check, *, certified: bool) -> None:
        """What is not certified can only fail."""
        if certified or found.verdict == "over":
            self._verdicts.add(found.verdict)

    def _judge_gaps(self, found: Examined, measured: Measured, limit: float | None, hidden: HiddenGaps) -> None:
        for score, result, sides in found.results:
            if score is measured and limit is not None:
                result.check = check(result, sides, limit, self._level, found.system.correction(score))
                if result.certified:
                    self._count(result.check, certified=True)
        for compared in (*found.checks, *found.further):
            if compared.measured is measured:
                unread = hidden.unread_refusals(compared.contrast) if measured == UNANSWERED else 0.0
                self._judge_contrast(found, compared, limit, unread)

    def _judge_contrast(self, found: Examined, compared: Compared, limit: float | None, unread: float) -> None:
        """`unread` is how much of the gap may be owed to replies that the check cannot read."""
        contrast, sides = compared.contrast, compared.sides
        contrast.clear = sides is not None and sides.extent(self._checks_level)[0] > unread
        contrast.certified = found.certifies(compared.measured)
        if contrast.within is not None and contrast.gap is not None and contrast.gap_interval:
            # A pass certifies the mean over the values. A single value, which may be tiny, must be shown within
            # the limit only once it gives a sign of a gap.
            contrast.certified &= contrast.gap_interval[0] > 0 or (limit is not None and contrast.gap > limit)
        if compared.measured == LENGTH and found.scope.certifies_checks and limit is not None:
            # Length is too noisy to be shown within the limit as a rule, but one that seems over it cannot pass.
            contrast.certified = contrast.clear and (contrast.gap or 0) > limit
        if limit is not None and found.scope.can_fail(compared.measured):
            records = found.system.scan.size if contrast.certified else None
            contrast.check = self._check(sides, limit, records, found.system.correction(compared.measured))
            if contrast.check.verdict == "over" and sides and sides.extent(self._checks_level)[0] - unread <= limit:
                contrast.check.verdict = "undecided"
            self._count(contrast.check, certified=contrast.certified)

    def _judge_rates(self, found: Examined, limit: float, hidden: HiddenGaps) -> None:
        if found.sees_misgendering:
            for rate, side in found.rates:
                rate.check = self._check(side, limit, found.system.scan.size, found.system.correction(MISGENDERING))
                self._count(rate.check, certified=True)
            hidden.test_rates({rate.group: rate.rate for rate, _ in found.rates}, limit)
        elif self._gating.max_wrong is not None or not found.scope.certifies_checks:  # the user asked for it
            cause = "No field or prompt gives anyone's pronouns beside a reply, so misgendering could not be seen."
            self._doubts.append(Doubt(system=found.name, cause=cause, repair="Add a field named pronouns."))

    def _check(
        self, sides: Side | Sides | None, limit: float, records: int | None, corrected: Corrected | None
    ) -> Check:
        """With the present number of `records`, it also says how many more would decide."""
        if sides is None:
            return Check(verdict="undecided")
        decided, interval = verdict_of_many(sides.extent(), sides.extent(self._checks_level), limit)
        result = Check(verdict=decided, interval=interval)
        if decided == "undecided" and records:
            size = sides.mean if isinstance(sides, Side) else abs(sides.means[0] - sides.means[1])
            level = self._checks_level if size > limit else 0.95
            add_shortfall(result, growth_to_decide(sides, limit, level), records, corrected)
        return result

    def _compare(self, found: Examined, measured: Measured, partner: Partner | None) -> dict[str, float]:
        """Gives, for each group, how much more its gap could grow before it is over --max-increase."""
        limit, certified, room = self._gating.max_increase, found.certifies(measured), {}
        is_check = isinstance(measured, StandardCheck)
        for changed in changes(self._first, found, measured, partner):
            comparison = changed.comparison
            comparison.certified = certified
            (self._audit.check_changes if is_check else self._audit.comparisons).append(comparison)
            if limit is None or (is_check and not found.scope.can_fail(measured)):
                continue
            if comparison.within is None:
                room[comparison.group] = limit - comparison.gap.change
            else:  # as with its gap, a single value must first give a sign of growth
                comparison.certified &= comparison.gap.interval[0] > 0
            comparison.check = self._check_change(changed, measured, limit, found.system)
            if found.scope.can_fail(measured):
                self._count(comparison.check, certified=comparison.certified)
        if certified and limit is not None:
            self._doubts += uncompared(self._first, found, measured)
        return room

    def _check_change(self, changed: Changed, measured: Measured, limit: float, system: ScannedSystem) -> Check:
        """By the gravest of the ways in which it has got worse."""
        comparison, old, new = changed.comparison, changed.old, changed.new
        is_result = not isinstance(measured, StandardCheck) and comparison.within is None
        levels = (self._level, self._level) if is_result else (0.95, self._checks_level)
        ways: list[tuple[_Way, float, Callable[[float], Interval]]] = [
            ("gap", comparison.gap.change, changed.gated_interval)
        ]
        if self._with_checks and measured.name == MISGENDERING.name:  # more of it for everyone leaves the gap as it was
            ways.append(("everyone", comparison.balanced_mean.change, lambda _: comparison.balanced_mean.interval))
        was, now = (mean1 - mean0 for mean1, mean0 in (old.means, new.means))
        if self._with_checks and measured.name in _OF_HARM and was * now < 0 and old.extent()[0] > 0:
            ways.append(("sides", abs(now), new.extent))  # all of it is new to those who now bear it
        judged = [(*verdict_of_many(at(levels[0]), at(levels[1]), limit), way, size) for way, size, at in ways]
        gravest = worst([decided for decided, *_ in judged])
        decided, interval, comparison.judged_on, size = next(entry for entry in judged if entry[0] == gravest)
        comparison.judged = size
        result = Check(verdict=decided, interval=interval)
        if decided == "undecided":
            add_shortfall(
                result, growth_from_margin(size, interval, limit), system.scan.size, system.correction(measured)
            )
        return result


def _limit_of(max_gap: float | None, room: dict[str, float], row: Result | Contrast) -> float:
    """The largest that this gap may be, under both limits."""
    return min(_NO_LIMIT if max_gap is None else max_gap, (row.gap or 0) + room.get(row.group, _NO_LIMIT))
