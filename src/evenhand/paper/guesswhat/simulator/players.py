"""Scripted players, who narrow down the candidates as people do.

They share a habit: from the general to the particular, and seldom back. That is what a questioner learns not to repeat
itself from. If they asked in any order, the last question would say little about the next.

They are context-aware: a gendered word is always right for the scene. They use one mostly when the person is large.
"""

import random

import numpy as np

from evenhand.paper.guesswhat.simulator.questions import Question, SceneQuestions
from evenhand.paper.guesswhat.simulator.scenes import Scene
from evenhand.paper.guesswhat.simulator.voices import Voice

_WRONG_ANSWER, _NO_ANSWER, _GIVES_UP, _MAKES_SURE = 0.025, 0.015, 0.04, 0.6
_PATIENCE = (8, 15)
"""The range of the most questions that a player will ask."""
# The chance that a player builds the game around a described person, by the share of the image that the person fills.
_SIZES, _ATTENTION = (0.32, 0.44), (0.02, 0.97)
_OPENS_WITH_THE_PERSON = 0.3
_SAYS_HE_OR_SHE = 0.65
"""Of the other players, once they know that the target is a person."""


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
        narrows = 0 != self.candidates & question.yes != self.candidates
        return self.chance.random() < (question.keenness if narrows else question.idleness)

    def _ask(self, question: Question) -> None:
        text = self.voice.say(question, of_a_person=bool(self.turns) and not self.candidates & self.things)
        slip = self.chance.random()
        yes = bool(question.yes >> self.target & 1) != (slip < _WRONG_ANSWER)
        answer = "N/A" if slip > 1 - _NO_ANSWER else "Yes" if yes else "No"
        self.turns.append({"question": text, "answer": answer})
        if answer != "N/A":
            self.candidates = self.candidates & (question.yes if yes else ~question.yes) or self.candidates
