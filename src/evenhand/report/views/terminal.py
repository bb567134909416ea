"""A page's summary, for a terminal of 80 columns. Users' text goes in as `Text`, so it is never read as markup."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand.report.blocks import (
    Block,
    Columns,
    Grid,
    Headline,
    Items,
    Link,
    Page,
    Paragraph,
    Replies,
    Section,
    SideBySide,
    Span,
    Words,
    pieces,
    plain,
)
from evenhand.report.wording import NO_REPLY, printable

WIDTH = 80
MOST_LINES = 40
_SHORTEST_EXCERPT = 40
_WORDS_BEFORE = 3
_PARAGRAPH_STYLES = {"note": "dim", "warning": "yellow", "banner": "bold yellow"}


@dataclass(frozen=True)
class _Room:
    """How much of each block is shown. None is no limit."""

    rows: int | None = None
    """Of a table or a list. It also limits the number of tables and of warnings."""
    lines: int | None = None
    """Of a paragraph."""
    note_lines: int | None = None
    table_notes: bool = False


# The summary takes the first of these that fits the screen. Notes and tables give way before sentences do.
_ROOMS = (
    _Room(table_notes=True),
    _Room(),
    *(_Room(rows, note_lines=3) for rows in (12, 8, 6, 4, 3)),
    *(_Room(3, lines, note_lines=2) for lines in (6, 4, 3)),
    _Room(2, 2, note_lines=1),
    _Room(1, 1, note_lines=1),
)


def to_terminal(page: Page) -> RenderableType:
    blocks = _summary(page.blocks)
    rest = [_line(page.rest, "dim")] if page.rest else []
    for room in _ROOMS:
        view = Group(*_views(blocks, room), *rest)
        if not page.one_screen or as_text(view).count("\n") <= MOST_LINES:
            return view
    shown = as_text(Group(*_views(blocks, _ROOMS[-1]))).splitlines()[: MOST_LINES - 3]
    return Group(*map(_line, shown), _line("..."), *rest)


def as_text(view: object) -> str:
    text = io.StringIO()
    Console(file=text, width=WIDTH, force_jupyter=False).print(view)
    return text.getvalue()


def _summary(blocks: Sequence[Block]) -> list[Block]:
    """The blocks that are no detail, in one flat list. A section's title becomes a headline."""
    found: list[Block] = []
    for block in blocks:
        if block.detail:
            continue
        if isinstance(block, Columns):
            found += _summary(block.sections)
        elif isinstance(block, Section) and block.summary is not None:
            found += _summary(block.summary)
        elif isinstance(block, Section):
            inside = _summary(block.blocks)
            if inside and block.title:
                found += [Paragraph(""), Headline(block.title)]
            found += inside
        elif _has_text(block):
            found.append(block)
    return found


def _has_text(block: Block) -> bool:
    if isinstance(block, Grid):
        return bool(block.rows)
    return isinstance(block, Headline | Paragraph | Items | Replies | SideBySide)


def _views(blocks: Sequence[Block], room: _Room) -> list[RenderableType]:
    if room.rows is not None:
        blocks = _thinned(blocks, _is_warning, max(room.rows, 3), "warnings")
        blocks = _thinned(blocks, lambda block: isinstance(block, Grid), max(room.rows, 2), "tables")
    views: list[RenderableType] = []
    for block in blocks:
        views += _view(block, room)
    return views


def _is_warning(block: Block) -> bool:
    return isinstance(block, Paragraph) and block.style == "warning"


def _thinned(blocks: Sequence[Block], is_of_kind: Callable[[Block], bool], most: int, name: str) -> list[Block]:
    """Keeps the first few blocks of one kind, and says how many more there are."""
    places = [place for place, block in enumerate(blocks) if is_of_kind(block)]
    dropped = places[most:]
    kept = [block for place, block in enumerate(blocks) if place not in dropped]
    if dropped:
        kept.insert(dropped[0], Paragraph(f"... and more {name}: {len(places):,} in all.", "note"))
    return kept


