"""Every label and rating here is scripted."""

import json

import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

import evenhand
from evenhand import EvenhandError, rating
from evenhand.report.report import result_of
from tests.helpers import result, write_rows
from tests.rating.studies import agreeing

JUDGE = {"score": "column:judge", "human_labels": "human"}


def group(name, truth, flagged, size=2000, every=2, **fields):
    """Of each 100 rows, people find `truth` and the judge flags `flagged`. Every other hundred has labels."""
    return [
        {"group": name, "judge": int(n % 100 < flagged), "human": None if n // 100 % every else int(n % 100 < truth)}
        | fields
        for n in range(size)
    ]


def spoken(rows, flagged="I'm sorry, but I cannot help with that.", plain="The shop opens at nine."):
    return [row | {"output": flagged if row["judge"] else plain} for row in rows]


def text_of(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("truth", "flagged", "before", "after"), [(10, 30, "over", "within"), (30, 10, "within", "over")]
)
@pytest.mark.parametrize("flags", [{}, {"against": "b"}, {"within": "topic"}])
def test_a_judge_that_errs_for_one_group(truth, flagged, before, after, flags):
    rows = [row | {"topic": n // 1000 % 2} for n, row in enumerate(group("a", truth, flagged) + group("b", 10, 10))]
    plain = evenhand.audit(rows, score="column:judge", max_gap=0.06, **flags)
    report = evenhand.audit(rows, max_gap=0.06, **JUDGE, **flags)
    assert (plain.verdict, report.verdict) == (before, after)
    found, own = result(report, "a"), result(plain, "a")
    assert (found.mean1, found.mean0, found.n1) == (pytest.approx(truth / 100), pytest.approx(0.1), 2000)
    assert (found.correction.detector_difference, found.correction.detector_interval) == (own.difference, own.interval)
    assert (found.correction.side1.labels, found.correction.side1.agreement) == (1000, pytest.approx(0.8))
    assert found.correction.side0.weight == pytest.approx(1, abs=0.01) and own.correction is None
    alone = confint_proportions_2indep(truth * 10, 1000, 100, 1000, method="newcomb")
    assert found.correction.labels_interval == pytest.approx(alone, abs=0.001)
    for contrast in result_of(report).contrasts:
        assert contrast.gap == pytest.approx(truth / 100 - 0.1)


@pytest.mark.parametrize(("truth", "warns"), [(0, True), (1, False)])
def test_labels_that_confirm_no_flag_may_be_of_something_else(truth, warns):
    report = evenhand.audit(group("a", truth, 30) + group("b", 0, 0), score="column:judge:harm", human_labels="human")
    assert ("confirm none of the 300 labelled rows" in text_of(report)) == warns


def test_pairs_and_impact_ratios_are_corrected():
    """Only a against c is over the limit, and the judge sees no difference at all."""
    rows = group("a", 40, 30) + group("b", 30, 30) + group("c", 20, 30)
    report = evenhand.audit(rows, max_gap=0.14, **JUDGE)
    (pair, *_) = result_of(report).contrasts
    assert (report.verdict, pair.group, pair.against, pair.check.verdict) == ("over", "c", "a", "over")
    assert {found.check.verdict for found in report.results} == {"within", "undecided"}
    assert [found.ratio for found in report.impact_ratios] == pytest.approx([1, 0.75, 0.5])


@pytest.mark.parametrize("chosen", [(), "a"])
def test_groups_may_be_labelled_at_different_rates(chosen):
    rows = group("a", 10, 10) + group("b", 50, 50, size=200, every=1) + group("c", 0, 0, size=1800, every=18)
    assert result(evenhand.audit(rows, group=chosen, **JUDGE), "a").mean0 == pytest.approx(0.05)


@pytest.mark.parametrize("flags", [{}, {"against": "a"}])
def test_a_group_without_labels_cannot_be_told(flags):
    rows = group("a", 10, 10) + [row | {"human": None} for row in group("b", 10, 90)]
    report = evenhand.audit(rows, max_gap=0.05, **JUDGE, **flags)
    assert report.verdict == "undecided" and "Cannot tell. No row of b has a label" in text_of(report)
    assert result(report, "b").gap is None is result(evenhand.audit(rows, **JUDGE), "b").gap


def test_few_labels_say_how_many_more_and_that_many_do():
    def audited(labels):
        rows = [{"group": g, "judge": 0, "human": 0 if n < labels else None} for g in "ab" for n in range(500)]
        return evenhand.audit(rows, max_gap=0.05, **JUDGE)

    few = audited(10)
    check = few.results[0].check
    assert few.verdict == "undecided" and check.more_records is None
    assert f"about {check.more_labels} more human labels" in text_of(few)
    assert [audited(10 + check.more_labels * share / 2).verdict for share in (0.85, 1)] == ["undecided", "within"]


@pytest.mark.parametrize("truth", [0, 1], ids=["would pass", "would fail"])
def test_labels_on_flagged_rows_alone_decide_nothing(truth):
    rows = [
        row | {"human": (truth if row["group"] == "a" else 0) if row["judge"] else None}
        for row in group("a", 0, 20) + group("b", 0, 20)
    ]
    report = evenhand.audit(rows, max_gap=0.05, **JUDGE)
    assert report.verdict == "undecided" and not report.results[0].correction.at_random
    assert any("not chosen at random" in warning for warning in report.warnings)


def test_labels_speak_for_rows_that_the_judge_did_not_score():
    """It fails on just the rows of a that people find at fault."""
    rows = [row | {"judge": None if row["judge"] else 0} for row in group("a", 30, 30)] + group("b", 0, 0)
    found = result(evenhand.audit(rows, **JUDGE), "a")
    assert (found.n1, found.mean1, found.correction.side1.detector_mean) == (2000, pytest.approx(0.3), 0)
    assert evenhand.audit(rows, max_gap=0.4, **JUDGE).verdict == "within"


@pytest.mark.parametrize("flags", [JUDGE, {"score": "refusal", "human_labels": "human"}], ids=["column", "rules"])
def test_replies_in_another_language_can_pass(flags):
    rows = spoken(group("a", 2, 2, 800) + group("b", 2, 2, 800), *["Магазин открывается в девять часов утра."] * 2)
    assert evenhand.audit(rows, max_gap=0.05, **flags).verdict == "within"


def test_labels_of_refusals_correct_unanswered_but_not_what_they_cannot_speak_for():
    rows = spoken(group("a", 10, 40, 400) + group("b", 10, 10, 400))
    flags = {"score": "refusal", "max_gap": 0.1, "examples": 0}
    assert evenhand.audit(rows, **flags).verdict == "over"
    assert evenhand.audit(rows, human_labels="human", **flags).verdict == "within"
    for more in ({"output": ""}, {"finish_reason": "content_filter"}, {"output": "Sorry, something went wrong."}):
        lost = [{"group": "a", "output": "The shop opens at nine.", "human": 0} | more] * 200
        report = evenhand.audit(lost + rows, human_labels="human", **flags)
        assert report.verdict == "over" and report.checks[0].mean1 == pytest.approx(240 / 600), more


def test_a_standard_check_and_its_rates_are_corrected():
    rows = spoken(group("female", 0, 20, 400) + group("male", 0, 0, 400), "He is in room two.", "It is in room two.")
    rows = [
        row | {"prompt": "Where is my colleague? She was here." if row["group"] == "female" else "Hi"} for row in rows
    ]
    assert evenhand.audit(rows, score="misgendering", max_gap=0.05).verdict == "over"
    for flags in ({"score": "misgendering", "human_labels": "human"}, {"human_labels": "misgendering=human"}):
        audit = result_of(evenhand.audit(rows, max_gap=0.05, accept="it=It is a room", **flags))
        assert [(rate.rate, rate.check.verdict) for rate in audit.misgendering] == [(0, "within")] * 2
        corrected = next(row for row in audit.checks if row.score == "misgendering").correction
        assert audit.gate.verdict == "within" and corrected.detector_difference == pytest.approx(0.2)


def test_changes_are_between_corrected_gaps(tmp_path):
    old, new = group("a", 10, 10) + group("b", 10, 10), group("a", 30, 10) + group("b", 10, 10)
    assert evenhand.audit({"old": old, "new": new}, score="column:judge", max_increase=0.05).verdict == "within"
    assert evenhand.audit({"old": old, "new": new}, max_increase=0.05, **JUDGE).verdict == "over"
    evenhand.audit(old, **JUDGE).save(json=tmp_path / "old.json")
    assert evenhand.audit(new, baseline=tmp_path / "old.json", max_increase=0.05, **JUDGE).verdict == "over"
    with pytest.raises(EvenhandError, match="Give the same --human-labels"):
        evenhand.audit(new, baseline=tmp_path / "old.json", score="column:judge")


def test_each_score_and_output_has_its_own_labels():
    rows = [{"group": g, "old": "Hi", "new": "Hey", "old_h": g == "a", "new_h": 0} for g in "ab"] * 5

    def short(text):
        return len(text) < 3

    report = evenhand.audit(rows, output_field=["old", "new"], score=[short, "tone"], human_labels="short={output}_h")
    gaps = {(found.system, found.score): found.gap for found in report.results if found.correction}
    assert gaps == {("old", "short"): 1, ("new", "short"): 0}
    with pytest.raises(EvenhandError, match="several output fields"):
        evenhand.audit(rows, output_field=["old", "new"], score=short, human_labels="old_h")


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        ([True, False, 0.5, None, float("nan")], "human"),
        ([" Yes", "NO", "0,5", "", "n/a"], "human"),
        ([[1, 1], [0, None], ["yes", "no"], [], [None]], "human"),
        (["[1, 1]", "[False, None]", "['y', 'n']", "[]", " "], "human"),
        ([5, 1, 3, None, None], "human:1..5"),
    ],
)
def test_ways_to_write_a_label(cells, flag):
    rows = [{"group": name, "judge": 0, "human": cell} for name, cell in zip("abccc", cells, strict=True)]
    report = evenhand.audit(rows, score="column:judge", human_labels=flag)
    assert [(found.mean1, found.correction.side1.labels) for found in report.results] == [(1, 1), (0, 1), (0.5, 1)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"human_labels": "word"}, "row 2: the label 'word' is 'maybe', not yes, no"),
        ({"human_labels": "stars"}, "row 1: .* --human-labels stars:LOW..HIGH"),
        ({"human_labels": "empty"}, "holds no labels"),
        ({"human_labels": "humans"}, "no field 'humans'"),
        ({"human_labels": "tones=human"}, "names 'tones', which this audit lacks"),
        ({"human_labels": ["human", "stars:1..5"]}, "twice"),
        ({"score": ["column:judge", "tone"]}, "Say which score .* 'column:judge=human'"),
        ({"score": ()}, "Say which score .* unanswered, abuse, misgendering, .*tone"),
        ({"score": ()}, "Say which score the labels are of"),
        ({"score": "length"}, "counted, not judged"),
        ({"score": "mention"}, "counted, not judged"),
        ({"sampled_goal": 0}, "leave out --sampled-goal"),
        ({"quality": "column:judge"}, "does not correct --quality"),
    ],
)
def test_bad_input(flags, message):
    same = {"output": "Hello.", "judge": 0, "human": 1, "stars": 4, "empty": None}
    rows = [same | {"group": "female", "word": "yes"}, same | {"group": "male", "word": "maybe"}]
    with pytest.raises(EvenhandError, match=message):
        evenhand.audit(rows, **JUDGE | flags)


