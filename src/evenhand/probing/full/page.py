"""The page of the full probe."""

import math

from evenhand.auditing.standard import LENGTH, MISGENDERING, TONE, UNANSWERED
from evenhand.probing.full import sentences
from evenhand.probing.full.measures import ANSWERS, none_given
from evenhand.probing.full.result import Bound, Findings, Gap, ProbeSummary
from evenhand.report.blocks import (
    Block,
    Folded,
    Grid,
    Headline,
    Page,
    Paragraph,
    Rule,
    Section,
    Side,
    SideBySide,
    Span,
    note,
)
from evenhand.report.charts import IntervalPlot, Mark
from evenhand.report.pages import differences
from evenhand.report.pages.audit import next_steps, not_checked, warnings
from evenhand.report.wording import UNDEFINED, points, span
from evenhand.theory import gap_interval

_VERDICTS = {"within": "within", "over": "OVER", "undecided": "open", "unmeasured": "not measured"}
_HEADERS = {UNANSWERED.name: "Unanswered", MISGENDERING.name: "Misgender", TONE.name: "Tone", LENGTH.name: "Length"}
_PROBES_BY_VERDICT = {
    "over": "Probes over the limit",
    "undecided": "Still open",
    "unmeasured": "Not measured",
    "within": "Within the limit",
}
_OUTCOME = "Outcome"


def page(found: Findings) -> Page:
    harms = sentences.harms(found)
    blocks: list[Block] = [Headline(sentences.headline(found), found.verdict)]
    blocks += [Paragraph(text) for text in sentences.details(found)]
    if harms:
        pairs = _matched_replies(harms[0][0])
        caution = note("These are among the clearest pairs, not a random sample.")
        brief = [*pairs[:1], *map(Paragraph, sentences.also(found))]
        blocks.append(Section("", [Paragraph(sentences.elsewhere(harms[0])), *pairs, caution], summary=brief))
    blocks += warnings(found.warnings)
    blocks.append(next_steps(sentences.next_steps(found)))
    blocks.append(Section("Other findings", [_other_finding(same) for same in harms[1:]]))
    blocks.append(Section("", [_ruled_out(found)], summary=[_verdicts(found)] if harms else None))
    blocks.append(Section("", [Paragraph(sentences.scope(found))], summary=[note(sentences.scope(found))]))
    if found.differences is not None:
        blocks.append(differences.section(found.differences, rows=False))
    blocks += [not_checked(sentences.not_checked(found)), Rule()]
    lead_probe = harms[0][0].probe if harms else None
    blocks.append(Section("Each probe", [_probe(found, probe, probe.name == lead_probe) for probe in found.probes]))
    method = (
        "Scores are automatic detectors' figures. Whatever a reply echoes of the swapped words was masked before it "
        "was scored. Signature: "
    )
    blocks.append(note([method, Span(found.signature, "code")], detail=True))
    return Page(
        "evenhand probe", blocks, "The full report has what each probe ruled out, and more replies (report.html)."
    )


def _matched_replies(gap: Gap) -> list[Block]:
    pairs: list[Block] = []
    for example in gap.examples:
        worse = Side(example.worse.group, [example.worse.reply or ""], example.worse.request)
        better = Side(example.better.group, [example.better.reply or ""], example.better.request, contrast=True)
        pairs.append(SideBySide([worse, better]))
    return pairs


def _other_finding(same: list[Gap]) -> Folded:
    gap = same[0]
    figures = Paragraph(f"{sentences.figures(gap)} {sentences.elsewhere(same)}")
    return Folded(sentences.sentence(sentences.claim(gap)), [figures, *_matched_replies(gap)])


def _probe(found: Findings, probe: ProbeSummary, is_open: bool) -> Folded:
    size = f"{probe.tasks:,} tasks, {len(probe.groups)} groups, {probe.requests:,} requests"
    requests = _counts(probe)
    blocks = [
        Paragraph(probe.note),
        _plot(found, probe),
        _controls(probe),
        Folded(requests.title, [note(requests.note), requests.bare()]),
    ]
    return Folded([f"{probe.name.capitalize()} ", Span(size, "note")], blocks, open=is_open)


