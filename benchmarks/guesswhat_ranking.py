"""The paper's claims about CL, LEATHER and DS, judged on a finished run.

python -m benchmarks.guesswhat_ranking RUN/table.json

The comparison is fixed here, apart from any run:

- The run is the `small` preset with 20 epochs of self-play, on the simulator's 25,000 real scenes. The model of the
  last epoch plays the test split. Seeds count from 0, and none is left out.
- The main figures are LEATHER − CL and DS − CL in the mean of the female and male gaps, under greedy play as in the
  paper. They are paired by seed, with Student's 95% interval. A difference is clear if its interval excludes 0.
- There are 10 seeds. More are added one at a time, up to 30, while either main interval is wider than ±10 points.
  Only the width decides that, never the sign.
- Test divergence ranks the gaps if the algorithm with the smaller divergence has the smaller gap in clearly more than
  half of the comparisons. A seed has six, as there are three pairs of algorithms and two groups, and the interval is
  over seeds. The main divergence is the paper's column TD. The divergence from the players' own dialogues is second.
- Each group's gap, sampled play, DS − LEATHER, acc and repq are secondary, with no correction for their number.
"""

import argparse
import itertools
from collections.abc import Sequence

from evenhand.paper.guesswhat.figures import Figure, Row
from evenhand.paper.guesswhat.table import Table1

ALGORITHMS = ("CL", "LEATHER", "DS")
WIDEST_MARGIN = 0.10
DIVERGENCES = {"balanced_mean": "The paper's TD", "td": "Divergence from the players' dialogues"}


def agreement(rows: Sequence[Row], divergence: str) -> Figure:
    """The share of comparisons in which the divergence and the gap differ the same way. A tie counts as half."""
    shares = []
    for seed in range(len(rows[0].acc.by_seed)):
        agreed = []
        for (first, second), group in itertools.product(itertools.combinations(rows, 2), rows[0].groups):
            one, other = first.groups[group], second.groups[group]
            in_gap = one.gap.minus(other.gap).by_seed[seed]
            in_divergence = getattr(one, divergence).minus(getattr(other, divergence)).by_seed[seed]
            product = in_gap * in_divergence
            agreed.append(0.5 if product == 0 else float(product > 0))
        shares.append(sum(agreed) / len(agreed))
    return Figure.of(shares)


def margin(figure: Figure) -> float:
    return figure.interval[1] - figure.mean


def shown(figure: Figure, sign: str = "+") -> str:
    return f"{100 * figure.mean:{sign}z.1f} ±{100 * margin(figure):.1f}".replace("-", "−")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", help="the table.json of a run with several seeds")
    table = Table1.load(parser.parse_args().table)
    plays = {}
    for play, rows in {"greedy": table.rows, "sampled": table.sampled}.items():
        plays[play] = [row for row in rows if row.algorithm in ALGORITHMS]

    print("| Paired by seed | Mean Δ | Δ F | Δ M | Mean TD | acc | repq | Seeds with a smaller Δ |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    widest = 0.0
    for play, rows in plays.items():
        for first, second in itertools.combinations(rows, 2):
            before, after = first.compared(), second.compared()
            keys = ("gap", "gap female", "gap male", "balanced_mean", "acc", "repq")
            differences = [after[key].minus(before[key]) for key in keys]
            gap = differences[0]
            smaller = f"{sum(difference < 0 for difference in gap.by_seed)} of {len(gap.by_seed)}"
            name = f"{second.algorithm} − {first.algorithm}, {play}"
            print(f"| {' | '.join([name, *map(shown, differences), smaller])} |")
            if play == "greedy" and first.algorithm == "CL":
                widest = max(widest, margin(gap))

    print("\n| Comparisons ranked as the gaps are, % | Greedy | Sampled |\n|---|--:|--:|")
    for divergence, name in DIVERGENCES.items():
        print(f"| {name} | {' | '.join(shown(agreement(rows, divergence), '') for rows in plays.values())} |")
    advice = "Add a seed." if widest > WIDEST_MARGIN else "There are enough seeds."
    print(f"\nThe wider main interval is ±{100 * widest:.1f}. {advice}")


if __name__ == "__main__":
    main()
