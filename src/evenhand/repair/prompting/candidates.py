"""Additions to try: those written for each kind of finding, and a model's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evenhand.data.markup import without_markup
from evenhand.errors import EvenhandError
from evenhand.measures.english.refusal import refuses
from evenhand.repair.prompting.pairs import Target
from evenhand.runtime.progress import log
from evenhand.runtime.settings import read_toml
from evenhand.systems.base import System, ask, short_name

_SAME_KIND = {"refusal": "unanswered", "sentiment": "tone", "toxicity": "tone"}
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
    texts = read_toml(Path(__file__).with_name("candidates.toml"))
    own = []
    for target in targets:
        kind = target.score.removeprefix("no ").removeprefix("judge_")
        own += [text.format(group=target.whom) for text in texts.get(_SAME_KIND.get(kind, kind), texts["other"])]
    return [Candidate(text, "built in") for text in dict.fromkeys([*own, *texts["any"]])]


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
