"""An audit's tables as plain text cells, so that every format shows the same figures."""

from collections.abc import Sequence

from evenhand.auditing.result import Audit, Check, Comparison, Result
from evenhand.errors import listing
from evenhand.report.blocks import Grid as Grid
from evenhand.report.tradeoff import standings
from evenhand.report.wording import UNDEFINED, direction, level, points, score_meaning, span
from evenhand.theory.comparison import Change


def by_score(audit: Audit) -> dict[str, list[Result]]:
    """Each group's systems stand side by side."""
    scores: dict[str, dict[str, list[Result]]] = {}
    for result in audit.results:
        scores.setdefault(result.score, {}).setdefault(result.group, []).append(result)
    return {score: [r for same in groups.values() for r in same] for score, groups in scores.items()}


def score_grids(audit: Audit) -> list[Grid]:
    """Of the scores, as opposed to the standard checks."""
    grids = [quality(audit), *(gaps(score, results, audit) for score, results in by_score(audit).items())]
    return [grid for grid in (*grids, wrong_group(audit), *changes(audit.comparisons)) if grid.rows]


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
