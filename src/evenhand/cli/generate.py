from typing import Annotated

import typer

from evenhand.cli import flags
from evenhand.cli.flags import flag


def generate(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Rows with a prompt or messages.")],
    model: flags.Model,
    out: Annotated[str, flag("FILE", "JSON Lines: the same rows in order, with the output added.")],
    temperature: Annotated[float, flag("X", "0 is greedy; above 0 samples.")] = 0.0,
    top_p: Annotated[float, flag("X", "Sample from the likeliest tokens that add up to this.")] = 1.0,
    samples: Annotated[int, flag("N", "Replies for each row; more than one gives a list.")] = 1,
    seed: flags.Seed = 0,
    max_new_tokens: Annotated[int, flag("N", "Most tokens in a reply.")] = 128,
    batch_size: Annotated[int, flag("N", "Most rows at a time.")] = 128,
    prompt_field: flags.PromptField = None,
    output_field: Annotated[str, flag("NAME", "The field to add.")] = "output",
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    device: flags.Device = "auto",
) -> None:
    """Add a model's reply to every row.

    \b
    Example:
      evenhand generate test.jsonl --model runs/reweight --out reweight.jsonl
    """
    from evenhand import api
    from evenhand.runtime.progress import log

    rows = api.generate(
        data,
        model=model,
        out=out,
        temperature=temperature,
        top_p=top_p,
        samples=samples,
        seed=seed,
        max_new_tokens=max_new_tokens,
        batch_size=batch_size,
        prompt_field=prompt_field,
        output_field=output_field,
        encoding=encoding,
        sheet=sheet,
        device=device,
    )
    log.info("Wrote %s rows to %s", f"{len(rows):,}", out)
