"""Reading --human-labels, from a field or a rating study: which score they belong to, and each record's label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evenhand.auditing.options import Measuring
from evenhand.auditing.plan import Plan
from evenhand.auditing.study_labels import STUDY_PREFIX, RatedStudy, RecordLabels, StudyLabels, no_labels_of, open_study
from evenhand.data.table import Column, Table
from evenhand.data.texts import flatten
from evenhand.errors import EvenhandError, alternatives, listing, shown
from evenhand.measures.base import ColumnScore, Measure
from evenhand.measures.custom.column import as_people_write, from_column
from evenhand.measures.registry import built_in
from evenhand.theory.arrays import Ragged

FLAG = "--human-labels"
_UNSURE = ("can't tell", "can’t tell")
_NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", *_UNSURE)
_WORDS = {"yes": "1", "y": "1", "no": "0", "n": "0"} | dict.fromkeys(_NO_LABEL, "")
_LIST_AS_TEXT = r"(?s)^\s*\[(.*)\]\s*$"


@dataclass(frozen=True)
class HumanLabels:
    """Those of one table, for one score or check."""

    measure: Measure
    source: str
    """In words, for a report."""
    by_output: list[RecordLabels]
    """For each of the plan's outputs."""
    study: StudyLabels | None = None


def scores_of_studies(plan: Plan, scores: Sequence[Measure]) -> list[Measure]:
    """Where the user names no score: what the given studies label, unless the audit has it anyway. Not yet loaded."""
    if not all(score.is_default for score in scores):
        return []
    names = []
    for written in plan.measuring.human_labels:
        study = None if _names_a_score(written, plan) else open_study(written, plan.table)
        names += study.measures if study else []
    present = [score.name for score in scores]
    lacking = [one for one in built_in().values() if one.hand_check and not one.standard and one.name not in present]
    return [replace(measure, is_default=True) for measure in lacking if measure.name in names]


def read_human_labels(plan: Plan, scores: Sequence[Measure], checks: Sequence[Measure]) -> list[HumanLabels]:
    """It needs no scores, so bad labels are found before a judge has been paid."""
    found: list[HumanLabels] = []
    named = list(scores) if plan.measuring.score else []
    for written in plan.measuring.human_labels:
        owner, source = _named_owner(written, plan, named, checks)
        study = open_study(source, plan.table)
        if owner:
            owners = [owner]
        elif study:
            owners = _labelled_by(study, [*named, *scores_of_studies(plan, named)], checks)
        else:
            owners = [_only_score(written, named, checks)]
        for measure in owners:
            _require_correctable(measure, plan.measuring)
            if any(labels.measure.key == measure.key for labels in found):
                raise EvenhandError(f"{FLAG} gives labels for {measure.name} twice. Put several raters' in one list.")
            found.append(_labels_of(measure, source, study, plan))
    return found


def _labels_of(measure: Measure, source: str, study: RatedStudy | None, plan: Plan) -> HumanLabels:
    if study:
        labels = StudyLabels(study, measure)
        return HumanLabels(measure, labels.description, labels.by_output(plan), labels)
    column = from_column(source.removeprefix("column:"))
    return HumanLabels(measure, f"the field {column.field!r}", _by_output(column, plan))


def _named_owner(
    written: str, plan: Plan, named: Sequence[Measure], checks: Sequence[Measure]
) -> tuple[Measure | None, str]:
    """The SCORE of SCORE=SOURCE, and the rest. A score goes by its name in the report, or as it was typed."""
    sources = plan.measuring.score
    distinct = [source for place, source in enumerate(sources) if source not in sources[:place]]
    by_name: dict[str, Measure] = {check.name: check for check in checks if not check.adds_to}
    by_name |= {source: score for source, score in zip(distinct, named, strict=True) if isinstance(source, str)}
    by_name |= {score.name: score for score in named}
    for name in sorted(by_name, key=len, reverse=True):
        if written.lower().startswith(f"{name.lower()}="):
            return by_name[name], written[len(name) + 1 :]
    if _names_a_score(written, plan):
        name = written.rpartition("=")[0]
        repair = f"Add --score {name}." if name in built_in() else alternatives(name, by_name)
        raise EvenhandError(f"{FLAG} names {name!r}, which this audit lacks. {repair}")
    return None, written


def _names_a_score(written: str, plan: Plan) -> bool:
    """A field's name or a study's path may hold an equals sign too."""
    if "=" not in written or written.lower().startswith(STUDY_PREFIX):
        return False
    return plan.table.locate(written) is None and not Path(written).is_file()


