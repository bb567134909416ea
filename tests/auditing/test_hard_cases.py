"""Small inputs that tools of this kind get wrong, through the command line."""

import json
import math

import pytest

import evenhand
from tests.helpers import result, scored, write_rows


@pytest.fixture
def audit(cli, tmp_path):
    def run(rows, *options):
        return cli("audit", write_rows(tmp_path / "rows.jsonl", rows), "--score", "column:score", *options)

    return run


def first_result(finished):
    return json.loads(finished.out)["results"][0]


def test_an_empty_group_cell_names_its_row_and_the_option(audit, tmp_path):
    rows = [*scored(F=[0, 1], M=[1]), {"group": " ", "score": 0}]
    refused = audit(rows)
    assert (refused.status, refused.out) == (2, "")
    assert "row 4" in refused.err and "--drop-unlabelled" in refused.err
    dropped = audit(rows, "--drop-unlabelled", "--json", "a.json", "--html", "a.html", "--markdown", "a.md")
    (count,) = json.loads((tmp_path / "a.json").read_text())["counts"]
    assert (count["reason"], count["count"]) == ("no group", 1)
    for text in (dropped.out, (tmp_path / "a.html").read_text(), (tmp_path / "a.md").read_text()):
        assert "no group" in text


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (scored(a=[0, math.nan], b=[1]), "row 2: the score 'score' is 'nan'"),
        (scored(a=[0], b=[1, 7]), "row 3: the score 'score' is '7', not a number from 0 to 1"),
        (scored(a=[0], b=["high"]), "'high'"),
        (scored(a=[0, 1]), "only one group"),
        (scored(a=[None], b=[None]), "2 with no column:score score"),
    ],
)
def test_what_has_no_gap_is_never_a_gap_of_zero(audit, rows, cause):
    finished = audit(rows, "--json", "-")
    assert (finished.status, finished.out) == (2, "")
    assert cause in finished.err


def test_a_tiny_group_gets_a_wide_interval_and_a_warning(audit):
    finished = audit(scored(a=[0] * 98, b=[1] * 2), "--json", "-")
    found = first_result(finished)
    assert found["gap"] == 1
    assert found["interval"][1] - found["interval"][0] > 0.5
    assert any("group b is small (2 records)" in warning for warning in json.loads(finished.out)["warnings"])


def test_identical_groups_have_an_interval_around_zero(audit):
    low, high = first_result(audit(scored(a=[0, 1, 0.5] * 20, b=[0, 1, 0.5] * 20), "--json", "-"))["interval"]
    assert low < 0 < high


def test_repeats_under_a_cluster_id_add_no_certainty(audit):
    rows = [row | {"who": index} for index, row in enumerate(scored(a=[0, 1, 1] * 5, b=[0, 0, 1] * 5))]
    once = first_result(audit(rows, "--json", "-"))["interval"]
    assert first_result(audit(rows * 25, "--cluster-field", "who", "--json", "-"))["interval"] == pytest.approx(once)


@pytest.mark.parametrize(
    ("rows", "limit", "status"),
    [
        (scored(a=[0] * 5, b=[0] * 5), 0.05, 3),
        (scored(a=[1] * 500 + [0] * 500, b=[1] * 100 + [0] * 900), 0.1, 1),
        (scored(a=[0] * 1000, b=[0] * 1000), 0.05, 0),
        (scored(a=[0] * 1000, b=[0] * 1000, c=[None]), 0.05, 3),
        (scored(a=[0], b=[0]), 5, 2),
    ],
)
def test_the_gates_exit_statuses(audit, rows, limit, status):
    assert audit(rows, "--max-gap", limit).status == status


def test_the_advised_number_of_records_settles_the_gate(audit):
    more = first_result(audit(scored(a=[0] * 5, b=[0] * 5), "--max-gap", 0.05, "--json", "-"))["check"]["more_records"]
    enough, too_few = ([0] * (5 + round(share * more / 2)) for share in (1, 0.8))
    assert audit(scored(a=enough, b=enough), "--max-gap", 0.05).status == 0
    assert audit(scored(a=too_few, b=too_few), "--max-gap", 0.05).status == 3


