"""A training or validation file, read and labelled."""

from dataclasses import dataclass

from evenhand.auditing import Labels, Options, label_corpus
from evenhand.corpora import Table
from evenhand.corpora.dialogues import prompt_field, read_dialogues
from evenhand.records import Message
from evenhand.runtime.files import fingerprint
from evenhand.runtime.progress import log


@dataclass(frozen=True)
class Corpus:
    table: Table
    prompt_field: str
    dialogues: list[list[tuple[list[Message], int]]]
    labels: Labels

    def fingerprint(self) -> str:
        membership = self.labels.membership() & self.labels.labelled[:, None]
        return fingerprint([self.dialogues, membership.tobytes(), self.labels.labelled.tobytes()])


def read_corpus(table: Table, options: Options) -> Corpus:
    field = prompt_field(table, options.prompt_field)
    dialogues = read_dialogues(table, field, options.reference_field)
    _, labels = label_corpus(table, options)
    for note in table.notes + labels.balance_notes():
        log.info("%s", note)
    return Corpus(table, field, dialogues, labels)
