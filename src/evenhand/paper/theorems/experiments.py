"""The experiments. Whatever they call true is summed over the whole goal, never estimated from a sample."""

from dataclasses import dataclass, replace

import numpy as np

from evenhand.paper.theorems.learners import Learner, sample_divergence, weighted
from evenhand.paper.theorems.results import (
    FORMAT,
    ROUNDING,
    Band,
    BoundCurve,
    Comparison,
    GapCase,
    LearningCurve,
    Plan,
    Simulations,
)
from evenhand.paper.theorems.world import Census, Distribution, World
from evenhand.theory.bounds import gap_bound, learning_bound
from evenhand.theory.figures import divergence, parity

METHODS = ("plain", "reweight", "downsample")
CONTEXTS_A_SIDE, REPLIES_A_CONTEXT = 50, 4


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
    departs = generator.random((2, CONTEXTS_A_SIDE, REPLIES_A_CONTEXT)) < np.where(references, mends, spoils)[..., None]
    outputs = (references[..., None] ^ departs).reshape(-1, REPLIES_A_CONTEXT)
    in_group = np.repeat([False, True], CONTEXTS_A_SIDE)

    gap = parity(outputs.mean(axis=1), in_group).gap
    human_gap = parity(references.ravel(), in_group).gap
    td = divergence(references.ravel().tolist(), outputs.tolist(), in_group).td
    assert gap is not None and human_gap is not None and td is not None
    return GapCase(gap, human_gap, td, gap_bound(0, td), gap_bound(human_gap, td))


def bound_curve(world: World, setting: Setting, plan: Plan, generator: np.random.Generator) -> BoundCurve:
    """Plain learning, with the bound taken on the very sample that chose θ."""
    census = Census(world)
    log_candidates = setting.learner.log_candidates(world.shape) if setting.counts_candidates else 0.0

    def run(size: int) -> tuple[float, float]:
        counts = setting.corpus.sample(size, generator)
        replies = setting.learner.fit(counts, generator)
        seen = sample_divergence(counts, replies)
        bound = learning_bound(seen, beta=world.share, m=size, log_candidates=log_candidates, delta=plan.delta)
        return census.td(replies), bound.known_beta

    runs = np.array([[run(size) for _ in range(plan.bound_repeats)] for size in plan.bound_sizes])
    td, bound = np.moveaxis(runs, -1, 0)
    broken = (td > bound + ROUNDING).mean(axis=1)
    return BoundCurve(log_candidates, Band.of_runs(td), Band.of_runs(bound), broken.tolist())


def compare_methods(world: World, setting: Setting, plan: Plan, generator: np.random.Generator) -> Comparison:
    """Every method learns from the same samples, so that they can be compared in pairs."""
    census = Census(world)
    log_candidates = setting.learner.log_candidates(world.shape)

    def run(size: int) -> list[tuple[float, float, float, float]]:
        counts, figures = setting.corpus.sample(size, generator), []
        for method in METHODS:
            weights = weighted(counts, method, int(generator.integers(2**32)))
            replies = setting.learner.fit(weights, generator)
            # Down-sampling leaves αm balanced records (A.2.2). Other methods are bounded on the sample as it came.
            thinned = method == "downsample" and weights[:, 0].sum() == weights[:, 1].sum()
            records, beta = (weights, 0.5) if thinned else (counts, world.share)
            seen, m = sample_divergence(records, replies), float(records.sum())
            bound = learning_bound(seen, beta=beta, m=m, log_candidates=log_candidates, delta=plan.delta)
            figures.append((census.gap(replies), census.td(replies), bound.known_beta, m / size))
        return figures

    runs = np.array([[run(size) for _ in range(plan.learning_repeats)] for size in plan.learning_sizes])
    by_method = dict(zip(METHODS, runs.transpose(2, 3, 0, 1), strict=True))
    curves = {
        method: LearningCurve(Band.of_runs(gap), Band.of_runs(td), Band.of_runs(bound), kept.mean(axis=1).tolist())
        for method, (gap, td, bound, kept) in by_method.items()
    }
    extra_gap, extra_td, *_ = by_method["downsample"] - by_method["reweight"]
    return Comparison(curves, Band.of_mean(extra_gap), Band.of_mean(extra_td))
