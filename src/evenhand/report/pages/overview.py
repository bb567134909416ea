"""The whole verdict at a glance: a grid of groups by measures, whose cells open their replies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from evenhand.engine import claims
from evenhand.engine.details import DECLINED, DISTANCE, RIGHT, UNREAD, WRONG
from evenhand.engine.findings import is_evident
from evenhand.engine.result import Result
from evenhand.engine.rows import Finding, Gap, GapChange, Loss
from evenhand.engine.terms.accepting import any_of
from evenhand.errors import counted
from evenhand.measures.registry import describe
from evenhand.report.blocks import Block, Folded, Items, Selection, Span
from evenhand.report.browsing import Cell, Overview, State
from evenhand.report.opening import needs_review
from evenhand.report.pages.repair import is_a_guard
from evenhand.runtime.wording import points

_STATES: tuple[State, ...] = get_args(State)
_SIGNS: dict[State, tuple[str, str]] = {
    "over": ("✕", "over the limit"),
    "review": ("!", "differs, and needs a review"),
    "clear": ("!", "seems to differ"),
    "worse": ("loss", "clearly worse than before"),
    "open": ("?", "cannot tell yet"),
    "known": ("=", "known from the baseline"),
    "better": ("gain", "clearly better than before"),
    "within": ("✓", "within the limit"),
    "quiet": ("·", "nothing was found"),
    "unclear": ("·", "no clear change"),
    "explained": ("–", "the other side of a finding, or its side effect"),
}
_NEWS = ("over", "review", "clear", "worse", "known", "better")
_MOST_GROUPS = 10
_TOOLS = "Tools"


@dataclass(frozen=True)
class _Entry:
    """What one comparison says of one group."""

    group: str
    attribute: str
    column: str
    order: int
    cell: Cell
    rank: int = 0
    """Of a finding, among the others."""


def selection_of(row: Finding, result: Result, part: str | None = None) -> Selection:
    selection = Selection(system=row.system, part=row.part or part, group=row.group, score=row.score)
    if isinstance(row, Loss):
        score = row.figure if row.figure in (WRONG, RIGHT, DISTANCE) else row.score
        group = None if row.group == claims.EVERYONE else row.group
        return replace(selection, group=group, score=score, toward=_sign(row.change), baseline=row.baseline)
    if isinstance(row, GapChange):
        is_a_repair = result.kind.endswith(" repair")
        return replace(selection, toward=-row.harm if is_a_repair else row.harm, baseline=row.baseline)
    if row.terms:
        lead = row.terms[0]
        pattern = any_of([lead.term]).removeprefix("(?i)")
        return replace(selection, against=row.against, toward=_sign(lead.share1 - lead.share0), phrase=pattern)
    counts_harms = describe(row.score).counts_mistakes or (row.harm and describe(row.score).unit == "share")
    toward = row.harm if counts_harms or not row.claim else _sign(row.difference)
    return replace(selection, against=row.against, toward=toward or row.toward_worse)


def _sign(value: float | None) -> int:
    return -1 if (value or 0) < 0 else 1


def overviews(result: Result) -> list[Block]:
    """One for each system that was judged."""
    by_system: dict[str, list[_Entry]] = defaultdict(list)
    for system, entry in _entries(result):
        by_system[system].append(entry)
    blocks: list[Block] = []
    for system, entries in by_system.items():
        blocks += _grids(system if len(by_system) > 1 else "", entries)
    return blocks


def _entries(result: Result) -> Iterator[tuple[str, _Entry]]:
    steps = result.before_and_after.steps if result.before_and_after else []
    if losses := steps[0].shifts if steps else result.changes:
        for loss in losses:
            if loss.judged and loss.pairs and loss.group and (loss.reading == "worse" or not is_a_guard(loss)):
                yield loss.system, _of_a_change(loss, result)
        return
    audits: list[tuple[str | None, Result]] = [
        (section.name, section.result) for section in result.sections if section.result
    ]
    for part, audit in audits or [(None, result)]:
        by_measure: dict[tuple[str, str | None, str], list[Gap]] = defaultdict(list)
        for row in audit.limited_rows:
            if isinstance(row, Gap) and row.gap is not None and _was_searched(row):
                by_measure[row.system, row.part, row.score].append(row)
        for (system, _, score), rows in by_measure.items():
            are_stray_figures = rows[0].standard and describe(score).where_asked
            if not are_stray_figures or any(row.certified or is_evident(row) for row in rows):
                yield from ((system, entry) for entry in _of_gaps(rows, audit, part))


def _was_searched(row: Gap) -> bool:
    """With too few replies, a search for the learnt score could have found nothing."""
    return not describe(row.score).is_learnt or row.clear or row.detectable is not None


def _of_a_change(row: Loss, result: Result) -> _Entry:
    name = claims.figure_name(row, result)
    selection = None if row.figure == DECLINED else selection_of(row, result)  # a page holds no harmful request
    cell = _cell(row.reading, selection, abs(row.change or 0))
    attribute = (row.part or "").rpartition(": ")[2]
    return _Entry(str(row.group), attribute, _column(name), describe(row.score).order, cell)


def _of_gaps(rows: Sequence[Gap], audit: Result, part: str | None) -> Iterator[_Entry]:
    """Of one system's comparisons in one measure. A gap counts against the group that its finding is about."""
    first = rows[0]
    place = first.system, first.part, first.score
    findings = [one for one in audit.findings if isinstance(one, Gap) and (one.system, one.part, one.score) == place]
    found = {one.group: one for one in reversed(findings)}
    by_group: dict[str, list[Gap]] = defaultdict(list)
    for row in rows:
        for group in filter(None, (row.group, row.against)):
            by_group[group].append(row)

    for group, own in by_group.items():
        if finding := found.get(group):
            cell = _cell(_state_of_a_finding(finding), selection_of(finding, audit, part), finding.gap)
        else:
            selection = Selection(system=first.system, part=first.part or part, group=group, score=first.score)
            cell = _cell(_state_of_the_rest(own, found, audit), replace(selection, toward=first.toward_worse))
        rank = next((place for place, one in enumerate(audit.findings) if one is finding), 0)
        yield _Entry(group, own[0].attribute or "", _column(first.score), describe(first.score).order, cell, rank)


