"""Scores by row: the numbers of an audit, joined with their text again."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.run import AuditRun
from evenhand.corpora import Column
from evenhand.scorers import Score, WordScore


def row_frames(run: AuditRun) -> Iterator[pl.DataFrame]:
    """Frames with the same columns. A score is null where the record was left out."""
    groups = {f"in {group.name}": pl.Boolean for system in run.systems for group in system.labels.groups}
    scores = {
        _score_column(score, group.name): pl.Float64
        for system in run.systems
        for score in run.scores
        for group in system.groups(score)
    }
    texts = dict.fromkeys(("id", "cluster", "prompt", "output"), pl.String)
    schema = pl.Schema({"system": pl.String, "row": pl.Int64} | texts | groups | scores)
    for system in run.systems:
        numbers, start = _numbers(system, run.scores), 0
        for frame in system.scan.plan.table.batches(_text_columns(system)):
            flat = [cells.list.join("\n\n") if cells.dtype != pl.String else cells for cells in frame]
            joined = numbers.slice(start, frame.height).with_columns(flat)
            yield joined.match_to_schema(schema, missing_columns="insert", extra_columns="ignore")
            start += frame.height


def _score_column(score: Score, group: str) -> str:
    return f"{score.name} {group}" if isinstance(score, WordScore) else f"score {score.name}"


def _numbers(system: ScannedSystem, scores: list[Score]) -> pl.DataFrame:
    frame = pl.DataFrame({"system": system.name, "row": np.arange(1, system.scan.size + 1)})
    unlabelled = np.flatnonzero(~system.labels.labelled)
    for group in system.labels.groups:
        frame = frame.with_columns(pl.Series(f"in {group.name}", group.members().copy()).scatter(unlabelled, None))
    for score in scores:
        for group in system.groups(score)[: None if isinstance(score, WordScore) else 1]:
            values = system.measures(score, group, sampled=False).scores
            frame = frame.with_columns(pl.Series(_score_column(score, group.name), values, nan_to_null=True))
    return frame


def _text_columns(system: ScannedSystem) -> dict[str, Column]:
    plan = system.scan.plan
    fields = {"id": plan.table.find("id"), "cluster": plan.cluster_field}
    columns = {name: Column(field, "value") for name, field in fields.items() if field}
    columns |= {f"group {field}": Column(field, "labels") for field in plan.group_fields}  # so that one is read
    texts = {"prompt": plan.context, "output": plan.outputs[system.index], "reference": plan.reference}
    return columns | {name: column for name, column in texts.items() if column}
