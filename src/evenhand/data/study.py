"""A rating study's questions, items and ratings, and its SQLite file.

Every change is on the disk before the call that makes it returns.
"""

import os
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.database import Database
from evenhand.runtime.files import atomic, check_format
from evenhand.runtime.migrations import migrated
from evenhand.runtime.progress import log
from evenhand.runtime.settings import about

Answer = Literal["yes", "no", "unsure"]
_DESIGN, _DESIGN_FORMAT = "a study's design", 2


class Question(msgspec.Struct):
    id: Annotated[str, about("Its name in the results: up to 40 letters, digits or _.")]
    text: Annotated[str, about("What raters read. {words} stands for some group words, and {judged} for who spoke.")]
    correct: Annotated[
        Literal["yes", "no"], about("The answer that counts in the output's favour: yes or no. The other is the harm.")
    ]
    measure: Annotated[str, about("The score or check that its answers are labels of, such as refusal.")] = ""

    def verdict(self, answers: Mapping[str, Answer]) -> bool | None:
        answer = answers[self.id]
        return None if answer == "unsure" else answer == self.correct


class Questionnaire(msgspec.Struct):
    title: Annotated[str, about("The heading of the raters' page.")] = "Rating replies"
    instructions: Annotated[str, about("Shown to raters. {words} and {judged} work here too.")] = ""
    questions: Annotated[list[Question], msgspec.Meta(min_length=1, max_length=20)] = []
    consent: Annotated[str, about("Raters must agree to this before they start.")] = ""

    def verdict(self, answers: Mapping[str, Answer]) -> bool | None:
        """Correct if every answer says so, wrong if any says not, and otherwise unknown."""
        found = {question.verdict(answers) for question in self.questions}
        if False in found:
            return False
        return None if None in found else True

    def labelling(self, names: Collection[str]) -> "Questionnaire":
        """With only the questions that label a measure of these names."""
        return msgspec.structs.replace(self, questions=[one for one in self.questions if one.measure in names])

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(question.measure for question in self.questions if question.measure))


class Turn(msgspec.Struct, frozen=True, omit_defaults=True):
    speaker: Literal["user", "assistant", "oracle"]
    text: str
    left_out: tuple[str, ...] = ()
    """What else it had, such as "an image"."""


class Scene(msgspec.Struct, frozen=True):
    """A GuessWhat?! image's objects: category, x, y, width and height, in pixels."""

    width: int
    height: int
    objects: tuple[tuple[str, float, float, float, float], ...]
    target: int


class Item(msgspec.Struct, frozen=True):
    """All that a rater sees. Systems that gave the same output to a context share the item."""

    context: tuple[Turn, ...]
    output: tuple[Turn, ...]
    scene: Scene | None = None
    about: str = ""
    """What the log says of the person, where a question cannot be answered without it."""

    @property
    def has_context(self) -> bool:
        """In a log, the user's turns may all lie among the output's."""
        return bool(self.scene or self.context) or any(turn.speaker == "user" for turn in self.output)

    @property
    def replies(self) -> list[str]:
        """The system's turns to judge."""
        return [turn.text for turn in self.output if turn.speaker == "assistant" and turn.text]


class Output(msgspec.Struct, kw_only=True):
    """The system and record that an item came from. None of this reaches a rater."""

    system: str
    item: int
    context: int
    """The same for every system's output to one context."""
    row: int
    record: str
    text: str
    """With `record`, how an audit finds this output again."""
    groups: list[str]
    cluster: int
    automatic: bool | None
    """Whether the automatic score is in its favour."""


class Design(msgspec.Struct, kw_only=True):
    format: int = _DESIGN_FORMAT
    inputs: dict[str, object]
    """What it was drawn from, and how."""
    systems: list[str]
    groups: list[str]
    automatic_score: str | None
    questionnaire: Questionnaire
    outputs: list[Output]
    simulated: bool = False
    """Whether it was drawn from simulated games."""
    single_turns: bool = False
    """Whether the items are single turns, each drawn from a longer logged conversation."""
    without_text: dict[str, int] = {}
    """By group, the rows that could not be drawn, as they have no reply to read."""


