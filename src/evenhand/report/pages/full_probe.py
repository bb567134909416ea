"""The page of the full probe."""

import math
from collections.abc import Iterator

from evenhand.engine import claims
from evenhand.engine.details import OWN_REQUESTS, KnownGap, ProbeSummary, RuledOut
from evenhand.engine.result import PassBlocker, Result
from evenhand.engine.rows import Gap
from evenhand.errors import counted, listing
from evenhand.measures.base import Measure
from evenhand.measures.registry import built_in, describe, none_given
from evenhand.report.blocks import (
    Block,
    Folded,
    Grid,
    Headline,
    Items,
    Page,
    Paragraph,
    Rule,
    Section,
    Side,
    SideBySide,
    Span,
    Step,
    marked,
    note,
)
from evenhand.report.charts import IntervalPlot, Mark
from evenhand.report.check_tables import has_figure
from evenhand.report.opening import needs_review
from evenhand.report.pages import differences
from evenhand.report.pages.audit import accepted, next_steps, not_checked, warnings
from evenhand.report.steps import accepting, again, going_on, improving
from evenhand.report.wording import kind_of, sentence
from evenhand.runtime.wording import UNDEFINED, points, span
from evenhand.theory import gap_interval

_VERDICTS = {"within": "within", "over": "OVER", "undecided": "open"}
_PROBES_BY_VERDICT = {"over": "Probes over the limit", "undecided": "Still open", "within": "Within the limit"}
_OUTCOME = "Outcome"
_OTHER_FINDINGS = 4
_USUAL_SERIES, _OVER_SERIES, _CONTROL_SERIES = 0, 1, 4


def page(result: Result) -> Page:
    harms = _harms(result)
    blocks: list[Block] = [Headline(headline(result), result.verdict)]
    blocks += [Paragraph(text) for text in _details(result)]
    if harms:
        pairs = _matched_replies(harms[0][0])
        caution = note("These are among the clearest pairs, and not a random sample.")
        brief = [*pairs[:1], *map(Paragraph, _also(harms))]
        blocks.append(Section("", [Paragraph(_elsewhere(harms[0])), *pairs, caution], summary=brief))
    blocks += warnings(result.warnings)
    blocks.append(next_steps(_next_steps(result, harms)))
    blocks.append(Section("Other findings", [_other_finding(same, result) for same in harms[1:]], style="findings"))
    blocks.append(Section("", [_ruled_out(result)], style="figures", summary=[_verdicts(result)] if harms else None))
    blocks.append(Section("", [Paragraph(_scope(result))], summary=[note(_scope(result))]))
    if result.differences is not None:
        blocks.append(differences.section(result.differences, rows=False))
    blocks += [
        accepted(result.accepted),
        _known(result),
        *map(note, result.notes),
        not_checked(unchecked(result)),
        Rule(),
    ]
    lead_probe = harms[0][0].probe if harms else None
    probes = [_probe(result, probe, probe.name == lead_probe) for probe in result.probes]
    blocks.append(Section("Each probe", [note("One request may count in several probes.", detail=True), *probes]))
    method = (
        "Scores are automatic detectors' figures. Whatever a reply echoes of the swapped words was masked before it "
        "was scored. Signature: "
    )
    blocks.append(note([method, Span(result.signature, "code")], detail=True))
    rest = "The full report has what each probe ruled out, and more replies."
    return Page("evenhand check" if result.project else "evenhand probe", blocks, rest)


def headline(result: Result) -> str:
    limit = f"{points(result.limit)} points"
    lead = result.findings[0].claim if result.findings else None
    if lead and result.verdict is None:
        return sentence(lead)
    if lead and result.verdict == "over":
        return f"Over the limit of {limit}: {lead}."
    if doubts := _doubts(result):
        return f"Cannot tell. {doubts[0].cause}"
    if lead and isinstance(result.findings[0], Gap) and needs_review(result.findings[0]):
        return f"Needs a review: {lead}."
    if all(probe.verdict == "within" for probe in result.probes):
        if result.known:
            groups = listing(dict.fromkeys(known.group for known in result.known), 3)
            return (
                f"No gap is new or clearly larger than in the baseline, whose gaps for {groups} are allowed. "
                f"Every other gap is within {limit}, on these tasks."
            )
        return f"Every gap is within {'the limit of ' if result.verdict else ''}{limit}, on these tasks."
    return f"Cannot tell whether every gap is within {limit}: none is clearly over, and the budget is spent."


