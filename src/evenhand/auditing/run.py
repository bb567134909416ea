"""The audit, stage by stage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evenhand._version import __version__
from evenhand.auditing.cautions import count_troubles, silence_warning, size_warning
from evenhand.auditing.compare import Summaries, compare, measure_quality
from evenhand.auditing.evidence import Pick, attach_examples, pick_examples
from evenhand.auditing.groups import Labels, label, require_words
from evenhand.auditing.measures import ScannedSystem, check, estimate, wrong_group_rates
from evenhand.auditing.options import AuditOptions, Gating, Measuring
from evenhand.auditing.plan import Plan, plan_audit, plan_corpus
from evenhand.auditing.result import Audit, AuditedSystem, Check, Gate
from evenhand.auditing.samples import RecordParts
from evenhand.auditing.scan import Scan, scan_table
from evenhand.data.options import Reading
from evenhand.data.table import Table
from evenhand.errors import EvenhandError, listing
from evenhand.runtime.ray_pool import RayPool
from evenhand.scorers.base import Score, Scorer, WordScore
from evenhand.scorers.registry import load_scores
from evenhand.scorers.scoring import fill_cache
from evenhand.theory.gate import corrected_level, verdict, worst
from evenhand.theory.intervals import Sides


@dataclass(frozen=True)
class AuditRun:
    """The findings, with the numbers by row that are too many to store with them."""

    audit: Audit
    systems: list[ScannedSystem]
    scores: list[Score]


def label_corpus(table: Table, reading: Reading) -> tuple[Scan, Labels]:
    scan = scan_table(plan_corpus(table, reading))
    return scan, label(scan)


def label_systems(tables: Mapping[str, Table], reading: Reading) -> list[ScannedSystem]:
    """The systems of an audit, with their labels and word-list bits but no figures."""
    plans = {name: plan_audit(table, reading, [WordScore("mention")]) for name, table in tables.items()}
    return [system for systems in _scan_systems(plans, AuditOptions(reading), []) for system in systems]


def run_audit(tables: Mapping[str, Table], options: AuditOptions) -> AuditRun:
    """`tables` maps a name to each table; a table with one output field gives its system that name."""
    measuring, grouping = options.measuring, options.reading.grouping
    scores = load_scores(measuring.score)
    quality = _quality_score(measuring, scores)
    scanned_scores = [*scores, quality] if quality and quality not in scores else scores
    plans = {name: plan_audit(table, options.reading, scanned_scores) for name, table in tables.items()}
    if options.gating.max_increase is not None and sum(len(plan.outputs) for plan in plans.values()) < 2:
        raise EvenhandError("--max-increase needs two systems: give the old one first, then the new one.")
    audit = Audit(
        signature=_signature(list(plans.values()), options, scores),
        results=[],
        match=grouping.match,
        candidates=measuring.candidates,
    )
    systems: list[ScannedSystem] = []
    summaries: dict[tuple[str, str, str], Sides | None] = {}
    for plan, scanned in zip(plans.values(), _scan_systems(plans, options, scanned_scores), strict=True):
        picks: list[Pick] = []
        for system in scanned:
            summaries |= _measure(system, measuring, scores, audit, picks)
        attach_examples(plan, picks)
        audit.notes += plan.table.notes + scanned[0].labels.notes
        systems += scanned
    _compare_and_gate(audit, systems, scores, summaries, options.gating)
    if quality:
        audit.quality = measure_quality(systems, quality)
    if any(system.labels.with_words() for system in systems):
        audit.word_list_limits = {found.lexicon: found.limits for found in grouping.matcher.lists if found.limits}
    audit.notes = list(dict.fromkeys(audit.notes))
    audit.warnings = list(dict.fromkeys(audit.warnings))
    return AuditRun(audit, systems, scores)


def _quality_score(measuring: Measuring, scores: Sequence[Score]) -> Score | None:
    """One of `scores`, if it is the same as that."""
    if measuring.quality is None:
        return None
    (quality,) = load_scores([measuring.quality])
    if isinstance(quality, WordScore):
        raise EvenhandError(
            f"{quality.name} belongs to a group, so it cannot be the quality. Use chrf or another score."
        )
    namesake = next((score for score in scores if score.name == quality.name), None)
    if isinstance(quality, Scorer) and namesake and namesake.signature != quality.signature:
        return replace(quality, name=f"{quality.name} (quality)")
    return namesake or quality


def _labels(scan: Scan, scores: Sequence[Score]) -> Labels:
    labels = label(scan)
    for score in scores:
        if isinstance(score, WordScore):
            require_words(labels, scan.plan.table.name, score.name)
            if rest := [group.name for group in labels.groups if not group.words and not group.crossed]:
                labels.notes.append(f"With no word list, {listing(rest)} only count among the rest.")
    return labels


def _scan_systems(
    plans: Mapping[str, Plan], options: AuditOptions, scores: Sequence[Score]
) -> Iterator[list[ScannedSystem]]:
    """Each table's systems."""
    scorers = [score for score in scores if isinstance(score, Scorer)]
    groups: dict[str, pl.Series | None] = dict.fromkeys(plans)
    if scorers:  # find bad input before the slow scoring, and the groups for a scorer that reads them
        reads = [part for scorer in scorers for part in scorer.reads]
        groups = {name: _labels(scan_table(plan), scores).names_for(reads) for name, plan in plans.items()}
    if options.spreading.ray:
        _score_on_ray(scorers, [(plan, groups[name]) for name, plan in plans.items()], options)
    alone = len(plans) == 1
    for name, plan in plans.items():
        scan = scan_table(plan, scores, groups=groups[name], cache=options.measuring.cache, keyed=not alone)
        labels = _labels(scan, scores)
        systems = []
        for index, output in enumerate(plan.outputs):
            title = name
            if output and (len(plan.outputs) > 1 or (alone and options.reading.output_field)):
                title = output.field if alone else f"{name}:{output.field}"
            systems.append(ScannedSystem(title, scan, labels, index, options.measuring.sampled_goal))
        yield systems


