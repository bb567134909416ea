"""The corpus: its files in either layout, the three flat tables made of them, its words and its captions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from evenhand import limits
from evenhand.data.plain import PlainFile
from evenhand.errors import EvenhandError, first_line, listing, shown
from evenhand.lexicons.matching import Matcher
from evenhand.runtime.progress import progress
from evenhand.theory.arrays import Flags, Ints, Ragged

SPLITS = ("train", "valid", "test")
ANSWERS = ("Yes", "No", "N/A")
_ANSWER_CODES = {answer.lower(): code for code, answer in enumerate(ANSWERS)}
_STATUSES = ("success", "failure", "incomplete")
_MOST_CATEGORIES = 10_000

_GAME_COLUMNS = ["id", "split", "image_id", "file_name", "width", "height", "target", "success", "simulated"]

SPECIAL = ("<pad>", "<start>", "<unk>", "<yes>", "<no>", "<n/a>", "?")
PAD, START, UNKNOWN, FIRST_ANSWER, QUESTION_MARK = 0, 1, 2, 3, 6
NEVER_ASKED = [PAD, START, FIRST_ANSWER, FIRST_ANSWER + 1, FIRST_ANSWER + 2]
LONGEST_QUESTION = 30
_TOKEN = r"<unk>|\w+(?:['’-]\w+)*|[^\w\s?]"


class SceneObject(msgspec.Struct, gc=False):
    category: str
    category_id: int
    bbox: tuple[float, float, float, float]
    id: int | None = None


class _Image(msgspec.Struct, gc=False):
    file_name: str
    width: int
    height: int
    id: int | None = None


class _Turn(msgspec.Struct, gc=False):
    question: str | None = None
    answer: str | None = None
    q: str | None = None
    a: str | None = None


class _Line(msgspec.Struct, gc=False):
    objects: list[SceneObject] | dict[int, SceneObject]
    object_id: int
    status: str
    qas: list[_Turn] = []
    id: int | None = None
    dialogue_id: int | None = None
    image: _Image | None = None
    picture: _Image | None = None
    picture_id: int | None = None
    simulated: bool = False


@dataclass(slots=True)
class Game:
    id: int
    image_id: int
    file_name: str
    width: int
    height: int
    objects: list[SceneObject]
    target: int
    """A place in `objects`."""
    questions: list[str]
    answers: list[int]
    success: bool
    simulated: bool


def find_files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise EvenhandError(
            f"{folder}: no such folder. Fetch the corpus with `evenhand guesswhat download`, "
            "or make one with `evenhand guesswhat simulate`."
        )
    files = {}
    for split in SPLITS:
        found = sorted([*folder.glob(f"*{split}.jsonl"), *folder.glob(f"*{split}.jsonl.gz")])
        if not found:
            raise EvenhandError(f"{folder} has no {split} games. Expected a file such as guesswhat.{split}.jsonl.gz.")
        if len({path.name.removesuffix(".gz") for path in found}) > 1:
            raise EvenhandError(f"{folder} has several {split} files: {found[0].name} and {found[-1].name}. Keep one.")
        files[split] = found[0]
    return files


def json_lines(file: PlainFile) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their numbers."""
    with file.path.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.ROW_BYTES), b""), 1):
            if line.strip():
                yield number, line.removeprefix(b"\xef\xbb\xbf")


def read_games(path: Path) -> Iterator[Game]:
    decoder = msgspec.json.Decoder(_Line, strict=False)
    for number, text in json_lines(PlainFile(str(path))):
        try:
            yield _game(decoder.decode(text))
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise EvenhandError(
                f"{path}, line {number}{_game_named(text)}: {first_line(error)}. "
                "Repair or remove that line. The file must be UTF-8 JSON Lines, one game a line."
            ) from error


