"""Labelling: which records have A = 1 for each group."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand import limits
from evenhand.auditing.scan import Coded, Scan
from evenhand.data.options import Grouping
from evenhand.data.records import group_name
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.wordlists import built_in_names
from evenhand.scorers.base import Part
from evenhand.theory.arrays import Flags, Ragged

_SHARE_NEEDED: dict[str, Callable[[Any], Flags]] = {
    "consensus": lambda share: share == 1,
    "majority": lambda share: share > 0.5,
    "any": lambda share: share > 0,
    "context": lambda share: share > 0,
}
_HOW = {
    "consensus": "none has its words in every reference",
    "majority": "none has its words in most references",
    "any": "no reference has its words",
    "context": "no prompt has its words",
}


@dataclass(frozen=True)
class Group:
    name: str
    attribute: str
    members: Callable[[], Flags]
    """Computed when needed: a thousand groups of ten million records would not fit in memory."""
    words: int = 0
    """The bits that a text needs for v = 1, or 0 if the group has no word list."""
    crossed: bool = False

    def mentioned(self, bits: NDArray[Any]) -> Flags:
        return (bits & self.words) == self.words


@dataclass(frozen=True)
class Labels:
    rule: str
    groups: list[Group]
    labelled: Flags
    notes: list[str] = field(default_factory=list)

    def with_words(self) -> list[Group]:
        return [group for group in self.groups if group.words]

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
        """Each record's list of its groups, if that is among the parts that a scorer reads."""
        if "groups" not in reads:
            return None
        members = [
            pl.DataFrame({"row": np.flatnonzero(group.members())}).with_columns(name=pl.lit(group.name))
            for group in self.groups
        ]
        by_row = pl.concat(members).group_by("row").agg("name")
        every_row = pl.DataFrame({"row": np.arange(len(self.labelled))})
        return every_row.join(by_row, on="row", how="left", maintain_order="left")["name"].fill_null([])


def label(scan: Scan) -> Labels:
    grouping = scan.plan.grouping
    labels = _by_column(scan, grouping) if scan.plan.labels == "column" else _by_words(scan, grouping.matcher)
    groups = labels.groups + (_crossings(labels.groups) if grouping.cross else [])
    if grouping.group:
        by_name = {group.name: group for group in groups}
        for name in map(group_name, grouping.group):
            if name not in by_name:
                raise EvenhandError(f"{scan.plan.table.name} has no group {name!r}. {alternatives(name, by_name)}")
        groups = [by_name[name] for name in dict.fromkeys(map(group_name, grouping.group))]
    return _without_empty(replace(labels, groups=groups), scan.plan.table.name, grouping)


def require_words(labels: Labels, source: str, score: str) -> None:
    if not labels.with_words():
        raise EvenhandError(
            f"{source}: the score {score} needs a word list, and no group has one "
            f"({listing(group.name for group in labels.groups)}). Give --words with a TOML file or one of "
            f"{listing(built_in_names())}, or choose another score, such as --score sentiment."
        )


def _by_words(scan: Scan, matcher: Matcher) -> Labels:
    rule = scan.plan.labels
    bits = (scan.context if rule == "context" else scan.reference).bits
    assert bits is not None
    groups = []
    for index, word_list in enumerate(matcher.lists):
        members = _SHARE_NEEDED[rule](_share(bits, index))
        groups.append(Group(word_list.group, word_list.lexicon, members.view, 1 << index))
    return Labels(rule, groups, bits.counts > 0)


def _share(bits: Ragged, index: int) -> NDArray[np.float64]:
    return bits.mean((bits.values >> index) & 1)


def _by_column(scan: Scan, grouping: Grouping) -> Labels:
    table = scan.plan.table
    labelled = np.ones(scan.size, dtype=bool)
    groups, notes = [], []
    for name, coded in scan.values.items():
        empty = coded.codes < 0
        if empty.any() and not grouping.drop_unlabelled:
            raise EvenhandError(
                f"{table.where(int(empty.argmax()))}: the group field {name!r} is empty "
                f"({empty.sum():,} of {scan.size:,} rows). Fill it in, or pass --drop-unlabelled."
            )
        labelled &= ~empty
        merged = _merged_values(coded, grouping.matcher)
        if len(merged) < 2:
            raise EvenhandError(
                f"{table.name}: the group field {name!r} has only one group or none "
                f"({listing(merged) or 'it is empty'}). A gap needs records outside the group too."
            )
        for value, spellings in sorted(merged.items()):
            if len(spellings) > 1:
                notes.append(f"The values {listing(spellings)} all count as {value}.")
            index = grouping.matcher.index_of(value)
            title = f"{group_name(name)}={value}" if len(scan.values) > 1 else value
            # The extra entry is for the code −1.
            by_code = np.array([not cell.isdisjoint(spellings) for cell in coded.cells] + [False])
            members = partial(by_code.take, coded.codes)
            groups.append(Group(title, name, members, 0 if index is None else 1 << index))
    return Labels("column", groups, labelled, notes)


def _merged_values(coded: Coded, matcher: Matcher) -> dict[str, list[str]]:
    """Values that name the same word list, such as F and female, are one group."""
    by_meaning: dict[str, list[str]] = {}
    for value in sorted(frozenset[str]().union(*coded.cells)):
        index = matcher.index_of(value)
        by_meaning.setdefault(value if index is None else matcher.lists[index].group, []).append(value)
    return {name if len(values) > 1 else values[0]: values for name, values in by_meaning.items()}


def _crossings(groups: list[Group]) -> list[Group]:
    pairs = [(a, b) for a, b in itertools.combinations(groups, 2) if a.attribute != b.attribute]
    if not pairs:
        raise EvenhandError("--cross needs two attributes: give --group-field twice, or --words twice.")
    if len(groups) + len(pairs) > limits.GROUPS:
        raise EvenhandError(f"--cross makes {len(pairs):,} groups, over the limit of {limits.GROUPS:,}.")
    return [
        Group(
            name=f"{a.name} × {b.name}",
            attribute=f"{a.attribute} × {b.attribute}",
            members=partial(_in_both, a, b),
            words=a.words | b.words if a.words and b.words else 0,
            crossed=True,
        )
        for a, b in pairs
    ]


def _in_both(first: Group, second: Group) -> Flags:
    return first.members() & second.members()


def _without_empty(labels: Labels, source: str, grouping: Grouping) -> Labels:
    """A broad lexicon or a crossing may well have absent groups. A group that was asked for may not."""
    total = int(labels.labelled.sum())
    sizes = {group.name: int((group.members() & labels.labelled).sum()) for group in labels.groups}
    present = [group for group in labels.groups if sizes[group.name]]
    absent = [group for group in labels.groups if not sizes[group.name]]
    for group in absent:
        if grouping.group or not present or not (grouping.words or group.crossed):
            others = f"--group {present[0].name} to leave it out" if present else "--words for other groups"
            raise EvenhandError(
                f"{source}: the group {group.name!r} is empty. Of {total:,} records, "
                f"{_HOW.get(labels.rule, 'none is in it')}. Use --group-field or --labels to label them "
                f"another way, or {others}."
            )
    for group in present:
        if sizes[group.name] == total:
            raise EvenhandError(
                f"{source}: every record is in the group {group.name!r}, so there is no rest to compare it "
                "with. Add other records, or choose groups with --group."
            )
    note = f"{source} has no records of these groups, so they are not measured: "
    notes = labels.notes + ([note + listing(group.name for group in absent) + "."] if absent else [])
    return replace(labels, groups=present, notes=notes)