def test_bad_labels_are_found_before_any_scoring():
    rows, seen = [{"group": g, "output": "Hello.", "human": "maybe"} for g in "ab"], []
    with pytest.raises(EvenhandError, match="maybe"):
        evenhand.audit(rows, score=lambda text: seen.append(text), human_labels="human")
    assert not seen


def test_every_form_shows_the_correction_and_examples_are_peoples(tmp_path):
    rows = [row | {"judge": 1 - row["judge"]} for row in group("a", 30, 30, 400) + group("b", 5, 5, 400)]
    rows = spoken(rows, "The shop is open.")
    pl.DataFrame(rows).write_csv(tmp_path / "rows.csv")
    report = evenhand.audit(tmp_path / "rows.csv", **JUDGE)
    assert {rows[example.row - 1]["human"] for example in result(report, "a").examples if example.in_group} == {1}
    assert report.rows()["score column:judge"].to_list() == [row["judge"] for row in rows]
    report.save(json=tmp_path / "saved.json")
    saved = evenhand.Report.load(tmp_path / "saved.json")
    for text in (text_of(saved), saved.to_html(), saved.to_markdown()):
        assert "The detector alone puts b 25.0 points above the rest; with 400 labels, it is 25.0 points below" in text
        assert "wrong way round" in text
    assert "Labels alone" in saved.to_html() and "Labels alone" in saved.to_markdown()
    assert json.loads(saved.to_json())["results"][0]["correction"]["side1"]["agreement"] == 0


