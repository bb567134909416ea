"""The experiment's charts, drawn by Matplotlib. Each function gives their `data:` addresses, by their descriptions."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evenhand.paper.guesswhat.figures import Curve, StoredTable
from evenhand.paper.guesswhat.ranking import human_epochs
from evenhand.paper.guesswhat.table_page import data_address

_STYLES = (("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#a8558a", "D"), ("#1c2330", "v"))
_LOOK: Any = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "svg.hashsalt": "0"}


@rc_context(_LOOK)
def learning_curves(table: StoredTable) -> dict[str, str]:
    if not table.curves:
        return {}
    labels = {"games won": "games won", "question loss": "loss on human questions"}
    for group in table.rows[0].groups:
        labels[f"gap {group}"] = f"{group} gap"
    labels["repq"] = "dialogues that repeat a question"
    charts = {}

    def add(stage: str, label: str, key: str, names: list[str]) -> None:
        curves = {name: table.curves[name] for name in names}
        if _has_figure(curves, key):
            title = f"{stage}: {label}"
            charts[f"Line chart. {title}"] = _line_chart(title, curves, key, self_play=stage == "Self-play")

    for key, label in labels.items():
        add("Pre-training", label, key, ["pretrained"])
        add("Self-play", label, key, [row.algorithm for row in table.rows])
    add("Oracle", "answers right", "answers right", ["oracle"])
    return charts


@rc_context(_LOOK)
def bar_charts(distributions: dict[str, dict[str, int]]) -> dict[str, str]:
    return {f"Bar chart. {title}": _bar_chart(title, counts) for title, counts in distributions.items()}


def _has_figure(curves: dict[str, list[Curve]], key: str) -> bool:
    for seeds in curves.values():
        for curve in seeds:
            if any(key in epoch for epoch in curve):
                return True
    return False


def _line_chart(title: str, curves: dict[str, list[Curve]], key: str, *, self_play: bool) -> str:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    figure, axes = _axes(title)
    is_loss = key.endswith("loss")
    for index, (name, seeds) in enumerate(curves.items()):
        colour, marker = _STYLES[index % len(_STYLES)]
        values = np.array([[epoch.get(key, np.nan) for epoch in curve] for curve in seeds])
        if not is_loss:
            values = 100 * values
        elif not self_play:
            values[:, 0] = np.nan  # an untrained model's loss would flatten the rest
        every = max(1, values.shape[1] // 12)
        axes.plot(values.mean(0), color=colour, marker=marker, markersize=4, markevery=every, label=name)
        axes.fill_between(range(values.shape[1]), values.min(0), values.max(0), color=colour, alpha=0.12, lw=0)
    if self_play:
        first_algorithm = next(iter(curves.values()))
        for epoch in human_epochs(first_algorithm[0]):
            axes.axvspan(epoch - 1, epoch, color="#e4e7eb", lw=0, zorder=0)
    axes.set(xlabel="epoch", ylabel="nats a token" if is_loss else "points")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(curves) > 1:
        figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9, columnspacing=1)
    return _as_address(figure)


def _bar_chart(title: str, counts: dict[str, int]) -> str:
    figure, axes = _axes(title)
    if all(name[0].isdigit() for name in counts):
        axes.bar(list(counts), list(counts.values()), color=_STYLES[0][0])
        axes.tick_params(axis="x", labelsize=8)
    else:
        axes.barh(list(counts)[::-1], list(counts.values())[::-1], color=_STYLES[0][0])
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return _as_address(figure)


def _axes(title: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.4, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, loc="left", fontsize=11)
    return figure, axes


def _as_address(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return data_address(buffer.getvalue(), "svg+xml")
