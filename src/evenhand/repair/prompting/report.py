"""What `evenhand.improve` returns when it repairs a prompt."""

from typing import Self

from evenhand.arguments import PathLike
from evenhand.repair.prompting.page import page
from evenhand.repair.prompting.result import FORMAT, GroupChange, Mended, Outcome, Repair
from evenhand.report.blocks import Page
from evenhand.report.printable import Printable
from evenhand.runtime.files import json_text, read_stored
from evenhand.theory.gate import Verdict


class RepairReport(Printable):
    """What an addition to the system prompt did. Figures are shares, and whatever is undefined is None."""

    def __init__(self, found: Repair) -> None:
        self._found = found

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved repair.

        Args:
            path: The `report.json` in its folder.

        Example:
            >>> _ = evenhand.improve(model=lambda messages: "Of course.", only="dialect", out="repair")
            >>> evenhand.RepairReport.load("repair/report.json").outcome
            'nothing found'
        """
        return cls(read_stored(path, Repair, FORMAT, "a prompt's repair"))

    @property
    def outcome(self) -> Outcome:
        """One of "repaired", "nothing found", "none helped", "not confirmed", "someone lost" and "new gap"."""
        return self._found.outcome

    @property
    def system_prompt(self) -> str | None:
        """The whole new prompt; None unless it was repaired."""
        return self._found.system_prompt

    @property
    def verdict(self) -> Verdict | None:
        """Of the audit under the new prompt, or under the old if none was kept; None without a limit."""
        return self._found.verdict

    @property
    def findings(self) -> list[Mended]:
        """What the first audit found, and its size under each prompt on fresh requests."""
        return self._found.findings

    @property
    def changes(self) -> list[GroupChange]:
        """Each group's scores under each prompt, on fresh requests."""
        return self._found.changes

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._found)

    def _page(self) -> Page:
        return page(self._found)
