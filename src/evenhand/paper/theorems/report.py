"""What `evenhand.theorems` returns, and the files that it writes."""

from pathlib import Path
from typing import Self

from rich.console import Group

from evenhand.arguments import PathLike
from evenhand.paper.theorems.experiments import simulate
from evenhand.paper.theorems.results import FORMAT, Plan, Simulations
from evenhand.paper.theorems.sections import sections
from evenhand.report.html import render
from evenhand.report.terminal import as_text, line
from evenhand.runtime.files import check_writable, json_text, make_folder, read_stored, write_text

PLAN = Plan()


class TheoremReport:
    """What the simulations of the paper's theorems found. Printing it gives a summary."""

    def __init__(self, simulations: Simulations) -> None:
        self._simulations = simulations

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open saved simulations.

        Args:
            path: The theorems.json that `theorems` wrote.

        Example:
            >>> page = evenhand.TheoremReport.load("theory/theorems.json").to_html()  # doctest: +SKIP
        """
        return cls(read_stored(path, Simulations, FORMAT, "a simulation of the theorems"))

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._simulations)

    def to_html(self) -> str:
        """The report, as one page that works offline."""
        return render("theorems.html", __package__, sections=sections(self._simulations), seed=self._simulations.seed)

    def __str__(self) -> str:
        return as_text(self)

    def __rich__(self) -> object:
        lines = [line("All of this is simulated. Gaps and test divergence (TD) are exact, in points.", "dim")]
        for section in sections(self._simulations):
            lines += [line(""), line(section.title, "bold"), line(section.reading.headline)]
        return Group(*lines)


def write_theorems(folder: Path, seed: int) -> TheoremReport:
    page, figures = folder / "theorems.html", folder / "theorems.json"
    make_folder(folder)
    check_writable([page, figures])
    report = TheoremReport(simulate(PLAN, seed))
    write_text(figures, report.to_json())
    write_text(page, report.to_html())
    return report
