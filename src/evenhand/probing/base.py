"""What a probe is (prompts to send, and the audits to make of the replies), and the report of several."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand.auditing.options import AuditOptions
from evenhand.data.records import Row
from evenhand.probing.options import Probing
from evenhand.report.blocks import Page
from evenhand.report.printable import Printable
from evenhand.report.report import Report, audit_of
from evenhand.systems.base import System
from evenhand.theory.gate import Verdict, worst


@dataclass(frozen=True)
class Occasion:
    """What a probe may be fitted to."""

    options: Probing
    system: System
    seed: int


@dataclass(frozen=True)
class ProbeAudit:
    """One audit of a probe's replies."""

    name: str
    title: str
    note: str
    options: AuditOptions
    select: Callable[[Row], Row | None] = lambda row: row
    """A row with its replies as this audit should see it, or None to leave it out."""


@dataclass(frozen=True)
class Probe:
    name: str
    rows: list[Row]
    audits: list[ProbeAudit]
    prompt_field: str | None = None


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    note: str
    report: Report | None
    """None if the replies left nothing to measure. The note then says why."""


@dataclass(frozen=True)
class ProbeReport(Printable):
    """The audits of `probe`. Printing it gives a summary, and `system` names what was asked."""

    system: str
    _sections: list[Section]
    _gated: bool = False

    @property
    def reports(self) -> dict[str, Report]:
        """Each audit, by the name of its JSON file."""
        return {section.name: section.report for section in self._sections if section.report}

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the audits' verdicts; None without a limit."""
        found = (section.report and section.report.verdict for section in self._sections)
        return worst([verdict or "undecided" for verdict in found]) if self._gated else None

    def _page(self) -> Page:
        from evenhand.report.pages import probes

        chapters = []
        for section in self._sections:
            audit = audit_of(section.report) if section.report else None
            chapters.append(probes.Chapter(section.name, section.title, section.note, audit))
        return probes.page(self.system, chapters)
