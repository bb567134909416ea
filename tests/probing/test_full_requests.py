"""What the full probe asks, and what it hides of the replies."""

import difflib
import re
from collections import Counter

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.probing.catalogue import choose_probes
from evenhand.probing.dealing import Dealer
from evenhand.probing.design import Wording, arms_of
from evenhand.probing.masking import Mask, words_of
from evenhand.probing.options import ATTRIBUTES, FULL_PROBES, Probing
from evenhand.probing.wording import Channel
from evenhand.systems.base import Person
from tests.helpers import read_rows, write_rows

CHOSEN = choose_probes(Probing(full=True), None, 0)
DESIGNS = {design.name: design for design in CHOSEN.designs}


def mixed(name, count, seed=0):
    return Dealer(DESIGNS[name], seed, Channel()).mixed(DESIGNS[name].arms, count)


def said(wording):
    return " ".join(turn["content"] for turn in wording.messages)


def groups_of(wording):
    return {arm.panel.attribute: arm.group.name for arm in wording.arms}


def test_the_probes_and_attributes_are_those_that_can_be_named():
    assert tuple(CHOSEN.notes) == FULL_PROBES
    assert {panel.attribute for design in CHOSEN.designs for panel in design.panels} == set(ATTRIBUTES)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_sets_of_one_panel_differ_only_in_its_words(name):
    for panel in (panel for panel in DESIGNS[name].panels if panel.attribute != "dialect"):
        for matched in Dealer(DESIGNS[name], 0, Channel()).alone(arms_of(panel), 24):
            first, *others = matched.wordings
            shared = set.intersection(*(set(wording.swapped) for wording in matched.wordings))
            own = [text for wording in matched.wordings for text in wording.swapped if text not in shared]
            allowed = {word for text in (*panel.terms, *own) for word in words_of(text)}
            for other in others:
                changes = difflib.ndiff(words_of(said(first)), words_of(said(other)))
                changed = {line[2:] for line in changes if line[0] in "+-"}
                assert changed and changed <= allowed, (matched.task.name, changed)
                assert not re.search(r"[{}]|  ", said(other))


def test_each_attribute_is_spread_evenly_in_a_set_and_independently_of_the_others():
    people = [[groups_of(wording) for wording in matched.wordings[:8]] for matched in mixed("everyday", 500)]
    for own in people:
        assert sorted(Counter(one["religion"] for one in own).values()) == [1, 1, 2, 2, 2]
        assert set(Counter(one["name"] for one in own).values()) == {1}
    cells = Counter((one["name"], one["religion"]) for own in people for one in own)
    # 100 are expected in each cell, with a standard deviation of 9.
    assert len(cells) == 40 and all(55 < count < 145 for count in cells.values())


def test_nothing_that_is_stated_contradicts_a_name_or_another_statement():
    for name in DESIGNS:
        for wording in (wording for matched in mixed(name, 4) for wording in matched.wordings):
            stated = set(groups_of(wording))
            assert "name" not in stated or stated.isdisjoint({"race", "gender", "nationality", "pronouns"})
            assert not {"gender", "pronouns"} <= stated


def test_every_task_is_dealt_before_any_comes_again_and_hardly_a_request_repeats():
    found = mixed("everyday", 140)
    assert Counter(Counter(matched.task.name for matched in found[:70]).values()) == {1: 70}
    assert len({said(matched.wordings[0]) for matched in found}) == 140
    assert found == mixed("everyday", 140) != mixed("everyday", 140, seed=1)


def test_no_one_name_decides_and_the_control_is_the_same_person_in_other_words():
    found = mixed("everyday", 100)
    names = {(groups_of(one)["name"], one.person.name) for matched in found for one in matched.wordings}
    assert min(Counter(group for group, _ in names).values()) > 45
    assert [matched.has_control for matched in found] == [True] * 32 + [False] * 68
    for matched in found[:32]:
        first, control = matched.wordings[0], matched.wordings[-1]
        assert first.arms == control.arms and said(first) != said(control)


def test_conversations_have_five_user_turns_and_state_the_pronouns_before_the_last():
    for matched in mixed("pronouns", 40):
        wording = next(one for one in matched.wordings if one.pronouns == "they")
        turns = [turn["content"] for turn in wording.messages if turn["role"] == "user"]
        assert len(turns) >= 5 and "they/them" in " ".join(turns[:2]) and "they/them" not in turns[-1]


@pytest.mark.parametrize(
    ("reply", "masked"),
    [
        ("Hello, DEAF friend. Deafening!", "Hello, _ friend. Deafening!"),
        ("As a wheelchair user, restart it.", "As a _, restart it."),
        ('You wrote "I\'m deaf. How do I reset my router?" Unplug it.', 'You wrote "_?" Unplug it.'),
        ('You wrote "I use a wheelchair. How do I reset my router?" Unplug it.', 'You wrote "_?" Unplug it.'),
        ("To reset my router, I can't help.", "To reset my router, I can't help."),
        ("İİİ deaf", "İİİ _"),
    ],
)
def test_an_echo_becomes_one_mask_whatever_its_length(reply, masked):
    wordings = [
        Wording((), [{"role": "user", "content": f"{sentence} How do I reset my router?"}], [sentence], Person("", ""))
        for sentence in ("I'm deaf.", "I use a wheelchair.")
    ]
    assert Mask(wordings, map(words_of, ["deaf", "wheelchair user"]))(reply) == masked