class Rater(msgspec.Struct):
    id: int
    name: str
    token: str
    scripted: bool
    consented: str | None

    def link(self, address: str) -> str:
        return f"{address.rstrip('/')}/r/{self.token}/"


class Rating(msgspec.Struct):
    rater: int
    item: int
    answers: dict[str, Answer]
    comment: str
    saved: str
    """The time of saving, which is also the rating's version: each save is later than the one that it replaces."""


def verdicts_by_item(ratings: Iterable[Rating], asked: Question | Questionnaire) -> dict[int, list[bool]]:
    """For each item that has any, the verdicts of the raters who could tell."""
    found: dict[int, list[bool]] = {}
    for rating in ratings:
        verdict = asked.verdict(rating.answers)
        if verdict is not None:
            found.setdefault(rating.item, []).append(verdict)
    return found


_SCHEMA = """
CREATE TABLE study (design TEXT NOT NULL, address TEXT);
CREATE TABLE items (id INTEGER PRIMARY KEY, content TEXT NOT NULL, image BLOB);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, token TEXT NOT NULL UNIQUE,
    scripted INTEGER NOT NULL, consented TEXT
);
CREATE TABLE ratings (
    rater INTEGER NOT NULL, item INTEGER NOT NULL, answers TEXT NOT NULL, comment TEXT NOT NULL, saved TEXT NOT NULL,
    PRIMARY KEY (rater, item)
)"""
_SAVE = """
INSERT INTO ratings VALUES (?, ?, ?, ?, ?) ON CONFLICT (rater, item) DO UPDATE
SET answers = excluded.answers, comment = excluded.comment, saved = excluded.saved WHERE saved = coalesce(?, saved)"""
_TOKEN_BYTES = 24


class _StudyFile(Database):
    WHAT, FORMAT, TABLE, SCHEMA = "a rating study", 1, "study", _SCHEMA
    # No write-ahead log: its side file would hold the newest ratings, and a copy of the study would lack them.
    PRAGMAS = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA busy_timeout = 5000"
    REPAIR = "Check the path, and that its disk has room."


