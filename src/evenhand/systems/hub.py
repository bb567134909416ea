"""Pretrained models by hub name or folder: no pickles, no remote code, no telemetry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import huggingface_hub
import torch
import transformers

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.files import file_fingerprint, fingerprint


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
    """No telemetry, and no request that the hub convert a model's pickles. Neither can be turned off by argument."""
    with (
        mock.patch.object(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True),
        mock.patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION=os.getenv("DISABLE_SAFETENSORS_CONVERSION", "1")),
    ):
        yield


def load_config(name: str) -> Any:
    path = Path(name)
    if path.is_dir() and not (path / "config.json").is_file():
        message = f"The folder {name} holds no model (no config.json)."
        if (path / "run.json").is_file():
            message += " Its training has not finished: run the same train command again."
        raise EvenhandError(message)
    if not path.exists() and (path.is_absolute() or len(path.parts) > 2 or name.startswith(".")):
        raise EvenhandError(f"Cannot load the model {name!r}: there is no such folder.")
    return _pretrained("AutoConfig", name)


def load_tokenizer(name: str) -> Any:
    return _pretrained("AutoTokenizer", name)


def load_weights(auto_class: str, name: str, kind: str) -> Any:
    model, found = _pretrained(auto_class, name, use_safetensors=True, dtype=torch.float32, output_loading_info=True)
    if found["missing_keys"]:
        raise EvenhandError(
            f"{name!r} is not {kind}: it has no weights for {sorted(found['missing_keys'])[0]}, "
            "which would be left random."
        )
    return model.eval()


def model_version(name: str) -> str:
    """Changes whenever the model's files do."""
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).iterdir() if path.suffix in (".safetensors", ".json", ".txt"))
        return fingerprint([file_fingerprint(path) for path in files])
    with _privately():
        return Path(transformers.utils.cached_file(name, "config.json")).parent.name[:16]  # the hub's commit


def portable_name(name: str) -> str:
    """A name that another process finds too, wherever it runs from."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def _pretrained(auto_class: str, name: str, **options: Any) -> Any:
    try:
        with quiet(), _privately():
            return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, its HTTP client and each file format raise their own kinds
        raise EvenhandError(
            f"Cannot load the model {name!r}: {first_line(error)}. Give a Hugging Face name such as "
            "google/flan-t5-small, or a folder, with weights in safetensors."
        ) from error
