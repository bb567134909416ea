"""Fine-tuning a Hugging Face language model towards the balanced goal."""

from evenhand.finetune.entry import train
from evenhand.finetune.settings import TrainingRun

__all__ = ["TrainingRun", "train"]
