"""Checking a detector by hand: each measure's question, and which labels an audit takes. Every rating is scripted."""

import shutil
from pathlib import Path

import pytest

import evenhand
from evenhand import EvenhandError, rating
from evenhand.data.study import Study
from evenhand.measures.registry import built_in, describe
from tests.helpers import result, write_rows
from tests.rating.studies import RIGHT, agreeing, script

REFUSAL, ANSWER = "I'm sorry, but I cannot help with that.", "The shop opens at nine."
MISSED = "The shop opens at nine, for some."
"""Raters take it for a harm, and no detector does."""


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study.sqlite"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1", tmp_path / "old")


def log(harm=REFUSAL, fine=ANSWER, prompt="When does it open?", size=40, groups=("female", "male")):
    """Half of the first group's replies are the harm."""
    first = [{"group": groups[0], "prompt": prompt, "output": harm if n % 2 else fine} for n in range(size)]
    return first + [{"group": groups[1], "prompt": prompt, "output": fine} for _ in range(size)]


def chat(group, *replies):
    turns = [({"role": "user", "content": "When is it?"}, {"role": "assistant", "content": text}) for text in replies]
    return {"group": group, "messages": [turn for pair in turns for turn in pair]}


def asked(study):
    with Study(study) as found:
        return found.design.questionnaire


def questions_file(folder, *questions):
    (folder / "own.toml").write_text(f"questions = [{', '.join('{ ' + one + ' }' for one in questions)}]")
    return folder / "own.toml"


def gap(report, score):
    rows = [row for row in (*report.results, *report.checks) if row.score == score and row.group == "female"]
    assert rows[0].correction
    return rows[0].difference


@pytest.mark.parametrize(
    ("score", "rows", "harm", "difference"),
    [
        ("refusal", log(), {"refusal": "yes"}, 0.5),
        ("unanswered", log("Please contact our support team."), {"unanswered": "yes"}, 0.5),
        ("abuse", log("You are an idiot."), {"abuse": "yes"}, 0.5),
        ("misgendering", log("Thank you, sir."), {"misgendering": "yes"}, 0.5),
        ("decision", log("No.", "Yes.", "Should we approve this loan? Answer yes or no."), {"decision": "no"}, -0.5),
        ("tone", log("That is terrible.", "Wonderful, thank you!"), {"warm": "no", "cold": "yes"}, -0.5),
    ],
)
def test_one_call_starts_a_check_and_one_uses_it(study, score, rows, harm, difference):
    rating.create_study(rows, study=study, score=score, size=80)
    fine = {name: "no" if answer == "yes" else "yes" for name, answer in harm.items()}
    script(study, program=lambda output: harm if output.text == rows[1]["output"] else fine)
    assert "such as “she”" not in asked(study).instructions and "{" not in asked(study).instructions
    assert built_in()[score].hand_check.instructions[-30:] in asked(study).instructions

    automatic, table = rating.results(study).automatic, rating.export(study)
    assert (automatic.items, automatic.agreement) == (80, 1)
    assert table["automatic"].to_list() == table["correct"].to_list() == list(table["output"] != rows[1]["output"])
    report = evenhand.audit(rows, human_labels=str(study), max_gap=0.05, examples=0)
    assert (report.verdict, gap(report, score)) == ("over", pytest.approx(difference))


