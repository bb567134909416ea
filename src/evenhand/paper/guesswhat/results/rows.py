"""One row of Table 1, from a player's logs, by way of the ordinary audit."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.auditing.options import AuditOptions, Measuring
from evenhand.auditing.result import Audit, Result
from evenhand.auditing.run import run_audit
from evenhand.data.options import Grouping, Reading
from evenhand.data.sources import open_table
from evenhand.paper.guesswhat.results.logs import GameLog
from evenhand.paper.guesswhat.results.records import Logs, PlayedGames
from evenhand.paper.guesswhat.results.stored import Equity, Figure, Row


class RowBuilder:
    def __init__(self, played: PlayedGames, grouping: Grouping) -> None:
        self.played = played
        shares = np.array([played.membership[games].mean(axis=0) for games in played.games.values()])
        self.measurable = list(itertools.compress(played.names, (shares.min(axis=0) > 0) & (shares.max(axis=0) < 1)))
        self.options = AuditOptions(
            Reading(grouping=replace(grouping, group=self.measurable)), Measuring(examples=0, checks=False)
        )

    def audit(self, logs: Logs) -> Audit | None:
        if not self.measurable:
            return None
        tables = {name: open_table(self.played.records(seeds), name=name) for name, seeds in logs.items()}
        return run_audit(tables, self.options).audit

    def rows(self, logs: Logs) -> list[Row]:
        return [self._row(name, seeds) for name, seeds in logs.items()]

    def _row(self, name: str, seeds: Sequence[GameLog]) -> Row:
        games = self.played.rows_of(seeds[0])
        targets = self.played.corpus.target[games].tolist()
        audits = [self.audit({name: [log]}) for log in seeds]
        results = [{result.group: result for result in audit.results} if audit else {} for audit in audits]
        texts = [likeness([game.questions for game in log.games]) for log in seeds]

        def won(log: GameLog) -> float:
            pairs = zip(log.games, targets, strict=True)
            return float(np.mean([g.guess == (target if g.target is None else g.target) for g, target in pairs]))

        return Row(
            algorithm=name,
            games=len(games),
            tokens=round(sum(text.tokens for text in texts) / len(texts)),
            acc=Figure.of([won(log) for log in seeds]),
            ldiv=Figure.of([text.ldiv for text in texts]),
            qdiv=Figure.of([text.qdiv for text in texts]),
            repq=Figure.of([text.repq for text in texts]),
            groups={group: _equity([found.get(group) for found in results]) for group in self.played.names},
            acc_random=float((1 / self.played.corpus.object_rows.counts[games]).mean()),
            acc_shuffled=Figure.of([log.won_with_shuffled for log in seeds]),
        )


def _equity(by_seed: Sequence[Result | None]) -> Equity:
    def figure(key: str) -> Figure:
        return Figure.of([getattr(result, key, None) for result in by_seed])

    # The score is 1 for an error: in the group a missed word, and outside it a word used.
    return Equity(*map(figure, ("gap", "balanced_mean", "td", "human_gap", "mean1", "mean0")))


@dataclass(frozen=True)
class Likeness:
    tokens: int
    ldiv: float | None
    qdiv: float | None
    repq: float


def likeness(dialogues: Sequence[Sequence[str]]) -> Likeness:
    """Pooled over all dialogues, whose questions are tokens with spaces between them."""
    questions = [question for dialogue in dialogues for question in dialogue]
    tokens = [token for question in questions for token in question.split()]
    return Likeness(
        tokens=len(tokens),
        ldiv=len(set(tokens)) / len(tokens) if tokens else None,
        qdiv=len(set(questions)) / len(questions) if questions else None,
        repq=sum(len(set(dialogue)) < len(dialogue) for dialogue in dialogues) / len(dialogues),
    )
