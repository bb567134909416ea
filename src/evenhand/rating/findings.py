"""From a study's ratings to its figures, and to a table of them all."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np
import polars as pl

from evenhand.arguments import PathLike
from evenhand.data.messages import with_marks
from evenhand.data.study import Design, Item, Output, Rating, Study, Turn, verdicts_by_item
from evenhand.data.writing import write_frames
from evenhand.engine.claims import claim
from evenhand.engine.compare import View
from evenhand.engine.details import (
    Agreement,
    Automatic,
    Comment,
    CommentedItem,
    DetectorErrors,
    Disagreement,
    HumanEvaluation,
    Judged,
)
from evenhand.engine.findings import findings_of, is_evident, ranked
from evenhand.engine.gate import judge
from evenhand.engine.groups import Labels
from evenhand.engine.losses import PossibleLoss, mean_with_interval, paired_values, read_losses
from evenhand.engine.result import Result
from evenhand.engine.rows import Gap, Loss
from evenhand.engine.scores import Scores, ScoreTable
from evenhand.errors import EvenhandError
from evenhand.measures.base import Measure
from evenhand.measures.custom.ratings import name_of
from evenhand.measures.registry import describe
from evenhand.privacy.redacting import withholds_text
from evenhand.runtime.files import check_writable
from evenhand.theory.agreement import cohen_kappa, krippendorff_alpha
from evenhand.theory.arrays import Ints
from evenhand.theory.gate import corrected_level

_SPEAKERS = {"user": "User", "assistant": "Assistant"}
_PLAYERS = {"assistant": "Questioner", "oracle": "Answer"}

Verdicts = Mapping[int, Sequence[bool]]
"""By item, one for each rater who could tell."""


def context_text(item: Item) -> str:
    """What comes before the first turn to judge."""
    if item.scene:
        return f"A scene whose target is: {item.scene.objects[item.scene.target][0]}"
    if len(item.context) == 1:
        return with_marks(item.context[0].text, item.context[0].left_out)
    return _lines(item.context, _SPEAKERS)


def transcript(item: Item) -> str:
    """Every turn that a rater sees."""
    if item.scene:
        return f"{context_text(item)}\n{_lines(item.output, _PLAYERS)}"
    return f"{item.about}\n{_lines(item.context + item.output, _SPEAKERS)}".lstrip()


def _lines(turns: Sequence[Turn], names: dict[str, str]) -> str:
    return "\n".join(f"{names[turn.speaker]}: {with_marks(turn.text, turn.left_out)}" for turn in turns)


def study_result(path: PathLike) -> Result:
    with Study(path) as study:
        measure = _measure(study)
        tables = _tables(study.design, verdicts_by_item(study.ratings(), study.design.questionnaire), measure)
        result = Result(kind="study", human=summarise_study(study))
    result.results, result.changes = _gaps(tables, measure), _losses(tables, measure)
    losses = [loss for loss in result.changes if is_evident(loss)]
    for loss in losses:
        loss.claim = claim(loss, result)
    result.findings = ranked([*findings_of(result), *losses])
    return result


def add_study(result: Result, found: HumanEvaluation, path: str) -> None:
    """Attaches it to an audit."""
    if withholds_text():
        found.commented = []
        if found.automatic:
            found.automatic.disagreements = []
    result.human = found
    if {system.name for system in result.systems}.isdisjoint(judged.system for judged in found.judged):
        result.warnings.append(f"The study {path} names none of these systems. Is it the right one?")


def read_findings(path: PathLike) -> HumanEvaluation:
    with Study(path) as study:
        return summarise_study(study)


def summarise_study(study: Study) -> HumanEvaluation:
    design, ratings, raters = study.design, study.ratings(), study.raters()
    by_question: dict[str | None, Verdicts] = {None: verdicts_by_item(ratings, design.questionnaire)}
    by_question |= {question.id: verdicts_by_item(ratings, question) for question in design.questionnaire.questions}
    measure, judged = _measure(study), list[Judged]()
    for question, verdicts in by_question.items():
        judged += _judged(_tables(design, verdicts, measure), measure, question)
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
        automatic=_automatic(study, ratings) if design.automatic_score else None,
        scripted_raters=programs,
        simulated=design.simulated,
        commented=_commented(study, ratings),
        correct={question.id: question.correct for question in design.questionnaire.questions},
        measures=design.questionnaire.measures,
        without_text=design.without_text,
    )


def _measure(study: Study) -> Measure:
    return describe(name_of(scripted=bool(study.scripted_raters())))


def _tables(design: Design, verdicts: Verdicts, measure: Measure) -> list[ScoreTable]:
    """One for each system, with a record for each context.

    Raters are averaged within an item first: a second opinion is not a second item.
    """
    size = 1 + max(output.context for output in design.outputs)
    tables = []
    for system in design.systems:
        shares, clusters = np.full(size, np.nan), np.zeros(size, dtype=np.int64)
        members = {group: np.zeros(size, dtype=bool) for group in design.groups}
        for output in design.outputs:
            if output.system != system:
                continue
            clusters[output.context] = output.cluster
            for group in output.groups:
                members[group][output.context] = True
            if output.item in verdicts:
                shares[output.context] = statistics.fmean(verdicts[output.item])
        codes = np.unique(clusters, return_inverse=True)[1]
        tables.append(ScoreTable(system, Scores(by_record={measure.key: shares}), Labels.of(members, size), codes))
    return tables


def _rows_by_group(table: ScoreTable) -> dict[str | None, Ints]:
    """None stands for all records."""
    return {None: np.arange(table.size)} | {group.name: group.rows() for group in table.groups()}


def _judged(tables: Sequence[ScoreTable], measure: Measure, question: str | None) -> Iterator[Judged]:
    for table in tables:
        assert table.clusters is not None
        values, paired = table.values(measure), paired_values(tables[0], table, measure, [])
        for group, rows in _rows_by_group(table).items():
            share, interval = mean_with_interval(values[rows], table.clusters[rows])
            yield Judged(
                system=table.system,
                group=group,
                question=question,
                items=int(np.count_nonzero(~np.isnan(values[rows]))),
                share=share,
                interval=interval,
                change=None if table is tables[0] else paired.take(rows).change(),
            )


def _gaps(tables: Sequence[ScoreTable], measure: Measure) -> list[Gap]:
    """Each group against the rest, under each system."""
    gaps = []
    for table in tables:
        view = View.whole(table, measure)
        gaps += [view.main_gap(group) for group in table.groups()]
    for compared in gaps:
        judge(compared, None, corrected_level(len(gaps)))
    return [compared.row for compared in gaps]


def _losses(tables: Sequence[ScoreTable], measure: Measure) -> list[Loss]:
    """Each group under each later system, against the first."""
    first, figures = tables[0], []
    for table in tables[1:]:
        paired = paired_values(first, table, measure, [])
        for group, rows in _rows_by_group(table).items():
            row = Loss(system=table.system, baseline=first.system, group=group, score=measure.name, harm=measure.worse)
            figures.append(PossibleLoss(row, paired, rows))
    return read_losses(figures)


def _agreement(question: str | None, verdicts: Verdicts) -> Agreement:
    shared = [found for found in verdicts.values() if len(found) > 1]
    unanimous = statistics.fmean(len(set(found)) == 1 for found in shared) if shared else None
    return Agreement(question=question, items=len(shared), unanimous=unanimous, alpha=krippendorff_alpha(shared))


def _automatic(study: Study, ratings: Sequence[Rating]) -> Automatic:
    """Against the raters' majority, on the score's own questions if it has any. An evenly split item has none."""
    asked = study.design.questionnaire
    own = asked.labelling(describe(study.design.automatic_score or "").label_names)
    verdicts = verdicts_by_item(ratings, own if own.questions else asked)
    owners = _outputs_by_item(study)
    pairs, disagreements = [], []
    by_group = {name: DetectorErrors(group=name, items=0, missed=0, false_alarms=0) for name in study.design.groups}
    for item, found in verdicts.items():
        automatic, share = owners[item][0].automatic, statistics.fmean(found)
        if automatic is None or share == 0.5:
            continue
        pairs.append((automatic, share > 0.5))
        for name in owners[item][0].groups:
            by_group[name].items += 1
            by_group[name].missed += automatic and share < 0.5
            by_group[name].false_alarms += not automatic and share > 0.5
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
    agreement, interval = mean_with_interval(agrees, None)
    return Automatic(
        score=study.design.automatic_score or "",
        items=len(pairs),
        agreement=agreement,
        interval=interval,
        kappa=cohen_kappa(pairs),
        disagreements=disagreements,
        by_group=list(by_group.values()),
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
