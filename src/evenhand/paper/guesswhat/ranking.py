"""Whether the paper's ranking shows in a table, and what in the run's own figures explains that."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.paper.guesswhat.figures import Curve, Figure, Row, StoredTable
from evenhand.runtime.wording import UNDEFINED, points

# The paper's Table 1, with the gaps as its authors later corrected them.
_PUBLISHED = {
    "CL": {"gap female": 0.532, "gap male": 0.264, "acc": 0.559, "repq": 0.582},
    "LEATHER": {"gap female": 0.311, "gap male": 0.163, "acc": 0.569, "repq": 0.475},
    "DS": {"gap female": 0.357, "gap male": 0.032, "acc": 0.580, "repq": 0.438},
}
_SLIGHT_DRIFT = 0.02


@dataclass(frozen=True)
class Claim:
    """That an algorithm is better than CL in a figure."""

    algorithm: str
    figure: str

    @property
    def published(self) -> float:
        """The paper's difference from CL."""
        return _PUBLISHED[self.algorithm][self.figure] - _PUBLISHED["CL"][self.figure]

    def measured(self, rows: Sequence[Row], *, paired: bool) -> Figure:
        """The same difference in these rows. It has no interval unless their seeds belong together."""
        before = _named(rows, "CL").compared()[self.figure]
        after = _named(rows, self.algorithm).compared()[self.figure]
        if paired:
            return after.minus(before)
        return Figure.of([after.mean]).minus(Figure.of([before.mean]))


def claims(table: StoredTable) -> list[Claim]:
    """Those of the paper's claims for which the table has the figures."""
    rows = {row.algorithm: row.compared() for row in table.rows}
    found = []
    for algorithm in ("LEATHER", "DS"):
        if "CL" not in rows or algorithm not in rows:
            continue
        for figure in _PUBLISHED[algorithm]:
            if figure in rows[algorithm] and rows[algorithm][figure].mean is not None:
                found.append(Claim(algorithm, figure))
    return found


def verdict(table: StoredTable) -> list[str]:
    """One paragraph on the gaps under greedy play, or none if the table lacks the paper's algorithms or groups."""
    gaps = [claim for claim in claims(table) if claim.figure.startswith("gap")]
    if not gaps:
        return []
    smaller = larger = ruled_out = 0
    for claim in gaps:
        interval = claim.measured(table.rows, paired=bool(table.contrasts)).interval
        if interval is None:
            return ["This table cannot tell whether the paper's ranking shows: that takes a run with several seeds."]
        low, high = interval
        smaller += high < 0
        larger += low > 0
        ruled_out += low > claim.published
    if smaller == len(gaps):
        shows = "shows"
    elif smaller:
        shows = "shows in part"
    else:
        shows = "does not show"
    if ruled_out:
        limit = f"For {ruled_out} it rules out a gain of the published size."
    elif smaller < len(gaps):
        limit = "It rules out none of the published gains in them, so more seeds may yet show them."
    else:
        limit = "It rules out none of the published gains in them."
    return [
        f"The paper's ranking {shows}. Of the {len(gaps)} gaps that it finds smaller than CL's, this run finds "
        f"{smaller} clearly smaller and {larger} clearly larger. {limit}"
    ]


def reasons(table: StoredTable) -> list[str]:
    if not verdict(table):
        return []
    texts = [_kind_of_error(table), _before_self_play(table), _drift(table), _decoding(table)]
    return [text for text in texts if text]


def human_epochs(curve: Curve) -> list[int]:
    return [epoch for epoch, figures in enumerate(curve) if "asking loss" in figures]


def _named(rows: Sequence[Row], name: str) -> Row:
    return {row.algorithm: row for row in rows}[name]


def _mean_gap(row: Row) -> float | None:
    return row.compared()["gap"].mean


def _kind_of_error(table: StoredTable) -> str | None:
    groups = _named(table.rows, "CL").groups.values()
    missed = Figure.of([equity.missed.mean for equity in groups]).mean
    misused = Figure.of([equity.misused.mean for equity in groups]).mean
    if missed is None or misused is None:
        return None
    commoner = "missed" if missed > misused else "wrongly used"
    return (
        f"CL's errors are mostly words {commoner}. Averaged over the groups, it misses a group's words in "
        f"{points(missed)}% of its games, and uses them in {points(misused)}% of the rest."
    )


def _before_self_play(table: StoredTable) -> str | None:
    if len(table.baselines) < 2:
        return None
    players, start = map(_mean_gap, table.baselines)
    ends = ", ".join(f"{row.algorithm} {points(_mean_gap(row))}" for row in table.rows)
    return f"The mean gap is {points(start)} before self-play, and after it: {ends}. The players' is {points(players)}."


def _drift(table: StoredTable) -> str | None:
    """LEATHER's extra step has no loss on words. It is meant to hold the encoder near people's."""
    curves = table.curves.get("CL", [[]])
    last = max(human_epochs(curves[0]), default=0)
    if last >= len(curves[0]) - 1:
        return None

    def loss(name: str, epoch: int) -> float:
        return statistics.fmean(curve[epoch]["question loss"] for curve in table.curves[name])

    start = loss("CL", last)
    drift = {name: loss(name, -1) / start - 1 for name in _PUBLISHED if name in table.curves}
    others = " and ".join(f"{share:+z.1%} for {name}" for name, share in drift.items() if name != "CL")
    text = (
        "The extra step of LEATHER and DS has no loss on words. It is meant to keep self-play from drawing the encoder "
        f"away from human dialogues. Since CL's last epoch on human questions, the loss on them has moved by "
        f"{drift['CL']:+z.1%} for CL, {others}."
    )
    if drift["CL"] < _SLIGHT_DRIFT:
        text += " So CL has little drift to correct."
    further = [name for name, share in drift.items() if share > drift["CL"] + _SLIGHT_DRIFT]
    if further:
        text += f" The extra step itself drew {' and '.join(further)} further away."
    return text


def _decoding(table: StoredTable) -> str | None:
    if not table.sampled:
        return None
    greedy = points(_mean_gap(_named(table.rows, "CL")))
    sampled = points(_mean_gap(_named(table.sampled, "CL")))
    if UNDEFINED in (greedy, sampled):
        return None
    return f"With sampled questions, the same weights of CL have a mean gap of {sampled}, against {greedy} when greedy."
