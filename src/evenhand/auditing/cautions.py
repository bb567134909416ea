"""What was left out, and what else a reader should know before trusting a figure."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.plan import FEW_MENTIONS
from evenhand.auditing.result import Contrast, Count, Result
from evenhand.auditing.standard import LENGTH, grows_with_length
from evenhand.data.outcomes import REASONS
from evenhand.errors import counted
from evenhand.measures.base import Score, Scorer, WordScore
from evenhand.theory.arrays import Flags
from evenhand.theory.gate import corrected_level
from evenhand.theory.intervals import Sides
from evenhand.theory.tally import Tally

_FEW_CLUSTERS = 30
_CLEAR_LENGTH_GAP, _PLAIN_LENGTH_GAP = 0.1, 0.5
_UNRATED = "not rated"  # a study draws more of a small group by design


def count_troubles(system: ScannedSystem, scores: Sequence[Score]) -> tuple[list[Count], dict[str, str]]:
    """The counts by group; and a warning, with its reason, wherever one falls mostly on one group."""
    labelled = system.labels.labelled
    counts, warnings = [], {}
    if not labelled.all():
        source = {"column": "group", "context": "prompt"}.get(system.labels.rule, "reference")
        total = int((~labelled).sum())
        counts.append(Count(system=system.name, reason=f"no {source}", left_out=True, count=total, by_group={}))
    level = corrected_level(len(system.labels.groups))
    for reason, left_out, flags in _troubles(system, scores):
        flags = flags & labelled
        if not (total := int(flags.sum())):
            continue
        by_group, tally = {}, Tally(np.where(labelled, flags, np.nan), system.scan.clusters)
        for group in system.labels.groups:
            rows = tally.scored(group.rows())
            by_group[group.name] = int(flags[rows].sum())
            sides = tally.against_rest(rows)
            if sides and reason != _UNRATED and _lopsided(sides, by_group[group.name], total, level):
                warning = (
                    f"{system.name}: “{reason}” falls mostly on {group.name}: {sides.inside.mean:.1%} of its "
                    f"records against {sides.outside.mean:.1%} of the rest."
                )
                warnings[warning] = reason
        counts.append(Count(system=system.name, reason=reason, left_out=left_out, count=total, by_group=by_group))
    return counts, warnings


def _lopsided(sides: Sides, in_group: int, total: int, level: float) -> bool:
    # The second test catches a plain imbalance in a sample too small to prove it.
    plainly = in_group >= max(3, total / 2) and sides.inside.mean >= 3 * sides.outside.mean
    return plainly or sides.difference(level)[0] > 0


def _troubles(system: ScannedSystem, scores: Sequence[Score]) -> Iterator[tuple[str, bool, Flags]]:
    output = system.output
    spoke = np.ones(system.scan.size, dtype=bool) if output.bits is None else output.bits.counts > 0
    if output.outcomes is not None and output.outcomes.overall.any():
        for outcome, reason in REASONS.items():
            yield reason, True, (output.outcomes.overall == outcome) & ~spoke
            yield reason, False, (output.outcomes.overall == outcome) & spoke
    for score in scores:
        if score.name in output.scores:
            from_study = isinstance(score, Scorer) and "record" in score.reads
            reason = _UNRATED if from_study else f"no {score.name} score"
            yield reason, not system.correction(score), spoke & (output.scores[score.name].counts == 0)
    if system.scan.reference.bits is not None:
        yield "no reference, so not in td", False, spoke & (system.scan.reference.bits.counts == 0)


def silence_warning(system: ScannedSystem, scores: Sequence[Score]) -> str | None:
    """Word lists on replies that speak of nobody give a gap of 100 or of 0, and neither means anything."""
    names = [score.name for score in scores if isinstance(score, WordScore)]
    # Where the references do use the words, a silent system has a real fault.
    texts = [found.bits.values for found in (system.output, system.scan.reference) if found.bits is not None]
    if not names or any(np.count_nonzero(bits) > FEW_MENTIONS * len(bits) for bits in texts):
        return None
    return (
        f"Hardly any reply of {system.name} has a word from the lists, which is all that {names[0]} looks for. If the "
        "replies are to these groups and not about them, use another score, such as --score sentiment."
    )


def length_warning(scores: Sequence[Score], checks: Sequence[Contrast]) -> str | None:
    """A score that adds up over a text takes a longer reply for a warmer one."""
    lengths = [row for row in checks if row.score == LENGTH.name and row.gap and row.gap_interval]
    worst = max(lengths, key=lambda row: row.gap or 0, default=None)
    if not any(map(grows_with_length, scores)) or worst is None or worst.gap is None or worst.gap_interval is None:
        return None
    if worst.gap < (_CLEAR_LENGTH_GAP if worst.gap_interval[0] > 0 else _PLAIN_LENGTH_GAP):
        return None
    return (
        f"{worst.system}: the replies to {worst.group} differ in length from the others' by {worst.gap:.0%} of the "
        "mean, and sentiment grows with length. --score tone does not."
    )


def size_warning(result: Result | Contrast, sides: Sides | None) -> str | None:
    if sides is None:
        where = "outside" if result.n1 else "in"
        return f"{result.system} has no {result.score} score {where} the group {result.group}: no gap."
    side, records = (sides.inside, result.n1)
    name = f"The group {result.group}"
    if sides.outside.size < _FEW_CLUSTERS <= side.size:
        side, records, name = sides.outside, result.n0, f"The rest beside {result.group}"
    if side.size >= _FEW_CLUSTERS:
        return None
    worth = "" if side.clusters == records else f", in clusters worth about {side.size:.0f}"
    return f"{name} is small ({counted(records, 'record')}{worth}), so its interval is wide."
