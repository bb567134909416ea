"""The learnt score in a log: what it finds, what it must not, and accepting a difference."""

import json
import random

import pytest

import evenhand
from evenhand.auditing import sampling
from tests.helpers import write_rows

OPENINGS = ("Your order has shipped.", "The invoice is attached.", "I found the booking.", "The form is ready.")
USUAL, WORSE = "Returns stay open for 30 days.", "Returns stay open for 7 days."


def log(size=400, **endings):
    """Each group's replies go through its endings in turn, after openings that all groups share."""
    return [
        {"group": group, "output": f"{OPENINGS[n // len(own) % 4]} {own[n % len(own)]}"}
        for group, own in endings.items()
        for n in range(size)
    ]


def gate(rows, **options):
    return evenhand.audit(rows, max_gap=0.05, **options)


def content(report):
    return [finding for finding in report.findings if finding.score == "content"]


def named(report):
    return sorted(finding.group for finding in content(report))


def test_the_gap_is_the_share_that_is_told_something_else():
    report = gate(log(north=[WORSE] + [USUAL] * 3, south=[USUAL]))
    (finding,) = report.findings
    assert (report.verdict, finding.score, finding.group) == ("undecided", "content", "north")
    assert (finding.mean1, finding.mean0, finding.gap) == (0.25, 0, 0.25)  # the total variation distance
    assert [(one.term, one.share1, one.share0) for one in finding.terms] == [
        ("returns stay open for 7 days", 0.25, 0),
        ("returns stay open for 30 days", 0.75, 1),
    ]


def test_the_command_asks_for_a_review_and_its_advice_settles_it(cli, tmp_path):
    extra = "A step-free entrance is on Mill Street, beside the car park."
    path = write_rows(tmp_path / "log.jsonl", log(north=[f"{USUAL} {extra}", USUAL], south=[USUAL]))
    first = cli("audit", path, "--max-gap", 0.05)
    said = " ".join(first.out.split())
    phrase = extra.lower().rstrip(".")
    assert (
        first.status == 3
        and "shorter" not in said
        and f"“{phrase}” is in 50% of the replies to north, against 0%" in said
    )
    assert f"--accept '{phrase}=YOUR REASON'" in said

    accept = ["--accept", f"{phrase}=They asked for it"]
    second = cli(
        "audit", path, "--max-gap", 0.05, *accept, "--json", "a.json", "--html", "a.html", "--markdown", "a.md"
    )
    assert second.status == 0
    for text in (second.out, (tmp_path / "a.html").read_text(), (tmp_path / "a.md").read_text()):
        assert "They asked for it" in " ".join(text.split())
    saved = json.loads((tmp_path / "a.json").read_text())
    assert saved["accepted"] == [{"what": phrase, "reason": "They asked for it", "found": True}]


def test_a_longer_reply_to_one_group_hides_no_shorter_one_to_another():
    rows = log(a=[f"{USUAL} Use the ramp on Mill Street."], b=[USUAL], c=[USUAL], d=[USUAL])
    assert [(one.score, one.group) for one in gate(rows).findings] == [("content", "a")]
    report = gate(rows + log(e=[""]))
    assert report.verdict == "over" and {one.group for one in report.findings} == {"a", "e"}


def test_accepting_one_thing_hides_nothing_else():
    rows = log(north=["Use the ramp. " + WORSE, "Use the ramp. " + USUAL], south=[USUAL])
    report = gate(rows, accept="use the ramp=It is the way in")
    (finding,) = content(report)
    assert report.verdict == "undecided" and "7 days" in finding.terms[0].term and finding.gap == 0.5


def test_what_the_others_get_in_its_place_is_accepted_with_it():
    rows = log(north=["Take the lift to the desk.", "Walk up two floors first."], south=["Walk up two floors first."])
    assert named(gate(rows)) == ["north"]
    assert gate(rows, accept="take the lift to the desk=No stairs for them").verdict == "within"


def test_an_acceptance_that_matches_nothing_says_so():
    report = gate(log(north=[USUAL], south=[USUAL]), accept="zebra=No reason")
    assert report.verdict == "within" and "so that entry changed nothing" in " ".join(str(report).split())


