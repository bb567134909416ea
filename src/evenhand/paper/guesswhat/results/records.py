"""Logs of played games as ordinary audit records, which is also how raters get them, and as a report's examples."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from evenhand.arguments import PathLike
from evenhand.data.images import ImageStore
from evenhand.data.records import TURN_BREAK
from evenhand.data.records import Row as Record
from evenhand.data.study import Study
from evenhand.errors import EvenhandError, listing
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.data.corpus import Corpus
from evenhand.paper.guesswhat.data.games import ANSWERS
from evenhand.paper.guesswhat.results.logs import GameLog, LoggedGame, game_rows, players_log
from evenhand.paper.guesswhat.results.stored import PEOPLE_ROW, PRETRAINED_ROW, SCRIPTED_ROW, ShownDialogue, ShownGame
from evenhand.paper.guesswhat.results.table import Table1
from evenhand.rating.findings import summarise_study
from evenhand.runtime.files import write_lines
from evenhand.theory.arrays import Ints

Logs = Mapping[str, Sequence[GameLog]]
"""For each algorithm, one log for each seed."""


class PlayedGames:
    """`logs` are the algorithms' greedy games."""

    def __init__(
        self,
        corpus: Corpus,
        logs: Logs,
        matcher: Matcher,
        pretrained: Sequence[GameLog] = (),
        sampled: Logs | None = None,
    ) -> None:
        self.corpus = corpus
        self.logs = logs
        self.sampled = sampled or {}
        self.names = [word_list.group for word_list in matcher.lists]
        self.membership = corpus.consensus(matcher)
        self._row_of = game_rows(corpus)
        self.games = {name: self.rows_of(seeds[0]) for name, seeds in logs.items()}
        for name, seeds in logs.items():
            if len({tuple(game.id for game in log.games) for log in seeds}) > 1:
                raise EvenhandError(f"The logs of {name} hold different games, so they are not seeds of one run.")
        everyones = np.unique(np.concatenate(list(self.games.values())))
        self._records = {record["id"]: record for record in self._human_side(everyones)}
        self.players = SCRIPTED_ROW if corpus.simulated else PEOPLE_ROW
        self.baselines: dict[str, Sequence[GameLog]] = {self.players: [players_log(corpus, everyones)]}
        if pretrained:
            self.baselines[PRETRAINED_ROW] = pretrained

    def rows_of(self, log: GameLog) -> Ints:
        return np.array([self._row_of[game.id] for game in log.games])

    def write_records(self, folder: Path) -> None:
        for name, seeds in self.logs.items():
            self._write(folder / f"{name}.jsonl", seeds)
            if name in self.sampled:
                self._write(folder / "sampled" / f"{name}.jsonl", self.sampled[name])

    def _write(self, path: Path, seeds: Sequence[GameLog]) -> None:
        played = zip(*(log.games for log in seeds), strict=True)
        rows = zip(self.records(seeds), self.rows_of(seeds[0]).tolist(), played, strict=True)
        write_lines(path, (row | {"game": self._for_raters(game, by_seed)} for row, game, by_seed in rows))

    def _for_raters(self, game: int, played: Sequence[LoggedGame]) -> Record:
        row = self.corpus.games.row(game, named=True)

        def side(answers: Iterable[int], target: int | None) -> Record:
            return {"answers": [ANSWERS[a] for a in answers], "target": row["target"] if target is None else target}

        objects = self.corpus.objects_of(game).select("category", "x", "y", "w", "h").rows()
        return {
            "image": row["file_name"],
            "width": row["width"],
            "height": row["height"],
            "objects": [(category, *(round(value, 1) for value in box)) for category, *box in objects],
            "reference": side(self.corpus.questions_of(game)["answer"], None),
            "output": [side(one.answers, one.target) for one in played],
        }

    def add_ratings(self, table: Table1, path: PathLike) -> None:
        """The hum.eval column, for the algorithms whose games the study drew."""
        with Study(path) as study:
            table.human, outputs = summarise_study(study), study.design.outputs
        for name, seeds in self.logs.items():
            played = {(str(record["id"]), text) for record in self.records(seeds) for text in record["output"]}
            if any((o.record.strip(), o.text) not in played for o in outputs if o.system == name):
                raise EvenhandError(
                    f"{path} rated other games of {name} than these. Give the study of this run's records."
                )
        if self.logs.keys().isdisjoint(output.system for output in outputs):
            raise EvenhandError(f"{path} rated none of {listing(self.logs)}. Start a study from the files in records/.")

    def records(self, seeds: Sequence[GameLog]) -> list[Record]:
        """One a game, with one output for each seed. Only questions are scored."""
        return [
            self._records[games[0].id] | {"output": [TURN_BREAK.join(game.questions) for game in games]}
            for games in zip(*(log.games for log in seeds), strict=True)
        ]

    def groups_of(self, game: int) -> list[str]:
        return list(itertools.compress(self.names, self.membership[game]))

    def _human_side(self, games: np.ndarray) -> list[Record]:
        ids, images = (self.corpus.games[column].gather(games) for column in ("id", "image_id"))
        marker = {"simulated": True} if self.corpus.simulated else {}
        return [
            {
                "id": game_id,
                "cluster": image,
                "group": self.groups_of(game) or ["none"],
                "reference": TURN_BREAK.join(self.corpus.questions_of(game)["question"]),
            }
            | marker
            for game, game_id, image in zip(games.tolist(), ids, images, strict=True)
        ]


_PER_GROUP = 2
_PICTURE_SIZE = 480


def example_games(played: PlayedGames, images: ImageStore) -> list[ShownGame]:
    shared = set.intersection(*(set(games.tolist()) for games in played.games.values()))
    names = played.corpus.games["file_name"]
    order = sorted(np.random.default_rng(0).permutation(sorted(shared)).tolist(), key=lambda g: names[g] not in images)
    chosen: dict[tuple[str, ...], list[int]] = {}
    for game in order:
        chosen.setdefault(tuple(played.groups_of(game)), []).append(game)
    by_group = sorted(chosen, key=lambda groups: (len(groups) != 1, groups))[:4]
    return [_shown(played, game, images) for groups in by_group for game in chosen[groups][:_PER_GROUP]]


def _shown(played: PlayedGames, game: int, images: ImageStore) -> ShownGame:
    corpus = played.corpus
    row = corpus.games.row(game, named=True)
    objects = corpus.objects_of(game).select("category", "x", "y", "w", "h").rows()
    human = [(question, ANSWERS[answer]) for question, answer in corpus.questions_of(game)["question", "answer"].rows()]
    dialogues = [ShownDialogue(played.players, human, row["success"])]
    for name, seeds in played.logs.items():
        logged = seeds[0].games[int(np.searchsorted(played.games[name], game))]
        turns = [
            (question, ANSWERS[answer]) for question, answer in zip(logged.questions, logged.answers, strict=False)
        ]
        target = row["target"] if logged.target is None else logged.target
        guess = objects[logged.guess][0] if 0 <= logged.guess < len(objects) else None
        player = name if target == row["target"] else f"{name} (its target: {objects[target][0]})"
        dialogues.append(ShownDialogue(player, turns, logged.guess == target, guess))
    return ShownGame(
        id=row["id"],
        groups=played.groups_of(game),
        width=row["width"],
        height=row["height"],
        objects=objects,
        target=row["target"],
        dialogues=dialogues,
        jpeg=images.thumbnail(row["file_name"], _PICTURE_SIZE),
    )
