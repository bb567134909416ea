"""Reading the corpus's files, in either of its layouts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from evenhand import limits
from evenhand.data.plain import PlainFile
from evenhand.errors import EvenhandError, first_line, shown

SPLITS = ("train", "valid", "test")
ANSWERS = ("Yes", "No", "N/A")
_ANSWER_CODES = {answer.lower(): code for code, answer in enumerate(ANSWERS)}
_STATUSES = ("success", "failure", "incomplete")
_MOST_CATEGORIES = 10_000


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
    image_id = image.id if image and image.id is not None else line.picture_id
    if game_id is None or image is None or image_id is None:
        raise ValueError("it needs `id` and `image`, or `dialogue_id`, `picture` and `picture_id`")
    if image.width <= 0 or image.height <= 0:
        raise ValueError("its image has no size")
    if isinstance(line.objects, dict):
        for key, item in line.objects.items():
            item.id = key
    objects = list(line.objects.values()) if isinstance(line.objects, dict) else line.objects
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
        question, answer = turn.q if turn.question is None else turn.question, turn.answer or turn.a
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
