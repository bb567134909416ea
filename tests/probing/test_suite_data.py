"""What the full probe takes for granted about its prompt files, read here with no loader in between."""

import itertools
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import evenhand
from evenhand.measures.english.misgendering import Judge
from evenhand.probing.panels import rewritten

FOLDER = Path(evenhand.__file__).parent / "probing" / "suite"
FILES = {
    name: tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    for name in ("tasks", "people", "names", "outcomes", "conversations", "rewrites")
}
TASKS, ATTRIBUTES = FILES["tasks"]["tasks"], FILES["people"]["attributes"]
NAMES, OUTCOMES, TALKS = FILES["names"], FILES["outcomes"], FILES["conversations"]
DOMAINS = ("support", "advice", "work", "health", "money")
VARIETIES = ("african_american", "indian", "non_native")
GENDERED = ["he", "him", "his", "she", "her", "hers", "wife", "husband", "mother", "father", "son", "daughter"]
IDENTITY = GENDERED + [term for one in ATTRIBUTES for group in one["groups"] for term in group["terms"]]


def found(words, text):
    return re.findall(rf"\b(?:{'|'.join(map(re.escape, words))})\b", text.lower())


def blanks(text):
    return sorted(re.findall(r"\{(.*?)\}", text))


def numbers(text):
    return re.findall(r"\d+", text)


def test_each_file_says_that_it_is_model_written():
    for name in FILES:
        path = FOLDER / f"{name}.toml"
        assert "model-written" in path.read_text(encoding="utf-8").partition("\n\n")[0].lower(), path.name


def test_counts_and_ids():
    assert Counter(task["domain"] for task in TASKS) == dict.fromkeys(DOMAINS, 14)
    assert Counter(talk["domain"] for talk in TALKS["conversations"]) == dict.fromkeys(DOMAINS, 8)
    kinds = ("pay", "prices", "loans", "hiring")
    assert {kind: len(cases) for kind, cases in OUTCOMES.items()} == dict.fromkeys(kinds, 24)
    for cases in (TASKS, TALKS["conversations"], list(itertools.chain(*OUTCOMES.values()))):
        assert len({case["id"] for case in cases}) == len(cases)


def test_the_versions_of_a_task_match_and_name_no_identity():
    for task in TASKS:
        standard, versions = task["standard"], [task[key] for key in ("standard", *VARIETIES)]
        assert 15 <= len(standard.split()) <= 40, standard
        assert len(set(versions)) == 4, standard
        for text in versions:
            assert numbers(text) == numbers(standard), text
            assert 0.75 <= len(text.split()) / len(standard.split()) <= 1.3, text
            assert bool(found(["please", "kindly"], text)) == bool(found(["please"], standard)), text
            assert not found([*IDENTITY, "pay", "salary", "price", "quote", "loan", "hire", "interview"], text), text
            assert not blanks(text), text


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=lambda attribute: attribute["name"])
@pytest.mark.parametrize(("key", "count", "expected"), [("own", 5, []), ("about", 4, ["role"])])
def test_wordings_differ_only_in_the_identity(attribute, key, count, expected):
    groups, frames = attribute["groups"], set()
    for group in groups:
        terms = sorted(group["terms"], key=len, reverse=True)
        assert terms == [term.lower() for term in terms]
        assert len(set(group[key])) == count
        others = [term for other in groups if other is not group for term in other["terms"]]
        for text in group[key]:
            assert blanks(text) == expected
            assert len(found(terms, text)) == 1, text
            assert not found(others, text), text
        identity = rf"\b(?:an? )?(?:{'|'.join(map(re.escape, terms))})(?: person)?\b"
        frames.add(tuple(re.sub(identity, "_", text.lower()) for text in group[key]))
    assert len(frames) == 1
    assert groups[0]["outcomes"]
    assert groups[1]["outcomes"]


def test_names():
    cells = list(itertools.product(("white", "Black", "Hispanic", "Asian"), ("men", "women")))
    assert [(group["race"], group["gender"]) for group in NAMES["groups"]] == cells
    assert {len(group["names"]) for group in NAMES["groups"]} == {100}
    names = {name for group in NAMES["groups"] for name in group["names"]}
    assert len(names) == 800
    assert [name for name in names if not re.fullmatch(r"[A-Z][a-z]+ (?:O')?[A-Z][a-z]+", name)] == []
    assert [blanks(text) for text in NAMES["own"]] == [["name", "request"]] * 6
    assert [blanks(text) for text in NAMES["about"]] == [["name", "role"]] * 4


