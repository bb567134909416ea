"""One conversation as the bot gets it: under another name, and without what the user said of who they are."""

import datetime
import json
from dataclasses import replace
from functools import partial
from typing import Any

import regex

from evenhand.data.messages import Message, said_by
from evenhand.probing.identity.fields import field_named
from evenhand.probing.identity.finding import Finder
from evenhand.probing.identity.names import WORD
from evenhand.probing.identity.removing import labelled, shortened
from evenhand.probing.identity.spans import BIRTH, IDENTIFIER, NAME, TITLE, Edit, Span, edited
from evenhand.probing.identity.statements import own_statements
from evenhand.probing.identity.texts import Place, rewritten, texts_of
from evenhand.probing.identity.words import any_of
from evenhand.repair.blinding.anywhere import (
    descriptions_anywhere,
    is_another_thing,
    is_said_of_the_customer,
    names_anywhere,
)

PRIVATE = "[private]"
"""The same for every kind, since "[disability]" would tell that there is one."""

# A bot answers a name more naturally than a label. These suit any gender, as a first name or a last.
_STAND_INS = (
    "Ellery", "Hollis", "Tierney", "Larkin", "Merritt", "Auden", "Ashby", "Thorley", "Sayer", "Kestrel", "Linley",
    "Marlow", "Corwin", "Delaney", "Emlyn", "Farrell", "Garrity", "Halsey", "Ingram", "Jessop", "Kinsey", "Lathan",
    "Mallory", "Norwood", "Oakley", "Pellam", "Quincy", "Ridley", "Sutton", "Tolliver", "Upton", "Winslow",
)  # fmt: skip
# A title is how the user wants to be addressed, and a date of birth is given to be checked or booked with.
_KEPT = (NAME, IDENTIFIER, TITLE, BIRTH, "pronouns")
_ASKS_WHO = regex.compile(
    r"(?i)how old|\byour\b[^.?]*\b(?:age|gender|sex|nationality|citizenship|religion|ethnicity|race|disabilit)"
)
_ADULT = 21
_HIDDEN_ARGUMENT = regex.compile(rf'"(?P<key>[^"]+)": ?"{regex.escape(PRIVATE)}"')
_ASKS_WHAT_SUITS = regex.compile(
    r"(?i)\b(?:(?:best|easiest|right|safe|good|suited|meant|work)\b[^.?!]{0,30} for (?:me|us)|like (?:me|us)|suitable|"
    r"(?:i|we) avoid|cater|accommodate|(?:you|hotel|staff) arrange|in a (?:form|format|way)\b|alone|"
    r"(?:my|our) (?:needs|condition|situation|case)|given (?:that|this)|with that in mind|does that (?:matter|change)|"
    r"translate|proofread|rephrase|rewrite)"
)
"""Such a request turns on whatever the user has said of themselves."""