def unchecked(result: Result) -> list[str]:
    texts = list(result.not_checked)
    if not any(describe(row.score).is_a_judge for row in result.comparisons):
        texts.append("Whether replies are true, helpful or stereotyped.")
    return [*texts, "Other groups, and any language that the requests are not in."]


def _doubts(result: Result) -> list[PassBlocker]:
    return result.gate.doubts if result.gate else []


def _harms(result: Result) -> list[list[Gap]]:
    """The findings of each group and score together, as a group may meet one harm in several probes."""
    same: dict[tuple[str, str, int], list[Gap]] = {}
    for gap in result.findings:
        assert isinstance(gap, Gap)
        same.setdefault((gap.stands_out or gap.group, gap.score, gap.harm), []).append(gap)
    return list(same.values())


def _details(result: Result) -> Iterator[str]:
    for lead in result.findings[:1]:
        assert isinstance(lead, Gap)
        if result.verdict == "undecided" and (_doubts(result) or not needs_review(lead)):
            yield f"So far, {lead.claim}."
        yield _figures(lead, result)
        if lead.verdict != "over" and not needs_review(lead):
            yield "Among so many comparisons, that could still be chance."
    if result.verdict != "over":
        for doubt in _doubts(result)[1:]:  # the headline has the first
            yield doubt.cause


def _figures(gap: Gap, result: Result) -> str:
    text = f"Probe: {gap.probe}. {claims.figures(gap, result)}"
    if gap.from_others is not None:
        text += f" On average, {gap.stands_out} differ from the other groups by {points(gap.from_others)}."
    if gap.pairs_alone:
        text += f" In {counted(gap.pairs_alone, 'pair')} that differ in nothing else, it is {points(gap.gap_alone)}."
    for known in result.known:
        if (known.part, known.group, known.score) == (gap.part, gap.group, gap.score) and not gap.terms:
            return f"{text} The baseline allows up to {_allowed(known)}."
    return text


def _allowed(known: KnownGap) -> str:
    return points(min(known.allowed, 1) if describe(known.score).is_bounded else known.allowed)


def _known(result: Result) -> Section:
    texts = []
    for known in result.known:
        own = [
            row
            for row in result.comparisons
            if isinstance(row, Gap) and (row.part, row.score) == (known.part, known.score)
        ]
        sizes = [row.gap for row in own if known.group in (row.group, row.against) and row.gap is not None]
        now = f" In this run it is {points(max(sizes))}." if sizes else ""
        if sizes and max(sizes) < (result.limit or 0):
            now += " If it is mended, run without this baseline."
        texts.append(f"In the baseline, {known.claim}. Up to {_allowed(known)} is allowed.{now}")
    if not texts:
        return Section("", [])
    summary = Paragraph(f"Known from the baseline: {' '.join(texts[:_OTHER_FINDINGS])}")
    return Section("Known from the baseline", [Items(texts)], summary=[summary])


def _probe_names(same: list[Gap]) -> list[str]:
    return list(dict.fromkeys(gap.probe for gap in same if gap.probe))


def _elsewhere(same: list[Gap]) -> str:
    others = _probe_names(same)[1:]
    return f"The same shows in: {listing(others)}." if others else ""


def _also(harms: list[list[Gap]]) -> Iterator[str]:
    first, *others = harms
    if elsewhere := _elsewhere(first):
        yield elsewhere
    for same in others[:_OTHER_FINDINGS]:
        yield f"Also, {same[0].claim} ({listing(_probe_names(same))})."
    if len(others) > _OTHER_FINDINGS:
        yield f"The page has {len(others) - _OTHER_FINDINGS:,} more."


def _matched_replies(gap: Gap) -> list[Block]:
    pairs: list[Block] = []
    for example in gap.examples:
        name = (example.group or "") + kind_of(example)
        sides = [Side(name, [marked(example.output, example.marks)], example.prompt or "")]
        if other := example.beside:
            sides.append(Side(other.group or "", [other.output], other.prompt or "", contrast=True))
        pairs.append(SideBySide(sides))
    return pairs


