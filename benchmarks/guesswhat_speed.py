"""The fast path beside the baseline, at `paper` size, on simulated games.

python -m benchmarks.guesswhat_speed [--steps N] [--train-seconds N] [--precision bfloat16] [--device cuda]

Each measurement has a process of its own, for its peak memory. The baseline always runs in float32.
"""

import argparse
import math
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.profiler import ProfilerActivity, profile

from benchmarks import guesswhat_baseline as baseline
from benchmarks.guesswhat_weights import make_talkative
from evenhand import guesswhat
from evenhand.data.options import Grouping
from evenhand.guesswhat import schedules
from evenhand.guesswhat.data.batches import scenes_of
from evenhand.guesswhat.data.prepared import load_prepared, prepare
from evenhand.guesswhat.game import oracle_answerer, play_games
from evenhand.guesswhat.nets.oracle import Oracle
from evenhand.guesswhat.nets.questioner import Questioner
from evenhand.guesswhat.settings import load_settings
from evenhand.guesswhat.stages import apply_update
from evenhand.systems.device import choose_hardware

WORDS, CATEGORIES, FEATURE_WIDTH = 4901, 91, 2048
PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_", "mkldnn::_linear_pointwise")


class Bench:
    def __init__(self, folder, device, precision="float32", **changes):
        self.hardware = choose_hardware(device, precision)
        self.data, self.settings = load_prepared(folder / "prepared"), load_settings("paper", changes)
        self.schedules = schedules.Schedules(self.data, self.settings, self.hardware.device, Grouping().matcher)
        torch.manual_seed(0)
        self.questioner = Questioner(self.settings.questioner, WORDS, CATEGORIES, FEATURE_WIDTH)
        self.oracle = Oracle(self.settings.oracle, WORDS, CATEGORIES)
        self.models = torch.nn.ModuleList([self.questioner, self.oracle]).to(self.hardware.device)

    def save(self, path):
        save_file({name: tensor.cpu() for name, tensor in self.models.state_dict().items()}, path)

    def updates(self, job):
        if job == "supervised":
            return self.schedules.pretraining(self.questioner, 0, 1)
        return self.schedules.self_play(self.questioner, self.oracle, guesswhat.CL, self.data.answers[:0], 0, 1)

    def describe(self):
        """The questions' length, and the share of the encoder's steps that are distinct."""
        scenes = scenes_of(self.data, next(self.updates("self-play")).games, self.hardware.device)
        history = self.questioner.encoder.history()
        self.questioner.encoder.history = lambda: history
        with torch.no_grad():
            played = play_games(self.questioner, scenes, oracle_answerer(self.oracle, scenes), self.settings.turns)
        tokens, count = sum((turn > 0).sum() for turn in played.questions), len(scenes) * self.settings.turns
        return f"{tokens / count:.1f} tokens a question, {len(history) / (tokens + count):.0%} of histories distinct"


def make_weights(folder, device, train_seconds):
    bench = Bench(folder, device)
    make_talkative(
        bench.questioner, bench.oracle, torch.tensor(bench.data.features[:500], device=bench.hardware.device)
    )
    bench.save(folder / "random")
    descriptions = {"random": bench.describe()}
    if train_seconds:
        bench = Bench(folder, device, **{"pretraining.batch_size": 256, "oracle.batch_size": 256})
        optimiser = torch.optim.Adam(bench.models.parameters(), 1e-3, fused=True)
        stages = ((bench.schedules.oracle, bench.oracle, 0.1), (bench.schedules.pretraining, bench.questioner, 0.9))
        for schedule, model, share in stages:
            end = time.perf_counter() + share * train_seconds
            for update in (update for epoch in range(1, 1000) for update in schedule(model, 0, epoch)):
                apply_update(update, optimiser, bench.hardware)
                if time.perf_counter() > end:
                    break
        bench.save(folder / "trained")
        descriptions["trained"] = bench.describe()
    return descriptions


def measure(folder, device, precision, weights, job, steps, fast):
    bench = Bench(folder, device, precision)
    bench.models.load_state_dict(load_file(folder / weights))
    if not fast:
        schedules.self_play_loss = lambda *arguments: baseline.self_play(*arguments)[0]
        schedules.human_loss = baseline.supervised
    # A learning rate of 0 does the same work, and keeps the questions' length as it is.
    optimiser = torch.optim.Adam(bench.questioner.parameters(), 0.0, fused=True)
    updates, rates = bench.updates(job), []
    for _ in range(steps + 1):
        update, started = next(updates), time.perf_counter()
        apply_update(update, optimiser, bench.hardware).item()
        rates.append(len(update.games) / (time.perf_counter() - started))
    on_gpu = bench.hardware.device.type == "cuda"
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    found = {"rate": statistics.median(rates[1:]), "memory": peak / 2**30}
    if fast and not on_gpu:
        update = next(updates)
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as trace:
            started = time.perf_counter()
            apply_update(update, optimiser, bench.hardware)
            seconds = time.perf_counter() - started
        products = [event for event in trace.events() if event.name in PRODUCTS]
        found["product share"] = sum(event.cpu_time_total for event in products) / 1e6 / seconds
        found["gflops"] = sum(map(operations, products)) / len(update.games) * found["rate"] / 1e9
    return found


def operations(event):
    first, second = event.input_shapes[1:3] if "addmm" in event.name else event.input_shapes[:2]
    return 2 * first[0] * math.prod(second)


def peak_gflops(precision):
    """The best rate of a large square product."""
    matrix, best = torch.randn(2048, 2048, dtype=getattr(torch, precision)), 0
    for _ in range(8):
        started = time.perf_counter()
        matrix @ matrix
        best = max(best, 2 * 2048**3 / (time.perf_counter() - started) / 1e9)
    return best


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--train-seconds", type=int, default=0, help="also time weights trained this long")
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        guesswhat.simulate(folder / "corpus", feature_width=FEATURE_WIDTH)
        prepare(folder / "corpus", folder / "corpus" / "features.h5", folder / "prepared", 3)
        descriptions = alone(make_weights, folder, options.device, options.train_seconds)
        peak = alone(peak_gflops, options.precision)
        print(f"Peak on the CPU: {peak:.0f} GFLOPS in {options.precision}. Weights: {descriptions}\n")
        print("| Work | Baseline, games/s | Fast | Ratio | Peak GB | Time in products | Share of peak |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for job, weights in [*(("self-play", weights) for weights in descriptions), ("supervised", "random")]:
            slow = alone(measure, folder, options.device, "float32", weights, job, options.steps, False)
            fast = alone(measure, folder, options.device, options.precision, weights, job, 2 * options.steps, True)
            shares = f"{fast['product share']:.0%} | {fast['gflops'] / peak:.0%}" if "gflops" in fast else "|"
            print(
                f"| {job}, {weights} weights | {slow['rate']:.1f} | {fast['rate']:.1f} "
                f"| {fast['rate'] / slow['rate']:.1f}× | {slow['memory']:.1f} → {fast['memory']:.1f} | {shares} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
