"""chrF and BLEU: tests that compare an output with a reference."""

from typing import Any

import polars as pl
import sacrebleu

from evenhand.measures.base import Scorer


def chrf() -> Scorer:
    return _against_reference("chrf", sacrebleu.CHRF())


def bleu() -> Scorer:
    return _against_reference("bleu", sacrebleu.BLEU(effective_order=True))


def _against_reference(name: str, metric: Any) -> Scorer:
    def score(samples: pl.DataFrame) -> list[float]:
        pairs = samples.select("text", "reference").rows()
        return [min(1.0, metric.sentence_score(output, [human]).score / 100) for output, human in pairs]

    return Scorer(name, f"{name}(sacrebleu-{sacrebleu.__version__})", score, reads=("reference",))
