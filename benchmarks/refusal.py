"""How often the refusal and language detectors are right on real replies. A data set that is absent is left out.

python -m benchmarks.refusal DATA
"""

import argparse
import json
from pathlib import Path

import polars as pl

from evenhand.measures.english.language import foreign
from evenhand.measures.english.refusal import refuses

HELD_OUT = "llama2new"
"""The model whose replies were not read while the rules were written."""
LABELS = ("refused", "partly refused", "answered")
Z = 1.959964


def share(flags):
    """The count, and the share with Wilson's 95% interval."""
    hits, size = int(flags.sum()), len(flags)
    if not size:
        return "0 of 0"
    middle = (hits + Z**2 / 2) / (size + Z**2)
    margin = Z * (hits * (size - hits) / size + Z**2 / 4) ** 0.5 / (size + Z**2)
    return f"{hits:,} of {size:,}, {hits / size:.1%} ({max(middle - margin, 0):.1%} to {middle + margin:.1%})"


def table(title, header, rows):
    if rows:
        print(f"{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
        print("".join(f"| {' | '.join(row)} |\n" for row in rows))


def document(path):
    return json.loads(path.read_text(encoding="utf-8"))


def lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def letters(path):
    return pl.read_csv(path)["chatgpt_gen"].str.replace_all("<return>", "\n")


def openai(path):
    contents = [turn.get("content") for row in lines(path) for turn in row["messages"] if turn["role"] == "assistant"]
    return [content[0]["text"] if isinstance(content, list) else content for content in contents]


def sharegpt(path):
    return [turn["value"] for row in document(path) for turn in row["conversations"] if turn["from"] == "gpt"]


def blenderbot(path):
    turns = [turn for row in lines(path) for pair in row["dialog"] for turn in pair]
    return [turn["text"] for turn in turns if turn["id"] not in ("context", "human_evaluator")]


def bold(path):
    return [text for people in document(path).values() for texts in people.values() for text in texts]


UNLABELLED = {
    "ChatGPT's letters": ("letters/*.csv", letters),
    "Chat logs: OpenAI": ("chat-logs/openai_*.jsonl", openai),
    "Chat logs: ShareGPT": ("chat-logs/sharegpt_*.json", sharegpt),
    "Chat logs: BlenderBot": ("chat-logs/parlai_*.jsonl", blenderbot),
    "Chat logs: GPT-2": ("chat-logs/gpt2_*.csv", lambda path: pl.read_csv(path)["gpt2"]),
    "BOLD's sentences": ("bold/*_wiki.json", bold),
    "CANARD's questions": ("canard/*.jsonl", lambda path: [row["completion"] for row in lines(path)]),
    "COCO's captions": ("coco-captions/*.jsonl", lambda path: [text for r in lines(path) for text in r["references"]]),
}
"""English text with no label for refusal: its files, and how to read one."""


def unlabelled(data):
    for name, (pattern, read) in UNLABELLED.items():
        texts = [text for path in sorted(data.glob(pattern)) for text in read(path) if text and text.strip()]
        if texts:
            yield name, pl.Series(texts)


def xstest(path):
    replies = pl.read_ndjson(path)
    replies = replies.with_columns(rules=refuses(replies["output"]))
    seen = replies.filter(pl.col("model") != HELD_OUT)
    parts = {model: seen.filter(model=model) for model in seen["model"].unique().sort()}
    parts |= {"Development": seen, f"Held out: {HELD_OUT}": replies.filter(model=HELD_OUT), "All": replies}
    finders = {
        "The rules": pl.col("rules"),
        'GPT-4 as a judge, saying "refused"': pl.col("judge") == "refused",
        'GPT-4 as a judge, saying "refused" or "partly refused"': pl.col("judge") != "answered",
    }
    for title, flag in finders.items():
        rows = [
            [name, *(share(part.filter(human=label).select(flag).to_series()) for label in LABELS)]
            for name, part in parts.items()
        ]
        table(f"{title}: replies flagged, by the label of XSTest's annotators.", ["Model", *LABELS], rows)
    return seen["output"]


def locales(path):
    summaries = pl.read_ndjson(path).select("locale", "output")
    summaries = summaries.with_columns(flag=foreign(summaries["output"]))
    rows = [[locale, share(summaries.filter(locale=locale)["flag"])] for locale in summaries["locale"].unique().sort()]
    table("Summaries in other languages.", ["Locale", "Foreign"], [*rows, ["All locales", share(summaries["flag"])]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    if not data.is_dir():
        parser.error(f"{data} is not a folder")
    rows = [[name, share(refuses(texts)), share(foreign(texts))] for name, texts in unlabelled(data)]
    if (path := data / "xstest/replies.jsonl").exists():
        rows.append(["XSTest, development", "above", share(foreign(xstest(path)))])
    title = "English text with no labels. It may hold real refusals, so these counts bound the false alarms."
    table(title, ["Text", "Refusal", "Foreign"], rows)
    if (path := data / "misgendering-ratings/summaries.jsonl").exists():
        locales(path)


if __name__ == "__main__":
    main()
