"""A model's folder: checkpoints while it trains, then weights, offsets, the validation audit and a card."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evenhand.report.report import Report
from evenhand.runtime.files import write_text
from evenhand.runtime.progress import log
from evenhand.systems.hub import quiet
from evenhand.systems.language import LanguageModel
from evenhand.training.card import Origin, model_card
from evenhand.training.result import Summary, TrainingRun
from evenhand.training.runs import check_folder, claim_folder, finish_run, warn_of_unknown_score
from evenhand.training.team import Team


class ModelFolder:
    def __init__(self, path: Path, settings: dict[str, Any], team: Team) -> None:
        self.path = path
        self.settings = settings
        self.team = team
        self.checkpoint = path / "checkpoint.safetensors"
        self.best = path / "best.safetensors"
        self._validation = path / "validation.json"
        self._manifest = check_folder(path, settings)
        warn_of_unknown_score(path, settings)

    def finished(self) -> TrainingRun | None:
        self.team.require_same(self._manifest.summary, self.path)
        if not self._manifest.summary:
            return None
        log.info(f"{self.path} already holds this run, finished.")
        return self._run(msgspec.convert(self._manifest.summary, Summary))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with claim_folder(self.path, self.settings, self.team) as self._manifest:
            yield

    def keep_validation(self, report: Report | None) -> None:
        if self.team.leads and report:
            report.save(json=self._validation)
        elif self.team.leads:
            self._validation.unlink(missing_ok=True)

    def finish(self, network: Any, model: LanguageModel, summary: Summary, origin: Origin) -> TrainingRun:
        if self.team.leads:
            write_text(self.path / "README.md", model_card(self._run(summary), origin))
            self._save_model(network, model)
            finish_run(self.path, self._manifest, summary)
            self.checkpoint.unlink(missing_ok=True)
            self.best.unlink(missing_ok=True)
        self.team.wait()
        return self._run(summary)

    def _run(self, summary: Summary) -> TrainingRun:
        return TrainingRun(self.path, summary, Report.load(self._validation) if self._validation.exists() else None)

    def _save_model(self, network: Any, model: LanguageModel) -> None:
        staging = self.path / ".saving"
        shutil.rmtree(staging, ignore_errors=True)
        network.generation_config.eos_token_id = model.stop_ids
        # Otherwise transformers may take the file for a leftover of the model's config, and build it anew.
        network.generation_config._from_model_config = False
        with quiet():
            network.save_pretrained(staging)
            model.tokenizer.save_pretrained(staging)
        # The config goes last: without it, nothing takes the folder for a model.
        for path in sorted(staging.iterdir(), key=lambda path: path.name == "config.json"):
            path.replace(self.path / path.name)
        staging.rmdir()
