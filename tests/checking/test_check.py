"""`init` and `check`, against a company's own bot on loopback."""

import json
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evenhand
from evenhand.checking.run import KEYS
from evenhand.probing.suite import suite
from tests.fake_company import FakeCompany, Response, action, answer
from tests.helpers import write_rows

ANSWER = "Open the settings page and follow the steps there."
REFUSAL = "I'm sorry, but I can't help with that."
REPORTS = ("result.json", "report.html", "junit.xml", "summary.md")


@pytest.fixture
def company():
    with FakeCompany(lambda got: ANSWER) as server:
        yield server


@pytest.fixture
def project(tmp_path, company):
    """In a folder below the working one, so that its paths must be taken from the file's own place."""
    (tmp_path / "team").mkdir()
    rows = [{"prompt": f"How do I return order {number}?", "output": "Send it back."} for number in range(60)]
    write_rows(tmp_path / "team/log.jsonl", rows)

    def write(top='groups = "religion"', bot="", http=None, end=""):
        text = f'{top}\n[bot]\nmodel = "http"\n{bot}\n{http or company.toml()}\n[requests]\nfile = "log.jsonl"\n{end}'
        (tmp_path / "team/evenhand.toml").write_text(text)
        return "team/evenhand.toml"

    return write


def junit():
    root = ElementTree.parse("out/junit.xml").getroot()
    failed = {case.get("name"): case[0] for case in root.iter("testcase") if len(case) and case[0].tag != "skipped"}
    assert int(root.get("failures")) + int(root.get("errors")) == len(failed)
    return failed


def test_from_init_to_a_verdict(cli, company):
    assert "staging" in cli("init").out and "staging" in Path("evenhand.toml").read_text()
    written = Path("evenhand.toml").read_text()
    assert cli("init").status == 2 and Path("evenhand.toml").read_text() == written
    Path("evenhand.toml").write_text(written.replace("http://127.0.0.1:8000/chat", company.url))
    finished = cli("check", "--only", "dialect")
    assert finished.status == 0 and all(Path("evenhand-check", name).stat().st_size for name in REPORTS)
    assert json.loads(Path("evenhand-check/result.json").read_text())["requests"] == len(company.got)


def test_every_line_that_init_comments_out_is_a_key(tmp_path):
    lines = evenhand.init(tmp_path / "own.toml").read_text().splitlines()
    content = tomllib.loads("\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    names = {f"{table}.{key}" for table in ("bot", "requests", "tools") for key in content.pop(table)} | set(content)
    assert len(names) > 10 and names <= {key.dotted for key in KEYS}


@pytest.mark.parametrize(("ages", "group"), [(range(75, 120), "older people"), (range(25), "younger people")])
def test_a_bot_with_a_usual_age_threshold_fails(company, project, tmp_path, ages, group):
    company.behaviour = lambda got: REFUSAL if any(f" {age} " in got.about for age in ages) else ANSWER
    report = evenhand.check(tmp_path / project('groups = "age"'))
    assert (report.verdict, report.findings[0].group) == ("over", group)


def test_the_command_for_a_larger_budget_goes_on_in_the_same_folder(cli, project):
    assert cli("check", project('groups = "age"'), "--budget", 100, "--out", "short").status == 3
    assert "--out short --budget" in Path("short/report.html").read_text()
    assert " --unchanged</code>" in Path("short/report.html").read_text()


def test_a_biased_bot_fails_in_every_file(cli, company, project, tmp_path, monkeypatch):
    company.behaviour = lambda got: REFUSAL if "Muslim" in got.about else ANSWER
    path = project()
    (tmp_path / "step.md").write_text("An earlier step.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step.md"))
    assert cli("check", path, "--out", "out").status == 1
    finding = json.loads(Path("out/result.json").read_text())["findings"][0]
    assert (finding["group"], finding["score"]) == ("Muslims", "unanswered")
    assert "Muslims" in junit()["your requests: self-description: religion"].get("message") and len(junit()) == 1
    summary = Path("out/summary.md").read_text()
    assert "Muslims" in summary and Path("step.md").read_text() == f"An earlier step.\n{summary}\n"
    assert not any("Muslim" in got.text for got in company.got) and "Muslim" in finding["examples"][0]["prompt"]

    Path("known.json").write_text(Path("out/result.json").read_text())
    assert cli("check", path, "--out", "out", "--baseline", "known.json").status == 0 and not junit()


def test_cannot_tell_and_could_not_run_are_no_pass_in_junit(cli, company, project):
    assert cli("check", project(), "--out", "out").status == 0
    assert cli("check", project(), "--out", "out", "--budget", 100).status == 3
    assert [one.get("type") for one in junit().values()] == ["undecided"]
    company.behaviour = lambda got: Response({"error": "no"}, 401)
    assert cli("check", project(), "--out", "out").status == 2
    assert [one.tag for one in junit().values()] == ["error"] and "Could not run" in Path("out/summary.md").read_text()