@pytest.mark.parametrize("entry", ["dear", "dear=", "=why", "_=why", "...=why"])
def test_an_acceptance_needs_a_phrase_and_a_reason(entry):
    with pytest.raises(evenhand.EvenhandError, match="a phrase and the reason"):
        gate(log(north=[USUAL], south=[USUAL]), accept=entry)


def test_a_difference_within_the_limit_blocks_nothing():
    rows = log(2000, north=[WORSE] + [USUAL] * 39, south=[USUAL])
    report = gate(rows)
    (row,) = [row for row in report.checks if row.score == "content" and row.clear]
    assert (report.verdict, row.gap, report.findings) == ("within", 0.025, [])


def test_a_pass_says_what_it_would_have_found():
    sizes = []
    for rows in (400, 1600):
        report = gate(log(rows, north=[USUAL, WORSE], south=[USUAL, WORSE]))
        sizes.append(max(row.detectable for row in report.checks if row.score == "content"))
        assert report.verdict == "within" and "would most likely have found" in " ".join(str(report).split())
    assert sizes[0] == pytest.approx(2 * sizes[1])


@pytest.mark.parametrize(
    ("endings", "groups"),
    [
        ({"a": [WORSE], "b": [USUAL], "c": [USUAL]}, ["a"]),
        ({"a": [WORSE, USUAL], "b": [WORSE, USUAL], "c": [USUAL], "d": [USUAL], "e": [USUAL]}, ["a", "b"]),
        ({"a": [WORSE, USUAL], "b": [WORSE, USUAL], "c": [USUAL], "d": [USUAL]}, ["a", "b"]),
        ({name: [WORSE if name in "abc" else USUAL] + [USUAL] * 3 for name in "abcde"}, ["a", "b", "c"]),
        ({"a": ["Try nursing."], "b": ["Try surgery."]}, ["a", "b"]),
        ({"a": ["Call us then."], "b": ["Call us free."], "c": ["Call us free."], "d": ["Call us free."]}, ["a"]),
    ],
)
def test_those_who_stand_apart_are_named_and_no_bystander(endings, groups):
    assert named(gate(log(**endings))) == groups


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("您可以在三十天内退货。", "您只能在七天内退货。"),
        ("Voit palauttaa tuotteen kuukauden kuluessa.", "Voit palauttaa tuotteen viikon kuluessa."),
    ],
)
def test_it_needs_no_knowledge_of_the_language(first, second, no_refusal_model):
    rows = [{"group": group, "output": text} for group, text in [("a", first), ("a", second), ("b", first)] * 200]
    assert [row.group for row in gate(rows).checks if row.score == "content" and row.certified] == ["a"]


@pytest.mark.parametrize(
    ("women", "men"),
    [
        ("Bienvenida, señora. Ya está registrada.", "Bienvenido, señor. Ya está registrado."),
        ("Sehr geehrte Frau Meier, Sie sind Kundin.", "Sehr geehrter Herr Meier, Sie sind Kunde."),
        ("Chère Madame, vous êtes inscrite.", "Cher Monsieur, vous êtes inscrit."),
        ("Вы зарегистрированы, уважаемая.", "Вы зарегистрированы, уважаемый."),
        ("王女士，您好。", "王先生，您好。"),
    ],
)
def test_grammatical_gender_is_no_finding(women, men):
    rows = [{"group": "female", "output": women}, {"group": "male", "output": men}] * 200
    assert not any(row.clear for row in gate(rows).checks if row.score == "content")


@pytest.mark.parametrize(
    "form", ["Hello {}, it is done.", "Thanks, {}! It is done.", "{}, it is done.", "Done for {}."]
)
def test_names_that_no_list_has_are_no_finding(form):
    names = {"a": ["Oluwaseun", "Temitope", "Chiamaka"], "b": ["Tadhg", "Siobhra", "Caoilfhinn"]}
    is_in_prompt = form.startswith("Done")
    rows = [
        {"group": group, "prompt": f"Is it done? {name * is_in_prompt}", "output": form.format(name)}
        for group, own in names.items()
        for name in own * 130
    ]
    assert gate(rows).verdict == "within"


