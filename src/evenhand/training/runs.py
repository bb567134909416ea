"""A run's folder: it belongs to one set of settings, and to one process at a time."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from evenhand.errors import EvenhandError, listing, shown
from evenhand.runtime.files import read_stored, write_json
from evenhand.runtime.progress import log
from evenhand.training.team import Team

FORMAT = 1
_MANIFEST, _LOCK = "run.json", ".lock"
PREPARED = "prepared"
"""A subfolder for whatever can be made again from the input."""
_IMPLIED = {"merge": True, "max_chrf_loss": 0.01}
"""What holds where a setting is not stored."""


class Manifest(msgspec.Struct):
    format: int
    settings: dict[str, Any]
    summary: dict[str, Any] | None = None
    """Set once the run has finished."""
    reads_whole_rows: bool = False


def read_manifest(folder: Path) -> Manifest:
    return read_stored(folder / _MANIFEST, Manifest, FORMAT, "a run")


def check_folder(folder: Path, settings: Mapping[str, Any]) -> Manifest:
    """The manifest to go on with, unless the folder holds anything but this same run. Writes nothing."""
    wanted = Manifest(FORMAT, msgspec.json.decode(msgspec.json.encode(settings)), reads_whole_rows=True)
    if (folder / _MANIFEST).is_file():
        found = read_manifest(folder)
        if differences := _differences(found.settings, wanted.settings):
            raise EvenhandError(
                f"{folder} holds another run ({listing(differences, 4)}), which will not be overwritten. "
                "Choose another --out, or repeat that run's settings to resume it."
            )
        return found
    if folder.is_file() or any(_is_foreign(path) for path in folder.glob("*")):
        raise EvenhandError(f"{folder} already holds files that are not a run's. Choose a new or empty --out.")
    return wanted


def warn_of_unknown_score(folder: Path, settings: Mapping[str, Any]) -> None:
    if not (folder / _MANIFEST).is_file():
        return
    if _by_name_alone(read_manifest(folder).settings.get("score"), settings.get("score")):
        log.warning("%s", f"{folder} knows its score by name alone. If the function has changed, choose another --out.")


@contextmanager
def claim_folder(folder: Path, settings: Mapping[str, Any], team: Team) -> Iterator[Manifest]:
    """The lead takes the folder for the whole team."""
    team.wait()  # nobody may still be looking at the folder as it was
    with _locked(folder, settings) if team.leads else nullcontext():
        team.wait()
        team.require_same((folder / _MANIFEST).exists(), folder)
        yield read_manifest(folder)


@contextmanager
def _locked(folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """A new run that is refused before its first checkpoint leaves nothing, so repaired input can follow."""
    check_folder(folder, settings)
    lock = FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise EvenhandError(f"Another process is training in {folder}. Wait, or choose another --out.") from None
    except OSError as error:
        raise EvenhandError(f"Cannot write to {folder}: {error.strerror}.") from error
    is_new = False
    try:
        manifest = check_folder(folder, settings)
        is_new = not (folder / _MANIFEST).exists()
        for leftover in folder.rglob(".*.tmp"):  # from a write that a kill cut short
            leftover.unlink()
        write_json(folder / _MANIFEST, manifest)
        yield
    except EvenhandError:
        if is_new and not any(folder.rglob("*.safetensors")):
            for name in (PREPARED, "splits", "models"):
                shutil.rmtree(folder / name, ignore_errors=True)
            (folder / _MANIFEST).unlink(missing_ok=True)
        raise
    finally:
        lock.release()


def finish_run(folder: Path, manifest: Manifest, summary: object) -> None:
    manifest.summary = msgspec.to_builtins(summary)
    write_json(folder / _MANIFEST, manifest)


def _is_foreign(path: Path) -> bool:
    return path.name != _LOCK and not path.match(f".{_MANIFEST}.*.tmp")


def _differences(found: dict[str, Any], wanted: dict[str, Any], prefix: str = "") -> list[str]:
    """Over the stored keys only, so that a setting added later does not orphan an older run."""
    if not prefix and found.get("kind") != wanted.get("kind"):
        return [f"it is a {found.get('kind')} run"]
    differences = []
    implied = {key: value for key, value in _IMPLIED.items() if key in wanted}
    for key, value in (implied | found).items():
        if isinstance(value, dict) and isinstance(wanted.get(key), dict):
            differences += _differences(value, wanted[key], f"{prefix}{key}.")
        elif key == "score" and _may_be_one_function(value, wanted.get(key)):
            continue
        elif value != wanted.get(key):
            differences.append(f"{prefix}{key} is {shown(value, 40)}, not {shown(wanted.get(key), 40)}")
    return differences


def _may_be_one_function(stored: object, wanted: object) -> bool:
    return _by_name_alone(stored, wanted) and str(stored).partition("#")[0] == str(wanted).partition("#")[0]


def _by_name_alone(*signatures: object) -> bool:
    """A function's signature has no hash if it cannot be known, or in a run that was stored without one."""
    return any(found.startswith("python:") and "#" not in found for found in map(str, signatures))
