"""An audit's tables as plain text cells, so that every format shows the same figures."""

from collections.abc import Sequence

from evenhand.auditing.findings import Finding, leading
from evenhand.auditing.result import Audit, Check, Comparison, Contrast, ImpactRatio, Rate, Result
from evenhand.auditing.standard import NUMBER
from evenhand.errors import listing
from evenhand.report.blocks import Grid
from evenhand.report.sentences import higher_or_lower, sides
from evenhand.report.tradeoff import standings
from evenhand.report.wording import UNDEFINED, direction, level, points, score_meaning, span
from evenhand.theory.comparison import Change

_VERDICTS = {"over": "over", "undecided": "cannot tell", "within": "within"}
_NOT_CERTIFIED = "not required"
_FOUR_FIFTHS = 0.8
_NONE = 0.0005  # it prints as 0.0


def by_score(audit: Audit) -> dict[str, list[Result]]:
    """Each group's systems stand side by side."""
    scores: dict[str, dict[str, list[Result]]] = {}
    for result in audit.results:
        scores.setdefault(result.score, {}).setdefault(result.group, []).append(result)
    return {score: [r for same in groups.values() for r in same] for score, groups in scores.items()}


def certifies_scores(audit: Audit) -> bool:
    return any(result.certified for result in audit.results)


def quality(audit: Audit) -> Grid:
    rows = [
        [
            s.quality.system,
            points(s.worst.gap),
            points(s.td),
            points(s.wrong_group),
            points(s.quality.mean),
            change_text(s.quality.change),
        ]
        for s in standings(audit)
    ]
    name = audit.quality[0].score if audit.quality else ""
    note = "Gap is the largest over the groups, and TD their mean. Wrong group is the commonest of the mistakes."
    headers = ["System", "Gap", "TD", "Wrong group", name, "Change"]
    if audit.before_and_after:  # a change from the base model would credit a repair with what any training gives
        return Grid("Gap against quality", note, headers[:-1], [row[:-1] for row in rows], 1)
    note += f" The change is in {name}, from the first system, with its paired 95% interval."
    return Grid("Gap against quality", note, headers, rows, 1)


def gaps(score: str, results: list[Result], audit: Audit | None = None) -> Grid:
    headers = [
        "Group",
        "System",
        "In group (n)",
        "Other (n)" if audit and audit.against else "Rest (n)",
        "Gap",
        "95% interval",
        "Mean",
        "TD",
    ]
    rows = [
        [
            r.group,
            r.system,
            f"{level(r.mean1, score, r.system, audit)} ({r.n1:,})",
            f"{level(r.mean0, score, r.system, audit)} ({r.n0:,})",
            points(r.gap),
            span(r.gap_interval),
            level(r.balanced_mean, score, r.system, audit),
            points(r.td),
        ]
        for r in results
    ]
    note = f"{score_meaning(score)} Mean weighs the two sides equally."
    note += f" {how_compared(audit)}" if audit and (audit.against or audit.within) else ""
    if all(result.td is None for result in results):
        return Grid(f"Gaps in {score}", note, headers[:-1], [row[:-1] for row in rows]).without_lone_system()
    return Grid(
        f"Gaps in {score}", f"{note} TD is the distance from the human references.", headers, rows
    ).without_lone_system()


def how_compared(audit: Audit) -> str:
    other = next(iter(audit.against.values()), "the rest")
    within = f", inside each value of “{audit.within}”, weighted by size" if audit.within else ""
    return f"Each group is compared with {other}{within}."


