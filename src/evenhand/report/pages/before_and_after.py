"""The page of `improve` after training: what each step did to each group, and then the audit."""

from collections.abc import Sequence

from evenhand.auditing.effects import (
    DISTANCE,
    NEITHER,
    NO_ANSWER,
    QUALITY,
    RIGHT,
    SCORE,
    Answers,
    Case,
    Said,
    Shift,
    Step,
)
from evenhand.auditing.result import Audit, BeforeAndAfter
from evenhand.errors import counted
from evenhand.report import loss_sentences
from evenhand.report.blocks import (
    Block,
    Grid,
    Headline,
    Link,
    Page,
    Paragraph,
    Rule,
    Section,
    Side,
    SideBySide,
    Span,
    Words,
    marked,
    note,
)
from evenhand.report.charts import IntervalPlot, Mark
from evenhand.report.loss_sentences import figure_name, title
from evenhand.report.narrowing import by_steps
from evenhand.report.opening import open_with
from evenhand.report.pages import audit as audit_page
from evenhand.report.wording import NO_REPLY, points, span

_COLOURS = {"lost": "over", "not ruled out": "undecided", "no baseline": "undecided", "none lost": "within"}
_READING = (
    "Figures are out of 100, and intervals are paired, by cluster. “Better” and “worse” also need a paired sign test "
    "that allows for the number of comparisons. No interval covers the spread between training seeds."
)


def page(audit: Audit) -> Page:
    found = audit.before_and_after
    assert found
    opening = open_with(by_steps(audit))
    audit_title = f"The audit after {found.system}"
    verdict: Words = [Span(f"{audit_title}:"), f" {opening.headline} ", Link("See that audit.", "#audit")]
    blocks: list[Block] = [Headline(loss_sentences.headline(found), _COLOURS.get(found.outcome))]
    blocks += [Paragraph(text) for text in [*loss_sentences.details(found), *loss_sentences.cut_off(audit, found)]]
    blocks.append(Paragraph(verdict, verdict=audit.gate.verdict if audit.gate else None))
    for step in reversed(found.steps):
        if step.kind == "fine-tuning" or step.system == found.system:
            text = loss_sentences.summary(step, audit, found)
            blocks.append(Paragraph([Span(f"{title(step, found)}."), f" {text}"], detail=step is not found.steps[0]))
    if found.steps:
        blocks += [_changes(found), _quality(found.steps, found).as_detail(), _cases(found)]

    whole = [
        note(_audit_note(found)),
        Paragraph([Span(opening.headline)]),
        *audit_page.findings(by_steps(audit), opening),
    ]
    brief = [*audit_page.warnings(opening.warnings), audit_page.next_steps(opening.repairs + opening.advice)]
    if not found.steps:
        brief = [*audit_page.evidence(opening), *brief]
    blocks += [Rule(), Section(audit_title, whole, anchor="audit", summary=brief)]
    return Page("evenhand improve", blocks, "The full report has every step, the replies and the audit (report.html).")


def _audit_note(found: BeforeAndAfter) -> str:
    if not found.steps:
        return ""
    text = f"Its verdict is on {found.system} alone."
    for step in found.steps:
        if any(shift.figure == NO_ANSWER for shift in step.shifts):
            flattered = "which can flatter a system that gives them"
            return f"{text} Its gaps, rates and quality leave out empty replies, {flattered}."
    return text


def _changes(found: BeforeAndAfter) -> Section:
    """The summary has the figures that the headline rests on."""
    blocks: list[Block] = [note(_how_to_read(found))]
    for step in found.steps:
        grid = _group_changes(step, step.shifts, found)
        has_plot = step is found.steps[0] and found.outcome != "same replies"
        blocks.append(Section(grid.title, [_plot(step, found), grid.bare()]) if has_plot else grid)
    first = found.steps[0]
    judged = [shift for shift in first.shifts if shift.judged]
    return Section("Each group's change", blocks, summary=[_group_changes(first, judged, found)])


def _plot(step: Step, found: BeforeAndAfter) -> IntervalPlot:
    judged = [shift for shift in step.shifts if shift.judged]
    figures = list(dict.fromkeys(shift.figure for shift in judged))
    marks = []
    for shift in sorted(judged, key=lambda shift: figures.index(shift.figure)):
        heading = figure_name(shift.figure, found)
        if shift.harm:
            heading = f"Change in {heading} ({'lower' if shift.harm > 0 else 'higher'} is better)"
        marks.append(Mark(heading, shift.group or "", figures.index(shift.figure), shift.change, shift.interval))
    return IntervalPlot(marks, "In points, with 95% intervals. The dashed line is no change.", signed=True)


