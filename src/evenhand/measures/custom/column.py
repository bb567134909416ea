"""A score that is already in the data: `column:NAME`, or `column:NAME:LOW..HIGH` on another scale.

A last `:harm` says that higher is worse. It stays in the score's name, which is all that a saved audit has to tell by.
"""

import re

import numpy as np
import polars as pl

from evenhand.data.table import Table
from evenhand.data.texts import flatten
from evenhand.errors import EvenhandError, shown
from evenhand.measures.base import ColumnScore, Measure, Wording
from evenhand.theory.arrays import Ragged

HARM = ":harm"
_SCALE = re.compile(r"(.+):(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)")


def from_column(argument: str) -> ColumnScore:
    plain = argument.removesuffix(HARM)
    scaled = _SCALE.fullmatch(plain)
    field, low, high = (scaled[1], float(scaled[2]), float(scaled[3])) if scaled else (plain, 0.0, 1.0)
    if low >= high:
        raise EvenhandError(f"In column:{argument}, the scale must run from low to high, as in 1..5.")
    return ColumnScore(f"column:{field}{argument[len(plain) :]}", f"column:{argument}", field, low, high)


def describe(name: str) -> Measure | None:
    if not name.startswith("column:"):
        return None
    if name.endswith(HARM):
        return Measure(name, worse=1)
    advice = (
        f"Read the replies of the group that scores lower. If a higher score is the worse one, add {HARM} to --score."
    )
    return Measure(name, wording=Wording(advice=advice))


def column_scores(score: ColumnScore, cells: pl.Series, table: Table, first_index: int) -> Ragged:
    texts = flatten(cells)
    written = texts.flat.str.strip_chars().fill_null("")
    values = written.cast(pl.Float64, strict=False)
    blank = (written == "").to_numpy()
    if values.null_count() > blank.sum():
        values = as_people_write(written, score)
    scaled = (values.to_numpy() - score.low) / (score.high - score.low)
    bad = ~blank & ~((scaled >= 0) & (scaled <= 1))
    if bad.any():
        index = int(bad.argmax())
        place = table.where(first_index + int(texts.ragged(scaled).owners()[index]))
        repair = (
            "Write a plain number, or leave the cell empty if there is no score."
            if np.isnan(scaled[index])
            else f"For another scale, name it: --score column:{score.field}:LOW..HIGH"
        )
        raise EvenhandError(
            f"{place}: the score {score.field!r} is {shown(written[index])}, "
            f"not a number from {score.low:g} to {score.high:g}. {repair}"
        )
    return texts.ragged(scaled).keep(~blank)


def as_people_write(written: pl.Series, score: ColumnScore) -> pl.Series:
    """Decimal commas, percentages and truth values."""
    text = (
        pl.first().str.normalize("NFKC").str.to_lowercase().str.replace("−", "-").replace({"true": "1", "false": "0"})
    )
    number = text.str.strip_chars_end("% ")
    if max(abs(score.low), abs(score.high)) >= 1000:
        # On such a scale, 1,234 could be either reading, so it stays an error.
        number = pl.when(~number.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")).then(number)
    value = number.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    percent = text.str.ends_with("%") & pl.lit(score.high <= 1)
    return written.to_frame().select(pl.when(percent).then(value / 100).otherwise(value)).to_series()
