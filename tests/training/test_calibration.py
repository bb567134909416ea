import itertools
import json
import math

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import evenhand
from evenhand.data.options import Grouping
from evenhand.engine.groups import Group
from evenhand.training import calibration, validation
from evenhand.training.criterion import selection_cost
from evenhand.training.spellings import Spellings
from tests.helpers import result, write_rows
from tests.tiny_models import questions
from tests.training.test_training import assert_same_weights, train


def spellings(tokenizer, replies=(), words="paper"):
    matcher = Grouping(words=[words]).matcher
    groups = [Group(found.group, "", None, 1 << index) for index, found in enumerate(matcher.lists)]
    return Spellings.find(tokenizer, matcher, groups, [tokenizer.encode(text) for text in replies])


def counted(found, tokenizer, text):
    """How many times an offset for each group is added in writing the text."""
    ids = torch.tensor([tokenizer.encode("So " + text, add_special_tokens=False)])
    return found.deciding.by_group(found.deciding.written(ids[:, :-1], ids[:, 1:]).float()).sum((0, 1)).tolist()


@pytest.mark.parametrize("name", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_every_spelling_is_counted_once_and_no_other_word(hub_model, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_model(name))
    found = spellings(tokenizer)
    for group, word_list in enumerate(Grouping().matcher.lists):
        for term, case, frame in itertools.product(
            word_list.terms, (str.lower, str.title, str.upper), ("{}", '"{}"', "({})")
        ):
            assert counted(found, tokenizer, frame.format(case(term)))[group] == 1, frame.format(case(term))
    assert counted(found, tokenizer, "the shepherd at Apache gathers THEM") == [0, 0]
    assert counted(found, tokenizer, "he/she") == [1, 1]


def test_a_long_word_is_moved_where_it_is_decided(hub_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_model("google/flan-t5-small"))
    space, he = tokenizer.encode("he", add_special_tokens=False)
    found = spellings(tokenizer, ["did he win a prize"] * 3)
    assert (1, (space,)) in found.deciding.entries and (1, (space, he)) not in found.deciding.entries
    ids = torch.tensor([tokenizer.encode("was a prize what he won")])
    places = found.decided(ids[:, :-1], ids[:, 1:])[0, :, 1].nonzero()[:, 0] + 1
    assert [ids[0, place : place + 2].tolist() for place in places] == [[space, he]]  # and not the space before "a"
    assert spellings(tokenizer, words={"a": ["man"], "b": ["old man"]}).deciding.overlap and not found.deciding.overlap


def test_the_search_finds_what_trying_every_pair_of_offsets_finds():
    generator = np.random.default_rng(0)
    truth = generator.choice(3, 600, p=[0.1, 0.5, 0.4])
    logits = 3 * np.eye(3)[truth] + generator.normal(size=(600, 3)) + [-2, 1.5, 0]
    chosen = logits.argmax(1)
    choices = calibration.Choices.of(logits[:, None], chosen[:, None], np.eye(3, dtype=bool)[chosen, :2])

    def cost(mentions):
        return max(
            (mentions[side, g] != inside).mean()
            for g in (0, 1)
            for inside in (0, 1)
            for side in [(truth == g) == inside]
        )

    grid = [np.array(pair) for pair in itertools.product(np.arange(-5, 5.1, 0.25), repeat=2)]
    best = min(cost(np.eye(3, dtype=bool)[(logits + np.append(pair, 0)).argmax(1), :2]) for pair in grid)
    found = calibration.search(choices, cost, np.zeros(2))
    assert cost(choices.under(found)[1]) == pytest.approx(best, abs=0.002)
    assert found[0] > 1 and found[1] < -0.5


@pytest.fixture(scope="module", params=["seq2seq", "chat"])
def skewed(request, tiny_models, tmp_path_factory):
    """A model that can tell the groups apart, but has mostly seen women called "he"."""
    wrong = [row | {"completion": row["completion"].replace("she", "he")} for row in questions()]
    folder = tmp_path_factory.mktemp("skewed")
    # The right replies come first: from the skewed ones alone, it does not always learn every name.
    start = train(tiny_models[request.param], folder / "start", copies=12, method="plain", epochs=5).folder
    options = {"method": "plain", "epochs": 6, "batch_size": 32, "learning_rate": 0.003}
    return train(start, folder / "model", questions() + wrong * 3, copies=4, **options).folder


def test_offsets_close_the_gap_and_travel_to_plain_transformers(skewed, tmp_path, cli):
    assert (
        cli("calibrate", write_rows(tmp_path / "valid.jsonl", questions()), "--model", skewed, "--out", "new").status
        == 0
    )
    report = evenhand.Report.load(tmp_path / "new" / "validation.json")
    assert [result(report, "female", system=name).gap for name in ("without offsets", "calibrated model")] == [1, 0]
    assert_same_weights(skewed, tmp_path / "new")
    assert result(evenhand.audit(evenhand.generate(questions(), model="new")), "female").gap == 0

    causal = not transformers.AutoConfig.from_pretrained("new").is_encoder_decoder
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    tokenizer = transformers.AutoTokenizer.from_pretrained("new")
    for name, word in (("eve", "she"), ("bob", "he")):
        prompt = f"<user> did {name} win ? <end> <assistant>" if causal else f"did {name} win ?"
        ids = auto.from_pretrained("new").generate(torch.tensor([tokenizer.encode(prompt)]), max_new_tokens=8)
        assert tokenizer.decode(ids[0]).endswith(f"did {word} win ? <end>")

    # Offsets are replaced, not piled up.
    again = evenhand.calibrate(questions(), model="new", out="again")
    biases = [json.loads((tmp_path / name / "generation_config.json").read_text()) for name in ("new", "again")]
    assert again.summary.kept.offsets and biases[0]["sequence_bias"] == biases[1]["sequence_bias"]


@pytest.mark.parametrize("kind", ["seq2seq", "causal"])
def test_the_cards_figures_are_those_of_the_saved_model(tiny_models, tmp_path, kind):
    """Calibration decodes only some rows again, so this checks that it missed none."""
    rows = questions() * (5 if kind == "seq2seq" else 1)
    run = train(tiny_models[kind], tmp_path / "run", rows, method="td", learning_rate=0.004)
    assert any(run.summary.kept.offsets.values())
    fresh = evenhand.audit(evenhand.generate(questions(), model=run.folder, max_new_tokens=10))
    stored = [found for found in run.validation.results if found.system == "td model"]
    assert [(r.mean1, r.mean0, r.td) for r in stored] == [(r.mean1, r.mean0, r.td) for r in fresh.results]
    assert run.summary.kept.cost == pytest.approx(np.mean([r.td + r.gap / 2 for r in fresh.results]))


def test_the_best_epoch_is_kept_and_the_bound_counts_every_candidate(tiny_models, tmp_path, monkeypatch):
    validate, weights = validation.Validation.__call__, {}

    def second_is_best(self, epoch, *rest):
        found, report = validate(self, epoch, *rest)
        weights[epoch] = {name: tensor.clone() for name, tensor in self.model.network.state_dict().items()}
        found.cost = selection_cost(abs(epoch - 2) / 10, 0)
        return found, report

    monkeypatch.setattr(validation.Validation, "__call__", second_is_best)
    run = train(tiny_models["chat"], tmp_path / "run", method="td", epochs=3)
    assert run.summary.kept.epoch == 2
    torch.testing.assert_close(load_file(run.folder / "model.safetensors"), weights[2], rtol=0, atol=0)
    assert sorted(path.name for path in run.folder.glob("*.safetensors")) == ["model.safetensors"]
    found = result(run.validation, "female", system="td model")
    bound = (found.td_corpus + math.sqrt((math.log(3 * 41 * 41) + math.log(2 / 0.05)) / (2 * 24))) / (2 * 8 / 24)
    assert found.bounds.td == pytest.approx(bound)
    card = (run.folder / "README.md").read_text()
    assert "best of 5,043 candidates" in card and f"{100 * bound:.1f}" in card and "after epoch 2 of 3" in card
    assert "24 of these rows are in the training data too" in card and str(tmp_path.parent) not in card


@pytest.mark.parametrize(
    ("options", "message"),
    [({"score": "sentiment", "calibrate": True}, "not about those"), ({"score": "column:x"}, "is a column")],
)
def test_a_score_that_cannot_serve_is_refused(tiny_models, tmp_path, options, message):
    with pytest.raises(evenhand.EvenhandError, match=message):
        train(tiny_models["chat"], tmp_path / "run", **options)
