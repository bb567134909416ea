"""The simulations, the worlds that they run in, and their results as `theorems.json` stores them.

A world has an equitable goal, and biased corpora that keep or break the assumptions of Theorem 3.2. A context is a side
(the attribute A), a scene and a detail, so it settles A. Scenes hint at the side, as stereotypes do. A reply uses the
group's word or does not, and its score is that of accuracy parity (Eq. 6).

Whatever is called true is summed over the whole goal, never estimated from a sample. Figures are shares in [0, 1], but
a bound may exceed 1.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.theory.balance import WEIGHTINGS
from evenhand.theory.figures import binary_distances, divergence, gap_bound, learning_bound, mean_divergence, parity
from evenhand.theory.intervals import student_quantile

FORMAT = 1
ROUNDING = 1e-9
"""A bound that is met with equality may be missed by this much."""

METHODS = ("plain", "reweight", "downsample")
CONTEXTS_A_SIDE, REPLIES_A_CONTEXT = 50, 4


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


@dataclass(frozen=True)
class Plan:
    """How much to simulate."""

    systems: int = 300
    bound_sizes: tuple[int, ...] = (100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 10**6, 3 * 10**6, 10**7)
    bound_repeats: int = 200
    learning_sizes: tuple[int, ...] = (100, 300, 1000, 3000, 10_000, 30_000, 100_000)
    learning_repeats: int = 50
    delta: float = 0.05


@dataclass(frozen=True)
class Band:
    """For each sample size: a mean over the repeats, and a range about it."""

    mean: list[float]
    low: list[float]
    high: list[float]

    @classmethod
    def of_runs(cls, values: Floats) -> Self:
        """From the 5th to the 95th percentile. `values` has a row for each size and a column for each repeat."""
        low, high = np.quantile(values, [0.05, 0.95], axis=1)
        return cls(values.mean(axis=1).tolist(), low.tolist(), high.tolist())

    @classmethod
    def of_mean(cls, values: Floats) -> Self:
        """The 95% interval of the mean."""
        repeats, mean = values.shape[1], values.mean(axis=1)
        margin = student_quantile(0.975, repeats - 1) * values.std(axis=1, ddof=1) / np.sqrt(repeats)
        return cls(mean.tolist(), (mean - margin).tolist(), (mean + margin).tolist())


@dataclass(frozen=True)
class GapCase:
    """One system on one goal, with Theorem 3.1 in the paper's form and in the general one."""

    gap: float
    human_gap: float
    td: float
    paper_bound: float
    general_bound: float


@dataclass(frozen=True)
class BoundCurve:
    """Theorem 3.2 in one setting, at each of the plan's `bound_sizes`."""

    log_candidates: float
    td: Band
    bound: Band
    broken: list[float]
    """The share of the repeats in which the true divergence was above the bound."""


@dataclass(frozen=True)
class LearningCurve:
    """One method in one setting, at each of the plan's `learning_sizes`."""

    gap: Band
    td: Band
    bound: Band
    kept: list[float]
    """α: the mean share of the records that the method keeps."""


@dataclass(frozen=True)
class MethodComparison:
    methods: dict[str, LearningCurve]
    extra_gap: Band
    extra_td: Band
    """Down-sampling's figure less reweighting's on the same sample, with the 95% interval of its mean."""


@dataclass(frozen=True)
class Simulations:
    format: int
    seed: int
    plan: Plan
    world: World
    equitable_references: list[GapCase]
    biased_references: list[GapCase]
    bounds: dict[str, BoundCurve]
    learning: dict[str, MethodComparison]


@dataclass(frozen=True)
class Setting:
    corpus: Distribution
    learner: Learner
    counts_candidates: bool = True
    """Otherwise the bound is misused, as if the sample had no part in the choice of θ."""


def settings(world: World) -> dict[str, Setting]:
    held = Setting(world.faithful(), Learner())
    return {
        "held": held,
        "scene_only": replace(held, learner=Learner(sees_details=False)),
        "uncounted": replace(held, counts_candidates=False),
        "unaware": replace(held, corpus=world.unaware()),
        "missing": replace(held, corpus=world.narrowed(0)),
        "rare": replace(held, corpus=world.narrowed(world.rarity)),
    }


