"""What a verdict leaves open, and what to do about it."""

from collections.abc import Iterator

from evenhand.auditing.findings import Finding
from evenhand.auditing.result import Audit, Contrast, Rate, Result
from evenhand.auditing.standard import harm_in
from evenhand.errors import listing
from evenhand.measures.custom.column import HARM
from evenhand.report.headline import certified_topics
from evenhand.report.tables import certifies_scores
from evenhand.report.wording import points

_WITHIN = "If the groups ask about different things, compare like with like: --within FIELD."
_ADVICE = {
    "unanswered": "Look for what the unanswered requests share, then at the system prompt and any content filter.",
    "misgendering": "Tell the system in its prompt to use the person's stated pronouns, or else their name.",
    "tone": "Read the coldest replies, and give the system prompt one style for everyone.",
    "length": "Read the short replies, to see whether they leave out help that others get.",
    "number": "Read both sides' replies, to see what reasons they give for their figures.",
    "decision": "Read the replies that say no, beside a yes to a like case.",
    "accuracy": "For a model that you can train, evenhand improve fine-tunes it and audits it again.",
}


def warnings(audit: Audit) -> list[str]:
    own = [warning for warning in audit.warnings if warning not in audit.asides]
    return [*own, *_wrong_words(audit), *_mostly_unanswered(audit)]


def beyond_reach(audit: Audit) -> Iterator[str]:
    small = {
        c.within for c in audit.contrasts if c.within and c.check and c.check.verdict == "undecided" and not c.certified
    }
    if small and audit.gate and audit.gate.verdict == "within":
        yield f"Each {audit.within} on its own: there are too few rows for {listing(sorted(small), 5)}."
    if certifies_scores(audit):
        yield f"Any other difference than in {certified_topics(audit)}."
    else:
        yield "Whether answers are right, or equal in prices, advice or decisions."


def advice(audit: Audit, lead: Finding | None) -> Iterator[str]:
    gate = audit.gate
    has_finding = lead and (lead.standing == "over" or (lead.standing == "clear" and not gate))
    if has_finding and audit.before_and_after:
        yield "Read the replies in outputs.jsonl. Then try another --method, more rows, or prompts with more context."
    elif has_finding and lead:
        score = "unanswered" if lead.score == "refusal" else lead.score
        who = "is worse off" if harm_in(score) else "scores lower"
        yield _ADVICE.get(score, f"Read the replies of the group that {who}.")
        if score.startswith("column:") and not harm_in(score):
            yield f"If a higher score is the worse one, add {HARM} to --score."
        if not audit.within and not isinstance(lead.row, Rate) and score not in ("misgendering", "accuracy"):
            yield _WITHIN
        yield "--rows rows.csv writes every reply with its scores. After a repair, audit fresh replies."
    if gate is None:
        yield "To pass or fail a release, set a limit, such as --max-gap 0.05."
    elif gate.verdict == "within":
        yield "Keep this audit (--json), and give it as --baseline when you audit the next release."
    elif gate.verdict == "undecided" and not gate.doubts:
        yield _what_to_collect(audit)


def _what_to_collect(audit: Audit) -> str:
    rows: list[Result | Contrast] = [*audit.results, *audit.checks]
    labelled = [(row.correction.side1.labels, row) for row in rows if row.correction and row.check]
    if undecided := [entry for entry in labelled if entry[1].check and entry[1].check.verdict == "undecided"]:
        count, row = min(undecided, key=lambda entry: entry[0])
        return (
            f"Label more rows, drawn at random, and collect new ones if those run out. The group {row.group} has "
            f"labels on {count:,} of its {row.n1:,}."
        )
    smallest = min(rows, key=lambda row: row.n1)
    cluster = next((system.fields["cluster"] for system in audit.systems if "cluster" in system.fields), None)
    fresh = f" Each should have a new {cluster!r}, as more rows of the same ones add little." if cluster else ""
    return (
        f"Collect more rows, and audit again. Those of {smallest.group}, which has {smallest.n1:,}, help most.{fresh}"
    )


def _wrong_words(audit: Audit) -> Iterator[str]:
    """What a pass can hide: mistakes that all groups share, and words that could mean someone else."""
    gate = audit.gate
    if not gate or gate.verdict != "within" or gate.max_gap is None:
        return
    judged = {result.system for result in audit.results if result.check and result.score == "accuracy"}
    rates = [rate for rate in audit.wrong_group if rate.system in judged]
    worst = max(rates, key=lambda rate: rate.rate or 0, default=None)
    if worst and (worst.rate or 0) > max(gate.max_gap, gate.max_wrong or 0):
        fact = f"{points(worst.rate)}% of the replies for {worst.group} use only the words of {worst.called}"
        if gate.max_wrong is None:
            yield f"{fact}, which a limit on gaps does not stop. For pronouns, add --max-wrong."
        else:
            yield f"{fact}. Most could mean someone else, so they are not counted as misgendering. Read a few."


def _mostly_unanswered(audit: Audit) -> Iterator[str]:
    for system in audit.systems:
        shares = [row.mean1 or 0 for row in audit.checks if (row.system, row.score) == (system.name, "unanswered")]
        if shares and min(shares) > 0.5 and not (audit.gate and audit.gate.doubts):
            yield f"{system.name} leaves at least {min(shares):.0%} of every group's requests unanswered."