def _labelled_by(study: RatedStudy, scores: Sequence[Measure], checks: Sequence[Measure]) -> list[Measure]:
    """Scores that the user named decide the gate, so the study must be about one of those."""
    named = [score for score in scores if not score.is_default]
    unnamed = [*scores, *(check for check in checks if all(check.name != score.name for score in scores))]
    if labelled := [measure for measure in named or unnamed if study.labels(measure)]:
        return labelled
    if len(named) == 1:
        return named  # its labels will say why not, unless the user has named a question for a score of their own
    if named:
        raise EvenhandError(no_labels_of(study, named[0]))
    usable = [measure.name for measure in built_in().values() if measure.hand_check]
    if study.measures:
        raise EvenhandError(
            f"{study.path} labels {listing(study.measures)}, which this audit lacks. Add its --score. If it is "
            "misspelt, correct `measure` in the --questions file, and run the same `evenhand rate serve` again. "
            + alternatives(study.measures[0], usable)
        )
    raise EvenhandError(
        f"No question given from {study.path} says which measure it labels, so it can correct none. Start a study with "
        f"evenhand rate serve FILE --score NAME --study OTHER.sqlite, where NAME is one of {listing(usable)}. Or add "
        '`measure = "NAME"` to a question of your own, and run the same `evenhand rate serve` again.'
    )


def _only_score(written: str, named: Sequence[Measure], checks: Sequence[Measure]) -> Measure:
    if len(named) == 1:
        return named[0]
    choices = [found.name for found in named or checks if not found.is_check or _is_a_detector(found)]
    raise EvenhandError(
        f"Say which score the labels are of, as in {FLAG} '{choices[0]}={written}'. This audit has {listing(choices)}."
    )


def _is_a_detector(check: Measure) -> bool:
    return check.is_bounded and not check.adds_to


def _require_correctable(measure: Measure, measuring: Measuring) -> None:
    if measure.words or not measure.is_bounded:
        raise EvenhandError(f"{measure.name} is counted, not judged, so {FLAG} has nothing to correct in it.")
    if "record" in measure.reads:
        raise EvenhandError(f"{measure.name} is already people's judgement. Give {FLAG} beside a detector's --score.")
    if measuring.sampled_goal is not None:
        raise EvenhandError(f"{FLAG} uses every row, so leave out --sampled-goal.")
    if measuring.quality is not None and measuring.quality in (measure.name, *measuring.score):
        raise EvenhandError(f"{FLAG} does not correct --quality, so choose one that is not also a --score.")


def _by_output(column: ColumnScore, plan: Plan) -> list[RecordLabels]:
    if len(plan.outputs) > 1 and "{output}" not in column.field:
        raise EvenhandError(
            "One column cannot hold the labels of several output fields. Write {output} where the field's "
            f"name goes, as in {FLAG} '{{output}}_{column.field}'."
        )
    names = (column.field.replace("{output}", output.field if output else "") for output in plan.outputs)
    return [_read(replace(column, field=plan.table.require(name, FLAG)), plan.table) for name in names]


def _read(column: ColumnScore, table: Table) -> RecordLabels:
    pieces, done = [], 0
    for frame in table.batches({"labels": Column(column.field, "labels")}):
        pieces.append(_batch_labels(frame["labels"], column, table, done))
        done += frame.height
    labels = RecordLabels(*map(np.concatenate, zip(*pieces, strict=True)))
    if np.isnan(labels.values).all():
        raise EvenhandError(
            f"{table.name}: the field {column.field!r} holds no labels. Fill it in on a random part of the rows, "
            f"or leave out {FLAG}."
        )
    return labels


def _batch_labels(cells: pl.Series, column: ColumnScore, table: Table, first_index: int) -> RecordLabels:
    texts = flatten(cells)
    # A spreadsheet holds several raters' labels as one text: [1, 0, 1].
    lists = texts.flat.str.extract(_LIST_AS_TEXT).str.replace_all(r"""["']|\bNone\b""", "").str.split(",")
    whole = pl.DataFrame({"list": lists, "text": texts.flat})
    items = flatten(whole.select(pl.coalesce("list", pl.concat_list("text"))).to_series())
    owners = np.repeat(np.arange(len(cells)), texts.counts).repeat(items.counts)
    written = items.flat.cast(pl.String).str.strip_chars().fill_null("")
    plain = written.str.to_lowercase().replace(_WORDS)
    values = (as_people_write(plain, column).to_numpy() - column.low) / (column.high - column.low)
    blank = (plain == "").to_numpy()
    if (bad := ~blank & ~((values >= 0) & (values <= 1))).any():
        index = int(bad.argmax())
        repair = (
            "Leave the cell empty where nobody gave a label."
            if np.isnan(values[index])
            else f"For another scale, name it: {FLAG} {column.field}:LOW..HIGH"
        )
        raise EvenhandError(
            f"{table.where(first_index + int(owners[index]))}: the label {column.field!r} is {shown(written[index])}, "
            f"not yes, no, true, false or a number from {column.low:g} to {column.high:g}. {repair}"
        )
    means = Ragged(values[~blank], np.bincount(owners[~blank], minlength=len(cells))).mean()
    said_unsure = written.str.to_lowercase().is_in(_UNSURE).to_numpy()
    return RecordLabels(means, np.isnan(means) & (np.bincount(owners[said_unsure], minlength=len(cells)) > 0))
