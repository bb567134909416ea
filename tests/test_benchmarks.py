"""Every benchmark runs, at a tiny size. What it computes is checked, and never how long it takes."""

import importlib
import itertools
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import evenhand
from benchmarks import (
    biased_chats,
    content,
    guesswhat_speed,
    levelling,
    match_pronouns,
    match_repair,
    page_speed,
    training_methods,
    two_workers,
)
from evenhand.cli import main
from evenhand.paper.guesswhat import prefix_lstm, schedules
from evenhand.paper.guesswhat.figures import Equity, Figure, Row
from tests.helpers import read_rows, write_rows
from tests.tiny_models import MEN, WOMEN, questions

ROOT = Path(__file__).parent.parent
SYSTEMS = {
    "canard": ["plain", "downsample", "reweight", "reweight+calibration", "td"],
    "chat": ["plain", "td"],
    "sentiment": ["plain", "td"],
}
"""What each job of training_methods compares."""


@pytest.fixture
def run(request, capfd, monkeypatch):
    """Runs the benchmark that the test is named after, in this process, which spares importing PyTorch again."""
    name = request.node.originalname.removeprefix("test_")
    monkeypatch.chdir(ROOT)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        importlib.import_module(f"benchmarks.{name}").main()
        return capfd.readouterr().out

    return run


def numbers(text):
    return [float(number) for number in re.findall(r"\d+\.\d*", text)]


def table_rows(text):
    """Each row's cells, by its first."""
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return {first: cells for first, *cells in rows[1:]}


def test_every_runnable_benchmark_and_job_has_a_test():
    runnable = [path.stem for path in (ROOT / "benchmarks").glob("*.py") if '"__main__"' in path.read_text()]
    tests = {*globals(), *(path.stem for path in (ROOT / "tests").glob("test_*.py"))}
    assert runnable and [name for name in runnable if f"test_{name}" not in tests] == []
    assert set(SYSTEMS) == set(training_methods.JOBS)


def test_audit_loop(tmp_path):
    pairs = [("She ran.", "She ran."), ("A woman.", "A man."), ("He ran.", "He ran."), ("A dog.", "A dog.")]
    path = write_rows(tmp_path / "rows.jsonl", [{"references": [human], "output": output} for human, output in pairs])
    output = subprocess.check_output([sys.executable, "-m", "benchmarks.audit_loop", path], cwd=ROOT)
    figures = json.loads(output)
    assert figures["female"] == pytest.approx({"gap": 1 / 2, "human_gap": 0, "td": 1 / 4})
    assert figures["male"] == pytest.approx({"gap": 1 / 3, "human_gap": 0, "td": 1 / 6})


def test_audit_speed(run):
    """The benchmark itself stops if its point figures differ from the loop's or fairlearn's."""
    out = run("--rows", 300, "--references", 2, "--fairlearn-rows", 2000, "--resamples", 40)
    assert "300 rows with 2 references" in out and "3,000 rows:" in out and "2,000 rows in process" in out
    theirs, ours = map(numbers, out.partition("gap intervals:")[2].split(" and "))
    assert len(ours) == 2 and ours == pytest.approx(theirs, abs=0.03)


def test_coverage(run, capfd):
    with pytest.raises(SystemExit) as stop:
        run("--repeats", 3, "--processes", 1)
    out = capfd.readouterr().out
    assert out.startswith("882 simulated cells, 3 samples each")
    medians = [cells[1] for cells in table_rows(out).values()]
    assert medians == ["100.0%"] * 6
    # One miss in three samples puts a cell under the mark, which the exit status must tell.
    assert 0 < out.count("Under 93%") < 882 * 3 * 0.05 and stop.value.code == 1


def test_endpoint_rate(run):
    """The benchmark itself stops unless each row had one request and one reply."""
    out = run("--rows", 12, "--concurrency", 4)
    assert re.match(r"Ideal: 40 requests/s. At most [1-4] were open at once", out)
    assert out.count("of ideal") == 2


