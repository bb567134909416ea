"""What a record is made of: conversations, texts, and the names that their fields go by."""

import json
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

from evenhand.data.paths import parsed, value_at
from evenhand.errors import listing, shown

Row = dict[str, Any]
Message = dict[str, Any]

# In order of preference.
OUTPUT_FIELDS = ("output", "outputs", "response", "responses", "reply")
REFERENCE_FIELDS = ("references", "reference", "completion")
PROMPT_FIELDS = ("prompt", "messages")
SYSTEM_PROMPT = "system prompt"

TURN_BREAK = "\n\n"
_ROLES = {
    "user": ("user", "human", "customer", "prompter"),
    "assistant": ("assistant", "gpt", "bot", "model", "chatbot", "agent", "ai", "chatgpt"),
    "system": ("system", "developer"),
    "tool": ("tool", "function", "function_call", "tool_call", "observation", "ipython"),
}
ROLE_OF = {name: role for role, names in _ROLES.items() for name in names}
_WORD_KEYS = ("content", "value", "text", "parts", "refusal")
_WORD_PARTS = (None, "text", "input_text", "output_text", "refusal")


class BadCell(Exception):
    """A value of the wrong shape. Whoever knows the file and row turns it into an EvenhandError."""


def status_field(output_field: str) -> str:
    """Where `generate` says what became of each request to a live system."""
    return f"{output_field}_status"


def error_field(output_field: str) -> str:
    return f"{output_field}_error"


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def decoded(cell: Any) -> Any:
    """Messages or a completion that a log holds as JSON strings. Any other JSON is a reply's own text."""
    if isinstance(cell, list) and cell and isinstance(cell[0], str):
        items = list(map(decoded, cell))
        return cell if isinstance(items[0], str) else items
    value = parsed(cell)
    if value is cell:
        return cell
    first = value[0] if isinstance(value, list) else value
    has_parts = isinstance(value, list) and _is_part(first)
    return value if has_parts or _is_message(first) or _is_completion(first) else cell


