"""The paper's experiment: GuessWhat?! with the CL, LEATHER and DS algorithms. Needs the `guesswhat` extra."""

from evenhand.guesswhat.algorithms import CL, DS, LEATHER, Algorithm
from evenhand.guesswhat.data.download import download
from evenhand.guesswhat.data.profile import profile
from evenhand.guesswhat.entry import demo, evaluate, extract_features, play, run
from evenhand.guesswhat.results.table import Table1
from evenhand.guesswhat.simulator.writing import simulate

__all__ = [
    "CL",
    "DS",
    "LEATHER",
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
