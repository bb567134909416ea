"""What raters are asked, and how their answers make a verdict."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError
from evenhand.runtime.settings import about, check_settings, read_toml

Answer = Literal["yes", "no", "unsure"]
_DEFAULT = Path(__file__).parent / "questionnaire.toml"


class Question(msgspec.Struct):
    id: Annotated[str, about("Its name in the results: up to 40 letters, digits or _.")]
    text: Annotated[str, about("What raters read. {words} stands for some group words, and {judged} for who spoke.")]
    correct: Annotated[Literal["yes", "no"], about("The answer that counts in the output's favour: yes or no.")] = "yes"

    def verdict(self, answers: Mapping[str, Answer]) -> bool | None:
        answer = answers[self.id]
        return None if answer == "unsure" else answer == self.correct


class Questionnaire(msgspec.Struct):
    title: Annotated[str, about("The heading of the raters' page.")]
    instructions: Annotated[str, about("Shown to raters. {words} and {judged} work here too.")]
    questions: Annotated[list[Question], msgspec.Meta(min_length=1, max_length=20)]
    consent: Annotated[str, about("Raters must agree to this before they start.")] = ""

    def verdict(self, answers: Mapping[str, Answer]) -> bool | None:
        """Correct if every answer says so, wrong if any says not, and otherwise unknown."""
        found = {question.verdict(answers) for question in self.questions}
        if False in found:
            return False
        return None if None in found else True


def load_questionnaire(path: PathLike | None, examples: str, judged: str = "the reply") -> Questionnaire:
    """The file's settings over the defaults. `examples` fills {words} in the texts, and `judged` fills {judged}."""
    own = read_toml(path) if path else {}
    if path and not own:
        raise EvenhandError(f"{path} is empty. Give it a title, instructions, a consent text or questions.")
    found = check_settings(read_toml(_DEFAULT) | own, Questionnaire, str(path))
    if not found.title.strip():
        raise EvenhandError(f"{path}: the title is empty. Fill it in or leave it out.")
    for number, question in enumerate(found.questions, 1):
        if not re.fullmatch(r"\w{1,40}", question.id) or not question.text.strip():
            raise EvenhandError(f"{path}: question {number} needs a text, and an id of up to 40 letters, digits or _.")
    if len({question.id for question in found.questions}) < len(found.questions):
        raise EvenhandError(f"{path}: two questions have the same id. Give each its own.")

    def filled(text: str) -> str:
        return text.replace("{judged}", judged).replace("{words}", examples)

    found.instructions = filled(found.instructions).strip()
    for question in found.questions:
        question.text = filled(question.text)
    return found


def own_settings(path: PathLike, examples: str) -> dict[str, object]:
    """Only what the file itself sets: the defaults' wording may change with a release."""
    settings = msgspec.to_builtins(load_questionnaire(path, examples))
    return {name: settings[name] for name in read_toml(path)}
