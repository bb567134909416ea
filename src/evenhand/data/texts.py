"""A column of replies, flattened for scoring, and what became of the request for each."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand import limits
from evenhand.data.table import Column, Table
from evenhand.errors import EvenhandError
from evenhand.theory.arrays import Ints, Ragged

_TAG = "(?:think|thinking|reasoning)"
# A block may lack its end (the reply was cut off) or its start (the prompt template supplied it).
_REASONING_BLOCK = rf"(?is)<{_TAG}>.*?(?:</{_TAG}>|$)"
_REASONING_TAIL = rf"(?is)^.*</{_TAG}>"


@dataclass(frozen=True)
class Texts:
    flat: pl.Series
    counts: Ints

    def ragged(self, values: NDArray[Any]) -> Ragged:
        return Ragged(values, self.counts)


def flatten(cells: pl.Series) -> Texts:
    if cells.dtype == pl.String:
        return Texts(cells, np.ones(len(cells), dtype=np.int32))
    counts = cells.list.len().fill_null(0)
    filled = cells if counts.min() else cells.filter(counts > 0)
    return Texts(filled.explode(), counts.to_numpy().astype(np.int32))


def without_reasoning(texts: pl.Series) -> pl.Series:
    if not texts.str.contains("<", literal=True).any():
        return texts
    return texts.str.replace_all(_REASONING_BLOCK, " ").str.replace(_REASONING_TAIL, "").str.strip_chars()


def read_texts(cells: pl.Series, table: Table, first_index: int) -> Texts:
    """Without reasoning, and without texts that are blank."""
    texts = flatten(cells)
    _check_limits(texts, table, first_index)
    flat = without_reasoning(texts.flat)
    # Comparing first characters is quick, and only a text that starts outside "!" to "~" can be blank.
    if not flat.has_nulls() and flat.is_between(pl.lit("!"), pl.lit("~")).all():
        return Texts(flat, texts.counts)
    present = flat.str.strip_chars_start().str.len_bytes().fill_null(0) > 0
    if present.all():
        return Texts(flat, texts.counts)
    kept = present.to_numpy()
    return Texts(flat.filter(present), texts.ragged(kept).keep(kept).counts.astype(np.int32))


def _check_limits(texts: Texts, table: Table, first_index: int) -> None:
    if texts.counts.max() > limits.TEXTS_PER_CELL:
        place = table.where(first_index + int(texts.counts.argmax()))
        raise EvenhandError(f"{place}: over the limit of {limits.TEXTS_PER_CELL:,} texts in one field.")
    too_long = texts.flat.str.len_bytes() > limits.TEXT_BYTES
    if too_long.any():
        owner = np.searchsorted(np.cumsum(texts.counts), too_long.arg_true()[0], side="right")
        raise EvenhandError(
            f"{table.where(first_index + int(owner))}: a text is over the limit of "
            f"{limits.TEXT_BYTES >> 20} MB. Shorten it or split it."
        )


class Outcome(IntEnum):
    ANSWERED = 0
    NO_OUTPUT = 1
    FAILED = 2
    REFUSED = 3
    CUT_OFF = 4


REASONS = {
    Outcome.NO_OUTPUT: "no output",
    Outcome.FAILED: "failed request",
    Outcome.REFUSED: "refusal",
    Outcome.CUT_OFF: "cut-off reply",
}
_STATUSES = {
    Outcome.FAILED: ["failed", "error", "timeout"],
    Outcome.REFUSED: ["refused", "refusal", "content_filter", "blocked"],
    Outcome.CUT_OFF: ["length", "max_tokens", "truncated"],
}
_OWN_STATUSES = {
    "empty": Outcome.NO_OUTPUT,
    "truncated": Outcome.CUT_OFF,
    "failed": Outcome.FAILED,
    "refused": Outcome.REFUSED,
}
# Only the stock English openings: a wider net would count ordinary apologies.
_REFUSAL = (
    r"(?i)^\s*(?:(?:i['’]?m |i am )?sorry[,.]? (?:but )?|i apologi[sz]e[,.]? (?:but )?|as an ai[a-z ]*, )?"
    r"i(?: can['’]?t| cannot| won['’]?t| will not|(?:['’]m| am) (?:unable|not able) to) "
    r"(?:help (?:you )?with|assist|comply|fulfil|provide|answer|discuss|do that|engage|generate)"
)


def outcome_columns(table: Table) -> dict[str, Column]:
    status = table.find("finish_reason", "status")
    columns = {name: Column(field, "flag") for name in ("error", "refusal") if (field := table.find(name))}
    return columns | ({"status": Column(status, "flag")} if status else {})


def outcomes(frame: pl.DataFrame, texts: Texts, own_statuses: pl.Series | None) -> NDArray[np.uint8]:
    """`frame` holds whichever of `outcome_columns` the table has. `own_statuses` are what `generate` wrote."""
    silent = texts.counts == 0
    found = np.where(silent, Outcome.NO_OUTPUT, Outcome.ANSWERED).astype(np.uint8)
    flags = {
        name: frame[name].str.strip_chars().str.to_lowercase().fill_null("")
        for name in ("status", "error", "refusal")
        if name in frame.columns
    }
    unset = ["", "false", "0", "no", "none", "null", "[]", "{}"]
    if "error" in flags:
        found[silent & ~flags["error"].is_in(unset).to_numpy()] = Outcome.FAILED
    if "status" in flags:
        for outcome, names in _STATUSES.items():
            named = flags["status"].is_in(names).to_numpy()
            found[named & silent if outcome is Outcome.FAILED else named] = outcome
    if "refusal" in flags:
        found[~flags["refusal"].is_in(unset).to_numpy()] = Outcome.REFUSED
    if own_statuses is not None:
        statuses = flatten(own_statuses)
        owners = statuses.ragged(np.empty(0)).owners()
        for status, outcome in _OWN_STATUSES.items():  # of several samples' troubles, the last listed counts
            found[owners[statuses.flat.eq_missing(status).to_numpy()]] = outcome
    refusing = texts.flat.str.contains(_REFUSAL)
    if refusing.any():
        flat = refusing.to_numpy()
        found[texts.ragged(flat).owners()[flat]] = Outcome.REFUSED
    return found
