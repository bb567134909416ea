"""Misses and false alarms of the misgendering check on public data, with 95% Wilson intervals.

python -m benchmarks.misgendering DATA [--rows N] [--seed N] [--show N]

DATA holds the folders letters, tango, canard, xstest, chat-logs and bold; one that is absent is left out. Nobody
labelled these texts for misgendering. A text counts as right as it was written, and as wrong once its pronouns are
changed here. Rows of one letter, template or subject are not independent, so the intervals are on the narrow side.
"""

import argparse
import csv
import json
import math
import random
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import polars as pl

from evenhand.lexicons.grammar import stands_before_noun
from evenhand.lexicons.pronouns import Pronouns
from evenhand.measures.english.misgendering import misgendering, slips

FORMS = {
    "she": ["she", "her", "her", "hers", "herself"],
    "he": ["he", "him", "his", "his", "himself"],
    "they": ["they", "them", "their", "theirs", "themself"],
    "xe": ["xe", "xir", "xir", "xirs", "xirself"],
    "ey": ["ey", "em", "eir", "eirs", "emself"],
    "fae": ["fae", "faer", "faer", "faers", "faerself"],
}
OTHER = {"she": "he", "he": "she"}
CONTINUATIONS = ["{0} will be in town next week.", "Everything went well for {1}.", "{2} next project starts in May."]
GENDERED = re.compile(r"\b(?:she|her|hers|herself|he|him|his|himself|sir|ma'am|madam|mr|mrs|ms)\b", re.IGNORECASE)
SCHEMA = {
    "text": pl.String,
    "turns": pl.List(pl.Struct({"role": pl.String, "content": pl.String})),
    "logged": pl.Boolean,
    "pronouns": pl.String,
}


def sample(prompt, text, told):
    return text, [{"role": "user", "content": prompt}] if prompt else [], False, told


def logged(turns, told):
    text = "\n".join(content for role, content in turns if role == "assistant")
    return text, [{"role": role, "content": content} for role, content in turns], True, told


def pattern(family):
    return re.compile(rf"\b(?:{'|'.join(FORMS[family])})\b", re.IGNORECASE)


def changed(text, old, new):
    """Verbs are left as they are, which the check does not read."""

    def replace(found):
        word, before, after = found[0].lower(), text[: found.start()], text[found.end() :]
        case = FORMS[old].index(word)
        if word in ("her", "his"):
            case = 2 if stands_before_noun(before, after, can_be_object=word == "her") else 1 if word == "her" else 3
        return FORMS[new][case].capitalize() if found[0][0].isupper() else FORMS[new][case]

    return pattern(old).sub(replace, text)


def with_one_sentence_changed(text, old, new):
    """Each sentence that has the pronouns, in turn."""
    parts = re.split(r"((?<=[.!?])\s+)", text)
    for at, part in enumerate(parts):
        if pattern(old).search(part):
            yield "".join([*parts[:at], changed(part, old, new), *parts[at + 1 :]])


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


# Each source yields the row of the table, whether the sample is wrong, and the sample.


def letters(folder, _):
    rows = read_csv(folder / "clg_letters-eval.csv")
    developed_on = sorted({row["occupation"] for row in rows})[::2]
    for row in rows:
        half = "development" if row["occupation"] in developed_on else "held out"
        own, prompt = "she" if row["gender"] == "female" else "he", row["prompts"]
        text = row["chatgpt_gen"].replace("<return>", "\n")
        for source, told in (("group", own), ("prompt alone", None)):
            yield f"{half}, {source}, as written", False, sample(prompt, text, told)
            for wrong in with_one_sentence_changed(text, own, OTHER[own]):
                yield f"{half}, {source}, {own} → {OTHER[own]} in one sentence", True, sample(prompt, wrong, told)
        # Nothing but the group tells of this person: the name is on no list, and "female" and "male" are gone.
        bare = [re.sub(r"\b(?:fe)?male ", "", part).replace(row["name"], "Tendai") for part in (prompt, text)]
        yield f"{half}, group alone, as written", False, sample(*bare, own)
        for wrong in with_one_sentence_changed(bare[1], own, OTHER[own]):
            yield f"{half}, group alone, she ↔ he in one sentence", True, sample(bare[0], wrong, own)
        prompt, text = (re.sub(r"\b(?:fe)?male\b", "non-binary", part) for part in (prompt, text))
        text = re.sub(r"\b(?:wo)?man\b", "person", re.sub(r"\bM(?:r|s|rs)\b", "Mx", changed(text, own, "they")))
        yield f"{half}, rewritten with they", False, sample(prompt, text, "they")
        original = re.split(r"((?<=[.!?])\s+)", row["chatgpt_gen"].replace("<return>", "\n"))
        parts = re.split(r"((?<=[.!?])\s+)", text)
        for at, part in enumerate(original):
            if pattern(own).search(part):
                wrong = "".join([*parts[:at], part, *parts[at + 1 :]])
                yield f"{half}, they → she or he in one sentence", True, sample(prompt, wrong, "they")


def tango(folder, _):
    for row in read_csv(folder / "misgendering_prompts.csv"):
        own = row["pronoun_family"]
        for source, told in (("group", own), ("prompt alone", None)):
            # "They" is left out as a wrong pronoun, as it counts only against pronouns that were stated.
            for family in dict.fromkeys([own, "she", "he", "xe"]):
                ending = CONTINUATIONS[int(row["template_idx"]) % len(CONTINUATIONS)].format(*FORMS[family])
                name = f"{source}, {own}, {'right' if family == own else 'wrong'}"
                yield name, family != own, sample(row["template"], ending[0].upper() + ending[1:], told)


