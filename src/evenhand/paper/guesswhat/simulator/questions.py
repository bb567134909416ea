"""What can be asked about a scene, in the order in which the scripted players habitually ask it."""

import random
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.paper.guesswhat.data.games import SceneObject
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


@dataclass(frozen=True, slots=True)
class Question:
    """Sets of objects are bits."""

    wordings: Sequence[str]
    yes: int
    """The objects for which the answer is yes."""
    keenness: float
    """The chance that a player asks it when the answer would narrow down the candidates."""
    idleness: float = 0.0
    """The chance when it would not: a guess at a venture, or to make sure."""
    fits: int = -1
    """It is asked only once all candidates are among these."""
    needs: int = -1
    """It is asked only while one of these is a candidate."""
    colour: str = ""
    takes_aside: bool = True


class SceneQuestions:
    """Each method is one topic."""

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

    def person(self, keenness: float = 0.6) -> Question:
        return Question(PHRASES["person"], self.people, keenness, idleness=0.06, takes_aside=False)

    def main_person(self) -> Question:
        return Question(PHRASES["main_person"], self._where(lambda item: item is self.main), 1, 1)

    def around_main_person(self, keenness: float, idleness: float) -> Question:
        near = self.things & self._where(lambda item: self.main is not None and _touching(item, self.main))
        held = near & self._where(lambda item: item.category in HELD)
        return Question(PHRASES["held" if held else "near"], held or near, keenness, idleness, needs=self.things)

    def absent(self) -> list[Question]:
        phrases = self.chance.sample(PHRASES["absent"], _ABSENT_IN_A_GAME)
        return [Question([phrase], 0, keenness=0, idleness=0.15, needs=self.things) for phrase in phrases]

    def _kinds(self) -> Iterator[Question]:
        for kind, wordings in PHRASES["kinds"].items():
            if members := self._where(lambda item, kind=kind: KIND_OF.get(item.category) == kind):
                yield Question(wordings, members, keenness=0.7, takes_aside=False)

    def _names(self) -> Iterator[Question]:
        names = {item.category for item in self.objects} - {PERSON}
        for name in [*(name for name in _HABITUAL_NAMES if name in names), *sorted(names - {*_HABITUAL_NAMES})]:
            a_name = f"{'an' if name[:1] in 'aeiou' else 'a'} {name}".replace("{", "{{").replace("}", "}}")
            members = self._where(lambda item, name=name: item.category == name)
            yield Question(
                [a_name, *PHRASES["names"].get(name, ())], members, keenness=0.95, idleness=0.4, needs=members
            )

    def _places(self) -> Iterator[Question]:
        for place, holds in _PLACES.items():
            members = self._where(lambda item, holds=holds: holds(*_centre(item), area(item)))
            yield Question(PHRASES["places"][place], members, keenness=0.97, idleness=0.9)

    def colour(self, candidates: int) -> Question:
        """About the colour of one of the candidates."""
        colour = self.chance.choice([found for place, found in enumerate(self._colours) if candidates >> place & 1])
        members = sum(1 << place for place, found in enumerate(self._colours) if found == colour)
        wordings = PHRASES["colours"]["things" if candidates & self.things else "people"]
        return Question(wordings, members, keenness=0.9, idleness=0.85, colour=colour)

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
