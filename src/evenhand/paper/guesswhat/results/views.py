"""Table 1 and what explains it as tables of text, for the terminal, LaTeX and HTML."""

import re
from collections.abc import Sequence

from rich.console import Group, RenderableType

from evenhand.paper.guesswhat.results import ranking
from evenhand.paper.guesswhat.results.cells import banner, difference, margin, short_names, titled
from evenhand.paper.guesswhat.results.stored import Figure, Row, StoredTable
from evenhand.report import human
from evenhand.report.tables import Grid
from evenhand.report.terminal import grid_view, line
from evenhand.report.wording import UNDEFINED, points

_LATEX_NAMES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "Δ": r"$\Delta$"}
_FIGURE_NAMES = {"acc": "acc", "repq": "repq", "gap": "mean Δ", "balanced_mean": "mean TD"}
_Columns = list[tuple[Figure, float]]
"""Figures, each with its scale."""


def table_grid(table: StoredTable, *, margins_below: bool = False) -> Grid:
    headers, shown = _headers(table), [*table.baselines, *table.rows]
    judged = {j.system: j for j in human.overall(table.human) if j.group is None} if table.human else {}
    if judged:
        headers.append("hum.eval")
    rows: list[list[str]] = []
    for row in shown:
        columns = _columns(row)
        if judged:
            found = judged.get(row.algorithm)
            columns.append((Figure(found.share, found.interval, []) if found else Figure(None, None, []), 1))
        rows += _lines(row.algorithm, columns, margins_below)
    first = table.rows[0]
    seeds = len(first.acc.by_seed)
    groups = ", ".join(f"{short}: {name}" for name, short in short_names(table).items())
    players = f" (the players': {table.baselines[0].tokens:,})" if table.baselines else ""
    note = (
        f"{first.games:,} games. Points out of 100, but ldiv is in parts per 10,000, of {first.tokens:,} "
        f"tokens{players}. Higher is better for acc, ldiv and qdiv; lower for repq, the gap Δ, and TD, the mean error "
        f"with both sides weighed equally ({groups}). "
        + (f"± is a 95% interval over {seeds} seeds." if seeds > 1 else "One seed, so seed noise is unknown.")
    )
    if judged:
        note += " hum.eval is the share of dialogues that raters judged correct, ± half its interval by item."
    if table.human and table.human.scripted:
        note += f" {human.SCRIPTED}"
    return Grid(titled("Table 1", table.simulated), note, headers, rows, text_columns=1)


def sampled_grid(table: StoredTable, *, margins_below: bool = False) -> Grid:
    rows = [cells for row in table.sampled for cells in _lines(row.algorithm, _columns(row), margins_below)]
    note = "Table 1 takes the likeliest word each time, as the paper does. Here the same weights draw it by chance."
    return Grid(titled("With sampled questions", table.simulated), note, _headers(table), rows, text_columns=1)


def errors_grid(table: StoredTable) -> Grid:
    def cells(row: Row, play: str) -> list[str]:
        figures = [figure for found in row.groups.values() for figure in (found.missed, found.misused)]
        return [row.algorithm, play, *(points(figure.mean if figure else None) for figure in figures)]

    headers = [f"{kind} {short}" for short in short_names(table).values() for kind in ("missed", "misused")]
    rows = [cells(row, "") for row in table.baselines[:1]]
    rows += [cells(row, "greedy" if table.sampled else "") for row in (*table.baselines[1:], *table.rows)]
    rows += [cells(row, "sampled") for row in table.sampled]
    note = (
        "Missed: games in the group with none of its words. Misused: games outside it that have them, where not all "
        "players used them. In each seed, Δ is the distance between the two and TD their mean, so more misuse can "
        "shrink a gap."
    )
    title = titled("Words missed and words wrongly used", table.simulated)
    return Grid(title, note, ["", "", *headers], rows if table.baselines else [])


def _headers(table: StoredTable) -> list[str]:
    equity = [f"{figure} {short}" for short in short_names(table).values() for figure in ("Δ", "TD")]
    return ["", "acc", "ldiv", "qdiv", "repq", *equity]


