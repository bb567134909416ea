"""The fast path beside the baseline, at `paper` size, on simulated games.

python -m benchmarks.guesswhat_speed [--run FOLDER] [--steps N] [--precision bfloat16] [--device cuda]
    [--preset NAME] [--scenes N] [--feature-width N] [--peak-size N]

With --run it takes that run's games, and also times its first pre-trained questioner, widened to the size in use.
Each measurement has a process of its own, for its peak memory. The baseline always runs in float32.
"""

import argparse
import itertools
import math
import multiprocessing
import resource
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.profiler import ProfilerActivity, profile

from benchmarks import guesswhat_baseline as baseline
from benchmarks.guesswhat_weights import make_talkative, widen
from evenhand import guesswhat
from evenhand.data.options import Grouping
from evenhand.paper.guesswhat import schedules
from evenhand.paper.guesswhat.batches import scenes_of
from evenhand.paper.guesswhat.experiment import PRETRAINED, Experiment, apply_update
from evenhand.paper.guesswhat.figures import likeness
from evenhand.paper.guesswhat.networks import Oracle, Questioner, oracle_answerer, play_games
from evenhand.paper.guesswhat.prepared import load_prepared, prepare
from evenhand.paper.guesswhat.settings import load_settings, stored_settings
from evenhand.runtime.process import own_process
from evenhand.systems.device import choose_hardware
from evenhand.training.team import ALONE

WORDS, CATEGORIES = 4901, 91
PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_", "mkldnn::_linear_pointwise")


class Bench:
    def __init__(self, folder, options, precision="float32"):
        self.hardware = choose_hardware(options.device, precision)
        self.data, self.settings = load_prepared(folder / "prepared"), load_settings(options.preset)
        self.schedules = schedules.Schedules(self.data, self.settings, self.hardware.device, Grouping().matcher)
        torch.manual_seed(0)
        self.questioner = Questioner(self.settings.questioner, WORDS, CATEGORIES, options.feature_width)
        self.oracle = Oracle(self.settings.oracle, WORDS, CATEGORIES)
        self.models = torch.nn.ModuleList([self.questioner, self.oracle]).to(self.hardware.device)

    def save(self, path):
        save_file({name: tensor.cpu() for name, tensor in self.models.state_dict().items()}, path)

    def updates(self, job):
        """Those of a second epoch. The first also trains the guesser, or is on human questions."""
        if job == "supervised":
            return self.schedules.pretraining(self.questioner, 0, 2)
        return self.schedules.self_play(self.questioner, self.oracle, guesswhat.CL, self.data.answers[:0], 0, 2)

    def describe(self):
        """How long and how varied the questions of one batch are."""
        scenes = scenes_of(self.data, next(self.updates("self-play")).games, self.hardware.device)
        history = self.questioner.encoder.history()
        with mock.patch.object(self.questioner.encoder, "history", return_value=history), torch.no_grad():
            played = play_games(self.questioner, scenes, oracle_answerer(self.oracle, scenes), self.settings.turns)
        tokens, count = sum((turn > 0).sum() for turn in played.questions), len(scenes) * self.settings.turns
        asked = likeness(played.asked([f"w{number}" for number in range(WORDS)]))
        return (
            f"{tokens / count:.1f} tokens a question, repq {asked.repq:.0%}, qdiv {asked.qdiv:.0%}, "
            f"{len(history) / (tokens + count):.0%} of histories distinct"
        )


def make_games(folder, options):
    if options.run:
        shutil.copytree(options.run / "prepared", folder / "prepared")
        features = np.load(path := folder / "prepared" / "features.npy")
        np.save(path, np.pad(features, ((0, 0), (0, options.feature_width - features.shape[1]))))
    else:
        guesswhat.simulate(folder / "corpus", size=options.scenes, feature_width=options.feature_width)
        prepare(folder / "corpus", folder / "corpus" / "features.h5", folder / "prepared", 3)


def make_weights(folder, options):
    bench = Bench(folder, options)
    bench.save(folder / "initial")
    make_talkative(
        bench.questioner, bench.oracle, torch.tensor(bench.data.features[:500], device=bench.hardware.device)
    )
    bench.save(folder / "random")
    descriptions = {"random": bench.describe()}
    if options.run:
        settings = stored_settings(options.run)
        run = Experiment(options.run, settings, Grouping().matcher, bench.hardware, ALONE)
        run.checkpoint("oracle").load(run.oracle)
        widen(run.oracle, bench.oracle)
        widen(run.questioner(0, PRETRAINED), bench.questioner)
        bench.save(folder / "trained")
        descriptions["trained"] = bench.describe()
    return descriptions


def use_the_baseline():
    def human_loss(questioner, dialogues, portion, *, asking, guessing, padded_to):
        """One process has the whole batch, so its portion changes nothing."""
        return baseline.supervised(questioner, dialogues, asking=asking, guessing=guessing, padded_to=padded_to)

    schedules.self_play_loss = lambda *arguments: baseline.self_play(*arguments)[0]
    schedules.human_loss = human_loss


