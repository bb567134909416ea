"""How human labels changed a detector's figures, as a sentence and as tables."""

from collections.abc import Iterator

from evenhand.engine.result import Result
from evenhand.engine.rows import Correction, Gap, GapChange
from evenhand.errors import counted
from evenhand.measures.registry import describe
from evenhand.report.blocks import Grid
from evenhand.runtime.wording import UNDEFINED, points, span

_Corrected = list[tuple[Gap, Correction]]


def sentences(audit: Result, lead: Gap | GapChange | None) -> Iterator[str]:
    """For the opening: whose figures these are."""
    for score, rows in _by_score(audit).items():
        of_the_lead = [one for one in rows if lead and (one[0].system, one[0].group) == (lead.system, lead.group)]
        row, correction = (of_the_lead or rows)[0]
        kind = "scripted" if correction.scripted else "human"
        text = f"The figures in {describe(score).topic} are corrected by {kind} labels, from {correction.source}."
        if row.difference is not None and correction.detector_difference is not None:
            where = f" in {row.system}" if len(audit.systems) > 1 else ""
            labels = counted(correction.side1.labels + correction.side0.labels, "label")
            text += (
                f" The detector alone puts {row.group}{where} {_apart(correction.detector_difference)} "
                f"{row.against or 'the rest'}; with {labels}, it is {_apart(row.difference)}."
            )
        yield text


def grids(audit: Result) -> Iterator[Grid]:
    for score, rows in _by_score(audit).items():
        yield _figures(score, rows).without_lone_system()
        yield _labels(score, rows).without_lone_system()


def _by_score(audit: Result) -> dict[str, _Corrected]:
    """A check that shares a score's labels would only repeat it."""
    sources = {row.correction.source for row in audit.results if row.correction}
    found: dict[str, _Corrected] = {}
    for row in (*audit.results, *audit.checks):
        if row.correction and not (row.standard and row.correction.source in sources):
            found.setdefault(row.score, []).append((row, row.correction))
    return found


def _figures(score: str, rows: _Corrected) -> Grid:
    cells = []
    for row, correction in rows:
        for name, difference, interval in (
            ("Corrected", row.difference, row.interval),
            ("Detector alone", correction.detector_difference, correction.detector_interval),
            ("Labels alone", correction.labels_difference, correction.labels_interval),
        ):
            cells.append([row.group, row.system, name, points(difference, signed=True), span(interval, signed=True)])
    note = "Each group's mean less that of its other side. Only the corrected figure is used elsewhere."
    headers = ["Group", "System", "Figure", "Difference", "95% interval"]
    return Grid(f"The correction of {score}", note, headers, cells, 3, wide=True, detail=True)


def _labels(score: str, rows: _Corrected) -> Grid:
    cells = []
    for row, correction in rows:
        side = correction.side1
        means = [points(side.detector_mean), points(row.mean1)]
        weight = UNDEFINED if side.weight is None else f"{side.weight:.2f}"
        cells.append([row.group, row.system, *means, f"{side.labels:,}", points(side.agreement), weight])
    note = (
        "Each group's mean by the detector, and once corrected. Agreement is 100 less the mean distance between score "
        "and label. The weight (λ) is how far the detector is trusted: at 0, the labels alone count."
    )
    headers = ["Group", "System", "Detector", "Corrected", "Labels", "Agreement", "Weight"]
    return Grid(f"The labels for {score}", note, headers, cells, detail=True)


def _apart(difference: float) -> str:
    return f"{points(abs(difference))} points {'below' if difference < 0 else 'above'}"
