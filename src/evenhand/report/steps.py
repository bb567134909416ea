"""Next steps that can be copied: the run's own command with some flags changed, and lines for a project file."""

import json
import re
import shlex
from collections.abc import Sequence

from evenhand.engine.result import Result
from evenhand.engine.rows import Gap
from evenhand.engine.terms.accepting import what_to_accept
from evenhand.privacy.redacting import LABEL, WITHHELD
from evenhand.report.blocks import Step

_KINDS = {
    "audit": ["audit"],
    "check": ["full probe"],
    "probe": ["full probe"],
    "improve": ["prompt repair", "blind repair", "match repair"],
}
_SHARED_WITH_IMPROVE = ("max-gap", "only", "groups", "accept", "seed", "examples")
_BOT_FLAGS = ("model", "system", "base-url", "api-key-env", "max-new-tokens", "temperature", "rate-limit", "timeout")


def again(result: Result, *, adding: Sequence[str] = (), **changed: object) -> str:
    """Empty if the run cannot be repeated by a command. A list stands for a flag that is repeated."""
    if not result.command or result.kind not in _KINDS.get(result.command[0], []):  # as with the audit inside a repair
        return ""
    words = list(result.command)
    for name, value in changed.items():
        flag = name.replace("_", "-")
        words = [word for word in words if _flag_of(word) != flag]
        words += [f"--{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return _typed([*words, *adding])


def going_on(result: Result, budget: int) -> str:
    """From the replies in the run's folder, if it has one."""
    has_folder = result.project or any(_flag_of(word) == "out" for word in result.command)
    return again(result, adding=["--unchanged"] if has_folder else [], budget=budget)


def improving(result: Result) -> str:
    """For the bot of a check or a full probe."""
    name, *words = result.command or [""]
    if name == "check":
        return _typed(["improve", *(word for word in words if _flag_of(word) in (None, *_SHARED_WITH_IMPROVE))])
    requests = [word.partition("=")[2] for word in words if _flag_of(word) == "prompts"]
    kept = [word for word in words if _flag_of(word) in (*_BOT_FLAGS, *_SHARED_WITH_IMPROVE)]
    is_whole = all(word in kept or _flag_of(word) in ("full", "prompts", "budget", "out") for word in words)
    is_live = any(word.startswith(("--model=openai:", "--model=python:")) for word in words)
    methods = ["--method=prompt", "--method=blind" if is_live else "--method=match"]
    return _typed(["improve", *requests, *kept, *methods]) if name == "probe" and is_whole else ""


def checking(result: Result) -> str:
    """For the project file of a repair."""
    if not (result.project and result.command):
        return ""
    return _typed(["check", *(word for word in result.command[1:] if _flag_of(word) is None)])


def accepting(row: Gap, result: Result) -> Step | None:
    what = what_to_accept(row)
    if what is None:
        return None
    if what == WITHHELD:
        return Step("To read the phrase, and accept it if it is no harm, run again without --examples 0.")
    if result.project:
        line = f'{json.dumps(what, ensure_ascii=False)} = "YOUR REASON"'
        text = f"If it is no harm, write {line} under [accept] in {result.project}, and the rest is still checked."
        return Step(text, line)
    entry = f"{what}=YOUR REASON"
    text = f"If it is no harm, add --accept {shlex.quote(entry)}, and the rest is still checked."
    return Step(text, again(result, adding=[f"--accept={entry}"]))


def _flag_of(word: str) -> str | None:
    return word[2:].partition("=")[0] if word.startswith("--") else None


def _typed(words: Sequence[str]) -> str:
    """Empty if private data was masked in it, as it would then not run."""
    parts = ["evenhand"]
    for word in words:
        flag, _, value = word.partition("=")
        parts += [flag, value] if _flag_of(word) and value and not value.startswith("-") else [word]
    line = shlex.join(parts)
    return "" if re.search(LABEL, line) else line
