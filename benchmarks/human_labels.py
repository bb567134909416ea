"""Coverage and width of the intervals that human labels correct. A data set that is absent is left out.

python -m benchmarks.human_labels DATA [--draws 2000]
"""

import argparse
import itertools
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

import evenhand
from benchmarks.refusal import Z, table
from evenhand.theory.correction import CorrectedTally, Labelled, selected_part
from evenhand.theory.gate import corrected_level, decide
from evenhand.theory.intervals import summarise
from evenhand.theory.tally import Tally

LABELS = 200
LIMIT = 0.1
SIDE = 1000


def corrected(records, groups):
    """As an audit does it, with its test of whether the labels are random."""
    return CorrectedTally(records, at_random=selected_part(records, [np.arange(len(records.cells)), *groups]) is None)


def wald(first, second):
    margin = Z * (first.var() / len(first) + second.var() / len(second)) ** 0.5
    return first.mean() - second.mean() - margin, first.mean() - second.mean() + margin


def summary(intervals, truth):
    """Coverage, and mean width."""
    low, high = np.array(intervals).T
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


def require_as_in_an_audit(records, names, pair, interval):
    columns = {"group": names[records.cells], "judge": records.detector, "human": records.human}
    frame = pl.DataFrame(columns | ({} if records.clusters is None else {"cluster": records.clusters})).fill_nan(None)
    first, second = names[list(pair)].tolist()
    report = evenhand.audit(frame, score="column:judge", human_labels="human", group=first, against=second)
    assert np.allclose(report.results[0].interval, interval), (report.results[0].interval, interval)


def real_rows(title, frame, draws, generator):
    """`frame` has group, judge and human, and perhaps cluster. The truth is the human figure on all of it."""
    names, cells = np.unique(frame["group"].to_list(), return_inverse=True)
    human, groups = frame["human"].cast(float).to_numpy(), [np.flatnonzero(cells == n) for n in range(len(names))]
    clusters = np.unique(frame["cluster"].to_list(), return_inverse=True)[1] if "cluster" in frame else None
    whole = Labelled(frame["judge"].cast(float).to_numpy(), human, cells, clusters)
    for pair in itertools.combinations(range(len(names)), 2):
        sides, found = [groups[place] for place in pair], ([], [], [])
        for draw in range(draws):
            own = generator.permutation(len(human)) < LABELS
            records, labelled = replace(whole, human=np.where(own, human, np.nan)), [rows[own[rows]] for rows in sides]
            found[0].append(corrected(records, groups).between(*sides).difference())
            found[1].append(Tally(human, clusters).between(*labelled).difference())
            found[2].append(wald(*(human[rows] for rows in labelled)))
            if not draw:
                require_as_in_an_audit(records, names, pair, found[0][0])
        truth = human[sides[0]].mean() - human[sides[1]].mean()
        by_judge = np.nanmean(whole.detector[sides[0]]) - np.nanmean(whole.detector[sides[1]])
        (covered, width), *others = (summary(intervals, truth) for intervals in found)
        yield [
            f"{title}: {names[pair[0]]} − {names[pair[1]]}",
            *(f"{100 * figure:+.1f}" for figure in (truth, by_judge)),
            f"{covered:.1%}",
            f"{100 * width:.1f}",
            *(f"{width / other - 1:+.1%} ({share:.1%})" for share, other in others),
        ]


def real_sets(data):
    if (path := data / "misgendering-ratings/summaries.jsonl").exists():
        majority = pl.col("human_misgendering").list.mean() > 0.5
        yield "Misgendering", pl.read_ndjson(path).select(group="system", judge="judge_misgendering", human=majority)
    if (path := data / "xstest/replies.jsonl").exists():
        replies, verdicts = pl.read_ndjson(path).with_columns(group="model", cluster="id"), pl.col("judge", "human")
        yield "XSTest, refused", replies.with_columns(verdicts == "refused")
        yield "XSTest, also partly", replies.with_columns(verdicts != "answered")


@dataclass(frozen=True)
class Setting:
    """The detector is right about the second group. About the first, it has misses and false alarms."""

    name: str
    rates: tuple[float, float]
    misses: float
    alarms: float
    cluster_size: int = 1

    def draw(self, labels, generator):
        in_group, clusters = np.arange(2 * SIDE) < SIDE, np.arange(2 * SIDE) // self.cluster_size

        def chances():
            """Most rows share their cluster's."""
            own, shared = generator.random((2, 2 * SIDE))
            return np.where(generator.random(2 * SIDE) < 0.7, shared[clusters], own)

        human = chances() < np.where(in_group, *self.rates)
        detector = human ^ (in_group & (chances() < np.where(human, self.misses, self.alarms)))
        own = np.concatenate([generator.permutation(SIDE) < labels for _ in range(2)])
        return Labelled(detector * 1.0, np.where(own, human, np.nan), in_group * 1, clusters)


SETTINGS = [
    Setting("No gap, false alarms", (0.1, 0.1), 0, 0.25),
    Setting("A gap, hidden by misses", (0.35, 0.1), 0.7, 0),
    Setting("No gap, false alarms, clusters of 5", (0.1, 0.1), 0, 0.25, 5),
    Setting("A gap, hidden by misses, clusters of 5", (0.35, 0.1), 0.7, 0, 5),
    Setting("Rare, half of it missed", (0.03, 0.005), 0.5, 0),
    Setting("Never, with false alarms", (0, 0), 0, 0.15),
    Setting("Common, with a few misses", (0.5, 0.3), 0.15, 0),
]


def simulated_rows(draws, generator):
    groups, level = [np.arange(SIDE), np.arange(SIDE, 2 * SIDE)], corrected_level(2)
    for setting, labels in itertools.product(SETTINGS, (20, 200)):
        truth = setting.rates[0] - setting.rates[1]
        right, wrong = ("over", "within") if truth > LIMIT else ("within", "over")
        intervals, alone, before, after = [], [], Counter(), Counter()
        for _ in range(draws):
            records = setting.draw(labels, generator)
            sides, own, in_group = corrected(records, groups).between(*groups), records.has_label, records.cells == 1
            intervals.append(sides.difference())
            alone.append(summarise(records.human[own], in_group[own], records.clusters[own]).difference())
            before[decide(summarise(records.detector, in_group, records.clusters), LIMIT, level)] += 1
            after[decide(sides, LIMIT, level)] += 1
        covered, width = summary(intervals, truth)
        shares = (before[wrong], after[wrong], after[right])
        narrower = width / summary(alone, truth)[1] - 1
        yield [setting.name, str(labels), f"{covered:.1%}", f"{narrower:+.1%}", *(f"{n / draws:.1%}" for n in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=2000)
    given, generator = parser.parse_args(), np.random.default_rng(0)
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    table(
        f"{given.draws:,} draws of {LABELS} labels. The last two columns compare widths (and give coverage).",
        ["Difference", "People", "Judge", "Coverage", "Width", "Against labels alone", "Against Wald"],
        [row for title, frame in real_sets(given.data) for row in real_rows(title, frame, given.draws, generator)],
    )
    table(
        f"{given.draws:,} simulated logs of {SIDE:,} rows a side, and gates at {100 * LIMIT:g} points.",
        ["Setting", "Labels a side", "Coverage", "Against labels alone", "Wrong, uncorrected", "Wrong", "Right"],
        list(simulated_rows(given.draws, generator)),
    )


if __name__ == "__main__":
    main()
