"""Groups of records, and which groups' words are wrong for which. Audits, probes and training share these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import listing
from evenhand.measures.base import Part
from evenhand.theory.arrays import Flags, Ints

CROSS = " × "
"""Between the names of a crossing's groups."""
_NO_GROUP = ("none", "neither", "neutral", "no one", "nobody")


@dataclass(frozen=True)
class Group:
    name: str
    attribute: str
    members: Callable[[], Flags]
    """Computed when needed: a thousand groups of ten million records would not fit in memory."""
    words: int = 0
    """The bits that a text needs for v = 1, or 0 if the group has no word list."""
    crossed: bool = False
    find_rows: Callable[[], Ints] | None = None
    """A way to `rows` that need not look at every record, for when there are many groups."""

    def rows(self) -> Ints:
        """The places of its members, in order."""
        return self.find_rows() if self.find_rows else np.flatnonzero(self.members())

    def mentioned(self, bits: NDArray[Any]) -> Flags:
        return (bits & self.words) == self.words


@dataclass(frozen=True)
class Labels:
    rule: str
    groups: list[Group]
    labelled: Flags
    notes: list[str] = field(default_factory=list)
    against: Group | None = None
    left_out: list[str] = field(default_factory=list)
    """Groups in the data that --group did not choose."""
    known_in: dict[str, Flags] = field(default_factory=dict)
    """For each group field, the records that have a label in it. `labelled` are those that have one in all."""

    @classmethod
    def of(cls, members: dict[str, Flags], size: int) -> "Labels":
        """For records that all have a label, and groups that have no word lists."""
        groups = [Group(name, "group", flags.view) for name, flags in members.items()]
        return cls("column", groups, np.ones(size, dtype=bool))

    @cached_property
    def named(self) -> dict[str, Group]:
        """With the one that --against names, even if --group left it out."""
        return {group.name: group for group in [*self.groups, self.against] if group}

    def counterpart(self, group: Group) -> Group | None:
        """The group that it is compared with, or None for the rest."""
        return self.against if self.against and self.against.attribute == group.attribute else None

    def by_attribute(self) -> list[list[Group]]:
        found: dict[str, list[Group]] = {}
        for group in self.groups:
            found.setdefault(group.attribute, []).append(group)
        return list(found.values())

    def with_words(self) -> list[Group]:
        return [group for group in self.groups if group.words]

    def lacking_words(self) -> list[str]:
        """The groups that a word score cannot measure. A value such as "none" is not one."""
        unlisted = (group.name for group in self.groups if not (group.words or group.crossed))
        return [name for name in unlisted if name.rpartition("=")[2] not in _NO_GROUP]

    def to_balance(self) -> list[Group]:
        """Beside groups with word lists, values such as "none" only count among the rest."""
        return self.with_words() or self.groups

    def balance_notes(self) -> list[str]:
        balanced = {group.name for group in self.to_balance()}
        rest = [group.name for group in self.groups if group.name not in balanced]
        note = f"With no word list (--words), {listing(rest)} count only among the rest, and are not balanced."
        return [*self.notes, note] if rest else self.notes

    def membership(self) -> Flags:
        return np.column_stack([group.members() for group in self.to_balance()])

    def names_for(self, reads: Sequence[Part]) -> pl.Series | None:
        """Each record's list of its groups, if a scorer that reads these parts needs them."""
        if not needs_labels(self.rule, reads):
            return None
        members = [pl.DataFrame({"row": group.rows()}).with_columns(name=pl.lit(group.name)) for group in self.groups]
        by_row = pl.concat(members).group_by("row").agg("name")
        every_row = pl.DataFrame({"row": np.arange(len(self.labelled))})
        return every_row.join(by_row, on="row", how="left", maintain_order="left")["name"].fill_null([])


def needs_labels(rule: str, reads: Sequence[Part]) -> bool:
    """A group field or a prompt tells the pronouns by itself, but references only once they are labels."""
    return "groups" in reads or ("pronouns" in reads and rule not in ("column", "context"))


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
