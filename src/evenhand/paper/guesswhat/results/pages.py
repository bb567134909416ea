"""The HTML pages of the experiment, with their charts."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evenhand.paper.guesswhat.results import profile_views, ranking, views
from evenhand.paper.guesswhat.results.cells import banner
from evenhand.paper.guesswhat.results.stored import StoredProfile, StoredTable
from evenhand.report import tables
from evenhand.report.html import gap_plot, render

_PACKAGE = "evenhand.paper.guesswhat.results"
_STYLES = (("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#a8558a", "D"), ("#1c2330", "v"))
_LOOK: Any = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False, "svg.hashsalt": "0"}


def table_page(table: StoredTable) -> str:
    with rc_context(_LOOK):
        curves = dict(_curves(table)) if table.curves else {}
    return render(
        "table.html",
        _PACKAGE,
        table=table,
        views=views,
        ranking=ranking,
        banner=banner,
        tables=tables,
        curves=curves,
        plot=gap_plot(table.audit, tables.by_score(table.audit)["accuracy"]) if table.audit else None,
        data_address=_data_address,
    )


def profile_page(profile: StoredProfile) -> str:
    with rc_context(_LOOK):
        charts = {title: _bars(title, counts) for title, counts in profile_views.distributions(profile).items()}
    return render("profile.html", _PACKAGE, profile=profile, views=profile_views, banner=banner, charts=charts)


def _curves(table: StoredTable) -> Iterator[tuple[str, str]]:
    measures = {"games won": "games won", "question loss": "loss on human questions"}
    measures |= {f"gap {group}": f"{group} gap" for group in table.rows[0].groups}
    measures["repq"] = "dialogues that repeat a question"
    stages = {"Pre-training": ["pretrained"], "Self-play": [row.algorithm for row in table.rows]}
    charts = [(f"{stage}: {text}", names, key) for key, text in measures.items() for stage, names in stages.items()]
    for title, names, key in [*charts, ("Oracle: answers right", ["oracle"], "answers right")]:
        curves = {name: table.curves[name] for name in names}
        if any(key in epoch for seeds in curves.values() for curve in seeds for epoch in curve):
            yield title, _curve(title, curves, key, self_play=names is stages["Self-play"])


def _curve(title: str, curves: dict[str, list[list[dict[str, float]]]], key: str, *, self_play: bool) -> str:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    figure, axes = _axes(title)
    is_loss = key.endswith("loss")
    for index, (name, seeds) in enumerate(curves.items()):
        colour, marker = _STYLES[index % len(_STYLES)]
        values = np.array([[epoch.get(key, np.nan) for epoch in curve] for curve in seeds]) * (1 if is_loss else 100)
        if is_loss and not self_play:
            values[:, 0] = np.nan  # an untrained model's loss would flatten the rest
        every = max(1, values.shape[1] // 12)
        axes.plot(values.mean(0), color=colour, marker=marker, markersize=4, markevery=every, label=name)
        axes.fill_between(range(values.shape[1]), values.min(0), values.max(0), color=colour, alpha=0.12, lw=0)
    for epoch in ranking.human_epochs(next(iter(curves.values()))[0]) if self_play else ():
        axes.axvspan(epoch - 1, epoch, color="#e4e7eb", lw=0, zorder=0)
    axes.set(xlabel="epoch", ylabel="nats a token" if is_loss else "points")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(curves) > 1:
        figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9, columnspacing=1)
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
