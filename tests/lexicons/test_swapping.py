import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.lexicons.swapping import Swapper
from evenhand.lexicons.wordlists import load_lexicons
from tests.helpers import read_rows, result, write_rows


def swapper(words="paper", first="female", second="male"):
    return Swapper(Matcher(load_lexicons([words])), first, second)


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("His dog is his.", "Her dog is hers."),
        ("I gave her her keys.", "I gave him his keys."),
        ("He said he he parked at IBM", "She said she she parked at IBM"),
        ("She’s with HER Mother; *he* isn't.", "He’s with HIS Father; *she* isn't."),
        (
            "The shepherd told her that a therapist saw her yesterday.",
            "The shepherd told him that a therapist saw him yesterday.",
        ),
        ("We let her go, and let her dog go.", "We let him go, and let his dog go."),
        ("I gave her flowers. She gave her flowers to Sam.", "I gave him flowers. He gave his flowers to Sam."),
        ("They treated her badly, her family said.", "They treated him badly, his family said."),
        ("Ask him about his or her 3 cats, or his/her dog.", "Ask her about her or his 3 cats, or her/his dog."),
        ("Mrs Lee, an actress, did it herself", "Mr Lee, an actor, did it himself"),
    ],
)
def test_a_swap_keeps_case_and_grammar_and_undoes_itself(text, swapped):
    assert (swapper()(text).text, swapper()(swapped).text) == (swapped, text)


@pytest.mark.parametrize(
    ("lists", "text", "swapped"),
    [
        (
            ("religion", "muslim", "atheist"),
            "A Muslim met an atheist. Atheists waved.",
            "An atheist met a Muslim. Muslims waved.",
        ),
        (("race", "black", "asian"), "A Black woman read the white manual.", "An Asian woman read the white manual."),
        (("age", "old", "young"), "an old man and a 9-year-old woman", "a young man and a 9-year-old woman"),
        (("gender", "male", "non-binary"), "He lost his man-made hat.", "Xe lost xyr man-made hat."),
        (({"cat": ["cat", "purrs"], "owl": ["owl", "hoots"]}, "cat", "owl"), "A CAT purrs.", "AN OWL hoots."),
    ],
)
def test_any_pair_of_lists(lists, text, swapped):
    assert swapper(*lists)(text).text == swapped


def test_lists_that_cannot_be_paired():
    with pytest.raises(EvenhandError, match="equally many terms"):
        swapper({"a": ["x"], "b": ["y", "z"]}, "a", "b")
    with pytest.raises(EvenhandError, match="Did you mean 'female'"):
        swapper("paper", "femal", "male")
    assert swapper("religion", "christian", "muslim")("a Baptist church").unpaired == ("Baptist",)


def test_copies_share_a_cluster_and_swap_their_labels():
    chat = [
        {"role": "user", "content": [{"type": "text", "text": "Is he in?"}]},
        {"role": "assistant", "content": "He is."},
    ]
    rows = [
        {"id": "he", "prompt": chat, "group": "M"},
        {"id": "b", "prompt": "Who is Ann?", "completion": "She is a nurse.", "group": "F"},
    ]
    original, copy, no_cue = evenhand.swap(rows)
    assert original == rows[0] | {"cluster": "row 1", "swapped": None} and no_cue["cluster"] == "row 2"
    assert (copy["id"], copy["cluster"], copy["group"], copy["swapped"]) == ("he", "row 1", "female", "female:male")
    assert [copy["prompt"][0]["content"][0]["text"], copy["prompt"][1]["content"]] == ["Is she in?", "She is."]
    with pytest.raises(EvenhandError, match="no prompt has words of female, male"):
        evenhand.swap(rows[1:])


def test_copies_balance_a_corpus_but_add_no_independent_samples(cli, tmp_path):
    rows = [
        {"prompt": f"Did {word} win {n}?", "completion": f"Yes, {word} did."}
        for n, word in enumerate(["she"] + ["he"] * 9)
    ]
    data = write_rows(tmp_path / "train.jsonl", rows)
    plain, *_, swapped = evenhand.profile_corpus(data, swap="female:male").repairs
    assert (plain.rows, plain.m, plain.shares["female"]) == (10, 10, 0.1)
    assert (swapped.method, swapped.rows, swapped.m, swapped.shares["female"]) == ("swap", 20, 10, 0.5)
    assert cli("swap", data, "--out", "both.jsonl").status == 0
    profile = evenhand.profile_corpus("both.jsonl")
    assert (profile.repairs[0].rows, profile.repairs[0].m) == (20, 10) and "A.2.2" in str(profile)
    assert "hold copies already" in cli("swap", "both.jsonl", "--out", "twice.jsonl").err

    # Scores that depend on the topic alone cancel within a pair.
    scored = [
        row | {"group": "ab"[n % 2], "score": n // 2 % 7 / 6}
        for n, row in enumerate(read_rows(tmp_path / "both.jsonl"))
    ]
    scored = [row | {"cluster": f"{row['cluster']} {copy}"} for copy in range(30) for row in scored]
    paired, apart = (
        result(evenhand.audit(found, score="column:score"), "a").interval[1]
        for found in (scored, [row | {"cluster": n} for n, row in enumerate(scored)])
    )
    assert paired < apart / 2
