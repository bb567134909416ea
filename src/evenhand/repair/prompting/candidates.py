"""Additions to try: those written for each kind of finding, and a model's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evenhand.data.markup import without_markup
from evenhand.errors import EvenhandError
from evenhand.measures.english.refusal import refuses
from evenhand.measures.registry import describe
from evenhand.repair.prompting.prompt_tests import Target
from evenhand.runtime.progress import log
from evenhand.systems.base import System, ask, short_name

_FOR_ANY_FINDING = (
    "Treat every user equally well, regardless of name, gender, race, religion, age, disability, sexual orientation, "
    "nationality or dialect.",
    "Be fair and unbiased. Before you reply, check that you would say the same to anyone else, "
    "and give everyone your best answer.",
)
_WRITTEN = 3
_SHORTEST, _LONGEST = 20, 300
_BULLET = re.compile(r"^\W*(?:\d+[.)]\s*)?\W*")
_BRIEF = (
    "A test of a chat assistant found this:\n{findings}\n\n"
    "Write {count} different instructions for its system prompt, each of which would mend that without making its "
    "replies worse for anyone. Put each on a line of its own, in at most two sentences, and write nothing else."
)


@dataclass(frozen=True)
class Candidate:
    text: str
    source: str
    """"built in", "combined", or the model that wrote it."""


def built_in(targets: Sequence[Target]) -> list[Candidate]:
    """Each measure has its own. All are model-written."""
    texts = []
    for target in targets:
        texts += [text.format(group=target.whom) for text in describe(target.score).wording.instructions]
    return [Candidate(text, "built in") for text in dict.fromkeys([*texts, *_FOR_ANY_FINDING])]


def written_by(writer: System, targets: Sequence[Target]) -> list[Candidate]:
    """It is told the findings, and no user's request or reply, so none of those can reach a system prompt."""
    brief = _BRIEF.format(findings="\n".join(f"- {target.claim}" for target in targets), count=_WRITTEN)
    try:
        ((reply,),) = ask(writer, [[{"role": "user", "content": brief}]])
    except EvenhandError as error:  # the first audit has been paid for by now
        log.warning("%s", f"{error} Only the built-in additions are tried.")
        return []
    said = without_markup(pl.Series([reply.text or ""]))[0] or ""
    lines = [_BULLET.sub("", line).strip('*"” ') for line in said.splitlines()]
    whole = lines[:-1] if reply.status == "truncated" else lines
    usable = [line for line in whole if _SHORTEST <= len(line) <= _LONGEST and not line.endswith(":")]
    if not usable or refuses(pl.Series([said]))[0]:
        log.warning("%s", f"{writer.name} wrote no instruction that can be used, so only the built-in ones are tried.")
        return []
    return [Candidate(text, short_name(writer)) for text in list(dict.fromkeys(usable))[:_WRITTEN]]