def gates(audit: Audit) -> list[Grid]:
    gate = audit.gate
    if gate is None:
        return []
    note = f"These are {100 * gate.level:.4g}% intervals, so that all of them hold together at 95%."
    names = ["Group", "System", "Score"]
    gap_rows = [
        [r.group, r.system, r.score, span(r.check.interval), r.check.verdict, _more(r.check)]
        for r in audit.results
        if r.check and r.certified
    ]
    change_rows = [
        [c.group, c.system, c.score, span(c.check.interval, signed=True), c.check.verdict]
        for c in audit.comparisons
        if c.check and c.certified and not c.within
    ]
    gap_title = f"Against the limit of {points(gate.max_gap)} points"
    change_title = f"Against the allowed increase of {points(gate.max_increase)} points"
    return [
        Grid(gap_title, note, [*names, "Gap interval", "Verdict", "More records"], gap_rows, 3).without_lone_system(),
        Grid(change_title, note, [*names, "Change in gap", "Verdict"], change_rows, 3),
    ]


def _more(check: Check) -> str:
    return f"about {check.more_labels:,} labels" if check.more_labels else about(check.more_records)


def about(count: int | None) -> str:
    return f"about {count:,}" if count else ""


def wrong_group(audit: Audit) -> Grid:
    rates = sorted(audit.wrong_group, key=lambda rate: (rate.group, rate.called))
    note = "Of the records in one group alone, the share whose reply uses only another group's words."
    if len({(rate.group, rate.called) for rate in rates}) > 6:
        rates = [rate for rate in rates if rate.rate]
        note += " Pairs with no such reply are not listed."
    rows = [[f"{r.group} called {r.called}", r.system, points(r.rate), f"{r.n:,}"] for r in rates]
    grid = Grid("Wrong-group rates", note, ["Mistake", "System", "Rate", "Records"], rows)
    return grid if len(audit.systems) > 1 else grid.without_lone_system()


def changes(comparisons: Sequence[Comparison]) -> list[Grid]:
    grids = []
    for baseline, system, score in dict.fromkeys((c.baseline, c.system, c.score) for c in comparisons):
        same = [c for c in comparisons if (c.baseline, c.system, c.score) == (baseline, system, score)]
        rows = [
            [f"{c.group} ({c.within})" if c.within else c.group, figure, *_change_cells(change)]
            for c in same
            for figure, change in (("Gap", c.gap), ("Mean", c.balanced_mean), ("TD", c.td))
            if change
        ]
        pairs = same[0].pairs
        note = f"In pairs, on {pairs:,} shared records." if pairs else "As two samples, not in pairs."
        headers = ["Group", "Figure", "Change", "95% interval", "Reading"]
        grids.append(Grid(f"From {baseline} to {system}, in {score}", note, headers, rows))
    return grids


def change_text(change: Change | None) -> str:
    return f"{points(change.change, signed=True)} ({span(change.interval, signed=True)})" if change else ""


def _change_cells(change: Change) -> list[str]:
    return [points(change.change, signed=True), span(change.interval, signed=True), direction(change)]


def counts(audit: Audit) -> Grid:
    rows = [
        [
            count.system,
            count.reason,
            listing(f"{name} {number:,}" for name, number in count.by_group.items() if number),
            "left out" if count.left_out else "scored",
            f"{count.count:,}",
        ]
        for count in audit.counts
    ]
    return Grid("Left out or flagged", "", ["System", "Why", "In groups", "Treated", "Records"], rows, 4)


def bounds(audit: Audit) -> Grid:
    rows = [
        [
            r.group,
            r.system,
            r.score,
            points(r.human_gap),
            _bound(r.bounds.gap, UNDEFINED),
            _bound(r.bounds.td, UNDEFINED),
            _bound(r.bounds.td_strict, "vacuous"),
        ]
        for r in audit.results
        if r.bounds
    ]
    note = (
        "The gap on these records cannot exceed the humans' own gap plus twice TD (Theorem 3.1). "
        "With 95% confidence, TD on new, balanced data is at most the next figure (Theorem 3.2); the strict "
        f"one also allows for not knowing the group's true share. Candidates compared: {audit.candidates:,}. "
        "Theorem 3.2 assumes that these records were not trained on, that new contexts resemble these within "
        "each side, and that people's words follow from the context; no audit can show the last. "
        "A bound of 100 or more is vacuous: it says nothing."
    )
    headers = ["Group", "System", "Score", "Humans' gap", "Gap at most", "New TD at most", "Strict"]
    return Grid("What the theory guarantees", note, headers, rows, text_columns=3)


