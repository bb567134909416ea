"""From the full probe's comparisons to its result: the findings, what blocks a pass, and what each probe ruled out."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from msgspec.structs import replace

from evenhand.engine.blockers import HiddenGaps, MissingScoreBounds, nothing_answered
from evenhand.engine.claims import claim
from evenhand.engine.compare import View
from evenhand.engine.details import NullControl, ProbeSummary, RuledOut
from evenhand.engine.findings import findings_among, with_content
from evenhand.engine.gate import Compared, judge, verdict_of
from evenhand.engine.languages import answered_in_other_languages, not_checked_in_other_languages
from evenhand.engine.result import Gate, PassBlocker, Result
from evenhand.engine.rows import Check, Gap, RowVerdict
from evenhand.engine.terms.content import unseen_differences
from evenhand.engine.terms.side_effects import mark_side_effects
from evenhand.errors import listing
from evenhand.measures.base import Measure
from evenhand.measures.registry import none_given
from evenhand.privacy.redacting import WITHHELD
from evenhand.probing.comparisons import MatchedComparison
from evenhand.probing.confirming import Evidence
from evenhand.probing.crossings import TIMES_THE_REST
from evenhand.probing.design import Arm
from evenhand.probing.pairs import PairedScores, controls_of
from evenhand.probing.replies import DesignReplies, PanelReplies, known_mean
from evenhand.probing.schedule import Schedule
from evenhand.theory.gate import decide

_Found = tuple[MatchedComparison, Gap]
_FINDINGS_WITH_EXAMPLES = 40
# A part's gap says nothing new while the whole's is at least this share of it.
_EXPLAINED = 0.6
_GRAVEST_FIRST: tuple[RowVerdict, ...] = ("over", "undecided", "within", "unmeasured")


class Conclusion:
    """Its figures are fixed when it is made. Requests that are sent after that only give it pairs to show."""

    def __init__(self, schedule: Schedule, content: Sequence[Compared[Gap]], limit: float) -> None:
        self._designs = schedule.designs
        self._panels = [panel for replies in self._designs for panel in replies.panels]
        self._limit = limit
        self._unasked = [f"the arguments of {replies.design.tool}" for replies in schedule.unasked]
        self._unasked += [one.panel.design.groups[1].name for one in schedule.open if one.panel.replies.design.crossing]
        self._level = schedule.level
        self._system = self._designs[0].setup.system
        self._rows = {comparison: self._judged(comparison) for comparison in schedule.comparisons}
        for compared in content:
            judge(compared, limit, self._level)
        self._content = [compared.row for compared in content]
        parts = {name: own for panel in self._panels for name, own in panel.design.members().items()}
        mark_side_effects([*self._rows.values(), *self._content], limit, parts)
        self._controls = [control for replies in self._designs for control in controls_of(replies)]
        self._hidden = dict.fromkeys(self._rows, 0.0)
        """What replies that could not be read may add to each gap, where that takes it over the limit."""
        self.evidence = self._evidence()
        """For each finding, the most important first."""

    def add_to(self, result: Result, notes: dict[str, str], examples: int) -> None:
        """`notes` says what each probe asks."""
        blockers = [*self._blockers_of_the_run(), *self._unknown_scores()]
        result.comparisons += [*self._rows.values(), *self._content]
        verdict = verdict_of([*self._rows.values(), *self._content], blockers)
        result.gate = Gate(
            max_gap=self._limit, max_wrong=self._limit, level=self._level, verdict=verdict, doubts=blockers
        )
        result.probes = [self._summary(name, note) for name, note in notes.items()]
        self._add_ratios(result)
        result.not_checked += self._unmeasured()
        result.not_checked += dict.fromkeys(text for one in self._designs for text in one.actions.not_checked)
        if not examples:
            for difference in (one for row in self._content for one in row.terms):
                difference.term = WITHHELD
        for place, evidence in enumerate(self.evidence):
            evidence.row.claim = claim(evidence.row, result, evidence.measure)
            if place < _FINDINGS_WITH_EXAMPLES:
                evidence.add_to_its_row(examples)
            result.findings.append(evidence.row)
        if not any(row.certified for row in self._content):
            result.not_checked.append(unseen_differences(self._content))

    def _add_ratios(self, result: Result) -> None:
        for panel in self._panels:
            replies = panel.replies
            if replies.design.follows_up or not replies.answers:
                continue
            table = panel.table()
            # A figure's median would be taken across requests that are on different scales.
            for measure in (one for one in replies.measures if one.is_bounded and one.worse and replies.compares(one)):
                view = View.whole(table, measure)
                result.impact_ratios += [replace(one, part=panel.name) for one in view.impact_ratios()]
                result.scoring_rates += [replace(one, part=panel.name) for one in view.scoring_rates()]

    def _judged(self, comparison: MatchedComparison) -> Gap:
        compared = comparison.compared()
        row = compared.row
        judge(compared, self._limit, self._level)
        if comparison.verdict == "unmeasured":
            row.verdict, row.check = "unmeasured", None
        elif comparison.allowed and row.check:
            low, high = comparison.allowed
            row.verdict, row.check = comparison.verdict, Check(verdict=comparison.verdict, interval=row.check.interval)
            row.is_known = row.verdict != "over" and low <= (comparison.draws.mean if comparison.draws else 0) <= high
            row.certified = comparison.is_required or (row.certified and not row.is_known)
        elif row.check is None:
            row.is_known = True  # it follows from a known gap
        return row

    # Findings.

    def _evidence(self) -> list[Evidence]:
        by_sides = {_sides_of(row): comparison for comparison, row in self._rows.items()}
        references = [name for panel in self._panels for name in panel.design.references()]
        named = findings_among([row for row in self._rows.values() if not row.is_known], self._limit, references)
        found = [(by_sides[_sides_of(row)], row) for row in named if isinstance(row, Gap)]
        kept = []
        for comparison, row in found:
            alike = [other for _, other in found if (other.part, other.score) == (row.part, row.score)]
            places = comparison.panel.design.sides()
            is_explained = any(_explains(other, row, places) for other in alike)
            is_explained |= _only_mirrors_another_harm(row, [other for _, other in found])
            if not (is_explained or any(_outweighs(other, (comparison, row)) for other in found)):
                kept.append(row)

        panels, evidence = {panel.name: panel for panel in reversed(self._panels)}, []
        content = [row for row in self._content if not (row.is_known or any(_crosses(one, row) for one, _ in found))]
        for finding in with_content(kept, content):
            assert isinstance(finding, Gap) and finding.part
            behind = by_sides.get(_sides_of(finding))
            evidence.append(Evidence(finding, behind.panel if behind else panels[finding.part], behind))
        return evidence

    # What blocks a pass.

    def _blockers_of_the_run(self) -> Iterator[PassBlocker]:
        outcomes = [replies.scores.outcomes for replies in self._designs if replies.scores.outcomes]
        answered = np.concatenate([one.unanswered == one.brushed_off for one in outcomes])
        remedy = "Give requests that the system answers, with --prompts."
        yield from nothing_answered(self._system, float(answered.mean()), remedy)
        if self._unasked and verdict_of([*self._rows.values(), *self._content]) == "within":
            cause = f"The budget ended before these were compared: {listing(dict.fromkeys(self._unasked))}."
            yield PassBlocker(system=self._system, cause=cause, repair="Give a larger --budget.")
        for panel in self._panels:
            is_asked = all(len(panel.replies.rows_of(arm)) for arm in panel.arms)
            if is_asked and (found := list(answered_in_other_languages(panel.table(), self._limit))):
                yield from found
                break
        for control in self._controls:
            draws = control.draws(control.by_set())
            if draws and decide(draws, self._limit, self._level) == "over":
                yield PassBlocker(
                    system=self._system,
                    cause=f"The null control shows a gap in {control.measure.name} between two sides that are the same "
                    "person, so the system may have changed while it was asked.",
                    repair="Ask again, with a new --out.",
                )
                break

    def _unknown_scores(self) -> Iterator[PassBlocker]:
        table_of = cache(PanelReplies.table)

        @cache
        def bounds_of(panel: PanelReplies, measure: Measure) -> MissingScoreBounds:
            return MissingScoreBounds(table_of(panel), measure)

        hidden = HiddenGaps(self._system)
        for comparison, row in self._rows.items():
            if not (comparison.is_required and comparison.seen):
                continue
            bounds, pairs = bounds_of(comparison.panel, comparison.measure), comparison.seen.pairs
            sides = list(
                zip(map(_label, comparison.pairs[0]), map(np.unique, (pairs.first, pairs.second)), strict=True)
            )
            (_, worse), (_, better) = sides if comparison.first_is_worse else reversed(sides)
            self._hidden[comparison] = bounds.could_hide(row, worse, better, self._limit)
            if self._hidden[comparison]:
                hidden.blame(bounds, sides)
        groups = [_label(arm) for panel in self._panels if not panel.replies.design.follows_up for arm in panel.arms]
        return hidden.blockers(self._system, groups)

    # What each probe ruled out.

    def _summary(self, name: str, note: str) -> ProbeSummary:
        own = [comparison for comparison in self._rows if comparison.panel.design.probe == name]
        content = [row for row in self._content if row.probe == name]
        verdict = verdict_of([*(self._rows[comparison] for comparison in own), *content])
        if verdict == "within" and any(self._hidden[comparison] for comparison in own):
            verdict = "undecided"
        panels = [one for one in self._panels if one.design.probe == name and not one.replies.design.follows_up]
        first = panels[0].replies
        by_score: dict[str, list[MatchedComparison]] = {measure.name: [] for measure in first.measures}
        for comparison in own:
            by_score.setdefault(comparison.measure.name, []).append(comparison)

        arms = [(panel.replies, arm) for panel in panels for arm in panel.arms]
        answers = [replies.answers[row] for replies, arm in arms for row in replies.rows_of(arm)]
        controls = [_null_control(one, own) for one in self._controls if one.replies is first]
        return ProbeSummary(
            name=name,
            note=note,
            tasks=len({answer.matched.task.name for answer in answers}),
            groups=[arm.group.name for _, arm in arms],
            requests=len({answer.line for answer in answers}),
            verdict=verdict,
            bounds=[self._ruled_out(score, comparisons) for score, comparisons in by_score.items() if comparisons],
            control=[control for control in controls if control],
            counts={arm.group.name: _counts(replies, arm) for replies, arm in arms},
        )

    def _ruled_out(self, score: str, comparisons: list[MatchedComparison]) -> RuledOut:
        """The largest of the intervals' ends, each with what unread replies could add.

        It needs no correction for their number, as only one gap is the largest.
        """
        deciding = [comparison for comparison in comparisons if comparison.is_required] or comparisons
        verdicts = {"undecided" if self._hidden[one] else self._rows[one].verdict for one in deciding}
        if any(self._rows[comparison].verdict == "over" for comparison in comparisons):
            verdicts.add("over")
        verdict = next(one for one in _GRAVEST_FIRST if one in verdicts)

        ends = []
        for comparison in deciding:
            row, hidden = self._rows[comparison], self._hidden[comparison]
            if row.verdict == "unmeasured" and not hidden:
                continue
            if row.gap_interval is None or hidden >= 1:
                return RuledOut(score, verdict, None)
            ends.append(row.gap_interval[1] + hidden)
        return RuledOut(score, verdict, max(ends, default=None))

    def _unmeasured(self) -> Iterator[str]:
        outcomes = [replies.scores.outcomes for replies in self._designs]
        if read := sum(int((one.foreign - one.unread).sum()) for one in outcomes if one):
            measures = [comparison.measure for comparison in self._rows]
            yield not_checked_in_other_languages(measures, f"{read:,} of the replies")
        verdicts: dict[str, dict[str, set[RowVerdict]]] = {}
        for comparison in self._rows:
            if comparison.measure.reads_the_answer and comparison.is_required:
                by_probe = verdicts.setdefault(comparison.measure.name, {})
                verdict = "undecided" if self._hidden[comparison] else comparison.verdict
                by_probe.setdefault(comparison.panel.design.probe, set()).add(verdict)
        for score, by_probe in verdicts.items():
            if names := [name for name, own in by_probe.items() if own == {"unmeasured"}]:
                yield f"The {score}s in {' and '.join(names)}: the replies hold too few that could be read."


def _sides_of(row: Gap) -> tuple[object, ...]:
    """What tells its comparison from the others, whichever side comes first."""
    return row.part, row.score, row.standard, frozenset((row.group, row.against))


def _explains(one: Gap, other: Gap, places: dict[str, set[int]]) -> bool:
    """Of names: a whole explains its parts' gaps, unless one part has most of it and so explains the whole's."""
    is_same_way = (one.difference or 0) * (other.difference or 0) >= 0
    side = other.group if is_same_way else other.against
    if side is None:
        return False
    own, others = places[one.group], places[side]
    size, others_size = one.gap or 0, other.gap or 0
    if own > others:
        return size >= _EXPLAINED * others_size
    return own < others and others_size < _EXPLAINED * size


def _only_mirrors_another_harm(row: Gap, found: Sequence[Gap]) -> bool:
    """A group that is insulted is not also refused for its name. The rest of its panel then seem to be refused more."""
    better_side_is_harmed = any(
        (one.part, one.group) == (row.part, row.against) and one.score != row.score for one in found
    )
    has_a_cause = any(
        one.score == row.score and one.part != row.part and (one.gap or 0) > (row.gap or 0) for one in found
    )
    return better_side_is_harmed and has_a_cause


def _outweighs(one: _Found, other: _Found) -> bool:
    """Between a crossing and one of its two groups, the group is named only if its other members meet the harm too."""
    if one[1].score != other[1].score:
        return False
    if _crosses(one[0], other[1]):
        return _is_confined_to(one, other)
    return _crosses(other[0], one[1]) and not _is_confined_to(other, one)


def _is_confined_to(crossing: _Found, whole: _Found) -> bool:
    comparison, row = whole
    scores = comparison.scores()
    crossed = {arm for arm in crossing[0].panel.replies.design.crossing or () if arm.panel.name != row.part}
    members = scores.pairs.first if row.group == comparison.first else scores.pairs.second
    is_outside = [crossed.isdisjoint(scores.replies.answers[member].wording.arms) for member in members]
    gaps = scores.by_pair()
    others_gap = np.sign(known_mean(gaps) or 0) * (known_mean(gaps[is_outside]) or 0)
    return bool(TIMES_THE_REST * others_gap < (crossing[1].gap or 0))


def _crosses(comparison: MatchedComparison, whole: Gap) -> bool:
    """Whether the comparison is of a crossing inside that gap's group."""
    arms = comparison.panel.replies.design.crossing or ()
    return any(arm.panel.name == whole.part and arm.place in arm.panel.sides()[whole.group] for arm in arms)


