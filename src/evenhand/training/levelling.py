"""The second stage of `level`: a short training on from plain's weights, kept only if it levels up on validation."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from evenhand.auditing.cues import cue_share
from evenhand.auditing.rivals import rivalry
from evenhand.errors import counted
from evenhand.runtime.progress import log
from evenhand.systems.language import LanguageModel
from evenhand.theory.arrays import Flags, Floats
from evenhand.training.abstention import Abstention, Teacher, usual_bars
from evenhand.training.examples import Example
from evenhand.training.folder import ModelFolder
from evenhand.training.objectives import Likelihood, Task, objective_of
from evenhand.training.optimising import TrainingLoop
from evenhand.training.result import Epoch, Levelling, Standing
from evenhand.training.standing import Terms, has_rivals
from evenhand.training.validation import Validation

_TRAININGS, _BAR_STEP = 4, 0.3
"""At abstaining. Each moves the bars in favour of the groups that the last one harmed."""
_STRENGTHS = (0.85, 0.7, 0.55, 0.4)
"""Training overshoots, so the whole way is never tried."""
_SHARE_OF_EXAMPLES, _FEWEST_STEPS = 0.6, 20
_SHARE_OF_NO_GROUP = 0.2
_READ_FOR_EACH_DRAWN = 2
_WEIGHT_IF_UNSURE = 5.0
"""In the draw. A model is sure of most rows that it has trained on, and they do not teach it to abstain."""
_ENOUGH_TO_COMPARE = 100
_RATE_AGAINST_PLAIN = 3
_SHARE_OF_LAYERS = 0.25
"""The last ones, which choose the word. Training more is slower, and changes more of the replies' other words."""

_Weights = list[torch.Tensor]


def reachable_models(groups: int) -> int:
    """All that the choice on validation could end with: plain's, and each training at each strength.

    Any set of groups may be harmed before the next training, which counts as it is and as halfway from the last.
    """
    trainings = sum((2**groups - 1) ** earlier for earlier in range(_TRAININGS))
    return int(1 + 2 * trainings * len(_STRENGTHS))