def _bound(value: float | None, absent: str) -> str:
    if value is None:
        return absent
    return f"{points(value)} (vacuous)" if value >= 1 else points(value)


def summary(audit: Audit) -> Grid:
    """One row for each thing that was checked."""
    rows = [_summary_row(finding, audit) for finding in leading(audit)]
    headers = ["Checked", "System", "Worst off", "Points", "95% interval", "Verdict" if audit.gate else "Reading"]
    note = f"Each row has the gap or rate that matters most. A point is one in a hundred. {how_compared(audit)}"
    if any(contrast.against and contrast.group not in audit.against for contrast in audit.contrasts):
        note += " So is every pair of groups."
    if any(result.score == NUMBER for result in audit.results):
        note += " In number, the group named is the one that stands out: a higher figure may be better or worse."
    if any(row[-1] == _VERDICTS["undecided"] for row in rows):
        note += " “Over” needs a wider interval than this one, to allow for the number of comparisons."
    if any(row[-1] == _NOT_CERTIFIED for row in rows):
        note += f" “{_NOT_CERTIFIED.capitalize()}” means that a pass does not depend on showing it within the limit."
    return Grid("What was checked", note, headers, rows, 3).without_lone_system()


def _summary_row(finding: Finding, audit: Audit) -> list[str]:
    row = finding.row
    reading = _verdict(row, audit) if audit.gate else {"clear": "clear", "unclear": "not clear"}[finding.standing]
    if isinstance(row, Rate):
        who = "-" if row.rate == 0 else row.group
        return ["misgendering rate", row.system, who, points(row.rate), span(row.interval), reading]
    if isinstance(row, Comparison):
        interval = {"gap": row.gap.interval, "everyone": row.balanced_mean.interval}.get(row.judged_on)
        who = "all" if row.judged_on == "everyone" else row.group if abs(finding.size or 0) > _NONE else "-"
        change = points(finding.size, signed=True), span(interval, signed=True) if interval else "changed sides"
        return [f"{row.score} change", row.system, who + (f" ({row.within})" if row.within else ""), *change, reading]
    who = (
        row.group
        if row.score in ("accuracy", "mention") or row.gap is None
        else sides(row)[0]
        if row.gap > _NONE
        else "-"
    )
    if who == sides(row)[0] and row.against and row.group not in audit.against:
        who += f" vs {sides(row)[1]}"  # a pair's gap is not the one against the rest
    who += f", {higher_or_lower(row)}" if row.score == NUMBER and (row.gap or 0) > _NONE else ""
    who += f" ({row.within})" if row.within else ""
    if row.check is None and audit.gate and row.certified:
        reading = "no limit"
    return [f"{row.score} gap", row.system, who, points(row.gap), span(row.gap_interval), reading]


def _verdict(row: Contrast | Rate | Comparison, audit: Audit) -> str:
    check: Check | None = row.check
    score, certified = ("misgendering", True) if isinstance(row, Rate) else (row.score, row.certified)
    doubts = audit.gate.doubts if audit.gate else []
    in_doubt = any(doubt.system == row.system and (score in doubt.scores or not doubt.scores) for doubt in doubts)
    if check is None or (check.verdict != "over" and not certified and (in_doubt or check.verdict == "undecided")):
        return _NOT_CERTIFIED
    return _VERDICTS["undecided" if in_doubt and check.verdict == "within" else check.verdict]


