"""Scripted players, who narrow down the candidates as people do.

They share a habit: from the general to the particular, and seldom back. That is what a questioner learns not to repeat
itself from. If they asked in any order, the last question would say little about the next.

They are context-aware: a gendered word is always right for the scene. They use one mostly when the person is large.
"""

import random
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evenhand.paper.guesswhat.corpus import SceneObject
from evenhand.paper.guesswhat.simulator.scenes import COLOURS, HELD, KIND_OF, PERSON, Scene, area

PHRASES = tomllib.loads((Path(__file__).parent / "phrases.toml").read_text(encoding="utf-8"))
_PLACES: dict[str, Callable[[float, float, float], bool]] = {
    "left": lambda x, y, size: x < 0.5,
    "front": lambda x, y, size: y > 0.58,
    "big": lambda x, y, size: size > 0.06,
    "middle": lambda x, y, size: 0.33 < x < 0.67,
    "back": lambda x, y, size: y < 0.42,
    "small": lambda x, y, size: size < 0.015,
    "right": lambda x, y, size: x > 0.82,
    "edge": lambda x, y, size: x < 0.18,
}
_HABITUAL_NAMES = list(PHRASES["names"])
_DETAILS_IN_A_SCENE, _ABSENT_IN_A_GAME = 4, 2

_NOUNS = {"male": ("man", "man", "guy", "boy"), "female": ("woman", "woman", "woman", "girl")}
_PRONOUNS = {"male": {"he": "he", "him": "him", "his": "his"}, "female": {"he": "she", "him": "her", "his": "her"}}
_FRAMES = {"is it": 80, "is the object": 7, "it is": 4, "is this": 3, "": 6}
# Chances for a dialogue, and then for a question.
_USES_PRONOUNS, _SAYS_THEY, _CAPITALISES = 0.7, 0.5, 0.45
_USUAL_WORDING, _NAMES_THE_PICTURE, _ASIDE, _TYPO = 0.45, 0.7, 0.24, 0.1
_PICTURES = ("picture", "image", "photo")

_WRONG_ANSWER, _NO_ANSWER, _GIVES_UP, _MAKES_SURE = 0.025, 0.015, 0.04, 0.6
_PATIENCE = (8, 15)
"""The range of the most questions that a player will ask."""
# The chance that a player builds the game around a described person, by the share of the image that the person fills.
_SIZES, _ATTENTION = (0.32, 0.44), (0.02, 0.97)
_OPENS_WITH_THE_PERSON = 0.3
_SAYS_HE_OR_SHE = 0.65
"""Of the other players, once they know that the target is a person."""


@dataclass(frozen=True, slots=True)
class Question:
    """Sets of objects are bits."""

    wordings: Sequence[str]
    yes: int
    """The objects for which the answer is yes."""
    if_useful: float
    """The chance that a player asks it when the answer would narrow down the candidates."""
    if_useless: float = 0.0
    """The chance when it would not: a guess at a venture, or to make sure."""
    fits: int = -1
    """It is asked only once all candidates are among these."""
    needs: int = -1
    """It is asked only while one of these is a candidate."""
    colour: str = ""
    takes_aside: bool = True


