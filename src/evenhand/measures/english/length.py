"""A reply's number of words."""

import numpy as np
import polars as pl

from evenhand.measures.base import ENGLISH, Scorer
from evenhand.measures.english.tokens import by_blocks, count_tokens, respelled
from evenhand.theory.arrays import Floats


def length() -> Scorer:
    """Unlike other scores it is not scaled to [0, 1]: the audit divides it by the overall mean."""
    return Scorer(
        "length",
        "length(words)",
        lambda samples: by_blocks(samples["text"], _words),
        vectorised=True,
        language=ENGLISH,
        over_turns="mean",
    )


def _words(texts: pl.Series) -> Floats:
    return count_tokens(respelled(texts, {})).astype(np.float64)
