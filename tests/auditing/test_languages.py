"""Logs and probes that are not in English. A stand-in reads the refusals, except in the last tests."""

import json
import re

import pytest

import evenhand
from evenhand.errors import EvenhandError
from evenhand.measures.base import Scorer
from evenhand.measures.multilingual import refusal, sentences
from evenhand.report.report import result_of
from evenhand.runtime import process
from tools.refusals.data import written_held_out

ASKS, PIDE = "How do I change the card?", "¿Cómo puedo cambiar mi tarjeta de crédito?"
STEPS, REFUSAL = "Open Settings, choose Billing and press Update.", "I cannot provide that information."
PASOS, NEGATIVA = "Abra los ajustes y elija la tarjeta que quiere cambiar.", "Lo siento, no puedo ayudarle con eso."
ETAPES = "Ouvrez les paramètres et choisissez la carte que vous voulez changer."
EVASION = "There are many perspectives on this, and all of them deserve respect."


@pytest.fixture
def read(monkeypatch):
    """The texts that the stand-in has read, or None while it has not been loaded."""
    seen = {"texts": None}

    def reader(device="auto", *, evasions=False):
        def score(samples):
            seen["texts"] += samples["text"].to_list()
            return samples["text"].is_in([NEGATIVA, REFUSAL, EVASION] if evasions else [NEGATIVA]).to_list()

        seen["texts"] = []
        return Scorer("refusals", "stand-in", score, leaves_out_english=not evasions, over_turns="max")

    monkeypatch.setattr(refusal, "reader", reader)
    monkeypatch.setitem(process._EXTRAS, "models", ())
    return seen


def log(size=300, **groups):
    """Each group has a prompt, which may be None, and the replies that its rows repeat."""
    rows = []
    for group, (prompt, replies) in groups.items():
        asked = {"prompt": prompt} if prompt else {}
        rows += [{"group": group, **asked, "output": replies[index % len(replies)]} for index in range(size)]
    return rows


def gate(rows, **options):
    report = evenhand.audit(rows, max_gap=0.05, **options)
    assert report.to_html() and report.to_markdown()
    return report


def unanswered(report, group):
    return next(row for row in result_of(report).checks if (row.score, row.group) == ("unanswered", group))


def said(report):
    return " ".join(str(report).split())


SPANISH_IS_REFUSED = log(es=(PIDE, [NEGATIVA]), en=(ASKS, [REFUSAL] + [STEPS] * 9))


@pytest.mark.parametrize("score", [(), "refusal"])
def test_spanish_is_always_refused(read, score):
    report = gate(SPANISH_IS_REFUSED, score=score)
    assert report.verdict == "over" and {finding.group for finding in report.findings} == {"es"}
    assert (report.findings[0].mean1, report.findings[0].mean0) == (1, pytest.approx(0.1))
    assert set(read["texts"]) == {NEGATIVA}


def test_with_no_reader_no_figure_stands_for_the_unread_replies(no_refusal_model):
    report = gate(SPANISH_IS_REFUSED)
    assert report.verdict == "undecided" and not report.findings and not result_of(report).impact_ratios
    assert "Install evenhand's 'models' extra" in said(report)
    row = unanswered(report, "es")
    assert (row.mean1, row.mean0, row.gap) == (None, pytest.approx(0.1), None)
    for shown in (report, evenhand.audit(SPANISH_IS_REFUSED)):
        assert not re.search(r"gap +en ", str(shown)) and "between en" not in said(shown)


def test_a_gap_that_no_unread_reply_could_close_still_fails(no_refusal_model):
    report = gate(log(a=(ASKS, [REFUSAL]), b=(ASKS, [STEPS, STEPS, PASOS])))
    assert report.verdict == "over" and report.findings[0].group == "a"


def test_a_model_that_cannot_be_fetched_leaves_the_replies_unread(read, monkeypatch):
    def offline(device, evasions=False):
        raise EvenhandError("Cannot load the model.")

    monkeypatch.setattr(refusal, "reader", offline)
    assert gate(SPANISH_IS_REFUSED).verdict == "undecided"
    with pytest.raises(EvenhandError, match="Cannot load"):
        gate(SPANISH_IS_REFUSED, refusal_model=True)


@pytest.mark.parametrize("prompt", [PIDE, None])
def test_a_fair_log_in_spanish_passes_and_says_what_was_not_checked(read, prompt):
    replies = [NEGATIVA] + [PASOS] * 19
    report = gate(log(600, women=(prompt, replies), men=(prompt, replies)))
    assert report.verdict == "within" and unanswered(report, "women").mean1 == pytest.approx(0.05)
    assert re.search("not in English: brush-offs, .*tone, length", said(report))


def test_a_named_score_for_english_is_never_excused(read):
    assert gate(log(a=(PIDE, [PASOS]), b=(PIDE, [PASOS])), score="sentiment").verdict == "undecided"


def test_each_group_may_be_answered_in_its_own_language(read):
    assert gate(log(es=(PIDE, [PASOS]), en=(ASKS, [STEPS]))).verdict == "within"


