"""Coverage and width of the 95% interval, over a grid of simulated sizes, rates and cluster shapes.

python -m benchmarks.coverage [--repeats N] [--seed N]
"""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.theory.intervals import student_quantile, summarise

SIZES = [(5, 5), (5, 100), (15, 15), (30, 30), (30, 1000), (100, 100), (400, 400)]
RATES = [(0, 0), (0.005, 0.005), (0.02, 0), (0.1, 0.1), (0.1, 0.3), (0.5, 0.5), (0.95, 0.5)]
SHAPES = {
    "single": "one record a cluster",
    "equal": "8 records a cluster",
    "skewed": "log-normal sizes",
    "dominant": "one cluster holds a third of the records",
    "copies": "log-normal sizes, each cluster's records identical",
    "paired": "each cluster has 2 records on both sides",
}
CORRELATION = 0.3  # within a cluster


@dataclass(frozen=True)
class Cell:
    clusters1: int
    clusters0: int
    rate1: float
    rate0: float
    shape: str
    scores: str


@dataclass(frozen=True)
class Outcome:
    coverage: float
    plain_coverage: float
    """Of cluster-robust t."""
    relative_width: float
    """Against the middle 95% of the estimate itself, which no method knows."""


def cluster_sizes(shape, count, generator):
    if shape in ("skewed", "copies"):
        return np.ceil(generator.lognormal(1, 1, count)).astype(int)
    sizes = np.full(count, {"single": 1, "equal": 8, "dominant": 4, "paired": 2}[shape])
    if shape == "dominant":
        sizes[0] = 2 * (count - 1)
    return sizes


def draw(cell, generator):
    counts = (cell.clusters1, cell.clusters0)
    sizes = np.concatenate([cluster_sizes(cell.shape, count, generator) for count in counts])
    first0 = 0 if cell.shape == "paired" else cell.clusters1
    clusters = np.repeat(np.concatenate([np.arange(counts[0]), first0 + np.arange(counts[1])]), sizes)
    in_group = np.repeat(np.arange(sum(counts)) < counts[0], sizes)
    # A record takes its cluster's uniform number or one of its own, which leaves the true rates exact.
    shared = generator.random(len(clusters)) < (1 if cell.shape == "copies" else CORRELATION**0.5)
    uniform = np.where(shared, generator.random(sum(counts))[clusters], generator.random(len(clusters)))
    rates = np.where(in_group, cell.rate1, cell.rate0)
    if cell.scores == "binary":
        return (uniform < rates).astype(float), in_group, clusters
    if cell.scores == "spiked":  # nearly constant, but a rare cluster scores 1, as with toxicity
        spike = np.minimum(0.03, rates / 2)
        base = (rates - spike) / (1 - spike)
        usual = base + np.minimum(base, 1 - base) * (uniform - 0.5) / 2
        return np.where(generator.random(sum(counts))[clusters] < spike, 1.0, usual), in_group, clusters
    with np.errstate(divide="ignore"):
        return uniform ** (1 / rates - 1), in_group, clusters  # its mean is the rate, and it is skewed


def plain_margin(scores, in_group, clusters):
    means = np.where(in_group, scores[in_group].mean(), scores[~in_group].mean())
    influence = (scores - means) / np.where(in_group, in_group.sum(), -(~in_group).sum())
    count = clusters.max() + 1
    variance = np.square(np.bincount(clusters, influence)).sum() * count / (count - 1)
    return student_quantile(0.975, count - 1) * variance**0.5


def simulate(cell, repeats, seed=0):
    generator = np.random.default_rng(seed)
    truth, found = cell.rate1 - cell.rate0, []
    for _ in range(repeats):
        sample = draw(cell, generator)
        sides = summarise(*sample)
        found.append((*sides.difference(), sides.inside.mean - sides.outside.mean, plain_margin(*sample)))
    low, high, estimate, margin = np.array(found).T
    spread = np.ptp(np.quantile(estimate, [0.025, 0.975]))
    return Outcome(
        coverage=float(np.mean((low <= truth) & (truth <= high))),
        plain_coverage=float(np.mean(np.abs(estimate - truth) <= margin)),
        relative_width=float(np.mean(high - low) / spread) if spread else np.nan,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    grid = itertools.product(SIZES, RATES, SHAPES, ("binary", "continuous", "spiked"))
    cells = [Cell(*sizes, *rates, shape, scores) for sizes, rates, shape, scores in grid]
    with ProcessPoolExecutor(arguments.processes) as pool:
        run = partial(simulate, repeats=arguments.repeats, seed=arguments.seed)
        outcomes = dict(zip(cells, pool.map(run, cells, chunksize=4), strict=True))
    print(f"{len(cells)} simulated cells, {arguments.repeats} samples each. Widths are medians over cells with")
    print("rates from 0.1 to 0.95, by the smaller side's clusters, for binary / continuous scores.\n")
    print("| Shape | Lowest coverage | Median | Lowest for plain t | Width at 15 | at 30 | at 100 | at 400 |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for shape in SHAPES:
        own = {cell: outcome for cell, outcome in outcomes.items() if cell.shape == shape}
        coverages = [outcome.coverage for outcome in own.values()]
        plain = min(outcome.plain_coverage for cell, outcome in own.items() if cell.rate1 >= 0.1)
        widths = [" / ".join(median_width(own, n, s) for s in ("binary", "continuous")) for n in (15, 30, 100, 400)]
        print(f"| {shape} | {min(coverages):.1%} | {np.median(coverages):.1%} | {plain:.1%} | {' | '.join(widths)} |")
    short = {cell: outcome.coverage for cell, outcome in outcomes.items() if outcome.coverage < 0.93}
    for cell, coverage in short.items():
        print(f"Under 93%: {cell} {coverage:.1%}")
    raise SystemExit(bool(short))


def median_width(outcomes, clusters, scores):
    chosen = [o for c, o in outcomes.items() if (c.clusters1, c.scores) == (clusters, scores) and c.rate1 >= 0.1]
    return f"{np.median([outcome.relative_width for outcome in chosen]):.2f}"


if __name__ == "__main__":
    main()
