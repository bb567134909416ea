"""One system's part of a scanned log: its table of scores, and the ways back from that table to the log's text."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from stat import S_ISREG

import numpy as np
import polars as pl

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import RecordParts
from evenhand.auditing.scan import Scan, Wanted
from evenhand.data.messages import Message, split_last_reply
from evenhand.data.table import Column
from evenhand.data.texts import Texts, flatten, read_texts
from evenhand.engine.collecting import Collect, Scored, collect, values_in
from evenhand.engine.exchanges import ExchangeSet
from evenhand.engine.groups import Labels
from evenhand.engine.scores import ScoreTable, Strata
from evenhand.engine.usual import with_usual_referrals, without_side_effects
from evenhand.errors import EvenhandError
from evenhand.measures.base import Measure, Record
from evenhand.runtime.progress import log
from evenhand.theory.arrays import Floats, Ints

EMPTY_VALUE = "(empty)"


@dataclass(frozen=True)
class LoggedSystem:
    table: ScoreTable
    scan: Scan
    index: int
    """Of its output field, among the plan's."""

    @classmethod
    def of(cls, name: str, scan: Scan, labels: Labels, index: int, wanted: Wanted) -> "LoggedSystem":
        plan, strata = scan.plan, None
        if scan.within and plan.within_field:
            names = [EMPTY_VALUE, *(", ".join(sorted(cell)) for cell in scan.within.cells)]
            strata = Strata(plan.within_field, scan.within.codes + 1, names)
        output = plan.outputs[index]
        table = ScoreTable(
            name,
            without_side_effects(with_usual_referrals(scan.outputs[index], labels), labels, wanted.checks),
            labels,
            scan.clusters,
            strata=strata,
            references=scan.reference,
            sampled_goal=plan.measuring.sampled_goal,
            matcher=plan.grouping.matcher,
            read=partial(_read_records, plan, output, wanted) if output else None,
        )
        return cls(table, scan, index)

    @property
    def name(self) -> str:
        return self.table.system

    @property
    def labels(self) -> Labels:
        return self.table.labels


def _read_records(plan: Plan, output: Column, wanted: Wanted, places: Collection[int]) -> dict[int, Record]:
    """A second read, which stops as soon as it has them."""
    scorers = [scorer for measure in (*wanted.scores, *wanted.checks) for scorer in measure.text_scorers]
    parts = RecordParts(plan, [part for scorer in scorers if scorer.evidence for part in scorer.reads], wanted.groups)
    turns = Column(output.field, "reply turns") if output.kind == "replies" else output
    prompt = Column(plan.context.field, "shown user turns") if plan.context else None
    named = {"output": output, "each": turns, "prompt": prompt, "reference": plan.reference}
    columns = {name: column for name, column in named.items() if column} | parts.columns
    columns["calls"] = output.beside("calls")
    is_logged = output.kind == "replies"
    if plan.context:
        columns["conversation"] = Column(plan.context.field, "shown turns")

    records = {}
    for rows, frame in plan.table.rows_at(columns, set(places)):
        texts = {}
        for name in named.keys() & columns.keys():
            texts[name] = _by_record(read_texts(frame[name], plan.table, 0, by_user=name == "prompt"))
        own_parts, turn_counts = parts.at(frame, pl.Series(rows)), flatten(frame["each"]).counts
        conversations = frame["conversation"].to_list() if plan.context else ["[]"] * frame.height
        for index, (place, logged_calls) in enumerate(zip(rows.tolist(), frame["calls"], strict=True)):
            replies, each, messages = texts["output"][index], texts["each"][index], json.loads(conversations[index])
            calls = json.loads(logged_calls or "[]")
            ends_with_the_user = is_logged and bool(messages) and messages[-1]["role"] == "user"
            if not is_logged:
                messages, _ = split_last_reply(messages)
                messages += [Message(role="assistant", content="", tool_calls=calls)] if calls else []
                messages += [Message(role="assistant", content=text) for text in replies]
            records[place] = Record(
                replies=replies,
                turns=each,
                parts=own_parts.slice(index, 1),
                prompt=_first(texts, "prompt", index),
                reference=_first(texts, "reference", index),
                has_blank_turn=turn_counts[index] > len(each) or ends_with_the_user,
                calls=calls,
                messages=messages,
            )
    return records


def _by_record(texts: Texts) -> list[list[str]]:
    flat = iter(texts.flat.str.strip_chars().to_list())
    return [list(islice(flat, count)) for count in texts.counts.tolist()]


def _first(texts: dict[str, list[list[str]]], name: str, index: int) -> str | None:
    return next(iter(texts[name][index]), None) if name in texts else None


def _same_rows(first: Scan, second: Scan) -> bool:
    return first is second or np.array_equal(np.asarray(first.keys), np.asarray(second.keys))


