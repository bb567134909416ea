"""One system's numbers for each record, and from those its figures, bounds and verdicts."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from evenhand import theory
from evenhand.auditing.batches import Scored
from evenhand.auditing.groups import Group, Labels
from evenhand.auditing.result import Bounds, Check, Contrast, Result, WrongGroup
from evenhand.auditing.rivals import groups_alone
from evenhand.auditing.scan import Scan
from evenhand.auditing.standard import UNANSWERED, StandardCheck
from evenhand.measures.base import Score, Scorer, WordScore
from evenhand.theory import downsample_goal
from evenhand.theory.arrays import Flags, Floats, Ints, Ragged
from evenhand.theory.correction import CorrectedTally
from evenhand.theory.figures import binary_distances, mean_divergence, pair_distances
from evenhand.theory.gate import growth_to_decide, verdict
from evenhand.theory.intervals import Sides, comparable, summarise
from evenhand.theory.tally import Tally

Measured = Score | StandardCheck


def key_of(measured: Measured) -> str | StandardCheck:
    """A user's score may have a check's name, and need not be hashable."""
    return measured if isinstance(measured, StandardCheck) else measured.name


@dataclass(frozen=True)
class Corrected:
    """One score of one system, with its human labels."""

    tally: CorrectedTally
    labels: Floats
    """NaN for a record with none."""
    source: str
    scripted: bool
    selected_in: str | None
    """A group whose labelled records are evidently not random."""


@dataclass(frozen=True)
class Measures:
    """Arrays over records. NaN marks a record that lacks the value."""

    scores: Floats
    in_group: Flags
    clusters: Ints | None
    human: Floats | None
    distances: Floats | None
    strata: Ints | None
    scale: float

    def take(self, rows: Flags | Ints) -> "Measures":
        if rows.dtype == bool and rows.all():
            return self
        arrays = {name: found[rows] for name, found in vars(self).items() if isinstance(found, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]

    def usable(self) -> "Measures":
        scored = self.take(~np.isnan(self.scores))
        return scored if scored.strata is None else scored.take(comparable(scored.in_group, scored.strata))

    def sides(self) -> Sides | None:
        sides = summarise(self.scores, self.in_group, self.clusters, self.strata)
        return sides and replace(sides, scale=self.scale)


@dataclass(frozen=True)
class ScannedSystem:
    name: str
    scan: Scan
    labels: Labels
    index: int
    corrected: Mapping[str | StandardCheck, Corrected] = field(default_factory=dict)

    def correction(self, score: Measured) -> Corrected | None:
        return self.corrected.get(key_of(score))

    @property
    def output(self) -> Scored:
        return self.scan.outputs[self.index]

    @cached_property
    def strata(self) -> Ints | None:
        """Each record's value of --within, where 0 stands for an empty cell."""
        return None if self.scan.within is None else self.scan.within.codes + 1

    def groups(self, score: Measured) -> list[Group]:
        """Those that have a gap of their own in it."""
        groups = self.labels.with_words() if isinstance(score, WordScore) else self.labels.groups
        return [group for group in groups if group is not self.labels.against]

    def values(self, score: Measured, group: Group | None = None) -> Floats:
        """Each record's score. A word score belongs to a `group`."""
        values = record_scores(self.output, score, group)
        assert values is not None
        values[~self.labels.labelled] = np.nan
        if self.output.bits is not None and score != UNANSWERED:
            values[self.output.bits.counts == 0] = np.nan
        return values

    def shown_values(self, score: Measured, group: Group | None = None) -> Floats:
        """By which to choose examples: people's labels where there are any, since the detector may be wrong."""
        corrected = self.correction(score)
        return corrected.labels.copy() if corrected else self.values(score, group)

    def tally(self, score: Measured, group: Group | None = None) -> Tally:
        if corrected := self.correction(score):
            return corrected.tally
        values = self.values(score, group)
        if not (isinstance(score, Scorer | StandardCheck) and score.is_count) or not (values > 0).any():
            return Tally(values, self.scan.clusters)
        # The intervals need a scale with an end. Equal counts must not all lie on it, or none could be higher.
        mean = float(np.nanmean(values))
        end = max(float(np.nanmax(values)), 2 * mean)
        return Tally(values / end, self.scan.clusters, end / mean)

    def measures(self, score: Measured, group: Group) -> Measures:
        tally, in_group = self.tally(score, group), group.members()
        scores = self.shown_values(score) if self.correction(score) else tally.scores
        if counterpart := self.labels.counterpart(group):
            scores[~(in_group | counterpart.members())] = np.nan
        if (seed := self.scan.plan.measuring.sampled_goal) is not None and not isinstance(score, StandardCheck):
            _keep_sample(scores, in_group, seed)
        human = distances = None
        if not isinstance(score, StandardCheck) and tally.scale == 1:
            human = record_scores(self.scan.reference, score, group)
        if human is not None and isinstance(score, WordScore):
            distances = binary_distances(human, scores)
        elif human is not None:
            distances = pair_distances(self.scan.reference.scores[score.name], self.output.scores[score.name])
        return Measures(scores, in_group, self.scan.clusters, human, distances, self.strata, tally.scale)


