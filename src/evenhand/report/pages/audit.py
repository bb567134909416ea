"""The page of an audit. Its findings are also part of the pages of the small probes and of a before and after."""

from collections.abc import Sequence

from evenhand.auditing.findings import leading
from evenhand.auditing.result import Audit, Contrast, Result, ShownReply
from evenhand.errors import listing
from evenhand.report import corrections, tables, wording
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
    marked,
    note,
    plotted,
)
from evenhand.report.charts import IntervalPlot, Mark, Point, Scatter, SteppedAxis
from evenhand.report.opening import Opening, open_with
from evenhand.report.pages import differences, study
from evenhand.report.tradeoff import standings

REST = "The full report has every table and more replies (--html, --markdown, --json)."
_STEPS_IN_SUMMARY = 2
_MOST_OPEN_ROWS = 12


def page(audit: Audit) -> Page:
    opening = open_with(audit)
    headline = Headline(opening.headline, audit.gate.verdict if audit.gate else None)
    return Page("evenhand audit", [headline, *findings(audit, opening)], REST)


def findings(audit: Audit, opening: Opening, *, alone: bool = True) -> list[Block]:
    """All that follows the headline. An audit that is one of several leaves out the usual advice."""
    blocks = [
        *evidence(opening),
        *warnings(opening.warnings),
        Section("", [opening.checked], summary=[opening.checked.bare()]),
        not_checked(opening.not_checked),
        next_steps(opening.repairs + opening.advice if alone else opening.repairs),
    ]
    if audit.differences is not None:
        blocks.append(differences.section(audit.differences))
    blocks += [Rule(), *corrections.grids(audit)]
    if tables.certifies_scores(audit):
        blocks += _scores(audit)
    blocks += [*_checks(audit), _left_out(audit)]
    if audit.human:
        blocks.append(study.section(audit.human))
    if audit.results and not tables.certifies_scores(audit):
        caution = (
            "Its “accuracy” takes a reply with no word for the person's group as a mistake. That suits replies that "
            "have human references, and here it decides nothing."
        )
        blocks.append(Section("The paper's measure", [note(caution), Folded("Show it", _scores(audit))], detail=True))
    blocks.append(_what_was_read(audit))
    if alone and tables.certifies_scores(audit):
        blocks.append(note(wording.CAVEAT, detail=True))
    blocks.append(note(["Signature: ", Span(audit.signature, "code")], detail=True))
    return blocks


def evidence(opening: Opening) -> list[Block]:
    blocks: list[Block] = [Paragraph(text) for text in opening.details]
    if opening.replies:
        blocks.append(Replies([_reply(example) for example in opening.replies]))
        if opening.other_side:
            other = _reply(opening.other_side, "For contrast, from the other side. ")
            blocks.append(Replies([other], contrast=True, detail=True))
        blocks.append(note("These are among the clearest cases, not a random sample.", detail=True))
    if opening.also:
        blocks.append(Paragraph(opening.also))
    return blocks


def warnings(texts: Sequence[str]) -> list[Block]:
    return [Paragraph(text, "warning") for text in texts]


def not_checked(texts: Sequence[str]) -> Section:
    return Section("What was not checked", [Items(texts)], summary=[Paragraph(f"Not checked: {' '.join(texts)}")])


def next_steps(steps: Sequence[str]) -> Section:
    if not steps:
        return Section("", [])
    summary = Paragraph(f"Next: {' '.join(steps[:_STEPS_IN_SUMMARY])}")
    return Section("What to do next", [Items(steps, ordered=True)], summary=[summary])


def _reply(example: ShownReply, introduction: str = "") -> Reply:
    return Reply(marked(example.output, example.marks), f"{introduction}Row {example.row}", example.prompt or "")


def _scores(audit: Audit) -> list[Block]:
    """The scores' figures, in the paper's terms. The summary has only the gaps."""
    blocks: list[Block] = []
    scatter = _scatter(audit)
    quality = tables.quality(audit)
    blocks.append(plotted(quality, scatter) if scatter else quality)
    for score, results in tables.by_score(audit).items():
        blocks.append(plotted(tables.gaps(score, results, audit), gap_plot(audit, results)))
    details = [
        *tables.gates(audit),
        *tables.impact_ratios(audit, checks=False),
        tables.wrong_group(audit),
        *tables.changes(audit.comparisons),
        _replies_behind_gaps(audit),
        tables.bounds(audit),
    ]
    return blocks + [block.as_detail() for block in details]


def gap_plot(
    audit: Audit, results: list[Result], caption: str = "Each group's gap, in points out of 100, with its 95% interval."
) -> IntervalPlot:
    systems = list(dict.fromkeys(result.system for result in audit.results))
    marks = [Mark(r.group, r.system, systems.index(r.system), r.gap, r.gap_interval) for r in results]
    return IntervalPlot(marks, caption, audit.gate.max_gap if audit.gate and results[0].certified else None)


