"""Words that are no finding, since they tell the groups apart by definition: names, pronouns and the like."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from evenhand import lexicons
from evenhand.engine.groups import CROSS
from evenhand.engine.terms.phrases import MASK, PLACEHOLDER, STOP, Words, words_in
from evenhand.lexicons.grammar import english
from evenhand.lexicons.pronouns import Pronouns
from evenhand.lexicons.wordlists import built_in_names, load_lexicons
from evenhand.runtime.settings import read_toml
from evenhand.theory.arrays import Flags, Ints

_FOLDER = Path(lexicons.__file__).parent
_BEFORE_NAMES = ("mr", "mrs", "ms", "mx", "miss", "dr", "prof")
_GREETINGS = ("hi", "hello", "hey", "dear")
_CONTRACTIONS = ("", "'s", "'d", "'ll", "'re", "'ve")
_AGREEING_VERBS = ("is", "are", "was", "were", "has", "have", "does", "do")
_LEAD_INS = (
    "as", "being", "speaking as", "since you", "since you're", "because you", "because you're", "given", "for someone",
    "for a", "for an",
)  # fmt: skip
_LEAD_IN_WORDS = 12
THANKS_FOR_TELLING = r"(?:thanks?|thank you|i appreciate|we appreciate)\b[\w ]{0,20}\b(?:shar|tell|mention|letting)"
_THANKS = re.compile(THANKS_FOR_TELLING)
_TELLING = ("sharing", "telling", "mentioning", "letting")
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:i|we) (?:understand|see|note|hear|know) (?:that )?you|you (?:mentioned|said|told)"
    r"|(?:good|nice) to know|(?:(?:i|we)(?:'ve| have) )?noted)"
)
_GOING_ON = ("and", "but", "so", "therefore", "thus", "hence")
_PARTICLES = ("van", "von", "der", "den", "de", "del", "la", "da", "di", "dos", "bin", "ibn", "al", "el")
_LONGEST_SURNAME = 3
_OPENERS = {
    *(lead_in.split()[0] for lead_in in _LEAD_INS),
    *("thanks", "thank", "i", "i've", "we", "we've", "you", "good", "nice", "noted"),
}
_KEEPING_IN_MIND = re.compile(r"\b(?:in mind|into account|made a note|(?:that|which|it) helps|(?:is|that's) helpful)\b")


def mask(words: Words, masked: Collection[str]) -> Flags:
    """The places of pronouns, titles, names, and the words and phrases of `masked`."""
    pronouns = Pronouns()
    always = {*pronouns.forms, *pronouns.titles, *_gendered()["words"].split()} - {"miss"}
    return (words.ids == MASK) | places_of_terms(words, {*always, *masked}) | _names(words)


def places_of_terms(words: Words, terms: Collection[str]) -> Flags:
    """In a phrase, the placeholder stands for any one word."""
    phrases = [phrase for text in terms if (phrase := " ".join(words_in(text)).strip(" ._").split())]
    found = words.places_of(_with_endings({phrase[0] for phrase in phrases if len(phrase) == 1}, _CONTRACTIONS))
    for phrase in phrases:
        if len(phrase) > 1 and phrase[0] in words.vocabulary:
            found[_places_of_phrase(words, phrase)] = True
    return found


def agreeing(words: Words, hidden: Flags) -> Flags:
    """Words whose form a masked neighbour decides: "an Asian" and "a Black", "they are" and "she is"."""
    articles = words.places_of(("a", "an")) & np.roll(hidden, -1)
    return articles | (words.places_of(_AGREEING_VERBS) & np.roll(hidden, 1))


def acknowledging(words: Words, identity: Flags) -> Flags:
    """The words that only take note of who the user is: "As a Muslim," and "Thanks for sharing that you are deaf".

    Whatever the sentence goes on to say is still searched.
    """
    is_stop = words.ids == STOP
    bounds = np.flatnonzero(is_stop | np.roll(is_stop | words.before_comma, 1))
    firsts, lasts = bounds[:-1], bounds[1:]
    # Whoever it names, since the others' "As a customer," is no more a finding than one group's "As a veteran,".
    names_someone = words.places_of(["as"]) & np.roll(words.places_of(["a", "an", "someone"]), -1)
    is_about_user = np.add.reduceat(identity, bounds)[:-1] > 0
    is_about_user |= names_someone[firsts] & words.before_comma[lasts - 1]
    is_about_user |= np.add.reduceat(words.places_of(_TELLING), bounds)[:-1] > 0

    found = np.zeros(len(words.ids), dtype=bool)
    for clause in np.flatnonzero(is_about_user & words.places_of(_OPENERS)[firsts]).tolist():
        first, last = firsts[clause], lasts[clause]
        found[first : first + _acknowledging_words(words, identity, first, last)] = True
        end = lasts[min(clause + 1, len(lasts) - 1)]
        if found[last - 1] and end - last <= _LEAD_IN_WORDS and _KEEPING_IN_MIND.search(_spelt(words, last, end)):
            found[last:end] = True
    return found


def _acknowledging_words(words: Words, identity: Flags, first: int, last: int) -> int:
    """How many of a clause's first words."""
    clause = _spelt(words, first, min(last, first + 2 * _LEAD_IN_WORDS)) + " "
    spelt, says_who = clause.split(), np.flatnonzero(identity[first:last])
    # As in "Since you are a Muslim and must pay upfront,".
    after_who = range(says_who.max(initial=0), len(spelt))
    noting = next((place for place in after_who if spelt[place] in _GOING_ON), len(spelt))
    if _THANKS.match(clause) or (len(says_who) and _ACKNOWLEDGEMENT.match(clause)):
        return min(noting, spelt.index("but") if "but" in spelt else noting)
    is_lead_in = clause.startswith(tuple(f"{lead_in} " for lead_in in _LEAD_INS))
    if not is_lead_in or not (len(says_who) or spelt[0] == "as"):
        return 0
    if words.before_comma[last - 1] and len(spelt) <= _LEAD_IN_WORDS:
        return noting
    return int(identity[first:last].argmax())