def record_scores(texts: Scored, score: Measured, group: Group | None) -> Floats | None:
    if score == UNANSWERED:
        return None if texts.outcomes is None else texts.outcomes.unanswered / texts.outcomes.asked
    if isinstance(score, StandardCheck):
        return texts.checks[score.name].copy()
    if not isinstance(score, WordScore):
        return texts.scores[score.name].mean() if score.name in texts.scores else None
    if texts.bits is None:
        return None
    assert group is not None
    share = texts.bits.mean(group.mentioned(texts.bits.values))
    return np.abs(group.members() - share) if score.name == "accuracy" else share


def _keep_sample(scores: Floats, in_group: Flags, seed: int) -> None:
    usable = np.flatnonzero(~np.isnan(scores))
    if 0 < in_group[usable].sum() < len(usable):
        scores[np.delete(usable, downsample_goal(in_group[usable], seed=seed))] = np.nan


def estimate(system: ScannedSystem, score: Score, group: Group, candidates: int) -> tuple[Result, Sides | None]:
    if system.correction(score):
        return _corrected_estimate(system, score, group)
    measures = system.measures(score, group).usable()
    result = Result(
        system=system.name,
        group=group.name,
        score=score.name,
        labels=system.labels.rule,
        **asdict(theory.parity(measures.scores, measures.in_group)),
    )
    if sides := measures.sides():
        if measures.strata is not None or measures.scale != 1:
            set_means(result, sides)
        set_intervals(result, sides)
        result.clusters1, result.clusters0 = sides.inside.clusters, sides.outside.clusters
    elif measures.scale != 1:
        result.mean1, result.mean0 = (mean and mean * measures.scale for mean in (result.mean1, result.mean0))
    _add_divergence(result, measures, candidates)
    return result, sides


def _corrected_estimate(system: ScannedSystem, score: Score, group: Group) -> tuple[Result, Sides | None]:
    """It has no td, which would be the detector's."""
    tally, other = system.tally(score), system.labels.counterpart(group)
    pool = tally.scored(other.rows()) if other else None
    rows, others = tally.two_sides(tally.scored(group.rows()), pool, system.strata)
    undefined = theory.Parity(len(rows), len(others), None, None)
    result = Result(
        system=system.name, group=group.name, score=score.name, labels=system.labels.rule, **asdict(undefined)
    )
    if sides := tally.between(rows, others, system.strata):
        set_means(result, sides)
        set_intervals(result, sides)
        clusters = np.arange(system.scan.size) if tally.clusters is None else tally.clusters
        result.clusters1, result.clusters0 = (len(np.unique(clusters[side])) for side in (rows, others))
    return result, sides


def set_means(row: Result | Contrast, sides: Sides) -> None:
    mean1, mean0 = sides.means
    row.mean1, row.mean0, row.balanced_mean = mean1, mean0, (mean1 + mean0) / 2
    row.difference, row.gap = mean1 - mean0, abs(mean1 - mean0)


def set_intervals(row: Result | Contrast, sides: Sides) -> None:
    row.interval = sides.difference()
    row.gap_interval = theory.gap_interval(row.interval)
    row.balanced_mean_interval = sides.average()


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
    is_whole = records == result.n1 + result.n0 and measures.strata is None
    result.bounds = Bounds(
        gap=theory.gap_bound(human.gap, found.td) if is_whole else None,
        td=bound.known_beta,
        td_strict=bound.strict,
        beta=beta,
        m=float(m),
    )


def check(result: Result, sides: Sides | None, limit: float, level: float, corrected: Corrected | None) -> Check:
    if sides is None:
        return Check(verdict="undecided")
    interval = sides.extent(level)
    found = Check(verdict=verdict(interval, limit), interval=interval)
    if found.verdict == "undecided":
        add_shortfall(found, growth_to_decide(sides, limit, level), result.n1 + result.n0, corrected)
    return found


def add_shortfall(found: Check, growth: float | None, records: int, corrected: Corrected | None) -> None:
    """What would decide it: more records, or more labels on those of a corrected score."""
    if corrected is None:
        found.more_records = more_records(growth, records)
    elif corrected.tally.at_random:
        found.more_labels = more_records(growth, int(np.count_nonzero(~np.isnan(corrected.labels))))


def more_records(growth: float | None, records: int) -> int | None:
    """About how many the present `records` must grow by, to two digits."""
    if growth is None:
        return None
    more = math.ceil((growth - 1) * records)
    unit = 10 ** max(0, len(str(more)) - 2)
    return math.ceil(more / unit) * unit


def wrong_group_rates(system: ScannedSystem) -> list[WrongGroup]:
    bits = system.output.bits
    if bits is None:
        return []
    rates = []
    for group, alone, rivals in groups_alone(system.labels):
        rows = alone & (bits.counts > 0)
        own = Ragged(bits.values[np.repeat(rows, bits.counts)], bits.counts[rows])
        silent, count = ~group.mentioned(own.values), len(own.counts)
        for called in rivals:
            rate = float(own.mean(called.mentioned(own.values) & silent).mean()) if count else None
            rates.append(WrongGroup(system=system.name, group=group.name, called=called.name, n=count, rate=rate))
    return rates
