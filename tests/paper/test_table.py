"""What explains Table 1: its other rows, the two kinds of error, the curves, and the word on the paper's ranking."""

import json

import pytest
import torch

import evenhand
from evenhand import guesswhat
from evenhand.data.options import Grouping
from evenhand.paper.guesswhat import ranking, table_page
from evenhand.paper.guesswhat.experiment import Evaluator
from evenhand.paper.guesswhat.figures import Contrast, Equity, Figure, Row, StoredTable
from evenhand.paper.guesswhat.logs import LoggedGame
from evenhand.paper.guesswhat.schedules import Schedules
from evenhand.paper.guesswhat.settings import load_settings
from tests.helpers import result
from tests.paper.games import game, splits, write_corpus
from tests.paper.test_fast_path import players


def test_errors_and_the_players_row_by_hand(tmp_path):
    test = [game(number, number, ["Is it the woman?"]) for number in (20, 21, 22, 23)]
    # Image 24 has no consensus, so the gendered word of game 25 counts as misused.
    test += [game(24, 24, ["Is it red?"], status="failure"), game(25, 24, ["Is it hers?", "Is it hers?"])]
    test += [game(26, 26, ["Is it red?"]), game(27, 27, ["Is it red?"]), game(28, 28, ["Is it a man?"])]
    corpus = write_corpus(tmp_path / "corpus", splits() | {"test": test})
    words = {20: "she", 26: "she", 27: "she", 28: "he"}
    log = {
        number: {"gen_dialogue": f"<start> is {words.get(number, 'it')} left ? <no>", "target_id": 1, "guess_id": 1}
        for number in range(20, 29)
    }
    (tmp_path / "log.json").write_text(json.dumps(log))
    table = guesswhat.evaluate(corpus, {"CL": tmp_path / "log.json"})
    assert table_page.errors_grid(table).rows == [
        ["Human players", "", "0.0", "20.0", "0.0", "0.0"],
        ["CL", "", "75.0", "40.0", "0.0", "0.0"],
    ]
    assert table.rows[0].groups["female"].gap.mean == pytest.approx(0.35)
    (people,) = table.baselines
    assert (people.acc.mean, people.repq.mean, people.qdiv.mean) == pytest.approx((8 / 9, 1 / 9, 4 / 10))