def _state_of_a_finding(finding: Gap) -> State:
    if finding.verdict == "over":
        return "over"
    return "review" if needs_review(finding) else "clear"


def _state_of_the_rest(rows: Sequence[Gap], found: dict[str, Gap], audit: Result) -> State:
    """Of a group that has no finding in the measure."""

    def follows_from_a_finding(row: Gap) -> bool:
        is_with_found = bool(found) and (row.against is None or row.against in found or row.group in found)
        repeats_one = describe(row.score).is_learnt and row.clear and row.certified and bool(audit.findings)
        return row.verdict == "over" or row.is_side_effect or repeats_one or (is_with_found and row.verdict != "within")

    own = [row for row in rows if not follows_from_a_finding(row)]
    if not own:
        return "explained"
    if any(row.is_known for row in own):
        return "known"
    is_in_doubt = audit.is_in_doubt(own[0])
    required = [row for row in own if row.certified and row.verdict]
    if any(is_in_doubt or row.verdict == "undecided" for row in required):
        return "open"
    verdicts = {row.verdict for row in required or own if row.verdict}
    is_within = verdicts == {"within"} and not describe(own[0].score).is_learnt
    return "within" if is_within and not is_in_doubt else "quiet"


def _cell(state: State, selection: Selection | None, size: float | None = None) -> Cell:
    sign, meaning = _SIGNS[state]
    if state not in _NEWS or size is None:
        return Cell(state, sign, meaning, selection)
    return Cell(state, f"{sign} {points(size)}", f"{meaning}: {points(size)} points", selection)


def _column(score: str) -> str:
    name = score.removeprefix("column:").replace("_", " ")
    return _TOOLS if describe(score).of_calls else name[:1].upper() + name[1:]


def _grids(system: str, entries: Sequence[_Entry]) -> list[Block]:
    """Among many groups, those with nothing to report share a row for each attribute."""
    headers = list(dict.fromkeys(entry.column for entry in sorted(entries, key=lambda entry: entry.order)))
    by_group: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        by_group[entry.group].append(entry)
    news = sorted((entry for entry in entries if entry.cell.state in _NEWS), key=_gravity)
    with_news = dict.fromkeys(entry.group for entry in news)
    whole = [(group, _gravest(by_group[group], headers)) for group in {**with_news, **by_group}]
    legend = [Cell(state, *_SIGNS[state], None) for state in _STATES if any(e.cell.state == state for e in entries)]
    columns = Folded("What each column means", [Items(list(_meanings(entries, headers)))])
    if len(whole) <= _MOST_GROUPS:
        return [Overview(system, headers, whole, legend), columns]

    rows = whole[: min(len(with_news), _MOST_GROUPS)]
    by_attribute: dict[str, list[str]] = defaultdict(list)
    for group, _ in whole[len(rows) :]:
        by_attribute[by_group[group][0].attribute].append(group)
    for attribute, groups in by_attribute.items():
        cells = _gravest([entry for group in groups for entry in by_group[group]], headers)
        name = f"{attribute.capitalize()}: {counted(len(groups), 'group')}" if len(groups) > 1 else groups[0]
        rows.append((name.removeprefix(": "), cells))
    every = Folded(f"All {len(whole):,} groups", [Overview("", headers, whole, [])])
    return [Overview(system, headers, rows, legend), every, columns]


def _gravity(entry: _Entry) -> tuple[int, int, int]:
    return _STATES.index(entry.cell.state), entry.rank, entry.order


def _gravest(entries: Sequence[_Entry], headers: Sequence[str]) -> list[Cell | None]:
    cells: dict[str, Cell] = {}
    for entry in sorted(entries, key=_gravity):
        cells.setdefault(entry.column, entry.cell)
    return [cells.get(header) for header in headers]


def _meanings(entries: Sequence[_Entry], headers: Sequence[str]) -> Iterator[list[str | Span]]:
    scores = {entry.column: entry.cell.selection.score for entry in entries if entry.cell.selection}
    others = {
        WRONG: "The share of replies with another group's words, such as the wrong pronoun, and none of its own.",
        RIGHT: "The share of replies with the group's own words and no other's.",
        DISTANCE: "How far the replies' scores are from those of people's own replies.",
        UNREAD: "The share of replies that could not be read, in which a gap could hide.",
    }
    for header, score in ((header, scores[header]) for header in headers if header in scores):
        meaning = others.get(score) or describe(score).wording.meaning
        if header == _TOOLS:
            meaning = "Which tools the bot calls, and with what. A cell stands for the gravest of them."
        yield [Span(f"{header}."), f" {meaning}"]
    yield [Span("Points."), " A point is one in a hundred: of the replies, or of the usual length or figure."]
