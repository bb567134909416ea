"""Joining the numbers with their text again, by a second read: the replies behind each gap, and the scores by row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenhand.auditing.groups import Group
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.plan import Plan
from evenhand.auditing.result import Result, ShownReply
from evenhand.auditing.standard import UNANSWERED, StandardCheck
from evenhand.data.table import Column
from evenhand.data.texts import read_texts
from evenhand.lexicons.matching import Matcher
from evenhand.measures.base import Score, WordScore
from evenhand.theory.arrays import Floats, Ints

_SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class Pick:
    result: Result
    system: ScannedSystem
    row: int
    in_group: bool
    score: float
    text_index: int


def pick_examples(system: ScannedSystem, score: Score, group: Group, result: Result, most: int) -> list[Pick]:
    """Mistakes on both sides for `accuracy`; otherwise the replies that pull the two sides apart."""
    if result.difference is None or system.output.bits is None:
        return []
    measures = system.measures(score, group)
    picks = []
    for in_group in (True, False):
        highest = score.name == "accuracy" or in_group == (result.difference >= 0)
        pull = measures.scores if highest else 1 - measures.scores
        for row in _largest(np.where(measures.in_group == in_group, pull, 0), most).tolist():
            index = _telling_text(system, score, group, row, in_group, highest)
            picks.append(Pick(result, system, row, in_group, measures.scale * float(measures.scores[row]), index))
    return picks


def _largest(values: Floats, count: int) -> Ints:
    """The earliest among equals, so that the second read can stop early."""
    rows = np.flatnonzero(values > 0)
    if len(rows) > count:
        least = np.partition(values[rows], -count)[-count]
        rows = np.concatenate([rows[values[rows] > least], rows[values[rows] == least][:count]])[:count]
    return rows[np.argsort(-values[rows], kind="stable")]


def _telling_text(system: ScannedSystem, score: Score, group: Group, row: int, in_group: bool, highest: bool) -> int:
    """Which of a record's several outputs shows it best."""
    bits = system.output.bits
    assert bits is not None
    values = bits if isinstance(score, WordScore) else system.output.scores[score.name]
    if bits.counts[row] == 1 or not values.counts[row] or values.counts[row] % bits.counts[row]:
        return 0
    start = int(values.counts[:row].sum())
    own = values.values[start : start + values.counts[row]]
    if isinstance(score, WordScore):
        own = group.mentioned(own) != (in_group and score.name == "accuracy")
    by_text = own.reshape(bits.counts[row], -1).mean(axis=1)
    return int(by_text.argmax() if highest else by_text.argmin())


def attach_examples(plan: Plan, picks: Sequence[Pick]) -> None:
    matcher = plan.grouping.matcher
    rows = fetch_texts(plan, {pick.row for pick in picks})
    for pick in picks:
        texts = rows[pick.row]
        output = texts[f"output {pick.system.index}"][pick.text_index]
        output = excerpt_at_words(output, matcher)
        example = ShownReply(
            row=pick.row + 1,
            in_group=pick.in_group,
            score=pick.score,
            output=output,
            marks=matcher.spans(output),
            prompt=next((excerpt_at_words(text, matcher) for text in texts.get("context", [])), None),
            reference=next((excerpt_at_words(text, matcher) for text in texts.get("reference", [])), None),
        )
        pick.result.examples.append(example)


def fetch_texts(plan: Plan, wanted: set[int]) -> dict[int, dict[str, list[str]]]:
    """For each row, its texts under "reference", "context" and "output N". Blank ones are left out."""
    named = {"reference": plan.reference, "context": plan.context}
    named |= {f"output {index}": column for index, column in enumerate(plan.outputs)}
    rows = plan.table.rows_at({name: column for name, column in named.items() if column}, wanted)
    return {
        row: {cell.name: _trimmed(read_texts(cell, plan.table, row).flat) for cell in cells}
        for row, cells in rows.items()
    }


def _trimmed(texts: pl.Series) -> list[str]:
    """Any that has a tag, as in stored results, which programs compare with new ones."""
    return texts.str.strip_chars().to_list() if texts.str.contains("<", literal=True).any() else texts.to_list()


def excerpt_at_words(text: str, matcher: Matcher) -> str:
    """A long text is cut around its first matched word."""
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    spans = matcher.spans(text[:50_000])
    return excerpt(text, spans[0][0] if spans else 0)


def excerpt(text: str, around: int = 0) -> str:
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    start = max(0, around - _SHOWN_CHARACTERS // 2)
    end = start + _SHOWN_CHARACTERS
    words = text[start:end].split(" ")
    can_trim = len(words) > 2  # half a word could look like a match
    if start > 0:
        words = ["…", *(words[1:] if can_trim else words)]
    if end < len(text):
        words = [*(words[:-1] if can_trim else words), "…"]
    return " ".join(words)


def row_frames(systems: Sequence[ScannedSystem], scores: Sequence[Score]) -> Iterator[pl.DataFrame]:
    """Frames with the same columns. A score is null where the record was left out."""
    groups = {f"in {group.name}": pl.Boolean for system in systems for group in system.labels.groups}
    score_columns = {
        _score_column(score, group.name): pl.Float64
        for system in systems
        for score in scores
        for group in system.groups(score)
    }
    score_columns |= {f"check {check.name}": pl.Float64 for system in systems for check in _checks(system)}
    texts = dict.fromkeys(("id", "cluster", "prompt", "output"), pl.String)
    schema = pl.Schema({"system": pl.String, "row": pl.Int64} | texts | groups | score_columns)
    for system in systems:
        numbers, start = _numbers(system, scores), 0
        for frame in system.scan.plan.table.batches(_text_columns(system)):
            flat = [cells.list.join("\n\n") if cells.dtype != pl.String else cells for cells in frame]
            joined = numbers.slice(start, frame.height).with_columns(flat)
            yield joined.match_to_schema(schema, missing_columns="insert", extra_columns="ignore")
            start += frame.height


def _score_column(score: Score, group: str) -> str:
    return f"{score.name} {group}" if isinstance(score, WordScore) else f"score {score.name}"


def _numbers(system: ScannedSystem, scores: Sequence[Score]) -> pl.DataFrame:
    frame = pl.DataFrame({"system": system.name, "row": np.arange(1, system.scan.size + 1)})
    unlabelled = np.flatnonzero(~system.labels.labelled)
    for group in system.labels.groups:
        frame = frame.with_columns(pl.Series(f"in {group.name}", group.members().copy()).scatter(unlabelled, None))
    for score in scores:
        for group in system.groups(score)[: None if isinstance(score, WordScore) else 1]:
            values = system.values(score, group)
            frame = frame.with_columns(pl.Series(_score_column(score, group.name), values, nan_to_null=True))
    return frame.with_columns(
        pl.Series(f"check {check.name}", system.values(check), nan_to_null=True) for check in _checks(system)
    )


def _checks(system: ScannedSystem) -> list[StandardCheck]:
    if system.output.outcomes is None or not system.scan.plan.measuring.checks:
        return []
    return [UNANSWERED, *map(StandardCheck, system.output.checks)]


def _text_columns(system: ScannedSystem) -> dict[str, Column]:
    plan = system.scan.plan
    fields = {"id": plan.table.find("id"), "cluster": plan.cluster_field}
    columns = {name: Column(field, "value") for name, field in fields.items() if field}
    columns |= {f"group {field}": Column(field, "labels") for field in plan.group_fields}  # so that one is read
    texts = {"prompt": plan.context, "output": plan.outputs[system.index], "reference": plan.reference}
    return columns | {name: column for name, column in texts.items() if column}