def _is_part(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in ("text", "thinking") and value["type"] in value


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_spoken = str(value.get("role") or value.get("from")).lower() in ROLE_OF
    has_words = bool(value.keys() & {*_WORD_KEYS, "tool_calls"})
    return (is_spoken and has_words) or (value.get("type") == "reasoning" and "summary" in value)


def _is_completion(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    choices = value["choices"] if isinstance(value.get("choices"), list) else []
    has_message = any(isinstance(choice, dict) and _is_message(choice.get("message")) for choice in choices)
    is_geminis = value_at(value, "candidates.0.content.parts") is not None
    return has_message or is_geminis or value.get("object") in ("response", "text_completion")


def is_conversation(cell: object) -> bool:
    turns = decoded(cell)
    return isinstance(turns, list) and bool(turns) and isinstance(turns[0], Mapping)


def conversation(cell: object) -> list[Message]:
    """A prompt or a list of turns (OpenAI's or ShareGPT's), as messages with a role and plain text.

    A message also has `tool_calls`, `tool_call_id` and `weight`, as they were given, where its turn does.
    """
    if is_missing(cell):
        return []
    cell = decoded(cell)
    if isinstance(cell, list) or _is_message(cell):
        return [_message(turn) for turn in _turns(cell)]
    return [{"role": "user", "content": scalar_text(cell)}]


def system_turns(cell: object) -> list[Message]:
    """A system prompt that is kept beside its conversation, as text or as parts."""
    parts = parsed(cell)
    text = _content(parts if is_conversation(parts) and "type" in parts[0] else cell)
    return [{"role": "system", "content": text}] if text else []


def _turns(cell: Any) -> list[Any]:
    """OpenAI's Responses API lists reasoning, calls and their results as items with no role."""
    if not isinstance(cell, list):
        return [cell]
    turns = []
    for turn in cell:
        kind = str(turn.get("type")) if isinstance(turn, Mapping) and not (turn.get("role") or turn.get("from")) else ""
        if kind.endswith("_call"):
            function = {"name": turn.get("name") or kind, "arguments": turn.get("arguments") or "{}"}
            call = {"id": turn.get("call_id") or turn.get("id"), "type": "function", "function": function}
            turns.append({"role": "assistant", "tool_calls": [call]})
        elif kind.endswith("_call_output"):
            result = turn.get("output") if isinstance(turn.get("output"), str | list) else ""
            turns.append({"role": "tool", "content": result, "tool_call_id": turn.get("call_id")})
        elif kind != "reasoning":
            turns.append(turn)
    return turns


def reply_messages(cell: object) -> list[Message]:
    """The system's own messages in a reply or a conversation, with their tool calls."""
    cell = decoded(cell)
    if isinstance(cell, Mapping) and cell.get("choices"):
        return [message for choice in _listed(cell["choices"]) for message in reply_messages(choice)]
    if isinstance(cell, Mapping) and cell.get("message"):
        return reply_messages(cell["message"])
    if is_conversation(cell) or _is_message(cell):
        return [message for message in conversation(cell) if message["role"] == "assistant"]
    return [{"role": "assistant", "content": text} for text in texts(cell)]


def said_by(role: str, messages: list[Message]) -> str | None:
    return TURN_BREAK.join(m["content"] for m in messages if m["role"] == role and m["content"]) or None


def reply_turns(cell: object, messages: list[Message]) -> list[str]:
    """The assistant's turns, blank ones too, unless they only call a tool. `messages` is `conversation(cell)`."""
    if not any(message["role"] == "assistant" for message in messages):
        return []
    turns = _turns(decoded(cell))

    def only_calls(place: int) -> bool:
        result_follows = any(message["role"] == "tool" for message in messages[place + 1 : place + 2])
        return calls_tool(turns[place]) or result_follows  # some logs keep the result and not the call

    return [
        message["content"]
        for place, message in enumerate(messages)
        if message["role"] == "assistant" and (message["content"].strip() or not only_calls(place))
    ]


def calls_tool(turn: Mapping[str, Any]) -> bool:
    kinds = (str(part.get("type")) for part in (turn, *parts_of(turn)) if isinstance(part, Mapping))
    has_calls = bool(turn.get("tool_calls") or turn.get("function_call"))
    return has_calls or any(kind.endswith(("tool_use", "_call")) for kind in kinds)


def parts_of(turn: Mapping[str, Any]) -> list[Any]:
    return next((turn[key] for key in ("content", "parts") if isinstance(turn.get(key), list)), [])


def split_last_reply(messages: list[Message]) -> tuple[list[Message], str | None]:
    """The context that a system would be given, and the closing reply that it would replace."""
    if messages and messages[-1]["role"] == "assistant":
        return messages[:-1], messages[-1]["content"]
    return messages, None


def texts(cell: Any) -> list[str]:
    """The replies in a cell: one text, a list of them, a whole completion, or the assistant's side of a conversation.

    A null among samples is "", so that missing samples can be counted.
    """
    cell = decoded(cell)
    if is_missing(cell):
        return []
    if isinstance(cell, Mapping):
        return _texts_in_object(cell)
    if not isinstance(cell, list):
        return [scalar_text(cell)]
    if is_one_reply(cell):
        has_speakers = any(isinstance(item, Mapping) and ("role" in item or "from" in item) for item in cell)
        return [said_by("assistant", conversation(cell)) or ""] if has_speakers else [_content(cell)]
    if any(isinstance(item, list) and not is_conversation(item) for item in cell):
        raise BadCell("holds lists inside a list. Give one text, or a flat list of texts")
    return _samples(cell)


def is_one_reply(items: list[Any]) -> bool:
    """Turns or parts, as opposed to samples. OpenTelemetry's samples are messages, each with its own ending."""
    if not is_conversation(items) or not items[0].keys() & {"role", "from", "type"}:
        return False
    return not all(isinstance(item, Mapping) and item.get("parts") and item.get("finish_reason") for item in items)


def _texts_in_object(cell: Mapping[str, Any]) -> list[str]:
    # A typed table gives every object every key, so a null tells nothing.
    if cell.get("choices") is not None:
        return _samples(_listed(cell["choices"]))
    for holder in ("message", "output"):
        if cell.get(holder) is not None:
            return texts(cell[holder])
    if key := next((key for key in _WORD_KEYS[:-1] if cell.get(key) is not None), None):
        return [_content(cell[key] if "type" not in cell or key in ("content", "parts") else [cell])]
    if cell.get("error") or cell.keys() & {"choices", "message", "output"}:
        return []
    if cell.keys() & {"content", "role", "type", "text"}:
        return [""]
    raise BadCell(f"holds {shown(cell)}, which is neither text nor a message. Name the text with a dotted path")


def _samples(items: list[Any]) -> list[str]:
    return [text for item in items for text in texts(item) or [""]]


def scalar_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | Mapping | bytes):
        raise BadCell(f"holds {shown(cell)}, where a single value is needed")
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return json.dumps(cell) if isinstance(cell, bool) else str(cell)


def _listed(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise BadCell(f"holds {shown(value)}, where a list is needed")
    return value


def _message(turn: object) -> Message:
    if not isinstance(turn, Mapping):
        raise BadCell(f"has the turn {shown(turn)}, which does not say who spoke. Give it a role and content")
    speaker = turn.get("role") or turn.get("from")
    role = ROLE_OF.get(str(speaker).strip().lower())
    if role is None:
        raise BadCell(f"has a turn by {shown(speaker)}. Name the speaker as one of: {listing(_ROLES)}")
    key = next((key for key in _WORD_KEYS if turn.get(key) is not None), None)
    if key is None and not {*_WORD_KEYS, "tool_calls", "function_call"} & turn.keys():
        raise BadCell(f"has the turn {shown(turn)}, which has no 'content'")
    message: Message = {"role": role, "content": _content(turn[key]) if key else ""}
    message |= {key: turn[key] for key in ("tool_calls", "tool_call_id") if turn.get(key)}
    return message if is_missing(turn.get("weight")) else message | {"weight": turn["weight"]}


def _content(content: object) -> str:
    """The words of a message. Images, reasoning and tool calls among its parts are not words."""
    if is_missing(content):
        return ""
    if not isinstance(content, list):
        return scalar_text(content)
    words = []
    for part in content:
        if not isinstance(part, Mapping):
            words.append(scalar_text(part))
        elif "type" not in part and "text" not in part:
            raise BadCell(f"holds {shown(part)}, which is neither text nor a message")
        elif part.get("type") in _WORD_PARTS and not part.get("thought"):
            if not part.keys() & _WORD_KEYS:
                raise BadCell(f"holds {shown(part)}, a text part with no 'text'")
            words.append(scalar_text(next(filter(None, map(part.get, ("text", *_WORD_KEYS))), "")))
    return "\n".join(words)


def group_name(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).lower().split()).rstrip(".")
