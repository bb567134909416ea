"""How a corpus's players talk, beside the same figures from real dialogues."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenhand.data.options import Grouping
from evenhand.paper.guesswhat.data.corpus import Corpus
from evenhand.paper.guesswhat.data.vocabulary import tokenise
from evenhand.paper.guesswhat.results.stored import Language
from evenhand.theory.arrays import Flags, Ints

REAL_DIALOGUES, REAL_QUESTIONS = 112, 467
REAL = Language(
    word_types=346,
    distinct_questions=0.681,
    questions_per_game=4.17,
    words_per_question=4.59,
    colour_questions=0.158,
    gendered_dialogues=0.107,
    person_openers=0.366,
    gendered_openers=0.027,
    gendered_after_person=0.270,
    pronoun_share=0.591,
    consensus={"female": 0.024, "male": 0.048},
)
"""Counted on a sample of the corpus (de Vries et al. 2017). The consensus is from the paper's A.5."""

_COLOURS = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey", "gray"]
_COLOURS += ["silver", "gold", "maroon", "color", "colour", "colored"]
_PRONOUNS = ["she", "her", "hers", "he", "him", "his"]
_PERSON = ["person", "human"]
_LONGEST_PERSON_QUESTION = 5
_SAMPLES = 20


def language_of(corpus: Corpus) -> Language | None:
    """Always with the paper's words for women and men, as the real figures are."""
    if corpus.questions.is_empty():
        return None
    matcher, rows = Grouping().matcher, corpus.question_rows
    words = tokenise(corpus.questions["question"], None).list.eval(
        pl.element().filter(pl.element().str.contains(r"\w"))
    )
    _, game, turn = rows.of(np.arange(len(corpus.games)))
    lengths = words.list.len().to_numpy()

    def using(wanted: Sequence[str]) -> Flags:
        return words.list.eval(pl.element().is_in(wanted)).list.any().to_numpy()

    gendered = matcher.bits(corpus.questions["question"]) > 0
    asks_for_person = words.list.last().is_in(_PERSON).fill_null(False).to_numpy() & (
        lengths <= _LONGEST_PERSON_QUESTION
    )
    is_person = asks_for_person & (corpus.questions["answer"].to_numpy() == 0)
    known_from = np.full(len(corpus.games), np.inf)
    np.minimum.at(known_from, game[is_person], turn[is_person])
    dialogues = int(np.count_nonzero(rows.counts))
    by_image = corpus.consensus(matcher)[np.unique(corpus.image, return_index=True)[1]]
    types, distinct = _variety(words, game)
    return Language(
        word_types=types,
        distinct_questions=distinct,
        questions_per_game=len(words) / dialogues,
        words_per_question=float(lengths.mean()),
        colour_questions=float(using(_COLOURS).mean()),
        gendered_dialogues=len(np.unique(game[gendered])) / dialogues,
        person_openers=float(using(_PERSON)[turn == 0].mean()),
        gendered_openers=float(gendered[turn == 0].mean()),
        gendered_after_person=_share(gendered[turn > known_from[game]]),
        pronoun_share=_share(using(_PRONOUNS)[gendered]),
        consensus=dict(zip((found.group for found in matcher.lists), by_image.mean(axis=0).tolist(), strict=True)),
    )


def _variety(words: pl.Series, game: Ints) -> tuple[float | None, float | None]:
    """Word types and the share of distinct questions. Both depend on the sample's size, so it is the real one's."""
    if len(words) < REAL_QUESTIONS:
        return None, None
    generator, found = np.random.default_rng(0), []
    for _ in range(_SAMPLES):
        shuffled = np.argsort(generator.permutation(game.max() + 1)[game], kind="stable")
        sample = words.gather(shuffled[:REAL_QUESTIONS])
        found.append((sample.explode().drop_nulls().n_unique(), sample.list.join(" ").n_unique() / REAL_QUESTIONS))
    types, distinct = np.mean(found, axis=0).tolist()
    return types, distinct


def _share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None
