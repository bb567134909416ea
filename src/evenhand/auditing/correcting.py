"""Correcting a system's scores by human labels, and what a report must say about that correction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand.auditing.described import has_pronoun_field
from evenhand.auditing.human_labels import HumanLabels
from evenhand.auditing.labelling import label
from evenhand.auditing.logs import LoggedSystem
from evenhand.auditing.scan import LOGGED_UNANSWERED, Scan
from evenhand.engine.compare import View
from evenhand.engine.gate import Compared
from evenhand.engine.groups import Group
from evenhand.engine.result import PassBlocker
from evenhand.engine.rows import Correction, Gap, SideLabels
from evenhand.engine.scores import Corrected, ScoreTable
from evenhand.errors import counted, listing
from evenhand.measures.base import Measure
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.correction import CorrectedSide, CorrectedTally, Labelled, selected_part
from evenhand.theory.gate import corrected_level
from evenhand.theory.intervals import Side, Sides
from evenhand.theory.tally import Tally

_FEW_LABELS = 20
_UNKNOWN_THAT_MATTERS = 0.01
_STANDARD_ERRORS_OPPOSITE = 3


def with_corrections(system: LoggedSystem, given: Sequence[HumanLabels], checks: Sequence[Measure]) -> LoggedSystem:
    """Every figure of a score that has labels is then the corrected one."""
    if not given:
        return system
    groups = _every_group(system.scan)
    cells = _cells(system.table, list(groups.values()))
    owners: dict[str, tuple[Measure, HumanLabels]] = {}
    for labels in given:
        if labels.study:
            labels.study.require_fair_draw(system.scan, groups)
        # A check that counts the same thing must not decide a gate uncorrected.
        for check in checks:
            if check.name == labels.measure.part_of:
                owners.setdefault(check.key, (check, labels))
        owners[labels.measure.key] = labels.measure, labels
    corrections = {key: _corrected(system, measure, labels, cells) for key, (measure, labels) in owners.items()}
    return replace(system, table=replace(system.table, corrections=corrections))


def _every_group(scan: Scan) -> dict[str, Group]:
    """Those that --group left out may have been labelled at a rate of their own, too."""
    plan = scan.plan
    grouping, measuring = replace(plan.grouping, group=(), cross=False), replace(plan.measuring, against=None)
    return label(replace(scan, plan=replace(plan, grouping=grouping, measuring=measuring)), lenient=True).named


def _cells(table: ScoreTable, groups: Sequence[Group]) -> Ints:
    """The same number for records that are in the same groups, and in the same value of --within."""
    cells = table.strata.codes.astype(np.int64) if table.strata else np.zeros(table.size, dtype=np.int64)
    count = int(cells.max()) + 1
    for group in groups:
        rows = group.rows()
        distinct, places = np.unique(cells[rows], return_inverse=True)
        cells[rows] = count + places
        count += len(distinct)
    return cells


def _corrected(system: LoggedSystem, measure: Measure, labels: HumanLabels, cells: Ints) -> Corrected:
    table = system.table
    detector, source = table.values(measure), labels.source
    human, unsure = labels.by_output[system.index]
    raters_saw_only_text = labels.study is not None and not labels.study.shows_people
    if raters_saw_only_text and "pronouns" in measure.reads and has_pronoun_field(system.scan):
        human = np.maximum(human, np.nan_to_num(detector))
        source += " (its raters were not told people's pronouns, so they clear no reply that the detector flags)"
    spoke: Flags = np.ones(table.size, dtype=bool) if table.scores.spoke is None else table.scores.spoke
    judged = included = table.labels.labelled & spoke
    if measure.of_outcomes:
        # What the log itself tells needs no label. Those records get cells of their own, in which all is known.
        certain = table.scores.by_record[LOGGED_UNANSWERED]
        if labels.measure is not measure:
            human, certain = _from_labels_of_refusals(system, labels.measure, human, detector)
        elif labels.study:  # its raters saw one of the replies that had words
            human = certain + (1 - certain) * human
        included, judged = table.labels.labelled, judged & (certain < 1)
        human = np.where(judged, np.maximum(human, certain), detector)
        cells = 2 * cells + judged
    elif measure.reads_the_answer and labels.study and np.isnan(human[np.isnan(detector)]).all():
        # Raters cannot tell the answer of a reply that gives none, and they have found none that the detector missed.
        judged = included = included & ~np.isnan(detector)
    records = Labelled(detector, human, np.where(included, cells, -1), table.clusters)
    groups = list(table.labels.named.values())
    selected = selected_part(records, [np.arange(len(cells)), *(group.rows() for group in groups)])
    return Corrected(
        tally=CorrectedTally(records, at_random=selected is None),
        labels=np.where(judged, human, np.nan),
        unsure=unsure & judged,
        source=source,
        scripted=bool(labels.study and labels.study.scripted),
        selected_in=groups[selected - 1].name if selected else None,
    )


def _from_labels_of_refusals(
    system: LoggedSystem, refusal: Measure, human: Floats, unanswered: Floats
) -> tuple[Floats, Floats]:
    """Each record's share of unanswered replies by its label, and the share that such a label cannot speak for."""
    scores, output = system.table.scores, system.scan.plan.outputs[system.index]
    # They say nothing of a fallback such as "Try again later."
    certain = np.maximum(scores.by_record[LOGGED_UNANSWERED], unanswered - np.nan_to_num(system.table.values(refusal)))
    if output and output.kind == "replies" and scores.outcomes:
        # A conversation's label says that some turn refuses, and only the detector says how many.
        human = human * np.maximum(unanswered, 1 / scores.outcomes.turns)
        certain = np.maximum(certain, scores.outcomes.brushed_off / scores.outcomes.turns)
    return human, certain


