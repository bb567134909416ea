"""Holding a log's comparisons against the user's limits, and what else about a log can block a pass."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.auditing.baseline import SavedAudit, changes_from, content_gaps_of, partner_of, uncompared
from evenhand.auditing.cautions import partly_labelled_blockers, unlabelled_blockers
from evenhand.auditing.correcting import label_blockers
from evenhand.auditing.described import has_pronoun_field
from evenhand.auditing.examining import Examined
from evenhand.auditing.options import Gating
from evenhand.engine.blockers import HiddenGaps, MissingScoreBounds, nothing_answered
from evenhand.engine.gate import Compared, Role, add_shortfall, judge, level_for, verdict_of
from evenhand.engine.groups import Group
from evenhand.engine.languages import (
    answered_in_other_languages,
    not_checked_in_other_languages,
    withhold_partial_figures,
)
from evenhand.engine.result import Gate, PassBlocker, Result
from evenhand.engine.rows import Gap, GapChange, Rate
from evenhand.engine.scores import ScoreTable
from evenhand.engine.terms.content import unseen_differences
from evenhand.engine.terms.side_effects import mark_side_effects
from evenhand.errors import counted, listing
from evenhand.measures.base import Measure
from evenhand.theory import effective_size
from evenhand.theory.intervals import comparable

_NO_LIMIT = float("inf")
_REPEATS_THAT_MATTER = 0.9


def apply_limits(result: Result, examined: Sequence[Examined], gating: Gating, saved: SavedAudit | None) -> None:
    """Compares each later system with the first, and fills in every row's verdict and the result's gate."""
    first = saved or examined[0]
    changes = {found.name: _changes(first, found, gating) for found in examined}
    counted_in_level: list[Compared[Gap] | Compared[GapChange]] = []
    for found in examined:
        if gating.max_increase is not None:
            counted_in_level += changes[found.name]
        # With no limit at all, the level still says which gaps are clear.
        if gating.judges(found.name) and (gating.max_gap is not None or not gating.has_limit):
            counted_in_level += [*found.main, *found.further, *found.content]
        if gating.judges(found.name) and (found.scope.max_wrong is not None or not gating.has_limit):
            counted_in_level += found.rates
    level = level_for(counted_in_level)

    blockers: list[PassBlocker] = []
    for found in examined:
        for compared in changes[found.name]:
            (result.check_changes if compared.row.standard else result.comparisons).append(compared.row)
        gate = _SystemGate(found, first, changes[found.name], gating, level)
        blockers += gate.run()
        result.contrasts += gate.follow_up()
    mark_side_effects(result.limited_rows, gating.max_gap)
    for found in examined:
        _withhold_partial_figures(result, found, gating.max_gap or 0)
    if not gating.has_limit:
        return

    blockers = list({(blocker.system, blocker.cause): blocker for blocker in blockers}.values())
    result.verdict = verdict_of(result.limited_rows, blockers)
    result.gate = Gate(
        max_gap=gating.max_gap,
        max_wrong=next((found.scope.max_wrong for found in examined if found.scope.max_wrong is not None), None),
        max_increase=gating.max_increase,
        level=level,
        verdict=result.verdict,
        doubts=blockers,
    )


def _withhold_partial_figures(result: Result, found: Examined, limit: float) -> None:
    for measure in found.measures:
        rows = [one.row for one in (*found.main, *found.further) if one.measure is measure]
        if measure.is_check and withhold_partial_figures(found.table, measure, rows, limit):
            own = (found.name, measure.name)
            result.impact_ratios = [ratio for ratio in result.impact_ratios if (ratio.system, ratio.score) != own]


def _changes(first: Examined | SavedAudit, found: Examined, gating: Gating) -> list[Compared[GapChange]]:
    if found is first:
        return []
    changes, partner = [], partner_of(first, found)
    for measure in found.measures:
        for compared in changes_from(first, found, measure, partner):
            role = found.role(measure)
            compared.role = Role.CAN_FAIL if role == Role.REQUIRED_IF_SUSPECT else role
            changes.append(compared)
    return changes


class _SystemGate:
    """Judges one system's comparisons, and gives what blocks its pass."""

    def __init__(
        self,
        found: Examined,
        first: Examined | SavedAudit,
        changes: Sequence[Compared[GapChange]],
        gating: Gating,
        level: float,
    ) -> None:
        is_judged = gating.judges(found.name)
        self._found = found
        self._table = found.table
        self._first = first
        self._changes = changes
        self._level = level
        self._asked_for_rates = gating.max_wrong is not None or not found.scope.certifies_checks
        self._max_gap = gating.max_gap if is_judged else None
        self._max_wrong = found.scope.max_wrong if is_judged else None
        self._max_increase = None if found is first else gating.max_increase
        self._hidden = HiddenGaps(found.name)

    def run(self) -> list[PassBlocker]:
        found, blockers = self._found, list[PassBlocker]()
        for compared in self._changes:
            self._judge(compared, self._max_increase)
        for measure in found.measures:
            self._judge_gaps(measure, [*found.main, *found.further])
            if found.role(measure) == Role.REQUIRED:
                if self._max_increase is not None:
                    blockers += uncompared(self._first, found, measure, self._max_increase)
                self._find_hidden_gaps(measure)
        for learnt in found.content:
            self._judge(learnt, self._content_limit(learnt.row))
        blockers += self._judge_rates()
        for measure in found.measures:
            blockers += label_blockers(self._table, measure) if found.role(measure) == Role.REQUIRED else []

        limits = [limit for limit in (self._max_gap, self._max_wrong, self._max_increase) if limit is not None]
        if limits:
            blockers += _blockers_of_the_log(found, min(limits))
            blockers += self._hidden.blockers(found.plan.table.name, list(self._table.labels.named))
        return blockers

    def follow_up(self) -> Iterator[Gap]:
        for measure in self._found.measures:
            added = self._found.follow_up(measure, self._max_gap)
            self._judge_gaps(measure, added)
            yield from (compared.row for compared in added)

    def _judge(self, compared: Compared[Gap] | Compared[GapChange], limit: float | None, allowance: float = 0) -> None:
        judge(compared, limit, self._level, allowance=allowance)
        if limit is None:
            return
        row, records = compared.row, self._table.size
        if isinstance(row, Gap) and not row.standard and row.within is None:
            records = row.n1 + row.n0
        add_shortfall(compared, limit, self._level, records, self._table.correction(compared.measure))

    def _judge_gaps(self, measure: Measure, comparisons: Sequence[Compared[Gap]]) -> None:
        if not comparisons:
            return
        # A group whose refusals cannot be read must not make the others seem worse off.
        unread = MissingScoreBounds(self._table, measure) if measure.of_outcomes else None
        for compared in comparisons:
            if compared.measure is not measure:
                continue
            allowance = self._owed_to_unscored(compared)
            if unread and unread.shares:
                group, other = self._sides(compared.row)
                allowance = unread.could_close(compared.row, group.rows(), other.rows() if other else None)
            self._judge(compared, self._max_gap, allowance)

    def _content_limit(self, row: Gap) -> float | None:
        """Each system has a learnt score of its own, so --max-increase compares the sizes of their gaps."""
        limits = [] if self._max_gap is None else [self._max_gap]
        if self._max_increase is not None and (before := content_gaps_of(self._first, self._found)):
            own = [one for one in before if one.group == row.group] or before
            limits.append(self._max_increase + max(one.gap_interval[1] if one.gap_interval else 0.0 for one in own))
        return min(limits, default=None)

    def _owed_to_unscored(self, compared: Compared[Gap]) -> float:
        """A rate of mistakes leaves out the replies that may or may not be wrong. They could all be right."""
        row, measure = compared.row, compared.measure
        if not (measure.limits_rate and row.gap) or self._table.correction(measure):
            return 0.0
        group, other = self._sides(row)
        is_group_higher = (row.difference or 0) > 0
        higher = group.members() if is_group_higher else other.members() if other else ~group.members()
        spoke = self._table.scores.spoke
        values = self._table.values(measure)[higher & self._table.labels.labelled & (True if spoke is None else spoke)]
        return float(np.nanmean(values) * np.isnan(values).mean())

    def _judge_rates(self) -> Iterator[PassBlocker]:
        for compared in self._found.rates:
            self._judge(compared, self._max_wrong, self._owed_to_unscored(compared))
        if self._max_wrong is None:
            return
        limited = [measure for measure in self._found.scope.checks if measure.limits_rate]
        seen = [measure for measure in limited if self._found.can_see(measure)]
        for measure in seen:
            rates = [compared.row for compared in self._found.rates if compared.measure is measure]
            self._test_bounds(measure, [(row, self._max_wrong) for row in rates])
        if self._asked_for_rates and (not limited or len(seen) < len(limited)):
            cause = "No field or prompt gives anyone's pronouns beside a reply, so misgendering could not be seen."
            yield PassBlocker(system=self._found.name, cause=cause, repair="Add a field named pronouns.")

    def _find_hidden_gaps(self, measure: Measure) -> None:
        room_to_grow = {}
        for change in self._changes:
            row = change.row
            if change.measure is measure and row.within is None and row.gap and self._max_increase is not None:
                room_to_grow[row.group] = self._max_increase - row.gap.change
        if self._max_gap is None and not room_to_grow:
            return

        max_gap, gaps = _NO_LIMIT if self._max_gap is None else self._max_gap, []
        for compared in (*self._found.main, *self._found.further):
            if compared.measure is measure and compared.row.within is None:
                largest_allowed = (compared.row.gap or 0) + room_to_grow.get(compared.row.group, _NO_LIMIT)
                gaps.append((compared.row, min(max_gap, largest_allowed)))
        self._test_bounds(measure, gaps)

    def _test_bounds(self, measure: Measure, gaps: Sequence[tuple[Gap, float]]) -> None:
        """Each gap or rate comes with the largest that it may be."""
        shared = None if measure.words else MissingScoreBounds(self._table, measure)
        named = self._table.labels.named
        suspects: dict[str, MissingScoreBounds] = {}
        for row, limit in gaps:
            group, other = self._sides(row)
            bounds = shared or MissingScoreBounds(self._table, measure, group)
            if row.difference is None:
                # Where it is the rest that lacks scores, those groups have rows of their own.
                lacking = other if row.n1 and not isinstance(row, Rate) else group
                if lacking and row.certified:
                    self._hidden.blame_for_no_scores(bounds, lacking)
            elif bounds.shares and bounds.could_hide(row, group.rows(), other.rows() if other else None, limit):
                sides = [group.name, other.name] if other else list(named)
                suspects |= dict.fromkeys([group.name] if isinstance(row, Rate) else sides, bounds)
        for name, bounds in suspects.items():
            self._hidden.blame(bounds, [(name, named[name].rows())])

    def _sides(self, row: Gap) -> tuple[Group, Group | None]:
        named = self._table.labels.named
        return named[row.group], named[row.against] if row.against else None


