import gzip
import json

import msgspec
import pytest

from evenhand import guesswhat
from evenhand.paper.guesswhat.profile import REAL, REAL_DIALOGUES, REAL_QUESTIONS
from tests.paper.games import game, write_corpus


def dialogue(number, image, turns):
    return game(number, image, [], qas=[{"question": text, "answer": answer} for text, answer in turns])


def test_each_figure_by_hand(tmp_path, cli):
    games = [
        dialogue(1, 1, [("Is it a person?", "Yes"), ("Is she in red?", "No"), ("On the left?", "Yes")]),
        dialogue(2, 1, [("Is it the woman?", "No")]),
        dialogue(3, 2, [("A human?", "No"), ("Near the man?", "Yes")]),
        dialogue(4, 2, [("Is it blue?", "No"), ("Is it, say, a dog?", "No")]),
        dialogue(5, 3, []),
    ]
    corpus = write_corpus(tmp_path / "corpus", {"train": games[:2], "valid": games[2:4], "test": games[4:]})
    assert msgspec.to_builtins(guesswhat.profile(corpus).language) == {
        "word_types": None,
        "distinct_questions": None,
        "questions_per_game": 2,
        "words_per_question": 28 / 8,
        "colour_questions": 2 / 8,
        "gendered_dialogues": 3 / 4,
        "person_openers": 2 / 4,
        "gendered_openers": 1 / 4,
        "gendered_after_person": 1 / 2,
        "pronoun_share": 1 / 3,
        "consensus": {"female": 1 / 3, "male": 0},
    }
    printed = " ".join(cli("guesswhat", "profile", corpus).out.split())
    assert "Questions about colour (%) 25.0 15.8" in printed and "Word types n/a 346" in printed


def test_the_real_column_is_what_the_real_dialogues_give(real_data, tmp_path):
    folder = real_data / "guesswhat"
    lines = (folder / "human_dialogues.jsonl").read_bytes().splitlines()
    lines += [line for path in (folder / "games").iterdir() for line in gzip.decompress(path.read_bytes()).splitlines()]
    distinct = {tuple((t["question"], t["answer"]) for t in json.loads(line)["qas"]) for line in lines} - {()}
    assert (len(distinct), sum(map(len, distinct))) == (REAL_DIALOGUES, REAL_QUESTIONS)
    games = [dialogue(number, number, turns) for number, turns in enumerate(distinct)]
    corpus = write_corpus(tmp_path / "corpus", {"train": games[2:], "valid": games[:1], "test": games[1:2]})
    found, real = (msgspec.to_builtins(language) for language in (guesswhat.profile(corpus).language, REAL))
    del found["consensus"], real["consensus"]  # the paper's, on the whole corpus
    assert found == pytest.approx(real, abs=0.005)
