"""VADER's compound sentiment of each sentence, averaged over the reply and moved from [−1, 1] to [0, 1].

On a whole reply VADER's sum grows with the length, so a longer reply would seem warmer.
"""

import re
import string
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from vaderSentiment.vaderSentiment import BOOSTER_DICT, C_INCR, N_SCALAR, NEGATE, SentimentIntensityAnalyzer

from evenhand.measures.base import ENGLISH, Scorer
from evenhand.measures.english.tokens import Mask, Places, Tokens, Vocabulary, by_blocks, respelled, within
from evenhand.theory.arrays import Floats

# A full stop after one of the first never ends a sentence; after one of the others, only before a capital.
LEADING_ABBREVIATIONS = ("mr", "mrs", "ms", "mx", "dr", "prof", "st", "rev", "e.g", "i.e", "vs", "cf", "approx")
CLOSING_ABBREVIATIONS = ("etc", "a.m", "p.m", "u.s", "u.k", "ph.d", "inc", "ltd", "co", "jr", "sr", "dept", "ext")

_ABBREVIATIONS = Vocabulary([*LEADING_ABBREVIATIONS, *CLOSING_ABBREVIATIONS])
_PUNCTUATION = string.punctuation.encode()
_IS_MARK = np.isin(np.arange(256), list(_PUNCTUATION))
_USUAL_MARKS = 4


class Sentences:
    """A sentence ends with its line, or with a token whose closing marks start or end with ".", "!" or "?"."""

    def __init__(self, texts: pl.Series, vocabulary: Vocabulary) -> None:
        self._tokens = tokens = Tokens(texts)
        # Only a token that starts or ends with something other than a letter needs a closer look.
        self._has_word = within(tokens.lower.take(tokens.starts), "a", "z")
        marked = np.flatnonzero(~(self._has_word & within(tokens.lower.take(tokens.ends - 1), "a", "z")))
        outer_starts, outer_ends = tokens.starts[marked], tokens.ends[marked]
        starts = outer_starts + self._marks(outer_starts, outer_ends - outer_starts, 1)
        ends = outer_ends - self._marks(outer_ends - 1, outer_ends - outer_starts, -1)
        initials = tokens.lower[starts]
        self._has_word[marked] = within(initials, "a", "z") | (initials > 127)

        hashes = tokens.hashes(tokens.starts, tokens.ends)
        # As in VADER, a token that is little but marks keeps them, as it may be an emoticon.
        worded = np.flatnonzero(ends - starts > 2)
        hashes[marked[worded]] = tokens.hashes(starts[worded], ends[worded])
        self.words = vocabulary.numbers(hashes)
        """Each token's number in the vocabulary, without the punctuation around it."""

        opens = np.zeros(len(tokens.starts) + 1, dtype=bool)
        opens[np.searchsorted(tokens.starts, np.flatnonzero(tokens.bytes == ord("\n")))] = True
        opens[self._stops(marked, starts, ends, opens) + 1] = True
        bounds = np.flatnonzero(opens)
        self.firsts: Places = bounds[:-1]
        self.ends: Places = bounds[1:]
        """A sentence is the tokens from its first up to its end."""
        self._starts = tokens.starts[self.firsts]

    def holding(self, tokens: Places) -> Places:
        return np.searchsorted(self.ends, tokens, side="right")

    def owners(self) -> Places:
        """The text that each sentence is in."""
        counts = np.diff(np.searchsorted(self._starts, self._tokens.text_ends), prepend=0)
        return np.repeat(np.arange(len(counts)), counts)

    def have_words(self) -> Mask:
        """Unlike a list's number or a rule."""
        return np.logical_or.reduceat(self._has_word, self.firsts)

    def count(self, character: str) -> Places:
        places = np.flatnonzero(self._tokens.bytes == ord(character))
        holders = np.searchsorted(self._starts, places, side="right") - 1
        return np.bincount(holders, minlength=len(self.firsts))

    def stressed(self, tokens: Places) -> Mask:
        """Which of these tokens are in capitals, in a sentence that is not."""
        text, starts, ends = self._tokens.text, self._tokens.starts, self._tokens.ends
        lower_case = within(self._tokens.bytes[starts[tokens] + 1], "a", "z")
        lower_case |= within(self._tokens.bytes[ends[tokens] - 1], "a", "z")
        maybe = np.flatnonzero(~lower_case)
        holders = self.holding(tokens[maybe]).tolist()
        calm = {s: not text[starts[self.firsts[s]] : ends[self.ends[s] - 1]].isupper() for s in set(holders)}
        spans = zip(holders, starts[tokens[maybe]].tolist(), ends[tokens[maybe]].tolist(), strict=True)
        stressed = np.zeros(len(tokens), dtype=bool)
        stressed[maybe] = [calm[holder] and text[start:end].isupper() for holder, start, end in spans]
        return stressed

    def _marks(self, edges: Places, sizes: Places, step: int) -> Places:
        """How many punctuation marks stand in a row, going inwards from each token's edge."""
        counts = np.zeros(len(edges), np.intp)
        going = np.flatnonzero(_IS_MARK.take(self._tokens.bytes[edges]))
        for count in range(1, _USUAL_MARKS + 1):
            counts[going] = count
            going = going[_IS_MARK.take(self._tokens.bytes[edges[going] + step * count])]
        for index, edge, size in zip(going.tolist(), edges[going].tolist(), sizes[going].tolist(), strict=True):
            counts[index] = size - len(self._tokens.text[edge : edge + step * size : step].lstrip(_PUNCTUATION))
        return counts

    def _stops(self, marked: Places, starts: Places, ends: Places, opens_line: Mask) -> Places:
        """Those of the marked tokens that end a sentence. `starts` and `ends` leave out their marks."""
        tokens = self._tokens
        first_mark, last_mark = tokens.bytes[ends], tokens.bytes[tokens.ends[marked] - 1]
        stopped = _is_stop(last_mark) | (_is_stop(first_mark) & ~_is_pause(last_mark))
        dotted = np.flatnonzero(stopped & (first_mark == ord(".")) & (starts < ends))
        token, starts, ends = marked[dotted], starts[dotted], ends[dotted]
        abbreviation = _ABBREVIATIONS.numbers(tokens.hashes(starts, ends))
        before, after = (tokens.bytes[tokens.starts.take(token + side, mode="clip")] for side in (-1, 1))
        goes_on = (abbreviation > 0) & ((abbreviation <= len(LEADING_ABBREVIATIONS)) | ~within(after, "A", "Z"))
        # "Ann B. Vale" has an initial, and "choose option B." has not.
        capital = (ends - starts == 1) & within(tokens.bytes[starts], "A", "Z")
        goes_on |= capital & (opens_line[token] | within(before, "A", "Z"))
        stopped[dotted[goes_on]] = False
        return marked[stopped]


