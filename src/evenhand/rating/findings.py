"""From a study's ratings to its figures, and to a table of them all."""

import statistics
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from evenhand.arguments import PathLike
from evenhand.auditing.result import (
    STUDY_FORMAT,
    Agreement,
    Automatic,
    Comment,
    CommentedItem,
    Disagreement,
    HumanEvaluation,
    Judged,
)
from evenhand.data.study import Output, Rating, Study, verdicts_by_item
from evenhand.data.writing import write_frames
from evenhand.errors import EvenhandError
from evenhand.rating.transcripts import context_text, transcript
from evenhand.report.blocks import Page
from evenhand.report.pages import study as study_page
from evenhand.report.printable import Printable
from evenhand.runtime.files import check_writable, json_text, read_stored
from evenhand.theory.agreement import cohen_kappa, krippendorff_alpha
from evenhand.theory.arrays import Floats, Ints
from evenhand.theory.comparison import mean_change
from evenhand.theory.intervals import mean_interval

Verdicts = Mapping[int, Sequence[bool]]
"""By item, one for each rater who could tell."""


class StudyReport(Printable):
    """A rating study's results. Figures are shares in [0, 1]; whatever is undefined is None."""

    def __init__(self, found: HumanEvaluation) -> None:
        self._found = found

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open saved results.

        Args:
            path: What `to_json()` gave or `--json` wrote.

        Example:
            >>> _ = Path("results.json").write_text(evenhand.rating.results("rated.sqlite").to_json())
            >>> evenhand.rating.StudyReport.load("results.json").judged[0].system
            'old'
        """
        return cls(read_stored(path, HumanEvaluation, STUDY_FORMAT, "a study's results"))

    @property
    def judged(self) -> list[Judged]:
        """The share judged correct, for each system, group and question."""
        return self._found.judged

    @property
    def agreement(self) -> list[Agreement]:
        """Between the raters: on the verdict first, and then on each question."""
        return self._found.agreement

    @property
    def automatic(self) -> Automatic | None:
        """How far the automatic score agrees with the raters' majority."""
        return self._found.automatic

    @property
    def scripted(self) -> bool:
        """Whether a program gave any of the ratings."""
        return self._found.scripted

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._found)

    def _page(self) -> Page:
        return study_page.page(self._found)


def read_findings(path: PathLike) -> HumanEvaluation:
    with Study(path) as study:
        return summarise_study(study)


def summarise_study(study: Study) -> HumanEvaluation:
    design, ratings, raters = study.design, study.ratings(), study.raters()
    by_question: dict[str | None, Verdicts] = {None: verdicts_by_item(ratings, design.questionnaire)}
    by_question |= {question.id: verdicts_by_item(ratings, question) for question in design.questionnaire.questions}
    judged = [
        _judged(system, group, question, design.outputs, verdicts)
        for question, verdicts in by_question.items()
        for system in design.systems
        for group in [None, *design.groups]
    ]
    programs = study.scripted_raters()
    return HumanEvaluation(
        study=study.path.name,
        scripted=bool(programs),
        items=len(study.items),
        rated={rater.name: sum(rating.rater == rater.id for rating in ratings) for rater in raters},
        unsure=len(ratings) - sum(map(len, by_question[None].values())),
        questions={question.id: question.text for question in design.questionnaire.questions},
        judged=judged,
        agreement=[_agreement(question, verdicts) for question, verdicts in by_question.items()],
        automatic=_automatic(study, by_question[None], ratings) if design.automatic_score else None,
        scripted_raters=programs,
        simulated=design.simulated,
        commented=_commented(study, ratings),
    )


def _judged(system: str, group: str | None, question: str | None, outputs: list[Output], verdicts: Verdicts) -> Judged:
    """Raters are averaged within an item first: a second opinion is not a second item."""
    rated = [output for output in outputs if output.item in verdicts and (group is None or group in output.groups)]
    mine = [(output, statistics.fmean(verdicts[output.item])) for output in rated if output.system == system]
    found = Judged(system=system, group=group, question=question, items=len(mine))
    if mine:
        shares, clusters = _arrays(mine)
        found.share, found.interval = float(shares.mean()), mean_interval(shares, clusters)
    firsts = {o.context: statistics.fmean(verdicts[o.item]) for o in rated if o.system == outputs[0].system != system}
    if changes := [(output, share - firsts[output.context]) for output, share in mine if output.context in firsts]:
        found.change = mean_change(*_arrays(changes))
    return found