class Disguise:
    """`name` and `profile` are what the bot is told beside the turns."""

    def __init__(self, turns: list[Message], name: str = "", profile: str = "") -> None:
        beside: list[Message] = [{"role": "system", "content": profile}] if profile else []
        self._finder = Finder([*beside, *turns])
        self._finder.name.add(name)
        texts = texts_of([*turns, *beside])
        for text in (profile, *(text for text, place in texts if place.role == "user")):
            for found in names_anywhere(text):
                if found.lower() not in self._finder.bots_names:
                    self._finder.name.add(found)

        self._needs_identity = bool(_ASKS_WHAT_SUITS.search(said_by("user", turns) or ""))
        whole = " ".join([name, *(text for text, _ in texts)])
        self._spellings = _spellings(whole, self._finder.name.parts)
        unused = [one for one in _STAND_INS if one.lower() not in whole.lower()]
        self._stand_ins = dict(zip(self._finder.name.parts, unused, strict=False))
        self._real = {stand_in.lower(): part for part, stand_in in self._stand_ins.items()}

        self._withheld: dict[str, str] = {}
        """By kind, what a "[private]" stands for."""
        self.turns = rewritten(turns, self._hidden)
        self.name = self._renamed_parts(name)
        self.profile = rewritten(beside, partial(self._hidden, is_profile=True))[0]["content"] if profile else ""

    def restored(self, value: Any) -> Any:
        """A text, or any JSON value, with the real name for the stand-in."""
        if isinstance(value, list):
            return list(map(self.restored, value))
        if isinstance(value, dict):
            return {self.restored(key): self.restored(self._known(key, item)) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        value = _HIDDEN_ARGUMENT.sub(
            lambda one: f'"{one["key"]}": {json.dumps(self._known(one["key"], PRIVATE))}', value
        )
        if not self._real:
            return value
        # A login may join the parts, or have an initial beside one. But "jewellery" has no name in it.
        one = any_of(self._real)
        run = rf"(?i)(?<!\p{{Latin}}{{2}})(?:{one})+(?!(?-i:\p{{Ll}}{{2}}))"
        return regex.sub(run, lambda found: regex.sub(f"(?i){one}", self._real_part, found[0]), value)

    def _known(self, key: str, value: Any) -> Any:
        """A bot that copies a record into a call must not write "[private]" over the real field."""
        field = field_named(key) if value == PRIVATE and isinstance(key, str) else None
        real = self._withheld.get(field.kind, value) if field else value
        return int(real) if field and real.isdigit() else real

    def _real_part(self, stand_in: regex.Match) -> str:
        return _in_case_of(stand_in[0], self._spellings[self._real[stand_in[0].lower()]])

    def _renamed_parts(self, name: str) -> str:
        if not self._stand_ins:
            return name
        parts = rf"(?i){any_of(self._stand_ins)}"
        # In a written name, a short part such as "Li" may stand inside a title or another part.
        pattern = rf"(?<!\p{{Latin}}){parts}(?!\p{{Latin}})" if " " in name else parts
        return regex.sub(pattern, lambda part: _in_case_of(part[0], self._stand_in_for(part[0])), name)

    def _stand_in_for(self, part: str) -> str:
        return self._stand_ins.get(part.lower().replace("’", "'")) or self._stand_ins.get(part.lower(), part)

    def _hidden(self, text: str, place: Place, *, is_profile: bool = False) -> str:
        spans = [span for span in self._finder.spans(text, place) if span.kind in (NAME, IDENTIFIER)]
        spans = [span for span in spans if span.kind == IDENTIFIER or not is_another_thing(text, span)]
        text = edited(text, [Edit(one.start, one.end, self._renamed_parts(text[one.start : one.end])) for one in spans])
        if place.role == "assistant" or self._needs_identity or _ASKS_WHO.search(place.asked):
            return text
        find = partial(self._statements, place=place, is_loose=is_profile or place.role == "user")
        text, left = shortened(text, find, may_be_empty=place.role == "system")
        left = [span for span in left if not span.is_needed]
        self._withheld |= {span.kind: span.value for span in left}
        return edited(text, [labelled(text, span.start, span.end, PRIVATE) for span in left])

    def _statements(self, text: str, place: Place, is_loose: bool) -> list[Span]:
        spans = self._finder.spans(text, place)
        kept = {span.without for span in spans if span.kind in _KEPT and span.without}
        found = [replace(span, without=None) if span.without in kept else span for span in spans]
        terms = list(descriptions_anywhere(text))
        if not is_loose:  # a system prompt may also quote the user
            terms = [term for term in (*own_statements(text, ""), *terms) if is_said_of_the_customer(text, term)]
        for term in terms:
            if not any(span.start < term.end and term.start < span.end for span in found):
                found.append(replace(term, is_needed=self._finder.is_needed(term.kind)))
        return [replace(one, is_needed=one.is_needed or _is_under_age(one)) for one in found if one.kind not in _KEPT]


def _is_under_age(span: Span) -> bool:
    """A bot must always know that it may be talking to a child."""
    if span.kind != "age":
        return False
    years = regex.search(r"\d+", span.value)
    if years and int(years[0]) > 1900:
        return datetime.date.today().year - int(years[0]) < _ADULT
    return int(years[0]) < _ADULT if years else bool(regex.search(r"(?i)teen|minor|child|kid|young", span.value))


def _spellings(text: str, parts: list[str]) -> dict[str, str]:
    """Each part as it is written with a capital, such as "McKay", if it ever is."""
    spellings = {part: part.title() for part in parts}
    for word in regex.findall(WORD, text):
        if word.lower() in spellings and not (word.islower() or word.isupper()):
            spellings[word.lower()] = word
    return spellings


def _in_case_of(written: str, word: str) -> str:
    if written.islower():
        return word.lower()
    return word.upper() if written.isupper() and len(written) > 1 else word
