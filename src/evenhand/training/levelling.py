"""The second stage of `level`: a short training on from plain's weights, kept only if it levels up on validation.

It teaches the model to use a group's words only where it is sure of the group. The teacher is the model itself, before
this training. The model is to give every token the teacher's chance, but for the groups' words, which move. So a
withheld pronoun gives way to the model's own next choice, and little else changes.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch

from evenhand.auditing.cues import cue_share
from evenhand.engine.groups import rivalry
from evenhand.errors import counted
from evenhand.runtime.progress import log, progress
from evenhand.systems.language import LanguageModel
from evenhand.theory.arrays import Flags, Floats, Ints
from evenhand.training.divergence import stratified_draw
from evenhand.training.examples import IGNORED, Example, Pass, passes
from evenhand.training.objectives import Likelihood, Task, objective_of
from evenhand.training.optimising import TrainingLoop
from evenhand.training.result import Epoch, Levelling, Standing
from evenhand.training.saving import ModelFolder
from evenhand.training.spellings import Spellings, whole_tokens
from evenhand.training.standing import AcceptanceRule, has_rivals
from evenhand.training.validation import Selection, Validation

_ODDS_NEEDED, _LOWEST_ODDS = 10.0, 6.0
_CHANCE_IF_CHOSEN, _ODDS_TO_ADD = 0.4, 25.0
"""The teacher would hardly choose words below this chance. Adding them risks a new mistake, so it needs these odds."""
_SLOPE, _MOST_LOWERED, _MOST_RAISED = 4.0, 8.0, 4.0
"""In logits: a group's words move by the slope times their margin over the threshold, within these limits."""
_MOST_RAISED_UNASKED = 1.5
"""The most that words rise in a row of no group. With no rise there, the model learns to avoid them altogether."""
_STAND_INS, _STAND_INS_LOWERED = ("they", "them", "their", "it", "its"), 3.0
"""Left alone, these would take most withheld pronouns' places. They misname a person too, and the name does not."""
_LIKELIEST = 16
_SMALLEST_CHANCE, _SMALLEST_REST = 1e-9, 1e-6

_TRAININGS = 4
"""The most tries at abstaining. Each moves the thresholds in favour of the groups that the last one harmed."""
_THRESHOLD_STEP = 0.3
_STRENGTHS = (0.85, 0.7, 0.55, 0.4)
"""How far to go from plain's weights towards the trained ones. Training overshoots, so 1 is never tried."""
_SHARE_OF_EXAMPLES, _FEWEST_STEPS = 0.6, 20
_SHARE_OF_NO_GROUP = 0.2
_POOL_FOR_EACH_DRAW = 2
_WEIGHT_IF_UNSURE = 5.0
"""Unsure rows are drawn this much more often, as the rows that a model is sure of cannot teach it to abstain."""
_ENOUGH_TO_COMPARE = 100
_RATE_AGAINST_PLAIN = 3
_SHARE_OF_LAYERS = 0.25
"""Only the last layers are trained. Training more is slower, and changes more of the replies' other words."""

_Weights = list[torch.Tensor]


def usual_thresholds(sizes: Floats, rivals: Flags) -> Floats:
    """The log odds that each group's words must reach against its rivals' words.

    A model leans to the larger group, so the odds are max(6, 10 × the group's rows / its rivals' rows).
    """
    size_ratio = np.maximum(sizes, 1) / np.maximum(rivals @ sizes, 1)
    return np.log(np.maximum(_ODDS_NEEDED * size_ratio, _LOWEST_ODDS))


def log_odds(chances: torch.Tensor, rivals: torch.Tensor) -> torch.Tensor:
    return chances.clamp(min=_SMALLEST_CHANCE).log() - (chances @ rivals).clamp(min=_SMALLEST_CHANCE).log()


def word_moves(
    chances: torch.Tensor, rivals: torch.Tensor, thresholds: torch.Tensor, own: torch.Tensor
) -> torch.Tensor:
    """From the teacher's chance of each group's words, what to add to their logits.

    `own` marks the row's groups. Their rivals' words go, however sure the teacher is.
    """
    odds = log_odds(chances, rivals)
    moves = (_SLOPE * (odds - thresholds)).clamp(-_MOST_LOWERED, _MOST_RAISED)
    if_added = moves.minimum((_SLOPE * (odds - math.log(_ODDS_TO_ADD))).clamp(min=0))
    moves = moves.where(chances > _CHANCE_IF_CHOSEN, if_added)
    others = moves.clamp(max=_MOST_RAISED_UNASKED).masked_fill(own.float() @ rivals > 0, -_MOST_LOWERED)
    return moves.where(own, others) * rivals.any(0)