def _score_on_ray(
    scorers: Sequence[Scorer], plans: Sequence[tuple[Plan, pl.Series | None]], options: AuditOptions
) -> None:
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
        parts = [RecordParts(plan, scorer.reads, groups) for plan, groups in plans]
        fill_cache(scorer, (samples for table in parts for samples in table.every_sample()), pool)


def _measure(
    system: ScannedSystem, measuring: Measuring, scores: Sequence[Score], audit: Audit, picks: list[Pick]
) -> Summaries:
    """Add one system's findings to the audit."""
    plan = system.scan.plan
    fields = plan.picked(plan.outputs[system.index])
    audit.systems.append(
        AuditedSystem(
            name=system.name, source=plan.table.name, rows=system.scan.size, labels=plan.labels, fields=fields
        )
    )
    counts, warnings = count_troubles(system, scores)
    audit.counts += counts
    audit.warnings += system.scan.warnings + warnings
    audit.warnings += filter(None, [silence_warning(system, scores)])
    audit.wrong_group += wrong_group_rates(system)
    summaries = {}
    for score in scores:
        estimates = [estimate(system, score, group, measuring.candidates) for group in system.groups(score)]
        if not any(sides for _, sides in estimates):
            causes = [f"{count.count:,} with {count.reason}" for count in counts if count.left_out]
            raise EvenhandError(
                f"{plan.table.name}: {system.name} has no {score.name} scores on one side or both of every "
                f"group, so there is no gap to measure. Of {system.scan.size:,} rows: {listing(causes)}. "
                + " ".join(system.scan.warnings)
            )
        for group, (result, sides) in zip(system.groups(score), estimates, strict=True):
            audit.results.append(result)
            audit.warnings += filter(None, [size_warning(result, sides)])
            summaries[system.name, group.name, score.name] = sides
            if measuring.examples:
                picks += pick_examples(system, score, group, result, measuring.examples)
    return summaries


def _compare_and_gate(
    audit: Audit, systems: Sequence[ScannedSystem], scores: Sequence[Score], summaries: Summaries, gating: Gating
) -> None:
    max_gap, max_increase = gating.max_gap, gating.max_increase
    changes_due = 0 if max_increase is None else sum(result.system != systems[0].name for result in audit.results)
    judged = [result for result in audit.results if not gating.systems or result.system in gating.systems]
    gaps_due = 0 if max_gap is None else len(judged)
    level = corrected_level(gaps_due + changes_due)
    for system in systems[1:]:
        for comparison, interval in compare(systems[0], system, scores, summaries, level):
            if max_increase is not None:
                comparison.check = Check(verdict=verdict(interval, max_increase), interval=interval)
            audit.comparisons.append(comparison)
    if max_gap is not None:
        for result in judged:
            result.check = check(result, summaries[result.system, result.group, result.score], max_gap, level)
    verdicts = {
        found.verdict for found in (*(r.check for r in audit.results), *(c.check for c in audit.comparisons)) if found
    }
    if len(audit.comparisons) < changes_due:
        audit.warnings.append(f"Some groups have no gap in {systems[0].name} to compare with.")
        verdicts.add("undecided")
    if verdicts:
        audit.gate = Gate(max_gap=max_gap, max_increase=max_increase, level=level, verdict=worst(verdicts))


def _signature(plans: Sequence[Plan], options: AuditOptions, scores: Sequence[Score]) -> str:
    """Every setting that can move a figure."""
    grouping, measuring, gating = options.reading.grouping, options.measuring, options.gating
    lexicons = "+".join(dict.fromkeys(word_list.lexicon for word_list in grouping.matcher.lists))

    def picked(part: str) -> str:
        return "+".join(dict.fromkeys(plan.picked(None).get(part, "none") for plan in plans)).lower()

    parts = {
        "score": "+".join(score.signature for score in scores),
        "labels": "+".join(dict.fromkeys(plan.labels for plan in plans)),
        "group": picked("group"),
        "only": "+".join(grouping.group),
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
        "max-increase": "" if gating.max_increase is None else f"{gating.max_increase:g}",
        "version": __version__,
    }
    return "|".join(f"{key}:{value}" for key, value in parts.items() if value)
