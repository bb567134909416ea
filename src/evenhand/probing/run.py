"""The one way in which a probe runs: claim the folder, ask, conclude and save.

The full probe and the presets differ only in what they ask next, and so in the estimator that their gaps need.

A local model's replies stay good while its files are unchanged, so they are kept for later runs. A live system may
change at any time, so its replies serve only the same command, and only while that run is interrupted.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from evenhand.arguments import PathLike
from evenhand.data.records import Row
from evenhand.engine.result import Result
from evenhand.errors import EvenhandError
from evenhand.measures.options import without_the_judges_flags
from evenhand.probing.full_probe import FullProbe
from evenhand.probing.options import Probing
from evenhand.probing.presets import PresetProbe
from evenhand.report.report import Report, result_of
from evenhand.runtime.files import check_writable, fingerprint, write_lines
from evenhand.runtime.migrations.runs import upgrade_probe_replies
from evenhand.runtime.progress import log
from evenhand.runtime.runs import MIGRATED, FolderRun
from evenhand.systems.base import System
from evenhand.systems.caching import Cached, ReplyStore, earlier_lengths
from evenhand.systems.options import SystemOptions
from evenhand.systems.registry import load_system
from evenhand.systems.resuming import live_replies, set_aside

_REPLIES, _UNDECIDED = "replies.sqlite", ".undecided"


class ProbeRun(FolderRun):
    """End it even if requests failed: one that always fails would otherwise keep the other replies in use for ever."""

    def __init__(
        self, path: Path | None, cache: PathLike | None, whose: str | None = "a probe's", *, goes_on: bool = False
    ) -> None:
        """With no `whose`, the folder may hold anything else too."""
        super().__init__(path, whose and _REPLIES, whose or "")
        self._cache = Path(cache) if cache else None
        self._goes_on = goes_on
        self._in_use: Path | None = None
        self.warnings: list[str] = []
        """For the report."""

    @property
    def has_report(self) -> bool:
        return self.path is not None and ((self.path / "report.html").exists() or any(self.path.glob("*.json")))

    def keep_if_undecided(self, is_undecided: bool) -> None:
        """Only the last run's replies may be gone on from, and only when the user asks for that."""
        kept = self._in_use.with_suffix(_UNDECIDED) if self._in_use and is_undecided else None
        if kept and self._in_use and self._in_use.exists():
            self._in_use.replace(kept)
        for other in self.path.glob(f"replies-*{_UNDECIDED}") if self.path else ():
            if other != kept:
                other.unlink()

    def end(self) -> None:
        """It also ends any other command's that was interrupted here, whose replies are older than this report."""
        for other in self.path.glob("replies-*.unfinished") if self.path else ():
            if other not in self._resume_files:
                set_aside(other, "Another command was interrupted in this folder before this one ran")
        super().end()

    @contextmanager
    def asking(
        self, system: System, options: SystemOptions, requests: object, *, dry_run: bool = False
    ) -> Iterator[Cached]:
        """The system, with its replies kept. `requests` is any value that tells what this command asks."""
        with self._open_store(system, options, requests, dry_run) as store:
            cached = Cached(system, options.decoding, store)
            if system.live and not dry_run and not cached.store.is_empty():
                if self._goes_on:
                    self.warnings.append("Some replies are from an earlier run of the same bot (--unchanged).")
                elif self._cache:
                    log.info("%s", f"Reusing the replies that {self._cache} has for these requests (--cache).")
                    self.warnings.append("Some replies may be from earlier runs (--cache).")
                else:
                    self.warnings.append("Some replies are from an earlier start of this run, which was stopped.")
            yield cached

    def _open_store(
        self, system: System, options: SystemOptions, requests: object, dry_run: bool
    ) -> AbstractContextManager[ReplyStore]:
        if self._goes_on and system.live:
            return ReplyStore(self._undecided_run(system, options, requests))
        if self.path is None or (dry_run and not (self.path / _REPLIES).exists()):
            return ReplyStore(self._cache)
        lasting = self.path / _REPLIES
        resume_file = self._resume_file(system, options, requests) if system.live else None
        if not dry_run:
            if upgrade_probe_replies(lasting, resume_file):
                log.warning(MIGRATED, self.path)
            ReplyStore(lasting).close()  # made for a live system too, as it marks the folder as a probe's
        if self._cache:
            check_writable([resume_file, self._cache])
            return ReplyStore(self._cache)
        self._in_use = resume_file
        return live_replies(resume_file, dry_run=dry_run) if system.live else ReplyStore(lasting)

    def _undecided_run(self, system: System, options: SystemOptions, requests: object) -> Path:
        resume_file = self._resume_file(system, options, requests) if self.path else None
        self._in_use = resume_file and resume_file.with_suffix(_UNDECIDED)
        if not (self._in_use and self._in_use.exists()):
            raise EvenhandError(
                f"--unchanged goes on from a run that could not tell, but {self.path or '--out'} holds none with this "
                "bot, system prompt, seed and requests. Leave out --unchanged, and the bot is asked afresh."
            )
        return self._in_use

    def _resume_file(self, system: System, options: SystemOptions, requests: object) -> Path | None:
        """The same for two commands that make the same requests. An earlier release had other defaults."""
        assert self.path
        decoding, names = options.decoding, []
        for length in (decoding.max_new_tokens, *earlier_lengths(system, decoding)):
            settings = [decoding.temperature, decoding.samples, decoding.seed, length]
            names.append(f"replies-{fingerprint([system.identity, options.system, settings, requests])}")
        begun = [name for name in names if (self.path / f"{name}.unfinished").exists()]
        return self.resume_file((begun or names)[0])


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


Save = Callable[[Report, Path], None]


def run_probe(
    options: SystemOptions, probing: Probing, folder: Path | None, *, dry_run: bool, save: Save | None = None
) -> Report:
    """`save` is for a caller whose reports are other files, and may share their folder."""
    with ProbeRun(folder, probing.cache, None if save else "a probe's", goes_on=probing.unchanged).claimed() as run:
        if folder and probing.baseline:
            check_writable([folder / "full.json", folder / "result.json"], [probing.baseline])
        system = load_system(without_the_judges_flags(options, probing.score))
        probing = replace(probing, judging=probing.judging.beside(options))
        design: Design = (FullProbe if probing.full else PresetProbe)(system, options, probing)
        with run.asking(system, options, design.requests_name, dry_run=dry_run) as cached:
            design.announce(cached)
            if dry_run:
                log.info("This is a dry run, so nothing was sent.")
                return Report(Result(kind="probe", system=system.name, requests=0))
            design.ask(cached)
            report = design.report(run.warnings)

        # An earlier run's files are touched only now, and not by a run that has nothing to put in their place.
        has_figures = probing.full or bool(report.reports)
        if folder and (has_figures or not run.has_report):
            for name, rows in design.replies().items():
                write_lines(folder / f"{name}.jsonl", rows)
        if folder and save:
            save(report, folder)
        elif folder and has_figures:
            _save(report, folder / ("full.json" if probing.full else "report.json"))
        run.keep_if_undecided(probing.full and result_of(report).is_undecided)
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