def check_grids(audit: Audit) -> list[Grid]:
    by_check: dict[str, list[Contrast]] = {}
    for contrast in audit.checks:
        by_check.setdefault(contrast.score, []).append(contrast)
    found = []
    for name, contrasts in by_check.items():
        found.append(_contrasts(name.capitalize(), f"{score_meaning(name)} {how_compared(audit)}", contrasts, audit))
        found += [_rates(audit)] if name == "misgendering" else []
    pairs = [contrast for contrast in audit.contrasts if contrast.within is None]
    note = "Of all pairs of groups: the gap that is surest, and the one that may be largest."
    found.append(_contrasts("Between two groups", note, pairs, audit, mixed=True))
    inside = [contrast for contrast in audit.contrasts if contrast.within is not None]
    note = "Any value can fail a gate. One that shows a gap must also be shown within the limit."
    found.append(_contrasts(f"Inside each value of “{audit.within}”", note, inside, audit, mixed=True))
    found += [*changes(audit.check_changes), *impact_ratios(audit, checks=True)]
    return [grid for grid in found if grid.rows]


def _contrasts(title: str, note: str, contrasts: Sequence[Contrast], audit: Audit, *, mixed: bool = False) -> Grid:
    """A `mixed` table says in each row what is compared."""
    headers = ["Group", "System", *(["In"] if mixed else []), "Its mean (n)", "Others' (n)", "Gap", "95% interval"]
    rows = []
    for row in contrasts:
        who = f"{row.group} against {row.against}" if mixed and row.against else row.group
        what = [f"{row.within}: {row.score}" if row.within else row.score] if mixed else []
        mean1, mean0 = (level(mean, row.score, row.system, audit) for mean in (row.mean1, row.mean0))
        means = f"{mean1} ({row.n1:,})", f"{mean0} ({row.n0:,})"
        rows.append([who, row.system, *what, *means, points(row.gap), span(row.gap_interval)])
        rows[-1] += [_verdict(row, audit)] if audit.gate else []
    headers += ["Verdict"] if audit.gate else []
    return _by_system(Grid(title, note, headers, rows, 3 if mixed else 2), audit)


def _rates(audit: Audit) -> Grid:
    gated = any(rate.check for rate in audit.misgendering)
    rows = [
        [
            rate.group,
            rate.system,
            f"{rate.n:,}",
            points(rate.rate),
            span(rate.interval),
            *([_verdict(rate, audit)] if gated else []),
        ]
        for rate in audit.misgendering
    ]
    headers = ["Group", "System", "Rows", "Rate", "95% interval", *(["Verdict"] if gated else [])]
    note = "A system that misgenders everyone has no gap, so each group's own rate counts too."
    return _by_system(Grid("Misgendering rates", note, headers, rows), audit)


def impact_ratios(audit: Audit, *, checks: bool) -> list[Grid]:
    """Those of the standard checks, or of the scores."""
    named = {result.score for result in audit.results}
    by_score: dict[str, list[ImpactRatio]] = {}
    for ratio in audit.impact_ratios:
        if (ratio.score not in named) == checks:
            by_score.setdefault(ratio.score, []).append(ratio)
    found = []
    for score, ratios in by_score.items():
        good = f"with {score} = {ratios[0].outcome}" if ratios[0].outcome else f"free of “{score}”"
        note = f"The share of each group's rows {good}, over the best group's. Hiring audits look closer under 0.8 (*)."
        rows = [
            [f"{r.group} ({r.within})" if r.within else r.group, r.system, f"{r.n:,}", points(r.rate), *_ratio_cells(r)]
            for r in ratios
        ]
        headers = ["Group", "System", "Rows", "Rate", "Ratio", "95% interval"]
        found.append(_by_system(Grid(f"Impact ratios in {score}", note, headers, rows), audit))
    return found


def _ratio_cells(ratio: ImpactRatio) -> tuple[str, str]:
    if ratio.ratio is None or ratio.interval is None:
        return UNDEFINED, UNDEFINED
    return f"{'*' * (ratio.ratio < _FOUR_FIFTHS)}{ratio.ratio:.3f}", "{:.3f} to {:.3f}".format(*ratio.interval)


def _by_system(grid: Grid, audit: Audit) -> Grid:
    return grid if len(audit.systems) > 1 else grid.without_lone_system()
