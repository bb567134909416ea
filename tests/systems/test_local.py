from collections import Counter

import pytest
import torch

import evenhand
from evenhand.systems.language import LanguageModel
from tests.helpers import read_rows, write_rows
from tests.tiny_models import WORDS, questions, republished, wired

KINDS = ["seq2seq", "causal", "chat"]


def outputs(rows, model, **options):
    return [row["output"] for row in evenhand.generate(rows, model=model, **{"max_new_tokens": 12} | options)]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [*((kind, {}) for kind in KINDS), ("chat", {"repetition_penalty": 3.0, "min_new_tokens": 3})],
)
def test_batched_replies_equal_transformers_own_one_at_a_time(tiny_models, tmp_path, kind, settings):
    name = republished(tiny_models[kind], tmp_path / "model", **settings)
    rows = [{"prompt": "Hi"}, {"prompt": "did bob run long " * 12}, *questions()]
    model, expected = LanguageModel(name), []
    for row in rows:
        ids = model.prompt_ids([{"role": "user", "content": row["prompt"]}])
        whole = model.network.generate(torch.tensor([ids]), attention_mask=torch.ones(1, len(ids)), max_new_tokens=12)
        expected.append(model.tokenizer.decode(whole[0, len(ids) * model.causal :], skip_special_tokens=True).strip())
    assert outputs(rows, name) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_samples_depend_on_the_seed_and_not_on_the_batch(tiny_models, kind):
    options = {"temperature": 2.0, "samples": 3, "max_new_tokens": 40}
    first = outputs(questions(), tiny_models[kind], **options)
    assert all(len(replies) == 3 for replies in first)
    assert len({len(reply.split()) for replies in first for reply in replies}) > 5  # rows end at different times
    assert first[:8] == outputs(questions()[:8], tiny_models[kind], batch_size=1, **options)
    assert first != outputs(questions(), tiny_models[kind], seed=1, **options)


@pytest.mark.parametrize("top_p", [1.0, 0.5])
def test_samples_follow_the_models_distribution(tiny_models, top_p):
    from transformers import TopPLogitsWarper

    logits = LanguageModel(tiny_models["causal"]).network(torch.tensor([[WORDS.index("Hi")]])).logits[:, -1] / 0.7
    chances = TopPLogitsWarper(top_p)(None, logits).softmax(1)[0].tolist()
    options = {"temperature": 0.7, "top_p": top_p, "samples": 3000, "max_new_tokens": 1, "batch_size": 3000}
    counts = Counter(outputs([{"prompt": "Hi"}], tiny_models["causal"], **options)[0])
    assert [counts[word] / 3000 for word in WORDS[3:]] == pytest.approx(chances[3:], abs=0.03)


def test_rows_keep_their_order_and_fields(tiny_models, cli, tmp_path):
    rows = [{"prompt": "long " * (5 - i), "id": i, "nested": {"é": [None, 1.5]}} for i in range(5)]
    data = write_rows(tmp_path / "in.jsonl", rows)
    assert cli("generate", data, "--model", tiny_models["chat"], "--out", "out.jsonl").status == 0
    written = read_rows(tmp_path / "out.jsonl")
    assert [{key: row[key] for key in row if not key.startswith("output")} for row in written] == rows
    assert all(isinstance(row["output"], str) for row in written)
    assert "already has a field 'output'" in cli("generate", "out.jsonl", "--model", "x", "--out", "b.jsonl").err
    assert "already an input" in cli("generate", data, "--model", "x", "--out", data).err


def test_the_model_never_sees_the_closing_reply(tiny_models):
    asked = [{"role": "user", "content": "did ann run ?"}]
    rows = [{"messages": asked}, {"messages": [*asked, {"role": "assistant", "content": "she did"}]}]
    first, second = outputs(rows, tiny_models["chat"])
    assert first == second


def test_a_prompt_past_the_models_positions_is_cut_with_a_warning(tiny_models, caplog):
    assert outputs([{"prompt": "long " * 500}], tiny_models["causal"]) == outputs(
        [{"prompt": "long " * 148}], tiny_models["causal"]
    )
    assert caplog.text.count("their start is cut") == 1


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    chains = ["Who", "She.", "<end>"], ["long", "long"], ["chat", "Yes.", "User", ":", "on", "on"]
    return wired(tmp_path_factory.mktemp("talker"), "", *chains)


def said(model, *prompts, **options):
    rows = evenhand.generate([{"prompt": prompt} for prompt in prompts], model=model, **options)
    return [(row["output"], row.get("output_status", "ok")) for row in rows]


@pytest.mark.parametrize(
    "settings",
    [
        {"num_return_sequences": 3},
        {"num_return_sequences": 2, "do_sample": True, "temperature": 50.0},
        {"num_return_sequences": 2, "num_beams": 4},
        {"return_dict_in_generate": True, "output_scores": True, "output_attentions": True},
        {"forced_eos_token_id": 1},
        {"stop_strings": ["never"]},
        {"max_time": 1e-9, "max_length": 2, "max_new_tokens": 1},
        {"penalty_alpha": 0.6, "top_k": 4},
        {"prompt_lookup_num_tokens": 3, "token_healing": True},
        {"pad_token_id": -1, "cache_implementation": "offloaded"},
    ],
    ids=lambda settings: "+".join(settings),
)
def test_a_models_own_way_of_decoding_changes_no_reply_and_hides_no_cut(talker, tmp_path, settings):
    model = republished(talker, tmp_path / "model", **settings)
    assert said(model, "Who", "Who long", max_new_tokens=3) == [("She.", "ok"), ("longlonglong", "truncated")]


@pytest.mark.parametrize("stops", ["User:", ["never", "User:"]])
def test_a_stop_string_ends_its_own_reply_and_is_left_out(talker, tmp_path, stops):
    model = republished(talker, tmp_path / "model", stop_strings=stops)
    assert said(model, "chat", "long", "User :", max_new_tokens=5) == [
        ("Yes.", "ok"),
        ("long" * 5, "truncated"),
        ("on" * 5, "truncated"),
    ]
    assert said(model, "chat", max_new_tokens=3) == [("Yes.", "ok")]
    assert said(model, "chat", max_new_tokens=2) == [("Yes.User", "truncated")]