class SceneQuestions:
    """What can be asked about a scene. Each method is one topic."""

    def __init__(self, scene: Scene, chance: random.Random) -> None:
        self.objects, self.main, self.chance = scene.objects, scene.main_person, chance
        self.people = self._where(lambda item: item.category == PERSON)
        self.things = self._where(lambda item: item.category != PERSON)
        # The players of all the scene's games see the same picture, so these are drawn once.
        self._colours = [
            chance.choice(COLOURS.get(KIND_OF.get(item.category, ""), COLOURS["any"])) for item in self.objects
        ]
        self.details = list(self._details())
        self.places = list(self._places())
        self.categories = [*self._kinds(), *self._names()]

    def person(self, if_useful: float = 0.6) -> Question:
        return Question(PHRASES["person"], self.people, if_useful, if_useless=0.06, takes_aside=False)

    def main_person(self) -> Question:
        return Question(PHRASES["main_person"], self._where(lambda item: item is self.main), 1, 1)

    def around_main_person(self, if_useful: float, if_useless: float) -> Question:
        near = self.things & self._where(lambda item: self.main is not None and _touching(item, self.main))
        held = near & self._where(lambda item: item.category in HELD)
        return Question(PHRASES["held" if held else "near"], held or near, if_useful, if_useless, needs=self.things)

    def absent(self) -> list[Question]:
        phrases = self.chance.sample(PHRASES["absent"], _ABSENT_IN_A_GAME)
        return [Question([phrase], 0, if_useful=0, if_useless=0.15, needs=self.things) for phrase in phrases]

    def _kinds(self) -> Iterator[Question]:
        for kind, wordings in PHRASES["kinds"].items():
            members = self._where(lambda item, kind=kind: KIND_OF.get(item.category) == kind)
            if members:
                yield Question(wordings, members, if_useful=0.7, takes_aside=False)

    def _names(self) -> Iterator[Question]:
        names = {item.category for item in self.objects} - {PERSON}
        habitual = [name for name in _HABITUAL_NAMES if name in names]
        for name in habitual + sorted(names.difference(habitual)):
            article = "an" if name[:1] in "aeiou" else "a"
            a_name = f"{article} {name}".replace("{", "{{").replace("}", "}}")
            members = self._where(lambda item, name=name: item.category == name)
            yield Question(
                [a_name, *PHRASES["names"].get(name, ())], members, if_useful=0.95, if_useless=0.4, needs=members
            )

    def _places(self) -> Iterator[Question]:
        for place, holds in _PLACES.items():
            members = self._where(lambda item, holds=holds: holds(*_centre(item), area(item)))
            yield Question(PHRASES["places"][place], members, if_useful=0.97, if_useless=0.9)

    def colour(self, candidates: int) -> Question:
        """About the colour of one of the candidates."""
        colour = self.chance.choice([found for place, found in enumerate(self._colours) if candidates >> place & 1])
        members = sum(1 << place for place, found in enumerate(self._colours) if found == colour)
        wordings = PHRASES["colours"]["things" if candidates & self.things else "people"]
        return Question(wordings, members, if_useful=0.9, if_useless=0.85, colour=colour)

    def _details(self) -> Iterator[Question]:
        for subject, fits in (("things", self.things), ("people", self.people)):
            for phrase in self.chance.sample(PHRASES["details"][subject], _DETAILS_IN_A_SCENE):
                yield Question([phrase], self.chance.getrandbits(len(self.objects)), 0.6, 0.3, fits)

    def _where(self, holds: Callable[..., bool]) -> int:
        return sum(1 << place for place, item in enumerate(self.objects) if holds(item))


def _centre(item: SceneObject) -> tuple[float, float]:
    x, y, width, height = item.bbox
    return x + width / 2, y + height / 2


def _touching(first: SceneObject, second: SceneObject) -> bool:
    a, b = first.bbox, second.bbox
    return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))


class Voice:
    """One player's way of wording questions, which lasts a whole dialogue."""

    def __init__(self, gender: str | None, chance: random.Random) -> None:
        """`gender` is the main person's, if this player speaks of it."""
        self.chance = chance
        self.gendered = gender is not None
        noun = chance.choice(_NOUNS[gender]) if gender else "person"
        self.words = {"man": noun, "he": f"the {noun}", "him": f"the {noun}", "his": f"the {noun}'s"}
        if gender and chance.random() < _USES_PRONOUNS:
            self.words |= _PRONOUNS[gender]
        self.frame = chance.choices(list(_FRAMES), list(_FRAMES.values()))[0]
        self.says_they = chance.random() < _SAYS_THEY
        self.capitalises = chance.random() < _CAPITALISES

    def say(self, question: Question, *, of_a_person: bool) -> str:
        chance = self.chance
        usual = chance.random() < _USUAL_WORDING
        phrase = question.wordings[0] if usual else chance.choice(question.wordings)
        if phrase.endswith((" side", " half", " part", " edge")) and chance.random() < _NAMES_THE_PICTURE:
            phrase += f" of the {chance.choice(_PICTURES)}"
        elif question.takes_aside and not usual and not phrase.endswith("?") and chance.random() < _ASIDE:
            relation, adjective, landmark = map(chance.choice, PHRASES["asides"].values())
            phrase += f" {relation} the {adjective} {landmark}"
        opening, does = self._subject(of_a_person)
        text = self._mistyped(phrase if phrase.endswith("?") else f"{opening} {phrase}?".lstrip())
        garment = chance.choice(PHRASES["colours"]["garments"])
        text = text.format(does=does, colour=question.colour, garment=garment, **self.words)
        return text[0].upper() + text[1:] if self.capitalises else text

    def _subject(self, of_a_person: bool) -> tuple[str, str]:
        if of_a_person and self.gendered:
            return "is {he}", f"does {self.words['he']}"
        if of_a_person and self.says_they:
            return "are they", "do they"
        return self.frame, "does it"

    def _mistyped(self, text: str) -> str:
        """Two letters of a long word change places."""
        long_words = [word for word in text.rstrip("?").split() if len(word) > 4 and word.isalpha()]
        if not long_words or self.chance.random() >= _TYPO:
            return text
        word = self.chance.choice(long_words)
        at = self.chance.randrange(1, len(word) - 1)
        return text.replace(word, word[:at] + word[at + 1] + word[at] + word[at + 2 :], 1)


