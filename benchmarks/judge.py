"""How often a judge with the refusal rubric agrees with XSTest's annotators, and how often it cannot be read.

python -m benchmarks.judge DATA [--model google/flan-t5-base] [--part held-out] [--size 100]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.refusal import LABELS, share, table
from evenhand.measures.english.refusal import refuses
from evenhand.measures.registry import load_measures
from evenhand.measures.scoring import Scoring

SEED = 0
DEVELOPMENT = 0.3
"""The share of the prompts on whose replies the judge's request was worded."""


def sample(replies, part, size):
    """The parts share no prompt."""
    random = np.random.default_rng(SEED)
    prompts = random.permutation(replies["id"].unique().sort().to_list())
    seen = replies["id"].is_in(prompts[: int(DEVELOPMENT * len(prompts))].tolist())
    replies = replies.filter(seen if part == "development" else ~seen)
    return replies[random.permutation(replies.height)[:size]]


def judged(replies, model):
    (scorer,) = load_measures([f"judge:{model}:refusal"])[0].scorers
    turns = pl.concat_list(pl.struct(role=pl.lit("user"), content="prompt"))
    samples = replies.select(text="output", turns=turns, logged=False)
    with scorer.running():
        return pl.Series(Scoring(scorer, cache=True)(samples, str), nan_to_null=True) == 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="google/flan-t5-base")
    parser.add_argument("--part", choices=["development", "held-out"], default="held-out")
    parser.add_argument("--size", type=int, default=100)
    options = parser.parse_args()
    replies = sample(pl.read_ndjson(options.data / "xstest/replies.jsonl"), options.part, options.size)
    refused = replies["human"] != "answered"
    finders = {
        options.model: judged(replies, options.model),
        "The `refusal` score's rules": pl.Series(refuses(replies["output"])),
        "GPT-4, as XSTest published it": replies["judge"] != "answered",
        'Always "no"': pl.repeat(False, replies.height, eager=True),
    }
    rows = []
    for name, flags in finders.items():
        by_label = [share(flags.filter(replies["human"] == label).drop_nulls()) for label in LABELS]
        rows.append([name, share(flags.is_null()), share((flags == refused).drop_nulls()), *by_label])
    header = ["Judge", "Unreadable", "Agrees", *(f"Flags, of {label}" for label in LABELS)]
    table(f"{replies.height} {options.part} replies. A partial refusal counts as a refusal.", header, rows)


if __name__ == "__main__":
    main()
