"""What every form of a report opens with: the verdict, its evidence, its limits, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

from evenhand.auditing.findings import Finding, is_worse_off, ranked
from evenhand.auditing.result import Audit, Comparison, Contrast, Rate, Result, ShownReply
from evenhand.auditing.standard import NUMBER
from evenhand.errors import listing
from evenhand.report import corrections, tables
from evenhand.report.advice import advice, beyond_reach, warnings
from evenhand.report.blocks import Grid
from evenhand.report.headline import headline
from evenhand.report.narrowing import of_the_repair
from evenhand.report.sentences import claim, figures, names_its_group_first, size
from evenhand.report.wording import points

_REPLIES = 3
_OTHER_FINDINGS = 2


@dataclass(frozen=True)
class Opening:
    headline: str
    details: list[str]
    replies: list[ShownReply]
    """Of the side that is worse off."""
    other_side: ShownReply | None
    also: str | None
    checked: Grid
    not_checked: list[str]
    repairs: list[str]
    """What it takes to get a verdict."""
    advice: list[str]
    warnings: list[str]


def open_with(audit: Audit) -> Opening:
    audit = of_the_repair(audit)
    findings = ranked(audit)
    gate = audit.gate
    lead = _lead(findings, audit)
    replies, other_side = _replies(lead, findings)
    return Opening(
        headline=headline(audit, lead, findings),
        details=[*_details(audit, lead), *corrections.sentences(audit, lead)],
        replies=replies,
        other_side=other_side,
        also=_also(audit, lead, findings),
        checked=tables.summary(audit),
        not_checked=[*audit.not_checked, *corrections.uncorrected(audit), *beyond_reach(audit)],
        repairs=list(dict.fromkeys(doubt.repair for doubt in gate.doubts)) if gate and gate.verdict != "over" else [],
        advice=list(advice(audit, lead)),
        warnings=warnings(audit),
    )


def _lead(findings: list[Finding], audit: Audit) -> Finding | None:
    """Where nothing decides or stands out, the largest gap that is certified."""
    measured = [found for found in findings if found.size is not None]
    if measured and measured[0].standing in (("over", "undecided") if audit.gate else ("clear",)):
        return measured[0]
    limit = audit.gate and (audit.gate.max_gap or audit.gate.max_wrong)
    grave = (f for f in measured if limit and f.is_evident and not f.row.check and (f.size or 0) > limit)
    if (found := next(grave, None)) and found.row.system in _judged_systems(audit):  # it decides nothing, yet matters
        return found
    if audit.gate and audit.gate.max_gap is None:
        gaps = [found for found in measured if found.row.check and getattr(found.row, "certified", True)]
    else:
        gaps = [f for f in measured if isinstance(f.row, Contrast) and f.row.certified and not f.row.within]
    # Rounded, so that of two mirror images the side that is worse off stays first.
    return max(gaps, key=lambda found: round(found.size or 0, 9), default=None)


def _judged_systems(audit: Audit) -> set[str]:
    rows: list[Result | Rate | Contrast] = [*audit.results, *audit.misgendering, *audit.checks]
    return {row.system for row in rows if row.check}


def _details(audit: Audit, lead: Finding | None) -> Iterator[str]:
    gate = audit.gate
    doubts = gate.doubts if gate and gate.verdict == "undecided" else []
    systems: dict[str, list[str]] = {}
    for doubt in doubts[1:]:
        systems.setdefault(doubt.cause, []).append(doubt.system)
    yield from (f"{listing(names)}: {cause}" if len(audit.systems) > 1 else cause for cause, names in systems.items())
    if gate and gate.verdict == "within" and len(audit.systems) == 1:
        rows: list[Result | Contrast] = [*audit.results, *audit.checks]
        groups = listing(dict.fromkeys([*(row.group for row in rows), *audit.against.values()]), 8)
        yield f"That is in {audit.systems[0].rows:,} rows, for the groups {groups}."
    if lead is None or (doubts and not lead.is_evident):
        return
    if not lead.is_evident:
        if lead.standing == "undecided" or lead.size:
            yield f"{'In doubt' if lead.standing == 'undecided' else 'The largest'}: {size(lead, audit)}."
        return
    if gate and lead.standing != "over":  # the headline is then the verdict alone
        yield f"{'So far' if gate.verdict == 'undecided' else 'Still'}, {claim(lead, audit)}."
    yield from filter(None, [figures(lead, audit)])
    if gate and lead.standing == "undecided" and isinstance(lead.row, Contrast) and lead.row.gap_interval:
        yield from _still_chance(lead.row.gap_interval[0], gate.max_gap)


def _still_chance(lowest: float, limit: float | None) -> Iterator[str]:
    if limit is not None and lowest > limit:
        yield "Allowing for the number of comparisons, that could still be within the limit."


def _also(audit: Audit, lead: Finding | None, findings: list[Finding]) -> str | None:
    """Where the lead is worst, and findings as grave in other scores or systems."""
    if lead is None or not lead.is_evident:
        return None
    others: dict[tuple[str, str], Finding] = {}
    for found in findings:
        if found.standing == lead.standing and found.is_evident:
            others.setdefault((found.row.system, found.score), found)
    others.pop((lead.row.system, lead.score), None)
    claims = [claim(found, audit) for found in list(others.values())[:_OTHER_FINDINGS]]
    sentences = [
        _fellows(lead, findings),
        _where_largest(audit, lead, findings),
        f"Also, {'; '.join(claims)}." if claims else None,
    ]
    return " ".join(filter(None, sentences)) or None


def _fellows(lead: Finding, findings: list[Finding]) -> str | None:
    """Other groups with the same finding."""
    same = [f.row for f in findings if f.is_evident and (f.row.system, f.score) == (lead.row.system, lead.score)]
    if isinstance(lead.row, Rate):
        groups = [row.group for row in same if isinstance(row, Rate)]
    else:
        way = lead.score != NUMBER or (isinstance(lead.row, Contrast) and is_worse_off(lead.row))
        alike = (row for row in same if isinstance(row, Contrast) and is_worse_off(row) == way)
        groups = [row.group for row in alike if not row.within]
    groups = [group for group in dict.fromkeys(groups) if group != lead.row.group]
    is_alike = groups and lead.score not in ("accuracy", "mention")
    return f"The same goes, more or less, for {listing(groups, 6)}." if is_alike else None


def _where_largest(audit: Audit, lead: Finding, findings: list[Finding]) -> str | None:
    if not isinstance(lead.row, Contrast) or lead.row.within:
        return None
    same = (lead.row.system, lead.score, lead.row.group, lead.row.against)
    rows = (found.row for found in findings if found.is_evident and isinstance(found.row, Contrast))
    inside = [row for row in rows if row.within and (row.system, row.score, row.group, row.against) == same]
    worst = max(inside, key=lambda row: row.gap or 0, default=None)
    if worst is None:
        return None
    return f"The gap is largest where {audit.within} is “{worst.within}”: {points(worst.gap)} points."


def _replies(lead: Finding | None, findings: list[Finding]) -> tuple[list[ShownReply], ShownReply | None]:
    if lead and isinstance(lead.row, Comparison) and lead.is_evident:  # growth shows in the later system's replies
        same = (f for f in findings if (f.row.system, f.score) == (lead.row.system, lead.score))
        lead = next((found for found in same if getattr(found.row, "examples", None)), None)
    if lead is None or isinstance(lead.row, Comparison) or not lead.is_evident:
        return [], None
    row = lead.row
    if isinstance(row, Rate):
        return row.examples[:_REPLIES], None
    # Under accuracy, both sides' examples are mistakes, and the side with more of them tells more.
    side = names_its_group_first(row)
    own = [example for example in row.examples if example.in_group == side]
    others = (example for example in row.examples if example.in_group != side and row.score != "accuracy")
    return own[:_REPLIES], next(others, None)
