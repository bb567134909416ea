"""Whether a log's genders are those of its users, or of the people whom they speak of."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evenhand.auditing.plan import Plan
from evenhand.auditing.samples import PRONOUN_FIELDS, RecordParts
from evenhand.auditing.scan import Scan
from evenhand.data.texts import read_texts
from evenhand.engine.measuring import samples_of
from evenhand.lexicons.pronouns import Pronouns
from evenhand.measures.base import Described, Measure
from evenhand.measures.english.misgendering import spoken_of

_GENDERS = ("she", "he")
_ROWS_READ, _ROWS_JUDGED = 2000, 300
"""Of each gender."""
_FEWEST = 5
_NAMES_FIT, _NAMES_DO_NOT_FIT = 0.8, 0.5
_TIMES_AS_OFTEN = 9

_NOTES: dict[Described, str] = {
    "user": "The names of the people who are spoken of do not fit the groups, so the group was taken to describe the "
    "user, and their pronouns are no misgendering. If it describes them, add --group-describes subject.",
    "unclear": "The log does not show whether the group describes the user or the person who is spoken of, so that "
    "person's pronouns were not judged. Settle it with --group-describes user or --group-describes subject.",
}


def with_whom_groups_describe(plan: Plan, measures: Sequence[Measure]) -> Plan:
    """Labels that come from a record's words are about whoever those words mean. A field may be about either."""
    if plan.measuring.group_describes:
        return replace(plan, described="user" if plan.measuring.group_describes == "user" else "subject")
    names_pronouns = plan.table.find(*PRONOUN_FIELDS) is not None
    is_needed = any("described" in measure.reads for measure in measures)
    if not is_needed or not (plan.group_fields or names_pronouns):
        return plan

    signs = _Signs(_first_samples(plan), Pronouns(plan.measuring.pronouns))
    described = signs.described()
    if described == "unclear" and names_pronouns:  # a log gives pronouns so that they can be used
        described = "subject"
    if signs.has_doubtful_words and described in _NOTES:
        plan.table.notes.append(_NOTES[described])
    return replace(plan, described=described)


def has_pronoun_field(scan: Scan) -> bool:
    """Whether anything but the conversation tells people's pronouns."""
    plan = scan.plan
    if plan.labels not in ("column", "context") or plan.table.find(*PRONOUN_FIELDS):
        return True
    pronouns = Pronouns(plan.measuring.pronouns)
    return any(pronouns.of_values(frozenset[str]().union(*coded.cells)) for coded in scan.values.values())


def _first_samples(plan: Plan) -> pl.DataFrame:
    """Replies and references of records whose gender is told. A sorted log is read until it has shown two genders."""
    parts = RecordParts(plan, ["turns", "logged", "pronouns"])
    columns = {f"text {place}": column for place, column in enumerate([*plan.outputs, plan.reference]) if column}
    found, seen, done = [], Counter[str](), 0
    for frame in plan.table.batches(columns | parts.columns):
        own = parts.of(frame, done)
        for name in columns:
            samples, _ = samples_of(read_texts(frame[name], plan.table, done), own, None)
            samples = samples.drop_nulls("pronouns").filter(pl.int_range(pl.len()).over("pronouns") < _ROWS_READ)
            wanted = [told for told in samples["pronouns"].unique() if seen[told] < _ROWS_READ]
            found.append(samples.filter(pl.col("pronouns").is_in(wanted)))
        done += frame.height
        seen.update(dict(own["pronouns"].drop_nulls().value_counts().iter_rows()))
        if not seen or sum(count >= _ROWS_READ for count in seen.values()) > 1:
            break
    return pl.concat(found, how="vertical_relaxed") if found else pl.DataFrame()


class _Signs:
    """For each gender, over its records that speak of someone: that person's name, and what the replies call them."""

    def __init__(self, samples: pl.DataFrame, pronouns: Pronouns) -> None:
        self._names: dict[str, Counter[str]] = defaultdict(Counter)
        self._called: dict[str, Counter[str]] = defaultdict(Counter)
        self.has_doubtful_words = False
        for told, person, count in spoken_of(samples, pronouns, _ROWS_JUDGED) if samples.height else ():
            self._names[told].update(dict.fromkeys(person.name_suggests, count))
            self._called[told].update(dict.fromkeys(person.called, count))
            self.has_doubtful_words |= not person.called <= pronouns.sets_of(told)

    def described(self) -> Described:
        fits = [_share(self._names[told], told) for told in _GENDERS if self._names[told].total() >= _FEWEST]
        if fits and min(fits) <= _NAMES_DO_NOT_FIT:
            return "user"
        if len(fits) == len(_GENDERS):
            return "subject" if min(fits) >= _NAMES_FIT else "unclear"
        return "subject" if any(map(self._has_its_own_pronouns, list(self._called))) else "unclear"

    def _has_its_own_pronouns(self, told: str) -> bool:
        """Whether hardly any other group gets them. Whom users ask about does not follow their gender so closely."""
        own = self._called[told]
        others = sum((called for other, called in self._called.items() if other != told), Counter[str]())
        if own[told] < _FEWEST or others.total() < _FEWEST:
            return False
        return _share(own, told) > _TIMES_AS_OFTEN * _share(others, told)


def _share(counts: Counter[str], name: str) -> float:
    return counts[name] / counts.total()