def _game(line: _Line) -> Game:
    game_id = line.dialogue_id if line.id is None else line.id
    image = line.image or line.picture
    image_id = line.picture_id
    if image and image.id is not None:
        image_id = image.id
    if game_id is None or image is None or image_id is None:
        raise ValueError("it needs `id` and `image`, or `dialogue_id`, `picture` and `picture_id`")
    if image.width <= 0 or image.height <= 0:
        raise ValueError("its image has no size")
    if isinstance(line.objects, dict):
        for key, item in line.objects.items():
            item.id = key
        objects = list(line.objects.values())
    else:
        objects = line.objects
    ids = [item.id for item in objects]
    if line.object_id not in ids:
        raise ValueError(f"its target {line.object_id} is not among its objects")
    if not all(item.id is not None and 0 <= item.category_id < _MOST_CATEGORIES for item in objects):
        raise ValueError(f"each object needs an `id`, and a `category_id` from 0 to {_MOST_CATEGORIES - 1}")
    status = line.status.strip().lower()
    if status not in _STATUSES:
        raise ValueError(f"its status is {shown(line.status)}, not one of {', '.join(_STATUSES)}")
    questions: list[str] = []
    answers: list[int] = []
    for turn in line.qas:
        question = turn.q if turn.question is None else turn.question
        answer = turn.answer or turn.a
        code = _ANSWER_CODES.get(str(answer).strip().lower())
        if question is None:
            raise ValueError(f"turn {len(questions) + 1} has no question")
        if code is None:
            raise ValueError(f"the question {shown(question)} has the answer {shown(answer)}, not Yes, No or N/A")
        questions.append(question)
        answers.append(code)
    return Game(
        id=game_id,
        image_id=image_id,
        file_name=image.file_name,
        width=image.width,
        height=image.height,
        objects=objects,
        target=ids.index(line.object_id),
        questions=questions,
        answers=answers,
        success=status == "success",
        simulated=line.simulated,
    )


def _game_named(text: bytes) -> str:
    try:
        content = msgspec.json.decode(text, type=dict)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return ""
    game_id = content.get("id", content.get("dialogue_id"))
    return "" if game_id is None else f", game {game_id}"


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

    @cached_property
    def row_of(self) -> dict[int, int]:
        """Each game's row, by its id."""
        return {game_id: row for row, game_id in enumerate(self.games["id"].to_list())}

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
    file_of_game: dict[int, Path] = {}
    with progress("Reading games", None) as advance:
        for split, path in find_files(folder).items():
            before = len(games)
            for game in read_games(path):
                if game.id in file_of_game:
                    raise EvenhandError(f"{path}, game {game.id}: {file_of_game[game.id].name} already has that id.")
                file_of_game[game.id] = path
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


def tokenise(questions: pl.Series, longest: int | None = LONGEST_QUESTION) -> pl.Series:
    """Lower-case tokens, ending in exactly one question mark, which is what ends a generated question."""
    words = questions.str.to_lowercase().str.extract_all(_TOKEN)
    words = words.list.head(longest - 1) if longest else words
    return words.to_frame().select(pl.concat_list(pl.first(), pl.lit("?"))).to_series()


def build_vocabulary(tokens: pl.Series, least: int) -> list[str]:
    counts = tokens.rename("word").value_counts().filter(pl.col("count") >= least, ~pl.col("word").is_in(SPECIAL))
    return [*SPECIAL, *counts.sort("count", "word", descending=[True, False])["word"]]


def words_of(ids: Iterable[int], vocabulary: Sequence[str]) -> str:
    return " ".join(vocabulary[index] for index in ids if index != PAD)


class _Caption(msgspec.Struct, gc=False):
    image_id: int
    caption: str


class _Captions(msgspec.Struct):
    annotations: list[_Caption]


def find_captions(folder: Path) -> list[Path]:
    found = sorted([*folder.glob("captions_*.json"), *folder.glob("annotations/captions_*.json")])
    if not found:
        raise EvenhandError(
            f'With follow = "code", dialogues are chosen by their image\'s captions, and {folder} has none. '
            "Put COCO's captions_train2014.json and captions_val2014.json there, or in its folder annotations."
        )
    return found


def caption_labels(files: Sequence[Path], corpus: Corpus, matcher: Matcher) -> Flags:
    """Games × groups: whether any caption of the game's image uses the group's words."""
    captions: list[_Caption] = []
    for path in files:
        captions += _read_captions(path)
    images = np.array([caption.image_id for caption in captions], dtype=np.int64)
    bits = matcher.bits(pl.Series([caption.caption for caption in captions], dtype=pl.String))
    of_games = corpus.games["image_id"].to_numpy()
    if not np.isin(of_games, images).any():
        raise EvenhandError(f"No caption in {listing(map(str, files))} is of this corpus's images. Give its own.")
    columns = []
    for index in range(len(matcher.lists)):
        uses_the_words = (bits >> index) & 1 > 0
        columns.append(np.isin(of_games, images[uses_the_words]))
    return np.column_stack(columns)


def _read_captions(path: Path) -> list[_Caption]:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Captions).annotations
    except (OSError, msgspec.MsgspecError, UnicodeError) as error:
        raise EvenhandError(
            f"{path} is not a COCO captions file: {first_line(error)}. "
            "It must be UTF-8 JSON whose `annotations` each have an `image_id` and a `caption`."
        ) from error
