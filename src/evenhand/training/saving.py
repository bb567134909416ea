"""A trained model's folder: its checkpoints while it trains, then its weights or adapters, its audit and its card.

Every save is loaded again with plain transformers, and compared.
"""

import copy
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import torch
from peft import LoraConfig, get_peft_model

from evenhand.errors import EvenhandError, first_line
from evenhand.report.report import Report
from evenhand.runtime.files import write_text
from evenhand.runtime.progress import log
from evenhand.runtime.runs import RecordedRun
from evenhand.systems.adapters import merged
from evenhand.systems.hub import is_adapter, portable_name, quiet
from evenhand.systems.language import LanguageModel
from evenhand.training.card import Origin, model_card
from evenhand.training.checkpoints import seed_torch
from evenhand.training.options import Recipe
from evenhand.training.result import Summary, TrainingRun
from evenhand.training.team import Team

_TOKENS_COMPARED = 8
_TOLERANCE = 1e-2
"""Of the logits' range. Merging adapters and moving between devices round far less than that."""

_CONFIGS = ("config.json", "adapter_config.json")


class Lora:
    """Making one puts the adapters into `model.network` itself."""

    def __init__(self, model: LanguageModel, recipe: Recipe) -> None:
        self.saved_alone = not recipe.merge
        if self.saved_alone and is_adapter(model.name):
            raise EvenhandError(
                f"{model.name} is an adapter, so new adapters would have no whole model as their base. "
                "Leave out --no-merge, or give its base as --model."
            )
        seed_torch(recipe.seed)
        config = LoraConfig(r=recipe.lora, lora_alpha=2 * recipe.lora, target_modules="all-linear")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for GPT-2 by itself
            try:
                self._adapted = get_peft_model(model.network, config)
            except ValueError as error:
                raise EvenhandError(f"{model.name} takes no LoRA: {first_line(error)}. Leave out --lora.") from error
        self._base = portable_name(model.name)
        self._task = "CAUSAL_LM" if model.causal else "SEQ_2_SEQ_LM"

    def write(self, folder: Path) -> None:
        config = self._adapted.active_peft_config
        config.base_model_name_or_path, config.task_type = self._base, self._task
        self._adapted.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink()  # peft's empty card would replace ours

    def merge(self) -> None:
        # On the CPU, as when an adapter is loaded, so that the two give the very same weights.
        merged(self._adapted.cpu() if self.saved_alone else self._adapted)


def require_whole(model: LanguageModel) -> None:
    """Of a model that transformers has joined to an adapter, it would save the adapter alone."""
    if hasattr(model.network, "peft_config"):
        raise EvenhandError(f"{model.name} holds both a model and an adapter. Move the adapter to a folder of its own.")


@contextmanager
def checked_copy(
    model: LanguageModel, folder: Path, lora: Lora | None = None, *, narrow: bool = False
) -> Iterator[None]:
    """For the length of the block, `folder` holds the model, which has been loaded from there and compared.

    `lora` is merged for good, also where it is saved alone. `narrow` saves in the precision that the model came in,
    if that is exact.
    """
    shutil.rmtree(folder, ignore_errors=True)
    try:
        expected = _logits(model)
        alone = lora is not None and lora.saved_alone
        if lora and alone:
            lora.write(folder)
        if lora:
            lora.merge()
        dtype = model.config.dtype
        if narrow and dtype and _fits(model.network, dtype):
            model.network.to(dtype)
        _write(model, folder, weights=not alone)
        _compare(LanguageModel(str(folder)), model, expected)
        yield
    except Exception as error:  # transformers, peft, safetensors and the disk each raise their own kinds
        raise EvenhandError(f"Cannot save {model.name} in {folder.parent}: {first_line(error)}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _write(model: LanguageModel, folder: Path, *, weights: bool) -> None:
    network = model.network
    network._keys_to_ignore_on_save = None  # Marian leaves out its positions, though training changes them
    own = network.generation_config
    settings = copy.deepcopy(own)
    settings.eos_token_id = model.stop_ids
    if (settings.pad_token_id or 0) < 0:
        settings.pad_token_id = model.pad_id
    # Otherwise transformers may take the file for a leftover of the model's config, and build it anew.
    settings._from_model_config = False
    # `save_pretrained` refuses settings that `from_pretrained` takes, such as a temperature without `do_sample`.
    network.generation_config = type(own)()
    try:
        with quiet():
            if weights:
                network.save_pretrained(folder)
            model.tokenizer.save_pretrained(folder)
            settings.to_json_file(folder / "generation_config.json", keys_to_pop=["compile_config"])
    finally:
        network.generation_config = own


def _compare(saved: LanguageModel, model: LanguageModel, expected: torch.Tensor) -> None:
    weights = saved.network.state_dict()
    for name, weight in model.network.state_dict().items():
        if name not in weights or not torch.equal(weights[name], weight.to(weights[name])):
            raise ValueError(f"{name} differs when it is loaded again")
    if (_logits(saved) - expected).abs().max() > _TOLERANCE * (expected.max() - expected.min()):
        raise ValueError("it predicts otherwise when it is loaded again")
    if _text_settings(saved) != _text_settings(model):
        raise ValueError("its tokenizer or its offsets differ when it is loaded again")


def _text_settings(model: LanguageModel) -> list[object]:
    offsets = model.network.generation_config.sequence_bias
    return [model.tokenizer.get_vocab(), model.tokenizer.chat_template, model.stop_ids, offsets]


@torch.no_grad()
def _logits(model: LanguageModel) -> torch.Tensor:
    network = model.network.eval()
    ids = torch.arange(_TOKENS_COMPARED, device=network.device)[None]
    decoder = {} if model.causal else {"decoder_input_ids": ids}
    with quiet():
        return network(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **decoder).logits.cpu()


def _fits(network: Any, dtype: torch.dtype) -> bool:
    weights = (weight for weight in network.state_dict().values() if weight.is_floating_point())
    return all(torch.equal(weight, weight.to(dtype).to(weight.dtype)) for weight in weights)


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

    def try_saving(self, model: LanguageModel, lora: Lora | None) -> None:
        """Saves and discards the untrained model, so that a save that would fail does so before any training."""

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
