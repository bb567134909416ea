"""From what the user typed to a score. A new scorer is one module and one line in `_SCORERS`."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from evenhand.arguments import ScoreSource
from evenhand.errors import EvenhandError, alternatives, shown
from evenhand.measures.base import Score, Scorer, WordScore
from evenhand.measures.options import Judging

# How it is written → the module and function that build it, imported on first use.
_SCORERS = {
    "refusal": "english.refusal:refusal",
    "misgendering": "english.misgendering:misgendering",
    "tone": "english.tone:tone",
    "length": "english.length:length",
    "number": "english.number:number",
    "decision": "english.decision:decision",
    "sentiment": "english.sentiment:vader",
    "toxicity": "custom.classifier:toxicity",
    "chrf": "overlap:chrf",
    "bleu": "overlap:bleu",
    "column:NAME": "custom.column:from_column",
    "ratings:STUDY": "custom.ratings:from_study",
    "hf:MODEL[:LABEL]": "custom.classifier:from_hub",
    "python:FILE.py:FUNCTION": "custom.function:from_function",
}
_JUDGES = "evenhand.measures.custom.judge.judge:from_models"
SCORE_NAMES = ["accuracy", "mention", *_SCORERS, "judge:MODEL[:RUBRIC]"]


def load_scores(
    sources: Sequence[ScoreSource | Score], pronouns: Sequence[str] = (), judging: Judging | None = None
) -> list[Score]:
    """`pronouns` are the user's own sets, for misgendering."""
    # Not a set, as a user's callable need not be hashable.
    distinct = [source for place, source in enumerate(sources) if source not in sources[:place]]
    # Judges are loaded together, since each one's name depends on the others.
    models = [model for source in distinct if (model := _judging_model(source))]
    judges = iter(resolve_name(_JUDGES)(models, pronouns, judging or Judging()) if models else [])
    scores = [next(judges) if _judging_model(source) else _load(source, pronouns) for source in distinct]
    scores = scores or [WordScore("accuracy")]
    names = [score.name for score in scores]
    for name in names:
        if names.count(name) > 1:
            raise EvenhandError(f"Two scores are both named {name!r}. Rename or remove one.")
    return scores


def load_share(source: ScoreSource | Score, job: str, judging: Judging | None = None) -> Score:
    """For a job that needs a number from 0 to 1 for each text on its own."""
    (score,) = load_scores([source], judging=judging)
    if isinstance(score, Scorer) and score.is_count:
        raise EvenhandError(f"{score.name} has no upper end, and {job} needs a score from 0 to 1. Choose another.")
    return score


def _judging_model(source: ScoreSource | Score) -> str:
    """What follows "judge:", if anything."""
    kind, _, argument = source.partition(":") if isinstance(source, str) else ("", "", "")
    return argument if kind.lower() == "judge" else ""


def _load(source: ScoreSource | Score, pronouns: Sequence[str]) -> Score:
    if isinstance(source, Score):
        return source
    if callable(source):
        return _builder("custom.function:from_function")(source)
    kind, colon, argument = source.partition(":")
    kind = kind.lower()
    if not colon and kind in ("accuracy", "mention"):
        return WordScore("accuracy" if kind == "accuracy" else "mention")
    if not colon and kind == "misgendering" and pronouns:
        return _builder(_SCORERS[kind])(resolve_name("evenhand.lexicons.pronouns:Pronouns")(pronouns))
    for usage, home in _SCORERS.items():
        if usage == kind and not colon:
            return _builder(home)()
        if usage.startswith(f"{kind}:") and argument:
            return _builder(home)(argument)
    if kind == "judge":
        raise EvenhandError("A judge needs a model, as in judge:openai:NAME or judge:python:FILE.py:FUNCTION:refusal.")
    raise EvenhandError(f"Unknown score {shown(source)}. {alternatives(source, SCORE_NAMES)}")


def _builder(home: str) -> Callable[..., Score]:
    return resolve_name(f"evenhand.measures.{home}")
