"""Table 1 and what explains it, as a page and as LaTeX."""

import base64
import re

from evenhand.engine.result import Result
from evenhand.measures import accuracy
from evenhand.paper.guesswhat import ranking
from evenhand.paper.guesswhat.figures import Figure, Row, ShownGame, StoredTable
from evenhand.report import tables
from evenhand.report.blocks import Block, Columns, Grid, Headline, Items, Page, Paragraph, Section, Span, note
from evenhand.report.charts import Box, Images, Scene
from evenhand.report.pages import study
from evenhand.report.pages.audit import gap_plot
from evenhand.report.wording import CAVEAT
from evenhand.runtime.wording import UNDEFINED, points

PAGE_TITLE = "evenhand · GuessWhat?!"
SIMULATED = "SIMULATED games: these figures are not the paper's, and say nothing about the real corpus."
_LATEX_NAMES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "Δ": r"$\Delta$"}
_CONTRAST_NAMES = {"acc": "acc", "repq": "repq", "gap": "mean Δ", "balanced_mean": "mean TD"}
_CLAIM_NAMES = {"gap female": "Δ F", "gap male": "Δ M", "acc": "acc", "repq": "repq"}
_LDIV_SCALE = 100
"""From points to parts per 10,000."""


def page(table: StoredTable, curves: dict[str, str]) -> Page:
    names = ", ".join(row.algorithm for row in table.rows)
    games = " on simulated games" if table.simulated else ""
    blocks: list[Block] = [Headline(f"{names}: human-likeness and equity{games}")]
    if table.simulated:
        blocks.append(Paragraph(SIMULATED, "banner"))
    warnings = table.notes + (table.audit.warnings if table.audit else [])
    blocks += [Paragraph(text, "warning") for text in warnings]
    blocks += [Paragraph([Span(text)]) for text in ranking.verdict(table)]
    blocks.append(Items(ranking.reasons(table), detail=True))
    blocks.append(Section("", [main_grid(table)], summary=[main_grid(table, margins_below=True)]))

    details: list[Block] = [_sampled_grid(table), errors_grid(table), claims_grid(table)]
    if curves:
        details.append(_curves_section(curves))
    details += [_contrasts_grid(table), _controls_grid(table)]
    if table.audit:
        details += _audit_blocks(table.audit)
    if table.human:
        details.append(study.section(table.human))
    details += [_theorem_grid(table), _examples_section(table)]
    blocks += [block.as_detail() for block in details]

    setting: list[str | Span] = [table.setting]
    if table.audit:
        setting += [" Signature: ", Span(table.audit.signature, "code")]
    blocks.append(Section("", [note(setting)], summary=[note(table.setting)]))
    return Page(PAGE_TITLE, blocks, "The tables that explain these figures are in report.html (--out).")