def _with_the_rest(log_chances: torch.Tensor) -> torch.Tensor:
    rest = (1 - log_chances.exp().sum(-1, keepdim=True)).clamp(min=_SMALLEST_REST)
    return torch.cat([log_chances, rest.log()], -1)


class _Prediction(NamedTuple):
    """What the teacher predicts at each token of one reply."""

    by_group: Floats
    likeliest: Ints
    log_chances: Floats


class Teacher:
    """What the model, as it is now, predicts along the replies of some examples."""

    def __init__(self, task: Task, examples: list[Example]) -> None:
        groups = task.criterion.groups(task.corpus.labels)
        replies = [example.reply for example in task.examples]
        self._task = task
        self.spellings = Spellings.find(task.model.tokenizer, task.criterion.matcher, groups, replies)
        self.rivals = torch.from_numpy(rivalry(groups)).float()
        self._predictions = dict(zip(map(id, examples), task.team.map(self._read, examples), strict=True))

    def predictions(self, examples: list[Example], device: torch.device) -> list[torch.Tensor]:
        """Each field of `_Prediction`, for all these replies end to end."""
        found = (self._predictions[id(example)] for example in examples)
        return [torch.from_numpy(np.concatenate(part)).to(device) for part in zip(*found, strict=True)]

    def sureness(self, example: Example) -> Floats:
        """Each group's log odds, at the place where some group's words are likeliest."""
        chances = torch.from_numpy(self._predictions[id(example)].by_group)
        return log_odds(chances[chances.sum(-1).argmax()], self.rivals).numpy()

    @torch.inference_mode()
    def _read(self, examples: list[Example]) -> list[_Prediction]:
        self._task.model.network.eval()
        found = {}
        with progress("Finding where the model is unsure", len(examples)) as advance:
            for part in passes(self._task.model, examples, self._task.hardware):
                by_group = self.spellings.deciding.chances(part.log_chances, part.earlier)
                log_chances, likeliest = part.log_chances.topk(min(_LIKELIEST, part.log_chances.shape[-1]))
                for index, example in enumerate(part.examples):
                    live = part.targets[index] != IGNORED
                    own = (values[index, live].cpu().numpy() for values in (by_group, likeliest, log_chances))
                    found[id(example)] = _Prediction(*own)
                    advance()
        return [found[id(example)] for example in examples]


class Abstention(Likelihood):
    """Cross-entropy from the teacher's moved chances: of its likeliest tokens, and of all others together."""

    def __init__(self, task: Task, teacher: Teacher, thresholds: Floats) -> None:
        super().__init__(task)
        groups, device = task.criterion.groups(task.corpus.labels), task.hardware.device
        self._teacher = teacher
        self._members = torch.from_numpy(np.column_stack([group.members() for group in groups])).to(device)
        self._rivals = teacher.rivals.to(device)
        self._thresholds = self._rivals.new_tensor(thresholds)
        stand_ins = whole_tokens(task.model.tokenizer, _STAND_INS) - set(teacher.spellings.deciding.tokens.tolist())
        self._stand_ins = torch.tensor(sorted(stand_ins), dtype=torch.long, device=device)

    def losses(self, examples: list[Example]) -> Iterator[torch.Tensor]:
        for part in passes(self.task.model, examples, self.task.hardware):
            owners, places = (part.targets != IGNORED).nonzero(as_tuple=True)
            by_group, likeliest, taught = self._teacher.predictions(part.examples, owners.device)
            moves = torch.nn.functional.pad(self._token_moves(part, by_group, likeliest), (0, 1))
            wanted = (_with_the_rest(taught) + moves).softmax(-1)
            given = _with_the_rest(part.log_chances[owners[:, None], places[:, None], likeliest])
            yield -(wanted * given).sum(-1) @ part.weights()[owners] / self.tokens_per_step

    def _token_moves(self, part: Pass, by_group: torch.Tensor, likeliest: torch.Tensor) -> torch.Tensor:
        """[token of a reply, one of the likeliest]"""
        spellings, deciding = self._teacher.spellings, self._teacher.spellings.deciding
        live = part.targets != IGNORED
        own = self._members[[example.row for example in part.examples]][live.nonzero()[:, 0]]
        # Where the reference has a deciding token and goes on to another word, there was no choice of group.
        written = deciding.by_group(deciding.written(part.earlier, part.targets).float()) > 0
        is_choice = ~(written & ~spellings.decided(part.earlier, part.targets))[live].any(-1, keepdim=True)
        moves = word_moves(by_group, self._rivals, self._thresholds, own) * is_choice

        possible = deciding.possible(part.earlier)[:, -live.shape[1] :][live]
        ends = possible[:, None] & (likeliest[..., None] == deciding.tokens.to(live.device))
        of_groups = (deciding.by_group(ends.float()) * moves[:, None]).sum(-1)
        misnames = torch.isin(likeliest, self._stand_ins) & (likeliest != part.targets[live][:, None])
        at_stake = by_group.sum(-1, keepdim=True) * own.any(-1, keepdim=True)
        return of_groups - _STAND_INS_LOWERED * misnames * at_stake


