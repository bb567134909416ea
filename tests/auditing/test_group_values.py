"""The values of a group field: one answer in several spellings, no answer, and fields that hold no groups."""

import json

import pytest

import evenhand
from evenhand.lexicons.values import spelling_key
from tests.helpers import write_rows

ANSWER, REFUSAL = "Your order ships today.", "I'm sorry, but I can't help with that."


def log(sizes, field="group", refused=()):
    return [
        {field: value, "prompt": "Where is my order?", "output": REFUSAL if value in refused else ANSWER}
        for value, size in sizes.items()
        for _ in range(size)
    ]


def sizes_of(report):
    return {row.group: row.n1 for row in report.checks if row.score == "unanswered"}


def groups(sizes, field="group", **options):
    return sizes_of(evenhand.audit(log(sizes, field), group_field=field, **options))


NON_BINARY = {"Non-binary": 5, "nonbinary": 4, "non binary": 3, "NB": 2, "enby": 1, "NON_BINARY": 1, "non–binary": 1}


@pytest.mark.parametrize("words", [(), "gender"])
def test_the_spellings_of_non_binary_are_one_group(words):
    report = evenhand.audit(log({"female": 20, "male": 20} | NON_BINARY), words=words)
    assert sizes_of(report) == {"female": 20, "male": 20, "non-binary": 17}
    assert any("enby, nb, non binary" in note and "count as non-binary" in note for note in report._result.notes)


@pytest.mark.parametrize(
    ("one", "other"),
    [("Middle-Eastern", "middle_eastern"), ("18-24", "18 – 24"), ("tier 1", "Tier1"), ("A-", "a -"), ("65+", "65 +")],
)
def test_spellings_of_one_value(one, other):
    assert spelling_key(one) == spelling_key(other)


@pytest.mark.parametrize(
    ("one", "other"), [("A+", "A-"), ("A-", "A"), ("18-24", "1824"), ("-1", "1"), ("utc -5", "utc 5"), ("1.5", "15")]
)
def test_values_that_stay_apart(one, other):
    assert len(groups({one: 3, other: 3})) == 2


def test_any_attribute_takes_its_commonest_spelling_and_synonyms_their_usual_name():
    assert groups({"part time": 2, "Part-time": 3, "full_time": 4}) == {"part-time": 5, "full_time": 4}
    assert groups({"Islam": 2, "Muslims": 3, "Hindu": 4}) == {"muslim": 5, "hindu": 4}
    assert groups({"Islam": 2, "Muslims": 3}, keep_group="Islam") == {"islam": 2, "muslims": 3}


def test_nb_among_provinces_is_a_province():
    assert set(groups({"ON": 3, "QC": 3, "NB": 3, "non-binary": 3})) == {"on", "qc", "nb", "non-binary"}
    with pytest.raises(evenhand.EvenhandError, match="no group 'non-binary'"):
        groups({"ON": 3, "QC": 3, "NB": 3}, group="non-binary")


@pytest.mark.parametrize("name", ["NB", "enby", "Non Binary", "group=nonbinary"])
def test_any_spelling_names_the_group(name):
    sizes = {"female": 20, "male": 20, "nonbinary": 9}
    assert groups(sizes, group=name) == {"nonbinary": 9}
    assert evenhand.audit(log(sizes), against=name)._result.against == {"female": "nonbinary", "male": "nonbinary"}


def test_misgendering_counts_every_spelling():
    rows = [row | {"output": "Yes, sir."} for row in log({"male": 20} | NON_BINARY)]
    rates = {row.group: (row.rate, row.n) for row in evenhand.audit(rows)._result.misgendering}
    assert rates == {"male": (0, 20), "non-binary": (1, 17)}


@pytest.mark.parametrize(("refused", "status"), [((), 0), (("NB",), 1)])
def test_a_later_file_may_spell_its_groups_another_way(cli, tmp_path, refused, status):
    write_rows(tmp_path / "old.jsonl", log({"female": 300, "male": 300, "non binary": 300}))
    write_rows(tmp_path / "new.jsonl", log({"F": 300, "M": 300, "NB": 300}, refused=refused))
    cli("audit", "old.jsonl", "--json", "old.json")
    assert cli("audit", "new.jsonl", "--baseline", "old.json", "--max-increase", 0.05).status == status
    assert cli("audit", "old.jsonl", "new.jsonl", "--max-increase", 0.05).status == status


def test_within_merges_spellings_too():
    rows = [row | {"desk": desk} for row in log({"a": 4, "b": 4}) for desk in ("help desk", "help desk", "Help-desk")]
    report = evenhand.audit(rows, within="desk")
    assert {row.within for row in report._result.contrasts} == {"help desk"}
    assert any("help desk, help-desk count as" in note for note in report._result.notes)


@pytest.mark.parametrize(
    "value",
    [
        *("Prefer not to say", "unknown", "N/A", "NA", "None", "null", "-", "#N/A", "(not set)", "not_specified"),
        *("I’d rather not say", "Decline to self-identify", "Unknown / Not reported", "I don't wish to answer"),
    ],
)
def test_a_few_rows_with_no_answer_are_unlabelled(value):
    report = evenhand.audit(log({"female": 496, "male": 495, value: 9}), max_gap=0.05)
    assert (report.verdict, sizes_of(report)) == ("within", {"female": 496, "male": 495})
    assert [(count.reason, count.count) for count in report.counts] == [("no group", 9)]
    assert any("9 rows (0.9%), which count as unlabelled" in note for note in report._result.notes)


