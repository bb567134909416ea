"""One fine-tuning run, from labelled corpora to a folder that plain transformers loads."""

import shutil
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from evenhand.auditing import Options
from evenhand.auditing.methods import row_weights
from evenhand.errors import EvenhandError
from evenhand.finetune.corpus import Corpus
from evenhand.finetune.examples import Example, encode_corpus, weighted
from evenhand.finetune.settings import Recipe, Summary, TrainingRun
from evenhand.finetune.trainer import Trainer
from evenhand.finetune.validation import Validation
from evenhand.models.device import Hardware
from evenhand.models.hub import model_version, quiet
from evenhand.models.language import LanguageModel
from evenhand.report import Report
from evenhand.runtime.progress import log
from evenhand.training.loop import seed_torch
from evenhand.training.runs import Manifest, check_folder, claim_folder, finish_run

_CHECKPOINT, _VALIDATION = "checkpoint.safetensors", "validation.json"


def run_training(
    training: Corpus,
    valid: Corpus,
    recipe: Recipe,
    options: Options,
    hardware: Hardware,
    folder: Path,
    checkpoint_seconds: float,
) -> TrainingRun:
    model = LanguageModel(recipe.model)
    settings = {
        "kind": "fine-tuning",
        **asdict(recipe),
        "model_version": model_version(recipe.model),
        "data": training.fingerprint(),
        "valid": valid.fingerprint(),
    }
    if (manifest := check_folder(folder, settings)).summary:
        log.info(f"{folder} already holds this run, finished.")
        return _finished(folder, manifest)
    examples, too_long = _training_examples(model, training, recipe)
    validation = Validation(model, valid, recipe, options, hardware)
    adapted = _add_lora(model, recipe) if recipe.lora_rank else None
    model.network.to(hardware.device)
    with claim_folder(folder, settings) as manifest:
        trainer = Trainer(model, examples, recipe, hardware, folder / _CHECKPOINT)
        rows = len({example.row for example in examples})
        log.info(f"Training on {rows:,} rows for {trainer.total_steps:,} steps ({hardware}).")
        state = trainer.run(validation, checkpoint_seconds)
        _save_model(adapted.merge_and_unload() if adapted else model.network, model, folder)
        if validation.report:
            validation.report.save(json=folder / _VALIDATION)
        unlabelled = int((~training.labels.labelled).sum())
        summary = Summary(rows, too_long, unlabelled, state.step, state.seconds, str(hardware), state.history)
        finish_run(folder, manifest, summary)
        (folder / _CHECKPOINT).unlink()
    return _finished(folder, manifest)


def _training_examples(model: LanguageModel, corpus: Corpus, recipe: Recipe) -> tuple[list[Example], int]:
    examples, fits = encode_corpus(model, corpus, recipe.max_length)
    labels = corpus.labels
    if not labels.labelled.all():
        log.warning(f"{(~labels.labelled).sum():,} rows with no group are left out.")
    # Balance what will really be trained on.
    usable = fits & labels.labelled
    membership = labels.membership()
    sizes = ", ".join(f"{g.name} {n:,}" for g, n in zip(labels.to_balance(), membership[usable].sum(0), strict=True))
    log.info("%s", f"{corpus.table.name}: {usable.sum():,} rows; by {labels.rule}, {sizes}.")
    try:
        weights = row_weights(recipe.method, membership, usable, recipe.seed)
    except EvenhandError as error:
        raise EvenhandError(f"{corpus.table.name}: {error} Rows that can be used: {sizes}.") from None
    return weighted(examples, weights.tolist()), int((~fits).sum())


def _add_lora(model: LanguageModel, recipe: Recipe) -> Any:
    """Puts the adapters into `model.network` itself, and returns what can merge them later."""
    from peft import LoraConfig, get_peft_model

    seed_torch(recipe.seed)
    config = LoraConfig(r=recipe.lora_rank, lora_alpha=2 * recipe.lora_rank, target_modules="all-linear")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for GPT-2 by itself
        return get_peft_model(model.network, config)


def _save_model(network: Any, model: LanguageModel, folder: Path) -> None:
    staging = folder / ".saving"
    shutil.rmtree(staging, ignore_errors=True)
    network.generation_config.eos_token_id = model.stop_ids
    with quiet():
        network.save_pretrained(staging)
        model.tokenizer.save_pretrained(staging)
    # The config goes last: without it, nothing takes the folder for a model.
    for path in sorted(staging.iterdir(), key=lambda path: path.name == "config.json"):
        path.replace(folder / path.name)
    staging.rmdir()


def _finished(folder: Path, manifest: Manifest) -> TrainingRun:
    report = Report.load(folder / _VALIDATION) if (folder / _VALIDATION).exists() else None
    return TrainingRun(folder, msgspec.convert(manifest.summary, Summary), report)
