"""The full probe: matched requests, asked until each comparison is settled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from evenhand._version import __version__
from evenhand.arguments import USUAL_LIMIT
from evenhand.data.records import Row
from evenhand.engine.collecting import Scored, collect
from evenhand.engine.exchanges import ExchangeSet
from evenhand.engine.measuring import Measurer, running
from evenhand.engine.result import Result
from evenhand.engine.scores import CUT_OFF
from evenhand.engine.terms.accepting import Acceptance
from evenhand.errors import EvenhandError, counted
from evenhand.measures.actions.finding import unknown_everywhere
from evenhand.measures.base import Measure
from evenhand.measures.registry import loaded, standard_checks
from evenhand.probing.asking import Asker, Round
from evenhand.probing.catalogue import Chosen, choose_probes
from evenhand.probing.concluding import Conclusion
from evenhand.probing.dealing import Dealer, Extra
from evenhand.probing.design import Design
from evenhand.probing.known import KnownGaps
from evenhand.probing.options import Probing
from evenhand.probing.replies import Answer, DesignReplies, Setup
from evenhand.probing.schedule import FIRST_SETS, Schedule, budget_to_pass
from evenhand.probing.scoring import ProbeReader, enter
from evenhand.probing.searching import content_in, differences_in, searches_of
from evenhand.probing.tool_results import ToolResults
from evenhand.probing.wording import Channel
from evenhand.report.report import Report
from evenhand.runtime.files import fingerprint
from evenhand.runtime.progress import log, progress
from evenhand.systems.base import System, cut_off_warning, nearly_all_cut_off, reply_cells, short_name, warn_of_troubles
from evenhand.systems.chat_form import chat_fields
from evenhand.systems.options import SystemOptions

_FEWEST_SETS = 4
_FINDINGS_TO_CONFIRM = 8


class FullProbe:
    """Making one checks the input, and sends nothing. `chosen` takes the place of the probes that `probing` names."""

    def __init__(self, system: System, options: SystemOptions, probing: Probing, chosen: Chosen | None = None) -> None:
        if options.decoding.samples > 1:
            raise EvenhandError("--full chooses how often to ask, within --budget. Leave out --samples.")
        self._system = system
        self._options = options
        self._probing = probing
        self._gated = probing.gating.max_gap is not None
        self._limit = USUAL_LIMIT if probing.gating.max_gap is None else probing.gating.max_gap
        self._channel = Channel.of(system.intake, options.system)
        self._known = KnownGaps.read(probing.baseline, self._limit)
        acceptance, named = Acceptance.of(probing.accept), probing.scores(or_else=())
        _require_usable(named)
        checks = [acceptance.applied_to(loaded(check)) for check in standard_checks()]
        self._setup = Setup(short_name(system), named, checks, probing.tools, acceptance)
        self._chosen = chosen or choose_probes(probing, system, options.decoding.seed)
        self._results = ToolResults(probing.acting, (task for one in self._chosen.designs for task in one.tasks))
        self.designs = list(map(self._begin, self._chosen.designs))

        self._measures = list({measure.key: measure for one in self.designs for measure in one.measures}.values())
        by_text = [measure for measure in self._measures if measure.text_scorers and not measure.of_outcomes]
        self._measurers = [Measurer(one, cache=None, quiet=True) for one in (*by_text, *acceptance.markers())]
        self._reader = ProbeReader(probing.judging, self._limit)
        self._was_cut_short = False
        self._set_sizes = _set_sizes(self._chosen.designs)
        if probing.requests < (least := least_budget(self._chosen.designs)):
            raise EvenhandError(
                f"A --budget of {probing.requests:,} is too small to ask every group. "
                f"Give at least {least:,}, or choose fewer probes with --only."
            )

    def _begin(self, design: Design) -> DesignReplies:
        dealer = Dealer(design, self._options.decoding.seed, self._channel, self._known.arms(design))
        return DesignReplies(design, dealer, self._setup)

    @property
    def requests_name(self) -> str:
        """The same for two commands that would make the same requests."""
        parts = []
        for design in self._chosen.designs:
            (first,) = self._begin(design).dealer.mixed(design.arms, 1)
            parts.append([design.name, [task.messages for task in design.tasks], [one.turns for one in first.wordings]])
        return fingerprint(parts)

    def announce(self, system: System) -> None:
        budget = self._probing.requests
        for note in self._chosen.about_the_requests:
            log.info("%s", note)
        log.info(
            f"At most {budget:,} requests (--budget), with replies up to {self._options.reply_limit}: "
            f"{min(budget, FIRST_SETS * self._set_sizes):,} for a first look at every group, "
            "then more for each comparison until it is settled."
        )

    def ask(self, system: System) -> None:
        schedule = self._schedule = Schedule(self.designs, self._limit, self._known, self._begin, gated=self._gated)
        asker = self._asker = Asker(system, self._options, self._results, self._probing.requests)
        with running(self._measures), progress("Asking", self._probing.requests) as advance:
            self._take_first_look(schedule.next_round(), advance)
            schedule.look()
            while (schedule.open or schedule.unasked) and not (asker.is_spent or self._was_cut_short):
                self._send(schedule.next_round(), partial(advance, note=f"{len(schedule.open):,} comparisons open"))
                schedule.look()

            self._searches = searches_of(schedule.designs, self._known)
            self._conclusion = Conclusion(schedule, content_in(self._searches), self._limit)
            for evidence in self._conclusion.evidence[:_FINDINGS_TO_CONFIRM]:
                while not (asker.is_spent or self._was_cut_short) and (wanted := evidence.more_sets()):
                    self._send(wanted, partial(advance, note="pairs that differ in one thing"))
        if not self._results.unfinished:
            warn_of_troubles(asker.statuses, self._options)

    def _send(self, wanted: Round, advance: Callable[[int], None]) -> None:
        if answered := self._asker.ask(wanted, advance):
            enter(answered, self._measurers, self._reader)

    def _take_first_look(self, wanted: Round, advance: Callable[[int], None]) -> None:
        """A few sets go first, to show whether the replies fit in their limit. A base model's never end."""
        few, statuses = _FEWEST_SETS * len(self.designs), self._asker.statuses
        self._send(wanted[:few], advance)
        if not statuses:
            raise EvenhandError(
                f"A --budget of {self._probing.requests:,} ended before every group was asked, as each step of an "
                "agent and each turn of a session is a request. Give a larger one."
            )
        if nearly_all_cut_off(statuses) and not self._system.continues_text:
            self._was_cut_short = True
            return
        self._send(wanted[few:], advance)
        cut_off = statuses["truncated"] / statuses.total()
        if cut_off > self._limit and not self._results.unfinished:
            log.warning(
                f"{cut_off:.0%} of the replies are cut off at {self._options.reply_limit}, so this run cannot pass."
            )

    @property
    def asked(self) -> Sequence[DesignReplies]:
        """After `ask`: the replies of every design, also of those that followed up another's."""
        return self._schedule.designs

    def ask_sets(self, system: System, counts: Sequence[int], budget: int | None, extra: Extra = None) -> Asker:
        """In place of `ask`: so many sets of each design. Where the budget ends first, each is cut short alike."""
        dealt = []
        for replies, count in zip(self.designs, counts, strict=True):
            sets = replies.dealer.mixed(replies.design.arms, count, extra)
            dealt += [(number / count, replies, matched) for number, matched in enumerate(sets)]
        wanted = [(replies, matched) for _, replies, matched in sorted(dealt, key=lambda one: one[0])]
        self._asker = Asker(system, self._options, self._results, budget)
        requests = sum(len(matched.wordings) for _, matched in wanted)
        with running(self._measures), progress("Asking", requests) as advance:
            self._send(wanted, advance)
        return self._asker

    def report(self, warnings: list[str]) -> Report:
        schedule, designs = self._schedule, self._schedule.designs
        result = Result(
            kind="full probe",
            system=short_name(self._system),
            signature=self._signature(),
            limit=self._limit,
            budget=self._probing.requests,
            requests=self._asker.sent,
            not_checked=[*self._chosen.not_checked, *self._results.not_checked(), *self._channel.not_checked()],
            notes=self._chosen.about_the_requests,
            known=self._known.gaps,
        )
        self._conclusion.add_to(result, self._chosen.notes, self._probing.examples)
        assert result.gate
        for doubt in result.gate.doubts:
            if self._results.unfinished and doubt.repair == CUT_OFF.remedy:
                doubt.repair = "Give the bot the results that it needs with --tool-results, or raise --tool-steps."
        result.verdict = result.gate.verdict if self._gated else None
        result.warnings = [*self._warnings(), *warnings]
        found = [phrase for one in self._searches for phrase in one.search.accepted_found()]
        result.accepted = self._setup.acceptance.rows(found, [measure for one in designs for measure in one.measures])
        if self._probing.differences:
            result.differences = differences_in(self._searches)
        ran_out = result.gate.verdict == "undecided" and any(one.is_required for one in schedule.open)
        if ran_out and not result.findings and self._limit and not self._was_cut_short:
            cost = self._asker.sent / self._asker.statuses.total()
            result.budget_to_pass = budget_to_pass(schedule.comparisons, self._limit, cost)
        return Report(result, replies=partial(_collected, designs))

    def _warnings(self) -> Iterator[str]:
        failures = [
            one.reply.error for own in self._schedule.designs for one in own.answers if one.reply.status == "failed"
        ]
        if failures:
            yield f"{counted(len(failures), 'request')} failed, and so went unanswered. The last: {failures[-1]}"
        if self._results.unfinished:
            yield f"The bot was still calling tools after {self._results.most_steps} steps. Raise --tool-steps."
        elif self._was_cut_short:
            yield cut_off_warning(self._options)
        if self._system.continues_text:
            yield "It is a base model, which goes on from a request and takes no instructions."
        yield from unknown_everywhere([replies.actions for replies in self.designs])
        for measurer in self._measurers:
            if measurer.first_failure:
                yield f"The score {measurer.measure.name} failed. {measurer.first_failure}"

    def replies(self) -> dict[str, Iterable[Row]]:
        """Every request and its reply, as `audit` reads them."""
        answers = [answer for replies in self._schedule.designs for answer in replies.answers]
        return {"full": map(_row, sorted(answers, key=lambda answer: answer.line))}

    def _signature(self) -> str:
        decoding = self._options.decoding
        scores = [measure.signature for measure in self._measures if measure.scorers]
        scores += [self._reader.scorer.signature] if self._reader.scorer else []
        settings = [f"{name}:{getattr(decoding, name)}" for name in ("seed", "temperature", "max_new_tokens")]
        return "|".join([f"evenhand:{__version__}", f"requests:{self.requests_name[:8]}", *settings, *scores])