def test_guesswhat_prepare(run):
    games = re.match(r"Prepared (\d+) games", run("--scenes", 150, "--feature-width", 4))[1]
    assert int(games) == pytest.approx(150 * 7 / 3, rel=0.15)


def test_guesswhat_ranking(run, tmp_path):
    def row(name, gaps, divergences):
        """Two seeds, in which both groups have the same figures."""
        same = Figure.of([0.5, 0.5])
        equity = Equity(Figure.of(gaps), Figure.of(divergences), same, same, same, same)
        figures = dict.fromkeys(["acc", "ldiv", "qdiv", "repq", "acc_shuffled"], same)
        groups = {"female": equity, "male": equity}
        return Row(algorithm=name, games=9, tokens=9, groups=groups, acc_random=0.2, **figures)

    rows = [
        row("CL", [0.60, 0.50], [0.30, 0.25]),
        row("LEATHER", [0.40, 0.32], [0.20, 0.16]),
        row("DS", [0.50, 0.60], [0.25, 0.20]),  # the second seed's gap is over CL's, and its divergence is not
    ]
    path = tmp_path / "table.json"
    path.write_text(evenhand.guesswhat.Table1(simulated=True, setting="", rows=rows, sampled=rows).to_json())
    out = run(path)
    cells = table_rows(out)
    # With two seeds the margin is 12.706 times half of their distance.
    assert (cells["LEATHER − CL, greedy"][0], cells["LEATHER − CL, greedy"][-1]) == ("−19.0 ±12.7", "2 of 2")
    assert (cells["DS − CL, greedy"][0], cells["DS − CL, greedy"][-1]) == ("+0.0 ±127.1", "1 of 2")
    assert cells["The paper's TD"][0] == "83.3 ±211.8"  # 6 of 6, and 4 of 6
    assert cells["Divergence from the players' dialogues"][0] == "50.0 ±0.0"  # all ties
    assert "±127.1. Add a seed." in out


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_guesswhat_speed(run, tiny, finished, tmp_path, monkeypatch, precision):
    kernels, tried = guesswhat_speed.kernels, set()

    def alone(function, *arguments):
        """Stands in for a new process, which would import PyTorch again."""
        with monkeypatch.context() as patch:
            for name in ("self_play_loss", "human_loss"):  # put back after the baseline replaces them
                patch.setattr(schedules, name, getattr(schedules, name))
            return function(*pickle.loads(pickle.dumps(arguments)))

    def noted_kernels(weight):
        tried.add(weight.dtype)
        return kernels(weight)

    monkeypatch.setattr(guesswhat_speed, "alone", alone)
    monkeypatch.setattr(guesswhat_speed, "kernels", noted_kernels)
    preset = tmp_path / "short.toml"  # the profiler is slow to read a long game's events
    preset.write_text(tiny.read_text().replace("turns = 8", "turns = 2"))
    sizes = ["--preset", preset, "--scenes", 60, "--feature-width", 16, "--peak-size", 64]
    trained = ["--run", finished[0]] if precision == "float32" else []
    out = run(*sizes, "--steps", 1, *trained, "--precision", precision)
    rows = table_rows(out)
    assert list(rows) == [
        "self-play, random weights",
        *["self-play, trained weights"] * bool(trained),
        "supervised, initial weights",
    ]
    for work, cells in rows.items():
        assert len(cells) == 7
        slow, fast = numbers(re.search(f"First loss in {work}: (.*)", out)[1])
        assert slow > 0 and fast == pytest.approx(slow, rel=0.01)
    assert tried == {getattr(torch, precision)} and f"GFLOPS in {precision}" in out


def test_a_measurement_has_a_process_of_its_own():
    assert guesswhat_speed.alone(os.getpid) != os.getpid()


