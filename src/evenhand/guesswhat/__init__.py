"""The paper's experiment: GuessWhat?! with CL, LEATHER and DS, and our TD. Needs the `guesswhat` extra."""

from evenhand.paper.guesswhat.algorithms import CL, DS, LEATHER, TD, Algorithm
from evenhand.paper.guesswhat.api import demo, download, evaluate, extract_features, play, profile, run, simulate
from evenhand.runtime.process import imported_on_use

__all__ = [
    "CL",
    "DS",
    "LEATHER",
    "TD",
    "Algorithm",
    "Table1",
    "demo",
    "download",
    "evaluate",
    "extract_features",
    "play",
    "profile",
    "run",
    "simulate",
]

__getattr__ = imported_on_use(__name__, {"Table1": "paper.guesswhat.table:Table1"})


def __dir__() -> list[str]:
    return __all__