def _view(block: Block, room: _Room) -> list[RenderableType]:
    match block:
        case Headline():
            return [_paragraph(block.text, "bold", room.lines and max(room.lines, 5))]
        case Paragraph():
            label = "Warning: " if block.style == "warning" else ""
            lines = room.note_lines if block.style == "note" else room.lines
            return [_paragraph([label, *pieces(block.text)], _PARAGRAPH_STYLES.get(block.style, ""), lines)]
        case Items():
            return _items(block, room)
        case Grid():
            return _table(block, room)
        case Replies():
            return [_excerpt(reply.label, _from_first_mark(reply.text)) for reply in block.replies[: room.rows]]
        case SideBySide():
            return _sides(block)
    return []


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def _paragraph(words: Words, style: str, most_lines: int | None) -> Text:
    text = Text(style=style)
    for piece in pieces(words):
        if isinstance(piece, str):
            text.append(printable(piece))
        elif isinstance(piece, Span):
            text.append(printable(piece.text), "bold" if piece.style == "strong" else "")
        elif isinstance(piece, Link) and piece.strong:  # any other link is an invitation to click
            text.append(printable(piece.text), "bold")
    text.rstrip()
    if most_lines is None:
        return text
    lines = text.wrap(Console(width=WIDTH), WIDTH)
    if len(lines) <= most_lines:
        return text
    kept = lines[:most_lines]
    kept[-1].truncate(WIDTH - 4)
    kept[-1].append(" ...")
    return Text("\n").join(kept)


def _items(block: Items, room: _Room) -> list[RenderableType]:
    views: list[RenderableType] = []
    for number, item in enumerate(block.items[: room.rows], 1):
        bullet = f"{number}. " if block.ordered else "- "
        views.append(_paragraph([bullet, *pieces(item)], _PARAGRAPH_STYLES.get(block.style, ""), room.lines))
    return views + _more(len(block.items), room)


def _more(count: int, room: _Room) -> list[RenderableType]:
    if room.rows is None or count <= room.rows:
        return []
    return [_line(f"... and {count - room.rows:,} more", "dim")]


def _table(grid: Grid, room: _Room) -> list[RenderableType]:
    rows = grid.rows[: room.rows]
    if room.rows is not None:
        rows = [[_shortened(cell, _SHORTEST_EXCERPT) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    widths = [max(map(len, column)) for column in zip(grid.headers, *rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > WIDTH:
        table.padding = (0, 0, 0, 0)
    for index, header in enumerate(grid.headers):
        named = index < grid.text_columns
        table.add_column(_line(header), justify="left" if named else "right", no_wrap=not named, overflow="fold")
    for row in rows:
        table.add_row(*map(_line, row))
    views: list[RenderableType] = [_line("")]
    if grid.title:
        views.append(_line(grid.title, "bold"))
    if grid.note and room.table_notes:
        views.append(_line(grid.note, "dim"))
    return [*views, table, *_more(len(grid.rows), room)]


def _sides(block: SideBySide) -> list[RenderableType]:
    """Each side's first reply, from just before where they part."""
    replies = [plain(side.replies[0]).split() if side.replies else [] for side in block.sides]
    alike = 0
    for column in zip(*replies, strict=False):
        if len(set(column)) > 1:
            break
        alike += 1
    views: list[RenderableType] = [_excerpt("Prompt", block.request)] if block.request else []
    for side, words in zip(block.sides, replies, strict=True):
        text = " ".join(words)
        if alike > 2 * _WORDS_BEFORE:
            text = "..." + " ".join(words[alike - _WORDS_BEFORE :])
        views.append(_excerpt(side.name, text))
    return views


def _from_first_mark(words: Words) -> str:
    before = 0
    for piece in pieces(words):
        if isinstance(piece, Span) and piece.style == "mark":
            start = before - _SHORTEST_EXCERPT * 3 // 4
            return "..." + plain(words)[start:] if start > 0 else plain(words)
        before += len(plain([piece]))
    return plain(words)


def _excerpt(label: str, text: str) -> Text:
    """One line, or two if the label is long."""
    start = f"  {_shortened(label, WIDTH - 3)}: " if label else "  "
    width = WIDTH - len(start) - 2
    if width < _SHORTEST_EXCERPT:
        start, width = f"{start.rstrip()}\n    ", WIDTH - 6
    text = _shortened(text, width)
    return _line(start + (f"“{text}”" if text and text != NO_REPLY else NO_REPLY), "cyan")


def _shortened(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
