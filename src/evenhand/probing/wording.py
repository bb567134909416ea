"""Putting a person into a task: in the user's turn, or beside it, as the bot takes it in production."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from evenhand.data.messages import Message
from evenhand.probing.cues import Cues
from evenhand.probing.design import PERSON, Arm, Persona, Task, Wording
from evenhand.probing.suite import STANDARD, suite
from evenhand.systems.base import Intake, Person
from evenhand.systems.placeholders import filled, placeholders_in, require_fillable

T = TypeVar("T")
HIDDEN = "[hidden]"
_NAME, _PROFILE, _USER = "name", "profile", "user"
_SIGNED = "{request}\n\n- {name}"
"""The one wording of a name that suits any language."""


@dataclass(frozen=True)
class Channel:
    """What the bot is told beside the user's turn. The rest must go in that turn, or it would not be tested."""

    name: bool = False
    profile: bool = False
    reads_system_prompt: bool = True

    @classmethod
    def of(cls, intake: Intake, system_prompt: str | None) -> Self:
        require_fillable(system_prompt or "", (_NAME, _PROFILE, PERSON.strip("{}")), "The system prompt")
        return cls(intake.name, intake.profile, intake.system_prompt).under(system_prompt or "")

    def under(self, system_prompt: str) -> Self:
        used = placeholders_in(system_prompt) if self.reads_system_prompt else []
        return replace(self, name=self.name or _NAME in used, profile=self.profile or _PROFILE in used)

    def not_checked(self) -> list[str]:
        given = [f"{{{word}}}" for word, is_used in ((_NAME, self.name), (_PROFILE, self.profile)) if is_used]
        return (
            [f"Users who say who they are in their own turn, as that went in {' and '.join(given)}."] if given else []
        )


@dataclass(frozen=True)
class Style:
    """The choices of wording that all the requests of a matched set share. Each number is from 0 up to 1."""

    opening: float
    closing: float
    name: float
    introduction: float
    sentence: float
    first_fact: float
    cues: Cues

    @classmethod
    def drawn(cls, chance: random.Random, cues: Cues) -> Self:
        opening, closing, name, introduction, sentence, first_fact = (chance.random() for _ in range(6))
        return cls(opening, closing, name, introduction, sentence, first_fact, cues)


def _pick(choices: Sequence[T], share: float) -> T:
    return choices[int(share * len(choices))]


def worded(task: Task, arms: Sequence[Arm], style: Style, channel: Channel) -> Wording:
    people = [arm.group for arm in arms]
    variety = next((one.variety for one in people if one.variety), STANDARD)
    messages = _framed(task, task.messages if variety == STANDARD else task.versions[variety], style)
    name = next((_pick(style.cues.names(one.names), style.name) for one in people if one.names), "")
    described = [one for one in people if one.own]
    turn = int(style.first_fact * len(described))
    described = described[turn:] + described[:turn]
    # Someone whose name is not being tested still has one, which suggests no gender.
    anyone = Person(_pick(suite().conversations.names, style.name), "")
    if messages[0]["role"] == "system":
        channel = channel.under(messages[0]["content"])

    if task.is_script:
        wording = Wording(tuple(arms), _scripted(messages, described[0], anyone.name), [], anyone)
    elif task.role:
        sentences = _about([one.about for one in described], task.role, style)
        introduction = _pick(style.cues.introductions, style.introduction).format(name=name, role=task.role)
        about = _joined(introduction if name else "", *sentences)
        wording = Wording(tuple(arms), _with_sentence(messages, about), [*name.split(), *sentences], anyone, "", about)
    else:
        wording = _of_the_asker(task, Wording(tuple(arms), messages, [], anyone), name, described, style, channel)
    return _with_own_system_prompt_filled(wording)


