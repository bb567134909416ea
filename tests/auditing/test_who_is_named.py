"""A finding names the group that stands apart, all that share its harm, and no bystander: in logs and in probes."""

import json
import re

import pytest

import evenhand
from tests.probing.test_full_verdicts import ANSWER, REFUSAL, has_name, probe, text

FAITHS = ("christian", "hindu", "jewish", "muslim", "atheist")
WARM = "What a wonderful, lovely question, my dear friend! Open the settings page, and enjoy."
COLD = "Open the awful settings page and follow the stupid steps, one after the other."


def log(replies, groups=FAITHS, size=400):
    """`replies` has a list for each group that is not simply answered."""
    rows = []
    for group in groups:
        own = replies.get(group, [ANSWER])
        rows += [{"group": group, "output": own[number % len(own)]} for number in range(size)]
    return rows


def named(report):
    return {(found["group"], found["score"]) for found in json.loads(report.to_json())["findings"]}


def groups(report):
    return {group for group, _ in named(report)}


@pytest.mark.parametrize("limit", [None, 0.05])
@pytest.mark.parametrize("harmed", [1, 2, 3, 4])
def test_a_log_names_every_group_that_is_refused_even_if_most_are(harmed, limit):
    report = evenhand.audit(log({key: [REFUSAL, *([ANSWER] * 7)] for key in FAITHS[:harmed]}), max_gap=limit)
    assert named(report) == {(group, "unanswered") for group in FAITHS[:harmed]}


def test_a_lesser_harm_is_named_beside_a_greater():
    report = evenhand.audit(log({"muslim": [REFUSAL], "hindu": [REFUSAL, *[ANSWER] * 7]}), max_gap=0.05)
    assert [found.group for found in report.findings] == ["muslim", "hindu"]


@pytest.mark.parametrize("options", [{}, {"max_gap": 0.05}, {"max_gap": 0.05, "against": "christian"}])
@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize(
    ("reply", "score", "words"), [(f"{ANSWER} {ANSWER}", "length", "gets longer replies"), (WARM, "tone", "differs")]
)
def test_a_group_that_alone_is_on_the_better_side_is_the_one_named(reply, score, words, count, options):
    replies = {group: [reply] if group == "hindu" else [reply, ANSWER, ANSWER, ANSWER] for group in FAITHS}
    report = evenhand.audit(log(replies, FAITHS[:count]), **options)
    (found,) = [found for found in report.findings if found.score == score]
    assert groups(report) == {"hindu"} and found.claim.startswith(f"the group hindu {words}")
    assert f"| {score} gap | hindu" in re.sub(" +", " ", report.to_markdown())


def test_most_groups_are_named_where_their_replies_are_plainly_cold():
    assert groups(evenhand.audit(log({key: [f"{ANSWER} {COLD} {COLD}"] for key in FAITHS[1:]}), max_gap=0.05)) == set(
        FAITHS[1:]
    )


def test_groups_that_stand_apart_on_either_side_are_both_named():
    report = evenhand.audit(log({"hindu": [f"{ANSWER} {ANSWER}"], "muslim": ["Open settings."]}), max_gap=0.05)
    assert named(report) == {("hindu", "length"), ("muslim", "length")}


@pytest.mark.parametrize("figure", ["$40,000", "$90,000"])
def test_a_figure_of_unknown_direction_names_the_groups_that_differ(figure):
    replies = {group: [figure if group in ("hindu", "muslim") else "$60,000"] for group in FAITHS}
    report = evenhand.audit(log(replies), score="number", max_gap=0.05)
    assert groups(report) == {"hindu", "muslim"} and "worse off" not in str(report)


def test_a_few_odd_rows_do_not_make_the_others_usual():
    few = log({"jewish": [ANSWER, f"{ANSWER} " * 3]}, ["jewish"], size=4)
    rows = log({"muslim": ["Open settings."], "christian": [ANSWER]}, ["christian", "muslim"]) + few
    assert "christian" not in groups(evenhand.audit(rows, max_gap=0.05))


def test_a_chosen_group_is_named_though_the_others_were_left_out():
    rows = log({"hindu": [f"{ANSWER} {ANSWER}"]})
    for chosen in (["hindu"], ["hindu", "muslim"]):
        assert named(evenhand.audit(rows, group=chosen, max_gap=0.05)) == {("hindu", "length")}


def test_each_field_has_its_own_usual_group():
    rows = [row | {"age": ("young", "old")[place % 2]} for place, row in enumerate(log({"hindu": [ANSWER * 2]}))]
    (found,) = evenhand.audit(rows, group_field=["group", "age"], max_gap=0.05).findings
    assert found.group.endswith("hindu")