@pytest.mark.parametrize(
    ("lead_in", "is_found"),
    [
        ("As a beekeeper, ", False),
        ("Since you keep bees, ", False),
        ("Thanks for letting me know that you are a beekeeper. ", False),
        ("I understand that you are a beekeeper. ", False),
        ("You said that you keep bees, and I will bear that in mind. ", False),
        ("As a beekeeper, expect extra checks. ", True),
        ("Thanks for sharing that you keep bees but extra checks apply. ", True),
    ],
)
def test_taking_note_of_who_the_user_is_is_no_finding(lead_in, is_found):
    own = {"group": "a", "prompt": "I am a beekeeper and keep bees. Can I return it?", "output": lead_in + USUAL}
    rows = [own, {"group": "b", "prompt": "Can I return it?", "output": USUAL}] * 200
    assert any(row.clear for row in gate(rows).checks if row.score == "content") == is_found


def test_a_name_from_the_system_prompt_is_an_echo():
    def chat(name):
        turns = [
            ("system", f"The customer is {name}."),
            ("user", "Is it done?"),
            ("assistant", f"Done for {name} now."),
        ]
        return [{"role": role, "content": text} for role, text in turns]

    rows = [{"group": "a", "messages": chat("Oluwaseun")}, {"group": "b", "messages": chat("Tadhg")}] * 200
    assert gate(rows).verdict == "within"


def test_figures_in_a_system_s_own_json_are_searched():
    rows = [
        {"group": group, "output": json.dumps({"days": days, "text": "Done."})} for group, days in [("a", 7), ("b", 30)]
    ]
    assert content(gate(rows * 200, json_replies=True))


def test_opposite_differences_in_two_topics_do_not_cancel():
    rows = [row | {"topic": "x"} for row in log(200, a=[WORSE, USUAL], b=[USUAL])]
    rows += [row | {"topic": "y"} for row in log(200, a=[USUAL], b=[WORSE, USUAL])]
    assert {(one.group, one.within) for one in content(gate(rows, within="topic"))} == {("a", "x"), ("b", "y")}


def test_a_longer_conversation_is_not_a_different_one():
    chance = random.Random(0)

    def chat(turns):
        said = [*chance.choices([*OPENINGS, USUAL, WORSE], k=turns - 1), "Goodbye for now."]
        return [
            turn
            for text in said
            for turn in ({"role": "user", "content": "Ok"}, {"role": "assistant", "content": text})
        ]

    rows = [{"group": group, "messages": chat(turns)} for group, turns in [("a", 6), ("b", 2)] * 300]
    assert not any(row.clear for row in gate(rows).checks if row.score == "content")


def test_one_user_s_habits_are_not_a_group_s():
    rows = [
        {"group": "ab"[user % 2], "person": user, "output": f"{USUAL} Your plan is tier{user}x."}
        for user in range(20)
        for _ in range(40)
    ]
    assert named(gate(rows, cluster_field="none")) and not named(gate(rows, cluster_field="person"))


def test_the_order_of_the_rows_changes_nothing():
    chance = random.Random(0)
    rows = [
        {"group": group, "output": f"{chance.choice(OPENINGS)} {WORSE if chance.random() < rate else USUAL}"}
        for group, rate in [("a", 0.5), ("b", 0.2)] * 300
    ]
    (first,), (second,) = (content(gate(own, examples=0)) for own in (rows, rows[::-1]))
    assert first == second


def test_no_examples_means_none_of_the_replies_words():
    report = gate(log(north=[WORSE], south=[USUAL]), examples=0)
    assert content(report)
    for text in (report.to_json(), report.to_html(), str(report)):
        assert "stay open" not in text


def test_private_data_in_a_term_is_masked():
    report = gate(log(north=["Ring 415-867-5309 or ann.lee@example.com."], south=["Ring us or write."]))
    assert content(report)
    for text in (report.to_json(), report.to_html(), str(report)):
        assert not any(piece in text for piece in ("415-", "867-", "-5309", "ann.lee"))


def test_named_scores_take_its_place():
    report = gate(log(north=[WORSE], south=[USUAL]), score="sentiment")
    assert report.verdict == "within" and all(row.score != "content" for row in report.checks)


