"""A model's folder: checkpoints while it trains, then weights, offsets, the validation audit and a card."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from evenhand.errors import EvenhandError
from evenhand.report.report import Report
from evenhand.runtime.files import write_text
from evenhand.runtime.progress import log
from evenhand.runtime.runs import RecordedRun
from evenhand.systems.language import LanguageModel
from evenhand.training.card import Origin, model_card
from evenhand.training.lora import Lora
from evenhand.training.result import Summary, TrainingRun
from evenhand.training.saving import checked_copy
from evenhand.training.team import Team

_CONFIGS = ("config.json", "adapter_config.json")


class ModelFolder:
    def __init__(self, path: Path, settings: dict[str, Any], team: Team) -> None:
        self.path = path
        self.settings = settings
        self.team = team
        self.checkpoint = path / "checkpoint.safetensors"
        self.best = path / "best.safetensors"
        self.adapters = path / "start" / "adapters.safetensors"
        """Unmerged, for `level` to go on from. Beside the weights, a server would take the file for some of them."""
        self._validation = path / "validation.json"
        self._staging = path / ".saving"
        self._record = RecordedRun(path, _with_score_hash_apart(settings))
        self._warn_of_unknown_score()

    def levelling_checkpoint(self, attempt: int) -> Path:
        return self.path / f"level-{attempt}.safetensors"

    def finished(self) -> TrainingRun | None:
        summary = self._record.manifest.summary
        self.team.require_same(summary, self.path)
        if not self._record.has_ended:
            return None
        log.info(f"{self.path} already holds this run, finished.")
        return self._run(msgspec.convert(summary, Summary))

    def claimed(self) -> AbstractContextManager[None]:
        return self.team.claim(self._record)

    def keep_validation(self, report: Report | None) -> None:
        if self.team.leads and report:
            report.save(json=self._validation)
        elif self.team.leads:
            self._validation.unlink(missing_ok=True)

    def rehearse(self, model: LanguageModel, lora: Lora | None) -> None:
        """Whatever could stop the save shows now, before any training is spent. New adapters change nothing."""

        def save_and_discard() -> None:
            try:
                with checked_copy(model, self._staging, lora):
                    pass
            except EvenhandError as error:
                raise EvenhandError(f"{error} This was a trial, so no training is lost.") from error

        self.team.on_lead(save_and_discard)
        if lora and not self.team.leads:
            lora.merge()

    def finish(self, model: LanguageModel, summary: Summary, origin: Origin, lora: Lora | None = None) -> TrainingRun:
        def save() -> None:
            write_text(self.path / "README.md", model_card(self._run(summary), origin))
            try:
                with checked_copy(model, self._staging, lora, narrow=origin.recipe is None):
                    # The config goes last: without it, nothing takes the folder for a model.
                    for path in sorted(self._staging.iterdir(), key=lambda path: path.name in _CONFIGS):
                        path.replace(self.path / path.name)
            except EvenhandError as error:
                kept = " The checkpoint is kept, and the same command saves from it." if origin.recipe else ""
                raise EvenhandError(f"{error}{kept}") from error
            self._record.end(summary)
            for path in (self.checkpoint, self.best, *self.path.glob("level*.safetensors")):
                path.unlink(missing_ok=True)

        self.team.on_lead(save)
        return self._run(summary)

    def _run(self, summary: Summary) -> TrainingRun:
        return TrainingRun(self.path, summary, Report.load(self._validation) if self._validation.exists() else None)

    def _warn_of_unknown_score(self) -> None:
        stored, wanted = self._record.manifest.settings, self._record.settings
        is_function = str(wanted.get("score")).startswith("python:")
        if self._record.has_begun and is_function and not ("score_hash" in stored and "score_hash" in wanted):
            log.warning(
                "%s", f"{self.path} knows its score by name alone. If the function has changed, choose another --out."
            )


def _with_score_hash_apart(settings: dict[str, Any]) -> dict[str, Any]:
    """A function's hash cannot always be known. As a setting of its own, it is compared only where it is."""
    name, _, code_hash = str(settings.get("score")).partition("#")
    if name.startswith("python:") and code_hash:
        return settings | {"score": name, "score_hash": code_hash}
    return settings
