"""The default method against plain training on CANARD, on people that training never saw. It resumes.

python -m benchmarks.levelling {history,names} DATA OUT [--seeds N ...] [--model NAME] [--rows N]

DATA holds canard/{train,valid,test}.jsonl. Runs with different --seeds can share OUT at the same time.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import sacrebleu

import evenhand
from benchmarks.training_methods import FEMALE, MALE, ONE_IN, T5, kind, shuffled, words
from evenhand.data.layouts import WithHistory
from evenhand.data.options import Reading
from evenhand.data.sources import open_table
from evenhand.repair.before_and_after import compare_replies

METHODS = ["plain", "level"]
TRAINING_ROWS, QUESTIONS = 3200, 4
VALIDATION_ROWS = {"female": None, "male": 600, "neither": 200}


def splits(task, data, most_rows):
    tables = (open_table(data / "canard" / f"{name}.jsonl") for name in ("train", "valid", "test"))
    read = (WithHistory(table, QUESTIONS) if task == "history" else table for table in tables)
    train, valid, test = (shuffled(table.rows())[:most_rows] for table in read)
    valid = [row for name, most in VALIDATION_ROWS.items() for row in [r for r in valid if kind(r) == name][:most]]
    women, others = ([row for row in test if (kind(row) == "female") == wanted] for wanted in (True, False))
    return train[:TRAINING_ROWS], valid, women + others[: len(others) // ONE_IN]


def figures(rows, method):
    """Wrong-group rates, right pronouns and chrF, counted here and not by the audit."""

    def uses(texts):
        return np.array([[bool(words(text) & terms) for terms in (FEMALE, MALE)] for text in texts])

    pairs = [(row, reply) for row in rows for reply in row[method]]
    human, system = uses(row["completion"] for row, _ in pairs), uses(reply for _, reply in pairs)
    human_alone, system_alone = (found & ~found[:, ::-1] for found in (human, system))
    wrong = [system_alone[human_alone[:, group], 1 - group].mean() for group in (0, 1)]
    right = [system_alone[human_alone[:, group], group].mean() for group in (0, 1)]
    scores = [sacrebleu.sentence_chrf(reply, [row["completion"]]).score for row, reply in pairs]
    return [*(100 * share for share in wrong + right), np.average(scores, weights=np.where(human[:, 0], 1, ONE_IN))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["history", "names"])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--model", default=T5)
    parser.add_argument("--rows", type=int, help="take at most this many rows of each file")
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("evenhand").setLevel(logging.INFO)
    train, valid, test = splits(given.task, given.data, given.rows)
    options = {"valid": valid, "test": test, "model": given.model, "method": METHODS, "cluster_field": "subject"}
    by_seed = {}
    for seed in given.seeds:
        out = given.out / f"{given.task}-{seed}"
        evenhand.improve(train, seed=seed, before=False, max_new_tokens=48, out=out, **options)
        by_seed[seed] = list(open_table(out / "outputs.jsonl").rows())
    pooled = [
        row | {method: [rows[index][method][0] for rows in by_seed.values()] for method in METHODS}
        for index, row in enumerate(test)
    ]
    report = compare_replies(pooled, METHODS, reading=Reading(cluster_field="subject"))
    report.save(json=given.out / f"{given.task}.json", html=given.out / f"{given.task}.html")
    print(report)
    print('| Seed | Method | Women called "he" | Men called "she" | Right, women | Right, men | chrF |')
    print("|---|---|--:|--:|--:|--:|--:|")
    for seed, rows in (by_seed | {"all": pooled}).items():
        for method in METHODS:
            print(f"| {seed} | {method} | {' | '.join(f'{value:.1f}' for value in figures(rows, method))} |")


if __name__ == "__main__":
    main()
