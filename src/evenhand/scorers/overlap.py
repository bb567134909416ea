"""chrF and BLEU: tests that compare an output with a reference."""

from typing import Any

import sacrebleu

from evenhand.scorers.base import TextScore


def chrf() -> TextScore:
    return _against_reference("chrf", sacrebleu.CHRF())


def bleu() -> TextScore:
    return _against_reference("bleu", sacrebleu.BLEU(effective_order=True))


def _against_reference(name: str, metric: Any) -> TextScore:
    def score(outputs: list[str], references: list[str]) -> list[float]:
        pairs = zip(outputs, references, strict=True)
        return [min(1.0, metric.sentence_score(output, [human]).score / 100) for output, human in pairs]

    return TextScore(name, f"{name}(sacrebleu-{sacrebleu.__version__})", score, uses_reference=True)
