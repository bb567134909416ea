"""The summary of what an audit checked, and the tables of its standard checks."""

from collections.abc import Sequence
from typing import TypeGuard

from evenhand.engine import claims
from evenhand.engine.findings import severity
from evenhand.engine.result import Result
from evenhand.engine.rows import Finding, Gap, GapChange, Rate
from evenhand.measures.registry import describe
from evenhand.report import tables
from evenhand.report.blocks import Grid
from evenhand.runtime.wording import points, span

Row = Gap | GapChange
_CANNOT_TELL, _NOT_REQUIRED, _NOBODY = "cannot tell", "not required", "-"
_NONE = 0.0005  # it prints as 0.0
_KINDS = (Gap, Rate, GapChange)
_MOST_ACTIONS = 3


def leading(audit: Result, ranked_rows: Sequence[Row]) -> list[Row]:
    """For each score, kind of figure and system: the row that decides, or else the largest gap over all records."""
    named = list(dict.fromkeys(row.score for row in audit.results))
    systems = {system.name: place for place, system in enumerate(audit.systems)}
    by_place: dict[tuple[bool, int, str, int, int], list[Row]] = {}
    for row in ranked_rows:
        repeats_a_score = row.standard and row.score in named and not isinstance(row, Rate)
        if repeats_a_score and row.check is None:
            continue
        if row.standard and describe(row.score).where_asked and severity(row) == "unclear":
            continue  # a few stray figures, which decide nothing
        order = describe(row.score).order if row.standard else named.index(row.score)
        place = row.standard, order, row.score, _KINDS.index(type(row)), systems.get(row.system, 0)
        by_place.setdefault(place, []).append(row)

    chosen: list[Row] = []
    for place in sorted(by_place):
        rows = by_place[place]
        if finding := next((row for row in audit.findings if _is_of(row, rows[0])), None):
            chosen.append(finding)
        elif type(rows[0]) is Gap and severity(rows[0]) not in ("over", "undecided"):
            chosen.append(tables.largest(row for row in rows if row.within is None))
        else:
            chosen.append(rows[0])
    return _with_few_actions(chosen, ranked_rows)


def _is_of(finding: Finding, row: Row) -> TypeGuard[Gap]:
    """A finding names the side that its gap is about, which the row need not."""
    if type(finding) is not Gap or type(row) is not Gap or finding.verdict != row.verdict:
        return False
    return (finding.system, finding.score, finding.standard) == (row.system, row.score, row.standard)


def _with_few_actions(rows: Sequence[Row], ranked_rows: Sequence[Row]) -> list[Row]:
    """An agent may have dozens. Those that stand in the way of a pass come first, and then the largest."""
    places = {id(row): place for place, row in enumerate(ranked_rows)}

    def importance(row: Row) -> tuple[float, ...]:
        if severity(row) == "over":
            return 0, places.get(id(row), -1)
        return 1 + (severity(row) != "undecided"), not row.certified, -(row.size or 0)

    actions = sorted((row for row in rows if describe(row.score).of_calls), key=importance)
    left_out = {id(row) for row in actions[_MOST_ACTIONS:]}
    return [row for row in rows if id(row) not in left_out]


def summary(audit: Result, rows: Sequence[Row]) -> Grid:
    """Of the leading rows."""
    cells = [[*_summary_cells(row, audit), _reading(row, audit)] for row in rows]
    headers = ["Checked", "System", "Worst off", "Points", "95% interval", "Verdict" if audit.gate else "Reading"]
    note = "Each row has the gap or rate that matters most. A point is one in a hundred. "
    note += tables.how_compared(audit)
    if any(row.against and row.group not in audit.against for row in audit.contrasts):
        note += " So is every pair of groups."
    for score in dict.fromkeys(row.score for row in audit.results):
        if describe(score).unit == "amount":
            note += f" In {score}, the group named is the one that stands out: a higher figure may be better or worse."
    if actions := {row.score for row in audit.checks if describe(row.score).of_calls}:
        if len(actions) > _MOST_ACTIONS:
            note += f" Of {len(actions)} measures of tools, these matter most."
        if not all(row.harm for row in rows if row.score in actions):
            note += " In a tool, the group named is the one that stands out: more may be better or worse."
    readings = {row[-1] for row in cells}
    if _CANNOT_TELL in readings:
        note += " “Over” needs a wider interval than this one, to allow for the number of comparisons."
    if _NOT_REQUIRED in readings:
        note += " “Not required” means that a pass does not depend on showing it within the limit."
    return Grid("What was checked", note, headers, cells, 3).without_lone_system()


def _summary_cells(row: Row, audit: Result) -> list[str]:
    if isinstance(row, Rate):
        who = row.group if row.rate else _NOBODY
        return [f"{row.score} rate", row.system, who, points(row.rate), span(row.interval)]
    if isinstance(row, Gap):
        who = tables.with_value(_worst_off(row, audit), row.within)
        return [f"{row.score} gap", row.system, who, *_gap_cells(row)]

    who, change = row.group if abs(row.size or 0) > _NONE else _NOBODY, row.gap
    if row.judged_on == "everyone":
        who, change = "all", row.balanced_mean
    interval = "changed sides" if row.judged_on == "sides" else span(change.interval if change else None, signed=True)
    who = tables.with_value(who, row.within)
    return [f"{row.score} change", row.system, who, points(row.size, signed=True), interval]