def measure(folder, options, precision, weights, job, steps, fast):
    bench = Bench(folder, options, precision)
    bench.models.load_state_dict(load_file(folder / weights))
    if not fast:
        use_the_baseline()
    # A learning rate of 0 does the same work, and keeps the questions' length as it is.
    optimiser = torch.optim.Adam(bench.questioner.parameters(), 0.0, fused=True)

    def step(update):
        return apply_update(update, optimiser, bench.hardware).item()

    updates = itertools.cycle(bench.updates(job))
    first_loss = step(next(updates))  # also the warm-up
    timings = [(update, seconds_for(step, update)) for update in itertools.islice(updates, steps)]
    on_gpu = bench.hardware.device.type == "cuda"
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rate = statistics.median(len(update.games) / seconds for update, seconds in timings)
    found = {"loss": first_loss, "rate": rate, "memory": peak / 2**30}
    if fast and not on_gpu:
        # Batches differ in their work, so the operations are counted on the very updates that were timed.
        traces = [trace_products(step, update) for update, _ in timings]
        operations, in_products, traced = map(sum, zip(*traces, strict=True))
        found["product share"] = in_products / traced
        found["gflops"] = operations / sum(seconds for _, seconds in timings) / 1e9
        found["gflops in products"] = operations / in_products / 1e9
    return found


def seconds_for(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def trace_products(function, *arguments):
    """The operations in a call's matrix products, the seconds in them, and the seconds in the whole call."""
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as trace:
        seconds = seconds_for(function, *arguments)
    products = [event for event in trace.events() if is_product(event)]
    return sum(map(operations_of, products)), sum(event.cpu_time_total for event in products) / 1e6, seconds


def is_product(event):
    """Autocast records a product that it converts twice, one inside the other. Only the inner one counts."""
    return event.name in PRODUCTS and not any(child.name in PRODUCTS for child in event.cpu_children)


def operations_of(event):
    first, second = event.input_shapes[1:3] if "addmm" in event.name else event.input_shapes[:2]
    return 2 * first[0] * math.prod(second)


def kernels(weight):
    """Each way to compute x·Wᵀ. Which is fastest depends on the processor and the precision."""
    transposed = weight.T.contiguous()
    found = {"plain": lambda inputs: inputs @ transposed, "transposed": lambda inputs: inputs @ weight.T}
    has_onednn = hasattr(torch.ops.mkldnn, "_linear_pointwise")
    if has_onednn and (weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 128)
        found["packed"] = lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], "")
    return found


def kernel_gflops(precision, size):
    """Each kernel's best rate, over several shapes: the largest is seldom the fastest."""
    choose_hardware("cpu", precision)  # sets up the allocator as training does
    dtype, best = getattr(torch, precision), {}
    for rows, width in itertools.product((size // 2, size), (size // 4, size // 2, size)):
        inputs, weight = torch.randn(rows, width, dtype=dtype), torch.randn(size, width, dtype=dtype)
        for name, kernel in kernels(weight).items():
            seconds = min(seconds_for(kernel, inputs) for _ in range(8))
            best[name] = max(best.get(name, 0), 2 * rows * width * size / seconds / 1e9)
    return best


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(as_the_command_line, function, *arguments).result()


def as_the_command_line(function, *arguments):
    """Which may tune the allocator."""
    with own_process():
        return function(*arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--run", type=Path, help="the folder of a `guesswhat run` at a smaller size")
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--preset", default="paper", help="the models' and batches' sizes")
    parser.add_argument("--scenes", type=int, help="as `guesswhat simulate --size`")
    parser.add_argument("--feature-width", type=int, default=2048)
    parser.add_argument("--peak-size", type=int, default=2048, help="the longest side of the peak's products")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone(make_games, folder, options)
        descriptions = alone(make_weights, folder, options)
        print(f"Weights: {descriptions}", flush=True)
        results = {}
        # Not the random weights: their extreme logits give subnormal gradients, which some processors crawl through.
        for job, weights in [*(("self-play", weights) for weights in descriptions), ("supervised", "initial")]:
            slow = alone(measure, folder, options, "float32", weights, job, options.steps, False)
            fast = alone(measure, folder, options, options.precision, weights, job, 2 * options.steps, True)
            work = f"{job}, {weights} weights"
            results[work] = slow, fast
            print(f"First loss in {work}: baseline {slow['loss']:.5f}, fast {fast['loss']:.5f}", flush=True)
    print_table(results, alone(kernel_gflops, options.precision, options.peak_size), options.precision)


def print_table(results, rates, precision):
    # What the updates' own products reached is a rate that the processor can reach, whatever the trials found.
    rates = rates | {"in the updates": max(fast.get("gflops in products", 0) for _, fast in results.values())}
    peak = max(rates.values())
    each = ", ".join(f"{name} {rate:.0f}" for name, rate in rates.items())
    print(f"Peak on the CPU: {peak:.0f} GFLOPS in {precision} ({each}).\n")
    print("| Work | Baseline, games/s | Fast | Ratio | Peak GB | Time in products | Share of peak | Ratio at peak |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for work, (slow, fast) in results.items():
        ratio, shares = fast["rate"] / slow["rate"], "| |"
        if "gflops" in fast:
            shares = f"{fast['product share']:.0%} | {fast['gflops'] / peak:.0%} | {ratio * peak / fast['gflops']:.1f}×"
        print(
            f"| {work} | {slow['rate']:.1f} | {fast['rate']:.1f} | {ratio:.1f}× "
            f"| {slow['memory']:.1f} → {fast['memory']:.1f} | {shares} |"
        )


if __name__ == "__main__":
    main()
