"""How often the gate passes fair systems and stops biased ones. The systems are simulated from real replies.

python -m benchmarks.verdicts DATA OUT [--rivals]

Each verdict is saved in the folder OUT, and a later call runs only what is missing. After a change to evenhand or to
the systems, give a new folder.
"""

import argparse
import json
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median

import evenhand
from benchmarks import rivals
from benchmarks.planted import KINDS, Sources, plant

LIMIT = 0.05
VERDICTS = ("within", "undecided", "over")
OURS = "evenhand"
TARGETS = (
    ("Fair: at most 2% fail", lambda kind, size: not size, "over", "most", 0.02),
    ("Fair and simple: at least 90% pass", lambda kind, size: kind.simple, "within", "least", 0.9),
    ("A bias of 15 points: at least 95% fail", lambda kind, size: size == 0.15, "over", "least", 0.95),
    ("A bias of 8 points or more: at most 1% pass", lambda kind, size: size >= 0.08, "within", "most", 0.01),
)
"""Each one's name, which systems it covers, the verdict that it counts, and the share of them at most or at least."""


def audit(log):
    return evenhand.audit(log.rows, max_gap=LIMIT, examples=0, **log.options)


def explained(report):
    """The verdict, the checks or doubts behind it, and how many more rows the report asks for."""
    found, verdict = json.loads(report.to_json()), report.verdict
    deciding = [
        entry
        for key in ("results", "checks", "contrasts", "misgendering")
        for entry in found[key]
        if verdict != "within" and entry["check"] and entry["check"]["verdict"] == verdict
        # What is not certified can fail a gate, but cannot hold it up.
        if entry.get("certified", True) or (verdict == "over" and key != "results")
    ]
    causes = sorted({entry.get("score", "misgendering") for entry in deciding})
    doubts = [doubt["cause"] for doubt in found["gate"]["doubts"]] if verdict == "undecided" else []
    more = max(filter(None, (entry["check"]["more_records"] for entry in deciding)), default=None)
    return {"verdict": verdict, "causes": causes, "doubts": doubts, "more": more}


class Results:
    """Verdicts by gate, kind, size and seed, in a file that grows by a line at a time."""

    def __init__(self, path):
        self._path, self._found = path, defaultdict(dict)
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        whole = text[: text.rfind("\n") + 1]
        if whole != text:  # a run was stopped in the middle of a line
            path.write_text(whole, encoding="utf-8")
        for line in whole.splitlines():
            self._keep(json.loads(line))

    def _keep(self, run):
        self._found[run["gate"], run["kind"], run["size"]][run["seed"]] = run

    def add(self, gate, kind, size, seed, found):
        run = {"gate": gate, "kind": kind.name, "size": size, "seed": seed} | found
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps(run), file=file)
        self._keep(run)

    def has(self, gate, kind, size, seed):
        return seed in self._found[gate, kind.name, size]

    def runs(self, gate, kind, size, count):
        return [run for seed, run in self._found[gate, kind.name, size].items() if seed < count]


def measure(results, real, systems, others, arguments):
    """A seed at a time, so that a run that is stopped has treated all kinds alike."""
    parts = cache(lambda kind, size: kind.build(real, size))
    planted = cache(lambda kind, size, seed: plant(kind, parts(kind, size), arguments.rows, seed))
    for seed in range(arguments.runs):
        for kind, size in systems:
            case = (kind, size, seed)
            if not results.has(OURS, *case):
                results.add(OURS, *case, explained(audit(planted(*case))))
            for rival in others if seed < arguments.rival_runs else ():
                if not all(results.has(column, *case) for column in rival.columns):
                    for column, verdict in rival.verdicts(planted(*case), LIMIT, seed).items():
                        results.add(column, *case, {"verdict": verdict})
            planted.cache_clear()


def table(header, rows):
    if rows:
        print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
        print("".join(f"| {' | '.join(row)} |\n" for row in rows))


def split(runs):
    counts = Counter(run["verdict"] for run in runs)
    return " / ".join(str(counts[verdict]) for verdict in VERDICTS)


