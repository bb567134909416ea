"""`evenhand.train`."""

from collections.abc import Sequence
from pathlib import Path

from evenhand.auditing import Grouping, Options
from evenhand.auditing.options import several
from evenhand.corpora import Data, open_table
from evenhand.errors import check_range
from evenhand.finetune.corpus import read_corpus
from evenhand.finetune.settings import Recipe, TrainingRun
from evenhand.lexicons.wordlists import LexiconSource
from evenhand.runtime.extras import require_extra
from evenhand.runtime.files import PathLike


def train(
    data: Data,
    *,
    valid: Data,
    model: PathLike,
    out: PathLike,
    method: str = "reweight",
    epochs: int = 1,
    batch_size: int = 32,
    learning_rate: float | None = None,
    lora: int = 0,
    max_length: int = 512,
    seed: int = 0,
    prompt_field: str | None = None,
    reference_field: str | None = None,
    group_field: str | Sequence[str] = (),
    cluster_field: str | None = None,
    labels: str | None = None,
    words: LexiconSource | Sequence[LexiconSource] = (),
    match: str = "words",
    group: str | Sequence[str] = (),
    drop_unlabelled: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    checkpoint_seconds: float = 120,
) -> TrainingRun:
    """Fine-tune `model` on `data`, audit it on `valid`, and save it in the folder `out`.

    Each argument is the flag of `evenhand train` with the same name. Calling it again with the same
    arguments resumes a run that was stopped, and returns a finished one as it is.
    """
    recipe = Recipe(str(model), method, epochs, batch_size, learning_rate, lora, max_length, seed)
    check_range("--checkpoint-seconds", checkpoint_seconds, 0)
    grouping = Grouping(
        several(group_field), labels, several(words), match, several(group), drop_unlabelled=drop_unlabelled
    )
    options = Options(grouping, prompt_field=prompt_field, reference_field=reference_field, cluster_field=cluster_field)
    require_extra("models", "Training")
    training = read_corpus(open_table(data, encoding=encoding, sheet=sheet), options)
    validation = read_corpus(open_table(valid, name="valid", encoding=encoding, sheet=sheet), options)

    # Only now, so that bad input is reported before PyTorch's slow import.
    from evenhand.finetune.run import run_training
    from evenhand.models.device import choose_hardware

    hardware = choose_hardware(device, precision)
    return run_training(training, validation, recipe, options, hardware, Path(out), checkpoint_seconds)
