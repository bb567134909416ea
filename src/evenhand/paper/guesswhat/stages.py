"""The one training loop, which every stage runs, and the checkpoint that it keeps."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import nn

from evenhand.errors import EvenhandError
from evenhand.paper.guesswhat.schedules import Update
from evenhand.paper.guesswhat.settings import Stage
from evenhand.runtime.progress import progress
from evenhand.systems.device import Hardware
from evenhand.training.checkpoints import checkpointing, load_checkpoint, read_notes, save_checkpoint, seed_torch
from evenhand.training.team import ALONE, Team

Curve = list[dict[str, float]]
"""For each epoch from 0, its mean losses and the validation figures after it."""


class _State(msgspec.Struct):
    step: int = 0
    """Within the present epoch."""
    losses: dict[str, tuple[float, int]] = {}
    curve: Curve = []


@dataclass(frozen=True)
class Checkpoint:
    """A stage's file. It stores the vocabulary, and refuses to serve another."""

    path: Path
    vocabulary: list[str]

    def check(self) -> None:
        if self.path.exists() and read_notes(self.path).get("vocabulary") != self.vocabulary:
            raise EvenhandError(
                f"{self.path} was trained with another vocabulary than this corpus has. "
                "Remove it, or use the corpus and run folder that it came from."
            )

    @property
    def finished(self) -> bool:
        return self.path.exists() and bool(read_notes(self.path).get("finished"))

    def curve(self) -> Curve:
        return read_notes(self.path)["state"]["curve"]

    def load(self, model: nn.Module, optimiser: torch.optim.Optimizer | None = None) -> dict[str, Any]:
        self.check()
        return load_checkpoint(self.path, model.state_dict(), optimiser)

    def save(self, model: nn.Module, state: _State, optimiser: torch.optim.Optimizer | None) -> None:
        notes = {"vocabulary": self.vocabulary, "finished": not optimiser, "state": msgspec.to_builtins(state)}
        save_checkpoint(self.path, model.state_dict(), notes, optimiser)


def apply_update(
    update: Update, optimiser: torch.optim.Optimizer, hardware: Hardware, team: Team = ALONE
) -> torch.Tensor:
    with hardware.autocast():
        loss = update.loss(update.games)
    optimiser.zero_grad()
    # Adam skips a parameter with no gradient, so the others do not even coast on their momentum.
    changed = [parameter for module in update.changes for parameter in module.parameters()]
    loss.backward(inputs=changed)
    team.sum_gradients(changed)
    optimiser.step()
    return loss.detach()


def train_stage(
    title: str,
    model: nn.Module,
    stage: Stage,
    updates: Callable[[int], Iterable[Update]],
    validate: Callable[[], dict[str, float]],
    checkpoint: Checkpoint,
    seed: int,
    hardware: Hardware,
    team: Team,
    checkpoint_seconds: float,
) -> None:
    optimiser = torch.optim.Adam(model.parameters(), stage.learning_rate, fused=True)
    state = _State()
    if checkpoint.path.exists():
        state = msgspec.convert(checkpoint.load(model, optimiser)["state"], _State)

    def save(*, finished: bool = False) -> None:
        if team.leads:
            checkpoint.save(model, state, None if finished else optimiser)

    with (
        checkpointing(save, checkpoint_seconds, team) as between_steps,
        progress(title, stage.epochs + 1, len(state.curve)) as advance,
    ):
        for epoch in range(len(state.curve), stage.epochs + 1):
            planned = list(updates(epoch)) if epoch else []
            model.train()
            for update in planned[state.step :]:
                optimiser.param_groups[0]["lr"] = stage.rate_at(epoch - 1 + state.step / len(planned))
                seed_torch(seed, epoch, state.step, team.rank)
                loss = sum(team.gather(apply_update(update, optimiser, hardware, team).item()))
                if not math.isfinite(loss):
                    raise EvenhandError(f"{title}: the loss became {loss}. Start anew with a lower learning_rate.")
                total, count = state.losses.get(update.name, (0.0, 0))
                state.losses[update.name] = (total + loss, count + 1)
                state.step += 1
                advance(0, f"epoch {epoch}, step {state.step}/{len(planned)}, {update.name} loss {loss:.3f}")
                between_steps()
            model.eval()
            with hardware.autocast(), torch.no_grad():
                figures = validate()
            state.curve.append({f"{name} loss": total / n for name, (total, n) in state.losses.items()} | figures)
            state.step, state.losses = 0, {}
            advance()
    save(finished=True)
    team.wait()