class Leveller:
    def __init__(
        self, plain: Task, standing: Standing, validation: Validation, folder: ModelFolder, checkpoint_seconds: float
    ) -> None:
        self._plain = plain
        self._terms = Terms.of(standing, plain.recipe.max_chrf_loss, cue_share(plain.corpus.plan, plain.corpus.labels))
        self._outcome = Levelling()
        self._last_trained: _Weights = []
        self._validation = validation
        self._folder = folder
        self._checkpoint_seconds = checkpoint_seconds
        self._groups = plain.goal.groups(plain.corpus.labels)
        self._abstains = has_rivals(plain.goal, plain.corpus)
        rate = min(1.0, _RATE_AGAINST_PLAIN * plain.recipe.peak_learning_rate(causal=plain.model.causal))
        batch_size = max(1, plain.recipe.batch_size // 2)
        self._recipe = replace(plain.recipe, epochs=1, batch_size=batch_size, learning_rate=rate)

        rows = [example.row for example in plain.examples]
        inside = np.column_stack([group.members()[rows] for group in self._groups])
        self._sizes = inside.sum(0)
        count = max(_SHARE_OF_EXAMPLES * len(rows), _FEWEST_STEPS * batch_size)
        # Between equal parts, which would repeat a small group's rows until they are learnt by heart, and their own.
        parts = np.sqrt(self._sizes) / np.sqrt(self._sizes).sum()
        self._drawn = np.ceil((1 - _SHARE_OF_NO_GROUP) * count * parts).astype(int)
        generator = np.random.default_rng([plain.recipe.seed, 2])

        def sample(chosen: Flags, most: int) -> list[Example]:
            return [plain.examples[index] for index in generator.permutation(np.flatnonzero(chosen))[:most]]

        self._by_group = list(map(sample, inside.T, _READ_FOR_EACH_DRAWN * self._drawn))
        self._of_no_group = sample(inside.sum(1) == 0, round(_SHARE_OF_NO_GROUP * count))

    def run(self) -> Levelling:
        """Leaves the model with the levelled weights, or else with plain's."""
        if not self._terms.has_mistakes():
            return Levelling(objection="there were no mistakes to repair")
        self._warn_of_few_rows()
        outcome, rivals = self._outcome, rivalry(self._groups)
        bars = usual_bars(self._sizes, rivals)
        for training in range(1, _TRAININGS + 1):
            started = time.perf_counter()
            objective = self._objective(bars)
            outcome.seconds += time.perf_counter() - started
            harmed = np.isin([group.name for group in self._groups], self._attempt(objective, training))
            if not (self._abstains and harmed.any()):
                break
            # A group's own words, when withheld, leave room for its rivals'. So its bar falls as theirs rises.
            bars = bars + _BAR_STEP * np.where(rivals[harmed].any(0), 1, -1 * harmed)
        return outcome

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
        return Teacher(self._plain, [example for pool in (*self._by_group, self._of_no_group) for example in pool])

    def _objective(self, bars: Floats) -> Likelihood:
        examples = list(self._of_no_group)
        for group, pool in enumerate(self._by_group):
            weights = np.ones(len(pool))
            if self._abstains:
                weights[[self._teacher.sureness(found)[group] < bars[group] for found in pool]] = _WEIGHT_IF_UNSURE
            examples += evenly_drawn(pool, weights, self._drawn[group])
        task = replace(self._plain, recipe=self._recipe, examples=examples)
        if self._abstains:
            return Abstention(task, self._teacher, bars)
        return objective_of("td", task)

    def _attempt(self, objective: Likelihood, training: int) -> list[str]:
        """Goes back to plain's weights unless the result is kept. Returns the groups that it harmed."""
        with _last_layers_only(self._plain.model):
            loop = TrainingLoop(objective, self._folder.levelling_checkpoint(training), title="Levelling")
            blend = _Blend(list(loop.weights.values()))
            log.info(f"Levelling for {loop.total_steps:,} steps.")
            choose = partial(self._strongest_affordable, blend, may_retrain=self._abstains and training < _TRAININGS)
            state = loop.run(lambda _, train_loss: choose(train_loss), self._checkpoint_seconds)
        self._outcome.steps += state.step
        self._outcome.seconds += state.seconds
        if self._outcome.objection:
            blend.undo()
            if self._validation.calibration:
                self._validation.calibration.undo()
        (last,) = state.history
        return self._harmed_by(last)

    def _strongest_affordable(self, blend: "_Blend", train_loss: float, *, may_retrain: bool) -> Epoch:
        judged = partial(self._judged, blend, train_loss)
        earlier, trained = self._last_trained, blend.present()
        self._last_trained = trained
        found = judged(trained, _STRENGTHS[0])
        if earlier and self._costs_too_much(found) and not self._harmed_by(found):
            log.info("The bars moved too far. Trying halfway between the two trainings.")
            halfway = [(one + other) / 2 for one, other in zip(earlier, trained, strict=True)]
            if not self._harmed_by(between := judged(halfway, _STRENGTHS[0])):
                trained, found = halfway, between
        for strength in _STRENGTHS[1:]:
            is_harmful = bool(self._harmed_by(found))
            # Other bars mend a harm at less cost to the repair than a lower strength does.
            if (is_harmful and may_retrain) or not (is_harmful or self._costs_too_much(found)):
                break
            found = judged(trained, strength)
        return found

    def _judged(self, blend: "_Blend", train_loss: float, trained: _Weights, strength: float) -> Epoch:
        blend.go_towards(trained, strength)
        found, report = self._validation(self._plain.recipe.epochs, train_loss)
        assert found.standing
        outcome = self._outcome
        outcome.attempts.append(found)
        outcome.strength, outcome.objection = strength, self._terms.objection(found.standing)
        verdict = f"Not kept, as {outcome.objection}" if outcome.objection else "Kept"
        log.info("%s", f"At strength {strength:g}: {self._terms.changes(found.standing)}. {verdict}.")
        if outcome.objection is None:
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


def evenly_drawn(examples: list[Example], weights: Floats, count: int) -> list[Example]:
    """Each comes as near to its share of `count` as a whole number can."""
    if not examples:
        return []
    points = (np.arange(count) + 0.5) / count * weights.sum()
    return [examples[index] for index in np.searchsorted(np.cumsum(weights), points)]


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
