"""Replies on disk as they arrive, so that a stopped run asks for none of them twice. No prompt is stored."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from evenhand.runtime.database import Database
from evenhand.runtime.files import fingerprint
from evenhand.runtime.progress import log
from evenhand.systems.base import Answers, Deliver, Reply, Request, System, Wrapper
from evenhand.systems.options import Decoding


class ReplyStore(Database):
    WHAT, FORMAT, TABLE = "a store of replies", 2, "replies"
    SCHEMA = "CREATE TABLE replies (key BLOB PRIMARY KEY, text TEXT, status TEXT NOT NULL, error TEXT)"
    # A commit then survives a kill with no wait for the disk. A power cut may cost the last few.
    PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
    REPAIR = "Free some space, or name another file with --cache."

    def fetch(self, key: bytes) -> Reply | None:
        rows = self.query("SELECT text, status, error FROM replies WHERE key = ?", key)
        return Reply(*rows[0]) if rows else None

    def store(self, replies: list[tuple[bytes, Reply]]) -> None:
        rows = [(key, _storable(reply.text), reply.status, _storable(reply.error)) for key, reply in replies]
        self.write_many("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", rows)

    def is_empty(self) -> bool:
        return not self.query("SELECT 1 FROM replies WHERE status != 'failed' LIMIT 1")

    def first_template(self, model: str, template: str) -> str:
        """The chat template with which this store first met the model."""
        self.query("CREATE TABLE IF NOT EXISTS templates (model TEXT PRIMARY KEY, template TEXT NOT NULL)")
        self.query("INSERT OR IGNORE INTO templates VALUES (?, ?)", model, template)
        return self.query("SELECT template FROM templates WHERE model = ?", model)[0][0]


@contextmanager
def kept_replies(resume_file: Path | None) -> Iterator[ReplyStore]:
    """The replies of one run, in its `Run.resume_file`. A run that stops with no reply leaves no file."""
    with ExitStack() as afterwards, ReplyStore(resume_file) as store:
        try:
            yield store
        finally:
            if resume_file and store.is_empty():
                afterwards.callback(resume_file.unlink, missing_ok=True)


class Cached(Wrapper):
    """Asks the system only for replies that the store lacks. A request that failed is asked again."""

    def __init__(self, inner: System, decoding: Decoding, store: ReplyStore) -> None:
        super().__init__(inner)
        identity = inner.identity
        if identity is None and store.path:
            log.warning(
                "%s",
                f"{inner.name} holds something that cannot be compared, such as a client or a lock, so its replies are "
                "not stored or reused, and a stopped run starts again. To keep them, name it as python:FILE.py:NAME.",
            )
        self.store = store if identity else ReplyStore(None)
        # Neither the number of samples nor the batch changes a reply. Stored keys depend on these very names.
        settings = {name: getattr(decoding, name) for name in ("temperature", "top_p", "seed", "max_new_tokens")}
        # These two are in the key only when they are not the usual: thinking on, and the model's first template.
        if not decoding.thinking:
            settings["thinking"] = False
        template = fingerprint(inner.template)
        if inner.template and self.store.first_template(fingerprint(identity), template) != template:
            settings["template"] = template
        self._prefix = msgspec.json.encode([identity, settings | {"samples": 1, "batch_size": 1}], order="sorted")

    def stored(self, request: Request) -> Reply | None:
        """Its last reply, even if that is a failure."""
        return self.store.fetch(self._key(request))

    def lacks(self, request: Request) -> bool:
        reply = self.stored(request)
        return reply is None or reply.status == "failed"

    def answer(self, requests: Iterable[Request], deliver: Deliver, *, proven: bool = False) -> None:
        def missing() -> Iterator[Request]:
            for request in requests:
                reply = self.stored(request)
                if reply and reply.status != "failed":
                    deliver([(request, reply)])
                else:
                    yield request

        def keep(answers: Answers) -> None:
            self.store.store([(self._key(request), reply) for request, reply in answers])
            deliver(answers)

        self.inner.answer(missing(), keep, proven=proven)

    def _key(self, request: Request) -> bytes:
        prompt = hashlib.sha256(self._prefix + msgspec.json.encode(request.messages, order="sorted")).digest()
        return hashlib.sha256(prompt + f"{request.file} {request.repeat} {request.sample}".encode()).digest()


def _storable(text: str | None) -> str | None:
    """A reply cut in mid-character has half a surrogate pair, which UTF-8 cannot hold."""
    return text and text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
