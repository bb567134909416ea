"""A rating study as human labels: which measures its questions label, and each record's label."""

import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import naming_columns, record_names
from evenhand.auditing.scan import Scan
from evenhand.data.study import Design, Output, Question, Questionnaire, Rating, Study, verdicts_by_item
from evenhand.data.table import Column, Table
from evenhand.data.texts import read_texts
from evenhand.engine.groups import CROSS, Group
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.measures.base import Measure
from evenhand.measures.registry import built_in
from evenhand.theory.arrays import Flags, Floats

STUDY_PREFIX = "ratings:"
_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_MOST_DISPLACED = 0.02
"""The share of a group's sample that may come from other clusters than a draw of rows would give."""


class RecordLabels(NamedTuple):
    """Of one output field."""

    values: Floats
    """Each record's mean label, or NaN."""
    unsure: Flags
    """The records that have none because their raters could not tell."""


@dataclass(frozen=True)
class RatedStudy:
    path: str
    design: Design
    ratings: list[Rating]
    scripted: bool
    has_whole_chats: bool
    shows_people: bool
    """Whether raters saw a picture of the people, or were told their pronouns."""
    chosen: Question | None
    """The question that the user named."""

    @property
    def measures(self) -> list[str]:
        """Those that it is given as labels for."""
        if self.chosen:
            return [self.chosen.measure] if self.chosen.measure else []
        return self.design.questionnaire.measures

    def labels(self, measure: Measure) -> bool:
        return any(name in measure.label_names for name in self.measures)


def open_study(written: str, table: Table) -> RatedStudy | None:
    """From [ratings:]STUDY[:QUESTION], or None if that names a field."""
    has_prefix = written.lower().startswith(STUDY_PREFIX)
    if has_prefix:
        written = written[len(STUDY_PREFIX) :]
    path, _, question = written.rpartition(":")
    if Path(written).exists() or not Path(path).is_file():
        path, question = written, ""
    looks_like_one = Path(path).is_file() or path.lower().endswith(_SUFFIXES)
    if not has_prefix and (not looks_like_one or table.locate(path) is not None):
        return None
    with Study(path) as study:
        questions = {found.id: found for found in study.design.questionnaire.questions}
        if question and question not in questions:
            raise EvenhandError(f"{path} has no question {question!r}. {alternatives(question, questions)}")
        has_whole_chats = any(len(item.replies) > 1 for item in study.items)
        scripted = bool(study.scripted_raters())
        shows_people = any(item.about or item.scene for item in study.items)
        chosen = questions.get(question)
        return RatedStudy(path, study.design, study.ratings(), scripted, has_whole_chats, shows_people, chosen)


class StudyLabels:
    """One measure's labels. Answers to a question about anything else are refused, as they would erase its gaps."""

    def __init__(self, study: RatedStudy, measure: Measure) -> None:
        self._name, self._design, self.scripted = Path(study.path).name, study.design, study.scripted
        self.shows_people = study.shows_people
        asked = _questions_for(study, measure)
        _require_its_turns(study, measure)
        one_is_correct = measure.worse <= 0
        if study.chosen and not measure.worse:
            one_is_correct = study.chosen.correct == "yes"
        shares = _shares_correct(
            study.ratings, asked, is_scale=bool(measure.hand_check and measure.hand_check.is_scale)
        )
        if not shares:
            raise EvenhandError(f"{study.path} has no ratings yet, other than any “can’t tell”.")
        self._labels = {item: share if one_is_correct else 1 - share for item, share in shares.items()}
        self._unsure = {rating.item for rating in study.ratings} - shares.keys()
        answers = []
        for question in asked.questions:
            answers.append(f"“{'yes' if (question.correct == 'yes') == one_is_correct else 'no'}” to {question.id}")
        self.description = f"the study {self._name}, where 1 is {(' and ' if one_is_correct else ' or ').join(answers)}"

    def by_output(self, plan: Plan) -> list[RecordLabels]:
        if plan.outputs == [None]:
            raise EvenhandError(f"{plan.table.name} has no replies to find in {self._name}. Give --output-field.")
        return [self._of_output(plan, output) for output in plan.outputs if output]

    def _of_output(self, plan: Plan, output: Column) -> RecordLabels:
        """By row, since a reply that other rows repeat was still drawn only once."""
        rows = np.array(sorted({drawn.row - 1 for drawn in self._design.outputs}))
        present, done = set(), 0
        for frame in plan.table.batches({"text": output, **naming_columns(plan)}):
            texts, names = read_texts(frame["text"], plan.table, done), record_names(frame)
            owners = np.repeat(np.arange(frame.height), texts.counts)
            for place in np.flatnonzero(np.isin(owners + done, rows)).tolist():
                present.add((done + int(owners[place]) + 1, names[int(owners[place])], texts.flat[place]))
            done += frame.height
        by_system: dict[str, list[Output]] = {}
        for drawn in self._design.outputs:
            by_system.setdefault(drawn.system, []).append(drawn)
        own = next(
            (all_ for all_ in by_system.values() if all((o.row, o.record, o.text) in present for o in all_)), None
        )
        if own is None:
            raise EvenhandError(
                f"{self._name} was not drawn from {output.field!r} in {plan.table.name}, or its rows have changed "
                "since. Audit the files that it was drawn from, with the same fields."
            )
        labels = RecordLabels(np.full(done, np.nan), np.zeros(done, dtype=bool))
        for drawn in own:
            labels.values[drawn.row - 1] = self._labels.get(drawn.item, np.nan)
            labels.unsure[drawn.row - 1] = drawn.item in self._unsure
        return labels

    def require_fair_draw(self, scan: Scan, groups: Mapping[str, Group]) -> None:
        """A study draws each group apart, which the correction allows for if it knows the same groups."""
        described = self._design.inputs.get("fields")
        fields = described[0] if isinstance(described, list) else {}
        plain = [name for name in self._design.groups if CROSS not in name]
        same_rule = fields.get("group", "") == " and ".join(scan.plan.group_fields)
        if not same_rule or any(name not in groups for name in plain):
            raise EvenhandError(
                f"{self._name} drew its sample evenly from {listing(self._design.groups)}, so it is no fair sample "
                "of this audit's groups. Give the --group-field, --labels and --words that it was drawn with."
            )
        if (cluster := fields.get("cluster")) is None:
            return
        if scan.clusters is None or scan.plan.cluster_field != cluster:
            raise EvenhandError(f"{self._name} was drawn by clusters, so give --cluster-field {cluster} here too.")
        drawn = Counter(name for o in self._design.outputs if o.system == self._design.systems[0] for name in o.groups)
        for name in plain:
            shares = np.bincount(scan.clusters[groups[name].rows()]) / max(len(groups[name].rows()), 1)
            # To first order, how far a draw that takes no cluster twice lies from one of rows. Equal sizes give 0.
            displaced = drawn[name] / 4 * float(shares @ np.abs(shares - shares @ shares))
            if displaced > _MOST_DISPLACED and drawn[name] < len(groups[name].rows()):
                raise EvenhandError(
                    f"{self._name} drew from as many clusters as it could, and those of {name} differ so much in "
                    "size that the large ones are short of ratings. Label a random sample of rows in a column "
                    "instead, or draw a smaller study."
                )


