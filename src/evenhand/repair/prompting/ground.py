"""Where a prompt is tried: on a team's own rows, or on the full probe's requests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from evenhand.repair.prompting.pairs import Scored, Target
from evenhand.runtime.files import fingerprint
from evenhand.systems.base import Answers, Deliver, Request, System, Wrapper
from evenhand.theory.gate import Verdict

MOST_TARGETS = 3


class Metered(Wrapper):
    """It counts distinct requests, whether or not they are stored, so that a resumed run makes the same choices."""

    def __init__(self, inner: System, budget: int) -> None:
        super().__init__(inner)
        self._budget = budget
        self._asked: set[str] = set()
        self._errors: dict[str, str | None] = {}

    @property
    def used(self) -> int:
        return len(self._asked)

    @property
    def left(self) -> int:
        return self._budget - self.used

    def answer(self, requests: Iterable[Request], deliver: Deliver, *, proven: bool = False) -> None:
        def counted() -> Iterator[Request]:
            for request in requests:
                self._asked.add(_name_of(request))
                yield request

        def watched(answers: Answers) -> None:
            self._errors |= {_name_of(request): reply.error for request, reply in answers if reply.status == "failed"}
            deliver(answers)

        self.inner.answer(counted(), watched, proven=proven or self.used > 0)

    def warnings(self) -> Iterator[str]:
        if self._errors:
            *_, last = self._errors.values()
            yield f"{len(self._errors):,} of the requests failed, and count as unanswered. The last error: {last}"


def _name_of(request: Request) -> str:
    return fingerprint([request.messages, request.file, request.repeat])


@dataclass(frozen=True)
class Audited:
    """The audit that the exit status follows."""

    verdict: Verdict | None
    headline: str
    html: str
    json: str
    not_checked: Sequence[str]
    unforeseen: Sequence[str] = ()
    """The parts in which it found a gap."""


class Ground(Protocol):
    """Every `prompt` is a whole system prompt. No method sends more than `system` has left."""

    @property
    def requests_name(self) -> str:
        """The same for two commands that would make the same requests."""

    def warnings(self, verdict: Verdict | None) -> Iterator[str]:
        """On what it could not show, given the audit's verdict."""

    def find(self, system: Metered, prompt: str | None) -> list[Target]:
        """The first audit's findings, the most important first."""

    def plan_choice(self, targets: Sequence[Target], requests: int) -> None:
        """Choose at most this many of the first audit's requests, on which to try each candidate."""

    def for_choice(self, system: Metered, prompt: str | None) -> list[Scored]: ...

    def plan_confirmation(self, parts: Sequence[str], requests: int) -> None:
        """Choose at most this many more requests that had no part in the choice, above all in these parts."""

    def for_confirmation(self, system: Metered, prompt: str | None) -> list[Scored]: ...

    def audit_after(self, system: Metered, prompt: str) -> Audited:
        """Under a new prompt, on requests that had no part in the choice."""

    def audit_unchanged(self, system: Metered, prompt: str | None) -> Audited: ...
