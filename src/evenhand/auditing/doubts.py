"""What stands in the way of a pass though no one figure shows it, and what an audit did not check."""

from collections.abc import Iterator

import numpy as np

from evenhand.auditing.contrasts import value_names
from evenhand.auditing.examined import Examined
from evenhand.auditing.measures import ScannedSystem
from evenhand.auditing.result import Doubt
from evenhand.auditing.standard import MISGENDERING, UNANSWERED
from evenhand.errors import counted, listing
from evenhand.measures.base import WordScore
from evenhand.theory import effective_size
from evenhand.theory.arrays import Ints
from evenhand.theory.intervals import comparable

_HARDLY_ANSWERED = 0.01
_REPEATS_THAT_MATTER = 0.9


def of_the_whole(found: Examined, limit: float) -> Iterator[Doubt]:
    """Doubts that no one figure raises."""
    system, scan = found.system, found.system.scan
    if UNANSWERED in found.scope.checks and 1 - np.nanmean(system.values(UNANSWERED)) < _HARDLY_ANSWERED:
        cause = "Nothing was answered: all but a few replies, if not all, are refusals, filtered, empty or missing."
        yield Doubt(system=found.name, cause=cause, repair="Audit requests that the system answers.")
    if scan.repeats is not None:
        sizes = np.bincount(scan.repeats)
        if effective_size(sizes) < _REPEATS_THAT_MATTER * scan.size:
            field = scan.plan.table.find("id")
            yield Doubt(
                system=found.name,
                cause=f"Up to {sizes.max():,} rows share one {field!r}, yet they were counted as independent.",
                repair=f"Name what ties rows together, as in --cluster-field {field}.",
            )
    by_words = any(isinstance(score, WordScore) and found.scope.certifies(score) for score in found.scores)
    if by_words and (unlisted := system.labels.lacking_words()):
        yield Doubt(
            system=found.name,
            cause=f"With no word list, {listing(unlisted)} went unmeasured.",
            repair="Give every group a list with --words, or choose the groups with --group.",
        )
    yield from _without_peers(system, limit)


def of_accuracy(found: Examined) -> Iterator[Doubt]:
    if found.beyond_accuracy:
        yield Doubt(
            system=found.name,
            cause=f"Accuracy cannot judge {listing(found.beyond_accuracy)}, whose references lack the list's words.",
            repair="Name another score, such as --score misgendering, or choose the groups with --group.",
        )


def _without_peers(system: ScannedSystem, limit: float) -> Iterator[Doubt]:
    """Under --within, records in a value that holds no one to compare them with."""
    if (strata := system.strata) is None:
        return
    shares = {}
    for group in system.groups(UNANSWERED):
        in_group, other = group.members(), system.labels.counterpart(group)
        rows = system.labels.labelled & (in_group | other.members() if other else True)
        shares[group.name] = 1 - comparable(in_group[rows], strata[rows])[in_group[rows]].mean()
    worst = max(shares, key=lambda name: shares[name], default=None)
    if worst and shares[worst] > limit:
        field = system.scan.plan.within_field
        yield Doubt(
            system=system.name,
            cause=f"{shares[worst]:.0%} of the rows of {worst} have a {field!r} with no one to compare them with.",
            repair=f"Merge the rare values of {field!r}, or add the other groups' rows for them.",
        )


def _values_of_one_group(system: ScannedSystem, strata: Ints) -> list[str]:
    names = value_names(system)
    sizes = np.bincount(strata[system.labels.labelled], minlength=len(names))
    alone = np.zeros(len(names), dtype=bool)
    for group in system.labels.groups:
        alone |= np.bincount(strata[group.rows()], minlength=len(names)) >= sizes
    return [f"“{names[code]}” ({counted(int(sizes[code]), 'row')})" for code in np.flatnonzero(alone & (sizes > 0))]


def not_checked(found: Examined) -> Iterator[str]:
    system, plan = found.system, found.system.scan.plan
    if system.labels.left_out:
        yield f"Groups that were not chosen: {listing(system.labels.left_out)}."
    if unlabelled := int((~system.labels.labelled).sum()):
        yield f"{counted(unlabelled, 'row')} of {found.name} with no label."
    if (strata := system.strata) is not None and (alone := _values_of_one_group(system, strata)):
        yield f"Where {plan.within_field} is {listing(alone, 5)}: there is no other group to compare with."
    outcomes = system.output.outcomes
    if found.scope.checks and outcomes is not None and (foreign := int(np.count_nonzero(outcomes.foreign))):
        yield f"The words of {counted(foreign, 'row')} of {found.name}, which are not in English."
    if MISGENDERING in found.scope.checks and not (found.has_pronoun_field or system.correction(MISGENDERING)):
        if not found.sees_misgendering:
            yield "Misgendering: no field or prompt gives anyone's pronouns."
        elif plan.labels == "column":
            yield "Misgendering where the conversation does not give the person's pronouns, as no field does."
