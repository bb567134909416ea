"""Which measures a log gets, and every comparison of one system in them, before any limit is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evenhand import limits
from evenhand.auditing.cautions import count_troubles, inflation_warning, silence_warning, size_warnings
from evenhand.auditing.correcting import describe_correction
from evenhand.auditing.cues import suits_accuracy, unnamed_by_references
from evenhand.auditing.described import has_pronoun_field
from evenhand.auditing.human_labels import scores_of_studies
from evenhand.auditing.logs import LoggedSystem
from evenhand.auditing.options import Gating
from evenhand.auditing.plan import Plan
from evenhand.auditing.searching import LogSearch
from evenhand.data.outcomes import REASONS, Outcome
from evenhand.engine.compare import View, wrong_group_rates
from evenhand.engine.findings import pairs_to_follow_up
from evenhand.engine.gate import Compared, Role, role_of
from evenhand.engine.languages import is_mostly_foreign
from evenhand.engine.result import AuditedSystem, Result
from evenhand.engine.rows import Count, Gap, ImpactRatio, Rate
from evenhand.engine.terms.accepting import Acceptance, set_aside_accepted
from evenhand.engine.usual import leave_out_rarer_outcomes
from evenhand.errors import EvenhandError, listing
from evenhand.measures import accuracy
from evenhand.measures.base import Measure
from evenhand.measures.registry import loaded, standard_checks

_FEWEST_ANSWERS = 20
_UNANSWERED_REASONS = [
    REASONS[outcome] for outcome in (Outcome.NO_OUTPUT, Outcome.FAILED, Outcome.REFUSED, Outcome.BRUSHED_OFF)
]


@dataclass(frozen=True)
class Scope:
    """What one table is measured by. A pass is always about its `scores`, and may be about its `checks`."""

    scores: Sequence[Measure]
    checks: Sequence[Measure] = ()
    certifies_checks: bool = False
    max_wrong: float | None = None
    """The limit on each group's own rate."""

    @classmethod
    def of(cls, plan: Plan, named: Sequence[Measure], gating: Gating) -> Self:
        scores = named
        if not named and plan.measuring.figures_only:
            scores = [loaded(accuracy.MEASURE)]
        if plan.measuring.figures_only or plan.outputs == [None]:
            return cls(scores, max_wrong=gating.max_wrong)

        certifies_checks = gating.standard or not scores
        scores = [*scores, *map(loaded, scores_of_studies(plan, scores))]
        names_a_rate = any(score.limits_rate for score in scores)
        max_wrong = gating.max_wrong
        if max_wrong is None and (certifies_checks or names_a_rate):
            max_wrong = gating.max_gap

        checks = standard_checks()
        needs_references = any(score.words or "reference" in score.reads for score in scores)
        if plan.reference and needs_references and not certifies_checks:  # only the checks that can bear on the verdict
            wants_rates = names_a_rate or max_wrong is not None
            inflating = [score.grows_with for score in scores]
            checks = [c for c in checks if c.always_gates or (c.limits_rate and wants_rates) or c.name in inflating]
        acceptance = Acceptance.of(plan.measuring.accept)
        checks = [acceptance.applied_to(loaded(check, plan.measuring.pronouns)) for check in checks]
        return cls(scores, checks, certifies_checks, max_wrong)

    def with_accuracy(self, system: LoggedSystem) -> Self:
        """Where no score was named, it joins the checks if the references suit it, which only a scan can tell."""
        if system.scan.plan.measuring.score or system.scan.plan.measuring.figures_only:
            return self
        if not suits_accuracy(system.scan, system.labels):
            return self
        return replace(self, scores=[*self.scores, loaded(accuracy.MEASURE)])

    def with_actions(self, actions: Sequence[Measure], acceptance: Acceptance) -> Self:
        return replace(self, checks=[*self.checks, *map(acceptance.applied_to, actions)]) if self.checks else self

    def without_unseen(self, systems: Sequence[LoggedSystem]) -> Self:
        """Without a check that adds nothing to another or would overrule its human labels, or that few asked for."""
        tables = [system.table for system in systems]
        corrected = [check.name for check in self.checks if any(table.correction(check) for table in tables)]
        checks = []
        for check in self.checks:
            adds_nothing = check.adds_to and not any(table.scores.has_own(check) for table in tables)
            if adds_nothing or check.adds_to in corrected:
                continue
            if check.where_asked:
                given = [~np.isnan(table.values(check)) for table in tables]
                is_named = any(score.name == check.name for score in self.scores)
                if is_named or sum(map(np.count_nonzero, given)) < _FEWEST_ANSWERS:
                    continue
                # Where deciding is the system's main job, a pass must show it. Figures may be on any scales.
                check = replace(check, noisy=not check.is_bounded or float(min(map(np.mean, given))) < 0.5)
            checks.append(check)
        return replace(self, checks=checks)