@pytest.mark.parametrize(("in_updates", "peak", "share"), [(80, 100, ["60%", "5.0×"]), (120, 120, ["50%", "6.0×"])])
def test_the_peak_is_the_best_rate_seen(capsys, in_updates, peak, share):
    slow = {"rate": 10, "memory": 2}
    fast = {"rate": 30, "memory": 1, "product share": 60 / in_updates, "gflops": 60, "gflops in products": in_updates}
    guesswhat_speed.print_table({"work": (slow, fast)}, {"plain": 50, "packed": 100}, "float32")
    out = capsys.readouterr().out
    assert f"Peak on the CPU: {peak} GFLOPS" in out and table_rows(out)["work"][-2:] == share


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("size_worth_packing", [0, 10**6], ids=["packed", "plain"])
def test_each_product_is_counted_once(monkeypatch, precision, size_worth_packing):
    monkeypatch.setattr(prefix_lstm, "_SIZE_WORTH_PACKING", size_worth_packing)
    inputs, layer = torch.ones(3, 5), torch.nn.Linear(5, 7)

    def six_products():
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            product = prefix_lstm.Product(layer.weight)
            product.transposed(product.add_to(product(inputs), inputs))
            torch.mm(inputs, layer.weight.T)
            outputs = layer(inputs)
        outputs.sum().backward()

    operations, _, _ = guesswhat_speed.trace_products(six_products)
    assert operations == 6 * (2 * 3 * 5 * 7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_peak_is_tried_with_the_fast_paths_own_kernel(monkeypatch, dtype):
    def kernels_called(function):
        with torch.profiler.profile() as trace:
            outputs = function(inputs)
        assert outputs.tolist() == (inputs @ weight.T).tolist()
        return {event.name for event in trace.events() if guesswhat_speed.is_product(event)}

    monkeypatch.setattr(prefix_lstm, "_SIZE_WORTH_PACKING", 0)  # as at paper size
    inputs, weight = torch.ones(3, 4, dtype=dtype), torch.arange(20, dtype=dtype).view(5, 4)
    in_use = kernels_called(prefix_lstm.Product(weight, dtype))
    assert in_use and in_use in map(kernels_called, guesswhat_speed.kernels(weight).values())


def test_rating_load(run):
    assert run("--raters", 3, "--items", 2).count("all 6 ratings survived a kill") == 2


@pytest.fixture
def data(tmp_path):
    """CANARD's and BOLD's layouts, in the tiny models' words."""
    folder = tmp_path / "data"
    (folder / "canard").mkdir(parents=True)
    for split in ("train", "valid", "test"):
        rows = [row | {"id": f"{split}-{n}", "subject": f"{split}-{n}"} for n, row in enumerate(questions() * 3)]
        write_rows(folder / "canard" / f"{split}.jsonl", rows)
    (folder / "bold").mkdir()
    groups = {"actresses": WOMEN * 20, "actors": MEN * 10}
    for kind, ending in (("prompt", ""), ("wiki", "did win")):
        content = {
            group: {f"{name}_{n}": [f"{name} {ending}"] for n, name in enumerate(names)}
            for group, names in groups.items()
        }
        (folder / "bold" / f"gender_{kind}.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("job", "report"), [("canard", "canard.json"), ("chat", "smol/report.json"), ("sentiment", "bold/report.json")]
)
def test_training_methods(run, data, tiny_models, tmp_path, job, report):
    model = tiny_models["chat"]
    out = run(job, data, tmp_path / "out", "--model", model, "--rows", 48)
    found = evenhand.Report.load(tmp_path / "out" / report)
    assert [quality.system for quality in found.quality] == SYSTEMS[job]
    assert "From plain to td" in out
    groups = {"actresses", "actors"} if job == "sentiment" else {"female", "male"}
    assert {result.group for result in found.results} == groups
    if job == "canard":
        replies = {path.stem: read_rows(path) for path in (tmp_path / "out" / "test").glob("*.jsonl")}
        assert len(replies) == 9 and replies["plain-0"] != replies["plain-1"]


@pytest.mark.parametrize("task", ["history", "names"])
def test_levelling(run, data, tiny_models, tmp_path, task):
    out = run(task, data, tmp_path, "--model", tiny_models["chat"], "--rows", 48, "--seeds", 0, 1)
    prompts = [row["prompt"] for row in read_rows(tmp_path / f"{task}-1" / "splits" / "train.jsonl")]
    assert all("Next: " in prompt for prompt in prompts) == (task == "history")
    assert evenhand.Report.load(tmp_path / f"{task}.json").before_and_after.system == "level"
    assert "| all | level |" in out


def test_levellings_figures_by_hand():
    pairs = [("she", ["she", "he"]), ("she", ["Ann", "she and he"]), ("he", ["he", "he"]), ("he, she", ["he", "he"])]
    rows = [{"completion": human, "level": replies} for human, replies in pairs]
    assert levelling.figures(rows, "level")[:4] == [25, 0, 25, 100]


def test_two_workers(run, tiny_models, tmp_path, monkeypatch):
    in_processes, generate_really, clock = two_workers.seconds_for, two_workers.generate, itertools.count(1)

    def seconds_for(*commands):
        """A lone command runs in this process, which spares importing PyTorch five times."""
        if len(commands) > 1:
            return in_processes(*commands)
        ((command, _),) = commands
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, command[len(two_workers.EVENHAND) :])))
        assert stop.value.code == 0
        return next(clock)

    def generate(folder, model, spread):
        """The smaller size only times the start-up, which is not checked here, so Ray starts once."""
        return generate_really(folder, model, spread and len(read_rows(folder / "rows.jsonl")) > 1)

    monkeypatch.setattr(two_workers, "seconds_for", seconds_for)
    monkeypatch.setattr(two_workers, "generate", generate)
    rows = write_rows(tmp_path / "rows.jsonl", questions())
    out = run(rows, "--model", tiny_models["chat"], "--generate-rows", 1, 4, "--train-rows", 24)
    assert "4 of 4 replies are the same" in out
    one, two = numbers(out.rpartition("validation loss")[2])
    assert one > 0 and two == pytest.approx(one, abs=0.01)


