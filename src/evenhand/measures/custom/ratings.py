"""People's judgement as a score: the share of a study's raters who found an output correct."""

import statistics

import polars as pl

from evenhand.data.study import Study, verdicts_by_item
from evenhand.errors import EvenhandError
from evenhand.measures.base import Measure, Scorer
from evenhand.runtime.files import fingerprint


def name_of(*, scripted: bool) -> str:
    return "scripted ratings" if scripted else "ratings"


def describe(name: str) -> Measure | None:
    return Measure(name, worse=-1) if name in (name_of(scripted=False), name_of(scripted=True)) else None


def from_study(path: str) -> Scorer:
    with Study(path) as study:
        verdicts, outputs = verdicts_by_item(study.ratings(), study.design.questionnaire), study.design.outputs
        name = name_of(scripted=bool(study.scripted_raters()))
    if not verdicts:
        raise EvenhandError(f"{path} has no ratings yet.")
    shares = {(o.text, o.record): statistics.fmean(verdicts[o.item]) for o in outputs if o.item in verdicts}

    def score(samples: pl.DataFrame) -> list[float | None]:
        return [shares.get(pair) for pair in samples.select("text", "record").rows()]

    return Scorer(name, f"{name}#{fingerprint(sorted(shares.items()))[:8]}", score, reads=("record",))
