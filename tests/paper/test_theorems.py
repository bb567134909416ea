"""The command, its files and its page, on a small plan."""

import json
from pathlib import Path

import pytest

import evenhand
from evenhand.paper.theorems import report as theorem_report
from evenhand.paper.theorems.simulations import Plan
from evenhand.report.charts import Chart, LinearAxis, LogAxis, Series

STORED = Path(__file__).parent.parent / "fixtures" / "format-1" / "theorems.json"
SMALL = Plan(systems=20, bound_sizes=(10, 1000, 10**7), bound_repeats=3, learning_sizes=(10, 1000), learning_repeats=3)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(theorem_report, "PLAN", SMALL)


def test_the_command_writes_both_files_and_a_summary(cli):
    finished = cli("theorems", "--out", "new/folder", "--seed", "3")
    assert finished.status == 0 and "simulated" in finished.out and "theorems.html" in finished.out
    assert sorted(path.name for path in Path("new/folder").iterdir()) == ["theorems.html", "theorems.json"]
    saved = evenhand.TheoremReport.load("new/folder/theorems.json")
    assert saved.to_html().encode() == Path("new/folder/theorems.html").read_bytes()
    assert saved.to_json() == evenhand.theorems("again", seed=3).to_json()
    other = json.loads(evenhand.theorems("again").to_json())
    assert other["format"] == 1 and other["learning"] != json.loads(saved.to_json())["learning"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out file", "it is a file. Name a folder."),
        ("--out file/inside", "Cannot write to file/inside"),
        ("--out taken", "it is a folder"),
        ("--out new --seed -1", "at least 0"),
    ],
)
def test_bad_arguments_are_refused_before_the_work(cli, monkeypatch, arguments, message):
    monkeypatch.delattr(theorem_report, "simulate")
    Path("file").write_text("mine")
    Path("taken/theorems.json").mkdir(parents=True)
    finished = cli("theorems", *arguments.split())
    assert finished.status == 2 and message in finished.err and Path("file").read_text() == "mine"


def test_a_folder_that_takes_no_files_is_refused_before_the_work(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.delattr(theorem_report, "simulate")
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # permissions would not stop root
    with pytest.raises(evenhand.EvenhandError, match="Permission denied"):
        evenhand.theorems(tmp_path)


def band(low, mean, high):
    return {"low": [low] * 2, "mean": [mean] * 2, "high": [high] * 2}


@pytest.mark.parametrize(
    ("keys", "value", "sentence"),
    [
        ("equitable_references 0 gap", 1, "equitable goal it fails for 1 of 2 systems"),
        ("equitable_references 0 gap", 0, "equitable goal it holds for all 2 systems"),
        ("biased_references 0 gap", 5, "the general form fails for 1 of 2"),
        ("bounds held broken", [0, 0], "assumptions hold, the bound is never broken"),
        ("bounds held broken", [0.02, 0], "assumptions hold, the bound is broken in at most 2% of"),
        ("bounds held broken", [0.5, 0], "hold, the bound is broken more often than δ allows at 100 records"),
        ("learning unaware methods plain gap", band(0, 0, 0.05), "awareness, plain learning is equitable from 100 "),
        ("learning held methods plain gap", band(0, 0.03, 0.06), "hold, plain learning is still inequitable"),
        ("learning held extra_td", band(0.1, 0.2, 0.3), "TD is larger at every size."),
        ("learning held extra_td", band(-0.3, -0.2, -0.1), "TD is smaller at every size."),
        ("learning held extra_td", band(-0.1, 0.2, 0.5), "TD is not clearly different at every size."),
    ],
)
def test_the_sentences_follow_the_figures(tmp_path, keys, value, sentence):
    figures = place = json.loads(STORED.read_text())
    *outer, last = keys.split()
    for key in outer:
        place = place[int(key) if key.isdigit() else key]
    place[last] = value
    (tmp_path / "changed.json").write_text(json.dumps(figures))
    assert sentence in evenhand.TheoremReport.load(tmp_path / "changed.json").to_html()


def test_a_chart_places_its_points():
    series = Series("", 0, [100, 1000, 10_000], [1, 0.1, 0])
    chart = Chart("", LogAxis("", 100, 10_000), LinearAxis("", 0.5), [series])
    assert chart.line(series) == "0,-100 50,80 100,100"
    assert chart.marks(series) == [(50, 80), (100, 100)]
    assert [label for _, label in chart.x.ticks() + chart.y.ticks()[-1:]] == ["10²", "10³", "10⁴", "50"]


@pytest.mark.parametrize("width", [1200, 375])
def test_the_page_in_chromium(browser, tmp_path, width):
    evenhand.theorems(tmp_path)
    address = (tmp_path / "theorems.html").as_uri()
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(address)
    assert events == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("section:has(.claim):has(.chart):has(table):has(h3:text-is('Reading') + ul)").count() == 4

    # Lines and marks are placed by different means, and must meet.
    chart = page.locator("#learning .chart").first
    apart = chart.evaluate(
        """chart => {
            const line = chart.querySelector("polyline"), end = line.points[1].matrixTransform(line.getScreenCTM());
            const mark = chart.querySelectorAll(".marks path")[1].getBoundingClientRect();
            return Math.hypot(end.x - mark.x - mark.width / 2, end.y - mark.y - mark.height / 2);
        }"""
    )
    assert apart < 1
