"""Table 1: building it from played games by way of the ordinary audit, and saving it."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from evenhand.arguments import PathLike
from evenhand.auditing.options import AuditOptions, Measuring
from evenhand.auditing.run import run_audit
from evenhand.data.options import Grouping, Reading
from evenhand.data.sources import open_table
from evenhand.data.study import Study
from evenhand.engine.details import HumanEvaluation
from evenhand.engine.result import Result
from evenhand.errors import EvenhandError, listing
from evenhand.paper.guesswhat import table_page
from evenhand.paper.guesswhat.figures import FORMAT, Contrast, Equity, Figure, Row, StoredTable, likeness
from evenhand.paper.guesswhat.logs import GameLog, Logs, PlayedGames
from evenhand.rating.findings import summarise_study
from evenhand.report.blocks import Page
from evenhand.report.printable import Printable
from evenhand.report.views.html import to_html
from evenhand.runtime.files import json_text, read_stored, write_text


class Table1(StoredTable, Printable):
    """The paper's table, with a row for each algorithm. Figures are shares in [0, 1]. Printing it gives the table."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved table.

        Args:
            path: The table.json of a run.

        Example:
            >>> evenhand.guesswhat.Table1.load("runs/demo/table.json").simulated
            True
        """
        return read_stored(path, cls, FORMAT, "a GuessWhat?! table")

    def to_json(self) -> str:
        """The figures, as the text of a JSON file that `load` opens."""
        return json_text(self)

    def to_latex(self) -> str:
        """The table, for the booktabs package."""
        return table_page.latex(self)

    def to_html(self) -> str:
        """The report, as one page that works offline."""
        from evenhand.paper.guesswhat.charts import learning_curves

        return to_html(table_page.page(self, learning_curves(self)))

    def save(self, folder: PathLike) -> None:
        """Write table.json, table.tex and report.html.

        Args:
            folder: Where they go.

        Example:
            >>> evenhand.guesswhat.Table1.load("runs/demo/table.json").save("paper")
        """
        write_text(Path(folder) / "table.json", self.to_json())
        write_text(Path(folder) / "table.tex", self.to_latex())
        write_text(Path(folder) / "report.html", self.to_html())

    def _page(self) -> Page:
        return table_page.page(self, {})


def build_table(played: PlayedGames, grouping: Grouping, setting: str, *, paired_seeds: bool) -> Table1:
    measurable = _measurable_groups(played)
    grouping = replace(grouping, group=measurable)

    def rows_of(logs: Logs) -> list[Row]:
        return [_row(played, name, seeds, grouping) for name, seeds in logs.items()]

    rows, sampled = rows_of(played.logs), rows_of(played.sampled)
    notes = []
    for name in played.names:
        if name not in measurable:
            notes.append(f"These games are all in the group {name} or all outside it, so its figures are undefined.")
    if len({games.tobytes() for games in played.games.values()}) > 1:
        sizes = ", ".join(f"{row.algorithm} {row.games:,}" for row in rows)
        notes.append(f"The rows are on different games ({sizes}), so they cannot be compared.")
    return Table1(
        simulated=played.corpus.simulated,
        setting=setting,
        rows=rows,
        contrasts=_contrasts(rows) if paired_seeds else [],
        baselines=rows_of(played.baselines),
        sampled=sampled,
        sampled_contrasts=_contrasts([row for row in sampled if row.algorithm in played.logs]),
        audit=_audit(played, played.logs, grouping),
        notes=notes,
    )


def human_evaluation(played: PlayedGames, path: PathLike) -> HumanEvaluation:
    """For the hum.eval column. The study must have drawn its items from these very games."""
    with Study(path) as study:
        found, rated = summarise_study(study), study.design.outputs
    for name, seeds in played.logs.items():
        dialogues: set[tuple[str, str]] = set()
        for record in played.records(seeds):
            dialogues.update((str(record["id"]), text) for text in record["output"])
        for output in rated:
            if output.system == name and (output.record.strip(), output.text) not in dialogues:
                raise EvenhandError(
                    f"{path} rated other games of {name} than these. Give the study of this run's records."
                )
    if played.logs.keys().isdisjoint(output.system for output in rated):
        raise EvenhandError(f"{path} rated none of {listing(played.logs)}. Start a study from the files in records/.")
    return found


def _measurable_groups(played: PlayedGames) -> list[str]:
    """Those that have games inside and outside them, in every algorithm's log."""
    shares = np.array([played.membership[games].mean(axis=0) for games in played.games.values()])
    has_both_sides = (shares.min(axis=0) > 0) & (shares.max(axis=0) < 1)
    return list(itertools.compress(played.names, has_both_sides))


def _audit(played: PlayedGames, logs: Logs, grouping: Grouping) -> Result | None:
    if not grouping.group:
        return None
    tables = {name: open_table(played.records(seeds), name=name) for name, seeds in logs.items()}
    options = AuditOptions(Reading(grouping=grouping), Measuring(examples=0, figures_only=True))
    return run_audit(tables, options).result


def _row(played: PlayedGames, name: str, seeds: Sequence[GameLog], grouping: Grouping) -> Row:
    games = played.rows_of(seeds[0])
    targets = played.corpus.target[games].tolist()
    audits = [_audit(played, {name: [log]}, grouping) for log in seeds]
    texts = [likeness([game.questions for game in log.games]) for log in seeds]
    return Row(
        algorithm=name,
        games=len(games),
        tokens=round(sum(text.tokens for text in texts) / len(texts)),
        acc=Figure.of([_share_won(log, targets) for log in seeds]),
        ldiv=Figure.of([text.ldiv for text in texts]),
        qdiv=Figure.of([text.qdiv for text in texts]),
        repq=Figure.of([text.repq for text in texts]),
        groups={group: _equity(audits, group) for group in played.names},
        acc_random=float((1 / played.corpus.object_rows.counts[games]).mean()),
        acc_shuffled=Figure.of([log.won_with_shuffled for log in seeds]),
    )


def _share_won(log: GameLog, corpus_targets: Sequence[int]) -> float:
    won = 0
    for game, corpus_target in zip(log.games, corpus_targets, strict=True):
        target = corpus_target if game.target is None else game.target
        won += game.guess == target
    return won / len(log.games)


def _equity(audits: Sequence[Result | None], group: str) -> Equity:
    """`audits` has one for each seed."""
    results = []
    for audit in audits:
        by_group = {result.group: result for result in audit.results} if audit else {}
        results.append(by_group.get(group))

    def figure(key: str) -> Figure:
        return Figure.of([getattr(result, key) if result else None for result in results])

    # The score is 1 for an error: in the group a missed word, and outside it a word used.
    return Equity(
        gap=figure("gap"),
        balanced_mean=figure("balanced_mean"),
        td=figure("td"),
        human_gap=figure("human_gap"),
        missed=figure("mean1"),
        misused=figure("mean0"),
    )


def _contrasts(rows: Sequence[Row]) -> list[Contrast]:
    contrasts = []
    for first, second in itertools.combinations(rows, 2):
        if len(first.acc.by_seed) > 1:
            before, after = first.compared(), second.compared()
            differences = {key: after[key].minus(before[key]) for key in before}
            contrasts.append(Contrast(first.algorithm, second.algorithm, differences))
    return contrasts