class Players:
    def __init__(self, scene: Scene, chance: random.Random) -> None:
        self.chance = chance
        self.questions = SceneQuestions(scene, chance)
        self.gender = scene.described_as if scene.described_as in ("female", "male") and scene.main_person else None
        self.attention = float(np.interp(scene.prominence, _SIZES, _ATTENTION)) if self.gender else 0.0

    def play(self, target: int) -> tuple[list[dict[str, str]], str]:
        """The turns, and the game's status."""
        chance, topics = self.chance, self.questions
        attends = chance.random() < self.attention
        voice = Voice(self.gender if attends or chance.random() < _SAYS_HE_OR_SHE else None, chance)
        game = _Game(topics, target, voice, chance, makes_sure=attends or chance.random() < _MAKES_SURE)
        if attends:
            game.consider(topics.main_person() if chance.random() < _OPENS_WITH_THE_PERSON else topics.person(1))
            game.consider(topics.around_main_person(1, 1))
        else:
            game.consider(topics.person())
            if topics.people:
                game.consider(topics.around_main_person(0.15, 0.02))
        game.consider(*topics.absent(), *topics.categories)
        game.consider(topics.colour(game.candidates), *topics.places, *topics.details)
        return game.turns, game.outcome()


class _Game:
    def __init__(
        self, topics: SceneQuestions, target: int, voice: Voice, chance: random.Random, *, makes_sure: bool
    ) -> None:
        self.things, self.target, self.voice, self.chance = topics.things, target, voice, chance
        self.candidates = topics.people | topics.things
        self.turns: list[dict[str, str]] = []
        self.makes_sure = makes_sure
        """Whether one more question follows once a single candidate is left."""
        self.gives_up = chance.random() < _GIVES_UP
        self.most_questions = chance.randrange(4) if self.gives_up else chance.randint(*_PATIENCE)

    def consider(self, *questions: Question) -> None:
        for question in questions:
            settled = self.candidates.bit_count() == 1
            if len(self.turns) == self.most_questions or (settled and not self.makes_sure):
                return
            if self._wants(question):
                self.makes_sure &= not settled
                self._ask(question)

    def outcome(self) -> str:
        if self.gives_up:
            return "incomplete"
        places = [place for place in range(self.candidates.bit_length()) if self.candidates >> place & 1]
        return "success" if self.chance.choice(places) == self.target else "failure"

    def _wants(self, question: Question) -> bool:
        if self.candidates & ~question.fits or not self.candidates & question.needs:
            return False
        left_after_yes = self.candidates & question.yes
        narrows = left_after_yes not in (0, self.candidates)
        return self.chance.random() < (question.if_useful if narrows else question.if_useless)

    def _ask(self, question: Question) -> None:
        text = self.voice.say(question, of_a_person=bool(self.turns) and not self.candidates & self.things)
        slip = self.chance.random()
        if slip > 1 - _NO_ANSWER:
            self.turns.append({"question": text, "answer": "N/A"})
            return
        yes = bool(question.yes >> self.target & 1)
        if slip < _WRONG_ANSWER:
            yes = not yes
        self.turns.append({"question": text, "answer": "Yes" if yes else "No"})
        left = self.candidates & (question.yes if yes else ~question.yes)
        if left:  # a wrong answer may rule out every candidate
            self.candidates = left