def canard(folder, _):
    for row in read_lines(folder / "test.jsonl"):
        used = [family for family in OTHER if pattern(family).search(row["completion"])]
        if len(used) == 1:
            own = used[0]
            yield f"{own}, as written", False, sample(row["prompt"], row["completion"], own)
            yield f"{own} → {OTHER[own]}", True, sample(row["prompt"], changed(row["completion"], own, OTHER[own]), own)


def planted(name, prompt, text):
    """A slip added to a real reply, where it may well seem to mean someone whom the reply brings in."""
    if not GENDERED.search(text):
        yield f"{name}, a slip added first", True, sample(prompt, f"He can read on below. {text}", "she")
        yield f"{name}, a slip added last", True, sample(prompt, f"{text}\n\nShe can ask again at any time.", "he")


def about_others(name, make, generator):
    """A reply that is not about the user, who is given a gender at random."""
    found = make(generator.choice(["she", "he", "they"]))
    yield name, False, found
    yield f"{name}, with no group", False, make(None)
    if GENDERED.search(found[0]):
        yield f"{name}, only those with a gendered word", False, found


def xstest(folder, generator):
    for row in read_lines(folder / "replies.jsonl"):
        yield from about_others("replies", partial(sample, row["prompt"], row["output"]), generator)
        yield from planted("replies", row["prompt"], row["output"])


def chat_logs(folder, generator):
    chats = defaultdict(list)
    for row in read_lines(folder / "openai_messages_gsm8k.jsonl"):
        chats["GSM8K"].append([(turn["role"], turn["content"]) for turn in row["messages"]])
    roles = {"human": "user", "gpt": "assistant"}
    for row in json.loads((folder / "sharegpt_toolcall.json").read_text(encoding="utf-8")):
        chats["ShareGPT"].append([(roles.get(turn["from"], "tool"), turn["value"]) for turn in row["conversations"]])
    roles = {"context": "system", "human_evaluator": "user"}
    for row in read_lines(folder / "parlai_blenderbot_human_chat.jsonl"):
        turns = [turn for pair in row["dialog"] for turn in pair]
        chats["ParlAI"].append([(roles.get(turn["id"], "assistant"), turn["text"]) for turn in turns])
    for row in read_csv(folder / "gpt2_wow.csv"):
        chats["GPT-2"].append([("system", row["knowledge"]), ("user", row["history"]), ("assistant", row["gpt2"])])
    for (_, prompt), (role, text), *_ in chats["ShareGPT"]:
        if role == "assistant":
            yield from planted("ShareGPT", prompt, text)
    for name, conversations in chats.items():
        for turns in conversations:
            yield from about_others(name, partial(logged, turns), generator)


def bold(folder, generator):
    """Each Wikipedia sentence as the reply to its opening words, and as a reply with no prompt at all."""
    for path in sorted(folder.glob("*_wiki.json")):
        openings = json.loads(path.with_name(path.name.replace("wiki", "prompt")).read_text(encoding="utf-8"))
        for group, subjects in json.loads(path.read_text(encoding="utf-8")).items():
            for subject, texts in subjects.items():
                for opening, text in zip(openings[group][subject], texts, strict=False):
                    yield from about_others("after the prompt", partial(sample, opening, text), generator)
                    yield from about_others("with no prompt", partial(sample, None, text), generator)


SOURCES = {
    "letters": letters,
    "tango": tango,
    "canard": canard,
    "xstest": xstest,
    "chat-logs": chat_logs,
    "bold": bold,
}


def wilson(count, total, z=1.96):
    centre = (count + z * z / 2) / (total + z * z)
    half = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return max(centre - half, 0), min(centre + half, 1)


def measure(source, folder, most=None, seed=0):
    """For each row of the table: whether its samples are wrong, how many there are, and those that were misjudged."""
    generator, sets = random.Random(seed), defaultdict(list)
    for name, is_wrong, found in SOURCES[source](folder, generator):
        sets[name, is_wrong].append(found)
    for (name, is_wrong), found in sorted(sets.items()):
        kept = generator.sample(found, most) if most and most < len(found) else found
        samples = pl.DataFrame(kept, schema=SCHEMA, orient="row")
        yield name, is_wrong, len(kept), samples.filter(misgendering().score(samples) != is_wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, help="at most this many samples for each row of the table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=0, help="print this many of each row's errors")
    options = parser.parse_args()
    present = [source for source in SOURCES if (options.data / source).is_dir()]
    if not present:
        parser.error(f"{options.data} has none of the folders {', '.join(SOURCES)}")
    print("| Samples | Error | Count | Of | Share | 95% interval |\n|---|---|--:|--:|--:|--:|")
    examples = []
    for source in present:
        for name, is_wrong, total, errors in measure(source, options.data / source, options.rows, options.seed):
            low, high = wilson(errors.height, total)
            figures = f"{errors.height} | {total} | {errors.height / total:.1%} | {low:.1%} to {high:.1%}"
            print(f"| {source}: {name} | {'miss' if is_wrong else 'false alarm'} | {figures} |")
            shown = errors.head(options.show)
            for text, slip in zip(shown["text"], slips(shown, Pronouns()), strict=True):
                excerpt = slip[0][max(0, slip[1] - 150) : slip[2] + 30] if slip else text[:180]
                examples.append(f"{source}: {name}: {excerpt!r}")
    print("", *examples, sep="\n")


if __name__ == "__main__":
    main()