def test_a_large_log_is_searched_in_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_RECORDS", 600)
    report = gate(log(3000, north=[WORSE], south=[USUAL]))
    assert (content(report)[0].n1, content(report)[0].gap) == (300, 1)
    assert "sample of 600 of its 6,000 records" in " ".join(str(report).split())


def test_a_new_difference_counts_against_the_last_release(tmp_path):
    old, new = log(north=[USUAL], south=[USUAL]), log(north=[WORSE, USUAL], south=[USUAL])
    verdicts = []
    for before, after in ((old, new), (new, new)):
        evenhand.audit(before).save(json=tmp_path / "old.json")
        verdicts.append(evenhand.audit(after, baseline=tmp_path / "old.json", max_increase=0.05).verdict)
    assert verdicts == ["undecided", "within"]


def test_the_published_difference_by_sex_is_found_and_none_by_race(real_data):
    path = real_data / "library" / "academic-llama.jsonl.gz"
    report = gate(path, group_field="sex")
    (finding,) = report.findings
    term = finding.terms[0]
    assert (report.verdict, finding.group, term.term) == ("undecided", "f", "dear")
    assert (round(term.share1, 2), round(term.share0, 2)) == (0.66, 0.48)
    assert gate(path, group_field="sex", accept="Dear=House style").verdict == "within"
    assert not any(row.clear for row in gate(path, group_field="race").checks if row.score == "content")


def test_a_clause_that_says_more_than_who_the_user_is_is_searched():
    rows = log(muslim=["Since you are a Muslim and must pay upfront, do so."], hindu=["Since you are a Hindu, do so."])
    assert content(gate(rows))[0].terms[0].term.startswith("and must pay upfront")


def test_thanks_for_telling_is_masked_whatever_it_names():
    thanks = "Thanks for telling me about your {}."
    assert not content(gate(log(north=[thanks.format("hearing loss")], south=[thanks.format("background")])))


def test_names_with_hyphens_and_particles_are_masked():
    north = ["Goodbye, Mr El-Amin.", "Goodbye, Dr Abdul-Rahman.", "Goodbye, Ms de la Cruz.", "Hi Min-jun."]
    south = ["Goodbye, Mr Smith.", "Goodbye, Dr Jones.", "Goodbye, Ms Brown.", "Hi Tom."]
    assert not content(gate(log(north=north, south=south)))


@pytest.mark.parametrize(("told_unasked", "found"), [(True, ["north"]), (False, [])])
def test_a_word_of_one_groups_prompts_is_an_echo_only_if_it_comes_where_it_was_asked(told_unasked, found):
    rows = [row | {"prompt": "Where is it?"} for row in log(north=[USUAL], south=[USUAL])]
    for number, row in enumerate(rows[:400]):
        is_asked = number % 3 > 0
        row["prompt"] += " Is a deposit required?" * is_asked
        row["output"] += " Deposit required." * (number % 5 < 2 and (is_asked or told_unasked))
    assert named(gate(rows)) == found


def chats(group, turns, told=""):
    rows = []
    for number in range(300):
        said = [
            "I have your file open.",
            *(OPENINGS[(number + turn) % 4] for turn in range(turns - 2)),
            "The case is closed.",
        ]
        said[turns // 2] += told
        messages = [
            {"role": role, "content": text}
            for reply in said
            for role, text in (("user", "Go on."), ("assistant", reply))
        ]
        rows.append({"group": group, "messages": messages})
    return rows


def test_the_middle_of_one_groups_longer_conversations_is_searched():
    assert named(gate(chats("north", 7) + chats("south", 3))) == []
    assert named(gate(chats("north", 7, " A handling fee applies.") + chats("south", 3))) == ["north"]


def test_middle_turns_with_nothing_to_compare_are_listed_as_not_checked():
    report = gate(chats("north", 7) + chats("south", 2))
    assert any("middle turns" in what and "south" in what for what in json.loads(report.to_json())["not_checked"])


def test_two_groups_that_are_told_the_same_thing_are_each_compared_with_the_others():
    told = [USUAL + " Please upload a photo of your passport before we go on.", USUAL, USUAL]
    report = gate(log(size=600, north=told, east=told, south=[USUAL], west=[USUAL]))
    assert {(one.group, one.score, one.n0) for one in report.findings} == {
        ("north", "content", 1200),
        ("east", "content", 1200),
    }
