"""The simulations, and their results as `theorems.json` stores them.

Whatever they call true is summed over the whole goal, never estimated from a sample. Figures are shares in [0, 1], but
a bound may exceed 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evenhand.paper.theorems.world import Distribution, Learner, TrueFigures, World, sample_divergence, weighted
from evenhand.theory.arrays import Floats
from evenhand.theory.bounds import gap_bound, learning_bound
from evenhand.theory.figures import divergence, parity
from evenhand.theory.intervals import student_quantile

FORMAT = 1
ROUNDING = 1e-9
"""A bound that is met with equality may be missed by this much."""

METHODS = ("plain", "reweight", "downsample")
CONTEXTS_A_SIDE, REPLIES_A_CONTEXT = 50, 4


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
