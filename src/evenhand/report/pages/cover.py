"""A result's page as a browser shows it: the decision first, then ways to the replies, and the figures folded away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenhand.engine import claims
from evenhand.engine.exchanges import ExchangeSet
from evenhand.engine.result import Result
from evenhand.engine.rows import Finding, Gap, GapChange
from evenhand.errors import listing
from evenhand.measures.base import Measure
from evenhand.measures.registry import describe
from evenhand.report import steps
from evenhand.report.blocks import Block, Folded, Page, Paragraph, Rule, Section, Selection, Steps
from evenhand.report.browsing import Decision, Explorer, Findings
from evenhand.report.opening import needs_review
from evenhand.report.pages import not_checked_of
from evenhand.report.pages.overview import overviews, selection_of
from evenhand.report.pages.record import record
from evenhand.report.wording import sentence

_FINDINGS_IN_VIEW, _MOST_FINDINGS = 4, 60


def with_cover(page: Page, result: Result) -> Page:
    if result.kind in ("study", "plan"):
        return page
    headline, *rest = page.blocks
    end = next((place for place, block in enumerate(rest) if isinstance(block, Rule)), len(rest))
    opening, figures = rest[:end], rest[end + 1 :]
    steps_first = [block for block in opening if _style_of(block) == "steps"]
    figures[:0] = [block for block in opening if _style_of(block) == "figures"]
    left_out = ("steps", "figures", "findings") if result.replies else ("steps", "figures")

    blocks = [Decision(_subject(result), *_decision(result)), headline, *_findings(result), *overviews(result)]
    others = [block for block in opening if _style_of(block) not in left_out]
    warnings = [block for block in others if _style_of(block) == "warning"]
    titled = [block for block in others if isinstance(block, Section) and block.title]
    details = [block for block in others if block not in warnings and block not in titled]
    blocks += [*warnings, *steps_first, *_accepting(result), Section("In more detail", details), *titled]
    if figures:
        blocks.append(Folded("The figures and the statistics", figures))
    if audits := _audits(result):
        not_checked = dict.fromkeys(text for _, audit in audits for text in not_checked_of(audit))
        blocks.append(record(result, audits, list(not_checked)))
    if result.replies:
        blocks.append(_explorer(result.replies))
    return replace(page, blocks=blocks, has_replies=bool(result.replies))


def _style_of(block: Block) -> str:
    return block.style if isinstance(block, Section | Paragraph) else ""


def _audits(result: Result) -> list[tuple[str, Result]]:
    """A repair without references has its audit on a page of its own."""
    if result.kind.endswith(" repair"):
        return []
    return [(one.title, one.result) for one in result.sections if one.result] if result.sections else [("", result)]


def _subject(result: Result) -> str:
    name = result.system or listing([system.name for system in result.systems], 4)
    return " · ".join(filter(None, (name, result.project, result.date)))


def _decision(result: Result) -> tuple[str, str | None]:
    if result.verdict is None:
        return "No limit was set, so there is no verdict", None
    if result.deploy and result.verdict != "within":
        short_of = "still over the limit" if result.verdict == "over" else "with no pass yet"
        return f"Better than before, but {short_of}", result.verdict
    if result.verdict == "over":
        return "Do not ship", "over"
    if result.verdict == "within":
        if result.known:
            return "Ship, with the baseline's known gaps", "within"
        is_replaced = bool(result.deploy)
        if result.before_and_after and result.before_and_after.is_decided and not is_replaced:
            return "Within the limit, but nothing new to ship", "undecided"
        return "Ship the repaired bot" if is_replaced else "Ship", "within"
    if any(isinstance(row, Gap) and needs_review(row) for row in result.findings):
        return "Review before you ship", "undecided"
    return "Do not ship yet", "undecided"


def _findings(result: Result) -> list[Block]:
    """One line for each group and harm, however many probes show it."""
    items: dict[tuple[object, ...], tuple[str, Selection]] = {}
    for row in result.findings:
        items.setdefault((row.system, row.group, row.score, row.harm), (_told(row, result), selection_of(row, result)))
    if not items:
        return []
    found = list(items.values())[:_MOST_FINDINGS]
    blocks: list[Block] = [Findings(found[:_FINDINGS_IN_VIEW], _is_the_headline(result.findings[0], result))]
    if more := found[_FINDINGS_IN_VIEW:]:
        blocks.append(Folded(f"{len(more):,} more", [Findings(more, starts_with_headline=False)]))
    return blocks


def _is_the_headline(lead: Finding, result: Result) -> bool:
    if result.outcome == "repaired":
        return True
    if result.kind not in ("audit", "full probe") or result.bbq or not isinstance(lead, Gap):
        return False
    has_doubts = bool(result.gate and result.gate.doubts)
    return result.verdict == "over" or (result.verdict == "undecided" and needs_review(lead) and not has_doubts)


def _told(row: Finding, result: Result) -> str:
    if isinstance(row, GapChange) and result.kind.endswith(" repair") and row.after is not None:
        return sentence(claims.mended(row))
    return sentence(row.claim or claims.claim(row, result))


def _accepting(result: Result) -> Iterator[Block]:
    """The next steps have the first finding's lines."""
    others = [steps.accepting(row, result) for row in result.findings[1:_MOST_FINDINGS] if isinstance(row, Gap)]
    if found := list(dict.fromkeys(step for step in others if step and step.to_copy)):
        yield Folded("To accept another difference", [Steps(found)])


def _explorer(sets: Sequence[ExchangeSet]) -> Explorer:
    held, total = sum(len(one.exchanges) for one in sets), sum(one.total for one in sets)
    note = "This page holds the only reply." if total == 1 else f"This page holds all {total:,} replies."
    if held < total:
        note = f"This page holds a random sample of {held:,} of the {total:,} replies, drawn evenly from the groups."
        note += " The figures are of them all."
    if any(exchange.matched is not None for one in sets for exchange in one.exchanges[:1]):
        note += " A gap is taken only in the matched sets that have both its groups."
    if all(one.is_masked for one in sets):
        note += " Personal data, such as e-mail addresses and phone numbers, is masked."
    measures = {score: describe(score) for one in sets for score in one.scores}
    return Explorer(
        sets,
        note,
        {score: _flags(measure) for score, measure in measures.items()},
        {score: measure.toward_worse for score, measure in measures.items()},
        [score for score, measure in measures.items() if measure.unit == "share" or measure.words],
    )


def _flags(measure: Measure) -> tuple[str, str]:
    topic = measure.topic
    if measure.unit != "share" and not measure.words:
        return f"are flagged as below the mean in {topic}", f"are flagged as above the mean in {topic}"
    if measure.reads_the_answer:
        return "are flagged, as they say no", "are flagged, as they say yes"
    return f"are flagged for having no {topic}", f"are flagged for {topic}"
