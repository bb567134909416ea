"""--history: the questions that came before a CANARD turn, put in front of its prompt."""

import re
from collections.abc import Iterator

from evenhand.data.known_layouts import is_canard
from evenhand.data.records import Row
from evenhand.data.table import Table
from evenhand.errors import EvenhandError, shown
from evenhand.runtime.progress import log

_EARLIER, _NEXT = "Earlier: ", "Next: "
_TURN_ID = re.compile(r"(.+)-(\d+)")
_MOST_LIKELY_TURNS = 24
"""Twice CANARD's longest dialogue."""
_NEEDS = "--history needs CANARD's own files, or rows with a prompt, a completion and an id such as d7-2"


class WithHistory(Table):
    """A prompt that has its history already is left as it is, so saved splits and replies can be read the same way."""

    def __init__(self, table: Table, questions: int) -> None:
        super().__init__(table.name, table.notes)
        self.layout, self.usual = table.layout, table.usual
        self._table = table
        self._most = questions
        self._is_original = is_canard(table)
        self._prompt, self._completion, self._id = (table.find(name) or "" for name in ("prompt", "completion", "id"))
        if not self._is_original and not (self._prompt and self._completion and self._id):
            raise EvenhandError(f"{table.name}: {_NEEDS}.")
        self._asked = {} if self._is_original else self._questions()

    def lined_rows(self) -> Iterator[tuple[int | None, Row]]:
        for index, (line, row) in enumerate(self._table.lined_rows()):
            prompt = row.get(self._prompt)
            if not isinstance(prompt, str) or not prompt.strip() or prompt.startswith((_EARLIER, _NEXT)):
                yield line, row
                continue
            earlier = " ".join(self._before(row, index)[-self._most :])
            opening = f"{_EARLIER}{earlier}\n" if earlier else ""
            yield line, row | {self._prompt: f"{opening}{_NEXT}{prompt}"}

    def _before(self, row: Row, index: int) -> list[str]:
        if self._is_original:  # the subject and the section, then each question and its answer
            return list(map(str, row["History"][2::2]))
        dialogue, turn = self._turn_of(row, index)
        return [question for place, question in sorted(self._asked[dialogue].items()) if place < turn and question]

    def _questions(self) -> dict[str, dict[int, str]]:
        asked: dict[str, dict[int, str]] = {}
        clashes = []
        for index, row in enumerate(self._table.rows()):
            dialogue, turn = self._turn_of(row, index)
            question = str(row.get(self._completion) or "").strip()
            if asked.setdefault(dialogue, {}).setdefault(turn, question) != question:
                clashes.append(index)
        if clashes:
            log.warning(
                "%s",
                f"{self._table.where(clashes[0])} has an earlier row's id, but another completion ({len(clashes):,} in "
                "all). --history takes the first for that turn. Give each dialogue an id of its own.",
            )
        longest = max(asked, key=lambda dialogue: len(asked[dialogue]), default="")
        turns = len(asked.get(longest, ()))
        if turns > _MOST_LIKELY_TURNS:
            log.warning(
                "%s",
                f"{self._table.name}: --history reads the ids {shown(f'{longest}-N')} as one dialogue of {turns:,} "
                "turns. If they only number the rows, prompts get other people's questions: use ids such as d7-2.",
            )
        return asked

    def _turn_of(self, row: Row, index: int) -> tuple[str, int]:
        found = _TURN_ID.fullmatch(str(row.get(self._id)).strip())
        if found is None:
            raise EvenhandError(
                f"{self._table.where(index)}: the id is {shown(row.get(self._id))}. {_NEEDS}: a dialogue and its turn."
            )
        return found[1], int(found[2])
