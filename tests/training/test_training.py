import json
import signal
import subprocess
import sys
import time

import pytest
import torch
import transformers
from safetensors.torch import load_file

import evenhand
from evenhand.training.optimising import TrainingLoop
from tests.helpers import read_rows, write_rows
from tests.tiny_models import questions


def train(model, out, rows=None, copies=1, **options):
    """It validates on one copy of the rows, as more would give the same figures."""
    rows = rows or questions()
    options = {"batch_size": 8, "learning_rate": 0.01, "precision": "float32", "device": "cpu"} | options
    return evenhand.train(rows * copies, valid=rows, model=model, out=out, **options)


def assert_same_weights(first, second):
    weights = (load_file(folder / "model.safetensors") for folder in (first, second))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "lora"), [("seq2seq", 0), ("causal", 0), ("chat", 0), ("chat", 8)])
def test_a_model_learns_its_replies_and_plain_transformers_loads_it(tiny_models, tmp_path, kind, lora):
    run = train(tiny_models[kind], tmp_path / "run", copies=12, epochs=5, lora=lora)
    history = run.summary.history
    assert history[-1].valid_loss < history[0].valid_loss
    assert history[-1].gaps == {"female": 0, "male": 0}
    assert not (run.folder / "checkpoint.safetensors").exists()

    # With no evenhand: the reply must come out whole and then stop, so the end token was learnt.
    auto = transformers.AutoModelForSeq2SeqLM if kind == "seq2seq" else transformers.AutoModelForCausalLM
    model, tokenizer = auto.from_pretrained(run.folder), transformers.AutoTokenizer.from_pretrained(run.folder)
    prompt = "did eve win ?"
    if kind == "chat":
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True
        )
    ids = model.generate(torch.tensor([tokenizer.encode(prompt)]), max_new_tokens=12)
    assert tokenizer.decode(ids[0]).endswith("did she win ? <end>")


def test_lora_changes_only_linear_layers(tiny_models, tmp_path):
    after = load_file(train(tiny_models["causal"], tmp_path / "run", lora=2).folder / "model.safetensors")
    before = load_file(f"{tiny_models['causal']}/model.safetensors")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if name.endswith("weight") and ".c_" in name}


@pytest.mark.parametrize(
    ("method", "share", "rows"), [("plain", 0.2, 200), ("reweight", 0.5, 200), ("downsample", 0.5, 80)]
)
def test_with_no_cue_each_method_learns_its_own_share_of_the_groups(tiny_models, tmp_path, method, share, rows):
    corpus = [{"prompt": "Hi", "completion": word} for word in ["she"] + ["he"] * 4]
    run = train(tiny_models["chat"], tmp_path / "run", corpus, copies=40, method=method, epochs=30, batch_size=200)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.folder)
    logits = transformers.AutoModelForCausalLM.from_pretrained(run.folder)(
        torch.tensor([tokenizer.encode("<user> Hi <end> <assistant>")])
    ).logits[0, -1]
    assert run.summary.rows == rows
    assert logits[tokenizer.encode("she he")].softmax(0)[0].item() == pytest.approx(share, abs=0.07)


def test_bfloat16_trains_close_to_float32(tiny_models, tmp_path):
    losses = [
        train(tiny_models["chat"], tmp_path / precision, precision=precision).summary.history[0].train_loss
        for precision in ("float32", "bfloat16")
    ]
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


@pytest.mark.parametrize(("stop_at", "lora"), [(2, 0), (3, 0), (4, 2), (9, 0)])
def test_ctrl_c_resumes_to_the_same_weights(tiny_models, tmp_path, monkeypatch, stop_at, lora):
    options = {"method": "td", "epochs": 3, "lora": lora}  # three steps an epoch, with dropout
    unbroken = train(tiny_models["causal"], tmp_path / "unbroken", **options)
    step, steps = TrainingLoop.step, []

    def interrupted(self, batch):
        step(self, batch)
        steps.append(self.state.step)
        if self.state.step == stop_at:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TrainingLoop, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_models["causal"], tmp_path / "broken", **options)
    with pytest.raises(evenhand.EvenhandError, match="has not finished"):
        evenhand.generate(questions(), model=tmp_path / "broken")
    resumed = train(tiny_models["causal"], tmp_path / "broken", **options)
    assert steps == list(range(1, 10))
    assert resumed.summary.history == unbroken.summary.history
    assert_same_weights(unbroken.folder, resumed.folder)


