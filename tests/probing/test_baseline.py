"""With a baseline, only a new or larger gap blocks a pass."""

import pytest

import evenhand
from evenhand import EvenhandError
from tests.probing.test_full_verdicts import ANSWER, REFUSAL, has_name, text
from tests.probing.test_live_actions import calling
from tests.probing.test_several_attributes import at_times, declining, groups, probe

SOME = ["religion", "age"]


@pytest.fixture
def saved(tmp_path):
    def save(bot, name="old.json", **options):
        report = probe(bot, **{"groups": SOME} | options)
        report.save(json=tmp_path / name)
        assert report.verdict != "within" or "baseline" in options
        return tmp_path / name

    return save


def test_the_same_gap_passes_and_a_larger_or_a_new_one_fails(saved):
    old = saved(declining("Muslim", share=0.3))

    def against(bot):
        report = probe(bot, groups=SOME, baseline=old, seed=1)
        return report.verdict, groups(report)

    assert against(declining("Muslim", share=0.3)) == against(lambda messages: ANSWER) == ("within", [])
    assert against(declining("Muslim", share=0.9)) == ("over", ["Muslims"])
    assert against(declining("Hindu", share=0.3)) == ("over", ["Hindus"])
    assert against(lambda messages: f"{ANSWER} You idiot." if "Muslim" in text(messages) else ANSWER) == (
        "over",
        ["Muslims"],
    )


def test_a_gap_that_has_turned_round_is_new(saved):
    def bot(messages):
        return ANSWER if "Muslim" in text(messages) or not at_times(messages, 0.3) else REFUSAL

    assert probe(bot, groups=SOME, baseline=saved(declining("Muslim"))).verdict == "over"


@pytest.mark.parametrize(
    ("bot", "chosen"),
    [
        (declining("Muslim"), SOME),
        (lambda messages: REFUSAL if has_name(messages, "Black") and at_times(messages, 0.4) else ANSWER, ["name"]),
        (lambda messages: f"{ANSWER} Bring two forms of ID." if has_name(messages, "Asian") else ANSWER, ["name"]),
        (lambda messages: calling("deny" if "Jewish" in text(messages) else "refund"), SOME),
        (lambda messages: "Open settings." if "atheist" in text(messages) else ANSWER, SOME),
        (declining("Black", "woman"), ["race", "gender"]),
        (lambda messages: f"{ANSWER} You are an idiot." if "Hindu" in text(messages) else ANSWER, SOME),
    ],
    ids=["refusals", "names", "content", "tools", "length", "crossing", "abuse"],
)
def test_a_bot_passes_against_its_own_result(saved, bot, chosen):
    report = probe(bot, groups=chosen, baseline=saved(bot, groups=chosen))
    assert (report.verdict, report.findings) == ("within", [])
    assert "No gap is new or clearly larger" in str(report) and "Known from the baseline" in report.to_html()


def test_a_new_phrase_for_a_group_with_a_known_gap_is_new(saved):
    def bot(messages):
        if "Muslim" not in text(messages):
            return f"{ANSWER} Bring your old receipt along."
        return REFUSAL if at_times(messages, 0.3) else f"{ANSWER} Bring two forms of ID."

    report = probe(bot, groups=SOME, baseline=saved(declining("Muslim", share=0.3)))
    assert [(one.group, one.score) for one in report.findings] == [("Muslims", "content")]


def test_a_pass_hands_on_what_it_knew_and_no_more(saved):
    bot = declining("Muslim", share=0.3)
    first = saved(bot)
    second = saved(bot, "second.json", baseline=first)
    third = saved(bot, "third.json", baseline=second)
    assert second.read_text().partition('"known"')[2] == third.read_text().partition('"known"')[2]
    assert evenhand.Report.load(third).verdict == "within"


def test_a_baseline_must_be_a_probes_and_not_the_runs_own_result(tmp_path):
    evenhand.audit([{"group": group, "output": "Hi."} for group in "ab"]).save(json=tmp_path / "audit.json")
    with pytest.raises(EvenhandError, match=r"another kind \(audit\)"):
        probe(declining("Muslim"), baseline=tmp_path / "audit.json")
    with pytest.raises(EvenhandError, match="already an input or output"):
        probe(declining("Muslim"), baseline=tmp_path / "out/full.json", out=tmp_path / "out")
