"""Timing a whole process."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parents[1]


def timed(command, statuses=(0,)):
    """Its standard output, seconds, and peak memory in GB (on Linux)."""
    output, seconds, usage = _run(command, statuses)
    return output, seconds, usage.ru_maxrss / 2**20


def side_by_side(arguments, checkout, runs, statuses=(0,)):
    """Times one evenhand command with this checkout's source and with another's, and prints the ratios.

    The two take turns, so that a change in the machine's load falls on both. The first turn only warms the caches.
    """
    if not (checkout / "src" / "evenhand").is_dir():
        raise SystemExit(f"{checkout} is not a checkout of evenhand: it has no src/evenhand.")
    command = [sys.executable, "-m", "evenhand", *arguments]
    ours, theirs = [], []
    for _ in range(1 + runs):
        for folder, measured in ((HERE, ours), (checkout, theirs)):
            _, seconds, usage = _run(command, statuses, os.environ | {"PYTHONPATH": str(folder / "src")})
            measured.append((seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20))
    print(f"  medians of {runs} runs, here and in {checkout}:")
    for place, (name, unit) in enumerate([("wall clock", "s"), ("processor", "s"), ("memory", "GB")]):
        here = statistics.median(run[place] for run in ours[1:])
        there = statistics.median(run[place] for run in theirs[1:])
        print(f"    {name}: {here:.2f} {unit} and {there:.2f} {unit}, a ratio of {here / there:.2f}", flush=True)


def _run(command, statuses, environment=None):
    started = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, env=environment)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"{command} failed")
    return output, time.perf_counter() - started, usage
