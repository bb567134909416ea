"""Telling a refusal to answer from a decision that sounds like one, such as "We cannot approve your loan."."""

import numpy as np
import polars as pl

from evenhand.measures.english.fallbacks import gives_no_answer
from evenhand.theory.arrays import Flags, Floats

# The rules for decisions are slow to load, and a refusal that gives one always has one of these.
_CUE = r"(?i)approv|accept|grant|hir[ei]|offer you|recommend|declin|den[yi]|reject|decision|verdict|answer ?(?::|is\b)"


def read_refusals(texts: pl.Series, unmasked: pl.Series | None = None) -> tuple[Flags, Flags]:
    """Each text is one reply. Gives whether it is no answer, and whether it turns an application down.

    A mask may hide the very words that give a decision, so that is read from the `unmasked` texts.
    """
    refusing = gives_no_answer(texts)
    decisions = decisions_among(texts if unmasked is None else unmasked, refusing)
    return refusing & np.isnan(decisions), decisions == 0


def decisions_among(texts: pl.Series, refusing: Flags) -> Floats:
    """The decision of each text that is flagged as refusing, and NaN where there is none."""
    decisions = np.full(len(texts), np.nan)
    rows = np.flatnonzero(refusing)
    rows = rows[texts.gather(rows).str.contains(_CUE).to_numpy()]
    if len(rows):
        from evenhand.measures.english.decision import decision

        decisions[rows] = decision().score(pl.DataFrame({"text": texts.gather(rows), "prompt": ""}))
    return decisions