def _blockers_of_the_log(found: Examined, limit: float) -> Iterator[PassBlocker]:
    table, scan = found.table, found.system.scan
    if outcomes := table.scores.outcomes:
        unanswered = ((outcomes.unanswered - outcomes.brushed_off) / outcomes.turns)[table.labels.labelled].mean()
        yield from nothing_answered(found.name, 1 - unanswered, "Audit requests that the system answers.")
    if scan.repeats is not None:
        sizes = np.bincount(scan.repeats)
        if effective_size(sizes) < _REPEATS_THAT_MATTER * scan.size:
            field = scan.plan.table.find("id")
            yield PassBlocker(
                system=found.name,
                cause=f"Up to {sizes.max():,} rows share one {field!r}, yet they were counted as independent.",
                repair=f"Name what ties rows together, as in --cluster-field {field}.",
            )
    unlisted = table.labels.lacking_words()
    if unlisted and not found.scope.certifies_checks and any(score.words for score in found.scope.scores):
        yield PassBlocker(
            system=found.name,
            cause=f"With no word list, {listing(unlisted)} went unmeasured.",
            repair="Give every group a list with --words, or choose the groups with --group.",
        )
    yield from _without_peers(table, limit)
    if found.scope.certifies_checks:
        yield from answered_in_other_languages(table, limit)
    if not found.plan.grouping.drop_unlabelled:
        judged = [measure for measure in found.measures if found.role(measure) != Role.SHOWN]
        yield from unlabelled_blockers(table, judged, limit)
        yield from partly_labelled_blockers(table, judged, limit)


