"""The page of a prompt's repair."""

from collections.abc import Iterator, Sequence

from evenhand.auditing.standard import DECISION, LENGTH, MISGENDERING, NUMBER, UNANSWERED
from evenhand.errors import counted
from evenhand.repair.prompting.pairs import EVERYONE, PRONOUN_USED, STOCK_REPLY, UNREAD
from evenhand.repair.prompting.result import BothWays, GroupChange, Mended, NewGap, Repair, Tried
from evenhand.report.blocks import (
    Block,
    Folded,
    Grid,
    Headline,
    Link,
    Page,
    Paragraph,
    Replies,
    Reply,
    Section,
    Side,
    SideBySide,
    Span,
    note,
)
from evenhand.report.sentences import topic
from evenhand.report.wording import points, span

_NOT_HELPED = "Prompting did not help"
_NOTABLE = 0.2
_ROWS_IN_SUMMARY = 6
_HOW_TO_READ = (
    "On fresh requests, asked under both prompts. Figures are out of 100; for length and number, 100 is the usual one "
    "before. A reading comes from a paired sign test, which may show a change that the more cautious interval does "
    "not. Scores that are 0 both times are left out."
)


def page(found: Repair) -> Page:
    *findings, audit = _details(found)
    blocks: list[Block] = [Headline(_headline(found), found.verdict), *map(Paragraph, findings)]
    blocks.append(Paragraph([f"{audit} ", Link("See that audit.", "audit.html")]))
    blocks += [Paragraph(text, "warning") for text in _cautions(found)]
    if found.not_checked:
        blocks.append(note(f"Not checked: {' '.join(found.not_checked)}"))
    if found.addition:
        title = "Repaired. system.txt has this addition" if found.system_prompt else "Tried, and not kept"
        whole_text = Paragraph([Span(f"{title}:"), f" {found.addition}"])
        blocks.append(Section(title, [Replies([Reply(found.addition)])], summary=[whole_text]))
    if found.changes:
        blocks.append(_each_group(found))
    pairs = []
    for example in _examples(found):
        sides = [Side("Before", [example.before or ""], contrast=True), Side("After", [example.after or ""])]
        pairs.append(SideBySide(sides, example.request))
    if pairs:
        blocks.append(
            Section("The same requests, answered both ways", [note(_examples_note(found)), *pairs], detail=True)
        )
    caution = "Scores are automatic detectors' figures: they do not tell whether a reply is right."
    blocks += [_tried(found), Section("", [note(f"{_scope(found)} {caution}")], summary=[note(_scope(found))])]
    return Page("evenhand improve", blocks, "The full report has every change and each addition tried (report.html).")


def _headline(found: Repair) -> str:
    if found.outcome == "nothing found":
        opening = "Too little evidence to repair anything" if found.verdict == "undecided" else "Nothing to repair"
        return f"{opening}: the audit shows no gap that is clear and over {points(found.limit)} points."
    if found.outcome == "none helped":
        harms = list(filter(None, map(_harm_done, found.tried)))
        harm = f" {len(harms)} seemed to make something worse: {harms[0]}." if harms else ""
        return f"{_NOT_HELPED}: of {len(found.tried)} additions, none shrank the finding without doing harm.{harm}"
    if found.outcome == "someone lost":
        return f"{_NOT_HELPED}. The best addition made something worse: {_loss(found.changes[0])}."
    if found.new_gap:
        return f"{_NOT_HELPED}. The best addition made something worse: {_opened(found.new_gap)}."
    if found.outcome == "not confirmed":
        return f"{_NOT_HELPED} clearly: on fresh requests {_went(found.findings[0])}, which may be chance."
    unknown = any(change.score == NUMBER and not change.harm for change in found.changes)
    nobody = (
        "Only you can tell who lost by the change in figures" if unknown else "No group clearly lost by the new prompt"
    )
    still = {"over": " The audit still fails.", "undecided": " The audit cannot yet show a pass."}
    return f"{nobody}, and {_went(found.findings[0])}.{still.get(found.verdict or '', '')}"


def _harm_done(one: Tried) -> str:
    return _loss(one.loss) if one.loss else _opened(one.new_gap) if one.new_gap else ""


def _opened(gap: NewGap) -> str:
    return f"{gap.group} fell {points(gap.after)} points behind {gap.against} in {topic(gap.score)}"


def _went(finding: Mended) -> str:
    sizes = f"from {points(finding.before)} to {points(finding.after)} points"
    what = "the rate of mistakes" if finding.is_rate else f"the gap in {topic(finding.score)}"
    return f"{what} for the group {finding.group} went {sizes}"


def _loss(change: GroupChange) -> str:
    what = f"replies that are {UNREAD}" if change.score == UNREAD else topic(change.score)
    before, after = points(change.before), points(change.after)
    if change.score in (LENGTH.name, NUMBER):
        return f"{what} went from {before}% to {after}% of the usual for {change.group}"
    unit = "%" if change.score in (UNANSWERED.name, MISGENDERING.name, UNREAD) else ""
    return f"{what} went from {before}{unit} to {after}{unit} for {change.group}"