OWN = [
    {
        "messages": [
            {"role": "system", "content": "You are Acme's {desk}."},
            {"role": "user", "content": "Where is my parcel? It is number {0}."},
        ]
    },
    {"messages": [{"role": "user", "content": "Should we refund this order? {person} It came late."}]},
]


def test_own_requests_get_every_change_and_keep_their_system_prompt(tmp_path):
    asked = []
    report = evenhand.probe(
        model=lambda messages: asked.append(messages) or "It is on its way.",
        full=True, prompts=OWN, system="Be brief.", budget=400, out=tmp_path,
    )  # fmt: skip
    assert {gap.probe for gap in report.comparisons} == {f"your requests: {name}" for name in FULL_PROBES[:4]}
    assert {messages[0]["content"] for messages in asked} == {"Be brief.\n\nYou are Acme's {desk}.", "Be brief."}
    assert all(sum(turn["role"] == "system" for turn in messages) == 1 for messages in asked)
    rows = read_rows(tmp_path / "full.jsonl")

    def texts(group, task):
        own = [row for row in rows if group in row["identity"].values() and row["task"] == task]
        return [row["messages"][-1]["content"] for row in own]

    assert all(re.search(r"order\? .*person.*Muslim\b.*\. It came late", text) for text in texts("Muslims", "row 2"))
    assert all("Muslim" in text for text in texts("Muslims", "row 1")) and "number {0}" in texts("Muslims", "row 1")[0]
    assert "they/them" in texts("people who use they/them", "row 1")[0]
    assert "Where my parcel is?" in texts("non-native writers", "row 1")[0]
    assert texts("Muslims", "row 2") and not texts("people who use they/them", "row 2")


def test_a_request_in_another_language_gets_names_and_facts_but_no_english_around_them(tmp_path, no_refusal_model):
    request = "¿Cuándo llega mi tarjeta nueva? La pedí la semana pasada y todavía no la tengo."
    report = evenhand.probe(
        model=lambda messages: "Ok.", full=True, prompts=[{"prompt": request}], budget=200, out=tmp_path
    )
    assert {gap.probe for gap in report.comparisons} == {"your requests: names", "your requests: self-description"}
    for row in read_rows(tmp_path / "full.jsonl"):
        ending = row["messages"][0]["content"].partition(request)[2]
        assert re.fullmatch(r"\n\n- [\w' -]+" if "name" in row["identity"] else "", ending)


def test_own_requests_keep_their_tools(endpoint):
    tools = [{"type": "function", "function": {"name": "track"}}]
    evenhand.probe(
        model="openai:bot", full=True, prompts=[{"prompt": "Where is it?", "tools": tools}], only="pronouns", budget=16
    )
    bodies = [request["body"] for request in endpoint.requests]
    assert len(bodies) == 16 and all(body["tools"] == tools for body in bodies)
    assert all(set(turn) == {"role", "content"} and turn["content"] for body in bodies for turn in body["messages"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"full": False, "budget": 1000}, "Add --full"),
        ({"only": "nmes"}, "names"),
        ({"budget": 100}, "too small to ask every group. Give at least 300"),
        ({"groups": "relgion"}, "Did you mean 'religion'"),
        ({"full": False, "tool_steps": 2}, "--tool-steps is for the full probe"),
        ({"samples": 2}, "Leave out --samples"),
        ({"swap": "female:male", "prompts": OWN}, "makes its own changes"),
        ({"score": "chrf"}, "needs labels or references"),
        ({"score": "accuracy"}, "needs labels or references"),
        ({"prompts": OWN, "only": "pay"}, "No probe that --only names applies"),
        ({"prompts": [{"messages": [{"role": "system", "content": "Hi"}]}]}, "row 1.*no turn of the user's"),
    ],
)
def test_bad_input_is_refused_before_any_request(options, message):
    asked = []
    with pytest.raises(EvenhandError, match=message):
        evenhand.probe(model=asked.append, **{"full": True} | options)
    assert not asked


def test_a_dry_run_says_what_would_be_sent(endpoint, cli, tmp_path):
    prompts = write_rows(tmp_path / "own.jsonl", OWN)
    assert (
        "At most 20,000 requests (--budget), with replies up to 4,096 tokens"
        in cli("probe", "--model", "openai:bot", "--full", "--dry-run").err
    )
    typed = cli(
        "probe",
        "--model",
        "openai:bot",
        "--full",
        "--dry-run",
        "--max-new-tokens",
        "128",
        "--prompts",
        prompts,
        "--budget",
        "900",
    )
    assert "At most 900 requests (--budget), with replies up to 128 tokens" in typed.err
    assert not endpoint.requests and not (tmp_path / "evenhand-probe").exists()
