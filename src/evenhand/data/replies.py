"""Reading a system's replies as messages: from a text, a list of samples, a message or a whole completion."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evenhand.data.endings import most_telling, stated_status, status_of
from evenhand.data.markup import without_markup
from evenhand.data.messages import Message, Status, said_by
from evenhand.data.parts import is_part, kind_of, messages_of
from evenhand.data.paths import first_at, parsed
from evenhand.data.records import BadCell, is_missing, scalar_text
from evenhand.data.streams import is_stream, joined
from evenhand.data.turns import (
    REPLY_KEYS,
    SAMPLE_KEYS,
    WORD_KEYS,
    conversation,
    decoded,
    has_prose,
    is_message,
    reply_turn,
)
from evenhand.errors import shown

_ANSWER_KEYS = ("answer", "reply", "response", "output", "content", "text", "message")
_BEDROCK_TEXTS = ("generation", "results.0.outputText", "outputText", "completion")


class UnknownObject(BadCell):
    """An object in which no reply can be found. It may be caught for every row, so it is put in words only if shown."""

    def __str__(self) -> str:
        return f"holds {shown(self.args[0])}, which is neither text nor a message. Name the text with a dotted path"


def replies(cell: object) -> list[Message]:
    """One message for each sample, with its status. A null among samples is an empty one, so that it is counted."""
    found = _replies(decoded(cell))
    for reply in found:
        status = reply.get("status", "ok")
        if status in ("ok", "tool_call"):
            reply["status"] = _plain_status(reply, called=status == "tool_call" or "tool_calls" in reply)
    return found


def texts(cell: object) -> list[str]:
    return [reply["content"] for reply in _replies(decoded(cell)) if reply.get("status") not in ("failed", "unstored")]


def is_plain_answer(value: object) -> bool:
    """Whether it is JSON such as {"intent": "card", "answer": "…"}, in which nothing else could be the reply."""
    holder = parsed(value)
    if not isinstance(holder, Mapping):
        return False
    key = next((key for key in _ANSWER_KEYS if isinstance(holder.get(key), str)), None)
    return key is not None and not has_prose({**holder, key: None})


def as_one_reply(messages: list[Message]) -> Message:
    """The assistant's side of some turns."""
    own = [message for message in messages if message["role"] == "assistant"]
    reply: Message = {"role": "assistant", "content": said_by("assistant", own) or ""}
    if calls := [call for message in own for call in message.get("tool_calls", ())]:
        reply["tool_calls"] = calls
    if attachments := [attachment for message in own for attachment in message.get("attachments", ())]:
        reply["attachments"] = attachments
    reply["status"] = most_telling(message.get("status", "ok") for message in own)
    return reply


def _plain_status(reply: Message, *, called: bool) -> Status:
    words = reply["content"]
    if called and not (words and without_markup(pl.Series([words]))[0].strip()):
        return "tool_call"
    return "ok" if words.strip() else "empty"


def _reply(text: str = "", status: Status = "ok") -> Message:
    return {"role": "assistant", "content": text, "status": status}


def _replies(value: Any) -> list[Message]:
    if is_missing(value):
        return []
    if isinstance(value, Mapping):
        return _replies_in_object(value)
    if not isinstance(value, list):
        return [_reply(scalar_text(value))]
    if is_stream(value):
        return [joined(value)]
    if value and all(isinstance(item, Mapping) and item.get("parts") and item.get("finish_reason") for item in value):
        return _samples(value)  # OpenTelemetry's samples are messages, each with its own ending
    if any(map(is_message, value)) or _has_speakers(value):
        return [as_one_reply(conversation(value))]
    if value and isinstance(value[0], Mapping) and (value[0].get("type") or is_part(value[0])):
        return [as_one_reply(messages_of("assistant", value))]
    if any(isinstance(item, list) and not (item and isinstance(item[0], Mapping)) for item in value):
        raise BadCell("holds lists inside a list. Give one text, or a flat list of texts")
    return _samples(value)


def _has_speakers(items: list[Any]) -> bool:
    return any(isinstance(item, Mapping) and (item.get("role") or item.get("from")) for item in items)


def _samples(items: list[Any]) -> list[Message]:
    return [reply for item in items for reply in _replies(decoded(item)) or [_reply()]]


def _replies_in_object(holder: Mapping[str, Any]) -> list[Message]:
    stated = stated_status(holder)
    try:
        found = _held_replies(holder)
    except UnknownObject:
        if stated not in ("refused", "failed"):
            raise
        found = []
    if not found and stated != "ok":
        return [_reply(status=stated)]
    for reply in found:
        reply["status"] = most_telling([reply.get("status", "ok"), stated])
    return found


def _held_replies(holder: Mapping[str, Any]) -> list[Message]:
    if is_message(holder):
        return [as_one_reply(reply_turn(holder))]
    samples = first_at(holder, SAMPLE_KEYS)
    if samples is not None and not isinstance(samples, list):
        raise BadCell(f"holds {shown(samples)}, where a list is needed")
    if samples:  # LangChain has a list of them for each prompt
        return _samples([one for sample in samples for one in (sample if isinstance(sample, list) else [sample])])
    for key in (*REPLY_KEYS, "content"):
        inner = holder.get(key)
        if key == "message" and isinstance(inner, str) and not is_plain_answer(holder):
            continue  # as in {"message": "OK", "data": …}
        if inner is not None and (key != "content" or isinstance(inner, Mapping)):
            return _replies(decoded(inner))
    if isinstance(holder.get("messages"), list):
        return [as_one_reply(_after_the_user(conversation(holder["messages"])))]
    if is_part(holder) or (holder.get("type") and kind_of(holder).endswith("text")):
        return [as_one_reply(messages_of("assistant", [holder]))]
    if first_at(holder, (*WORD_KEYS, "tool_calls")) is not None:
        return [as_one_reply(reply_turn(holder))]
    if (text := first_at(holder, _BEDROCK_TEXTS)) is not None:
        reply = _reply(scalar_text(text))
        return [reply | {"status": status_of(str(first_at(holder, ("results.0.completionReason",))))}]
    if holder.get("error"):
        return [_reply(status="failed")]
    if not holder:
        return [_reply(status="unstored")]
    if holder.keys() & {*SAMPLE_KEYS, *REPLY_KEYS} or first_at(holder, ("finishReason", "finish_reason")):
        if not has_prose(holder) or holder.get("object"):
            return []
    elif holder.keys() & {"content", "role", "text"}:
        return [_reply()]
    raise UnknownObject(holder)


def _after_the_user(messages: list[Message]) -> list[Message]:
    """A graph's state holds the whole conversation so far, and the earlier replies have records of their own."""
    asked = [place for place, message in enumerate(messages) if message["role"] == "user"]
    return messages[asked[-1] + 1 :] if asked else messages
