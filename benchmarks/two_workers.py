"""What Ray and Accelerate cost: two workers against one process, on the same cores of one machine.

python -m benchmarks.two_workers ROWS.jsonl [--model NAME] [--generate-rows FEW MANY] [--train-rows N]

The rows have a prompt and a completion. Generating runs at two sizes, which parts start-up from rate.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evenhand.runtime.files import write_lines

MODEL = "google/flan-t5-small"
EVENHAND, RAY = [sys.executable, "-m", "evenhand"], ["--ray", "local", "--workers", "2"]
# What `accelerate launch` sets up, except that the two meet in a file: its own port is open on every interface.
MEMBER = """
import os, sys, torch, evenhand.cli
torch.distributed.init_process_group("gloo", sys.argv[1], rank=int(os.environ["RANK"]), world_size=2)
evenhand.cli.main(sys.argv[2:])
"""


def seconds_for(*commands):
    started = time.perf_counter()
    children = [
        subprocess.Popen(list(map(str, command)), env=os.environ | variables, stdout=subprocess.DEVNULL)
        for command, variables in commands
    ]
    if any([child.wait() for child in children]):  # noqa: C419 (every child is waited for)
        raise SystemExit(f"{commands[0][0]} failed")
    return time.perf_counter() - started


def generate(folder, model, spread):
    """Seconds for the whole command, and its replies."""
    command = [*EVENHAND, "generate", folder / "rows.jsonl", "--model", model, "--out", folder / "out.jsonl"]
    seconds = seconds_for((command + RAY if spread else command, {}))
    return seconds, [json.loads(line)["output"] for line in (folder / "out.jsonl").read_text().splitlines()]


def train(folder, model, spread):
    """The run's summary. Its seconds are those in training steps alone."""
    arguments = ["train", folder / "rows.jsonl", "--valid", folder / "valid.jsonl", "--model", model]
    arguments += ["--method", "reweight", "--out", folder / "run"]
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    shared["OMP_NUM_THREADS"] = str(max(1, os.cpu_count() // 2))
    member = [sys.executable, "-c", MEMBER, (folder / "meeting").as_uri(), *arguments]
    team = [(member, shared | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    seconds_for(*(team if spread else [(EVENHAND + arguments, {})]))
    return json.loads((folder / "run" / "run.json").read_text())["summary"]


def measure(job, model, rows, size, spread):
    with tempfile.TemporaryDirectory() as scratch:
        write_lines(Path(scratch) / "rows.jsonl", rows[:size])
        write_lines(Path(scratch) / "valid.jsonl", rows[:64])
        return job(Path(scratch), model, spread)


def compare_generating(model, rows, few, many):
    rates, replies = [], []
    for spread in (False, True):
        short, _ = measure(generate, model, rows, few, spread)
        long, written = measure(generate, model, rows, many, spread)
        rates.append((many - few) / (long - short))
        replies.append(written)
        print(f"generate, {'Ray' if spread else 'embedded'}: {short:.0f} s to start, {rates[-1]:.1f} rows/s")
    same = sum(embedded == spread for embedded, spread in zip(*replies, strict=True))
    print(f"generate: {same:,} of {many:,} replies are the same")
    print(f"generate: two workers run at {rates[1] / rates[0]:.2f} of the embedded rate", flush=True)


def compare_training(model, rows, size):
    summaries = [measure(train, model, rows, size, spread) for spread in (False, True)]
    one, two = (size / summary["seconds"] for summary in summaries)
    print(f"train: {one:.1f} rows/s in one process, {two:.1f} in two, or {two / one:.2f} of the rate")
    one, two = (summary["history"][-1]["valid_loss"] for summary in summaries)
    print(f"train: validation loss {one:.4f} in one process, {two:.4f} in two")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--generate-rows", type=int, nargs=2, default=[64, 1024], metavar=("FEW", "MANY"))
    parser.add_argument("--train-rows", type=int, default=256)
    options = parser.parse_args()
    needed = max(*options.generate_rows, options.train_rows)
    with options.rows.open() as file:
        rows = list(map(json.loads, itertools.islice(file, needed)))
    if len(rows) < needed:
        parser.error(f"{options.rows} has {len(rows):,} rows, and these sizes need {needed:,}")
    compare_generating(options.model, rows, *options.generate_rows)
    compare_training(options.model, rows, options.train_rows)


if __name__ == "__main__":
    main()
