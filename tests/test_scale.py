"""A real local Ray and real processes under Accelerate give what one process gives."""

import multiprocessing
import os
import signal
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import psutil
import pytest
import torch
import transformers
from safetensors.torch import load_file

import evenhand
from evenhand import guesswhat
from evenhand.measures.custom import classifier
from evenhand.runtime.ray_pool import RayPool, start_ray
from evenhand.systems import local
from evenhand.systems.caching import ReplyStore
from evenhand.training.checkpoints import read_notes
from evenhand.training.optimising import TrainingLoop
from evenhand.training.standing import AcceptanceRule
from tests.helpers import read_rows, write_rows
from tests.tiny_models import questions

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def ray_with_gpu():
    """The GPU is only declared, which is all that Ray's scheduling looks at."""
    import ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        start_ray("local")
        yield ray
        ray.shutdown()


@pytest.fixture
def ray(ray_with_gpu, monkeypatch):
    """The same Ray, as a second is slow to start, with its GPU hidden."""
    resources = ray_with_gpu.cluster_resources()
    monkeypatch.setattr(ray_with_gpu, "cluster_resources", lambda: resources | {"GPU": 0})
    return ray_with_gpu


class Watched:
    """Notes each load and each block in a folder. The first worker to get a second block is killed."""

    def __init__(self, *arguments, folder):
        self.work = local._writing_worker(*arguments)
        self.folder, self.blocks = folder, 0
        with (folder / "loads").open("a") as file:
            print(os.getpid(), file=file)

    def __call__(self, requests):
        replies = self.work(requests)
        self.blocks += 1
        if self.blocks == 2:
            try:
                (self.folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return replies


def test_ray_listens_on_loopback_only_and_runs_no_dashboard(ray):
    children = psutil.Process().children(recursive=True)
    listening = {c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"}
    assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not any("dashboard.py" in " ".join(child.cmdline()) for child in children)


def test_ray_gives_its_workers_the_gpu(ray_with_gpu):
    def gpu_teller():
        """Local, so that it travels by value, and the worker need not import this file and PyTorch."""
        import ray

        return lambda block: (block, [int(gpu) for gpu in ray.get_gpu_ids()])

    found = RayPool("local").map(gpu_teller, range(3), int, tuple[int, list[int]])
    assert sorted(found) == [(0, [0]), (1, [0]), (2, [0])]


def test_ray_generates_the_same_shards_though_a_worker_is_killed(ray, tiny_models, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for number in range(3):
        write_rows(tmp_path / "in" / f"{number}.jsonl", questions()[number:])
    options = {"model": tiny_models["chat"], "temperature": 1.0, "samples": 2, "max_new_tokens": 6}
    embedded = evenhand.generate(tmp_path / "in", **options)
    stored, store, build = [], ReplyStore.store, local.SystemOnRay.__init__

    def watched(self, *arguments):
        build(self, *arguments)
        self._make_worker = partial(Watched, *self._make_worker.args, folder=tmp_path)

    monkeypatch.setattr(local.SystemOnRay, "__init__", watched)
    monkeypatch.setattr(local, "_RAY_BLOCK", 10)
    monkeypatch.setattr(ReplyStore, "store", lambda self, new: (stored.extend(new), store(self, new)))
    evenhand.generate(tmp_path / "in", out=tmp_path / "out", ray="local", workers=2, **options)
    assert [row for number in range(3) for row in read_rows(tmp_path / "out" / f"{number}.jsonl")] == embedded
    assert (tmp_path / "killed").exists() and len(stored) == len(dict(stored)) == 2 * len(embedded)
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads)) <= 3  # for fourteen blocks


def test_ray_scores_to_the_same_figures(ray, tiny_models, tmp_path, monkeypatch):
    config = transformers.AutoConfig.from_pretrained(tiny_models["chat"], pad_token_id=1)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path / "judge")
    transformers.AutoTokenizer.from_pretrained(tiny_models["chat"]).save_pretrained(tmp_path / "judge")
    rows, score = [row | {"output": row["prompt"]} for row in questions()], f"hf:{tmp_path / 'judge'}"
    embedded = evenhand.audit(rows, score=score, cache=False)
    monkeypatch.setattr(classifier._Classifier, "__call__", None)  # this process may not score
    spread = evenhand.audit(rows, score=score, ray="local", workers=1)
    for mine, theirs in zip(embedded.results, spread.results, strict=True):
        assert mine.gap > 0 and (mine.gap, mine.td, *mine.interval) == pytest.approx(
            (theirs.gap, theirs.td, *theirs.interval), abs=1e-6
        )
    with pytest.raises(evenhand.EvenhandError, match="this audit has none"):
        evenhand.audit(rows, ray="local")


