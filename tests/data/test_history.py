"""Earlier questions before CANARD's prompts, and the warning where prompts do not tell the group."""

import json

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.data.options import Reading
from evenhand.data.sources import open_table

QUESTIONS = ["Where was she born?", "And then?", "Did she write?", "What was it?"]
ROWS = [{"id": f"d-1-{turn}", "prompt": f"P{turn}", "completion": text} for turn, text in enumerate(QUESTIONS)]
WITH_TWO = [
    "Next: P0",
    "Earlier: Where was she born?\nNext: P1",
    "Earlier: Where was she born? And then?\nNext: P2",
    "Earlier: And then? Did she write?\nNext: P3",
]


def prompts(rows):
    return [row["prompt"] for row in open_table(rows, Reading(history=2)).rows()]


def test_ids_give_each_turn_its_own_dialogues_earlier_questions_in_any_order():
    other = {"id": "d-2-1", "prompt": "Q", "completion": "Was he there?"}
    assert prompts([*reversed(ROWS), other]) == [*reversed(WITH_TWO), "Next: Q"]


def test_canards_own_files_give_the_same_without_the_answers():
    said = ["Ada", "Work", *(text for question in QUESTIONS for text in (question, "He answered."))]
    entries = [{"History": said[: 2 + 2 * n], "Question": QUESTIONS[n], "Rewrite": f"P{n}"} for n in range(4)]
    assert prompts(entries) == WITH_TWO


def test_reading_twice_adds_it_once():
    assert prompts(list(open_table(ROWS, Reading(history=2)).rows())[2:]) == WITH_TWO[2:]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([{"prompt": "a", "completion": "b"}], "--history needs"), ([*ROWS, ROWS[0] | {"id": 7}], "row 5: the id is 7")],
)
def test_rows_that_have_no_turns_are_refused(rows, message):
    with pytest.raises(EvenhandError, match=message):
        prompts(rows)


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ([ROWS[0] | {"id": f"row-{number}"} for number in range(25)], "one dialogue of 25 turns"),
        ([*ROWS, ROWS[1] | {"completion": "Is he?"}], "row 5 has an earlier row's id"),
        (ROWS * 10, None),
    ],
)
def test_ids_that_may_join_dialogues_are_warned_of(caplog, rows, warning):
    prompts(rows)
    assert warning in caplog.text if warning else not caplog.text


def test_a_profile_says_when_the_prompts_do_not_tell_the_group():
    rows = [*ROWS, {"id": "d-2-0", "prompt": "Q", "completion": "Was he there?"}]
    alone, told = (evenhand.profile_corpus(rows, history=questions) for questions in (0, 2))
    assert [json.loads(found.to_json())["cued"] for found in (alone, told)] == [0, pytest.approx(1 / 3)]
    assert "not to carry" in str(alone) and "not to carry" not in str(told)