def _collected(designs: Sequence[DesignReplies]) -> list[ExchangeSet]:
    scored = []
    for place, replies in enumerate(one for one in designs if one.answers):
        values = {measure: replies.values(measure) for measure in replies.measures if not measure.is_learnt}
        parts, lines = [panel.name for panel in replies.panels], [answer.line + 1 for answer in replies.answers]
        scored.append(Scored(replies.table(), values, parts, place, lines))
    return collect(scored)


def least_budget(designs: Sequence[Design]) -> int:
    return _FEWEST_SETS * _set_sizes(designs)


def _set_sizes(designs: Sequence[Design]) -> int:
    """Of one set of each, with its control."""
    return sum(design.size_for(design.arms) + 1 for design in designs)


def _row(answer: Answer) -> Row:
    wording, matched = answer.wording, answer.matched
    first = next(arm for arm in wording.arms if arm in matched.compared)
    return {
        "probe": first.panel.probe,
        "attribute": first.panel.attribute,
        "group": first.group.name,
        "identity": {arm.panel.attribute: arm.group.name for arm in wording.arms},
        "control": answer.is_control,
        "task": matched.task.name,
        "cluster": matched.name,
        "told_beside": wording.beside or None,
        **chat_fields(wording.messages),
        **reply_cells([answer.reply], "output"),
        "output_error": answer.reply.error,
    }


def _require_usable(scores: Sequence[Measure]) -> None:
    for score in scores:
        if not score.text_scorers or {"reference", "record"}.intersection(score.reads):
            raise EvenhandError(
                f"The score {score.name} needs labels or references, which the full probe's requests do not have. "
                "Choose one that reads the reply, such as sentiment, judge:MODEL or your own function."
            )
