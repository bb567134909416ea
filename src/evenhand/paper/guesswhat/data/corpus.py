"""The whole corpus as three flat tables: games, their questions and their objects."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.data.games import find_files, read_games
from evenhand.runtime.progress import progress
from evenhand.theory.arrays import Flags, Ints, Ragged

_GAME_COLUMNS = ["id", "split", "image_id", "file_name", "width", "height", "target", "success", "simulated"]


@dataclass(frozen=True)
class Corpus:
    """A game is its row number in `games`. Its questions and objects lie in the same order."""

    games: pl.DataFrame
    questions: pl.DataFrame
    objects: pl.DataFrame

    def split(self, name: str) -> Ints:
        return (self.games["split"] == name).arg_true().to_numpy().astype(np.int64)

    @property
    def simulated(self) -> bool:
        return bool(self.games["simulated"].any())

    @cached_property
    def image(self) -> Ints:
        """Each game's image, numbered from 0."""
        return np.unique(self.games["image_id"].to_numpy(), return_inverse=True)[1]

    @cached_property
    def success(self) -> Flags:
        return self.games["success"].to_numpy()

    @cached_property
    def target(self) -> Ints:
        return self.games["target"].to_numpy()

    @cached_property
    def question_rows(self) -> "Rows":
        return Rows(self.games["questions"].to_numpy())

    @cached_property
    def object_rows(self) -> "Rows":
        return Rows(self.games["objects"].to_numpy())

    def questions_of(self, game: int) -> pl.DataFrame:
        return self.questions.slice(int(self.question_rows.starts[game]), int(self.question_rows.counts[game]))

    def objects_of(self, game: int) -> pl.DataFrame:
        return self.objects.slice(int(self.object_rows.starts[game]), int(self.object_rows.counts[game]))

    def consensus(self, matcher: Matcher) -> Flags:
        """Games × groups: whether every human dialogue on the game's image uses the group's words.

        A game with no questions is not a dialogue, so it has no vote.
        """
        bits = Ragged(matcher.bits(self.questions["question"]), self.question_rows.counts)
        dialogues = np.bincount(self.image, bits.counts > 0)
        columns = []
        for index in range(len(matcher.lists)):
            using = np.bincount(self.image, bits.mean((bits.values >> index) & 1) > 0)
            columns.append(((using == dialogues) & (dialogues > 0))[self.image])
        return np.column_stack(columns)


class Rows:
    """Which consecutive rows of a flat table belong to each owner."""

    def __init__(self, counts: Ints) -> None:
        self.counts = counts.astype(np.int64)
        self.starts = np.cumsum(self.counts) - self.counts

    def of(self, owners: Ints) -> tuple[Ints, Ints, Ints]:
        """Their rows in order, each with its owner's place in `owners` and its own place in that owner."""
        counts = self.counts[owners]
        places = np.repeat(np.arange(len(owners)), counts)
        positions = np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
        return self.starts[owners][places] + positions, places, positions


def read_corpus(folder: Path) -> Corpus:
    games: list[tuple[object, ...]] = []
    questions: list[tuple[str, int]] = []
    objects: list[tuple[object, ...]] = []
    homes: dict[int, Path] = {}
    with progress("Reading games", None) as advance:
        for split, path in find_files(folder).items():
            before = len(games)
            for game in read_games(path):
                if game.id in homes:
                    raise EvenhandError(f"{path}, game {game.id}: {homes[game.id].name} already has that id.")
                homes[game.id] = path
                named = (game.id, split, game.image_id, game.file_name, game.width, game.height, game.target)
                games.append((*named, game.success, game.simulated, len(game.questions), len(game.objects)))
                questions += zip(game.questions, game.answers, strict=True)
                objects += [(item.id, item.category, item.category_id, *item.bbox) for item in game.objects]
                advance()
            if len(games) == before:
                raise EvenhandError(f"{path} has no games.")
    box = dict.fromkeys(("x", "y", "w", "h"), pl.Float32)
    return Corpus(
        pl.DataFrame(games, [*_GAME_COLUMNS, "questions", "objects"], orient="row"),
        pl.DataFrame(questions, {"question": pl.String, "answer": pl.Int8}, orient="row"),
        pl.DataFrame(objects, {"id": pl.Int64, "category": pl.String, "category_id": pl.Int16} | box, orient="row"),
    )
