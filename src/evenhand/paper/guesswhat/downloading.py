"""Fetching the corpus and COCO's images. An interrupted download goes on where it stopped."""

import gzip
import shutil
import zipfile
import zlib
from functools import partial
from pathlib import Path

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, first_line
from evenhand.paper.guesswhat.corpus import SPLITS, find_files
from evenhand.paper.guesswhat.options import Downloading
from evenhand.runtime.files import atomic
from evenhand.runtime.network import fetch
from evenhand.runtime.progress import log

_GAME_FILES = [f"guesswhat.{split}.jsonl.gz" for split in SPLITS]
_IMAGE_FILES = ["train2014.zip", "val2014.zip"]
_BLOCK = 1 << 20


def download_corpus(folder: Path, options: Downloading) -> list[Path]:
    source = options.source
    names = _GAME_FILES if _is_url(source) else [path.name for path in find_files(Path(source)).values()]
    wanted = [(source, name) for name in names]
    if options.images:
        wanted += [(options.image_source, name) for name in _IMAGE_FILES]
    for origin, name in wanted:
        if (folder / name).exists():
            _check(folder / name, str(folder / name), "Remove it and download again.")
            log.info("%s is already here.", name)
        elif _is_url(origin):
            url, repair = f"{str(origin).rstrip('/')}/{name}", "Name another URL or a folder with --source."
            check = partial(_check, origin=url, repair=repair, kind=Path(name).suffix)
            fetch(url, folder / name, check, f"Have the files moved? {repair}")
        else:
            _check(Path(origin) / name, str(Path(origin) / name), "Fetch it again.")
            with atomic(folder / name) as scratch:
                shutil.copyfile(Path(origin) / name, scratch)
    return [folder / name for _, name in wanted]


def _is_url(source: PathLike) -> bool:
    return str(source).startswith(("http://", "https://"))


def _check(path: Path, origin: str, repair: str, kind: str | None = None) -> None:
    """No checksums are published, but the archives carry their own."""
    kind = kind or path.suffix
    try:
        if kind == ".zip":
            zipfile.ZipFile(path).close()
        elif kind == ".gz":
            with gzip.open(path) as archive:
                if not archive.read(_BLOCK):
                    raise EOFError("it is empty")
                while archive.read(_BLOCK):
                    pass
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise EvenhandError(f"{origin} is not a whole archive ({first_line(error)}). {repair}") from error
