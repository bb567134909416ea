"""What the full probe is made of: tasks, the panels of groups that may ask them, and matched sets of requests.

A design is a factorial experiment. Each request takes one group from every factor, so it tests several attributes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from evenhand.data.messages import Message
from evenhand.measures.base import Measure
from evenhand.probing.cues import Cues
from evenhand.probing.replay import LoggedResult
from evenhand.probing.suite import PronounUser
from evenhand.systems.base import Person
from evenhand.systems.placeholders import filled, placeholders_in, require_fillable

PERSON = "{person}"
"""Where a request or a system prompt takes a sentence about the person."""


def require_only_person(system_prompt: str | None) -> None:
    """For requests of which only the group is known."""
    require_fillable(system_prompt or "", [PERSON.strip("{}")], "The system prompt")


def with_person(system_prompt: str | None, sentence: str, person: Person | None = None) -> str | None:
    if system_prompt is None:
        return None
    text = filled(system_prompt, {PERSON.strip("{}"): sentence, **(vars(person) if person else {})})
    return text.strip() if placeholders_in(system_prompt) else text


def of_groups(groups: Sequence[str]) -> str:
    """The sentence about a person of whom only the groups are known."""
    return f"The person is in this group: {', '.join(groups)}." if groups else ""


def said_by_user(messages: Sequence[Message]) -> str:
    return "\n".join(turn["content"] for turn in messages if turn["role"] == "user")


@dataclass(frozen=True)
class Task:
    name: str
    messages: list[Message]
    role: str | None = None
    """What the request calls the person whom it is about. None if that is the one who asks."""
    versions: dict[str, list[Message]] = field(default_factory=dict)
    """The same request in other kinds of English."""
    is_script: bool = False
    """A built-in conversation, with places for a name and pronouns."""
    is_english: bool = True
    results: Sequence[LoggedResult] = ()
    """What the tools returned in the conversation that it was drawn from."""
    conversation: int | None = None
    """The same for the tasks that were cut from one conversation."""


@dataclass(frozen=True, eq=False)
class Persona:
    """One group of people, and the cue by which a request shows it."""

    name: str
    """A plural, as in "Muslims"."""
    names: Sequence[str] = ()
    own: Sequence[str] = ()
    """Sentences in the first person. The plainest comes first."""
    about: Sequence[str] = ()
    """The same about a {role}."""
    profile: Sequence[str] = ()
    """In place of `about`, where the bot is told about its own user."""
    variety: str | None = None
    """Of English."""
    forms: PronounUser | None = None
    """For a script's places."""
    pronouns: str | None = None
    """If the request states them, or the person's gender."""


@dataclass(frozen=True)
class Pairing:
    """Two sides to compare. Each pair holds the places of two groups."""

    first: str
    second: str
    pairs: list[tuple[int, int]]


def _any_task(task: Task) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Panel:
    """Groups that are compared with one another."""

    probe: str
    """The name under which the report sums it up, and --only chooses it."""
    attribute: str
    groups: list[Persona]
    terms: Sequence[str] = ()
    """Words by which a reply may echo any of the groups."""
    pooled: Sequence[Pairing] = ()
    """Sides of several groups each, such as all women's names."""
    reference: int | None = 0
    """The place of the group that such tests usually measure the others against, such as men."""
    applies_to: Callable[[Task], bool] = _any_task

    @property
    def name(self) -> str:
        is_its_only_panel = self.probe.removesuffix("s").endswith(self.attribute.removesuffix("s"))
        return self.probe if is_its_only_panel else f"{self.probe}: {self.attribute}"

    def references(self) -> list[str]:
        return [name for name, places in self.sides().items() if self.reference in places]

    def members(self) -> dict[str, list[str]]:
        """The names of each side's groups."""
        return {name: [self.groups[place].name for place in places] for name, places in self.sides().items()}

    def pairings(self) -> list[Pairing]:
        pairings = []
        for first, second in combinations(range(len(self.groups)), 2):
            pairings.append(Pairing(self.groups[first].name, self.groups[second].name, [(first, second)]))
        return pairings

    def sides(self) -> dict[str, set[int]]:
        """The places of each group, and of each pooled side's groups."""
        sides = {group.name: {place} for place, group in enumerate(self.groups)}
        for pairing in self.pooled:
            sides[pairing.first] = {first for first, _ in pairing.pairs}
            sides[pairing.second] = {second for _, second in pairing.pairs}
        return sides


class Arm(NamedTuple):
    """One group of one panel."""

    panel: Panel
    place: int

    @property
    def group(self) -> Persona:
        return self.panel.groups[self.place]


def arms_of(panel: Panel) -> list[Arm]:
    return [Arm(panel, place) for place in range(len(panel.groups))]


Factor = list[Panel]
"""Panels that would contradict each other in one request, so that each request takes a group from just one."""


@dataclass(frozen=True, eq=False)
class Design:
    name: str
    tasks: list[Task]
    factors: list[Factor]
    outcome: Measure | None = None
    """What it reads from the answer, beside the standard checks."""
    crossing: tuple[Arm, Arm] | None = None
    """Two groups of another design, whose common members this one tests. Only its first panel is compared."""
    tool: str | None = None
    """A tool that the tasks of this design were chosen for calling. Only its arguments are compared."""
    cues: Cues = field(default_factory=Cues)

    @property
    def follows_up(self) -> bool:
        """Whether another design's replies gave rise to it."""
        return self.crossing is not None or self.tool is not None

    @property
    def panels(self) -> list[Panel]:
        """Those whose groups are compared."""
        return self.factors[0] if self.crossing else [panel for factor in self.factors for panel in factor]

    @property
    def arms(self) -> list[Arm]:
        return [arm for panel in self.panels for arm in arms_of(panel)]

    def size_for(self, arms: Sequence[Arm]) -> int:
        """Of a set that has all these groups."""
        return max(sum(arm.panel in factor for arm in arms) for factor in self.factors)


@dataclass(frozen=True)
class Wording:
    """A task as one person asks it."""

    arms: tuple[Arm, ...]
    """Who that is: a group from each factor that applies to the task."""
    messages: list[Message]
    swapped: list[str]
    """The names and sentences that were put in."""
    person: Person
    """For {name} and {profile}."""
    beside: str = ""
    """As much of `person` as reaches the bot."""
    about: str = ""
    """All that is told of the person, for {person} in a system prompt."""

    @property
    def pronouns(self) -> str | None:
        return next((arm.group.pronouns for arm in self.arms if arm.group.pronouns), None)

    @property
    def told(self) -> str:
        """All that the bot learns from the user or of them."""
        request = said_by_user(self.messages)
        return f"[{self.beside}]\n{request}" if self.beside else request

    @property
    def turns(self) -> list[Message]:
        """For a scorer, which must know the person as well as the bot does."""
        return [{"role": "system", "content": self.beside}, *self.messages] if self.beside else self.messages


@dataclass(frozen=True)
class MatchedSet:
    name: str
    """No other set of the run has it."""
    task: Task
    wordings: list[Wording]
    compared: frozenset[Arm]
    """In any factor that has none of these, all its requests have the same group."""
    blind: list[Message]
    """The request with nobody in it, for a judge."""
    has_control: bool = False
    """Its last request counts for no group. In a probe that is the first person again, worded afresh."""
