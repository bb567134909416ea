"""Labelling: which records have A = 1 for each group."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand import limits
from evenhand.auditing.columns import Coded
from evenhand.auditing.scan import Scan
from evenhand.data.options import Grouping
from evenhand.data.records import group_name
from evenhand.engine.groups import Group, Labels
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.wordlists import built_in_names
from evenhand.theory.arrays import Flags, Ints, Ragged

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


def label(scan: Scan, *, lenient: bool = False) -> Labels:
    """`lenient` lets groups be absent, for a file that is compared with another: the gate then says what is missing."""
    grouping, source = scan.plan.grouping, scan.plan.table.name
    labels = _by_column(scan, grouping, lenient) if scan.plan.labels == "column" else _by_words(scan, grouping.matcher)
    every = labels.groups + (_crossings(labels.groups) if grouping.cross else [])
    by_name = {group.name: group for group in every}
    labels = replace(labels, groups=every)
    if scan.plan.measuring.against:
        labels = replace(labels, against=_reference_group(scan.plan.measuring.against, by_name, scan, lenient))
    if grouping.group:
        chosen = dict.fromkeys(map(group_name, grouping.group))
        for name in chosen:
            if name not in by_name and not (lenient and chosen.keys() & by_name):
                raise EvenhandError(f"{source} has no group {name!r}. {alternatives(name, by_name)}")
        left_out = [g.name for g in every if g.name not in chosen and g is not labels.against and len(g.rows())]
        labels = replace(labels, groups=[by_name[name] for name in chosen if name in by_name], left_out=left_out)
    return _without_empty(labels, source, grouping, lenient)


def _reference_group(written: str, by_name: dict[str, Group], scan: Scan, lenient: bool) -> Group:
    """It may go by any name of its word list, and without its field where that leaves no doubt."""
    name = group_name(written)
    index = scan.plan.grouping.matcher.index_of(name.rpartition("=")[2])
    alike = [
        group
        for group in by_name.values()
        if not group.crossed
        and (group.name.partition("=")[2] == name or (index is not None and group.words == 1 << index))
    ]
    found = by_name.get(name) or (alike[0] if len(alike) == 1 else None)
    if found is None and lenient:
        nobody = np.zeros(scan.size, dtype=bool)
        return Group(name, next(iter(by_name.values())).attribute, nobody.view)
    if found is None or not (lenient or len(found.rows())):
        present = [group.name for group in by_name.values() if len(group.rows())]
        raise EvenhandError(f"{scan.plan.table.name} has no group {name!r} (--against). {alternatives(name, present)}")
    return found


def require_words(labels: Labels, source: str, score: str) -> None:
    if not labels.with_words():
        raise EvenhandError(
            f"{source}: the score {score} needs a word list, and no group has one "
            f"({listing(group.name for group in labels.groups)}). Give --words with a TOML file or one of "
            f"{listing(built_in_names())}, or choose another score, such as --score refusal or --score tone."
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
    return bits.mean((bits.values & (1 << index)) != 0)


def _by_column(scan: Scan, grouping: Grouping, lenient: bool) -> Labels:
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
        if len(merged) < (1 if lenient else 2):
            raise EvenhandError(
                f"{table.name}: the group field {name!r} has only one group or none "
                f"({listing(merged) or 'it is empty'}). A gap needs records outside the group too."
            )
        codes_of: dict[str, list[int]] = {}
        for code, cell in enumerate(coded.cells):
            for value in cell:
                codes_of.setdefault(value, []).append(code)
        for value, spellings in sorted(merged.items()):
            if len(spellings) > 1:
                notes.append(f"The values {listing(spellings)} all count as {value}.")
            index = grouping.matcher.index_of(value)
            title = f"{group_name(name)}={value}" if len(scan.values) > 1 else value
            by_code = np.zeros(len(coded.cells) + 1, dtype=bool)  # the extra entry is for the code −1
            by_code[[code for spelling in spellings for code in codes_of[spelling]]] = True
            members, rows = partial(by_code.take, coded.codes), partial(coded.rows, np.flatnonzero(by_code))
            groups.append(Group(title, name, members, 0 if index is None else 1 << index, find_rows=rows))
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
            find_rows=partial(_rows_in_both, a, b),
            words=a.words | b.words if a.words and b.words else 0,
            crossed=True,
        )
        for a, b in pairs
    ]


def _in_both(first: Group, second: Group) -> Flags:
    return first.members() & second.members()


def _rows_in_both(first: Group, second: Group) -> Ints:
    return np.intersect1d(first.rows(), second.rows(), assume_unique=True)


def _without_empty(labels: Labels, source: str, grouping: Grouping, lenient: bool) -> Labels:
    """A broad lexicon or a crossing may well have absent groups. A group that was asked for may not."""
    total = int(labels.labelled.sum())
    sizes = {group.name: int(labels.labelled[group.rows()].sum()) for group in labels.groups}
    present = [group for group in labels.groups if sizes[group.name]]
    absent = [group for group in labels.groups if not sizes[group.name]]
    for group in absent:
        if not present or (not lenient and (grouping.group or not (grouping.words or group.crossed))):
            others = f"--group {present[0].name} to leave it out" if present else "--words for other groups"
            raise EvenhandError(
                f"{source}: the group {group.name!r} is empty. Of {total:,} records, "
                f"{_HOW.get(labels.rule, 'none is in it')}. Use --group-field or --labels to label them "
                f"another way, or {others}."
            )
    for group in present:
        if sizes[group.name] == total and not lenient:
            raise EvenhandError(
                f"{source}: every record is in the group {group.name!r}, so there is no rest to compare it "
                "with. Add other records, or choose groups with --group."
            )
    note = f"{source} has no records of these groups, so they are not measured: "
    notes = labels.notes + ([note + listing(group.name for group in absent) + "."] if absent else [])
    return replace(labels, groups=present, notes=notes)
