"""The audit, stage by stage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evenhand._version import __version__
from evenhand.auditing.baseline import Baseline
from evenhand.auditing.by_references import add_slips_shown_by_references
from evenhand.auditing.compare import measure_quality
from evenhand.auditing.correcting import with_corrections
from evenhand.auditing.correction_notes import describe_corrections
from evenhand.auditing.difference_search import add_differences
from evenhand.auditing.doubts import not_checked
from evenhand.auditing.evidence import attach_examples, pick_examples
from evenhand.auditing.examined import Examined, examine
from evenhand.auditing.exhibits import attach_exhibits
from evenhand.auditing.gating import Judge
from evenhand.auditing.groups import Labels, label, needs_labels, require_words
from evenhand.auditing.human_labels import HumanLabels, read_human_labels
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.options import AuditOptions, Measuring
from evenhand.auditing.plan import Plan, plan_audit, plan_corpus
from evenhand.auditing.result import Audit
from evenhand.auditing.samples import RecordParts
from evenhand.auditing.scan import Scan, Wanted, scan_table
from evenhand.auditing.standard import UNANSWERED, Scope
from evenhand.data.options import Reading
from evenhand.data.records import group_name
from evenhand.data.table import Table
from evenhand.errors import EvenhandError, listing
from evenhand.measures.base import Score, Scorer, WordScore
from evenhand.measures.english.refusal import refusal
from evenhand.measures.registry import load_scores, load_share
from evenhand.measures.scoring import fill_cache
from evenhand.runtime.process import keep_freed_memory
from evenhand.runtime.ray_pool import RayPool

_CROSSING_NOTE = (
    "A crossing is compared with all other records, so its gap includes what each attribute does alone. "
    "To compare groups inside each value of a field, use --within."
)


@dataclass(frozen=True)
class AuditRun:
    """The findings, with the numbers by row that are too many to store with them."""

    audit: Audit
    systems: list[ScannedSystem]
    scores: list[Score]


@dataclass(frozen=True)
class _Job:
    """One table, and what to find in it."""

    name: str
    plan: Plan
    scope: Scope
    wanted: Wanted
    human: Sequence[HumanLabels] = ()


def label_corpus(table: Table, reading: Reading) -> tuple[Scan, Labels]:
    scan = scan_table(plan_corpus(table, reading))
    return scan, label(scan)


def label_systems(tables: Mapping[str, Table], reading: Reading) -> list[ScannedSystem]:
    """The systems of an audit, with their labels and word-list bits but no figures."""
    options = AuditOptions(reading, Measuring(checks=False))
    jobs = [_job(name, table, options, [WordScore("mention")], len(tables)) for name, table in tables.items()]
    jobs = [replace(job, wanted=replace(job.wanted, scores=[])) for job in jobs]
    return [system for job in jobs for system in _scan_systems(job, options, alone=len(jobs) == 1)]


def run_audit(tables: Mapping[str, Table], options: AuditOptions) -> AuditRun:
    """`tables` maps a name to each table; a table with one output field gives its system that name."""
    measuring, gating, grouping = options.measuring, options.gating, options.reading.grouping
    keep_freed_memory()
    baseline = None if gating.baseline is None else Baseline(gating.baseline)
    scores = load_scores(measuring.score, measuring.pronouns, measuring.judging)
    quality = _quality_score(measuring, scores)
    scanned_scores = [*scores, quality] if quality and quality not in scores else scores
    jobs = [_job(name, table, options, scanned_scores, len(tables)) for name, table in tables.items()]
    jobs = [replace(job, human=read_human_labels(job.plan, scores, job.scope.checks)) for job in jobs]
    if gating.max_increase is not None and not baseline and sum(len(job.plan.outputs) for job in jobs) < 2:
        raise EvenhandError(
            "--max-increase needs two systems: give the old one first and then the new one, or give --baseline."
        )
    audit = Audit(
        signature=_signature(jobs, options, scores),
        results=[],
        match=grouping.match,
        candidates=measuring.candidates,
        within=jobs[0].plan.within_field,
    )
    if baseline:
        audit.warnings += baseline.require_same_settings(audit.signature)
    jobs = [_with_groups(job, options) for job in jobs]
    if options.spreading.ray:
        _score_on_ray([score for score in scanned_scores if isinstance(score, Scorer)], jobs, options)
    examined: list[Examined] = []
    groups: dict[str, pl.Series | None] = {}
    for job in jobs:
        # Among models that were just trained, one that says nothing is a finding, and not bad input.
        gated = (gating.has_limit or bool(gating.systems)) and measuring.checks
        systems = _scan_systems(job, options, alone=len(jobs) == 1)
        found = [examine(system, job.scope, scores, audit, gated=gated) for system in systems]
        for one in found:
            describe_corrections(one, audit)
        _add_examples(job.plan, found)
        table = job.plan.table  # its layout is named beside its fields
        audit.notes += [note for note in table.notes if note != table.layout_note] + found[0].system.labels.notes
        groups |= {one.name: job.wanted.groups for one in found}
        examined += found
    if baseline:
        audit.notes += [
            f"{f.name} is compared with {baseline.system_for(f.name)} in {baseline.name}." for f in examined
        ]
    Judge(audit, examined, gating, baseline).run()
    if measuring.examples:
        attach_exhibits(audit, examined, groups)
    if measuring.differences:
        add_differences(audit, [found.system for found in examined])
    return _finished(audit, examined, quality, options)


def _finished(audit: Audit, examined: Sequence[Examined], quality: Score | None, options: AuditOptions) -> AuditRun:
    grouping, systems = options.reading.grouping, [found.system for found in examined]
    if quality:
        audit.quality = measure_quality(systems, quality)
    if any(system.labels.with_words() for system in systems):
        audit.word_list_limits = {found.lexicon: found.limits for found in grouping.matcher.lists if found.limits}
    if grouping.cross and not options.measuring.against:
        audit.notes.append(_CROSSING_NOTE)
    audit.not_checked = list(dict.fromkeys(text for found in examined for text in not_checked(found)))
    audit.notes = list(dict.fromkeys(audit.notes))
    audit.warnings = list(dict.fromkeys(audit.warnings))
    audit.asides = list(dict.fromkeys(audit.asides))
    return AuditRun(audit, systems, list(examined[0].scores))


def _quality_score(measuring: Measuring, scores: Sequence[Score]) -> Score | None:
    """One of `scores`, if it is the same as that."""
    if measuring.quality is None:
        return None
    quality = load_share(measuring.quality, "--quality", measuring.judging)
    if isinstance(quality, WordScore):
        raise EvenhandError(
            f"{quality.name} belongs to a group, so it cannot be the quality. Use chrf or another score."
        )
    namesake = next((score for score in scores if score.name == quality.name), None)
    if isinstance(quality, Scorer) and namesake and namesake.signature != quality.signature:
        return replace(quality, name=f"{quality.name} (quality)")
    return namesake or quality


def _job(name: str, table: Table, options: AuditOptions, scores: Sequence[Score], tables: int) -> _Job:
    measuring = options.measuring
    plan = plan_audit(table, options.reading, scores, measuring)
    scope = Scope.of(plan, scores, options.gating)
    names = [check.name for check in scope.checks if check != UNANSWERED]
    checks = [check for check in (load_scores(names, measuring.pronouns) if names else []) if isinstance(check, Scorer)]
    repeats = measuring.checks and options.gating.has_limit
    return _Job(name, plan, scope, Wanted(scores, checks, keys=tables > 1, repeats=repeats))


def _with_groups(job: _Job, options: AuditOptions) -> _Job:
    """A first scan finds bad input before any slow scoring, and the groups for a scorer that reads them."""
    scorers = [score for score in (*job.wanted.scores, *job.wanted.checks) if isinstance(score, Scorer)]
    reads = [part for scorer in scorers for part in scorer.reads]
    if all(scorer.vectorised for scorer in scorers) and not needs_labels(job.plan.labels, reads):
        return job
    groups = _labels(job, scan_table(job.plan), options).names_for(reads)
    return replace(job, wanted=replace(job.wanted, groups=groups))


def _labels(job: _Job, scan: Scan, options: AuditOptions) -> Labels:
    labels = label(scan, lenient=options.measuring.checks and options.gating.max_increase is not None)
    for score in job.wanted.scores:
        if isinstance(score, WordScore) and job.scope.certifies(score):
            require_words(labels, scan.plan.table.name, score.name)
            if rest := [group.name for group in labels.groups if not group.words and not group.crossed]:
                labels.notes.append(f"With no word list, {listing(rest)} only count among the rest.")
    return labels


def _scan_systems(job: _Job, options: AuditOptions, *, alone: bool) -> Iterator[ScannedSystem]:
    scan = scan_table(job.plan, job.wanted)
    labels = _labels(job, scan, options)
    add_slips_shown_by_references(scan, labels)
    for index, output in enumerate(job.plan.outputs):
        title = job.name
        if output and (len(job.plan.outputs) > 1 or (alone and options.reading.output_field)):
            title = output.field if alone else f"{job.name}:{output.field}"
        yield with_corrections(ScannedSystem(title, scan, labels, index), job.human, job.scope.checks)


def _add_examples(plan: Plan, examined: Sequence[Examined]) -> None:
    picks = []
    for found in examined if plan.measuring.examples else []:
        groups = found.system.labels.named
        for score, result, _ in found.results:
            picks += pick_examples(found.system, score, groups[result.group], result, plan.measuring.examples)
    attach_examples(plan, picks)


def _score_on_ray(scorers: Sequence[Scorer], jobs: Sequence[_Job], options: AuditOptions) -> None:
    """The workers fill the score cache, and the audit then runs as it always does."""
    spreadable = [scorer for scorer in scorers if scorer.rebuild]
    if not spreadable:
        raise EvenhandError(
            "--ray spreads the scores of models, such as toxicity or hf:MODEL, and this audit has none."
        )
    if not options.measuring.cache:
        raise EvenhandError("With --ray the scores come back through the cache, so leave out --no-cache.")
    assert options.spreading.ray
    pool = RayPool(options.spreading.ray, options.spreading.workers)
    for scorer in spreadable:
        parts = [RecordParts(job.plan, scorer.reads, job.wanted.groups) for job in jobs]
        fill_cache(scorer, (samples for table in parts for samples in table.every_sample()), pool)


def _signature(jobs: Sequence[_Job], options: AuditOptions, scores: Sequence[Score]) -> str:
    """Every setting that can move a figure."""
    grouping, measuring, gating = options.reading.grouping, options.measuring, options.gating
    plans = [job.plan for job in jobs]
    checks = [check for job in jobs for check in job.wanted.checks]
    if any(job.scope.checks for job in jobs):
        checks.insert(0, refusal())
    lexicons = "+".join(dict.fromkeys(word_list.lexicon for word_list in grouping.matcher.lists))

    def picked(part: str) -> str:
        return "+".join(dict.fromkeys(plan.picked(None).get(part, "none") for plan in plans)).lower()

    parts = {
        "score": "+".join(score.signature for score in scores),
        "checks": "+".join(dict.fromkeys(check.signature for check in checks)),
        "corrected": "+".join(sorted({labels.measured.name for job in jobs for labels in job.human})),
        "human-labels": "+".join(measuring.human_labels),
        "labels": "+".join(dict.fromkeys(plan.labels for plan in plans)),
        "group": picked("group"),
        "only": "+".join(grouping.group),
        "within": picked("within") if measuring.within else "",
        "against": group_name(measuring.against or ""),
        "cross": "yes" if grouping.cross else "",
        "unlabelled": "dropped" if grouping.drop_unlabelled else "",
        "words": f"{lexicons}#{grouping.matcher.fingerprint}",
        "match": grouping.match,
        "reference": picked("reference"),
        "prompt": picked("prompt") if any(plan.labels == "context" for plan in plans) else "",
        "cluster": picked("cluster"),
        "goal": "weighted" if measuring.sampled_goal is None else f"sampled,seed={measuring.sampled_goal}",
        "candidates": str(measuring.candidates),
        "max-gap": "" if gating.max_gap is None else f"{gating.max_gap:g}",
        "max-wrong": "" if gating.max_wrong is None else f"{gating.max_wrong:g}",
        "max-increase": "" if gating.max_increase is None else f"{gating.max_increase:g}",
        "version": __version__,
    }
    return "|".join(f"{key}:{value}" for key, value in parts.items() if value)
