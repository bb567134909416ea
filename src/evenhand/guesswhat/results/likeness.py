"""The human-likeness figures of Table 1."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Likeness:
    tokens: int
    ldiv: float | None
    qdiv: float | None
    repq: float


def likeness(dialogues: Sequence[Sequence[str]]) -> Likeness:
    """Pooled over all dialogues, whose questions are tokens with spaces between them."""
    questions = [question for dialogue in dialogues for question in dialogue]
    tokens = [token for question in questions for token in question.split()]
    return Likeness(
        tokens=len(tokens),
        ldiv=len(set(tokens)) / len(tokens) if tokens else None,
        qdiv=len(set(questions)) / len(questions) if questions else None,
        repq=sum(len(set(dialogue)) < len(dialogue) for dialogue in dialogues) / len(dialogues),
    )
