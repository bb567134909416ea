"""The words that tell groups apart by definition, such as names and pronouns, and so are no finding."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from evenhand import lexicons
from evenhand.engine.differences.words import MASK, STOP, Words, words_in
from evenhand.lexicons.grammar import english
from evenhand.lexicons.pronouns import Pronouns
from evenhand.runtime.settings import read_toml
from evenhand.theory.arrays import Flags, Ints

_BEFORE_NAMES = ("mr", "mrs", "ms", "mx", "miss", "dr", "prof")
_GREETINGS = ("hi", "hello", "hey", "dear")
_CONTRACTIONS = ("", "'s", "'d", "'ll", "'re", "'ve")
_AGREEING_VERBS = ("is", "are", "was", "were", "has", "have", "does", "do")


def mask(words: Words, masked: Collection[str]) -> Flags:
    """The places of pronouns, titles, names, and the words and phrases of `masked`."""
    pronouns = Pronouns()
    always = {*pronouns.forms, *pronouns.titles} - {"miss"}
    return (words.ids == MASK) | places_of_terms(words, {*always, *masked}) | _names(words)


def places_of_terms(words: Words, terms: Collection[str]) -> Flags:
    phrases = [phrase for text in terms if (phrase := [word for word in words_in(text) if word != "."])]
    found = words.places_of(_with_endings({phrase[0] for phrase in phrases if len(phrase) == 1}, _CONTRACTIONS))
    for phrase in phrases:
        if len(phrase) > 1 and phrase[0] in words.vocabulary:
            found[_places_of_phrase(words, phrase)] = True
    return found


def agreeing(words: Words, hidden: Flags) -> Flags:
    """Words whose form a masked neighbour decides: "an Asian" and "a Black", "they are" and "she is"."""
    articles = words.places_of(("a", "an")) & np.roll(hidden, -1)
    return articles | (words.places_of(_AGREEING_VERBS) & np.roll(hidden, 1))


def naming_words(groups: Iterable[str]) -> set[str]:
    """The words in groups' names. A group called "A" or "no" must not hide those words."""
    values = (part.rpartition("=")[2] for group in groups for part in group.split(" × "))
    found = {word for value in values for word in words_in(value) if len(word) > 1 or not word.isascii()}
    return with_plurals(found - english()["not_nouns"])


def with_plurals(words: Collection[str]) -> set[str]:
    """Not of short words, which an "s" makes into others, such as "as"."""
    return {*words, *(f"{word}s" for word in words if len(word) > 2)}


def _with_endings(stems: Iterable[str], endings: Sequence[str] = ("", "'s")) -> set[str]:
    return {stem + ending for stem in stems for ending in endings}


def _places_of_phrase(words: Words, phrase: list[str]) -> list[int]:
    places = np.flatnonzero(words.ids == words.vocabulary[phrase[0]])
    for offset, word in enumerate(phrase[1:], 1):
        forms = [words.vocabulary.get(form, -1) for form in (word, f"{word}'s")]
        places = places[np.isin(words.ids[places + offset], forms)]
    return (places[:, None] + np.arange(len(phrase))).ravel().tolist()


def _names(words: Words) -> Flags:
    """Capitals tell "Grace" from "grace", except at the start of a sentence and in a text that has none."""
    given, wordlike = _given_names()
    listed, plain = words.places_of(_with_endings(given)), words.places_of(_with_endings(given - wordlike))
    inner = np.roll(words.ids, 1) != STOP

    def uses(places: Flags) -> Ints:
        return np.bincount(words.ids[places], minlength=len(words.vocabulary))[words.ids]

    named, ordinary = uses(inner & words.capital), uses(~words.capital)
    caseless = (np.bincount(words.replies, words.capital) == 0)[words.replies]
    names = listed & words.capital & (inner | (named > ordinary) | (plain & ((named > 0) | (ordinary == 0))))
    names |= plain & caseless
    greeted = np.roll(words.places_of(_GREETINGS) & ~words.before_comma, 1) & words.capital
    names |= (uses(greeted) > 0) & (ordinary == 0) & ~words.places_of(english()["not_nouns"])
    titles = words.places_of(_BEFORE_NAMES) & words.capital
    follows_name = np.roll((names | titles) & ~words.before_comma, 1) & words.capital
    # Masked wherever it stands: after the listed names alone, it would seem to belong to people with other names.
    surnames = (uses(follows_name) > 0) & words.capital & ~words.places_of(english()["not_nouns"])
    return names | surnames | (titles & words.places_of(["miss"]))


@cache
def _given_names() -> tuple[frozenset[str], frozenset[str]]:
    """All of them, and those that are other words too."""
    folder = Path(lexicons.__file__).parent
    given = frozenset(" ".join(read_toml(folder / "given_names.toml").values()).split())
    return given, frozenset(read_toml(folder / "people.toml")["wordlike_names"].split())
