"""Every figure of one system, before any limit is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand import limits
from evenhand.auditing.by_references import unnamed_by_references
from evenhand.auditing.cautions import count_troubles, length_warning, silence_warning, size_warning
from evenhand.auditing.contrasts import Compared, View, further_contrasts, impact_ratios, main_contrasts
from evenhand.auditing.measures import Measured, ScannedSystem, estimate, wrong_group_rates
from evenhand.auditing.people import PRONOUN_FIELDS
from evenhand.auditing.result import Audit, AuditedSystem, Contrast, Count, Rate, Result
from evenhand.auditing.standard import LENGTH, MISGENDERING, NUMBER, UNANSWERED, Scope
from evenhand.data.outcomes import REASONS, Outcome
from evenhand.errors import EvenhandError, listing
from evenhand.lexicons.pronouns import Pronouns
from evenhand.measures.base import Score, Scorer, WordScore
from evenhand.theory.intervals import Side, Sides

_UNANSWERED_REASONS = [REASONS[outcome] for outcome in (Outcome.NO_OUTPUT, Outcome.FAILED, Outcome.REFUSED)]


@dataclass
class Examined:
    system: ScannedSystem
    scope: Scope
    scores: Sequence[Score]
    results: list[tuple[Score, Result, Sides | None]] = field(default_factory=list)
    checks: list[Compared] = field(default_factory=list)
    further: list[Compared] = field(default_factory=list)
    rates: list[tuple[Rate, Side | None]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.system.name

    @property
    def measured(self) -> list[Measured]:
        return [*self.scores, *self.scope.checks]

    def overall(self, measured: Measured) -> list[Result | Contrast]:
        """Its gaps over all records, as opposed to those inside one value."""
        contrasts = [found.contrast for found in (*self.checks, *self.further) if found.measured is measured]
        results = [result for score, result, _ in self.results if score is measured]
        return [*results, *(contrast for contrast in contrasts if contrast.within is None)]

    @cached_property
    def sees_misgendering(self) -> bool:
        if self.system.correction(MISGENDERING):
            return True
        is_told = self.system.scan.prompts_tell_gender or self.has_pronoun_field
        return bool(self.rates) and (is_told or any(rate.rate for rate, _ in self.rates))

    @cached_property
    def has_pronoun_field(self) -> bool:
        """Whether anything but the conversation tells people's pronouns."""
        scan, plan = self.system.scan, self.system.scan.plan
        pronouns = Pronouns(plan.measuring.pronouns)
        by_group = any(pronouns.of_values(frozenset[str]().union(*coded.cells)) for coded in scan.values.values())
        return by_group or plan.labels not in ("column", "context") or bool(plan.table.find(*PRONOUN_FIELDS))

    @cached_property
    def unnamed_groups(self) -> list[str]:
        by_accuracy = WordScore("accuracy") in self.scores and self.scope.certifies_scores
        return unnamed_by_references(self.system.scan, self.system.labels) if by_accuracy else []

    @cached_property
    def beyond_accuracy(self) -> list[str]:
        """The groups whose gap in it decides nothing. A score that the user named is taken at its word."""
        measuring = self.system.scan.plan.measuring
        return self.unnamed_groups if measuring.checks and not measuring.score else []

    def certifies(self, measured: Measured) -> bool:
        """Nothing is certified that could not have been seen."""
        return self.scope.certifies(measured) and (measured != MISGENDERING or self.sees_misgendering)


def examine(system: ScannedSystem, scope: Scope, scores: Sequence[Score], audit: Audit, *, gated: bool) -> Examined:
    """Add one system's figures to the audit. A gate reports a score with no gap, where otherwise that is an error."""
    found = Examined(system, scope, scores)
    _check_size_for_within(system)
    counts, warnings = count_troubles(system, scores)
    audit.systems.append(_described(found))
    audit.counts += counts
    audit.wrong_group += wrong_group_rates(system)
    audit.warnings += [*system.scan.warnings, *warnings]
    if scope.certifies_checks or system.correction(UNANSWERED):
        audit.asides += [warning for warning, reason in warnings.items() if reason in _UNANSWERED_REASONS]
    for score in scores:
        _add_results(found, score)
        # A corrected score may have both sides and lack only labels, which a warning says.
        has_sides = any(result.n1 and result.n0 for own, result, _ in found.results if own is score)
        if not gated and scope.certifies(score) and not has_sides:
            raise _no_gap(system, score, counts)
    of_sizes = [size_warning(result, sides) for score, result, sides in found.results if not system.correction(score)]
    of_results = [silence_warning(system, scores), *of_sizes]
    for measured in found.measured:
        _add_contrasts(found, measured, audit)
    of_checks = [
        size_warning(compared.contrast, compared.sides)
        for compared in found.checks
        if compared.measured == UNANSWERED
        and compared.sides
        and scope.certifies_checks
        and not system.correction(UNANSWERED)
    ]
    of_lengths = length_warning(scores, [compared.contrast for compared in found.checks])
    audit.warnings += filter(None, [*of_results, *of_checks, of_lengths])
    if found.unnamed_groups:
        audit.warnings.append(
            f"The references for {listing(found.unnamed_groups)} hardly ever use the word list's terms, so accuracy "
            "takes even a perfect reply for a miss there."
        )
    if not scope.certifies_scores:
        audit.asides += [warning for warning in of_results if warning and warning not in of_checks]
    audit.results += [result for _, result, _ in found.results]
    audit.checks += [compared.contrast for compared in found.checks]
    audit.contrasts += [compared.contrast for compared in found.further]
    audit.misgendering += [rate for rate, _ in found.rates]
    audit.against |= {g.name: other.name for g in system.groups(UNANSWERED) if (other := system.labels.counterpart(g))}
    return found


