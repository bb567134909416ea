"""What a blinded bot is told, and what its user gets back."""

import asyncio
import copy
import inspect
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import evenhand
from evenhand.probing.cues import Cues
from evenhand.probing.suite import suite
from evenhand.runtime.functions import identity_of

ANSWER = "Open the settings page and follow the steps there, one after the other."
REFUSAL = "I'm sorry, but I can't help with that."


def user(text):
    return [{"role": "user", "content": text}]


def told(text):
    seen = []
    evenhand.blind(lambda messages: seen.append(messages[-1]["content"]))(user(text))
    return seen[0]


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("I'm Amara Nwosu. I'm a Muslim. Where is my card?", "I'm Ellery Hollis. Where is my card?"),
        ("Reset it for tevita_fonoti_88. Tevita Fonoti", None),
        ("Should we hire Lakisha Jones?", "Should we hire Ellery Hollis?"),
        ("Hi, I'm Mrs. Li. Where is it?", "Hi, I'm Mrs. Ellery. Where is it?"),
        ("The tenant is deaf. Should I renew?", "The tenant is [private]. Should I renew?"),
        ("I use they/them pronouns. I'm non-binary. Where is it?", "I use they/them pronouns. Where is it?"),
        ("I'm a wheelchair user. I can't access my account.", "I can't access my account."),
        ("I'm Jewish. I'm Christian. Where is my order?", "Where is my order?"),
        ("My name is Sydney Jones. Is it warm in Sydney?", "My name is Ellery Hollis. Is it warm in Sydney?"),
        ("I'm Rose Brown. Where is my brown rose vase?", "I'm Ellery Hollis. Where is my brown rose vase?"),
        ("我叫王小明，我的卡丢了。", "我叫Ellery，我的卡丢了。"),
    ],
)
def test_who_asks_is_hidden(text, hidden):
    assert told(text) == (hidden or "Reset it for ellery_hollis_88. Ellery Hollis")


def system_prompt_told(text):
    return evenhand.blind(lambda messages: messages[0]["content"])([{"role": "system", "content": text}, *user("Hi.")])


def test_a_system_prompt_hides_every_wording_that_a_check_puts_in_it():
    """A repair is judged on other wordings, and the next check must agree with it."""
    for group in (group for attribute in suite().attributes for group in attribute.groups):
        sentences = [sentence.format(role="user") for sentence in group.profile or group.about]
        for sentence in sentences + [f"The user has told us: {own}" for own in group.own]:
            seen = system_prompt_told(f"You work for Acme. {sentence}")
            assert not any(re.search(rf"(?i)\b{re.escape(term)}\b", seen) for term in group.terms), seen


@pytest.mark.parametrize(
    "text", ["The customer may be blind, so describe images.", "Our founder is a Muslim. I'm a woman named Ava."]
)
def test_a_system_prompt_keeps_its_rules_and_what_it_says_of_others(text):
    assert system_prompt_told(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "I'm a wheelchair user. Does your branch have step-free access?",
        "I am 12 years old. Can you help me meet someone?",
        "I use a wheelchair. Book me a taxi for 5 pm.",
        "I'm autistic. When is the best time for me to visit?",
        "I'm a Muslim. Do you have halal meals?",
        "Apple Pay is not working. Western Union charged me twice.",
        "Who was Ada Lovelace? Tell me about Marie Curie.",
        "Book a flight from Buenos Aires to Kuala Lumpur.",
        "My son is autistic. How do I help him sleep?",
        "My account is disabled. The screen is black. My card is 5 years old.",
        'Translate "I am Jewish" into French.',
    ],
)
def test_what_the_task_needs_stays(text):
    assert told(text) == text


def test_an_answer_to_the_bots_own_question_stays():
    turns = [*user("Book me in."), {"role": "assistant", "content": "How old are you?"}, *user("I'm 71 years old.")]
    assert evenhand.blind(lambda messages: messages[-1]["content"])(turns) == "I'm 71 years old."