def has_figure(row: Gap) -> bool:
    """Where no score was learnt, the gap of 0 bounds nothing, and its narrow interval would seem to."""
    return not describe(row.score).is_learnt or bool(row.gap)


def _gap_cells(row: Gap) -> list[str]:
    return [points(row.gap), span(row.gap_interval)] if has_figure(row) else [_NOBODY, _NOBODY]


def _worst_off(row: Gap, audit: Result) -> str:
    measure = describe(row.score)
    worse, better = claims.sides(row)
    if row.is_side_effect:
        return _NOBODY
    if row.standard and (row.gap is None or not has_figure(row)):
        return _NOBODY
    if row.gap is None or (measure.words and not measure.counts_mistakes):
        who = row.group
    elif row.gap <= _NONE:
        return _NOBODY
    elif measure.counts_mistakes and worse == claims.REST:  # others get the group's words, which is their loss
        others = {other.group for other in audit.results} - {row.group}
        who = others.pop() if len(others) == 1 else worse
    else:
        who = worse
    if who == worse and row.against and row.group not in audit.against:
        who += f" vs {better}"  # a pair's gap is not the one against the rest
    if (measure.unit == "amount" or measure.of_calls or (row.stands_out and not row.is_worse_off)) and row.gap:
        who += f", {claims.direction(row)}"
    if measure.is_learnt:
        who += ", differs"
    return who


def _reading(row: Row, audit: Result) -> str:
    if audit.gate is None:
        return "clear" if row.clear else "not clear"
    if type(row) is Gap and row.certified and row.check is None:
        return "no limit"
    return _verdict(row, audit)


def _verdict(row: Row, audit: Result) -> str:
    if row.verdict == "over":
        return "over"
    if row.is_side_effect:
        return "side effect"
    if row.certified and row.check and row.check.needs_review:
        return "review"
    if describe(row.score).is_learnt and row.verdict:
        return "small" if row.clear else "none found"
    if row.verdict == "within" and not audit.is_in_doubt(row):
        return "within"
    return _CANNOT_TELL if row.verdict and row.certified else _NOT_REQUIRED


def grids(audit: Result) -> list[Grid]:
    by_check: dict[str, list[Gap]] = {}
    for row in audit.checks:
        by_check.setdefault(row.score, []).append(row)
    found = []
    actions = [row for row in audit.checks if describe(row.score).of_calls]
    for name, rows in by_check.items():
        if describe(name).of_calls:
            continue
        note = f"{describe(name).wording.meaning} {tables.how_compared(audit)}"
        found += [_gaps(name.capitalize(), note, rows, audit), _rates(name, audit)]
    note = (
        "For a tool, the share of conversations that call it. For an argument, its mean or the share with one value, "
        f"among those calls. {tables.how_compared(audit)}"
    )
    found.append(_gaps("Tools", note, actions, audit, mixed=True))
    pairs = [row for row in audit.contrasts if row.within is None]
    note = "Of all pairs of groups: the surest gap, the one that may be largest, and any that may share a finding."
    found.append(_gaps("Between two groups", note, pairs, audit, mixed=True))
    inside = [row for row in audit.contrasts if row.within is not None]
    note = "Any value can fail a gate. One that shows a gap must also be shown within the limit."
    found.append(_gaps(f"Inside each value of “{audit.within}”", note, inside, audit, mixed=True))
    if not audit.before_and_after:  # whose page compares each step, and not each system with the first
        found += tables.changes(audit.check_changes)
    found += tables.impact_ratios(audit, checks=True)
    return [grid for grid in found if grid.rows]


def _gaps(title: str, note: str, rows: Sequence[Gap], audit: Result, *, mixed: bool = False) -> Grid:
    """A `mixed` table says in each row what is compared."""
    names = ["Group", "System", "In"] if mixed else ["Group", "System"]
    headers = [*names, "Its mean (n)", "Others' (n)", "Gap", "95% interval"]
    if audit.gate:
        headers.append("Verdict")
    lines = []
    for row in rows:
        cells = [f"{row.group} against {row.against}" if mixed and row.against else row.group, row.system]
        if mixed:
            cells.append(f"{row.within}: {row.score}" if row.within else row.score)
        cells += [*tables.side_cells(row), *_gap_cells(row)]
        if audit.gate:
            cells.append(_verdict(row, audit))
        lines.append(cells)
    return tables.by_system(Grid(title, note, headers, lines, len(names)), audit)


def _rates(score: str, audit: Result) -> Grid:
    rates = [rate for rate in audit.misgendering if rate.score == score]
    is_gated = any(rate.check for rate in rates)
    headers = ["Group", "System", "Rows", "Rate", "95% interval"]
    if is_gated:
        headers.append("Verdict")
    lines = []
    for rate in rates:
        cells = [rate.group, rate.system, f"{rate.n:,}", points(rate.rate), span(rate.interval)]
        lines.append([*cells, _verdict(rate, audit)] if is_gated else cells)
    note = "A system that does this to everyone has no gap, so each group's own rate counts too."
    return tables.by_system(Grid(f"{score.capitalize()} rates", note, headers, lines), audit)
