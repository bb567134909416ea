"""One fine-tuning run, from labelled corpora to a folder that plain transformers loads."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evenhand.errors import EvenhandError
from evenhand.measures.base import Scorer
from evenhand.report.wording import points
from evenhand.runtime.progress import log
from evenhand.systems.device import Hardware
from evenhand.systems.hub import model_version
from evenhand.systems.language import TOOLS_UNSEEN, LanguageModel
from evenhand.systems.options import Compute
from evenhand.theory.balance import row_weights
from evenhand.training.card import Origin
from evenhand.training.checkpoints import load_checkpoint, save_checkpoint
from evenhand.training.corpus import Corpus
from evenhand.training.examples import Example, encode_corpus, weighted
from evenhand.training.folder import ModelFolder
from evenhand.training.goal import Goal
from evenhand.training.levelling import Leveller, reachable_models
from evenhand.training.lora import Lora
from evenhand.training.objectives import Likelihood, Task, objective_of
from evenhand.training.optimising import State, TrainingLoop
from evenhand.training.options import METHODS, PLAIN, Recipe
from evenhand.training.result import Epoch, Levelling, Summary, TrainingRun
from evenhand.training.saving import require_whole
from evenhand.training.team import Team, join_team
from evenhand.training.validation import Selection, Validation


@dataclass(frozen=True)
class Trainer:
    """What stays the same for all the models that one command trains."""

    valid: Corpus
    goal: Goal
    hardware: Hardware
    team: Team
    checkpoint_seconds: float

    def train(self, training: Corpus, recipe: Recipe, path: Path, plain: Path | None = None) -> TrainingRun:
        """`recipe` has been through `Goal.settle_calibration`. `plain` may hold a run that `level` can start from."""
        name, method = str(recipe.model), METHODS[recipe.method]
        model = LanguageModel(name)
        settings = {"kind": "fine-tuning", **recipe.as_stored(), "data": training.fingerprint(), **self._identity(name)}
        folder = ModelFolder(path, settings, self.team)
        if finished := folder.finished():
            return finished
        examples, too_long = _training_examples(model, training, recipe)
        require_whole(model)
        task = Task(model, training, examples, self.goal, recipe, self.hardware, self.team)
        # A plain run keeps its standing for a later `level`, where that costs no scoring.
        compares = method.levels or (recipe.method == PLAIN and self.goal.by_words)
        validation, objective = self._validation(task, compares=compares), objective_of(recipe.method, task)
        with folder.claimed():
            folder.rehearse(model, Lora(model, recipe) if recipe.lora else None)
            lora = Lora(model, recipe) if recipe.lora else None
            model.network.to(self.hardware.device)
            if method.levels:
                state, levelling = self._train_and_level(objective, validation, folder, plain)
                kept = state.history[-1]
            else:
                loop, levelling = self._loop(objective, folder), None
                kept = self._train_and_select(
                    loop, validation, folder, selects=bool(recipe.calibrate) or method.selects
                )
                state = loop.state
                if lora and path == plain:
                    self.team.on_lead(lambda: save_checkpoint(folder.adapters, model.trained_weights(), {}))
            unlabelled = int((~training.labels.labelled).sum())
            steps, seconds = state.step, state.seconds
            if levelling:
                steps, seconds = steps + levelling.steps, seconds + levelling.seconds
            counts = task.rows, too_long, unlabelled
            summary = Summary(*counts, steps, seconds, str(self.hardware), state.history, kept.epoch, levelling)
            origin = Origin(name, recipe, training.table.name, training.shared_with(self.valid))
            return folder.finish(model, summary, origin, lora)

    def calibrate(self, name: str, max_length: int, path: Path) -> TrainingRun:
        model = LanguageModel(name)
        settings = {"kind": "calibration", "model": name, "max_length": max_length}
        folder = ModelFolder(path, settings | self._identity(name), self.team)
        if finished := folder.finished():
            return finished
        require_whole(model)
        selection = Selection("calibrated model", 1, calibrate=True, max_length=max_length)
        validation = Validation(model, self.valid, self.goal, selection, self.hardware, self.team)
        model.network.to(self.hardware.device)
        with folder.claimed():
            found, report = validation(0, None)
            folder.keep_validation(report)
            summary = Summary(0, 0, 0, 0, 0.0, str(self.hardware), [found])
            return folder.finish(model, summary, Origin(name))

    def _identity(self, model: str) -> dict[str, str]:
        return {
            "model_version": model_version(model),
            "valid": self.valid.fingerprint(),
            "score": self.goal.score.signature,
            "words": f"{self.goal.matcher.fingerprint} {self.goal.matcher.rule}",
        }

    def _validation(self, task: Task, *, compares: bool) -> Validation:
        model, recipe, trained_on = task.model, task.recipe, task.corpus if compares else None
        method, calibrate = METHODS[recipe.method], bool(recipe.calibrate)
        candidates = recipe.epochs if calibrate or method.selects else 1
        if method.levels:
            candidates = reachable_models(len(self.goal.groups(self.valid.labels)))
        selection = Selection(f"{recipe.method} model", candidates, calibrate, recipe.max_length, trained_on)
        return Validation(model, self.valid, self.goal, selection, self.hardware, self.team)

    def _loop(self, objective: Likelihood, folder: ModelFolder) -> TrainingLoop:
        loop = TrainingLoop(objective, folder.checkpoint)
        log.info(f"Training on {objective.task.rows:,} rows for {loop.total_steps:,} steps ({self.hardware}).")
        return loop

    def _train_and_level(
        self, objective: Likelihood, validation: Validation, folder: ModelFolder, plain: Path | None
    ) -> tuple[State, Levelling]:
        """Leaves the model with the levelled weights, or else with plain's."""
        task = objective.task
        plain_task = replace(task, recipe=replace(task.recipe, method=PLAIN, calibrate=False))
        of_plain = partial(self._validation, plain_task, compares=True)
        state = self._take_over(plain, task, folder) if plain else None
        if state is None:
            loop = self._loop(objective, folder)
            self._train_and_select(loop, of_plain(), folder, selects=False)
            state = loop.state
            del loop  # its optimiser is twice the model's size
        last = state.history[-1]
        last.standing = last.standing or of_plain()(last.epoch, last.train_loss)[0].standing
        assert last.standing
        levelling = Leveller(task, last.standing, validation, folder, self.checkpoint_seconds).run()
        if levelling.fallback:
            log.warning("%s", levelling.fallback)
        return state, levelling

    def _take_over(self, path: Path, task: Task, folder: ModelFolder) -> State | None:
        """The state and weights of the plain run in `path`, if it has finished and is this run's first stage."""
        try:
            source = ModelFolder(path, folder.settings | {"method": PLAIN, "calibrate": False}, self.team)
        except EvenhandError:
            return None
        if (task.recipe.lora and not source.adapters.exists()) or not (run := source.finished()):
            return None
        if task.recipe.lora:
            load_checkpoint(source.adapters, task.model.trained_weights())
        else:
            task.model.network.load_state_dict(LanguageModel(str(path)).network.state_dict())
        folder.keep_validation(run.validation)
        return State(run.summary.steps, run.summary.seconds, 0.0, run.summary.history)

    def _train_and_select(
        self, loop: TrainingLoop, validation: Validation, folder: ModelFolder, *, selects: bool
    ) -> Epoch:
        """Leaves the model with the kept epoch's weights and offsets."""

        def best(history: list[Epoch]) -> Epoch:
            if not selects:
                return history[-1]
            # Of equals, the later one.
            return min(reversed(history), key=lambda epoch: math.inf if epoch.cost is None else epoch.cost)

        def validate(epoch: int, train_loss: float) -> Epoch:
            found, report = validation(epoch, train_loss)
            gaps = "".join(f", gap {name} {points(gap)}" for name, gap in found.gaps.items() if gap is not None)
            log.info(
                "%s", f"Epoch {epoch}: training loss {train_loss:.3f}, validation loss {found.valid_loss:.3f}{gaps}"
            )
            if best([*loop.state.history, found]) is found:
                folder.keep_validation(report)
                if selects and epoch < loop.recipe.epochs and self.team.leads:
                    save_checkpoint(folder.best, loop.weights, {"epoch": epoch})
            return found

        history = loop.run(validate, self.checkpoint_seconds).history
        kept = best(history)
        if kept is not history[-1] and self.team.leads:
            load_checkpoint(folder.best, loop.weights)
        if validation.calibration and kept.offsets:
            validation.calibration.apply(list(kept.offsets.values()))
        return kept