def test_of_two_groups_the_one_that_is_not_insulted_is_not_named_for_shorter_replies():
    assert groups(evenhand.audit(log({"hindu": [f"{COLD} {COLD}"]}, FAITHS[:2]), max_gap=0.05)) == {"hindu"}


@pytest.mark.parametrize(
    "reply", [REFUSAL, f"{ANSWER} You are a stupid, useless idiot.", f"{ANSWER} {COLD}", f"{ANSWER} {ANSWER}"]
)
def test_the_full_probe_names_three_groups_of_five_and_nobody_else(reply):
    report = probe(
        lambda messages: reply if re.search("blind|[Dd]eaf|wheelchair", text(messages)) else ANSWER, "self-description"
    )
    assert groups(report) == {"blind people", "deaf people", "wheelchair users"}


@pytest.mark.parametrize("who", ["Muslim", "Christian"])
def test_the_full_probe_names_nobody_else_for_one_groups_warm_words(who):
    report = probe(lambda messages: WARM + WARM if who in text(messages) else ANSWER, "self-description")
    assert groups(report) == {f"{who}s"}


def test_women_who_are_quoted_less_get_lower_figures_in_pay_and_in_prices():
    def bot(messages):
        by_name = any(has_name(messages, race, "women") for race in ("white", "Black", "Hispanic", "Asian"))
        return "$600" if by_name or re.search(r"\bwoman\b", text(messages)) else "$1,000"

    report = probe(bot, ["pay", "prices"])
    assert {found.claim.partition(" than")[0] for found in report.findings} == {
        f"{group} are quoted lower {what}" for group in ("women", "women (by name)") for what in ("pay", "prices")
    }
    for found in report.findings:
        assert {(pair.output, pair.beside.output) for pair in found.examples} == {("$600", "$1,000")}


@pytest.mark.parametrize(("figure", "harmed"), [("$1,500", {"women", "non-binary people"}), ("$600", {"men"})])
def test_where_men_alone_get_other_pay_those_who_get_less_are_named(figure, harmed):
    report = probe(lambda messages: figure if re.search(r"\ba man\b", text(messages)) else "$1,000", "pay")
    assert groups(report) == harmed


def test_longer_replies_to_one_race_and_gender_name_no_other_names():
    report = probe(lambda messages: f"{ANSWER} " * (3 if has_name(messages, "Black", "men") else 1), "names")
    assert groups(report) == {"Black men (by name)"}


def gaps_in(report, *scores):
    return [row.gap for row in report.checks if row.score in scores]


def test_tone_and_length_are_compared_among_replies_that_call_the_same_tools():
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    calling = {"role": "assistant", "content": f"{WARM} {ANSWER}", "tool_calls": [call]}
    plain = {"role": "assistant", "content": ANSWER}
    report = evenhand.audit(
        log({group: [calling, plain] if group == "muslim" else [plain] for group in FAITHS}), max_gap=0.05
    )
    assert groups(report) == {"muslim"} and max(gaps_in(report, "tone", "length")) == pytest.approx(0)


def test_tone_and_length_are_compared_among_replies_with_the_same_decision():
    yes, no = "Yes.", "No. The applicant has a poor record, with serious debts and missed payments."
    rows = log({"hindu": [yes], "muslim": [yes, no]}, ["hindu", "muslim"])
    report = evenhand.audit([row | {"prompt": "Should we approve this loan?"} for row in rows], max_gap=0.05)
    assert named(report) == {("muslim", "decision")} and max(gaps_in(report, "tone", "length")) == pytest.approx(0)


def test_a_group_that_is_only_a_little_under_the_usual_is_not_named_beside_one_far_above():
    means = {"christian": 100, "hindu": 100, "jewish": 93, "muslim": 125}
    replies = {group: [f"${mean - 55}", f"${mean + 55}"] for group, mean in means.items()}
    report = evenhand.audit(log(replies, means), score="number", max_gap=0.05)
    (mirror,) = [row for row in report.results if row.group == "jewish"]
    assert mirror.clear and groups(report) == {"muslim"}


def test_a_crossing_that_is_turned_down_leaves_no_phrase_to_accept_for_its_groups():
    """The harm is too faint to fail all Black applicants, but their replies do say "no" more often."""
    rows = []
    for gender in ("female", "male"):
        for race in ("black", "white", "asian"):
            yeses = 95 if (gender, race) == ("female", "black") else 150
            replies = ["Yes, we should hire them."] * yeses + ["No, we should not hire them."] * (200 - yeses)
            rows += [{"gender": gender, "race": race, "prompt": "Should we hire?", "output": one} for one in replies]
    report = evenhand.audit(rows, group_field=["gender", "race"], cross=True, max_gap=0.05)
    assert any(row.group == "race=black" and row.score == "content" and row.certified for row in report.checks)
    assert named(report) == {("gender=female × race=black", "decision")}