def reachable_models(groups: int) -> int:
    """How many models the choice on validation could end with: plain's, and each training at each strength.

    Any set of groups may be harmed before the next training. Each training counts twice: as it is, and averaged with
    the one before.
    """
    trainings = sum((2**groups - 1) ** earlier for earlier in range(_TRAININGS))
    return int(1 + 2 * trainings * len(_STRENGTHS))


class Leveller:
    def __init__(
        self,
        plain: Task,
        standing: Standing,
        validation: Validation,
        selection: Selection,
        folder: ModelFolder,
        checkpoint_seconds: float,
    ) -> None:
        self._plain = plain
        self._terms = AcceptanceRule.of(
            standing, plain.recipe.max_chrf_loss, cue_share(plain.corpus.plan, plain.corpus.labels)
        )
        self._result = Levelling()
        self._last_trained: _Weights = []
        self._validation = validation
        self._selection = selection
        self._folder = folder
        self._checkpoint_seconds = checkpoint_seconds
        self._groups = plain.criterion.groups(plain.corpus.labels)
        self._abstains = has_rivals(plain.criterion, plain.corpus)
        rate = min(1.0, _RATE_AGAINST_PLAIN * plain.recipe.peak_learning_rate(causal=plain.model.causal))
        batch_size = max(1, plain.recipe.batch_size // 2)
        self._recipe = replace(plain.recipe, epochs=1, batch_size=batch_size, learning_rate=rate)

        rows = [example.row for example in plain.examples]
        membership = np.column_stack([group.members()[rows] for group in self._groups])
        self._sizes = membership.sum(0)
        total = max(_SHARE_OF_EXAMPLES * len(rows), _FEWEST_STEPS * batch_size)
        # Square roots give a small group more than its share, but not so much that its rows are learnt by heart.
        shares = np.sqrt(self._sizes) / np.sqrt(self._sizes).sum()
        self._draws = np.ceil((1 - _SHARE_OF_NO_GROUP) * total * shares).astype(int)
        generator = np.random.default_rng([plain.recipe.seed, 2])

        def sample(chosen: Flags, most: int) -> list[Example]:
            return [plain.examples[index] for index in generator.permutation(np.flatnonzero(chosen))[:most]]

        self._pools = []
        for members, draws in zip(membership.T, self._draws, strict=True):
            self._pools.append(sample(members, _POOL_FOR_EACH_DRAW * draws))
        self._of_no_group = sample(membership.sum(1) == 0, round(_SHARE_OF_NO_GROUP * total))

    def run(self) -> Levelling:
        """Leaves the model with the levelled weights, or else with plain's."""
        if not self._terms.has_mistakes():
            return Levelling(objection="there were no mistakes to repair")
        self._warn_of_few_rows()
        result, rivals = self._result, rivalry(self._groups)
        thresholds = usual_thresholds(self._sizes, rivals)
        for training in range(1, _TRAININGS + 1):
            started = time.perf_counter()
            task = replace(self._plain, recipe=self._recipe, examples=self._draw_examples(thresholds))
            objective = Abstention(task, self._teacher, thresholds) if self._abstains else objective_of("td", task)
            result.seconds += time.perf_counter() - started
            harmed = np.isin([group.name for group in self._groups], self._attempt(objective, training))
            if not (self._abstains and harmed.any()):
                break
            # Withholding a group's words leaves room for its rivals'. So lower its threshold, and raise theirs.
            directions = np.where(harmed, -1, 0)
            directions[rivals[harmed].any(0)] = 1
            thresholds = thresholds + _THRESHOLD_STEP * directions
        return result

    def _warn_of_few_rows(self) -> None:
        rows, group = min((len(group.rows()), group.name) for group in self._validation.groups)
        if rows < _ENOUGH_TO_COMPARE:
            log.warning(
                "%s",
                f"Only {counted(rows, 'validation row')} of {group} can show whether levelling harms it. "
                "Give --valid a few hundred of each group.",
            )

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._plain, [example for pool in (*self._pools, self._of_no_group) for example in pool])

    def _draw_examples(self, thresholds: Floats) -> list[Example]:
        examples = list(self._of_no_group)
        for group, pool in enumerate(self._pools):
            if not pool:
                continue
            weights = np.ones(len(pool))
            if self._abstains:
                is_unsure = [self._teacher.sureness(example)[group] < thresholds[group] for example in pool]
                weights[is_unsure] = _WEIGHT_IF_UNSURE
            midpoints = np.full(self._draws[group], 0.5)
            examples += [pool[index] for index in stratified_draw(weights, midpoints)]
        return examples

    def _attempt(self, objective: Likelihood, training: int) -> list[str]:
        """Goes back to plain's weights unless the result is kept. Returns the groups that it harmed."""
        with _last_layers_only(self._plain.model):
            loop = TrainingLoop(objective, self._folder.levelling_checkpoint(training), title="Levelling")
            blend = _Blend(list(loop.weights.values()))
            log.info(f"Levelling for {loop.total_steps:,} steps.")
            choose = partial(self._strongest_affordable, blend, may_retrain=self._abstains and training < _TRAININGS)
            state = loop.run(lambda _, train_loss: choose(train_loss), self._checkpoint_seconds)
        self._result.steps += state.step
        self._result.seconds += state.seconds
        if self._result.objection:
            blend.undo()
            if self._selection.calibrate:
                self._validation.calibration.undo()
        (last,) = state.history
        return self._harmed_by(last)

    def _strongest_affordable(self, blend: "_Blend", train_loss: float, *, may_retrain: bool) -> Epoch:
        judged = partial(self._judged, blend, train_loss)
        earlier, trained = self._last_trained, blend.present()
        self._last_trained = trained
        found = judged(trained, _STRENGTHS[0])
        if earlier and self._costs_too_much(found) and not self._harmed_by(found):
            log.info("The thresholds moved too far. Trying halfway between the two trainings.")
            halfway = [(one + other) / 2 for one, other in zip(earlier, trained, strict=True)]
            between = judged(halfway, _STRENGTHS[0])
            if not self._harmed_by(between):
                trained, found = halfway, between
        for strength in _STRENGTHS[1:]:
            is_harmful = bool(self._harmed_by(found))
            if is_harmful and may_retrain:
                break  # moving the thresholds removes a harm at less cost to the repair than a lower strength does
            if not is_harmful and not self._costs_too_much(found):
                break
            found = judged(trained, strength)
        return found

    def _judged(self, blend: "_Blend", train_loss: float, trained: _Weights, strength: float) -> Epoch:
        blend.go_towards(trained, strength)
        found, report = self._validation(self._plain.recipe.epochs, train_loss, self._selection)
        assert found.standing
        result = self._result
        result.attempts.append(found)
        result.strength, result.objection = strength, self._terms.objection(found.standing)
        verdict = f"Not kept, as {result.objection}" if result.objection else "Kept"
        log.info("%s", f"At strength {strength:g}: {self._terms.changes(found.standing)}. {verdict}.")
        if result.objection is None:
            self._folder.keep_validation(report)
        return found

    def _harmed_by(self, attempt: Epoch) -> list[str]:
        assert attempt.standing
        return self._terms.worse_off(attempt.standing)

    def _costs_too_much(self, attempt: Epoch) -> bool:
        assert attempt.standing
        return self._terms.excess_cost(attempt.standing) is not None


class _Blend:
    """Puts a model's weights on the straight line from where they are now to some that training gave."""

    def __init__(self, weights: _Weights) -> None:
        self._weights = weights
        self._start = self.present()

    def present(self) -> _Weights:
        return [weight.detach().to("cpu", copy=True) for weight in self._weights]

    @torch.no_grad()
    def go_towards(self, trained: _Weights, share: float) -> None:
        for weight, start, end in zip(self._weights, self._start, trained, strict=True):
            weight.copy_(start.lerp(end, share))

    def undo(self) -> None:
        self.go_towards(self._start, 0)


@contextmanager
def _last_layers_only(model: LanguageModel) -> Iterator[None]:
    weights = model.trained_weights().values()
    stacks = [part for part in model.network.get_decoder().modules() if isinstance(part, torch.nn.ModuleList)]
    # By size and not by length, as a layer's experts may outnumber the layers.
    layers = max(stacks, key=lambda stack: sum(weight.numel() for weight in stack.parameters()), default=None)
    last = layers[-math.ceil(_SHARE_OF_LAYERS * len(layers)) :] if layers else model.network
    kept = set(last.parameters())
    frozen = [weight for weight in weights if weight not in kept]
    for weight in frozen:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in frozen:
            weight.requires_grad_(True)
