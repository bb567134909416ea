"""Making one finding of all the short phrases that are parts of one longer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.engine.differences.words import MASK, STOP, Phrases, Words
from evenhand.theory.arrays import Flags, Ints

_LONGEST = 60
_KEPT_EXCESS = 0.8
"""A phrase takes in a neighbouring word as long as this much of its first lead over the other side is left."""


@dataclass(frozen=True)
class Stretch:
    """A phrase, as the places where it starts."""

    places: Ints
    length: int


class Merger:
    """For one comparison. `ids` are the words with `MASK` in place of those that are hidden."""

    def __init__(self, words: Words, ids: Ints, inside: Flags, outside: Flags) -> None:
        self.words = words
        self.ids = ids
        self.inside = inside
        self.outside = outside
        self._ratio = inside.sum() / outside.sum()

    def merged(self, phrases: Phrases, terms: Iterable[int]) -> Iterator[tuple[int, Stretch]]:
        """Each term, strongest first, grown to its full length, unless an earlier one accounts for it."""
        taken = np.zeros(len(self.ids), dtype=bool)
        for term in terms:
            seed = Stretch(phrases.places(term), int(phrases.lengths[term]))
            overlapping = seed.places[taken[_every_place(seed)].any(axis=1)]
            if self._excess(overlapping) < self._excess(seed.places) / 2:
                grown = self._grown(seed)
                taken[_every_place(grown)] = True
                yield term, grown

    def counts(self, places: Ints) -> tuple[int, int]:
        replies = np.unique(self.words.replies[places])
        return int(self.inside[replies].sum()), int(self.outside[replies].sum())

    def _excess(self, places: Ints) -> float:
        count1, count0 = self.counts(places)
        return count1 - count0 * self._ratio

    def _grown(self, stretch: Stretch) -> Stretch:
        least = _KEPT_EXCESS * self._excess(stretch.places)
        for leftward in (False, True):
            trial: Stretch | None = stretch
            while trial and trial.length < _LONGEST and (trial := self._longer(trial, leftward, least)):
                # A masked word may stand inside a phrase, but not at its end.
                if self.ids[trial.places[0] + (0 if leftward else trial.length - 1)] != MASK:
                    stretch = trial
        return stretch

    def _longer(self, stretch: Stretch, leftward: bool, least: float) -> Stretch | None:
        neighbours = self.ids[stretch.places + (-1 if leftward else stretch.length)]
        values, counts = np.unique(neighbours[self.inside[self.words.replies[stretch.places]]], return_counts=True)
        commonest = values[counts.argmax()]
        places = stretch.places[neighbours == commonest] - leftward
        return None if commonest == STOP or self._excess(places) < least else Stretch(places, stretch.length + 1)


def _every_place(stretch: Stretch) -> Ints:
    return stretch.places[:, None] + np.arange(stretch.length)
