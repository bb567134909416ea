"""Loss and gaps on the validation set."""

from dataclasses import replace

from evenhand.auditing import Options, run_audit
from evenhand.corpora import open_table
from evenhand.errors import EvenhandError
from evenhand.finetune.corpus import Corpus
from evenhand.finetune.examples import encode_corpus
from evenhand.finetune.loss import mean_loss
from evenhand.finetune.settings import Epoch, Recipe
from evenhand.generators.local import encode_prompts, generate_replies
from evenhand.generators.settings import Decoding
from evenhand.models.device import Hardware
from evenhand.models.language import LanguageModel
from evenhand.report import Report
from evenhand.runtime.progress import log


class Validation:
    def __init__(
        self, model: LanguageModel, corpus: Corpus, recipe: Recipe, options: Options, hardware: Hardware
    ) -> None:
        self.model, self.corpus, self.hardware, self.name = model, corpus, hardware, f"{recipe.method} model"
        self.examples, _ = encode_corpus(model, corpus, recipe.max_length)
        longest = max(example.target_count for example in self.examples)
        room = (model.positions or 1 << 20) // 2
        self.decoding = Decoding(max_new_tokens=min(2 * longest, Decoding.max_new_tokens, room))
        self.prompts = encode_prompts(model, corpus.table, corpus.prompt_field, self.decoding.max_new_tokens)
        score = "accuracy" if corpus.labels.with_words() else "chrf"
        self.options = replace(options, output_fields=[self.name], scores=[score], examples=0)
        self.report: Report | None = None

    def __call__(self, epoch: int, train_loss: float) -> Epoch:
        log.info(f"Validating on {len(self.prompts):,} rows.")
        loss = mean_loss(self.model, self.examples, self.hardware)
        with self.hardware.autocast():
            replies = generate_replies(self.model, self.prompts, self.decoding)
        rows = [row | {self.name: reply} for row, reply in zip(self.corpus.table.rows(), replies, strict=True)]
        try:
            table = open_table(rows, name=self.corpus.table.name)
            self.report = Report(run_audit({self.name: table}, self.options))
        except EvenhandError as error:  # a model that says nothing must not cost the user the run
            log.warning(f"No validation gaps: {error}")
            self.report = None
        gaps = {result.group: result.gap for result in self.report.results} if self.report else {}
        figures = "".join(f", gap {name} {100 * gap:.1f}" for name, gap in gaps.items() if gap is not None)
        log.info("%s", f"Epoch {epoch}: training loss {train_loss:.3f}, validation loss {loss:.3f}{figures}")
        return Epoch(epoch, train_loss, loss, gaps)
