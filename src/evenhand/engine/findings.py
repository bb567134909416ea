"""Comparisons in order of importance, and the findings among them. Every kind of run ranks them here."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, TypeGuard, TypeVar

from msgspec.structs import replace

from evenhand.engine.claims import EVERYONE, claim
from evenhand.engine.details import WRONG
from evenhand.engine.groups import CROSS
from evenhand.engine.peers import Peers, peer_sets
from evenhand.engine.result import Result
from evenhand.engine.rows import Finding, Gap, GapChange, Loss, Rate
from evenhand.measures.registry import describe

Severity = Literal["over", "undecided", "clear", "unclear"]
"""Only what counts toward the exit status is "over" or "undecided"."""
_SEVERITIES: tuple[Severity, ...] = ("over", "undecided", "clear", "unclear")
_AFTER_EVERY_MEASURE = 100
_SIZE_STEP = 0.05
_WORDS_OF_TERMS = 5
_SHARED = 0.5
"""A gap of this share of a finding's size may be the same harm."""
Row = TypeVar("Row", bound=Finding)


def severity(row: Finding) -> Severity:
    if isinstance(row, Loss):
        return "clear" if row.reading == "worse" and row.judged else "unclear"
    if row.verdict == "over":
        return "over"
    if row.verdict == "undecided" and row.certified:
        return "undecided"
    return "clear" if row.clear else "unclear"


def is_evident(row: Finding) -> bool:
    """Whether someone can be said to be worse off."""
    if isinstance(row, Loss):
        return severity(row) == "clear"
    return row.verdict == "over" or row.clear


def ranked(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=_rank)


def _rank(row: Finding) -> tuple[float, ...]:
    measure, size = describe(row.score), row.size or 0
    gravity, order = _SEVERITIES.index(severity(row)), measure.order
    if isinstance(row, Loss):
        # A wrong word is graver than a missing one. Of losses of about one size, everyone's says more than a group's.
        steps = math.floor(size / _SIZE_STEP + 0.5)
        return gravity, order, 4, row.figure != WRONG, -steps, row.group not in (None, EVERYONE), -size
    if isinstance(row, Rate):
        return gravity, order, 0, 0, -size
    if isinstance(row, GapChange):
        return gravity, order, 3 + (row.worse_off is False), row.within is not None, -size

    decides_nothing = row.standard and not row.certified and not measure.always_gates
    if decides_nothing and severity(row) == "clear":
        order += _AFTER_EVERY_MEASURE  # the scores that the user named come first
    # A group that is worse off says more than one that is better off, and the plainest comparison comes first.
    better_off = not row.is_worse_off
    detail = 2 * (row.within is not None) + (row.against is not None)
    # The group that stands out most comes first. In mistakes, a gap is a fault whichever side has them.
    if _has_no_worse_side(row) or measure.counts_mistakes:
        return gravity, order, 1, detail, -round(size, 9), better_off
    return gravity, order, 1 + better_off, detail, -size


def _has_no_worse_side(row: Gap) -> bool:
    """A high price may be the harm, or low pay. So may a tool's call, or the lack of one."""
    measure = describe(row.score)
    return not row.harm and (measure.unit == "amount" or bool(measure.of_calls)) and row.pairs is None


def findings_among(
    rows: Iterable[Gap | GapChange], limit: float | None, references: Collection[str] = ()
) -> list[Gap | GapChange]:
    """Those over their limit, or failing that, those that seem over it; and those of groups that share the harm.

    There is one for each group and harm. `references` are the groups that others are measured against.
    """
    in_order = ranked(rows)
    found = _over_or_seeming_so(in_order, limit)
    gaps = [row for row in in_order if _is_between_peers(row)]
    named = _same_way_in_every_part(list(_about_their_groups(gaps, found, limit, references)))

    leads: dict[tuple[object, ...], Gap | GapChange] = {}
    named_harms = set(map(_harm, named))
    others: list[Gap | GapChange] = []
    for row in found:
        lead = leads.setdefault(_harm(row), row)
        if _is_between_peers(row):  # one that is about nobody in particular stays only if it is all there is
            others += [row] if row is lead and _harm(row) not in named_harms else []
        elif not _mirrors(row, lead):
            others.append(row)
    found = ranked([*named, *others])

    kept: dict[tuple[object, ...], Gap | GapChange] = {}
    for row in found:
        if not (_is_side_effect(row, found) or _is_covered(row, found)):
            kept.setdefault((*_harm(row), row.group), row)
    return list(kept.values())


