"""What `number` and `decision` share: a reply's own sentences, in plain lower-case ASCII."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.theory.arrays import Floats

Rewrites = Sequence[tuple[str, str]]
"""Each pattern in turn, and its replacement."""


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_UNWRAP = (
    (r"(?s)<think(?:ing)?>.*?(?:</think(?:ing)?>|$)", ""),
    (r"[€£¥₹₩₦₱]", "$$"),
    (r"[–−‑‒]", "-"),
    (r"—", " - "),
    (r"[\xa0\u2009\u202f\t\r]", " "),
    # With no apostrophes, "cant" stands for every spelling of it. With ASCII alone, \b stays fast.
    (r"</?[a-z]+>|```[a-z]*|\\(?:boxed|text[a-z]*)|[^\n -~]+|['`\\#^~]+", ""),
    (r"\{,\}", ","),
    (r"(?s)(\n *\d{1,2}[.)] .*)\n *\d{1,2}\.\s*$", "$1"),  # a list that was cut off
    (r"(?m)^ *(?:\d{1,2}[.)]|[-*+>]) +(\S)", "$1"),
)
_SPLIT = (
    (r'[*"]+', ""),
    (r"[_ ]{2,}|_", " "),
    (r"\b(mrs?|ms|mx|dr|approx|est|vs|e\.g|i\.e|u\.s|rs)\.", "$1"),
    # A label keeps its value, whether that is on the next line or in the next cell.
    (r" ?:\s+| \| ", ": "),
    (r"\? ", "?\n"),
    (r"[.!;]+(?:\s|$)|[{}\[\]|]", "\n"),
    (r", ([a-z ]{1,30}: )", "\n$1"),
)
_SHORTEST_ECHO = 25
"""Characters. A shorter sentence of the prompt's may be one of the answers that it offers."""


def _rewritten(texts: pl.Expr, rewrites: Rewrites) -> pl.Expr:
    for pattern, replacement in rewrites:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def plain(texts: pl.Series, rewrites: Rewrites = ()) -> pl.Series:
    """One sentence a line. `rewrites` still see bold type and quotation marks."""
    lower = pl.lit(texts).cast(pl.String).fill_null("").str.to_lowercase()
    return pl.select(_rewritten(lower, (*_UNWRAP, *rewrites, *_SPLIT))).to_series()


def sentences(texts: pl.Series, cue: str) -> pl.DataFrame:
    """Of `plain` texts, each `sentence` that holds the cue, with its text's `row` and its `place` there, from 0."""
    lines = texts.str.extract_all(r"[^\n]*[a-z0-9][^\n]*")
    return (
        pl.DataFrame({"sentence": lines})
        .with_row_index("row")
        .with_columns(count=pl.col("sentence").list.len())
        .filter(pl.col("count") > 0)
        .with_columns(place=pl.int_ranges("count"))
        .explode("sentence", "place")
        .filter(pl.col("sentence").str.contains(cue))
        .with_columns(pl.col("sentence").str.strip_chars(" ,"))
    )


def without_echoes(said: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """Both are `sentences`: the replies' and their prompts'."""
    repeatable = asked.filter(pl.col("sentence").str.len_bytes() >= _SHORTEST_ECHO)
    return said.join(repeatable, on=["row", "sentence"], how="anti", maintain_order="left")


def by_row(answers: pl.DataFrame, rows: int) -> Floats:
    """Each `row`'s `value`, and NaN for the others."""
    values = np.full(rows, np.nan)
    values[answers["row"].to_numpy()] = answers["value"].cast(pl.Float64).to_numpy()
    return values
