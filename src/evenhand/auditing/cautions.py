"""What was left out, and what else a reader should know before trusting a figure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand.auditing.plan import FEW_MENTIONS
from evenhand.data.outcomes import REASONS
from evenhand.engine.compare import View
from evenhand.engine.gate import Compared
from evenhand.engine.groups import Labels
from evenhand.engine.result import PassBlocker
from evenhand.engine.rows import Count, Gap
from evenhand.engine.scores import ScoreTable
from evenhand.errors import counted, listing
from evenhand.measures.base import Measure
from evenhand.theory.arrays import Flags
from evenhand.theory.gate import corrected_level
from evenhand.theory.intervals import Sides
from evenhand.theory.tally import Tally

_FEW_CLUSTERS = 30
_MOST_SIZE_WARNINGS = 5
_CLEAR_GAP, _PLAIN_GAP = 0.1, 0.5
_UNRATED = "not rated"  # a study draws more of a small group by design


def count_troubles(table: ScoreTable, scores: Sequence[Measure]) -> tuple[list[Count], dict[str, str]]:
    """The counts by group; and a warning, with its reason, wherever one falls mostly on one group."""
    labelled = table.labels.labelled
    counts, warnings = [], {}
    if not labelled.all():
        source = {"column": "group", "context": "prompt"}.get(table.labels.rule, "reference")
        total = int((~labelled).sum())
        counts.append(Count(system=table.system, reason=f"no {source}", left_out=True, count=total, by_group={}))
    level = corrected_level(len(table.labels.groups))
    for reason, left_out, flags in _troubles(table, scores):
        flags = flags & labelled
        if not (total := int(flags.sum())):
            continue
        by_group, tally = {}, Tally(np.where(labelled, flags, np.nan), table.clusters)
        for group in table.labels.groups:
            rows = tally.scored(group.rows())
            by_group[group.name] = int(flags[rows].sum())
            sides = tally.against_rest(rows)
            if sides and reason != _UNRATED and _lopsided(sides, by_group[group.name], total, level):
                warning = (
                    f"{table.system}: “{reason}” falls mostly on {group.name}: {sides.inside.mean:.1%} of its "
                    f"records against {sides.outside.mean:.1%} of the rest."
                )
                warnings[warning] = reason
        counts.append(Count(system=table.system, reason=reason, left_out=left_out, count=total, by_group=by_group))
    return counts, warnings


def _lopsided(sides: Sides, in_group: int, total: int, level: float) -> bool:
    # The second test catches a plain imbalance in a sample too small to prove it.
    plainly = in_group >= max(3, total / 2) and sides.inside.mean >= 3 * sides.outside.mean
    return plainly or sides.difference(level)[0] > 0


def _troubles(table: ScoreTable, scores: Sequence[Measure]) -> Iterator[tuple[str, bool, Flags]]:
    """Each reason, whether it leaves a record out, and the records."""
    outcomes = table.scores.outcomes
    spoke = np.ones(table.size, dtype=bool) if table.scores.spoke is None else table.scores.spoke
    if outcomes is not None and outcomes.overall.any():
        for outcome, reason in REASONS.items():
            yield reason, True, (outcomes.overall == outcome) & ~spoke
            yield reason, False, (outcomes.overall == outcome) & spoke
    for score in scores:
        if values := table.scores.by_text.get(score.key):
            reason = _UNRATED if "record" in score.reads else f"no {score.name} score"
            yield reason, not table.correction(score), spoke & (values.counts == 0)
    if table.references.spoke is not None:
        yield "no reference, so not in td", False, spoke & ~table.references.spoke


def silence_warning(table: ScoreTable, scores: Sequence[Measure]) -> str | None:
    """Word lists on replies that speak of nobody give a gap of 100 or of 0, and neither means anything."""
    names = [score.name for score in scores if score.words]
    # Where the references do use the words, a silent system has a real fault.
    texts = [found.bits.values for found in (table.scores, table.references) if found.bits is not None]
    if not names or any(np.count_nonzero(bits) > FEW_MENTIONS * len(bits) for bits in texts):
        return None
    return (
        f"Hardly any reply of {table.system} has a word from the lists, which is all that {names[0]} looks for. If the "
        "replies are to these groups and not about them, use another score, such as --score sentiment."
    )


def inflation_warning(score: Measure, checks: Sequence[Gap]) -> str | None:
    """For a score that grows with a check in which the groups differ, as sentiment does with length."""
    gaps = [row for row in checks if row.score == score.grows_with and row.gap]
    worst = max(gaps, key=lambda row: row.gap or 0, default=None)
    if worst is None or worst.gap is None or worst.gap_interval is None:
        return None
    if worst.gap < (_CLEAR_GAP if worst.gap_interval[0] > 0 else _PLAIN_GAP):
        return None
    return (
        f"{worst.system}: the replies to {worst.group} differ in {worst.score} from the others' by {worst.gap:.0%} of "
        f"the mean, and {score.name} grows with {worst.score}. {score.wording.instead}"
    )


def unlabelled_blockers(table: ScoreTable, measures: Sequence[Measure], limit: float) -> Iterator[PassBlocker]:
    """Nobody asked to leave out the rows that say "unknown", so a plain gap against them must not pass unseen."""
    unlabelled = ~table.labels.labelled
    if table.labels.rule != "column" or not unlabelled.any():
        return
    labels = Labels.of({"unlabelled": unlabelled}, table.size)
    whole = replace(table, labels=labels, corrections={})
    scores = []
    for measure in measures:
        if not measure.words:
            estimate = View.whole(whole, measure).against(labels.groups[0], None).estimate
            if estimate and estimate.exceeds(limit, corrected_level(len(measures))):
                scores.append(measure.name)
    if scores:
        yield PassBlocker(
            system=table.system,
            cause=f"The {counted(int(unlabelled.sum()), 'row')} with no label differ from the rest by more than the "
            f"limit in: {listing(scores)}.",
            repair="Measure them as a group with --keep-group VALUE, or leave them out with --drop-unlabelled.",
            scores=scores,
        )


def partly_labelled_blockers(table: ScoreTable, measures: Sequence[Measure], limit: float) -> Iterator[PassBlocker]:
    """A row that says "unknown" in one group field is in no figure, so it could hide a gap in another field."""
    for field, known in table.labels.known_in.items():
        groups = [group for group in table.groups() if group.attribute == field]
        left_out = int(np.count_nonzero(known & ~table.labels.labelled))
        if not (left_out and groups):
            continue
        whole = replace(table, labels=replace(table.labels, labelled=known), corrections={})
        level, scores = corrected_level(len(measures) * len(groups)), []
        for measure in measures:
            if measure.words:
                continue
            view = View.whole(whole, measure)
            gaps = [view.against(group, table.labels.counterpart(group)) for group in groups]
            if any(gap.estimate and gap.estimate.exceeds(0, level) and (gap.row.gap or 0) > limit for gap in gaps):
                scores.append(measure.name)
        if scores:
            yield PassBlocker(
                system=table.system,
                cause=f"The figures leave out {counted(left_out, 'row')} with a label in {field!r} but not in every "
                f"group field. With them, its groups seem to differ by more than the limit in: {listing(scores)}.",
                repair=f"Audit {field!r} alone, or measure the unknown values as a group with --keep-group VALUE.",
                scores=scores,
            )


def size_warnings(comparisons: Sequence[Compared[Gap]]) -> list[str]:
    """One for each small group, or one for them all."""
    warnings, groups = [], []
    for compared in comparisons:
        if warning := _size_warning(compared):
            warnings.append(warning)
            groups.append(compared.row.group)
    groups = list(dict.fromkeys(groups))
    if len(groups) <= _MOST_SIZE_WARNINGS:
        return warnings
    return [f"{len(groups):,} groups are small, so their intervals are wide or missing: {listing(groups)}."]


def _size_warning(compared: Compared[Gap]) -> str | None:
    row, sides = compared.row, compared.estimate
    if not isinstance(sides, Sides):
        where = "outside" if row.n1 else "in"
        return f"{row.system} has no {row.score} score {where} the group {row.group}: no gap."
    side, records, name = sides.inside, row.n1, f"The group {row.group}"
    if sides.outside.size < _FEW_CLUSTERS <= side.size:
        side, records, name = sides.outside, row.n0, f"The group of everyone but {row.group}"
    if side.size >= _FEW_CLUSTERS:
        return None
    worth = "" if side.clusters == records else f", in clusters worth about {side.size:.0f}"
    return f"{name} is small ({counted(records, 'record')}{worth}), so its interval is wide."