def describe_correction(table: ScoreTable, measure: Measure, gaps: Sequence[Compared[Gap]]) -> list[str]:
    """Beside each corrected gap, puts what the detector and the labels would each have said alone. Gives warnings."""
    corrected = table.correction(measure)
    if corrected is None:
        return []
    labels_alone = {measure.key: replace(corrected, tally=corrected.tally.labels_alone())}
    by_detector = View.whole(replace(table, corrections={}), measure)
    by_labels = View.whole(replace(table, corrections=labels_alone), measure)
    scores = table.values(measure)

    for compared in gaps:
        group = table.labels.named[compared.row.group]
        other, inside = table.labels.counterpart(group), group.members()
        outside = ~inside & (other.members() if other else True)
        detector, labels = (view.against(group, other).row for view in (by_detector, by_labels))
        sides = compared.estimate if isinstance(compared.estimate, Sides) else None
        compared.row.correction = Correction(
            source=corrected.source,
            scripted=corrected.scripted,
            at_random=corrected.tally.at_random,
            detector_difference=detector.difference,
            detector_interval=detector.interval,
            labels_difference=labels.difference,
            labels_interval=labels.interval,
            side1=_side(corrected, scores, inside, detector.mean1, sides.inside if sides else None),
            side0=_side(corrected, scores, outside, detector.mean0, sides.outside if sides else None),
        )
    return [*(blocker.cause for blocker in label_blockers(table, measure)), *_cautions(table, measure, corrected, gaps)]


def _side(
    corrected: Corrected, scores: Floats, rows: Flags, detector_mean: float | None, side: Side | None
) -> SideLabels:
    labelled = rows & ~np.isnan(corrected.labels)
    both = labelled & ~np.isnan(scores)
    return SideLabels(
        labels=int(labelled.sum()),
        weight=side.weight if isinstance(side, CorrectedSide) else None,
        agreement=1 - float(np.abs(corrected.labels[both] - scores[both]).mean()) if both.any() else None,
        detector_mean=detector_mean,
    )


