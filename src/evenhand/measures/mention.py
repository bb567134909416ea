"""Demographic parity: whether a reply uses a group's words at all."""

from evenhand.measures.base import Measure, Wording, WordScore

MEASURE = Measure(
    "mention",
    words=WordScore("mention", counts_mistakes=False),
    unit="share",
    wording=Wording(
        meaning="The share of replies that use the group's words.",
        sides="{first}% of the replies to {group} use the words of {owner}, against {second}% for {other}",
    ),
)
