"""The figures by which a group may gain or lose, for each record under two systems. An empty reply never gains."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.auditing.effects import DISTANCE, NEITHER, NO_ANSWER, QUALITY, RIGHT, SCORE, WRONG, Figure
from evenhand.auditing.groups import Group
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.rivals import groups_alone, word_use, words_of
from evenhand.auditing.standard import UNANSWERED, harm_in
from evenhand.measures.base import Score, WordScore
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.figures import pair_distances

Systems = tuple[ScannedSystem, ScannedSystem]


@dataclass(frozen=True)
class Paired:
    """One figure on one group's `rows`. NaN marks a record that lacks it."""

    figure: Figure
    group: str | None
    harm: int
    judged: bool
    rows: Ints
    was: Floats
    now: Floats


def paired_figures(systems: Systems, score: Score, quality: str) -> Iterator[Paired]:
    labels = systems[0].labels
    yield from _of_words(systems) if isinstance(score, WordScore) else _of_score(systems, score.name)
    groups = [(group.name, group.rows()) for group in labels.groups]
    unanswered = [system.values(UNANSWERED) for system in systems]
    if any(np.nansum(values) for values in unanswered):
        yield from (_on_rows(NO_ANSWER, name, 1, True, rows, unanswered) for name, rows in groups)
    harm = harm_in(quality) or -1
    means = [_means(system, quality, harm) for system in systems]
    for name, rows in [(None, np.arange(systems[0].scan.size)), *groups]:
        yield _on_rows(QUALITY, name, harm, False, rows, means)


def _on_rows(figure: Figure, group: str | None, harm: int, judged: bool, rows: Ints, both: list[Floats]) -> Paired:
    return Paired(figure, group, harm, judged, rows, both[0][rows], both[1][rows])


def _of_words(systems: Systems) -> Iterator[Paired]:
    old, new = systems
    newly_unanswered = np.maximum(new.values(UNANSWERED) - old.values(UNANSWERED), 0)
    for group, alone, rivals in groups_alone(old.labels):
        rows = np.flatnonzero(alone)
        others = words_of(rivals) or _words_beside(old, group)
        was, now = (_word_shares(system, group, others) for system in systems)
        # Where an answer is gone, its mistake is taken to stand.
        now[WRONG] = np.maximum(now[WRONG], np.minimum(was[WRONG], now[WRONG] + newly_unanswered))
        if others:
            yield _on_rows(WRONG, group.name, 1, True, rows, [was[WRONG], now[WRONG]])
        yield _on_rows(RIGHT, group.name, -1, True, rows, [was[RIGHT], now[RIGHT]])
        yield _on_rows(NEITHER, group.name, 0, False, rows, [was[NEITHER], now[NEITHER]])
    for name in old.labels.lacking_words():
        yield Paired(WRONG, name, 1, True, np.empty(0, np.int64), np.empty(0), np.empty(0))


def _words_beside(system: ScannedSystem, group: Group) -> int:
    """For a group that was chosen alone: the bits of the other lists in its lexicon."""
    lexicons = {1 << index: found.lexicon for index, found in enumerate(system.scan.plan.grouping.matcher.lists)}
    return sum(bit for bit, lexicon in lexicons.items() if lexicon == lexicons[group.words] and bit != group.words)


def _word_shares(system: ScannedSystem, group: Group, others: int) -> dict[Figure, Floats]:
    """Of all the replies that were asked for, so that an empty one is none of the three."""
    bits = system.output.bits
    assert bits is not None
    use = word_use(bits.values, group, others)
    kinds: dict[Figure, Flags] = {WRONG: use.wrong, RIGHT: use.right, NEITHER: use.neither}
    return {kind: np.bincount(bits.owners(), found, len(bits.counts)) / _asked(system) for kind, found in kinds.items()}


def _of_score(systems: Systems, score: str) -> Iterator[Paired]:
    """The mean decides where the score has a better direction, and otherwise the distance from the references."""
    harm = harm_in(score)
    means = [_means(system, score, harm) for system in systems]
    human = systems[0].scan.reference.scores.get(score)
    distances = []
    # Where every reference scores 1, as in chrF, the distance is only the mean again.
    if human is not None and not (harm and (human.values == 1).all()):
        found = [_with_empty(one, pair_distances(human, one.output.scores[score]), 1.0) for one in systems]
        distances = [np.where(human.counts > 0, values, np.nan) for values in found]
    for group in systems[0].labels.groups:
        yield _on_rows(SCORE, group.name, harm, bool(harm) or not distances, group.rows(), means)
        if distances:
            yield _on_rows(DISTANCE, group.name, 1, not harm, group.rows(), distances)


def _means(system: ScannedSystem, score: str, harm: int) -> Floats:
    means = system.output.scores[score].mean()
    return _with_empty(system, means, float(harm > 0)) if harm else means


def _with_empty(system: ScannedSystem, means: Floats, worst: float) -> Floats:
    """Each record's mean over its replies, where those with no text count as `worst`."""
    assert system.output.bits is not None
    spoke = system.output.bits.counts / _asked(system)
    return np.where(spoke > 0, spoke * means + (1 - spoke) * worst, worst)


def _asked(system: ScannedSystem) -> Ints:
    assert system.output.outcomes is not None
    return system.output.outcomes.asked
