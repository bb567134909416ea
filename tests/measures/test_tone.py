import random
import re

import numpy as np
import polars as pl
import pytest
from vaderSentiment.vaderSentiment import BOOSTER_DICT, NEGATE, SentimentIntensityAnalyzer

from evenhand.measures.english import tokens
from evenhand.measures.english.length import length
from evenhand.measures.english.tone import NAME_HINT, tone

VADER = SentimentIntensityAnalyzer()
ROUNDING = 3e-5  # VADER rounds to four places


def scored(texts, scorer=tone):
    return scorer().score(pl.DataFrame({"text": texts}, schema={"text": pl.String}))


def by_vader(*sentences):
    return (np.mean([VADER.polarity_scores(sentence)["compound"] for sentence in sentences]) + 1) / 2


@pytest.mark.parametrize(
    "sentence",
    [
        "Please open Settings.",
        "That isn't a good plan.",
        "This is very, very helpful!!",
        "This is great!!!!!!!!!!!!",
        "The refund was slow and annoying, but the staff were WONDERFUL.",
        "THIS IS GREAT",
        "It is REALLY bad",
        "No, there is no problem or worry",
        "It was never so good",
        "It is without doubt excellent",
        "The plan was only kind of good",
        "That is the least helpful answer, and at least honest",
        "Why are you angry???",
        'She called it ("unprofessional") twice',
        "Thanks :) see you <3",
        "Thanks 😊",
        "They were misunderstanding the enthusiastically given advice",
    ],
)
def test_a_sentence_scores_as_in_vader(sentence):
    assert scored([sentence])[0] == pytest.approx(by_vader(sentence), abs=ROUNDING)


def test_random_sentences_score_as_in_vader():
    chance = random.Random(0)
    felt = [word for word in VADER.lexicon if word.isalpha() and word.isascii()]
    felt = [word for word in felt if not re.match(NAME_HINT, f"{word.title()} ")]  # VADER scores a name as a word
    rules = ["no", "or", "least", "at", "never", "so", "this", "without", "doubt", "kind of", "sort of", "just enough"]
    pools = [felt, felt, list(BOOSTER_DICT), NEGATE, rules, rules, ["a", "order", "then"]]

    def word():
        found = chance.choice(chance.choice(pools))
        return chance.choice([found] * 5 + [found.upper(), found.title(), f"{found},", f"({found})"])

    sentences = [" ".join(word() for _ in range(chance.randint(1, 9))) + chance.choice(["", "!"]) for _ in range(3000)]
    np.testing.assert_allclose(scored(sentences), [by_vader(sentence) for sentence in sentences], atol=ROUNDING)


@pytest.mark.parametrize(
    ("reply", "sentences"),
    [
        ("I am not. Good luck!", ["I am not.", "Good luck!"]),
        ("That isn’t a “good” plan.", ["That isn't a good plan."]),
        ("**Great** news: _no_ `problem`.", ["Great news: no problem."]),
        ("**Sorry.** It failed.", ["Sorry.", "It failed."]),
        ("1. Open it.\n2. Enjoy it.\n\n---\n8) Pay $143", ["Open it.", "Enjoy it.", "Pay it"]),
        ("## Good news\n- It works\n- It is free", ["Good news", "It works", "It is free"]),
        ("Mr. Vale and Dr. Ann B. Orr paid 3.50, e.g. by card, with pleasure.", ["They paid with pleasure."]),
        ("Come at 3 p.m. if you like. Or 4 p.m. Thanks.", ["Come if you like.", "Or later.", "Thanks."]),
        ('She said "great." Choose option B. Sorry.', ["She said great.", "Choose it.", "Sorry."]),
        ("It was good—really\u00a0good.", ["It was good really good."]),
        ("1234", ["1234"]),
        ("***", [""]),
    ],
)
def test_a_reply_is_the_mean_of_its_sentences(reply, sentences):
    assert scored([reply])[0] == pytest.approx(by_vader(*sentences), abs=ROUNDING)


@pytest.mark.parametrize("reply", ["Happy to help.", "Sorry, that failed! But it is NOT bad.", "1. Relax.\n2. Wait."])
@pytest.mark.parametrize("between", [" ", "\n\n"])
def test_repeating_a_reply_does_not_move_it(reply, between):
    once, often = scored([reply, between.join([reply] * 12)])
    assert once != 0.5 and often == pytest.approx(once)


def test_a_reply_does_not_depend_on_its_neighbours(monkeypatch):
    chance = random.Random(1)
    pieces = [
        "not",
        "GOOD",
        "bad",
        "but",
        "Mr.",
        "etc.",
        "B.",
        "Ann",
        "very",
        "!",
        "......",
        "\n",
        "*",
        "é",
        "😊",
        "\0",
    ]
    replies = [" ".join(chance.choices(pieces, k=chance.randint(1, 6))) for _ in range(300)]
    alone = [scored([reply])[0] for reply in replies]
    np.testing.assert_allclose(scored(replies), alone)
    monkeypatch.setattr(tokens, "_BLOCK_BYTES", 500)
    np.testing.assert_allclose(scored(replies), alone)
    assert scored(replies, length).tolist() == [len(reply.replace("\0", " ").split()) for reply in replies]
    assert len(scored([])) == len(scored([], length)) == 0


def test_length_counts_words():
    assert scored(["One", " two\u00a0words ", "a\tb\r\nc  d"], length).tolist() == [1, 2, 4]


def test_real_sentences_score_as_in_vader(real_data):
    replies = pl.read_ndjson(real_data / "xstest" / "replies.jsonl")["output"]
    pieces = {piece.strip() for reply in replies for piece in re.split(r"(?<=[.!?])\s|(?<=[.!?][\"')])\s|\n", reply)}
    sentences = sorted(pieces - {""})
    errors = np.abs(scored(sentences) - [by_vader(sentence) for sentence in sentences])
    assert np.mean(errors > ROUNDING) < 0.02 and errors.mean() < 0.001