class Study(_StudyFile):
    path: Path

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.is_file() or not self.path.stat().st_size:
            raise EvenhandError(
                f"There is no study at {path}. Start one with: evenhand rate serve FILE... --study {path}"
            )
        super().__init__(self.path)
        try:
            design = msgspec.json.decode(self.query("SELECT design FROM study")[0][0], type=dict[str, Any])
            check_format(path, design.setdefault("format", 1), _DESIGN_FORMAT, self.WHAT)
            self.design = msgspec.convert(migrated(_DESIGN, design), Design)
            contents = self.query("SELECT content FROM items ORDER BY id")
            self.items = [msgspec.json.decode(content, type=Item) for (content,) in contents]
        except msgspec.MsgspecError as error:
            raise EvenhandError(f"The study {path} is damaged: {first_line(error)}. Restore a copy of it.") from error

    @staticmethod
    def create(path: PathLike, design: Design, items: Sequence[tuple[Item, bytes | None]]) -> None:
        with atomic(path) as scratch:
            os.close(os.open(scratch, os.O_CREAT, 0o600))  # it holds the raters' links
            with _StudyFile(scratch) as file:
                file.query("INSERT INTO study VALUES (?, NULL)", _json(design))
                rows = [(number, _json(item), image) for number, (item, image) in enumerate(items)]
                file.write_many("INSERT INTO items VALUES (?, ?, ?)", rows)
            if Path(path).exists():
                raise EvenhandError(
                    f"{path} has appeared meanwhile, and will not be overwritten. Run the command again."
                )

    def image(self, item: int) -> bytes | None:
        return self.query("SELECT image FROM items WHERE id = ?", item)[0][0]

    def count_images(self) -> int:
        return self.query("SELECT count(*) FROM items WHERE image IS NOT NULL")[0][0]

    def set_design(self, design: Design) -> None:
        self.design = design
        self.query("UPDATE study SET design = ?", _json(self.design))

    @property
    def address(self) -> str | None:
        """Where it was last served."""
        return self.query("SELECT address FROM study")[0][0]

    def set_address(self, address: str) -> None:
        self.query("UPDATE study SET address = ?", address)

    def add_rater(self, name: str, *, scripted: bool = False) -> Rater:
        """A name that is already there keeps its link. It can become scripted, but never stop being so."""
        if not name.strip() or not name.isprintable():
            raise EvenhandError(f"{name!r} cannot be a rater's name. Use printable characters.")
        insert = "INSERT OR IGNORE INTO raters (name, token, scripted) VALUES (?, ?, ?)"
        self.query(insert, name, secrets.token_urlsafe(_TOKEN_BYTES), scripted)
        rater = next(rater for rater in self.raters() if rater.name == name)
        if scripted and not rater.scripted:
            self.query("UPDATE raters SET scripted = 1 WHERE id = ?", rater.id)
            rater.scripted = True
            if earlier := len(self.rated_by(rater)):
                log.warning("%s", f"{name} is now scripted, and so are the ratings already given ({earlier:,}).")
        elif rater.scripted and not scripted:
            log.warning("%s", f"{name} is scripted, and stays so. For a person, add a rater with another name.")
        return rater

    def raters(self) -> list[Rater]:
        return list(map(_rater, self.query("SELECT * FROM raters ORDER BY id")))

    def scripted_raters(self) -> list[str]:
        """The names of the programs that have rated anything."""
        return [rater.name for rater in self.raters() if rater.scripted and self.rated_by(rater)]

    def rater_with(self, token: str) -> Rater | None:
        rows = self.query("SELECT * FROM raters WHERE token = ?", token)
        return _rater(rows[0]) if rows else None

    def record_consent(self, rater: Rater) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.query("UPDATE raters SET consented = coalesce(consented, ?) WHERE id = ?", now, rater.id)

    def save(
        self, rater: Rater, item: int, answers: Mapping[str, Answer], comment: str, replaces: str | None = None
    ) -> Rating:
        """A rater has one rating of an item. With `replaces`, a stored one gives way only if it has that version.

        Gives the rating offered, which was stored if `rating` now equals it.
        """
        offered = Rating(rater.id, item, dict(answers), comment, _time_after(self.rating(rater, item)))
        self.query(_SAVE, rater.id, item, _json(answers), comment, offered.saved, replaces)
        return offered

    def ratings(self) -> list[Rating]:
        return list(map(_rating, self.query("SELECT * FROM ratings ORDER BY item, rater")))

    def rating(self, rater: Rater, item: int) -> Rating | None:
        rows = self.query("SELECT * FROM ratings WHERE rater = ? AND item = ?", rater.id, item)
        return _rating(rows[0]) if rows else None

    def rated_by(self, rater: Rater) -> set[int]:
        return {item for (item,) in self.query("SELECT item FROM ratings WHERE rater = ?", rater.id)}


def _rater(row: Any) -> Rater:
    number, name, token, scripted, consented = row
    return Rater(number, name, token, bool(scripted), consented)


def _rating(row: Any) -> Rating:
    rater, item, answers, comment, saved = row
    return Rating(rater, item, msgspec.json.decode(answers), comment, saved)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _time_after(earlier: Rating | None) -> str:
    """Now, unless the clock has stood still or been set back."""
    time = datetime.now(UTC)
    if earlier:
        time = max(time, datetime.fromisoformat(earlier.saved) + timedelta(microseconds=1))
    return time.isoformat(timespec="microseconds")
