"""No finished training is lost at the save."""

import errno
import json
from pathlib import Path

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import evenhand
from evenhand import EvenhandError
from evenhand.training import saving
from evenhand.training.optimising import TrainingLoop
from tests.tiny_models import WORDS, questions, republished

ROWS = questions()[4:12]


def train(model, out, **options):
    options = {"method": "plain", "batch_size": 4, "learning_rate": 0.01, "device": "cpu"} | options
    return evenhand.train(ROWS, valid=ROWS, model=model, out=out, **options)


@pytest.fixture
def steps(monkeypatch):
    step, taken = TrainingLoop.step, []
    monkeypatch.setattr(TrainingLoop, "step", lambda self, batch: (taken.append(self), step(self, batch)))
    return taken


def test_settings_that_transformers_would_not_write_are_kept(tiny_models, tmp_path):
    kept = {"temperature": 0.6, "top_p": 0.9, "length_penalty": 2.0, "stop_strings": ["?"], "forced_eos_token_id": 1}
    model = republished(tiny_models["chat"], tmp_path / "model", pad_token_id=-1, num_return_sequences=2, **kept)
    model = republished(model, tmp_path / "padded", "config.json", pad_token_id=-1)
    folder = train(model, tmp_path / "run", method="td-sampled").folder
    saved = transformers.AutoModelForCausalLM.from_pretrained(folder).generation_config.to_diff_dict()
    assert saved.items() >= (kept | {"pad_token_id": 1}).items() and "do_sample" not in saved


def test_t5gemma_with_lora_keeps_its_output_layer(tiny_models, tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    ids = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
    half = sizes | ids | {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.T5GemmaConfig(encoder=half, decoder=half, vocab_size=len(WORDS))
    base = transformers.T5GemmaForConditionalGeneration(config)
    base.save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(tiny_models["seq2seq"]).save_pretrained(tmp_path / "model")
    run = train(tmp_path / "model", tmp_path / "run", lora=2, precision="float32")
    saved, found = transformers.AutoModelForSeq2SeqLM.from_pretrained(run.folder, output_loading_info=True)
    assert not found["missing_keys"]
    assert torch.equal(saved.lm_head.out_proj.weight, base.model.decoder.embed_tokens.weight)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.folder)
    prompts, replies = (torch.tensor([tokenizer.encode(row[key]) for row in ROWS]) for key in ("prompt", "completion"))
    assert saved(prompts, labels=replies).loss.item() == pytest.approx(run.summary.kept.valid_loss, abs=1e-4)


def test_weights_that_a_model_would_leave_out_are_saved(tiny_models, tmp_path):
    sizes = {
        f"{side}_{size}": 2 for side in ("encoder", "decoder") for size in ("layers", "attention_heads", "ffn_dim")
    }
    ids = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    transformers.MarianMTModel(transformers.MarianConfig(d_model=8, **sizes, **ids)).save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(tiny_models["seq2seq"]).save_pretrained(tmp_path / "model")
    saved = load_file(train(tmp_path / "model", tmp_path / "run").folder / "model.safetensors")
    assert "model.encoder.embed_positions.weight" in saved


def full_disk(folder):
    raise OSError(errno.ENOSPC, "No space left on device")


def other_weights(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: weight + 1e-4 for name, weight in weights.items()}, folder / "other")
    (folder / "other").replace(folder / "model.safetensors")


def other_config(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"rms_norm_eps": 100.0}))


FAULTS = [(full_disk, "No space left"), (other_weights, "weight differs"), (other_config, "predicts otherwise")]


@pytest.mark.parametrize(("fault", "cause"), FAULTS)
def test_a_bad_save_stops_the_run_early_or_keeps_its_checkpoint(
    tiny_models, tmp_path, monkeypatch, steps, fault, cause
):
    write, out, fails_from = saving._write, tmp_path / "run", 0

    def faulty(model, folder, **options):
        write(model, folder, **options)
        if len(steps) >= fails_from:
            fault(folder)

    monkeypatch.setattr(saving, "_write", faulty)
    with pytest.raises(EvenhandError, match=f"{cause}.* no training is lost"):
        train(tiny_models["chat"], out, lora=2)
    assert not steps and not out.exists()

    fails_from = 1
    with pytest.raises(EvenhandError, match=f"{cause}.* The checkpoint is kept"):
        train(tiny_models["chat"], out, lora=2)
    assert [path.name for path in out.rglob("*.safetensors")] == ["checkpoint.safetensors"]
    assert not (out / "config.json").exists()

    fails_from = 3
    assert train(tiny_models["chat"], out, lora=2).summary.steps == len(steps) == 2
    assert [path.name for path in out.rglob("*.safetensors")] == ["model.safetensors"]


@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float32])
def test_calibrating_changes_no_weight_whatever_precision_the_config_names(tiny_models, tmp_path, stored):
    model = republished(tiny_models["chat"], tmp_path / "model", "config.json", dtype="bfloat16")
    weights = {name: w.to(stored) for name, w in load_file(f"{tiny_models['chat']}/model.safetensors").items()}
    save_file(weights, f"{model}/model.safetensors")
    run = evenhand.calibrate(ROWS, model=model, out=tmp_path / "run")
    torch.testing.assert_close(load_file(run.folder / "model.safetensors"), weights, rtol=0, atol=0)


@pytest.mark.parametrize("kind", ["seq2seq", "causal", "chat"])
def test_adapters_saved_alone_load_in_peft_and_equal_the_merged_model(tiny_models, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(Path(tiny_models[kind]).parent)
    whole, alone = (train(kind, tmp_path / str(merge), lora=2, merge=merge, epochs=3).folder for merge in (True, False))
    monkeypatch.chdir(tmp_path)  # the base was named by a relative path
    assert not (alone / "model.safetensors").exists() and not (alone / "config.json").exists()
    assert "without their base" in (alone / "README.md").read_text()
    name = "ModelForSeq2SeqLM" if kind == "seq2seq" else "ModelForCausalLM"
    ids = torch.tensor([[6, 12, 18, 9]])
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if kind == "seq2seq" else {})
    base, merged = (getattr(transformers, f"Auto{name}").from_pretrained(path) for path in (tiny_models[kind], whole))
    adapted = getattr(peft, f"AutoPeft{name}").from_pretrained(alone)
    torch.testing.assert_close(adapted(**inputs).logits, merged(**inputs).logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(adapted(**inputs).logits, base(**inputs).logits, atol=1e-2)
    assert evenhand.generate(ROWS, model=alone, max_new_tokens=5) == evenhand.generate(
        ROWS, model=whole, max_new_tokens=5
    )


def test_no_merge_is_refused_where_it_could_not_be_kept(tiny_models, tmp_path):
    with pytest.raises(EvenhandError, match="Add --lora"):
        train(tiny_models["chat"], tmp_path / "none", merge=False)
    adapter = train(tiny_models["chat"], tmp_path / "adapter", lora=2, merge=False).folder
    with pytest.raises(EvenhandError, match="is an adapter"):
        train(adapter, tmp_path / "again", lora=2, merge=False)

    earlier = train(tiny_models["chat"], tmp_path / "earlier", lora=2).folder
    manifest = json.loads((earlier / "run.json").read_text())
    del manifest["settings"]["merge"]
    (earlier / "run.json").write_text(json.dumps(manifest | {"format": 1}))
    assert train(tiny_models["chat"], earlier, lora=2).folder == earlier
    with pytest.raises(EvenhandError, match="merge is True, not False"):
        train(tiny_models["chat"], earlier, lora=2, merge=False)
