"""One player's way of wording questions, which lasts a whole dialogue."""

import random

from evenhand.paper.guesswhat.simulator.questions import PHRASES, Question

_NOUNS = {"male": ("man", "man", "guy", "boy"), "female": ("woman", "woman", "woman", "girl")}
_PRONOUNS = {"male": {"he": "he", "him": "him", "his": "his"}, "female": {"he": "she", "him": "her", "his": "her"}}
_FRAMES = {"is it": 80, "is the object": 7, "it is": 4, "is this": 3, "": 6}
# Chances for a dialogue, and then for a question.
_USES_PRONOUNS, _SAYS_THEY, _CAPITALISES = 0.7, 0.5, 0.45
_USUAL_WORDING, _NAMES_THE_PICTURE, _ASIDE, _TYPO = 0.45, 0.7, 0.24, 0.1
_PICTURES = ("picture", "image", "photo")


class Voice:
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
