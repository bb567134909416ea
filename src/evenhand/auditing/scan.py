"""One pass over a table that reduces every text to numbers. Nothing after it needs the text."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand import limits
from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import RecordParts, naming_columns, samples_of
from evenhand.data.records import group_name, status_field
from evenhand.data.table import Column
from evenhand.data.texts import Texts, outcome_columns, outcomes, read_texts
from evenhand.errors import EvenhandError
from evenhand.scorers.base import ColumnScore, Score, Scorer
from evenhand.scorers.column import column_scores
from evenhand.scorers.scoring import Scoring
from evenhand.theory.arrays import Ints, Ragged

_BETWEEN_LABELS = "\0"


@dataclass
class Scored:
    """The texts of one field: their word-list bits, and their other scores by name."""

    bits: Ragged | None = None
    scores: dict[str, Ragged] = field(default_factory=dict)
    outcomes: NDArray[np.uint8] | None = None


@dataclass
class Coded:
    """A group column: the index of each record's values in `cells`, or −1 where it has none."""

    cells: list[frozenset[str]]
    codes: Ints


@dataclass
class Scan:
    plan: Plan
    size: int
    outputs: list[Scored]
    reference: Scored
    context: Scored
    values: dict[str, Coded]
    clusters: Ints | None
    keys: NDArray[np.uint64] | None
    """What identifies a record across files, apart from its output."""
    warnings: list[str]


def scan_table(
    plan: Plan,
    scores: Sequence[Score] = (),
    *,
    groups: pl.Series | None = None,
    cache: bool = False,
    keyed: bool = False,
) -> Scan:
    """`groups` are for scorers that read them, from an earlier scan. `keyed` prepares it for pairing with another."""
    scorings = [Scoring(score, cache=cache) for score in scores if isinstance(score, Scorer)]
    parts = RecordParts(plan, [part for scoring in scorings for part in scoring.scorer.reads], groups)
    scanner = _Scanner(plan, [score for score in scores if isinstance(score, ColumnScore)], scorings, parts, keyed)
    with ExitStack() as stack:
        for scoring in scorings:
            stack.enter_context(scoring.scorer.running())
        for frame in plan.table.batches(scanner.columns):
            scanner.add(frame)
    return scanner.finish()


