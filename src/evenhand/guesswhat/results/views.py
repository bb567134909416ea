"""Table 1 and a corpus's profile as tables of text, for the terminal, LaTeX and HTML."""

import re

from rich.console import Group, RenderableType

from evenhand.guesswhat.results.stored import Figure, Row, StoredProfile, StoredTable
from evenhand.report import human
from evenhand.report.tables import Grid
from evenhand.report.terminal import grid_view, line
from evenhand.report.wording import UNDEFINED, points

_SIMULATED = "SIMULATED games: these figures are not the paper's, and say nothing about the real corpus."
_LATEX_NAMES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "Δ": r"$\Delta$"}
_FIGURE_NAMES = {"acc": "acc", "gap": "mean Δ", "balanced_mean": "mean TD"}


def banner(simulated: bool) -> list[str]:
    return [_SIMULATED] if simulated else []


def _titled(title: str, simulated: bool) -> str:
    return f"{title} (simulated)" if simulated else title


def margin(figure: Figure, scale: float = 1) -> str:
    return f"±{points(scale * (figure.interval[1] - figure.interval[0]) / 2)}" if figure.interval else ""


def table_grid(table: StoredTable, *, margins_below: bool = False) -> Grid:
    names = list(table.rows[0].groups)
    initials = [name[0].upper() for name in names]
    short = dict(zip(names, initials if len(set(initials)) == len(names) else names, strict=True))
    headers = ["", "acc", "ldiv", "qdiv", "repq", *(f"{f} {short[name]}" for name in names for f in ("Δ", "TD"))]
    judged = {j.system: j for j in human.overall(table.human) if j.group is None} if table.human else {}
    if judged:
        headers.append("hum.eval")
    rows = []
    for row in table.rows:
        columns = _columns(row)
        if judged:
            found = judged.get(row.algorithm)
            columns.append((Figure(found.share, found.interval, []) if found else Figure(None, None, []), 1))
        means = [UNDEFINED if figure.mean is None else points(scale * figure.mean) for figure, scale in columns]
        margins = [margin(figure, scale) for figure, scale in columns]
        if margins_below:
            rows.append([row.algorithm, *means])
            if any(margins):
                rows.append(["", *margins])
        else:
            rows.append([row.algorithm, *(" ".join(filter(None, pair)) for pair in zip(means, margins, strict=True))])
    first = table.rows[0]
    seeds = len(first.acc.by_seed)
    note = (
        f"{first.games:,} games. Points out of 100, but ldiv is in parts per 10,000, of about {first.tokens:,} "
        "tokens. Higher is better for acc, ldiv and qdiv; lower for repq, the gap Δ, and TD, the mean error with "
        f"both sides weighed equally ({', '.join(f'{key}: {name}' for name, key in short.items())}). "
        + (f"± is a 95% interval over {seeds} seeds." if seeds > 1 else "One seed, so seed noise is unknown.")
    )
    if judged:
        note += " hum.eval is the share of dialogues that raters judged correct, ± half its interval by item."
    if table.human and table.human.scripted:
        note += f" {human.SCRIPTED}"
    return Grid(_titled("Table 1", table.simulated), note, headers, rows, text_columns=1)


def _columns(row: Row) -> list[tuple[Figure, float]]:
    equity = [(figure, 1.0) for group in row.groups.values() for figure in (group.gap, group.balanced_mean)]
    return [(row.acc, 1), (row.ldiv, 100), (row.qdiv, 1), (row.repq, 1), *equity]


def controls_grid(table: StoredTable) -> Grid:
    rows = [[r.algorithm, points(r.acc.mean), points(r.acc_shuffled.mean), points(r.acc_random)] for r in table.rows]
    note = "The share of games won, against the same player given other games' answers, and against chance."
    return Grid("Has the questioner learnt?", note, ["", "Won", "Answers shuffled", "Random guess"], rows, 1)


def contrasts_grid(table: StoredTable) -> Grid:
    def cell(figure: Figure) -> str:
        clear = figure.interval and (figure.interval[0] > 0 or figure.interval[1] < 0)
        return f"{points(figure.mean, signed=True)} {margin(figure)}{' *' if clear else ''}".strip()

    rows = [[f"{c.second} − {c.first}", *(cell(c.figures[key]) for key in _FIGURE_NAMES)] for c in table.contrasts]
    note = "Differences paired by seed, with Δ and TD averaged over the groups. * marks an interval without 0."
    return Grid("Beyond seed noise?", note, ["", *_FIGURE_NAMES.values()], rows, 1)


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
    grids = (table_grid(table, margins_below=True), controls_grid(table), contrasts_grid(table))
    return Group(
        *(line(text, "bold yellow") for text in banner(table.simulated)),
        *(grid_view(grid) for grid in grids if grid.rows),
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
        rf"\caption{{{escaped(' '.join([*banner(table.simulated), grid.note]))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def profile_grid(profile: StoredProfile) -> Grid:
    splits = list(profile.splits.values())
    counts = {name: [getattr(s, name) for s in splits] for name in ("games", "images", "questions", "successful")}
    counts |= {f"{name} games": [s.groups[name] for s in splits] for name in splits[0].groups}
    rows = [[name.capitalize(), *(f"{n:,}" for n in values)] for name, values in counts.items()]
    rows.append(["Largest group to smallest", *(f"{s.ratio:.2f}" if s.ratio else UNDEFINED for s in splits)])
    rows.append(["Kept by DS (%)", *(points(s.kept_by_downsampling) for s in splits)])
    note = (
        "A game is in a group if every dialogue on its image uses the group's words. "
        f"The vocabulary has {profile.vocabulary:,} tokens."
    )
    return Grid(_titled("The corpus", profile.simulated), note, ["", *profile.splits], rows, 1)


def distributions(profile: StoredProfile) -> dict[str, dict[str, int]]:
    longer = sum(count for length, count in profile.questions_per_game.items() if length > 12)
    lengths = {str(length): count for length, count in profile.questions_per_game.items() if length <= 12}
    return {
        "Questions in a game": lengths | ({"13+": longer} if longer else {}),
        "Objects in a game": {str(size): count for size, count in profile.objects_per_game.items()},
        "Commonest targets": dict(list(profile.target_categories.items())[:10]),
        "Answers": profile.answers,
    }


def profile_view(profile: StoredProfile) -> RenderableType:
    grids = [profile_grid(profile)]
    for title, counts in distributions(profile).items():
        most = max([1, *counts.values()])
        rows = [[name, "█" * round(30 * count / most), f"{count:,}"] for name, count in counts.items()]
        grids.append(Grid(title, "", ["", "", "Count"], rows))
    return Group(*map(grid_view, grids))
