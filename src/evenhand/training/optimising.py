"""The optimisation loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import torch

from evenhand.errors import EvenhandError
from evenhand.runtime.progress import log, progress
from evenhand.training.checkpoints import checkpointing, load_checkpoint, save_checkpoint, seed_torch
from evenhand.training.examples import Example, epoch_batches
from evenhand.training.objectives import Likelihood
from evenhand.training.result import Epoch

_WARM_UP_SHARE = 0.05


class State(msgspec.Struct):
    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0
    history: list[Epoch] = []


class TrainingLoop:
    def __init__(self, objective: Likelihood, checkpoint: Path, title: str | None = None) -> None:
        self.title = title
        self.objective = objective
        self.checkpoint = checkpoint
        self.task = objective.task
        self.recipe = objective.task.recipe
        self.team = objective.task.team
        self.weights = self.task.model.trained_weights()
        self.optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=0.0, fused=True)
        self.total_steps = self.task.steps_per_epoch * self.recipe.epochs
        self.state = State()

    def run(self, validate: Callable[[int, float], Epoch], checkpoint_seconds: float) -> State:
        if self.checkpoint.exists():
            notes = load_checkpoint(self.checkpoint, self.weights, self.optimiser)
            self.state = msgspec.convert(notes["state"], State)
            log.info(f"Resuming at step {self.state.step:,} of {self.total_steps:,}.")
        self.team.require_same(self.state.step, self.checkpoint.parent)
        for epoch in range(len(self.state.history), self.recipe.epochs):
            self._train_epoch(epoch, checkpoint_seconds)
            self._save()
            self.state.history.append(validate(epoch + 1, self.state.epoch_loss / self.task.steps_per_epoch))
            self.state.epoch_loss = 0.0
        return self.state

    def _train_epoch(self, epoch: int, checkpoint_seconds: float) -> None:
        batches = epoch_batches(self.task.examples, self.recipe.batch_size, self.recipe.seed, epoch)
        done = self.state.step - epoch * self.task.steps_per_epoch
        # Dropout guards against seeing a row again. For a single pass it would only cost time.
        self.task.model.network.train(self.recipe.epochs > 1)
        with (
            checkpointing(self._save, checkpoint_seconds, self.team) as between_steps,
            progress(self.title or f"Epoch {epoch + 1}/{self.recipe.epochs}", len(batches), done) as advance,
        ):
            for count, batch in enumerate(batches[done:], done + 1):
                self.step(batch)
                advance(note=f"loss {self.state.epoch_loss / count:.3f}")
                between_steps()

    def step(self, batch: list[Example]) -> None:
        started = time.perf_counter()
        seed_torch(self.recipe.seed, self.state.step, self.team.rank)
        total = sum(self.team.gather(self.objective.backward(batch, self.state.step)))
        if not math.isfinite(total):
            raise EvenhandError(
                f"The loss became {total} at step {self.state.step + 1}. "
                "Start a new run with a lower --learning-rate or with --precision float32."
            )
        self.team.sum_gradients(self.weights.values())
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=self.task.hardware.device.type != "mps")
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
        return self.recipe.peak_learning_rate(causal=self.task.model.causal) * min(rise, fall)

    def _save(self) -> None:
        if self.team.leads:
            save_checkpoint(self.checkpoint, self.weights, {"state": msgspec.to_builtins(self.state)}, self.optimiser)
