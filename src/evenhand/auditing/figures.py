"""From a system's measures to its figures, bounds and verdicts."""

import itertools
import math
from dataclasses import asdict

import numpy as np

from evenhand import theory
from evenhand.auditing.groups import Group
from evenhand.auditing.measures import Measures, ScannedSystem
from evenhand.auditing.result import Bounds, Check, Result, WrongGroup
from evenhand.scorers import Score
from evenhand.theory.divergence import mean_divergence
from evenhand.theory.gate import growth_to_decide, verdict
from evenhand.theory.intervals import Sides, summarise


def estimate(system: ScannedSystem, score: Score, group: Group, candidates: int) -> tuple[Result, Sides | None]:
    measures = system.measures(score, group).usable()
    result = Result(
        system=system.name,
        group=group.name,
        score=score.name,
        labels=system.labels.rule,
        **asdict(theory.parity(measures.scores, measures.in_group)),
    )
    sides = summarise(measures.scores, measures.in_group, measures.clusters)
    if sides:
        result.interval = sides.difference()
        result.gap_interval = theory.gap_interval(result.interval)
        result.balanced_mean_interval = sides.average()
        result.clusters1, result.clusters0 = sides.inside.clusters, sides.outside.clusters
    _add_divergence(result, measures, candidates)
    return result, sides


def _add_divergence(result: Result, measures: Measures, candidates: int) -> None:
    if measures.distances is None:
        return
    referenced = measures.take(~np.isnan(measures.distances))
    assert referenced.human is not None and referenced.distances is not None
    human = theory.parity(referenced.human, referenced.in_group)
    found = mean_divergence(referenced.distances, referenced.in_group)
    result.human_gap, result.td, result.td_corpus = human.gap, found.td, found.td_corpus
    if human.gap is None or found.td is None or found.td_corpus is None:
        return
    records = human.n1 + human.n0
    beta = min(human.n1, human.n0) / records
    m = records if referenced.clusters is None else theory.effective_size(np.bincount(referenced.clusters))
    bound = theory.learning_bound(found.td_corpus, beta=beta, m=m, log_candidates=math.log(candidates))
    result.bounds = Bounds(
        gap=theory.gap_bound(human.gap, found.td) if records == result.n1 + result.n0 else None,
        td=bound.known_beta,
        td_strict=bound.strict,
        beta=beta,
        m=float(m),
    )


def check(result: Result, sides: Sides | None, limit: float, level: float) -> Check:
    if sides is None:
        return Check(verdict="undecided")
    interval = theory.gap_interval(sides.difference(level))
    found = Check(verdict=verdict(interval, limit), interval=interval)
    if found.verdict == "undecided" and (growth := growth_to_decide(sides, limit, level)):
        more = math.ceil((growth - 1) * (result.n1 + result.n0))
        unit = 10 ** max(0, len(str(more)) - 2)
        found.more_records = math.ceil(more / unit) * unit
    return found


def wrong_group_rates(system: ScannedSystem) -> list[WrongGroup]:
    bits = system.output.bits
    if bits is None:
        return []
    usable = system.labels.labelled & (bits.counts > 0)
    rates = []
    listed = sorted((g for g in system.labels.with_words() if not g.crossed), key=lambda g: g.attribute)
    for _, same_attribute in itertools.groupby(listed, key=lambda group: group.attribute):
        rivals = list(same_attribute)
        alone = usable & (sum(group.members().astype(np.uint8) for group in rivals) == 1)
        for group, called in itertools.permutations(rivals, 2):
            wrong = called.mentioned(bits.values) & ~group.mentioned(bits.values)
            shares = bits.mean(wrong)[alone & group.members()]
            rate = float(shares.mean()) if len(shares) else None
            rates.append(WrongGroup(system=system.name, group=group.name, called=called.name, n=len(shares), rate=rate))
    return rates
