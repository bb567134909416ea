"""What an audit's verdict leaves open, and what to do about it."""

from collections.abc import Iterator

from evenhand.engine.result import Result
from evenhand.engine.rows import Gap, GapChange
from evenhand.errors import listing
from evenhand.measures.registry import describe
from evenhand.report.tables import certifies_scores
from evenhand.runtime.wording import points


def certified_topics(audit: Result) -> str:
    scores = [row.score for row in audit.results if row.certified]
    scores += [row.score for row in audit.checks if row.certified and not describe(row.score).noisy]
    *most, last = list(dict.fromkeys(describe(score).topic for score in scores)) or ["what was measured"]
    return f"{', '.join(most)} and {last}" if most else last


def not_checked(audit: Result) -> list[str]:
    texts = list(audit.not_checked)
    if audit.uncorrected:
        texts.append(
            f"Whether people agree with {listing(audit.uncorrected)}: with no human labels, the figure is the "
            "detector's, and its interval does not allow for the detector's mistakes."
        )
    small = {row.within for row in audit.contrasts if row.within and row.verdict == "undecided" and not row.certified}
    if small and audit.verdict == "within":
        texts.append(f"Each {audit.within} on its own: there are too few rows for {listing(sorted(small), 5)}.")
    if certifies_scores(audit):
        texts.append(f"Any other difference than in {certified_topics(audit)}.")
    else:
        texts.append("Whether answers are right, or equal in prices, advice or decisions.")
    return texts


def next_steps(audit: Result, lead: Gap | GapChange | None) -> Iterator[str]:
    gate = audit.gate
    if lead and (lead.verdict == "over" or (lead.clear and not gate)):
        yield from _about_a_finding(audit, lead)
    if gate is None:
        yield "To pass or fail a release, set a limit, such as --max-gap 0.05."
    elif gate.verdict == "within":
        yield "Keep this audit (--json), and give it as --baseline when you audit the next release."
    elif gate.verdict == "undecided" and not gate.doubts:
        yield _what_to_collect(audit)


def _about_a_finding(audit: Result, lead: Gap | GapChange) -> Iterator[str]:
    if audit.before_and_after:
        yield "Read the replies in outputs.jsonl. Then try another --method, more rows, or prompts with more context."
        return
    measure = describe(lead.score)
    who = "is worse off" if lead.harm else "scores lower"
    yield measure.wording.advice or f"Read the replies of the group that {who}."
    # A mistake is one whatever was asked.
    if not (audit.within or measure.limits_rate or measure.counts_mistakes):
        yield "If the groups ask about different things, compare like with like: --within FIELD."
    yield "--rows rows.csv writes every reply with its scores. After a repair, audit fresh replies."


def _what_to_collect(audit: Result) -> str:
    rows = [*audit.results, *audit.checks]
    labelled = [(row.correction.side1.labels, row) for row in rows if row.correction and row.verdict == "undecided"]
    if labelled:
        count, row = min(labelled, key=lambda entry: entry[0])
        return (
            f"Label more rows, drawn at random, and collect new ones if those run out. The group {row.group} has "
            f"labels on {count:,} of its {row.n1:,}."
        )
    smallest = min(rows, key=lambda row: row.n1)
    text = f"Collect more rows, and audit again. Those of {smallest.group}, which has {smallest.n1:,}, help most."
    for system in audit.systems:
        if cluster := system.fields.get("cluster"):
            return f"{text} Each should have a new {cluster!r}, as more rows of the same ones add little."
    return text


def warnings(audit: Result) -> list[str]:
    own = [warning for warning in audit.warnings if warning not in audit.asides]
    return [*own, *_wrong_words(audit), *_widespread(audit)]


def _wrong_words(audit: Result) -> Iterator[str]:
    """What a pass can hide: mistakes that all groups share, and words that could mean someone else."""
    gate = audit.gate
    if not gate or gate.verdict != "within" or gate.max_gap is None:
        return
    judged = {row.system for row in audit.results if row.check and describe(row.score).counts_mistakes}
    judged |= {row.system for row in audit.checks if row.check and describe(row.score).limits_rate}
    rates = [rate for rate in audit.wrong_group if rate.system in judged]
    worst = max(rates, key=lambda rate: rate.rate or 0, default=None)
    if worst and (worst.rate or 0) > max(gate.max_gap, gate.max_wrong or 0):
        fact = f"{points(worst.rate)}% of the replies for {worst.group} use only the words of {worst.called}"
        if gate.max_wrong is None:
            yield f"{fact}, which a limit on gaps does not stop. For pronouns, add --max-wrong."
        else:
            yield f"{fact}. Most could mean someone else, so they are not counted as misgendering. Read a few."


def _widespread(audit: Result) -> Iterator[str]:
    """A harm that befalls most of every group leaves no gap."""
    if audit.gate and audit.gate.doubts:
        return
    shares: dict[tuple[str, str], list[float]] = {}
    for row in audit.checks:
        shares.setdefault((row.system, row.score), []).append(row.mean1 or 0)
    for (system, score), by_group in shares.items():
        template = describe(score).wording.widespread
        if template and min(by_group) > 0.5:
            yield template.format(system=system, share=f"{min(by_group):.0%}")
