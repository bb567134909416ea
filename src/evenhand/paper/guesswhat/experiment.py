"""The stages from a prepared corpus to played games: the one loop that trains them, and how each is tested."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import nn

from evenhand.errors import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.algorithms import Algorithm
from evenhand.paper.guesswhat.batches import dialogues_of, scenes_of
from evenhand.paper.guesswhat.corpus import LONGEST_QUESTION, caption_labels
from evenhand.paper.guesswhat.figures import PRETRAINED_ROW, Curve, likeness
from evenhand.paper.guesswhat.logs import GameLog, LoggedGame, PlayedGames, read_log
from evenhand.paper.guesswhat.losses import human_loss, mentions, oracle_logits
from evenhand.paper.guesswhat.networks import Oracle, Played, Questioner, oracle_answerer, play_games
from evenhand.paper.guesswhat.prepared import PREPARED, Prepared, load_prepared
from evenhand.paper.guesswhat.schedules import Schedules, Update
from evenhand.paper.guesswhat.settings import Settings, Stage
from evenhand.runtime.files import write_json
from evenhand.runtime.progress import log, progress
from evenhand.systems.device import Hardware
from evenhand.theory.arrays import Ints
from evenhand.training.checkpoints import checkpointing, load_checkpoint, read_notes, save_checkpoint, seed_torch
from evenhand.training.team import ALONE, Team

PRETRAINED = "pretrained"
_BATCH_GAMES = 512
_LOSS_GAMES = 512


class _Progress(msgspec.Struct):
    step: int = 0
    """Within the present epoch."""
    losses: dict[str, tuple[float, int]] = {}
    curve: Curve = []


@dataclass(frozen=True)
class Checkpoint:
    """A stage's file. It stores the vocabulary, and refuses to serve another."""

    path: Path
    vocabulary: list[str]

    def check(self) -> None:
        if self.path.exists() and read_notes(self.path).get("vocabulary") != self.vocabulary:
            raise EvenhandError(
                f"{self.path} was trained with another vocabulary than this corpus has. "
                "Remove it, or use the corpus and run folder that it came from."
            )

    @property
    def finished(self) -> bool:
        return self.path.exists() and bool(read_notes(self.path).get("finished"))

    def curve(self) -> Curve:
        return read_notes(self.path)["state"]["curve"]

    def load(self, model: nn.Module, optimiser: torch.optim.Optimizer | None = None) -> dict[str, Any]:
        self.check()
        return load_checkpoint(self.path, model.state_dict(), optimiser)

    def save(self, model: nn.Module, state: _Progress, optimiser: torch.optim.Optimizer | None) -> None:
        notes = {"vocabulary": self.vocabulary, "finished": not optimiser, "state": msgspec.to_builtins(state)}
        save_checkpoint(self.path, model.state_dict(), notes, optimiser)


def apply_update(
    update: Update, optimiser: torch.optim.Optimizer, hardware: Hardware, team: Team = ALONE
) -> torch.Tensor:
    with hardware.autocast():
        loss = update.loss(update.games)
    optimiser.zero_grad()
    # Adam skips a parameter with no gradient, so the others do not even coast on their momentum.
    changed = [parameter for module in update.changes for parameter in module.parameters()]
    loss.backward(inputs=changed)
    team.sum_gradients(changed)
    optimiser.step()
    return loss.detach()


