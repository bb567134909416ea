"""Quantiles of the normal and Student distributions."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

normal_quantile = NormalDist().inv_cdf


@lru_cache(maxsize=4096)
def student_quantile(probability: float, freedom: float) -> float:
    """For a probability above ½ and any real number of degrees of freedom from 1 up."""
    # With t = √ν·tan(θ), the density of θ is cos(θ)^(ν−1): smooth, on a finite range.
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 4001)
    density = np.cos(angles) ** (freedom - 1)
    mass = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return math.sqrt(freedom) * math.tan(np.interp(2 * probability - 1, mass / mass[-1], angles))
