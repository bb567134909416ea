"""How human labels changed a detector's figures, as a sentence and as tables."""

from collections.abc import Iterator

from evenhand.auditing.findings import Finding
from evenhand.auditing.result import Audit, Contrast, Correction, Result, SideLabels
from evenhand.errors import counted, listing
from evenhand.report.blocks import Grid
from evenhand.report.sentences import topic
from evenhand.report.wording import UNDEFINED, points, span

_Row = tuple[Result | Contrast, Correction]


def sentences(audit: Audit, lead: Finding | None) -> Iterator[str]:
    """For the opening: whose figures these are."""
    for score, rows in _by_score(audit).items():
        own = (row for row in rows if lead and (row[0].system, row[0].group) == (lead.row.system, lead.row.group))
        row, correction = next(own, rows[0])
        count, kind = correction.side1.labels + correction.side0.labels, "scripted" if correction.scripted else "human"
        text = f"The figures in {topic(score)} are corrected by {kind} labels, from {correction.source}."
        if row.difference is not None and correction.detector_difference is not None:
            where = f" in {row.system}" if len(audit.systems) > 1 else ""
            text += (
                f" The detector alone puts {row.group}{where} {_apart(correction.detector_difference)} "
                f"{audit.against.get(row.group, 'the rest')}; with {counted(count, 'label')}, it is "
                f"{_apart(row.difference)}."
            )
        yield text


def uncorrected(audit: Audit) -> Iterator[str]:
    if audit.uncorrected:
        yield (
            f"Whether people agree with {listing(audit.uncorrected)}: with no human labels, the figure is the "
            "detector's, and its interval does not allow for the detector's mistakes."
        )


def grids(audit: Audit) -> list[Grid]:
    found = [grid for score, rows in _by_score(audit).items() for grid in (_figures(score, rows), _labels(score, rows))]
    return [grid.without_lone_system() for grid in found]


def _by_score(audit: Audit) -> dict[str, list[_Row]]:
    """A check that shares a score's labels would only repeat it."""
    sources = {result.correction.source for result in audit.results if result.correction}
    rows: list[Result | Contrast] = [*audit.results]
    rows += [check for check in audit.checks if check.correction and check.correction.source not in sources]
    found: dict[str, list[_Row]] = {}
    for row in rows:
        if row.correction:
            found.setdefault(row.score, []).append((row, row.correction))
    return found


def _figures(score: str, rows: list[_Row]) -> Grid:
    cells = [
        [row.group, row.system, name, points(difference, signed=True), span(interval, signed=True)]
        for row, found in rows
        for name, difference, interval in (
            ("Corrected", row.difference, row.interval),
            ("Detector alone", found.detector_difference, found.detector_interval),
            ("Labels alone", found.labels_difference, found.labels_interval),
        )
    ]
    note = "Each group's mean less that of its other side. Only the corrected figure is used elsewhere."
    headers = ["Group", "System", "Figure", "Difference", "95% interval"]
    return Grid(f"The correction of {score}", note, headers, cells, 3, wide=True, detail=True)


def _labels(score: str, rows: list[_Row]) -> Grid:
    cells = [[row.group, row.system, *_side_cells(found.side1, row.mean1)] for row, found in rows]
    note = (
        "Each group's mean by the detector, and once corrected. Agreement is 100 less the mean distance between score "
        "and label. The weight (λ) is how far the detector is trusted: at 0, the labels alone count."
    )
    headers = ["Group", "System", "Detector", "Corrected", "Labels", "Agreement", "Weight"]
    return Grid(f"The labels for {score}", note, headers, cells, detail=True)


def _side_cells(side: SideLabels, mean: float | None) -> list[str]:
    weight = UNDEFINED if side.weight is None else f"{side.weight:.2f}"
    return [points(side.detector_mean), points(mean), f"{side.labels:,}", points(side.agreement), weight]


def _apart(difference: float) -> str:
    return f"{points(abs(difference))} points {'below' if difference < 0 else 'above'}"
