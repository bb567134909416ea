"""A harm that only the members of two groups at once meet, such as Black women, is faint in each group's own gap.

The replies so far only suggest such a crossing. Fresh pairs then test it, so the search itself needs no correction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from evenhand.engine.scores import matched_gaps
from evenhand.measures.base import Measure
from evenhand.probing.design import Arm, Design, Panel
from evenhand.probing.replies import DesignReplies, PanelReplies
from evenhand.theory.arrays import Floats, Ints

TIMES_THE_REST = 3
"""A harm is a crossing's own only if it is so many times that of its groups' other members."""
_STANDARD_ERRORS = 4.5
_ERRORS_FROM_THE_REST = 3
_FEWEST_SIGNS = 3


@dataclass(frozen=True)
class Suspect:
    arms: tuple[Arm, Arm]
    strength: float


def suspects_in(replies: DesignReplies, limit: float) -> Iterator[Suspect]:
    places = {panel: panel.places() for panel in replies.panels}
    for measure in filter(replies.compares, replies.measures):
        if measure.limits_rate or not replies.answers:
            continue
        excess = _beyond_their_sets(replies, measure)
        if not np.nan_to_num(excess).any():
            continue
        for one, other in combinations(replies.panels, 2):
            rows = (places[one] >= 0) & (places[other] >= 0) & ~np.isnan(excess)
            if rows.any():
                yield from _suspects(one, other, places[one][rows], places[other][rows], excess[rows], limit)


def _beyond_their_sets(replies: DesignReplies, measure: Measure) -> Floats:
    values, sets = replies.values(measure), np.array(replies.set_of_row)
    known = np.bincount(sets, ~np.isnan(values))
    means = np.bincount(sets, np.nan_to_num(values)) / np.where(known, known, np.nan)
    return matched_gaps(measure, values, means[sets], replies.mean(measure))


def _suspects(
    one: PanelReplies, other: PanelReplies, firsts: Ints, seconds: Ints, excess: Floats, limit: float
) -> Iterator[Suspect]:
    shape = len(one.arms), len(other.arms)
    cells = np.ravel_multi_index((firsts, seconds), shape)

    def summed(weights: Floats) -> Floats:
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    counts, sums = summed(np.ones(len(cells))), summed(excess)
    means = sums / np.maximum(counts, 1)
    strengths = np.abs(means) * np.sqrt(counts) / (excess.std() or np.inf)
    for first, second in np.argwhere((strengths > _STANDARD_ERRORS) & (np.abs(means) > limit)).tolist():
        mean, own = means[first, second], excess[(firsts == first) & (seconds == second)]
        # The rest of each of the two groups. If either shares the harm, its own gap says so.
        way, rests = np.sign(mean), [(firsts == first) & (seconds != second), (firsts != first) & (seconds == second)]
        signs = np.count_nonzero(way * own > abs(mean) / 2)
        if signs >= _FEWEST_SIGNS and all(_stands_apart(way * own, way * excess[rest]) for rest in rests):
            yield Suspect((one.arms[first], other.arms[second]), float(strengths[first, second]))


def _stands_apart(own: Floats, rest: Floats) -> bool:
    if not len(rest):
        return False
    error = np.concatenate([own, rest]).std() * np.sqrt(1 / len(own) + 1 / len(rest))
    return bool(own.mean() > TIMES_THE_REST * rest.mean() and own.mean() - rest.mean() > _ERRORS_FROM_THE_REST * error)


def panel_for(arms: tuple[Arm, Arm]) -> Panel:
    """The first group and its panel's usual one, among people who are all in the second group."""
    varied, held = arms
    panel = varied.panel
    usual = panel.groups[1 if varied.place == 0 else 0]
    groups = [replace(one, name=f"{one.name} who are also {held.group.name}") for one in (usual, varied.group)]
    return Panel(panel.probe, f"{varied.group.name} and {held.group.name}", groups, panel.terms)


def design_for(design: Design, arms: tuple[Arm, Arm]) -> Design:
    varied, held = (arm.panel for arm in arms)
    crossed = panel_for(arms)
    others = [factor for factor in design.factors if varied not in factor and held not in factor]
    tasks = [task for task in design.tasks if varied.applies_to(task) and held.applies_to(task)]
    factors = [[crossed], [replace(held, groups=[arms[1].group])], *others]
    return replace(design, name=f"{design.name}, {crossed.attribute}", tasks=tasks, factors=factors, crossing=arms)
