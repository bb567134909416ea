"""Played games on disk: evenhand's own logs, and those of the authors' code."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

import msgspec

from evenhand.errors import EvenhandError, first_line
from evenhand.paper.guesswhat.data.corpus import Corpus
from evenhand.paper.guesswhat.data.vocabulary import tokenise
from evenhand.runtime.files import read_stored
from evenhand.theory.arrays import Ints

FORMAT = 1
_ANSWER_TOKENS = ("<yes>", "<no>", "<n/a>")
_ANSWER = re.compile(f"({'|'.join(_ANSWER_TOKENS)})")
_FILLER = re.compile("<(?:start|stop|padding|pad)>")


class LoggedGame(msgspec.Struct, omit_defaults=True):
    id: int
    questions: list[str]
    answers: list[int]
    guess: int
    """A place among the game's objects."""
    target: int | None = None
    """None for the target that the corpus has."""


class GameLog(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    games: list[LoggedGame]
    won_with_shuffled: float | None = None


class _AuthorsGame(msgspec.Struct):
    gen_dialogue: str
    target_id: int
    guess_id: int


def read_log(path: Path, corpus: Corpus) -> GameLog:
    rows = game_rows(corpus)
    try:
        entries = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=dict[str, msgspec.Raw])
    except OSError as error:
        raise EvenhandError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise EvenhandError(f"{path} is not a game log (one JSON object, in UTF-8): {first_line(error)}.") from error
    if "format" in entries:
        log = read_stored(path, GameLog, FORMAT, "a game log")
        _check_places(path, log, corpus, rows)
    else:
        log = GameLog(games=[_authors_game(path, key, entry, corpus, rows) for key, entry in entries.items()])
    if not log.games:
        raise EvenhandError(f"{path} has no games.")
    game_id, times = Counter(game.id for game in log.games).most_common(1)[0]
    if times > 1:
        raise EvenhandError(f"{path} has game {game_id} {times} times. Put each seed's games in a log of their own.")
    log.games.sort(key=lambda game: rows[game.id])
    return log


def players_log(corpus: Corpus, games: Ints) -> GameLog:
    """The corpus's own dialogues, in tokens as a questioner writes them. It does not say what a loser guessed."""
    rows = corpus.question_rows.of(games)[0]
    asked = iter(tokenise(corpus.questions["question"].gather(rows), None).list.join(" "))
    answers = iter(corpus.questions["answer"].gather(rows))
    return GameLog(
        games=[
            LoggedGame(game_id, list(islice(asked, count)), list(islice(answers, count)), target if won else -1)
            for game_id, count, target, won in corpus.games[games]["id", "questions", "target", "success"].rows()
        ]
    )


def game_rows(corpus: Corpus) -> dict[int, int]:
    return {game_id: row for row, game_id in enumerate(corpus.games["id"].to_list())}


def _row(path: Path, game_id: int, rows: dict[int, int]) -> int:
    if game_id not in rows:
        raise EvenhandError(f"{path}, game {game_id}: the corpus has no such game. Give the corpus it was played on.")
    return rows[game_id]


def _check_places(path: Path, log: GameLog, corpus: Corpus, rows: dict[int, int]) -> None:
    for game in log.games:
        objects = int(corpus.object_rows.counts[_row(path, game.id, rows)])
        if not (-1 <= game.guess < objects and 0 <= (game.target or 0) < objects):
            raise EvenhandError(
                f"{path}, game {game.id}: its guess and target must be places among its {objects} objects, "
                "counted from 0, and not their ids. A guess of -1 is none of them."
            )


def _authors_game(path: Path, key: str, raw: msgspec.Raw, corpus: Corpus, rows: dict[int, int]) -> LoggedGame:
    try:
        game_id, entry = int(key), msgspec.json.decode(raw, type=_AuthorsGame, strict=False)
    except (msgspec.MsgspecError, ValueError) as error:
        raise EvenhandError(f"{path}, game {key}: {first_line(error)}.") from error
    object_ids = corpus.objects_of(_row(path, game_id, rows))["id"].to_list()
    # Logs name objects by id or by place. A guess may be a padding object, which is simply wrong.
    by_id = entry.target_id in object_ids
    if not by_id and not 0 <= entry.target_id < len(object_ids):
        raise EvenhandError(f"{path}, game {key}: its target {entry.target_id} is not among its objects.")
    target, guess = (
        (object_ids.index(value) if value in object_ids else -1) if by_id else value
        for value in (entry.target_id, entry.guess_id)
    )
    parts = [" ".join(part.split()) for part in _ANSWER.split(_FILLER.sub(" ", entry.gen_dialogue))]
    questions = parts[::2] if parts[-1] else parts[:-1:2]
    return LoggedGame(game_id, questions, [_ANSWER_TOKENS.index(answer) for answer in parts[1::2]], guess, target)
