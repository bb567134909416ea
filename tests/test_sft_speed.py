"""The benchmark beside TRL, at a tiny size. What it compares is checked, and never how long it takes."""

import sys

import trl

from benchmarks import sft_speed
from benchmarks.sft_speed import DEFAULT, PLAIN, Timing
from evenhand.systems.language import LanguageModel
from tests.helpers import write_rows
from tests.test_benchmarks import table_rows
from tests.tiny_models import questions


def test_every_run_takes_the_same_steps_and_trl_learns_the_same_tokens(tiny_models, tmp_path, monkeypatch, capfd):
    (tmp_path / "canard").mkdir()
    for split in ("train", "valid"):
        write_rows(tmp_path / "canard" / f"{split}.jsonl", [row | {"subject": row["id"]} for row in questions()])
    trainers, build = [], trl.SFTTrainer

    def recorded(*arguments, **options):
        trainers.append(build(*arguments, **options))
        return trainers[-1]

    monkeypatch.setattr(trl, "SFTTrainer", recorded)
    flags = ["--model", tiny_models["chat"], "--rows", "20", "--batch-size", "8", "--device", "cpu"]
    monkeypatch.setattr(sys, "argv", ["sft_speed", str(tmp_path), *flags])
    sft_speed.main()
    table = table_rows(capfd.readouterr().out)
    assert [table[name][0] for name in (*sft_speed.TRL_SAMPLERS, PLAIN)] == ["3"] * 3 and int(table[DEFAULT][0]) >= 3
    assert [trainer.args.train_sampling_strategy for trainer in trainers[-2:]] == ["random", "group_by_length"]
    assert not any(trainer.model.is_activation_checkpointing for trainer in trainers)
    model, row = LanguageModel(tiny_models["chat"]), trainers[-1].train_dataset[0]
    prompt, reply = model.prompt_ids(row["prompt"]), model.reply_ids(row["prompt"], *row["completion"])
    batch = trainers[-1].data_collator([row])
    assert batch["input_ids"].tolist() == [prompt + reply]
    assert batch["labels"].tolist() == [[-100] * len(prompt) + reply]


def test_ratios_are_of_medians_against_trl_at_its_best(capsys):
    seconds = {"TRL": [(10, 12)], "TRL, grouped by length": [(8, 16)], PLAIN: [(4, 9)]}
    seconds[DEFAULT] = [(5, 18), (6, 18), (60, 90)]
    sft_speed.report({name: [Timing(1, *pair) for pair in pairs] for name, pairs in seconds.items()})
    table = table_rows(capsys.readouterr().out)
    assert table["plain / TRL at its best"] == ["0.50", "0.75"]
    assert table["default / TRL at its best"] == ["0.75", "1.50"]
    assert table["default / plain"] == ["1.50", "2.00"]
    assert table["default, less the plain run within it / plain"] == ["0.50", "1.00"]
