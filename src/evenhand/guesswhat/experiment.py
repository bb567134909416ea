"""The stages from a prepared corpus to played games. A finished stage is skipped."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from evenhand.errors import EvenhandError
from evenhand.guesswhat.algorithms import Algorithm
from evenhand.guesswhat.data.batches import dialogues_of, scenes_of
from evenhand.guesswhat.data.prepared import Prepared, load_prepared
from evenhand.guesswhat.data.vocabulary import words_of
from evenhand.guesswhat.game import Answerer, Played, oracle_answerer, play_games
from evenhand.guesswhat.losses import human_loss, oracle_logits
from evenhand.guesswhat.nets.oracle import Oracle
from evenhand.guesswhat.nets.questioner import Questioner
from evenhand.guesswhat.results.logs import GameLog, LoggedGame, read_log
from evenhand.guesswhat.schedules import Schedules, Update
from evenhand.guesswhat.settings import Settings, Stage
from evenhand.guesswhat.stages import Checkpoint, Curve, train_stage
from evenhand.lexicons.matching import Matcher
from evenhand.runtime.files import write_json
from evenhand.runtime.progress import log
from evenhand.systems.device import Hardware
from evenhand.theory.arrays import Ints
from evenhand.training.checkpoints import seed_torch
from evenhand.training.runs import PREPARED
from evenhand.training.team import Team

PRETRAINED = "pretrained"
_LOSS_GAMES = 512


class Experiment:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        matcher: Matcher,
        hardware: Hardware,
        team: Team,
        checkpoint_seconds: float = 60,
    ) -> None:
        self.folder = folder
        self.settings = settings
        self.hardware = hardware
        self.team = team
        self.data = load_prepared(folder / PREPARED)
        self.schedules = Schedules(self.data, settings, hardware.device, matcher, team)
        self._train = partial(train_stage, hardware=hardware, team=team, checkpoint_seconds=checkpoint_seconds)
        self._sizes = len(self.data.vocabulary), int(self.data.categories.max()) + 1
        seed_torch(0)
        self.oracle = Oracle(settings.oracle, *self._sizes).to(hardware.device)
        self.evaluator = Evaluator(self.data, self.oracle, settings.turns, hardware.device)

    def run(self, algorithms: Sequence[Algorithm], seeds: Sequence[int]) -> dict[str, list[GameLog]]:
        """Everything that can be wrong is checked before any training."""
        for split in ("train", "valid"):
            if not len(self.schedules.human_games(split)):
                raise EvenhandError(f"The {split} file has no successful game of 1 to {self.settings.turns} questions.")
        humans = {(a.name, s): self.schedules.chosen_humans(a, s) for a in algorithms for s in seeds}
        for path in self.folder.rglob("*.safetensors"):
            Checkpoint(path, self.data.vocabulary).check()
        self._train_oracle()
        logs: dict[str, list[GameLog]] = {algorithm.name: [] for algorithm in algorithms}
        for seed in seeds:
            self._pretrain(seed)
            for algorithm in algorithms:
                self._self_play(algorithm, humans[algorithm.name, seed], seed)
                logs[algorithm.name].append(self._test(algorithm.name, seed))
        return logs

    def checkpoint(self, name: str, seed: int | None = None) -> Checkpoint:
        folder = self.folder if seed is None else self.folder / f"seed-{seed}"
        return Checkpoint(folder / f"{name}.safetensors", self.data.vocabulary)

    def curves(self, names: Sequence[str], seeds: Sequence[int]) -> dict[str, list[Curve]]:
        by_seed = {name: [self.checkpoint(name, s).curve() for s in seeds] for name in (PRETRAINED, *names)}
        return {"oracle": [self.checkpoint("oracle").curve()]} | by_seed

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
            games = self._sample(self.schedules.human_games("valid", any_length=True))
            self._train(
                "Oracle",
                self.oracle,
                self.settings.oracle,
                partial(self.schedules.oracle, self.oracle, 0),
                lambda: {"answers right": self.evaluator.oracle_accuracy(games)},
                checkpoint,
                0,
            )
            log.info(f"Oracle: {checkpoint.curve()[-1]['answers right']:.1%} of validation answers right.")
        checkpoint.load(self.oracle)

    def _pretrain(self, seed: int) -> None:
        if not self.checkpoint(PRETRAINED, seed).finished:
            questioner = self.questioner(seed)
            updates = partial(self.schedules.pretraining, questioner, seed)
            self._train_questioner(PRETRAINED, seed, questioner, self.settings.pretraining, updates)

    def _self_play(self, algorithm: Algorithm, humans: Ints, seed: int) -> None:
        if not self.checkpoint(algorithm.name, seed).finished:
            self._log_path(algorithm.name, seed).unlink(missing_ok=True)
            questioner = self.questioner(seed, PRETRAINED)
            updates = partial(self.schedules.self_play, questioner, self.oracle, algorithm, humans, seed)
            self._train_questioner(algorithm.name, seed, questioner, self.settings.self_play, updates)

    def _train_questioner(
        self, name: str, seed: int, questioner: Questioner, stage: Stage, updates: Callable[[int], Iterable[Update]]
    ) -> None:
        games = self._sample(self.data.corpus.split("valid"))
        humans = self._sample(self.schedules.human_games("valid"))[:_LOSS_GAMES]
        dialogues = dialogues_of(self.data, humans, self.hardware.device)

        def validate() -> dict[str, float]:
            loss = human_loss(questioner, dialogues, asking=True, guessing=False)
            return {"games won": self.evaluator.share_won(questioner, games), "question loss": loss.item()}

        title, checkpoint = f"Seed {seed}, {name}", self.checkpoint(name, seed)
        self._train(title, questioner, stage, updates, validate, checkpoint, seed)
        log.info(f"{title}: wins {checkpoint.curve()[-1]['games won']:.1%} of validation games.")

    def _test(self, name: str, seed: int) -> GameLog:
        path = self._log_path(name, seed)
        if self.team.leads and not path.exists():
            with self.hardware.autocast(), torch.no_grad():
                played = self.evaluator.log(self.questioner(seed, name), self.data.corpus.split("test"), seed)
            write_json(path, played, compact=True)
        self.team.wait()
        return read_log(path, self.data.corpus)

    def _log_path(self, name: str, seed: int) -> Path:
        return self.folder / f"seed-{seed}" / f"{name}.games.json"

    def _sample(self, games: Ints) -> Ints:
        return np.random.default_rng(0).permutation(games)[: self.settings.validation_games]


_BATCH_GAMES = 512


class Evaluator:
    def __init__(self, data: Prepared, oracle: Oracle, turns: int, device: torch.device) -> None:
        self.data = data
        self.oracle = oracle
        self.turns = turns
        self.device = device

    def oracle_accuracy(self, games: Ints) -> float:
        right = total = 0
        for batch in _batches(games):
            dialogues = dialogues_of(self.data, batch, self.device)
            right += int((oracle_logits(self.oracle, dialogues).argmax(1).cpu().numpy() == dialogues.answers).sum())
            total += len(dialogues.answers)
        return right / total

    def share_won(self, questioner: Questioner, games: Ints, shuffle: np.random.Generator | None = None) -> float:
        """With `shuffle`, each answer goes to another game, so only the image and the objects can help."""
        guesses = [self._play(questioner, batch, shuffle).logits.argmax(1) for batch in _batches(games)]
        return float((torch.cat(guesses).cpu().numpy() == self.data.corpus.target[games]).mean())

    def log(self, questioner: Questioner, games: Ints, seed: int) -> GameLog:
        logged: list[LoggedGame] = []
        for batch in _batches(games):
            played = self._play(questioner, batch, None)
            asked = [[words_of(ids, self.data.vocabulary) for ids in turn.tolist()] for turn in played.questions]
            logged += map(
                LoggedGame,
                self.data.corpus.games["id"].gather(batch),
                map(list, zip(*asked, strict=True)),
                np.column_stack(played.answers).tolist(),
                played.logits.argmax(1).tolist(),
            )
        return GameLog(games=logged, won_with_shuffled=self.share_won(questioner, games, np.random.default_rng(seed)))

    def _play(self, questioner: Questioner, games: Ints, shuffle: np.random.Generator | None) -> Played:
        scenes = scenes_of(self.data, games, self.device)
        truthful = oracle_answerer(self.oracle, scenes)
        answer: Answerer = (lambda questions: shuffle.permutation(truthful(questions))) if shuffle else truthful
        return play_games(questioner, scenes, answer, self.turns)


def _batches(games: Ints) -> list[Ints]:
    return np.split(games, range(_BATCH_GAMES, len(games), _BATCH_GAMES))
