"""Words and figures that the experiment's tables share."""

from evenhand.paper.guesswhat.results.stored import Figure, StoredTable
from evenhand.report.wording import points

_SIMULATED = "SIMULATED games: these figures are not the paper's, and say nothing about the real corpus."


def banner(simulated: bool) -> list[str]:
    return [_SIMULATED] if simulated else []


def titled(title: str, simulated: bool) -> str:
    return f"{title} (simulated)" if simulated else title


def short_names(table: StoredTable) -> dict[str, str]:
    """Each group's initial, unless two share one."""
    names = list(table.rows[0].groups)
    initials = [name[0].upper() for name in names]
    return dict(zip(names, initials if len(set(initials)) == len(names) else names, strict=True))


def margin(figure: Figure, scale: float = 1) -> str:
    return f"±{points(scale * (figure.interval[1] - figure.interval[0]) / 2)}" if figure.interval else ""


def difference(figure: Figure) -> str:
    clear = figure.interval and (figure.interval[0] > 0 or figure.interval[1] < 0)
    return f"{points(figure.mean, signed=True)} {margin(figure)}{'*' if clear else ''}".strip()
