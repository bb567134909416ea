"""Tables for a terminal of 80 columns. Users' text goes in as `Text`, so it is never read as markup."""

import io

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand.report import tables, wording

_REPLY_WIDTH = 62
_STEPS = 2


def line(text: str, style: str = "") -> Text:
    return Text(wording.printable(text), style=style)


def as_text(view: object) -> str:
    text = io.StringIO()
    Console(file=text, width=80, force_jupyter=False).print(view)
    return text.getvalue()


def grid_view(grid: tables.Grid, *, titled: bool = True) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    widths = [max(map(len, column)) for column in zip(grid.headers, *grid.rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > 80:
        table.padding = (0, 0, 0, 0)
    for index, header in enumerate(grid.headers):
        named = index < grid.text_columns
        table.add_column(line(header), justify="left" if named else "right", no_wrap=not named, overflow="fold")
    for row in grid.rows:
        table.add_row(*map(line, row))
    if not titled:
        return Group(line(""), table, line(""))
    note = [line(grid.note, "dim")] if grid.note else []
    return Group(line(""), line(grid.title, "bold"), *note, table)