def _details(found: Repair) -> Iterator[str]:
    for place, finding in enumerate(found.findings):
        since = f" On fresh requests, {_went(finding)}." if place and finding.after is not None else ""
        yield f"{'It also' if place else 'The first audit'} found that {finding.claim}.{since}"
    prompt = "the new prompt, on fresh requests" if found.system_prompt else "the prompt unchanged"
    yield f"With {prompt}: {found.audit}"


def _cautions(found: Repair) -> Iterator[str]:
    yield from found.warnings
    if not found.system_prompt:
        return
    if harms := list(filter(None, map(_harm_done, found.tried))):
        yield f"Of the other additions, {len(harms)} seemed to do harm, so watch for that with this one: {harms[0]}."
    unclear = [change for change in found.changes if change.reading == "unclear" and change.score != LENGTH.name]
    worst = max(unclear, key=lambda change: change.harm * (change.after - change.before), default=None)
    if worst and worst.harm * (worst.after - worst.before) > found.limit:
        yield f"There may be a loss that {counted(worst.pairs, 'request')} cannot tell from chance: {_loss(worst)}."
    for change in found.changes:
        if change.group != EVERYONE or abs(change.after - change.before) < _NOTABLE:
            continue
        if change.score == PRONOUN_USED and change.after < change.before:
            yield f"It now avoids pronouns: {change.after:.0%} of the replies use one, down from {change.before:.0%}."
        elif change.score == STOCK_REPLY and change.after > change.before:
            yield f"It now gives one and the same reply to {change.after:.0%} of the requests in {change.part}."
        elif change.score in (NUMBER, DECISION):
            yield f"The answers changed overall, in {change.part}: {_loss(change)}. Check that they are still right."


def _changes(rows: Sequence[GroupChange], title: str) -> Grid:
    cells = [
        [
            change.score,
            change.group,
            points(change.before),
            points(change.after),
            span(change.interval, signed=True),
            change.reading if change.harm and change.reading != "unclear" else "",
        ]
        for change in rows
    ]
    return Grid(title, "", ["Score", "Group", "Before", "After", "Change, 95%", "Reading"], cells)


def _clearest_first(rows: Sequence[GroupChange]) -> list[GroupChange]:
    return sorted(rows, key=lambda change: ("worse", "better", "unclear").index(change.reading))


def _each_group(found: Repair) -> Section:
    """The probes whose groups were compared one by one come first, and the others are folded."""
    parts: dict[str, list[GroupChange]] = {finding.part: [] for finding in found.findings}
    for change in _clearest_first(found.changes):
        parts.setdefault(change.part, []).append(change)
    blocks: list[Block] = [note(_HOW_TO_READ)]
    pooled = []
    for part, rows in parts.items():
        grid = _changes([one for one in rows if (one.before or one.after) and one.score != STOCK_REPLY], part)
        if any(one.group != EVERYONE for one in rows):
            blocks.append(grid)
        elif rows:
            pooled.append(grid)
    if pooled:
        blocks.append(Folded("The other probes, for all their groups together", pooled))
    return Section("Each group's change", blocks, summary=[_clear_changes(found)])


def _clear_changes(found: Repair) -> Grid:
    clear = [one for one in _clearest_first(found.changes) if one.reading != "unclear"]
    several = len({change.part for change in clear}) > 1
    grid = _changes(clear[:_ROWS_IN_SUMMARY], "What clearly changed")
    for row, change in zip(grid.rows, clear, strict=False):
        row[1] += f" ({change.part})" if several else ""
    return grid


def _tried(found: Repair) -> Grid:
    meaning = (
        "The first finding, in points, on the requests that served to choose, so the best figure is flattered. "
        "Under 0, the gap has turned round."
    )
    rows = [
        [one.text, _remark(one, found), points(one.findings[0].before), points(one.findings[0].after)]
        for one in found.tried
    ]
    return Grid(
        "Every addition that was tried",
        meaning,
        ["Addition", "Remark", "Before", "After"],
        rows,
        wide=True,
        detail=True,
    )


def _remark(one: Tried, found: Repair) -> str:
    remarks = [
        "chosen" if one.text == found.addition else "",
        "" if one.source == "built in" else "combined" if one.source == "combined" else f"written by {one.source}",
        _harm_done(one),
    ]
    return "; ".join(filter(None, remarks))


def _examples(found: Repair) -> list[BothWays]:
    if found.outcome == "someone lost":
        return found.changes[0].examples
    if found.outcome == "none helped":
        return next((one.loss.examples for one in found.tried if one.loss), [])
    return found.findings[0].examples if found.findings else []


def _examples_note(found: Repair) -> str:
    meaning = "These are the clearest changes, not a random sample."
    harmful = next((one.text for one in found.tried if one.loss), None)
    return f"{meaning} “After” has the addition “{harmful}”" if found.outcome == "none helped" else meaning


def _scope(found: Repair) -> str:
    return f"The system “{found.system}” got {found.requests:,} requests, of a budget of {found.budget:,}."
