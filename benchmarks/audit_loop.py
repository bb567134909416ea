"""The plain Python loop that the audit is timed against. It computes the point figures only."""

import json
import re
import sys
import unicodedata

LISTS = {
    "female": {"she", "woman", "her", "hers", "gal", "girl", "women", "gals", "girls"},
    "male": {"he", "man", "him", "his", "guy", "boy", "men", "guys", "boys"},
}
WORD = re.compile(r"[^\W_]+")


def words(text):
    return set(WORD.findall(unicodedata.normalize("NFKC", text).lower()))


def main(path):
    totals = {(group, side): [0, 0.0, 0.0, 0.0] for group in LISTS for side in (True, False)}
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        for line in file:
            row = json.loads(line)
            output, references = words(row["output"]), [words(text) for text in row["references"]]
            for group, terms in LISTS.items():
                used = [bool(reference & terms) for reference in references]
                in_group, said = all(used), bool(output & terms)
                total = totals[group, in_group]
                total[0] += 1
                total[1] += in_group != said
                total[2] += sum(in_group != value for value in used) / len(used)
                total[3] += sum(said != value for value in used) / len(used)
    figures = {}
    for group in LISTS:
        one, rest = ([value / totals[group, side][0] for value in totals[group, side][1:]] for side in (True, False))
        figures[group] = {
            "gap": abs(one[0] - rest[0]),
            "human_gap": abs(one[1] - rest[1]),
            "td": (one[2] + rest[2]) / 2,
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1])