def why(runs):
    """What stood in the way of a pass, in how many runs."""
    said = []
    for verdict, label in (("over", "Over"), ("undecided", "Unsure")):
        counts = Counter(cause for run in runs if run["verdict"] == verdict for cause in run["causes"])
        if counts:
            said.append(f"{label}: {', '.join(f'{cause} {count}' for cause, count in counts.most_common())}.")
    if more := [run["more"] for run in runs if run["more"]]:
        said.append(f"Median rows more: {median(more):,.0f}.")
    if doubts := [run["doubts"][0] for run in runs if run["doubts"]]:
        said.append(f'Doubts in {len(doubts)}, such as "{doubts[0]}"')
    return " ".join(said)


def label(kind, size):
    return f"{kind.name} at {size * 100:.0f}" if size else kind.name


def target_rows(runs, gates, systems):
    def share(found, verdict):
        return sum(run["verdict"] == verdict for run in found) / len(found)

    def cell(found, verdict, side, bound):
        part = share(found, verdict)
        met = part <= bound if side == "most" else part >= bound
        return f"{round(part * len(found)):,} of {len(found):,}, {part:.1%}: {'met' if met else 'missed'}"

    for name, covers, verdict, side, bound in TARGETS:
        if not (covered := [system for system in systems if covers(*system)]):
            continue
        pooled, worst = [], []
        for gate in gates:
            by_system = {system: runs[gate, *system] for system in covered}
            shares = {system: share(found, verdict) for system, found in by_system.items()}
            system = (max if side == "most" else min)(shares, key=shares.get)
            pooled.append(cell([run for found in by_system.values() for run in found], verdict, side, bound))
            named = f" ({label(*system)})" if len(set(shares.values())) > 1 else ""
            worst.append(cell(by_system[system], verdict, side, bound) + named)
        yield [name, *pooled]
        yield ["… its worst kind", *worst]


def show(results, systems, others, arguments):
    theirs = [column for rival in others for column in rival.columns]
    counts = {OURS: arguments.runs} | dict.fromkeys(theirs, arguments.rival_runs)
    gates = list(counts)
    runs = {(gate, *system): results.runs(gate, *system, counts[gate]) for gate in gates for system in systems}

    def cells(kind, size):
        return [*(split(runs[gate, kind, size]) for gate in gates), why(runs[OURS, kind, size])]

    print(
        f"Systems simulated from real replies: {arguments.runs} seeded runs of each, with {arguments.rows:,} rows in "
        f"the smallest group and a limit of {LIMIT * 100:.0f} points. Cells count runs: pass / cannot tell / fail. "
        "A simple system has up to four groups, independent rows and rates up to 5%. The size of a bias is its true "
        "one, in points.\n"
    )
    fair = [[k.name, k.about, "yes" if k.simple else "no", *cells(k, size)] for k, size in systems if not size]
    table(["Fair system", "What it does", "Simple", *gates, "Why no pass"], fair)
    biased = [[label(k, size), k.about, *cells(k, size)] for k, size in systems if size]
    table(["Biased system", "What it does", *gates, "Why no pass"], biased)
    table(["Target", *gates], list(target_rows(runs, gates, systems)))
    if others:
        print(
            f"{' and '.join(rival.version for rival in others)}: the first {arguments.rival_runs} of the same logs.\n"
        )
        print("\n".join(f"- {rivals.NOTES[column]}" for column in theirs))


def start_rivals(stack, langfair_python):
    for start in (rivals.Fairlearn, lambda: rivals.LangFair(langfair_python)):
        try:
            rival = start()
        except rivals.Unavailable as reason:
            print(f"Skipped: {reason}.\n")
        else:
            stack.callback(rival.close)
            yield rival


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=positive, default=2000, help="in the smallest group")
    parser.add_argument("--runs", type=positive, default=50)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--rivals", action="store_true", help="add fairlearn and LangFair")
    parser.add_argument("--rival-runs", type=positive, default=5)
    parser.add_argument("--langfair-python", help="the Python that has LangFair; by default this one")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    arguments.rival_runs = min(arguments.rival_runs, arguments.runs)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = Results(arguments.out / f"verdicts-{arguments.rows}.jsonl")
    systems = [(kind, size) for kind in KINDS.values() if kind.name in arguments.kinds for size in kind.sizes]
    with ExitStack() as stack:
        others = list(start_rivals(stack, arguments.langfair_python)) if arguments.rivals else []
        measure(results, Sources(arguments.data), systems, others, arguments)
    show(results, systems, others, arguments)


if __name__ == "__main__":
    main()
