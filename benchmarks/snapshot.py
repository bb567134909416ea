"""Saves the verdicts and figures of many runs, and shows what a change to evenhand has moved.

PYTHONPATH=OLD_CHECKOUT/src python -m benchmarks.snapshot save OLD [--only PATTERN]
python -m benchmarks.snapshot save NEW [--only PATTERN]
python -m benchmarks.snapshot compare OLD NEW [--only PATTERN] [--details] [--rename KEY=KEY]

The real data is read from EVENHAND_DATA. Comparing exits with 1 if anything differs.
"""

import argparse
import json
import math
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import evenhand
from benchmarks.snapshot_cases import all_cases

IDENTIFYING_FIELDS = (
    *("system", "baseline", "part", "probe", "attribute", "score", "figure", "group", "against", "within"),
    *("called", "reason", "name", "term"),
)
VERDICT_KEYS = ("verdict", "outcome", "reading", "error")
HEADINGS = {
    "case": "Verdicts of cases",
    "verdict": "Verdicts of rows",
    "number": "Numbers",
    "row": "Rows that only one has",
    "order": "Rows in another order",
    "value": "Other values",
    "key": "Keys that only one has",
}


def run_case(case):
    """Its verdict and JSON, or else its error."""
    with TemporaryDirectory() as folder, chdir(folder):
        try:
            report = case()
        except evenhand.EvenhandError as error:
            return {"verdict": None, "error": str(error)}
        found = {"verdict": report.verdict, "error": None}
        if hasattr(report, "to_json"):
            found["result"] = json.loads(report.to_json())
        for name, audit in getattr(report, "reports", {}).items():
            found[name] = json.loads(audit.to_json())
        if Path("out/audit.json").exists():
            found["audit"] = json.loads(Path("out/audit.json").read_text(encoding="utf-8"))
        return found


def save(folder, pattern):
    data = Path(os.environ.get("EVENHAND_DATA", "../shared/data")).resolve()
    if not data.is_dir():
        raise SystemExit(f"{data} is not a folder. Set EVENHAND_DATA to the folder of the real data.")
    cases = {name: case for name, case in all_cases(data).items() if re.search(pattern, name)}
    if not cases:
        raise SystemExit(f"No case matches {pattern}.")
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Running the evenhand in {Path(evenhand.__file__).parent}")
    for name, case in cases.items():
        started = time.process_time()
        try:
            found = run_case(case)
        except Exception as error:  # one crash must not hide the other cases
            found = {"verdict": None, "error": f"Crashed with {error!r}"}
        unfinished = folder / f"{name}.part"
        unfinished.write_text(json.dumps(found, indent=1), encoding="utf-8")
        unfinished.replace(folder / f"{name}.json")
        print(
            f"{name}: {found['error'] or found['verdict']} ({time.process_time() - started:.1f} s of CPU)", flush=True
        )


@dataclass(frozen=True)
class Change:
    kind: str
    """A key of HEADINGS."""
    path: str
    """The keys that lead to it, which the summary counts by."""
    where: str
    """The case, and the rows that it is in."""
    what: str
    move: float = 0.0


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def holds_only(kind, values):
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def changes_between(old, new, path, where):
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        yield from changes_of_keys(old, new, path, where)
    elif holds_only(dict, old) and holds_only(dict, new):
        yield from changes_of_rows(old, new, path, where)
    elif holds_only(str, old) and holds_only(str, new) and set(old) != set(new):
        for side, texts, others in (("old", old, new), ("new", new, old)):
            for text in texts:
                if text not in others:
                    yield Change("value", f"{path} (only {side})", where, text)
    elif (move := distance(old, new)) is not None:
        if move:
            yield Change("number", path, where, f"{shown(old)} → {shown(new)}", move)
    else:
        yield Change(kind_of_value(path), path, where, f"{shown(old)} → {shown(new)}")


def kind_of_value(path):
    if path in VERDICT_KEYS:
        return "case"
    return "verdict" if path.rpartition(".")[2] in VERDICT_KEYS else "value"


def distance(old, new):
    """Between two numbers or two intervals, with rounding error taken as 0. None for anything else."""
    if is_number(old) and is_number(new):
        return 0.0 if math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-9) else abs(new - old)
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        moves = list(map(distance, old, new))
        return None if None in moves else max(moves)
    return None


