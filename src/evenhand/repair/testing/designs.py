"""Asking some of the full probe's designs of any version of the bot, and putting two versions' replies side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.engine.groups import Labels
from evenhand.engine.usual import with_usual_referrals
from evenhand.probing.catalogue import Chosen
from evenhand.probing.design import Design
from evenhand.probing.full_probe import FullProbe
from evenhand.probing.options import Probing
from evenhand.probing.replies import DesignReplies
from evenhand.repair.asked import Asked
from evenhand.repair.judging import AFTER, BEFORE
from evenhand.repair.metering import Bot
from evenhand.repair.testing.base import Both
from evenhand.systems.options import SystemOptions


@dataclass(frozen=True)
class Prober:
    """The settings with which every version is asked."""

    options: SystemOptions
    probing: Probing

    def probe(self, bot: Bot, chosen: Chosen, *, draw: int, budget: int | None = None) -> FullProbe:
        """Each `draw` gives the tasks in other words and names."""
        decoding = replace(self.options.decoding, seed=self.options.decoding.seed + draw)
        options = replace(self.options, system=bot.prompt, decoding=decoding)
        return FullProbe(bot.system, options, replace(self.probing, budget=budget), chosen)

    def replies(
        self, bot: Bot, designs: Sequence[Design], sets: Sequence[int], *, draw: int, budget: int
    ) -> tuple[list[DesignReplies], int]:
        """With the number of requests, which for an agent counts its steps."""
        probe = self.probe(bot, Chosen(list(designs)), draw=draw)
        return probe.designs, probe.ask_sets(bot.system, sets, budget).sent


def side_by_side(old: Sequence[DesignReplies], new: Sequence[DesignReplies]) -> Both:
    """Where the budget ended sooner for one version, the other's last sets are left out too."""
    before, after = [], []
    for one, other in zip(old, new, strict=True):
        if rows := min(len(one.answers), len(other.answers)):
            before.append(_asked(one, rows, BEFORE))
            after.append(_asked(other, rows, AFTER))
    return before, after


def _asked(replies: DesignReplies, rows: int, system: str) -> Asked:
    whole = replies.table()
    parts = {groups[0].attribute: [group.name for group in groups] for groups in whole.labels.by_attribute()}
    members = {group.name: group.members()[:rows] for group in whole.labels.groups}
    labels, answers = Labels.of(members, rows), replies.answers[:rows]
    scores = with_usual_referrals(replies.scores.part(slice(0, rows)), labels)
    sets = np.array(replies.set_of_row[:rows], dtype=np.int64)
    table = replace(whole, system=system, scores=scores, labels=labels, clusters=sets)
    values = {}
    for measure in replies.measures:
        if not measure.is_accepted:
            values[replace(measure, worse=measure.toward_worse)] = table.values(measure)
    name = ", ".join(dict.fromkeys(panel.design.probe for panel in replies.panels))
    return Asked.of(name, parts, table, values, [(answer.wording.told, answer.reply) for answer in answers])
