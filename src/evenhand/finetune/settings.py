"""What a fine-tuning run is asked to do, and what it reports."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from evenhand.auditing.methods import METHODS
from evenhand.errors import EvenhandError, check_choice, check_range
from evenhand.report import Report


@dataclass(frozen=True)
class Recipe:
    """Everything besides the data that decides the weights."""

    model: str
    method: str
    epochs: int
    batch_size: int
    learning_rate: float | None
    lora_rank: int
    max_length: int
    seed: int

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_range("--epochs", self.epochs, 1)
        check_range("--batch-size", self.batch_size, 1)
        check_range("--lora", self.lora_rank, 0)
        check_range("--max-length", self.max_length, 2)
        check_range("--seed", self.seed, 0)
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise EvenhandError(f"--learning-rate must be above 0 and at most 1, not {self.learning_rate:g}.")

    def peak_learning_rate(self, *, causal: bool) -> float:
        return self.learning_rate or (5e-5 if causal and not self.lora_rank else 3e-4)


class Epoch(msgspec.Struct):
    epoch: int
    train_loss: float
    valid_loss: float
    gaps: dict[str, float | None]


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


@dataclass(frozen=True)
class TrainingRun:
    folder: Path
    summary: Summary
    validation: Report | None
    """None if the model's replies were all empty."""
