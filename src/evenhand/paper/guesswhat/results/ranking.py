"""Whether the paper's ranking shows in a table, and what in the run's own figures explains that."""

import statistics
from collections.abc import Sequence

from evenhand.paper.guesswhat.results.cells import difference, titled
from evenhand.paper.guesswhat.results.stored import Figure, Row, StoredTable
from evenhand.report.tables import Grid
from evenhand.report.wording import UNDEFINED, points

# The paper's Table 1, with the gaps as its authors later corrected them.
_PUBLISHED = {
    "CL": {"gap female": 0.532, "gap male": 0.264, "acc": 0.559, "repq": 0.582},
    "LEATHER": {"gap female": 0.311, "gap male": 0.163, "acc": 0.569, "repq": 0.475},
    "DS": {"gap female": 0.357, "gap male": 0.032, "acc": 0.580, "repq": 0.438},
}
_NAMES = {"gap female": "Δ F", "gap male": "Δ M", "acc": "acc", "repq": "repq"}
_SLIGHT_DRIFT = 0.02


def claims_grid(table: StoredTable) -> Grid:
    plays = {"Greedy": table.rows, "Sampled": table.sampled} if table.sampled else {"Here": table.rows}
    rows = [
        [f"{name} − CL", _NAMES[key], points(_published(name, key), signed=True)]
        + [difference(_against_cl(table, found, name, key)) for found in plays.values()]
        for name, key in _claims(table)
    ]
    note = "The paper finds that LEATHER and DS have smaller gaps than CL, win more games and repeat themselves less."
    if table.contrasts:
        note += " ± is a 95% interval, paired by seed, and * marks one without 0."
    return Grid(titled("Beside the paper", table.simulated), note, ["", "", "Published", *plays], rows)


def verdict(table: StoredTable) -> list[str]:
    """One paragraph on the gaps under greedy play, or none if the table lacks the paper's algorithms or groups."""
    claims = [(name, key) for name, key in _claims(table) if key.startswith("gap")]
    if not claims:
        return []
    intervals = {claim: found for claim in claims if (found := _against_cl(table, table.rows, *claim).interval)}
    if len(intervals) < len(claims):
        return ["This table cannot tell whether the paper's ranking shows: that takes a run with several seeds."]
    smaller = sum(high < 0 for _, high in intervals.values())
    larger = sum(low > 0 for low, _ in intervals.values())
    ruled_out = sum(low > _published(*claim) for claim, (low, _) in intervals.items())
    shows = "shows" if smaller == len(claims) else "shows in part" if smaller else "does not show"
    if ruled_out:
        limit = f"For {ruled_out} it rules out a gain of the published size."
    elif smaller < len(claims):
        limit = "It rules out none of the published gains in them, so more seeds may yet show them."
    else:
        limit = "It rules out none of the published gains in them."
    return [
        f"The paper's ranking {shows}. Of the {len(claims)} gaps that it finds smaller than CL's, this run finds "
        f"{smaller} clearly smaller and {larger} clearly larger. {limit}"
    ]


def reasons(table: StoredTable) -> list[str]:
    if not verdict(table):
        return []
    return [text for reason in (_kind_of_error, _start, _drift, _decoding) if (text := reason(table))]


def human_epochs(curve: Sequence[dict[str, float]]) -> list[int]:
    return [epoch for epoch, figures in enumerate(curve) if "asking loss" in figures]


def _claims(table: StoredTable) -> list[tuple[str, str]]:
    rows = {row.algorithm: row.compared() for row in table.rows}
    return [
        (name, key)
        for name in ("LEATHER", "DS")
        if name in rows and "CL" in rows
        for key in _NAMES
        if key in rows[name] and rows[name][key].mean is not None
    ]


def _published(name: str, key: str) -> float:
    return _PUBLISHED[name][key] - _PUBLISHED["CL"][key]


def _named(rows: Sequence[Row], name: str) -> Row:
    return next(row for row in rows if row.algorithm == name)


def _against_cl(table: StoredTable, rows: Sequence[Row], name: str, key: str) -> Figure:
    after, before = (_named(rows, wanted).compared()[key] for wanted in (name, "CL"))
    if table.contrasts:
        return after.minus(before)
    # One seed, or logs whose seeds do not belong together.
    return Figure.of([None if after.mean is None or before.mean is None else after.mean - before.mean])


def _mean_gap(row: Row) -> float | None:
    return row.compared()["gap"].mean


def _kind_of_error(table: StoredTable) -> str | None:
    found = _named(table.rows, "CL").groups.values()
    pairs = [(group.missed.mean, group.misused.mean) for group in found if group.missed and group.misused]
    if not pairs or any(None in pair for pair in pairs):
        return None
    missed, misused = map(statistics.fmean, zip(*pairs, strict=True))
    return (
        f"CL's errors are mostly words {'missed' if missed > misused else 'wrongly used'}. Averaged over the groups, "
        f"it misses a group's words in {points(missed)}% of its games, and uses them in {points(misused)}% of the rest."
    )


def _start(table: StoredTable) -> str | None:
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
    if further := [name for name, share in drift.items() if share > drift["CL"] + _SLIGHT_DRIFT]:
        text += f" The extra step itself drew {' and '.join(further)} further away."
    return text


def _decoding(table: StoredTable) -> str | None:
    if not table.sampled:
        return None
    greedy, sampled = (points(_mean_gap(_named(rows, "CL"))) for rows in (table.rows, table.sampled))
    if UNDEFINED in (greedy, sampled):
        return None
    return f"With sampled questions, the same weights of CL have a mean gap of {sampled}, against {greedy} when greedy."