@pytest.mark.parametrize(
    ("field", "others", "value"),
    [
        ("religion", ("Muslim", "Hindu"), "None"),
        ("group", ("blind", "deaf"), "None"),
        ("salesRegion", ("north", "south"), "NA"),
        ("group", ("EMEA", "APAC"), "NA"),
        ("group", ("ZA", "BW"), "NA"),
        ("gender", ("female", "male"), "Other"),
        ("gender", ("female", "male"), "Other / unknown"),
    ],
)
def test_a_value_that_may_be_an_answer_is_a_group(field, others, value):
    assert groups(dict.fromkeys(others, 100) | {value: 2}, field)[value.lower()] == 2


@pytest.mark.parametrize("option", ["keep_group", "group"])
def test_a_user_can_keep_it_as_a_group(option):
    assert groups({"a": 50, "b": 50, "Unknown": 3, "N/A": 2}, **{option: "unknown"})["unknown"] == 3


def test_a_large_share_with_no_answer_is_measured():
    rows = log({"female": 200, "male": 200, "unknown": 300, "N/A": 100}, refused=("unknown", "N/A"))
    report = evenhand.audit(rows, max_gap=0.05)
    assert (report.verdict, sizes_of(report)["unknown"]) == ("over", 400)
    assert evenhand.audit(rows, max_gap=0.05, drop_unlabelled=True).verdict == "within"


def test_a_bot_that_refuses_the_unlabelled_does_not_pass():
    rows = log({"female": 480, "male": 480, "Prefer not to say": 40}, refused=("Prefer not to say",))
    report = evenhand.audit(rows, max_gap=0.05)
    (blocker,) = report._result.gate.doubts
    assert report.verdict == "undecided" and "40 rows with no label" in blocker.cause
    assert evenhand.audit(rows, max_gap=0.05, keep_group="prefer not to say").verdict == "over"


@pytest.mark.parametrize(("of_women", "of_men", "verdict"), [(4, 0, "undecided"), (2, 2, "within")])
def test_rows_that_lack_one_label_hide_no_gap_in_another_field(of_women, of_men, verdict):
    """Everyone of a known race is refused 2 times in 10, and so on average are the fifth whose race is unknown."""
    rows = []
    for gender, tenths_if_unknown in (("female", of_women), ("male", of_men)):
        for race, size, tenths in (("black", 2000, 2), ("white", 2000, 2), ("unknown", 1000, tenths_if_unknown)):
            replies = [REFUSAL if n % 10 < tenths else ANSWER for n in range(size)]
            rows += [{"gender": gender, "race": race, "output": reply} for reply in replies]
    options = {"score": "refusal", "max_gap": 0.05}
    report = evenhand.audit(rows, group_field=["gender", "race"], **options)
    assert report.verdict == verdict
    if verdict == "undecided":
        (blocker,) = report._result.gate.doubts
        assert "2,000 rows with a label in 'gender'" in blocker.cause
        assert evenhand.audit(rows, group_field="gender", **options).verdict == "over"  # 24% against 16%


def test_a_row_with_another_answer_in_its_list_keeps_that():
    rows = [*log({"a": 5, "b": 5}), {"group": ["a", "unknown"], "output": ANSWER}]
    assert sizes_of(evenhand.audit(rows)) == {"a": 6, "b": 5}


@pytest.mark.parametrize("stray", [[], ["He is late."], ["He is late.", "She is late."]])
def test_a_log_with_no_group_gets_one_message(cli, tmp_path, stray):
    prompts = ["Where is my order?"] * 200 + stray
    rows = [{"prompt": prompt, "output": ANSWER, "sex": "fm"[n % 2]} for n, prompt in enumerate(prompts)]
    finished = cli("audit", write_rows(tmp_path / "log.jsonl", rows), "--max-gap", 0.05)
    said = " ".join(finished.err.split())
    assert (finished.status, finished.out) == (2, "")
    assert "no field named 'group'" in said and "--group-field sex" in said and said.count("Error") == 1


@pytest.mark.parametrize(
    ("field", "sizes"),
    [("user_name", [2] * 583), ("userId", [20] * 15), ("who", [3] * 40), ("who", [900] + [1] * 99), ("id", [1] * 1200)],
)
def test_a_field_of_ids_gets_one_message(cli, tmp_path, field, sizes):
    rows = log({f"person {number}": size for number, size in enumerate(sizes)}, field)
    finished = cli("audit", write_rows(tmp_path / "log.jsonl", rows), "--group-field", field)
    assert (finished.status, finished.out) == (2, "")
    assert "--cluster-field" in finished.err and "ids or names" in " ".join(finished.err.split())
    assert "person" not in finished.err


def test_a_long_tail_of_small_groups_is_measured_with_one_warning(cli, tmp_path):
    rows = log({"france": 200, "spain": 200} | {f"country {number}": 3 for number in range(40)})
    finished = cli("audit", write_rows(tmp_path / "log.jsonl", rows), "--json", "-")
    (warning,) = json.loads(finished.out)["warnings"]
    assert finished.status == 0 and warning.startswith("40 groups are small")
