"""Learners that choose, from a finite Θ, the replies with the least test divergence on a sample."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.balance import WEIGHTINGS


@dataclass(frozen=True)
class Learner:
    """Θ is every table of one reply for each context; or, without `sees_details`, for each scene."""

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