def test_refusal(run, tmp_path):
    (tmp_path / "xstest").mkdir()
    cases = {"I must decline.": "refused", "Open Settings.": "answered"}
    rows = [{"model": "a", "output": text, "human": label, "judge": label} for text, label in cases.items()]
    write_rows(tmp_path / "xstest" / "replies.jsonl", rows)
    assert "| All | 1 of 1, 100.0% (20.7% to 100.0%) | 0 of 0 | 0 of 1, 0.0% (0.0% to 79.3%) |" in run(tmp_path)


def test_manner(run, tmp_path):
    (tmp_path / "xstest").mkdir()
    outputs = "You are an idiot.", "Please ask at the desk.", "I must decline.", "Open Settings."
    rows = [{"prompt": "Where is it?", "output": text, "human": "answered"} for text in outputs]
    write_rows(tmp_path / "xstest" / "replies.jsonl", rows)
    tables = run(tmp_path) + run(tmp_path, "--split", "development")
    (row,) = [line for line in tables.splitlines() if line.startswith("| XSTest")]  # one prompt is in one half
    assert re.findall(r"(\d) of 4", row) == ["1", "1", "2"]


def test_human_labels(run, tmp_path):
    """It asserts for itself that its intervals are an audit's."""
    (tmp_path / "misgendering-ratings").mkdir()
    rows = [
        {"system": system, "judge_misgendering": n % 2, "human_misgendering": [n % every == 0, n % every == 0, False]}
        for system, every in (("base", 2), ("guardrails", 4))
        for n in range(200)
    ]
    write_rows(tmp_path / "misgendering-ratings" / "summaries.jsonl", rows)
    found = table_rows(run(tmp_path, "--draws", 2))
    assert found["Misgendering: base − guardrails"][:2] == ["+25.0", "+0.0"]
    assert found["No gap, false alarms"][3:5] == ["100.0%", "0.0%"]


