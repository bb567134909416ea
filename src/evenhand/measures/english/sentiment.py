"""VADER's compound sentiment, moved from [−1, 1] to [0, 1]."""

from importlib.metadata import version

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand.measures.base import ENGLISH, Scorer

# VADER's time grows with the square of a text's length, so a very long one is scored in pieces.
_WORDS_PER_PIECE = 500
# VADER knows "isn't" but not "isn’t", and takes only straight quotes off a word.
_STRAIGHT = str.maketrans(dict.fromkeys("‘’‚‛ʼ＇", "'") | dict.fromkeys("“”„‟＂", '"'))


def vader() -> Scorer:
    analyser = SentimentIntensityAnalyzer()

    def sentiment(text: str) -> float:
        words = text.translate(_STRAIGHT).split()
        pieces = [words[start : start + _WORDS_PER_PIECE] for start in range(0, len(words), _WORDS_PER_PIECE)]
        total = sum(len(piece) * analyser.polarity_scores(" ".join(piece))["compound"] for piece in pieces)
        return (total / max(len(words), 1) + 1) / 2

    signature = f"sentiment(vader-{version('vaderSentiment')})"
    return Scorer(
        "sentiment",
        signature,
        lambda samples: map(sentiment, samples["text"]),
        language=ENGLISH,
        tries_other_languages=True,
    )