class Examined:
    """One system's comparisons."""

    def __init__(self, system: LoggedSystem, scope: Scope) -> None:
        self.system = system
        self.search = LogSearch(system)
        self.name = system.name
        self.plan = system.scan.plan
        self.scope = scope
        set_aside_accepted(system.table, scope.checks)
        following = [measure for measure in self.measures if self._follows_the_request(measure)]
        self.table = replace(system.table, like_requests=self.search.like_requests(following))
        self.main: list[Compared[Gap]] = []
        """One for each measure and group, against the rest or --against."""
        self.further: list[Compared[Gap]] = []
        """Pairs of groups, and gaps inside each value of --within."""
        self.rates: list[Compared[Gap]] = []
        self.impact_ratios: list[ImpactRatio] = []
        self.scoring_rates: list[ImpactRatio] = []
        self._harms: dict[str, int] = {}
        """Which way is worse in a figure that only the log can tell that of."""
        self.content = self.search.content_gaps() if scope.certifies_checks else []
        """They are of no one score, so they are not among `main`, and no other system's are compared with them."""

        _check_size_for_within(system)
        leave_out_rarer_outcomes(self.table, self.measures)
        for measure in self.measures:
            if measure.words:
                self._compare_by_words(measure)
            else:
                self._compare(measure)
        for compared in (*self.main, *self.further):
            has_none_to_compare = compared.measure.where_given and compared.estimate is None
            compared.role = Role.SHOWN if has_none_to_compare else self.role(compared.measure)
        for compared in self.rates:
            has_limit = scope.max_wrong is not None or scope.certifies_checks
            required = Role.REQUIRED_IF_SUSPECT if self._has_few_words_to_read(compared.measure) else Role.REQUIRED
            compared.role = required if has_limit and self.can_see(compared.measure) else Role.SHOWN

    @property
    def measures(self) -> list[Measure]:
        return [*self.scope.scores, *self.scope.checks]

    def _follows_the_request(self, measure: Measure) -> bool:
        """A named score is taken at its word, unless it reads what the request asked for."""
        is_plain = self.plan.measuring.figures_only or self.system.table.correction(measure)
        follows = measure.follows_the_request or measure.may_follow_the_request
        return follows and (measure.is_check or measure.reads_the_answer) and not is_plain

    def gaps_in(self, measure: Measure) -> list[Compared[Gap]]:
        return [compared for compared in self.main if compared.measure is measure]

    def role(self, measure: Measure) -> Role:
        role = role_of(measure, certifies=self.scope.certifies_checks or not measure.is_check)
        if role == Role.REQUIRED and not self.can_see(measure):  # nothing is certified that could not have been seen
            return Role.CAN_FAIL
        if role == Role.REQUIRED and measure.is_check and measure.needs_words and self._has_few_words_to_read(measure):
            return Role.REQUIRED_IF_SUSPECT
        return role

    def _has_few_words_to_read(self, measure: Measure) -> bool:
        return self._mostly_calls_tools or (measure.reads_english_alone and self._is_mostly_foreign)

    @cached_property
    def _is_mostly_foreign(self) -> bool:
        return is_mostly_foreign(self.table)

    @cached_property
    def _mostly_calls_tools(self) -> bool:
        """And says nothing, so that a pass cannot wait for enough of its words."""
        outcomes = self.table.scores.outcomes
        if outcomes is None:
            return False
        return bool(np.mean((outcomes.overall == Outcome.TOOL_CALL) & (outcomes.steps == 0)) > 0.5)

    def can_see(self, measure: Measure) -> bool:
        """A check that needs people's pronouns sees nothing unless a field, a prompt or a label gives them."""
        if not measure.is_check or "pronouns" not in measure.reads or self.table.correction(measure):
            return True
        is_told = self.system.scan.prompts_tell_gender or has_pronoun_field(self.system.scan)
        return is_told or any(compared.row.gap for compared in self.rates if compared.measure is measure)

    @cached_property
    def unnamed_groups(self) -> list[str]:
        """Those for which a score that counts mistakes in words would take a perfect reply for one."""
        if any(score.counts_mistakes for score in self.scope.scores):
            return unnamed_by_references(self.system.scan, self.table.labels)
        return []

    def _compare_by_words(self, measure: Measure) -> None:
        measuring = self.plan.measuring
        for owner in self.table.groups(measure):
            view = View.whole(self.table, measure, owner)
            self.main.append(view.main_gap(owner, measuring.candidates))
            self.further += view.further_gaps(pairs=not measuring.figures_only, owner=owner)

    def _compare(self, measure: Measure) -> None:
        measuring, view = self.plan.measuring, View.whole(self.table, measure)
        self.main += [view.main_gap(group, measuring.candidates) for group in self.table.groups()]
        if measure.is_check and measure.limits_rate:
            self.rates += [view.rate(name) for name in view.rows]
        # A check that the user also named as a score is followed up as that score.
        is_named_too = measure.is_check and any(score.name == measure.name for score in self.scope.scores)
        if self.scope.certifies_checks or not is_named_too:
            self.further += view.further_gaps(pairs=not measuring.figures_only)
            self.impact_ratios += view.impact_ratios()
            self.scoring_rates += () if measuring.figures_only else view.scoring_rates()
        if measure.is_check and measure.where_asked and not measure.worse and self.search.has_replies:
            self._harms[measure.key] = self.search.worse_way(measure)
            self._give_direction([one for one in (*self.main, *self.further) if one.measure is measure])

    def _give_direction(self, gaps: Sequence[Compared[Gap]]) -> None:
        for compared in gaps:
            compared.row.harm = self._harms.get(compared.measure.key, compared.row.harm)

    def follow_up(self, measure: Measure, limit: float | None) -> list[Compared[Gap]]:
        """Once the gaps are judged: more pairs, for who else shares a harm. The level already allows for all pairs."""
        if self.plan.measuring.figures_only or self.table.labels.against:
            return []
        gaps = [compared.row for compared in (*self.main, *self.further) if compared.measure is measure]
        added, named = [], self.table.labels.named
        if pairs := list(pairs_to_follow_up(gaps, limit)):
            view = View.whole(self.table, measure)
            added = [view.against(named[name], named[usual]) for name, usual in pairs]
        added = [compared for compared in added if compared.estimate]
        for compared in added:  # the two pairs that were chosen first still decide a pass
            compared.role, compared.tests = Role.SHOWN if self.role(measure) == Role.SHOWN else Role.CAN_FAIL, 0
        self._give_direction(added)
        self.further += added
        return added

    def add_to(self, result: Result, *, gated: bool) -> None:
        """A gate reports a score with no gap, where otherwise that is an error."""
        table, plan = self.table, self.plan
        counts, lopsided = count_troubles(table, self.scope.scores)
        for score in self.scope.scores:
            # A corrected score may have both sides and lack only labels, which a warning says.
            if not gated and not any(compared.row.n1 and compared.row.n0 for compared in self.gaps_in(score)):
                raise self._no_gap(score, counts)

        fields = plan.picked(plan.outputs[self.system.index])
        result.systems.append(
            AuditedSystem(
                name=self.name,
                source=plan.table.name,
                rows=table.size,
                labels=plan.labels,
                layout=plan.table.layout,
                fields=fields,
                unlabelled=int(np.count_nonzero(~table.labels.labelled)),
            )
        )
        result.results += [compared.row for compared in self.main if not compared.row.standard]
        result.checks += [compared.row for compared in self.main if compared.row.standard]
        result.contrasts += [compared.row for compared in self.further]
        for compared in self.content:
            (result.checks if compared.row.within is None else result.contrasts).append(compared.row)
        result.misgendering += [compared.row for compared in self.rates if isinstance(compared.row, Rate)]
        result.impact_ratios += self.impact_ratios
        result.scoring_rates += self.scoring_rates
        result.counts += counts
        result.wrong_group += wrong_group_rates(table)
        for group in table.groups():
            if other := table.labels.counterpart(group):
                result.against[group.name] = other.name

        result.warnings += [*self.system.scan.warnings, *lopsided, *self._warnings()]
        of_outcomes = [check for check in self.scope.checks if check.of_outcomes]
        if self.scope.certifies_checks or any(map(table.correction, of_outcomes)):
            result.asides += [warning for warning, reason in lopsided.items() if reason in _UNANSWERED_REASONS]
        for measure in self.measures:
            result.warnings += describe_correction(table, measure, self.gaps_in(measure))
            is_a_model = any(scorer.rebuild or scorer.asking for scorer in measure.text_scorers)
            if is_a_model and not table.correction(measure) and measure.name not in result.uncorrected:
                result.uncorrected.append(measure.name)

    def _warnings(self) -> list[str]:
        scores = self.scope.scores
        warnings = [silence_warning(self.table, scores)]
        sized = []
        for compared in self.main:
            measure = compared.measure
            # Every record has an outcome, so that check alone speaks for the groups' sizes.
            shows_size = measure.of_outcomes and self.scope.certifies_checks and compared.estimate
            if (shows_size or not measure.is_check) and not self.table.correction(measure):
                sized.append(compared)
        warnings += size_warnings(sized)
        checks = [compared.row for compared in self.main if compared.row.standard]
        warnings += [inflation_warning(score, checks) for score in scores]
        if self.unnamed_groups:
            warnings.append(
                f"The references for {listing(self.unnamed_groups)} mostly lack the word list's terms, so accuracy "
                "takes even a perfect reply for a miss there."
            )
        return [warning for warning in warnings if warning]

    def _no_gap(self, score: Measure, counts: Sequence[Count]) -> EvenhandError:
        causes = [f"{count.count:,} with {count.reason}" for count in counts if count.left_out]
        outcomes = self.table.scores.outcomes
        if score.reads_english_alone and outcomes is not None and outcomes.foreign.any():
            causes.append(f"{np.count_nonzero(outcomes.foreign):,} not in English, the only language that it reads")
        if self.plan.within_field:
            causes.append(f"no value of {self.plan.within_field!r} has both sides")
        return EvenhandError(
            f"{self.plan.table.name}: {self.name} has no {score.name} scores on one side or both of every "
            f"group, so there is no gap to measure. Of {self.table.size:,} rows: {listing(causes)}. "
            + " ".join(self.system.scan.warnings)
        )


def _check_size_for_within(system: LoggedSystem) -> None:
    if system.scan.within is None:
        return
    groups, values = len(system.labels.groups), len(system.scan.within.cells)
    if groups > limits.GROUPS_WITHIN or groups * values > limits.CELLS_WITHIN:
        raise EvenhandError(
            f"{system.scan.plan.table.name} has {groups:,} groups and {values:,} values to compare them within. The "
            f"limits are {limits.GROUPS_WITHIN} groups, and {limits.CELLS_WITHIN:,} for groups times values. "
            "Merge some values, or choose groups with --group."
        )