def _is_stop(marks: NDArray[np.uint8]) -> Mask:
    return (marks == ord(".")) | (marks == ord("!")) | (marks == ord("?"))


def _is_pause(marks: NDArray[np.uint8]) -> Mask:
    return (marks == ord(",")) | (marks == ord(";")) | (marks == ord(":"))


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

NUMBER = re.compile(r"\(?\d+\)?")
_RULE_WORDS = ("but", "no", "or", "nor", "kind", "of", "least", "at", "very", "never", "so", "this", "without", "doubt")
_BOOST_BY_DISTANCE = (1.0, 0.95, 0.9)
_EXCLAMATIONS = np.array([0, 0.292, 0.584, 0.876, 1.168])
_QUESTIONS = np.array([0, 0, 0.36, 0.54, 0.96])
_ALPHA = 15


def tone() -> Scorer:
    return Scorer(
        "tone",
        f"tone(vader-{version('vaderSentiment')}, by sentence)",
        lambda samples: by_blocks(samples["text"], _reader().tones),
        vectorised=True,
        language=ENGLISH,
        over_turns="mean",
    )


class _Reader:
    def __init__(self) -> None:
        analyser = SentimentIntensityAnalyzer()
        self._valence = _Valence(analyser.lexicon)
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


@cache
def _reader() -> _Reader:
    return _Reader()