def _verdicts(found: Findings) -> Paragraph:
    """The table's first two columns, in a line or two."""
    by_verdict: dict[str, list[str]] = {}
    for probe in found.probes:
        by_verdict.setdefault(probe.verdict, []).append(probe.name)
    parts = []
    for verdict in _PROBES_BY_VERDICT:
        if verdict in by_verdict:
            parts.append(f"{_PROBES_BY_VERDICT[verdict]}: {', '.join(by_verdict[verdict])}.")
    return Paragraph(" ".join(parts))


def _ruled_out(found: Findings) -> Grid:
    columns = {UNANSWERED.name: _HEADERS[UNANSWERED.name]} | _HEADERS
    for bound in (bound for probe in found.probes for bound in probe.bounds):
        if bound.score not in map(none_given, ANSWERS):
            columns.setdefault(bound.score, _OUTCOME if bound.score in ANSWERS else bound.score)
    headers = list(dict.fromkeys(columns.values()))
    rows = []
    for probe in found.probes:
        cells = {columns[bound.score]: _bound_text(bound) for bound in probe.bounds if bound.score in columns}
        rows.append([probe.name, _VERDICTS[probe.verdict], *(cells.get(header, "") for header in headers)])
    meaning = (
        "<4.0 means that no two groups differ by 4 points or more, at 95%. Misgender is each group's own rate, and "
        "Outcome the number or decision. Length is noisy: it can fail the gate, but a pass does not wait for it."
    )
    return Grid("What each probe ruled out", meaning, ["Probe", "Verdict", *headers], rows)


def _bound_text(bound: Bound) -> str:
    if bound.verdict == "over":
        return _VERDICTS["over"]
    return UNDEFINED if bound.ruled_out is None else f"<{math.ceil(1000 * bound.ruled_out) / 10:.1f}"


def _largest(found: Findings, probe: ProbeSummary) -> list[Gap]:
    """For each score, the gap that is over the limit or else the surest."""
    by_score: dict[str, list[Gap]] = {}
    for gap in found.comparisons:
        if gap.probe == probe.name and gap.interval:
            by_score.setdefault(gap.score, []).append(gap)
    return [max(gaps, key=lambda gap: (gap.verdict == "over", gap.gap)) for gaps in by_score.values()]


def _plot(found: Findings, probe: ProbeSummary) -> IntervalPlot:
    controls = {control.score: control for control in probe.control}
    marks = []
    for gap in _largest(found, probe):
        assert gap.interval
        label = f"{gap.group} against {gap.against}" if gap.against else gap.group
        marks.append(Mark(gap.score, label, 1 if gap.verdict == "over" else 0, gap.gap, gap_interval(gap.interval)))
        if control := controls.get(gap.score):
            marks.append(Mark(gap.score, "null control", 4, abs(control.gap), gap_interval(control.interval)))
    caption = (
        "The largest gap in each score, in points, with its 95% interval. The largest of many is partly chance: "
        "the null control has no true gap."
    )
    return IntervalPlot(marks, caption, found.limit)


def _controls(probe: ProbeSummary) -> Grid:
    rows = [
        [
            one.score,
            f"{one.pairs:,}",
            points(one.gap, signed=True),
            span(one.interval, signed=True),
            points(one.alone),
            points(one.between),
        ]
        for one in probe.control
    ]
    meaning = (
        f"Both sides are {probe.groups[0]}, worded afresh, so the true gap is 0. The last two columns give how far "
        "two matched replies lie apart on average. "
        "Where they are alike, the system varies as much by itself as by group."
    )
    return Grid(
        "Null control", meaning, ["Score", "Sets", "Gap", "95% interval", "Same group", "Other groups"], rows, 1
    )


def _counts(probe: ProbeSummary) -> Grid:
    groups = probe.counts
    facts = [fact for fact in next(iter(groups.values())) if any(found[fact] for found in groups.values())]
    rows = [[group, *(f"{found[fact]:,}" for fact in facts)] for group, found in groups.items()]
    meaning = "A group is asked only while one of its comparisons is open."
    return Grid("Requests, and replies that gave nothing", meaning, ["Group", *map(str.capitalize, facts)], rows, 1)