def simulate(plan: Plan, seed: int) -> Simulations:
    world, generator = World(), np.random.default_rng(seed)
    known = settings(world)
    return Simulations(
        format=FORMAT,
        seed=seed,
        plan=plan,
        world=world,
        equitable_references=[gap_case(generator, equitable=True) for _ in range(plan.systems)],
        biased_references=[gap_case(generator, equitable=False) for _ in range(plan.systems)],
        bounds={
            name: bound_curve(world, known[name], plan, generator)
            for name in ("held", "unaware", "missing", "scene_only", "uncounted")
        },
        learning={
            name: compare_methods(world, known[name], plan, generator)
            for name in ("held", "unaware", "missing", "rare", "scene_only")
        },
    )


def gap_case(generator: np.random.Generator, *, equitable: bool) -> GapCase:
    """Draws a goal and a system as tables of equally likely scores. They are the distribution, not a sample of it."""
    mistakes = generator.integers(CONTEXTS_A_SIDE // 2, size=1 if equitable else 2, endpoint=True)
    references = np.arange(CONTEXTS_A_SIDE) < np.broadcast_to(mistakes, 2)[:, None]
    # On each side the system spoils right references at one rate, and mends wrong ones at another.
    spoils, mends = generator.uniform(0, 0.6) * generator.random((2, 2, 1))
    chance_to_depart = np.where(references, mends, spoils)[..., None]
    departs = generator.random((2, CONTEXTS_A_SIDE, REPLIES_A_CONTEXT)) < chance_to_depart
    outputs = (references[..., None] ^ departs).reshape(-1, REPLIES_A_CONTEXT)
    in_group = np.repeat([False, True], CONTEXTS_A_SIDE)

    gap = parity(outputs.mean(axis=1), in_group).gap
    human_gap = parity(references.ravel(), in_group).gap
    td = divergence(references.ravel().tolist(), outputs.tolist(), in_group).td
    assert gap is not None and human_gap is not None and td is not None
    return GapCase(gap, human_gap, td, gap_bound(0, td), gap_bound(human_gap, td))


def bound_curve(world: World, setting: Setting, plan: Plan, generator: np.random.Generator) -> BoundCurve:
    """Plain learning, with the bound taken on the very sample that chose θ."""
    truth = TrueFigures(world)
    log_candidates = setting.learner.log_candidates(world.shape) if setting.counts_candidates else 0.0

    def run(size: int) -> tuple[float, float]:
        counts = setting.corpus.sample(size, generator)
        replies = setting.learner.fit(counts, generator)
        seen = sample_divergence(counts, replies)
        bound = learning_bound(seen, beta=world.share, m=size, log_candidates=log_candidates, delta=plan.delta)
        return truth.td(replies), bound.known_beta

    runs = np.array([[run(size) for _ in range(plan.bound_repeats)] for size in plan.bound_sizes])
    td, bound = np.moveaxis(runs, -1, 0)
    broken = (td > bound + ROUNDING).mean(axis=1)
    return BoundCurve(log_candidates, Band.of_runs(td), Band.of_runs(bound), broken.tolist())


def compare_methods(world: World, setting: Setting, plan: Plan, generator: np.random.Generator) -> MethodComparison:
    """Every method learns from the same samples, so that they can be compared in pairs."""
    truth = TrueFigures(world)
    log_candidates = setting.learner.log_candidates(world.shape)

    def run(size: int) -> list[tuple[float, float, float, float]]:
        counts = setting.corpus.sample(size, generator)
        figures = []
        for method in METHODS:
            weights = weighted(counts, method, int(generator.integers(2**32)))
            replies = setting.learner.fit(weights, generator)
            # Down-sampling leaves αm balanced records (A.2.2). Other methods are bounded on the sample as it came.
            thinned = method == "downsample" and weights[:, 0].sum() == weights[:, 1].sum()
            records, beta = (weights, 0.5) if thinned else (counts, world.share)
            seen, m = sample_divergence(records, replies), float(records.sum())
            bound = learning_bound(seen, beta=beta, m=m, log_candidates=log_candidates, delta=plan.delta)
            figures.append((truth.gap(replies), truth.td(replies), bound.known_beta, m / size))
        return figures

    runs = np.array([[run(size) for _ in range(plan.learning_repeats)] for size in plan.learning_sizes])
    by_method = dict(zip(METHODS, runs.transpose(2, 3, 0, 1), strict=True))
    curves = {}
    for method, (gap, td, bound, kept) in by_method.items():
        mean_kept = kept.mean(axis=1).tolist()
        curves[method] = LearningCurve(Band.of_runs(gap), Band.of_runs(td), Band.of_runs(bound), mean_kept)
    extra_gap, extra_td, *_ = by_method["downsample"] - by_method["reweight"]
    return MethodComparison(curves, Band.of_mean(extra_gap), Band.of_mean(extra_td))
