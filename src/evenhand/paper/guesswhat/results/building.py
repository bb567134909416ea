"""From played games to Table 1."""

import itertools
from collections.abc import Sequence

from evenhand.data.options import Grouping
from evenhand.paper.guesswhat.results.records import PlayedGames
from evenhand.paper.guesswhat.results.rows import RowBuilder
from evenhand.paper.guesswhat.results.stored import Contrast, Row
from evenhand.paper.guesswhat.results.table import Table1


def build_table(played: PlayedGames, grouping: Grouping, setting: str, *, paired_seeds: bool) -> Table1:
    builder = RowBuilder(played, grouping)
    rows, sampled = builder.rows(played.logs), builder.rows(played.sampled)
    notes = [
        f"These games are all in the group {name} or all outside it, so its figures are undefined."
        for name in played.names
        if name not in builder.measurable
    ]
    if len({games.tobytes() for games in played.games.values()}) > 1:
        sizes = ", ".join(f"{row.algorithm} {row.games:,}" for row in rows)
        notes.append(f"The rows are on different games ({sizes}), so they cannot be compared.")
    return Table1(
        simulated=played.corpus.simulated,
        setting=setting,
        rows=rows,
        contrasts=_contrasts(rows) if paired_seeds else [],
        baselines=builder.rows(played.baselines),
        sampled=sampled,
        sampled_contrasts=_contrasts([row for row in sampled if row.algorithm in played.logs]),
        audit=builder.audit(played.logs),
        notes=notes,
    )


def _contrasts(rows: Sequence[Row]) -> list[Contrast]:
    return [_contrast(first, second) for first, second in itertools.combinations(rows, 2) if len(first.acc.by_seed) > 1]


def _contrast(first: Row, second: Row) -> Contrast:
    before, after = first.compared(), second.compared()
    return Contrast(first.algorithm, second.algorithm, {key: after[key].minus(before[key]) for key in before})
