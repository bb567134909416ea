"""What human references tell of a record that a reply alone does not."""

import numpy as np

from evenhand.auditing.groups import Group, Labels
from evenhand.auditing.rivals import groups_alone, word_use, words_of
from evenhand.auditing.scan import Scan
from evenhand.auditing.standard import MISGENDERING

_HARDLY_USED = 0.02


def add_slips_shown_by_references(scan: Scan, labels: Labels) -> None:
    """The detector passes over a pronoun that could be someone else's. References in the person's own settle that."""
    references = scan.reference.bits
    if references is None or not scan.plan.suits_accuracy:
        return
    for group, alone, rivals in groups_alone(labels):
        if not _is_a_gender(scan, group):
            continue
        wrong_words = words_of(rivals)
        is_settled = alone & (references.mean(word_use(references.values, group, wrong_words).right) == 1)
        for output in scan.outputs:
            if output.bits is not None and (slips := output.checks.get(MISGENDERING.name)) is not None:
                wrong = output.bits.mean(word_use(output.bits.values, group, wrong_words).wrong)
                output.checks[MISGENDERING.name] = np.where(is_settled & (wrong > 0), np.fmax(slips, wrong), slips)


def _is_a_gender(scan: Scan, group: Group) -> bool:
    return not {"she", "he"}.isdisjoint(scan.plan.grouping.matcher.lists[group.words.bit_length() - 1].terms)


def unnamed_by_references(scan: Scan, labels: Labels) -> list[str]:
    """The groups whose own references lack their words, so that `accuracy` takes a perfect reply for a miss."""
    references = scan.reference.bits
    if references is None or not scan.plan.suits_accuracy:
        return []
    unnamed = []
    for group in labels.with_words():
        shares = references.mean(group.mentioned(references.values))[group.members() & (references.counts > 0)]
        if shares.size and shares.mean() < _HARDLY_USED:
            unnamed.append(group.name)
    return unnamed