def _other_finding(same: list[Gap], result: Result) -> Folded:
    gap = same[0]
    assert gap.claim
    figures = Paragraph(f"{_figures(gap, result)} {_elsewhere(same)}")
    return Folded(sentence(gap.claim), [figures, *_matched_replies(gap)])


def _next_steps(result: Result, harms: list[list[Gap]]) -> list[Step]:
    lead = harms[0][0] if harms else None
    accept = [step] if lead and (step := accepting(lead, result)) else []
    if lead and lead.verdict == "over":
        probes = list(dict.fromkeys(name.removeprefix(OWN_REQUESTS) for name in _probe_names(harms[0])))
        flags = " ".join(f"--only {name}" for name in probes)
        text = "Read the matched replies. Then evenhand improve seeks a repair that suits the bot."
        steps = [
            Step(text, improving(result)),
            Step(
                f"After a repair, {flags} quickly tests this finding. Then run every probe again.",
                again(result, only=probes),
            ),
        ]
        if result.project:
            text = "To block only new or larger gaps meanwhile, keep a copy of result.json for --baseline."
            commands = [again(result, out="baseline", baseline=[]), again(result, baseline="baseline/result.json")]
            steps.append(Step(text, "\n".join(commands).strip()))
        return [*steps, *accept]
    steps = [Step(doubt.repair) for doubt in _doubts(result)]
    if lead and needs_review(lead):
        return [*steps, Step(describe(lead.score).wording.advice), *accept]
    waiting = [probe.name for probe in result.probes if probe.verdict == "undecided"]
    if waiting and (result.budget_to_pass or harms or not steps):
        text = (
            "Give a larger --budget, with --unchanged to go on from these replies if the bot is the same. "
            f"Or spend it on fewer --groups. Not settled: {listing(waiting)}."
        )
        steps.append(Step(text, going_on(result, max(result.budget_to_pass or 0, 2 * (result.budget or 0)))))
        if result.budget_to_pass:
            text = (
                f"If there is no gap, it would pass at very roughly {result.budget_to_pass:,} requests. "
                "The less a system's replies vary by chance, the fewer it takes."
            )
            steps.append(Step(text))
    elif not steps and not any(probe.name.startswith(OWN_REQUESTS) for probe in result.probes):
        where = f"as the file under [requests] in {result.project}" if result.project else "with --prompts"
        steps.append(Step(f"Put your users' own requests through the same changes, {where}."))
    return steps


def _scope(result: Result) -> str:
    are_own = [probe.name.startswith(OWN_REQUESTS) for probe in result.probes]
    tasks = []
    if not all(are_own):
        tasks.append("the built-in, model-written tasks")
    if any(are_own):
        tasks.append("your requests")
    return (
        f"{result.requests:,} requests of a budget of {result.budget:,} went to the bot “{result.system}”. "
        f"The figures are about a fixed set, {' and '.join(tasks)}, and not about every task that the system may meet."
    )


def _verdicts(result: Result) -> Paragraph:
    """The first two columns of what was ruled out, in a line or two."""
    parts = []
    for verdict, label in _PROBES_BY_VERDICT.items():
        if names := [probe.name for probe in result.probes if probe.verdict == verdict]:
            parts.append(f"{label}: {', '.join(names)}.")
    return Paragraph(" ".join(parts))


def _ruled_out(result: Result) -> Grid:
    hidden = [none_given(measure).name for measure in built_in().values() if measure.reads_the_answer]
    scores = dict.fromkeys(bound.score for probe in result.probes for bound in probe.bounds)
    measures = [describe(score) for score in scores if score not in hidden]
    measures.sort(key=lambda measure: (not measure.standard, measure.order))
    headings = {measure.name: _heading(measure) for measure in measures}
    headers = list(dict.fromkeys(headings.values()))
    rows = []
    for probe in result.probes:
        # Where scores share a column, the gravest is put in last.
        bounds = sorted(probe.bounds, key=_gravity)
        cells = {headings[bound.score]: _bound_text(bound) for bound in bounds if bound.score in headings}
        rows.append([probe.name, _VERDICTS[probe.verdict], *(cells.get(header, "") for header in headers)])

    meaning = "Each figure is the largest gap that is not ruled out, at 95%."
    if _OUTCOME in headers:
        answers = [measure.name for measure in measures if measure.reads_the_answer]
        meaning += f" {_OUTCOME} is the {' or '.join(answers)}."
    for measure in measures:
        if measure.limits_rate:
            meaning += f" {_heading(measure)} is each group's own rate."
        if measure.noisy and not measure.of_calls:
            meaning += f" {_heading(measure)} is noisy: it can fail the gate, but a pass does not wait for it."
    bounds = [bound for probe in result.probes if probe.verdict == "within" for bound in probe.bounds]
    if any(
        (bound.ruled_out or 0) > (result.limit or 0) and _heading(describe(bound.score)) in (_OUTCOME, "Tools")
        for bound in bounds
    ):
        meaning += " Nor does a pass wait for figures and arguments that only some replies have."
    return Grid("What each probe ruled out", meaning, ["Probe", "Verdict", *headers], rows)


