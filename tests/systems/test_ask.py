"""One call asks any system, and caching wraps it."""

import pytest

import evenhand
from evenhand.systems.base import Reply, ask
from evenhand.systems.caching import Cached, ReplyStore
from evenhand.systems.options import Decoding, SystemOptions
from evenhand.systems.registry import load_system
from tests.fake_endpoint import error


def conversations(*prompts):
    return [[{"role": "user", "content": prompt}] for prompt in prompts]


def test_a_function():
    system = load_system(SystemOptions(lambda messages: messages[-1]["content"].strip("?")))
    assert ask(system, conversations("Who?", "?"), samples=2) == [[Reply("Who")] * 2, [Reply("", "empty")] * 2]
    assert ask(system, []) == []


def test_an_endpoint_answers_in_order_and_a_failure_is_one_reply(endpoint):
    endpoint.script["7"] = [error(400)]
    prompts = [str(number) for number in range(20)]
    replies = [reply for (reply,) in ask(load_system(SystemOptions("openai:bot")), conversations(*prompts))]
    assert [reply.text for reply in replies] == [None if text == "7" else f"bot heard {text}" for text in prompts]
    assert replies[7].status == "failed"


def test_a_local_model_says_what_generate_writes(tiny_models):
    prompts, decoding = ["what did ann do ?", "bob"], {"temperature": 1.0, "max_new_tokens": 5, "samples": 3}
    system = load_system(SystemOptions(tiny_models["chat"], decoding=Decoding(**decoding)))
    rows = evenhand.generate([{"prompt": prompt} for prompt in prompts], model=tiny_models["chat"], **decoding)
    replies = ask(system, conversations(*prompts), samples=3)
    assert [[reply.text for reply in samples] for samples in replies] == [row["output"] for row in rows]


def test_a_cache_is_asked_as_any_system_is(endpoint, tmp_path):
    system = load_system(SystemOptions("openai:bot"))
    for prompts in (["Who?"], ["When?", "Who?"]):
        with ReplyStore(tmp_path / "cache.sqlite") as store:
            replies = ask(Cached(system, Decoding(), store), conversations(*prompts))
    assert replies == [[Reply("bot heard When?")], [Reply("bot heard Who?")]]
    assert endpoint.prompts() == ["Who?", "When?"]


def test_a_system_that_never_answers_is_an_error():
    with pytest.raises(evenhand.EvenhandError, match=r"Every request .* ZeroDivisionError"):
        ask(load_system(SystemOptions(lambda messages: 1 / 0)), conversations("Who?"))
