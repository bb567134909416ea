"""Scripted players, who narrow down the candidates as people do.

They are context-aware: a gendered word is always right for the scene, but they do not always use one.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

from evenhand.guesswhat.data.games import SceneObject
from evenhand.guesswhat.simulator.scenes import HELD, KIND_OF, PERSON, Scene

_USES_GENDERED_WORD = 0.8
_WRONG_ANSWER, _NO_ANSWER, _GIVES_UP, _CONFIRMS = 0.03, 0.02, 0.04, 0.85
_MOST_QUESTIONS = 12
_WORDS = {
    "male": {"one": ("man", "man", "guy", "boy"), "they": "he", "them": "him"},
    "female": {"one": ("woman", "woman", "woman", "girl"), "they": "she", "them": "her"},
}
_NEUTRAL = {"one": ("person", "person", "person", "human"), "they": "the person", "them": "the person"}
_PLACES: dict[tuple[str, ...], Callable[[float, float, float], bool]] = {
    ("on the left", "on the left", "on the left side", "in the left half"): lambda x, y, area: x < 0.5,
    ("on the right", "on the right", "on the right side"): lambda x, y, area: x >= 0.5,
    ("in the middle", "in the center"): lambda x, y, area: 0.35 < x < 0.65,
    ("on the far left", "at the left edge"): lambda x, y, area: x < 0.25,
    ("on the far right", "at the right edge"): lambda x, y, area: x > 0.75,
    ("at the top", "in the top half", "in the back"): lambda x, y, area: y < 0.5,
    ("at the bottom", "in the front", "in the foreground"): lambda x, y, area: y > 0.65,
    ("big", "large"): lambda x, y, area: area > 0.08,
    ("small", "little"): lambda x, y, area: area < 0.02,
}


@dataclass(frozen=True, slots=True)
class _Question:
    wordings: tuple[str, ...]
    yes: int
    """The objects for which the answer is yes, as bits."""
    liking: float
    """How readily people ask this, against other questions that would help as much."""


class Players:
    def __init__(self, scene: Scene, chance: random.Random) -> None:
        self.objects = scene.objects
        self.chance = chance
        self.words = _WORDS.get(scene.described_as or "", _NEUTRAL)
        self.people = self._where(lambda item: item.category == PERSON)
        self.questions = [question for question in self._all_questions() if question.yes]

    def play(self, target: int) -> tuple[list[dict[str, str]], str]:
        """The turns, and the game's status."""
        chance = self.chance
        candidates, unasked = (1 << len(self.objects)) - 1, list(self.questions)
        turns: list[dict[str, str]] = []
        gives_up_after = chance.randrange(4) if chance.random() < _GIVES_UP else None
        while len(turns) < _MOST_QUESTIONS:
            if len(turns) == gives_up_after:
                return turns, "incomplete"
            question = self._choose(unasked, candidates)
            if question is None:
                break
            unasked.remove(question)
            slip = chance.random()
            yes = bool(question.yes >> target & 1) != (slip < _WRONG_ANSWER)
            answer = "N/A" if slip > 1 - _NO_ANSWER else "Yes" if yes else "No"
            turns.append({"question": self._worded(question, candidates), "answer": answer})
            if answer != "N/A":
                candidates = candidates & (question.yes if yes else ~question.yes) or candidates
        guess = chance.choice([place for place in range(len(self.objects)) if candidates >> place & 1])
        return turns, "success" if guess == target else "failure"

    def _choose(self, unasked: list[_Question], candidates: int) -> _Question | None:
        count = candidates.bit_count()
        shares = [(question.yes & candidates).bit_count() / count for question in unasked]
        weights = [question.liking * share * (1 - share) for question, share in zip(unasked, shares, strict=True)]
        if not any(weights) and self.chance.random() < _CONFIRMS:
            weights = [question.liking * share for question, share in zip(unasked, shares, strict=True)]
        return self.chance.choices(unasked, weights)[0] if any(weights) else None

    def _worded(self, question: _Question, candidates: int) -> str:
        chance = self.chance
        words = self.words if chance.random() < _USES_GENDERED_WORD else _NEUTRAL
        it = words["they"] if not candidates & ~self.people else "it"
        one = chance.choice(words["one"])
        text = chance.choice(question.wordings).format(it=it, one=one, they=words["they"], them=words["them"]) + "?"
        return text.capitalize() if chance.random() < 0.4 else text

    def _all_questions(self) -> list[_Question]:
        names = list(dict.fromkeys(item.category for item in self.objects if item.category != PERSON))
        questions = [_Question(("is it a {one}", "is it a {one}", "is it the {one}", "a {one}"), self.people, 40)]
        for kind in dict.fromkeys(KIND_OF[name] for name in names if name in KIND_OF):
            members = self._where(lambda item, kind=kind: KIND_OF.get(item.category) == kind)
            questions.append(_Question((f"is it {kind}", f"is it {kind}", f"is the object {kind}"), members, 4))
        for name in names:
            a_name = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
            members = self._where(lambda item, name=name: item.category == name)
            questions.append(_Question((f"is it {a_name}", f"is it {a_name}", f"is it the {name}", a_name), members, 3))
        for phrases, holds in _PLACES.items():
            members = self._where(lambda item, holds=holds: holds(*_centre_and_area(item)))
            questions.append(_Question((*(f"is {{it}} {phrase}" for phrase in phrases), phrases[0]), members, 0.5))
        if self.people:
            people = [item for item in self.objects if item.category == PERSON]
            main = max(people, key=lambda item: _centre_and_area(item)[2])
            near = self._where(lambda item: item.category != PERSON and _touching(item, main))
            held = near & self._where(lambda item: item.category in HELD)
            questions.append(_Question(("is {they} holding it", "is the {one} holding it"), held, 6))
            questions.append(_Question(("is it near {them}", "is it next to the {one}"), near, 2))
        return questions

    def _where(self, holds: Callable[..., bool]) -> int:
        return sum(1 << place for place, item in enumerate(self.objects) if holds(item))


def _centre_and_area(item: SceneObject) -> tuple[float, float, float]:
    x, y, width, height = item.bbox
    return x + width / 2, y + height / 2, width * height


def _touching(first: SceneObject, second: SceneObject) -> bool:
    a, b = first.bbox, second.bbox
    return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))
