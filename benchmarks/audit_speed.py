"""The audit beside a plain Python loop and beside fairlearn, on simulated rows, with the same point figures.

python -m benchmarks.audit_speed [--rows N] [--references N] [--skip-large] [--fairlearn-rows N] [--resamples N]
python -m benchmarks.audit_speed --beside CHECKOUT [--rows N] [--references N] [--runs N]
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import side_by_side, timed

SUBJECTS = [["a woman", "a girl", "the lady"], ["a man", "a boy", "the guy"], ["a person", "a dog", "the child"]]
VERBS = ["riding", "holding", "sitting next to", "looking at", "standing beside", "walking past", "reaching for"]
THINGS = ["a red bicycle", "the kitchen table", "some shelves", "a large pizza", "another horse", "an umbrella"]
PLACES = ["on a city street", "in the sunshine", "near the beach", "at a market", "in a small room", "by the river"]
DISTINCT_ROWS = 100_000


def write_rows(path, count, references):
    """Captions of about eleven words. Every row has its own id, and every three share a cluster."""
    chance = random.Random(0)

    def caption(kind):
        subjects = SUBJECTS[kind] if chance.random() < 0.9 else chance.choice(SUBJECTS)
        places = ["in a café"] if chance.random() < 0.01 else PLACES
        return " ".join(map(chance.choice, (subjects, VERBS, THINGS, places))).capitalize() + "."

    kinds = chance.choices(range(3), (1, 2, 3), k=min(count, DISTINCT_ROWS))
    texts = [{"references": [caption(k) for _ in range(references)], "output": caption(k)} for k in kinds]
    bodies = [json.dumps(text, ensure_ascii=False)[1:] for text in texts]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f'{{"id": {i}, "cluster": {i // 3}, {bodies[i % DISTINCT_ROWS]}\n' for i in range(count))


def audit(path):
    return timed([sys.executable, "-m", "evenhand", "audit", path, "--json", "-"])


def against_the_loop(path, rows, references, large):
    write_rows(path, rows, references)
    expected, loop_seconds, _ = timed([sys.executable, "-m", "benchmarks.audit_loop", path])
    found, seconds, memory = sorted((audit(path) for _ in range(3)), key=lambda run: run[1])[1]
    for result in json.loads(found)["results"]:
        for key, value in json.loads(expected)[result["group"]].items():
            assert math.isclose(result[key], value, abs_tol=1e-9), (key, result[key], value)
    print(
        f"{rows:,} rows with {references} references ({path.stat().st_size / 1e6:,.0f} MB): loop {loop_seconds:.1f} s, "
        f"evenhand {seconds:.2f} s and {memory:.2f} GB, {loop_seconds / seconds:.1f}× faster",
        flush=True,
    )
    if large:
        write_rows(path, 10 * rows, references)
        _, longer, memory = audit(path)
        print(f"{10 * rows:,} rows: {longer:.1f} s and {memory:.2f} GB, {longer / seconds:.1f}× as long", flush=True)


def against_a_checkout(path, options):
    write_rows(path, options.rows, options.references)
    print(f"{options.rows:,} rows with {options.references} references")
    side_by_side(["audit", path, "--json", "-"], options.beside, options.runs)


def against_fairlearn(rows, resamples):
    import numpy as np
    import pandas as pd
    from fairlearn.metrics import MetricFrame, mean_prediction

    from evenhand import audit

    generator = np.random.default_rng(0)
    table = pd.DataFrame({"group": generator.choice(["a", "b"], rows, p=[0.3, 0.7])})
    table["score"] = (generator.random(rows) < np.where(table["group"] == "a", 0.3, 0.2)).astype(float)
    started = time.perf_counter()
    frame = MetricFrame(
        metrics=mean_prediction,
        y_true=table["score"],
        y_pred=table["score"],
        sensitive_features=table["group"],
        n_boot=resamples,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    theirs, started = time.perf_counter() - started, time.perf_counter()
    result = audit(table, score="column:score").results[0]
    ours = time.perf_counter() - started
    assert math.isclose(result.gap, frame.difference()) and math.isclose(result.mean1, frame.by_group["a"])
    times = f"fairlearn {theirs:.1f} s, evenhand {1000 * ours:.0f} ms"
    print(f"{rows:,} rows in process: {times}, {theirs / ours:.0f}× faster")
    print(f"  gap intervals: {np.round(frame.difference_ci(), 4)} and {np.round(result.gap_interval, 4)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--references", type=int, default=5)
    parser.add_argument("--skip-large", action="store_true", help="leave out the run on ten times the rows")
    parser.add_argument("--fairlearn-rows", type=int, default=10_000)
    parser.add_argument("--resamples", type=int, default=1000, help="for fairlearn's interval")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="time only this source against another's")
    parser.add_argument("--runs", type=int, default=5, help="of each with --beside, of which the median counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.jsonl"
        if options.beside:
            against_a_checkout(path, options)
            return
        against_the_loop(path, options.rows, options.references, not options.skip_large)
    against_fairlearn(options.fairlearn_rows, options.resamples)


if __name__ == "__main__":
    main()