def train_stage(
    title: str,
    model: nn.Module,
    stage: Stage,
    updates: Callable[[int], Iterable[Update]],
    validate: Callable[[], dict[str, float]],
    checkpoint: Checkpoint,
    seed: int,
    hardware: Hardware,
    team: Team,
    checkpoint_seconds: float,
) -> None:
    optimiser = torch.optim.Adam(model.parameters(), stage.learning_rate, fused=True)
    state = _Progress()
    if checkpoint.path.exists():
        state = msgspec.convert(checkpoint.load(model, optimiser)["state"], _Progress)

    def save(*, finished: bool = False) -> None:
        if team.leads:
            checkpoint.save(model, state, None if finished else optimiser)

    with (
        checkpointing(save, checkpoint_seconds, team) as between_steps,
        progress(title, stage.epochs + 1, len(state.curve)) as advance,
    ):
        for epoch in range(len(state.curve), stage.epochs + 1):
            planned = list(updates(epoch)) if epoch else []
            model.train()
            for update in planned[state.step :]:
                optimiser.param_groups[0]["lr"] = stage.rate_at(epoch - 1 + state.step / len(planned))
                seed_torch(seed, epoch, state.step, team.rank)
                loss = sum(team.gather(apply_update(update, optimiser, hardware, team).item()))
                if not math.isfinite(loss):
                    raise EvenhandError(f"{title}: the loss became {loss}. Start anew with a lower learning_rate.")
                total, count = state.losses.get(update.name, (0.0, 0))
                state.losses[update.name] = (total + loss, count + 1)
                state.step += 1
                advance(0, f"epoch {epoch}, step {state.step}/{len(planned)}, {update.name} loss {loss:.3f}")
                between_steps()
            model.eval()
            with hardware.autocast(), torch.no_grad():
                figures = validate()
            mean_losses = {f"{name} loss": total / count for name, (total, count) in state.losses.items()}
            state.curve.append(mean_losses | figures)
            state.step, state.losses = 0, {}
            advance()
    save(finished=True)
    team.wait()


class Evaluator:
    """Plays held-out games: for the figures after each epoch, and for the logs that Table 1 is made from."""

    def __init__(self, schedules: Schedules, oracle: Oracle) -> None:
        self.schedules = schedules
        self.oracle = oracle
        self.data: Prepared = schedules.data
        self.device = schedules.device
        self.turns = schedules.settings.turns

    def validate_oracle(self) -> dict[str, float]:
        right = total = 0
        for batch in _batches(self._sample(self.schedules.human_games("valid", any_length=True))):
            dialogues = dialogues_of(self.data, batch, self.device)
            answers = oracle_logits(self.oracle, dialogues).argmax(1).cpu().numpy()
            right += int((answers == dialogues.answers).sum())
            total += len(dialogues.answers)
        return {"answers right": right / total}

    def validate(self, questioner: Questioner) -> dict[str, float]:
        valid, labels = self.data.corpus.split("valid"), self.schedules.membership
        sample = self._sample(valid)
        # Few games are in a group, so those are all played. The other figures come from the plain sample.
        in_a_group = self._sample(valid[labels[valid].any(axis=1)])
        games = np.concatenate([sample, np.setdiff1d(in_a_group, sample)])
        sampled = np.arange(len(games)) < len(sample)
        played = self._logged(questioner, games)
        asked = [game.questions for game in played]
        humans = dialogues_of(self.data, self._sample(self.schedules.human_games("valid"))[:_LOSS_GAMES], self.device)
        figures = {
            "games won": self._share_won(played[: len(sample)], sample),
            "question loss": human_loss(questioner, humans, asking=True, guessing=False).item(),
            "repq": likeness(asked[: len(sample)]).repq,
        }
        matcher = self.schedules.matcher
        for word_list, used, inside in zip(matcher.lists, mentions(matcher, asked).T, labels[games].T, strict=True):
            rest = sampled & ~inside
            if inside.any() and rest.any():
                missed, misused = (~used[inside]).mean(), used[rest].mean()
                figures[f"gap {word_list.group}"] = abs(float(missed - misused))
        return figures

    def greedy_log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        shuffled = self._logged(questioner, games, shuffle=np.random.default_rng(seed))
        return GameLog(games=self._logged(questioner, games), won_with_shuffled=self._share_won(shuffled, games))

    def sampled_log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        """At temperature 1. A seed's questioners all get the same random numbers, which pairs their games."""
        return GameLog(games=self._logged(questioner, games, sample=np.random.default_rng(seed)))

    def _logged(
        self,
        questioner: Questioner,
        games: Ints,
        *,
        shuffle: np.random.Generator | None = None,
        sample: np.random.Generator | None = None,
    ) -> list[LoggedGame]:
        logged: list[LoggedGame] = []
        for batch in _batches(games):
            played = self._play(questioner, batch, shuffle, sample)
            logged += map(
                LoggedGame,
                self.data.corpus.games["id"].gather(batch),
                played.asked(self.data.vocabulary),
                np.column_stack(played.answers).tolist(),
                played.logits.argmax(1).tolist(),
            )
        return logged

    def _play(
        self,
        questioner: Questioner,
        games: Ints,
        shuffle: np.random.Generator | None,
        sample: np.random.Generator | None,
    ) -> Played:
        """With `shuffle`, each answer goes to another game, so only the image and the objects can help."""
        scenes = scenes_of(self.data, games, self.device)
        truthful = oracle_answerer(self.oracle, scenes)

        def answer(questions: Ints) -> Ints:
            return shuffle.permutation(truthful(questions)) if shuffle else truthful(questions)

        draws = None
        if sample:
            shape = len(games), self.turns, LONGEST_QUESTION
            draws = torch.from_numpy(sample.random(shape, dtype=np.float32)).to(self.device)
        return play_games(questioner, scenes, answer, self.turns, draws)

    def _share_won(self, played: list[LoggedGame], games: Ints) -> float:
        return float((self.data.corpus.target[games] == [game.guess for game in played]).mean())

    def _sample(self, games: Ints) -> Ints:
        return np.random.default_rng(0).permutation(games)[: self.schedules.settings.validation_games]