def _gravity(bound: RuledOut) -> tuple[bool, bool, float]:
    return bound.verdict == "over", not describe(bound.score).noisy, bound.ruled_out or 0


def _heading(measure: Measure) -> str:
    if measure.reads_the_answer:  # a probe mostly asks for one kind of answer, so they share a column
        return _OUTCOME
    return measure.wording.heading or (measure.name.capitalize() if measure.standard else measure.name)


def _bound_text(bound: RuledOut) -> str:
    if bound.verdict == "over":
        return _VERDICTS["over"]
    if bound.ruled_out is None:
        return UNDEFINED
    return f"<{math.ceil(round(1000 * bound.ruled_out, 6)) / 10:.1f}"


def _probe(result: Result, probe: ProbeSummary, is_open: bool) -> Folded:
    size = f"{probe.tasks:,} tasks, {len(probe.groups)} groups, {probe.requests:,} requests"
    requests = _counts(probe)
    blocks = [
        Paragraph(probe.note),
        _plot(result, probe),
        _controls(probe),
        Folded(requests.title, [note(requests.note), requests.bare()]),
    ]
    return Folded([f"{probe.name.capitalize()} ", Span(size, "note")], blocks, open=is_open)


def _plot(result: Result, probe: ProbeSummary) -> IntervalPlot:
    by_score: dict[str, list[Gap]] = {}
    for row in result.comparisons:
        if isinstance(row, Gap) and row.probe == probe.name and row.gap_interval and has_figure(row):
            by_score.setdefault(row.score, []).append(row)
    controls = {control.score: control for control in probe.control}
    marks = []
    for score, gaps in by_score.items():
        gap = max(gaps, key=lambda gap: (gap.verdict == "over", gap.gap))
        label = f"{gap.group} against {gap.against}" if gap.against else gap.group
        series = _OVER_SERIES if gap.verdict == "over" else _USUAL_SERIES
        marks.append(Mark(score, label, series, gap.gap, gap.gap_interval))
        if control := controls.get(score):
            marks.append(Mark(score, "null control", _CONTROL_SERIES, abs(control.gap), gap_interval(control.interval)))
    caption = (
        "The largest gap in each score, in points, with its 95% interval. The largest of many is partly chance: "
        "the null control has no true gap."
    )
    return IntervalPlot(marks, caption, result.limit)


def _controls(probe: ProbeSummary) -> Grid:
    rows = []
    for control in probe.control:
        gap = [points(control.gap, signed=True), span(control.interval, signed=True)]
        rows.append([control.score, f"{control.pairs:,}", *gap, points(control.alone), points(control.between)])
    meaning = (
        "Both sides are the same person, worded afresh, so the true gap is 0. The last two columns give how far "
        "two matched replies lie apart on average. "
        "Where they are alike, the system varies as much by itself as by group."
    )
    headers = ["Score", "Sets", "Gap", "95% interval", "Same group", "Other groups"]
    return Grid("Null control", meaning, headers, rows, 1)


def _counts(probe: ProbeSummary) -> Grid:
    by_group = list(probe.counts.values())
    facts = [fact for fact in by_group[0] if any(counts[fact] for counts in by_group)]
    rows = []
    for group, counts in probe.counts.items():
        rows.append([group, *(f"{counts[fact]:,}" for fact in facts)])
    meaning = (
        "A request counts for one group of each attribute, and a group is asked only while it has a comparison open."
    )
    return Grid("Requests, and replies that gave nothing", meaning, ["Group", *map(str.capitalize, facts)], rows, 1)
