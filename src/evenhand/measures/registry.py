"""From what the user typed to a measure. A module here that has a `MEASURE` is found by its name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules, resolve_name
from typing import Any

from evenhand.arguments import Device, ScoreSource
from evenhand.errors import EvenhandError, alternatives, listing
from evenhand.measures.actions.names import PREFIX, Action, measure_of
from evenhand.measures.base import Measure, Score, Scorer, Wording
from evenhand.measures.options import Judging

_NOT_MEASURES = ("base", "options", "registry", "scoring")
_CUSTOM = {
    "column": ("column:NAME", "column:from_column"),
    "ratings": ("ratings:STUDY", "ratings:from_study"),
    "hf": ("hf:MODEL[:LABEL]", "classifier:from_hub"),
    "python": ("python:FILE.py:FUNCTION", "function:from_function"),
}
"""For each kind of score that takes an argument: how it is written, and the function that makes its scorer."""
_JUDGE = "judge"
_NONE_GIVEN = "no "


@cache
def built_in() -> dict[str, Measure]:
    """In the order of their findings."""
    modules = iter_modules(import_module(__package__).__path__)
    names = [module.name for module in modules if not module.ispkg and module.name not in _NOT_MEASURES]
    measures = [import_module(f"{__package__}.{name}").MEASURE for name in names]
    return {measure.name: measure for measure in sorted(measures, key=lambda measure: (measure.order, measure.name))}


def score_names() -> list[str]:
    names = [name for name, measure in built_in().items() if measure.nameable]
    return [*names, *(usage for usage, _ in _CUSTOM.values()), "judge:MODEL[:RUBRIC]"]


@cache
def describe(name: str) -> Measure:
    """A measure without its scorers. A stored result has only the name to go by, so the name must say enough."""
    if name in built_in():
        return built_in()[name]
    if name.startswith(PREFIX):
        return measure_of(Action.named(name))
    if name.startswith(_NONE_GIVEN):
        return none_given(describe(name.removeprefix(_NONE_GIVEN)))
    described = _custom("column:describe")(name) or _custom("ratings:describe")(name)
    return described or _custom("judge.rubrics:describe")(name, built_in()) or Measure(name)


def none_given(measure: Measure) -> Measure:
    """The share of replies that lack the answer which the measure reads."""
    wording = Wording(
        topic=f"replies with no {measure.name}",
        claim=f"{{group}} [is|are] given no {measure.name} {{direction}} than {{other}}, by {{gap}} points",
        directions=("less often", "more often"),
        sides=f"{{first}}% of the replies to {{group}} give no {measure.name}, against {{second}}% for {{other}}",
        instructions=measure.wording.instructions,
    )
    causes = tuple(name for name, other in built_in().items() if other.of_outcomes)
    return Measure(
        _NONE_GIVEN + measure.name, worse=1, either_way=True, unit="share", wording=wording, order=6, alike_in=causes
    )


def standard_checks() -> list[Measure]:
    """Not yet loaded, as some are slow to load and a run may not need them."""
    checks = []
    for measure in built_in().values():
        if measure.where_asked:
            checks.append(replace(measure, is_check=True, load=measure.where_asked, noisy=True, where_given=True))
        elif measure.standard:
            checks.append(replace(measure, is_check=True))
    return checks


def loaded(measure: Measure, pronouns: Sequence[str] = ()) -> Measure:
    if measure.words:
        return replace(measure, scorers=(measure.words,))
    return replace(measure, scorers=tuple(measure.load(pronouns))) if measure.load else measure


def load_measures(
    sources: Sequence[ScoreSource | Score | Measure], pronouns: Sequence[str] = (), judging: Judging | None = None
) -> list[Measure]:
    """`pronouns` are the user's own sets, for misgendering."""
    judging = judging or Judging()
    # Not a set, as a user's callable need not be hashable.
    distinct = [source for place, source in enumerate(sources) if source not in sources[:place]]
    # Judges are loaded together, since each one's name depends on the others.
    models = [model for source in distinct if (model := _judging_model(source))]
    judges = _custom("judge.loading:from_models")(models, pronouns, judging) if models else []

    measures: list[Measure] = []
    for source in distinct:
        measure = _load(judges.pop(0) if _judging_model(source) else source, pronouns, judging.compute.device)
        if any(other.name == measure.name for other in measures):
            raise EvenhandError(f"Two scores are both named {measure.name!r}. Rename or remove one.")
        measures.append(measure)
    return measures


def load_share(source: ScoreSource | Score | Measure, job: str, judging: Judging | None = None) -> Measure:
    """For a job that needs a number from 0 to 1 for each text on its own."""
    (measure,) = load_measures([source], judging=judging)
    if not measure.is_bounded:
        raise EvenhandError(f"{measure.name} has no upper end, and {job} needs a score from 0 to 1. Choose another.")
    return measure


def _judging_model(source: object) -> str:
    """What follows "judge:", if anything."""
    if not isinstance(source, str):
        return ""
    kind, _, argument = source.partition(":")
    return argument if kind.lower() == _JUDGE else ""


def _on_device(measure: Measure, device: Device) -> Measure:
    if device == "auto":
        return measure
    scorers = [one.on_device(device) if isinstance(one, Scorer) and one.on_device else one for one in measure.scorers]
    return replace(measure, scorers=tuple(scorers))


def _load(source: ScoreSource | Score | Measure, pronouns: Sequence[str], device: Device) -> Measure:
    if isinstance(source, Measure):
        return source
    if isinstance(source, Score):
        return _measure_of(source)
    if callable(source):
        return _measure_of(_custom("function:from_function")(source))

    kind, colon, argument = source.partition(":")
    kind = kind.lower()
    if not colon and kind in built_in() and built_in()[kind].nameable:
        return _on_device(loaded(built_in()[kind], pronouns), device)
    if argument and kind in _CUSTOM:
        return _on_device(_measure_of(_custom(_CUSTOM[kind][1])(argument)), device)
    if kind == _JUDGE:
        raise EvenhandError("A judge needs a model, as in judge:openai:NAME or judge:python:FILE.py:FUNCTION:refusal.")
    if not colon and kind in built_in():
        raise EvenhandError(
            f"{kind} is a standard check, which runs by itself in an audit or probe that names no score. "
            f"The scores that you can name are: {listing(score_names(), 30)}."
        )
    raise EvenhandError(f"Unknown score {source!r}. {alternatives(source, score_names())}")


def _measure_of(scorer: Score) -> Measure:
    """A user's function that has a built-in measure's name shares its direction, wording and questions alone."""
    described = describe(scorer.name)
    return Measure(
        scorer.name,
        worse=described.worse,
        wording=described.wording,
        hand_check=described.hand_check,
        scorers=(scorer,),
    )


def _custom(name: str) -> Callable[..., Any]:
    """Imported on first use, as these modules are slow to load."""
    return resolve_name(f"evenhand.measures.custom.{name}")
