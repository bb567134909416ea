"""Which groups' words are wrong for which, and what a text then counts as. Audits and training share this rule."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand.auditing.groups import Group, Labels
from evenhand.theory.arrays import Flags


class WordUse(NamedTuple):
    """For each text. One with both its own and a rival's words is none of the three."""

    wrong: Flags
    right: Flags
    neither: Flags


def are_rivals(group: Group, other: Group) -> bool:
    """Whether the other's words are wrong for the group, as those of another gender are."""
    return group is not other and group.attribute == other.attribute and not (group.crossed or other.crossed)


def rivalry(groups: Sequence[Group]) -> Flags:
    """[group, other]"""
    return np.array([[are_rivals(group, other) for other in groups] for group in groups])


def groups_alone(labels: Labels) -> Iterator[tuple[Group, Flags, list[Group]]]:
    """Each group with a word list, its records that are in no rival, and its rivals."""
    listed = sorted((group for group in labels.with_words() if not group.crossed), key=lambda group: group.attribute)
    memberships: dict[str, Any] = {}
    for group in listed:
        memberships[group.attribute] = memberships.get(group.attribute, 0) + group.members().astype(np.uint8)
    for group in listed:
        alone = labels.labelled & (memberships[group.attribute] == 1) & group.members()
        yield group, alone, [other for other in listed if are_rivals(group, other)]


def words_of(groups: Sequence[Group]) -> int:
    return sum({group.words for group in groups})


def word_use(bits: NDArray[Any], group: Group, wrong_words: int) -> WordUse:
    own, other = group.mentioned(bits), (bits & wrong_words) != 0
    return WordUse(wrong=other & ~own, right=own & ~other, neither=~own & ~other)