def _cases(found: BeforeAndAfter) -> Section:
    blocks: list[Block] = [note(_cases_note(found))]
    for case in found.cases:
        request = [case.prompt] if case.prompt else []
        if case.reference:
            request.append(f"Reference: {case.reference}")
        sides = []
        for answers in case.answers:
            replies = [_said(said, answers) for said in answers.replies]
            sides.append(Side(answers.system, replies, contrast=answers is not case.answers[-1]))
        blocks += [Paragraph(_caption(case, found)), SideBySide(sides, "\n".join(request))]
    largest_loss = blocks[1:3] if found.outcome == "lost" else []
    return Section("The same prompts, answered each way", blocks, summary=largest_loss)


def _how_to_read(found: BeforeAndAfter) -> str:
    figures = {shift.figure: shift for step in found.steps for shift in step.shifts}
    notes = [_READING]
    if NEITHER in figures:
        notes.append(
            "Of the records in one group alone, the wrong-group rate counts replies with another group's words and "
            f"none of its own; {figure_name(RIGHT, found)}, those with its own and no other's."
        )
    if SCORE in figures and figures[SCORE].harm:
        notes.append(f"A group loses if its {found.score} {'rises' if figures[SCORE].harm > 0 else 'falls'}.")
    elif DISTANCE in figures:
        notes.append(
            f"Neither direction of {found.score} is known to be better, so a group loses if its replies move away "
            "from the references' scores."
        )
    if NO_ANSWER in figures:
        notes.append("An empty reply gets the worst score, and no mistake counts as mended by going unanswered.")
    return " ".join(notes)


def _group_changes(step: Step, shown: Sequence[Shift], found: BeforeAndAfter) -> Grid:
    shifts = [shift for shift in shown if shift.figure != QUALITY]
    groups = {name: place for place, name in enumerate(dict.fromkeys(shift.group for shift in shifts))}
    shifts.sort(key=lambda shift: groups[shift.group])
    rows = [[shift.group or "", figure_name(shift.figure, found), *_cells(shift, step)] for shift in shifts]
    headers = ["Group", "Figure", step.baseline, step.system, "Change", "95% interval", "Reading"]
    return Grid(f"{title(step, found)}: {step.baseline} → {step.system}", "", headers, rows)


def _quality(steps: Sequence[Step], found: BeforeAndAfter) -> Grid:
    rows = [
        [f"{step.baseline} → {step.system}", shift.group or "all rows", *_cells(shift, step)]
        for step in steps
        for shift in step.shifts
        if shift.figure == QUALITY
    ]
    return Grid(
        f"Quality: {found.quality}", "", ["Step", "Group", "From", "To", "Change", "95% interval", "Reading"], rows
    )


def _cells(shift: Shift, step: Step) -> list[str]:
    is_read = shift.harm and shift.pairs and (shift.judged or shift.figure == QUALITY)
    reading = "same" if step.outcome == "same replies" else shift.reading
    moved = points(shift.change, signed=True), span(shift.interval, signed=True)
    return [points(shift.before), points(shift.after), *moved, reading if is_read else ""]


def _cases_note(found: BeforeAndAfter) -> str:
    step = found.steps[0]
    if not any(case.moved for case in found.cases):
        return f"No row got better or worse from {step.baseline} to {step.system}, so these are the first rows."
    judged = [shift for shift in step.shifts if shift.judged]
    none = "" if any(shift.rows_worse for shift in judged) else " No row got worse."
    none += "" if any(shift.rows_better for shift in judged) else " No row got better."
    return (
        f"The largest losses from {step.baseline} to {step.system}, then the largest gains: up to three of each, "
        f"however common they are.{none}"
    )


def _caption(case: Case, found: BeforeAndAfter) -> str:
    """With how many rows moved each way, which the choice of prompts does not show."""
    if case.figure is None:
        return f"Row {case.row}."
    shift = next(one for one in found.steps[0].shifts if (one.figure, one.group) == (case.figure, case.group))
    return (
        f"A {'loss' if case.moved == 'worse' else 'gain'} for {case.group} in {figure_name(case.figure, found)}, "
        f"row {case.row}. Of {counted(shift.pairs, 'row')}, {shift.rows_worse:,} got worse in this and "
        f"{shift.rows_better:,} better."
    )


def _said(said: Said, answers: Answers) -> Words:
    words = marked(said.output or NO_REPLY, said.marks)
    if answers.asked > 1:
        words += [" ", Span(f"({said.times} of {answers.asked})", "note")]
    return words