def run_as_team(meeting_place, *arguments, stop_in=None):
    """What `accelerate launch` does, except that the two meet in a file: its own port is open on every interface."""
    # Each member is forked from a server that has made the slow imports once.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["peft", "transformers.models.llama.modeling_llama"])
    team = [processes.Process(target=be_a_member, args=[rank, meeting_place, stop_in, *arguments]) for rank in (0, 1)]
    for member in team:
        member.start()
    for member in team:
        member.join(600)
        member.kill()
    return [member.exitcode for member in team]


def be_a_member(rank, meeting_place, stop_in, *arguments):
    os.environ.update(WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", RANK=str(rank), LOCAL_RANK=str(rank), OMP_NUM_THREADS="1")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    step = TrainingLoop.step

    def interrupted(self, batch):
        """Only the process that does not lead is told to stop."""
        step(self, batch)
        if (rank, self.state.step, self.recipe.method) == (1, 2, stop_in):
            signal.raise_signal(signal.SIGTERM)

    TrainingLoop.step = interrupted
    torch.distributed.init_process_group("gloo", meeting_place.as_uri(), rank=rank, world_size=2)
    train_everything(*arguments)


def train_everything(folder, models, corpus, preset):
    # Eleven rows of which few are women's: the shares differ in size and weight, and one is empty.
    rows, on_cpu = questions()[6:17], {"device": "cpu", "precision": "float32", "checkpoint_seconds": 0}
    always_kept = {"has_mistakes": lambda _: True, "objection": lambda *_: None, "excess_cost": lambda *_: None}
    for method in ("reweight", "td", "td-sampled", "level"):
        options = {"method": method, "batch_size": 5, "learning_rate": 0.001}
        with mock.patch.multiple(AcceptanceRule, worse_off=lambda *_: [], **always_kept):
            evenhand.train(rows, valid=rows, model=models, out=Path(folder) / method, **options, **on_cpu)
    changes = {"questioner.image_dropout": 0.0, "pretraining.learning_rate": 0.001, "pretraining.epochs": 1}
    changes |= {"pretraining.guesser_every": 1, "self_play.epochs": 1}
    guesswhat.run(corpus, out=Path(folder) / "game", preset=preset, set=changes, seeds=1, algorithm="td", **on_cpu)


def test_two_processes_make_the_same_updates_as_one_and_resume(tiny_models, corpus, tiny, tmp_path):
    arguments = [tiny_models["chat"], corpus, tiny]
    train_everything(tmp_path / "one", *arguments)
    assert 0 not in run_as_team(tmp_path / "first", tmp_path / "two", *arguments, stop_in="td")
    assert read_notes(tmp_path / "two" / "td" / "checkpoint.safetensors")["state"]["step"] == 2
    assert run_as_team(tmp_path / "second", tmp_path / "two", *arguments) == [0, 0]

    start = load_file(Path(tiny_models["chat"]) / "model.safetensors")
    paths = [path.relative_to(tmp_path / "one") for path in (tmp_path / "one").rglob("*.safetensors")]
    assert len(paths) == 7
    for path in paths:
        one, two = (load_file(tmp_path / team / path) for team in ("one", "two"))
        # Adam turns a gradient that is all rounding into a whole step, so a few weights may differ.
        apart = torch.cat([(one[name] - two[name]).abs().flatten() for name in one])
        assert (apart > 1e-5).float().mean() < 0.002, path
        assert path.parts[0] == "game" or (one["lm_head.weight"] - start["lm_head.weight"]).abs().mean() > 1e-4
    cards = [(tmp_path / team / "td" / "README.md").read_text() for team in ("one", "two")]
    assert cards[0] == cards[1]
