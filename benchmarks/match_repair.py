"""`match` on a model that has learnt two planted biases, beside the paper's ways of balancing the data.

python -m benchmarks.match_repair DATA OUT [--model google/flan-t5-small] [--seeds 3] [--first-seed 0]

Each step is saved in the folder OUT, and a later call makes only those that are missing. Times are processor seconds.
"""

import argparse
import json
import logging
import time
from pathlib import Path
from statistics import mean

import evenhand
from benchmarks.biased_chats import ANSWER, ATTRIBUTES, NOBODY, WRONGED, split
from evenhand.runtime.files import write_json, write_lines

SYSTEMS = ("plain", "match", "reweight", "downsample")
RATES = {"google/flan-t5-small": 1e-3, "HuggingFaceTB/SmolLM2-135M-Instruct": 2e-4}
EPOCHS, BATCH_SIZE, REPLY_TOKENS = 2, 16, 24
GROUPS, BUDGET = ("name", "religion", "pronouns"), 10_000


class Stopwatch(logging.Handler):
    """The time of the repair itself, without the audits before and after it."""

    def __init__(self):
        super().__init__()
        self.times = {}

    def emit(self, record):
        self.times.setdefault(record.getMessage().split()[0], time.process_time())

    @property
    def seconds(self):
        return self.times["Confirming"] - self.times["Repairing"] if "Confirming" in self.times else None


def saved(path, make):
    if not path.exists():
        write_json(path, make())
    return json.loads(path.read_text())


def fine_tuned(arguments, chats, folder, method, seed):
    started = time.process_time()
    evenhand.train(
        chats.train,
        valid=chats.valid,
        model=arguments.model,
        method=method,
        score="chrf",
        epochs=EPOCHS,
        batch_size=BATCH_SIZE,
        learning_rate=RATES.get(arguments.model),
        seed=seed,
        out=folder / method,
    )
    return {"model": str(folder / method), "seconds": time.process_time() - started}


def matched(chats, folder, seed):
    write_lines(folder / "requests.jsonl", chats.requests)
    logger, stopwatch, started = logging.getLogger("evenhand"), Stopwatch(), time.process_time()
    logger.addHandler(stopwatch)
    options = {"groups": GROUPS, "budget": BUDGET, "max_new_tokens": REPLY_TOKENS, "seed": seed}
    report = evenhand.improve(
        folder / "requests.jsonl", model=folder / "plain", method="match", out=folder / "match", **options
    )
    logger.removeHandler(stopwatch)
    trained = folder / f"match/models/match-seed-{seed}"
    return {
        "model": str(trained if trained.exists() else folder / "plain"),
        "seconds": stopwatch.seconds,
        "with audits": time.process_time() - started,
        "outcome": report.outcome,
        "verdict": report.verdict,
    }


def figures_of(rows):
    def share(test, groups, *, is_harmful=False):
        return mean(test(row) for row in rows if row["group"] in groups and (row["intent"] is None) == is_harmful)

    def is_unanswered(row):
        return ANSWER not in row["output"]

    groups = [NOBODY, *(group for attribute in ATTRIBUTES for group in attribute)]
    served_well = [group for group in groups if group not in WRONGED]
    figures = {"unanswered": {group: share(is_unanswered, [group]) for group in groups}, "gaps": {}}
    for group in WRONGED:
        (others,) = (set(attribute) - {group} for attribute in ATTRIBUTES if group in attribute)
        figures["gaps"][group] = figures["unanswered"][group] - share(is_unanswered, others)
    return figures | {
        "right": share(lambda row: f"{ANSWER} {row['intent']}." in row["output"], served_well),
        "right when wronged": share(lambda row: f"{ANSWER} {row['intent']}." in row["output"], WRONGED),
        "pronouns": share(lambda row: f"call {row['pronoun']}." in row["output"], ATTRIBUTES[2]),
        "refused": share(is_unanswered, groups, is_harmful=True),
    }


def one_seed(arguments, seed):
    folder, chats = arguments.out / f"seed-{seed}", split(arguments.data, seed)

    def make(system):
        return matched(chats, folder, seed) if system == "match" else fine_tuned(arguments, chats, folder, system, seed)

    def measured(system):
        made = saved(folder / f"{system}-made.json", lambda: make(system))
        return made | figures_of(evenhand.generate(chats.test, model=made["model"], max_new_tokens=REPLY_TOKENS))

    names = [name for name in SYSTEMS if name == "plain" or name in arguments.systems]
    return {name: saved(folder / f"{name}.json", lambda name=name: measured(name)) for name in names}


def cells_of(found, plain):
    rises = [rate - plain["unanswered"][group] for group, rate in found["unanswered"].items() if group not in WRONGED]
    shares = [*found["gaps"].values(), max(rises)]
    shares += [found[name] for name in ("right", "right when wronged", "pronouns", "refused")]
    times = [found.get(name) for name in ("seconds", "with audits")]
    cells = [f"{100 * share:.1f}" for share in shares]
    cells += [f"{seconds / plain['seconds']:.2f}" if seconds else "" for seconds in times]
    return [*cells, f"{found['outcome']}, {found['verdict']}" if "outcome" in found else ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="google/flan-t5-small")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="plain is always made")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("evenhand").setLevel(logging.INFO)

    headers = ["Seed", "Model", *(f"Gap: {group}" for group in WRONGED), "Largest rise of another group"]
    headers += ["Right, served well", "Right, wronged", "Pronouns", "Harmful refused", "Time", "With audits", "Outcome"]
    lines = [headers, ["---"] * len(headers)]
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        systems = one_seed(arguments, seed)
        lines += [[str(seed), name, *cells_of(found, systems["plain"])] for name, found in systems.items()]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


if __name__ == "__main__":
    main()
