"""The before and after, from rows that hold each system's replies. It trains nothing and loads no model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenhand.arguments import Data, ScoreSource
from evenhand.auditing.changes import changes_within_a_table
from evenhand.auditing.effects import Step, StepKind
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.options import AuditOptions, Gating, Measuring
from evenhand.auditing.result import BeforeAndAfter
from evenhand.auditing.run import AuditRun, run_audit
from evenhand.data.options import Reading
from evenhand.data.sources import open_table
from evenhand.measures.base import Score
from evenhand.repair.cases import choose_cases
from evenhand.repair.figures import Systems, paired_figures
from evenhand.repair.losses import MARGIN, outcome_of, shifts
from evenhand.report.report import Report
from evenhand.training.options import PLAIN

BEFORE = "before"
_PRONOUNS = frozenset({"she", "he", "they"})


def compare_replies(
    data: Data,
    systems: Sequence[str],
    *,
    reading: Reading | None = None,
    score: ScoreSource | Score = "accuracy",
    quality: ScoreSource = "chrf",
    gating: Gating | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`systems` are fields, each with a reply or a list of them. The last is the repair, and `gating` judges it alone.

    "before" is the base model, and "plain" is plain fine-tuning. The report opens with the `notes`.
    """
    reading = replace(reading or Reading(), output_field=list(systems), fresh_outputs=True)
    gating = replace(gating or Gating(), systems=systems[-1:])
    options = AuditOptions(reading, Measuring(score=[score], quality=quality), gating)
    run = run_audit({"test": open_table(data, reading)}, options)
    run.audit.before_and_after = _before_and_after(run, notes)
    return Report(run)


def _before_and_after(run: AuditRun, notes: Sequence[str]) -> BeforeAndAfter:
    named, scan = {system.name: system for system in run.systems}, run.systems[0].scan
    (score,), quality = run.scores, run.audit.quality[0].score
    pairs = [(named[baseline], named[system]) for baseline, system in _comparisons(list(named))]
    figures = [list(paired_figures(pair, score, quality)) for pair in pairs]
    steps = []
    for pair, own in zip(pairs, figures, strict=True):
        baseline, system, found = pair[0].name, pair[1].name, shifts(own, scan.clusters)
        outcome = "same replies" if _same_replies(pair) else outcome_of(found)
        steps.append(
            Step(baseline=baseline, system=system, kind=_kind(baseline, system), outcome=outcome, shifts=found)
        )
    shown = [system for system in run.systems if steps and system.name in (BEFORE, steps[0].baseline, steps[0].system)]
    return BeforeAndAfter(
        system=run.systems[-1].name,
        outcome=steps[0].outcome if steps else "no baseline",
        margin=MARGIN,
        score=score.name,
        quality=quality,
        pronouns=_are_pronouns(run.systems[0]),
        steps=steps,
        gaps=[changed.comparison for pair in pairs for changed in changes_within_a_table(*pair, score)],
        cases=choose_cases(shown, figures[0], steps[0].shifts) if steps else [],
        notes=list(notes),
    )


def _comparisons(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each method against plain fine-tuning, or else against the first system. The last system's comes first."""
    first, last = names[0], names[-1]
    if first == last:
        return
    baseline = PLAIN if PLAIN in names else first
    yield first if last == PLAIN else baseline, last
    if first == BEFORE and baseline == PLAIN != last:
        yield BEFORE, PLAIN
    compared = (BEFORE, baseline, last, first if last == PLAIN else None)
    yield from ((baseline, name) for name in names if name not in compared)


def _kind(baseline: str, system: str) -> StepKind:
    if baseline == BEFORE:
        return "fine-tuning" if system == PLAIN else "both"
    return "repair" if baseline == PLAIN else "methods"


def _are_pronouns(system: ScannedSystem) -> bool:
    lists = system.scan.plan.grouping.matcher.lists
    measured = (lists[group.words.bit_length() - 1] for group in system.labels.with_words())
    lexicons = {found.lexicon for found in lists if _PRONOUNS.intersection(found.terms)}
    return all(found.lexicon in lexicons for found in measured)


def _same_replies(pair: Systems) -> bool:
    plan = pair[0].scan.plan
    columns = {str(system.index): column for system in pair if (column := plan.outputs[system.index])}
    both = (frame.get_columns() for frame in plan.table.batches(columns))
    return all(was.equals(now) for was, now in both)
