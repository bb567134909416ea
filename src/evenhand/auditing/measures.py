"""One system's numbers for each record, ready for the theory."""

from dataclasses import dataclass

import numpy as np

from evenhand.auditing.groups import Group, Labels
from evenhand.auditing.scan import Scan, Scored
from evenhand.scorers import Score, WordScore
from evenhand.theory import downsample_goal
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.divergence import binary_distances, pair_distances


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