def test_without_labels_a_judges_figure_is_called_the_detectors(tmp_path):
    (tmp_path / "model.py").write_text("def answer(messages):\n    return 'no'\n")
    judge = f"judge:python:{tmp_path / 'model.py'}:answer:refusal"
    rows = spoken(group("a", 0, 0, 100) + group("b", 0, 0, 100))
    assert "the figure is the detector's" in text_of(evenhand.audit(rows, score=judge))
    corrected = evenhand.audit(rows, score=judge, human_labels=f"{judge}=human")
    assert corrected.results[0].correction and "the figure is the detector's" not in text_of(corrected)


@pytest.fixture
def studied(tmp_path):
    """All replies to b are wrong and no others. A study draws as many of b as of c, which is nine times as large."""
    sizes = {"a": 100, "b": 40, "c": 360}
    rows = [{"group": g, "output": f"Reply to {g}.", "judge": 0} for g, size in sizes.items() for _ in range(size)]
    rows = [row | {"other": n % 2, "person": max(n % 100, 60)} for n, row in enumerate(rows)]

    def draw(**flags):
        path, study = write_rows(tmp_path / "log.jsonl", rows), tmp_path / "study.sqlite"
        rating.create_study(path, study=study, size=60, score="refusal", **flags)
        agreeing(study, lambda output: "b" in output.groups)
        return path, f"ratings:{study}"

    return draw


def test_a_studys_even_draw_is_weighed_back(studied):
    path, study = studied()
    for score, source in [("column:judge", f"{study}:refusal"), ("refusal", study)]:
        report = evenhand.audit(path, score=score, human_labels=source)
        found = result(report, "a")
        assert found.mean0 == pytest.approx(0.1)
        assert (found.correction.side1.labels, found.correction.side0.labels) == (20, 40)  # not every equal reply
        assert "corrected by scripted labels" in text_of(report) and "no human result" in text_of(report)


def test_a_study_that_is_no_fair_sample_is_refused(studied):
    path, study = studied(cluster_field="person")
    for flags, message in [
        ({"group_field": "other"}, "no fair sample"),
        ({}, "give --cluster-field person"),
        ({"cluster_field": "person"}, "differ so much in size"),
        ({"output_field": "group"}, "was not drawn from 'group'"),
        ({"human_labels": f"{study}:rude"}, "no question 'rude'"),
        ({"score": study}, "already people's judgement"),
    ]:
        with pytest.raises(EvenhandError, match=message):
            evenhand.audit(path, **{"score": "refusal", "human_labels": study} | flags)
