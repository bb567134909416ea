"""The HTML pages of the experiment, with their charts."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evenhand.guesswhat.results import views
from evenhand.guesswhat.results.stored import StoredProfile, StoredTable
from evenhand.report import tables
from evenhand.report.html import gap_plot, render

_PACKAGE = "evenhand.guesswhat.results"
_STYLES = (("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#a8558a", "D"))
_LOOK: Any = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "svg.hashsalt": "0"}


def table_page(table: StoredTable) -> str:
    played = [row.algorithm for row in table.rows]
    charts = [
        ("Oracle: answers right", ["oracle"], "answers right"),
        ("Pre-training: games won", ["pretrained"], "games won"),
        ("Self-play: games won", played, "games won"),
        ("Self-play: loss on human questions", played, "question loss"),
    ]
    with rc_context(_LOOK):
        curves = {title: _curve(table, title, *rest) for title, *rest in charts} if table.curves else {}
    return render(
        "table.html",
        _PACKAGE,
        table=table,
        views=views,
        tables=tables,
        curves=curves,
        plot=gap_plot(table.audit, tables.by_score(table.audit)["accuracy"]) if table.audit else None,
        data_address=_data_address,
    )


def profile_page(profile: StoredProfile) -> str:
    with rc_context(_LOOK):
        charts = {title: _bars(title, counts) for title, counts in views.distributions(profile).items()}
    return render("profile.html", _PACKAGE, profile=profile, views=views, charts=charts)


def _curve(table: StoredTable, title: str, names: Any, key: Any) -> str:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    figure, axes = _axes(title)
    for index, name in enumerate(names):
        colour, marker = _STYLES[index % len(_STYLES)]
        values = np.array([[epoch[key] for epoch in curve] for curve in table.curves[name]])
        values = values if key.endswith("loss") else 100 * values
        every = max(1, values.shape[1] // 12)
        axes.plot(values.mean(0), color=colour, marker=marker, markersize=4, markevery=every, label=name)
        axes.fill_between(range(values.shape[1]), values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    axes.set(xlabel="epoch", ylabel="nats a token" if key.endswith("loss") else "%")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(names) > 1:
        axes.legend(frameon=False)
    return _as_address(figure)


def _bars(title: str, counts: dict[str, int]) -> str:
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
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return _data_address(buffer.getvalue(), "svg+xml")


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