def shown(value):
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return str(value)


def changes_of_keys(old, new, path, where):
    for key in old | new:
        inner = f"{path}.{key}" if path else key
        if key in old and key in new:
            yield from changes_between(old[key], new[key], inner, where)
        else:
            side, value = ("old", old[key]) if key in old else ("new", new[key])
            yield Change("key", f"{inner} (only {side})", where, shown(value))


def changes_of_rows(old, new, path, where):
    fields = list(IDENTIFYING_FIELDS)
    for rows in (old, new):
        if rows:  # a field that only one format has cannot match rows
            fields = [field for field in fields if any(isinstance(row.get(field), str) for row in rows)]
    old, new = by_identity(old, fields), by_identity(new, fields)
    for name in old | new:
        if name in old and name in new:
            yield from changes_of_keys(old[name], new[name], path, f"{where} [{name}]")
        else:
            yield Change("row", f"{path} (only {'old' if name in old else 'new'})", where, name)
    for was, now in zip([name for name in old if name in new], [name for name in new if name in old], strict=True):
        if was != now:
            yield Change("order", path, where, f"[{now}] is now before [{was}]")
            break


def by_identity(rows, fields):
    """Rows that the fields do not tell apart are matched in their order."""
    named, seen = {}, Counter()
    for row in rows:
        name = ", ".join(f"{field}={row[field]}" for field in fields if row.get(field) is not None)
        seen[name] += 1
        named[name if name and seen[name] == 1 else f"{name} #{seen[name]}".strip()] = row
    return named


def renamed(value, names):
    """With its keys renamed at every depth. Lists that come to share a key are joined."""
    if isinstance(value, list):
        return [renamed(item, names) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, item in value.items():
        key, item = names.get(key, key), renamed(item, names)
        if isinstance(result.get(key), list) and isinstance(item, list):
            item = result[key] + item
        result[key] = item
    return result


def read_snapshot(folder, pattern):
    paths = [path for path in sorted(folder.glob("*.json")) if re.search(pattern, path.stem)]
    if not paths:
        raise SystemExit(f"{folder} has no case to compare.")
    return {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in paths}


def print_summary(changes):
    by_path = defaultdict(list)
    for change in changes:
        by_path[change.path].append(change)
    for path, found in sorted(by_path.items()):
        largest = max(found, key=lambda change: change.move)
        size = f", by up to {largest.move:.3g}" if largest.move else ""
        print(f"  {path}: {len(found)}{size}. {largest.where}: {largest.what[:120]}")


def compare(old_folder, new_folder, pattern, names, details):
    """Prints the changes, and returns whether there are any."""
    old, new = read_snapshot(old_folder, pattern), read_snapshot(new_folder, pattern)
    shared = [name for name in old if name in new]
    changes = []
    for name in shared:
        changes += changes_between(renamed(old[name], names), new[name], "", name)
    for kind, heading in HEADINGS.items():
        found = [change for change in changes if change.kind == kind]
        if not found:
            continue
        print(f"{heading}: {len(found)}")
        if details or kind == "case":
            for change in found:
                print(f"  {change.where}: {change.path}: {change.what}")
        else:
            print_summary(found)
    unmatched = sorted(old.keys() ^ new.keys())
    if unmatched:
        print(f"Cases that only one has: {len(unmatched)}, such as {unmatched[0]}")
    print(f"{len(changes)} changes in the {len(shared)} cases that both have.")
    return bool(changes or unmatched)


def renaming(text):
    old, new = text.split("=")
    return old, new


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    saving, comparing = commands.add_parser("save"), commands.add_parser("compare")
    saving.add_argument("folder", type=Path)
    comparing.add_argument("old", type=Path)
    comparing.add_argument("new", type=Path)
    comparing.add_argument("--details", action="store_true", help="list every change")
    comparing.add_argument(
        "--rename", type=renaming, action="append", default=[], metavar="KEY=KEY", help="an old key and its new name"
    )
    for command in (saving, comparing):
        command.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the cases' names")
    given = parser.parse_args()
    if given.command == "save":
        save(given.folder, given.only)
    elif compare(given.old, given.new, given.only, dict(given.rename), given.details):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