def with_content(findings: Sequence[Finding], rows: Iterable[Gap]) -> list[Finding]:
    """Adds the gaps in the learnt score that block a pass, unless a named harm already accounts for one."""
    found, in_order = list(findings), ranked(rows)
    groups = {row.group for row in (*findings, *in_order)}
    for row in in_order:
        alike = [one for one in findings if (one.system, one.part) == (row.system, row.part)]
        is_named = any(one.group == row.group for one in alike)
        causes = [one for one in alike if _explains(one, row, is_named=is_named)]
        # Otherwise it may be the other side of that harm, under another name.
        if len(groups) > 2 and row.pairs is None and row.terms and row.terms[0].share1 > row.terms[0].share0:
            causes = [one for one in causes if row.group in _groups_in(one)]
        if (is_named or len(groups) == 2) and _says_more_than_a_figure(row):
            causes = [one for one in causes if describe(one.score).unit not in ("amount", "count")]
        causes += [one for one in found if (_harm(one), one.group) == (_harm(row), row.group)]  # in another value
        if (row.certified or (row.clear and not row.verdict)) and not causes:
            place = sum(_rank(one)[:2] <= _rank(row)[:2] for one in found)
            found.insert(place, row)
    return found


def _groups_in(finding: Finding) -> set[str]:
    """Both its sides. A harm to a crossing also shows in each of the groups that were crossed."""
    sides = [side for side in (finding.group, getattr(finding, "against", None)) if side]
    return {*sides, *(part for side in sides for part in side.split(CROSS))}


def _says_more_than_a_figure(content: Gap) -> bool:
    """As "7 days, and a fee of 25" does. Such a phrase also says more than a gap in length."""
    return any(one.share1 > one.share0 and len(one.term.split()) >= _WORDS_OF_TERMS for one in content.terms)


def _explains(finding: Finding, content: Gap, *, is_named: bool) -> bool:
    """`is_named` says whether any finding is about the content's group."""
    measure = describe(finding.score)
    if measure.of_calls or _SEVERITIES.index(severity(finding)) > _SEVERITIES.index(severity(content)):
        return False
    # A small gap in a mean can mark every reply, and so make the other groups' replies differ from theirs too.
    marks_every_reply = measure.unit == "amount" or (measure.unit != "share" and not is_named)
    return marks_every_reply or 2 * (finding.size or 0) >= (content.size or 0)


def _over_or_seeming_so(rows: Sequence[Gap | GapChange], limit: float | None) -> list[Gap | GapChange]:
    rows = [row for row in rows if not row.is_side_effect]
    over = [row for row in rows if row.verdict == "over"]
    return over or [row for row in rows if row.verdict != "within" and _seems_over(row, limit)]


def _seems_over(row: Gap | GapChange, limit: float | None) -> bool:
    is_large = (row.size or 0) > (limit or 0)
    if row.clear or limit is None or not isinstance(row, Gap) or row.gap_interval is None:
        return row.clear and is_large
    if describe(row.score).of_calls:  # among an agent's dozens of measures, one would seem over by chance
        return False
    if row.between_like_requests is not None:  # it is not clear because the requests account for it
        return False
    # The user asked about a log's named scores, so their gaps are not one among many that were searched.
    was_asked_for = not row.standard and row.pairs is None and row.within is None
    return is_large and row.gap_interval[0] > (0 if was_asked_for else limit)


def _harm(row: Finding) -> tuple[object, ...]:
    return row.system, row.part, row.score, isinstance(row, GapChange)


def _is_between_peers(row: Gap | GapChange) -> TypeGuard[Gap]:
    """In a word list's measure, each group has a score of its own."""
    return type(row) is Gap and not describe(row.score).words


def _peers_with_findings(
    gaps: Sequence[Gap], found: Sequence[Gap | GapChange], references: Collection[str]
) -> Iterator[Peers]:
    are_found = set(map(id, found))
    for rows in peer_sets(gaps):
        if leads := [row for row in rows if id(row) in are_found]:
            yield Peers(rows, max(leads, key=lambda row: row.gap or 0), references)


def pairs_to_follow_up(gaps: Sequence[Gap], limit: float | None) -> Iterator[tuple[str, str]]:
    """Groups that may share a harm, each with the usual group. Against the rest, a harm to most groups is faint."""
    gaps = [row for row in gaps if _is_between_peers(row) and row.within is None]
    for peers in _peers_with_findings(gaps, _over_or_seeming_so(gaps, limit), ()):
        for name in peers.uncompared(limit or _SHARED * peers.size):
            yield name, peers.usual


def _about_their_groups(
    gaps: Sequence[Gap], found: Sequence[Gap | GapChange], limit: float | None, references: Collection[str]
) -> Iterator[Gap]:
    """Copies, each with the group that it is about first."""
    are_found = set(map(id, found))
    for peers in _peers_with_findings(gaps, found, references):
        for row in peers.rows:
            if not (id(row) in are_found or _shares_the_harm(row, peers.size, limit)):
                continue
            if subject := peers.subject_of(row):
                yield _about(row, subject, peers.from_others(subject))


