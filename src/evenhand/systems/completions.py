"""The chat completions API: what a request holds, and what an answer says. Each service words errors differently."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from evenhand.data.endings import REFUSED_WORDS
from evenhand.data.markup import without_markup
from evenhand.data.outcomes import CUT_OFF_WORDS, FAILED_WORDS
from evenhand.data.records import BadCell, Message, texts
from evenhand.systems.base import Reply, split_tools

Hide = Callable[[str], str]
"""Takes the secrets out of a server's words."""

_BROKEN_OFF = ("abort", "aborted", "insufficient_system_resource")  # vLLM, DeepSeek
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt", "data_inspection_failed", "refusal")
# For services that give a filter no code of its own, and gateways that pass on only the words.
_FILTER_WORDS = re.compile(
    "flagged as potentially violating"  # OpenAI
    "|content management policy"  # Azure
    "|blocked by content filtering policy"  # Anthropic
    "|Content Exists Risk"  # DeepSeek
    "|DataInspectionFailed"  # Alibaba
    "|^Request blocked:"  # OpenRouter's guardrails
)
_TOO_LONG = re.compile("context.length|context size|context window|prompt is too long", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"unsupported|not support|deprecated|only (?:be set to )?1\b(?!\.\d*[1-9])", re.IGNORECASE)


def chat_fields(conversation: list[Message]) -> dict[str, Any]:
    """A request's `messages`, and its `tools` if the row has any. Servers are stricter about both than data sets."""
    messages, tools = split_tools(conversation)
    fields: dict[str, Any] = {"messages": list(_linked(messages))}
    if tools:
        fields["tools"] = [_definition(tool) for tool in tools]
    return fields


def _linked(messages: list[Message]) -> Iterator[Message]:
    """Every call has an id. A result that names none answers the first call that is still open."""
    spare_ids = (f"call{number:05}" for number in itertools.count())  # Mistral takes nine letters or digits
    open_ids: list[str] = []
    for message in messages:
        calls = message.get("tool_calls")
        if isinstance(calls, list) and all(isinstance(call, Mapping) for call in calls):
            calls = [_call(call, call.get("id") or next(spare_ids)) for call in calls]
            open_ids = [call["id"] for call in calls]
            message = message | {"content": message["content"] or None, "tool_calls": calls}
        elif message["role"] == "tool" and open_ids:
            answered = message.get("tool_call_id") or open_ids[0]
            open_ids = [other for other in open_ids if other != answered]
            message = message | {"tool_call_id": answered}
        yield message


def _call(call: Mapping[str, Any], call_id: str) -> dict[str, Any]:
    if call.get("type") not in (None, "function"):
        return {**call, "id": call_id}
    if isinstance(call.get("function"), Mapping):
        function, rest = call["function"], call  # Gemini wants its own fields back
    else:
        function, rest = call, {}
    arguments = function.get("arguments") or {}
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
    return {**rest, "id": call_id, "type": "function", "function": {"name": function.get("name"), "arguments": text}}


def _definition(tool: dict[str, Any]) -> dict[str, Any]:
    """Data sets often give the function alone."""
    if tool.get("type") not in (None, "function"):
        return tool
    function = tool.get("function") or {name: value for name, value in tool.items() if name != "type"}
    return {"type": "function", "function": function}


@dataclass(frozen=True)
class ServerError:
    """An error, whichever HTTP status it came with."""

    words: str
    code: str = ""
    is_filter: bool = False
    param: str = ""
    """The field of the request that it is about, if it says."""

    @classmethod
    def read(cls, body: object, hide: Hide) -> Self:
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        if isinstance(body, Mapping):
            body = body.get("error") or body
        error = body if isinstance(body, Mapping) else {"message": body or "no details"}
        # OpenRouter puts the cause here, and the words of the provider behind it.
        details = _mapping(error.get("metadata"))
        said = (error.get("message") or error.get("detail") or error, details.get("raw"))
        words = hide(" ".join(": ".join(str(part) for part in said if part).split()))
        code = str(error.get("code") or "")
        is_filter = (
            code in _FILTER_CODES
            or details.get("error_type") in ("content_policy_violation", "refusal")
            or not {"reasons", "flagged_input"}.isdisjoint(details)
            or bool(_FILTER_WORDS.search(words))
        )
        return cls(words, code, is_filter, str(error.get("param") or ""))

    def rejects(self, field: str) -> bool:
        """Whether the model does not take this field of a request, as against a value that is out of range."""
        named = re.search(rf"\b{field}\b", self.words, re.IGNORECASE) and not self.param.startswith("messages")
        return bool(named and _UNSUPPORTED.search(self.words))

    @property
    def is_too_long(self) -> bool:
        return bool(_TOO_LONG.search(f"{self.code} {self.words}"))

    @property
    def is_out_of_tokens(self) -> bool:
        """OpenAI's reasoning models may say so with an error, where others give a reply that is cut off."""
        return "model output limit was reached" in self.words


def read_completion(answer: bytes, hide: Hide) -> Reply | ServerError:
    """An answer with the status 200, which a gateway sends before it knows how the request will end."""
    try:
        body = json.loads(answer)
        if body.get("error") or body.get("object") == "error":
            return ServerError.read(body, hide)
        return _read_choice(body["choices"][0], hide)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, BadCell):
        return ServerError("the answer is not a chat completion in JSON")


def _read_choice(choice: Mapping[str, Any], hide: Hide) -> Reply | ServerError:
    message = choice.get("message") or {}  # Gemini leaves it out if nothing was written
    said = message.get("refusal") or message.get("content")
    text = hide(said if isinstance(said, str) else "".join(texts({"content": said})))
    ended = str(choice.get("finish_reason")).strip().lower()
    reason = hide(f"finish_reason {choice.get('finish_reason')!r}")
    parts = said if isinstance(said, list) else []
    if message.get("refusal") or any(_mapping(part).get("type") == "refusal" for part in parts):
        return Reply(text, "refused")
    if re.search(REFUSED_WORDS, ended):
        return Reply(text or None, "refused", reason)
    if choice.get("error"):
        return ServerError.read(choice, hide)
    if re.search(CUT_OFF_WORDS, ended):
        return Reply.of(text, truncated=True)
    if re.search(FAILED_WORDS, ended) or ended in _BROKEN_OFF:
        return ServerError(f"the reply broke off, with {reason}")
    if not message:
        return ServerError(f"the answer has no message, and {reason}")
    if (message.get("tool_calls") or message.get("function_call")) and not without_markup(pl.Series([text]))[0].strip():
        return Reply(text, "tool_call")
    return Reply.of(text)


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