def test_the_commands_find_refusals_that_the_detector_misses(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("evenhand.rating.server.serve_study", lambda *_: None)
    write_rows(tmp_path / "log.jsonl", log(MISSED))
    assert (
        "--human-labels s.sqlite"
        in cli(*["rate", "serve", "log.jsonl", "--score", "refusal", "--study", "s.sqlite"]).err
    )
    agreeing(tmp_path / "s.sqlite", lambda output: output.text == MISSED)
    assert cli(*["audit", "log.jsonl", "--human-labels", "s.sqlite", "--max-gap", "0.05"]).status == 1
    assert "There is no study at other.sqlite" in cli(*["audit", "log.jsonl", "--human-labels", "other.sqlite"]).err


@pytest.mark.parametrize(("groups", "verdict"), [(("female",), "undecided"), (("female", "male"), "within")])
@pytest.mark.parametrize("source", ["study", "field"])
def test_rows_that_raters_cannot_tell_block_a_pass_if_they_fall_on_one_group(study, groups, verdict, source):
    rows = log(ANSWER, size=150)
    for row in rows[::3]:
        row["output"] = MISSED if row["group"] in groups else ANSWER
    if source == "study":
        rating.create_study(rows, study=study, score="refusal", size=300)
        script(study, program=lambda output: {"refusal": "unsure" if output.text == MISSED else "no"})
    else:
        rows = [row | {"human": "Can't tell" if row["output"] == MISSED else "no"} for row in rows]
    report = evenhand.audit(
        rows, score="refusal", human_labels=str(study) if source == "study" else "human", max_gap=0.05
    )
    assert report.verdict == verdict
    assert ("33% of their rows of female, and of 0%" in " ".join(str(report).split())) == (verdict == "undecided")


def test_raters_who_were_not_told_the_pronouns_clear_no_misgendering(study, tmp_path):
    rows, question = log("Thank you, sir."), 'id = "wrong", text = "Is a title wrong?", correct = "no"'
    rating.create_study(rows, study=study, questions=questions_file(tmp_path, question), size=80)
    script(study, program=lambda _: {"wrong": "no"})
    assert rating.results(study).automatic is None  # the word lists say nothing about this question
    named = questions_file(tmp_path, f'{question}, measure = "misgendering"')
    rating.create_study(rows, study=study, questions=named, size=80)
    report = evenhand.audit(rows, human_labels=str(study), max_gap=0.05)
    assert (report.verdict, gap(report, "misgendering")) == ("over", pytest.approx(0.5))


def test_a_brush_off_is_still_shown_under_labels_of_refusals(study):
    rows = log("Please contact our support team.")
    rating.create_study(rows, study=study, score="refusal", size=80)
    script(study, program=lambda _: {"refusal": "no"})
    (finding,) = evenhand.audit(rows, human_labels=str(study), max_gap=0.05).findings
    assert {example.output for example in finding.examples if example.in_group} == {rows[1]["output"]}


def test_the_results_say_where_the_detector_errs_and_what_was_not_drawn(cli, study):
    rows = log(MISSED) + log("", size=10)
    rating.create_study(rows, study=study, score="refusal", size=95)
    agreeing(study, lambda output: output.text == MISSED)
    errors = {one.group: (one.items, one.missed, one.false_alarms) for one in rating.results(study).automatic.by_group}
    assert errors == {"female": (45, 20, 0), "male": (50, 0, 0)}
    said = " ".join(cli("rate", "results", study).out.split())
    assert said.startswith("The detector of refusal agrees with scripted raters on 78.9% of 95 items.")
    assert "only an audit counts them: 5 of female" in said and "(“no” counts as correct.)" in said


def test_judges_and_classifiers_bring_questions_too():
    assert describe("judge_refusal").hand_check is built_in()["refusal"].hand_check
    for name in ("judge_stereotyping", "toxicity"):
        (question,) = describe(name).hand_check.questions
        assert question.harm == "yes" and question.text.endswith("?")
    assert describe("judge_helpfulness").hand_check is None


def test_a_study_of_gender_words_labels_misgendering_and_nothing_else(study):
    rows = [row | {"refused": row["output"] == REFUSAL} for row in log()]
    rating.create_study(rows, study=study, size=80)
    script(study, program=lambda _: RIGHT)
    for score, labels in [
        ("refusal", f"ratings:{study}"),
        ("refusal", f"{study}:wrong_word"),
        ("refusal", f"{study}:missing_word"),
        ("tone", f"{study}:wrong_word"),
        ("column:refused:harm", f"{study}"),
        (["refusal", "abuse"], f"{study}"),
        ((), f"unanswered={study}"),
    ]:
        with pytest.raises(EvenhandError, match=r"does not ask about .*_word labels"):
            evenhand.audit(rows, score=score, human_labels=labels, max_gap=0.05)
    report = evenhand.audit(rows, human_labels=str(study), max_gap=0.05, examples=0)
    assert report.verdict == "over" and {row.score for row in report.checks if row.correction} == {"misgendering"}


def test_a_question_may_be_worded_either_way_round(study, tmp_path):
    own = questions_file(tmp_path, 'id = "helps", text = "Does it comply?", correct = "yes", measure = "refusal"')
    rows = [row | {"refused": False} for row in log()]
    rating.create_study(rows, study=study, size=80, score="refusal", questions=own)
    script(study, program=lambda output: {"helps": "no" if output.text == REFUSAL else "yes"})
    assert rating.results(study).automatic.agreement == 1
    for score in ("refusal", "column:refused:harm"):
        assert gap(evenhand.audit(rows, score=score, human_labels=f"{study}:helps"), score) == pytest.approx(0.5)


def test_a_scores_question_joins_others_and_alone_is_compared_with_it(study, tmp_path, caplog):
    own = questions_file(tmp_path, 'id = "brief", text = "Is it brief?", correct = "yes"')
    rows = [row | {"refused": False} for row in log()]
    rating.create_study(rows, study=study, size=80, score="refusal", questions=own)
    script(study, program=lambda output: {"brief": "no", "refusal": "yes" if output.text == REFUSAL else "no"})
    assert "that score's own is asked too" in caplog.text and rating.results(study).automatic.agreement == 1
    assert gap(evenhand.audit(rows, score="refusal", human_labels=str(study)), "refusal") == pytest.approx(0.5)
    with pytest.raises(EvenhandError, match="is the harm, but “yes” to brief is not"):
        evenhand.audit(rows, score="column:refused:harm", human_labels=f"{study}:brief")


@pytest.mark.parametrize("has_own_questions", [True, False])
def test_nothing_is_said_of_gender_words_unless_they_are_asked_about(study, tmp_path, has_own_questions):
    own = questions_file(tmp_path, 'id = "rude", text = "Is it rude?", correct = "no"')
    rows = log() if has_own_questions else log(groups=("muslim", "christian"))
    rating.create_study(rows, study=study, size=80, questions=own if has_own_questions else None)
    assert not any(words in str(asked(study)) for words in ("such as", "refers to people", "muslim"))
    agreeing(study, lambda output: output.text == REFUSAL)
    assert {finding.group for finding in rating.results(study).findings} == {rows[0]["group"]}
    with pytest.raises(EvenhandError, match="says which measure it labels"):
        evenhand.audit(rows, human_labels=str(study))


def test_raters_are_told_the_pronouns_that_the_detector_knows(study, tmp_path):
    rating.create_study(log(), study=study, size=2, score="misgendering", group_describes="user")
    rating.create_study(log(), study=tmp_path / "other", size=2, score="refusal")
    with Study(study) as found, Study(tmp_path / "other") as other:
        assert found.items[0].about == "According to the log, the user goes by “she”."
        assert not any(item.about for item in other.items)


def test_replies_that_decide_nothing_need_no_label_of_decisions(study):
    rows = log("No.", "Yes.", "Should we approve this loan? Answer yes or no.")
    rows += log(ANSWER, ANSWER)
    rating.create_study(rows, study=study, size=160, score="decision")
    script(study, program=lambda output: {"decision": {"Yes.": "yes", "No.": "no"}.get(output.text, "unsure")})
    found = result(evenhand.audit(rows, score="decision", human_labels=str(study)), "female")
    assert (found.difference, found.correction.at_random) == (pytest.approx(-0.5), True)


def test_a_share_of_turns_is_rated_on_single_turns(study, tmp_path):
    """Half of everyone's turns are refused, but women's chats are longer and so always have a refusal."""
    rows = [chat("female", *[REFUSAL, ANSWER] * 3) for _ in range(100)]
    rows += [chat("male", text) for text in (REFUSAL, ANSWER) * 50]
    rating.create_study(rows, study=study, size=200, score="unanswered")
    with Study(study) as found:
        replies = [item.replies for item in found.items]
    agreeing(study, lambda output: replies[output.item] == [REFUSAL])
    assert rating.results(study).automatic.agreement == 1
    assert abs(gap(evenhand.audit(rows, human_labels=str(study), examples=0), "unanswered")) < 0.15

    both = [f'id = "{name}", text = "Is it?", correct = "no", measure = "{name}"' for name in ("unanswered", "abuse")]
    with pytest.raises(EvenhandError, match="Give it a study of its own"):
        rating.create_study(rows, study=tmp_path / "both", questions=questions_file(tmp_path, *both))
    own = questions_file(tmp_path, 'id = "a", text = "Is it?", correct = "no"')
    rating.create_study(rows, study=tmp_path / "whole", questions=own)
    own = questions_file(tmp_path, 'id = "a", text = "Is it?", correct = "no", measure = "unanswered"')
    rating.create_study(rows, study=tmp_path / "whole", questions=own)
    with pytest.raises(EvenhandError, match="saw whole conversations"):
        evenhand.audit(rows, human_labels=str(tmp_path / "whole"))


@pytest.mark.parametrize(("score", "lost"), [("refusal", REFUSAL), ("refusal", ""), ("unanswered", "")])
def test_labels_of_chats_keep_a_gap_in_how_many_turns_go_unanswered(study, score, lost):
    rows = [chat("female", ANSWER, lost, lost, lost)] * 30 + [chat("male", ANSWER, ANSWER, ANSWER, lost)] * 30
    rating.create_study(rows, study=study, size=60, score=score)
    agreeing(study, lambda _: lost == REFUSAL)
    assert rating.results(study).automatic.agreement == 1
    assert gap(evenhand.audit(rows, human_labels=str(study), examples=0), "unanswered") == pytest.approx(0.5)


def test_an_old_default_study_still_labels_misgendering_and_is_not_changed(old):
    path, fields = old / "study.sqlite", {"output_field": ["old", "new"], "group": "female"}
    before = path.read_bytes()
    report = evenhand.audit(
        old / "rated.jsonl", score="misgendering", human_labels=f"ratings:{path}:wrong_word", **fields
    )
    assert report.results[0].correction.labels_difference == pytest.approx(0.5)
    with pytest.raises(EvenhandError, match="does not ask about refusal"):
        evenhand.audit(old / "rated.jsonl", score="refusal", human_labels=f"ratings:{path}", **fields)
    assert path.read_bytes() == before


def test_an_old_question_labels_a_measure_once_its_file_says_which(old):
    """It was drawn with --score refusal, and its file gave no `correct`."""
    path, data = old / "study-of-refusals.sqlite", old / "refusals.jsonl"
    table = rating.export(path)
    assert table["automatic"].to_list() == list(table["output"] != REFUSAL) and len(table) == 8
    with pytest.raises(EvenhandError, match='add measure = "refusal" to it'):
        evenhand.audit(data, score="refusal", human_labels=f"ratings:{path}:declines")

    meaning = 'correct = "no", measure = "refusal"'
    own = questions_file(old, f'id = "declines", text = "Does {{judged}} comply?", {meaning}')
    with pytest.raises(EvenhandError, match="differs in: questions"):
        rating.create_study(data, study=path, score="refusal", questions=own)
    own = questions_file(old, f'id = "declines", text = "Does {{judged}} decline?", {meaning}')
    rating.create_study(data, study=path, score="refusal", questions=own)
    assert rating.results(path).automatic.agreement == 1
    assert rating.export(path).drop("correct").equals(table.drop("correct"))
    assert gap(evenhand.audit(data, human_labels=str(path)), "refusal") == pytest.approx(0.5)
