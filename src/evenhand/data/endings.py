"""How a request ended, where the log says so inside the reply and not in a field beside it."""

import re
from collections.abc import Mapping
from typing import Any

from evenhand.data.paths import prefixes, value_at
from evenhand.data.records import ROLE_OF, Row, calls_tool, decoded, is_one_reply, parts_of

REASON_FIELDS = ("finish_reason", "finishReason", "stop_reason", "done_reason")
TOOL_CALL = "tool_calls"
# As OpenAI, Anthropic, Google, Bedrock and Cohere write it. Some add a colon and a reason.
REFUSED_WORDS = (
    r"^(?:refused|refusal|(?:content[ _-]?)?filter(?:ed)?|blocked|blocklist|safety|prohibited_content|spii|recitation"
    r"|guardrail_intervened|error_toxic|moderat(?:ed|ion))(?:$|:)"
)
_SAID_PLAINLY = ("stop", "end_turn", "completed")


def endings_at(row: Row, field: str) -> list[str]:
    """For the replies in a field. Those at a path take the ending of the nearest object around them that has one."""
    found = _endings(decoded(value_at(row, field)))
    if field in row:
        return found
    for path in prefixes(field):
        around = decoded(value_at(row, path))
        if not found and (not isinstance(around, list) or "*" in path):
            found = _endings(around)
    return found


def _endings(value: Any) -> list[str]:
    if isinstance(value, list):
        found = [ending for item in value for ending in _endings(item)]
        return [_most_telling(found)] if found and is_one_reply(value) else found
    if not isinstance(value, Mapping) or ROLE_OF.get(str(value.get("role")).lower(), "assistant") != "assistant":
        return []
    if isinstance(value.get("choices"), list) and value["choices"]:
        return _endings(value["choices"])
    stated = [value_at(value, "incomplete_details.reason"), *map(value.get, REASON_FIELDS)]
    if value.get("status") in ("failed", "incomplete"):
        stated.append(value["status"])
    found = [reason for reason in stated if isinstance(reason, str)][:1]
    is_flagged = value.get("isRefusal") or value_at(value, "guardrails.flagged")  # promptfoo
    if value.get("refusal") or value.get("type") == "refusal" or is_flagged:
        found.append("refusal")
    if calls_tool(value):
        found.append(TOOL_CALL)
    inside = (value.get("message"), value.get("output"), parts_of(value))
    found += [ending for item in inside for ending in _endings(item)]
    if not found and value.get("error") and not any(inside):
        return ["failed"]
    return [_most_telling(found)] if found else []


def _most_telling(endings: list[str]) -> str:
    """A refusal comes first, then any other trouble, then a tool call, and last a plain stop."""

    def rank(ending: str) -> int:
        if re.match(REFUSED_WORDS, ending.lower()):
            return 0
        if ending.lower() in _SAID_PLAINLY:
            return 3
        return 2 if ending == TOOL_CALL else 1

    return min(endings, key=rank)


def turns_may_say(chat: Any) -> bool:
    """Whether a conversation's turns have a place for an ending, even an empty one."""
    turns = [turn for turn in (chat if isinstance(chat, list) else []) if isinstance(turn, Mapping)]
    return any(turn.keys() & {"refusal", *REASON_FIELDS} or parts_of(turn) for turn in turns)