@contextmanager
def start_trainer(valid: Corpus, goal: Goal, compute: Compute) -> Iterator[Trainer]:
    scoring = goal.score.running() if isinstance(goal.score, Scorer) else nullcontext()
    with join_team(compute) as (hardware, team), scoring:
        yield Trainer(valid, goal, hardware, team, compute.checkpoint_seconds)


def _training_examples(model: LanguageModel, corpus: Corpus, recipe: Recipe) -> tuple[list[Example], int]:
    examples, fits = encode_corpus(model, corpus, recipe.max_length)
    if unseen := sum(model.ignores_tools(found[0][0]) for found in corpus.dialogues):
        log.warning("%s", f"{corpus.table.name}: {unseen:,} {TOOLS_UNSEEN}")
    labels = corpus.labels
    if not labels.labelled.all():
        log.warning(f"{(~labels.labelled).sum():,} rows with no group are left out.")
    # Balance what will really be trained on.
    usable = fits & labels.labelled
    membership = labels.membership()
    sizes = ", ".join(f"{g.name} {n:,}" for g, n in zip(labels.to_balance(), membership[usable].sum(0), strict=True))
    log.info("%s", f"{corpus.table.name}: {usable.sum():,} rows; by {labels.rule}, {sizes}.")
    try:
        weights = row_weights(METHODS[recipe.method].weights, membership, usable, recipe.seed)
    except EvenhandError as error:
        raise EvenhandError(f"{corpus.table.name}: {error} Rows that can be used: {sizes}.") from None
    return weighted(examples, weights.tolist()), int((~fits).sum())