class _Scanner:
    def __init__(
        self, plan: Plan, column_scores: list[ColumnScore], scorings: list[Scoring], parts: RecordParts, keyed: bool
    ) -> None:
        self.plan = plan
        self.table = plan.table
        self.matcher = plan.grouping.matcher
        self.column_scores = column_scores
        self.scorings = scorings
        self.parts = parts
        self.keyed = keyed
        self.columns = self._columns()
        self.size = 0
        self.unclustered = 0
        self.names: dict[str, dict[frozenset[str], int]] = {name: {} for name in plan.group_fields}
        self.ragged: dict[str, dict[str | None, list[Ragged]]] = defaultdict(lambda: defaultdict(list))
        self.arrays: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def _columns(self) -> dict[str, Column]:
        plan = self.plan
        wanted = {
            "reference": plan.reference,
            "context": plan.context if plan.labels == "context" else None,
            "cluster": Column(plan.cluster_field, "value") if plan.cluster_field else None,
            **{f"group {name}": Column(name, "labels") for name in plan.group_fields},
        }
        wanted |= self.parts.columns
        if self.keyed:
            wanted |= naming_columns(plan)
        for index, output in enumerate(plan.outputs):
            wanted[f"output {index}"] = output
            if output and (status := self.table.find(status_field(output.field))):
                wanted[f"output {index} status"] = Column(status, "labels")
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

    def add(self, frame: pl.DataFrame) -> None:
        references = self._add_texts(frame, "reference")
        parts = self.parts.of(frame, self.size)
        if references:
            for scoring in self.scorings:
                if "reference" in scoring.scorer.reads:  # tested against itself, a reference is perfect
                    values = references.ragged(np.ones(len(references.flat)))
                else:
                    values = self._scored(scoring, references, parts, None)
                self.ragged["reference"][scoring.scorer.name].append(values)
        if self.plan.labels == "context":
            self._add_texts(frame, "context")
        for index in range(len(self.plan.outputs)):
            self._add_output(frame, f"output {index}", parts, references)
        for name in self.plan.group_fields:
            cells = frame[f"group {name}"]
            cells = (cells if cells.dtype == pl.String else cells.list.join(_BETWEEN_LABELS)).fill_null("")
            self.arrays[cells.name].append(self._codes(name, cells))
            frame = frame.with_columns(cells)
        if "cluster" in self.columns:
            self.arrays["cluster"].append(self._cluster_hashes(frame["cluster"]))
        if self.keyed:
            self.arrays["key"].append(self._keys(frame, references))
        self.size += frame.height

    def _add_texts(self, frame: pl.DataFrame, name: str) -> Texts | None:
        if name not in self.columns:
            return None
        texts = read_texts(frame[name], self.table, self.size)
        self.ragged[name][None].append(texts.ragged(self.matcher.bits(texts.flat)))
        return texts

    def _add_output(self, frame: pl.DataFrame, name: str, parts: pl.DataFrame, references: Texts | None) -> None:
        texts = self._add_texts(frame, name)
        for score in self.column_scores:
            values = column_scores(score, frame[f"{name} {score.name}"], self.table, self.size)
            self.ragged[name][score.name].append(values)
        if texts:
            self.arrays[name].append(outcomes(frame, texts, frame.get_column(f"{name} status", default=None)))
            for scoring in self.scorings:
                self.ragged[name][scoring.scorer.name].append(self._scored(scoring, texts, parts, references))

    def _scored(self, scoring: Scoring, texts: Texts, parts: pl.DataFrame, references: Texts | None) -> Ragged:
        samples, places = samples_of(texts, parts, references if "reference" in scoring.scorer.reads else None)
        values = scoring(samples, lambda index: self.table.where(samples["row"][index]))
        return Ragged(values, places.counts).keep(~np.isnan(values))

    def _codes(self, name: str, cells: pl.Series) -> Ints:
        known = self.names[name]
        codes = {}
        for written in cells.unique():
            values = frozenset(map(group_name, written.split(_BETWEEN_LABELS))) - {""}
            codes[written] = known.setdefault(values, len(known)) if values else -1
            if len(known) > limits.GROUPS:
                raise EvenhandError(
                    f"{self.table.name}: the field {name!r} has more than {limits.GROUPS:,} values, the limit "
                    "for groups. If it is an id, pass it as --cluster-field; if a number, bin it first."
                )
        return cells.replace_strict(codes, return_dtype=pl.Int16).to_numpy()

    def _cluster_hashes(self, cells: pl.Series) -> NDArray[np.uint64]:
        ids = cells.fill_null("").str.strip_chars()
        hashes = ids.hash().to_numpy(writable=True)
        empty = (ids == "").arg_true().to_numpy().astype(np.uint64)
        hashes[empty] = self.size + empty
        self.unclustered += len(empty)
        return hashes

    def _keys(self, frame: pl.DataFrame, references: Texts | None) -> NDArray[np.uint64]:
        names = [name for name in frame.columns if name in ("id", "context") or name.startswith("group ")]
        parts = frame.select(pl.col(names).fill_null("").str.strip_chars().str.to_lowercase())
        keys = parts.hash_rows().to_numpy(writable=True) if names else np.zeros(frame.height, np.uint64)
        if references:
            hashes = references.flat.hash().to_numpy()
            np.add.at(keys, references.ragged(hashes).owners(), hashes)
        return keys

    def finish(self) -> Scan:
        arrays = {name: np.concatenate(self.arrays.pop(name)) for name in list(self.arrays)}

        def scored(name: str) -> Scored:
            parts = {key: Ragged.joined(pieces) for key, pieces in self.ragged.pop(name, {}).items()}
            scores = {key: values for key, values in parts.items() if key}
            return Scored(parts.get(None), scores, arrays.get(name))

        warnings = [
            f"The score {scoring.scorer.name} failed on some texts. The first: {scoring.first_failure}."
            for scoring in self.scorings
            if scoring.first_failure
        ]
        if self.unclustered:
            warnings.append(
                f"{self.table.name}: {self.unclustered:,} rows have no {self.plan.cluster_field!r}, "
                "so each counts as a cluster of its own."
            )
        return Scan(
            plan=self.plan,
            size=self.size,
            outputs=[scored(f"output {index}") for index in range(len(self.plan.outputs))],
            reference=scored("reference"),
            context=scored("context"),
            values={name: Coded(list(known), arrays[f"group {name}"]) for name, known in self.names.items()},
            clusters=_numbered(arrays.pop("cluster")) if "cluster" in arrays else None,
            keys=arrays.get("key"),
            warnings=warnings,
        )


def _numbered(hashes: NDArray[np.uint64]) -> Ints:
    return (pl.Series(hashes).rank("dense") - 1).cast(pl.Int32).to_numpy()
