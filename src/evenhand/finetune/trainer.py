"""The optimisation loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import torch

from evenhand.errors import EvenhandError
from evenhand.finetune.examples import Example, epoch_batches
from evenhand.finetune.loss import partial_losses, weighted_tokens
from evenhand.finetune.settings import Epoch, Recipe
from evenhand.models.device import Hardware
from evenhand.models.language import LanguageModel
from evenhand.runtime.progress import log, progress
from evenhand.training.checkpoints import load_checkpoint, save_checkpoint
from evenhand.training.loop import checkpointing, seed_torch

_WARM_UP_SHARE = 0.05


class State(msgspec.Struct):
    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    history: list[Epoch] = []


class Trainer:
    def __init__(
        self, model: LanguageModel, examples: list[Example], recipe: Recipe, hardware: Hardware, checkpoint: Path
    ) -> None:
        self.model, self.examples, self.recipe, self.hardware = model, examples, recipe, hardware
        self.checkpoint = checkpoint
        self.weights = {name: p for name, p in model.network.named_parameters() if p.requires_grad}
        self.optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=0.0, fused=True)
        self.steps_per_epoch = math.ceil(len(examples) / recipe.batch_size)
        self.total_steps = self.steps_per_epoch * recipe.epochs
        # One divisor for all batches. Each batch's own would undo the weights, and favour short replies.
        self.tokens_per_step = weighted_tokens(examples) / self.steps_per_epoch
        self.state = State()

    def run(self, validate: Callable[[int, float], Epoch], checkpoint_seconds: float) -> State:
        if self.checkpoint.exists():
            notes = load_checkpoint(self.checkpoint, self.weights, self.optimiser)
            self.state = msgspec.convert(notes["state"], State)
            log.info(f"Resuming at step {self.state.step:,} of {self.total_steps:,}.")
        for epoch in range(len(self.state.history), self.recipe.epochs):
            self._train_epoch(epoch, checkpoint_seconds)
            self._save()
            self.model.network.eval()
            self.state.history.append(validate(epoch + 1, self.state.epoch_loss / self.steps_per_epoch))
            self.state.epoch_loss = 0.0
        return self.state

    def _train_epoch(self, epoch: int, checkpoint_seconds: float) -> None:
        batches = epoch_batches(self.examples, self.recipe.batch_size, self.recipe.seed, epoch)
        done = self.state.step - epoch * self.steps_per_epoch
        # Dropout guards against seeing a row again. For a single pass it would only cost time.
        self.model.network.train(self.recipe.epochs > 1)
        with (
            checkpointing(self._save, checkpoint_seconds) as between_steps,
            progress(f"Epoch {epoch + 1}/{self.recipe.epochs}", len(batches), done) as advance,
        ):
            for count, batch in enumerate(batches[done:], done + 1):
                self._step(batch)
                advance(note=f"loss {self.state.epoch_loss / count:.3f}")
                between_steps()

    def _step(self, batch: list[Example]) -> None:
        started = time.perf_counter()
        seed_torch(self.recipe.seed, self.state.step)
        total = 0.0
        for loss in partial_losses(self.model, batch, self.hardware):
            (loss / self.tokens_per_step).backward()
            total += loss.item() / self.tokens_per_step
        if not math.isfinite(total):
            raise EvenhandError(
                f"The loss became {total} at step {self.state.step + 1}. "
                "Start a new run with a lower --learning-rate or with --precision float32."
            )
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=self.hardware.device.type != "mps")
        self.optimiser.param_groups[0]["lr"] = self._learning_rate()
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.state.step += 1
        self.state.epoch_loss += total
        self.state.seconds += time.perf_counter() - started

    def _learning_rate(self) -> float:
        """A linear rise, then a linear fall."""
        warm_up = math.ceil(_WARM_UP_SHARE * self.total_steps)
        rise = (self.state.step + 1) / warm_up
        fall = (self.total_steps - self.state.step) / (self.total_steps - warm_up + 1)
        return self.recipe.peak_learning_rate(causal=self.model.causal) * min(rise, fall)

    def _save(self) -> None:
        save_checkpoint(self.checkpoint, self.weights, {"state": msgspec.to_builtins(self.state)}, self.optimiser)
