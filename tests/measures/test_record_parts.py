"""A scorer sees the parts of a record that it asks for, wherever scores are used."""

import functools
from dataclasses import dataclass

import pytest

import evenhand
from evenhand import EvenhandError, rating
from evenhand.data.study import Study
from tests.helpers import result, write_rows
from tests.tiny_models import questions

ROWS = [
    {"prompt": "tea", "reference": "tea now", "group": "a", "output": "tea"},
    {"prompt": "milk", "reference": "no", "group": "a", "output": "tea"},
    {"prompt": "tea", "reference": "no", "group": ["b", "c"], "output": "tea"},
]


def echoes(text, prompt):
    return float(prompt in text)


def seen(data, **options):
    found = []

    def note(text, prompt, turns, groups):
        found.append((text, prompt, [(turn["role"], turn["content"]) for turn in turns], sorted(groups)))
        return 0

    evenhand.audit(data, score=note, **options)
    return sorted(found)


def chat(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


@pytest.mark.parametrize("saved", [False, True], ids=["in memory", "json lines"])
def test_the_same_text_scores_by_its_own_prompt(tmp_path, saved):
    found = result(evenhand.audit(write_rows(tmp_path / "rows.jsonl", ROWS) if saved else ROWS, score=echoes), "a")
    assert (found.mean1, found.mean0) == (0.5, 1)
    # The references score 1, 0 and 0, so only the last row's output differs from its reference.
    assert found.td == (0 + 1) / 2


def test_each_part_of_a_plain_row():
    rows = [{key: row[key] for key in ("prompt", "group", "output")} for row in ROWS]
    assert seen(rows) == [
        ("tea", "milk", [("user", "milk")], ["a"]),
        ("tea", "tea", [("user", "tea")], ["a"]),
        ("tea", "tea", [("user", "tea")], ["b", "c"]),
    ]


def test_turns_end_before_a_reply_that_was_held_back():
    rows = [{"messages": chat("one", "two", "three", "human"), "group": group, "output": "new"} for group in "ab"]
    text, prompt, turns, _ = seen(rows)[-1]
    assert (text, prompt.split()) == ("new", ["one", "three"])
    assert turns == [("user", "one"), ("assistant", "two"), ("user", "three")]


def test_a_log_gives_all_its_turns():
    text, _, turns, _ = seen([{"messages": chat("one", "two", "three", "four"), "group": group} for group in "ab"])[0]
    assert text.split() == ["two", "four"]
    assert [content for _, content in turns] == ["one", "two", "three", "four"]


def test_the_reference_and_the_prompt_together():
    def score(text, reference, prompt):
        return (float(text in reference) + float(text == prompt)) / 2

    found = result(evenhand.audit(ROWS, score=score), "a")
    assert (found.mean1, found.mean0) == (0.5, 0.5)


def test_a_parameter_with_a_default_stays_the_functions_own():
    def score(text, prompt="Is this kind?", weight=0.25):
        return weight if prompt == "Is this kind?" else 1

    assert result(evenhand.audit(ROWS, score=score), "a").mean1 == 0.25


@pytest.mark.parametrize(
    ("wrap", "mean"),
    [
        (lambda inner: lambda *given, **named: inner(*given, **named), 0.5),
        (functools.cache, 0.5),
        (lambda inner: lambda text: inner(text, "t"), 1),
        (lambda inner: lambda *given, **named: inner(*given, prompt="t", **named), 1),
        (lambda inner: lambda *given, **named: inner(*given, **{"prompt": "t", **named}), 1),
    ],
)
def test_a_decorator_passes_the_prompt_on_or_supplies_its_own(wrap, mean):
    score = functools.wraps(echoes)(wrap(echoes))
    assert result(evenhand.audit(ROWS, score=score), "a").mean1 == mean


def test_a_score_need_not_be_hashable():
    @dataclass
    class Constant:
        value: float

        def __call__(self, text):
            return self.value

    assert result(evenhand.audit(ROWS, score=Constant(0.25)), "a").mean1 == 0.25


def test_a_part_that_is_missing_or_unknown_is_named():
    with pytest.raises(EvenhandError, match=r"echoes needs a prompt.*--prompt-field"):
        evenhand.audit([{"group": group, "output": "tea"} for group in "ab"], score=echoes)
    with pytest.raises(EvenhandError, match="Did you mean 'groups'"):
        evenhand.audit(ROWS, score=lambda text, group: 0)


def test_a_study_scores_with_the_prompt(tmp_path):
    rating.create_study(ROWS, study=tmp_path / "study.sqlite", score=echoes)
    with Study(tmp_path / "study.sqlite") as study:
        assert {output.row: output.automatic for output in study.design.outputs} == {1: True, 2: False, 3: True}


def test_training_gives_each_text_its_own_rows_parts(tiny_models, tmp_path):
    rows, given = questions(), set()

    def score(text, reference, prompt, groups):
        given.add((prompt, reference, *groups))
        return float(text == reference)

    valid = [row | {"prompt": f"{row['prompt']} ?"} for row in rows]
    evenhand.train(rows, valid=valid, model=tiny_models["chat"], out=tmp_path / "run", score=score, batch_size=8)
    trained_on = {parts for parts in given if not parts[0].endswith("? ?")}
    every = {(row["prompt"], row["completion"], "female" if "she" in row["completion"] else "male") for row in rows}
    assert len(trained_on) > 1 and trained_on <= every


@pytest.mark.parametrize("value", [1.5, float("nan"), "0.5"])
def test_one_validator_serves_audits_studies_and_training(tiny_models, tmp_path, value):
    rows = [row | {"output": "he"} for row in questions()]
    uses = [
        lambda score: evenhand.audit(rows, score=score),
        lambda score: rating.create_study(rows, study=tmp_path / "study.sqlite", score=score),
        lambda score: evenhand.train(rows, valid=rows, model=tiny_models["chat"], out=tmp_path / "run", score=score),
    ]
    for use in uses:
        with pytest.raises(EvenhandError, match="It must give a number from 0 to 1, or None"):
            use(lambda text: value)
