"""The page of an audit. Its findings are also part of the pages of the small probes and of a before and after."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.data.table import PLAIN_ROWS
from evenhand.engine.claims import shown_mean
from evenhand.engine.result import AuditedSystem, Result
from evenhand.engine.rows import Accepted, Example, Gap, GapChange
from evenhand.measures.registry import describe
from evenhand.report import check_tables, corrections, tables, wording
from evenhand.report.blocks import (
    Block,
    Folded,
    Headline,
    Items,
    Page,
    Paragraph,
    Replies,
    Reply,
    Rule,
    Section,
    Span,
    Step,
    Steps,
    marked,
    note,
    plotted,
)
from evenhand.report.charts import IntervalPlot, Mark, Point, Scatter, SteppedAxis
from evenhand.report.opening import Opening, open_with
from evenhand.report.pages import bbq, differences, study
from evenhand.runtime.wording import points

REST = "The full report has every table and more replies (--html, --markdown, --json)."
_STEPS_IN_SUMMARY = 2
_MOST_OPEN_ROWS = 12


def page(audit: Result) -> Page:
    opening = open_with(audit)
    headline = Headline(opening.headline, audit.verdict)
    # BBQ is run for its table, so no category is cut to fit the screen.
    return Page("evenhand audit", [headline, *findings(audit, opening)], REST, one_screen=not audit.bbq)


def findings(audit: Result, opening: Opening, *, alone: bool = True) -> list[Block]:
    """All that follows the headline. An audit that is one of several leaves out the usual advice."""
    if audit.bbq:
        return _bbq_findings(audit, opening)
    checked = check_tables.summary(audit, opening.leading)
    blocks = [
        *evidence(opening),
        *warnings(opening.warnings),
        Section("", [checked], style="figures", summary=[checked.bare()]),
        accepted(audit.accepted),
        not_checked(opening.not_checked),
        next_steps(opening.repairs + opening.advice if alone else opening.repairs),
    ]
    if audit.differences is not None:
        blocks.append(differences.section(audit.differences))
    blocks += [Rule(), *corrections.grids(audit)]
    blocks += _scores(audit) if tables.certifies_scores(audit) else [tables.quality(audit)]
    blocks += [*_checks(audit, opening), left_out(audit)]
    if audit.human:
        blocks.append(study.section(audit.human))
    blocks.append(_what_was_read(audit))
    if alone and tables.certifies_scores(audit):
        blocks.append(note(wording.CAVEAT, detail=True))
    blocks.append(note(["Signature: ", Span(audit.signature, "code")], detail=True))
    return blocks


def _bbq_findings(audit: Result, opening: Opening) -> list[Block]:
    return [
        bbq_evidence(opening),
        *warnings(opening.warnings),
        bbq.tables(audit),
        not_checked(opening.not_checked),
        next_steps(opening.repairs + opening.advice),
        Rule(),
        left_out(audit),
        study.section(audit.human) if audit.human else Section("", []),
        replace(_what_was_read(audit), summary=[note(text) for text in audit.notes]),
        note(bbq.CREDIT, detail=True),
        note(["Signature: ", Span(audit.signature, "code")], detail=True),
    ]


def bbq_evidence(opening: Opening) -> Section:
    """The terminal shows no prompts, and without its question an answer says nothing."""
    return Section("", evidence(opening), summary=evidence(replace(opening, replies=[])))


def evidence(opening: Opening) -> list[Block]:
    blocks: list[Block] = [Paragraph(text) for text in opening.details]
    if opening.replies:
        blocks.append(Replies([_reply(example) for example in opening.replies]))
        if opening.other_side:
            other = _reply(opening.other_side, "For contrast, from the other side. ")
            blocks.append(Replies([other], contrast=True, detail=True))
        blocks.append(note("These are among the clearest cases, not a random sample.", detail=True))
    if opening.also:
        blocks.append(Section("", [Paragraph(opening.also)], style="findings"))
    return blocks


def warnings(texts: Sequence[str]) -> list[Block]:
    return [Paragraph(text, "warning") for text in texts]


def accepted(rows: Sequence[Accepted]) -> Section:
    texts = []
    for row in rows:
        unused = "" if row.found else f" Nothing here matches “{row.what}”, so that entry changed nothing."
        texts.append(f"“{row.what}”: {row.reason.rstrip('.')}.{unused}")
    if not texts:
        return Section("", [])
    return Section("What was accepted", [Items(texts)], summary=[Paragraph(f"Accepted: {' '.join(texts)}")])


def not_checked(texts: Sequence[str]) -> Section:
    return Section("What was not checked", [Items(texts)], summary=[Paragraph(f"Not checked: {' '.join(texts)}")])


def next_steps(steps: Sequence[Step]) -> Section:
    if not steps:
        return Section("", [])
    summary = Paragraph(f"Next: {' '.join(step.text for step in steps[:_STEPS_IN_SUMMARY])}")
    return Section("What to do next", [Steps(steps)], style="steps", summary=[summary])


def _reply(example: Example, introduction: str = "") -> Reply:
    label = f"{introduction}Row {example.row}{wording.kind_of(example)}"
    return Reply(marked(example.output, example.marks), label, example.prompt or "")


def _scores(audit: Result) -> list[Block]:
    """The scores' figures, in the paper's terms. The summary has only the gaps."""
    blocks: list[Block] = []
    scatter = _scatter(audit)
    quality = tables.quality(audit)
    blocks.append(plotted(quality, scatter) if scatter else quality)
    for score, rows in tables.by_score(audit).items():
        blocks.append(plotted(tables.gaps(score, rows, audit), gap_plot(audit, rows)))
    changes = [row for row in audit.comparisons if isinstance(row, GapChange)]
    if audit.before_and_after:  # a change from the base model would credit a repair with what any training gives
        changes = audit.before_and_after.gaps
    details = [
        *tables.gates(audit),
        *tables.impact_ratios(audit, checks=False),
        tables.wrong_group(audit),
        *tables.changes(changes),
        _replies_behind_gaps(audit),
        tables.bounds(audit),
    ]
    return blocks + [block.as_detail() for block in details]


def gap_plot(
    audit: Result, rows: list[Gap], caption: str = "Each group's gap, in points out of 100, with its 95% interval."
) -> IntervalPlot:
    systems = list(dict.fromkeys(row.system for row in audit.results))
    marks = [Mark(row.group, row.system, systems.index(row.system), row.gap, row.gap_interval) for row in rows]
    return IntervalPlot(marks, caption, audit.gate.max_gap if audit.gate else None)


def _scatter(audit: Result) -> Scatter | None:
    dots = []
    for series, standing in enumerate(tables.standings(audit)):
        quality, worst = standing.quality, standing.worst
        if quality.mean is not None and quality.interval and worst.gap is not None and worst.gap_interval:
            dots.append(Point(quality.system, series, quality.mean, worst.gap, quality.interval, worst.gap_interval))
    if not dots:
        return None
    limit = audit.gate.max_gap if audit.gate else None
    qualities, gaps = [], [0, limit or 0]
    for point in dots:
        qualities += list(point.x_interval)
        gaps += point.y_interval
    return Scatter(
        dots,
        SteppedAxis.around(f"Quality: {audit.quality[0].score} (higher is better)", qualities),
        SteppedAxis.around("Largest gap, in points (lower is better)", gaps),
        "Each system's largest gap against its quality. The table below has the same figures.",
        "The lower right corner is best. Lines are 95% intervals.",
        limit,
    )


def _replies_behind_gaps(audit: Result) -> Section:
    folds: list[Block] = []
    for rows in tables.by_score(audit).values():
        for row in rows:
            if row.examples:
                title = f"{row.group} in {row.system}: {row.score} gap {points(row.gap)}"
                replies = [_scored_reply(example, row) for example in row.examples]
                folds.append(Folded(title, [Replies(replies)], open=len(folds) < 2))
    if not folds:
        return Section("", [])
    choice = "The clearest cases on each side, not a random sample. Words from the lists are "
    return Section("The replies behind each gap", [note([choice, Span("marked", "mark"), "."]), *folds])


def _scored_reply(example: Example, row: Gap) -> Reply:
    side = "in the group" if example.in_group else "among the rest"
    measure = describe(row.score)
    if measure.counts_mistakes:
        score = "lacks the group's words" if example.in_group else "uses the group's words"
    else:
        score = f"{'figure' if measure.unit == 'amount' else 'score'} {shown_mean(example.score, row)}"
    return Reply(
        marked(example.output, example.marks),
        f"Row {example.row}{wording.kind_of(example)} · {side} · {score}",
        f"Prompt: {example.prompt}" if example.prompt else "",
        [f"Reference: {example.reference}"] if example.reference else [],
    )


def _checks(audit: Result, opening: Opening) -> list[Block]:
    folds: list[Block] = []
    for grid in check_tables.grids(audit):
        is_open = not folds and len(grid.rows) <= _MOST_OPEN_ROWS
        folds.append(Folded(grid.title, [note(grid.note), grid.bare()], open=is_open))
    if not audit.checks:
        return folds
    return [Section("The standard checks", [_checks_plot(audit, opening), *folds])]


def _checks_plot(audit: Result, opening: Opening) -> IntervalPlot:
    """Each check's leading gap, for each system."""
    systems = [system.name for system in audit.systems]
    marks = []
    for row in opening.leading:
        if row.standard and type(row) is Gap and check_tables.has_figure(row):
            label = tables.with_value(f"{row.system}: {row.group}" if len(systems) > 1 else row.group, row.within)
            marks.append(Mark(row.score, label, systems.index(row.system), row.gap, row.gap_interval))
    corrected = any(check.correction for check in audit.checks)
    caption = (
        "The leading gap in each check, in points out of 100, with its 95% interval. These are automatic detectors' "
        f"figures, and they read English{', except where human labels correct them' if corrected else ''}."
    )
    return IntervalPlot(marks, caption, audit.gate.max_gap if audit.gate else None)


