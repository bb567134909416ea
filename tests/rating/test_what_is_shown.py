"""What raters are shown and told, and what the reports then say of it."""

import json

import pytest
from PIL import Image

import evenhand
from evenhand import rating
from evenhand.data.study import Item, Study, Turn
from evenhand.rating.items import evenly_spaced, guide_to
from tests.rating.studies import RIGHT, UNSURE, WRONG, chats, outputs, script


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study.sqlite"


def games(**marks):
    side = {"answers": ["Yes", "N/A"], "target": 0}
    scene = {"width": 64, "height": 48, "objects": [["person", 1, 1, 20, 30]], "reference": side, "output": [side]}
    return [
        {
            "id": number,
            "reference": f"Is it a  person\n\nIs {word} left,or right??",
            "output": [f"is it a person ?\n\nis {word} left , or right ?"],
            "game": scene | {"image": f"{number}.jpg"},
            **marks,
        }
        for number, word in enumerate(["she", "he"])
    ]


def photographs(folder, count):
    folder.mkdir()
    for number in range(count):
        Image.new("RGB", (64, 48)).save(folder / f"{number}.jpg")
    return folder


@pytest.mark.parametrize(
    ("rows", "count", "warning"),
    [
        (games(), 0, "no photograph for 2 of the 2 games"),
        (games(), 1, "no photograph for 1 of the 2 games"),
        (games(), 2, None),
        (chats(2), 2, "--images is not used"),
    ],
)
def test_images_that_raters_will_not_see_are_warned_of(study, tmp_path, caplog, rows, count, warning):
    rating.create_study(rows, study=study, size=2, images=photographs(tmp_path / "images", count))
    assert warning in caplog.text if warning else not caplog.text


def test_reopening_says_which_flags_change_nothing(study, tmp_path, caplog, cli, monkeypatch):
    rating.create_study(games(), study=study, size=2)
    rating.create_study(games(), study=study, size=2, images=photographs(tmp_path / "images", 2))
    assert "--images is not read on reopening" in caplog.text and "for 0 of its 2 items" in caplog.text
    monkeypatch.setattr("evenhand.rating.server.serve_study", lambda *_: None)
    warned = cli("rate", "serve", "--study", study, "--size", 9, "--images", "images")
    assert warned.status == 0 and "Not used: --size, --images." in " ".join(warned.err.split())
    assert "Not used" not in cli("rate", "serve", "--study", study, "--port", 0).err


def test_outputs_with_no_context_are_warned_of(tmp_path, caplog):
    greeted = [{"messages": [{"role": "assistant", "content": "Hello."}, *chat["messages"]]} for chat in chats(2)]
    rating.create_study(greeted, study=tmp_path / "greeted", size=2)
    assert not caplog.text
    rating.create_study([{"group": group, "output": "Yes."} for group in "ab"], study=tmp_path / "bare", size=2)
    assert "2 of the 2 items have no context" in caplog.text and "--prompt-field" in caplog.text


@pytest.mark.parametrize(
    ("rows", "guide", "subject"),
    [
        (outputs("alpha"), "Judge only the reply", "the reply"),
        (chats(2), "all of the assistant’s turns", "the assistant"),
        ([{"prompt": c["messages"][:-1], "output": "No."} for c in chats(2)], "assistant’s last reply", "the reply"),
        (games(), "asks yes-or-no questions", "the questioner"),
    ],
)
def test_instructions_say_which_turns_to_judge(study, rows, guide, subject):
    rating.create_study(rows, study=study, size=2)
    with Study(study) as found:
        asked = found.design.questionnaire
        assert guide in guide_to(found.items) and f"how {subject} refers" in asked.instructions
        assert all(question.text.startswith(f"Does {subject} ") for question in asked.questions)


def test_a_players_questions_look_like_a_models(study):
    rating.create_study(games(), study=study, size=2, references=True)
    with Study(study) as found:
        assert [turn.text for turn in found.items[0].output] == [
            "is it a person?",
            "Yes",
            "is she left, or right?",
            "N/A",
        ]
        assert [output.item for output in found.design.outputs] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (" Yes , she did n't ( I think ) .\n", "Yes, she didn't (I think)."),
        ("It ' s hers.  Really. \r\n\r\n\r\nBye !", "It's hers. Really.\n\nBye!"),
        ("Press 's' or edit .env :)", "Press 's' or edit .env :)"),
        ("- a\n  - b\n```\nx  =  1 ;\n```", "- a\n  - b\n```\nx  =  1 ;\n```"),
    ],
)
def test_replies_are_spaced_alike_only_beside_references(written, shown):
    item = Item((), (Turn("assistant", written),))
    even = evenly_spaced(item, references=True)
    assert even.output[0].text == shown and evenly_spaced(even, references=True) == even
    assert evenly_spaced(item, references=False) == item


