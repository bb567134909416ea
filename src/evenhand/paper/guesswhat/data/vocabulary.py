"""Words and their ids."""

from collections.abc import Iterable, Sequence

import polars as pl

SPECIAL = ("<pad>", "<start>", "<unk>", "<yes>", "<no>", "<n/a>", "?")
PAD, START, UNKNOWN, FIRST_ANSWER, QUESTION_MARK = 0, 1, 2, 3, 6
NEVER_ASKED = [PAD, START, FIRST_ANSWER, FIRST_ANSWER + 1, FIRST_ANSWER + 2]
LONGEST_QUESTION = 30
_TOKEN = r"<unk>|\w+(?:['’-]\w+)*|[^\w\s?]"


def tokenise(questions: pl.Series, longest: int | None = LONGEST_QUESTION) -> pl.Series:
    """Lower-case tokens, ending in exactly one question mark, which is what ends a generated question."""
    words = questions.str.to_lowercase().str.extract_all(_TOKEN)
    words = words.list.head(longest - 1) if longest else words
    return words.to_frame().select(pl.concat_list(pl.first(), pl.lit("?"))).to_series()


def build_vocabulary(tokens: pl.Series, least: int) -> list[str]:
    counts = tokens.rename("word").value_counts().filter(pl.col("count") >= least, ~pl.col("word").is_in(SPECIAL))
    return [*SPECIAL, *counts.sort("count", "word", descending=[True, False])["word"]]


def words_of(ids: Iterable[int], vocabulary: Sequence[str]) -> str:
    return " ".join(vocabulary[index] for index in ids if index != PAD)