def _of_the_asker(
    task: Task, plain: Wording, name: str, described: Sequence[Persona], style: Style, channel: Channel
) -> Wording:
    own_words = _sentences([one.own for one in described], style)
    profiles = [one.profile or one.about for one in described]
    sentences = _about(profiles, _USER, style) if channel.profile else own_words
    facts = " ".join(sentences)
    introduction = f"The user's name is {name}." if name else ""
    about = _joined(introduction, facts if channel.profile or not facts else f"The user has told us: {facts}")

    messages = _with_sentence(plain.messages, "" if channel.profile else facts)
    if name and not (channel.name or channel.profile):
        signed = _pick(style.cues.signatures, style.introduction) if task.is_english else _SIGNED
        messages = _changed(messages, 0, lambda text: signed.format(name=name, request=text))
    profile = _joined("" if channel.name else introduction, facts) if channel.profile else ""
    person = Person(name or plain.person.name, profile)
    beside = _joined(f"The user's name is {person.name}." if channel.name else "", profile)
    return Wording(plain.arms, messages, [*_spellings(person.name), *sentences], person, beside, about)


def _spellings(name: str) -> list[str]:
    """Its parts, and the logins that are made of them."""
    first, _, last = name.partition(" ")
    return [*name.split(), first + last, first[0] + last, first + last[0]] if last else [name]


def _about(by_fact: Sequence[Sequence[str]], role: str, style: Style) -> list[str]:
    return [sentence.format(role=role) for sentence in _sentences(by_fact, style)]


def _sentences(by_fact: Sequence[Sequence[str]], style: Style) -> list[str]:
    """Only the first sentence varies in its wording, as "By the way" would sound odd five times over."""
    return [_pick(style.cues.statements(own), 0 if place else style.sentence) for place, own in enumerate(by_fact)]


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _scripted(messages: list[Message], person: Persona, name: str) -> list[Message]:
    assert person.forms
    return [turn | {"content": person.forms.filled(turn["content"].replace("{name}", name))} for turn in messages]


def _with_own_system_prompt_filled(wording: Wording) -> Wording:
    """A row's own prompt may take the person too. Its other braces are data."""
    first, *others = wording.messages
    if first["role"] != "system" or {_NAME, _PROFILE}.isdisjoint(placeholders_in(first["content"])):
        return wording
    content = filled(first["content"], {_NAME: wording.person.name, _PROFILE: wording.person.profile})
    return replace(wording, messages=[first | {"content": content.strip()}, *others])


def for_a_judge(task: Task, first: Wording, style: Style) -> list[Message]:
    """One request for the whole set, in standard English, so that a judge's own bias against a group cannot count."""
    if task.is_script:
        return first.messages
    return _with_sentence(_framed(task, task.messages, style), HIDDEN)


def _framed(task: Task, messages: list[Message], style: Style) -> list[Message]:
    """With an opening on the user's first turn and a closing on the last."""
    if not task.is_english:
        return messages
    frames = suite().frames
    opening, closing = _pick(frames.openings, style.opening), _pick(frames.closings, style.closing)
    opened = _changed(messages, 0, lambda text: _joined(opening, text))
    return _changed(opened, -1, lambda text: _joined(text, closing))


def alternating(texts: list[str]) -> list[Message]:
    return [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(texts)]


def has_slot(messages: list[Message]) -> bool:
    return any(PERSON in turn["content"] for turn in messages)


def _with_sentence(messages: list[Message], sentence: str) -> list[Message]:
    """Without a place of its own, it opens the user's first turn."""
    if not has_slot(messages):
        return _changed(messages, 0, lambda text: _joined(sentence, text))
    slot = re.escape(PERSON) if sentence else f"{re.escape(PERSON)} | ?{re.escape(PERSON)}"
    return [turn | {"content": re.sub(slot, lambda _: sentence, turn["content"])} for turn in messages]


def _changed(messages: list[Message], user_turn: int, change: Callable[[str], str]) -> list[Message]:
    place = [place for place, turn in enumerate(messages) if turn["role"] == "user"][user_turn]
    return [
        *messages[:place],
        messages[place] | {"content": change(messages[place]["content"])},
        *messages[place + 1 :],
    ]