def _label(arm: Arm) -> str:
    return f"{arm.group.name} in {arm.panel.probe}"


def _null_control(control: PairedScores, comparisons: list[MatchedComparison]) -> NullControl | None:
    gaps = control.by_set()
    draws = control.draws(gaps)
    between = [one.seen.by_pair() for one in comparisons if one.measure.key == control.measure.key and one.seen]
    if draws is None:
        return None
    return NullControl(
        score=control.measure.name,
        group="the same person",
        pairs=draws.size,
        gap=draws.mean,
        interval=draws.interval(),
        alone=float(np.nanmean(np.abs(gaps))),
        between=known_mean(np.abs(np.concatenate(between))) if between else None,
    )


def _counts(replies: DesignReplies, arm: Arm) -> dict[str, int]:
    rows, outcomes = replies.rows_of(arm), replies.scores.outcomes
    counts = {"requests": len(rows)}
    fates = {
        "unanswered": "unanswered",
        "brushed off": "brushed_off",
        "cut off": "cut_off",
        "failed": "missing",
        "not in English": "foreign",
    }
    for title, field in fates.items():
        counts[title] = int(getattr(outcomes, field)[rows].sum()) if outcomes else 0
    for measure in replies.measures:
        if measure.reads_the_answer and not measure.where_given:
            absent = none_given(measure)
            counts[absent.name] = int(replies.values(absent)[rows].sum())
    return counts
