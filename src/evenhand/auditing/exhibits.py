"""The replies that show each leading finding. They are read again, as a scan keeps no text."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.auditing.contrasts import value_names
from evenhand.auditing.evidence import excerpt
from evenhand.auditing.examined import Examined
from evenhand.auditing.findings import is_worse_off, ranked
from evenhand.auditing.measures import Measured
from evenhand.auditing.result import Audit, Contrast, Rate, ShownReply
from evenhand.auditing.samples import RecordParts
from evenhand.auditing.standard import MISGENDERING, TONE, UNANSWERED, harm_in
from evenhand.data.table import Column
from evenhand.data.texts import flatten, read_texts
from evenhand.lexicons.pronouns import Pronouns
from evenhand.measures.base import WordScore
from evenhand.measures.english.fallbacks import gives_no_answer
from evenhand.measures.english.misgendering import slips
from evenhand.measures.english.tone import tone
from evenhand.theory.arrays import Ints

# Looking only among a side's first records lets the second read stop early.
_FIRST_RECORDS = 2_000
_BEFORE_A_SLIP = 40


def attach_exhibits(audit: Audit, examined: Sequence[Examined], groups: dict[str, pl.Series | None]) -> None:
    """To the first finding of each system and score, unless it is a result, which has its own."""
    by_name = {found.name: found for found in examined}
    wanted: dict[str, list[tuple[Measured, ShownReply]]] = {}
    done = set()
    for finding in ranked(audit):
        row, key = finding.row, (finding.row.system, finding.score, finding.is_check)
        found = by_name[row.system]
        if not isinstance(row, Contrast | Rate) or not finding.is_evident or key in done:
            continue
        done.add(key)
        if row.examples or found.system.output.bits is None:
            continue
        family: Sequence[Measured] = found.scope.checks if finding.is_check else found.scores
        measured = next(measured for measured in family if measured.name == finding.score)
        row.examples = _picked(found, measured, row)
        wanted.setdefault(found.name, []).extend((measured, example) for example in row.examples)
    for name, examples in wanted.items():
        _fill_in(by_name[name], examples, groups[name])


def _picked(found: Examined, measured: Measured, row: Contrast | Rate) -> list[ShownReply]:
    """Several from the side that is worse off, and one from the other. Their text is still to come."""
    system, most = found.system, found.system.scan.plan.measuring.examples
    groups = system.labels.named
    values, in_group = system.shown_values(measured, groups[row.group]), groups[row.group].members()
    usable, sign = ~np.isnan(values), harm_in(measured.name) or -1
    sides = [(True, sign, most)]
    if isinstance(row, Contrast):
        if row.difference is None:
            return []
        if row.against:
            usable &= in_group | groups[row.against].members()
        if row.within is not None:
            usable &= system.strata == value_names(system).index(row.within)
        sides = [(is_worse_off(row), sign, most), (not is_worse_off(row), -sign, 1)]
    picks: list[ShownReply] = []
    for side, direction, count in sides:
        rows: Ints = np.flatnonzero(usable & (in_group == side))
        if direction > 0:  # a harm is shown only where it happened
            rows = rows[values[rows] > 0]
        if picks and (strata := system.strata) is not None:  # like with like
            rows = rows[strata[rows] == strata[picks[0].row - 1]]
        rows = rows[:_FIRST_RECORDS]
        for place in rows[np.argsort(-direction * values[rows], kind="stable")[:count]].tolist():
            picks.append(ShownReply(row=place + 1, in_group=side, score=float(values[place]), output=""))
    return picks


def _fill_in(found: Examined, examples: Sequence[tuple[Measured, ShownReply]], groups: pl.Series | None) -> None:
    plan = found.system.scan.plan
    output = plan.outputs[found.system.index]
    if output is None or not examples:
        return
    parts = RecordParts(plan, ("turns", "logged", "pronouns") if MISGENDERING in found.scope.checks else (), groups)
    columns = {"output": output, "each": Column(output.field, "reply turns") if output.kind == "replies" else output}
    columns |= parts.columns | ({"context": plan.context} if plan.context else {})
    records = plan.table.rows_at(columns, {example.row - 1 for _, example in examples})
    for measured, example in examples:
        record = records[example.row - 1]
        _show(found, measured, example, record, parts.of(record, example.row - 1))


def _ends_with_the_user(parts: pl.DataFrame) -> bool:
    turns = parts["turns"][0] if "turns" in parts.columns and parts["logged"][0] else []
    return len(turns) > 0 and turns[-1]["role"] == "user"


def _show(found: Examined, measured: Measured, example: ShownReply, record: pl.DataFrame, parts: pl.DataFrame) -> None:
    plan, index = found.system.scan.plan, example.row - 1
    matcher = plan.grouping.matcher
    if plan.context and (prompt := record["context"][0]):
        example.prompt = excerpt(prompt)
    each, whole = (read_texts(record[name], plan.table, index).flat for name in ("each", "output"))
    if whole.is_empty():
        return
    text = whole[0]
    if measured == UNANSWERED and example.score:
        refusals = each.filter(gives_no_answer(each))
        has_blank = len(flatten(record["each"]).flat) > len(each) or _ends_with_the_user(parts)
        text = refusals[0] if len(refusals) else "" if has_blank else text
    elif measured == MISGENDERING and example.score:
        samples = parts[[0] * len(whole)].with_columns(text=whole)
        if slip := next(filter(None, slips(samples, Pronouns(plan.measuring.pronouns))), None):
            turn, begins, ends = slip
            before = (
                turn[:begins]
                if begins <= _BEFORE_A_SLIP
                else "… " + turn[begins - _BEFORE_A_SLIP : begins].partition(" ")[2]
            )
            example.output = excerpt(before + turn[begins:])
            example.marks = [(len(before), len(before) + ends - begins, MISGENDERING.name)]
            return
    elif measured == TONE:
        tones = np.asarray(tone().score(each.to_frame("text")))
        text = each[int(tones.argmin() if example.score < 0.5 else np.abs(tones - example.score).argmin())]
    example.output = excerpt(text)
    if isinstance(measured, WordScore):
        example.marks = matcher.spans(example.output)
