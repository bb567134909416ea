"""What `evenhand.audit` returns."""

from collections.abc import Iterator
from typing import Self

import polars as pl

from evenhand.arguments import PathLike
from evenhand.auditing.differences import Difference
from evenhand.auditing.evidence import row_frames
from evenhand.auditing.result import (
    FORMAT,
    Audit,
    BeforeAndAfter,
    Comparison,
    Contrast,
    Count,
    ImpactRatio,
    Quality,
    Result,
    WrongGroup,
)
from evenhand.auditing.run import AuditRun
from evenhand.errors import EvenhandError
from evenhand.report.blocks import Page
from evenhand.report.printable import Printable
from evenhand.runtime.files import json_text, read_stored, write_text
from evenhand.theory.gate import Verdict


class Report(Printable):
    """An audit's findings. Figures are shares in [0, 1]; whatever is undefined is None."""

    def __init__(self, findings: AuditRun | Audit) -> None:
        self._run = findings if isinstance(findings, AuditRun) else None
        self._audit = findings.audit if isinstance(findings, AuditRun) else findings

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved audit.

        Args:
            path: What `save(json=...)` or `--json` wrote.

        Example:
            >>> evenhand.audit("examples/replies.csv").save(json="audit.json")
            >>> evenhand.Report.load("audit.json").results[0].group
            'female'
        """
        return cls(read_stored(path, Audit, FORMAT, "an audit"))

    @property
    def results(self) -> list[Result]:
        """One for each system, score and group."""
        return self._audit.results

    @property
    def checks(self) -> list[Contrast]:
        """The standard checks: one for each system, check and group."""
        return self._audit.checks

    @property
    def impact_ratios(self) -> list[ImpactRatio]:
        """For each score that is 0 or 1: each group's rate over the best group's."""
        return self._audit.impact_ratios

    @property
    def wrong_group(self) -> list[WrongGroup]:
        """How often a group's records get another group's words."""
        return self._audit.wrong_group

    @property
    def comparisons(self) -> list[Comparison]:
        """Each later system against the first."""
        return self._audit.comparisons

    @property
    def counts(self) -> list[Count]:
        """Records that were left out, refused or cut off, by group."""
        return self._audit.counts

    @property
    def quality(self) -> list[Quality]:
        """One for each system, if a quality score was asked for."""
        return self._audit.quality

    @property
    def differences(self) -> list[Difference] | None:
        """The words and phrases that set a group's replies apart; None unless they were sought."""
        return self._audit.differences

    @property
    def before_and_after(self) -> BeforeAndAfter | None:
        """From `improve`: whether any group lost (`outcome`), and each group's change at each of its `steps`."""
        return self._audit.before_and_after

    @property
    def warnings(self) -> list[str]:
        """What may make the figures mislead."""
        return self._audit.warnings

    @property
    def signature(self) -> str:
        """Every setting that can move a figure."""
        return self._audit.signature

    @property
    def verdict(self) -> Verdict | None:
        """One of "within", "over" and "undecided"; None without a limit."""
        return self._audit.gate.verdict if self._audit.gate else None

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self._audit)

    def rows(self) -> pl.DataFrame:
        """Each record's groups, output and scores, for every system."""
        return pl.concat(self._row_frames())

    def save(
        self,
        *,
        json: PathLike | None = None,
        html: PathLike | None = None,
        markdown: PathLike | None = None,
        rows: PathLike | None = None,
    ) -> None:
        """Write each form that is given a path.

        Args:
            json: The figures, which `load` opens.
            html: One page that works offline.
            markdown: For a pull request.
            rows: What `rows()` gives, as .csv, .tsv, .xlsx, .jsonl or .parquet.

        Example:
            >>> evenhand.audit("examples/replies.csv").save(html="report.html", rows="rows.csv")
        """
        for path, render in ((json, self.to_json), (html, self.to_html), (markdown, self.to_markdown)):
            if path is not None:
                write_text(path, render())
        if rows is not None:
            from evenhand.data.writing import write_frames

            write_frames(rows, self._row_frames())

    def _row_frames(self) -> Iterator[pl.DataFrame]:
        if self._run is None:
            raise EvenhandError("A saved audit holds no scores by row. Run the audit again with --rows.")
        return row_frames(self._run.systems, self._run.scores)

    def _page(self) -> Page:
        from evenhand.report.pages import audit, before_and_after

        return before_and_after.page(self._audit) if self._audit.before_and_after else audit.page(self._audit)


def audit_of(report: Report) -> Audit:
    """The stored structure, for the project's own pages."""
    return report._audit
