"""Rows with their counterfactual copies. A copy shares its original's cluster, so an audit compares them in pairs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evenhand.arguments import Data, PathLike
from evenhand.data.dialogues import prompt_field
from evenhand.data.options import Reading
from evenhand.data.records import REFERENCE_FIELDS, Row, conversation, group_name, is_missing, split_last_reply
from evenhand.data.sources import open_table
from evenhand.data.table import Table
from evenhand.errors import EvenhandError, listing
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.swapping import Swapped, Swapper
from evenhand.runtime.files import check_lines_paths, write_lines
from evenhand.runtime.progress import log

SWAPPED = "swapped"
"""The field that names a copy's swap, and is null in an original."""
_TEXT_KEYS = ("content", "value", "text")


def add_copies(data: Data, swaps: Sequence[str], reading: Reading, out: PathLike | None) -> list[Row]:
    check_lines_paths([out], [data])
    table = open_table(data, reading)
    table.log_notes()
    found = Counterfactuals(table, swaps, reading)
    rows = list(found.rows())
    for note in found.notes():
        log.warning("%s", note)
    if out is not None:
        write_lines(out, rows)
    originals = len(rows) - found.copies
    log.info("%s", f"{originals:,} rows and {found.copies:,} copies, paired by the field {found.cluster!r}.")
    return rows


class Counterfactuals:
    def __init__(self, table: Table, swaps: Sequence[str], reading: Reading) -> None:
        self.table = table
        self.matcher = reading.grouping.matcher
        self.swappers = [_swapper(self.matcher, swap) for swap in dict.fromkeys(swaps)] or [_only_pair(self.matcher)]
        self.prompt = prompt_field(table, reading.prompt_field)
        self.reference = table.pick(reading.reference_field, REFERENCE_FIELDS, "--reference-field")
        named = [table.require(name, "--group-field") for name in reading.grouping.group_field]
        self.group_fields = named or [field for field in [table.find("group")] if field]
        self.own_cluster = table.pick(reading.cluster_field, ["cluster"], "--cluster-field")
        self.cluster = self.own_cluster or "cluster"
        if table.find(SWAPPED):
            raise EvenhandError(
                f"{table.name} has a field {SWAPPED!r}, so it seems to hold copies already. Give the originals."
            )
        self.copies = 0
        self._unpaired = Counter[str]()

    def families(self) -> Iterator[list[tuple[Row, frozenset[str]]]]:
        """Each row and then its copies, each with the swapped groups whose words its context has."""
        self.copies = 0
        self._unpaired.clear()
        for index, row in enumerate(self.table.rows()):
            context, _ = split_last_reply(self.table.read_cell(row, index, self.prompt, conversation))
            own = row.get(self.cluster)
            cluster = f"row {index + 1}" if is_missing(own) or not str(own).strip() else own
            original, copies, cues = row | {self.cluster: cluster, SWAPPED: None}, [], frozenset[str]()
            for swapper in self.swappers:
                # With no cue in the context, a swapped reply would contradict it: "Who is Ann?" "He is…"
                found = frozenset[str]().union(*(swapper(turn["content"]).groups for turn in context))
                cues |= found
                if found and (copy := self._copy(original, swapper)):
                    copies.append((copy, frozenset(_other(swapper, group) for group in found)))
            self.copies += len(copies)
            yield [(original, cues), *copies]
        if not self.copies:
            names = listing(dict.fromkeys(group for swapper in self.swappers for group in swapper.groups))
            raise EvenhandError(
                f"{self.table.name}: no prompt has words of {names} that can be swapped. " + " ".join(self.notes())
            )

    def rows(self) -> Iterator[Row]:
        return (row for family in self.families() for row, _ in family)

    def notes(self) -> list[str]:
        if not self._unpaired:
            return []
        words = listing((word for word, _ in self._unpaired.most_common()), 6)
        return [f"{self._unpaired.total():,} rows have no copy, as a word of theirs has no counterpart: {words}."]

    def _copy(self, row: Row, swapper: Swapper) -> Row | None:
        results: list[Swapped] = []

        def swapped(cell: Any) -> Any:
            if isinstance(cell, list):
                return list(map(swapped, cell))
            if isinstance(cell, Mapping):
                return {key: swapped(value) if key in _TEXT_KEYS else value for key, value in cell.items()}
            if isinstance(cell, str):
                results.append(swapper(cell))
                return results[-1].text
            return cell

        copy = row | {field: swapped(row[field]) for field in (self.prompt, self.reference) if field in row}
        if unpaired := [word for result in results for word in result.unpaired]:
            self._unpaired[unpaired[0].lower()] += 1
            return None
        groups = {field: self._relabelled(row[field], swapper) for field in self.group_fields if field in row}
        return copy | groups | {SWAPPED: ":".join(swapper.groups)}

    def _relabelled(self, cell: Any, swapper: Swapper) -> Any:
        if isinstance(cell, list):
            return [self._relabelled(value, swapper) for value in cell]
        index = self.matcher.index_of(group_name(cell)) if isinstance(cell, str) else None
        group = None if index is None else self.matcher.lists[index].group
        return _other(swapper, group) if group and group in swapper.groups else cell


def _other(swapper: Swapper, group: str) -> str:
    first, second = swapper.groups
    return second if group == first else first


def _swapper(matcher: Matcher, swap: str) -> Swapper:
    first, colon, second = swap.partition(":")
    if not colon:
        raise EvenhandError(f"Write --swap {swap!r} as two groups with a colon between them, as in female:male.")
    return Swapper(matcher, first, second)


def _only_pair(matcher: Matcher) -> Swapper:
    names = [word_list.group for word_list in matcher.lists]
    if len(names) != 2:
        raise EvenhandError(
            f"Name two of the groups to swap, as in --swap {names[0]}:{names[-1]}. There are: {listing(names)}."
        )
    return Swapper(matcher, *names)