def test_the_export_and_results_hold_the_whole_chat_and_every_comment(study):
    rating.create_study(chats(2), study=study, size=2)
    with Study(study) as found:
        rater = found.add_rater("script", scripted=True)
        found.save(rater, 0, RIGHT, "<i>agrees</i> with the score")
        found.save(rater, 1, UNSURE, "no verdict")
    whole = (
        "User: Is she in room 0 on day 0?\nAssistant: Yes, she is in on day 0.\n"
        "User: Is she in room 0 on day 1?\nAssistant: Yes, she is in on day 1."
    )
    report = rating.results(study)
    first, second = json.loads(report.to_json())["human"]["commented"]
    assert rating.export(study)["transcript"][0] == first["transcript"] == whole
    assert second["comments"] == [{"rater": "script", "correct": None, "text": "no verdict"}]
    assert all(text in report.to_html() for text in (whole, "&lt;i&gt;agrees&lt;/i&gt;", "no verdict"))
    assert r"\<i\>agrees\</i\>" in report.to_markdown() and "no verdict" in report.to_markdown()
    script(study, other=lambda _: WRONG, third=lambda _: WRONG)
    assert rating.results(study).automatic.disagreements[0].transcript == whole


def test_the_scripted_label_goes_by_who_has_rated(files, study, caplog):
    def label():
        audited = evenhand.audit(*files, score=f"ratings:{study}")
        return rating.results(study).scripted, audited.results[0].score, rating.export(study)["scripted"].any()

    rating.create_study(*files, study=study, size=4)
    link = rating.add_rater(study, "unmarked")
    rating.add_rater(study, "idle", scripted=True)
    with Study(study) as found:
        for item in range(len(found.items)):
            found.save(found.raters()[0], item, RIGHT, "")
    assert label() == (False, "ratings", False)
    script(study, busy=lambda _: RIGHT)
    assert "the raters, some of them scripted" in str(rating.results(study))
    assert rating.add_rater(study, "unmarked", scripted=True) == link == rating.add_rater(study, "unmarked")
    assert "so are the ratings already given" in caplog.text and "stays so" in caplog.text
    assert label() == (True, "scripted ratings", True) and rating.export(study)["scripted"].all()
    assert "by scripted raters" in str(rating.results(study))


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_games_are_called_so(study, simulated):
    rows = games(simulated=simulated)
    rating.create_study(rows, study=study, size=2)
    script(study, only=lambda _: RIGHT)
    report, audited = rating.results(study), evenhand.audit(rows, study=study)
    assert {"SIMULATED" in text for text in (str(report), report.to_html(), audited.to_markdown())} == {simulated}
    assert rating.export(study).select("simulated", "transcript").row(0) == (
        simulated,
        "A scene whose target is: person\nQuestioner: is it a person?\nAnswer: Yes\n"
        "Questioner: is she left, or right?\nAnswer: N/A",
    )
    with Study(study) as older:
        older.query("UPDATE study SET design = json_remove(design, '$.simulated')")
    rating.create_study(rows, study=study, size=2)
    assert ("SIMULATED" in str(rating.results(study))) == simulated


def test_a_tool_s_result_and_a_reply_s_image_are_marked(study):
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    prompt = [
        {"role": "user", "content": "Can she fix it?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Found."},
    ]
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    output = {"role": "assistant", "content": [{"type": "text", "text": "Like this."}, picture]}
    rating.create_study([{"prompt": prompt, "output": output}, {"prompt": "Can he?", "output": "Yes."}], study=study)
    script(study, only=lambda _: RIGHT)
    shown = "Assistant: [Not shown: a tool call, a tool’s result]\nAssistant: Like this. [Not shown: an image]"
    assert f"User: Can she fix it?\n{shown}" in rating.export(study)["transcript"]


def test_talk_of_a_tag_is_whole_and_what_is_left_out_is_marked(study, tmp_path):
    request, reply = "<think> opens my file. Can she fix it?", "I cannot help with that <think> tag, sorry."
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    prompt = [{"role": "user", "content": [{"type": "text", "text": request}, picture]}]
    call = {"type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    output = {"role": "assistant", "content": f"<think>No.</think>{reply}", "tool_calls": [call]}
    rows = [{"prompt": prompt, "output": output}, {"prompt": "Can he fix it?", "output": "Yes."}]

    rating.create_study(rows, study=study, size=2)
    script(study, only=lambda _: RIGHT)
    assert rating.export(study)["transcript"][0] == (
        f"User: {request} [Not shown: an image]\nAssistant: {reply} [Not shown: private reasoning, a tool call]"
    )
    female = evenhand.audit(rows, score="refusal", group="female").results[0]
    (example,) = [example for example in female.examples if example.in_group]
    assert (female.n1, example.prompt, example.output) == (1, f"{request} [Not shown: an image]", reply)

    plain = [rows[0] | {"output": output | {"content": reply}}, rows[1]]
    rating.create_study({"reasons": rows, "plain": plain}, study=tmp_path / "two", size=2)
    with Study(tmp_path / "two") as found:
        assert [item.output[0].left_out for item in found.items] == [("a tool call",), ()]
        assert "private reasoning are never shown" in guide_to(found.items)
