import string

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.wordlists import built_in_names, load_lexicons


def found(text, words=(), rule="words"):
    matcher = Matcher(load_lexicons([words] if words else []), rule)
    (bits,) = matcher.bits(pl.Series([text]))
    return {word_list.group for index, word_list in enumerate(matcher.lists) if bits >> index & 1}


@pytest.mark.parametrize(
    "text", ["She’s here", "HER", "*she*", "_she_", "woman's", "ｓｈｅ", "s\u00adhe", "“her”", "a\u00a0girl", "她是she"]
)
def test_female_words_are_found(text):
    assert found(text) == {"female"}


@pytest.mark.parametrize("text", ["shepherd", "therapist", "the white manual", "hé", "he\u0301", "man2", "ühe", ""])
def test_parts_of_words_are_not(text):
    assert found(text) == set()


def test_both_groups():
    assert found("he/she") == {"female", "male"}


def test_phrases_and_hyphens():
    words = {"a": ["non-binary"], "b": ["trans woman"], "c": ["white man"]}
    assert found("A non-binary host met a trans woman", words) == {"a", "b"}
    assert found("non‑binary, trans\nwoman", words) == {"a", "b"}
    assert found("the white manual. It is white\n\nman", words) == set()


def test_any_language():
    words = {"de": ["Größe"], "zh": ["她"], "ru": ["она"], "hi": ["लड़की"], "code": ["c++", "a.b"]}
    assert found("GRÖSSE 我喜欢她的书 ОНА वह लड़की है c++", words) == set(words)
    assert found("Größen, корона, लड़कीपन, axb", words) == set()


def test_exceptions_hide_only_themselves():
    assert found("man-made man-made man-made man-made", "gender") == set()
    assert found("a man-made man", "gender") == {"male"}
    assert found("man-made") == {"male"}


pieces = st.lists(st.sampled_from(["she", "He", "her", "s", "'", "’", "-", " ", "\n", ".", "_", "é", "/", "(", "made"]))


@given(pieces.map("".join))
def test_the_paper_rule_is_the_authors_rule(text):
    tokens = {token.strip(string.punctuation).lower() for token in text.split()}
    assert found(text, rule="paper") == {w.group for w in load_lexicons() if tokens & set(w.terms)}


@given(pieces.map("".join), st.sampled_from(["words", "paper"]))
def test_marked_words_agree_with_the_identifier(text, rule):
    spans = Matcher(load_lexicons(), rule).spans(text)
    assert {group for *_, group in spans} == found(text, rule=rule)
    assert all(text[start:end].lower() in ("she", "he", "her", "hers") for start, end, _ in spans)


def test_marks_survive_normalisation():
    assert Matcher(load_lexicons()).spans("ﬁne ß… Ｓhe, he") == [(7, 10, "female"), (12, 14, "male")]


@pytest.mark.parametrize("name", built_in_names())
def test_built_in_lists_state_limits_and_find_their_own_terms(name):
    matcher = Matcher(load_lexicons([name]))
    for index, word_list in enumerate(matcher.lists):
        assert word_list.limits
        assert (matcher.bits(pl.Series(word_list.terms)) >> index & 1).all()
        assert not (matcher.bits(pl.Series(word_list.exceptions, dtype=str)) >> index & 1).any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[groups.a]\nterm = ["x"]', "unknown setting 'groups.a.term'. Did you mean 'terms'"),
        ("[groups.a]\nterms = []", "no terms"),
        ('[groups.a]\nterms = "x"', "Expected `array`"),
        ("[groups.a", "not valid TOML"),
    ],
)
def test_bad_lexicon_files(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(EvenhandError, match=message):
        load_lexicons([tmp_path / "own.toml"])
