"""Downloads that go on where they stopped, and telling this machine from others."""

import http.client
import ipaddress
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

from evenhand.errors import EvenhandError, first_line
from evenhand.runtime.progress import progress

_ATTEMPTS = 4
_BLOCK = 1 << 20


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def fetch(url: str, target: Path, check: Callable[[Path], None], repair: str) -> None:
    """`check` refuses a file that is not what was wanted, and `repair` says what else the user can do."""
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
                    f"Cannot download {url}: {first_line(error)}. Run the command again to resume. {repair}"
                ) from error
            time.sleep(0.25 * 2**failures)
    try:
        check(partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
        version.unlink(missing_ok=True)


def _append(url: str, partial: Path, version: Path) -> None:
    """`version` remembers which file the part came from, so that two are never spliced."""
    remembered = version.read_text() if version.exists() else ""
    known_url, _, validator = remembered.partition("\n")
    have = _size(partial) if known_url == url else 0
    headers = {"User-Agent": "evenhand"}
    if have:
        headers["Range"] = f"bytes={have}-"
        if validator:
            headers["If-Range"] = validator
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
