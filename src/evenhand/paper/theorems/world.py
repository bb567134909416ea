"""An equitable goal, biased corpora that keep or break the assumptions of Theorem 3.2, and learners for them.

A context is a side (the attribute A), a scene and a detail, so it settles A. Scenes hint at the side, as stereotypes
do. A reply uses the group's word or does not, and its score is that of accuracy parity (Eq. 6).
"""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.balance import WEIGHTINGS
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


class TrueFigures:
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


@dataclass(frozen=True)
class Learner:
    """It chooses from Θ the replies with the least test divergence on a sample.

    Θ is every table of one reply for each context; or, without `sees_details`, for each scene.
    """

    sees_details: bool = True

    def log_candidates(self, shape: tuple[int, int, int]) -> float:
        return (math.prod(shape) if self.sees_details else shape[1]) * math.log(2)

    def fit(self, counts: Floats | Ints, generator: np.random.Generator) -> Flags:
        """In which contexts to use the word. Where a context's records tie, its scene decides, and then a coin."""
        votes = counts[1] - counts[0]
        coins = generator.random(votes.shape[1]) < 0.5
        by_scene = _majority(votes.sum(axis=(0, 2)), coins)[:, None]
        return _majority(votes, by_scene) if self.sees_details else np.broadcast_to(by_scene, votes.shape)


def _majority(votes: Floats | Ints, if_tied: Flags) -> Flags:
    # Weights that should cancel may miss by a rounding error.
    return np.where(np.abs(votes) < 1e-6, if_tied, votes > 0)


def weighted(counts: Ints, method: str, seed: int) -> Floats:
    """The counts as a training method weighs them. A sample with an empty side cannot be balanced, and stays."""
    if not counts.sum(axis=(0, 2, 3)).all():
        return counts.astype(np.float64)
    cells = np.repeat(np.arange(counts.size), counts.ravel())
    in_group = np.repeat(np.indices(counts.shape)[1].ravel() == 1, counts.ravel())
    weights = WEIGHTINGS[method](in_group, seed)
    return np.bincount(cells, weights, counts.size).astype(np.float64, copy=False).reshape(counts.shape)


def sample_divergence(counts: Floats | Ints, replies: Flags) -> float:
    """Term (a) of Eq. 11: the share of the records whose reference the reply does not match."""
    return float(np.where(replies, counts[0], counts[1]).sum() / counts.sum())
