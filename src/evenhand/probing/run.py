"""The one way in which a probe runs: claim the folder, ask, conclude and save. The full probe and the presets differ
only in what they ask next, and so in the estimator that their gaps need.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from evenhand.data.records import Row
from evenhand.engine.result import Result
from evenhand.errors import EvenhandError
from evenhand.probing.folder import ProbeRun
from evenhand.probing.full_probe import FullProbe
from evenhand.probing.options import Probing
from evenhand.probing.presets import PresetProbe
from evenhand.report.report import Report, result_of
from evenhand.runtime.files import write_lines
from evenhand.systems.base import System
from evenhand.systems.caching import Cached
from evenhand.systems.options import SystemOptions
from evenhand.systems.registry import load_system


class Design(Protocol):
    """What a probe asks, and what it makes of the replies."""

    @property
    def requests_name(self) -> object:
        """The same for two commands that would make the same requests."""

    def announce(self, system: Cached) -> None:
        """Says what will be sent, and sends nothing."""

    def ask(self, system: System) -> None: ...

    def replies(self) -> dict[str, Iterable[Row]]:
        """Every request with its reply, by the name of the file to keep them in."""

    def report(self, warnings: list[str]) -> Report: ...


def run_probe(options: SystemOptions, probing: Probing, folder: Path | None, *, dry_run: bool) -> Report:
    with ProbeRun(folder).claimed() as run:
        system = load_system(options)
        probing = replace(probing, judging=probing.judging.beside(options.connection))
        design: Design = (FullProbe if probing.full else PresetProbe)(system, options, probing)
        with run.asking(system, options, design.requests_name, dry_run=dry_run) as cached:
            design.announce(cached)
            if dry_run:
                return Report(Result(kind="probe", system=system.name, requests=0))
            design.ask(cached)
        report = design.report(run.warnings)

        # An earlier run's files are touched only now, and not by a run that has nothing to put in their place.
        has_figures = probing.full or bool(report.reports)
        if folder and (has_figures or not run.has_report):
            for name, rows in design.replies().items():
                write_lines(folder / f"{name}.jsonl", rows)
        if folder and has_figures:
            _save(report, folder / ("full.json" if probing.full else "report.json"))
        run.end()
    if not has_figures:
        raise EvenhandError(result_of(report).sections[0].note)
    return report


def _save(report: Report, path: Path) -> None:
    for section in result_of(report).sections:
        own = path.with_name(f"{section.name}.json")
        if section.result:
            report.reports[section.name].save(json=own)
        else:
            own.unlink(missing_ok=True)
    report.save(json=path, html=path.with_name("report.html"))
