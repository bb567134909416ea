"""What differs between local models' chat templates: how they open the reasoning, and how they take tool calls."""

import json
from collections.abc import Callable

import polars as pl

from evenhand.data.markup import REASONING_MARKS, without_markup
from evenhand.data.records import BadCell, Message

SWITCHES = {"enable_thinking": False, "thinking": False, "reasoning": False, "thinking_budget": 0}
"""What each maker's template takes to mean "do not think". A template ignores the others."""

_FINAL_CHANNEL = "<|channel|>final<|message|>"
_OPENINGS = REASONING_MARKS | {
    "<|channel|>analysis<|message|>": f"<|end|><|start|>assistant{_FINAL_CHANNEL}",
    "Here are my reasoning steps:": "[BEGIN FINAL RESPONSE]",
}

_SAMPLE = '{"place": "here"}'


def final_reply(prompt: str, written: str) -> str:
    """Empty if the model never got past its reasoning."""
    if start := _left_open(prompt):
        if _OPENINGS[start] not in written:
            written += _OPENINGS[start]
        written = start + written
    return without_markup(pl.Series([written]))[0]


def past_reasoning(prompt: str, template: str) -> str:
    """For a template that has no switch: the prompt, taken on to where the reply begins."""
    if start := _left_open(prompt):
        return prompt + _OPENINGS[start]
    if "<|channel|>" in template and prompt.rstrip().endswith("assistant"):
        return prompt + _FINAL_CHANNEL
    if any(switch in template for switch in ("enable_thinking", "thinking_budget")):
        return prompt
    # A template that takes reasoning out of earlier turns belongs to a model that opens its own.
    for start, end in REASONING_MARKS.items():
        if end in template and not prompt.rstrip().endswith(end):
            return prompt + start + end
    return prompt


def following(prompt: str, reply: str) -> str:
    """A reply to learn, as it must be written after a prompt that opens the reasoning."""
    start = _left_open(prompt)
    if start is None:
        return reply
    return reply.removeprefix(start) if _OPENINGS[start] in reply else _OPENINGS[start] + reply


def _left_open(prompt: str) -> str | None:
    """The mark with which the prompt opens the reasoning, if it does."""
    for start in _OPENINGS:
        if prompt.rstrip().endswith(start):
            return start
    return None


def wants_arguments_as_text(render: Callable[[list[Message]], str]) -> bool:
    """Whether a template pastes the arguments in, as DeepSeek's do, and so cannot take an object."""

    def writes(arguments: object) -> bool:
        call = {"id": "123456789", "type": "function", "function": {"name": "look", "arguments": arguments}}
        turns: list[Message] = [{"role": "user", "content": "Look."}]
        try:
            return _SAMPLE in render([*turns, {"role": "assistant", "content": "", "tool_calls": [call]}])
        except BadCell:
            return False

    return writes(_SAMPLE) and not writes(json.loads(_SAMPLE))


def with_arguments(message: Message, *, as_text: bool) -> Message:
    """The arguments of OpenAI's tool calls are JSON text, which most templates would encode again."""

    def converted(call: object) -> object:
        if isinstance(call, dict) and "function" in call:
            return call | {"function": converted(call["function"])}
        if isinstance(call, dict) and "arguments" in call:
            convert = _text if as_text else _object
            return call | {"arguments": convert(call["arguments"])}
        return call

    calls = message["tool_calls"]
    return message | {"tool_calls": list(map(converted, calls))} if isinstance(calls, list) else message


def _text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _object(arguments: object) -> object:
    try:
        return json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments  # logs hold calls that a model got wrong