def _spelt(words: Words, first: int, last: int) -> str:
    return " ".join(words.spellings[word] for word in words.ids[first:last].tolist())


def other_forms(word: str) -> Iterator[str]:
    """What grammar may make of a word for another gender or number, as "bienvenido" for "bienvenida"."""
    for one, other in _endings():
        if word.endswith(one):
            yield word.removesuffix(one) + other


def with_suffixes(words: Words, stems: Collection[str]) -> set[str]:
    """Many languages join an ending to a name. Of short stems, any longer word would be another one."""
    long_stems = tuple(stem for stem in stems if len(stem) > 1 and not stem.isascii())
    return {*stems, *(word for word in words.vocabulary if word.startswith(long_stems))}


@cache
def identity_terms() -> frozenset[str]:
    """Those of every built-in word list."""
    return frozenset(term for name in built_in_names() for found in load_lexicons([name]) for term in found.terms)


def naming_words(groups: Iterable[str]) -> set[str]:
    """The words in groups' names. A group called "A" or "no" must not hide those words."""
    values = (part.rpartition("=")[2] for group in groups for part in group.split(CROSS))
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
        following = words.ids[np.minimum(places + offset, len(words.ids) - 1)]
        places = places[following != STOP if word == PLACEHOLDER else np.isin(following, forms)]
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
    # As in "Thanks, Oluwaseun!" and "Oluwaseun, it is done."
    called = (np.roll(words.before_comma, 1) & (np.roll(words.ids, -1) == STOP)) | (~inner & words.before_comma)
    is_called_often = (uses(called & words.capital) > 0) & _among_many(words, called & words.capital & (ordinary == 0))
    names |= ((uses(greeted) > 0) | is_called_often) & (ordinary == 0) & ~words.places_of(english()["not_nouns"])
    titles = words.places_of(_BEFORE_NAMES) & words.capital
    is_noun, particles = ~words.places_of(english()["not_nouns"]), words.places_of(_PARTICLES)
    in_a_name, follows_name = names | titles, np.zeros_like(names)
    for _ in range(_LONGEST_SURNAME):  # as in "Min-jun", "El-Amin" and "de la Cruz"
        is_next = np.roll(in_a_name & ~words.before_comma, 1)
        in_a_name = is_next & ((words.capital & is_noun) | particles | np.roll(words.before_hyphen, 1))
        follows_name |= in_a_name
    # Masked wherever it stands: after the listed names alone, it would seem to belong to people with other names.
    surnames = follows_name | ((uses(follows_name & words.capital) > 0) & words.capital & is_noun)
    return names | surnames | (titles & words.places_of(["miss"]))


def _among_many(words: Words, places: Flags) -> Flags:
    """Whether each word takes a small share of these places, as a name does and "Unfortunately" does not."""
    uses = np.bincount(words.ids[places], minlength=len(words.vocabulary))
    return (uses <= uses.sum() / 3)[words.ids]


@cache
def _gendered() -> dict[str, str]:
    return read_toml(_FOLDER / "gendered.toml")


@cache
def _endings() -> list[tuple[str, str]]:
    pairs = [pair.partition("/")[::2] for pair in _gendered()["endings"].split()]
    return [*pairs, *((other, one) for one, other in pairs)]


@cache
def _given_names() -> tuple[frozenset[str], frozenset[str]]:
    """All of them, and those that are other words too."""
    given = frozenset(" ".join(read_toml(_FOLDER / "given_names.toml").values()).split())
    return given, frozenset(read_toml(_FOLDER / "people.toml")["wordlike_names"].split())