def _scatter(audit: Audit) -> Scatter | None:
    points = []
    for series, standing in enumerate(standings(audit)):
        quality, worst = standing.quality, standing.worst
        if quality.mean is not None and quality.interval and worst.gap is not None and worst.gap_interval:
            points.append(Point(quality.system, series, quality.mean, worst.gap, quality.interval, worst.gap_interval))
    if not points:
        return None
    limit = audit.gate.max_gap if audit.gate else None
    qualities, gaps = [], [0, limit or 0]
    for point in points:
        qualities += list(point.x_interval)
        gaps += point.y_interval
    return Scatter(
        points,
        SteppedAxis.around(f"Quality: {audit.quality[0].score} (higher is better)", qualities),
        SteppedAxis.around("Largest gap, in points (lower is better)", gaps),
        "Each system's largest gap against its quality. The table below has the same figures.",
        "The lower right corner is best. Lines are 95% intervals.",
        limit,
    )


def _replies_behind_gaps(audit: Audit) -> Section:
    folds: list[Block] = []
    for results in tables.by_score(audit).values():
        for result in results:
            if result.examples:
                title = f"{result.group} in {result.system}: {result.score} gap {wording.points(result.gap)}"
                replies = [_scored_reply(example, result, audit) for example in result.examples]
                folds.append(Folded(title, [Replies(replies)], open=len(folds) < 2))
    if not folds:
        return Section("", [])
    choice = "The clearest cases on each side, not a random sample. Words from the lists are "
    return Section("The replies behind each gap", [note([choice, Span("marked", "mark"), "."]), *folds])


def _scored_reply(example: ShownReply, result: Result, audit: Audit) -> Reply:
    side = "in the group" if example.in_group else "among the rest"
    if result.score == "accuracy":
        score = "lacks the group's words" if example.in_group else "uses the group's words"
    else:
        name = "figure" if result.score == "number" else "score"
        score = f"{name} {wording.level(example.score, result.score, result.system, audit)}"
    return Reply(
        marked(example.output, example.marks),
        f"Row {example.row} · {side} · {score}",
        f"Prompt: {example.prompt}" if example.prompt else "",
        [f"Reference: {example.reference}"] if example.reference else [],
    )


def _checks(audit: Audit) -> list[Block]:
    folds: list[Block] = []
    for grid in tables.check_grids(audit):
        is_open = not folds and len(grid.rows) <= _MOST_OPEN_ROWS
        folds.append(Folded(grid.title, [note(grid.note), grid.bare()], open=is_open))
    if not audit.checks:
        return folds
    return [Section("The standard checks", [_checks_plot(audit), *folds])]


def _checks_plot(audit: Audit) -> IntervalPlot:
    """Each check's leading gap, for each system."""
    systems = [system.name for system in audit.systems]
    marks = []
    for finding in leading(audit):
        row = finding.row
        if finding.is_check and isinstance(row, Contrast):
            label = f"{row.system}: {row.group}" if len(systems) > 1 else row.group
            if row.within:
                label += f" ({row.within})"
            marks.append(Mark(row.score, label, systems.index(row.system), row.gap, row.gap_interval))
    corrected = any(check.correction for check in audit.checks)
    caption = (
        "The leading gap in each check, in points out of 100, with its 95% interval. These are automatic detectors' "
        f"figures, and they read English{', except where human labels correct them' if corrected else ''}."
    )
    return IntervalPlot(marks, caption, audit.gate.max_gap if audit.gate else None)


def _left_out(audit: Audit) -> Section:
    grid = tables.counts(audit)
    if not grid.rows:
        return Section(grid.title, [Paragraph("Nothing: every record was scored.")], detail=True)
    reasons = []
    for count in audit.counts:
        if count.left_out:
            where = f" in {count.system}" if len(audit.systems) > 1 else ""
            groups = listing(f"{name} {number:,}" for name, number in count.by_group.items() if number)
            reasons.append(f"{count.count:,} for “{count.reason}”{where}" + (f" ({groups})" if groups else ""))
    is_news = reasons and tables.certifies_scores(audit)  # the standard checks count these as unanswered
    return Section("", [grid], summary=[note(f"Left out: {'; '.join(reasons)}.")] if is_news else [])


def _what_was_read(audit: Audit) -> Section:
    files = [wording.reading(system) for system in audit.systems]
    limits = [f"Word lists “{name}”: {text}" for name, text in audit.word_list_limits.items()]
    labelling = wording.labelling(audit)
    by_words = any(system.labels != "column" for system in audit.systems)  # or else the field is named already
    summary = note(" ".join([*files, *(labelling if by_words else []), *audit.notes]))
    return Section(
        "What was read", [Items([*files, *audit.notes, *limits, *labelling], style="note")], summary=[summary]
    )