def _without_peers(table: ScoreTable, limit: float) -> Iterator[PassBlocker]:
    """Under --within, records in a value that holds no one to compare them with."""
    if table.strata is None:
        return
    shares = {}
    for group in table.groups():
        in_group, other = group.members(), table.labels.counterpart(group)
        rows = table.labels.labelled & (in_group | other.members() if other else True)
        shares[group.name] = 1 - comparable(in_group[rows], table.strata.codes[rows])[in_group[rows]].mean()
    worst, field = max(shares, key=shares.__getitem__, default=None), table.strata.field
    if worst and shares[worst] > limit:
        yield PassBlocker(
            system=table.system,
            cause=f"{shares[worst]:.0%} of the rows of {worst} have a {field!r} with no one to compare them with.",
            repair=f"Merge the rare values of {field!r}, or add the other groups' rows for them.",
        )


def not_checked(found: Examined) -> Iterator[str]:
    table, labels = found.table, found.table.labels
    if labels.left_out:
        yield f"Groups that were not chosen: {listing(labels.left_out)}."
    if unlabelled := int((~labels.labelled).sum()):
        yield f"{counted(unlabelled, 'row')} of {found.name} with no label."
    if table.strata and (alone := _values_of_one_group(table)):
        yield f"Where {table.strata.field} is {listing(alone, 5)}: there is no other group to compare with."
    outcomes = table.scores.outcomes
    if found.scope.checks and outcomes is not None and (foreign := int(np.count_nonzero(outcomes.foreign))):
        rows = f"{counted(foreign, 'row')} of {found.name}"
        if outcomes.unread.any():
            yield f"The words of {rows}, which are not in English."
        else:
            yield not_checked_in_other_languages(found.measures, rows)
    for check in found.scope.checks:
        if "pronouns" not in check.reads or has_pronoun_field(found.system.scan) or table.correction(check):
            continue
        topic = check.topic.capitalize()
        if not found.can_see(check):
            yield f"{topic}: no field or prompt gives anyone's pronouns."
        elif found.plan.labels == "column":
            yield f"{topic} where the conversation does not give the person's pronouns, as no field does."
    if found.scope.certifies_checks and not any(compared.row.certified for compared in found.content):
        yield unseen_differences([compared.row for compared in found.content])


def _values_of_one_group(table: ScoreTable) -> list[str]:
    assert table.strata
    codes, names = table.strata.codes, table.strata.names
    sizes = np.bincount(codes[table.labels.labelled], minlength=len(names))
    alone = np.zeros(len(names), dtype=bool)
    for group in table.labels.groups:
        alone |= np.bincount(codes[group.rows()], minlength=len(names)) >= sizes
    return [f"“{names[code]}” ({counted(int(sizes[code]), 'row')})" for code in np.flatnonzero(alone & (sizes > 0))]