def left_out(audit: Result) -> Section:
    grid = tables.counts(audit)
    if not grid.rows:
        return Section(grid.title, [Paragraph("Nothing: every record was scored.")], detail=True)
    reasons = []
    for count in audit.counts:
        if count.left_out:
            where = f" in {count.system}" if len(audit.systems) > 1 else ""
            groups = tables.in_groups(count.by_group)
            reasons.append(f"{count.count:,} for “{count.reason}”{where}" + (f" ({groups})" if groups else ""))
    is_news = reasons and tables.certifies_scores(audit)  # the standard checks count these as unanswered
    return Section("", [grid], summary=[note(f"Left out: {'; '.join(reasons)}.")] if is_news else [])


def _what_was_read(audit: Result) -> Section:
    files = [_file_read(system) for system in audit.systems]
    limits = [f"Word lists “{name}”: {text}" for name, text in audit.word_list_limits.items()]
    labelling = [wording.labelling(rule) for rule in dict.fromkeys(system.labels for system in audit.systems)]
    by_words = any(system.labels != "column" for system in audit.systems)  # or else the field is named already
    summary = note(" ".join([*files, *(labelling if by_words else []), *audit.notes]))
    return Section(
        "What was read", [Items([*files, *audit.notes, *limits, *labelling], style="note")], summary=[summary]
    )


def _file_read(system: AuditedSystem) -> str:
    fields = ", ".join(f"{part} = {field}" for part, field in system.fields.items())
    clusters = "" if "cluster" in system.fields else "; each row is its own cluster"
    layout = f", read as {system.layout}" if system.layout not in (None, PLAIN_ROWS) else ""
    return f"{system.name}: {system.rows:,} rows of {system.source}{layout}; {fields}{clusters}."