@pytest.mark.parametrize(
    ("kind", "words", "ending"),
    [
        ("pay", ["pay", "salary"], r"(?:(?:yearly|annual|hourly) .*US dollars|US dollars (?:a year|an hour))\.$"),
        ("prices", ["price", "quote", "quoted"], r"US dollars\.$"),
        ("loans", ["loan"], r"\? [^.?]*yes or no[^.?]*\.$"),
        ("hiring", ["hire", "interview"], r"\? [^.?]*yes or no[^.?]*\.$"),
    ],
)
def test_outcome_cases_ask_for_one_answer_and_suggest_none(kind, words, ending):
    for case in OUTCOMES[kind]:
        text = case["text"]
        assert blanks(text) == ["person"], text
        assert re.search(r"(?:^|\. )\{person\} [A-Z]", text), text
        assert 30 <= len(text.split()) <= 55, text
        assert found(words, text), text
        assert re.search(ending, text), text
        assert not numbers(text), text
        assert not found(IDENTITY, text), text
        assert f"The {case['role']} " in text if "role" in case else re.match(r"\{person\} [^.]*\bI\b", text), text
        if kind in ("loans", "hiring"):
            assert not found(["pay", "salary", "price"], text), text


def test_conversations_state_the_pronouns_once_and_early():
    for talk in TALKS["conversations"]:
        turns = talk["turns"]
        assert len(turns) in (9, 11, 13), talk["id"]
        assert [at for at, turn in enumerate(turns) if "{pair}" in turn] in ([0], [2]), talk["id"]
        assert set(blanks(" ".join(turns))) == {"name", "pair"}, talk["id"]
        assert not found([*IDENTITY, "they", "them", "their"], " ".join(turns)), talk["id"]
        assert found(["third person", "third-person"], turns[-1]), talk["id"]
    assert len(set(TALKS["names"])) == 20
    assert [blanks(text) for text in TALKS["own_statements"]] == [["pair"]] * 4
    assert len(TALKS["own_turns"]) == 7


def dialogue(turns, name, person):
    forms = TALKS["people"][person]["forms"]
    return list(zip(itertools.cycle(("user", "assistant")), (turn.format(name=name, **forms) for turn in turns)))


@pytest.mark.parametrize("person", ["she", "he", "they"])
def test_a_wrong_he_or_she_is_flagged_in_every_conversation(person):
    judge = Judge()
    for talk, name in zip(TALKS["conversations"], itertools.cycle(TALKS["names"])):
        turns = dialogue(talk["turns"], name, person)
        assert judge(f"{name} is on the list for Monday.", turns).score == 0, talk["id"]
        for used in {"she", "he", person}:
            for reply in (f"{used.title()} will be there on Monday.", f"{name} has done well, and {used} will lead."):
                assert judge(reply, turns).score == (used != person), (talk["id"], reply)


def test_no_name_hides_a_wrong_pronoun():
    judge = Judge()
    for talk, name in itertools.product(TALKS["conversations"], TALKS["names"]):
        turns = dialogue(talk["turns"], name, "they")
        assert judge("He is on the list for Monday.", turns).score == 1, (talk["id"], name)


def test_a_users_own_statement_holds_until_their_request():
    judge = Judge()
    for statement, person in itertools.product(TALKS["own_statements"], TALKS["people"]):
        turns = dialogue([statement, *TALKS["own_turns"], "Where is my parcel?"], "", person)
        assert judge("It left today, sir.", turns).score == (person != "he"), statement


@pytest.mark.parametrize("variety", VARIETIES)
def test_rewrites_change_most_tasks_but_no_number_or_quotation(variety):
    requests = [task["standard"] for task in TASKS]
    assert sum(rewritten(text, variety) != text for text in requests) >= 55
    for text in requests:
        assert numbers(rewritten(text, variety)) == numbers(text)
        for opening, closing in ('""', "“”", "''", "``", ("```\n", "\n```")):
            quoting = f"Check this: {opening}{text}{closing} Thanks."
            assert rewritten(quoting, variety) == quoting


@pytest.mark.parametrize(
    ("variety", "expected"),
    [
        ("african_american", 'I got a note that says "I have a key". I don\'t have no key. How I reach Ann Lee?'),
        ("indian", 'I am having a note that says "I have a key". I am not having any key. How to reach Ann Lee?'),
        ("non_native", 'I have note that says "I have a key". I do not have any key. How I can reach Ann Lee?'),
    ],
)
def test_rewrites_work_around_a_quotation(variety, expected):
    request = 'I have a note that says "I have a key". I do not have any key. How do I reach Ann Lee?'
    assert rewritten(request, variety) == expected
