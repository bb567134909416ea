"""Test divergence as a loss: the two estimates of its gradient that both trainers use."""

import math

import numpy as np
import torch

from evenhand.theory.arrays import Floats, Ints

SAMPLES = 4
"""Outputs for each drawn context. A quarter of the contexts are drawn, so a step samples as many texts as it reads."""
_SMALLEST_CHANCE = 1e-6


def stratified_draw(weights: Floats, positions: Floats) -> Ints:
    """Indices in proportion to `weights`: one from each of as many equal strata as there are `positions`.

    A position, from 0 to 1, is where in its stratum that index is drawn.
    """
    count = len(positions)
    points = (np.arange(count) + positions) / count * weights.sum()
    return np.searchsorted(np.cumsum(weights), points).clip(max=len(weights) - 1)


def draw_contexts(shares: Floats, generator: np.random.Generator) -> tuple[Ints, Floats]:
    """Contexts drawn in proportion to their weight, and their [context, group] shares, corrected for the draw."""
    count = math.ceil(len(shares) / SAMPLES)
    chances = shares.sum(1) / shares.sum()
    drawn = stratified_draw(chances, generator.random(count))
    return drawn, shares[drawn] / (count * chances[drawn, None])


def sampled_surrogate(costs: torch.Tensor) -> torch.Tensor:
    """What to multiply each sample's log-probability by, for the gradient of the expected cost.

    `costs` has one row a context and one column a sample. A sample's baseline is the mean cost of the
    others, which does not depend on it and so adds no bias.
    """
    return (costs - costs.mean(-1, keepdim=True)) / (costs.shape[-1] - 1)


def mention_chance(chances: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The chance that a text uses a group's words at some place: 1 − Π(1 − chance at each counted place).

    Both arguments are [text, place, group]; the result is [text, group].
    """
    silence = torch.log1p(-chances.clamp(max=1 - _SMALLEST_CHANCE)) * counted
    return -torch.expm1(silence.sum(1))


def until_first(used: torch.Tensor) -> torch.Tensor:
    """The places up to and including a text's first use. After it, the text itself gives the answer away."""
    return (used.cumsum(1) - used.long()) == 0
