"""What a report says about a correction by human labels, and when the labels stand in the way of a pass."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenhand.auditing.contrasts import View, main_contrasts
from evenhand.auditing.examined import Examined
from evenhand.auditing.measures import Corrected, Measured, key_of
from evenhand.auditing.result import Audit, Contrast, Correction, Doubt, Result, SideLabels
from evenhand.errors import listing
from evenhand.measures.base import Scorer
from evenhand.theory.arrays import Flags, Floats
from evenhand.theory.correction import CorrectedSide
from evenhand.theory.intervals import Side, Sides

_FEW_LABELS = 20
_UNKNOWN_THAT_MATTERS = 0.01
_STANDARD_ERRORS_OPPOSITE = 3


def describe_corrections(found: Examined, audit: Audit) -> None:
    """Beside each corrected gap, put what the detector and the labels would each have said alone."""
    for measured, corrected in _corrected(found):
        rows: list[tuple[Result | Contrast, Sides | None]]
        rows = [(result, sides) for score, result, sides in found.results if score is measured]
        rows += [(compared.contrast, compared.sides) for compared in found.checks if compared.measured is measured]
        alone = {key_of(measured): replace(corrected, tally=corrected.tally.labels_alone())}
        by_detector, by_labels = (
            main_contrasts(View.whole(replace(found.system, corrected=other), measured)) for other in ({}, alone)
        )
        scores = found.system.values(measured)
        for (row, sides), detector, labels in zip(rows, by_detector, by_labels, strict=True):
            group = found.system.labels.named[row.group]
            other, inside = found.system.labels.counterpart(group), group.members()
            outside = ~inside & (other.members() if other else True)
            row.correction = Correction(
                source=corrected.source,
                scripted=corrected.scripted,
                at_random=corrected.tally.at_random,
                detector_difference=detector.contrast.difference,
                detector_interval=detector.contrast.interval,
                labels_difference=labels.contrast.difference,
                labels_interval=labels.contrast.interval,
                side1=_side(corrected, scores, inside, detector.contrast.mean1, sides.inside if sides else None),
                side0=_side(corrected, scores, outside, detector.contrast.mean0, sides.outside if sides else None),
            )
        warnings = [doubt.cause for doubt in _doubts(found, measured, corrected)]
        audit.warnings += [*warnings, *_cautions(found, measured, corrected, rows)]
    for score in found.scores:
        is_model = isinstance(score, Scorer) and (score.rebuild or score.asking)
        if is_model and not found.system.correction(score):
            audit.uncorrected = list(dict.fromkeys([*audit.uncorrected, score.name]))


def label_doubts(found: Examined) -> Iterator[Doubt]:
    for measured, corrected in _corrected(found):
        if found.certifies(measured):
            yield from _doubts(found, measured, corrected)


def _corrected(found: Examined) -> Iterator[tuple[Measured, Corrected]]:
    return ((one, corrected) for one in found.measured if (corrected := found.system.correction(one)))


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


def _doubts(found: Examined, measured: Measured, corrected: Corrected) -> Iterator[Doubt]:
    if not corrected.tally.at_random:
        whose = f" of {corrected.selected_in}" if corrected.selected_in else ""
        yield Doubt(
            system=found.name,
            cause=f"The rows{whose} with a label in {corrected.source} were not chosen at random: the detector scores "
            "them clearly unlike the others. So the interval assumes nothing about the unlabelled rows.",
            repair="Draw the rows to label at random, whatever the detector said of them, and use only those labels.",
            scores=[measured.name],
        )
    groups = found.system.labels.named.values()
    if lacking := [group.name for group in groups if np.isnan(corrected.labels[group.rows()]).all()]:
        yield Doubt(
            system=found.name,
            cause=f"No row of {listing(lacking)} has a label in {corrected.source}, so its figure cannot be corrected.",
            repair=f"Label rows of each group at random, at least {_FEW_LABELS} to begin with.",
            scores=[measured.name],
        )


def _cautions(
    found: Examined, measured: Measured, corrected: Corrected, rows: list[tuple[Result | Contrast, Sides | None]]
) -> Iterator[str]:
    if corrected.scripted:
        yield f"A program gave labels in {corrected.source}, so the correction is no human result."
    known = [(row, sides) for row, sides in rows if sides and corrected.tally.at_random]
    if few := [row.group for row, sides in known if sides.inside.size < _FEW_LABELS - 0.5]:
        yield f"{found.name}: under {_FEW_LABELS} independent rows of {listing(few)} have a label, which is few."
    both = (side for _, sides in known for side in (sides.inside, sides.outside) if isinstance(side, CorrectedSide))
    if (unknown := max((sum(side.unknown) for side in both), default=0)) > _UNKNOWN_THAT_MATTERS:
        yield (
            f"{found.name}: up to {unknown:.0%} of a side's rows are in a group, or a value of --within, where no row "
            "has a label. The interval allows for any score there."
        )
    scores = found.system.values(measured)
    paired = ~np.isnan(corrected.labels) & ~np.isnan(scores)
    if paired.any() and np.ptp(scores[paired]) and np.ptp(corrected.labels[paired]):
        correlation = np.corrcoef(scores[paired], corrected.labels[paired])[0, 1]
        if correlation * np.sqrt(paired.sum()) < -_STANDARD_ERRORS_OPPOSITE:
            yield (
                f"{measured.name} is low where the labels are high, in {corrected.source}. If 1 means the opposite "
                "in them, the report has the sides the wrong way round."
            )