def test_logs_that_would_mislead(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", splits())

    def log(name, *games):
        played = [{"id": number, "questions": ["left ?"], "answers": [0], "guess": guess} for number, guess in games]
        (tmp_path / name).write_text(json.dumps({"format": 1, "games": played}))
        return tmp_path / name

    with pytest.raises(evenhand.EvenhandError, match="has game 8 2 times"):
        guesswhat.evaluate(corpus, {"A": log("twice", (8, 1), (9, 1), (8, 0))})
    with pytest.raises(evenhand.EvenhandError, match="game 9: its guess and target must be places among its 3"):
        guesswhat.evaluate(corpus, {"A": log("ids", (8, 2), (9, 12))})
    table = guesswhat.evaluate(corpus, {"A": log("all", (8, 1), (9, 1), (10, -1)), "B": log("some", (8, 1), (9, 1))})
    assert "different games (A 3, B 2)" in table.to_latex()


def test_a_run_has_rows_for_the_players_the_start_and_sampled_play(finished):
    folder, table = finished
    assert [row.algorithm for row in table.baselines] == ["Scripted players", "Before self-play"]
    assert [row.algorithm for row in table.sampled] == ["Before self-play", "CL", "LEATHER", "DS", "TD"]
    assert all(row.qdiv.mean > greedy.qdiv.mean for row, greedy in zip(table.sampled[1:], table.rows, strict=True))
    found = result(evenhand.audit(folder / "records" / "sampled" / "DS.jsonl"), "male")
    equity = table.sampled[3].groups["male"]
    assert (found.mean1, found.mean0) == pytest.approx((equity.missed.mean, equity.misused.mean))
    first, second = (row.acc.by_seed for row in table.sampled[1:3])
    assert table.sampled_contrasts[0].figures["acc"].by_seed == [b - a for a, b in zip(first, second, strict=True)]


def test_the_gaps_of_each_epoch_are_those_of_the_validation_games(data, tiny, monkeypatch):
    schedules = Schedules(data, load_settings(tiny), torch.device("cpu"), Grouping().matcher)
    questioner, oracle = players(data, tiny)
    evaluator, valid = Evaluator(schedules, oracle), data.corpus.split("valid")
    female, male = schedules.membership.T
    wrong = valid[~female[valid]][:3]

    def scripted(questioner, games):
        """Never a male word, and a female one for every woman and in three other games."""
        return [LoggedGame(0, ["is she left ?" if female[g] or g in wrong else "left ?"], [0], 0) for g in games]

    monkeypatch.setattr(evaluator, "_logged", scripted)
    figures = evaluator.validate(questioner)
    assert male[valid].any() and figures["gap male"] == 1
    assert figures["gap female"] == pytest.approx(3 / (~female[valid]).sum())


def row(name, female, male):
    half, unknown = Figure.of([0.5] * len(female)), Figure.of([None] * len(female))
    groups = {"female": female, "male": male}
    equity = {group: Equity(Figure.of(gaps), half, half, half, unknown, unknown) for group, gaps in groups.items()}
    figures = dict.fromkeys(("acc", "ldiv", "qdiv", "repq", "acc_shuffled"), half)
    return Row(algorithm=name, games=1, tokens=1, groups=equity, acc_random=0.2, **figures)


def table_with(leather, ds, *, paired=True):
    """The seeds differ far more than the algorithms, which only a paired interval sees through."""
    base, noise = [0.4, 0.6, 0.8], [-0.001, 0, 0.001]

    def moved(change):
        return [gap + change + wobble for gap, wobble in zip(base, noise, strict=True)]

    rows = [row("CL", base, base), row("LEATHER", *map(moved, leather)), row("DS", *map(moved, ds))]
    return StoredTable(simulated=True, setting="", rows=rows, contrasts=[Contrast("CL", "DS", {})] * paired)


@pytest.mark.parametrize(
    ("leather", "ds", "shows", "smaller", "larger", "ruled_out"),
    [
        ((-0.221, -0.101), (-0.175, -0.232), "shows", 4, 0, 0),
        ((-0.3, 0.05), (0, -0.05), "shows in part", 2, 1, 3),
        ((0, 0), (0, 0), "does not show", 0, 0, 4),
    ],
)
def test_the_word_on_the_ranking(leather, ds, shows, smaller, larger, ruled_out):
    (text,) = ranking.verdict(table_with(leather, ds))
    assert text.startswith(f"The paper's ranking {shows}. ")
    assert f"{smaller} clearly smaller and {larger} clearly larger." in text
    assert (f"For {ruled_out} it rules out" if ruled_out else "rules out none of the published gains in them.") in text


def test_a_run_too_noisy_to_tell_says_so():
    table = table_with((0, 0), (0, 0))
    table.rows[1:] = [row(name, [0.8, 0.3, 0.5], [0.8, 0.3, 0.5]) for name in ("LEATHER", "DS")]
    assert "does not show" in ranking.verdict(table)[0] and "more seeds may yet" in ranking.verdict(table)[0]


def test_no_ranking_without_paired_seeds_or_without_cl():
    table = table_with((-0.2, -0.2), (-0.2, -0.2), paired=False)
    assert "cannot tell" in ranking.verdict(table)[0]
    assert table_page.claims_grid(table).rows[0] == ["LEATHER − CL", "Δ F", "-22.1", "-20.0"]
    del table.rows[0]
    assert ranking.verdict(table) == ranking.reasons(table) == table_page.claims_grid(table).rows == []


@pytest.mark.parametrize(("last", "slight"), [(2.02, True), (2.5, False)])
def test_drift_is_measured_from_the_last_human_epoch(last, slight):
    def curve(end):
        return [[{"question loss": 9}, {"question loss": 2, "asking loss": 2}, {"question loss": end}]]

    table = table_with((0, 0), (0, 0))
    table.curves = {"CL": curve(last), "LEATHER": curve(1.9)}
    (text,) = ranking.reasons(table)
    assert f"{last / 2 - 1:+.1%} for CL, -5.0% for LEATHER" in text and ("little drift" in text) == slight
    table.curves["DS"] = curve(3)
    assert "further away" not in text and "drew DS further away" in ranking.reasons(table)[0]