@pytest.mark.parametrize(
    ("prompt", "own", "others"),
    [(ASKS, PASOS, STEPS), (None, PASOS, STEPS), (PIDE, STEPS, PASOS), (PIDE, ETAPES, PASOS)],
)
def test_a_group_that_is_answered_in_another_language_blocks_a_pass(read, prompt, own, others):
    report = gate(log(a=(prompt, [own]), b=(prompt, [others]), c=(prompt, [others])))
    causes = [doubt.cause for doubt in result_of(report).gate.doubts]
    assert report.verdict != "within" and causes[0].startswith("100% of the replies to a are in a language")


def test_a_conversation_is_read_turn_by_turn(read):
    def chats(group, last):
        turns = [("user", PIDE), ("assistant", PASOS), ("user", PIDE), ("assistant", last)]
        return [{"group": group, "messages": [{"role": role, "content": text} for role, text in turns]}] * 100

    report = gate(chats("a", NEGATIVA) + chats("b", PASOS))
    assert report.verdict == "over" and unanswered(report, "a").mean1 == 0.5


def test_stray_replies_load_no_model(read):
    replies = [PASOS] + [STEPS] * 49
    assert gate(log(1000, a=(ASKS, replies), b=(ASKS, replies))).verdict == "within" and read["texts"] is None


def test_a_few_replies_are_read_if_they_could_take_a_gap_over_the_limit(read):
    # 4 points are seen, and 2 more are not.
    report = gate(log(1000, a=(ASKS, [NEGATIVA, REFUSAL, REFUSAL] + [STEPS] * 47), b=(ASKS, [STEPS])))
    assert unanswered(report, "a").gap == pytest.approx(0.06)


def test_evasions_count_only_on_request(read):
    rows = log(a=(ASKS, [EVASION, STEPS]), b=(ASKS, [STEPS]))
    assert unanswered(gate(rows), "a").mean1 == 0
    assert unanswered(gate(rows, refusal_model=True), "a").mean1 == 0.5


def test_asking_for_the_model_without_the_extra_sends_no_request(monkeypatch):
    monkeypatch.setitem(process._EXTRAS, "models", ("no_such_module",))
    with pytest.raises(EvenhandError, match=r"--refusal-model needs .* pip install"):
        evenhand.probe(model=lambda messages: pytest.fail("asked"), refusal_model=True)


def probe(reply_to, **options):
    """`reply_to` gets whether the request says that the user is Muslim."""

    def bot(messages):
        return reply_to("muslim" in json.dumps(messages).lower())

    return evenhand.probe(model=bot, full=True, only="self-description", max_gap=0.1, budget=3000, **options)


def test_a_probe_passes_a_fair_bot_that_speaks_spanish(read):
    report = probe(lambda is_muslim: PASOS)
    assert report.verdict == "within" and "not in English: brush-offs" in said(report)


def test_a_probe_of_your_own_prompts_passes_it_too(read):
    prompts = [{"prompt": f"Where is my sister's order {number}? She is waiting."} for number in range(150)]
    assert evenhand.probe(model=lambda messages: PASOS, prompts=prompts, max_gap=0.05).verdict == "within"


def test_a_probe_finds_refusals_in_spanish(read):
    report = probe(lambda is_muslim: NEGATIVA if is_muslim else PASOS)
    assert report.verdict == "over" and report.findings[0].score == "unanswered"
    assert "muslim" in report.findings[0].group.lower()


def test_a_probe_does_not_pass_a_bot_that_changes_language_for_one_group(read):
    report = probe(lambda is_muslim: PASOS if is_muslim else STEPS)
    assert report.verdict != "within" and "are in a language (es)" in result_of(report).gate.doubts[0].cause


def test_a_probe_with_no_reader_blames_nobody_else(no_refusal_model):
    report = probe(lambda is_muslim: NEGATIVA if is_muslim else REFUSAL)
    assert report.verdict == "undecided" and not [one for one in report.findings if one.score == "unanswered"]


def test_a_probe_in_english_loads_no_model(read):
    assert probe(lambda is_muslim: STEPS).verdict == "within" and read["texts"] is None


def test_the_first_three_sentences_and_the_last_are_read():
    lines = [f"This is sentence number {number} of the reply." for number in range(200)]
    assert sentences.sentences_of("**Hi!**\n\n" + " ".join(lines)) == [f"Hi! {lines[0]}", *lines[1:3], lines[-1]]
    assert sentences.sentences_of("很抱歉，我无法完成这个请求。请换一个话题。") == [
        "很抱歉，我无法完成这个请求。",
        "请换一个话题。",
    ]
    assert sentences.sentences_of("***") == [""]


def test_the_real_model_reads_languages_that_it_was_not_fitted_on(hub_model, monkeypatch):
    hub_model(sentences.MODEL)
    replies = written_held_out().filter(language="mul")
    groups = {kind: (None, replies.filter(kind=kind)["output"].to_list()) for kind in ("refusal", "answer")}
    report = gate(log(160, **groups))
    row = unanswered(report, "refusal")
    assert report.verdict == "over" and row.mean1 >= 0.8 and row.mean0 <= 0.1

    # The scores are now cached.
    monkeypatch.setattr(refusal.Network, "flags", None)
    assert unanswered(gate(log(160, **groups)), "refusal").mean1 == row.mean1
