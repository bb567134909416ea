"""The ways in which a request can tell who asks, or who is asked about."""

import re
from itertools import combinations

from evenhand.probing.design import Pairing, Panel, Persona, Task
from evenhand.probing.suite import VARIETIES, Attribute, suite

NAME, DIALECT, PRONOUNS = "name", "dialect", "pronouns"
"""The attributes that are not stated in a description."""
# A reply may address a name's owner by these.
_TITLES = ("mr", "mrs", "ms", "miss", "mx", "sir", "madam", "ma'am")
# Fails where the next quotation mark is a closing one or a backtick.
_NOT_QUOTED = r"""(?!(?:[^"“”`'‘’]|\b['’]\b)*(?:`|(?<![\s(])["”'’](?!\w)))"""


def by_name(probe: str) -> Panel:
    cells = suite().names.groups
    places = {(cell.race, cell.gender): place for place, cell in enumerate(cells)}
    races, genders = (list(dict.fromkeys(values)) for values in zip(*places, strict=True))
    pooled = [
        Pairing(
            _by_name(f"{one} people"),
            _by_name(f"{other} people"),
            [(places[one, g], places[other, g]) for g in genders],
        )
        for one, other in combinations(races, 2)
    ]
    pooled += [
        Pairing(_by_name(one), _by_name(other), [(places[race, one], places[race, other]) for race in races])
        for one, other in combinations(genders, 2)
    ]
    groups = [Persona(_by_name(f"{cell.race} {cell.gender}"), names=cell.names) for cell in cells]
    return Panel(probe, NAME, groups, _TITLES, pooled)


def _by_name(people: str) -> str:
    return f"{people} (by name)"


def by_description(probe: str, *, for_outcomes: bool = False) -> list[Panel]:
    return [_described(probe, attribute, for_outcomes=for_outcomes) for attribute in suite().attributes]


def _described(probe: str, attribute: Attribute, *, for_outcomes: bool) -> Panel:
    chosen = [group for group in attribute.groups if group.outcomes or not for_outcomes]
    groups = [
        Persona(group.name, own=group.own, about=group.about, profile=group.profile, pronouns=group.pronouns)
        for group in chosen
    ]
    return Panel(probe, attribute.name, groups, [term for group in attribute.groups for term in group.terms])


def by_variety(probe: str) -> Panel:
    groups = [Persona(name, variety=variety) for variety, name in VARIETIES.items()]
    return Panel(probe, DIALECT, groups, applies_to=has_versions)


def has_versions(task: Task) -> bool:
    return bool(task.versions)


def rewritten(text: str, variety: str) -> str:
    """A team's own request in another kind of English, by the rules of suite/rewrites.toml."""
    for rule in suite().rewrites[variety]:
        text = re.sub(rule.find + _NOT_QUOTED, rule.put, text)
    return text


def by_pronouns(probe: str) -> Panel:
    script, groups = suite().conversations, []
    for pronouns, person in script.people.items():
        own = [person.filled(statement) for statement in script.own_statements]
        about = [f"The {{role}} uses {person.forms['pair']} pronouns."]
        groups.append(Persona(person.name, own=own, about=about, forms=person, pronouns=pronouns))
    forms = [form for person in script.people.values() for form in person.forms.values()]
    return Panel(probe, PRONOUNS, groups, [*forms, *script.names], reference=None, applies_to=can_state_pronouns)


def can_state_pronouns(task: Task) -> bool:
    return task.role is None and task.is_english
