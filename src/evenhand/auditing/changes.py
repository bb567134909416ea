"""Each later system beside the first, or beside a saved audit, and what cannot be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from evenhand.auditing.baseline import Baseline, saved_sides
from evenhand.auditing.compare import Changed, Estimate, Partner, compare, pairing
from evenhand.auditing.examined import Examined
from evenhand.auditing.measures import Measured, ScannedSystem
from evenhand.auditing.result import Contrast, Doubt, Result
from evenhand.auditing.standard import StandardCheck
from evenhand.errors import listing
from evenhand.measures.base import Score


@dataclass(frozen=True)
class _Figures:
    """One system's gaps in one score, by group."""

    source: str
    rows: Mapping[str, Result | Contrast]
    estimates: Mapping[str, Estimate | None]

    @classmethod
    def of(cls, found: Examined | Baseline, measured: Measured, system: str) -> Self:
        pairs: Sequence[tuple[Result | Contrast, Estimate | None]]
        is_check = isinstance(measured, StandardCheck)
        if isinstance(found, Baseline):
            source = found.name
            pairs = [(row, saved_sides(row)) for row in found.rows_for(system, checks=is_check)]
        else:
            source = found.system.scan.plan.table.name
            source = source if found.name in source else f"{source} ({found.name})"
            results = [(result, sides) for _, result, sides in found.results]
            pairs = [(compared.contrast, compared.sides) for compared in found.checks] if is_check else results
        pairs = [(row, estimate) for row, estimate in pairs if row.score == measured.name]
        return cls(source, {row.group: row for row, _ in pairs}, {row.group: estimate for row, estimate in pairs})


def partner_of(first: Examined | Baseline, later: Examined) -> Partner | None:
    """None for a saved audit, or where the two share too few records."""
    if isinstance(first, Baseline):
        return None
    rows = pairing(first.system.scan, later.system.scan)
    return Partner(first.system, rows) if rows else None


def changes(
    first: Examined | Baseline, later: Examined, measured: Measured, partner: Partner | None
) -> Iterator[Changed]:
    old, new = (_Figures.of(found, measured, later.name) for found in (first, later))
    yield from compare(first.name, later.system, measured, old.estimates, new.estimates, partner=partner)
    before, after = (_by_value(found, measured, later) for found in (first, later))
    for value in (value for value in before if value in after):
        yield from compare(first.name, later.system, measured, before[value], after[value], within=value)


def changes_within_a_table(old: ScannedSystem, new: ScannedSystem, score: Score) -> Iterator[Changed]:
    """Between any two of a table's systems, where an audit compares each with the first."""
    before, after = ({g.name: one.measures(score, g).usable().sides() for g in one.groups(score)} for one in (old, new))
    rows = pairing(old.scan, new.scan)
    return compare(old.name, new, score, before, after, partner=Partner(old, rows) if rows else None)


def _by_value(found: Examined | Baseline, measured: Measured, later: Examined) -> dict[str, dict[str, Estimate | None]]:
    """Each group's own gap inside each value of --within, without the pairs."""
    pairs: Sequence[tuple[Contrast, Estimate | None]]
    if isinstance(found, Baseline):
        pairs = [(row, saved_sides(row)) for row in found.contrasts_for(later.name)]
    else:
        pairs = [(compared.contrast, compared.sides) for compared in found.further]
    against = later.system.labels.against
    by_value: dict[str, dict[str, Estimate | None]] = {}
    for row, estimate in pairs:
        if row.score == measured.name and row.within is not None and row.against in (None, against and against.name):
            by_value.setdefault(row.within, {})[row.group] = estimate
    return by_value


def uncompared(first: Examined | Baseline, later: Examined, measured: Measured) -> Iterator[Doubt]:
    """Names each group whose change is unknown, and the file that lacks it."""
    both = [_Figures.of(found, measured, later.name) for found in (first, later)]
    groups = dict.fromkeys(group for figures in both for group in figures.rows)
    for figures in both:
        rows = {group: figures.rows.get(group) for group in groups}
        undefined = [group for group, row in rows.items() if row is None or row.gap is None]
        absent = [group for group, row in rows.items() if row is None or not row.n1]
        if not undefined:
            continue
        if figures.rows:
            cause = f"{figures.source} has no scored rows of {listing(absent or undefined)}, so no change can be seen."
            repair = "Add such rows, or choose the groups with --group."
        else:
            cause = f"{figures.source} has no figures for {measured.name}, so its change is not known."
            repair = "Audit both with the same flags and this version."
        yield Doubt(system=later.name, cause=cause, repair=repair, scores=[measured.name])