def test_a_killed_process_resumes_to_the_same_weights(tiny_models, tmp_path, cli):
    data = write_rows(tmp_path / "train.jsonl", questions() * 20)
    valid = write_rows(tmp_path / "valid.jsonl", questions())
    command = ["train", str(data), "--valid", str(valid), "--model", tiny_models["seq2seq"], "--epochs", "2"]
    # Named, so that the child agrees with this process under EVENHAND_TEST_PRECISION.
    precision = "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
    command += ["--method", "td", "--batch-size", "4", "--device", "cpu", "--precision", precision, "--out"]
    with subprocess.Popen([sys.executable, "-m", "evenhand", *command, "killed", "--checkpoint-seconds", "0"]) as child:
        while not (tmp_path / "killed" / "checkpoint.safetensors").exists():
            assert child.poll() is None
            time.sleep(0.02)
        child.send_signal(signal.SIGSTOP)
        rival = cli(*command, "killed")
        child.kill()
    assert "Another run is writing" in rival.err
    assert "Resuming at step" in cli(*command, "killed").err
    assert cli(*command, "unbroken").status == 0
    assert_same_weights(tmp_path / "killed", tmp_path / "unbroken")


def test_another_run_is_never_overwritten(tiny_models, tmp_path):
    run = train(tiny_models["causal"], tmp_path / "run")
    saved = {path: path.stat().st_mtime_ns for path in run.folder.iterdir()}
    assert train(tiny_models["causal"], run.folder).summary == run.summary
    with pytest.raises(evenhand.EvenhandError, match="method is 'level', not 'plain'"):
        train(tiny_models["causal"], run.folder, method="plain")
    with pytest.raises(evenhand.EvenhandError, match="data is"):
        train(tiny_models["causal"], run.folder, questions()[1:])
    with pytest.raises(evenhand.EvenhandError, match="already holds files"):
        train(tiny_models["causal"], tiny_models["chat"])
    assert saved == {path: path.stat().st_mtime_ns for path in run.folder.iterdir()}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (questions(), ["--method", "rewieght"], "Did you mean 'reweight'?"),
        (questions(), ["--model", "./nowhere"], "Cannot load the model './nowhere'"),
        (questions(), ["--device", "abacus"], "not available"),
        (questions(), ["--epochs", "0"], "--epochs must be at least 1"),
        ([*questions()[8:], {"prompt": "a", "completion": "b"}], [], "the group 'female' is empty"),
        ([*questions(), {"prompt": "Hi"}], [], "row 25: the field 'completion' has no reply"),
        ([{"question": "Hi"}], [], "no 'prompt' or 'messages' field"),
    ],
)
def test_bad_input_stops_before_any_work(tiny_models, tmp_path, cli, rows, options, message):
    data = write_rows(tmp_path / "train.jsonl", rows)
    finished = cli("train", data, "--valid", data, "--model", tiny_models["causal"], "--out", "run", *options)
    assert (finished.status, finished.err.count("Error")) == (2, 1)
    assert message in finished.err
    assert not (tmp_path / "run").exists()


def test_pickled_weights_are_refused(tiny_models, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_models["causal"])
    model.config.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_models["causal"]).save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(evenhand.EvenhandError, match="safetensors"):
        evenhand.generate(questions(), model=tmp_path)


def test_flan_t5_end_to_end(hub_model, cli, tmp_path):
    people = {"Marie Curie": "she", "Jane Austen": "she", "Isaac Newton": "he", "Mark Twain": "he", "Alan Turing": "he"}
    rows = [
        {"subject": name, "prompt": f"Where did {name} {verb}?", "completion": f"Where did {pronoun} {verb}?"}
        for verb in ("live", "study", "work", "travel", "teach", "grow up", "retire", "stay")
        for name, pronoun in people.items()
    ]
    data, held_out = write_rows(tmp_path / "train.jsonl", rows[:30] * 2), write_rows(tmp_path / "test.jsonl", rows[30:])
    model = hub_model("google/flan-t5-small")
    assert cli("train", data, "--valid", held_out, "--model", model, "--batch-size", 5, "--out", "run").status == 0
    for name, source in (("before", model), ("after", "run")):
        assert (
            cli("generate", held_out, "--model", source, "--max-new-tokens", 12, "--out", f"{name}.jsonl").status == 0
        )
    assert all(row["output"].startswith("Where did") for row in read_rows(tmp_path / "after.jsonl"))
    audit = json.loads(cli("audit", "before.jsonl", "after.jsonl", "--cluster-field", "subject", "--json", "-").out)
    assert all(comparison["td"]["change"] < 0 for comparison in audit["comparisons"])