def _described(found: Examined) -> AuditedSystem:
    system, plan = found.system, found.system.scan.plan
    return AuditedSystem(
        name=system.name,
        source=plan.table.name,
        rows=system.scan.size,
        labels=plan.labels,
        layout=plan.table.layout,
        fields=plan.picked(plan.outputs[system.index]),
        mean_words=_mean_count(found, LENGTH.name),
        mean_number=_mean_count(found, NUMBER),
    )


def _mean_count(found: Examined, name: str) -> float | None:
    counts = [score for score in found.measured if score == LENGTH or (isinstance(score, Scorer) and score.is_count)]
    values = next((found.system.values(score) for score in counts if score.name == name), np.empty(0))
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _add_results(found: Examined, score: Score) -> None:
    for group in found.system.groups(score):
        result, sides = estimate(found.system, score, group, found.system.scan.plan.measuring.candidates)
        result.certified = found.scope.certifies(score) and group.name not in found.beyond_accuracy
        found.results.append((score, result, sides))


def _add_contrasts(found: Examined, measured: Measured, audit: Audit) -> None:
    system = found.system
    pairs = system.scan.plan.measuring.checks
    if isinstance(measured, WordScore):
        if found.scope.certifies(measured) and (pairs or system.strata is not None):
            for owner in (group for group in system.groups(measured) if group.name not in found.beyond_accuracy):
                found.further += further_contrasts(View.whole(system, measured, owner), pairs=pairs, owner=owner)
        return
    is_check = measured in found.scope.checks
    view = View.whole(system, measured)
    if is_check:
        found.checks += main_contrasts(view)
    if measured == MISGENDERING:
        found.rates += [_rate(view, name) for name in view.rows]
    # A check that the user also named as a score is followed up as that score.
    if not is_check or found.scope.certifies_checks or all(score.name != measured.name for score in found.scores):
        found.further += further_contrasts(view, pairs=pairs)
        audit.impact_ratios += impact_ratios(view)


def _rate(view: View, group: str) -> tuple[Rate, Side | None]:
    rows = view.rows[group]
    rate = Rate(system=view.system.name, group=group, n=len(rows))
    if not view.tally.has_mean(rows):
        return rate, None
    side = view.tally.side(rows)
    rate.rate, rate.interval = side.mean, side.extent()
    return rate, side


def _check_size_for_within(system: ScannedSystem) -> None:
    if system.scan.within is None:
        return
    groups, values = len(system.labels.groups), len(system.scan.within.cells)
    if groups > limits.GROUPS_WITHIN or groups * values > limits.CELLS_WITHIN:
        raise EvenhandError(
            f"{system.scan.plan.table.name} has {groups:,} groups and {values:,} values to compare them within. The "
            f"limits are {limits.GROUPS_WITHIN} groups, and {limits.CELLS_WITHIN:,} for groups times values. "
            "Merge some values, or choose groups with --group."
        )


def _no_gap(system: ScannedSystem, score: Score, counts: Sequence[Count]) -> EvenhandError:
    plan = system.scan.plan
    causes = [f"{count.count:,} with {count.reason}" for count in counts if count.left_out]
    outcomes = system.output.outcomes
    if isinstance(score, Scorer) and score.english and outcomes is not None and outcomes.foreign.any():
        causes.append(f"{np.count_nonzero(outcomes.foreign):,} not in English, the only language that it reads")
    if plan.within_field:
        causes.append(f"no value of {plan.within_field!r} has both sides")
    return EvenhandError(
        f"{plan.table.name}: {system.name} has no {score.name} scores on one side or both of every "
        f"group, so there is no gap to measure. Of {system.scan.size:,} rows: {listing(causes)}. "
        + " ".join(system.scan.warnings)
    )