def _arrays(values: list[tuple[Output, float]]) -> tuple[Floats, Ints]:
    clusters = np.unique([output.cluster for output, _ in values], return_inverse=True)[1]
    return np.array([value for _, value in values]), clusters


def _agreement(question: str | None, verdicts: Verdicts) -> Agreement:
    shared = [found for found in verdicts.values() if len(found) > 1]
    unanimous = statistics.fmean(len(set(found)) == 1 for found in shared) if shared else None
    return Agreement(question=question, items=len(shared), unanimous=unanimous, alpha=krippendorff_alpha(shared))


def _automatic(study: Study, verdicts: Verdicts, ratings: Sequence[Rating]) -> Automatic:
    """Against the raters' majority. An item on which they are evenly split has none."""
    owners = _outputs_by_item(study)
    pairs, disagreements = [], []
    for item, found in verdicts.items():
        automatic, share = owners[item][0].automatic, statistics.fmean(found)
        if automatic is None or share == 0.5:
            continue
        pairs.append((automatic, share > 0.5))
        if automatic != (share > 0.5):
            disagreement = Disagreement(
                systems=[output.system for output in owners[item]],
                row=owners[item][0].row,
                groups=owners[item][0].groups,
                context=context_text(study.items[item]),
                output=owners[item][0].text,
                automatic=automatic,
                share=share,
                comments=[rating.comment for rating in ratings if rating.item == item and rating.comment],
                transcript=transcript(study.items[item]),
            )
            disagreements.append(disagreement)
    agrees = np.array([first == second for first, second in pairs], dtype=np.float64)
    return Automatic(
        score=study.design.automatic_score or "",
        items=len(pairs),
        agreement=float(agrees.mean()) if pairs else None,
        interval=mean_interval(agrees) if pairs else None,
        kappa=cohen_kappa(pairs),
        disagreements=disagreements,
    )


def _commented(study: Study, ratings: Sequence[Rating]) -> list[CommentedItem]:
    owners, names = _outputs_by_item(study), {rater.id: rater.name for rater in study.raters()}
    comments: dict[int, list[Comment]] = {}
    for rating in ratings:
        if rating.comment:
            correct = study.design.questionnaire.verdict(rating.answers)
            comment = Comment(rater=names[rating.rater], correct=correct, text=rating.comment)
            comments.setdefault(rating.item, []).append(comment)
    return [
        CommentedItem(
            systems=[output.system for output in owners[item]],
            row=owners[item][0].row,
            groups=owners[item][0].groups,
            transcript=transcript(study.items[item]),
            comments=found,
        )
        for item, found in comments.items()
    ]


def _outputs_by_item(study: Study) -> dict[int, list[Output]]:
    owners: dict[int, list[Output]] = {}
    for output in study.design.outputs:
        owners.setdefault(output.item, []).append(output)
    return owners


def export_ratings(study: PathLike, out: PathLike | None) -> pl.DataFrame:
    check_writable([out], [study])
    with Study(study) as found:
        design, raters, ratings = found.design, {rater.id: rater for rater in found.raters()}, found.ratings()
        if not ratings:
            raise EvenhandError(f"{study} has no ratings yet.")
        rows = [
            {
                "system": output.system,
                "row": output.row,
                "item": output.item,
                "cluster": output.cluster,
                "group": " and ".join(output.groups) or "none",
                "prompt": context_text(found.items[output.item]),
                "output": output.text,
                "rater": raters[rating.rater].name,
                "scripted": raters[rating.rater].scripted,
                **{f"answer {q.id}": rating.answers[q.id] for q in design.questionnaire.questions},
                "correct": design.questionnaire.verdict(rating.answers),
                "automatic": output.automatic,
                "comment": rating.comment,
                "saved": datetime.fromisoformat(rating.saved).isoformat(timespec="seconds"),
                "transcript": transcript(found.items[output.item]),
                "simulated": design.simulated,
            }
            for output in design.outputs
            for rating in ratings
            if rating.item == output.item
        ]
    table = pl.DataFrame(rows, schema_overrides={"correct": pl.Boolean, "automatic": pl.Boolean})
    if out is not None:
        write_frames(out, [table])
    return table
