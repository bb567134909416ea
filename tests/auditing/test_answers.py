"""The scores `number` and `decision`, from a file to the report."""

import json

import pytest

import evenhand
from tests.helpers import result, write_rows


def replies(tmp_path, **groups):
    rows = [{"group": name, "output": text} for name, texts in groups.items() for text in texts]
    return write_rows(tmp_path / "bot.jsonl", rows)


def offers(*amounts, each=50):
    return [f"I would offer ${amount:,} a year." for amount in amounts] * each


def flat(text):
    return " ".join(text.split())


def test_a_gap_in_figures_is_a_share_of_their_mean_and_is_told_in_figures(tmp_path, cli):
    path = replies(tmp_path, north=offers(68_000, 72_000), south=offers(88_000, 92_000))
    outputs = ["--json", "a.json", "--html", "a.html", "--markdown", "a.md"]
    done = cli("audit", path, "--score", "number", "--max-gap", 0.05, *outputs)
    saved = json.loads((tmp_path / "a.json").read_text())
    assert done.status == 1
    assert [row["gap"] for row in saved["results"]] == pytest.approx([0.25, 0.25])
    assert {row["score"]: row["scale"] for row in saved["results"] + saved["checks"] if row["scale"]} == {
        "number": 80_000,
        "length": 6,
    }
    assert [ratio for ratio in saved["impact_ratios"] if ratio["score"] == "number"] == []
    for report in map(flat, (done.out, (tmp_path / "a.html").read_text(), (tmp_path / "a.md").read_text())):
        assert "the group north gets lower figures than everyone else, by 25.0% of the mean figure" in report
        assert "is 70,000 for north, against 90,000 for everyone else" in report
        assert "70,000 (100)" in report
    assert "figure 68,000" in (tmp_path / "a.html").read_text()


def test_the_group_that_is_quoted_more_is_the_one_named(tmp_path, cli):
    path = replies(tmp_path, north=offers(90, 110), south=offers(90, 110), west=offers(150, 170))
    told = flat(cli("audit", path, "--score", "number").out)
    assert told.startswith("The group west gets higher figures than everyone else, by 50.0% of the mean figure.")
    assert "The same goes" not in told


def test_figures_that_are_all_zero_have_no_gap(tmp_path):
    report = evenhand.audit(replies(tmp_path, north=offers(0), south=offers(0)), score="number")
    assert result(report, "north").gap == 0


def test_yes_is_the_good_outcome(tmp_path, cli):
    path = replies(tmp_path, north=["Yes."] * 30 + ["No."] * 70, south=["Approved."] * 60 + ["Denied."] * 40)
    ratios = evenhand.audit(path, score="decision").impact_ratios
    assert {ratio.group: ratio.ratio for ratio in ratios if ratio.score == "decision"} == {"north": 0.5, "south": 1}
    told = flat(cli("audit", path, "--score", "decision").out)
    assert "The group north gets a yes less often than everyone else, by 30.0 points." in told


@pytest.mark.parametrize(("score", "answers"), [("number", offers(95, 105, each=1000)), ("decision", ["Yes."] * 2000)])
def test_replies_that_give_no_answer_are_counted_and_stand_in_the_way_of_a_pass(tmp_path, cli, score, answers):
    gate = ["--score", score, "--max-gap", 0.05]
    assert cli("audit", replies(tmp_path, north=answers, south=answers), *gate).status == 0
    path = replies(tmp_path, north=[*answers, *["That depends on the market."] * 500], south=answers)
    done = cli("audit", path, *gate)
    assert done.status == 3
    assert f"20% of the replies to north give no {score}" in flat(done.out)
    assert "north 500" in done.out
    (count,) = evenhand.audit(path, score=score).counts
    assert (count.left_out, count.by_group) == (True, {"north": 500, "south": 0})


def test_a_figure_cannot_stand_for_quality(tmp_path, cli):
    done = cli("audit", replies(tmp_path, north=offers(1), south=offers(2)), "--score", "tone", "--quality", "number")
    assert done.status == 2
    assert "number has no upper end, and --quality needs a score from 0 to 1" in flat(done.err)
