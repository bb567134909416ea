"""Our training beside TRL's SFTTrainer, on the same causal model, chats, batch size, precision and optimiser.

python -m benchmarks.sft_speed [DATA] [--model NAME] [--rows N] [--valid-rows N] [--batch-size N] [--repeats N]

DATA, by default $EVENHAND_DATA, holds canard/{train,valid}.jsonl. Every run makes one pass, with the loss on replies
only. A whole call also loads, tokenises, validates and saves. TRL validates by the loss alone; we also generate and
audit replies, and load each save again to compare it. TRL's steps leave out its collating, and ours include it.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import datasets
import huggingface_hub
import torch
import transformers
import trl

import evenhand
from benchmarks.training_methods import CHAT, as_chats, shuffled
from evenhand.data.sources import open_table
from evenhand.systems.device import PRECISIONS, choose_hardware
from evenhand.training.options import DEFAULT_METHOD

LEARNING_RATE, MAX_LENGTH, WARM_UP_SHARE = 5e-5, 512, 0.05
KINDS = ("female", "male", "neither")
TRL_SAMPLERS = {"TRL": "random", "TRL, grouped by length": "group_by_length"}
PLAIN, DEFAULT = "evenhand, plain", f"evenhand, {DEFAULT_METHOD} (default)"


@dataclass(frozen=True)
class Work:
    rows: list[dict]
    valid: list[dict]


@dataclass(frozen=True)
class Timing:
    steps: int
    in_steps: float
    whole: float


class StepClock(transformers.TrainerCallback):
    seconds = 0.0

    def on_step_begin(self, *_, **__):
        self._started = time.perf_counter()

    def on_step_end(self, *_, **__):
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        self.seconds += time.perf_counter() - self._started


def run_trl(sampler, settings, hardware, work, folder):
    def as_dataset(rows):
        return datasets.Dataset.from_list(
            [{"prompt": r["messages"][:-1], "completion": r["messages"][-1:]} for r in rows]
        )

    config = trl.SFTConfig(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=settings.batch_size,
        per_device_eval_batch_size=settings.batch_size,
        learning_rate=LEARNING_RATE,
        warmup_steps=WARM_UP_SHARE,
        max_length=MAX_LENGTH,
        completion_only_loss=True,
        train_sampling_strategy=sampler,
        activation_checkpointing=False,
        pad_to_multiple_of=None,  # its default pads these short rows to 128 tokens
        model_init_kwargs={"dtype": torch.float32},
        bf16=hardware.bfloat16,
        use_cpu=hardware.device.type == "cpu",
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    clock = StepClock()
    trainer = trl.SFTTrainer(
        settings.model,
        config,
        train_dataset=as_dataset(work.rows),
        eval_dataset=as_dataset(work.valid),
        callbacks=[clock],
    )
    trainer.train()
    trainer.evaluate()
    trainer.save_model()
    return trainer.state.global_step, clock.seconds


def run_ours(method, settings, hardware, work, folder):
    summary = evenhand.train(
        work.rows,
        valid=work.valid,
        out=folder,
        model=settings.model,
        batch_size=settings.batch_size,
        learning_rate=LEARNING_RATE,
        max_length=MAX_LENGTH,
        cluster_field="subject",
        device=str(hardware.device),
        precision=settings.precision,
        **method,
    ).summary
    return summary.steps, summary.seconds


def timed(run, work):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        started = time.perf_counter()
        steps, seconds = run(work, folder)
        return Timing(steps, seconds, time.perf_counter() - started)


def chats(rows, most_of_a_kind):
    return as_chats(rows, **dict.fromkeys(KINDS, most_of_a_kind))


def report(timings):
    """Medians. TRL is taken at the faster of its two settings, for each column."""
    steps = {name: statistics.median(timing.in_steps for timing in found) for name, found in timings.items()}
    whole = {name: statistics.median(timing.whole for timing in found) for name, found in timings.items()}
    print("| Run | Steps | In steps, s | Whole call, s |\n|---|--:|--:|--:|")
    for name, found in timings.items():
        print(f"| {name} | {found[0].steps} | {steps[name]:.2f} | {whole[name]:.2f} |")
    ratios = {
        "plain / TRL at its best": lambda seconds: seconds[PLAIN] / min(seconds[name] for name in TRL_SAMPLERS),
        "default / TRL at its best": lambda seconds: seconds[DEFAULT] / min(seconds[name] for name in TRL_SAMPLERS),
        "default / plain": lambda seconds: seconds[DEFAULT] / seconds[PLAIN],
        "default, less the plain run within it / plain": lambda seconds: seconds[DEFAULT] / seconds[PLAIN] - 1,
    }
    print("\n| Ratio of times | In steps | Whole call |\n|---|--:|--:|")
    for name, ratio in ratios.items():
        print(f"| {name} | {ratio(steps):.2f} | {ratio(whole):.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("EVENHAND_DATA"))
    parser.add_argument("--model", default=CHAT)
    parser.add_argument("--rows", type=int, default=640)
    parser.add_argument("--valid-rows", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=PRECISIONS)
    settings = parser.parse_args()
    if settings.data is None:
        parser.error("give DATA, or set EVENHAND_DATA")
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    train, valid = (shuffled(open_table(settings.data / "canard" / f"{n}.jsonl").rows()) for n in ("train", "valid"))
    work = Work(chats(train[: settings.rows], None), chats(valid[: settings.valid_rows], None))
    hardware = choose_hardware(settings.device, settings.precision)
    runs = {name: partial(run_trl, sampler, settings, hardware) for name, sampler in TRL_SAMPLERS.items()}
    runs[PLAIN] = partial(run_ours, {"method": "plain"}, settings, hardware)
    runs[DEFAULT] = partial(run_ours, {}, settings, hardware)
    # Imports, the download and the first allocations would otherwise fall to whichever runs first.
    for name in ("TRL", PLAIN):
        timed(runs[name], Work(chats(train, 2), chats(valid, 2)))
    timings = {name: [] for name in runs}
    for _ in range(settings.repeats):
        for name, run in runs.items():
            timings[name].append(timed(run, work))
    print(
        f"{settings.model}: {len(work.rows):,} rows in batches of {settings.batch_size}, {len(work.valid):,} to "
        f"validate; {hardware}, {torch.get_num_threads()} threads; trl {trl.__version__}\n"
    )
    report(timings)


if __name__ == "__main__":
    main()
