"""An audit as Markdown, for a pull request."""

import re

from evenhand.auditing.result import Audit
from evenhand.report import human, tables, wording

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$#!]")
# GitHub turns these into links and notifications even when escaped; a zero-width space stops it.
_LINK_STARTS = re.compile(r"@|#|:(?=\S)|www(?=\.)", re.IGNORECASE)


def escaped(text: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", " ".join(wording.printable(text).split()))
    return _LINK_STARTS.sub(r"\g<0>&#8203;", text)


def audit_markdown(audit: Audit) -> str:
    parts = [f"**{escaped(tables.headline(audit))}**"]
    parts += [f"> Warning: {escaped(warning)}" for warning in audit.warnings]
    parts += map(grid_markdown, tables.main_grids(audit))
    if audit.human:
        if audit.human.scripted:
            parts.append(f"> {human.SCRIPTED}")
        parts.append(f"**{escaped(human.finding(audit.human))}**")
        parts += map(grid_markdown, human.grids(audit.human))
    details = [grid_markdown(grid) for grid in (tables.bounds(audit), _examples(audit)) if grid.rows]
    read = [*map(wording.reading, audit.systems), *wording.labelling(audit), *audit.notes, audit.signature]
    details.append("\n".join(f"- {escaped(text)}" for text in read))
    parts += ["<details><summary>Bounds, replies and settings</summary>", *details, "</details>"]
    return "\n\n".join([*parts, wording.CAVEAT]) + "\n"


def grid_markdown(grid: tables.Grid) -> str:
    rule = ["---" if index < grid.text_columns else "--:" for index in range(len(grid.headers))]
    rows = [grid.headers, rule, *([escaped(cell) for cell in row] for row in grid.rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [f"### {escaped(grid.title)}", escaped(grid.note), table]))


def _examples(audit: Audit) -> tables.Grid:
    """One for each gap that is clearly above zero: a comment has little room."""
    rows = [
        [result.group, result.system, result.score, example.output, str(example.row)]
        for result in audit.results
        if result.gap_interval and result.gap_interval[0] > 0
        for example in result.examples[:1]
    ]
    return tables.Grid("Replies behind the gaps", "", ["Group", "System", "Score", "Reply", "Row"], rows[:20], 4)