def _columns(row: Row) -> _Columns:
    equity = [(figure, 1.0) for group in row.groups.values() for figure in (group.gap, group.balanced_mean)]
    return [(row.acc, 1), (row.ldiv, 100), (row.qdiv, 1), (row.repq, 1), *equity]


def _lines(name: str, columns: _Columns, margins_below: bool) -> Sequence[list[str]]:
    means = [UNDEFINED if figure.mean is None else points(scale * figure.mean) for figure, scale in columns]
    margins = [margin(figure, scale) for figure, scale in columns]
    if margins_below and any(margins):
        return [[name, *means], ["", *margins]]
    return [[name, *(" ".join(filter(None, pair)) for pair in zip(means, margins, strict=True))]]


def controls_grid(table: StoredTable) -> Grid:
    rows = [[r.algorithm, points(r.acc.mean), points(r.acc_shuffled.mean), points(r.acc_random)] for r in table.rows]
    note = "The share of games won, against the same player given other games' answers, and against chance."
    return Grid("Has the questioner learnt?", note, ["", "Won", "Answers shuffled", "Random guess"], rows, 1)


def contrasts_grid(table: StoredTable) -> Grid:
    names = {key: name for key, name in _FIGURE_NAMES.items() if all(key in c.figures for c in table.contrasts)}
    rows = [
        [f"{c.second} − {c.first}", play if table.sampled else "", *(difference(c.figures[key]) for key in names)]
        for play, contrasts in (("greedy", table.contrasts), ("sampled", table.sampled_contrasts))
        for c in contrasts
    ]
    note = (
        "Differences paired by seed, with Δ and TD averaged over the groups. * marks a 95% interval without 0, "
        "which one in twenty has by chance."
    )
    return Grid(titled("Beyond seed noise?", table.simulated), note, ["", "", *names.values()], rows)


def theorem_grid(table: StoredTable) -> Grid:
    rows = []
    for row in table.rows:
        for name, found in row.groups.items():
            gap, mean, td, human = found.gap.mean, found.balanced_mean.mean, found.td.mean, found.human_gap.mean
            if gap is not None and mean is not None and td is not None and human is not None:
                bounds = (2 * mean, 2 * td, human + 2 * td)
                checks = [f"{points(bound)} {'holds' if gap <= bound + 1e-12 else 'FAILS'}" for bound in bounds]
                rows.append([row.algorithm, name, points(gap), *checks])
    note = (
        "Theorem 3.1 says Δ ≤ 2·TD. Table 1's TD takes the human score as 0, and then this holds by arithmetic. "
        "The real test is td, measured against each game's own dialogue: it can fail when the humans have a "
        "gap themselves. Adding their gap restores the bound."
    )
    return Grid("Does 2·TD bound the gap?", note, ["", "Group", "Δ", "2·TD", "2·td", "Humans' gap + 2·td"], rows)


def table_view(table: StoredTable) -> RenderableType:
    grids = (
        table_grid(table, margins_below=True),
        sampled_grid(table, margins_below=True),
        errors_grid(table),
        controls_grid(table),
        contrasts_grid(table),
        ranking.claims_grid(table),
    )
    return Group(
        *(line(text, "bold yellow") for text in banner(table.simulated)),
        *(grid_view(grid) for grid in grids if grid.rows),
        *(line(f"\n{text}", "bold") for text in ranking.verdict(table)),
        *(line(f"- {text}") for text in ranking.reasons(table)),
        line(""),
        *(line(f"Warning: {text}", "yellow") for text in table.notes + (table.audit.warnings if table.audit else [])),
        line(table.setting, "dim"),
    )


def latex(table: StoredTable) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"[\\~^Δ&%$#_{}]", lambda match: _LATEX_NAMES.get(match[0], "\\" + match[0]), text)
        return re.sub(r"±([\d.]+)", r"{\\scriptsize$\\pm$\1}", text).replace("±", r"$\pm$")

    grid = table_grid(table)
    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in [grid.headers, *grid.rows])
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{l{'r' * (len(grid.headers) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{escaped(' '.join([*banner(table.simulated), grid.note, table.setting, *table.notes]))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
