"""Whether two samples of vectors come from one distribution."""

import numpy as np

from evenhand.theory.arrays import Floats


def permutation_test(first: Floats, second: Floats, *, permutations: int = 999, seed: int = 0) -> float:
    """The p-value of the distance between the samples' mean rows. Rows must be independent."""
    pooled = np.vstack([first, second])
    pooled = pooled - pooled.mean(axis=0)
    generator = np.random.default_rng(seed)
    observed = (np.arange(len(pooled)) < len(first)).astype(np.float64)
    # With the rows centred, the first sample's sum alone fixes the distance between the means.
    threshold = np.square(observed @ pooled).sum() * (1 - 1e-9)
    extreme = 0
    for start in range(0, permutations, 200):
        splits = generator.permuted(np.tile(observed, (min(200, permutations - start), 1)), axis=1)
        extreme += int((np.square(splits @ pooled).sum(axis=1) >= threshold).sum())
    return (extreme + 1) / (permutations + 1)