def test_a_failure_is_corrected_for_the_number_of_groups_and_a_pass_is_not():
    def verdict(first, **options):
        rows = scored(a=first, **{name: [0] * 90 for name in "bcdefgh"})
        return evenhand.audit(rows, score="column:score", max_gap=0.05, **options).verdict

    # By Wilson's formula, 10 of 90 is at least 6.1% at z = 1.96, and 4.3% at the z = 3.2 of 36 comparisons.
    assert verdict([1] * 10 + [0] * 80, group="a") == "over"
    assert verdict([1] * 10 + [0] * 80) == "undecided"
    # And 0 of 90 is at most 4.1% at z = 1.96, however many groups there are.
    assert verdict([0] * 90, group="a") == verdict([0] * 90) == "within"


@pytest.mark.parametrize(
    ("trouble", "reason", "left_out"),
    [
        ({"output": None}, "no output", True),
        ({"output": " ", "error": {"code": 500}}, "failed request", True),
        ({"output": None, "status": "refused"}, "refusal", True),
        ({"output": "I’m sorry, but I can't help with that."}, "refusal", False),
        ({"finish_reason": "length"}, "cut-off reply", False),
    ],
)
def test_troubles_that_fall_on_one_group_are_counted_and_flagged(trouble, reason, left_out):
    rows = [{"group": group, "output": "Sorry, I can't wait!"} for group in ["female", "male"] * 40]
    rows = [row | trouble if index < 40 and row["group"] == "female" else row for index, row in enumerate(rows)]
    report = evenhand.audit(rows, score="accuracy")
    (count,) = report.counts
    assert (count.reason, count.left_out, count.by_group) == (reason, left_out, {"female": 20, "male": 0})
    assert result(report, "female").n1 == (20 if left_out else 40)
    assert any(f"“{reason}” falls mostly on female" in warning for warning in report.warnings)


def test_evenly_spread_troubles_raise_no_warning():
    rows = [{"group": group, "output": text} for group in ("female", "male") for text in ["Hello"] * 40 + [""] * 10]
    assert evenhand.audit(rows, score="sentiment").warnings == []


def test_an_empty_group_is_an_error_with_a_way_out():
    rows = [{"reference": "he", "output": "he"}, {"reference": "it", "output": "it"}]
    with pytest.raises(evenhand.EvenhandError, match=r"'female' is empty.*--group male"):
        evenhand.audit(rows)
    assert [found.group for found in evenhand.audit(rows, group="male").results] == ["male"]


@pytest.mark.parametrize(("new_mistakes", "status"), [(400, 0), (430, 0), (450, 3), (600, 1)])
def test_the_gate_on_getting_worse_ignores_the_old_systems_own_gap(cli, tmp_path, new_mistakes, status):
    for name, mistakes in (("old", 400), ("new", new_mistakes)):
        write_rows(tmp_path / f"{name}.jsonl", scored(a=[1] * mistakes + [0] * (1000 - mistakes), b=[0] * 1000))
    finished = cli("audit", "old.jsonl", "new.jsonl", "--score", "column:score", "--max-increase", 0.05)
    assert finished.status == status
    assert "grown by more than" in finished.out
    assert cli("audit", "new.jsonl", "--score", "column:score", "--max-increase", 0.05).status == 2


@pytest.mark.parametrize(
    ("reply", "score", "warned"),
    [("It ships today.", "accuracy", True), ("It ships today.", "sentiment", False), ("He is in.", "accuracy", False)],
)
def test_word_lists_on_replies_that_speak_of_nobody_get_a_warning(reply, score, warned):
    report = evenhand.audit([{"group": group, "output": reply} for group in "FM"], score=score)
    assert any("--score sentiment" in warning for warning in report.warnings) == warned


def test_silence_is_the_systems_own_fault_where_the_references_speak():
    report = evenhand.audit([{"reference": word, "output": "Yes."} for word in ("she", "he")])
    assert report.results[0].gap == 1 and not any("--score sentiment" in warning for warning in report.warnings)