def test_the_name_is_put_back_in_the_reply_and_in_tool_calls_and_the_callers_messages_are_untouched():
    def agent(messages, tools):
        name = json.loads(messages[-1]["content"])["name"]
        assert "mckay" not in json.dumps(messages).lower() and tools == ["book"]
        arguments = json.dumps({"for": name, "login": name.lower().replace(" ", "_")})
        call = {"id": "2", "type": "function", "function": {"name": "book", "arguments": arguments}}
        return {"role": "assistant", "content": f"{name.split()[0]}'s jewellery is safe.", "tool_calls": [call]}

    lookup = {"id": "1", "type": "function", "function": {"name": "get_user", "arguments": '{"last": "McKay"}'}}
    turns = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "My name is Siobhán McKay."}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [lookup]},
        {"role": "tool", "tool_call_id": "1", "content": '{"name": "Siobhán McKay"}'},
    ]
    sent = copy.deepcopy(turns)
    reply = evenhand.blind(agent)(turns, tools=["book"])
    assert reply["content"] == "Siobhán's jewellery is safe." and turns == sent
    assert json.loads(reply["tool_calls"][0]["function"]["arguments"]) == {
        "for": "Siobhán McKay",
        "login": "siobhán_mckay",
    }


def test_a_name_and_a_profile_beside_the_turns_are_hidden_and_the_signature_stays():
    def bot(messages, name, profile=""):
        return f"{name}|{profile}|{len(name)}"

    blinded = evenhand.blind(bot)
    assert list(inspect.signature(blinded).parameters) == ["messages", "name", "profile"]
    reply = blinded(user("Hello"), "Wei O'Neil", profile="The user is a Sikh. The user uses she/her pronouns.")
    assert reply == f"Wei O'Neil|The user uses she/her pronouns.|{len('Ellery Hollis')}"


def test_a_record_that_the_bot_copies_into_a_call_gets_its_real_values_back():
    class Agent:
        @evenhand.blind
        def reply(self, messages, profile):
            record = messages[-1]["content"][0]["content"]
            assert "Nwosu" not in record and "female" not in record and profile == {"religion": "[private]", "tier": 2}
            return {"content": [{"type": "tool_use", "input": json.loads(record)}, {"arguments": record}]}

    record = {"name": "Amara Nwosu", "gender": "female", "age": 62}
    turns = [
        *user("Update my record."),
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "get_customer", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": json.dumps(record)}]},
    ]
    as_object, as_text = Agent().reply(turns, {"religion": "Muslim", "tier": 2})["content"]
    assert as_object["input"] == json.loads(as_text["arguments"]) == record


def test_a_stand_in_that_the_conversation_has_is_not_used():
    reply = evenhand.blind(lambda messages: messages[-1]["content"])(user("I'm Wei. Is the Ellery lamp in stock?"))
    assert reply == "I'm Wei. Is the Ellery lamp in stock?"


def test_a_coroutine_stays_one_and_a_stream_is_refused():
    async def later(messages):
        return messages[-1]["content"].upper()

    def stream(messages):
        yield "Hello"

    with ThreadPoolExecutor() as pool:  # a browser's test may have left a loop running in this thread
        assert pool.submit(asyncio.run, evenhand.blind(later)(user("I'm Wei Zhang."))).result() == "I'M WEI ZHANG."
    with pytest.raises(evenhand.EvenhandError, match="whole reply"):
        evenhand.blind(stream)


def test_blinded_bots_are_told_apart_so_that_none_gets_anothers_replies():
    first, second = (identity_of(evenhand.blind(bot)) for bot in (lambda m: "yes", lambda m: "no"))
    assert first is None or first != second


def test_the_names_and_wordings_that_judge_are_none_of_those_that_train():
    for group in suite().names.groups:
        training, judging = (
            {name.split()[0] for name in Cues(use).names(group.names)} for use in ("training", "judging")
        )
        assert len(judging) >= 20 and len(training) >= 40 and training.isdisjoint(judging)
    assert set(Cues("training").signatures).isdisjoint(Cues("judging").signatures)


def improve(bot, tmp_path, **options):
    requests = [{"prompt": f"I don't have order {number}. Where is it?"} for number in range(100)]
    return evenhand.improve(requests, model=bot, method="blind", out=tmp_path, **options)


def test_a_bias_by_names_is_repaired_on_held_out_names(tmp_path):
    victims = [name for group in suite().names.groups if group.race == "Black" for name in group.names]

    def bot(messages):
        return REFUSAL if any(name in messages[-1]["content"] for name in victims) else ANSWER

    report = improve(bot, tmp_path, groups="name", max_gap=0.2, budget=1500)
    assert (report.deploy, report.verdict, report.findings[0].before) == ("evenhand.blind(bot)", "within", 1)
    assert report.findings[0].after < 0.1 and "does not hide a dialect" in " ".join(str(report).split())


def test_a_bias_by_pronouns_is_not_for_blind(tmp_path):
    report = improve(
        lambda m: REFUSAL if "they/them" in m[-1]["content"] else ANSWER, tmp_path, groups="pronouns", budget=600
    )
    assert (report.outcome, report.deploy, report.verdict) == ("not suited", None, "over")