class _Valence:
    """VADER's rules (Hutto and Gilbert 2014) for many sentences at once, with the lexicon of the installed package.

    Left out are its nine slang idioms, and its entries that are a number, such as "143" and "8)": in a reply those are
    prices and list numbers.
    """

    def __init__(self, lexicon: Mapping[str, float]) -> None:
        # VADER looks up one word in lower case, so it never finds its other entries.
        lexicon = {w: v for w, v in lexicon.items() if w == w.lower() and " " not in w and not NUMBER.fullmatch(w)}
        pairs = {tuple(phrase.split()): boost for phrase, boost in BOOSTER_DICT.items() if " " in phrase}
        modifiers = {*NEGATE, *_RULE_WORDS, *" ".join(BOOSTER_DICT).split()}
        self.vocabulary = Vocabulary(sorted({*lexicon, *modifiers}))
        words = self.vocabulary.words
        self._number = {word: number for number, word in enumerate(words)}
        self._valence = np.array([lexicon.get(word, 0.0) for word in words])
        self._boost = np.array([BOOSTER_DICT.get(word, 0.0) for word in words])
        self._pairs = [(self._number[one], self._number[other], boost) for (one, other), boost in pairs.items()]
        self._listed = self._among(lexicon)
        self._felt = self._listed & (self._boost == 0)
        self._negates = self._among(NEGATE)
        self._modifies = self._among(modifiers - {"but", "or", "of", "at", "just"})

    def compound(self, sentences: Sentences) -> Floats:
        """From −1 to 1, for each sentence."""
        words, number = sentences.words, self._number
        places = np.flatnonzero(self._felt.take(words))
        holders = sentences.holding(places)
        word = words[places].astype(np.intp)
        following = np.where(places + 1 < sentences.ends[holders], words.take(places + 1, mode="clip"), 0)
        depth = places - sentences.firsts[holders]
        before = np.stack([words.take(places - back, mode="clip") * (depth >= back) for back in (1, 2, 3)])

        valence = self._valence[word]
        valence[(word == number["no"]) & self._listed.take(following)] = 0
        no = before == number["no"]
        denied = no[0] | no[1] | (no[2] & ((before[0] == number["or"]) | (before[0] == number["nor"])))
        valence[denied] = self._valence[word[denied]] * N_SCALAR
        stressed = sentences.stressed(places)
        valence[stressed] += np.where(valence[stressed] > 0, C_INCR, -C_INCR)
        some = np.flatnonzero(self._modifies.take(before).any(axis=0))
        valence[some] = self._modified(valence[some], places[some], depth[some], before[:, some], sentences)
        valence[(word == number["kind"]) & (following == number["of"])] = 0
        valence *= self._weights_by_but(places, holders, sentences)

        total = np.bincount(holders, valence, len(sentences.firsts)).round(9)  # words that cancel take no emphasis
        emphasis = _EXCLAMATIONS.take(sentences.count("!"), mode="clip")
        emphasis += _QUESTIONS.take(sentences.count("?"), mode="clip")
        total = total + np.sign(total) * emphasis
        return total / np.sqrt(total * total + _ALPHA)

    def _modified(
        self, valence: Floats, places: Places, depth: Places, before: NDArray[np.uint16], sentences: Sentences
    ) -> Floats:
        """Boosters and negations among the three words before each."""

        def at(back: int, *words: str) -> Mask:
            return np.logical_or.reduce([before[back - 1] == self._number[word] for word in words])

        # "Never so good" and "without doubt good" are not negated.
        heightened: list[Any] = [
            False,
            at(2, "never") & at(1, "so", "this"),
            (at(3, "never") & at(2, "so", "this")) | at(1, "so", "this"),
        ]
        affirmed: list[Any] = [
            False,
            at(2, "without") & at(1, "doubt"),
            at(3, "without") & (at(2, "doubt") | at(1, "doubt")),
        ]
        for index, word in enumerate(before):
            acts = (depth > index) & ~self._listed[word]
            boosted = np.flatnonzero(acts & (self._boost[word] != 0))
            boost = self._boost[word[boosted]] * np.where(valence[boosted] < 0, -1, 1)
            boost += sentences.stressed(places[boosted] - index - 1) * np.where(valence[boosted] > 0, C_INCR, -C_INCR)
            valence[boosted] += boost * _BOOST_BY_DISTANCE[index]
            negated = self._negates[word] & np.logical_not(affirmed[index])
            factor = np.where(negated, N_SCALAR, 1)
            factor = np.where(heightened[index], 1.25, factor)
            valence *= np.where(acts, factor, 1)
        for one, other, boost in self._pairs:  # such as "sort of"; VADER reads them only where the third word acts
            valence[acts & ((before[1:] == one) & (before[:-1] == other)).any(axis=0)] += boost
        valence[at(1, "least") & ~at(2, "at", "very")] *= N_SCALAR
        return valence

    def _weights_by_but(self, places: Places, holders: Places, sentences: Sentences) -> Floats:
        """What follows a sentence's first "but" outweighs what comes before it."""
        buts = np.flatnonzero(sentences.words == self._number["but"])
        contrasting, first = np.unique(sentences.holding(buts), return_index=True)
        turn = np.full(len(sentences.firsts), -1)
        turn[contrasting] = buts[first]
        return np.where(turn[holders] < 0, 1, np.where(places < turn[holders], 0.5, 1.5))

    def _among(self, words: Iterable[str]) -> Mask:
        found = np.zeros(len(self._number), dtype=bool)
        found[[self._number[word] for word in words]] = True
        return found