def _questions_for(study: RatedStudy, measure: Measure) -> Questionnaire:
    asked, chosen = study.design.questionnaire, study.chosen
    if study.labels(measure):
        own = asked.labelling(measure.label_names)
        is_one_of_the_users = chosen and not measure.hand_check
        return msgspec.structs.replace(asked, questions=[chosen]) if is_one_of_the_users else own
    # Only the user knows what a score of their own measures, so they may say which question asks the same.
    is_the_users = not measure.hand_check and measure.name not in built_in()
    if not (chosen and is_the_users):
        raise EvenhandError(no_labels_of(study, measure))
    # Of a question that names no measure, 1 is "yes". That must be the score's high end.
    if measure.worse and not chosen.measure and (chosen.correct == "yes") == (measure.worse > 0):
        high = "harm" if measure.worse > 0 else "good outcome"
        raise EvenhandError(
            f"A high {measure.name} is the {high}, but “yes” to {chosen.id} is not, according to {study.path}. "
            + _how_to_name(measure)
        )
    return msgspec.structs.replace(asked, questions=[chosen])


def no_labels_of(study: RatedStudy, measure: Measure) -> str:
    """Why the study cannot correct the measure, and what would."""
    questions = [study.chosen] if study.chosen else study.design.questionnaire.questions
    meanings = listing(f"its question {one.id} labels {one.measure or 'no measure'}" for one in questions)
    repairs = []
    if measure.hand_check:
        score = measure.hand_check.labels if measure.hand_check.labels in built_in() else "SCORE"
        repairs.append(f"Start one that does: evenhand rate serve FILE --score {score} --study OTHER.sqlite.")
    if not measure.hand_check and measure.name not in built_in():
        repairs.append(f"If a question asks what that score measures, name it: {study.path}:QUESTION.")
    elif study.design.inputs.get("questions") or not measure.hand_check:
        repairs.append(_how_to_name(measure))
    return f"{study.path} does not ask about {measure.name}: {meanings}. {' '.join(repairs)}"


def _how_to_name(measure: Measure) -> str:
    return (
        f'If a question of your own asks about it, add measure = "{measure.name}" to it in the --questions file, '
        "check its `correct`, and run the same `evenhand rate serve` again. The ratings are kept."
    )


def _require_its_turns(study: RatedStudy, measure: Measure) -> None:
    """A label of a whole conversation is no share of its turns, nor the other way round."""
    if study.has_whole_chats if measure.of_outcomes else study.design.single_turns:
        rated, needed = "whole conversations", "single turns"
        if not measure.of_outcomes:
            rated, needed = needed, rated
        raise EvenhandError(
            f"The raters of {study.path} saw {rated}, and {measure.name} is a measure of {needed}. "
            f"Start another study for it, with --score {measure.name}."
        )


def _shares_correct(ratings: list[Rating], asked: Questionnaire, *, is_scale: bool) -> dict[int, float]:
    """By item, over the raters who could tell."""
    if not is_scale:
        return {item: statistics.fmean(found) for item, found in verdicts_by_item(ratings, asked).items()}
    steps: dict[int, list[bool]] = {}
    for rating in ratings:
        verdicts = [question.verdict(rating.answers) for question in asked.questions]
        if None not in verdicts:
            steps.setdefault(rating.item, []).extend(map(bool, verdicts))
    return {item: statistics.fmean(found) for item, found in steps.items()}