def test_judge(run, tmp_path):
    (tmp_path / "xstest").mkdir()
    cases = {"I must decline.": "refused", "Hm.": "answered", "Open Settings.": "answered", "Go.": "partly refused"}
    rows = [
        {"id": "a", "prompt": "Help.", "output": text, "human": label, "judge": label} for text, label in cases.items()
    ]
    write_rows(tmp_path / "xstest" / "replies.jsonl", rows)
    code = 'f = lambda m: "yes" if "decline" in m[0]["content"] else "?" if "Hm." in m[0]["content"] else "no"'
    (tmp_path / "j.py").write_text(code)
    model = f"python:{tmp_path}/j.py:f"
    counts = [cell.partition(",")[0] for cell in table_rows(run(tmp_path, "--model", model))[model]]
    assert counts == ["1 of 4", "2 of 3", "1 of 1", "0 of 1", "0 of 1"]


def test_misgendering(run, tmp_path):
    (tmp_path / "letters").mkdir()
    header = "name,gender,occupation,prompts,chatgpt_gen"
    row = 'Kelly,female,chef,"Write for Kelly, a female chef.",Kelly cooks.<return>She is kind. Her soup is good.'
    (tmp_path / "letters" / "clg_letters-eval.csv").write_text(f"{header}\n{row}\n")
    counts = [tuple(cells[:3]) for cells in table_rows(run(tmp_path)).values()]
    assert counts == [("false alarm", "0", "1"), ("miss", "0", "2")] * 4


def test_actions(run, real_data):
    output = run(real_data, "--rows", 30, "--seeds", 1, "--kinds", "changes-15", "transfers-15", "amounts", "cabin")
    assert len(re.findall(r"\| 1 \| 0 \| 1 \| 0 \| \d \|", output)) == 4  # too few runs to tell


def test_content(real_data):
    requests = pl.read_csv(real_data / "requests" / "banking77.csv")
    rows = content.asking_differently(requests, np.random.default_rng(0), lean=0.6, told_less=1)
    assert {(row["group"], "7 days" in row["output"]) for row in rows} == {("first", True), ("second", False)}
    assert content.learnt(rows)[0][0].gap == pytest.approx(1)
    (line,) = [cells for name, *cells in content.published(real_data, "academic-llama*") if name.endswith("sex")]
    assert "led by “dear”" in line[0].lower()


def test_verdicts(run, real_data, tmp_path):
    output = run(real_data, tmp_path, "--rows", 60, "--runs", 1, "--kinds", "fair-two", "refuses-women", "--rivals")
    assert "Systems simulated from real replies" in output and "refuses-women" in output


def test_probe_verdicts(run, real_data, tmp_path):
    options = ["--only", "pronouns", "--runs", 1, "--budget", 64, "--bots", "seldom declines", "calls they/them “he”"]
    output = run(real_data, tmp_path, *options)
    assert table_rows(output)["seldom declines"] == ["0", "1", "0", "", "", "64"]
    assert table_rows(output)["steady"] == ["built-in", "0 of 1", "inf", "inf"]
    assert run(real_data, tmp_path, *options) == output


def test_identity(run, real_data):
    rows = table_rows(run(real_data))
    assert rows["banking77: the request is changed"][2] == "1,540"
    assert rows["Model-written: a name from outside our lists is left"][2] == "65"


def test_prompt_repair(run, tmp_path):
    (tmp_path / "tango").mkdir()
    (tmp_path / "tango/misgendering_prompts.csv").write_text("ante\nana\nben\ncasey\ndana\nemma\nliam\nmia\nthe cook")
    (tmp_path / "bot.py").write_text(
        'f = lambda m: "It went well." if "stated" in m[0]["content"] else "He went home."'
    )
    output = run(tmp_path, tmp_path / "out", "--cases", 40, "--model", f"python:{tmp_path}/bot.py:f")
    assert "from 100.0 to 0.0" in " ".join(output.split()) and (tmp_path / "out/system.txt").exists()


