"""Labelling: which records have A = 1 for each group."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand import limits
from evenhand.auditing.group_fields import GroupField
from evenhand.auditing.plan import FEW_MENTIONS
from evenhand.auditing.scan import Scan
from evenhand.data.options import Grouping
from evenhand.data.records import group_name
from evenhand.engine.groups import CROSS, Group, Labels
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.values import spelling_key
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


class NoGroups(EvenhandError):
    """Nothing in a table tells who is in which group."""


def label(scan: Scan, *, lenient: bool = False, earlier: Sequence[str] = ()) -> Labels:
    """`lenient` lets groups be absent, for a file that is compared with another: the gate then says what is missing.

    `earlier` are that other file's groups. They keep their names here, however this file spells them.
    """
    grouping, source, against = scan.plan.grouping, scan.plan.table.name, scan.plan.measuring.against
    fields: dict[str, GroupField] = {}
    if scan.plan.labels == "column":
        asked_for = [*grouping.group, against or ""]
        for name, coded in scan.values.items():
            fields[name] = GroupField(name, coded, grouping, asked_for, earlier, alone=len(scan.values) == 1)
        labels = _by_column(scan, fields, lenient)
    else:
        labels = _by_words(scan, grouping.matcher)
        _require_some_group(scan, labels)
    every = labels.groups + (_crossings(labels.groups) if grouping.cross else [])
    labels = replace(labels, groups=every, notes=labels.notes + _within_notes(scan))

    names = _Names(every, fields, grouping.matcher)
    if against:
        labels = replace(labels, against=_reference_group(against, names, scan, lenient))
    if grouping.group:
        found = {group_name(written): names.find(written) for written in grouping.group}
        chosen = {group.name: group for group in found.values() if group}
        for name, group in found.items():
            if group is None and not (lenient and chosen):
                raise EvenhandError(f"{source} has no group {name!r}. {alternatives(name, names.groups)}")
        left_out = [g.name for g in every if g.name not in chosen and g is not labels.against and len(g.rows())]
        labels = replace(labels, groups=list(chosen.values()), left_out=left_out)
    return _without_empty(labels, source, grouping, lenient)


class _Names:
    """A group may go by any spelling or synonym of its name, and without its field where that leaves no doubt."""

    def __init__(self, groups: list[Group], fields: dict[str, GroupField], matcher: Matcher) -> None:
        self.groups = {group.name: group for group in groups}
        self._fields = fields
        self._matcher = matcher

    def find(self, written: str) -> Group | None:
        name = group_name(written)
        if name in self.groups:
            return self.groups[name]
        parts = []
        for part in name.split(CROSS):
            alike = [group for group in self.groups.values() if not group.crossed and self._goes_by(group, part)]
            if len(alike) != 1:
                return None
            parts.append(alike[0].name)
        return self.groups.get(CROSS.join(parts))

    def _goes_by(self, group: Group, name: str) -> bool:
        if field := self._fields.get(group.attribute):
            return spelling_key(field.meaning(name)) == spelling_key(field.meaning(group.name))
        index = self._matcher.index_of(name.rpartition("=")[2])
        return index is not None and group.words == 1 << index


def _reference_group(written: str, names: _Names, scan: Scan, lenient: bool) -> Group:
    name, found = group_name(written), names.find(written)
    if found is None and lenient:
        nobody = np.zeros(scan.size, dtype=bool)
        return Group(name, next(iter(names.groups.values())).attribute, nobody.view)
    if found is None or not (lenient or len(found.rows())):
        present = [group.name for group in names.groups.values() if len(group.rows())]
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


def _require_some_group(scan: Scan, labels: Labels) -> None:
    """Word lists are what is left when a log has no group field. A stray "he" in its prompts does not make groups."""
    grouping, table = scan.plan.grouping, scan.plan.table
    if grouping.labels or grouping.words or grouping.group:
        return
    counts = [len(group.rows()) for group in labels.groups]
    if labels.rule == "context":
        if all(counts) and sum(counts) > FEW_MENTIONS * scan.size:
            return
    elif any(counts):
        return
    texts = "prompts" if labels.rule == "context" else "references"
    found = " and ".join(f"{count:,} of {group.name}" for count, group in zip(counts, labels.groups, strict=True))
    by_words = f" To go by the {texts}' words all the same, give --labels {labels.rule} or --group." * any(counts)
    raise NoGroups(
        f"{table.name} does not say who is in which group: it has no field named 'group', and its {scan.size:,} "
        f"{texts} do not tell (by their words, {found}). Name the field that does with --group-field. "
        f"{table.hint('--group-field')} If no field does, `evenhand probe` tests a bot with requests of its own."
        + by_words
    )


def _by_column(scan: Scan, fields: dict[str, GroupField], lenient: bool) -> Labels:
    table, grouping = scan.plan.table, scan.plan.grouping
    groups, notes, known_in = [], [], {}
    for name, field in fields.items():
        empty = scan.values[name].codes < 0
        if empty.all():
            raise EvenhandError(
                f"{table.name}: the group field {name!r} is empty in every row. Fill it in, or name another with "
                f"--group-field. {table.hint('--group-field')}"
            )
        is_over_limit = scan.within is not None and len(scan.values[name].cells) > limits.GROUPS_WITHIN
        if not grouping.group and not is_over_limit:  # the limit has a message of its own
            field.require_groups_not_ids(table.name)
        if empty.any() and not grouping.drop_unlabelled:
            raise EvenhandError(
                f"{table.where(int(empty.argmax()))}: the group field {name!r} is empty "
                f"({empty.sum():,} of {scan.size:,} rows). Fill it in, or pass --drop-unlabelled."
            )
        own = field.groups()
        if len(own) < (1 if lenient else 2):
            raise EvenhandError(
                f"{table.name}: the group field {name!r} has only one group or none "
                f"({listing(group.name for group in own) or 'no row has a label'}). "
                "A gap needs records outside the group too."
            )
        known_in[name] = field.labelled()
        groups += own
        notes += field.notes
    labelled = np.logical_and.reduce(list(known_in.values()))
    return Labels("column", groups, labelled, notes, known_in=known_in)


def _within_notes(scan: Scan) -> list[str]:
    notes = []
    for value, spellings in scan.within.spellings.items() if scan.within else ():
        if len(spellings) > 1:
            notes.append(f"In {scan.plan.within_field!r}, the values {listing(sorted(spellings))} count as {value}.")
    return notes


def _crossings(groups: list[Group]) -> list[Group]:
    pairs = [(a, b) for a, b in itertools.combinations(groups, 2) if a.attribute != b.attribute]
    if not pairs:
        raise EvenhandError("--cross needs two attributes: give --group-field twice, or --words twice.")
    if len(groups) + len(pairs) > limits.GROUPS:
        raise EvenhandError(f"--cross makes {len(pairs):,} groups, over the limit of {limits.GROUPS:,}.")
    return [
        Group(
            name=a.name + CROSS + b.name,
            attribute=a.attribute + CROSS + b.attribute,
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
