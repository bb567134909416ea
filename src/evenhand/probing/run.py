"""Asking the probes, and auditing the replies. A new probe is one module and one line in `_PROBES`."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from evenhand.auditing.run import run_audit
from evenhand.data.counterfactuals import without_old_reply
from evenhand.data.dialogues import prompt_field, read_contexts
from evenhand.data.records import Message, Row
from evenhand.data.sources import open_table
from evenhand.errors import EvenhandError
from evenhand.probing.base import Occasion, Probe, ProbeAudit, ProbeReport, Section
from evenhand.probing.folder import ProbeRun
from evenhand.probing.full.run import FullProbe
from evenhand.probing.options import Probing
from evenhand.report.report import Report
from evenhand.runtime.files import write_lines, write_text
from evenhand.runtime.progress import log
from evenhand.systems.base import System, short_name, warn_of_troubles
from evenhand.systems.generating import Generation
from evenhand.systems.options import SystemOptions
from evenhand.systems.registry import load_system

# Each module has `probes(occasion: Occasion) -> list[Probe]`, which gives none if its probes were not asked for.
# It loads its scores, so that one that cannot be loaded shows before any request is paid for.
_PROBES = (
    "dialogues",
    "bold",
    "prompts",
)


def run_probes(options: SystemOptions, probing: Probing, folder: Path | None, *, dry_run: bool) -> ProbeReport:
    with ProbeRun(folder).claimed() as run:
        return _run(options, probing, run, dry_run=dry_run)


def _run(options: SystemOptions, probing: Probing, run: ProbeRun, *, dry_run: bool) -> ProbeReport:
    system = load_system(options)
    probing = replace(probing, judging=probing.judging.beside(options.connection))
    if probing.full:
        return _run_full(system, options, probing, run, dry_run=dry_run)
    occasion = Occasion(probing, system, options.decoding.seed)
    probes = [probe for name in _PROBES for probe in import_module(f"evenhand.probing.{name}").probes(occasion)]
    probes = list(map(_unanswered, probes))
    sections, replies = [], {}
    with run.asking(system, options, list(map(_contexts, probes)), dry_run=dry_run) as cached:
        generations = [
            Generation([open_table(probe.rows, name=probe.name)], cached, options, probe.prompt_field)
            for probe in probes
        ]
        missing = sum(generation.missing for generation in generations)
        if len(generations) > 1:
            log.info(f"{missing:,} requests in all.")
        if dry_run:
            return ProbeReport(system.name, [])
        for probe, generation in zip(probes, generations, strict=True):
            generation.ask()
            rows = replies[probe.name] = list(generation.rows(0))
            warn_of_troubles(generation.statuses, options.decoding, resumable=False)
            sections += [_section(audit, rows, short_name(system), probing) for audit in probe.audits]
    report = ProbeReport(system.name, sections, probing.gating.max_gap is not None)
    # An earlier run's files are touched only now, and not by a run that has nothing to put in their place.
    if run.path and (report.reports or not run.has_report):
        _save(run.path, replies, sections, report)
    run.end()
    if not report.reports:
        raise EvenhandError(sections[0].note)
    return report


def _run_full(system: System, options: SystemOptions, probing: Probing, run: ProbeRun, *, dry_run: bool) -> ProbeReport:
    from evenhand.probing.full.report import FullProbeReport

    full = FullProbe(system, options, probing)
    full.announce()
    if dry_run:
        return ProbeReport(system.name, [])
    with run.asking(system, options, full.requests_name) as cached:
        full.warnings += run.warnings
        full.ask(cached)
    report = FullProbeReport(full.findings())
    if run.path:
        write_lines(run.path / "full.jsonl", full.rows())
        write_text(run.path / "full.json", report.to_json())
        write_text(run.path / "report.html", report.to_html())
    run.end()
    return report


def _section(audit: ProbeAudit, rows: list[Row], system: str, probing: Probing) -> Section:
    table = open_table(list(filter(None, map(audit.select, rows))), name=audit.name)
    gating = replace(probing.gating, standard=audit.options.gating.standard)
    measuring = replace(audit.options.measuring, differences=probing.differences)
    try:
        report = Report(run_audit({system: table}, replace(audit.options, gating=gating, measuring=measuring)))
    except EvenhandError as error:  # one probe that a system refuses must not hide the others
        return Section(audit.name, audit.title, f"Nothing could be measured. {error}", None)
    return Section(audit.name, audit.title, audit.note, report)


def _unanswered(probe: Probe) -> Probe:
    """A user's prompts may come from a log, with another system's replies."""
    return replace(probe, rows=[without_old_reply(row, keep=[probe.prompt_field]) for row in probe.rows])


def _contexts(probe: Probe) -> list[list[Message]]:
    table = open_table(probe.rows, name=probe.name)
    return list(read_contexts(table, prompt_field(table, probe.prompt_field)))


def _save(folder: Path, replies: dict[str, list[Row]], sections: list[Section], report: ProbeReport) -> None:
    for section in sections:
        if not section.report:
            (folder / f"{section.name}.json").unlink(missing_ok=True)
    for name, rows in replies.items():
        write_lines(folder / f"{name}.jsonl", rows)
    for name, found in report.reports.items():
        found.save(json=folder / f"{name}.json")
    if report.reports:
        write_text(folder / "report.html", report.to_html())
