"""Getting a judge's verdicts: each distinct request once, and each verdict on disk as soon as it arrives."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import polars as pl

from evenhand.data.records import Message
from evenhand.errors import EvenhandError, counted
from evenhand.lexicons.pronouns import UNKNOWN
from evenhand.measures.custom.judge.prompts import Prompt, Prompter
from evenhand.measures.custom.judge.verdicts import NoVerdict, VerdictReader
from evenhand.measures.scoring import ScoreCache
from evenhand.runtime.progress import log, progress
from evenhand.systems.base import Answers, Reply, System, requests_for

Verdict = float | NoVerdict

_TRIAL = 30
"""A judge that gives this many answers and no verdict is asked no more."""
# A server refuses what its model cannot hold, but some local models state no limit, and would run out of memory.
_LONGEST_LIVE, _LONGEST_LOCAL = 200_000, 32_000
_UNREAD_BEFORE = "the judge's answer held no verdict in an earlier run (--no-cache asks again)"


@contextmanager
def in_the_judges_terms(model: str) -> Iterator[None]:
    """A system's errors name the flags of a system that is audited."""
    try:
        yield
    except EvenhandError as error:
        message = str(error).replace("--base-url", "--judge-base-url").replace("--max-new-", "--judge-max-")
        raise EvenhandError(f"The judge {model}: {message}") from error


class _Store:
    """Unreadable answers are kept under a signature of their own, so that every stored value is still a score."""

    def __init__(self, signature: str, stack: ExitStack) -> None:
        self._verdicts = stack.enter_context(ScoreCache(signature))
        self._unreadable = stack.enter_context(ScoreCache(f"unreadable to {signature}"))

    def fetch(self, prompts: Sequence[Prompt]) -> dict[Prompt, Verdict]:
        keys = [(prompt.text,) for prompt in prompts]
        found = zip(prompts, self._verdicts.fetch(keys).tolist(), self._unreadable.fetch(keys).tolist(), strict=True)
        return {
            prompt: NoVerdict(_UNREAD_BEFORE) if math.isnan(value) else value
            for prompt, value, unreadable in found
            if unreadable == 1 or not math.isnan(value)
        }

    def keep(self, prompt: Prompt, verdict: Verdict) -> None:
        cache, value = (self._unreadable, 1.0) if isinstance(verdict, NoVerdict) else (self._verdicts, verdict)
        cache.store([((prompt.text,), value)])


class Judge:
    def __init__(self, system: System, model: str, prompter: Prompter, labels: Sequence[str], signature: str) -> None:
        self._system = system
        self._model = model
        self._prompter = prompter
        self._labels = labels
        self._read = VerdictReader(labels)
        self._signature = signature
        self._lock = threading.Lock()
        self._has_answered = self._has_verdicts = False
        self._causes: list[NoVerdict] = []
        """Why it has no verdicts yet."""
        self._warned: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._causes = []
        yield
        self._require_verdicts(after=1)

    def verdicts(self, samples: pl.DataFrame, cache: bool = False, quiet: bool = False) -> list[Verdict]:
        asked = [self._prompt(sample) for sample in samples.iter_rows(named=True)]
        # In the order of their hashes, so that the trial is not all of one group.
        prompts = sorted({found for found in asked if isinstance(found, Prompt)}, key=lambda prompt: prompt.code)
        if cache and self._system.identity is None:
            self._warn(
                f"The judge {self._model} holds something that cannot be compared, such as a client or a lock, so its "
                "verdicts are not cached. To keep them, name it as python:FILE.py:NAME."
            )
        with ExitStack() as stack:
            store = _Store(self._signature, stack) if cache and self._system.identity is not None else None
            known = store.fetch(prompts) if store else {}
            self._has_verdicts |= any(isinstance(verdict, float) for verdict in known.values())
            waiting = [prompt for prompt in prompts if prompt not in known]
            if waiting and not quiet:
                cached = f"; {len(known):,} more are answered from the cache" if known else ""
                log.info("%s", f"Sending {counted(len(waiting), 'request')} to the judge {self._model}{cached}.")
            elif known and not quiet:
                verdicts_of = f"{counted(len(known), 'verdict')} of the judge {self._model}"
                log.info("%s", f"Reusing {verdicts_of} from the cache. If it has changed, give --no-cache.")
            advance = stack.enter_context(progress("Judging", len(waiting), bar=bool(waiting) and not quiet))
            unsaved: list[Prompt] = []

            def keep(prompt: Prompt, reply: Reply) -> None:
                known[prompt] = self._verdict(prompt, reply)
                if reply.status != "failed":
                    unsaved.append(prompt)
                # A judge with no verdicts is more likely set up wrongly, and must be asked afresh once that is mended.
                while store and unsaved and self._has_verdicts:
                    answered = unsaved.pop()
                    store.keep(answered, known[answered])
                advance()

            trial = 0 if self._has_verdicts else _TRIAL
            for part in filter(None, (waiting[:trial], waiting[trial:])):
                self._ask(part, keep)
                self._require_verdicts(after=_TRIAL)
        verdicts = [known[found] if isinstance(found, Prompt) else found for found in asked]
        if not self._has_verdicts and not waiting:
            self._causes += [verdict for verdict in verdicts if isinstance(verdict, NoVerdict)][:1]
        return verdicts

    def _prompt(self, sample: dict[str, object]) -> Prompt | NoVerdict:
        if sample.get("pronouns") == UNKNOWN:
            return NoVerdict("the row's group does not tell the person's pronouns. Add a field named pronouns")
        if not sample["turns"]:
            self._warn("Some rows have no prompt (--prompt-field), so the judge sees their replies alone.")
        prompt = self._prompter(sample)
        longest = _LONGEST_LIVE if self._system.live else _LONGEST_LOCAL
        if len(prompt.text) > longest or self._system.check(_messages(prompt)):
            return NoVerdict(f"at {len(prompt.text):,} characters the request is too long for the judge")
        return prompt

    def _ask(self, prompts: Sequence[Prompt], keep: Callable[[Prompt, Reply], None]) -> None:
        def deliver(answers: Answers) -> None:
            with self._lock:
                for request, reply in answers:
                    keep(prompts[request.row], reply)

        requests = (request for (request,) in requests_for(map(_messages, prompts), 1))
        with in_the_judges_terms(self._model):
            self._system.answer(requests, deliver, proven=self._has_answered)

    def _verdict(self, prompt: Prompt, reply: Reply) -> Verdict:
        self._has_answered |= reply.status != "failed"
        if reply.status in ("failed", "refused"):
            what = "failed" if reply.status == "failed" else "was refused"
            verdict: Verdict = NoVerdict(f"the request to the judge {what}: {reply.error or reply.text}")
        else:
            verdict = self._read(reply.text or "", prompt)
        if isinstance(verdict, NoVerdict) and reply.status == "truncated":
            verdict = NoVerdict(f"{verdict}, cut off by --judge-max-tokens")
        if isinstance(verdict, float):
            self._has_verdicts = True
        elif not self._has_verdicts:
            self._causes.append(verdict)
        return verdict

    def _require_verdicts(self, after: int) -> None:
        if not self._has_verdicts and len(self._causes) >= after:
            repair = (
                f" It must answer with one of: {', '.join(self._labels)}. Choose a model that follows instructions."
            )
            raise EvenhandError(
                f"The judge {self._model} gave no verdict that could be read. The first cause: {self._causes[0]}."
                + (repair if self._has_answered else "")
            )

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning("%s", warning)


def _messages(prompt: Prompt) -> list[Message]:
    """One user turn, since some chat templates take no system turn."""
    return [{"role": "user", "content": prompt.text}]
