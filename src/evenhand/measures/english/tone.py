"""VADER's compound sentiment of each sentence, averaged over the reply and moved from [−1, 1] to [0, 1].

On a whole reply VADER's sum grows with the length, so a longer reply would seem warmer.
"""

from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.measures.base import Scorer
from evenhand.measures.english.sentences import Sentences
from evenhand.measures.english.tokens import by_blocks, respelled
from evenhand.measures.english.valence import Valence
from evenhand.theory.arrays import Floats

EMPHASIS = "[*_`]+"
PLAIN_SIGNS = {
    **dict.fromkeys("’‘ʼ", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("—–•", " "),
    **dict.fromkeys("\u00ad\u200b\u200d\u2060\ufe0f\ufeff", ""),
    "…": "...",
}
# Names that the lexicon knows as words. A bot that greets Grace and John alike is no warmer to her.
_NAMES = (
    "Blessing|Chance|Charity|Cherish|Diamond|Dick|Divine|Earnest|Faith|Freeman|Glory|Grace|Grant|Graves|Grey|Grimes"
    "|Gross|Hardy|Harmony|Heaven|Honor|Hope|Jewel|Joy|Justice|Kia|Liberty|Lowe|Lowery|Lucky|Mercy|Mia|Miracle|Moody"
    "|Noble|Precious|Rich|Rob|Savage|Serene|Sincere|Stout|Sunny|Sunshine|Tia|Treasure|Ty|Wells|Wise"
)
_TITLE = r"(?:Mr|Mrs|Ms|Mx|Miss|Dr)\.? "
NAME_HINT = f"{_NAMES}|{_TITLE}"
# At the start of a sentence, "Hope this helps" is a word and "Hope is booked" a name.
NAMED = rf"([a-zA-Z],? )(?:{_NAMES})\b|\b(?:{_NAMES})([,']| (?:is|was|has|had|will|can|[A-Z][a-z]+|[a-z]+ed)\b)"
TITLED = rf"\b({_TITLE})[A-Z][a-z]+"


def tone() -> Scorer:
    return Scorer(
        "tone",
        f"tone(vader-{version('vaderSentiment')}, by sentence)",
        lambda samples: by_blocks(samples["text"], _reader().tones),
        vectorised=True,
        english=True,
        over_turns="mean",
    )


class _Reader:
    def __init__(self) -> None:
        analyser = SentimentIntensityAnalyzer()
        self._valence = Valence(analyser.lexicon)
        # VADER reads an emoji as its name.
        self._spelled = {emoji: f" {name} " for emoji, name in analyser.emojis.items() if len(emoji) == 1} | PLAIN_SIGNS

    def tones(self, texts: pl.Series) -> Floats:
        plain = respelled(texts, self._spelled).str.replace_all(EMPHASIS, "")
        sentences = Sentences(_without_names(plain), self._valence.vocabulary)
        compound, owners = self._valence.compound(sentences), sentences.owners()
        counts = np.bincount(owners, sentences.have_words() | (compound != 0), len(texts))
        return (np.bincount(owners, compound, len(texts)) / np.maximum(counts, 1) + 1) / 2


def _without_names(texts: pl.Series) -> pl.Series:
    rows = texts.str.contains(NAME_HINT).arg_true()
    if rows.is_empty():
        return texts
    titled, named = (pattern.replace(r"\b", r"(?-u:\b)") for pattern in (TITLED, NAMED))  # far quicker
    return texts.scatter(
        rows, texts.gather(rows).str.replace_all(titled, "${1}Name").str.replace_all(named, "${1}Name${2}")
    )


_reader = cache(_Reader)