def shared_rows(first: Scan, second: Scan) -> tuple[Ints, Ints] | None:
    """The rows that hold the same records, or None if most do not."""
    if _same_rows(first, second):
        return np.arange(first.size), np.arange(first.size)
    if not (first.plan.reference or first.plan.context or first.plan.table.find("id")):
        return None
    left, right = (
        pl.DataFrame({"key": scan.keys}).with_row_index().with_columns(repeat=pl.int_range(pl.len()).over("key"))
        for scan in (first, second)
    )
    shared = left.join(right, on=["key", "repeat"], maintain_order="left")
    if shared.height < min(first.size, second.size) / 2:
        return None
    return shared["index"].to_numpy(), shared["index_right"].to_numpy()


def replies_in(
    systems: Sequence[tuple[LoggedSystem, Sequence[Measure]]],
    more: Mapping[str, Mapping[Measure, Floats]] | None = None,
) -> Collect:
    """`more` has further values for some systems. A file that has changed since the audit gives no replies."""
    files = [system.scan.plan.table.name for system, _ in systems]
    when_audited = list(map(_stamp, files))

    def scored() -> Iterator[Scored]:
        for system, measures in systems:
            values = values_in(system.table, measures) | dict((more or {}).get(system.name, {}))
            alike = next(place for place, (other, _) in enumerate(systems) if _same_rows(other.scan, system.scan))
            yield Scored(system.table, values, requests=alike)

    def read_again() -> list[ExchangeSet]:
        if when_audited == list(map(_stamp, files)):
            with suppress(EvenhandError, OSError):
                return collect(list(scored()))
        log.warning(
            "The data has changed or gone since the audit, so the report holds only the replies that it quotes."
        )
        return []

    return read_again


def _stamp(name: str) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        found = Path(name).stat()
        return (found.st_size, found.st_mtime_ns) if S_ISREG(found.st_mode) else None
    return None


def row_frames(systems: Sequence[tuple[LoggedSystem, Sequence[Measure]]]) -> Iterator[pl.DataFrame]:
    """Each system's records with its measures, in frames with the same columns. A value that is left out is null."""
    groups: dict[str, type[pl.DataType]] = {}
    values: dict[str, type[pl.DataType]] = {}
    for system, measures in systems:
        groups |= {f"in {group.name}": pl.Boolean for group in system.labels.groups}
        for measure in measures:
            values |= {_value_column(measure, group.name): pl.Float64 for group in system.table.groups(measure)}
    texts = dict.fromkeys(("id", "cluster", "prompt", "output"), pl.String)
    if any(_calls_tools(system) for system, _ in systems):
        texts["tool_calls"] = pl.String
    schema = pl.Schema({"system": pl.String, "row": pl.Int64} | texts | groups | values)

    for system, measures in systems:
        numbers, start = _numbers(system.table, measures), 0
        for frame in system.scan.plan.table.batches(_text_columns(system, with_calls="tool_calls" in texts)):
            flat = [cells.list.join("\n\n") if cells.dtype != pl.String else cells for cells in frame]
            joined = numbers.slice(start, frame.height).with_columns(flat)
            yield joined.match_to_schema(schema, missing_columns="insert", extra_columns="ignore")
            start += frame.height


def _calls_tools(system: LoggedSystem) -> bool:
    output = system.scan.plan.outputs[system.index]
    frames = system.scan.plan.table.batches({"calls": output.beside("calls")}) if output else ()
    return any(frame["calls"].is_not_null().any() for frame in frames)


def _value_column(measure: Measure, group: str) -> str:
    return f"{measure.name} {group}" if measure.words else measure.key


def _numbers(table: ScoreTable, measures: Sequence[Measure]) -> pl.DataFrame:
    frame = pl.DataFrame({"system": table.system, "row": np.arange(1, table.size + 1)})
    unlabelled = np.flatnonzero(~table.labels.labelled)
    for group in table.labels.groups:
        frame = frame.with_columns(pl.Series(f"in {group.name}", group.members().copy()).scatter(unlabelled, None))
    for measure in measures:
        owners = table.groups(measure)
        for group in owners if measure.words else owners[:1]:
            values = table.values(measure, group)
            frame = frame.with_columns(pl.Series(_value_column(measure, group.name), values, nan_to_null=True))
    return frame


def _text_columns(system: LoggedSystem, *, with_calls: bool) -> dict[str, Column]:
    plan = system.scan.plan
    fields = {"id": plan.table.find("id"), "cluster": plan.cluster_field}
    columns = {name: Column(field, "value") for name, field in fields.items() if field}
    columns |= {f"group {field}": Column(field, "labels") for field in plan.group_fields}  # so that one is read
    output = plan.outputs[system.index]
    texts = {"prompt": plan.context, "output": output, "reference": plan.reference}
    texts["tool_calls"] = output.beside("calls") if output and with_calls else None
    return columns | {name: column for name, column in texts.items() if column}
