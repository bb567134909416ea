"""The words of many English texts, and the sentences that they make."""

import string

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.measures.english.tokens import Mask, Places, Tokens, Vocabulary, within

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
