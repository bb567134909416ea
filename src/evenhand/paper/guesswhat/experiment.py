"""The stages from a prepared corpus to played games. A finished stage is skipped."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import torch

from evenhand.errors import EvenhandError
from evenhand.lexicons.matching import Matcher
from evenhand.paper.guesswhat.algorithms import Algorithm
from evenhand.paper.guesswhat.data.captions import caption_labels
from evenhand.paper.guesswhat.data.prepared import PREPARED, load_prepared
from evenhand.paper.guesswhat.evaluator import Evaluator
from evenhand.paper.guesswhat.nets.oracle import Oracle
from evenhand.paper.guesswhat.nets.questioner import Questioner
from evenhand.paper.guesswhat.results.logs import GameLog, read_log
from evenhand.paper.guesswhat.results.records import PlayedGames
from evenhand.paper.guesswhat.results.stored import PRETRAINED_ROW
from evenhand.paper.guesswhat.schedules import Schedules, Update
from evenhand.paper.guesswhat.settings import Settings, Stage
from evenhand.paper.guesswhat.stages import Checkpoint, Curve, train_stage
from evenhand.runtime.files import write_json
from evenhand.runtime.progress import log
from evenhand.systems.device import Hardware
from evenhand.theory.arrays import Ints
from evenhand.training.checkpoints import seed_torch
from evenhand.training.team import Team

PRETRAINED = "pretrained"


class Experiment:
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
        humans = {(a.name, s): self.schedules.chosen_humans(a, s) for a in algorithms for s in seeds}
        for path in self.folder.rglob("*.safetensors"):
            Checkpoint(path, self.data.vocabulary).check()
        self._train_oracle()
        greedy: dict[str, list[GameLog]] = {name: [] for name in (PRETRAINED_ROW, *(a.name for a in algorithms))}
        sampled: dict[str, list[GameLog]] = {name: [] for name in greedy}

        def test(name: str, row: str, seed: int) -> None:
            for logs, played in zip((greedy, sampled), self._test(name, seed), strict=True):
                logs[row].append(played)

        for seed in seeds:
            self._pretrain(seed)
            test(PRETRAINED, PRETRAINED_ROW, seed)
            for algorithm in algorithms:
                self._self_play(algorithm, humans[algorithm.name, seed], seed)
                test(algorithm.name, algorithm.name, seed)
        pretrained = greedy.pop(PRETRAINED_ROW)
        return PlayedGames(self.data.corpus, greedy, self.schedules.matcher, pretrained, sampled)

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
        return folder / f"{name}.{'greedy' if name == PRETRAINED else 'games'}.json", folder / f"{name}.sampled.json"
