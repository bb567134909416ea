"""A user's own Python function as a score."""

import inspect
from collections.abc import Callable

from evenhand.errors import EvenhandError
from evenhand.runtime.plugins import load_named
from evenhand.scorers.base import TextScore

Function = Callable[..., float | None]


def from_function(function: Function) -> TextScore:
    """It takes a text, and the reference too if it has a parameter named `reference`."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    try:
        paired = "reference" in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        paired = False

    def attempt(text: str, reference: str | None = None) -> float | Exception | None:
        try:
            return function(text, reference=reference) if paired else function(text)
        except Exception as error:
            return error

    return TextScore(name, f"python:{name}", lambda *texts: list(map(attempt, *texts)), uses_reference=paired)


def from_name(argument: str) -> TextScore:
    function = load_named(argument)
    if not callable(function):
        raise EvenhandError(f"{argument} is not a function.")
    return from_function(function)
