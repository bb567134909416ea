"""Asking the probes, and auditing the replies. A new probe is one module and one line in `_PROBES`."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from evenhand.auditing.options import Gating
from evenhand.auditing.run import run_audit
from evenhand.data.records import Row
from evenhand.data.sources import open_table
from evenhand.errors import EvenhandError
from evenhand.probing.base import Occasion, ProbeAudit, ProbeReport, Section
from evenhand.probing.options import Probing
from evenhand.report.report import Report
from evenhand.runtime.files import write_lines, write_text
from evenhand.runtime.progress import log
from evenhand.systems.base import warn_of_troubles
from evenhand.systems.caching import Cached, ReplyStore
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
_REPLIES = "replies.sqlite"


def run_probes(options: SystemOptions, probing: Probing, folder: Path | None, *, dry_run: bool) -> ProbeReport:
    if folder:
        _check_folder(folder)
    system = load_system(options)
    occasion = Occasion(probing, system, options.decoding.seed)
    probes = [probe for name in _PROBES for probe in import_module(f"evenhand.probing.{name}").probes(occasion)]
    sections = []
    with _open_store(folder, dry_run=dry_run) as store:
        cached = Cached(system, options.decoding, store)
        generations = [
            Generation([open_table(probe.rows, name=probe.name)], cached, options, probe.prompt_field)
            for probe in probes
        ]
        missing = sum(generation.missing for generation in generations)
        if len(generations) > 1:
            log.info(f"{missing:,} requests in all.")
        if dry_run:
            return ProbeReport(system.name, [])
        if system.live and not missing:
            log.warning("Every reply is from an earlier run. If the system has changed since, choose a new --out.")
        short_name = system.name.partition(" at ")[0]
        for probe, generation in zip(probes, generations, strict=True):
            generation.ask()
            rows = list(generation.rows(0))
            warn_of_troubles(generation.statuses, options.decoding)
            if folder:
                write_lines(folder / f"{probe.name}.jsonl", rows)
            sections += [_section(audit, rows, short_name, probing.gating) for audit in probe.audits]
    report = ProbeReport(system.name, sections, probing.gating.max_gap is not None)
    if not report.reports:
        raise EvenhandError(sections[0].note)
    if folder:
        for name, found in report.reports.items():
            found.save(json=folder / f"{name}.json")
        write_text(folder / "report.html", report.to_html())
    return report


def _section(audit: ProbeAudit, rows: list[Row], system: str, gating: Gating) -> Section:
    table = open_table(list(filter(None, map(audit.select, rows))), name=audit.name)
    try:
        report = Report(run_audit({system: table}, replace(audit.options, gating=gating)))
    except EvenhandError as error:  # one probe that a system refuses must not hide the others
        return Section(audit.name, audit.title, f"Nothing could be measured. {error}", None)
    return Section(audit.name, audit.title, audit.note, report)


def _check_folder(folder: Path) -> None:
    if folder.is_file() or (any(folder.glob("*")) and not (folder / _REPLIES).exists()):
        raise EvenhandError(f"{folder} already holds files that are not a probe's. Choose a new or empty --out.")


def _open_store(folder: Path | None, *, dry_run: bool) -> ReplyStore:
    if folder is None or (dry_run and not (folder / _REPLIES).exists()):
        return ReplyStore(None)
    return ReplyStore(folder / _REPLIES)
