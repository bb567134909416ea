"""A rating study as the human labels of an audit, where its draw is a fair sample of each group."""

import statistics
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import naming_columns, record_names
from evenhand.auditing.scan import Scan
from evenhand.data.study import Output, Study, verdicts_by_item
from evenhand.data.table import Column
from evenhand.data.texts import read_texts
from evenhand.engine.groups import Group
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.measures.base import Measure
from evenhand.theory.arrays import Floats

STUDY_PREFIX = "ratings:"
_MOST_DISPLACED = 0.02
"""The share of a group's sample that may come from other clusters than a draw of rows would give."""


class StudyLabels:
    """`written` is STUDY or STUDY:QUESTION."""

    def __init__(self, written: str, measure: Measure) -> None:
        path, _, question = written.rpartition(":")
        if Path(written).exists() or not Path(path).is_file():
            path, question = written, ""
        self._name = Path(path).name
        with Study(path) as study:
            self._design, ratings, scripted = study.design, study.ratings(), study.scripted_raters()
        questions = {found.id: found for found in self._design.questionnaire.questions}
        if question and question not in questions:
            raise EvenhandError(f"{path} has no question {question!r}. {alternatives(question, questions)}")
        verdicts = verdicts_by_item(ratings, questions[question] if question else self._design.questionnaire)
        if not verdicts:
            raise EvenhandError(f"{path} has no ratings yet.")
        one_is_correct = questions[question].correct == "yes" if question else measure.worse <= 0
        self._labels = {item: statistics.fmean(v == one_is_correct for v in found) for item, found in verdicts.items()}
        meaning = f"“yes” to {question}" if question else "correct" if one_is_correct else "wrong"
        self.scripted = bool(scripted)
        self.description = f"the study {self._name}, where 1 is {meaning}"

    def by_output(self, plan: Plan) -> list[Floats]:
        if plan.outputs == [None]:
            raise EvenhandError(f"{plan.table.name} has no replies to find in {self._name}. Give --output-field.")
        return [self._of_output(plan, output) for output in plan.outputs if output]

    def _of_output(self, plan: Plan, output: Column) -> Floats:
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
        labels = np.full(done, np.nan)
        labels[[drawn.row - 1 for drawn in own]] = [self._labels.get(drawn.item, np.nan) for drawn in own]
        return labels

    def require_fair_draw(self, scan: Scan, groups: Mapping[str, Group]) -> None:
        """A study draws each group apart, which the correction allows for if it knows the same groups."""
        described = self._design.inputs.get("fields")
        fields = described[0] if isinstance(described, list) else {}
        plain = [name for name in self._design.groups if " × " not in name]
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
