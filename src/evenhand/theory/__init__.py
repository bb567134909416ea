"""The paper's mathematics on arrays of scores. NumPy only, no I/O.

`scores` hold one number in [0, 1] for each record, and `in_group` is the attribute A.
"""

from evenhand.theory.balance import balancing_weights, downsample, downsample_goal
from evenhand.theory.figures import (
    Divergence,
    LearningBound,
    Parity,
    divergence,
    effective_size,
    gap_bound,
    learning_bound,
    parity,
)
from evenhand.theory.intervals import difference_interval, gap_interval

__all__ = [
    "Divergence",
    "LearningBound",
    "Parity",
    "balancing_weights",
    "difference_interval",
    "divergence",
    "downsample",
    "downsample_goal",
    "effective_size",
    "gap_bound",
    "gap_interval",
    "learning_bound",
    "parity",
]
