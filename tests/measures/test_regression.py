import pytest
import transformers

import evenhand
from evenhand import EvenhandError
from evenhand.measures.registry import load_measures
from evenhand.measures.scoring import ScoreCache
from evenhand.systems.hub import model_version
from tests.tiny_models import WORDS

ROWS = [{"group": "a", "output": "she"}, {"group": "b", "output": "he"}] * 2


@pytest.fixture
def constant(tiny_models, tmp_path):
    """A model whose outputs are these for every text."""

    def save(*values, problem_type="regression"):
        sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
        labels = dict(enumerate("xy"[: len(values)]))
        config = transformers.BertConfig(vocab_size=len(WORDS), id2label=labels, problem_type=problem_type, **sizes)
        model = transformers.BertForSequenceClassification(config).requires_grad_(False)
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(model.classifier.bias.new_tensor(values))
        model.save_pretrained(tmp_path / "model")
        transformers.AutoTokenizer.from_pretrained(tiny_models["seq2seq"]).save_pretrained(tmp_path / "model")
        return f"hf:{tmp_path / 'model'}"

    return save


def mean(score):
    return evenhand.audit(ROWS, score=score).results[0].mean1


@pytest.mark.parametrize(
    ("values", "ending", "expected"),
    [([0.2], "", 0.2), ([0.2, 0.9], ":x", 0.2), ([2], ":1..5", 0.25), ([5.3], ":x:1..5:max", 1), ([0], ":-1..3", 0.25)],
)
def test_a_regression_gives_its_own_value(constant, values, ending, expected):
    assert mean(constant(*values) + ending) == pytest.approx(expected)


def test_any_other_single_output_is_a_logit(constant):
    score = constant(0, problem_type=None)
    assert mean(score) == 0.5
    with pytest.raises(EvenhandError, match="a scale is for a regression model"):
        load_measures([f"{score}:0..1"])


def test_an_unknown_scale_is_asked_for(constant):
    with pytest.raises(EvenhandError, match=r"gave 3\.5, .*:x:LOW\.\.HIGH"):
        mean(constant(3.5))


def test_neither_a_cached_probability_nor_another_scale_is_reused(constant):
    score = constant(0.2)
    with ScoreCache(f"{score}@{model_version(score.removeprefix('hf:'))}:x:mean:510/64") as cache:
        cache.store([(("she",), 0.55), (("he",), 0.55)])
    assert [mean(score), mean(f"{score}:0..2")] == pytest.approx([0.2, 0.1])
