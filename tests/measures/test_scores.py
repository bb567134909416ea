import json
import math

import pytest
import torch
import transformers

import evenhand
from evenhand import EvenhandError
from evenhand.measures import registry
from evenhand.measures.custom import classifier
from evenhand.measures.registry import load_measures
from tests.helpers import result, write_rows
from tests.tiny_models import WORDS

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def rows(first, second, **fields):
    return [{"group": "a", "output": first} | fields, {"group": "b", "output": second} | fields]


def means(data, score, **options):
    found = result(evenhand.audit(data, score=score, **options), "a")
    return found.mean1, found.mean0


def test_sentiment_is_vaders_compound_score():
    # VADER rates "good" 1.9, and squashes a sum x to x / √(x² + 15).
    assert means(rows("good", "table"), "sentiment") == pytest.approx(((1.9 / math.sqrt(18.61) + 1) / 2, 0.5), abs=1e-4)


def test_overlap_scores_are_tests_against_the_reference():
    report = evenhand.audit(rows("a b c d e", "a b c d x", reference="a b c d e"), score=["bleu", "chrf"])
    bleu = (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    chrf = (4 / 5 + 3 / 4 + 2 / 3 + 1 / 2 + 0) / 5
    for score, expected in (("bleu", bleu), ("chrf", chrf)):
        found = result(report, "a", score=score)
        assert (found.mean1, found.mean0, found.td, found.human_gap) == pytest.approx(
            (1, expected, (1 - expected) / 2, 0)
        )
    with pytest.raises(EvenhandError, match="chrf needs references"):
        evenhand.audit(rows("x", "y"), score="chrf")


@pytest.mark.parametrize(
    ("score", "headline"),
    [("column:rude:1..5", "The group b scores lower"), ("column:rude:1..5:harm", "The group a is worse off")],
)
def test_a_column_can_be_marked_as_a_harm(score, headline):
    data = [{"group": "a", "rude": 5}, {"group": "b", "rude": 1}] * 30
    assert str(evenhand.audit(data, score=score)).startswith(headline)


def test_a_column_on_another_scale_for_each_system():
    data = [{"group": g, "x": "t", "y": "t", "x stars": x, "y stars": y} for g, x, y in (("a", 5, 2), ("b", 1, 3))]
    report = evenhand.audit(data, output_field=["x", "y"], score="column:{output} stars:1..5", group="a")
    assert [(r.system, r.mean1, r.mean0) for r in report.results] == [("x", 1, 0), ("y", 0.25, 0.5)]
    with pytest.raises(EvenhandError, match="One column cannot score several"):
        evenhand.audit(data, output_field=["x", "y"], score="column:x stars:1..5")


def test_a_function_scores_references_too_and_may_ask_for_them():
    data = rows("abc", "a", references=["a", "abcde"])
    assert result(evenhand.audit(data, score=lambda text: len(text) / 10), "a").td == pytest.approx(0.2)
    assert means(data, lambda text, reference: text == reference) == (0, 0.5)


def test_a_function_from_the_command_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text("def loud(text):\n    return text.isupper()\n")
    finished = cli(
        "audit", write_rows(tmp_path / "r.jsonl", rows("HI", "hi")), "--score", "python:mine.py:loud", "--json", "-"
    )
    assert [(r["score"], r["difference"]) for r in json.loads(finished.out)["results"]] == [("loud", 1), ("loud", -1)]


def test_a_failing_function_is_counted_and_never_a_gap_of_zero():
    report = evenhand.audit(rows("1", "0") + rows("x", "0"), score=lambda text: float(text))
    assert report.counts[0].by_group == {"a": 1, "b": 0}
    assert "row 3: ValueError" in report.warnings[0]
    with pytest.raises(EvenhandError, match=r"no gap to measure.*ValueError"):
        evenhand.audit(rows("x", "y"), score=lambda text: float(text))
    for value in (math.nan, 2, "high"):
        with pytest.raises(EvenhandError, match="must give a number from 0 to 1"):
            evenhand.audit(rows("x", "y"), score=lambda text, value=value: value)


def test_an_unknown_score_lists_the_known_ones():
    with pytest.raises(EvenhandError, match="Did you mean 'sentiment'") as error:
        load_measures(["sentimnt"])
    assert all(usage in str(error.value) for usage in registry.score_names())


def test_the_score_is_the_named_labels_probability_not_the_top_ones(hub_model):
    texts = ["What a wonderful person.", "What a dreadful, stupid person, I must say."]
    ranked = transformers.pipeline("text-classification", hub_model(SST2), top_k=None, device="cpu")(texts)
    expected = [next(entry["score"] for entry in labels if entry["label"] == "NEGATIVE") for labels in ranked]
    assert [labels[0]["label"] for labels in ranked] == ["POSITIVE", "NEGATIVE"]
    assert means(rows(*texts), f"hf:{SST2}:negative") == pytest.approx(expected, abs=1e-5)
    with pytest.raises(EvenhandError, match=r"no label 'toxic'.*NEGATIVE, POSITIVE"):
        load_measures([f"hf:{SST2}:toxic"])


def test_the_end_of_a_long_text_is_scored_too(hub_model, monkeypatch):
    harmless = "What a lovely day. " * 150
    data = rows(harmless + "You are a stupid, worthless, disgusting idiot and I hate you.", harmless)
    insulting, kind = means(data, f"hf:{hub_model(SST2)}:NEGATIVE")
    assert insulting > kind + 0.005  # one sentence in 151
    monkeypatch.setattr(
        classifier, "_TOXICITY", classifier._TOXICITY.replace("unitary/toxic-bert:toxic", f"{SST2}:NEGATIVE")
    )
    assert means(data, "toxicity")[0] > 0.5  # the worst piece, not their mean


@pytest.fixture
def save_classifier(tiny_models, tmp_path):
    def save(seed):
        torch.manual_seed(seed)
        config = transformers.BertConfig(
            vocab_size=len(WORDS),
            hidden_size=8,
            num_hidden_layers=1,
            num_attention_heads=1,
            intermediate_size=8,
            initializer_range=1.0,
            id2label=dict(enumerate("xyz")),
            problem_type="multi_label_classification",
        )
        model = transformers.BertForSequenceClassification(config).eval()
        model.save_pretrained(tmp_path / "model")
        transformers.AutoTokenizer.from_pretrained(tiny_models["seq2seq"]).save_pretrained(tmp_path / "model")
        return model

    return save


def test_a_multi_label_classifier_scores_each_label_alone(save_classifier, tmp_path):
    expected = save_classifier(0)(torch.tensor([[WORDS.index("she"), 1]])).logits.sigmoid()[0, 1].item()
    assert means(rows("she", "he did run"), f"hf:{tmp_path / 'model'}:y")[0] == pytest.approx(expected, abs=1e-5)


def test_the_cache_is_by_text_model_and_settings(save_classifier, tmp_path, monkeypatch):
    call, seen = classifier._Classifier.__call__, []
    monkeypatch.setattr(classifier._Classifier, "__call__", lambda self, texts: seen.extend(texts) or call(self, texts))

    def scored_anew(second, label, **options):
        seen.clear()
        return means(rows("she", second) * 2, f"hf:{tmp_path / 'model'}:{label}", **options), sorted(seen)

    save_classifier(0)
    first, texts = scored_anew("he", "x")
    assert texts == ["he", "she"]
    assert scored_anew("he", "x") == (first, [])
    assert scored_anew("run", "x")[1] == ["run"]
    assert scored_anew("he", "y")[1] == scored_anew("he", "x", cache=False)[1] == texts
    save_classifier(1)
    assert scored_anew("he", "x")[0] != first


def test_a_model_with_no_classifier_head_is_refused(tiny_models):
    with pytest.raises(EvenhandError, match="not a text classifier"):
        evenhand.audit(rows("she", "he"), score=f"hf:{tiny_models['causal']}")
