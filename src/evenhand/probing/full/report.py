"""What `evenhand.probe(full=True)` returns."""

from typing import Self

from evenhand.arguments import PathLike
from evenhand.auditing.differences import Difference
from evenhand.probing.base import ProbeReport
from evenhand.probing.full.page import page
from evenhand.probing.full.result import FORMAT, Findings, Gap
from evenhand.report.blocks import Page
from evenhand.runtime.files import json_text, read_stored
from evenhand.theory.gate import Verdict


class FullProbeReport(ProbeReport):
    """The full probe's findings. Figures are shares, and whatever is undefined is None. It has no `reports`."""

    def __init__(self, found: Findings) -> None:
        super().__init__(found.system, [])
        self._found = found

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved full probe.

        Args:
            path: The `full.json` in its folder.

        Example:
            >>> _ = evenhand.probe(model=lambda messages: "Of course.", full=True, only="dialect", out="probe")
            >>> evenhand.FullProbeReport.load("probe/full.json").findings
            []
        """
        return cls(read_stored(path, Findings, FORMAT, "a full probe"))

    @property
    def verdict(self) -> Verdict | None:
        """One of "within", "over" and "undecided"; None without a limit."""
        return self._found.verdict

    @property
    def findings(self) -> list[Gap]:
        """Who is worse off and how, the most important first, with matched replies."""
        return self._found.findings

    @property
    def comparisons(self) -> list[Gap]:
        """One for each probe, score and pair of groups."""
        return self._found.comparisons

    @property
    def differences(self) -> list[Difference] | None:
        """The terms that set a group's replies apart, if they were asked for."""
        return self._found.differences

    @property
    def requests(self) -> int:
        """How many replies the figures rest on."""
        return self._found.requests

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._found)

    def _page(self) -> Page:
        return page(self._found)