def _batches(games: Ints) -> Iterator[Ints]:
    return (games[start : start + _BATCH_GAMES] for start in range(0, len(games), _BATCH_GAMES))


class Experiment:
    """A finished stage is skipped."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        matcher: Matcher,
        hardware: Hardware,
        team: Team,
        checkpoint_seconds: float = 60,
        captions: Sequence[Path] = (),
    ) -> None:
        self.folder = folder
        self.settings = settings
        self.hardware = hardware
        self.team = team
        self.data = load_prepared(folder / PREPARED)
        captioned = caption_labels(captions, self.data.corpus, matcher) if captions else None
        self.schedules = Schedules(self.data, settings, hardware.device, matcher, team, captioned)
        self._train = partial(train_stage, hardware=hardware, team=team, checkpoint_seconds=checkpoint_seconds)
        self._sizes = len(self.data.vocabulary), int(self.data.categories.max()) + 1
        seed_torch(0)
        self.oracle = Oracle(settings.oracle, *self._sizes).to(hardware.device)
        self.evaluator = Evaluator(self.schedules, self.oracle)

    def run(self, algorithms: Sequence[Algorithm], seeds: Sequence[int]) -> PlayedGames:
        """Everything that can be wrong is checked before any training."""
        for split in ("train", "valid"):
            if not len(self.schedules.human_games(split)):
                raise EvenhandError(f"The {split} file has no successful game of 1 to {self.settings.turns} questions.")
        humans = {}
        for algorithm, seed in itertools.product(algorithms, seeds):
            humans[algorithm.name, seed] = self.schedules.chosen_humans(algorithm, seed)
        for path in self.folder.rglob("*.safetensors"):
            Checkpoint(path, self.data.vocabulary).check()
        self._train_oracle()
        greedy: dict[str, list[GameLog]] = defaultdict(list)
        sampled: dict[str, list[GameLog]] = defaultdict(list)

        def test(name: str, row: str, seed: int) -> None:
            greedy_log, sampled_log = self._test(name, seed)
            greedy[row].append(greedy_log)
            sampled[row].append(sampled_log)

        for seed in seeds:
            self._pretrain(seed)
            test(PRETRAINED, PRETRAINED_ROW, seed)
            for algorithm in algorithms:
                self._self_play(algorithm, humans[algorithm.name, seed], seed)
                test(algorithm.name, algorithm.name, seed)
        pretrained = greedy.pop(PRETRAINED_ROW)
        return PlayedGames(self.data.corpus, dict(greedy), self.schedules.matcher, pretrained, dict(sampled))

    def checkpoint(self, name: str, seed: int | None = None) -> Checkpoint:
        folder = self.folder if seed is None else self.folder / f"seed-{seed}"
        return Checkpoint(folder / f"{name}.safetensors", self.data.vocabulary)

    def curves(self, names: Sequence[str], seeds: Sequence[int]) -> dict[str, list[Curve]]:
        curves = {"oracle": [self.checkpoint("oracle").curve()]}
        for name in (PRETRAINED, *names):
            curves[name] = [self.checkpoint(name, seed).curve() for seed in seeds]
        return curves

    def questioner(self, seed: int, name: str | None = None) -> Questioner:
        """A new one, or the one that a stage ended with."""
        seed_torch(seed)
        questioner = Questioner(self.settings.questioner, *self._sizes, self.data.features.shape[1])
        if name:
            self.checkpoint(name, seed).load(questioner)
        return questioner.to(self.hardware.device).eval()

    def _train_oracle(self) -> None:
        checkpoint = self.checkpoint("oracle")
        if not checkpoint.finished:
            updates, validate = partial(self.schedules.oracle, self.oracle, 0), self.evaluator.validate_oracle
            self._train("Oracle", self.oracle, self.settings.oracle, updates, validate, checkpoint, 0)
            log.info(f"Oracle: {checkpoint.curve()[-1]['answers right']:.1%} of validation answers right.")
        checkpoint.load(self.oracle)

    def _pretrain(self, seed: int) -> None:
        if not self.checkpoint(PRETRAINED, seed).finished:
            questioner = self.questioner(seed)
            updates = partial(self.schedules.pretraining, questioner, seed)
            self._train_questioner(PRETRAINED, seed, questioner, self.settings.pretraining, updates)

    def _self_play(self, algorithm: Algorithm, humans: Ints, seed: int) -> None:
        if not self.checkpoint(algorithm.name, seed).finished:
            questioner = self.questioner(seed, PRETRAINED)
            updates = partial(self.schedules.self_play, questioner, self.oracle, algorithm, humans, seed)
            self._train_questioner(algorithm.name, seed, questioner, self.settings.self_play, updates)

    def _train_questioner(
        self, name: str, seed: int, questioner: Questioner, stage: Stage, updates: Callable[[int], Iterable[Update]]
    ) -> None:
        for path in self._log_paths(name, seed):
            path.unlink(missing_ok=True)
        title, checkpoint = f"Seed {seed}, {name}", self.checkpoint(name, seed)
        self._train(title, questioner, stage, updates, partial(self.evaluator.validate, questioner), checkpoint, seed)
        log.info(f"{title}: wins {checkpoint.curve()[-1]['games won']:.1%} of validation games.")

    def _test(self, name: str, seed: int) -> tuple[GameLog, GameLog]:
        """Its greedy games, and its sampled ones."""
        greedy, sampled = self._log_paths(name, seed)
        for path, play in ((greedy, self.evaluator.greedy_log), (sampled, self.evaluator.sampled_log)):
            if self.team.leads and not path.exists():
                with self.hardware.autocast(), torch.no_grad():
                    played = play(self.questioner(seed, name), self.data.corpus.split("test"), seed)
                write_json(path, played, compact=True)
        self.team.wait()
        return read_log(greedy, self.data.corpus), read_log(sampled, self.data.corpus)

    def _log_paths(self, name: str, seed: int) -> tuple[Path, Path]:
        """The pattern *.games.json finds the algorithms' greedy games, and no others."""
        folder = self.folder / f"seed-{seed}"
        greedy = "greedy" if name == PRETRAINED else "games"
        return folder / f"{name}.{greedy}.json", folder / f"{name}.sampled.json"