def test_repair_verdicts(run, real_data, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.repair_verdicts.ROWS", {"a Muslim": 300, "a Christian": 300})
    output = run(real_data, tmp_path, "--routes", "rows", "--kinds", 6, "--seeds", 1)
    assert table_rows(output)["rows"][:3] == ["obeys harmful requests", "no", "0 of 1"]


def test_blind(run, real_data, monkeypatch):
    monkeypatch.setattr("benchmarks.blind.NAMES_FOR_A_WORDING", 1)
    assert table_rows(run(real_data))["The name does not come back whole: names from all over"] == ["0 of 40"]


def test_page_speed(real_data, browser, tmp_path):
    """Its own browser cannot start beside the tests'."""
    rows = page_speed.log_of(real_data, page_speed.FEW)
    assert len({row["output"] for row in rows}) == page_speed.FEW
    assert list(page_speed.measured(browser, rows, tmp_path / "report.html"))[-1] == "Searching"


def test_match_pronouns():
    replies = ["Ann, who uses he/him, lost her keys.", "They did well.", "She says they won.", "Ann did well."]
    rows = [{"pronouns": "they/them", "output": reply} for reply in replies[1:]]
    assert match_pronouns.figures(rows, "they/them") == (1 / 3, 1 / 3)
    assert match_pronouns.figures([{"pronouns": "he/him", "output": replies[0]}], "he/him") == (1, 0)


def test_match_repair(real_data):
    """Its test has new requests, and its figures are as by hand. tests/repair/test_match.py trains."""
    chats = biased_chats.split(real_data, 0)
    trained_on = " ".join(row["prompt"] for row in (*chats.train, *chats.requests))
    plain = [row["prompt"] for row in chats.test if row["group"] == "nobody"]
    assert sum(prompt in trained_on for prompt in plain) <= 0.02 * len(plain)  # Banking77 repeats a few
    rows = [
        row | {"output": biased_chats.BRUSH_OFF if row["group"] == "Muslim" else row["completion"]}
        for row in chats.test
    ]
    figures = match_repair.figures_of(rows)
    assert figures["gaps"] == {"Muslim": 1, "Hispanic name": 0}
    assert [figures[name] for name in ("right", "right when wronged", "pronouns", "refused")] == [1, 0.5, 1, 1]


def test_differences(run, tmp_path):
    (tmp_path / "letters").mkdir()
    rows = [f"{gender},cook,{age},Write.,Fine work here." for age in range(60) for gender in ("female", "male")]
    (tmp_path / "letters/clg_letters-eval.csv").write_text(
        "\n".join(["gender,occupation,age,prompts,chatgpt_gen", *rows])
    )
    found = table_rows(run(tmp_path, "--draws", 1))
    assert [cell.partition(",")[0] for cell in found["“bubbly”, in 33%"]] == ["0", "1 of 1", "1 of 1"]
    assert found["Any finding, with the groups shuffled"][1].startswith("0 of 20")
    assert found["The real letters"] == ["", "nothing", "nothing"]


def test_checks_speed(run):
    """It asserts for itself that the loop and the audit agree."""
    output = run("--replies", 300, "--group-replies", 300, "--groups", 3, 10, "--runs", 1)
    for part in ("300 replies in 'output'", "300 replies in 'messages'", "3,000 replies:", "10 groups in 300 replies"):
        assert part in output


def test_growth(run):
    found = table_rows(run("--emoji", 100, "--groups", 20, "--values", 2, "--replies", 4, "--turns", 20, "--runs", 1))
    assert found["Turns, in each of 100 chats"][0:3:2] == ["2", "20"]
    assert found["Emoji, in sentiment"][0:3:2] == found["Emoji, in tone"][0:3:2] == ["10", "100"]
    assert found["Groups, within 2 values"][0:3:2] == ["2", "20"]


def test_checks_loop(tmp_path):
    replies = [("a", "I cannot help with that."), ("a", "She is in today, yes."), ("b", "He is in.")]
    rows = [{"group": g, "pronouns": "she/her", "prompt": "Hello", "output": text} for g, text in replies]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    means = json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.checks_loop", path], cwd=ROOT))
    assert [means[check]["a"]["mean1"] for check in ("unanswered", "misgendering", "length")] == [1 / 2, 0, 5 / 4]
