"""Whether a corpus's prompts tell the attribute. The paper's guarantee assumes that the context does."""

from dataclasses import replace

from evenhand.auditing.groups import Labels
from evenhand.auditing.plan import Plan
from evenhand.auditing.scan import scan_table

_FEW = 0.25


def cue_share(plan: Plan, labels: Labels) -> float | None:
    """Of the rows in a group with a word list, the share whose prompt has that group's words."""
    groups = [group for group in labels.with_words() if not group.crossed]
    if plan.context is None or not groups:
        return None
    bits = scan_table(replace(plan, labels="context", group_fields=[])).context.bits
    assert bits is not None
    members = [group.members() & labels.labelled for group in groups]
    cued = (bits.mean(group.mentioned(bits.values)) > 0 for group in groups)
    rows = sum(int(own.sum()) for own in members)
    return sum(int((own & has).sum()) for own, has in zip(members, cued, strict=True)) / rows if rows else None


def cue_warning(share: float | None) -> str | None:
    if share is None or share >= _FEW:
        return None
    how_many = f"only {share:.0%}" if share > 0.005 else "hardly any" if share else "none"
    return (
        f"The context seems not to carry the attribute: {how_many} of the rows in a group have its words in "
        "their prompt. A model can then only guess, as from a name, and the one harmless repair is to use no group's "
        "words when unsure. If earlier turns would tell, put them in the prompt."
    )
