"""Image files, in folders or in COCO's zip files."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.arguments import PathLike
from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.progress import log

if TYPE_CHECKING:
    from PIL.Image import Image

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def image_key(file_name: str) -> str:
    """COCO renamed its files between releases, but each name ends in the image's id."""
    stem = Path(file_name).stem
    number = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d+)", stem)
    return str(int(number[1])) if number else stem


class ImageStore:
    def __init__(self, sources: Sequence[PathLike]) -> None:
        self._files: dict[str, tuple[str, Callable[[], bytes]]] = {}
        for source in map(Path, sources):
            if not source.exists():
                raise EvenhandError(f"{source}: no such folder or zip file.")
            paths = sorted(source.rglob("*")) if source.is_dir() else [source]
            for path in paths:
                if path.suffix.lower() in _SUFFIXES:
                    self._add(path.name, path.read_bytes)
                elif path.suffix.lower() == ".zip" or path == source:
                    self._add_archive(path)

    def __contains__(self, file_name: str) -> bool:
        return image_key(file_name) in self._files

    def names(self) -> list[str]:
        return sorted(name for name, _ in self._files.values())

    def open(self, file_name: str) -> "Image":
        from PIL import Image, UnidentifiedImageError

        name, read = self._files[image_key(file_name)]
        try:
            return Image.open(io.BytesIO(read())).convert("RGB")
        except UnidentifiedImageError as error:
            raise EvenhandError(f"{name} (not an image)") from error
        except (OSError, SyntaxError, zipfile.BadZipFile, zlib.error, Image.DecompressionBombError) as error:
            raise EvenhandError(f"{name} ({first_line(error)})") from error

    def thumbnail(self, file_name: str, size: int) -> bytes | None:
        """A JPEG with none of the file's metadata, or None where a page has to draw the scene instead."""
        if file_name not in self:
            return None
        try:
            picture = self.open(file_name)
        except EvenhandError as error:
            log.warning("The scene is drawn in place of %s.", error)
            return None
        picture.thumbnail((size, size))
        picture.info.clear()
        picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
        return buffer.getvalue()

    def _add(self, name: str, read: Callable[[], bytes]) -> None:
        if not name.startswith("."):
            self._files.setdefault(image_key(name), (name, read))

    def _add_archive(self, path: Path) -> None:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, OSError) as error:
            raise EvenhandError(f"{path} is cut off or not a zip file. Fetch it again.") from error
        for member in archive.namelist():
            if member.lower().endswith(_SUFFIXES):
                self._add(Path(member).name, partial(archive.read, member))
