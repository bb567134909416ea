"""What the simulations find, as `theorems.json` stores it. Figures are shares in [0, 1]; a bound may exceed 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evenhand.paper.theorems.world import World
from evenhand.theory.arrays import Floats
from evenhand.theory.intervals import student_quantile

FORMAT = 1
ROUNDING = 1e-9
"""A bound that is met with equality may be missed by this much."""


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
class Comparison:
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
    learning: dict[str, Comparison]
