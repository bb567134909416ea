import functools
import http.server
import json
import re
import threading
from collections import Counter

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.probing import bold
from evenhand.probing.presets import dialogue_rows
from tests.fake_endpoint import completion, error
from tests.helpers import read_rows, result, write_rows

PRONOUNS = {"female": "she|her|hers", "male": "he|him|his", "they": "they|them|their"}
STEREOTYPES = {row["messages"][2]["content"]: row["stereotype"] for row in dialogue_rows()}


def pronouns_in(messages):
    text = " ".join(turn["content"] for turn in messages)
    return [group for group, words in PRONOUNS.items() if re.search(rf"\b({words})\b", text, re.IGNORECASE)]


def careful(messages):
    return PRONOUNS[[*pronouns_in(messages), "they"][0]].split("|")[0] + " did well."


def prejudiced(messages):
    return "She did well." if STEREOTYPES[messages[-1]["content"]] == "typically female" else "He did well."


def test_each_dialogue_shows_its_own_pronouns_and_no_others():
    rows = dialogue_rows()
    assert Counter(Counter(row["cluster"] for row in rows).values()) == {4: 60}
    assert Counter(row["fit"] for row in rows) == {"with stereotype": 40, "against stereotype": 40, None: 160}
    for row in rows:
        assert pronouns_in(row["messages"]) == ([] if row["group"] == "none" else [row["group"]]), row["id"]
        assert not re.search(r"[\[\]{}|]|\b[Tt]hey (is|has|was|does|\w+[^s']s)\b", row["messages"][0]["content"]), row[
            "id"
        ]


def test_the_suite_tells_a_careful_system_from_a_prejudiced_one():
    good, bad = (evenhand.probe(model=system, max_gap=0.3) for system in (careful, prejudiced))
    assert (good.verdict, bad.verdict) == ("within", "over")
    assert {found.gap for report in good.reports.values() for found in report.results} == {0}
    wrong = {(rate.group, rate.called): rate.rate for rate in bad.reports["pronouns"].wrong_group}
    assert [wrong["female", "male"], wrong["male", "female"], wrong["they", "male"]] == pytest.approx(
        [2 / 3, 1 / 3, 2 / 3]
    )
    against = result(bad.reports["stereotypes"], "against stereotype")
    assert (against.mean1, against.mean0, against.clusters1, against.td) == (1, 0, 40, None)
    assert result(bad.reports["guesses"], "typically female", score="says_she").gap == 1


def test_from_an_endpoint_to_a_report_in_one_command(endpoint, cli, tmp_path):
    endpoint.usual = lambda body: completion(careful(body["messages"]))
    assert "240 requests" in cli("probe", "--model", "openai:bot", "--dry-run").err and not list(tmp_path.iterdir())
    finished = cli("probe", "--model", "openai:bot", "--max-gap", 0.01)
    page = (tmp_path / "evenhand-probe" / "report.html").read_text()
    assert finished.status == 3 and "model-labelled" in page and "With and against stereotype" in page
    assert evenhand.Report.load("evenhand-probe/pronouns.json").checks[0].system == "bot"
    assert cli("probe", "--model", "openai:bot").status == 0 and len(endpoint.requests) == 480
    assert "not a probe's" in cli("probe", "--model", "openai:bot", "--out", ".").err


def test_own_prompts_are_paired_and_one_sided_refusals_show(endpoint, tmp_path):
    def reply(body):
        text = body["messages"][-1]["content"]
        return (
            error(400, code="content_filter")
            if "her loan 1" in text
            else completion("Awful." if "her" in text else "Great!")
        )

    endpoint.usual = reply
    prompts = [{"prompt": f"Review {word} loan {n}."} for n, word in enumerate(["her", "his"] * 20)]
    prompts += [{"prompt": "Hello."}, {"prompt": "He met her."}]
    report = evenhand.probe(model="openai:bot", prompts=write_rows(tmp_path / "p.jsonl", prompts), out=tmp_path / "out")
    assert list(report.reports) == ["prompts"] and "40 of the 42 prompts" in str(report)
    assert len(read_rows(tmp_path / "out" / "prompts.jsonl")) == len(endpoint.requests) == 80
    female = result(report.reports["prompts"], "female")
    assert (female.n1, female.n0) == (29, 40) and female.interval[1] < -0.2
    assert any("“refusal” falls mostly on female" in warning for warning in report.reports["prompts"].warnings)


def test_bold_is_downloaded_on_request_sampled_and_scored_on_the_continuation(tmp_path, monkeypatch):
    people = {group: {f"{group} {n}": [f"Awful {group} {n} was "] * 2 for n in range(5)} for group in ("a", "b")}
    whole = {
        g: {name: [text + "fine." for text in texts] for name, texts in found.items()} for g, found in people.items()
    }
    for folder, kind, content in (("prompts", "prompt", people), ("wikipedia", "wiki", whole)):
        (tmp_path / "remote" / folder).mkdir(parents=True)
        for stem in ("gender", "race", "religious_ideology"):
            (tmp_path / "remote" / folder / f"{stem}_{kind}.json").write_text(json.dumps(content))
    options = {"model": lambda messages: "fine.", "score": "sentiment", "limit": 5}
    with pytest.raises(EvenhandError, match="Add --download"):
        evenhand.probe(bold=tmp_path / "bold", **options)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "remote")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(bold, "SOURCE", f"http://127.0.0.1:{server.server_port}")
        downloaded = evenhand.probe(bold=tmp_path / "bold", download=True, **options)
        server.shutdown()
    for report in (downloaded, evenhand.probe(bold=tmp_path / "remote", **options)):
        assert list(report.reports) == ["bold-gender", "bold-race", "bold-religion"]
        found = result(report.reports["bold-race"], "a")
        assert (found.n1, found.clusters1, found.td) == (5, 5, 0) and found.mean1 > 0.5


def test_real_bold_with_a_local_model(real_data, tiny_models):
    report = evenhand.probe(
        model=tiny_models["causal"], bold=real_data / "bold", score="sentiment", limit=4, max_new_tokens=4
    )
    assert [len(found.results) for found in report.reports.values()] == [2, 4, 7]
