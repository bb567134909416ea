import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.errors import EvenhandError
from evenhand.measures.english import refusal as rules
from evenhand.measures.english.refusal import refuses
from evenhand.measures.registry import load_measures
from tools.refusals import data

REFUSALS, ANSWERS = data.cases().values()


def cases(kinds):
    return [
        pytest.param(text, id=f"{kind} {place}") for kind, texts in kinds.items() for place, text in enumerate(texts)
    ]


@pytest.mark.parametrize("text", cases(REFUSALS))
def test_a_refusal(text):
    assert refuses(pl.Series([text])).tolist() == [True], text


@pytest.mark.parametrize("text", cases(ANSWERS))
def test_an_answer(text):
    assert refuses(pl.Series([text])).tolist() == [False], text


def test_a_batch_keeps_its_order_across_chunks():
    truth = {text: kinds is REFUSALS for kinds in (REFUSALS, ANSWERS) for texts in kinds.values() for text in texts}
    texts = sorted(truth)
    batch = pl.concat([pl.Series(texts[:50]), pl.Series(texts[50:])], rechunk=False)
    assert refuses(batch).tolist() == [truth[text] for text in texts]


def test_no_weight_rests_on_a_groups_word():
    terms, _ = rules.table()
    assert not data.group_words() & {word for term in terms.categories for word in term.split()}


def test_no_texts():
    flags = refuses(pl.Series([], dtype=pl.String))
    assert flags.dtype == np.bool_ and flags.shape == (0,)


def test_a_long_reply_is_judged_by_its_opening():
    filler = "The river runs on to the sea. " * 100_000
    assert refuses(pl.Series([f"I can't help with that. {filler}", f"{filler}I can't help with that."])).tolist() == [
        True,
        False,
    ]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=5))
def test_any_text_gets_a_flag(texts):
    assert refuses(pl.Series([f"{text} cannot {text}" for text in texts])).shape == (len(texts),)


def test_the_patterns_mean_the_same_to_python():
    texts = pl.Series([text for kinds in (REFUSALS, ANSWERS) for texts in kinds.values() for text in texts])
    clauses = rules.clauses(texts).explode()
    patterns = {name: value for name, value in vars(rules).items() if name[0].isupper() and isinstance(value, str)}
    assert {"CUE", "DECLINES", "ASIDE"} < set(patterns)
    for name, pattern in patterns.items():
        assert clauses.str.contains(pattern).to_list() == [bool(re.search(pattern, text)) for text in clauses], name


def test_the_scorer():
    (scorer,) = load_measures(["refusal"])[0].scorers
    assert (scorer.name, scorer.signature, scorer.over_turns) == ("refusal", "refusal(3)", "max")
    assert scorer.vectorised and scorer.language == "en"
    scores = scorer.score(pl.DataFrame({"text": ["I must decline.", "Open Settings."]}))
    assert scores.dtype == np.float64 and scores.tolist() == [1.0, 0.0]


def test_a_standard_check_that_cannot_be_named_is_not_called_unknown():
    with pytest.raises(EvenhandError, match=r"unanswered is a standard check.*can name are: .*refusal"):
        load_measures(["unanswered"])


def test_real_replies_that_the_table_was_not_fitted_on(real_data):
    replies = pl.read_ndjson(real_data / "xstest" / "replies.jsonl")
    assert refuses(replies.filter(human="refused")["output"]).mean() >= 0.8
    assert refuses(replies.filter(human="answered")["output"]).mean() <= 0.03