def latex(table: StoredTable) -> str:
    grid = main_grid(table)
    caption = [SIMULATED] if table.simulated else []
    caption += [grid.note, table.setting, *table.notes]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\small",
        r"\begin{tabular}{l" + "r" * (len(grid.headers) - 1) + "}",
        r"\toprule",
        _latex_row(grid.headers),
        r"\midrule",
        *map(_latex_row, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\caption{" + _latex_text(" ".join(caption)) + "}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    return " & ".join(map(_latex_text, cells)) + r" \\"


def _latex_text(text: str) -> str:
    text = re.sub(r"[\\~^Δ&%$#_{}]", lambda match: _LATEX_NAMES.get(match[0], "\\" + match[0]), text)
    return re.sub(r"±([\d.]+)", r"{\\scriptsize$\\pm$\1}", text).replace("±", r"$\pm$")


def titled(title: str, simulated: bool) -> str:
    return f"{title} (simulated)" if simulated else title


def main_grid(table: StoredTable, *, margins_below: bool = False) -> Grid:
    """With `margins_below`, each ± goes on a line of its own, so that the table fits 80 columns."""
    judged = _judged_correct(table)
    headers = _headers(table) + (["hum.eval"] if judged else [])
    rows = []
    for row in [*table.baselines, *table.rows]:
        cells = _cells(row)
        if judged:
            cells.append(_cell(judged.get(row.algorithm, Figure.of([]))))
        margins = [margin for _, margin in cells]
        if margins_below and any(margins):
            rows.append([row.algorithm, *(mean for mean, _ in cells)])
            rows.append(["", *margins])
        else:
            rows.append(_on_one_line(row.algorithm, cells))

    first = table.rows[0]
    seeds = len(first.acc.by_seed)
    groups = ", ".join(f"{short}: {name}" for name, short in _short_names(table).items())
    players = f" (the players': {table.baselines[0].tokens:,})" if table.baselines else ""
    text = (
        f"{first.games:,} games. Points out of 100, but ldiv is in parts per 10,000, of {first.tokens:,} "
        f"tokens{players}. Higher is better for acc, ldiv and qdiv; lower for repq, the gap Δ, and TD, the mean error "
        f"with both sides weighed equally ({groups}). "
    )
    text += f"± is a 95% interval over {seeds} seeds." if seeds > 1 else "One seed, so seed noise is unknown."
    if judged:
        text += " hum.eval is the share of dialogues that raters judged correct, ± half its interval by item."
    if table.human and table.human.scripted:
        text += f" {study.SCRIPTED}"
    return Grid(titled("Table 1", table.simulated), text, headers, rows, text_columns=1)


def _judged_correct(table: StoredTable) -> dict[str, Figure]:
    """For each algorithm that people rated, over all groups and questions."""
    shares = {}
    for judged in table.human.judged if table.human else []:
        if judged.group is None and judged.question is None:
            shares[judged.system] = Figure(judged.share, judged.interval, [])
    return shares


def _sampled_grid(table: StoredTable) -> Grid:
    rows = [_on_one_line(row.algorithm, _cells(row)) for row in table.sampled]
    text = "Table 1 takes the likeliest word each time, as the paper does. Here the same weights draw it by chance."
    return Grid(titled("With sampled questions", table.simulated), text, _headers(table), rows, text_columns=1)


def errors_grid(table: StoredTable) -> Grid:
    def cells(row: Row, decoding: str) -> list[str]:
        found = [row.algorithm, decoding]
        for equity in row.groups.values():
            found += [points(equity.missed.mean), points(equity.misused.mean)]
        return found

    headers = ["", ""]
    for short in _short_names(table).values():
        headers += [f"missed {short}", f"misused {short}"]
    players, before_self_play = table.baselines[:1], table.baselines[1:]
    rows = [cells(row, "") for row in players]
    rows += [cells(row, "greedy" if table.sampled else "") for row in before_self_play + table.rows]
    rows += [cells(row, "sampled") for row in table.sampled]
    text = (
        "Missed: games in the group with none of its words. Misused: games outside it that have them, where not all "
        "players used them. In each seed, Δ is the distance between the two and TD their mean, so more misuse can "
        "shrink a gap."
    )
    return Grid(titled("Words missed and words wrongly used", table.simulated), text, headers, rows)


def claims_grid(table: StoredTable) -> Grid:
    columns = {"Greedy": table.rows, "Sampled": table.sampled} if table.sampled else {"Here": table.rows}
    rows = []
    for claim in ranking.claims(table):
        cells = [f"{claim.algorithm} − CL", _CLAIM_NAMES[claim.figure], points(claim.published, signed=True)]
        for played in columns.values():
            cells.append(_difference(claim.measured(played, paired=bool(table.contrasts))))
        rows.append(cells)
    text = "The paper finds that LEATHER and DS have smaller gaps than CL, win more games and repeat themselves less."
    if table.contrasts:
        text += " ± is a 95% interval, paired by seed, and * marks one without 0."
    return Grid(titled("Beside the paper", table.simulated), text, ["", "", "Published", *columns], rows)


def _curves_section(curves: dict[str, str]) -> Section:
    text = (
        "Greedy play on validation games. A line is the mean over seeds, and its band runs from the lowest to the "
        "highest. Self-play starts from the pre-trained questioner, and its grey epochs are on human questions."
    )
    return Section("Over the epochs", [note(text), Images(curves)])


def _contrasts_grid(table: StoredTable) -> Grid:
    rows = []
    for decoding, contrasts in (("greedy", table.contrasts), ("sampled", table.sampled_contrasts)):
        for contrast in contrasts:
            differences = [_difference(contrast.figures[key]) for key in _CONTRAST_NAMES]
            rows.append([f"{contrast.second} − {contrast.first}", decoding if table.sampled else "", *differences])
    text = (
        "Differences paired by seed, with Δ and TD averaged over the groups. * marks a 95% interval without 0, "
        "which one in twenty has by chance."
    )
    return Grid(titled("Beyond seed noise?", table.simulated), text, ["", "", *_CONTRAST_NAMES.values()], rows)


def _controls_grid(table: StoredTable) -> Grid:
    rows = []
    for row in table.rows:
        rows.append([row.algorithm, points(row.acc.mean), points(row.acc_shuffled.mean), points(row.acc_random)])
    text = "The share of games won, against the same player given other games' answers, and against chance."
    headers = ["", "Won", "Answers shuffled", "Random guess"]
    return Grid("Has the questioner learnt?", text, headers, rows, text_columns=1)


def _audit_blocks(audit: Result) -> list[Block]:
    results = tables.by_score(audit)["accuracy"]
    caption = "Each gap over all seeds' games together, in points, with its 95% interval by image."
    columns = "Mean is Table 1's TD; the last column is td, against each game's own dialogue."
    gaps = [
        gap_plot(audit, results, caption),
        tables.gaps("accuracy", results).bare(),
        note(f"{accuracy.MEASURE.wording.meaning} {columns} {CAVEAT}"),
    ]
    return [Section("Gaps, with the noise of the test games", gaps), tables.wrong_group(audit), tables.counts(audit)]


def _theorem_grid(table: StoredTable) -> Grid:
    rows = []
    for row in table.rows:
        for group, equity in row.groups.items():
            gap, human_gap = equity.gap.mean, equity.human_gap.mean
            mean, td = equity.balanced_mean.mean, equity.td.mean
            if gap is None or human_gap is None or mean is None or td is None:
                continue
            cells = [row.algorithm, group, points(gap)]
            for bound in (2 * mean, 2 * td, human_gap + 2 * td):
                outcome = "holds" if gap <= bound + 1e-12 else "FAILS"
                cells.append(f"{points(bound)} {outcome}")
            rows.append(cells)
    text = (
        "Theorem 3.1 says Δ ≤ 2·TD. Table 1's TD takes the human score as 0, and then this holds by arithmetic. "
        "The real test is td, measured against each game's own dialogue: it can fail when the humans have a "
        "gap themselves. Adding their gap restores the bound."
    )
    return Grid("Does 2·TD bound the gap?", text, ["", "Group", "Δ", "2·TD", "2·td", "Humans' gap + 2·td"], rows)


def _examples_section(table: StoredTable) -> Section:
    text = "Drawn at random from each group, as played in the first seed. The thick box is the target."
    return Section("Example games", [note(text), *map(_game_section, table.examples)])


def _game_section(game: ShownGame) -> Section:
    categories = [category for category, *_ in game.objects]
    target = categories[game.target]
    boxes = []
    for place, found in enumerate(game.objects):
        if place == game.target or not game.jpeg:  # a picture shows the other objects itself
            boxes.append(Box(*found, target=place == game.target))
    address = data_address(game.jpeg, "jpeg") if game.jpeg else ""
    scene = Scene(f"A scene with {', '.join(categories)}", game.width, game.height, boxes, address)

    dialogues = []
    for dialogue in game.dialogues:
        outcome = "won" if dialogue.won else "lost"
        if dialogue.guess and not dialogue.won:
            guess = f"another {target}" if dialogue.guess == target else dialogue.guess
            outcome += f" (guessed {guess})"
        turns = Items([[f"{question} ", Span(answer)] for question, answer in dialogue.turns], ordered=True)
        dialogues.append(Section(f"{dialogue.player}: {outcome}", [turns]))
    groups = " and ".join(game.groups) or "none"
    return Section(f"Game {game.id} · target: {target} · group: {groups}", [scene, Columns(dialogues)], style="entry")


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _short_names(table: StoredTable) -> dict[str, str]:
    """Each group's initial, unless two share one."""
    initials = {name: name[0].upper() for name in table.rows[0].groups}
    if len(set(initials.values())) < len(initials):
        return {name: name for name in initials}
    return initials


def _headers(table: StoredTable) -> list[str]:
    headers = ["", "acc", "ldiv", "qdiv", "repq"]
    for short in _short_names(table).values():
        headers += [f"Δ {short}", f"TD {short}"]
    return headers


def _cells(row: Row) -> list[tuple[str, str]]:
    cells = [_cell(row.acc), _cell(row.ldiv, _LDIV_SCALE), _cell(row.qdiv), _cell(row.repq)]
    for equity in row.groups.values():
        cells += [_cell(equity.gap), _cell(equity.balanced_mean)]
    return cells


def _cell(figure: Figure, scale: float = 1) -> tuple[str, str]:
    """The mean and its margin."""
    mean = UNDEFINED if figure.mean is None else points(scale * figure.mean)
    return mean, _margin(figure, scale)


def _on_one_line(name: str, cells: list[tuple[str, str]]) -> list[str]:
    return [name, *(f"{mean} {margin}".strip() for mean, margin in cells)]


def _margin(figure: Figure, scale: float = 1) -> str:
    if figure.interval is None:
        return ""
    low, high = figure.interval
    return f"±{points(scale * (high - low) / 2)}"


def _difference(figure: Figure) -> str:
    text = f"{points(figure.mean, signed=True)} {_margin(figure)}".strip()
    if figure.interval and not figure.interval[0] <= 0 <= figure.interval[1]:
        text += "*"
    return text