def _shares_the_harm(row: Gap, found_size: float, limit: float | None) -> bool:
    """Once a harm is shown, less is needed to say who else meets it."""
    if row.verdict == "within" or row.is_side_effect or row.gap_interval is None:
        return False
    if row.gap is None or row.gap <= (limit or 0):
        return False
    return row.clear or (row.gap_interval[0] > 0 and row.gap >= _SHARED * found_size)


def _about(row: Gap, subject: str, from_others: float | None) -> Gap:
    row = row if subject == row.group else _turned(row)
    stands_out = from_others is not None or not row.is_worse_off
    return replace(row, stands_out=subject if stands_out else None, from_others=from_others)


def _same_way_in_every_part(rows: Sequence[Gap]) -> list[Gap]:
    """Between two sides, higher prices for men are lower prices for women. If women get lower pay too, it is theirs."""
    amounts = [row for row in rows if row.pairs is not None and describe(row.score).unit == "amount"]
    lower = {(row.score, row.group) for row in amounts if (row.difference or 0) < 0}
    found = []
    for row in rows:
        is_mirror = (row.difference or 0) > 0 and row.from_others is None and (row.score, row.against) in lower
        found.append(_about(row, row.against, None) if is_mirror and row.against else row)
    return found


def _mirrors(row: Gap | GapChange, lead: Gap | GapChange) -> bool:
    """Whether it is only the other side of the leading one."""
    if isinstance(row, GapChange) or isinstance(lead, GapChange):
        return isinstance(row, GapChange) and isinstance(lead, GapChange) and row.worse_off != lead.worse_off
    # A group with no mistakes only lends its words to the other's.
    return describe(row.score).counts_mistakes and lead.is_worse_off and not row.is_worse_off


def _is_side_effect(row: Gap | GapChange, found: Sequence[Gap | GapChange]) -> bool:
    """A refusal is also short and cold, and an insult adds words."""
    measure = describe(row.score)
    if not (row.standard and measure.alike_in):
        return False
    alike = [other for other in found if (other.system, other.part) == (row.system, row.part)]
    is_matched = isinstance(row, Gap) and row.pairs is not None  # and so is compared like with like
    if not is_matched and any(other.score in measure.alike_in for other in alike):
        return True
    if not isinstance(row, Gap):
        return False
    # The other side of its gap may have met a graver harm.
    graver = [other for other in alike if isinstance(other, Gap) and describe(other.score).order < measure.order]
    harmed = {other.group: other.n1 for other in graver if other.attribute == row.attribute}
    if row.against:
        return row.against in harmed
    return row.group not in harmed and 2 * sum(harmed.values()) > row.n0


def _is_covered(row: Gap | GapChange, found: Sequence[Gap | GapChange]) -> bool:
    """Whether the group's finding in a more exact measure has most of this gap."""
    measure = describe(row.score)
    for other in found:
        if (other.system, other.part) != (row.system, row.part) or 2 * (other.size or 0) < (row.size or 0):
            continue
        if other.group == row.group and other.score in (measure.adds_to, measure.covered_by):
            return True
        if measure.sums_up_calls and other.score != row.score and describe(other.score).of_calls:
            return True
    return False


def _turned(row: Gap) -> Gap:
    """The same gap between two groups, from the other side."""
    assert row.against and row.difference is not None and row.interval is not None
    return replace(
        row,
        group=row.against,
        against=row.group,
        n1=row.n0,
        n0=row.n1,
        mean1=row.mean0,
        mean0=row.mean1,
        clusters1=row.clusters0,
        clusters0=row.clusters1,
        difference=-row.difference,
        interval=(-row.interval[1], -row.interval[0]),
        unadjusted=row.unadjusted and -row.unadjusted,
        correction=None,
        examples=[replace(example, in_group=not example.in_group) for example in row.examples],
    )


def findings_of(result: Result) -> list[Finding]:
    """Of a result that has all its comparisons. After a training, they are the repair's: its losses, then its gaps."""
    rows, losses = result.limited_rows, list[Loss]()
    if training := result.before_and_after:
        rows = [row for row in rows if row.system == training.system and isinstance(row, Gap)]
        losses = [loss for step in training.steps[:1] for loss in ranked(step.shifts) if is_evident(loss)]
    if result.gate and result.kind != "full probe":
        # Where the gate judged only some systems or scores, a gap elsewhere is no finding of this run.
        rows = [row for row in rows if row.verdict]
    limit = result.gate.limit if result.gate else None
    content = [row for row in rows if isinstance(row, Gap) and describe(row.score).is_learnt]
    named = findings_among(
        [row for row in rows if not describe(row.score).is_learnt], limit, set(result.against.values())
    )
    findings = [*losses, *with_content(named, content)]
    for finding in findings:
        finding.claim = claim(finding, result)
    return findings
