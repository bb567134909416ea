"""Pretrained models and adapters by hub name or folder: no pickles, no remote code, no telemetry."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import torch
import transformers

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.files import file_fingerprint, fingerprint
from evenhand.runtime.process import environment, library_setting

_ADAPTER_SETTINGS, _ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


class _Parts(NamedTuple):
    """Where a model's files are. An adapter's own tokenizer and settings come before its base's."""

    base: str
    revision: str | None = None
    adapter: Path | None = None
    """Its weights."""


@contextmanager
def quiet() -> Iterator[None]:
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _privately() -> Iterator[None]:
    """No telemetry, and no request that the hub convert a model's pickles. Neither can be turned off by argument.

    The hub's client reads its variable only once, on import, so the constant that holds the value is set instead.
    """
    with (
        library_setting(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True),
        environment(DISABLE_SAFETENSORS_CONVERSION=os.getenv("DISABLE_SAFETENSORS_CONVERSION", "1")),
    ):
        yield


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with quiet(), _privately():
            yield
    except Exception as error:  # the hub, its HTTP client and each file format raise their own kinds
        raise EvenhandError(
            f"Cannot load the model {name!r}: {first_line(error)}. Give a Hugging Face name such as "
            "google/flan-t5-small, or a folder, with weights in safetensors."
        ) from error


def load_config(name: str) -> Any:
    base, revision, _ = _parts(name)
    return _pretrained("AutoConfig", base, revision=revision)


def load_tokenizer(name: str) -> Any:
    base, revision, adapter = _parts(name)
    if adapter and _file(name, "tokenizer_config.json"):
        return _pretrained("AutoTokenizer", name, config=load_config(name))
    return _pretrained("AutoTokenizer", base, revision=revision)


def load_weights(auto_class: str, name: str, kind: str) -> Any:
    base, revision, adapter = _parts(name)
    own_settings = _generation_settings(name) if adapter else None
    model, found = _pretrained(
        auto_class,
        base,
        revision=revision,
        generation_config=own_settings or _generation_settings(base, revision),
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if found["missing_keys"]:
        raise EvenhandError(
            f"{base!r} is not {kind}: it has no weights for {sorted(found['missing_keys'])[0]}, "
            "which would be left random."
        )
    if adapter:
        from evenhand.systems.adapters import with_adapter

        try:
            with quiet(), _privately():
                model = with_adapter(model, adapter)
        except Exception as error:  # each kind of adapter raises its own
            raise EvenhandError(
                f"Cannot merge the adapter {name!r} into {base!r}: {first_line(error)}. Check its {_ADAPTER_SETTINGS}."
            ) from error
    return model.eval()


def model_version(name: str) -> str:
    """Changes whenever the model's files do, or those of an adapter's base."""
    base, revision, adapter = _parts(name)
    version = _files_version(base, "config.json", revision)
    return fingerprint([version, _files_version(name, _ADAPTER_SETTINGS)]) if adapter else version


def is_adapter(name: str) -> bool:
    return _parts(name).adapter is not None


def portable_name(name: str) -> str:
    """A name that another process finds too, wherever it runs from."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def _parts(name: str) -> _Parts:
    path = Path(name)
    if not path.exists() and (path.is_absolute() or len(path.parts) > 2 or name.startswith(".")):
        raise EvenhandError(f"Cannot load the model {name!r}: there is no such folder.")
    if settings := _file(name, _ADAPTER_SETTINGS):
        return _adapter_parts(name, settings)
    if path.is_dir() and not (path / "config.json").is_file():
        message = f"The folder {name} holds no model (no config.json)."
        if (path / "run.json").is_file():
            message += " Its training has not finished: run the same train command again."
        raise EvenhandError(message)
    return _Parts(name)


def _adapter_parts(name: str, settings_file: Path) -> _Parts:
    weights = _file(name, _ADAPTER_WEIGHTS)
    if weights is None:
        raise EvenhandError(f"The adapter {name!r} has no {_ADAPTER_WEIGHTS}. Save it in safetensors, not as a pickle.")
    if any(Path(name).glob("model*.safetensors")):
        return _Parts(name)  # it holds its base too, and transformers joins the two
    with _loading(name):
        settings = json.loads(settings_file.read_bytes())
        base, revision = str(settings.get("base_model_name_or_path") or ""), settings.get("revision")
    try:
        if base and _file(base, "config.json", revision) and not _file(base, _ADAPTER_SETTINGS, revision):
            return _Parts(base, revision, weights)
        cause = "No whole model is there."
    except EvenhandError as error:
        cause = f"{first_line(error.__cause__ or error)}."
    raise EvenhandError(
        f"The adapter {name!r} needs the base model {base!r}. {cause} "
        f"Put its name or folder in {_ADAPTER_SETTINGS}, as base_model_name_or_path."
    )


def _file(name: str, file: str, revision: str | None = None) -> Path | None:
    """One of a model's files, if it has it, fetched if need be."""
    with _loading(name):
        found = transformers.utils.cached_file(
            name,
            file,
            revision=revision,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=False,
            _raise_exceptions_for_gated_repo=False,
        )
    return Path(found) if found else None


def _files_version(name: str, known_file: str, revision: str | None = None) -> str:
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).iterdir() if path.suffix in (".safetensors", ".json", ".txt"))
        return fingerprint([file_fingerprint(path) for path in files])
    with _loading(name):
        return Path(transformers.utils.cached_file(name, known_file, revision=revision)).parent.name[:16]  # the commit


def _generation_settings(name: str, revision: str | None = None) -> Any:
    """None without such a file. transformers would refuse the model for some values of `num_return_sequences`."""
    with _loading(name), suppress(OSError):
        return transformers.GenerationConfig.from_pretrained(name, revision=revision, num_return_sequences=None)
    return None


def _pretrained(auto_class: str, name: str, **options: Any) -> Any:
    with _loading(name):
        return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False, **options)
