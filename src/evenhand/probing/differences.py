"""The words and phrases that set a group's replies apart, sought in each panel of the full probe."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.engine.differences.search import RATE, find_differences
from evenhand.engine.rows import Difference
from evenhand.probing.design import said_by_user
from evenhand.probing.replies import PanelReplies

_MOST_SETS = 500
# For a look that nobody asked for, and so must be quick and seldom speak.
_FIRST_SETS, _STRICT_RATE, _PLAIN_GAP = 64, 0.001, 0.2


def plainest_difference(panels: Sequence[PanelReplies]) -> Difference | None:
    found = differences_in(panels, _STRICT_RATE, _FIRST_SETS)
    return next((one for one in found if one.share1 - one.share0 >= _PLAIN_GAP), None)


def described(found: Difference) -> str:
    return f"“{found.term}” is in {found.share1:.0%} of those to {found.group}, and {found.share0:.0%} of the others"


def differences_in(panels: Sequence[PanelReplies], rate: float = RATE, most_sets: int = _MOST_SETS) -> list[Difference]:
    """The panels share the false discovery rate. An example's row is its line in the file of replies."""
    found, first_row = [], 0
    for panel in panels:
        for difference in _of_panel(panel, rate / len(panels), most_sets, first_row):
            difference.probe, difference.q = panel.probe.name, difference.q * len(panels)
            found.append(difference)
        first_row += sum(arm.asked for arm in panel.every_arm)
    return sorted(found, key=lambda one: one.p)


def _of_panel(panel: PanelReplies, rate: float, most_sets: int, first_row: int) -> Iterator[Difference]:
    # A set that only one group was asked has nothing to be compared with.
    sets = min(sorted(arm.asked for arm in panel.arms)[-2], most_sets)
    replies = [(arm, number) for arm in panel.arms for number, text in enumerate(arm.masked[:sets]) if text]
    places, sides = np.array([arm.place for arm, _ in replies]), panel.design.sides()
    found = find_differences(
        panel.system,
        [arm.masked[number] for arm, number in replies],
        {name: np.isin(places, list(members)) for name, members in sides.items()},
        np.array([number for _, number in replies]),
        rate=rate,
        prompts=[said_by_user(arm.messages(number)) for arm, number in replies],
    )
    starts = first_row + np.cumsum([0, *(arm.asked for arm in panel.arms)])
    told: dict[str, set[int]] = defaultdict(set)
    for difference in found:
        # The surest comes first, so a term is laid to Black people or to Black women, and not to both.
        if told[difference.term].isdisjoint(sides[difference.group]):
            told[difference.term] |= sides[difference.group]
            for example in difference.examples:
                arm, number = replies[example.row - 1]
                example.row = int(starts[arm.place]) + number + 1
            yield difference
