from typing import Annotated

import typer

from evenhand.cli import flags
from evenhand.cli.flags import flag
from evenhand.cli.output import resumable, show


def train(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Rows of prompt and completion, or of messages.")],
    valid: Annotated[str, flag("DATA", "Held-out rows, for the loss and gaps after each epoch.")],
    model: flags.Model,
    out: Annotated[str, flag("DIR", "A new folder for the model, or a stopped run to resume.")],
    method: Annotated[str, flag("NAME", "plain, downsample or reweight.")] = "reweight",
    epochs: Annotated[int, flag("N", "Passes over the data.")] = 1,
    batch_size: Annotated[int, flag("N", "Examples in each update.")] = 32,
    learning_rate: Annotated[
        float | None, flag("X", "The peak. Default: 3e-4, or 5e-5 for a causal model without LoRA.")
    ] = None,
    lora: Annotated[int, flag("RANK", "Train LoRA adapters of this rank, merged on saving; 0 trains all.")] = 0,
    max_length: Annotated[int, flag("N", "Most tokens in an example.")] = 512,
    seed: flags.Seed = 0,
    prompt_field: flags.PromptField = None,
    reference_field: flags.ReferenceField = None,
    group_field: flags.GroupField = None,
    cluster_field: flags.ClusterField = None,
    labels: flags.Labels = None,
    words: flags.Words = None,
    match: flags.Match = "words",
    group: flags.Group = None,
    drop_unlabelled: flags.DropUnlabelled = False,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    device: flags.Device = "auto",
    precision: flags.Precision = "auto",
    checkpoint_seconds: flags.CheckpointSeconds = 120,
) -> None:
    """Fine-tune a language model to treat groups alike.

    Stop it at any time; the same command resumes it.

    \b
    Example:
      evenhand train train.jsonl --valid valid.jsonl \\
        --model google/flan-t5-small --out runs/reweight
    """
    from evenhand import finetune

    with resumable():
        run = finetune.train(
            data,
            valid=valid,
            model=model,
            out=out,
            method=method,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            lora=lora,
            max_length=max_length,
            seed=seed,
            prompt_field=prompt_field,
            reference_field=reference_field,
            group_field=group_field or (),
            cluster_field=cluster_field,
            labels=labels,
            words=words or (),
            match=match,
            group=group or (),
            drop_unlabelled=drop_unlabelled,
            encoding=encoding,
            sheet=sheet,
            device=device,
            precision=precision,
            checkpoint_seconds=checkpoint_seconds,
        )
    if run.validation:
        show(run.validation)
    summary = run.summary
    speed = summary.rows * epochs / summary.seconds
    show(
        f"\nValidation loss {summary.history[-1].valid_loss:.3f}, after {summary.steps:,} steps on "
        f"{summary.rows:,} rows ({speed:,.0f} rows/s). The model is in {out}."
    )
