"""One pass over a table that reduces every text to numbers. Nothing after it needs the text."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.auditing.batches import Batch, Work
from evenhand.auditing.columns import Clusterer, Coded, Coder, as_one_text
from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import RecordParts, naming_columns, tell_gender
from evenhand.data.outcomes import may_hold_endings, outcome_columns
from evenhand.data.pooled import Pooled
from evenhand.data.records import reply_messages, status_field
from evenhand.data.table import Column, Table
from evenhand.data.texts import Texts
from evenhand.engine.measuring import Measurer, running
from evenhand.engine.scores import Scores
from evenhand.errors import EvenhandError
from evenhand.measures.base import ColumnScore, Measure
from evenhand.runtime.threads import results_in_order
from evenhand.theory.arrays import Ints

_THREADS = 2


@dataclass
class Scan:
    plan: Plan
    size: int
    outputs: list[Scores]
    reference: Scores
    context: Scores
    values: dict[str, Coded]
    within: Coded | None
    clusters: Ints | None
    repeats: Ints | None
    """Where no clusters were named: the same number for records of a group that share an id."""
    keys: NDArray[np.uint64] | None
    """What identifies a record across files, apart from its output."""
    prompts_tell_gender: bool
    warnings: list[str]


@dataclass(frozen=True)
class Wanted:
    """What a scan finds besides the word-list bits."""

    scores: Sequence[Measure] = ()
    checks: Sequence[Measure] = ()
    groups: pl.Series | None = None
    """For scorers that read them, from an earlier scan."""
    keys: bool = False
    repeats: bool = False


def scan_table(plan: Plan, wanted: Wanted | None = None) -> Scan:
    scanner = _Scanner(plan, wanted or Wanted())
    measures = [measurer.measure for measurer in scanner.work.measurers]
    with running(measures):
        jobs = map(scanner.start, plan.table.batches(scanner.columns))
        # A user's function or a model keeps to the caller's thread.
        in_threads = all(scorer.vectorised for measure in measures for scorer in measure.text_scorers)
        for batch in results_in_order(jobs, _THREADS) if in_threads else (job() for job in jobs):
            scanner.keep(batch)
    return scanner.finish()


class _Scanner:
    def __init__(self, plan: Plan, wanted: Wanted) -> None:
        self.plan = plan
        self.table = plan.table
        self.wanted = wanted
        self.column_scores = [measure.column for measure in wanted.scores if measure.column]
        by_text = [one for one in (*wanted.scores, *wanted.checks) if one.text_scorers and not one.of_outcomes]
        measurers = [Measurer(measure, cache=plan.measuring.cache) for measure in by_text]
        self.work = Work(plan, [measure for measure in wanted.scores if measure.column], measurers)
        self.parts = RecordParts(plan, [part for one in wanted.scores for part in one.reads], wanted.groups)
        reads = [part for check in wanted.checks for part in check.reads]
        self.check_parts = RecordParts(plan, reads, wanted.groups, plain_prompts=True)
        self.whole_rows = self.table.rows() if any("messages" in one.reads for one in by_text) else None
        self.id_field = _plain_id(self.table) if wanted.repeats and not plan.cluster_field else None
        self.columns = self._columns()
        self.size = 0
        self.pieces: dict[str, list[Scores]] = defaultdict(list)
        coded = filter(None, [*plan.group_fields, plan.within_field])
        self.coders = {name: Coder(self.table.name, name) for name in coded}
        self.clusterer = Clusterer()
        self.keys: list[NDArray[np.uint64]] = []
        self.prompts_tell_gender = False

    def _columns(self) -> dict[str, Column]:
        plan = self.plan
        cluster = plan.cluster_field or self.id_field
        wanted = {
            "reference": plan.reference,
            "context": plan.context if plan.labels == "context" or self.id_field else None,
            "cluster": Column(cluster, "value") if cluster else None,
            "within": Column(plan.within_field, "labels") if plan.within_field else None,
            **{f"group {name}": Column(name, "labels") for name in plan.group_fields},
        }
        wanted |= self.parts.columns | self.check_parts.columns
        if self.wanted.keys:
            wanted |= naming_columns(plan)
        for index, output in enumerate(plan.outputs):
            wanted[f"output {index}"] = output
            if output and output.kind == "replies":
                wanted[f"output {index} turns"] = Column(output.field, "reply turns")
                if plan.context and plan.context.field == output.field:
                    wanted["turns"] = Column(output.field, "turns")
            if output and (status := self.table.find(status_field(output.field))):
                wanted[f"output {index} status"] = Column(status, "labels")
            if output and may_hold_endings(self.table, output):
                wanted[f"output {index} endings"] = Column(output.field, "endings")
            for score in self.column_scores:
                wanted[f"output {index} {score.name}"] = Column(self._score_field(score, output), "numbers")
        if len(plan.outputs) == 1 and "output 0 status" not in wanted:  # with several, whose would they be?
            wanted |= outcome_columns(self.table)
        return {name: column for name, column in wanted.items() if column}

    def _score_field(self, score: ColumnScore, output: Column | None) -> str:
        if len(self.plan.outputs) > 1 and "{output}" not in score.field:
            raise EvenhandError(
                f"One column cannot score several output fields. Write {{output}} where the field's "
                f"name goes, as in --score 'column:{{output}}_{score.field}'."
            )
        return self.table.require(score.field.replace("{output}", output.field if output else ""), "--score")

    def start(self, frame: pl.DataFrame) -> Callable[[], Batch]:
        """Does what must go in order, and gives the rest of the batch's work."""
        parts, check_parts = self.parts.of(frame, self.size), self.check_parts.of(frame, self.size)
        if "turns" in check_parts.columns and not self.prompts_tell_gender:
            self.prompts_tell_gender = tell_gender(check_parts["turns"])
        batch = Batch(self.work, frame.with_columns(self._whole_messages(frame.height)), self.size)
        self.size += frame.height
        return partial(batch.score, parts, check_parts)

    def _whole_messages(self, count: int) -> list[pl.Series]:
        """Each system's own messages in the next rows, if a scorer reads them."""
        if self.whole_rows is None:
            return []
        rows = list(enumerate(itertools.islice(self.whole_rows, count), self.size))
        columns = []
        for index, output in enumerate(self.plan.outputs):
            assert output
            cells = (self.table.read_cell(row, place, output.field, reply_messages) for place, row in rows)
            columns.append(pl.Series(f"output {index} messages", [json.dumps(cell, default=str) for cell in cells]))
        return columns

    def keep(self, batch: Batch) -> None:
        for name, scored in batch.found.items():
            self.pieces[name].append(scored)
        self._add_places(batch.frame, batch.references)

    def _add_places(self, frame: pl.DataFrame, references: Texts | None) -> None:
        """Each record's groups, value, cluster and key."""
        codes = [pl.Series(name, self.coders[name].add(frame[f"group {name}"])) for name in self.plan.group_fields]
        if self.plan.within_field:
            self.coders[self.plan.within_field].add(frame["within"])
        if self.plan.cluster_field:
            self.clusterer.add(frame["cluster"])
        elif self.id_field:
            # A prompt's id may well be on one row of each group, and the ids of pooled files may each start anew.
            by_prompt = "context" in frame.columns and (not codes or isinstance(self.table, Pooled))
            apart = [*codes, frame["context"]] if by_prompt else codes
            self.clusterer.add(frame["cluster"], *(cells.alias(str(n)) for n, cells in enumerate(apart)))
        if self.wanted.keys:
            self.keys.append(_keys(frame, references))

    def finish(self) -> Scan:
        plan = self.plan
        warnings = [
            f"The score {measurer.measure.name} failed on some texts. The first: {measurer.first_failure}."
            for measurer in self.work.measurers
            if measurer.first_failure
        ]
        if plan.cluster_field and self.clusterer.without_id:
            warnings.append(
                f"{self.table.name}: {self.clusterer.without_id:,} rows have no {plan.cluster_field!r}, "
                "so each counts as a cluster of its own."
            )

        def scored(name: str) -> Scores:
            return Scores.joined(self.pieces.pop(name, []))

        return Scan(
            plan=plan,
            size=self.size,
            outputs=[scored(f"output {index}") for index in range(len(plan.outputs))],
            reference=scored("reference"),
            context=scored("context"),
            values={name: self.coders[name].finish() for name in plan.group_fields},
            within=self.coders[plan.within_field].finish() if plan.within_field else None,
            clusters=self.clusterer.finish() if plan.cluster_field else None,
            repeats=self.clusterer.finish() if self.id_field else None,
            keys=np.concatenate(self.keys) if self.keys else None,
            prompts_tell_gender=self.prompts_tell_gender,
            warnings=warnings,
        )


def _plain_id(table: Table) -> str | None:
    field = table.find("id")
    return None if field is None or any(isinstance(row.get(field), list | dict) for row in table.sample) else field


def _keys(frame: pl.DataFrame, references: Texts | None) -> NDArray[np.uint64]:
    names = [name for name in frame.columns if name in ("id", "context") or name.startswith("group ")]
    parts = pl.DataFrame([as_one_text(frame[name]).str.strip_chars().str.to_lowercase() for name in names])
    keys = parts.hash_rows().to_numpy(writable=True) if names else np.zeros(frame.height, np.uint64)
    if references:
        hashes = references.flat.hash().to_numpy()
        np.add.at(keys, references.ragged(hashes).owners(), hashes)
    return keys
