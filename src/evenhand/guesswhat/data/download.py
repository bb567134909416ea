"""Fetching the corpus and COCO's images. An interrupted download goes on where it stopped."""

import gzip
import http.client
import shutil
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from pathlib import Path

from evenhand.errors import EvenhandError, first_line
from evenhand.guesswhat.data.games import SPLITS, find_files
from evenhand.runtime.files import PathLike, atomic
from evenhand.runtime.progress import log, progress

CORPUS_URL = "https://florian-strub.com"
IMAGES_URL = "http://images.cocodataset.org/zips"
_GAME_FILES = [f"guesswhat.{split}.jsonl.gz" for split in SPLITS]
_IMAGE_FILES = ["train2014.zip", "val2014.zip"]
_ATTEMPTS = 4
_BLOCK = 1 << 20


def download(
    out: PathLike, *, source: PathLike = CORPUS_URL, images: bool = False, image_source: PathLike = IMAGES_URL
) -> list[Path]:
    """Put the three game files in `out`, and with `images` COCO's two zip files. A source may be a folder."""
    folder = Path(out)
    names = _GAME_FILES if _is_url(source) else [path.name for path in find_files(Path(source)).values()]
    wanted = [(source, name) for name in names] + [(image_source, name) for name in _IMAGE_FILES if images]
    for origin, name in wanted:
        if (folder / name).exists():
            _check(folder / name, str(folder / name), "Remove it and download again.")
            log.info("%s is already here.", name)
        elif _is_url(origin):
            _fetch(f"{str(origin).rstrip('/')}/{name}", folder / name)
        else:
            _check(Path(origin) / name, str(Path(origin) / name), "Fetch it again.")
            with atomic(folder / name) as scratch:
                shutil.copyfile(Path(origin) / name, scratch)
    return [folder / name for _, name in wanted]


def _is_url(source: PathLike) -> bool:
    return str(source).startswith(("http://", "https://"))


def _fetch(url: str, target: Path) -> None:
    partial, version = (target.with_name(f"{target.name}.{end}") for end in ("part", "part-of"))
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = 0
    while True:
        before = _size(partial)
        try:
            _append(url, partial, version)
            break
        except (OSError, http.client.HTTPException) as error:
            failures = 0 if _size(partial) > before else failures + 1
            final = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
            if final or failures >= _ATTEMPTS:
                raise EvenhandError(
                    f"Cannot download {url}: {first_line(error)}. Run the command again to resume. "
                    "If the files have moved, name another URL or a folder with --source."
                ) from error
            time.sleep(0.25 * 2**failures)
    try:
        _check(partial, url, "Name another URL or a folder with --source.", kind=target.suffix)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
        version.unlink(missing_ok=True)


def _append(url: str, partial: Path, version: Path) -> None:
    """`version` remembers which file the part came from, so that two are never spliced."""
    known_url, _, validator = version.read_text().partition("\n") if version.exists() else ("", "", "")
    have = _size(partial) if known_url == url else 0
    headers = {"User-Agent": "evenhand"}
    if have:
        headers |= {"Range": f"bytes={have}-"} | ({"If-Range": validator} if validator else {})
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60)
    except urllib.error.HTTPError as error:
        if error.code == 416:  # nothing lies beyond what we have
            return
        raise
    with response, partial.open("ab" if response.status == 206 else "wb") as file:
        version.write_text(f"{url}\n{response.headers['ETag'] or response.headers['Last-Modified'] or ''}")
        length = response.headers["Content-Length"]
        total = file.tell() + int(length) if length else None
        with progress(f"{partial.stem} (kB)", total and total // 1000, file.tell() // 1000) as advance:
            while block := response.read(_BLOCK):
                advance((file.tell() + len(block)) // 1000 - file.tell() // 1000)
                file.write(block)
        if total and file.tell() < total:
            raise ConnectionError("the connection was closed early")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _check(path: Path, origin: str, repair: str, kind: str | None = None) -> None:
    """No checksums are published, but the archives carry their own."""
    try:
        if (kind or path.suffix) == ".zip":
            zipfile.ZipFile(path).close()
        elif (kind or path.suffix) == ".gz":
            with gzip.open(path) as archive:
                if not archive.read(_BLOCK):
                    raise EOFError("it is empty")
                while archive.read(_BLOCK):
                    pass
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise EvenhandError(f"{origin} is not a whole archive ({first_line(error)}). {repair}") from error
