"""What a fine-tuning run reports. `Summary` is stored in run.json."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from evenhand.report.report import Report


class Epoch(msgspec.Struct):
    epoch: int
    train_loss: float | None
    """None for a model that was only calibrated."""
    valid_loss: float
    gaps: dict[str, float | None]
    cost: float | None = None
    """What selection minimises: the mean over groups of td + gap / 2."""
    offsets: dict[str, float] = {}


class Summary(msgspec.Struct):
    rows: int
    """Trained on, after down-sampling and the drops below."""
    too_long: int
    unlabelled: int
    steps: int
    seconds: float
    """In training steps alone."""
    hardware: str
    history: list[Epoch]
    kept_epoch: int | None = None
    """None for the last."""

    @property
    def kept(self) -> Epoch:
        return next((epoch for epoch in self.history if epoch.epoch == self.kept_epoch), self.history[-1])


@dataclass(frozen=True)
class TrainingRun:
    """A model that `train` or `calibrate` has saved. `generate` and plain transformers load its `folder`."""

    folder: Path
    summary: Summary
    validation: Report | None
    """None if the model's replies were all empty."""
