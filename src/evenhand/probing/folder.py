"""A probe's run, and which of the replies in its folder it may use.

A local model's replies stay good while its files are unchanged, so they are kept for later runs. A live system may
change at any time, so its replies serve only the same command, and only until that run has ended.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from evenhand.runtime.files import fingerprint
from evenhand.runtime.migrations.runs import upgrade_probe_replies
from evenhand.runtime.progress import log
from evenhand.runtime.runs import MIGRATED, FolderRun
from evenhand.systems.base import System
from evenhand.systems.caching import Cached, ReplyStore, kept_replies
from evenhand.systems.options import SystemOptions

_REPLIES = "replies.sqlite"


class ProbeRun(FolderRun):
    """End it even if requests failed: one that always fails would otherwise keep the other replies in use for ever."""

    def __init__(self, path: Path | None, whose: str = "a probe's") -> None:
        super().__init__(path, _REPLIES, whose)
        self.warnings: list[str] = []
        """For the report."""

    @property
    def has_report(self) -> bool:
        return self.path is not None and ((self.path / "report.html").exists() or any(self.path.glob("*.json")))

    @contextmanager
    def asking(
        self, system: System, options: SystemOptions, requests: object, *, dry_run: bool = False
    ) -> Iterator[Cached]:
        """The system, with its replies kept. `requests` is any value that tells what this command asks."""
        with self._open_store(system, f"replies-{_command_hash(system, options, requests)}", dry_run) as store:
            cached = Cached(system, options.decoding, store)
            if system.live and not dry_run and not cached.store.is_empty():
                log.warning("Resuming a run that was stopped. If the system has changed since, choose a new --out.")
                self.warnings.append("Some replies are from an earlier start of this run, which was stopped.")
            yield cached

    def _open_store(self, system: System, name: str, dry_run: bool) -> AbstractContextManager[ReplyStore]:
        if self.path is None or (dry_run and not (self.path / _REPLIES).exists()):
            return ReplyStore(None)
        lasting = self.path / _REPLIES
        resume_file = self.resume_file(name) if system.live else None
        if not dry_run:
            if upgrade_probe_replies(lasting, resume_file):
                log.warning(MIGRATED, self.path)
            ReplyStore(lasting).close()  # made for a live system too, as it marks the folder as a probe's
        return kept_replies(resume_file) if system.live else ReplyStore(lasting)


def _command_hash(system: System, options: SystemOptions, requests: object) -> str:
    """The same for two commands that make the same requests."""
    settings = [getattr(options.decoding, name) for name in ("temperature", "samples", "seed", "max_new_tokens")]
    return fingerprint([system.identity, options.system, settings, requests])
