"""One system's numbers for each record, and from those its figures, bounds and verdicts."""

import itertools
import math
from dataclasses import asdict, dataclass

import numpy as np

from evenhand import theory
from evenhand.auditing.groups import Group, Labels
from evenhand.auditing.result import Bounds, Check, Result, WrongGroup
from evenhand.auditing.scan import Scan, Scored
from evenhand.scorers.base import Score, WordScore
from evenhand.theory import downsample_goal
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.figures import binary_distances, mean_divergence, pair_distances
from evenhand.theory.gate import growth_to_decide, verdict
from evenhand.theory.intervals import Sides, summarise


@dataclass(frozen=True)
class Measures:
    """Arrays over records. NaN marks a record that lacks the value."""

    scores: Floats
    in_group: Flags
    clusters: Ints | None
    human: Floats | None
    distances: Floats | None

    def take(self, rows: Flags | Ints) -> "Measures":
        if rows.dtype == bool and rows.all():
            return self
        return Measures(
            self.scores[rows],
            self.in_group[rows],
            None if self.clusters is None else self.clusters[rows],
            None if self.human is None else self.human[rows],
            None if self.distances is None else self.distances[rows],
        )

    def usable(self) -> "Measures":
        return self.take(~np.isnan(self.scores))


@dataclass(frozen=True)
class ScannedSystem:
    name: str
    scan: Scan
    labels: Labels
    index: int
    sampled_goal: int | None = None

    @property
    def output(self) -> Scored:
        return self.scan.outputs[self.index]

    def groups(self, score: Score) -> list[Group]:
        return self.labels.with_words() if isinstance(score, WordScore) else self.labels.groups

    def measures(self, score: Score, group: Group, *, sampled: bool = True) -> Measures:
        in_group = group.members()
        scores = record_scores(self.output, score, group, in_group)
        assert scores is not None
        scores[~self.labels.labelled] = np.nan
        if self.output.bits is not None:
            scores[self.output.bits.counts == 0] = np.nan
        if sampled and self.sampled_goal is not None:
            _keep_sample(scores, in_group, self.sampled_goal)
        human = record_scores(self.scan.reference, score, group, in_group)
        if human is None:
            distances = None
        elif isinstance(score, WordScore):
            distances = binary_distances(human, scores)
        else:
            distances = pair_distances(self.scan.reference.scores[score.name], self.output.scores[score.name])
        return Measures(scores, in_group, self.scan.clusters, human, distances)


def record_scores(texts: Scored, score: Score, group: Group, in_group: Flags) -> Floats | None:
    if not isinstance(score, WordScore):
        return texts.scores[score.name].mean() if score.name in texts.scores else None
    if texts.bits is None:
        return None
    share = texts.bits.mean(group.mentioned(texts.bits.values))
    return np.abs(in_group - share) if score.name == "accuracy" else share


def _keep_sample(scores: Floats, in_group: Flags, seed: int) -> None:
    usable = np.flatnonzero(~np.isnan(scores))
    if 0 < in_group[usable].sum() < len(usable):
        scores[np.delete(usable, downsample_goal(in_group[usable], seed=seed))] = np.nan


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