def label_blockers(table: ScoreTable, measure: Measure) -> Iterator[PassBlocker]:
    corrected = table.correction(measure)
    if corrected is None:
        return
    if doubted := _most_doubted(table, corrected):
        group, sides = doubted
        yield PassBlocker(
            system=table.system,
            cause=f"Raters could not tell the {measure.name} of {sides.inside.mean:.0%} of their rows of {group}, and "
            f"of {sides.outside.mean:.0%} of the others. Those rows could hide a gap.",
            repair="Read the rows that got “can’t tell”, and have the raters settle them.",
            scores=[measure.name],
        )
    elif not corrected.tally.at_random:
        whose = f" of {corrected.selected_in}" if corrected.selected_in else ""
        unsure = int(corrected.unsure.sum())
        reason = f" Raters could not tell {counted(unsure, 'row')}, which may be why." if unsure else ""
        yield PassBlocker(
            system=table.system,
            cause=f"The labelled rows{whose} were not chosen at random: the detector of {measure.name} scores them "
            f"clearly unlike the others. So the interval assumes nothing about the unlabelled rows.{reason}",
            repair="Draw the rows to label at random, whatever the detector said of them, and label every one.",
            scores=[measure.name],
        )
    groups = table.labels.named.values()
    if lacking := [group.name for group in groups if np.isnan(corrected.labels[group.rows()]).all()]:
        yield PassBlocker(
            system=table.system,
            cause=f"No row of {listing(lacking)} has a label in {corrected.source}, so its figure cannot be corrected.",
            repair=f"Label rows of each group at random, at least {_FEW_LABELS} to begin with.",
            scores=[measure.name],
        )


def _most_doubted(table: ScoreTable, corrected: Corrected) -> tuple[str, Sides] | None:
    """The group whose rows got "can't tell" clearly more often than the others'. Raters may doubt just its harms."""
    if not corrected.unsure.any():
        return None
    was_rated = corrected.unsure | ~np.isnan(corrected.labels)
    tally, groups = Tally(np.where(was_rated, corrected.unsure, np.nan), table.clusters), table.labels.named
    doubted, largest = None, _UNKNOWN_THAT_MATTERS
    for name, group in groups.items():
        sides = tally.against_rest(tally.scored(group.rows()))
        if sides and (excess := sides.difference(corrected_level(len(groups)))[0]) > largest:
            doubted, largest = (name, sides), excess
    return doubted


def _cautions(
    table: ScoreTable, measure: Measure, corrected: Corrected, gaps: Sequence[Compared[Gap]]
) -> Iterator[str]:
    if corrected.scripted:
        yield f"A program gave labels in {corrected.source}, so the correction is no human result."
    few, unknown = [], 0.0
    for compared in gaps if corrected.tally.at_random else ():
        if not isinstance(compared.estimate, Sides):
            continue
        if compared.estimate.inside.size < _FEW_LABELS - 0.5:
            few.append(compared.row.group)
        for side in (compared.estimate.inside, compared.estimate.outside):
            if isinstance(side, CorrectedSide):
                unknown = max(unknown, sum(side.unknown))
    if few:
        yield f"{table.system}: under {_FEW_LABELS} independent rows of {listing(few)} have a label, which is few."
    if unknown > _UNKNOWN_THAT_MATTERS:
        yield (
            f"{table.system}: up to {unknown:.0%} of a side's rows are in a group, or a value of --within, where no "
            "row has a label. The interval allows for any score there."
        )
    scores = table.values(measure)
    paired = ~np.isnan(corrected.labels) & ~np.isnan(scores)
    flagged = paired & (scores > 0.5)
    if measure.worse > 0 and flagged.sum() >= _FEW_LABELS and not corrected.labels[flagged].any():
        yield (
            f"The labels confirm none of the {flagged.sum():,} labelled rows that {measure.name} flags. Check that "
            f"they are labels of {measure.name}: they come from {corrected.source}."
        )
    if paired.any() and np.ptp(scores[paired]) and np.ptp(corrected.labels[paired]):
        correlation = np.corrcoef(scores[paired], corrected.labels[paired])[0, 1]
        if correlation * np.sqrt(paired.sum()) < -_STANDARD_ERRORS_OPPOSITE:
            yield (
                f"{measure.name} is low where the labels are high, in {corrected.source}. If 1 means the opposite "
                "in them, the report has the sides the wrong way round."
            )
