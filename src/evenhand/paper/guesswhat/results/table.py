"""Table 1, and the forms in which it is shown and saved."""

from pathlib import Path
from typing import Self

from evenhand.arguments import PathLike
from evenhand.paper.guesswhat.results.stored import FORMAT, StoredTable
from evenhand.runtime.files import json_text, read_stored, write_text


class Table1(StoredTable, kw_only=True):
    """The paper's table, with a row for each algorithm. Figures are shares in [0, 1]. Printing it gives the table."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved table.

        Args:
            path: The table.json of a run.

        Example:
            >>> evenhand.guesswhat.Table1.load("runs/demo/table.json").simulated
            True
        """
        return read_stored(path, cls, FORMAT, "a GuessWhat?! table")

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self)

    def to_latex(self) -> str:
        """The table, for the booktabs package."""
        from evenhand.paper.guesswhat.results.views import latex

        return latex(self)

    def to_html(self) -> str:
        """The report, as one page that works offline."""
        from evenhand.paper.guesswhat.results.pages import table_page

        return table_page(self)

    def save(self, folder: PathLike) -> None:
        """Write table.json, table.tex and report.html.

        Args:
            folder: Where they go.

        Example:
            >>> evenhand.guesswhat.Table1.load("runs/demo/table.json").save("paper")
        """
        for name, text in (("table.json", self.to_json), ("table.tex", self.to_latex), ("report.html", self.to_html)):
            write_text(Path(folder) / name, text())

    def __rich__(self) -> object:
        from evenhand.paper.guesswhat.results.views import table_view

        return table_view(self)

    def __str__(self) -> str:
        from evenhand.report.terminal import as_text

        return as_text(self)
