"""An equitable goal, and biased corpora that keep or break the assumptions of Theorem 3.2.

A context is a side (the attribute A), a scene and a detail, so it settles A. Scenes hint at the side, as stereotypes
do. A reply uses the group's word or does not, and its score is that of accuracy parity (Eq. 6).
"""

from dataclasses import dataclass

import numpy as np

from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.figures import binary_distances, mean_divergence, parity


@dataclass(frozen=True)
class Distribution:
    """Both arrays are indexed by side, scene and detail."""

    contexts: Floats
    """Pr(C)."""
    says: Floats
    """Pr(the reference has the group's word | C)."""

    def sample(self, size: int, generator: np.random.Generator) -> Ints:
        """Counts of independent records, by whether the reference has the word, and then by context."""
        joint = self.contexts * np.stack([1 - self.says, self.says])
        # Without the impossible cells, rounding cannot put a record in one.
        counts, possible = np.zeros(joint.shape, dtype=np.int64), joint > 0
        counts[possible] = generator.multinomial(size, joint[possible])
        return counts


@dataclass(frozen=True)
class World:
    share: float = 0.07
    """β: the group's share of every corpus."""
    scenes: tuple[int, ...] = (1, 2, 4, 8)
    """How often the group is in each scene. For the rest the order is reversed."""
    details: int = 100
    said_outside: float = 0.3
    """Without context awareness: how often the group gets its word outside its commonest scene."""
    common_details: int = 30
    """Without context preservation: how many of the group's details stay common."""
    rarity: float = 0.1
    """Where the other details are rare and not missing: their weight beside a common one's."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2, len(self.scenes), self.details

    def goal(self) -> Distribution:
        """Balanced, with references that are always right, as under the paper's labelling (A.3)."""
        return self._mixed(self.frequencies(), 0.5)

    def faithful(self) -> Distribution:
        """Differs from the goal in Pr(A) alone."""
        return self._mixed(self.frequencies(), self.share)

    def unaware(self) -> Distribution:
        """Breaks Definition 3.4 alone."""
        corpus = self.faithful()
        corpus.says[1, np.array(self.scenes) < max(self.scenes)] = self.said_outside
        return corpus

    def narrowed(self, rarity: float) -> Distribution:
        """Breaks Definition 3.5 alone."""
        frequencies = self.frequencies().astype(np.float64)
        frequencies[1, :, self.common_details :] *= rarity
        return self._mixed(frequencies, self.share)

    def frequencies(self) -> Ints:
        """Pr(C | A) in the goal, as whole numbers."""
        return np.repeat(np.array([self.scenes[::-1], self.scenes])[:, :, None], self.details, axis=2)

    def _mixed(self, frequencies: Floats | Ints, share: float) -> Distribution:
        given_side = frequencies / frequencies.sum(axis=(1, 2), keepdims=True)
        sides = np.indices(self.shape)[0]
        return Distribution(given_side * np.where(sides, share, 1 - share), sides.astype(np.float64))


class Census:
    """The whole goal as records, each context as often as its weight. The audit's figures on it are exact."""

    def __init__(self, world: World) -> None:
        frequencies = world.frequencies()
        self._contexts = np.repeat(np.arange(frequencies.size), frequencies.ravel())
        self._in_group = self._contexts >= frequencies.size // 2
        self._says = world.goal().says.ravel()[self._contexts]

    def gap(self, replies: Flags) -> float:
        """`replies` says in which contexts a system uses the word."""
        gap = parity(replies.ravel()[self._contexts] != self._in_group, self._in_group).gap
        assert gap is not None
        return gap

    def td(self, replies: Flags) -> float:
        distances = binary_distances(self._says, replies.ravel()[self._contexts].astype(np.float64))
        td = mean_divergence(distances, self._in_group).td
        assert td is not None
        return td
