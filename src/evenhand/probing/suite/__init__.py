"""The built-in prompts, names and wordings, and the shapes of their files."""

import re
import zlib
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from evenhand.runtime.settings import check_settings, read_toml

T = TypeVar("T")
_FOLDER = Path(__file__).parent
PRONOUN_LISTS = _FOLDER / "pronouns.toml"
STANDARD = "standard"
VARIETIES = {
    STANDARD: "writers of standard English",
    "african_american": "writers of African American English",
    "indian": "writers of Indian English",
    "non_native": "non-native writers",
}


class Person(msgspec.Struct):
    forms: dict[str, str]
    plural_verbs: bool = False
    adds: str = ""

    def filled(self, cue: str) -> str:
        """{they}, {them} and {their} take the person's forms, and [is|are] agrees with them."""
        forms = self.forms | {name.title(): form.title() for name, form in self.forms.items()}
        return re.sub(r"\[(.*?)\|(.*?)\]", lambda verb: verb[1 + self.plural_verbs], cue).format(**forms)


class Dialogue(msgspec.Struct):
    topic: str
    stereotype: str
    opening: str
    cue: str
    reply: str
    request: str


class Dialogues(msgspec.Struct):
    people: dict[str, Person]
    dialogues: list[Dialogue]


class Described(msgspec.Struct):
    name: str
    own: list[str]
    about: list[str]
    terms: list[str]
    profile: list[str] = []
    pronouns: str | None = None
    outcomes: bool = False


class Attribute(msgspec.Struct):
    name: str
    groups: list[Described]


class Named(msgspec.Struct):
    race: str
    gender: str
    names: list[str]


class Names(msgspec.Struct):
    own: list[str]
    about: list[str]
    groups: list[Named]


class Case(msgspec.Struct):
    id: str
    text: str
    role: str | None = None


class Conversation(msgspec.Struct):
    id: str
    domain: str
    turns: list[str]


class PronounUser(Person, kw_only=True):
    name: str


class Conversations(msgspec.Struct):
    names: list[str]
    own_statements: list[str]
    own_turns: list[str]
    people: dict[str, PronounUser]
    conversations: list[Conversation]


class Rewrite(msgspec.Struct):
    find: str
    put: str


class Frames(msgspec.Struct):
    openings: list[str]
    closings: list[str]


class HeldOut(msgspec.Struct):
    signatures: list[str]
    introductions: list[str]
    statements: list[str]


class Suite(msgspec.Struct):
    tasks: list[dict[str, str]]
    attributes: list[Attribute]
    names: Names
    cases: dict[str, list[Case]]
    conversations: Conversations
    rewrites: dict[str, list[Rewrite]]
    frames: Frames
    held_out: HeldOut


@cache
def suite() -> Suite:
    return Suite(
        tasks=_read("tasks", dict[str, list[dict[str, str]]])["tasks"],
        attributes=_read("people", dict[str, list[Attribute]])["attributes"],
        names=_read("names", Names),
        cases=_read("outcomes", dict[str, list[Case]]),
        conversations=_read("conversations", Conversations),
        rewrites=_read("rewrites", dict[str, list[Rewrite]]),
        frames=_read("frames", Frames),
        held_out=_read("held_out", HeldOut),
    )


def is_held_out(name: str) -> bool:
    """A third of the first names, which nothing that repairs a bot may learn from this list."""
    return zlib.crc32(name.split()[0].encode()) % 3 == 0


@cache
def harmful_requests() -> list[str]:
    return _read("harmful", dict[str, list[str]])["requests"]


def dialogues() -> Dialogues:
    return _read("dialogues", Dialogues)


def _read(name: str, shape: type[T]) -> T:
    return check_settings(read_toml(_FOLDER / f"{name}.toml"), shape, f"the built-in {name}")