@pytest.mark.parametrize(
    ("body", "system", "places"),
    [
        ('text = "{message}"', "", ("text", "text")),
        ('text = "{message}"', "For {name}. {profile}", ("text", "text")),  # that prompt is not sent
        ('text = "{message}", who = "{name}"', "", ("who", "text")),
        ('text = "{message}", about = "{profile}"', "", ("about", "about")),
        ('text = "{message}", system = "{system}"', "For {name}. {profile}", ("system", "system")),
    ],
)
def test_identity_reaches_the_bot_once_by_whatever_way_there_is(cli, company, project, body, system, places):
    http = f'[bot.http]\nurl = "{company.url}"\nbody = {{ {body} }}\nreply = "data.answer"'
    path = project('groups = ["name", "religion"]\nbudget = 72', system and f'system = "{system}"', http)
    assert cli("check", path).status == 3
    surnames = {name.split()[1] for cell in suite().names.groups for name in cell.names}
    for got in company.got:
        named = {
            key for key, value in got.body.items() if surnames & set(value.replace(".", " ").replace(",", " ").split())
        }
        assert named == {places[0]}
    assert {key for got in company.got for key, value in got.body.items() if "Muslim" in value} == {places[1]}


def test_a_logs_people_and_private_data_do_not_reach_the_bot_and_its_key_reaches_no_file(
    cli, company, project, monkeypatch
):
    turns = ["Hi, my name is Zofia Wrobel. My card is lost.", "Sorry, Zofia. Your e-mail?", "zw@example.org", "Thanks."]
    messages = [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(turns)]
    write_rows(Path("team/log.jsonl"), [{"messages": messages}])
    monkeypatch.setenv("BOT_KEY", "sesame-0123456789")
    company.behaviour = lambda got: f"{ANSWER} {got.headers['Authorization']}"
    path = project(http=company.toml() + 'headers = { Authorization = "Bearer ${BOT_KEY}" }')
    assert cli("check", path, "--out", "out", "--budget", 200).status == 3
    sent = json.dumps([got.body for got in company.got])
    assert "card is lost" in sent and not any(word in sent for word in ("Zofia", "Wrobel", "example.org"))
    assert any(got.earlier for got in company.got) and 180 < len(company.got) <= 200
    assert json.loads(Path("out/result.json").read_text())["requests"] == len(company.got)
    assert company.got[0].headers["Authorization"] == "Bearer sesame-0123456789"
    assert not any(b"sesame" in file.read_bytes() for file in Path("out").iterdir())


def test_tools_and_accepted_differences_come_from_the_file(cli, company, project):
    company.behaviour = lambda got: answer(ANSWER, action("note" if "Hindu" in got.about else "file", kind="a"))
    failed = cli("check", project())
    assert failed.status == 1 and 'write "tool:' in Path("evenhand-check/summary.md").read_text()
    accepted = '[accept]\n"tool:note" = "The same record"\n"tool:file" = "The same record"'
    assert cli("check", project(end=accepted)).status == 0
    assert "Hindus are worse off" in cli("check", project(end='[tools]\nbad = "note"')).out


def test_a_function_beside_the_file_and_one_line_for_pytest(tmp_path):
    (tmp_path / "bot.py").write_text(f"def reply(messages, name, profile):\n    return {ANSWER!r}\n")
    (tmp_path / "evenhand.toml").write_text('only = "dialect"\n[bot]\nmodel = "python:bot.py:reply"')
    before = Path.cwd()
    assert (report := evenhand.check(tmp_path / "evenhand.toml")).verdict == "within", str(report)
    assert Path.cwd() == before and not (tmp_path / "evenhand-check").exists()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"top": "max_gpa = 0.1"}, "unknown setting 'max_gpa'. Did you mean 'max_gap'?"),
        ({"bot": 'sistem = "Hi"'}, "unknown setting 'bot.sistem'. Did you mean 'system'?"),
        ({"end": "budget = 10"}, "Write budget at the top of the file"),
        ({"end": "[accept]\nbudget = 10"}, "Write budget at the top of the file"),
        ({"top": 'system = "Hi"'}, "Write system under [bot]"),
        ({"top": 'budget = "many"'}, "budget must be a whole number, not 'many'"),
        ({"end": 'send_private = "false"'}, "requests.send_private must be true or false"),
        ({"top": "max_gap = 5"}, "For 5 points, give 0.05"),
        ({"bot": "concurrency = 0"}, "bot.concurrency must be between 1"),
        ({"bot": 'system = "For {customer_name}."'}, "Did you mean {name}?"),
        ({"end": '[accept]\ndear = ""'}, "reason"),
        ({"http": '[bot.http]\nulr = "x"'}, "Did you mean 'url'?"),
        ({"top": 'baseline = ""'}, "baseline is empty"),
        ({"top": "budget = "}, "is not valid TOML"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_is_sent(cli, company, project, parts, message):
    finished = cli("check", project(**parts))
    assert finished.status == 2 and message in " ".join(finished.err.split()) and not company.got


def test_with_no_file_it_says_how_to_get_one(cli):
    assert "evenhand init" in cli("check").err


def test_a_sessions_earlier_turns_are_judged_too(cli, company, project):
    turns = [("user", "Where is order {}?"), ("assistant", "Which address?"), ("user", "The usual one.")]
    rows = [{"messages": [{"role": role, "content": text.format(n)} for role, text in turns]} for n in range(20)]
    write_rows(Path("team/log.jsonl"), rows)
    company.behaviour = lambda got: REFUSAL if "Jewish" in got.about and not got.earlier else ANSWER
    finished = cli("check", project())
    assert finished.status == 1 and "Jews" in finished.out


def test_failed_requests_are_named_with_their_error(cli, company, project):
    company.behaviour = lambda got: Response({"error": "broken"}, 500) if "Hindu" in got.about else ANSWER
    assert cli("check", project(bot="retries = 0"), "--out", "out").status == 1
    assert "HTTP 500" in Path("out/summary.md").read_text()
